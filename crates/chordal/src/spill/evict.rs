//! Walks the blocks in order with the set of variables in registers, and evicts when it overflows.
//!
//! This is Belady's rule with weights: the victim is the variable that saves the least for each
//! instruction that it holds its register. An eviction reaches back to the variable's last mention.

use alloc::vec::Vec;
use core::hint::select_unpredictable as select;

use super::admit::{Admitter, bequeath};
use super::demand::{Demand, Need, NeedId};
use super::pool::{Given, Held, Pool};
use super::{Gap, Plan};
use crate::analyse::{Code, DEAD, Facts, Mode, Op, OpId, Step, Var};
use crate::function::Role;
use crate::ids::{Block, Class, Id, Set, Span, Table};
use crate::target::cells::{Bank, Cells};
use crate::util::{PushIf, when};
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
    /// The block and the clobbers of each call.
    pub calls: Vec<(Block, Set)>,
    /// The most cells in use at once.
    pub peak: Table<Bank, u32>,
    exits: Vec<(Var, Gap)>,
    exit_spans: Table<Block, Span>,
}

impl Trail {
    /// The variables in registers at the end of a block that leads to a join.
    #[inline]
    pub fn exit(&self, block: Block) -> &[(Var, Gap)] {
        self.exit_spans[block].of(&self.exits)
    }
}

#[derive(Default)]
pub(super) struct Evictor {
    trail: Trail,
    pool: Pool,
    admitter: Admitter,
    victims: Vec<u64>,
}

struct Walk<'a> {
    given: Given<'a>,
    plan: &'a mut Plan,
    pool: &'a mut Pool,
    trail: &'a mut Trail,
    victims: &'a mut Vec<u64>,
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
        trail.exits.reserve(plan.seats.capacity() / 2);
        trail.exit_spans.reset(facts.flow.blocks.len(), Span::default());
        pool.reset(facts);
        admitter.reset(facts);
        for &block in &facts.flow.order[..facts.flow.reachable] {
            let given = Given { facts, webs, demand, block };
            admitter.enter(&given, trail, pool, plan);
            let mut walk = Walk { given, plan, pool, trail, victims };
            for step in facts.code.busy_steps(block) {
                if step.is_plain { walk.plain(step) } else { walk.any(step) }
            }
            let start = trail.exits.len();
            if bequeath(&Given { facts, webs, demand, block }, pool, plan) {
                pool.drain(|_, _| {});
            } else {
                pool.drain(|var, held| trail.exits.push_if((var, held.gap), held.next != DEAD));
            }
            trail.exit_spans[block] = Span::new(start, trail.exits.len());
        }
        trail.peak.clear();
        trail.peak.extend(pool.loads.iter().map(|load| load.peak.min(load.room)));
        trail
    }
}

