//! The output: where every operand is, and the code to insert.
//!
//! It is plain data, so that a checker can read it and any allocator can write it.

use alloc::vec::Vec;
use core::ops::Range;

use crate::bundles::Packet;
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
    /// Not at all: a copy, an undefined value, or a rematerializable definition that nothing reads.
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
    /// Runs `inst` again with its result in `to`, destroying its clobbers. `inputs` has a register for
    /// each of its uses, in order, and is `None` beyond them. If `inst` is a
    /// [`Kind::Undef`](crate::Kind::Undef) there is nothing to run: this only tells a host that
    /// tracks liveness that `to` now counts as written. It is left out where it has no room.
    Remat { inst: Inst, to: Reg, inputs: [Option<Reg>; 2] },
    /// Stores the caller's value of a callee-saved register, in the one slot that it has for this
    /// throughout the function. From here an unwinder finds it there. All paths that meet agree on
    /// which registers are saved, and one that is not saved still has the caller's value.
    Save { class: Class, from: Reg, to: Slot },
    /// Loads it again. From here an unwinder finds it in the register.
    Restore { class: Class, from: Slot, to: Reg },
    /// Sets up the frame and saves [`Allocation::frame_saves`]. If a function has none of these, its
    /// frame is up from the entry to each return, as usual. Otherwise it is down at the entry and at
    /// each return, and all paths that meet agree on whether it is up. It is up for every call, every
    /// use of a slot and whatever [needs it](crate::Instruction::needs_frame). Like `CloseFrame` it
    /// spares pinned registers and all that hold values.
    OpenFrame,
    /// Restores [`Allocation::frame_saves`] and takes the frame down. What the slots held is lost.
    CloseFrame,
}

impl Action {
    /// The place that it copies, and the place that it writes. Either may be [`Place::None`].
    #[inline]
    pub fn ends(self) -> (Place, Place) {
        match self {
            Action::Move { from, to, .. } => (Place::Reg(from), Place::Reg(to)),
            Action::Spill { from, to, .. } | Action::Save { from, to, .. } => {
                (Place::Reg(from), Place::Slot(to))
            }
            Action::Reload { from, to, .. } | Action::Restore { from, to, .. } => {
                (Place::Slot(from), Place::Reg(to))
            }
            Action::Remat { to, .. } => (Place::None, Place::Reg(to)),
            Action::OpenFrame | Action::CloseFrame => (Place::None, Place::None),
        }
    }

    #[inline]
    pub(crate) fn slot_mut(&mut self) -> Option<&mut Slot> {
        match self {
            Action::Spill { to, .. } | Action::Save { to, .. } => Some(to),
            Action::Reload { from, .. } | Action::Restore { from, .. } => Some(from),
            _ => None,
        }
    }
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

/// A register that holds a live value on entering a block. Every register that is read before it is
/// written is listed; so may be one whose value is next read from its slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiveIn {
    /// The head of the block, ahead of the edits there: before its first instruction, or on an edge
    /// that has edits.
    pub at: Point,
    /// The register. Uses may name a wider or narrower one with the same low part.
    pub reg: Reg,
}

/// Where a [watched](crate::Function::watched) value is over a stretch of one block, which its
/// definition dominates.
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

/// A place that a moving collector has to update.
///
/// The roots of a [safepoint](crate::Function::safepoints) are all the places from which a
/// [reference](crate::Function::references) will be read again, by a late use of that very instruction
/// too. Each holds its reference on every path. What the instruction defines is not among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Root {
    /// The safepoint.
    pub at: Inst,
    /// A slot, or a register that the safepoint does not clobber.
    pub place: Place,
    /// The reference, or one that it is a copy of.
    pub value: Value,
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
    /// What issues together, in the order of the code: blocks first, and then edges. This lists the
    /// function's own [bundles](crate::Bundle) too, as they now are. All else issues alone.
    pub packets: Vec<Packet>,
    /// The stack slots, indexed by [`Slot`]: the function's own [homes](crate::Function::homes), and
    /// then those to make room for, the most used first.
    pub slots: Vec<SlotShape>,
    /// The callee-saved registers that the host saves as it sets up the frame, and restores as it takes
    /// it down; at a return, after the operands are read. Empty for [`Saves::OnEntry`](crate::Saves::OnEntry).
    pub frame_saves: Vec<Reg>,
    /// The callee-saved registers that it destroys without saving them, as a [`Waiver`](crate::Waiver)
    /// allows.
    pub waived: Vec<Reg>,
    /// A promise to the callers in its module: a call that returns has changed no register that is
    /// clear of these and of `waived`. What it saves and restores counts as unchanged even if it is
    /// listed. Only the allocation of a whole module makes this promise.
    pub clobbers: Option<Vec<Reg>>,
    /// The registers that carry values into each block, sorted by point. Empty unless
    /// [`Options::live_ins`](crate::Options::live_ins) is set. A callee-saved register that has the
    /// caller's value is not listed.
    pub live_ins: Vec<LiveIn>,
    /// Where the watched values are, sorted by value and then by instruction. The stretches of one
    /// value do not overlap.
    pub locations: Vec<Location>,
    /// The roots of all safepoints, sorted by instruction and then by place. None is listed twice.
    pub roots: Vec<Root>,
}

impl Allocation {
    /// The code to insert at one point, in order.
    pub fn edits_at(&self, at: Point) -> &[Edit] {
        &self.edits[self.edits_range(at)]
    }

    /// The roots of one safepoint.
    pub fn roots_at(&self, at: Inst) -> &[Root] {
        let from = &self.roots[self.roots.partition_point(|root| root.at < at)..];
        &from[..from.partition_point(|root| root.at == at)]
    }

    pub(crate) fn edits_range(&self, at: Point) -> Range<usize> {
        let start = self.edits.partition_point(|edit| edit.at < at);
        start..start + self.edits[start..].iter().take_while(|edit| edit.at == at).count()
    }
}
