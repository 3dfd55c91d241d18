//! The result: a place for each operand, and the moves to insert.

use alloc::vec::Vec;
use core::fmt;

use crate::{Block, Function, Inst, InstRange, PReg};

/// A position in the frame's spill area, in units of the client's choosing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub struct SpillSlot(u32);

impl SpillSlot {
    /// The highest index.
    pub const MAX: usize = 0xff_ffff;

    /// The slot at `index`.
    #[inline]
    pub fn new(index: usize) -> Self {
        debug_assert!(index <= Self::MAX);
        Self(index as u32)
    }

    /// Its position.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize & Self::MAX
    }

    /// The slot `offset` positions higher.
    #[inline]
    pub fn plus(self, offset: usize) -> Self {
        Self::new(self.index() + offset)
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
}

impl fmt::Display for SpillSlot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stack{}", self.index())
    }
}

/// The sorts of [`Allocation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(u8)]
pub enum AllocationKind {
    /// A placeholder.
    None = 0,
    /// A register, or a fixed stack slot.
    Reg = 1,
    /// A spill slot.
    Stack = 2,
}

/// Where a value is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Allocation(u32);

impl Allocation {
    /// The kind lies above this many bits of index.
    const INDEX_BITS: u32 = 24;

    #[inline]
    fn new(kind: AllocationKind, index: usize) -> Self {
        Self((kind as u32) << Self::INDEX_BITS | index as u32)
    }

    /// A placeholder.
    #[inline]
    pub fn none() -> Self {
        Self::new(AllocationKind::None, 0)
    }

    /// In a register.
    #[inline]
    pub fn reg(reg: PReg) -> Self {
        Self::new(AllocationKind::Reg, reg.index())
    }

    /// In a spill slot.
    #[inline]
    pub fn stack(slot: SpillSlot) -> Self {
        Self::new(AllocationKind::Stack, slot.index())
    }

    /// Which sort it is.
    #[inline]
    pub fn kind(self) -> AllocationKind {
        match self.0 >> Self::INDEX_BITS {
            1 => AllocationKind::Reg,
            2 => AllocationKind::Stack,
            _ => AllocationKind::None,
        }
    }

    /// Whether it is the placeholder.
    #[inline]
    pub fn is_none(self) -> bool {
        self.kind() == AllocationKind::None
    }

    /// Whether it is not the placeholder.
    #[inline]
    pub fn is_some(self) -> bool {
        !self.is_none()
    }

    /// Whether it is a register.
    #[inline]
    pub fn is_reg(self) -> bool {
        self.kind() == AllocationKind::Reg
    }

    /// Whether it is a spill slot.
    #[inline]
    pub fn is_stack(self) -> bool {
        self.kind() == AllocationKind::Stack
    }

    /// The index of the register or the slot.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize % (1 << Self::INDEX_BITS)
    }

    /// The register, if it is one.
    #[inline]
    pub fn as_reg(self) -> Option<PReg> {
        self.is_reg().then(|| PReg::from_index(self.index()))
    }

    /// The spill slot, if it is one.
    #[inline]
    pub fn as_stack(self) -> Option<SpillSlot> {
        self.is_stack().then(|| SpillSlot::new(self.index()))
    }

    /// An encoding that only [`from_bits`](Self::from_bits) can read.
    #[inline]
    pub fn bits(self) -> u32 {
        self.0
    }

    /// The inverse of [`bits`](Self::bits).
    #[inline]
    pub fn from_bits(bits: u32) -> Self {
        Self(bits)
    }
}

impl fmt::Display for Allocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.as_reg(), self.as_stack()) {
            (Some(reg), _) => write!(f, "{reg}"),
            (_, Some(slot)) => write!(f, "{slot}"),
            _ => f.write_str("none"),
        }
    }
}

impl fmt::Debug for Allocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A side of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(u8)]
pub enum InstPosition {
    /// Ahead of it.
    Before = 0,
    /// Behind it.
    After = 1,
}

/// A point beside an instruction. Points are ordered as the code is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub struct ProgPoint(u32);

impl ProgPoint {
    /// The point on one side of `inst`.
    #[inline]
    pub fn new(inst: Inst, pos: InstPosition) -> Self {
        Self(inst.0 << 1 | pos as u32)
    }

