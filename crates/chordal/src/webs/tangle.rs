//! Splits a cluster whose members interfere, so that the copies that remain are the cheap ones.
//!
//! Parts are built up from the dearest copy to the cheapest, the smaller part always moving into the
//! larger. That can strand two copies to save one that is dearer than each, so it may be followed by a
//! local search: take apart the neighbourhood of a copy that remains, build it again with that copy
//! first, and keep the result if it is cheaper.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;

use super::partition::{Node, Part, Partition};
use crate::analyse::Facts;
use crate::ids::{Id, Table};
use crate::util::NONE;

/// From this size on, a part that cannot join another is remembered rather than tested again.
const LARGE: u32 = 32;
/// How many nodes one step of the search takes apart.
const NEIGHBOURHOOD: usize = 16;
/// The work that the search may do, as a multiple of the cluster's size, and for any cluster.
const EFFORT: usize = 16;
const LEAST_EFFORT: usize = 4096;

#[derive(Clone, Copy)]
struct Link {
    ends: [Node; 2],
    cost: f32,
    /// For each end, its next cheaper link.
    next: [u32; 2],
}

#[derive(Default)]
pub(crate) struct Tangle {
    pub partition: Partition,
    /// Dearest first, once they are all added.
    links: Vec<Link>,
    refused: BTreeSet<(Part, Part)>,
    dearest: Table<Node, u32>,
    neighbourhood: Vec<Node>,
    touched: Vec<u32>,
}

impl Tangle {
    pub fn clear(&mut self, facts: &Facts) {
        self.partition.clear(facts);
        self.links.clear();
        self.refused.clear();
    }

    /// It costs `cost` to have `a` and `b` in different parts.
    #[inline]
    pub fn link(&mut self, a: Node, b: Node, cost: f32) {
        if a != b {
            self.links.push(Link { ends: [a.min(b), a.max(b)], cost, next: [NONE; 2] });
        }
    }

    pub fn join_dearest_first(&mut self, facts: &Facts) {
        let pair = |link: &Link| u64::from(link.ends[0].0) << 32 | u64::from(link.ends[1].0);
        self.links.sort_unstable_by_key(|link| {
            u128::from(pair(link)) << 32 | u128::from(link.cost.to_bits())
        });
        self.links.dedup_by(|later, kept| {
            kept.cost += if later.ends == kept.ends { later.cost } else { 0.0 };
            later.ends == kept.ends
        });
        self.links.sort_unstable_by_key(|link| {
            u128::from(!link.cost.to_bits()) << 64 | u128::from(pair(link))
        });
        self.partition.index();
        for at in 0..self.links.len() as u32 {
            let Some((node, into)) = self.merger(at) else { continue };
            let pair = (self.partition.part(node), into);
            let is_large = self.partition.size(pair.0) >= LARGE;
            if is_large && self.refused.contains(&pair) {
                continue;
            }
            if !self.partition.try_merge(facts, node, into) && is_large {
                self.refused.insert(pair);
            }
            self.partition.commit();
        }
    }

    /// If a link's ends are apart: the end in the smaller part, and the larger part.
    #[inline]
    fn merger(&self, link: u32) -> Option<(Node, Part)> {
        let [a, b] = self.links[link as usize].ends;
        let [of_a, of_b] = [a, b].map(|node| self.partition.part(node));
        let is_smaller = self.partition.size(of_a) < self.partition.size(of_b);
        (of_a != of_b).then_some(if is_smaller { (a, of_b) } else { (b, of_a) })
    }

    /// Searches until nothing improves or the effort is spent, which goes to the dearest copies first.
    pub fn improve(&mut self, facts: &Facts) {
        self.dearest.reset(self.partition.nodes().len(), NONE);
        for (at, link) in self.links.iter_mut().enumerate().rev() {
            link.next = link.ends.map(|end| core::mem::replace(&mut self.dearest[end], at as u32));
        }
        let sizes = self.partition.nodes().map(|node| self.partition.size(Part::new(node.index())));
        let size = sizes.sum::<u32>() as usize + self.links.len();
        let limit = self.partition.work + LEAST_EFFORT + EFFORT * size;
        let mut is_better = true;
        while core::mem::take(&mut is_better) {
            for at in 0..self.links.len() as u32 {
                if self.partition.work > limit {
                    return;
                }
                is_better |= self.merger(at).is_some() && self.rebuild_around(facts, at);
            }
        }
    }

    fn rebuild_around(&mut self, facts: &Facts, first: u32) -> bool {
        self.explore(first);
        let before = self.cost_of_touched();
        self.neighbourhood.iter().for_each(|&node| self.partition.detach(node));
        let mut is_better = self.join(facts, first);
        if is_better {
            (0..self.touched.len()).for_each(|at| _ = self.join(facts, self.touched[at]));
            is_better = self.cost_of_touched() < before;
        }
        if is_better {
            self.partition.commit()
        } else {
            self.partition.roll_back()
        }
        is_better
    }

    fn join(&mut self, facts: &Facts, link: u32) -> bool {
        self.merger(link).is_none_or(|(node, into)| self.partition.try_merge(facts, node, into))
    }

    /// Finds the nodes nearest to a link, and all the links that touch them, dearest first.
    fn explore(&mut self, link: u32) {
        self.neighbourhood.clear();
        self.neighbourhood.extend(self.links[link as usize].ends);
        self.touched.clear();
        let mut done = 0;
        while let Some(&node) = self.neighbourhood.get(done) {
            done += 1;
            let mut at = self.dearest[node];
            while let Some(&Link { ends, next, .. }) = self.links.get(at as usize) {
                self.touched.push(at);
                let side = usize::from(ends[1] == node);
                let other = ends[1 - side];
                if self.neighbourhood.len() < NEIGHBOURHOOD && !self.neighbourhood.contains(&other)
                {
                    self.neighbourhood.push(other);
                }
                at = next[side];
            }
        }
        self.touched.sort_unstable();
        self.touched.dedup();
        self.partition.work += self.touched.len();
    }

    fn cost_of_touched(&self) -> f64 {
        let apart = self.touched.iter().filter(|&&link| self.merger(link).is_some());
        apart.map(|&link| f64::from(self.links[link as usize].cost)).sum()
    }
}
