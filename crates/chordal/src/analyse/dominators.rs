//! Dominators, by iteration over the block order (Cooper, Harvey and Kennedy 2001), numbered so that
//! a dominance test is two comparisons.

use alloc::vec::Vec;

use super::{EdgeInfo, Flow};
use crate::ids::Span;
use crate::util::NONE;

/// Indexed by rank.
#[derive(Default)]
pub(super) struct Buffers {
    parent: Vec<u32>,
    size: Vec<u32>,
}

impl Flow {
    pub(super) fn find_dominators(&mut self) {
        let Buffers { mut parent, mut size } = core::mem::take(&mut self.dominators);
        parent.clear();
        parent.resize(self.reachable, NONE);
        parent[0] = 0;
        loop {
            let mut changed = false;
            for rank in 1..self.reachable {
                // Latest first: along a chain of early exits the common dominator then climbs once.
                let preds = self.preds(self.order[rank]).iter().rev();
                let known = preds
                    .map(|&edge| self.blocks[self.edges[edge].from].rank)
                    .filter(|&pred| parent[pred as usize] != NONE);
                let common = known.reduce(|mut a, mut b| {
                    while a != b {
                        (a, b) = (parent[a.max(b) as usize], a.min(b));
                    }
                    a
                });
                let common = common.expect("a predecessor comes earlier");
                changed |= core::mem::replace(&mut parent[rank], common) != common;
            }
            self.number_tree(&parent, &mut size);
            // An edge back to a dominator changes nothing, so a reducible graph takes one sweep.
            let is_idle = |edge: &EdgeInfo| !edge.is_back || self.dominates(edge.to, edge.from);
            if !changed || self.edges.iter().all(is_idle) {
                break;
            }
        }
        self.dominators = Buffers { parent, size };
    }

    fn number_tree(&mut self, parent: &[u32], size: &mut Vec<u32>) {
        size.clear();
        size.resize(self.reachable, 1);
        for rank in (1..self.reachable).rev() {
            size[parent[rank] as usize] += size[rank];
        }
        // Once a block is numbered, `size` holds the next number for its children.
        for rank in 0..self.reachable {
            let own = size[rank];
            let start = if rank == 0 { 0 } else { size[parent[rank] as usize] };
            size[parent[rank] as usize] += own;
            size[rank] = start + 1;
            self.blocks[self.order[rank]].dominated = Span { start, end: start + own };
        }
    }
}