    /// The point ahead of `inst`.
    #[inline]
    pub fn before(inst: Inst) -> Self {
        Self::new(inst, InstPosition::Before)
    }

    /// The point behind `inst`.
    #[inline]
    pub fn after(inst: Inst) -> Self {
        Self::new(inst, InstPosition::After)
    }

    /// A placeholder: the point ahead of [`Inst::invalid`].
    #[inline]
    pub fn invalid() -> Self {
        Self::before(Inst::invalid())
    }

    /// The instruction that it is beside.
    #[inline]
    pub fn inst(self) -> Inst {
        if self >= Self::invalid() { Inst::invalid() } else { Inst(self.0 >> 1) }
    }

    /// The side that it is on.
    #[inline]
    pub fn pos(self) -> InstPosition {
        if self.0 & 1 == 0 { InstPosition::Before } else { InstPosition::After }
    }

    /// The point that follows.
    #[inline]
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    /// The point that precedes.
    #[inline]
    pub fn prev(self) -> Self {
        Self(self.0 - 1)
    }

    /// Its position among all points.
    #[inline]
    pub fn to_index(self) -> u32 {
        self.0
    }

    /// The inverse of [`to_index`](Self::to_index).
    #[inline]
    pub fn from_index(index: u32) -> Self {
        Self(index)
    }
}

impl fmt::Debug for ProgPoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}({})", self.pos(), self.inst().0)
    }
}

/// An instruction to insert.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Edit {
    /// A move, a spill or a reload. At most one end is in memory.
    Move {
        /// What is read.
        from: Allocation,
        /// What is written.
        to: Allocation,
    },
}

/// A step of the allocated code.
#[derive(Clone, Debug)]
pub enum InstOrEdit<'a> {
    /// One of the client's instructions.
    Inst(Inst),
    /// An inserted one.
    Edit(&'a Edit),
}

/// The steps of one block, in the order to emit them.
#[derive(Clone, Debug)]
pub struct OutputIter<'a> {
    insts: InstRange,
    edits: &'a [(ProgPoint, Edit)],
}

impl<'a> Iterator for OutputIter<'a> {
    type Item = InstOrEdit<'a>;

    #[inline]
    fn next(&mut self) -> Option<InstOrEdit<'a>> {
        let inst = self.insts.iter().next()?;
        Some(match self.edits {
            [(at, edit), rest @ ..] if *at <= ProgPoint::before(inst) => {
                self.edits = rest;
                InstOrEdit::Edit(edit)
            }
            _ => {
                self.insts = self.insts.rest();
                InstOrEdit::Inst(inst)
            }
        })
    }
}

/// Counts from one allocation. Those that describe the workings of regalloc2's Ion are left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Stats {
    /// The length of [`Output::edits`].
    pub edits_count: usize,
}

/// The allocation of one function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Output {
    /// The size of the spill area, in slots.
    pub num_spillslots: usize,
    /// The code to insert, in order.
    pub edits: Vec<(ProgPoint, Edit)>,
    /// The place of every operand, instruction after instruction.
    pub allocs: Vec<Allocation>,
    /// Where each instruction's operands start in `allocs`.
    pub inst_alloc_offsets: Vec<u32>,
    /// Where the value known by a label is, from the first point up to, and not including, the
    /// second. It is sorted, and the stretches of one label do not overlap.
    pub debug_locations: Vec<(u32, ProgPoint, ProgPoint, Allocation)>,
    /// Counts, for the curious.
    pub stats: Stats,
}

impl Output {
    /// The places of an instruction's operands.
    #[inline]
    pub fn inst_allocs(&self, inst: Inst) -> &[Allocation] {
        let offsets = &self.inst_alloc_offsets[inst.index()..];
        let end = offsets.get(1).map_or(self.allocs.len(), |&end| end as usize);
        &self.allocs[offsets[0] as usize..end]
    }

    /// A block's instructions, with the edits among them.
    pub fn block_insts_and_edits(&self, func: &impl Function, block: Block) -> OutputIter<'_> {
        let insts = func.block_insns(block);
        let skipped = self.edits.partition_point(|edit| edit.0 < ProgPoint::before(insts.first()));
        OutputIter { insts, edits: &self.edits[skipped..] }
    }
}
