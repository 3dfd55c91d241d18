//! The benchmark under Wasmtime: each program compiled by Cranelift with three allocators.
//!
//! `docs/wasmtime.md` defines the figures.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::report::Report;
use super::times::{in_turn, least};
use crate::corpus::{Build, Corpus, Selection};
use crate::process::Run;
use crate::wasm::Harness;
use crate::{files, packages, workspace};

const SIDES: [&str; 3] = ["fastalloc", "Ion", "chordal"];
const FASTALLOC: usize = 0;
const ION: usize = 1;
const CHORDAL: usize = 2;

/// The command line of `cargo xtask bench wasm`.
#[derive(clap::Args)]
#[group(id = "wasm")]
pub struct Bench {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    corpus: Corpus,
    #[command(flatten)]
    method: super::Method,
    /// A patched harness to measure instead of a fresh build.
    #[arg(long, value_name = "FILE")]
    harness: Option<PathBuf>,
}

impl Bench {
    /// Does what the command line asks.
    pub fn run(&self) -> Result<()> {
        let (programs, method) = (self.selection.programs(), &self.method);
        let modules = self.corpus.modules(&programs, Build::Wasm)?;
        let stock = &Harness::stock()?;
        let patched = &match &self.harness {
            Some(path) => Harness(std::path::absolute(path)?),
            None => Harness::patched("")?,
        };
        let folder = workspace::target()?.join("bench-wasm");
        let jobs = programs.iter().zip(modules).map(|(program, module)| {
            let name = program.name;
            Job { name, module, folder: folder.join(name), stock, patched }
        });
        let jobs: Vec<_> = jobs.collect();
        let mut report = Report::new(&SIDES, &programs);

        if !method.counts {
            let compiled = jobs.iter().map(|job| job.time_compiler(method.runs));
            let compiled = compiled.collect::<Result<Vec<_>>>()?;
            report.add("allocation", "ms", &compiled, |it| it.allocation_seconds * 1e3);
            report.add("compile", "ms", &compiled, |it| it.compile_seconds * 1e3);
            report.add("memory", "MB", &compiled, |it| it.peak_bytes / 1e6);
        }
        if !method.times {
            packages::install(&[packages::COUNT])?;
            let counted = jobs.par_iter().map(Job::count).collect::<Result<Vec<_>>>()?;
            report.add("instructions", "M", &counted, |it| it.instructions / 1e6);
            report.add("accesses", "M", &counted, |it| it.accesses / 1e6);
            report.add("size", "kB", &counted, |it| it.code_bytes / 1e3);
        }
        if !method.counts && !method.times {
            let ran = jobs.iter().map(|job| job.time_code(method.runs, method.scale));
            report.add("run", "ms", &ran.collect::<Result<Vec<_>>>()?, |seconds| seconds * 1e3);
        }
        if method.dump {
            jobs.par_iter().try_for_each(Job::dump)?;
        }
        println!("{report}\n\nThe compiled modules are in {}.", folder.display());
        Ok(())
    }
}

/// What the harness says of one compilation, and its memory as seen from outside.
#[derive(serde::Deserialize)]
struct Compilation {
    allocation_seconds: f64,
    compile_seconds: f64,
    code_bytes: f64,
    #[serde(skip)]
    peak_bytes: f64,
}

/// What the whole process executes in one round of the workload.
struct Counted {
    instructions: f64,
    accesses: f64,
    code_bytes: f64,
    output: String,
}

/// One program to measure.
struct Job<'a> {
    name: &'static str,
    module: PathBuf,
    folder: PathBuf,
    /// This one runs every side's code, so that only that code differs.
    stock: &'a Harness,
    patched: &'a Harness,
}

