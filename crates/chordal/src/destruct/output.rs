//! A function out of SSA form: a virtual register for each value, and the copies to insert.
//!
//! It is plain data, like an [`Allocation`](crate::Allocation).

use alloc::vec::Vec;
use core::ops::AddAssign;

use crate::allocation::Point;
use crate::analyse::Facts;
use crate::function::{Kind, Operand};
use crate::ids::{Class, Id, Inst, Value, ids};
use crate::stats::Count;

ids! {
    /// A virtual register, which may be written many times.
    pub struct VReg(u32) = "vreg";
}

/// An inserted copy between two virtual registers of one size and one bank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// Where it goes.
    pub at: Point,
    /// The register that it reads.
    pub from: VReg,
    /// The register that it writes.
    pub to: VReg,
}

/// How to rewrite a function so that it has no parameters.
///
/// Drop all parameters and arguments and the `deleted` instructions, give each operand its
/// [virtual register](Self::operand), and insert the `copies`. Operands keep their constraints, ties
/// included. Nothing is copied for an undefined argument, so a register may be read on a path that
/// never wrote it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Destruction {
    /// The class of each virtual register, indexed by [`VReg`]. It has the size of its values'
    /// classes and lies within them all. It has every unreserved register that one of their operands
    /// is fixed to, or may take through a tie or a narrower class.
    pub classes: Vec<Class>,
    /// The virtual register of each value, indexed by [`Value`]; none if nothing mentions the value.
    pub values: Vec<Option<VReg>>,
    /// The values that are defined into another register than their own, sorted. Each is the result
    /// of a terminator and the argument of an edge that has no room for a copy.
    pub diverted: Vec<(Value, VReg)>,
    /// The [`Kind::Copy`] instructions that are not needed, sorted.
    pub deleted: Vec<Inst>,
    /// The copies to insert, sorted by point, and at each point in the order of execution.
    pub copies: Vec<Transfer>,
}

impl Destruction {
    /// The virtual register of one of the function's operands. Panics if its value has none.
    pub fn operand(&self, operand: &Operand) -> VReg {
        match self.diverted.binary_search_by_key(&operand.value, |pair| pair.0) {
            Ok(at) if operand.role.is_def() => self.diverted[at].1,
            _ => self.values[operand.value.index()].expect("an operand's value has a register"),
        }
    }
}

/// The cost of a [`Destruction`]. Statistics of several functions add up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CopyStats {
    /// Inserted copies.
    pub inserted: Count,
    /// The function's own copies that remain.
    pub kept: Count,
    /// Edges that are split.
    pub splits: Count,
}

impl AddAssign for CopyStats {
    fn add_assign(&mut self, other: Self) {
        self.inserted += other.inserted;
        self.kept += other.kept;
        self.splits += other.splits;
    }
}

impl CopyStats {
    pub(super) fn of(facts: &Facts, destruction: &Destruction) -> Self {
        let (function, flow) = (facts.function, facts.flow);
        let mut stats = Self::default();
        let mut points = destruction.copies.chunk_by(|a, b| a.at == b.at).peekable();
        let mut deleted = destruction.deleted.iter().peekable();
        let count = |copies: usize, frequency: f32| Count {
            written: copies as u64,
            executed: copies as f64 * f64::from(frequency),
        };
        for block in function.blocks() {
            let frequency = if flow.is_reachable(block) { flow.frequency(block) } else { 0.0 };
            for inst in function.insts(block) {
                if let Some(copies) = points.next_if(|copies| copies[0].at == Point::Before(inst)) {
                    stats.inserted += count(copies.len(), frequency);
                }
                let is_copy = function.instruction(inst).kind == Kind::Copy;
                if is_copy && deleted.next_if_eq(&&inst).is_none() {
                    stats.kept += count(1, frequency);
                }
            }
        }
        for copies in points {
            let Point::Edge(edge) = copies[0].at else { continue };
            stats.inserted += count(copies.len(), flow.edges[edge].frequency);
            stats.splits += count(1, flow.edges[edge].frequency);
        }
        stats
    }
}
