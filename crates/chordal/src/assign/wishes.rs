//! Looks ahead, so that a register can be chosen knowing what will be asked of it.
//!
//! One backward pass carries a [`Wish`] for each resident variable from its uses to its definition,
//! through ties and parameters, weighing branches by frequency (after Braun, Mallon and Hack 2010).
//! Nothing needs to flow round a loop: its header has chosen before its body does.

use alloc::vec::Vec;

use crate::analyse::{Code, Entry, Facts, Mode, Op, OpId, Spot, Step, Var};
use crate::ids::{Block, Edge, Table};
use crate::spill::{Plan, SeatId};
use crate::target::cells::Cells;
use crate::util::NONE;
use crate::webs::Webs;

/// A conflict on a branch less likely than this is left for that branch to mend.
const LIKELY: f32 = 0.2;

#[derive(Clone, Copy)]
pub(crate) struct Wish {
    /// The register that an operand will demand.
    pub hint: Cells,
    /// The chance of reaching that operand.
    pub certainty: f32,
    /// Registers that will be wanted for something else while the variable is in them.
    pub shun: Cells,
    /// Registers that a call will destroy while the variable is in them.
    pub clobbered: Cells,
    /// The chance of such a call.
    pub crossing: f32,
    /// The entry of the next join, where the variable has to agree with other paths; or [`NONE`].
    pub join: Entry,
    /// The chance of the edge that gave the hint and the join.
    lead: f32,
}

impl Default for Wish {
    fn default() -> Self {
        Self {
            hint: 0,
            certainty: 0.0,
            shun: 0,
            clobbered: 0,
            crossing: 0.0,
            join: Entry(NONE),
            lead: 0.0,
        }
    }
}

impl Wish {
    #[inline]
    fn avoid(&mut self, cells: Cells) {
        self.shun |= cells;
        self.hint &= !cells;
    }

    #[inline]
    fn outlive(&mut self, destroyed: Cells, is_call: bool) {
        if is_call {
            (self.clobbered, self.crossing) = (self.clobbered | destroyed, 1.0);
            self.hint &= !destroyed;
        } else {
            self.avoid(destroyed);
        }
    }

    /// Adds the wish along another edge of a branch.
    #[inline]
    fn merge(&mut self, other: &Wish) {
        self.shun |= other.shun;
        self.clobbered |= other.clobbered;
        self.crossing += other.crossing;
        if other.lead > self.lead {
            (self.hint, self.certainty) = (other.hint, other.certainty);
            (self.join, self.lead) = (other.join, other.lead);
        }
    }
}

/// A position in [`Wishes`]. The default is the empty wish.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct WishId(u32);

#[derive(Default)]
pub(crate) struct Wishes {
    /// A variable keeps one wish over a stretch of plain steps, which is changed in place.
    all: Vec<Wish>,
    of_op: Table<OpId, WishId>,
    of_seat: Table<SeatId, WishId>,
    /// As [`Plan::kept`], but false where the variable is dead or no successor wants it.
    pub stays: Table<OpId, bool>,
    /// The wish of each variable that is in a register at the point in hand, or the empty one.
    current: Table<Var, WishId>,
    /// Those variables with their wishes, among some that have been dropped since.
    tracked: Vec<(Var, WishId)>,
}

impl core::ops::Index<WishId> for Wishes {
    type Output = Wish;
    #[inline]
    fn index(&self, id: WishId) -> &Wish {
        &self.all[id.0 as usize]
    }
}

const EMPTY: WishId = WishId(0);

impl Wishes {
    /// The wish of an operand's variable from that operand on.
    #[inline]
    pub fn at(&self, op: OpId) -> WishId {
        self.of_op[op]
    }

    #[inline]
    pub fn at_head(&self, seat: SeatId) -> WishId {
        self.of_seat[seat]
    }

    /// As [`Seat::is_taken`](crate::spill::Seat::is_taken), but false where it leads to no use.
    #[inline]
    pub fn is_seated(&self, seat: SeatId) -> bool {
        self.of_seat[seat] != EMPTY
    }

    pub fn compute(&mut self, facts: &Facts, webs: &Webs, plan: &Plan) {
        self.all.clear();
        self.all.push(Wish::default());
        self.of_op.reset(facts.code.ops.len(), EMPTY);
        self.of_seat.reset(plan.seats.len(), EMPTY);
        self.stays.reset(facts.code.ops.len(), false);
        self.current.reset(facts.code.vars.len(), EMPTY);
        for &block in facts.flow.order.iter().rev() {
            facts.flow.succs(block).for_each(|edge| self.leave(facts, webs, plan, edge));
            for step in facts.code.steps.as_slice()[facts.code.steps(block).indices()].iter().rev()
            {
                self.step(facts, plan, block, step);
            }
            for (id, seat) in plan.seats(block) {
                self.of_seat[id] = if seat.is_taken { self.current[seat.var] } else { EMPTY };
            }
            self.tracked.drain(..).for_each(|(var, _)| self.current[var] = EMPTY);
        }
    }

