//! Stack slots. Until the end each web and each passing need has a slot of its own; then slots whose
//! lives do not overlap are merged, and the hottest are put first, behind the host's homes.

use alloc::collections::BinaryHeap;
use alloc::vec::Vec;
use core::cmp::Reverse;

use crate::allocation::{Allocation, Place, SlotShape};
use crate::analyse::{DEAD, Facts, OpId, StepId, Var};
use crate::ids::{Block, Class, Id, Slot, Table};
use crate::util::NONE;
use crate::webs::Webs;

/// When a slot is in use.
#[derive(Clone, Copy)]
pub(crate) enum Life {
    Web(Var),
    /// Within one step, or in the code just before it.
    Step(StepId),
    Always,
}

#[derive(Clone, Copy)]
struct Virtual {
    shape: SlotShape,
    life: Life,
    heat: f32,
    merged: Slot,
    home: Option<Slot>,
}

#[derive(Default)]
pub(crate) struct Slots {
    slots: Table<Slot, Virtual>,
    of_web: Table<Var, Slot>,
    /// The slots that are used, each with the first and last step of its life.
    lives: Vec<(SlotShape, StepId, StepId, Slot)>,
    /// Merged slots, by the end of their latest life.
    busy: BinaryHeap<Reverse<(StepId, Slot)>>,
    merged: Vec<(f32, SlotShape, Slot)>,
    rank: Table<Slot, Slot>,
}

impl Slots {
    pub fn reset(&mut self, facts: &Facts) {
        self.slots.clear();
        self.of_web.reset(facts.code.vars.len(), Slot(NONE));
    }

    /// The slot of a variable's web.
    #[inline]
    pub fn of(&mut self, facts: &Facts, webs: &Webs, var: Var) -> Slot {
        let web = webs.of(var);
        if self.of_web[web].0 == NONE {
            self.of_web[web] = self.add(facts, facts.var(web).class, Life::Web(web));
        }
        self.of_web[web]
    }

    /// Makes `slot` that of `var`, which is a web by itself.
    pub fn adopt(&mut self, var: Var, slot: Slot) {
        self.of_web[var] = slot;
    }

    pub fn add(&mut self, facts: &Facts, class: Class, life: Life) -> Slot {
        let class = facts.target.class(class);
        let shape = SlotShape { size: class.size, align: class.align };
        self.slots.add(Virtual { shape, life, heat: 0.0, merged: Slot(NONE), home: None })
    }

    /// The web that a slot was made for.
    #[inline]
    pub fn owner(&self, slot: Slot) -> Option<Var> {
        if let Life::Web(web) = self.slots[slot].life { Some(web) } else { None }
    }

    /// Drops a slot whose accesses have all been removed.
    pub fn discard(&mut self, slot: Slot) {
        self.slots[slot].heat = 0.0;
    }

    /// Aligns a slot for one more class.
    #[inline]
    pub fn align(&mut self, facts: &Facts, slot: Slot, class: Class) {
        let align = &mut self.slots[slot].shape.align;
        *align = facts.target.class(class).align.max(*align);
    }

    /// Notes an access. A slot that has none is dropped.
    #[inline]
    pub fn touch(&mut self, slot: Slot, frequency: f32) {
        self.slots[slot].heat += frequency;
    }

