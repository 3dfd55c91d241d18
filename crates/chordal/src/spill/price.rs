//! Weighs each callee-saved register against spilling around the calls.
//!
//! The webs that stay in registers across calls are dealt into *levels*, the most deserving first,
//! such that no two in a level cross the same call. A level needs one callee-saved register. If its
//! webs together save less than that register's save and restore, they are evicted at their calls.
//! Where saves are wrapped, a level pays only for the paths that lead to its calls.

use alloc::vec::Vec;

use super::Plan;
use super::demand::Demand;
use super::evict::{Crossing, Trail};
use crate::analyse::{Facts, Mode, weight};
use crate::function::Saves;
use crate::ids::{Block, Id, Span};
use crate::links::Linkage;
use crate::target::cells::{Bank, Cells};
use crate::util::{NONE, Sorter, when};

/// A register that is saved this often is treated as if it were on every path.
const COMMON: f32 = 0.5;
/// Where saves are wrapped, what a store or a reload counts for besides running: it takes room.
const BULK: f32 = 0.1;
/// Calls in a row often share a reload, so a web is taken to need room for no more than these.
const MOST_RELOADS: f32 = 6.0;
/// A register that is saved less often than this, as a share of the first, gets saves of its own.
const APART: f32 = 0.85;
/// The room that saves take, in pairs of a store and a reload: pushed with the frame, and apart.
const ROOM: [f32; 2] = [0.5, 2.5];
/// A call that is as rare as this is likely never to return, and then its clobbers do not count.
const DOOMED: f32 = 0.002;

struct Bid {
    bank: Bank,
    /// The spill code that a register would save.
    gain: f32,
    crossings: Span,
    level: u32,
}

#[derive(Clone, Copy, Default)]
struct Level {
    gain: f32,
    /// How often its register would be saved.
    exposure: f32,
    /// The last block counted in `exposure`.
    gate: Option<Block>,
}

#[derive(Default)]
pub(super) struct Pricer {
    sorter: Sorter<Crossing>,
    bids: Vec<Bid>,
    /// For each call, the levels taken.
    taken: Vec<u64>,
    levels: Vec<Level>,
}

impl Pricer {
    pub fn run(&mut self, facts: &Facts, demand: &Demand, trail: &mut Trail, plan: &mut Plan) {
        trail.crossings.retain(|crossing| plan.holds(crossing.gap));
        house_for_free(facts, trail);
        if trail.crossings.len() > 1 {
            // Those of one web stay in the order of their calls.
            self.sorter.sort(&mut trail.crossings, facts.code.vars.len(), |c| c.web.index());
        }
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

        let free = |bank| (facts.code.room[bank] & !facts.callee_saved(bank)).count_ones();
        // So many are needed even away from calls.
        let forced = |bank| trail.peak[bank].saturating_sub(free(bank));
        plan.spent.clear();
        plan.spent.extend(facts.code.room.ids().map(|bank| spent(facts, trail, bank)));
        let first = |plan: &Plan, bank, count: u32| {
            let all = facts.code.room[bank] & facts.callee_saved(bank);
            let best = all & plan.spent[bank];
            first_cells(best, count)
                | first_cells(all & !best, count.saturating_sub(best.count_ones()))
        };
        let is_wrapped = facts.saves != Saves::OnEntry;
        plan.forced.reset(facts.code.room.len(), 0);
        facts.code.room.ids().for_each(|bank| plan.forced[bank] = first(plan, bank, forced(bank)));
        plan.paid_for.clear();
        plan.paid_for.extend(
            facts.code.room.ids().map(|bank| if is_wrapped { 0 } else { plan.forced[bank] }),
        );
        let price = f32::from(facts.target.costs().store) + f32::from(facts.target.costs().load);
        for bids in self.bids.chunk_by_mut(|a, b| a.bank == b.bank) {
            let bank = bids[0].bank;
            deal(bids, trail, &mut self.taken, &mut self.levels);
            if is_wrapped {
                expose(facts, trail, &self.taken, &mut self.levels);
            }
            let pays = |level: u32| {
                let Level { gain, exposure, .. } = self.levels[level as usize];
                let is_apart = exposure < APART * self.levels[0].exposure.min(1.0);
                let wrapped = exposure.min(1.0) + bulk(facts) * ROOM[usize::from(is_apart)];
                level < forced(bank) || gain > price * if is_wrapped { wrapped } else { 1.0 }
            };
            let is_sure = |&level: &u32| {
                pays(level) && (!is_wrapped || self.levels[level as usize].exposure > COMMON)
            };
            let sure =
                first(plan, bank, (0..self.levels.len() as u32).filter(is_sure).count() as u32);
            plan.paid_for[bank] |= sure;
            for bid in bids.iter().filter(|bid| !pays(bid.level) || bid.gain <= 0.0) {
                let crossings = &trail.crossings[bid.crossings.range()];
                if !facts.target.class(facts.var(crossings[0].var).class).uncopyable {
                    crossings.iter().for_each(|crossing| plan.evict(crossing.web, crossing.gap));
                }
            }
        }
    }
}

