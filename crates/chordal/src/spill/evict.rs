//! Walks the blocks in order with the set of variables in registers, and evicts when it overflows.
//!
//! This is Belady's rule with weights: the victim is the variable that saves the least for each
//! instruction that it holds its register. An eviction reaches back to the variable's last mention.
//! At a join the walk is generous and takes in all that fits, since [`reloads`](super::reloads) only
//! ever shrinks what is allowed here.

use alloc::vec::Vec;

use super::demand::{Demand, Need};
use super::{Gap, Plan};
use crate::analyse::{Code, DEAD, Entry, Facts, LIVE_OUT, Mode, Op, OpId, Step, StepId, Var};
use crate::function::Role;
use crate::ids::{Block, Table};
use crate::target::cells::{Bank, Cells};
use crate::util::NONE;
use crate::webs::Webs;

/// A variable in a register.
#[derive(Clone, Copy)]
struct Held {
    var: Var,
    bank: Bank,
    width: u8,
    gap: Gap,
    /// Its next use in the block, or [`LIVE_OUT`].
    next: OpId,
}

/// A variable that stays in a register across a call.
#[derive(Clone, Copy)]
pub(super) struct Crossing {
    pub web: Var,
    pub var: Var,
    pub gap: Gap,
    /// The call, counted through the function.
    pub call: u32,
    pub frequency: f32,
    /// What evicting it here would cost in reloads, each time.
    pub reload: f32,
}

/// What the walk saw of the need for callee-saved registers.
#[derive(Default)]
pub(super) struct Usage {
    pub crossings: Vec<Crossing>,
    pub calls: u32,
    /// The most cells in use at once.
    pub peak: Table<Bank, u32>,
}

#[derive(Clone, Copy, Default)]
struct Load {
    /// The cells taken by held variables.
    held: u32,
    room: u32,
    /// The cells that the current step takes besides: when it starts, and when it ends.
    early: u32,
    late: u32,
}

#[derive(Default)]
pub(super) struct Evictor {
    usage: Usage,
    held: Vec<Held>,
    /// Each variable's position in `held`.
    position: Table<Var, u32>,
    loads: Table<Bank, Load>,
    /// For each entry, the frequency of the edges that bring it in a register.
    supply: Table<Entry, f32>,
    victims: Vec<(f32, Var)>,
}

struct Walk<'a> {
    facts: &'a Facts<'a>,
    webs: &'a Webs,
    demand: &'a mut Demand,
    plan: &'a mut Plan,
    state: &'a mut Evictor,
    block: Block,
    is_exit_loaded: bool,
}

impl Evictor {
    pub fn run(
        &mut self,
        facts: &Facts,
        webs: &Webs,
        demand: &mut Demand,
        plan: &mut Plan,
    ) -> &mut Usage {
        self.usage.crossings.clear();
        self.usage.calls = 0;
        self.usage.peak.reset(facts.cells.banks(), 0);
        self.position.reset(facts.code.vars.len(), NONE);
        self.supply.reset(facts.live.entries.len(), 0.0);
        self.loads.clear();
        let room = facts.code.room.iter().map(|room| room.count_ones());
        self.loads.extend(room.map(|room| Load { room, ..Load::default() }));
        for &block in &facts.flow.order[..facts.flow.reachable] {
            let mut walk =
                Walk { facts, webs, demand, plan, state: self, block, is_exit_loaded: false };
            walk.enter();
            facts.code.steps(block).for_each(|step| walk.step(step));
            walk.leave();
        }
        &mut self.usage
    }

    #[inline]
    fn add(&mut self, facts: &Facts, var: Var, gap: Gap, next: OpId) {
        let (bank, width) = (facts.var(var).bank, facts.var(var).width);
        self.position[var] = self.held.len() as u32;
        self.held.push(Held { var, bank, width, gap, next });
        self.loads[bank].held += u32::from(width);
    }

    #[inline]
    fn remove(&mut self, var: Var) -> Held {
        let position = core::mem::replace(&mut self.position[var], NONE);
        let held = self.held.swap_remove(position as usize);
        if let Some(moved) = self.held.get(position as usize) {
            self.position[moved.var] = position;
        }
        self.loads[held.bank].held -= u32::from(held.width);
        held
    }
}

