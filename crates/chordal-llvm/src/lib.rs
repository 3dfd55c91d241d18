//! A plugin that puts chordal in place of LLVM 22's register allocator.
//!
//! The C++ in `glue/` reads and rewrites machine code. This side receives it as flat arrays, one
//! call a function, and runs the library. `docs/llvm.md` says how the two models correspond.

mod bridge;
mod dump;
mod engine;
mod exports;
