//! The client's view of a function.

use crate::{Operand, PRegSet, RegClass, VReg};

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
        pub struct $name(pub u32);

        impl $name {
            /// The one at `index`.
            #[inline]
            pub fn new(index: usize) -> Self {
                Self(index as u32)
            }

            /// Its position.
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }

            /// Its position, as it is stored.
            #[inline]
            pub fn raw_u32(self) -> u32 {
                self.0
            }

            /// A placeholder.
            #[inline]
            pub fn invalid() -> Self {
                Self(u32::MAX)
            }

            /// Whether it is the placeholder.
            #[inline]
            pub fn is_invalid(self) -> bool {
                self.0 == u32::MAX
            }

            /// Whether it is not the placeholder.
            #[inline]
            pub fn is_valid(self) -> bool {
                !self.is_invalid()
            }

            /// The one after it.
            #[inline]
            pub fn next(self) -> Self {
                Self(self.0 + 1)
            }

            /// The one before it.
            #[inline]
            pub fn prev(self) -> Self {
                Self(self.0 - 1)
            }
        }
    )*};
}

indices! {
    /// An instruction. They are numbered from zero through the function, block after block.
    Inst;
    /// A basic block. They are numbered from zero.
    Block;
}

/// Consecutive instructions.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub struct InstRange {
    start: Inst,
    end: Inst,
}

#[allow(clippy::len_without_is_empty, reason = "the interface is regalloc2's")]
impl InstRange {
    /// From `start` up to, and not including, `end`.
    #[inline]
    pub fn new(start: Inst, end: Inst) -> Self {
        Self { start, end }
    }

    /// The first, which must exist.
    #[inline]
    pub fn first(self) -> Inst {
        self.start
    }

    /// The last, which must exist.
    #[inline]
    pub fn last(self) -> Inst {
        self.end.prev()
    }

    /// All but the first.
    #[inline]
    pub fn rest(self) -> Self {
        Self { start: self.start.next(), ..self }
    }

    /// How many there are.
    #[inline]
    pub fn len(self) -> usize {
        (self.start.0..self.end.0).len()
    }

    /// Each in turn.
    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Inst> {
        (self.start.0..self.end.0).map(Inst)
    }
}

/// A function in SSA form, with block parameters for phis and no critical edges.
pub trait Function {
    /// The number of instructions.
    fn num_insts(&self) -> usize;

    /// The number of blocks.
    fn num_blocks(&self) -> usize;

    /// Where execution starts. It has no parameters, and the caller counts as a predecessor.
    fn entry_block(&self) -> Block;

    /// A block's instructions: at least one, starting where the previous block's end.
    fn block_insns(&self, block: Block) -> InstRange;

    /// Where a block's last instruction may lead.
    fn block_succs(&self, block: Block) -> &[Block];

    /// The blocks that lead to a block.
    fn block_preds(&self, block: Block) -> &[Block];

    /// The values that a block defines on entry.
    fn block_params(&self, block: Block) -> &[VReg];

    /// Whether an instruction leaves the function.
    fn is_ret(&self, insn: Inst) -> bool;

    /// Whether an instruction leads to its block's successors.
    fn is_branch(&self, insn: Inst) -> bool;

    /// What the branch `insn`, which ends `block`, passes to the parameters of a successor.
    fn branch_blockparams(&self, block: Block, insn: Inst, succ_idx: usize) -> &[VReg];

    /// What an instruction reads and writes.
    fn inst_operands(&self, insn: Inst) -> &[Operand];

    /// The registers that an instruction destroys as it ends. Early uses may lie in them.
    fn inst_clobbers(&self, insn: Inst) -> PRegSet;

    /// A bound on the values' numbers.
    fn num_vregs(&self) -> usize;

    /// Requests for [`Output::debug_locations`](crate::Output::debug_locations): from the first
    /// instruction up to, and not including, the second, the value is known by the label.
    fn debug_value_labels(&self) -> &[(VReg, Inst, Inst, u32)] {
        &[]
    }

    /// How many consecutive spill slots a value of a class takes, which is also their alignment. It
    /// is asked only of classes that are spilled.
    fn spillslot_size(&self, regclass: RegClass) -> usize;

    /// Whether consecutive spill slots go by the highest index among them, and not the lowest.
    fn multi_spillslot_named_by_last_slot(&self) -> bool {
        false
    }

    /// Whether one instruction may list several definitions of a value. They then share a place.
    fn allow_multiple_vreg_defs(&self) -> bool {
        false
    }

    /// Whether a block seldom runs, so that inserted code is cheap there.
    fn is_block_cold(&self, _block: Block) -> bool {
        false
    }
}
