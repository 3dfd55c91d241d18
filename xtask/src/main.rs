//! `cargo xtask`: set-up, tests and benchmarks.

mod corpus;
mod files;
mod packages;
mod process;
mod workspace;

use anyhow::Result;
use clap::Parser;

use crate::corpus::{Build, Corpus, Selection};
use crate::process::Run;

/// Set-up, tests and benchmarks of the chordal workspace.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install the Debian packages that building, linting and testing need.
    Setup,
    /// Install missing Debian packages and run every test.
    Test,
    /// Build the benchmark programs and print their paths.
    Corpus {
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        corpus: Corpus,
        /// What to build them as.
        #[arg(long, value_enum, default_value_t = Build::O2)]
        build: Build,
    },
}

fn main() -> Result<()> {
    let task = Task::parse();
    std::env::set_current_dir(workspace::root())?;
    match task {
        Task::Setup => packages::install(&[packages::LLVM, packages::TEST, packages::LINT]),
        Task::Test => test(),
        Task::Corpus { selection, corpus, build } => {
            for module in corpus.modules(&selection.programs(), build)? {
                println!("{}", module.display());
            }
            Ok(())
        }
    }
}

fn test() -> Result<()> {
    packages::install(&[packages::LLVM, packages::TEST])?;
    // Tests run the command and load the plugin, and `cargo test` does not build a cdylib.
    workspace::cargo().args(["build", "--workspace", "--exclude", "xtask"]).run()?;
    workspace::cargo().args(["test", "--workspace"]).run()
}
