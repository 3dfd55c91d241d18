//! Picks, among the free registers, the one that should need the fewest moves later.

use alloc::vec::Vec;
use core::hint::select_unpredictable as select;

use super::lanes::Lanes;
use super::rest::Rest;
use super::short::Short;
use super::wishes::Wish;
use super::{Assignment, Given, State};
use crate::analyse::{Entry, Facts, Op, Var};
use crate::function::Saves;
use crate::ids::{Block, Class, Id, Table};
use crate::spill::Plan;
use crate::target::cells::{Bank, Cells, ClassCells};
use crate::webs::Webs;

/// From this chance of crossing a call on, a variable goes straight to a register that calls keep.
pub(super) const SURE: f32 = 0.6;
/// From this chance on it does so if such a register is already paid for.
const POSSIBLE: f32 = 0.02;

/// Above this frequency a block counts as being in a loop that really loops.
const HOT: f32 = 2.0;

#[derive(Clone, Copy, Default)]
struct Home {
    cells: Cells,
    /// The rank at which the loop ends whose header has fixed it, or 0.
    until: u32,
}

#[derive(Clone, Copy)]
struct Prices {
    callee_saved: Cells,
    /// The callee-saved cells that nothing has used yet.
    unpaid: Cells,
    /// The cells that the header of the current loop expects filled.
    promised: Cells,
    /// As [`Plan::spent`], with the cells that have been used since.
    spent: Cells,
}

#[derive(Default)]
pub(super) struct Chooser {
    /// By web: where it has been lately.
    homes: Table<Var, Home>,
    banks: Table<Bank, Prices>,
    /// Of the block in hand.
    rank: u32,
    is_hot: bool,
    /// For each loop header, where its promised cells start in `promises`.
    promise_starts: Table<Block, u32>,
    promises: Vec<Cells>,
    /// Where saves are wrapped: for each block and bank, the cells unpaid at its end. Otherwise empty.
    unpaid: Vec<Cells>,
    /// Whether any of the following has anything to say.
    pub is_particular: bool,
    pub lanes: Lanes,
    rest: Rest,
    short: Short,
}

impl Chooser {
    pub fn reset(&mut self, facts: &Facts, plan: &Plan) {
        self.homes.reset(facts.code.vars.len(), Home::default());
        self.banks.clear();
        self.banks.extend(plan.paid_for.ids().map(|bank| {
            let callee_saved = facts.callee_saved(bank);
            Prices {
                callee_saved,
                unpaid: callee_saved & !plan.paid_for[bank],
                promised: 0,
                spent: plan.spent[bank],
            }
        }));
        self.promise_starts.reset(facts.flow.blocks.len(), 0);
        self.promises.clear();
        self.unpaid.clear();
        if facts.saves != Saves::OnEntry {
            self.unpaid.resize(facts.flow.blocks.len() * self.banks.len(), 0);
        }
    }

    /// Takes in the function's tuples and the target's preferences.
    pub fn learn(&mut self, facts: &Facts, webs: &Webs) {
        self.is_particular =
            facts.code.has_parts || facts.target.rest() != 0 || !facts.target.short().is_empty();
        self.lanes.reset(facts, webs);
        self.rest.reset(facts);
        self.short.reset(facts, webs);
    }

    /// Where saves are wrapped, a register is paid for only if the likeliest way here has used it.
    pub fn arrive(&mut self, given: &Given) {
        self.lanes.forget_earmarks();
        let flow = given.facts.flow;
        (self.rank, self.is_hot) =
            (flow.blocks[given.block].rank, flow.frequency(given.block) > HOT);
        if self.unpaid.is_empty() {
            return;
        }
        let edges = flow.preds(given.block).iter().map(|&edge| &flow.edges[edge]);
        if let Some(edge) =
            edges.filter(|edge| !edge.is_back).max_by(|a, b| a.frequency.total_cmp(&b.frequency))
        {
            let unpaid = &self.unpaid[edge.from.index() * self.banks.len()..];
            // In a loop, a register that pressure calls for is worth its one save.
            for ((prices, &unpaid), &forced) in
                self.banks.iter_mut().zip(unpaid).zip(given.plan.forced.iter())
            {
                prices.unpaid = unpaid & !if self.is_hot { forced } else { 0 };
            }
        }
    }

