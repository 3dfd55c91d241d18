//! Random programs, built through `chordal cc` and compared with their stock builds.
//!
//! The reference is built at -O0, which is quickest. Only if that prints something else is the stock
//! compiler asked again with the very same flags, to tell a fault of ours from one of LLVM's.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::recipe::{Recipe, Source};
use super::tangle;
use crate::corpus::Machine;
use crate::process::Run;
use crate::{files, packages, workspace};

const PROGRAM_SECONDS: &str = "20";
const COMPILER_SECONDS: &str = "300";
const VERIFIER: [&str; 2] = ["-mllvm", "-verify-machineinstrs"];

enum Verdict {
    Passed,
    Skipped,
    BothFailed,
    Failed,
}

/// Takes seeds from `first` on, until `count` programs have been compared.
pub fn compare(source: Source, first: u64, count: usize) -> Result<()> {
    packages::install(&[packages::LLVM, packages::EMULATE, packages::FUZZ])?;
    workspace::cargo().args(["build", "--workspace", "--exclude", "xtask"]).run()?;
    let target = workspace::target()?;
    let tools = Tools::new(&target, source)?;
    let (mut next, mut passed, mut failed) = (first, 0, 0);
    while passed + failed < count {
        let seeds = next..next + (count - passed - failed).min(250) as u64;
        next = seeds.end;
        for verdict in seeds
            .into_par_iter()
            .map(|seed| tools.judge(Recipe::of(source, seed)))
            .collect::<Result<Vec<_>>>()?
        {
            passed += usize::from(matches!(verdict, Verdict::Passed));
            failed += usize::from(matches!(verdict, Verdict::Failed));
        }
        let skipped = (next - first) as usize - passed - failed;
        println!(
            "seeds {first} to {}: {passed} passed, {failed} failed, {skipped} skipped",
            next - 1
        );
        ensure!(skipped < 20 + passed + failed, "most of the stock builds do not run");
    }
    ensure!(
        failed == 0,
        "{failed} of {count} programs failed; they are in {}",
        tools.kept.display()
    );
    Ok(())
}

struct Tools {
    chordal: PathBuf,
    /// Where failing cases stay.
    kept: PathBuf,
    /// What stands in for a C library on Hexagon.
    runtime: PathBuf,
}

impl Tools {
    fn new(target: &Path, source: Source) -> Result<Self> {
        let kept = target.join("fuzz").join(source.plural());
        let (source, runtime) = ("bench/freestanding/runtime.c", target.join("fuzz/runtime.o"));
        files::cached(&runtime, files::digest([source])?, |output| {
            let mut clang = Command::new("clang-22");
            clang
                .args(Machine::Hexagon.clang_flags())
                .args(["-O1", "-c", source, "-o"])
                .arg(output)
                .run()
        })?;
        fs::create_dir_all(&kept)?;
        Ok(Self { chordal: target.join("debug/chordal"), kept, runtime })
    }

    fn judge(&self, recipe: Recipe) -> Result<Verdict> {
        let folder = self.kept.join(recipe.seed.to_string());
        fs::create_dir_all(&folder)?;
        let text = match recipe.source {
            // It leaves a file of its own in the current folder.
            Source::Csmith => {
                Command::new("csmith").args(&recipe.shape).current_dir(&folder).capture()?.stdout
            }
            Source::Tangle => tangle::write(recipe.seed),
        };
        fs::write(folder.join(recipe.source.language().0), text)?;
        let case = Case { tools: self, recipe, folder };
        let verdict = case.judge()?;
        if matches!(verdict, Verdict::Passed | Verdict::Skipped) {
            fs::remove_dir_all(&case.folder)?;
        }
        Ok(verdict)
    }
}

struct Case<'a> {
    tools: &'a Tools,
    recipe: Recipe,
    folder: PathBuf,
}

impl Case<'_> {
    fn judge(&self) -> Result<Verdict> {
        let stock =
            |flags: &[&str]| self.build(limited(COMPILER_SECONDS, "clang-22").args(flags), "stock");
        let Ok(expected) = self.run(&stock(&["-O0", "-DREFERENCE"])?) else {
            return Ok(Verdict::Skipped);
        };
        let with_chordal = |verifier: &[&str]| {
            let mut command = limited(COMPILER_SECONDS, &self.tools.chordal);
            command.arg("cc").args(&self.recipe.flags).args(&self.recipe.options).args(verifier);
            (self.build(&mut command, "chordal"), command)
        };
        let (mut built, mut chordal) = with_chordal(&VERIFIER);
        // Some of LLVM's own passes displease its verifier. The program is then judged without that.
        if built.is_err() && stock(&[&self.recipe.flags[..], &VERIFIER].concat()).is_err() {
            println!("not verified, as the stock build is not either: {}", self.recipe);
            (built, chordal) = with_chordal(&[]);
        }
        let printed = built.and_then(|it| self.run(&it));
        if printed.as_ref().is_ok_and(|printed| *printed == expected) {
            return Ok(Verdict::Passed);
        }
        let peer = stock(&self.recipe.flags).and_then(|program| self.run(&program));
        let is_ours = peer.as_ref().is_ok_and(|peer| *peer == expected);
        let [ours, theirs] =
            [printed, peer].map(|it| it.unwrap_or_else(|error| format!("{error:#}")));
        let path = self.folder.join("failure.txt");
        let report =
            format!("{chordal:?}\n\nreference: {expected}\nstock: {theirs}\nchordal: {ours}\n");
        files::write(&path, &report)?;
        let what = if is_ours { "FAILED" } else { "skipped, as the stock build fails too" };
        println!("{what}: {}; see {}", self.recipe, path.display());
        Ok(if is_ours { Verdict::Failed } else { Verdict::BothFailed })
    }

    fn build(&self, compiler: &mut Command, name: &str) -> Result<PathBuf> {
        let (program, machine) = (self.folder.join(name), self.recipe.machine);
        compiler.args(machine.map_or(&[][..], Machine::clang_flags));
        let (file, flags) = self.recipe.source.language();
        compiler
            .args(["-w", "-fno-crash-diagnostics", "-Ifuzz/include"])
            .args(flags)
            .arg(self.folder.join(file));
        if machine == Some(Machine::Hexagon) {
            let object = program.with_extension("o");
            compiler.arg("-c").arg("-o").arg(&object).capture()?;
            Command::new("ld.lld-22")
                .args([&object, &self.tools.runtime])
                .arg("-o")
                .arg(&program)
                .capture()?;
        } else {
            compiler
                .args(machine.map(|_| "-static"))
                .args(["-fuse-ld=lld", "-o"])
                .arg(&program)
                .capture()?;
        }
        Ok(program)
    }

    fn run(&self, program: &Path) -> Result<String> {
        // By processor time, so that a busy machine fails no more programs.
        let mut command = Command::new("prlimit");
        command.args([&format!("--cpu={PROGRAM_SECONDS}"), "--core=0"]);
        if let Some((qemu, options)) = self.recipe.machine.map(Machine::qemu) {
            command.arg(qemu).args(options);
        }
        Ok(command.arg(program).capture().context("it does not run to its end")?.stdout)
    }
}

fn limited(seconds: &str, program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new("timeout");
    command.arg(seconds).arg(program);
    command
}
