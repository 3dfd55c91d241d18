//! Walks the blocks in order with the set of variables in registers, and evicts when it overflows.
//!
//! This is Belady's rule with weights: the victim is the variable that saves the least for each
//! instruction that it holds its register. An eviction reaches back to the variable's last mention.

use alloc::vec::Vec;

use super::admit::Admitter;
use super::demand::{Demand, Need};
use super::pool::{Given, Held, Pool};
use super::{Gap, Plan};
use crate::analyse::{Code, DEAD, Facts, LIVE_OUT, Mode, Op, OpId, Step, Var};
use crate::function::Role;
use crate::ids::{Block, Span, Table};
use crate::target::cells::{Bank, Cells};
use crate::webs::Webs;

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

/// What the walk leaves behind besides the plan.
#[derive(Default)]
pub(super) struct Trail {
    pub crossings: Vec<Crossing>,
    /// The block of each call.
    pub calls: Vec<Block>,
    /// The most cells in use at once.
    pub peak: Table<Bank, u32>,
    exits: Vec<Held>,
    exit_spans: Table<Block, Span>,
}

impl Trail {
    /// The variables in registers at the end of a block.
    #[inline]
    pub fn exit(&self, block: Block) -> &[Held] {
        &self.exits[self.exit_spans[block].range()]
    }
}

#[derive(Default)]
pub(super) struct Evictor {
    trail: Trail,
    pool: Pool,
    admitter: Admitter,
    victims: Vec<(f32, Var)>,
}

struct Walk<'a> {
    given: Given<'a>,
    plan: &'a mut Plan,
    pool: &'a mut Pool,
    trail: &'a mut Trail,
    victims: &'a mut Vec<(f32, Var)>,
}

impl Evictor {
    pub fn run(
        &mut self,
        facts: &Facts,
        webs: &Webs,
        demand: &Demand,
        plan: &mut Plan,
    ) -> &mut Trail {
        let Self { trail, pool, admitter, victims } = self;
        trail.crossings.clear();
        trail.calls.clear();
        trail.exits.clear();
        trail.exit_spans.reset(facts.flow.blocks.len(), Span::default());
        pool.reset(facts);
        admitter.reset(facts);
        for &block in &facts.flow.order[..facts.flow.reachable] {
            let given = Given { facts, webs, demand, block };
            admitter.enter(&given, trail, pool, plan);
            let mut walk = Walk { given, plan, pool, trail, victims };
            facts.code.steps.as_slice()[facts.code.steps(block).indices()]
                .iter()
                .for_each(|step| walk.step(step));
            let start = trail.exits.len();
            trail.exits.extend_from_slice(&pool.held);
            trail.exit_spans[block] = Span::new(start, trail.exits.len());
        }
        trail.peak.clear();
        trail.peak.extend(pool.loads.iter().map(|load| load.peak.min(load.room)));
        trail
    }
}