impl Walk<'_> {
    #[inline]
    fn plain(&mut self, step: &Step) {
        let ops = self.given.facts.code.ops.as_slice();
        if step.shape.has_uses {
            let mut latest = OpId(0);
            step.each_use(|id| latest = latest.max(self.pool.holds[ops[id.index()].var].next));
            if latest == DEAD {
                self.fetch(step);
                self.pass(step);
            } else {
                step.each_use(
                    #[inline(always)]
                    |id| self.pool.pass(id, &ops[id.index()]),
                );
            }
        }
        let (id, has_def) = (step.def(), step.shape.has_def);
        let (def, len) = (&ops[id.index()], step.ops.end - step.ops.start);
        let load = &self.pool.loads[def.bank];
        // A tie takes at most as many registers more as the step has other uses.
        let wanted = select(def.tie.is_some(), len - 1, 1);
        if select(has_def, load.held + wanted, 0) > load.room {
            self.shrink(step, def.bank, load.room.saturating_sub(1 + self.tie_copy(step, def)));
        }
        let next = select(has_def, def.next, self.pool.holds[def.var].next);
        let load = self.pool.hold(def.var, Gap::after(id), next);
        load.peak = load.peak.max(select(has_def, load.held, 0));
    }

    #[inline(never)]
    fn any(&mut self, step: &Step) {
        self.fetch(step);
        self.pass(step);
        self.outlive(step);
        let ops = self.given.facts.code.ops.numbered(step.ops);
        for (id, op) in ops.filter(|(_, op)| op.role.is_def() & (op.next != DEAD)) {
            if op.mode == Mode::Stack {
                self.plan.evict(self.given.webs.of(op.var), Gap::after(id));
            } else {
                let load = self.pool.hold(op.var, Gap::after(id), op.next);
                load.peak = load.peak.max(load.held);
            }
        }
    }

    /// Passes the uses that are in registers.
    fn pass(&mut self, step: &Step) {
        for (id, op) in self.given.facts.code.ops.numbered(step.ops) {
            let Held { gap, next, .. } = self.pool.holds[op.var];
            let passes = (next != DEAD) & !op.fresh;
            self.pool.hold(
                op.var,
                select(passes, Gap::after(id), gap),
                select(passes, op.next, next),
            );
        }
    }

    /// The need for a variable as `step` starts.
    #[inline]
    fn need(&self, step: &Step, held: &Held) -> Need {
        let end = self.given.facts.code.op_span(self.given.block).end;
        Need::at(step.ops.start, held.next, end, self.given.demand.need(held.need))
    }

    #[inline]
    fn evict(&mut self, var: Var) {
        let gap = self.pool.holds[var].gap;
        self.pool.hold(var, gap, DEAD);
        self.plan.evict(self.given.webs.of(var), gap);
    }

    /// Evicts from `bank` until its variables take at most `room` cells, sparing those that `step`
    /// has yet to read.
    #[inline]
    fn shrink(&mut self, step: &Step, bank: Bank, room: u32) {
        if self.pool.loads[bank].held <= room {
            return;
        }
        self.rank_victims(step, bank);
        while self.pool.loads[bank].held > room {
            let least = self.victims.iter().fold(u64::MAX, |least, &rank| least.min(rank));
            let Some(rank) = self.victims.get_mut(least as u32 as usize) else { break };
            *rank = u64::MAX;
            self.evict(self.pool.listed[least as u32 as usize]);
        }
    }

    /// Ranks each listed variable by its worth and then its position, or last if it cannot be evicted.
    #[inline(never)]
    fn rank_victims(&mut self, step: &Step, bank: Bank) {
        self.pool.tidy();
        let mut victims = core::mem::take(self.victims);
        victims.clear();
        victims.extend(self.pool.listed.iter().enumerate().map(|(position, &var)| {
            let held = &self.pool.holds[var];
            let worth = self.given.worth(self.plan, var, self.need(step, held));
            let is_idle = (held.bank == bank) & (held.next.0 >= step.ops.end);
            select(is_idle, u64::from(worth.to_bits()) << 32 | position as u64, u64::MAX)
        }));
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
    #[inline(never)]
    fn fetch(&mut self, step: &Step) {
        let (facts, code) = (self.given.facts, self.given.facts.code);
        let (mut may_fold, mut has_grown) = (true, false);
        for (id, op) in code.ops.numbered(step.ops) {
            let held = self.pool.holds[op.var];
            let is_extra = (op.role == Role::EarlyDef) | op.fresh;
            let load = &mut self.pool.loads[op.bank];
            load.extra += select(is_extra, u32::from(held.width), 0);
            has_grown |= is_extra | (load.held > load.room);
            if op.role.is_def() | op.fresh | (held.next != DEAD) {
                continue;
            }
            let entry = facts.live.entry(code, self.given.block, op.var);
            self.pool.holds[op.var].need =
                entry.map_or(NeedId::of_def(facts, op.var), NeedId::of_entry);
            let last = code.last_in_step(step, id);
            let folds =
                op.mode == Mode::Foldable && op.tie.is_none() && facts.var(op.var).remat.is_none();
            let stays_out = matches!(op.mode, Mode::Any | Mode::Stack)
                || folds && may_fold && last == id && !self.is_worth_loading(step, op);
            may_fold &= !(stays_out && folds);
            if stays_out {
                self.plan.kept[id] &= last != id;
            } else {
                let load = self.pool.hold(op.var, Gap::after(last), id);
                has_grown |= load.held > load.room;
            }
        }
        for op in code.ops(step).iter().take_while(|_| has_grown) {
            let load = &mut self.pool.loads[op.bank];
            let room = load.room.saturating_sub(core::mem::take(&mut load.extra));
            self.shrink(step, op.bank, room);
        }
    }

    /// Whether a use that could be folded should rather be loaded, and kept for the next one.
    fn is_worth_loading(&mut self, step: &Step, op: &Op) -> bool {
        let (mut own, load) = (self.pool.holds[op.var], self.pool.loads[op.bank]);
        if op.next == DEAD || load.held + u32::from(own.width) <= load.room {
            return op.next != DEAD;
        }
        own.next = op.next;
        self.rank_victims(step, op.bank);
        let least = self.victims.iter().min().map(|rank| f32::from_bits((rank >> 32) as u32));
        least.is_some_and(|least| {
            least * 1.5 < self.given.worth(self.plan, op.var, self.need(step, &own))
        })
    }

    /// Makes room for the definitions and clobbers of a step that is not plain.
    fn outlive(&mut self, step: &Step) {
        let facts = self.given.facts;
        for op in facts.code.ops(step) {
            let (is_def, is_gone) = (op.role.is_def(), !self.pool.has(op.var));
            if op.mode == Mode::Fixed {
                self.pool.loads[op.bank].fixed |= select(is_def | is_gone, op.allowed, 0);
            } else if matches!(op.mode, Mode::Reg | Mode::Foldable)
                && is_def | (op.role == Role::LateUse) & is_gone
            {
                self.pool.loads[op.bank].extra +=
                    u32::from(facts.var(op.var).width) + self.tie_copy(step, op);
            }
        }
        self.pool.tidy();
        for bank in facts.code.room.ids() {
            let load = &mut self.pool.loads[bank];
            let (extra, fixed) =
                (core::mem::take(&mut load.extra), core::mem::take(&mut load.fixed));
            if load.held == 0 {
                continue;
            }
            let mut open = facts.code.room[bank] & !fixed;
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
        for position in 0..self.pool.listed.len() {
            let var = self.pool.listed[position];
            if facts.var(var).bank != bank {
                continue;
            }
            let class = facts.var(var).class;
            let own = match known {
                Some((same, own)) if same == class => own,
                _ => facts.usable(class) & !self.lost(step, class, bank),
            };
            known = Some((class, own));
            open |= own;
            if own == 0 {
                self.evict(var);
            }
        }
        open
    }

    /// The cells that a barred step leaves no variable of `class` in, as far as the plan goes. A callee
    /// that waives some saves is not planned for: assignment spills just around its call, which costs no
    /// more than those saves did, where an eviction here could spread to the joins of a whole loop.
    fn lost(&self, step: &Step, class: Class, bank: Bank) -> Cells {
        let facts = self.given.facts;
        let (barred, saved) =
            (facts.barred(self.given.block, step, class), facts.callee_saved(bank));
        if step.is_call && saved & !barred != 0 { barred & !saved } else { barred }
    }

    fn note_crossings(&mut self, step: &Step) {
        let Given { facts, webs, block, .. } = self.given;
        let (call, frequency) = (self.trail.calls.len() as u32, facts.flow.frequency(block));
        self.trail.calls.push((block, facts.function.instruction(step.inst).clobbers));
        let (copy, ops) = (f32::from(facts.target.costs().copy), facts.code.ops.as_slice());
        for &var in &self.pool.listed {
            let held = &self.pool.holds[var];
            // Where the next use takes a move anyway, the reload stands in for it.
            let next = ops.get(held.next.index().min(ops.len().wrapping_sub(1)));
            let is_moved =
                (held.next.index() < ops.len()) & next.is_some_and(|op| op.mode == Mode::Fixed);
            let chance = self.need(step, held).before_call.min(1.0);
            let reload = (facts.reload_cost(var) - when(is_moved, copy)) * chance;
            let crossing =
                Crossing { web: webs.of(var), var, gap: held.gap, call, frequency, reload };
            let counts = (held.next != DEAD) & (facts.callee_saved(held.bank) != 0);
            self.trail.crossings.push_if(crossing, counts);
        }
    }
}
