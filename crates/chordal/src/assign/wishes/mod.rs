//! Looks ahead, so that a register can be chosen knowing what will be asked of it.
//!
//! One backward pass carries a [`Wish`] for each resident variable from its uses to its definition,
//! through ties and parameters, weighing branches by frequency (after Braun, Mallon and Hack 2010).
//! Nothing needs to flow round a loop: its header has chosen before its body does.

mod fixed;

use alloc::vec::Vec;

use core::hint::select_unpredictable as select;

use crate::analyse::{Code, Entry, Facts, Mode, Op, OpId, Spot, Step, Var};
use crate::ids::{Block, Class, Edge, Id, Span, Table};
use crate::spill::{Plan, SeatId};
use crate::target::cells::{Bank, Cells};
use crate::util::{NONE, PushIf, when};
use crate::webs::Webs;
use fixed::Fixed;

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
    /// Whether some particular register might save a move.
    #[inline]
    pub fn has_favourites(&self) -> bool {
        self.hint | u64::from(self.join.0 ^ NONE) != 0
    }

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
        let leader = *[&*self, other][usize::from(other.lead > self.lead)];
        (self.hint, self.certainty) = (leader.hint, leader.certainty);
        (self.join, self.lead) = (leader.join, leader.lead);
    }
}

/// A position in [`Wishes`]. The default is the empty wish.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WishId(u32);

#[derive(Default)]
pub(crate) struct Wishes {
    /// Once a wish has been handed out it does not change, so variables can share one.
    all: Vec<Wish>,
    of_op: Table<OpId, WishId>,
    of_seat: Table<SeatId, WishId>,
    /// As [`Plan::kept`], but false where the variable is dead or no successor wants it.
    pub stays: Table<OpId, bool>,
    /// The seats that have wishes, block by block.
    seated: Vec<SeatId>,
    spans: Table<Block, Span>,
    /// The wish of each variable that is in a register at the point in hand, or [`EMPTY`].
    current: Table<Var, WishId>,
    /// Those variables, among some whose definitions have been passed.
    tracked: Vec<Var>,
    fixed: Fixed,
}

impl core::ops::Index<WishId> for Wishes {
    type Output = Wish;
    #[inline]
    fn index(&self, id: WishId) -> &Wish {
        &self.all[id.0 as usize]
    }
}

