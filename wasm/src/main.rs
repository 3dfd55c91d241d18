//! The harness with chordal.

// This fails to compile unless the patch is in force.
const _: () = regalloc2::CHORDAL;

fn main() -> wasm_harness::Result<()> {
    wasm_harness::main()
}
