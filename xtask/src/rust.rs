//! Rust as a source language: this workspace's own tests, built by a rustc that has loaded the plugin.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::Run;
use crate::{packages, workspace};

/// The command line of `cargo xtask rust`.
#[derive(clap::Args)]
pub struct Rust {
    /// A nightly toolchain of rustup's that has LLVM 22.
    #[arg(long, default_value = "nightly")]
    toolchain: String,
    /// The packages to test.
    #[arg(default_values = ["chordal", "chordal-check", "chordal-text", "chordal-cli"])]
    packages: Vec<String>,
}

impl Rust {
    pub fn run(&self) -> Result<()> {
        let tool = |name| {
            let mut command = Command::new("rustup");
            command.args(["run", &self.toolchain, name]);
            command
        };
        let version =
            tool("rustc").arg("-vV").capture().context("this needs a nightly toolchain")?.stdout;
        ensure!(
            version.contains("nightly") && version.contains("LLVM version: 22."),
            "this needs a nightly rustc with LLVM 22, not\n{version}"
        );
        packages::install(&[packages::LLVM])?;
        workspace::cargo().args(["build", "--workspace", "--exclude", "xtask"]).run()?;
        let target = workspace::target()?;
        let plugin = target.join("debug").join(workspace::PLUGIN);

        // Cargo knows a plugin by its path alone, so each build of it gets a folder of its own.
        let folder = tempfile::tempdir_in(&target)?;
        let flag = format!("-Zllvm-plugins={}", plugin.display());
        let mut cargo = tool("cargo");
        cargo
            .args(["test", "--tests", "--no-fail-fast", "--target", "host-tuple", "--target-dir"])
            .arg(folder.path());
        cargo.args(self.packages.iter().flat_map(|package| ["--package", package]));
        cargo.env("CARGO_ENCODED_RUSTFLAGS", flag).env("CHORDAL_PLUGIN", &plugin).run()
    }
}
