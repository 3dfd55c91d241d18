//! Allocation across calls: a caller guards only against what its callee really destroys.
//!
//! A [`Module`] is a list of functions whose [`Links`](crate::Links) name their callees. They are
//! allocated callees first, and each one's [clobbers](crate::Allocation::clobbers) replace the
//! convention's at the calls to it. A call keeps the convention if it is indirect, closes a cycle or
//! may return twice or collect garbage, or if its callee is unknown or replaceable. An internal
//! function may also [waive](crate::Waiver) the saves that its callers can bear more cheaply.
//!
//! ```
//! # fn run(target: &chordal::Target, functions: &[chordal::Function]) -> Result<(), chordal::Error> {
//! let module = chordal::module::Module::new(target, functions);
//! let allocations = module.allocate(chordal::Options::default())?;
//! # Ok(()) }
//! ```
//!
//! To use several threads, give each a [`Worker`], and start a function once those that it
//! [awaits](Module::awaits) are done. The results are the same.
//!
//! A host that makes its final code one function at a time needs only a [`Schedule`], from a
//! [`Procedure`] for each function, and reads each one's clobbers off that code.

mod clobbers;
pub(crate) mod graph;
mod schedule;
pub(crate) mod summary;
mod survey;
mod worker;

use alloc::collections::BTreeMap;
use alloc::vec;
use alloc::vec::Vec;

pub use schedule::{Schedule, TailCalls};
pub use summary::{
    Access, Binding, Call, Global, Needs, Procedure, Room, Scalar, ScratchSet, Summary,
};
pub use survey::{Surveyor, Visits};
pub use worker::Worker;

use crate::function::{Constraint, Function, Kind, Operand, Role, Saves};
use crate::ids::{Block, Id, Inst, Set};
use crate::links::Linkage;
use crate::{Allocation, Error, Options, Target};

/// A direct call.
#[derive(Clone)]
struct CallSite {
    block: Block,
    inst: Inst,
    callee: usize,
}

/// Functions that call one another.
pub struct Module<'a> {
    target: &'a Target,
    functions: Vec<&'a Function>,
    schedule: Schedule,
    /// For each function, its calls to those that come before it.
    known_calls: Vec<Vec<CallSite>>,
    /// For each function, the sets that its callers reserve.
    reserved_above: Vec<Vec<Set>>,
}

impl<'a> Module<'a> {
    /// Works out the call graph. A name that several functions have stands for none of them, and a
    /// malformed function is reported when its turn comes.
    pub fn new(target: &'a Target, functions: impl IntoIterator<Item = &'a Function>) -> Self {
        let functions: Vec<_> = functions.into_iter().collect();
        let mut by_name = BTreeMap::new();
        let mut procedures = vec![Procedure::default(); functions.len()];
        for ((index, function), procedure) in (0..).zip(&functions).zip(&mut procedures) {
            by_name
                .entry(function.name.as_str())
                .and_modify(|it| *it = None)
                .or_insert(Some(index));
            procedure.linkage = function.links.linkage;
            procedure.escapes = procedure.linkage != Linkage::Internal;
        }

        let mut known_calls = vec![Vec::new(); functions.len()];
        let mut reserved_above = vec![Vec::new(); functions.len()];
        let mut surveyor = Surveyor::default();
        for (index, function) in functions.iter().enumerate() {
            let mut callees = function.links.callees.iter().peekable();
            let Some(Ok(visits)) = callees.peek().map(|_| surveyor.survey(target, function)) else {
                continue;
            };
            for (block, &Visits { count, is_doomed }) in function.blocks().zip(visits) {
                let last = function.terminator(block);
                while let Some(site) = callees.next_if(|site| site.inst <= last) {
                    let Some(&Some(callee)) = by_name.get(site.name.as_str()) else { continue };
                    let kind = function.instruction(site.inst).kind;
                    let call = Call {
                        callee: Some(callee),
                        count,
                        is_tail: kind == Kind::Return,
                        is_doomed,
                    };
                    procedures[index].calls.push(call);
                    let linkage = &mut procedures[callee as usize].linkage;
                    if !can_bear_more(function, block, site.inst) {
                        *linkage = Linkage::Exact.min(*linkage);
                    }
                    if *linkage != Linkage::Replaceable && !needs_convention(function, site.inst) {
                        known_calls[index].push(CallSite {
                            block,
                            inst: site.inst,
                            callee: callee as usize,
                        });
                        reserved_above[callee as usize].push(function.reserved);
                    }
                }
            }
            procedures[index].tally();
        }

        let schedule = Schedule::new(&procedures, TailCalls::Stay);
        for (calls, &rank) in known_calls.iter_mut().zip(&schedule.ranks) {
            calls.retain(|call| schedule.ranks[call.callee] < rank);
        }
        for sets in &mut reserved_above {
            sets.sort_unstable();
            sets.dedup();
        }
        Self { target, functions, schedule, known_calls, reserved_above }
    }

    /// The positions of all functions, in an order that has each after those that it awaits.
    pub fn order(&self) -> impl Iterator<Item = usize> {
        self.schedule.order.iter().map(|&index| index as usize)
    }

    /// The functions that must be allocated before the one at `index`, some perhaps more than once.
    pub fn awaits(&self, index: usize) -> impl Iterator<Item = usize> {
        self.known_calls[index].iter().map(|call| call.callee)
    }

    /// As [`order`](Self::order), for the functions that are wanted and those that they depend on.
    pub fn needed_for(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut is_needed: Vec<bool> = (0..self.functions.len()).map(is_wanted).collect();
        for index in self.schedule.order.iter().rev().map(|&index| index as usize) {
            let is_awaiting = is_needed[index];
            self.awaits(index).for_each(|callee| is_needed[callee] |= is_awaiting);
        }
        self.order().filter(|&index| is_needed[index]).collect()
    }

    /// Allocates every function, on this thread. The error is that of the first one that has any.
    pub fn allocate(&self, options: Options) -> Result<Vec<Allocation>, Error> {
        let mut worker = Worker::new(self, options);
        let mut results = vec![Ok(Allocation::default()); self.functions.len()];
        for index in self.order() {
            results[index] = worker.allocate(index, |callee| results[callee].as_ref().ok());
        }
        results.into_iter().collect()
    }
}

/// Neither a second return nor a collector can find more registers than the convention keeps.
fn needs_convention(caller: &Function, call: Inst) -> bool {
    caller.instruction(call).kind == Kind::CallTwice
        || caller.safepoints.binary_search(&call).is_ok()
}

/// Whether `caller` can be allocated whichever of the callee-saved registers this call destroys too.
fn can_bear_more(caller: &Function, block: Block, call: Inst) -> bool {
    let is_pinned = |inst| caller.instruction(inst).pinned != Set::EMPTY;
    let is_pinned_next = match call == caller.terminator(block) {
        true => {
            caller.edges(block).any(|it| is_pinned(caller.first_inst(caller.successor(it).block)))
        }
        false => is_pinned(Inst::new(call.index() + 1)),
    };
    let is_clear = |operand: &Operand| match operand.role {
        Role::Use => true,
        Role::LateUse => false,
        Role::Def | Role::EarlyDef => matches!(operand.constraint, Constraint::Fixed(_)),
    };
    let instruction = caller.instruction(call);
    caller.saves != Saves::OnEntry
        && instruction.kind == Kind::Call
        && instruction.remat.is_none()
        && !needs_convention(caller, call)
        && caller.bundles.around(call).members().len() == 1
        && !is_pinned(call)
        && !is_pinned_next
        && caller.operands(call).iter().all(is_clear)
}
