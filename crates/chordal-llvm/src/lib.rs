//! A plugin that puts chordal in place of LLVM 22's register allocator.
//!
//! The C++ in `glue/` reads and rewrites machine code. This side receives it as flat arrays, one
//! call a function, and runs the library. `docs/llvm.md` says how the two models correspond.

mod bridge;
mod bundles;
mod delays;
mod dump;
mod engine;
mod exports;
mod groups;
mod panics;
mod program;
mod scarcity;

// The whole archive, because nothing refers to the constructors that register the pass. It leaves
// LLVM's symbols to the process that loads the plugin, so a test executable cannot include it.
#[cfg(not(test))]
#[cfg_attr(not(clippy), link(name = "chordal_glue", kind = "static", modifiers = "+whole-archive"))]
#[link(name = "stdc++")]
unsafe extern "C" {}
