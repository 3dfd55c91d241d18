//! The shape of the control flow: block order, loops, predecessors, and where edge code can go.
//!
//! Loops are found in one depth-first search that needs no dominators and copes with irreducible
//! graphs (Wei, Mao, Zou and Chen 2007). Blocks are then laid out in reverse postorder, with each
//! loop in one piece and the hottest successor first.

use alloc::vec::Vec;
use core::hint::select_unpredictable as select;

use crate::function::{EdgeKind, Function, Successor};
use crate::ids::{Block, Edge, Ids, Set, Span, Table};
use crate::target::Target;
use crate::util::NONE;

/// An edge that would make loops nest deeper than this closes none. Real code stays far below it, and in
/// a large irreducible graph the search would otherwise take quadratic time.
pub(super) const DEEPEST: usize = 64;

/// Where the code for an edge goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Spot {
    /// At the head of the successor, which has no other predecessor.
    #[default]
    Head,
    /// Before the terminator, which does nothing but take this edge.
    Tail,
    /// In a new block.
    Split,
    /// Nowhere of its own: the edge is critical and cannot be split.
    Hard,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct BlockInfo {
    /// The position in [`Flow::order`].
    pub rank: u32,
    /// For a loop header, the rank after the loop's last block; otherwise 0.
    pub loop_end: u32,
    /// The header of the innermost loop around the block, not counting a loop that it heads.
    pub outer: Option<Block>,
    /// Runs per call of the function. Above zero.
    pub frequency: f32,
    /// The block's own number in a preorder of the dominator tree, and those of all it dominates.
    pub dominated: Span,
    pub(super) preds: Span,
    succs: Span,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct EdgeInfo {
    pub from: Block,
    pub to: Block,
    pub frequency: f32,
    pub spot: Spot,
    /// Its successor does not come later in the order.
    pub is_back: bool,
}

/// The control flow. Edges out of unreachable blocks are left out.
#[derive(Default)]
pub(crate) struct Flow {
    /// Every reachable block after one of its predecessors, and so after all its dominators; then
    /// the unreachable ones.
    pub order: Vec<Block>,
    pub reachable: usize,
    pub blocks: Table<Block, BlockInfo>,
    pub edges: Table<Edge, EdgeInfo>,
    pub has_hard_edges: bool,
    pub(super) preds: Vec<Edge>,
    search: Search,
    pub(super) dominators: super::dominators::Buffers,
    pub(super) estimate: super::frequency::Buffers,
}

impl Flow {
    pub fn compute(&mut self, target: &Target, function: &Function) {
        self.outline(target, function);
        self.find_dominators();
    }

    /// Computes all but the dominators.
    pub fn outline(&mut self, target: &Target, function: &Function) {
        self.blocks.reset(function.blocks().len(), BlockInfo::default());
        self.edges.reset(function.all_edges().len(), EdgeInfo::default());
        self.search.run(function);
        self.lay_out(function);
        self.link(target, function);
        self.find_frequencies(function);
    }

    /// The edges into a block, in the order of their sources.
    #[inline]
    pub fn preds(&self, block: Block) -> &[Edge] {
        self.blocks[block].preds.of(&self.preds)
    }

    #[inline]
    pub fn succs(&self, block: Block) -> Ids<Edge> {
        self.blocks[block].succs.ids()
    }

    #[inline]
    pub fn frequency(&self, block: Block) -> f32 {
        self.blocks[block].frequency
    }

    /// How often a block is entered other than by a back edge.
    #[inline]
    pub fn arrivals(&self, block: Block) -> f32 {
        let edges = self.preds(block).iter().map(|&edge| &self.edges[edge]);
        edges.take_while(|edge| !edge.is_back).map(|edge| edge.frequency).sum()
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        (self.blocks[block].rank as usize) < self.reachable
    }

    #[inline]
    pub fn is_header(&self, block: Block) -> bool {
        self.blocks[block].loop_end != 0
    }

    /// The header of the innermost loop that holds the block.
    #[inline]
    pub fn innermost(&self, block: Block) -> Option<Block> {
        if self.is_header(block) { Some(block) } else { self.blocks[block].outer }
    }

    #[inline]
    pub fn is_in_loop(&self, block: Block, header: Block) -> bool {
        let header = &self.blocks[header];
        (header.rank..header.loop_end).contains(&self.blocks[block].rank)
    }

    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let Span { start, end } = self.blocks[a].dominated;
        (start..end).contains(&self.blocks[b].dominated.start)
    }

    fn lay_out(&mut self, function: &Function) {
        let Search { postorder, nodes, .. } = &mut self.search;
        for &block in postorder.iter() {
            let Node { outer, size, .. } = nodes[block];
            if let Some(outer) = outer {
                nodes[outer].size += size;
            }
        }
        self.reachable = postorder.len();
        self.order.clear();
        self.order.resize(self.reachable, Block(0));
        let (mut top_level, mut edges_in) = (0, 0);
        for &block in postorder.iter().rev() {
            let Node { outer, size, is_header, preds, .. } = nodes[block];
            let next = outer.map_or(&mut top_level, |outer| &mut nodes[outer].next_rank);
            let rank = core::mem::replace(next, *next + size);
            nodes[block].next_rank = rank + 1;
            self.order[rank as usize] = block;
            let loop_end = if is_header { rank + size } else { 0 };
            let edges = function.edges(block).indices();
            let succs = Span::new(edges.start, edges.end);
            // Still empty, until the edges are linked.
            let own = Span { start: edges_in, end: edges_in };
            edges_in += preds;
            self.blocks[block] =
                BlockInfo { rank, loop_end, outer, succs, preds: own, ..Default::default() };
        }
        self.preds.clear();
        self.preds.resize(edges_in as usize, Edge(0));
        for block in function.blocks().filter(|&block| !nodes[block].seen) {
            self.blocks[block].rank = self.order.len() as u32;
            self.blocks[block].dominated = Span { start: NONE, end: NONE };
            self.order.push(block);
        }
    }

    fn link(&mut self, target: &Target, function: &Function) {
        self.has_hard_edges = false;
        for (rank, &from) in (0..).zip(&self.order) {
            let edges = self.blocks[from].succs.ids();
            let only_jumps = edges.len() == 1 && {
                let terminator = function.terminator(from);
                let instruction = function.instruction(terminator);
                function.operands(terminator).is_empty()
                    && instruction.clobbers == Set::EMPTY
                    && !target.cells.matters(instruction.pinned)
            };
            for edge in edges {
                let Successor { block: to, kind, .. } = *function.successor(edge);
                let mut spot = select(kind == EdgeKind::Splittable, Spot::Split, Spot::Hard);
                spot = select(
                    only_jumps & !matches!(kind, EdgeKind::Exceptional(_)),
                    Spot::Tail,
                    spot,
                );
                spot = select(self.search.nodes[to].preds == 1, Spot::Head, spot);
                self.has_hard_edges |= spot == Spot::Hard;
                let info = &mut self.blocks[to];
                self.edges[edge] =
                    EdgeInfo { from, to, frequency: 0.0, spot, is_back: info.rank <= rank };
                self.preds[info.preds.end as usize] = edge;
                info.preds.end += 1;
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Node {
    seen: bool,
    is_header: bool,
    /// The depth on the search's current path, from 1; 0 when off it.
    depth: u32,
    outer: Option<Block>,
    /// The number of blocks in the loop that this one heads, or 1.
    size: u32,
    next_rank: u32,
    /// The number of edges into it.
    preds: u32,
}

/// A block on the search's path.
struct Visit {
    block: Block,
    edges: Ids<Edge>,
    /// Followed last, so that it comes first in reverse postorder.
    hottest: Option<Edge>,
}

#[derive(Default)]
struct Search {
    nodes: Table<Block, Node>,
    path: Vec<Visit>,
    postorder: Vec<Block>,
    /// How many blocks on the path are known to head loops.
    open: usize,
}

impl Search {
    fn run(&mut self, function: &Function) {
        self.nodes.reset(function.blocks().len(), Node::default());
        self.postorder.clear();
        self.enter(function, Block(0));
        while let Some(visit) = self.path.last_mut() {
            let (block, hottest) = (visit.block, visit.hottest);
            let next = visit.edges.rfind(|&edge| Some(edge) != hottest);
            let Some(edge) = next.or_else(|| visit.hottest.take()) else {
                self.path.pop();
                self.postorder.push(block);
                self.nodes[block].depth = 0;
                self.open -= usize::from(self.nodes[block].is_header);
                if let (Some(parent), Some(header)) = (self.path.last(), self.nodes[block].outer) {
                    self.weave(parent.block, header);
                }
                continue;
            };
            let to = function.successor(edge).block;
            self.nodes[to].preds += 1;
            if !self.nodes[to].seen {
                self.enter(function, to);
                continue;
            }
            let node = &mut self.nodes[to];
            if node.depth > 0 && !node.is_header {
                if self.open == DEEPEST {
                    continue;
                }
                (node.is_header, self.open) = (true, self.open + 1);
            }
            let mut around =
                core::iter::successors(Some(to), |&block| self.nodes[block].outer).take(DEEPEST);
            if let Some(header) = around.find(|&block| self.nodes[block].depth > 0) {
                self.weave(block, header);
            }
        }
    }

    #[inline(always)]
    fn enter(&mut self, function: &Function, block: Block) {
        let depth = self.path.len() as u32 + 1;
        self.nodes[block] = Node { seen: true, depth, size: 1, ..self.nodes[block] };
        let heat = |edge| {
            let to = function.successor(edge);
            to.weight.or(function.frequency(to.block)).unwrap_or(0.0)
        };
        let edges = function.edges(block);
        let hottest = edges.clone().reduce(|a, b| if heat(b) > heat(a) { b } else { a });
        self.path.push(Visit { block, edges, hottest });
    }

    /// Puts `header` into the chain of loops around `block`, which is ordered by depth.
    fn weave(&mut self, mut block: Block, mut header: Block) {
        while block != header {
            let Some(outer) = self.nodes[block].outer else {
                self.nodes[block].outer = Some(header);
                return;
            };
            if self.nodes[outer].depth < self.nodes[header].depth {
                self.nodes[block].outer = Some(header);
                (block, header) = (header, outer);
            } else {
                block = outer;
            }
        }
    }
}

impl EdgeInfo {
    /// The cost of putting an instruction of cost `each` on this edge, with a share of the jump if
    /// that takes a new block.
    #[inline]
    pub fn price(&self, each: f32, target: &Target) -> f32 {
        let jump = f32::from(target.costs().jump * u8::from(self.spot == Spot::Split));
        super::frequency::weight(self.frequency) * (each + jump / 2.0)
    }
}
