//! Building the harness in `wasm/`, and the tests of chordal under Wasmtime.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use rayon::prelude::*;

use crate::corpus::{Build, Corpus, Selection};
use crate::process::Run;
use crate::{packages, workspace};

/// The architectures that Cranelift has a back end for, as they start a Linux target's name.
const ARCHITECTURES: [&str; 4] = ["x86_64", "aarch64", "riscv64gc", "s390x"];

/// The command line of `cargo xtask wasm`.
#[derive(clap::Subcommand)]
pub enum Check {
    /// Run the specification tests with the checker on. `cargo xtask test` does this too.
    Spec,
    /// Run clippy on the harness.
    Lint,
    /// Compile the benchmark programs for x86-64, AArch64, RISC-V 64 and s390x, with the checker on.
    Cross {
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        corpus: Corpus,
    },
    /// Run the specification tests under qemu-user. Needs Rust's standard library for the target.
    Qemu {
        /// The machine to emulate.
        #[arg(default_value = "aarch64", value_parser = ["aarch64", "riscv64gc", "s390x"])]
        architecture: String,
    },
}

impl Check {
    /// Does what the command line asks.
    pub fn run(&self) -> Result<()> {
        match self {
            Check::Spec => cargo("test", "wasm")?.run(),
            Check::Lint => lint(),
            Check::Cross { selection, corpus } => {
                cross(&corpus.modules(&selection.programs(), Build::Wasm)?)
            }
            Check::Qemu { architecture } => qemu(architecture),
        }
    }
}

/// The executable of one build of the harness.
pub struct Harness(pub PathBuf);

impl Harness {
    /// Builds it with chordal, and with these features.
    pub fn patched(features: &str) -> Result<Self> {
        cargo("build", "wasm")?.args(["--features", features]).run()?;
        Ok(Self(target()?.join("release/wasm-harness")))
    }

    /// Builds it with the real regalloc2.
    pub fn stock() -> Result<Self> {
        cargo("build", "wasm/stock")?.run()?;
        Ok(Self(target()?.join("release/wasm-harness-stock")))
    }

    /// A command that compiles `module`, whatever chordal's variables are set to outside.
    pub fn compile(&self, module: &Path) -> Command {
        let mut command = Command::new(&self.0);
        command.env_remove("CHORDAL_CHECK").env_remove("CHORDAL_DUMP").arg("compile").arg(module);
        command
    }
}

/// Both workspaces build here, and so share what does not depend on the allocator.
fn target() -> Result<PathBuf> {
    Ok(workspace::target()?.join("wasm"))
}

fn cargo(task: &str, folder: &str) -> Result<Command> {
    let mut cargo = workspace::cargo();
    cargo.current_dir(folder).args([task, "--release", "--target-dir"]).arg(target()?);
    Ok(cargo)
}

/// `cargo clippy` would go through all of Wasmtime again. This shares the build of the tests.
fn lint() -> Result<()> {
    let clippy = [("RUSTC_WORKSPACE_WRAPPER", "clippy-driver"), ("CLIPPY_ARGS", "-Dwarnings")];
    cargo("test", "wasm")?.arg("--no-run").envs(clippy).run()
}

fn triple(architecture: &str) -> String {
    format!("{architecture}-unknown-linux-gnu")
}

fn cross(modules: &[PathBuf]) -> Result<()> {
    let harness = Harness::patched("all-arch")?;
    for triple in ARCHITECTURES.map(triple) {
        modules.par_iter().try_for_each(|module| {
            let mut compile = harness.compile(module);
            compile.args(["--debug-info", "--target", &triple]).env("CHORDAL_CHECK", "1");
            // Without vectors, Cranelift cannot lower some copies of memory for RISC-V.
            compile.args(triple.starts_with("riscv").then_some("--enable=has_v"));
            compile.capture().map(drop)
        })?;
        println!("{triple}: {} modules compiled and checked", modules.len());
    }
    Ok(())
}

fn qemu(architecture: &str) -> Result<()> {
    let machine = architecture.trim_end_matches("gc");
    let debian = if machine == "aarch64" { "arm64" } else { machine };
    let (gnu, triple) = (format!("{machine}-linux-gnu"), triple(architecture));
    let libc = format!("libc6-dev-{debian}-cross");
    packages::install(&[&["qemu-user", &format!("gcc-{gnu}"), &libc]])?;
    cargo("test", "wasm")?
        .args(["--target", &triple])
        .arg(format!("--config=target.{triple}.linker='{gnu}-gcc'"))
        .arg(format!("--config=target.{triple}.runner='qemu-{machine} -L /usr/{gnu}'"))
        .run()
        .with_context(|| format!("this task needs `rustup target add {triple}`"))
}
