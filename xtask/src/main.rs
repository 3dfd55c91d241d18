//! `cargo xtask`: set-up, tests, benchmarks and packaging.

mod bench;
mod browser;
mod corpus;
mod dist;
mod files;
mod fuzz;
mod packages;
mod process;
mod rust;
mod wasm;
mod workspace;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::bench::{Bench, Llc};
use crate::corpus::{Build, Corpus, Machine, PROGRAMS, Selection};
use crate::process::Run;

/// Set-up, tests, benchmarks and packaging of the chordal workspace.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install the Debian packages that building, linting and testing need.
    Setup,
    /// Install missing Debian packages and run every test.
    Test(Corpus),
    /// Measure chordal beside LLVM's own allocator.
    Bench(Box<Bench>),
    /// Test chordal on random programs, functions and text.
    Fuzz(fuzz::Fuzz),
    /// Run the library's tests as built by a nightly rustc that has loaded the plugin.
    Rust(rust::Rust),
    /// Test chordal under Wasmtime.
    #[command(subcommand)]
    Wasm(wasm::Check),
    /// Try the page of `chordal explain` in headless Chromium.
    Browser(browser::Browse),
    /// Build the command, the plugin and the C library, and install them under a prefix.
    Install(dist::Install),
    /// Build the Debian package, and print its path.
    Dist(dist::Dist),
    /// Generate the C header.
    Header,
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
        Task::Setup => packages::install(&[
            packages::LLVM,
            packages::TEST,
            packages::EMULATE,
            packages::C_LIBRARY,
            packages::LINT,
        ]),
        Task::Test(corpus) => test(&corpus),
        Task::Bench(bench) => bench.run(),
        Task::Fuzz(fuzz) => fuzz.run(),
        Task::Rust(rust) => rust.run(),
        Task::Wasm(check) => check.run(),
        Task::Browser(browse) => browse.run(),
        Task::Install(install) => install.run(),
        Task::Dist(dist) => dist.run(),
        Task::Header => dist::write_header(),
        Task::Corpus { selection, corpus, build, on } => {
            for module in corpus.modules(&selection.programs(), on.map_or(build, Build::On))? {
                println!("{}", module.display());
            }
            Ok(())
        }
    }
}

fn test(corpus: &Corpus) -> Result<()> {
    packages::install(&[packages::LLVM, packages::TEST, packages::EMULATE, packages::C_LIBRARY])?;
    // Tests run the command and load the plugin, and `cargo test` does not build a cdylib.
    workspace::cargo().args(["build", "--workspace", "--exclude", "xtask"]).run()?;
    workspace::cargo().args(["test", "--workspace"]).run()?;
    fuzz::Fuzz::SLICE.run()?;
    rust::test()?;
    dist::test_c_library()?;
    wasm::Check::Spec.run()?;

    // The debug build of the plugin also checks the allocator's own assertions.
    let llc = Llc::new(&workspace::target()?.join("debug").join(workspace::PLUGIN), &[])?;
    bench::verify(&llc, corpus, &PROGRAMS.iter().collect::<Vec<_>>())?;
    let zlib: Vec<_> = PROGRAMS.iter().filter(|program| program.name == "zlib").collect();
    bench::emulate(&llc, corpus, &zlib, Machine::Aarch64)?;
    bench::emulate(&llc, corpus, &zlib, Machine::Rvv)
}
