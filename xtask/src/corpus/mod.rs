//! The benchmark programs, fetched through cargo and built into one module each.
//!
//! A module is a library joined with our workload for it. Its `main` takes an optional scale (how
//! many rounds to run, 1 by default), reads nothing, and prints checksums.

mod levels;
mod machines;
mod programs;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use cargo_metadata::{Metadata, MetadataCommand};
use clap::builder::PossibleValuesParser;
use rayon::prelude::*;

use crate::process::Run;
use crate::{files, packages, workspace};
pub use levels::{INTERPRETER, Level, Sources};
pub use machines::Machine;
pub use programs::{PROGRAMS, Program};

/// Which programs a task works on.
#[derive(clap::Args)]
pub struct Selection {
    /// The programs to take [default: all].
    #[arg(value_name = "PROGRAM")]
    #[arg(value_parser = PossibleValuesParser::new(PROGRAMS.iter().map(|program| program.name)))]
    names: Vec<String>,
    /// Take only the programs that the allocator may be tuned on.
    #[arg(long, conflicts_with = "names")]
    tuned: bool,
}

impl Selection {
    /// The chosen programs, tuned ones first.
    pub fn programs(&self) -> Vec<&'static Program> {
        let named = |name| self.names.is_empty() || self.names.iter().any(|given| given == name);
        PROGRAMS.iter().filter(|it| named(it.name) && (it.tuned || !self.tuned)).collect()
    }
}

/// What a program is built as.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Build {
    /// Unoptimised bitcode for this machine.
    O0,
    /// Optimised bitcode for this machine.
    O2,
    /// The same with debug info.
    Debug,
    /// An optimised WASI command.
    Wasm,
    /// Optimised bitcode for another machine.
    #[value(skip)]
    On(Machine),
}

impl Build {
    /// The optimisation level, as clang and llc spell it.
    pub fn level(self) -> &'static str {
        if self == Build::O0 { "-O0" } else { "-O2" }
    }

    fn file_name(self) -> String {
        match self {
            Build::O0 => "O0.bc".into(),
            Build::O2 => "O2.bc".into(),
            Build::Debug => "O2-g.bc".into(),
            Build::Wasm => "O2.wasm".into(),
            Build::On(machine) => format!("{}.bc", machine.name()),
        }
    }

    fn target_flags(self) -> &'static [&'static str] {
        // Debian files its libraries under the name of the target that clang has deprecated.
        const WASI: &[&str] = &["--target=wasm32-wasi", "--sysroot=/usr", "-Wno-deprecated"];
        match self {
            Build::Wasm => WASI,
            Build::On(machine) => machine.clang_flags(),
            Build::Debug => &["-g"],
            Build::O0 | Build::O2 => &[],
        }
    }
}

/// The cache of built programs.
#[derive(clap::Args)]
#[group(skip)]
pub struct Corpus {
    /// Where built programs are kept [default: target/corpus].
    #[arg(long = "corpus", env = "CHORDAL_CORPUS", value_name = "DIR")]
    folder: Option<PathBuf>,
}

impl Corpus {
    /// The module of each program, in order. Installs and builds whatever is missing or stale.
    pub fn modules(&self, programs: &[&Program], build: Build) -> Result<Vec<PathBuf>> {
        let builder = self.builder(build)?;
        programs.par_iter().map(|program| builder.module(program)).collect()
    }

    fn builder(&self, build: Build) -> Result<Builder> {
        let more = match build {
            Build::Wasm => packages::WASI,
            Build::On(_) => packages::EMULATE,
            Build::O0 | Build::O2 | Build::Debug => &[],
        };
        packages::install(&[packages::LLVM, more])?;
        Ok(Builder {
            build,
            folder: match &self.folder {
                Some(folder) => std::path::absolute(folder)?,
                None => workspace::target()?.join("corpus"),
            },
            crates: MetadataCommand::new()
                .manifest_path("bench/sources/Cargo.toml")
                .other_options(["--locked".to_owned()])
                .exec()
                .context("cannot fetch the benchmark programs")?,
            clang_version: Command::new("clang-22").arg("--version").capture()?.stdout,
        })
    }
}

struct Builder {
    build: Build,
    folder: PathBuf,
    crates: Metadata,
    clang_version: String,
}

impl Builder {
    fn module(&self, program: &Program) -> Result<PathBuf> {
        let module = self.folder.join(program.name).join(self.build.file_name());
        let root = self.source_root(program)?;
        let flags = self.flags(program, &root);

        // The library is kept apart, so that editing a workload does not rebuild it.
        let library = module.with_added_extension("library");
        let sources = program.sources(&root)?;
        let headers = files::digest(files::matching("bench/include".as_ref(), "**/*")?)?;
        files::cached(&library, (&self.clang_version, &flags, &sources, headers), |output| {
            eprintln!("building {}", module.display());
            let scratch = tempfile::tempdir()?;
            let mut parts = Vec::new();
            for (index, source) in sources.iter().enumerate() {
                parts.push(scratch.path().join(format!("{index}.bc")));
                compile(program, &flags, source, &parts[index])?;
            }
            join(&parts, output)
        })?;

        let mut inputs = files::matching("bench/workloads".as_ref(), "*.h")?;
        inputs.extend(files::matching("bench/workloads".as_ref(), &format!("{}.*", program.name))?);
        inputs.push(library.clone());
        files::cached(&module, files::digest(inputs)?, |output| {
            let workload = output.with_file_name("workload.bc");
            compile(program, &flags, &program.workload(), &workload)?;
            if self.build != Build::Wasm {
                return join(&[workload, library], output);
            }
            let joined = output.with_file_name("joined.bc");
            join(&[workload, library], &joined)?;
            Command::new(program.driver())
                .args(self.build.target_flags())
                .args([self.build.level(), "-Wl,-z,stack-size=1048576", "-o"])
                .args([output, &joined])
                .run()
        })?;
        Ok(module)
    }

    fn source_root(&self, program: &Program) -> Result<PathBuf> {
        let package = self.crates.packages.iter().find(|package| *package.name == program.package);
        let package =
            package.with_context(|| format!("bench/sources lacks {}", program.package))?;
        Ok(package.manifest_path.with_file_name(program.root).into())
    }

    fn flags(&self, program: &Program, root: &Path) -> Vec<String> {
        let wasi = if self.build == Build::Wasm { program.wasi_flags } else { &[] };
        let common = [self.build.level(), "-DNDEBUG"];
        let flags = [&common, self.build.target_flags(), program.flags, wasi].concat();
        let includes = program.includes.iter().map(|it| format!("-I{}", root.join(it).display()));
        flags.into_iter().map(String::from).chain(includes).collect()
    }
}

fn compile(program: &Program, flags: &[String], source: &Path, output: &Path) -> Result<()> {
    let mut clang = Command::new(program.driver());
    clang.args(flags).args(["-emit-llvm", "-c", "-o"]).args([output, source]).capture().map(drop)
}

fn join(parts: &[PathBuf], output: &Path) -> Result<()> {
    Command::new("llvm-link-22").args(parts).arg("-o").arg(output).run()
}
