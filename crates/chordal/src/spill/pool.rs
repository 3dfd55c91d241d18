//! The variables that are in registers at one point, and what each is worth there.

use alloc::vec::Vec;

use super::demand::{Demand, Need};
use super::{Gap, Plan};
use crate::analyse::{Facts, OpId, Var};
use crate::ids::{Block, Table};
use crate::target::cells::Bank;
use crate::util::NONE;
use crate::webs::Webs;

/// A variable in a register.
#[derive(Clone, Copy)]
pub(super) struct Held {
    pub var: Var,
    pub bank: Bank,
    pub width: u8,
    pub gap: Gap,
    /// Its next use in the block, or [`LIVE_OUT`](crate::analyse::LIVE_OUT).
    pub next: OpId,
}

impl Held {
    #[inline]
    pub fn new(facts: &Facts, var: Var, gap: Gap, next: OpId) -> Self {
        Self { var, bank: facts.var(var).bank, width: facts.var(var).width, gap, next }
    }
}

/// The pressure on a bank, in cells.
#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    pub held: u32,
    pub room: u32,
    /// The most that was held just after a definition.
    pub peak: u32,
    /// A count in the making, of cells that are about to be wanted.
    pub extra: u32,
}

#[derive(Default)]
pub(super) struct Pool {
    pub held: Vec<Held>,
    pub loads: Table<Bank, Load>,
    /// Each variable's position in `held`.
    position: Table<Var, u32>,
}

impl Pool {
    pub fn reset(&mut self, facts: &Facts) {
        self.held.clear();
        self.position.reset(facts.code.vars.len(), NONE);
        self.loads.clear();
        let room = facts.code.room.iter().map(|room| room.count_ones());
        self.loads.extend(room.map(|room| Load { room, ..Load::default() }));
    }

    #[inline]
    pub fn clear(&mut self) {
        self.held.drain(..).for_each(|held| self.position[held.var] = NONE);
        self.loads.iter_mut().for_each(|load| load.held = 0);
    }

    #[inline]
    pub fn has(&self, var: Var) -> bool {
        self.position[var] != NONE
    }

    #[inline]
    pub fn get(&mut self, var: Var) -> Option<&mut Held> {
        self.held.get_mut(self.position[var] as usize)
    }

    #[inline]
    pub fn add(&mut self, held: Held) {
        self.position[held.var] = self.held.len() as u32;
        self.loads[held.bank].held += u32::from(held.width);
        self.held.push(held);
    }

    #[inline]
    pub fn remove(&mut self, var: Var) -> Held {
        let position = core::mem::replace(&mut self.position[var], NONE);
        let held = self.held.swap_remove(position as usize);
        if let Some(moved) = self.held.get(position as usize) {
            self.position[moved.var] = position;
        }
        self.loads[held.bank].held -= u32::from(held.width);
        held
    }
}

/// What the walk reads, in one block.
pub(super) struct Given<'a> {
    pub facts: &'a Facts<'a>,
    pub webs: &'a Webs,
    pub demand: &'a Demand,
    pub block: Block,
}

impl Given<'_> {
    /// What holding `var` saves for each unit of distance.
    #[inline]
    pub fn worth(&self, plan: &Plan, var: Var, need: Need) -> f32 {
        let price = self.demand.price(var);
        let share = (price.stores / self.facts.flow.frequency(self.block)).min(1.0);
        let cost = if plan.evicted[self.webs.of(var)] {
            price.reload
        } else {
            price.reload + share * price.store
        };
        cost * (need.urgency + 1e-20)
    }
}
