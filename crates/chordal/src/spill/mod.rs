//! Decides where each variable is in a register, so that pressure fits everywhere.
//!
//! 1. [`demand`] works out how soon, and how surely, each variable is next needed.
//! 2. [`evict`] walks the blocks and, where there is no room, evicts what is needed least.
//! 3. [`price`] also evicts across calls where a callee-saved register would cost more than it saves.
//! 4. [`reloads`] keeps each evicted variable out of registers for as long as that is cheapest.
//!
//! The plan is advice. It counts registers by bank, which is exact unless tuples or narrow classes
//! crowd one another, and assignment evicts more by itself when it must.

mod demand;
mod evict;
mod price;
mod reloads;

use crate::analyse::{Entry, Facts, OpId, Var};
use crate::ids::Table;
use crate::target::cells::{Bank, Cells};
use crate::webs::Webs;

/// Where variables are meant to be in registers. One that is not is reloaded when it is next used,
/// or on the edge to a block that has it resident.
#[derive(Default)]
pub(crate) struct Plan {
    /// Whether the variable is in a register at the head of the block.
    pub resident: Table<Entry, bool>,
    /// Whether the variable stays in a register after this operand, its last in the step.
    pub kept: Table<OpId, bool>,
    /// For each bank, the callee-saved registers that the function is expected to need.
    pub paid_for: Table<Bank, Cells>,
    /// By web: whether it leaves its register somewhere.
    evicted: Table<Var, bool>,
}

/// The stretch from one mention of a variable in a block to the next, named by its start.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Gap {
    Head(Entry),
    After(OpId),
}

impl Plan {
    #[inline]
    fn holds(&self, gap: Gap) -> bool {
        match gap {
            Gap::Head(entry) => self.resident[entry],
            Gap::After(op) => self.kept[op],
        }
    }

    #[inline]
    fn evict(&mut self, web: Var, gap: Gap) {
        self.evicted[web] = true;
        match gap {
            Gap::Head(entry) => self.resident[entry] = false,
            Gap::After(op) => self.kept[op] = false,
        }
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
        plan.resident.reset(facts.live.entries.len(), true);
        plan.kept.reset(facts.code.ops.len(), true);
        plan.evicted.reset(facts.code.vars.len(), false);
        self.demand.compute(facts, webs);
        let usage = self.evictor.run(facts, webs, &mut self.demand, plan);
        self.pricer.run(facts, webs, &self.demand, usage, plan);
        self.reloads.run(facts, webs, plan);
        plan
    }
}
