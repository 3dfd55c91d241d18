//! Gives out the seats at the head of a block.
//!
//! At a join this is generous, since [`reloads`](super::reloads) only ever shrinks what is allowed
//! here: whatever could pay for its reloads is a candidate, and the worthiest that fit are seated.

use alloc::vec::Vec;

use super::evict::Trail;
use super::pool::{Given, Held, Pool};
use super::{Gap, Plan, Seat, SeatId};
use crate::analyse::{DEAD, Entry, Facts, Var};
use crate::ids::{Block, Id, Span, Table};
use crate::util::NONE;

#[derive(Default)]
pub(super) struct Admitter {
    /// For each variable, the frequency of the edges that bring it to the block in hand in a register.
    supply: Table<Var, f32>,
    /// The entries that would like a seat, each with its worth.
    candidates: Vec<(f32, Entry)>,
    /// The block whose end the pool is at.
    previous: Option<Block>,
}

impl Admitter {
    pub fn reset(&mut self, facts: &Facts) {
        self.supply.reset(facts.code.vars.len(), 0.0);
        self.previous = None;
    }

    /// Takes `pool` from the end of the last block to the head of this one.
    pub fn enter(&mut self, given: &Given, trail: &Trail, pool: &mut Pool, plan: &mut Plan) {
        let (facts, block, start) = (given.facts, given.block, plan.seats.len());
        let previous = self.previous.replace(block);
        if facts.code.inherits(block) {
            let pred = facts.flow.edges[facts.flow.preds(block)[0]].from;
            if previous != Some(pred) {
                pool.clear();
                trail.exit(pred).iter().for_each(|&held| pool.add(held));
            }
            inherit(given, pool, plan);
        } else {
            pool.clear();
            self.join(given, trail, pool, plan);
        }
        plan.spans[block] = Span::new(start, plan.seats.len());
    }

    fn join(&mut self, given: &Given, trail: &Trail, pool: &mut Pool, plan: &mut Plan) {
        let (facts, block) = (given.facts, given.block);
        let edges = facts.flow.preds(block).iter().map(|&edge| &facts.flow.edges[edge]);
        let (forward, mut arrivals) = (edges.filter(|along| !along.is_back), 0.0);
        for along in forward.clone() {
            arrivals += along.frequency;
            trail.exit(along.from).iter().for_each(|held| self.supply[held.var] += along.frequency);
        }
        let (span, params) = (facts.live.span(block), facts.code.params(block).len() as u32);
        let frequency = facts.flow.frequency(block);
        self.candidates.clear();
        for (entry, info) in facts.live.entries.numbered(span) {
            // Taking it in costs a reload wherever it does not arrive in a register.
            let supply =
                if entry.0 - span.start < params { arrivals } else { self.supply[info.var] };
            let (missing, gain) = (arrivals - supply, frequency * given.demand.heads[entry].chance);
            if (missing < gain * 0.99) | (missing < supply) && info.first != DEAD {
                self.candidates.push(((1.0 - missing / (gain + 1e-12)).max(0.01), entry));
                pool.loads[facts.var(info.var).bank].extra += u32::from(facts.var(info.var).width);
            } else if supply > 0.0 {
                plan.evicted[given.webs.of(info.var)] = true;
            }
        }
        forward.for_each(|along| {
            trail.exit(along.from).iter().for_each(|held| self.supply[held.var] = 0.0)
        });
        if pool
            .loads
            .iter_mut()
            .fold(false, |any, load| (core::mem::take(&mut load.extra) > load.room) | any)
        {
            for (worth, entry) in &mut self.candidates {
                *worth *=
                    given.worth(plan, facts.live.entries[*entry].var, given.demand.heads[*entry]);
            }
            let key = |&(worth, entry): &(f32, Entry)| {
                u64::from(!worth.to_bits()) << 32 | u64::from(entry.0)
            };
            self.candidates.sort_unstable_by_key(key);
        }
        for &(_, entry) in &self.candidates {
            let (info, seat) = (&facts.live.entries[entry], SeatId::new(plan.seats.len()));
            let held = Held::new(facts, info.var, Gap::Head(seat), info.first);
            if pool.loads[held.bank].held + u32::from(held.width) > pool.loads[held.bank].room {
                plan.evicted[given.webs.of(info.var)] = true;
                continue;
            }
            let param = Some(entry.0 - span.start).filter(|&param| param < params).unwrap_or(NONE);
            plan.seats.push(Seat { entry, var: info.var, param, from: held.gap, is_taken: true });
            pool.add(held);
        }
    }
}

/// Seats whatever is in the pool and still live. That may be too much, if a terminator has defined
/// it, but this block is then the first place where it can be stored.
#[inline]
fn inherit(given: &Given, pool: &mut Pool, plan: &mut Plan) {
    let start = SeatId::new(plan.seats.len());
    for (entry, info) in given.facts.live.entries.numbered(given.facts.live.span(given.block)) {
        if let Some(held) = pool.get(info.var) {
            let seat = plan.seats.add(Seat {
                entry,
                var: info.var,
                param: NONE,
                from: held.gap,
                is_taken: true,
            });
            (held.gap, held.next) = (Gap::Head(seat), info.first);
        }
    }
    let mut position = pool.held.len();
    while pool.held.len() > plan.seats.len() - start.index() {
        position -= 1;
        if !matches!(pool.held[position].gap, Gap::Head(seat) if seat >= start) {
            pool.remove(pool.held[position].var);
        }
    }
}
