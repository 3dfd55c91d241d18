//! The harness with the real regalloc2.

fn main() -> wasm_harness::Result<()> {
    wasm_harness::main()
}
