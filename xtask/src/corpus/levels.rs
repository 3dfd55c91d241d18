//! A program as the modules that reach code generation, at each level of link-time optimisation.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::{Build, Corpus, Program};
use crate::process::Run;
use crate::{files, packages};

/// How much of a program code generation sees at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Level {
    /// Each source file by itself.
    File,
    /// Each source file, after ThinLTO has imported what it inlines.
    Thin,
    /// All files joined, but neither optimised together nor made internal, as in the main benchmark.
    Joined,
    /// All files, after full LTO.
    Full,
}

/// A program's source files, and how to compile them.
#[derive(Hash)]
pub struct Sources {
    pub name: &'static str,
    pub driver: &'static str,
    flags: Vec<String>,
    files: Vec<PathBuf>,
    /// Of the compiler and of our own files.
    version: (String, u64),
    folder: PathBuf,
}

/// The name of the program in `bench/interpreter`.
pub const INTERPRETER: &str = "interpreter";

impl Corpus {
    /// The sources of a program, or with `None` of the interpreter.
    pub fn sources(&self, program: Option<&Program>) -> Result<Sources> {
        let builder = self.builder(Build::O2)?;
        let name = program.map_or(INTERPRETER, |program| program.name);
        let (flags, files, own) = match program {
            Some(program) => {
                let root = builder.source_root(program)?;
                let files = [program.sources(&root)?, vec![program.workload()]].concat();
                (builder.flags(program, &root), files, "bench/workloads")
            }
            // A plan for several modules promotes only globals that no shared library can name.
            None => {
                let flags = ["-O2", "-fvisibility=hidden"].map(String::from).into();
                (flags, files::matching("bench/interpreter".as_ref(), "*.c")?, "bench/interpreter")
            }
        };
        let own = files::digest(files::matching(own.as_ref(), "*")?)?;
        let (driver, folder) =
            (program.map_or("clang-22", Program::driver), builder.folder.join(name));
        Ok(Sources { name, driver, flags, files, version: (builder.clang_version, own), folder })
    }
}

impl Sources {
    /// The optimised bitcode of each module. A profile is that of the very run that is measured.
    pub fn modules(&self, level: Level, profiled: bool) -> Result<Vec<PathBuf>> {
        let folder =
            self.folder.join(format!("{level:?}{}", if profiled { "-profiled" } else { "" }));
        let profile = profiled.then(|| self.profile()).transpose()?;
        files::cached(&folder.with_extension("done"), self, |done| {
            eprintln!("building {}", folder.display());
            if folder.exists() {
                fs::remove_dir_all(&folder)?;
            }
            fs::create_dir_all(&folder)?;
            self.build(level, profile.as_deref(), &folder)?;
            Ok(fs::write(done, "")?)
        })?;
        files::matching(&folder, "*.precodegen.bc")
    }

    fn build(&self, level: Level, profile: Option<&Path>, folder: &Path) -> Result<()> {
        let (mode, extension) = match level {
            Level::File => ("-emit-llvm", "precodegen.bc"),
            Level::Joined => ("-emit-llvm", "bc"),
            Level::Thin => ("-flto=thin", "o"),
            Level::Full => ("-flto", "o"),
        };
        let mut objects = Vec::new();
        for (index, source) in self.files.iter().enumerate() {
            objects.push(folder.join(format!("{index}.{extension}")));
            let mut clang = self.clang(&[mode, "-c"], &objects[index]);
            clang.args(profile.map(|path| format!("-fprofile-use={}", path.display())));
            clang.arg(source).capture()?;
        }
        match level {
            Level::File => Ok(()),
            Level::Joined => super::join(&objects, &folder.join("all.precodegen.bc")),
            Level::Thin | Level::Full => {
                let flags = [mode, "-fuse-ld=lld", "-Wl,--save-temps=precodegen", "-lm"];
                self.clang(&flags, &folder.join("stock")).args(objects).capture().map(drop)
            }
        }
    }

    fn profile(&self) -> Result<PathBuf> {
        let path = self.folder.join("profile");
        files::cached(&path, self, |output| {
            packages::install(&[packages::PROFILE])?;
            let (program, raw) = (output.with_extension("exe"), output.with_extension("raw"));
            self.clang(&["-fprofile-generate", "-lm"], &program).args(&self.files).capture()?;
            Command::new(program).env("LLVM_PROFILE_FILE", &raw).capture()?;
            Command::new("llvm-profdata-22").args(["merge", "-o"]).args([output, &raw]).run()
        })?;
        Ok(path)
    }

    fn clang(&self, flags: &[&str], output: &Path) -> Command {
        let mut clang = Command::new(self.driver);
        clang.args(&self.flags).args(flags).arg("-o").arg(output);
        clang
    }
}
