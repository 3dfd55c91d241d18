//! Looks ahead, so that a register can be chosen knowing what will be asked of it.
//!
//! One backward pass carries a [`Wish`] for each resident variable from its uses to its definition,
//! through ties and parameters, weighing branches by frequency (after Braun, Mallon and Hack 2010).
//! Nothing needs to flow round a loop: its header has chosen before its body does.

use alloc::vec::Vec;

use crate::analyse::{Code, DEAD, Entry, Facts, LIVE_OUT, Mode, Op, OpId, Spot, Step, Var};
use crate::ids::{Block, Id, Table};
use crate::spill::{Plan, SeatId};
use crate::target::cells::{Bank, Cells};
use crate::util::NONE;
use crate::webs::Webs;

/// A conflict on a branch less likely than this is left for that branch to mend.
const LIKELY: f32 = 0.2;

#[derive(Clone, Copy)]
pub(crate) struct Wish {
    /// The register that an operand will demand.
    pub hint: Cells,
    /// Registers that will be wanted for something else while the variable is in them.
    pub shun: Cells,
    /// Registers that a call will destroy while the variable is in them.
    pub clobbered: Cells,
    /// The chance of such a call.
    pub crossing: f32,
    /// The entry of the next join, where the variable has to agree with other paths; or [`NONE`].
    pub join: Entry,
}

impl Default for Wish {
    fn default() -> Self {
        Self { hint: 0, shun: 0, clobbered: 0, crossing: 0.0, join: Entry(NONE) }
    }
}

#[derive(Clone, Copy)]
struct Tracked {
    wish: Wish,
    var: Var,
    bank: Bank,
    /// The chance of the edge that gave the hint and the join.
    lead: f32,
}

#[derive(Default)]
pub(crate) struct Wishes {
    /// The empty wish; then for each operand the wish from there on; then one for each seat.
    all: Vec<Wish>,
    first_seat: usize,
    /// As [`Seat::is_taken`](crate::spill::Seat::is_taken), but false where it leads to no use.
    pub is_seated: Table<SeatId, bool>,
    /// As [`Plan::kept`], but false where the variable is dead or no successor has it resident.
    pub stays: Table<OpId, bool>,
    tracked: Vec<Tracked>,
    position: Table<Var, u32>,
}

/// A position in [`Wishes`].
#[derive(Clone, Copy, Default)]
pub(crate) struct WishId(u32);

impl From<OpId> for WishId {
    fn from(op: OpId) -> Self {
        Self(op.0 + 1)
    }
}

impl core::ops::Index<WishId> for Wishes {
    type Output = Wish;
    #[inline]
    fn index(&self, id: WishId) -> &Wish {
        &self.all[id.0 as usize]
    }
}

impl Wishes {
    #[inline]
    pub fn at_head(&self, seat: SeatId) -> WishId {
        WishId(self.first_seat as u32 + seat.0)
    }

    pub fn compute(&mut self, facts: &Facts, webs: &Webs, plan: &Plan) {
        // Every wish that is read is written first, so old ones need no clearing.
        self.first_seat = 1 + facts.code.ops.len();
        let len = self.first_seat + plan.seats.len();
        self.is_seated.clear();
        self.is_seated.extend(plan.seats.iter().map(|seat| seat.is_taken));
        self.all.resize(len.max(self.all.len()), Wish::default());
        self.stays.reset(facts.code.ops.len(), false);
        self.position.reset(facts.code.vars.len(), NONE);
        for &block in facts.flow.order.iter().rev() {
            self.leave(facts, webs, plan, block);
            for step in facts.code.steps(block).rev() {
                self.step(facts, plan, block, &facts.code.steps[step]);
            }
            for (id, seat) in plan.seats(block).filter(|(_, seat)| seat.is_taken) {
                match self.tracked.get(self.position[seat.var] as usize) {
                    Some(tracked) => self.all[self.first_seat + id.index()] = tracked.wish,
                    None => self.is_seated[id] = false,
                }
            }
            self.tracked.drain(..).for_each(|tracked| self.position[tracked.var] = NONE);
        }
    }

    fn leave(&mut self, facts: &Facts, webs: &Webs, plan: &Plan, block: Block) {
        for edge in facts.flow.succs(block) {
            let along = &facts.flow.edges[edge];
            let chance = along.frequency / facts.flow.frequency(block);
            // A call in a loop has as many chances as the loop has trips.
            let trips = facts.flow.frequency(along.to) / along.frequency;
            let trips = if facts.flow.is_header(along.to) { trips.max(1.0) } else { 1.0 };
            let args = facts.code.args(edge);
            // An argument from another web is best in a register even if the parameter is not.
            for (arg, &param) in args.iter().zip(facts.code.params(along.to)) {
                if !arg.fresh && webs.of(arg.var) != webs.of(param) {
                    self.track(facts, arg.var);
                }
            }
            for (id, seat) in plan.seats(along.to) {
                let Some(var) = seat.source(args).filter(|_| self.is_seated[id]) else { continue };
                let mut next = if along.is_back { Wish::default() } else { self[self.at_head(id)] };
                if along.spot != Spot::Head {
                    next.join = seat.entry;
                }
                let tracked = self.track(facts, var);
                let wish = &mut tracked.wish;
                wish.shun |= if chance >= LIKELY { next.shun } else { 0 };
                wish.clobbered |= next.clobbered;
                wish.crossing += chance * (next.crossing * trips).min(1.0);
                if chance > tracked.lead && (next.hint != 0 || next.join.0 != NONE) {
                    (wish.hint, wish.join, tracked.lead) = (next.hint, next.join, chance);
                }
            }
        }
    }

