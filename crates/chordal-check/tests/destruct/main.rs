//! Tests of leaving SSA form: the destructor against the checker, the checker against an interpreter,
//! and the copies that are left against the fewest there can be.

mod corruptions;
mod interpreter;
mod optimum;
mod properties;
mod sketch;

use chordal::{Destruction, Destructor, Function, Target};
use chordal_check::check_destruction;

/// The destruction of a function that has one, proved right.
fn destruct(destructor: &mut Destructor, target: &Target, function: &Function) -> Destruction {
    let destruction =
        destructor.destruct(target, function).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(check_destruction(target, function, destruction), Ok(()));
    destruction.clone()
}
