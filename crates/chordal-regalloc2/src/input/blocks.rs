//! Blocks and edges. The client splits every critical edge with an empty block, and a jump table has
//! one for each entry. Chordal is shown none of those, and only one edge for all entries that are alike.

use alloc::vec::Vec;

use chordal::{Edge, EdgeKind, Id, Successor};

use super::{Input, shape};
use crate::{Block, Function, Inst, RegAllocError};

/// How often the edge to a cold block is taken, against 1 for any other.
const COLD_WEIGHT: f32 = 0.001;

/// What becomes of one of the client's blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// It is chordal's block, or the rest of the one that the block before it began.
    Shown(chordal::Block),
    /// It lies on an edge, whose code goes in this block.
    Hidden(Block),
}

#[derive(Default)]
pub struct Blocks {
    /// The entry is not the first block, or is in a loop, so chordal needs one ahead of it.
    pub needs_prologue: bool,
    /// Some block leaves the function with operands.
    pub returns_values: bool,
    /// The number of ways into each.
    entered: Vec<u32>,
    fates: Vec<Fate>,
    /// Each edge that can be split, in order, with every jump that stands for it.
    pub jumps: Vec<(Edge, Inst)>,
    /// For each of the client's blocks: the latest such edge into it, and the block that has its code.
    latest: Vec<Option<(Edge, Block)>>,
}

impl Blocks {
    /// Verifies the blocks and decides their fates. The arguments are as for [`Input::read`].
    pub fn number(
        &mut self,
        func: &impl Function,
        strict: bool,
        whole: bool,
    ) -> Result<(), RegAllocError> {
        shape::examine(func, strict, &mut self.entered)?;
        self.needs_prologue = func.entry_block().index() != 0 || self.entered[0] > 1;
        self.returns_values = false;
        self.jumps.clear();
        self.latest.clear();
        self.latest.resize(func.num_blocks(), None);
        // At first each number tells how many blocks of chordal's it begins.
        self.fates.clear();
        self.fates.resize(func.num_blocks(), Fate::Shown(chordal::Block(1)));
        for from in (0..func.num_blocks()).map(Block::new) {
            if let Fate::Hidden(_) = self.fate(from) {
                continue;
            }
            let succs = func.block_succs(from);
            shape::examine_edges(func, &self.entered, from, succs)?;
            match succs {
                [] => {
                    self.returns_values |=
                        !func.inst_operands(func.block_insns(from).last()).is_empty()
                }
                _ if whole => {}
                [_, _, ..] if shape::can_split(func, from) => {
                    succs.iter().for_each(|&first| self.hide(func, first))
                }
                _ if shape::runs_on(func, &self.entered, from, succs) => {
                    self.fates[from.index() + 1] = Fate::Shown(chordal::Block(0))
                }
                _ => {}
            }
        }
        let mut count = u32::from(self.needs_prologue);
        for fate in &mut self.fates {
            if let Fate::Shown(number) = fate {
                count += number.0;
                number.0 = count - 1;
            }
        }
        Ok(())
    }

    #[inline]
    fn hide(&mut self, func: &impl Function, mut block: Block) {
        let Some(last) = shape::splitter(func, &self.entered, block) else { return };
        while block != last {
            self.fates[block.index()] = Fate::Hidden(last);
            block = func.block_succs(block)[0];
        }
        self.fates[last.index()] = Fate::Hidden(last);
    }

    #[inline]
    pub fn fate(&self, block: Block) -> Fate {
        self.fates[block.index()]
    }

    /// Whether the next block is shown as a part of this one.
    #[inline]
    pub fn is_continued(&self, block: Block) -> bool {
        self.fates.get(block.index() + 1) == Some(&self.fate(block))
    }

    #[inline]
    pub fn shown(&self, block: Block) -> chordal::Block {
        match self.fate(block) {
            Fate::Shown(number) => number,
            Fate::Hidden(_) => unreachable!("only a branch leads to a hidden block"),
        }
    }
}

impl Input {
    pub(super) fn add_entry_edge(&mut self, entry: Block) {
        let (block, kind) = (self.blocks.shown(entry), EdgeKind::Unsplittable);
        self.function.add_edge(Successor { block, kind, weight: None }, []);
    }

    /// The client cannot add a block, so an edge can be split only where it has an empty one.
    pub(super) fn add_edges(
        &mut self,
        func: &impl Function,
        block: Block,
        branch: Inst,
        succs: &[Block],
    ) {
        let has_cold = succs.len() > 1 && succs.iter().any(|&succ| func.is_block_cold(succ));
        let jump_of = |block| func.block_insns(block).last();
        let args_of = |block| func.branch_blockparams(block, jump_of(block), 0);
        let (first_edge, first_jump) = (self.function.all_edges().len(), self.blocks.jumps.len());
        for (position, &succ) in succs.iter().enumerate() {
            let (to, kind, args) = match self.blocks.fate(succ) {
                Fate::Shown(_) => {
                    (succ, EdgeKind::Unsplittable, func.branch_blockparams(block, branch, position))
                }
                Fate::Hidden(last) => {
                    let (join, args) = (func.block_succs(last)[0], args_of(last));
                    let latest = &mut self.blocks.latest[join.index()];
                    if let Some((edge, other)) = *latest
                        && edge.index() >= first_edge
                        && !has_cold
                        && args_of(other) == args
                    {
                        self.blocks.jumps.push((edge, jump_of(last)));
                        continue;
                    }
                    let edge = Edge::new(self.function.all_edges().len());
                    *latest = Some((edge, last));
                    self.blocks.jumps.push((edge, jump_of(last)));
                    (join, EdgeKind::Splittable, args)
                }
            };
            let weight = has_cold.then(|| if func.is_block_cold(succ) { COLD_WEIGHT } else { 1.0 });
            let to = Successor { block: self.blocks.shown(to), kind, weight };
            self.function.add_edge(to, args.iter().map(|&arg| self.values.mention(arg, branch)));
        }
        if succs.len() > 2 {
            self.blocks.jumps[first_jump..].sort_unstable();
        }
    }
}
