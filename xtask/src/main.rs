//! `cargo xtask`: set-up, tests and benchmarks.

mod bench;
mod corpus;
mod files;
mod packages;
mod process;
mod wasm;
mod workspace;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::bench::{Bench, Llc};
use crate::corpus::{Build, Corpus, Machine, PROGRAMS, Selection};
use crate::process::Run;

/// Set-up, tests and benchmarks of the chordal workspace.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install the Debian packages that building, linting and testing need.
    Setup,
    /// Install missing Debian packages and run every test.
    Test(Corpus),
    /// Measure chordal beside LLVM's own allocator.
    Bench(Bench),
    /// Test chordal under Wasmtime.
    #[command(subcommand)]
    Wasm(wasm::Check),
    /// Build the benchmark programs and print their paths.
    Corpus {
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        corpus: Corpus,
        /// What to build them as.
        #[arg(long, value_enum, default_value_t = Build::O2)]
        build: Build,
        /// Build them for another machine.
        #[arg(long, value_name = "MACHINE", conflicts_with = "build")]
        on: Option<Machine>,
    },
}

fn main() -> ExitCode {
    let Err(error) = run(Task::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(task: Task) -> Result<()> {
    std::env::set_current_dir(workspace::root())?;
    match task {
        Task::Setup => {
            packages::install(&[packages::LLVM, packages::TEST, packages::EMULATE, packages::LINT])
        }
        Task::Test(corpus) => test(&corpus),
        Task::Bench(bench) => bench.run(),
        Task::Wasm(check) => check.run(),
        Task::Corpus { selection, corpus, build, on } => {
            for module in corpus.modules(&selection.programs(), on.map_or(build, Build::On))? {
                println!("{}", module.display());
            }
            Ok(())
        }
    }
}

fn test(corpus: &Corpus) -> Result<()> {
    packages::install(&[packages::LLVM, packages::TEST, packages::EMULATE])?;
    // Tests run the command and load the plugin, and `cargo test` does not build a cdylib.
    workspace::cargo().args(["build", "--workspace", "--exclude", "xtask"]).run()?;
    workspace::cargo().args(["test", "--workspace"]).run()?;
    wasm::Check::Spec.run()?;

    // The debug build of the plugin also checks the allocator's own assertions.
    let llc = Llc::new(&workspace::target()?.join("debug").join(workspace::PLUGIN), &[])?;
    bench::verify(&llc, corpus, &PROGRAMS.iter().collect::<Vec<_>>())
}