    #[inline]
    pub fn leave(&mut self, given: &Given) {
        let unpaid = self.unpaid.iter_mut().skip(given.block.index() * self.banks.len());
        unpaid.zip(self.banks.iter()).for_each(|(unpaid, prices)| *unpaid = prices.unpaid);
    }

    /// What it adds in saves and restores to have a variable in `cells` at the head of the block.
    #[inline]
    pub fn toll(&self, given: &Given, bank: Bank, cells: Cells) -> f32 {
        if self.unpaid.is_empty()
            || cells & self.banks[bank].callee_saved & !given.plan.paid_for[bank] == 0
        {
            return 0.0;
        }
        let (flow, costs) = (given.facts.flow, given.facts.target.costs());
        let edges = flow
            .preds(given.block)
            .iter()
            .map(|&edge| &flow.edges[edge])
            .filter(|edge| !edge.is_back);
        let opening = edges.filter(|edge| {
            self.unpaid[edge.from.index() * self.banks.len() + bank.index()] & cells != 0
        });
        // Within a loop it would be saved outside.
        opening.map(|edge| edge.frequency).sum::<f32>().min(1.0)
            * (f32::from(costs.store) + f32::from(costs.load))
    }

    /// Learns what the loop around a block, whose head is settled, expects.
    pub fn enter(&mut self, given: &Given, result: &Assignment) {
        let (facts, block) = (given.facts, given.block);
        if facts.flow.is_header(block) {
            let start = self.promises.len();
            self.promise_starts[block] = start as u32;
            self.promises.resize(start + self.banks.len(), 0);
            for &entry in result.held(block) {
                let (var, cells) = (facts.live.entries[entry].var, result.heads[entry]);
                self.promises[start + facts.var(var).bank.index()] |= cells;
                self.homes[given.webs.of(var)] =
                    Home { cells, until: facts.flow.blocks[block].loop_end };
            }
        }
        let start = facts.flow.innermost(block).map(|header| self.promise_starts[header] as usize);
        for (bank, prices) in self.banks.iter_mut().enumerate() {
            prices.promised = start.map_or(0, |start| self.promises[start + bank]);
        }
    }

    /// Learns that `var` has been put in `cells`.
    #[inline(always)]
    pub fn note(&mut self, given: &Given, bank: Bank, var: Var, cells: Cells) {
        let prices = &mut self.banks[bank];
        prices.unpaid &= !cells;
        prices.spent |= cells;
        let home = &mut self.homes[given.webs.of(var)];
        let is_fixed = self.rank < home.until;
        *home = Home {
            cells: select(is_fixed, home.cells, cells),
            until: select(is_fixed, home.until, 0),
        };
    }
}

impl State {
    /// The particular registers that would save `var` a move, best first. Some may be 0.
    #[inline]
    pub(super) fn favourites(&self, given: &Given, var: Var, wish: &Wish) -> [Cells; 3] {
        let entries = &given.facts.live.entries;
        let Some(last) = entries.len().checked_sub(1) else { return [wish.hint, 0, 0] };
        let entry = Entry::new(wish.join.index().min(last));
        let joined = entries[entry].var;
        let joins =
            (entry == wish.join) & (given.facts.var(joined).bank == given.facts.var(var).bank);
        let home = self.chooser.homes[given.webs.of(joined)];
        let cells = home.cells & !select(home.until != 0, 0, wish.shun);
        [select(joins, self.result.heads[entry], 0), wish.hint, select(joins, cells, 0)]
    }