/// A callee may spare registers that the convention does not. They cost nothing, so the worthiest
/// crossings of its call need no level.
fn house_for_free(facts: &Facts, trail: &mut Trail) {
    let bank = |crossing: &Crossing| facts.var(crossing.var).bank;
    for crossings in trail.crossings.chunk_by_mut(|a, b| a.call == b.call) {
        let clobbers = trail.calls[crossings[0].call as usize].1;
        let spared = |bank| {
            let taken = facts.callee_saved(bank) | facts.cells.touched(clobbers, bank);
            facts.code.room[bank] & !taken
        };
        if crossings.iter().all(|crossing| spared(bank(crossing)) == 0) {
            continue;
        }
        crossings.sort_unstable_by(|a, b| {
            bank(a).cmp(&bank(b)).then(b.reload.total_cmp(&a.reload)).then(a.var.cmp(&b.var))
        });
        for own in crossings.chunk_by_mut(|a, b| bank(a) == bank(b)) {
            let room = spared(bank(&own[0])).count_ones() as usize;
            own.iter_mut().take(room).for_each(|crossing| crossing.call = NONE);
        }
    }
    trail.crossings.retain(|crossing| crossing.call != NONE);
}

/// As [`Plan::spent`]. If its callers learn nothing of a function, all registers are alike to them.
fn spent(facts: &Facts, trail: &Trail, bank: Bank) -> Cells {
    let (links, cells) = (&facts.function.links, facts.cells);
    let saved = links.waiver.map_or(facts.callee_saved(bank), |it| cells.touched(it.regs, bank));
    if links.linkage == Linkage::Replaceable {
        return saved | !facts.callee_saved(bank);
    }
    let calls = trail.calls.iter().filter(|call| facts.flow.frequency(call.0) > DOOMED);
    calls.fold(saved, |all, call| all | cells.touched(call.1, bank))
}

/// Gives each bid the lowest level that is free at all its calls.
fn deal(bids: &mut [Bid], trail: &Trail, taken: &mut Vec<u64>, levels: &mut Vec<Level>) {
    taken.clear();
    taken.resize(trail.calls.len(), 0);
    levels.clear();
    for bid in bids {
        let calls = trail.crossings[bid.crossings.range()].iter().map(|c| c.call as usize);
        bid.level = calls.clone().fold(0, |all, call| all | taken[call]).trailing_ones().min(63);
        levels.resize(levels.len().max(bid.level as usize + 1), Level::default());
        if bid.gain > 0.0 {
            calls.for_each(|call| taken[call] |= 1 << bid.level);
            levels[bid.level as usize].gain += bid.gain;
        }
    }
}

/// Estimates how often each level's register would be saved: once on the way to each of its calls
/// that no earlier one dominates, and at most once for a whole loop.
fn expose(facts: &Facts, trail: &Trail, taken: &[u64], levels: &mut [Level]) {
    let flow = facts.flow;
    for (&(block, _), &taken) in trail.calls.iter().zip(taken).filter(|call| *call.1 != 0) {
        let mut gate = (flow.frequency(block), block);
        for header in
            core::iter::successors(flow.innermost(block), |&header| flow.blocks[header].outer)
                .take(4)
        {
            let arrivals = flow.arrivals(header);
            gate = if arrivals < gate.0 { (arrivals, header) } else { gate };
        }
        for (_, level) in
            levels.iter_mut().enumerate().filter(|(number, _)| taken >> number & 1 != 0)
        {
            if !level.gate.is_some_and(|earlier| flow.dominates(earlier, block)) {
                (level.exposure, level.gate) = (level.exposure + weight(gate.0), Some(gate.1));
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
        reloads += weight(frequency) * reload;
        evictions += frequency;
        let stores = demand.price(var).stores;
        defs = defs.max(stores);
        if facts.var(var).def.is_some_and(|def| facts.code.ops[def].mode == Mode::Fixed) {
            moves = moves.max(stores);
        }
    }
    let Crossing { var, web, .. } = crossings[0];
    let (bulk, load) = (bulk(facts), f32::from(costs.load));
    let stores = when(!plan.evicted[web], (defs.min(evictions) + bulk) * f32::from(costs.store));
    let room = crossings.iter().map(|it| it.reload).sum::<f32>().clamp(load, MOST_RELOADS * load);
    reloads + when(facts.var(var).remat.is_none(), stores + bulk * room)
        - moves.min(evictions) * f32::from(costs.copy)
}

/// Frequencies that the host gives are taken to say all that room is worth.
fn bulk(facts: &Facts) -> f32 {
    when(facts.saves != Saves::OnEntry && facts.function.frequency(Block(0)).is_none(), BULK)
}

/// The lowest `count` of `cells`.
fn first_cells(cells: Cells, count: u32) -> Cells {
    cells ^ (0..count).fold(cells, |rest, _| rest & rest.wrapping_sub(1))
}