impl Walk<'_> {
    fn enter(&mut self) {
        let (facts, block) = (self.facts, self.block);
        let preds = facts.flow.preds(block);
        let is_header = preds.last().is_some_and(|&edge| facts.flow.edges[edge].is_back);
        let params = facts.live.span(block).start + facts.code.params(block).len() as u32;
        let mut overflows = false;
        for entry in facts.live.span(block).ids::<Entry>() {
            let info = &facts.live.entries[entry];
            if info.first == DEAD {
                self.plan.resident[entry] = false;
            } else if is_header || entry.0 < params || self.state.supply[entry] > 0.0 {
                self.state.add(facts, info.var, Gap::Head(entry), info.first);
                let load = &self.state.loads[facts.var(info.var).bank];
                overflows |= load.held > load.room;
            } else {
                self.plan.evict(self.webs.of(info.var), Gap::Head(entry));
            }
        }
        if !overflows {
            return;
        }
        let arrivals =
            preds.iter().map(|&edge| &facts.flow.edges[edge]).filter(|edge| !edge.is_back);
        let arrivals: f32 = arrivals.map(|edge| edge.frequency).sum();
        let mut victims = core::mem::take(&mut self.state.victims);
        victims.clear();
        victims.extend(self.state.held.iter().filter_map(|held| {
            let Gap::Head(entry) = held.gap else { return None };
            // Taking it in costs a reload wherever it does not arrive in a register.
            let missing = (arrivals - self.state.supply[entry]) / facts.flow.frequency(block);
            let need = self.demand.entries[entry];
            let gain = (1.0 - missing / (need.chance + 1e-9)).max(0.01);
            Some((self.worth(held.var, need) * gain, held.var))
        }));
        victims.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        for &(_, var) in &victims {
            let load = &self.state.loads[facts.var(var).bank];
            if load.held > load.room {
                self.evict(var);
            }
        }
        self.state.victims = victims;
    }

    fn leave(&mut self) {
        let (facts, state) = (self.facts, &mut *self.state);
        for edge in facts.flow.succs(self.block).filter(|&edge| !facts.flow.edges[edge].is_back) {
            let frequency = facts.flow.edges[edge].frequency;
            facts.each_carried(edge, |entry, var| {
                state.supply[entry] += if state.position[var] == NONE { 0.0 } else { frequency };
            });
        }
        for held in state.held.drain(..) {
            state.position[held.var] = NONE;
            state.loads[held.bank].held = 0;
        }
    }

    /// What holding `var` saves for each unit of distance.
    #[inline]
    fn worth(&self, var: Var, need: Need) -> f32 {
        let facts = self.facts;
        if facts.target.class(facts.var(var).class).uncopyable {
            return f32::INFINITY;
        }
        let store = if facts.var(var).remat.is_some() || self.plan.evicted[self.webs.of(var)] {
            0.0
        } else {
            let stores =
                self.demand.stores(facts, self.webs, var) / facts.flow.frequency(self.block);
            stores.min(1.0) * f32::from(facts.target.costs().store)
        };
        (facts.reload_cost(var) + store) * need.urgency
    }

    /// The need for `var` as `step` starts, given its next use.
    #[inline]
    fn need(&mut self, step: &Step, var: Var, next: OpId) -> Need {
        if next != LIVE_OUT {
            return Need::at(next.0 - step.ops.start, true);
        }
        if !core::mem::replace(&mut self.is_exit_loaded, true) {
            self.demand.load_exit(self.facts, self.block);
        }
        self.demand.at_exit(var).earlier(self.facts.code.op_span(self.block).end - step.ops.start)
    }

    #[inline]
    fn evict(&mut self, var: Var) {
        let held = self.state.remove(var);
        self.plan.evict(self.webs.of(var), held.gap);
    }

    /// Evicts from `bank` until its variables take at most `room` cells, sparing those that `step`
    /// has yet to read.
    fn shrink(&mut self, step: &Step, bank: Bank, room: u32) {
        let mut victims = core::mem::take(&mut self.state.victims);
        victims.clear();
        for position in 0..self.state.held.len() {
            let held = self.state.held[position];
            if held.bank == bank && held.next.0 >= step.ops.end {
                let need =
                    if room == 0 { Need::default() } else { self.need(step, held.var, held.next) };
                victims.push((self.worth(held.var, need), held.var));
            }
        }
        while self.state.loads[bank].held > room && !victims.is_empty() {
            let least =
                (1..victims.len()).fold(0, |a, b| if victims[b].0 < victims[a].0 { b } else { a });
            self.evict(victims.swap_remove(least).1);
        }
        self.state.victims = victims;
    }

    #[inline]
    fn step(&mut self, id: StepId) {
        let code = self.facts.code;
        let step = &code.steps[id];
        let ops = || step.ops.ids::<OpId>().zip(code.ops(step));
        let is_held = |op: &Op| op.role.is_def() || self.state.position[op.var] != NONE;
        let is_easy = step.is_plain && code.ops(step).iter().all(is_held);
        if !is_easy {
            self.fetch(step);
        }
        for (id, op) in ops().filter(|(_, op)| !op.role.is_def() && op.next.0 >= step.ops.end) {
            match self.state.position[op.var] {
                NONE => {}
                _ if op.next == DEAD => _ = self.state.remove(op.var),
                position => {
                    let held = &mut self.state.held[position as usize];
                    (held.gap, held.next) = (Gap::After(id), op.next);
                }
            }
        }
        if !step.is_plain {
            self.outlive(step);
        }
        for (id, op) in ops().filter(|(_, op)| op.role.is_def()) {
            let info = self.facts.var(op.var);
            if step.is_plain {
                let extra = u32::from(info.width) + self.tie_copy(step, op);
                let load = self.state.loads[info.bank];
                if load.held + extra > load.room {
                    self.shrink(step, info.bank, load.room.saturating_sub(extra));
                }
            }
            if op.next != DEAD && op.mode == Mode::Stack {
                self.plan.evict(self.webs.of(op.var), Gap::After(id));
            } else if op.next != DEAD {
                self.state.add(self.facts, op.var, Gap::After(id), op.next);
                let peak = &mut self.state.usage.peak[info.bank];
                *peak = self.state.loads[info.bank].held.max(*peak);
            }
        }
    }

    /// A tied definition whose source lives on is made in a copy, before the other uses are done with
    /// their registers. This counts those.
    #[inline]
    fn tie_copy(&self, step: &Step, def: &Op) -> u32 {
        let (code, Some(source)) = (self.facts.code, def.tie) else { return 0 };
        if self.state.position[code.ops[Code::op_at(step, source)].var] == NONE {
            return 0;
        }
        let instruction = self.facts.function.instruction(step.inst);
        if instruction.untied.is_some() || instruction.commutes.is_some() {
            return 0;
        }
        let bank = self.facts.var(def.var).bank;
        let dies =
            |op: &&Op| !op.role.is_def() && op.next == DEAD && self.facts.var(op.var).bank == bank;
        code.ops(step).iter().filter(dies).count() as u32
    }

    /// Brings the uses of `step` into registers, or lets them be read from memory.
    fn fetch(&mut self, step: &Step) {
        let (facts, code) = (self.facts, self.facts.code);
        let mut may_fold = true;
        for (id, op) in step.ops.ids::<OpId>().zip(code.ops(step)) {
            let info = facts.var(op.var);
            if op.role == Role::EarlyDef || op.fresh {
                self.state.loads[info.bank].early += u32::from(info.width);
            }
            if op.role.is_def() || op.fresh || self.state.position[op.var] != NONE {
                continue;
            }
            let last = code.last_in_step(step, id);
            let folds = op.mode == Mode::Foldable && op.tie.is_none() && info.remat.is_none();
            let stays_out = matches!(op.mode, Mode::Any | Mode::Stack)
                || folds && may_fold && last == id && !self.is_worth_loading(step, op);
            may_fold &= !(stays_out && folds);
            if stays_out {
                self.plan.kept[id] &= last != id;
            } else {
                self.state.add(facts, op.var, Gap::After(last), id);
            }
        }
        for op in code.ops(step) {
            let bank = facts.var(op.var).bank;
            let load = &mut self.state.loads[bank];
            let room = load.room.saturating_sub(core::mem::take(&mut load.early));
            if load.held > room {
                self.shrink(step, bank, room);
            }
        }
    }

    /// Whether a use that could be folded should rather be loaded, and kept for the next one.
    fn is_worth_loading(&mut self, step: &Step, op: &Op) -> bool {
        let info = self.facts.var(op.var);
        let load = self.state.loads[info.bank];
        if op.next == DEAD || load.held + u32::from(info.width) <= load.room {
            return op.next != DEAD;
        }
        let need = self.need(step, op.var, op.next);
        let own = self.worth(op.var, need);
        (0..self.state.held.len()).any(|position| {
            let Held { var, bank, next, .. } = self.state.held[position];
            bank == info.bank && next.0 >= step.ops.end && {
                let need = self.need(step, var, next);
                self.worth(var, need) * 1.5 < own
            }
        })
    }

    /// Makes room for the definitions and clobbers of a step that is not plain.
    fn outlive(&mut self, step: &Step) {
        let (facts, ops) = (self.facts, self.facts.code.ops(step));
        for op in ops.iter().filter(|op| !matches!(op.mode, Mode::Fixed | Mode::Any | Mode::Stack))
        {
            let info = facts.var(op.var);
            if op.role.is_def() || op.role == Role::LateUse && self.state.position[op.var] == NONE {
                self.state.loads[info.bank].late += u32::from(info.width) + self.tie_copy(step, op);
            }
        }
        for bank in facts.code.room.ids() {
            let late = core::mem::take(&mut self.state.loads[bank].late);
            if self.state.loads[bank].held == 0 {
                continue;
            }
            let is_taken = |op: &&Op| {
                op.mode == Mode::Fixed
                    && facts.var(op.var).bank == bank
                    && (op.role.is_def() || self.state.position[op.var] == NONE)
            };
            let mut open = facts.code.room[bank]
                & !ops.iter().filter(is_taken).fold(0, |a, op| a | op.allowed);
            if step.is_barred {
                open &= self.survivors(step, bank);
            }
            let room = open.count_ones().saturating_sub(late);
            if self.state.loads[bank].held > room {
                self.shrink(step, bank, room);
            }
        }
        if step.is_call {
            self.note_crossings(step);
        }
    }

    /// The cells of `bank` in which a variable can outlive a barred step. Those that no register of
    /// their class would keep are evicted.
    fn survivors(&mut self, step: &Step, bank: Bank) -> Cells {
        let facts = self.facts;
        let (mut open, mut known) = (0, None);
        for position in (0..self.state.held.len()).rev() {
            let held = self.state.held[position];
            let class = facts.var(held.var).class;
            if held.bank != bank {
                continue;
            }
            let own = known.filter(|&(c, _)| c == class).map_or_else(
                || {
                    let mut own = facts.usable(class);
                    facts.each_bar(self.block, step, |set| own &= !facts.cells.covered(set, class));
                    own
                },
                |(_, own)| own,
            );
            known = Some((class, own));
            open |= own;
            if own == 0 {
                self.evict(held.var);
            }
        }
        open
    }

    fn note_crossings(&mut self, step: &Step) {
        let facts = self.facts;
        let (call, frequency) = (self.state.usage.calls, facts.flow.frequency(self.block));
        self.state.usage.calls += 1;
        for position in 0..self.state.held.len() {
            let Held { var, bank, gap, next, .. } = self.state.held[position];
            if facts.callee_saved(bank) == 0 {
                continue;
            }
            // Where the next use takes a move anyway, the reload stands in for it.
            let is_moved = next != LIVE_OUT && facts.code.ops[next].mode == Mode::Fixed;
            let saved = if is_moved { f32::from(facts.target.costs().copy) } else { 0.0 };
            let reload = (facts.reload_cost(var) - saved) * self.need(step, var, next).before_call;
            let web = self.webs.of(var);
            self.state.usage.crossings.push(Crossing { web, var, gap, call, frequency, reload });
        }
    }
}