    /// The register that `var` wants most, if it is taken by a variable that has to move on to a `free`
    /// one anyway. Moving that one now saves moving `var` later.
    #[inline]
    pub(super) fn worth_vacating(
        &self,
        given: &Given,
        op: &Op,
        wish: &Wish,
        free: Cells,
    ) -> Option<Cells> {
        let goal = |var, wish: &Wish| {
            let [joined, hint, _] = self.favourites(given, var, wish);
            let cells = select(joined == 0, hint, joined);
            let is_safe = (wish.crossing < SURE) | (cells & wish.clobbered == 0);
            select(cells.is_power_of_two() & is_safe, cells, 0)
        };
        let cells = goal(op.var, wish) & op.allowed & self.registers.used(op.bank);
        if cells == 0 {
            return None;
        }
        let holder = self.registers.holder(op.bank, cells);
        let own = &given.wishes[self.registers.wish[holder]];
        let must_flee = own.crossing >= 1.0 && cells & own.clobbered != 0 && wish.hint == cells;
        let onward = if must_flee {
            given.facts.code.room[op.bank] & !own.clobbered
        } else {
            goal(holder, own)
        };
        (onward & free != 0).then_some(cells)
    }

    /// The best member of `class` within `room` for `var`.
    #[inline]
    pub(super) fn choose(
        &self,
        given: &Given,
        var: Var,
        class: Class,
        room: Cells,
        wish: &Wish,
    ) -> Option<Cells> {
        let class = given.facts.class(class);
        let Prices { callee_saved, unpaid, promised, spent } = self.chooser.banks[class.bank];
        let kept = room & !wish.clobbered;
        let safe = select((wish.crossing >= SURE) & class.fits(kept), kept, room);
        if wish.has_favourites() {
            let suits = |cells: Cells| (cells & !safe == 0) & class.has(cells);
            let favourites = self.favourites(given, var, wish).into_iter();
            let best = favourites.rfold(0, |worse, cells| select(suits(cells), cells, worse));
            if best != 0 {
                return Some(best);
            }
        }
        let calm = safe & !wish.shun;
        let quiet = calm & !promised & !self.registers.stale(class.bank);
        let early = select(wish.crossing >= POSSIBLE, kept & !unpaid, 0);
        let best = [quiet & early, calm & early, quiet & !callee_saved];
        let others = || {
            [
                calm & !promised & !callee_saved,
                calm & !promised & !unpaid,
                calm & !callee_saved,
                calm & !unpaid,
                // A move in a hot loop costs more than one save.
                select(self.chooser.is_hot, calm, 0),
                safe & !unpaid,
                calm,
                safe,
            ]
        };
        if self.chooser.is_particular | (class.width > 1) {
            let tier = best.into_iter().chain(others()).find(|&tier| class.fits(tier));
            return self.choose_particularly(given, var, class, safe, tier);
        }
        let better = |worse, tier: Cells| select(tier & class.all != 0, tier & class.all, worse);
        let mut tier = best.into_iter().rfold(0, better);
        if tier == 0 {
            tier = others().into_iter().rfold(0, better);
        }
        class.first(better(tier, tier & spent))
    }

    /// The end of [`choose`](Self::choose), where tuples or the target's preferences have a say.
    #[cold]
    fn choose_particularly(
        &self,
        given: &Given,
        var: Var,
        class: &ClassCells,
        safe: Cells,
        tier: Option<Cells>,
    ) -> Option<Cells> {
        let Chooser { lanes, rest, short, is_particular, .. } = &self.chooser;
        if !is_particular {
            return class.first(tier?);
        }
        if let Some(lane) = self.lane_for(given, var, class, safe) {
            return Some(lane);
        }

        let narrow = |room: Cells, better: Cells| {
            if class.first(room & better).is_some() { room & better } else { room }
        };
        let unmarked = narrow(tier?, !lanes.earmarked(class.bank));
        let room = narrow(unmarked, short.fitting(class.bank, given.webs.of(var)));
        let costs_nothing = room & !self.chooser.banks[class.bank].unpaid;
        let rested = given
            .facts
            .flow
            .innermost(given.block)
            .and_then(|_| rest.freshest(class, costs_nothing));
        rested.or_else(|| class.first(room))
    }

    /// Tells them that `var` has been put in `cells`.
    #[cold]
    pub(super) fn note_particularly(&mut self, given: &Given, bank: Bank, var: Var, cells: Cells) {
        self.chooser.rest.note(bank, self.registers.used(bank) | cells);
        if given.facts.code.has_parts {
            self.earmark(given, var, cells);
        }
    }
}
