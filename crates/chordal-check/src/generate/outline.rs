//! Random control flow, before there is any code in it.
//!
//! Blocks are numbered so that each comes after its dominators. There are at most 64.

use alloc::vec;
use alloc::vec::Vec;

use chordal::{EdgeKind, Set};

use super::{Dice, Odds};

#[derive(Clone, Copy)]
pub(super) struct Arc {
    pub from: usize,
    pub to: usize,
    pub kind: EdgeKind,
}

impl Arc {
    pub fn is_splittable(self) -> bool {
        self.kind == EdgeKind::Splittable
    }
}

pub(super) struct Outline {
    pub blocks: usize,
    first_early_exit: usize,
    arcs: Vec<Arc>,
    dominators: Vec<u64>,
}

impl Outline {
    /// Exceptional edges destroy one of `thrown`.
    pub fn new(odds: &Odds, thrown: &[Set], dice: &mut Dice) -> Self {
        let blocks = dice.between(odds.blocks.div_ceil(2), odds.blocks);
        let mut reachable = vec![0];
        let mut ends = Vec::new();
        for to in 1..blocks {
            if !dice.chance(odds.unreachable) {
                let (last, any) = (reachable[reachable.len() - 1], dice.pick(&reachable));
                ends.push((dice.pick(&[last, any]), to));
                reachable.push(to);
            }
        }
        for _ in 0..dice.between(0, (blocks - 1) * 2) {
            let (from, to) = (dice.between(0, blocks - 1), dice.between(1, blocks - 1));
            if reachable.contains(&to) || !reachable.contains(&from) {
                ends.push((from, to));
            }
        }
        dice.shuffle(&mut ends);
        let arc = |(from, to)| {
            let kind = if dice.chance(odds.exceptional) {
                EdgeKind::Exceptional(dice.pick(thrown))
            } else if dice.chance(odds.unsplittable) {
                EdgeKind::Unsplittable
            } else {
                EdgeKind::Splittable
            };
            Arc { from, to, kind }
        };
        let mut arcs: Vec<Arc> = ends.into_iter().map(arc).collect();
        let (first_early_exit, blocks) = (blocks, blocks + odds.early_exits);
        for to in first_early_exit..blocks {
            let mut sources = vec![if to == first_early_exit { 0 } else { dice.pick(&reachable) }];
            sources.extend(dice.some(&reachable, 15));
            arcs.extend(sources.iter().map(|&from| Arc { from, to, kind: EdgeKind::Splittable }));
        }
        reachable.extend(first_early_exit..blocks);
        Self { blocks, first_early_exit, dominators: dominators(blocks, &reachable, &arcs), arcs }
    }

    /// Whether `block` is an early exit, or the entry of a function that has one.
    pub fn is_fast(&self, block: usize) -> bool {
        block >= self.first_early_exit || block == 0 && self.first_early_exit < self.blocks
    }

    pub fn exits(&self, block: usize) -> Vec<Arc> {
        self.arcs.iter().copied().filter(|arc| arc.from == block).collect()
    }

    pub fn entries(&self, block: usize) -> impl Iterator<Item = Arc> {
        self.arcs.iter().copied().filter(move |arc| arc.to == block)
    }

    /// The other blocks whose values `block` may use.
    pub fn dominators(&self, block: usize) -> impl Iterator<Item = usize> {
        (0..block).filter(move |other| self.dominators[block] >> other & 1 != 0)
    }
}

/// An unreachable block is given the entry alone.
fn dominators(blocks: usize, reachable: &[usize], arcs: &[Arc]) -> Vec<u64> {
    let mut sets = vec![1; blocks];
    reachable[1..].iter().for_each(|&block| sets[block] = !0);
    loop {
        let before = sets.clone();
        for arc in arcs.iter().filter(|arc| reachable.contains(&arc.from)) {
            sets[arc.to] &= sets[arc.from] | 1 << arc.to;
        }
        if sets == before {
            return sets;
        }
    }
}