/// The wish of a variable that is not in a register.
const EMPTY: WishId = WishId(0);
/// The same, while a use is about to give it a new one.
const DROPPED: WishId = WishId(1);
/// The wish of a variable that any register will do for.
const EASY: WishId = WishId(2);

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

    /// As [`Plan::is_taken`], but false where it leads to no use.
    #[inline]
    pub fn is_seated(&self, seat: SeatId) -> bool {
        self.of_seat[seat] != EMPTY
    }

    /// The seats of a block for which that holds.
    #[inline]
    pub fn seated(&self, block: Block) -> &[SeatId] {
        self.spans[block].of(&self.seated)
    }

    pub fn compute(&mut self, facts: &Facts, webs: &Webs, plan: &Plan) {
        self.all.clear();
        self.all.reserve(plan.seats.len() + facts.code.ops.len() / 2);
        self.all.resize(EASY.0 as usize + 1, Wish::default());
        self.of_op.reset(facts.code.ops.len(), EMPTY);
        self.of_seat.reset(plan.seats.len(), EMPTY);
        self.stays.reset(facts.code.ops.len(), false);
        self.current.reset(facts.code.vars.len(), EMPTY);
        self.spans.reset(facts.flow.blocks.len(), Span::default());
        self.seated.clear();
        self.seated.reserve(plan.seats.len());
        self.fixed.reset(facts);
        for &block in facts.flow.order.iter().rev() {
            facts.flow.succs(block).for_each(|edge| self.leave(facts, webs, plan, edge));
            for step in facts.code.busy_steps(block).iter().rev() {
                if step.is_plain & !step.is_choosy {
                    self.plain(facts, plan, step);
                } else {
                    self.any(facts, plan, block, step);
                }
            }
            let start = self.seated.len();
            for (id, seat) in plan.seats(block) {
                let wish = select(plan.is_taken(id), self.current[seat.var], EMPTY);
                self.of_seat[id] = wish;
                self.seated.push_if(id, wish != EMPTY);
            }
            self.spans[block] = Span::new(start, self.seated.len());
            self.tracked.iter().for_each(|&var| self.current[var] = EMPTY);
            self.tracked.clear();
        }
    }

    /// Adds what the successor along `edge` wishes.
    fn leave(&mut self, facts: &Facts, webs: &Webs, plan: &Plan, edge: Edge) {
        let (along, args) = (&facts.flow.edges[edge], facts.code.args(edge));
        let chance = along.frequency / facts.flow.frequency(along.from);
        // A call in a loop has as many chances as the loop has trips.
        let trips = facts.flow.frequency(along.to) / along.frequency;
        let trips = select(facts.flow.is_header(along.to), trips.max(1.0), 1.0);
        let (is_join, heeded) = (along.spot != Spot::Head, select(chance >= LIKELY, !0, 0));
        let start = self.seated.len();
        let mut seated = self.spans[along.to].range();
        if along.is_back {
            self.seated.extend_if(plan.seats(along.to).map(|(id, _)| (id, plan.is_taken(id))));
            seated = start..self.seated.len();
        }
        for &id in &self.seated[seated] {
            let seat = &plan.seats[id];
            let (var, true) = seat.source(args) else { continue };
            let mut next = self[self.of_seat[id]];
            next.join = select(is_join, seat.entry, next.join);
            next.shun &= heeded;
            next.certainty *= chance;
            next.crossing = chance * (next.crossing * trips).min(1.0);
            next.lead = when(next.has_favourites(), chance);
            match self.current[var] {
                EMPTY | EASY => {
                    self.tracked.push_if(var, self.current[var] == EMPTY);
                    self.current[var] = WishId(self.all.len() as u32);
                    self.all.push(next);
                }
                // No one else has seen this block's wishes yet, so they can be changed.
                WishId(index) => self.all[index as usize].merge(&next),
            }
        }
        self.seated.truncate(start);
        // An argument from another web is best in a register even if the parameter is not.
        for (arg, &param) in args.iter().zip(facts.code.params(along.to)) {
            let current = &mut self.current[arg.var];
            if !arg.fresh & (*current == EMPTY) & (webs.of(arg.var) != webs.of(param)) {
                self.tracked.push(arg.var);
                *current = EASY;
            }
        }
    }

    /// Gives every variable that is in a register a changed copy of its wish.
    #[inline]
    fn change_all(&mut self, mut change: impl FnMut(Var, &mut Wish)) {
        let mut len = 0;
        for position in 0..self.tracked.len() {
            let var = self.tracked[position];
            let current = &mut self.current[var];
            let (mut wish, is_live) = (self.all[current.0 as usize], *current > DROPPED);
            self.tracked[len] = var;
            len += usize::from(*current != EMPTY);
            change(var, &mut wish);
            *current = select(is_live, WishId(self.all.len() as u32), *current);
            self.all.push_if(wish, is_live);
        }
        self.tracked.truncate(len);
    }

    #[inline]
    fn plain(&mut self, facts: &Facts, plan: &Plan, step: &Step) {
        let ops = facts.code.ops.as_slice();
        self.define(facts, plan, step.def(), &ops[step.def().index()], step.shape.has_def);
        if step.shape.has_uses {
            let heir = self.of_op[step.def()];
            step.each_use(
                #[inline(always)]
                |id| self.pass(plan, id, &ops[id.index()]),
            );
            step.each_use(
                #[inline(always)]
                |id| self.read(id, &ops[id.index()], heir),
            );
        }
    }

    /// Takes in a definition. Unless it `is_real`, it is a use that will be taken in later.
    #[inline(always)]
    fn define(&mut self, facts: &Facts, plan: &Plan, id: OpId, op: &Op, is_real: bool) {
        let current = &mut self.current[op.var];
        let wish = select(is_real & plan.kept[id], *current, EMPTY);
        *current = select(is_real, EMPTY, *current);
        (self.of_op[id], self.stays[id]) = (wish, wish != EMPTY);
        let hint = self[wish].hint;
        if (hint != 0) & (op.mode != Mode::Fixed) {
            self.set_aside(facts, op.bank, hint);
        }
    }

    #[inline(never)]
    fn set_aside(&mut self, facts: &Facts, bank: Bank, cells: Cells) {
        self.change_all(|var, wish| wish.shun |= select(facts.var(var).bank == bank, cells, 0));
    }

    /// Finds whether a use's variable stays in its register.
    #[inline(always)]
    fn pass(&mut self, plan: &Plan, id: OpId, op: &Op) {
        let current = &mut self.current[op.var];
        *current = select(plan.kept[id], *current, DROPPED.min(*current));
        self.stays[id] = *current > DROPPED;
    }

    /// Gives a use its wish. A dying source of a tie hands its register to the result, so it takes
    /// over the result's wish: `heir`.
    #[inline(always)]
    fn read(&mut self, id: OpId, op: &Op, heir: WishId) {
        let current = &mut self.current[op.var];
        self.tracked.push_if(op.var, *current == EMPTY);
        let fresh = select(op.tie.is_some(), heir.max(EASY), EASY);
        *current = select(*current > DROPPED, *current, fresh);
        self.of_op[id] = *current;
    }

    #[inline(never)]
    fn any(&mut self, facts: &Facts, plan: &Plan, block: Block, step: &Step) {
        let ops = facts.code.ops.numbered(step.ops);
        let mut fixed = core::mem::take(&mut self.fixed);
        fixed.begin(facts, step);
        for (id, op) in ops.clone() {
            if op.role.is_def() {
                self.define(facts, plan, id, op, true);
            } else if !op.fresh {
                self.pass(plan, id, op);
            }
        }
        let mut known: Option<(Class, Cells)> = None;
        if step.is_barred | fixed.is_any {
            self.change_all(|var, wish| {
                let info = facts.var(var);
                let (_, destroyed) = *match &mut known {
                    Some(same) if same.0 == info.class => same,
                    known => known.insert((info.class, facts.barred(block, step, info.class))),
                };
                // Few calls destroy a callee-saved register, so it stays the place for the others.
                let saved = facts.callee_saved(info.bank);
                wish.outlive(destroyed & !saved, step.is_call);
                wish.avoid(
                    destroyed & saved | fixed.written(info.bank) | fixed.denied(info.bank, var),
                );
            });
        }
        for (id, op) in ops.filter(|(_, op)| !op.role.is_def() & !op.fresh) {
            let is_last = self.current[op.var] <= DROPPED;
            self.read(id, op, op.tie.map_or(EMPTY, |def| self.at(Code::op_at(step, def))));
            let (mut wish, own) = (self[self.of_op[id]], facts.var(op.var).class);
            let is_choosy = op.class != own && op.allowed != facts.usable(own);
            wish.avoid(fixed.denied(op.bank, op.var));
            if op.mode == Mode::Fixed {
                let is_heeded = is_last | (op.allowed & (wish.shun | wish.clobbered) == 0);
                wish.hint = select(is_heeded, op.allowed, wish.hint);
                wish.certainty = wish.certainty.max(when(is_heeded, 1.0));
            } else if is_choosy {
                wish.avoid(!op.allowed);
            }
            self.current[op.var] = WishId(self.all.len() as u32);
            self.all.push(wish);
            if is_choosy && op.mode != Mode::Fixed {
                self.reserve(facts, op);
            }
            self.of_op[id] = self.current[op.var];
        }
        fixed.end(facts, step);
        self.fixed = fixed;
    }

    /// Leaves the few registers that an operand allows to the variables that are as choosy.
    fn reserve(&mut self, facts: &Facts, op: &Op) {
        let others = facts.code.room[op.bank] & !op.allowed;
        if op.allowed.count_ones() * 2 <= others.count_ones() {
            self.change_all(|var, wish| {
                let is_easy = (facts.var(var).bank == op.bank) & (others & !wish.shun != 0);
                wish.shun |= select(is_easy, op.allowed, 0);
            });
        }
    }
}
