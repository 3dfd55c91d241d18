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

use crate::analyse::{Arg, Entry, Facts, OpId, Var};
use crate::ids::{Block, Span, Table, ids};
use crate::target::cells::{Bank, Cells};
use crate::webs::Webs;

ids! {
    /// A position in [`Plan::seats`].
    pub(crate) struct SeatId(u32) = "seat";
}

/// An entry that had room in a register. There are at most as many for a block as there are
/// registers, so the later phases need not look at the variables that only pass through in memory.
#[derive(Clone, Copy)]
pub(crate) struct Seat {
    pub entry: Entry,
    pub var: Var,
    /// Its position among the block's parameters, or [`NONE`](crate::util::NONE).
    param: u32,
    /// In a block that [inherits](crate::analyse::Code::inherits), the gap that this one continues.
    from: Gap,
    /// Whether the variable is to be in a register at the head of the block.
    pub is_taken: bool,
}

/// Where variables are meant to be in registers. One that is not is reloaded when it is next used,
/// or on the edge to a block where it takes a seat.
#[derive(Default)]
pub(crate) struct Plan {
    pub seats: Table<SeatId, Seat>,
    spans: Table<Block, Span>,
    /// Whether the variable stays in a register after this operand, its last in the step.
    pub kept: Table<OpId, bool>,
    /// For each bank, the callee-saved registers that pressure calls for somewhere.
    pub forced: Table<Bank, Cells>,
    /// For each bank, the callee-saved registers that are expected to be saved on every path.
    pub paid_for: Table<Bank, Cells>,
    /// By web: whether it leaves its register somewhere.
    pub evicted: Table<Var, bool>,
}

/// The stretch from one mention of a variable in a block to the next, named by its start.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Gap {
    Head(SeatId),
    After(OpId),
}

impl Plan {
    #[inline]
    pub fn seats(&self, block: Block) -> impl Iterator<Item = (SeatId, &Seat)> + Clone {
        self.seats.numbered(self.spans[block])
    }

    /// The seat of an entry, if it takes one.
    pub fn seat_of(&self, facts: &Facts, entry: Entry) -> Option<SeatId> {
        let mut seats = self.seats(facts.live.entries[entry].block);
        seats.find(|(_, seat)| seat.entry == entry && seat.is_taken).map(|(id, _)| id)
    }

    #[inline]
    fn holds(&self, gap: Gap) -> bool {
        match gap {
            Gap::Head(seat) => self.seats[seat].is_taken,
            Gap::After(op) => self.kept[op],
        }
    }

    #[inline]
    fn evict(&mut self, web: Var, gap: Gap) {
        self.evicted[web] = true;
        match gap {
            Gap::Head(seat) => self.seats[seat].is_taken = false,
            Gap::After(op) => self.kept[op] = false,
        }
    }
}

impl Seat {
    /// The variable that an edge with these arguments brings, unless it is made afresh on the edge.
    #[inline]
    pub fn source(&self, args: &[Arg]) -> Option<Var> {
        args.get(self.param as usize).map_or(Some(self.var), |arg| (!arg.fresh).then_some(arg.var))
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
        plan.seats.clear();
        plan.spans.reset(facts.flow.blocks.len(), Span::default());
        plan.kept.reset(facts.code.ops.len(), true);
        plan.evicted.reset(facts.code.vars.len(), false);
        self.demand.compute(facts, webs);
        let trail = self.evictor.run(facts, webs, &self.demand, plan);
        self.pricer.run(facts, &self.demand, trail, plan);
        self.reloads.run(facts, webs, trail, plan);
        plan
    }
}
