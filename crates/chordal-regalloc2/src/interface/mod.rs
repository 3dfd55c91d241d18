//! The types that regalloc2's clients are written against. Nothing here knows of chordal.

mod error;
mod function;
mod operand;
mod output;
mod registers;

pub use error::RegAllocError;
pub use function::{Block, Function, Inst, InstRange};
pub use operand::{Operand, OperandConstraint, OperandKind, OperandPos, VReg};
pub use output::{
    Allocation, AllocationKind, Edit, InstOrEdit, InstPosition, Output, OutputIter, ProgPoint,
    SpillSlot, Stats,
};
pub use registers::{MachineEnv, PReg, PRegSet, PRegSetIter, RegClass};

/// Which of regalloc2's allocators is asked for. Both get chordal.
#[derive(Clone, Copy, Debug, Default)]
pub enum Algorithm {
    /// The one for good code.
    #[default]
    Ion,
    /// The one for short compile times.
    Fastalloc,
}

/// How to allocate.
#[derive(Clone, Copy, Debug, Default)]
pub struct RegallocOptions {
    /// Log what each function's inserted code costs, at level `info`.
    pub verbose_log: bool,
    /// Also verify that branches and returns end the blocks and stand nowhere else. SSA form itself
    /// is always verified.
    pub validate_ssa: bool,
    /// Makes no difference.
    pub algorithm: Algorithm,
}
