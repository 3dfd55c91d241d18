//! A fast register allocator for code in SSA form.

#![no_std]
#![forbid(unsafe_code)]
#![allow(dead_code)]

extern crate alloc;

mod allocation;
mod error;
mod function;
mod ids;
mod stats;
mod target;
mod util;

pub use allocation::{Action, Allocation, Edit, Form, LiveIn, Location, Place, Point, SlotShape};
pub use error::{Error, Problem, Site, TargetError};
pub use function::{Constraint, EdgeKind, Function, Instruction, Kind, Operand, Role, Successor};
pub use ids::{Block, Class, Edge, Id, Ids, Inst, Reg, Set, Slot, Value};
pub use stats::{Count, Stats};
pub use target::{Costs, Part, RegClass, RegSet, Register, Target};

/// What to compute beyond places and edits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Fill in [`Allocation::live_ins`].
    pub live_ins: bool,
}

/// The allocator. It holds only buffers, so reusing one saves time and changes no result.
#[derive(Default)]
pub struct Allocator {
    /// What to compute.
    pub options: Options,
}

impl Allocator {
    /// Allocates `function`. The result is overwritten by the next call.
    pub fn allocate(&mut self, target: &Target, function: &Function) -> Result<&Allocation, Error> {
        unimplemented!("allocating {} for {}", function.name, target.name())
    }

    /// The cost of the last allocation, which must be a successful one of this function.
    pub fn stats(&self, target: &Target, function: &Function) -> Stats {
        unimplemented!("measuring {} for {}", function.name, target.name())
    }
}
