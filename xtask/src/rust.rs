//! Rust as a source language: programs built by a nightly rustc that has loaded the plugin.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::Run;
use crate::{packages, workspace};

const NIGHTLY: &str = "nightly";
const PROGRAM: &str = "crates/chordal-llvm/tests/programs/panics.rs";

/// The command line of `cargo xtask rust`.
#[derive(clap::Args)]
pub struct Rust {
    /// A nightly toolchain of rustup's that has LLVM 22.
    #[arg(long, default_value = NIGHTLY)]
    toolchain: String,
    /// The packages to test.
    #[arg(default_values = ["chordal", "chordal-check", "chordal-text", "chordal-cli"])]
    packages: Vec<String>,
}

impl Rust {
    /// Runs the workspace's own tests.
    pub fn run(&self) -> Result<()> {
        let nightly = Nightly::find(&self.toolchain)?;
        packages::install(&[packages::LLVM])?;
        workspace::cargo().args(["build", "--workspace", "--exclude", "xtask"]).run()?;
        nightly.compare_program()?;
        let target = workspace::target()?;
        let plugin = target.join("debug").join(workspace::PLUGIN);

        // Cargo knows a plugin by its path alone, so each build of it gets a folder of its own.
        let folder = tempfile::tempdir_in(&target)?;
        // Naming the target keeps the flag from build scripts.
        let host = nightly.tool("rustc").arg("--print=host-tuple").capture()?.stdout;
        // The command's tests expect the plugin beside it.
        let built = folder.path().join(host.trim()).join("debug");
        fs::create_dir_all(&built)?;
        fs::copy(&plugin, built.join(workspace::PLUGIN))?;
        let mut cargo = nightly.tool("cargo");
        cargo
            .args(["test", "--tests", "--no-fail-fast", "--target", host.trim(), "--target-dir"])
            .arg(folder.path());
        cargo.args(self.packages.iter().flat_map(|package| ["--package", package]));
        cargo.env("CARGO_ENCODED_RUSTFLAGS", loading(&plugin)).run()
    }
}

/// Compares one small program with its stock build, or says why it cannot. The debug build of the
/// plugin must be up to date.
pub fn test() -> Result<()> {
    match Nightly::find(NIGHTLY) {
        Ok(nightly) => nightly.compare_program()?,
        Err(error) => println!("SKIPPED the test of Rust: {error:#}"),
    }
    Ok(())
}

fn loading(plugin: &Path) -> String {
    format!("-Zllvm-plugins={}", plugin.display())
}

/// A toolchain that can load the plugin.
struct Nightly<'a>(&'a str);

impl<'a> Nightly<'a> {
    fn find(toolchain: &'a str) -> Result<Self> {
        let need = format!("this needs rustup's toolchain `{toolchain}`, a nightly with LLVM 22");
        let nightly = Self(toolchain);
        let version = nightly.tool("rustc").arg("-vV").capture().context(need.clone())?.stdout;
        let is_right = version.contains("nightly") && version.contains("LLVM version: 22.");
        ensure!(is_right, "{need}, not\n{version}");
        Ok(nightly)
    }

    fn compare_program(&self) -> Result<()> {
        let folder = tempfile::tempdir()?;
        // Also tells whether the plugin did the work.
        let run = |flags: &[&str]| -> Result<(String, bool)> {
            let (mut rustc, program) = (self.tool("rustc"), folder.path().join("program"));
            rustc.args([PROGRAM, "--edition=2024", "-Cllvm-args=-debug-pass=Structure"]);
            let passes = rustc.args(flags).arg("-o").arg(&program).capture()?.stderr;
            Ok((
                Command::new(program).capture()?.stdout,
                passes.contains("chordal register allocator"),
            ))
        };
        let plugin = loading(&workspace::target()?.join("debug").join(workspace::PLUGIN));
        let expected = (run(&[])?.0, true);
        for level in ["-Copt-level=0", "-Copt-level=3"] {
            ensure!(
                run(&[&plugin, level])? == expected,
                "{PROGRAM} goes wrong with {plugin} {level}"
            );
        }
        println!("the Rust program behaves as its stock build");
        Ok(())
    }

    fn tool(&self, name: &str) -> Command {
        let mut command = Command::new("rustup");
        command.args(["run", self.0, name]);
        command
    }
}
