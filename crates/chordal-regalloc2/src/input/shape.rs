//! The rules that the interface sets for blocks and edges.

use alloc::vec::Vec;

use crate::{Block, Function, Operand, OperandConstraint, OperandKind, PRegSet, RegAllocError};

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

/// Whether `block` only makes a bare jump to the block after it, which has no other way in. Chordal is
/// shown the two as one, and so has less to do.
#[inline]
pub fn runs_on(func: &impl Function, entered: &[u32], block: Block, succs: &[Block]) -> bool {
    let &[next] = succs else { return false };
    let jump = || func.block_insns(block).last();
    (entered[next.index()] == 1) & (next.index() == block.index() + 1)
        && func.inst_operands(jump()).is_empty()
        && func.branch_blockparams(block, jump(), 0).is_empty()
        && func.block_params(next).is_empty()
}

/// Verifies that no edge out of `block` is critical, and that a jump to a join has no operands.
#[inline]
pub fn examine_edges(
    func: &impl Function,
    entered: &[u32],
    block: Block,
    succs: &[Block],
) -> Result<(), RegAllocError> {
    let Some(&join) = succs.iter().find(|succ| entered[succ.index()] > 1) else { return Ok(()) };
    if succs.len() > 1 {
        return Err(RegAllocError::CritEdge(block, join));
    }
    let jump = func.block_insns(block).last();
    if func.inst_operands(jump).is_empty() {
        Ok(())
    } else {
        Err(RegAllocError::DisallowedBranchArg(jump))
    }
}

/// Verifies the rules for blocks, and counts the ways into each in `entered`. With `strict`, every
/// instruction is asked whether it is a terminator.
pub fn examine(
    func: &impl Function,
    strict: bool,
    entered: &mut Vec<u32>,
) -> Result<(), RegAllocError> {
    let entry = func.entry_block();
    if entry.index() >= func.num_blocks() || !func.block_params(entry).is_empty() {
        return Err(RegAllocError::BB(entry));
    }
    entered.clear();
    entered.resize(func.num_blocks(), 0);
    entered[entry.index()] = 1;

    let mut next = 0;
    for block in (0..func.num_blocks()).map(Block::new) {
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
    Ok(())
}
