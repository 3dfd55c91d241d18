//! The rules that the interface sets for blocks and edges.

use alloc::vec::Vec;

use crate::{Block, Function, Operand, OperandConstraint, OperandKind, PRegSet, RegAllocError};

/// What is known of a function's blocks once they are found to be in order.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    /// The entry is not the first block, or is in a loop, so chordal needs one ahead of it.
    pub needs_prologue: bool,
    /// Some block leaves the function with operands.
    pub returns_values: bool,
}

/// Whether code can follow the branch that ends `from`, on an edge that chordal splits.
#[inline]
pub fn can_split(func: &impl Function, from: Block) -> bool {
    let is_simple = |operand: &Operand| {
        operand.kind() == OperandKind::Use || operand.constraint() == OperandConstraint::Reg
    };
    func.inst_operands(func.block_insns(from).last()).iter().all(is_simple)
}

/// If the blocks from `block` on do nothing but split a critical edge, the last of them. Chordal is
/// shown that edge instead, and so knows that code on it costs a jump.
#[inline]
pub fn splitter(func: &impl Function, entered: &[u32], mut block: Block) -> Option<Block> {
    loop {
        let (insts, &[next]) = (func.block_insns(block), func.block_succs(block)) else {
            return None;
        };
        let is_empty = insts.len() == 1
            && func.block_params(block).is_empty()
            && func.inst_clobbers(insts.last()) == PRegSet::empty()
            && func.inst_operands(insts.last()).is_empty();
        if !is_empty || entered[next.index()] > 1 {
            return is_empty.then_some(block);
        }
        if !func.branch_blockparams(block, insts.last(), 0).is_empty() {
            return None;
        }
        block = next;
    }
}

/// Whether `block` is entered only by a bare jump from the block before it, which has no other way
/// out. Chordal is shown the two as one, and so has less to do.
#[inline]
pub fn continues(func: &impl Function, entered: &[u32], block: Block) -> bool {
    let is_bare = |from| {
        let jump = func.block_insns(from).last();
        func.inst_operands(jump).is_empty() && func.branch_blockparams(from, jump, 0).is_empty()
    };
    let leads_here = |from| func.block_succs(from) == [block] && is_bare(from);
    entered[block.index()] == 1
        && block.index().checked_sub(1).map(Block::new).is_some_and(leads_here)
        && func.block_params(block).is_empty()
}

/// Verifies the rules. `entered` is a buffer. With `strict`, every instruction is asked whether it
/// is a terminator.
pub fn examine(
    func: &impl Function,
    strict: bool,
    entered: &mut Vec<u32>,
) -> Result<Shape, RegAllocError> {
    let blocks = || (0..func.num_blocks()).map(Block::new);
    let entry = func.entry_block();
    if entry.index() >= func.num_blocks() || !func.block_params(entry).is_empty() {
        return Err(RegAllocError::BB(entry));
    }
    entered.clear();
    entered.resize(func.num_blocks(), 0);
    entered[entry.index()] = 1;

    let mut next = 0;
    for block in blocks() {
        let insts = func.block_insns(block);
        let starts_right = insts.len() > 0 && insts.first().index() == next;
        next += insts.len();
        let is_last = block.index() + 1 == func.num_blocks();
        let ends_right = if is_last { next == func.num_insts() } else { next < func.num_insts() };
        let ends_block = |inst| func.is_branch(inst) || func.is_ret(inst);
        let is_misplaced = |inst| ends_block(inst) != (inst == insts.last());
        if !starts_right || !ends_right || strict && insts.iter().any(is_misplaced) {
            return Err(RegAllocError::BB(block));
        }
        for succ in func.block_succs(block) {
            *entered.get_mut(succ.index()).ok_or(RegAllocError::Branch(insts.last()))? += 1;
        }
    }

    let needs_prologue = entry.index() != 0 || entered[0] > 1;
    let mut returns_values = false;
    for block in blocks() {
        let last = func.block_insns(block).last();
        let has_operands = || !func.inst_operands(last).is_empty();
        let succs = func.block_succs(block);
        match succs.iter().find(|succ| entered[succ.index()] > 1) {
            Some(&join) if succs.len() > 1 => return Err(RegAllocError::CritEdge(block, join)),
            Some(_) if has_operands() => return Err(RegAllocError::DisallowedBranchArg(last)),
            _ => returns_values |= succs.is_empty() && has_operands(),
        }
    }
    Ok(Shape { needs_prologue, returns_values })
}
