//! Why a function is refused.

use crate::{Block, Inst, VReg};

/// A function that cannot be allocated. Where chordal knows more than a variant can hold, that is
/// logged at level `error`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub enum RegAllocError {
    /// The first block has several successors, and the second several predecessors.
    #[error("the critical edge from block {} to block {} is not split", .0.0, .1.0)]
    CritEdge(Block, Block),
    /// The value is defined twice, is out of range, changes class, reuses an operand that it cannot,
    /// or is used where it may be undefined. For a block parameter the instruction is invalid.
    #[error("{} is wrongly defined or used at instruction {}", .0, .1.0)]
    SSA(VReg, Inst),
    /// The block is empty, out of place or wrongly ended, or is an entry with parameters.
    #[error("block {} is malformed", .0.0)]
    BB(Block),
    /// The branch leads to no block, or its arguments do not match the parameters there.
    #[error("the branch at instruction {} does not match its successors", .0.0)]
    Branch(Inst),
    /// A value is used where it may be undefined. With
    /// [`validate_ssa`](crate::RegallocOptions::validate_ssa) this is [`SSA`](Self::SSA) instead.
    #[error("a value is used before it is defined")]
    EntryLivein,
    /// The branch has operands and leads to a block with several predecessors.
    #[error("the branch at instruction {} has operands and leads to a join", .0.0)]
    DisallowedBranchArg(Inst),
    /// No choice of places meets some instruction's constraints. For want of a variant of its own, a
    /// panic is also returned as this, and explained on standard error.
    #[error("no choice of registers meets an instruction's constraints")]
    TooManyLiveRegs,
    /// An instruction has more than 65,535 operands.
    #[error("an instruction has more than 65,535 operands")]
    TooManyOperands,
}
