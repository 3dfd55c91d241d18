//! The part of the input that ties a function to the others of its module.

use alloc::string::String;
use alloc::vec::Vec;

use crate::error::Problem;
use crate::function::{Function, Kind};
use crate::ids::{Id, Inst, Set};
use crate::target::Target;

/// What callers may learn from a function's code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Linkage {
    /// Nothing: a call may reach other code, as with a weak, interposable or patchable function.
    #[default]
    Replaceable,
    /// A call that names it runs this very code, so it keeps to few registers.
    Exact,
    /// As `Exact`, and nothing calls it but the calls of this module that name it.
    Internal,
}

/// Callee-saved registers that every caller is able to do without.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Waiver {
    /// The registers.
    pub regs: Set,
    /// The loads and stores that losing one of them costs the callers, for each call: finite and not
    /// negative. A register whose saves and restores run more often is [waived](crate::Allocation::waived).
    pub price: f32,
}

/// The function that an instruction calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Callee {
    /// A call, or a [`Return`](crate::Kind::Return) that is a tail call. Its clobbers are those of
    /// the calling convention.
    pub inst: Inst,
    /// The function's name. The module need not have it.
    pub name: String,
}

/// How a function calls and is called.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Links {
    /// What its callers may learn.
    pub linkage: Linkage,
    /// What a call to it destroys besides what its instructions show: the link register, the scratch
    /// registers of a linker's veneers, and those of the host's prologue and late passes.
    pub overhead: Set,
    /// The saves that it may drop, if they are [wrapped](crate::Saves::Wrapped). A module works
    /// this out for its internal functions. A host that sets it answers for the callers itself.
    pub waiver: Option<Waiver>,
    /// Its direct calls, in the order of their instructions. Any other call is indirect.
    pub callees: Vec<Callee>,
}

impl Links {
    pub(crate) fn validate(&self, target: &Target, function: &Function) -> Result<(), Problem> {
        let waivable = self.waiver.map_or(Set::EMPTY, |waiver| waiver.regs);
        let calls = |callee: &Callee| {
            let kind = function.instruction(callee.inst).kind;
            matches!(kind, Kind::Call | Kind::CallTwice | Kind::Return)
        };
        Err(if self.overhead.max(waivable).index() >= target.sets().len() {
            Problem::Unknown("set")
        } else if self.waiver.is_some_and(|waiver| !(0.0..=f32::MAX).contains(&waiver.price)) {
            Problem::Malformed("a waiver's price must be finite and not negative")
        } else if !self.callees.is_sorted_by(|a, b| a.inst < b.inst) {
            Problem::Malformed("callees must be in the order of their instructions, one to each")
        } else if self.callees.iter().any(|it| it.inst.index() >= function.all_insts().len()) {
            Problem::Unknown("call")
        } else if !self.callees.iter().all(calls) {
            Problem::Malformed("only a call or a return can name a callee")
        } else {
            return Ok(());
        })
    }
}