impl Job<'_> {
    fn path(&self, side: usize, extension: &str) -> PathBuf {
        self.folder.join(SIDES[side]).with_extension(extension)
    }

    /// Compiles the module into the side's file with this extension.
    fn compile(&self, side: usize, extension: &str, arguments: &[&str]) -> Result<Compilation> {
        let harness = if side == CHORDAL { self.patched } else { self.stock };
        let mut command = harness.compile(&self.module);
        command.args(arguments).args((side == FASTALLOC).then_some("--fastalloc"));
        let mut finished = None;
        files::create(&self.path(side, extension), |draft| {
            finished = Some(command.arg("--output").arg(draft).capture()?);
            Ok(())
        })?;
        let finished = finished.expect("the file was made");
        let peak_bytes = finished.peak_bytes as f64;
        Ok(Compilation { peak_bytes, ..serde_json::from_str(&finished.stdout)? })
    }

    fn time_compiler(&self, runs: u32) -> Result<[Compilation; 3]> {
        eprintln!("timing Cranelift on {}", self.name);
        Ok(in_turn(runs, |side| self.compile(side, "cwasm", &[]))?.map(|runs| Compilation {
            allocation_seconds: least(runs.iter().map(|run| run.allocation_seconds)),
            compile_seconds: least(runs.iter().map(|run| run.compile_seconds)),
            peak_bytes: least(runs.iter().map(|run| run.peak_bytes)),
            ..runs[0]
        }))
    }

    /// Runs the modules that timing the compiler left.
    fn time_code(&self, runs: u32, scale: u32) -> Result<[f64; 3]> {
        eprintln!("timing {}", self.name);
        let finished = in_turn(runs, |side| {
            let mut command = Command::new(&self.stock.0);
            command.arg("run").arg(self.path(side, "cwasm")).arg(scale.to_string()).capture()
        })?;
        for (side, runs) in finished.iter().enumerate() {
            runs.iter()
                .try_for_each(|run| self.compare(side, &run.stdout, &finished[ION][0].stdout))?;
        }
        Ok(finished.map(|runs| least(runs.iter().map(|run| run.seconds))))
    }

    fn count(&self) -> Result<[Counted; 3]> {
        eprintln!("counting {}", self.name);
        let sides = [self.count_side(FASTALLOC)?, self.count_side(ION)?, self.count_side(CHORDAL)?];
        for (side, counted) in sides.iter().enumerate() {
            self.compare(side, &counted.output, &sides[ION].output)?;
        }
        Ok(sides)
    }

    /// Code that has not changed is not run again.
    fn count_side(&self, side: usize) -> Result<Counted> {
        // Valgrind lacks AVX-512, and a fixed level makes the counts the same on every machine.
        let level = ["--target", "x86_64-unknown-linux-gnu", "--enable", "x86-64-v3"];
        let level = if cfg!(target_arch = "x86_64") { &level[..] } else { &[] };
        let [compiled, profile, output] =
            ["counted", "cachegrind", "out"].map(|it| self.path(side, it));
        let code_bytes = self.compile(side, "counted", level)?.code_bytes;
        files::cached(&profile, files::digest([&compiled, &self.stock.0])?, |draft| {
            let mut valgrind = super::counts::cachegrind(draft)?;
            let finished = valgrind.arg(&self.stock.0).arg("run").arg(&compiled).capture()?;
            files::write(&output, &finished.stdout)
        })?;
        let [instructions, reads, writes] = totals(&profile, ["Ir", "Dr", "Dw"])?;
        let output = fs::read_to_string(output)?;
        Ok(Counted { instructions, accesses: reads + writes, code_bytes, output })
    }

    fn compare(&self, side: usize, output: &str, due: &str) -> Result<()> {
        let (name, side) = (self.name, SIDES[side]);
        ensure!(!due.is_empty(), "{name} prints nothing");
        ensure!(output == due, "with {side}, {name} prints\n{output}\nand with Ion\n{due}");
        Ok(())
    }

    fn dump(&self) -> Result<()> {
        let folder = self.folder.join("dump");
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        self.patched.compile(&self.module).env("CHORDAL_DUMP", folder).capture().map(drop)
    }
}

/// The totals of some events in a profile of cachegrind's.
fn totals<const N: usize>(profile: &Path, events: [&str; N]) -> Result<[f64; N]> {
    let text = fs::read_to_string(profile)?;
    let words = |key| {
        text.lines().filter_map(move |it| it.strip_prefix(key)).flat_map(str::split_whitespace)
    };
    let mut totals = [0.0; N];
    for (total, event) in totals.iter_mut().zip(events) {
        let found = words("events:").zip(words("summary:")).find(|it| it.0 == event);
        *total =
            found.with_context(|| format!("{} lacks {event}", profile.display()))?.1.parse()?;
    }
    Ok(totals)
}