    #[inline]
    fn track(&mut self, facts: &Facts, var: Var) -> &mut Tracked {
        if self.position[var] == NONE {
            self.position[var] = self.tracked.len() as u32;
            self.tracked.push(Tracked {
                wish: Wish::default(),
                var,
                bank: facts.var(var).bank,
                lead: 0.0,
            });
        }
        &mut self.tracked[self.position[var] as usize]
    }

    #[inline]
    fn untrack(&mut self, var: Var) -> Option<Wish> {
        let position = core::mem::replace(&mut self.position[var], NONE);
        let tracked = (position != NONE).then(|| self.tracked.swap_remove(position as usize))?;
        if let Some(moved) = self.tracked.get(position as usize) {
            self.position[moved.var] = position;
        }
        Some(tracked.wish)
    }

    #[inline]
    fn step(&mut self, facts: &Facts, plan: &Plan, block: Block, step: &Step) {
        let code = facts.code;
        let ops = || step.ops.ids::<OpId>().zip(code.ops(step));
        for (id, op) in ops().filter(|(_, op)| !op.fresh && op.next.0 >= step.ops.end) {
            let is_wanted = op.next < LIVE_OUT || op.next != DEAD && self.position[op.var] != NONE;
            self.stays[id] = is_wanted && plan.kept[id];
            if op.role.is_def() || !self.stays[id] {
                let wish = self.untrack(op.var).filter(|_| self.stays[id]).unwrap_or_default();
                if wish.hint != 0 && op.mode != Mode::Fixed {
                    self.shun(facts.var(op.var).bank, wish.hint);
                }
                self.all[id.index() + 1] = wish;
            }
        }
        if step.is_barred {
            self.outlive(facts, block, step);
        }
        if !step.is_plain {
            let defs =
                code.ops(step).iter().filter(|op| op.mode == Mode::Fixed && op.role.is_def());
            defs.for_each(|op| self.deny(facts, op));
        }
        for (_, op) in ops().filter(|(_, op)| !op.role.is_def() && !op.fresh) {
            self.read(facts, step, op);
        }
        if !step.is_plain {
            let uses =
                code.ops(step).iter().filter(|op| op.mode == Mode::Fixed && !op.role.is_def());
            uses.for_each(|op| self.deny(facts, op));
        }
        for (id, op) in ops().filter(|(_, op)| !op.role.is_def()) {
            let tracked = self.tracked.get(self.position[op.var] as usize).filter(|_| !op.fresh);
            self.all[id.index() + 1] = tracked.map(|tracked| tracked.wish).unwrap_or_default();
        }
    }

    #[inline]
    fn read(&mut self, facts: &Facts, step: &Step, op: &Op) {
        let is_last = self.position[op.var] == NONE;
        // A dying source of a tie hands its register to the result, so it takes over its wish.
        let heir = op.tie.filter(|_| is_last).map(|def| self[Code::op_at(step, def).into()]);
        let narrowed = if op.class == facts.var(op.var).class { 0 } else { !op.allowed };
        let wish = &mut self.track(facts, op.var).wish;
        if let Some(heir) = heir {
            *wish = heir;
        }
        if op.mode != Mode::Fixed {
            wish.shun |= narrowed;
            wish.hint &= !narrowed;
        } else if op.allowed & (wish.shun | wish.clobbered) == 0 || is_last {
            wish.hint = op.allowed;
        }
    }

    #[inline]
    fn shun(&mut self, bank: Bank, cells: Cells) {
        for tracked in self.tracked.iter_mut().filter(|tracked| tracked.bank == bank) {
            tracked.wish.shun |= cells;
        }
    }

    /// Keeps every other variable out of a fixed operand's register.
    fn deny(&mut self, facts: &Facts, op: &Op) {
        let bank = facts.var(op.var).bank;
        for tracked in self.tracked.iter_mut().filter(|t| t.bank == bank && t.var != op.var) {
            tracked.wish.shun |= op.allowed;
            tracked.wish.hint &= !op.allowed;
        }
    }

    fn outlive(&mut self, facts: &Facts, block: Block, step: &Step) {
        facts.each_bar(block, step, |set| {
            for Tracked { wish, var, .. } in &mut self.tracked {
                let covered = facts.cells.covered(set, facts.var(*var).class);
                wish.hint &= !covered;
                if step.is_call {
                    (wish.clobbered, wish.crossing) = (wish.clobbered | covered, 1.0);
                } else {
                    wish.shun |= covered;
                }
            }
        });
    }
}
