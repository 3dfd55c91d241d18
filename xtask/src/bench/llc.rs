//! Compiling, linking and running a program, on either side of the comparison.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;

use super::passes;
use crate::corpus::{Build, Corpus, Program};
use crate::process::Run;
use crate::{files, packages, workspace};

/// Whose allocator compiles.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Stock,
    Chordal,
}

/// The order of the sides in every pair of results.
pub const SIDES: [Side; 2] = [Side::Stock, Side::Chordal];

impl Side {
    pub fn name(self) -> &'static str {
        match self {
            Side::Stock => "stock",
            Side::Chordal => "chordal",
        }
    }
}

/// llc, with a plugin that is known to take effect.
pub struct Llc {
    version: String,
    chordal_arguments: Vec<String>,
}

impl Llc {
    /// As [`new`](Self::new), with a fresh release build unless a plugin is given.
    pub fn load(plugin: Option<&Path>, arguments: &[String]) -> Result<Llc> {
        packages::install(&[packages::LLVM])?;
        let plugin = match plugin {
            Some(plugin) => std::path::absolute(plugin)?,
            None => workspace::build_plugin()?,
        };
        Llc::new(&plugin, arguments)
    }

    /// `arguments` go to llc whenever the plugin is loaded.
    pub fn new(plugin: &Path, arguments: &[String]) -> Result<Llc> {
        let llc = Llc {
            version: Command::new("llc-22").arg("--version").capture()?.stdout,
            chordal_arguments: [&[format!("-load={}", plugin.display())], arguments].concat(),
        };
        // When a plugin does not load, llc only warns, and we would compare stock with itself.
        let log = llc.command(Side::Chordal).arg(passes::LIST).capture()?.stderr;
        ensure!(
            passes::pipeline(&log).any(passes::is_ours),
            "{} adds no pass to llc\n{}",
            plugin.display(),
            log.split("Pass Arguments").next().unwrap_or_default()
        );
        Ok(llc)
    }

    /// The same, with more arguments on chordal's side.
    pub fn with(&self, first: &str, rest: &[&str]) -> Llc {
        let more = [first].into_iter().chain(rest.iter().copied()).map(String::from);
        let chordal_arguments = self.chordal_arguments.iter().cloned().chain(more).collect();
        Llc { version: self.version.clone(), chordal_arguments }
    }

    /// llc with no more than the arguments of that side.
    pub fn command(&self, side: Side) -> Command {
        let mut command = Command::new("llc-22");
        if side == Side::Chordal {
            command.args(&self.chordal_arguments);
        }
        command
    }
}

/// One program's module, and the folder for what is made from it.
pub struct Job<'a> {
    pub program: &'a Program,
    pub build: Build,
    pub folder: PathBuf,
    pub module: PathBuf,
    pub llc: &'a Llc,
}

impl<'a> Job<'a> {
    /// A job for each program, with its own folder under `folder`.
    pub fn all(
        llc: &'a Llc,
        corpus: &Corpus,
        programs: &[&'a Program],
        build: Build,
        folder: &Path,
    ) -> Result<Vec<Job<'a>>> {
        let modules = corpus.modules(programs, build)?;
        let job = |(&program, module): (&&'a Program, _)| Job {
            program,
            build,
            folder: folder.join(program.name),
            module,
            llc,
        };
        Ok(programs.iter().zip(modules).map(job).collect())
    }

    /// Where a side's file with this extension goes.
    pub fn path(&self, side: Side, extension: &str) -> PathBuf {
        self.folder.join(side.name()).with_extension(extension)
    }

    /// The command that compiles the module, lacking only its output.
    pub fn llc(&self, side: Side) -> Command {
        let mut command = self.llc.command(side);
        match self.build {
            Build::On(machine) => command.args(machine.llc_flags()),
            _ => command.arg("-relocation-model=pic"),
        };
        command.arg(self.build.level()).arg(&self.module);
        command
    }

    /// Compiles the module to `path`. Stock's result cannot change, so it is made only once.
    pub fn compile(&self, side: Side, arguments: &[&str], path: &Path) -> Result<()> {
        let mut llc = self.llc(side);
        llc.args(arguments);
        let inputs = (format!("{llc:?}"), &self.llc.version, files::digest([&self.module])?);
        let compile = |output: &Path| llc.arg("-o").arg(output).run();
        match side {
            Side::Stock => files::cached(path, inputs, compile),
            Side::Chordal => files::create(path, compile),
        }
    }

    /// What an example of `chordal-check` says of the module's dump. It runs in a process of its own, since
    /// this one is not built for speed.
    pub fn measure_dump<T: DeserializeOwned>(
        &self,
        example: &str,
        arguments: &[String],
    ) -> Result<T> {
        eprintln!("measuring {}", self.program.name);
        let folder = tempfile::tempdir()?;
        let dump = format!("-chordal-dump={}", folder.path().display());
        self.llc(Side::Chordal).args([&dump, "-filetype=null"]).run()?;
        let output = workspace::cargo()
            .args(["run", "--release", "--package", "chordal-check", "--example", example])
            .arg(folder.path().join("O2.ra"))
            .args(arguments)
            .capture()?;
        Ok(serde_json::from_str(&output.stdout)?)
    }

    /// Has the program's own clang assemble or link `input`.
    pub fn clang(&self, arguments: &[&str], input: &Path, output: &Path) -> Result<()> {
        files::create(output, |output| {
            Command::new(self.program.driver())
                .args(arguments)
                .arg(input)
                .arg("-o")
                .arg(output)
                .run()
        })
    }

    /// Links an object file into an executable.
    pub fn link(&self, object: &Path, executable: &Path) -> Result<()> {
        self.clang(&["-lm"], object, executable)
    }

    /// Fails unless both sides printed the same.
    pub fn compare(&self, [stock, chordal]: [&str; 2]) -> Result<()> {
        ensure!(
            stock == chordal,
            "{} at {} prints something else when chordal compiles it; see {}\n\
             stock:\n{stock}chordal:\n{chordal}",
            self.program.name,
            self.build.level(),
            self.folder.display()
        );
        Ok(())
    }
}

/// A command that runs `program` in an empty environment, and stops it if wrong code loops.
pub fn isolated(program: &Path) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--foreground", "--verbose", "10m", "env", "-i"]).arg(program);
    command
}

/// Does the same on both sides at once.
pub fn on_both<T: Send>(work: impl Fn(Side) -> Result<T> + Sync) -> Result<[T; 2]> {
    let (stock, chordal) = rayon::join(|| work(Side::Stock), || work(Side::Chordal));
    Ok([stock?, chordal?])
}
