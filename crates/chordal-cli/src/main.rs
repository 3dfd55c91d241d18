//! The `chordal` command.

mod alloc;
mod check;
mod destruct;
mod explain;
mod files;
mod groups;
mod parallel;
mod plan;
mod progress;
mod reduce;
mod report;
mod stats;
mod wrapper;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, CommandFactory, Parser};

use wrapper::Tool;

/// A fast register allocator for code in SSA form
#[derive(Parser)]
#[command(name = "chordal", version, after_help = ENVIRONMENT)]
enum Command {
    /// Allocate the functions of .ra files and print the allocated code
    Alloc(alloc::Options),
    /// Prove that a result, from any allocator, is right for its input
    Check(check::Options),
    /// Take the functions of a .ra file out of SSA form, and print them on virtual registers
    Destruct(destruct::Options),
    /// Write a page that shows where each value is, and why each spill, reload and move is there
    Explain(explain::Options),
    /// Plan the registers of a whole program from the summaries of its modules
    Plan(plan::Options),
    /// Shrink a .ra file for as long as it fails in the same way
    Reduce(reduce::Options),
    /// Run clang with chordal as its register allocator
    Cc(Passed),
    /// Run clang++ with chordal as its register allocator
    #[command(name = "c++")]
    Cxx(Passed),
    /// Run llc with chordal as its register allocator
    Llc(Passed),
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder
    Manual { folder: PathBuf },
}

const ENVIRONMENT: &str = "\
Environment of cc, c++ and llc:
  LLVM_CONFIG     The llvm-config of the LLVM 22 to use [default: clang-22 and llc-22 on the PATH]
  CHORDAL_PLUGIN  The plugin [default: libchordal_llvm.so beside this command, or in ../lib/chordal]";

#[derive(Args)]
#[command(disable_help_flag = true, after_help = ENVIRONMENT)]
struct Passed {
    /// The tool's own arguments
    ///
    /// All are passed on, and the command ends as the tool does. The plugin's options are LLVM's, so
    /// clang takes them after -mllvm: -chordal-check proves each allocation right, and
    /// -chordal-dump=DIR writes the functions there, for `chordal explain`.
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "ARG")]
    _args: Vec<OsString>,
}

fn main() -> ExitCode {
    let mut args = std::env::args_os();
    let outcome = match args.next().and_then(|path| Tool::called(path.as_ref())) {
        Some(tool) => wrapper::run(tool, args.collect()),
        None => run(Command::parse()),
    };
    outcome.unwrap_or_else(|error| {
        report::print(&error);
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> Result<ExitCode> {
    // A tool gets its arguments as they came, because the parser drops a leading `--`.
    let wrap = |tool| wrapper::run(tool, std::env::args_os().skip(2).collect());
    match command {
        Command::Alloc(options) => alloc::run(&options).map(|()| ExitCode::SUCCESS),
        Command::Check(options) => check::run(&options).map(|()| ExitCode::SUCCESS),
        Command::Destruct(options) => destruct::run(&options).map(|()| ExitCode::SUCCESS),
        Command::Explain(options) => explain::run(&options).map(|()| ExitCode::SUCCESS),
        Command::Plan(options) => plan::run(&options).map(|()| ExitCode::SUCCESS),
        Command::Reduce(options) => reduce::run(&options).map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => completions(shell).map(|()| ExitCode::SUCCESS),
        Command::Manual { folder } => manual(&folder).map(|()| ExitCode::SUCCESS),
        Command::Cc(_) => wrap(Tool::Clang),
        Command::Cxx(_) => wrap(Tool::ClangXx),
        Command::Llc(_) => wrap(Tool::Llc),
    }
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "chordal", &mut script);
    files::print(&String::from_utf8(script)?)
}

fn manual(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Command::command(), folder))
        .with_context(|| format!("cannot write the manual to {}", folder.display()))
}
