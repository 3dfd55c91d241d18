//! The output: where every operand is, and the code to insert.
//!
//! It is plain data, so that a checker can read it and any allocator can write it.

use alloc::vec::Vec;

use crate::ids::{Class, Edge, Inst, Reg, Slot, Value};

/// Where a value is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    /// Nowhere: the operand of a deleted instruction.
    #[default]
    None,
    /// In a register.
    Reg(Reg),
    /// At the start of a stack slot, which may be larger than a value that is only read.
    Slot(Slot),
}

/// How an instruction is to be emitted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// As it was given.
    #[default]
    AsWritten,
    /// With two uses traded, as [`commutes`](crate::Instruction::commutes) allows. Places still
    /// follow the order in which the operands were given.
    Commuted,
    /// In its [three-address form](crate::Instruction::untied).
    Untied,
    /// Not at all: a copy, an undefined value, or a definition that is always rematerialized.
    Deleted,
}

/// Where code is inserted. Points are ordered as [`Allocation::edits`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Point {
    /// Just before an instruction, even a deleted one.
    Before(Inst),
    /// In a new block on a splittable edge.
    Edge(Edge),
}

/// An inserted instruction. Its registers are unreserved members of its class, and it leaves every
/// other register alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "`class`, `from` and `to` say it all")]
pub enum Action {
    /// Copies a register.
    Move { class: Class, from: Reg, to: Reg },
    /// Stores a register in a slot of the class's size.
    Spill { class: Class, from: Reg, to: Slot },
    /// Loads a register from a slot of the class's size.
    Reload { class: Class, from: Slot, to: Reg },
    /// Runs `inst` again with its result in `to`, destroying its clobbers. If `inst` is a
    /// [`Kind::Undef`](crate::Kind::Undef) there is nothing to run: this only tells a host that
    /// tracks liveness that `to` now counts as written, and it is left out where it has no room.
    Remat { inst: Inst, to: Reg },
}

/// An inserted instruction and its position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edit {
    /// Where it goes.
    pub at: Point,
    /// What it does.
    pub action: Action,
}

/// The shape of a stack slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SlotShape {
    /// Its size in bytes.
    pub size: u32,
    /// Its alignment in bytes.
    pub align: u32,
}

/// A register whose contents are needed on entering a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiveIn {
    /// The head of the block, ahead of the edits there: before its first instruction, or on an edge
    /// that has edits.
    pub at: Point,
    /// The register. Uses may name a wider or narrower one with the same low part.
    pub reg: Reg,
}

/// Where a [watched](crate::Function::watched) value is over a stretch of one block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// The value.
    pub value: Value,
    /// Where it is just as each instruction of the stretch starts, after the edits before it.
    pub place: Place,
    /// The first instruction of the stretch.
    pub first: Inst,
    /// The last instruction of the stretch.
    pub last: Inst,
}

/// The allocation of one function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Allocation {
    /// The place of each of [`Function::all_operands`](crate::Function::all_operands). In an
    /// unreachable block the places meet the constraints and mean nothing.
    pub places: Vec<Place>,
    /// The form of each instruction, indexed by [`Inst`].
    pub forms: Vec<Form>,
    /// The code to insert, sorted by point, and at each point in the order of execution.
    pub edits: Vec<Edit>,
    /// The stack slots, indexed by [`Slot`], the most used first.
    pub slots: Vec<SlotShape>,
    /// The registers that carry values into each block, sorted by point. Empty unless
    /// [`Options::live_ins`](crate::Options::live_ins) is set.
    pub live_ins: Vec<LiveIn>,
    /// Where the watched values are, sorted by value and then by instruction. The stretches of one
    /// value do not overlap.
    pub locations: Vec<Location>,
}
