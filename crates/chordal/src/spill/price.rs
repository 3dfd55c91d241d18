//! Weighs each callee-saved register against spilling around the calls.
//!
//! The webs that stay in registers across calls are dealt into *levels*, the most deserving first,
//! such that no two in a level cross the same call. A level needs one callee-saved register. If its
//! webs together save less than that register's save and restore, they are evicted at their calls.

use alloc::vec::Vec;

use super::Plan;
use super::demand::Demand;
use super::evict::{Crossing, Trail};
use crate::analyse::{Facts, Mode};
use crate::ids::Span;
use crate::target::cells::{Bank, Cells};

struct Bid {
    bank: Bank,
    /// The spill code that a register would save.
    gain: f32,
    crossings: Span,
    level: u32,
}

#[derive(Default)]
pub(super) struct Pricer {
    bids: Vec<Bid>,
    /// For each call, the levels taken.
    taken: Vec<u64>,
}

impl Pricer {
    pub fn run(&mut self, facts: &Facts, demand: &Demand, trail: &mut Trail, plan: &mut Plan) {
        trail.crossings.retain(|crossing| plan.holds(crossing.gap));
        trail.crossings.sort_unstable_by_key(|c| (c.web, c.call));
        self.bids.clear();
        let mut start = 0;
        for crossings in trail.crossings.chunk_by(|a, b| a.web == b.web) {
            let gain = gain(facts, demand, plan, crossings);
            let (bank, span) =
                (facts.var(crossings[0].var).bank, Span::new(start, start + crossings.len()));
            self.bids.push(Bid { bank, gain, crossings: span, level: 0 });
            start += crossings.len();
        }
        self.bids.sort_unstable_by(|a, b| {
            (a.bank.cmp(&b.bank).then(b.gain.total_cmp(&a.gain)))
                .then(a.crossings.start.cmp(&b.crossings.start))
        });

        let costs = facts.target.costs();
        let price = f32::from(costs.store) + f32::from(costs.load);
        let free = |bank| (facts.code.room[bank] & !facts.callee_saved(bank)).count_ones();
        // So many are needed even away from calls.
        let forced = |bank| trail.peak[bank].saturating_sub(free(bank));
        let first =
            |bank, count| first_cells(facts.code.room[bank] & facts.callee_saved(bank), count);
        plan.paid_for.clear();
        plan.paid_for.extend(facts.code.room.ids().map(|bank| first(bank, forced(bank))));
        for bids in self.bids.chunk_by_mut(|a, b| a.bank == b.bank) {
            let bank = bids[0].bank;
            let mut gains = [0.0; 65];
            self.taken.clear();
            self.taken.resize(trail.calls as usize, 0);
            for bid in bids.iter_mut() {
                let calls = trail.crossings[bid.crossings.range()].iter().map(|c| c.call as usize);
                bid.level =
                    calls.clone().fold(0, |all, call| all | self.taken[call]).trailing_ones();
                calls.for_each(|call| self.taken[call] |= 1 << bid.level.min(63));
                gains[bid.level as usize] += bid.gain.max(0.0);
            }
            let worthwhile =
                gains.iter().rposition(|&gain| gain > price).map_or(0, |top| top as u32 + 1);
            let levels = worthwhile.max(forced(bank));
            plan.paid_for[bank] = first(bank, levels);
            for bid in bids.iter().filter(|bid| bid.level >= levels || bid.gain <= 0.0) {
                let crossings = &trail.crossings[bid.crossings.range()];
                if !facts.target.class(facts.var(crossings[0].var).class).uncopyable {
                    crossings.iter().for_each(|crossing| plan.evict(crossing.web, crossing.gap));
                }
            }
        }
    }
}

/// What it would cost to evict one web at all its `crossings`, beyond the cost of keeping it.
fn gain(facts: &Facts, demand: &Demand, plan: &Plan, crossings: &[Crossing]) -> f32 {
    let costs = facts.target.costs();
    let (mut reloads, mut evictions, mut defs, mut moves) = (0.0, 0.0, 0.0f32, 0.0f32);
    for gap in crossings.chunk_by(|a, b| a.gap == b.gap) {
        let Crossing { var, frequency, reload, .. } = gap[0];
        reloads += frequency * reload;
        evictions += frequency;
        let stores = demand.price(var).stores;
        defs = defs.max(stores);
        if facts.var(var).def.is_some_and(|def| facts.code.ops[def].mode == Mode::Fixed) {
            moves = moves.max(stores);
        }
    }
    let Crossing { var, web, .. } = crossings[0];
    let stores = match facts.var(var).remat {
        Some(_) => 0.0,
        None if plan.evicted[web] => 0.0,
        None => defs.min(evictions) * f32::from(costs.store),
    };
    reloads + stores - moves.min(evictions) * f32::from(costs.copy)
}

/// The lowest `count` of `cells`.
fn first_cells(cells: Cells, count: u32) -> Cells {
    cells ^ (0..count).fold(cells, |rest, _| rest & rest.wrapping_sub(1))
}
