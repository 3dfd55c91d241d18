//! Gives out the seats at the head of a block.
//!
//! At a join this is generous, since [`reloads`](super::reloads) only ever shrinks what is allowed
//! here: whatever could pay for its reloads is a candidate, and the worthiest that fit are seated.

use alloc::vec::Vec;
use core::hint::select_unpredictable as select;

use super::demand::Head;
use super::evict::Trail;
use super::pool::{Given, Pool};
use super::{Plan, Seat, SeatId};
use crate::analyse::{DEAD, Entry, Facts, Var};
use crate::ids::{Block, Id, Table, at};
use crate::util::{NONE, PushIf, larger, when};

#[derive(Default)]
pub(super) struct Admitter {
    /// For each variable, a join and the frequency of the edges that bring it there in a register.
    supply: Table<Var, (Block, f32)>,
    /// The entries that would like a seat, each with its worth.
    candidates: Vec<(f32, Entry)>,
}

impl Admitter {
    pub fn reset(&mut self, facts: &Facts) {
        self.supply.reset(facts.code.vars.len(), (Block(NONE), 0.0));
    }

    /// Fills the empty `pool` for the head of a block.
    #[inline]
    pub fn enter(&mut self, given: &Given, trail: &Trail, pool: &mut Pool, plan: &mut Plan) {
        if !given.facts.code.inherits(given.block) {
            return self.join(given, trail, pool, plan);
        }
        for (id, seat) in plan.seats(given.block) {
            pool.seat(seat.entry, &given.facts.live.entries[seat.entry], plan.gap(id));
        }
    }

    fn join(&mut self, given: &Given, trail: &Trail, pool: &mut Pool, plan: &mut Plan) {
        let (facts, block, start) = (given.facts, given.block, plan.seats.len());
        let (span, params) = (facts.live.span(block), facts.code.params(block).len() as u32);
        self.nominate(given, trail, plan);
        if self.candidates.len() > pool.surely_fit && self.is_crowded(facts, pool) {
            let head = Head::of(facts, block);
            for (worth, entry) in &mut self.candidates {
                let info = &facts.live.entries[*entry];
                *worth *= given.worth(plan, info.var, head.need(info, given.demand.end(*entry)));
            }
            self.candidates.sort_unstable_by_key(|&(worth, entry)| {
                u64::from(!worth.to_bits()) << 32 | u64::from(entry.0)
            });
        }
        for &(_, entry) in &self.candidates {
            let (info, from) =
                (&facts.live.entries[entry], plan.gap(SeatId::new(plan.seats.len())));
            let held = &pool.holds[info.var];
            if pool.loads[held.bank].held + u32::from(held.width) > pool.loads[held.bank].room {
                plan.evicted[given.webs.of(info.var)] = true;
                continue;
            }
            let param = select(entry.0 - span.start < params, entry.0 - span.start, NONE);
            plan.seats.push(Seat { entry, var: info.var, param, from });
            pool.seat(entry, info, from);
        }
        plan.close_seats(block, start);
    }

    /// Whether the candidates are too many for some bank.
    fn is_crowded(&self, facts: &Facts, pool: &mut Pool) -> bool {
        for &(_, entry) in &self.candidates {
            let held = &pool.holds[facts.live.entries[entry].var];
            pool.loads[held.bank].extra += u32::from(held.width);
        }
        let crowded =
            pool.loads.iter_mut().map(|load| core::mem::take(&mut load.extra) > load.room);
        crowded.fold(false, |any, crowded| any | crowded)
    }

    /// Lists the candidates.
    fn nominate(&mut self, given: &Given, trail: &Trail, plan: &mut Plan) {
        let (facts, block, mut arrivals) = (given.facts, given.block, 0.0);
        let supplied = |(to, supply): (Block, f32)| when(to == block, supply);
        let edges = facts.flow.preds(block).iter().map(|&edge| &facts.flow.edges[edge]);
        for along in edges.take_while(|along| !along.is_back) {
            arrivals += along.frequency;
            for &(var, _) in trail.exit(along.from) {
                self.supply[var] = (block, supplied(self.supply[var]) + along.frequency);
            }
        }
        facts.code.params(block).iter().for_each(|&var| self.supply[var] = (block, arrivals));
        let frequency = facts.flow.frequency(block);
        self.candidates.clear();
        let entries = facts.live.entries.numbered(facts.live.span(block));
        self.candidates.extend_if(entries.map(|(entry, info)| {
            // Taking it in costs a reload wherever it does not arrive in a register.
            let supply = supplied(self.supply[info.var]);
            let chance = larger(given.demand.end(entry).chance, when(info.last != DEAD, 1.0));
            let (missing, gain) = (arrivals - supply, frequency * chance);
            let pays = ((missing < gain * 0.99) | (missing < supply)) & (info.first != DEAD);
            plan.evicted[given.webs.of(info.var)] |= !pays & (supply > 0.0);
            (((1.0 - missing / (gain + 1e-12)).max(0.01), entry), pays)
        }));
    }
}

/// Seats, in each block that inherits from this one, whatever is in the pool and live there. That may
/// be too much, if a terminator has defined it, but the heir is then the first place to store it.
/// Tells whether all successors are such.
#[inline]
pub(super) fn bequeath(given: &Given, pool: &Pool, plan: &mut Plan) -> bool {
    let (facts, mut has_only_heirs) = (given.facts, true);
    for heir in facts.flow.succs(given.block).map(|edge| facts.flow.edges[edge].to) {
        if !facts.code.inherits(heir) {
            has_only_heirs = false;
            continue;
        }
        let (start, holds) = (plan.seats.len(), pool.holds.as_slice());
        let entries = facts.live.entries.numbered(facts.live.span(heir));
        plan.seats.extend_if(entries.map(|(entry, info)| {
            let held = at(holds, info.var);
            (Seat { entry, var: info.var, param: NONE, from: held.gap }, held.next != DEAD)
        }));
        plan.close_seats(heir, start);
    }
    has_only_heirs
}
