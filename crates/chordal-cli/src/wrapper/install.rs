//! Where LLVM and the plugin are, and what to do if they are missing.

use std::env::{self, consts};
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};

/// The only major version whose code generator the plugin fits.
pub const LLVM_MAJOR: u32 = 22;

#[derive(Clone, Copy)]
pub enum Tool {
    Clang,
    ClangXx,
    Llc,
}

impl Tool {
    /// The tool that the command stands for when it is run by this path. ccache and some build systems
    /// take a compiler as one word, so `chordalcc` is `chordal cc`. With a hyphen in the name, CMake
    /// would take it for a cross compiler and look for an archiver of that name.
    pub fn called(path: &Path) -> Option<Self> {
        match path.file_name()?.to_str()? {
            "chordalcc" => Some(Tool::Clang),
            "chordalc++" => Some(Tool::ClangXx),
            _ => None,
        }
    }
}

/// One of LLVM's tools, of the right version.
pub struct Program {
    path: PathBuf,
    /// Its Debian package, without the version.
    package: &'static str,
}

impl Program {
    pub fn find(tool: Tool) -> Result<Self> {
        let (name, package) = match tool {
            Tool::Clang => ("clang", "clang"),
            Tool::ClangXx => ("clang++", "clang"),
            Tool::Llc => ("llc", "llvm"),
        };
        let path = match variable("LLVM_CONFIG") {
            Some(config) => bin_dir(&config)?.join(name),
            None => format!("{name}-{LLVM_MAJOR}").into(),
        };
        Ok(Self { path, package })
    }

    pub fn command(&self) -> Command {
        Command::new(&self.path)
    }

    pub fn cannot_run(&self, error: io::Error) -> anyhow::Error {
        let path = self.path.display();
        if error.kind() == ErrorKind::NotFound {
            return anyhow!("{path} is not installed. {}", advice(self.package));
        }
        anyhow!("cannot run {path}: {error}")
    }
}

fn advice(package: &str) -> String {
    format!(
        "Install it (on Debian or Ubuntu: `apt install {package}-{LLVM_MAJOR}`), or set LLVM_CONFIG \
         to the llvm-config of an LLVM {LLVM_MAJOR} that has it."
    )
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn bin_dir(config: &Path) -> Result<PathBuf> {
    let setting = format!("LLVM_CONFIG is {}", config.display());
    let remedy = format!("Set it to the llvm-config of LLVM {LLVM_MAJOR}, or unset it.");
    let output = (Command::new(config).args(["--version", "--bindir"]).output())
        .map_err(|error| anyhow!("{setting}, which cannot be run: {error}. {remedy}"))?;
    let answer = String::from_utf8_lossy(&output.stdout);
    let (version, dir) = (answer.split_once('\n'))
        .filter(|(version, _)| output.status.success() && major(version).is_some())
        .with_context(|| {
            format!("{setting}, which does not answer as llvm-config does. {remedy}")
        })?;
    ensure!(major(version) == Some(LLVM_MAJOR), "{setting}, which is LLVM {version}. {remedy}");
    Ok(dir.trim_end_matches(['\r', '\n']).into())
}

/// The major number of a version such as `22.1.8`.
pub fn major(version: &str) -> Option<u32> {
    version.split_once('.')?.0.parse().ok()
}

/// The plugin's absolute path, because the loader searches for a bare file name elsewhere.
pub fn plugin() -> Result<PathBuf> {
    if let Some(path) = variable("CHORDAL_PLUGIN") {
        ensure!(path.is_file(), "CHORDAL_PLUGIN is {}, which is not a file", path.display());
        return Ok(path::absolute(path)?);
    }
    let name = format!("{}chordal_llvm{}", consts::DLL_PREFIX, consts::DLL_SUFFIX);
    let command = env::current_exe().context("cannot find this command's own path")?;
    let beside = command.with_file_name(&name);
    let installed = command.ancestors().nth(2).map(|prefix| prefix.join("lib/chordal").join(&name));
    [Some(beside.clone()), installed].into_iter().flatten().find(|path| path.is_file()).with_context(|| {
        format!(
            "the LLVM plugin is missing, and `cargo install` does not build it. In a checkout of \
             chordal, with llvm-{LLVM_MAJOR}-dev installed, run:\n\n    \
             cargo build --release -p chordal-llvm\n    \
             cp target/release/{name} {}\n\n\
             Or set CHORDAL_PLUGIN to the path of a plugin that you have.",
            beside.display()
        )
    })
}
