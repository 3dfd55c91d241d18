//! Where the workspace is. Tasks run in its root, so relative paths start there.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use cargo_metadata::MetadataCommand;

use crate::process::Run;

/// The file name of the LLVM plugin.
pub const PLUGIN: &str = "libchordal_llvm.so";

/// The folder of the workspace's manifest.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// Cargo's build folder, wherever it is configured to be.
pub fn target() -> Result<PathBuf> {
    Ok(MetadataCommand::new().no_deps().exec()?.target_directory.into())
}

/// The cargo that built this program.
pub fn cargo() -> Command {
    Command::new(env!("CARGO"))
}

/// Brings the release build of the plugin up to date, and returns its path.
pub fn build_plugin() -> Result<PathBuf> {
    cargo().args(["build", "--release", "--package", "chordal-llvm"]).run()?;
    Ok(target()?.join("release").join(PLUGIN))
}
