//! Proves that a register allocation is right, whichever allocator made it.
//!
//! [`check`] shares only the input and output types with the allocator. It first checks every rule
//! that one instruction or edit decides, and then follows the values through the allocated code to
//! prove that each use reads its own on every path. Where saves are wrapped, it follows the
//! caller's registers and the frame too.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod constants;
mod destruction;
mod edits;
mod families;
mod fixpoint;
mod flow;
pub mod generate;
mod graph;
mod groups;
mod homes;
mod input;
mod liveness;
mod module;
mod operands;
mod output;
mod packets;
mod registers;
mod roots;
mod saves;
mod state;
mod subject;
mod twice;
mod values;
mod variables;
mod violation;

use chordal::{Allocation, Destruction, Function, Target};

use graph::Graph;
pub use groups::check_groups;
pub use module::ModuleChecker;
use subject::Subject;
use values::Values;
use violation::Verdict;
pub use violation::{Fault, Violation};

/// Checks that `allocation` keeps every promise that [`chordal`] makes about `function`.
///
/// Neither needs to be well formed: this never panics, and returns the first violation it finds.
pub fn check(
    target: &Target,
    function: &Function,
    allocation: &Allocation,
) -> Result<(), Violation> {
    prove(target, function, allocation).map_err(|finding| finding.explain(target, function))
}

/// Checks that `destruction` keeps every promise that [`Destruction`] makes about `function`.
///
/// As with [`check`], neither needs to be well formed. [`Violation::edit`] counts its copies.
pub fn check_destruction(
    target: &Target,
    function: &Function,
    destruction: &Destruction,
) -> Result<(), Violation> {
    destruction::prove(target, function, destruction)
        .map_err(|finding| finding.explain(target, function))
}

/// Checks that `ssa` computes what `function` does, whose values may be assigned many times, and has
/// the same ids. So an allocation of the one is an allocation of the other.
///
/// As with [`check`], neither needs to be well formed.
pub fn check_ssa(target: &Target, function: &Function, ssa: &Function) -> Result<(), Violation> {
    variables::prove(target, function, ssa).map_err(|finding| finding.explain(target, function))
}

fn prove(target: &Target, function: &Function, allocation: &Allocation) -> Verdict {
    input::check(target, function)?;
    let graph = Graph::new(function);
    let values = Values::new(target, function, &graph)?;
    output::check(target, function, allocation, &graph, &values)?;
    let issued = packets::shapes(function, allocation, &graph)?;

    let subject = Subject::new(target, function, allocation, graph, values, issued);
    operands::check(&subject)?;
    groups::check(target, function, allocation)?;
    edits::check(&subject)?;
    packets::check(&subject)?;
    saves::check(&subject)?;
    flow::check(&subject)
}
