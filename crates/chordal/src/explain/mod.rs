//! Why an allocation is as it is, and what each part of it costs.
//!
//! All of this is worked out from the finished allocation when
//! [`Allocator::explain`](crate::Allocator::explain) asks for it, so allocating pays nothing for it.
//!
//! ```
//! use chordal::explain::{Overhead, Reason};
//! use chordal::*;
//!
//! let r0 = Register { name: "r0".into(), units: vec![0], parts: vec![] };
//! let int = RegClass { name: "int".into(), regs: vec![Reg(0)], size: 8, align: 8, uncopyable: false };
//! let mut target = Target::new("tiny".into(), vec![r0], vec![int], Costs::default())?;
//! let clobbers = target.add_set(RegSet { regs: vec![Reg(0)], ..RegSet::default() })?;
//!
//! // A value lives across a call that destroys the only register.
//! let (mut function, plain) = (Function::default(), Instruction::default());
//! let (x, r0) = (function.add_value(Class(0)), Constraint::Fixed(Reg(0)));
//! function.add_block(None);
//! function.add_inst(plain, [Operand::write(x, r0)]);
//! let call = function.add_inst(Instruction { kind: Kind::Call, clobbers, ..plain }, []);
//! function.add_inst(Instruction { kind: Kind::Return, ..plain }, [Operand::read(x, r0)]);
//!
//! let mut allocator = Allocator::default();
//! allocator.allocate(&target, &function)?;
//! let spill = allocator.explain(&target, &function).charges[0];
//! assert_eq!((spill.overhead, spill.value), (Overhead::Spill, Some(x)));
//! assert!(matches!(spill.reason, Reason::Clobber(at, _) if at == call));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod reasons;
mod survey;

use alloc::vec::Vec;
use core::ops::Range;

use crate::allocation::{Allocation, Place};
use crate::analyse::Facts;
use crate::ids::{Block, Class, Edge, Inst, Reg, Value};
pub use crate::stats::Overhead;

/// The allocated code of a function, with the reason for all that the allocator added to it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Explanation {
    /// The blocks in the function's order, each followed by those of its edges that have code.
    pub pieces: Vec<Piece>,
    /// The lines of all pieces, in order.
    pub lines: Vec<Line>,
    /// How often each edge is taken in one call of the function, indexed by [`Edge`].
    pub edge_frequencies: Vec<f32>,
    /// The name that each value goes by here: its source's if its copy was deleted, and none if it
    /// is undefined. Indexed by [`Value`].
    pub names: Vec<Option<Value>>,
    /// The path of each value through the registers and slots, sorted by value and then by line.
    pub stays: Vec<Stay>,
    /// The sets of registers that the function's values compete for.
    pub banks: Vec<Bank>,
    /// All that the allocation costs, sorted by line.
    pub charges: Vec<Charge>,
}

/// A block, or the code on one of its edges.
#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    /// The block.
    pub block: Block,
    /// The edge, if this is not the block itself.
    pub edge: Option<Edge>,
    /// Its positions in [`Explanation::lines`]. There is at least one.
    pub lines: Range<usize>,
    /// How often it runs in one call of the function; 0 if it is unreachable.
    pub frequency: f32,
    /// The header of the innermost loop around the block.
    pub header: Option<Block>,
    /// The block's position in an order in which only the back edges of loops lead backwards.
    pub rank: u32,
}

/// A line of the allocated code. Deleted instructions have none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line {
    /// The host's prologue, which is always the first line.
    Prologue,
    /// One of the function's own instructions.
    Inst(Inst),
    /// The edit at this position of [`Allocation::edits`].
    Edit(usize),
}

/// A stretch over which a place holds a value that will be read from it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stay {
    /// The value.
    pub value: Value,
    /// The place, under the name by which it is read.
    pub place: Place,
    /// Counted in half lines: line `n` reads in half `2 * n`, and has written in half `2 * n + 1`.
    pub halves: Range<usize>,
}

/// Registers that overlap or share a class, and the demand for them.
#[derive(Clone, Debug, PartialEq)]
pub struct Bank {
    /// The class of this function's values that has the most registers here.
    pub class: Class,
    /// The demand at each line.
    pub loads: Vec<Load>,
}

/// The demand for a bank at one line, in its smallest registers. Where the line clobbers some of them,
/// only the values that outlive it and the registers that it spares are counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    /// How many it would take to keep every live value in a register.
    pub live: u32,
    /// How many are in use.
    pub held: u32,
    /// How many there are.
    pub limit: u32,
}

/// An instruction, or an access to a slot, that is there because of the allocation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Charge {
    /// Its position in [`Explanation::lines`].
    pub line: usize,
    /// What it is.
    pub overhead: Overhead,
    /// The value that it carries, if any.
    pub value: Option<Value>,
    /// How often it runs in one call of the function.
    pub frequency: f32,
    /// What it costs each time, in the units of the target's [`Costs`](crate::Costs).
    pub price: u8,
    /// Why it is there.
    pub reason: Reason,
}

impl Charge {
    /// What it adds to [`Stats::cost`](crate::Stats::cost).
    pub fn cost(&self) -> f64 {
        f64::from(self.frequency) * f64::from(self.price)
    }
}

/// Why there is a [`Charge`]. Where several things kept a value out of its register, this is the one
/// that runs most often.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The value is out of its register while it outlives this instruction's clobbers. If registers
    /// were spared and not held, saving one would have cost more.
    Clobber(Inst, Load),
    /// The value is out of its register at this instruction, where all are taken.
    Pressure(Inst, Load),
    /// This instruction reads or writes the value in memory.
    Memory(Inst),
    /// This instruction needs the value in this register.
    Fixed(Inst, Reg),
    /// This instruction needs the value in a narrower class.
    Class(Inst, Class),
    /// This instruction overwrites its operand.
    Tied(Inst),
    /// The value moves to a register that this instruction spares.
    Survives(Inst),
    /// The value gives up its register to the operands of this instruction.
    Displaced(Inst),
    /// The paths into this block have to agree on the value's place.
    Join(Block),
    /// Values trade places, and one has to step aside.
    Cycle,
    /// The value is made again because that is no dearer than keeping it.
    Cheap,
    /// The function has this copy, and its two values could not share a register.
    Copy,
    /// This callee-saved register is written: first at this line, if the code shows where.
    Saved(Reg, Option<usize>),
    /// Code had to go on an edge that has a block at neither end to itself.
    Split(Edge),
}

impl Explanation {
    pub(crate) fn of(facts: &Facts, allocation: &Allocation) -> Self {
        let survey = survey::Survey::of(facts, allocation);
        let charges = reasons::charges(facts, allocation, &survey);
        Self { charges, ..survey.explanation }
    }

    /// The piece that has the line at this position. Panics if there is none.
    pub fn piece(&self, line: usize) -> &Piece {
        &self.pieces[self.pieces.partition_point(|piece| piece.lines.end <= line)]
    }
}