impl Walk<'_> {
    #[inline]
    fn step(&mut self, step: &Step) {
        let ops = self.given.facts.code.ops.numbered(step.ops);
        let is_missing = |(_, op): (OpId, &Op)| !self.pool.has(op.var) & !op.role.is_def();
        if !step.is_plain || ops.clone().any(is_missing) {
            self.fetch(step);
        }
        let mut def = None;
        for (id, op) in ops.clone() {
            match self.pool.get(op.var) {
                None => def = if op.role.is_def() { Some((id, op)) } else { def },
                Some(_) if op.fresh => {}
                Some(_) if op.next == DEAD => _ = self.pool.remove(op.var),
                Some(held) => (held.gap, held.next) = (Gap::After(id), op.next),
            }
        }
        if !step.is_plain {
            self.outlive(step);
            ops.filter(|(_, op)| op.role.is_def()).for_each(|(id, op)| self.define(id, op));
        } else if let Some((id, op)) = def {
            let load = self.pool.loads[op.bank];
            // A tie takes at most as many registers more as the step has uses.
            if load.held + step.ops.end - step.ops.start > load.room {
                self.shrink(step, op.bank, load.room.saturating_sub(1 + self.tie_copy(step, op)));
            }
            self.define(id, op);
        }
    }

    #[inline(always)]
    fn define(&mut self, id: OpId, op: &Op) {
        if op.next != DEAD && op.mode == Mode::Stack {
            self.plan.evict(self.given.webs.of(op.var), Gap::After(id));
        } else if op.next != DEAD {
            self.pool.add(Held::new(self.given.facts, op.var, Gap::After(id), op.next));
            let load = &mut self.pool.loads[op.bank];
            load.peak = load.peak.max(load.held);
        }
    }

    /// The need for a variable as `step` starts.
    #[inline]
    fn need(&self, step: &Step, held: &Held) -> Need {
        let Given { facts, demand, block, .. } = self.given;
        let ops = facts.code.op_span(block);
        match held.gap {
            _ if held.next != LIVE_OUT => Need::at(held.next.0 - step.ops.start, true),
            Gap::After(last) => {
                demand.after(facts, block, held.var, last).earlier(ops.end - step.ops.start)
            }
            Gap::Head(seat) => {
                demand.heads[self.plan.seats[seat].entry].later(step.ops.start - ops.start)
            }
        }
    }

    #[inline]
    fn worth(&self, step: &Step, held: &Held) -> f32 {
        self.given.worth(self.plan, held.var, self.need(step, held))
    }

    #[inline]
    fn evict(&mut self, var: Var) {
        let held = self.pool.remove(var);
        self.plan.evict(self.given.webs.of(var), held.gap);
    }

    /// Evicts from `bank` until its variables take at most `room` cells, sparing those that `step`
    /// has yet to read.
    #[inline]
    fn shrink(&mut self, step: &Step, bank: Bank, room: u32) {
        if self.pool.loads[bank].held > room {
            self.choose_victims(step, bank, room);
        }
    }

    fn choose_victims(&mut self, step: &Step, bank: Bank, room: u32) {
        let mut victims = core::mem::take(self.victims);
        victims.clear();
        let idle =
            self.pool.held.iter().filter(|held| held.bank == bank && held.next.0 >= step.ops.end);
        victims.extend(idle.map(|held| (self.worth(step, held), held.var)));
        while self.pool.loads[bank].held > room {
            let ranks = victims
                .iter()
                .zip(0..)
                .map(|(victim, at)| u64::from(victim.0.to_bits()) << 32 | at);
            let Some(least) = ranks.min() else { break };
            self.evict(victims.swap_remove(least as u32 as usize).1);
        }
        *self.victims = victims;
    }

    /// A tied definition whose source lives on is made in a copy, before the other uses are done with
    /// their registers. This counts those.
    #[inline]
    fn tie_copy(&self, step: &Step, def: &Op) -> u32 {
        let (facts, Some(source)) = (self.given.facts, def.tie) else { return 0 };
        let instruction = facts.function.instruction(step.inst);
        let has_choice = instruction.untied.is_some() || instruction.commutes.is_some();
        if has_choice || !self.pool.has(facts.code.ops[Code::op_at(step, source)].var) {
            return 0;
        }
        let dies = |op: &&Op| !op.role.is_def() && op.next == DEAD && op.bank == def.bank;
        facts.code.ops(step).iter().filter(dies).count() as u32
    }

    /// Brings the uses of `step` into registers, or lets them be read from memory.
    fn fetch(&mut self, step: &Step) {
        let (facts, code) = (self.given.facts, self.given.facts.code);
        let mut may_fold = true;
        for (id, op) in code.ops.numbered(step.ops) {
            if op.role == Role::EarlyDef || op.fresh {
                self.pool.loads[op.bank].extra += u32::from(facts.var(op.var).width);
            }
            if op.role.is_def() || op.fresh || self.pool.has(op.var) {
                continue;
            }
            let last = code.last_in_step(step, id);
            let folds =
                op.mode == Mode::Foldable && op.tie.is_none() && facts.var(op.var).remat.is_none();
            let stays_out = matches!(op.mode, Mode::Any | Mode::Stack)
                || folds && may_fold && last == id && !self.is_worth_loading(step, id, op);
            may_fold &= !(stays_out && folds);
            if stays_out {
                self.plan.kept[id] &= last != id;
            } else {
                self.pool.add(Held::new(facts, op.var, Gap::After(last), id));
            }
        }
        for op in code.ops(step) {
            let load = &mut self.pool.loads[op.bank];
            let room = load.room.saturating_sub(core::mem::take(&mut load.extra));
            self.shrink(step, op.bank, room);
        }
    }

    /// Whether a use that could be folded should rather be loaded, and kept for the next one.
    fn is_worth_loading(&self, step: &Step, id: OpId, op: &Op) -> bool {
        let (own, load) = (
            Held::new(self.given.facts, op.var, Gap::After(id), op.next),
            self.pool.loads[op.bank],
        );
        if op.next == DEAD || load.held + u32::from(own.width) <= load.room {
            return op.next != DEAD;
        }
        let worth = self.worth(step, &own);
        let mut idle = self
            .pool
            .held
            .iter()
            .filter(|held| held.bank == op.bank && held.next.0 >= step.ops.end);
        idle.any(|held| self.worth(step, held) * 1.5 < worth)
    }

    /// Makes room for the definitions and clobbers of a step that is not plain.
    fn outlive(&mut self, step: &Step) {
        let (facts, ops) = (self.given.facts, self.given.facts.code.ops(step));
        for op in ops.iter().filter(|op| matches!(op.mode, Mode::Reg | Mode::Foldable)) {
            if op.role.is_def() || op.role == Role::LateUse && !self.pool.has(op.var) {
                self.pool.loads[op.bank].extra +=
                    u32::from(facts.var(op.var).width) + self.tie_copy(step, op);
            }
        }
        for bank in facts.code.room.ids() {
            let extra = core::mem::take(&mut self.pool.loads[bank].extra);
            if self.pool.loads[bank].held == 0 {
                continue;
            }
            let fixed = ops.iter().filter(|op| op.mode == Mode::Fixed && op.bank == bank);
            let taken = fixed.filter(|op| op.role.is_def() || !self.pool.has(op.var));
            let mut open = facts.code.room[bank] & !taken.fold(0, |all, op| all | op.allowed);
            if step.is_barred {
                open &= self.survivors(step, bank);
            }
            self.shrink(step, bank, open.count_ones().saturating_sub(extra));
        }
        if step.is_call {
            self.note_crossings(step);
        }
    }

    /// The cells of `bank` in which a variable can outlive a barred step. Those that no register of
    /// their class would keep are evicted.
    fn survivors(&mut self, step: &Step, bank: Bank) -> Cells {
        let facts = self.given.facts;
        let (mut open, mut known) = (0, None);
        for position in (0..self.pool.held.len()).rev() {
            let held = self.pool.held[position];
            if held.bank != bank {
                continue;
            }
            let class = facts.var(held.var).class;
            let own = match known {
                Some((same, own)) if same == class => own,
                _ => facts.usable(class) & !facts.barred(self.given.block, step, class),
            };
            known = Some((class, own));
            open |= own;
            if own == 0 {
                self.evict(held.var);
            }
        }
        open
    }

    fn note_crossings(&mut self, step: &Step) {
        let Given { facts, webs, block, .. } = self.given;
        let (call, frequency) = (self.trail.calls.len() as u32, facts.flow.frequency(block));
        self.trail.calls.push(block);
        for held in self.pool.held.iter().filter(|held| facts.callee_saved(held.bank) != 0) {
            let Held { var, gap, next, .. } = *held;
            // Where the next use takes a move anyway, the reload stands in for it.
            let is_moved = next != LIVE_OUT && facts.code.ops[next].mode == Mode::Fixed;
            let saved = if is_moved { f32::from(facts.target.costs().copy) } else { 0.0 };
            let reload =
                (facts.reload_cost(var) - saved) * self.need(step, held).before_call.min(1.0);
            self.trail.crossings.push(Crossing {
                web: webs.of(var),
                var,
                gap,
                call,
                frequency,
                reload,
            });
        }
    }
}