    /// Adds what the successor along `edge` wishes.
    fn leave(&mut self, facts: &Facts, webs: &Webs, plan: &Plan, edge: Edge) {
        let (along, args) = (&facts.flow.edges[edge], facts.code.args(edge));
        let chance = along.frequency / facts.flow.frequency(along.from);
        // A call in a loop has as many chances as the loop has trips.
        let trips = facts.flow.frequency(along.to) / along.frequency;
        let trips = if facts.flow.is_header(along.to) { trips.max(1.0) } else { 1.0 };
        let (is_join, heeded) = (along.spot != Spot::Head, if chance >= LIKELY { !0 } else { 0 });
        for (id, seat) in plan.seats(along.to) {
            let is_seated = if along.is_back { seat.is_taken } else { self.is_seated(id) };
            let Some(var) = seat.source(args).filter(|_| is_seated) else { continue };
            let mut next = self[self.of_seat[id]];
            next.join = if is_join { seat.entry } else { next.join };
            next.shun &= heeded;
            next.certainty *= chance;
            next.crossing = chance * (next.crossing * trips).min(1.0);
            next.lead = if next.hint != 0 || next.join.0 != NONE { chance } else { 0.0 };
            match self.current[var] {
                EMPTY => _ = self.track(var, next),
                WishId(index) => self.all[index as usize].merge(&next),
            }
        }
        // An argument from another web is best in a register even if the parameter is not.
        for (arg, &param) in args.iter().zip(facts.code.params(along.to)) {
            if !arg.fresh && self.current[arg.var] == EMPTY && webs.of(arg.var) != webs.of(param) {
                self.track(arg.var, Wish::default());
            }
        }
    }

    #[inline]
    fn track(&mut self, var: Var, wish: Wish) -> WishId {
        let id = WishId(self.all.len() as u32);
        self.all.push(wish);
        self.tracked.push((var, id));
        self.current[var] = id;
        id
    }

    /// Changes the wish of every variable that is in a register.
    #[inline]
    fn each_wish(&mut self, mut change: impl FnMut(Var, &mut Wish)) {
        self.tracked.retain(|&(var, id)| {
            let is_current = self.current[var] == id;
            if is_current {
                change(var, &mut self.all[id.0 as usize]);
            }
            is_current
        });
    }

    #[inline]
    fn step(&mut self, facts: &Facts, plan: &Plan, block: Block, step: &Step) {
        let ops = facts.code.ops.numbered(step.ops);
        for (id, op) in ops.clone() {
            if op.role.is_def() {
                self.define(facts, plan, id, op);
            } else if !op.fresh && op.next.0 >= step.ops.end {
                let current = &mut self.current[op.var];
                *current = if plan.kept[id] { *current } else { EMPTY };
                self.stays[id] = *current != EMPTY;
            }
        }
        if !step.is_plain {
            return self.constrain(facts, block, step);
        }
        ops.filter(|(_, op)| !op.role.is_def()).for_each(|(id, op)| self.read(facts, step, id, op));
    }

    #[inline]
    fn define(&mut self, facts: &Facts, plan: &Plan, id: OpId, op: &Op) {
        let wish = Some(core::mem::take(&mut self.current[op.var]))
            .filter(|_| plan.kept[id])
            .unwrap_or(EMPTY);
        (self.of_op[id], self.stays[id]) = (wish, wish != EMPTY);
        let hint = self[wish].hint;
        if hint != 0 && op.mode != Mode::Fixed {
            self.each_wish(|var, wish| {
                wish.shun |= if facts.var(var).bank == op.bank { hint } else { 0 }
            });
        }
    }

    #[inline(always)]
    fn read(&mut self, facts: &Facts, step: &Step, id: OpId, op: &Op) {
        let mut own = self.current[op.var];
        let is_last = own == EMPTY;
        if is_last {
            // A dying source of a tie hands its register to the result, so it takes over its wish.
            let heir = op.tie.map_or(EMPTY, |def| self.at(Code::op_at(step, def)));
            own = self.track(op.var, self[heir]);
        }
        self.of_op[id] = own;
        if op.mode == Mode::Fixed {
            let wish = &mut self.all[own.0 as usize];
            if is_last || op.allowed & (wish.shun | wish.clobbered) == 0 {
                (wish.hint, wish.certainty) = (op.allowed, 1.0);
            }
        } else if op.class != facts.var(op.var).class {
            self.all[own.0 as usize].avoid(!op.allowed);
            self.reserve(facts, op);
        }
    }

    /// Leaves the few registers that an operand allows to the variables that are as choosy.
    #[inline]
    fn reserve(&mut self, facts: &Facts, op: &Op) {
        let others = facts.code.room[op.bank] & !op.allowed;
        if op.allowed.count_ones() * 2 <= others.count_ones() {
            self.each_wish(|var, wish| {
                let is_easy = facts.var(var).bank == op.bank && others & !wish.shun != 0;
                wish.shun |= if is_easy { op.allowed } else { 0 };
            });
        }
    }

    /// Takes in a step that is not plain, whose definitions are done.
    fn constrain(&mut self, facts: &Facts, block: Block, step: &Step) {
        let uses =
            || facts.code.ops.numbered(step.ops).filter(|(_, op)| !op.role.is_def() && !op.fresh);
        // What comes after this step keeps the wishes as they are now.
        self.each_wish(|_, _| {});
        for (var, id) in &mut self.tracked {
            self.all.push(self.all[id.0 as usize]);
            *id = WishId(self.all.len() as u32 - 1);
            self.current[*var] = *id;
        }
        if step.is_barred {
            facts.each_bar(block, step, |set| {
                self.each_wish(|var, wish| {
                    wish.outlive(facts.cells.covered(set, facts.var(var).class), step.is_call)
                });
            });
        }
        let fixed = |is_def| {
            facts
                .code
                .ops(step)
                .iter()
                .filter(move |op| op.mode == Mode::Fixed && op.role.is_def() == is_def)
        };
        fixed(true).for_each(|op| self.deny(facts, op));
        uses().for_each(|(id, op)| self.read(facts, step, id, op));
        fixed(false).for_each(|op| self.deny(facts, op));
    }

    /// Keeps every other variable out of a fixed operand's register.
    fn deny(&mut self, facts: &Facts, op: &Op) {
        self.each_wish(|var, wish| {
            wish.avoid(if facts.var(var).bank == op.bank && var != op.var { op.allowed } else { 0 })
        });
    }
}
