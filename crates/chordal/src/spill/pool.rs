//! The variables that are in registers at one point, and what each is worth there.

use alloc::vec::Vec;
use core::hint::select_unpredictable as select;

use super::demand::{Demand, Need, NeedId};
use super::{Gap, Plan};
use crate::analyse::{DEAD, Entry, EntryInfo, Facts, Op, OpId, Var};
use crate::ids::{Block, Table};
use crate::target::cells::{Bank, Cells};
use crate::util::PushIf;
use crate::webs::Webs;

/// How much more a first store counts for than its own cost. It also commits the variable to memory,
/// which makes it the cheapest victim from then on.
const FIRST_STORE: f32 = 3.0;
/// The same for a variable that is stored already, perhaps only on colder paths.
const FURTHER_STORE: f32 = 0.2;
/// A store runs whether or not a use follows, so it counts as if one were at most 1,000 operands away.
const LEAST_URGENCY: f32 = 1.0 / 1000.0;

/// A variable's hold on a register.
#[derive(Clone, Copy, Default)]
pub(super) struct Held {
    pub gap: Gap,
    /// Its next use in the block, or [`LIVE_OUT`](crate::analyse::LIVE_OUT); [`DEAD`] if it has no
    /// register.
    pub next: OpId,
    /// Its need at the end of the block.
    pub need: NeedId,
    pub bank: Bank,
    pub width: u8,
    is_listed: bool,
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
    /// Likewise, the particular cells that are.
    pub fixed: Cells,
}

#[derive(Default)]
pub(super) struct Pool {
    pub loads: Table<Bank, Load>,
    pub holds: Table<Var, Held>,
    /// The variables in registers, and some that have left since [`tidy`](Self::tidy).
    pub listed: Vec<Var>,
    /// So many variables have room, whichever they are.
    pub surely_fit: usize,
}

impl Pool {
    pub fn reset(&mut self, facts: &Facts) {
        let mut widest = 1;
        self.holds.clear_for(facts.code.vars.len());
        self.holds.extend(facts.code.vars.ids().zip(facts.code.vars.iter()).map(|(var, info)| {
            let (need, bank, width) = (NeedId::of_def(facts, var), info.bank, info.width);
            widest = widest.max(width);
            Held { next: DEAD, need, bank, width, ..Held::default() }
        }));
        self.loads.clear();
        let room = facts.code.room.iter().map(|room| room.count_ones());
        self.loads.extend(room.map(|room| Load { room, ..Load::default() }));
        let least = self.loads.iter().map(|load| load.room).filter(|&room| room > 0).min();
        self.surely_fit = (least.unwrap_or(0) / u32::from(widest)) as usize;
    }

    /// Empties the registers, and shows `visit` each listed variable's hold on one.
    #[inline]
    pub fn drain(&mut self, mut visit: impl FnMut(Var, &Held)) {
        for &var in &self.listed {
            let held = &mut self.holds[var];
            visit(var, held);
            (held.is_listed, held.next) = (false, DEAD);
        }
        self.listed.clear();
        self.loads.iter_mut().for_each(|load| load.held = 0);
    }

    /// Leaves only the variables that are in registers listed.
    #[inline]
    pub fn tidy(&mut self) {
        let (holds, listed, mut len) = (self.holds.as_mut_slice(), self.listed.as_mut_slice(), 0);
        for position in 0..listed.len() {
            let held = &mut holds[listed[position].0 as usize];
            held.is_listed = held.next != DEAD;
            listed[len] = listed[position];
            len += usize::from(held.is_listed);
        }
        self.listed.truncate(len);
    }

    #[inline]
    pub fn has(&self, var: Var) -> bool {
        self.holds[var].next != DEAD
    }

    /// Gives `var` a register until `next`, or takes it away if that is [`DEAD`].
    #[inline(always)]
    pub fn hold(&mut self, var: Var, gap: Gap, next: OpId) -> &mut Load {
        let held = &mut self.holds[var];
        let (load, width) = (&mut self.loads[held.bank], u32::from(held.width));
        load.held =
            load.held + select(next != DEAD, width, 0) - select(held.next != DEAD, width, 0);
        self.listed.push_if(var, !held.is_listed);
        (held.gap, held.next, held.is_listed) = (gap, next, true);
        load
    }

    /// Gives a register to an entry whose variable is live, and not listed.
    #[inline(always)]
    pub fn seat(&mut self, entry: Entry, info: &EntryInfo, gap: Gap) {
        let held = &mut self.holds[info.var];
        *held =
            Held { gap, next: info.first, need: NeedId::of_entry(entry), is_listed: true, ..*held };
        self.loads[held.bank].held += u32::from(held.width);
        self.listed.push(info.var);
    }

    /// Passes a use of a variable of one cell, which is in its register unless this has been done.
    #[inline(always)]
    pub fn pass(&mut self, id: OpId, op: &Op) {
        let held = &mut self.holds[op.var];
        self.loads[op.bank].held -= u32::from((held.next != DEAD) & (op.next == DEAD));
        (held.gap, held.next) = (Gap::after(id), op.next);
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
        let stress = select(plan.evicted[self.webs.of(var)], FURTHER_STORE, FIRST_STORE);
        let store = share * price.store * stress;
        price.reload * (need.urgency + 1e-20) + store * need.urgency.max(LEAST_URGENCY)
    }
}
