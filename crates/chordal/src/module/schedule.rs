//! The order in which to allocate a module's procedures, and what their saves are worth to callers.
//!
//! A caller can use what its callee leaves alone only if the callee comes first (Chow 1988). Round a
//! cycle some call has to assume the convention instead. That is made a call to a procedure that must
//! keep the convention anyway, wherever the cycle has one.

use alloc::vec;
use alloc::vec::Vec;

use super::graph::Graph;
use super::summary::{Procedure, direct_calls, entries, in_tail_cycles};
use crate::links::Linkage;

/// What it costs a caller to save and restore one more register for its own caller. Often it does already.
const SAVE: f32 = 1.0;
/// What each caller after the first adds to that, up to twice as much: one save becomes several, which
/// take room.
const SPREAD: f32 = 0.25;
/// What it costs, at each call, that one register fewer keeps a value across it.
const EVICTION: f32 = 0.75;
/// What it costs that a tail call becomes a call, with a frame, a save and a restore around it. This
/// is set high, since a jump that is hotter than it seems loses more than the others gain.
const LOST_JUMP: f32 = 6.0;

/// What a host can do about a tail call to a procedure that waives a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TailCalls {
    /// Nothing, so such a procedure keeps its saves.
    Stay,
    /// It makes it an ordinary call. None is on a cycle of tail calls, so the stack stays bounded.
    BecomeCalls,
}

/// When each procedure is allocated, and on what terms.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schedule {
    /// All procedures, callees first as far as recursion allows.
    pub order: Vec<u32>,
    /// The position of each in `order`.
    pub ranks: Vec<u32>,
    /// The [price](crate::Waiver::price) of each one's callee-saved registers, if it may waive any: it
    /// is internal, comes before all its callers, and is reached by no tail call that has to stay one.
    pub prices: Vec<Option<f32>>,
}

impl Schedule {
    /// Panics if a call names a procedure that is not there.
    pub fn new(procedures: &[Procedure], tail_calls: TailCalls) -> Self {
        let order = order(procedures);
        let mut ranks = vec![0; order.len()];
        (0..).zip(&order).for_each(|(rank, &index)| ranks[index as usize] = rank);
        let prices = prices(procedures, &ranks, tail_calls);
        Self { order, ranks, prices }
    }
}

fn order(procedures: &[Procedure]) -> Vec<u32> {
    // Nothing is gained from knowing a procedure that only ever ends its callers, as one that throws does.
    let mut returns = vec![false; procedures.len()];
    direct_calls(procedures).for_each(|(_, to, call)| returns[to as usize] |= !call.is_doomed);
    let linkage = |index: u32| procedures[index as usize].linkage;
    let calls = || {
        let all = direct_calls(procedures).map(|(from, to, _)| (from, to, ()));
        all.filter(|&(_, to, ())| returns[to as usize] && linkage(to) != Linkage::Replaceable)
    };
    let numbers = Graph::new(procedures.len(), calls()).components().numbers;
    let kept = calls().filter(|&(from, to, ())| {
        numbers[from as usize] != numbers[to as usize] || linkage(to) == Linkage::Internal
    });
    Graph::new(procedures.len(), kept).components().order
}

fn prices(procedures: &[Procedure], ranks: &[u32], tail_calls: TailCalls) -> Vec<Option<f32>> {
    let (entries, in_tail_cycles) = (entries(procedures), in_tail_cycles(procedures));
    // For each candidate, what its callers would pay in all, and for how many calls.
    let mut totals: Vec<_> = procedures
        .iter()
        .map(|it| (it.linkage == Linkage::Internal).then_some((0.0, 0.0)))
        .collect();
    let mut callers = vec![0.0; procedures.len()];
    direct_calls(procedures).for_each(|(_, to, _)| callers[to as usize] += 1.0);
    let save = |to: u32| SAVE + SAVE.min(SPREAD * (callers[to as usize] - 1.0));
    for (from, to, call) in direct_calls(procedures) {
        let total = &mut totals[to as usize];
        let must_jump = tail_calls == TailCalls::Stay || in_tail_cycles[to as usize];
        if call.is_tail && must_jump || ranks[from as usize] <= ranks[to as usize] {
            *total = None;
        } else if let Some((cost, calls)) = total {
            // A caller that a profile never saw still has its say.
            let (runs, count) = (f64::from(entries[from as usize]) + 1e-3, call.count);
            let each_run = match call.is_tail {
                true => LOST_JUMP * count,
                false => save(to) * count.min(1.0) + EVICTION * count,
            };
            *cost += runs * f64::from(each_run);
            *calls += runs * f64::from(count);
        }
    }
    let price = |(cost, calls): (f64, f64)| (calls > 0.0).then(|| (cost / calls) as f32);
    totals.into_iter().map(|total| total.and_then(price)).collect()
}
