//! Seeded tests of the allocator and the checker against each other, and against an interpreter.
//!
//! `cargo run --release -p chordal-check --example fuzz -- SEED 1` prints a seed that fails.

mod bundles;
mod delays;
mod groups;
mod growth;
mod heap;
mod interpreter;
mod limits;
mod malformed;
mod modules;
mod mutations;
mod properties;

use chordal::{Allocation, Allocator, Function, Target};

/// Allocates a generated function, with the options that the `fuzz` example has for its seed.
fn allocate(
    allocator: &mut Allocator,
    seed: u64,
    target: &Target,
    function: &Function,
) -> Allocation {
    allocator.options.live_ins = seed % 2 == 1;
    allocator.options.shrink_wrap = seed % 16 >= 2;
    allocator.allocate(target, function).unwrap_or_else(|error| panic!("{error}")).clone()
}
