//! Runs the command as a user does.

use snapbox::cmd::Command;

pub const CHORDAL: &str = env!("CARGO_BIN_EXE_chordal");

/// The command with `args`, split at spaces, untouched by the settings of whoever runs the tests.
pub fn chordal(args: &str) -> Command {
    let command = Command::new(CHORDAL).args(args.split_whitespace());
    ["LLVM_CONFIG", "CHORDAL_PLUGIN", "CLICOLOR_FORCE"].iter().fold(command, Command::env_remove)
}
