//! The control-flow graph: what is reachable, in which order, and what dominates what.
//!
//! Dominators follow Cooper, Harvey and Kennedy, "A Simple, Fast Dominance Algorithm".

use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use chordal::{Block, Edge, Function, Id, Inst};

pub(crate) struct Graph {
    /// The reachable blocks, in reverse postorder.
    pub order: Vec<Block>,
    entries: Vec<Vec<(Block, Edge)>>,
    owners: Vec<Block>,
    /// For each block, the preorder numbers of its subtree of dominators; empty if unreachable.
    subtrees: Vec<Range<usize>>,
}

impl Graph {
    pub fn new(function: &Function) -> Self {
        let order = reverse_postorder(function);
        let mut entries = vec![Vec::new(); function.blocks().len()];
        for &block in &order {
            for edge in function.edges(block) {
                entries[function.successor(edge).block.index()].push((block, edge));
            }
        }
        let owners = function.blocks().flat_map(|b| function.insts(b).map(move |_| b)).collect();
        let subtrees = dominator_subtrees(&order, &entries);
        Self { order, entries, owners, subtrees }
    }

    /// The edges into `block` from reachable blocks, each with its source.
    pub fn entries(&self, block: Block) -> &[(Block, Edge)] {
        &self.entries[block.index()]
    }

    pub fn block_of(&self, inst: Inst) -> Block {
        self.owners[inst.index()]
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        !self.subtrees[block.index()].is_empty()
    }

    /// Whether every path to `block`, which is reachable, passes through `dominator`.
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        self.subtrees[dominator.index()].contains(&self.subtrees[block.index()].start)
    }
}

/// The first instruction of a block.
pub(crate) fn head(function: &Function, block: Block) -> Inst {
    Inst::new(function.insts(block).indices().start)
}

fn reverse_postorder(function: &Function) -> Vec<Block> {
    let mut seen = vec![false; function.blocks().len()];
    let mut path = vec![(Block(0), function.edges(Block(0)))];
    let mut order = Vec::new();
    while let Some((block, edges)) = path.last_mut() {
        match edges.next().map(|edge| function.successor(edge).block) {
            Some(next) if seen[next.index()] => {}
            Some(next) => {
                seen[next.index()] = true;
                path.push((next, function.edges(next)));
            }
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

fn dominator_subtrees(order: &[Block], entries: &[Vec<(Block, Edge)>]) -> Vec<Range<usize>> {
    let mut rank = vec![0; entries.len()];
    order.iter().enumerate().for_each(|(at, block)| rank[block.index()] = at);

    // Blocks go by rank from here on, so a dominator is always the smaller number.
    const UNKNOWN: usize = usize::MAX;
    let mut parent = vec![UNKNOWN; order.len()];
    parent[0] = 0;
    let mut subtrees = vec![0..0; entries.len()];
    loop {
        let mut changed = false;
        for (at, block) in order.iter().enumerate().skip(1) {
            // From the first of many early exits, each of the others would have to climb all the way.
            let sources = entries[block.index()].iter().rev().map(|(from, _)| {
                // So would the latch of each loop in a deep nest, to where it is known to lead.
                let is_below = subtrees[block.index()].contains(&subtrees[from.index()].start);
                if is_below { at } else { rank[from.index()] }
            });
            let common = sources.filter(|&from| parent[from] != UNKNOWN).reduce(|mut a, mut b| {
                while a != b {
                    (a, b) = (a.min(b), parent[a.max(b)]);
                }
                a
            });
            let common = common.unwrap_or(UNKNOWN);
            changed |= core::mem::replace(&mut parent[at], common) != common;
        }
        subtrees = number_tree(order, &parent, entries.len());
        if !changed {
            return subtrees;
        }
    }
}

/// The subtree of each of `blocks` blocks, given the rank of the parent of each rank.
fn number_tree(order: &[Block], parent: &[usize], blocks: usize) -> Vec<Range<usize>> {
    let mut size = vec![1; order.len()];
    (1..order.len()).rev().for_each(|at| size[parent[at]] += size[at]);
    let mut subtrees = vec![0..0; blocks];
    let mut unused = vec![0; order.len()];
    for (at, block) in order.iter().enumerate() {
        let start = unused[parent[at]];
        unused[parent[at]] += size[at];
        unused[at] = start + 1;
        subtrees[block.index()] = start..start + size[at];
    }
    subtrees
}
