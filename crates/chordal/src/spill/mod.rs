//! Decides where each variable is in a register, so that pressure fits everywhere.
//!
//! 1. [`demand`] works out how soon, and how surely, each variable is next needed.
//! 2. [`evict`] walks the blocks and, where there is no room, evicts what is needed least.
//!    [`admit`] chooses at the head of each.
//! 3. [`price`] also evicts across calls where a callee-saved register would cost more than it saves.
//! 4. [`reloads`] keeps each evicted variable out of registers for as long as that is cheapest.
//!
//! The plan is advice. It counts registers by bank, which is exact unless tuples or narrow classes
//! crowd one another, and assignment evicts more by itself when it must.

mod admit;
mod demand;
mod evict;
mod pool;
mod price;
mod reloads;

use core::hint::select_unpredictable as select;

use crate::analyse::{Arg, Entry, Facts, OpId, Var};
use crate::ids::{Block, Span, Table, ids};
use crate::target::cells::{Bank, Cells};
use crate::util::NONE;
use crate::webs::Webs;

ids! {
    /// A position in [`Plan::seats`].
    pub(crate) struct SeatId(u32) = "seat";
    /// The stretch from one mention of a variable in a block to the next, named by its start: an
    /// operand, or a seat. The seats are numbered after the operands.
    struct Gap(u32) = "gap";
}

/// An entry that had room in a register. There are at most as many for a block as there are
/// registers, so the later phases need not look at the variables that only pass through in memory.
#[derive(Clone, Copy)]
pub(crate) struct Seat {
    pub entry: Entry,
    pub var: Var,
    /// Its position among the block's parameters, or [`NONE`].
    param: u32,
    /// In a block that [inherits](crate::analyse::Code::inherits), the gap that this one continues.
    /// Otherwise its own.
    from: Gap,
}

/// Where variables are meant to be in registers. One that is not is reloaded when it is next used,
/// or on the edge to a block where it takes a seat.
#[derive(Default)]
pub(crate) struct Plan {
    pub seats: Table<SeatId, Seat>,
    spans: Table<Block, Span>,
    /// Whether the variable stays in a register after this operand, its last in the step. The
    /// other [`Gap`]s follow.
    pub kept: Table<OpId, bool>,
    /// The gap of the first seat.
    first_seat: u32,
    /// For each bank, the callee-saved registers that pressure calls for somewhere.
    pub forced: Table<Bank, Cells>,
    /// For each bank, the callee-saved registers that are expected to be saved on every path.
    pub paid_for: Table<Bank, Cells>,
    /// For each bank, the registers that it costs the callers least to use: those that its own calls
    /// destroy anyway, and the callee-saved ones that it may waive.
    pub spent: Table<Bank, Cells>,
    /// By web: whether it leaves its register somewhere.
    pub evicted: Table<Var, bool>,
}

impl Gap {
    #[inline]
    fn after(op: OpId) -> Self {
        Self(op.0)
    }
}

impl Plan {
    #[inline]
    pub fn seats(&self, block: Block) -> impl Iterator<Item = (SeatId, &Seat)> + Clone {
        self.seats.numbered(self.spans[block])
    }

    /// Whether a seat's variable is to be in a register at the head of the block.
    #[inline]
    pub fn is_taken(&self, seat: SeatId) -> bool {
        self.holds(self.gap(seat))
    }

    /// The seat of an entry, if it takes one.
    pub fn seat_of(&self, facts: &Facts, entry: Entry) -> Option<SeatId> {
        let mut seats = self.seats(facts.live.entries[entry].block);
        seats.find(|&(id, seat)| seat.entry == entry && self.is_taken(id)).map(|(id, _)| id)
    }

    /// Gives `block` the seats from `start` on.
    #[inline]
    fn close_seats(&mut self, block: Block, start: usize) {
        self.spans[block] = Span::new(start, self.seats.len());
    }

    #[inline]
    fn gap(&self, seat: SeatId) -> Gap {
        Gap(self.first_seat + seat.0)
    }

    #[inline]
    fn holds(&self, gap: Gap) -> bool {
        self.kept[OpId(gap.0)]
    }

    #[inline]
    fn evict(&mut self, web: Var, gap: Gap) {
        self.evicted[web] = true;
        self.kept[OpId(gap.0)] = false;
    }
}

impl Seat {
    /// The variable that an edge with these arguments brings, and whether it is carried rather than
    /// made afresh on the edge.
    #[inline]
    pub fn source(&self, args: &[Arg]) -> (Var, bool) {
        let Some(last) = args.len().checked_sub(1) else { return (self.var, true) };
        let (arg, is_param) = (&args[last.min(self.param as usize)], self.param != NONE);
        (select(is_param, arg.var, self.var), !(is_param & arg.fresh))
    }
}

/// The buffers of spilling.
#[derive(Default)]
pub(crate) struct Spiller {
    plan: Plan,
    demand: demand::Demand,
    evictor: evict::Evictor,
    pricer: price::Pricer,
    reloads: reloads::Reloads,
}

impl Spiller {
    pub fn run(&mut self, facts: &Facts, webs: &Webs) -> &Plan {
        let plan = &mut self.plan;
        let registers: u32 = facts.code.room.iter().map(|room| room.count_ones()).sum();
        let most = facts.live.entries.len().min(registers as usize * facts.flow.reachable);
        plan.seats.clear_for(most + 1);
        plan.spans.reset(facts.flow.blocks.len(), Span::default());
        plan.kept.reset(facts.code.ops.len() + facts.live.entries.len(), true);
        plan.first_seat = facts.code.ops.len() as u32;
        plan.evicted.reset(facts.code.vars.len(), false);
        self.demand.compute(facts, webs);
        let trail = self.evictor.run(facts, webs, &self.demand, plan);
        self.pricer.run(facts, &self.demand, trail, plan);
        if facts.is_large() {
            self.demand = Default::default();
        }
        self.reloads.run(facts, webs, trail, plan);
        if facts.is_large() {
            *self = Self { plan: core::mem::take(plan), ..Self::default() };
        }
        &self.plan
    }
}
