//! The harness with chordal.

// This fails to compile unless the patch is in force.
use regalloc2::CHORDAL as _;

fn main() -> wasm_harness::Result<()> {
    wasm_harness::main()
}