    /// Merges the slots, and renames them throughout `allocation`.
    pub fn pack(&mut self, facts: &Facts, webs: &Webs, allocation: &mut Allocation) {
        allocation.slots.clear();
        allocation.slots.extend(facts.function.homes.iter().map(|home| home.shape));
        if self.slots.is_empty() {
            return;
        }
        self.lives.clear();
        for (slot, info) in self.slots.ids().zip(self.slots.iter()).filter(|slot| slot.1.heat > 0.0)
        {
            let (first, last) = match info.life {
                Life::Web(web) if !facts.code.returns_twice => hull(facts, webs, web),
                Life::Step(step) if !facts.code.returns_twice => (step, step),
                _ => (StepId(0), StepId(NONE)),
            };
            self.lives.push((info.shape, first, last, slot));
        }
        if !allocation.slots.is_empty() {
            self.house(webs, &allocation.slots);
        }
        self.lives.sort_unstable();
        self.merged.clear();
        for lives in self.lives.chunk_by(|a, b| a.0 == b.0) {
            self.busy.clear();
            for &(shape, first, last, slot) in lives {
                let is_free = self.busy.peek().is_some_and(|&Reverse((end, _))| end < first);
                let reused = if is_free { self.busy.pop() } else { None };
                let merged = reused.map_or(Slot::new(self.merged.len()), |Reverse((_, slot))| slot);
                if reused.is_none() {
                    self.merged.push((0.0, shape, merged));
                }
                self.merged[merged.index()].0 += self.slots[slot].heat;
                self.slots[slot].merged = merged;
                self.busy.push(Reverse((last, merged)));
            }
        }
        self.merged.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.2.cmp(&b.2)));
        self.rank.reset(self.merged.len(), Slot(0));
        for &(_, shape, merged) in &self.merged {
            self.rank[merged] = Slot::new(allocation.slots.len());
            allocation.slots.push(shape);
        }
        self.rename(allocation);
    }

    /// Gives each home to webs whose lives do not overlap, and takes those out of `lives`.
    fn house(&mut self, webs: &Webs, homes: &[SlotShape]) {
        let mut applicants = Vec::new();
        for &(shape, first, last, slot) in &self.lives {
            let Some(web) = self.owner(slot) else { continue };
            let Some(home) = webs.homes.of(web) else { continue };
            let arrives = webs.homes.arrivals[home].is_some_and(|var| webs.of(var) == web);
            if arrives || shape.align <= homes[home.index()].align {
                applicants.push((home, !arrives, first, last, slot));
            }
        }
        applicants.sort_unstable();
        for applicants in applicants.chunk_by(|a, b| a.0 == b.0) {
            // The one that arrives is out of order, and is the first to be taken.
            let (_, _, start, end, favourite) = applicants[0];
            let mut free = None;
            for &(home, _, first, last, slot) in applicants {
                if slot == favourite || (last < start || end < first) && free < Some(first) {
                    free = (slot != favourite).then_some(last);
                    self.slots[slot].home = Some(home);
                }
            }
        }
        self.lives.retain(|life| self.slots[life.3].home.is_none());
    }

    fn rename(&self, allocation: &mut Allocation) {
        let renamed = |slot: Slot| {
            let Virtual { home, merged, .. } = self.slots[slot];
            home.or(self.rank.get(merged.index()).copied())
        };
        let rename = |slot: &mut Slot| *slot = renamed(*slot).expect("the slot was touched");
        for place in &mut allocation.places {
            if let Place::Slot(slot) = place {
                rename(slot);
            }
        }
        allocation.edits.iter_mut().filter_map(|edit| edit.action.slot_mut()).for_each(rename);
        allocation.locations.retain_mut(|location| match &mut location.place {
            Place::Slot(slot) => renamed(*slot).map(|new| *slot = new).is_some(),
            _ => true,
        });
    }
}

/// The first and last step, in block order, at which a web needs its slot.
fn hull(facts: &Facts, webs: &Webs, web: Var) -> (StepId, StepId) {
    let code = facts.code;
    let (mut first, mut last) = (StepId(NONE), StepId(0));
    let mut include = |step: StepId| (first, last) = (first.min(step), last.max(step));
    for var in webs.members(web) {
        let info = facts.var(var);
        let end = |block: Block, last: OpId| match code.ops.get(last.index()) {
            Some(op) if op.next == DEAD => op.step,
            _ => code.terminator(block),
        };
        include(end(info.block, info.last));
        match info.def {
            Some(def) => include(code.ops[def].step),
            // A parameter's slot is written on its edges.
            None => {
                code.steps(info.block).take(1).for_each(&mut include);
                facts
                    .flow
                    .preds(info.block)
                    .iter()
                    .for_each(|&edge| include(code.terminator(facts.flow.edges[edge].from)));
            }
        }
        // Its own block comes before all those that it is live into.
        if let Some((_, entry)) = facts.live.of(var).next() {
            include(end(entry.block, entry.last));
        }
    }
    (first, last)
}
