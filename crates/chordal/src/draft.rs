//! The allocation in the making, which the phases from assignment on all add to.

use alloc::vec::Vec;

use crate::allocation::{Allocation, Form, LiveIn, Place, Point};
use crate::analyse::{Facts, StepId, Var};
use crate::error::Problem;
use crate::ids::{Block, Id, Inst, Set};
use crate::recipes::Reruns;
use crate::script::{Script, Turn, sort_by_point};
use crate::shuffle::{Loc, Occupant, Scene, Shuffle};
use crate::slots::Slots;
use crate::target::cells::Cells;
use crate::util::Sorter;
use crate::webs::Webs;

#[derive(Default)]
pub(crate) struct Draft {
    /// Its slots are not merged yet, and its edits are still in `script`.
    pub allocation: Allocation,
    pub script: Script,
    pub slots: Slots,
    /// The parallel copy being put together.
    pub shuffle: Shuffle,
    pub reruns: Reruns,
    /// Copies that have come out as moves from a register to itself, and definitions that nothing reads.
    pub idle_copies: Vec<Inst>,
    sorter: Sorter<LiveIn>,
}

/// Where a parallel copy goes.
pub(crate) struct Position {
    pub point: Point,
    pub turn: Turn,
    pub frequency: f32,
    /// As [`Scene::step`].
    pub step: StepId,
    /// As [`Scene::pinned`].
    pub pinned: [Set; 2],
}

impl Position {
    /// Just before a step of `block`, to put its operands in place.
    #[inline]
    pub fn for_operands(facts: &Facts, block: Block, step: StepId) -> Self {
        let inst = facts.code.steps[step].inst;
        Self {
            point: Point::Before(inst),
            turn: Turn::Operands,
            frequency: facts.flow.frequency(block),
            step,
            pinned: [facts.function.instruction(inst).pinned, Set::EMPTY],
        }
    }
}

impl Draft {
    pub fn reset(&mut self, facts: &Facts) {
        let Allocation { places, forms, frame_saves, waived, live_ins, locations, .. } =
            &mut self.allocation;
        places.clear();
        places.resize(facts.function.all_operands().len(), Place::None);
        forms.clone_from(&facts.code.forms);
        frame_saves.clear();
        waived.clear();
        live_ins.clear();
        locations.clear();
        self.allocation.packets.clear();
        self.script.reset();
        self.slots.reset(facts);
        self.shuffle.clear();
        self.reruns.reset();
        self.idle_copies.clear();
    }

    /// Where to get `var` from, given its register if it has one.
    #[inline]
    pub fn source(&mut self, facts: &Facts, webs: &Webs, var: Var, cells: Cells) -> Loc {
        match cells {
            0 if facts.var(var).remat.is_some() => Loc::Recipe(var),
            0 => Loc::Slot(self.slots.of(facts, webs, var)),
            _ => Loc::Reg(cells),
        }
    }

    /// Has recipes stand in for the reloads of the parallel copy, where they can. `place` gives the
    /// register of a variable once the copy is done, or 0.
    #[inline]
    pub fn rerun(
        &mut self,
        facts: &Facts,
        webs: &Webs,
        at: &Position,
        place: &dyn Fn(Var) -> Cells,
    ) {
        if !facts.code.recipes.is_empty() {
            self.reruns.take(facts, webs, &self.slots, &mut self.shuffle, at.pinned, place);
        }
    }

    /// Emits the parallel copy. `occupants` lists the registers that matter once it is done.
    #[inline]
    pub fn flush(
        &mut self,
        facts: &Facts,
        at: &Position,
        occupants: &dyn Fn(&mut Vec<Occupant>),
    ) -> Result<(), Problem> {
        let Self { script, slots, shuffle, reruns, .. } = self;
        let occupants = &|all: &mut Vec<Occupant>| {
            occupants(all);
            all.retain(|occupant| !reruns.fills(facts, occupant));
        };
        let (step, pinned, actions) = (at.step, at.pinned, &mut script.actions);
        shuffle.emit(&mut Scene { facts, slots, step, pinned, occupants, actions })?;
        reruns.emit(&mut script.actions);
        script.place(at.point, at.turn, at.frequency, slots);
        Ok(())
    }

    /// Brings the allocation's forms, places and edits up to date.
    pub fn collect(&mut self, facts: &Facts) {
        for &inst in &self.idle_copies {
            self.allocation.places[facts.function.operand_range(inst)].fill(Place::None);
            self.allocation.forms[inst.index()] = Form::Deleted;
        }
        self.script.finish(facts.function, &mut self.allocation.edits);
    }

    pub fn finish(&mut self, facts: &Facts, webs: &Webs) -> &Allocation {
        self.slots.pack(facts, webs, &mut self.allocation);
        let live_ins = &mut self.allocation.live_ins;
        let regs = live_ins.iter().map(|live_in| live_in.reg.index() + 1).max().unwrap_or(0);
        self.sorter.sort(live_ins, regs, |live_in| live_in.reg.index());
        sort_by_point(&mut self.sorter, facts.function, live_ins, |live_in| live_in.at);
        live_ins.dedup();
        &self.allocation
    }
}
