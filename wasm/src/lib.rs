//! Compiles, runs and tests WebAssembly with whichever regalloc2 this library is linked with.
//!
//! `cargo xtask` builds it twice, patched and stock, and compares the two.

mod compile;
pub mod spec;
mod wasi;

use std::path::PathBuf;

use clap::Parser;
pub use wasmtime::Result;

/// Compiles, runs and tests WebAssembly.
#[derive(Parser)]
enum Task {
    /// Compile a module on one thread, and print what that took as JSON.
    Compile(compile::Options),
    /// Run a WASI command that `compile` wrote. It is native code, so it must be trusted.
    Run {
        /// The compiled module.
        module: PathBuf,
        /// Its arguments.
        args: Vec<String>,
    },
    /// Run the WebAssembly specification tests, with the allocation checker on.
    Spec,
}

/// The whole program.
pub fn main() -> Result<()> {
    match Task::parse() {
        Task::Compile(options) => println!("{}", compile::run(&options)?),
        Task::Run { module, args } => wasi::run(&module, args)?,
        Task::Spec => println!("{} files passed", spec::run()?),
    }
    Ok(())
}
