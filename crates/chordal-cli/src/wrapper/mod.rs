//! `chordal cc`, `c++` and `llc`: LLVM's tools with the plugin loaded.
//!
//! The tool gets the user's arguments in their order, after ours. Either the plugin is loaded into
//! every process that generates code, or the command fails: the stock allocator never stands in.

mod clang;
mod install;
mod link;

use std::ffi::{OsStr, OsString};
use std::process::{Command, ExitCode};

use anyhow::Result;

use install::Program;
pub use install::Tool;

pub fn run(tool: Tool, args: Vec<OsString>) -> Result<ExitCode> {
    let (program, plugin) = (Program::find(tool)?, install::plugin()?);
    let mut command = program.command();
    match tool {
        Tool::Clang | Tool::ClangXx => command.args(clang::arguments(&program, &plugin, args)?),
        // Only `-load` comes in time for our options, and only the other stops llc if it fails.
        Tool::Llc => {
            command.args(["-load=", "-load-pass-plugin="].map(|f| joined(f, &plugin))).args(args)
        }
    };
    hand_over(&mut command).map_err(|error| program.cannot_run(error))
}

fn joined(flag: &str, value: impl AsRef<OsStr>) -> OsString {
    [flag.as_ref(), value.as_ref()].into_iter().collect()
}

/// Becomes the tool, so that its status and signals are the command's own.
#[cfg(unix)]
fn hand_over(command: &mut Command) -> std::io::Result<ExitCode> {
    Err(std::os::unix::process::CommandExt::exec(command))
}

#[cfg(not(unix))]
fn hand_over(command: &mut Command) -> std::io::Result<ExitCode> {
    std::process::exit(command.status()?.code().unwrap_or(1))
}
