//! Bundles as a host gives them, and as it gets them back.

use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use crate::error::{Fault, Problem, Site};
use crate::function::{Function, Kind};
use crate::ids::{Id, Ids, Inst};

/// Consecutive instructions of one block, its *members*, that issue together.
///
/// They act as one instruction with all their operands and clobbers: every member reads before any
/// writes, and no code is inserted between them. They keep their written forms, and a
/// [`Foldable`](crate::Constraint::Foldable) operand is in a register.
///
/// A use of a value that an earlier member defines reads that *new result* inside the bundle, from the
/// register that it is written to. A value that is only read so still takes a register, but is not
/// live outside the bundle.
///
/// All members pin the same registers, at most one is a call or a return, and none is a copy, an undef,
/// a call that returns twice, or has [parts](crate::Constraint::Part) of a tuple.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bundle {
    /// The first member.
    pub first: Inst,
    /// The last member.
    pub last: Inst,
}

impl Bundle {
    /// The members, in order.
    #[inline]
    pub fn members(self) -> Ids<Inst> {
        Ids::new(self.first.index()..self.last.index() + 1)
    }
}

/// Some of a machine's issue slots, one a bit.
pub type IssueSlots = u32;

/// A row of a target's [table of issue slots](crate::Target::issue_table).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Issue {
    /// A kind of instruction. The rows `move`, `spill` and `reload` are those of inserted code.
    pub name: String,
    /// The slots in which it can issue. It takes one of them.
    pub slots: IssueSlots,
}

/// What a function says of how its instructions issue. The default says nothing, and costs nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bundles {
    /// The bundles, in order. They do not overlap. Any other instruction is a bundle by itself.
    pub list: Vec<Bundle>,
    /// The slots in which each instruction can issue, indexed by [`Inst`]. A bundle can be changed
    /// if all its members have some. The list may be short or empty.
    pub slots: Vec<IssueSlots>,
    /// What a host's own [`Bundler`](crate::Bundler) answered, in order. If given, these stand in for `slots`, and
    /// every question beyond them is answered no.
    pub answers: Option<Vec<bool>>,
}

impl Bundles {
    /// Whether there is no bundle, and no way to make one.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.list.is_empty() && self.slots.iter().all(|&it| it == 0) && self.answers.is_none()
    }

    /// The bundle that has `inst`, which may be that instruction alone.
    pub fn around(&self, inst: Inst) -> Bundle {
        let found = self.list.get(self.list.partition_point(|bundle| bundle.last < inst));
        *found.filter(|bundle| bundle.first <= inst).unwrap_or(&Bundle { first: inst, last: inst })
    }

    /// The slots in which `inst` can issue.
    pub fn slots_of(&self, inst: Inst) -> IssueSlots {
        self.slots.get(inst.index()).copied().unwrap_or(0)
    }

    /// Empties this, keeping its buffers.
    pub fn clear(&mut self) {
        self.list.clear();
        self.slots.clear();
        self.answers = None;
    }

    /// Checks the rules of [`Bundle`] in a function that is otherwise well formed.
    pub(super) fn validate(&self, function: &Function) -> Result<(), Fault> {
        let is_in_order = self.list.is_sorted_by(|a, b| a.last < b.first)
            && self.list.iter().all(|bundle| bundle.first <= bundle.last);
        if !is_in_order {
            let rule = "bundles must be in order, have a member, and not overlap";
            return Err((Site::Function, Problem::Malformed(rule)));
        }
        if self.list.last().is_some_and(|bundle| bundle.last.index() >= function.all_insts().len())
        {
            return Err((Site::Function, Problem::Unknown("member of a bundle")));
        }
        for &Bundle { first, last } in self.list.iter().filter(|bundle| bundle.first < bundle.last)
        {
            let (end, mut calls) = (function.terminator(function.block_of(first)), 0);
            for inst in (Bundle { first, last }).members() {
                let instruction = function.instruction(inst);
                calls += usize::from(instruction.kind != Kind::Plain);
                let rule = if inst > end {
                    "a bundle must lie within one block"
                } else if !matches!(instruction.kind, Kind::Plain | Kind::Call | Kind::Return) {
                    "a member of a bundle must be a plain instruction, a call that returns once, or a return"
                } else if super::has_parts(function, inst) {
                    "a member of a bundle cannot build a tuple or take one apart"
                } else if calls > 1 {
                    "a bundle has at most one call or return"
                } else if instruction.pinned != function.instruction(first).pinned {
                    "all members of a bundle must pin the same set"
                } else {
                    continue;
                };
                return Err((Site::Inst(inst), Problem::Malformed(rule)));
            }
        }
        Ok(())
    }
}

/// A bundle of the allocated code: two or more edits and instructions that issue together.
///
/// They are consecutive in the code. If there are both, the edits are the last of those before the first
/// instruction. An edit is a move, a spill, a reload or a rematerialization, and reads no new result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packet {
    /// Positions in [`Allocation::edits`](crate::Allocation::edits), all at one point.
    pub edits: Range<usize>,
    /// The instructions, if there are any. Those that are deleted have left the bundle.
    pub insts: Option<Bundle>,
}
