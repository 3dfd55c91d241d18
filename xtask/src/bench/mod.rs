//! The benchmark under LLVM: each program compiled by llc with its own allocator and with ours.
//!
//! `docs/benchmark.md` defines the figures.

mod assembly;
mod bundles;
mod calls;
mod counts;
mod debug;
mod destruct;
mod emulated;
mod groups;
mod growth;
mod llc;
mod passes;
mod report;
mod times;
mod verify;
mod wasm;

use std::path::PathBuf;

use anyhow::Result;
use rayon::prelude::*;

use crate::corpus::{Build, Corpus, Level, Selection};
use crate::{packages, workspace};
pub use emulated::measure as emulate;
use llc::Job;
pub use llc::Llc;
use report::Report;
pub use verify::verify;

/// The command line of `cargo xtask bench`.
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Bench {
    #[command(subcommand)]
    other: Option<Other>,
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    method: Method,
}

/// What is measured, and how often.
#[derive(clap::Args)]
struct Method {
    /// Only count: executed code and its size. The results repeat exactly.
    #[arg(long, conflicts_with = "times")]
    counts: bool,
    /// Only time the compiler.
    #[arg(long)]
    times: bool,
    /// Compile at -O0, where stock is LLVM's fast allocator.
    #[arg(long, requires = "times", conflicts_with = "profile")]
    o0: bool,
    /// Leave chordal's input for each program in the folder PROGRAM/dump among the results.
    #[arg(long, conflicts_with = "times")]
    dump: bool,
    /// Compile both sides with one profile, which is that of the measured run.
    #[arg(long)]
    profile: bool,
    /// Take each time as the best of this many runs; that of llc's code, of seven times as many.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Rounds of each workload in a timed run.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    scale: u32,
}

#[derive(clap::Subcommand)]
enum Other {
    /// Compile at -O0 and -O2 with every check on, and compare the programs' output with stock's.
    Verify(Subject),
    /// Build for another machine with every check on, run under QEMU, and count what is executed.
    On(emulated::Bench),
    /// Measure allocation across calls at each level of link-time optimisation, beside -enable-ipra.
    Calls(calls::Bench),
    /// Measure chordal under Wasmtime, beside regalloc2's two allocators.
    Wasm(wasm::Bench),
    /// Measure free slots on Hexagon, beside bundles that are black boxes.
    Bundles(bundles::Bench),
    /// Measure leaving SSA form, beside a copy for every argument.
    Destruct(destruct::Bench),
    /// Measure what groups cost, beside fixed and reserved registers.
    Groups(groups::Bench),
    /// Measure how much of their scope variables have locations in, beside stock LLVM.
    Debug(Subject),
    /// Measure how time and memory grow with inputs that are hard on allocators.
    Growth(growth::Bench),
}

/// What is compiled, and with what.
#[derive(clap::Args)]
struct Subject {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    corpus: Corpus,
    /// A plugin to load instead of a fresh release build.
    #[arg(long, value_name = "FILE")]
    plugin: Option<PathBuf>,
    /// Further arguments for llc, on chordal's side only.
    #[arg(last = true, value_name = "LLC_ARGS")]
    arguments: Vec<String>,
}

impl Subject {
    fn llc(&self) -> Result<Llc> {
        Llc::load(self.plugin.as_deref(), &self.arguments)
    }
}

impl Bench {
    /// Does what the command line asks.
    pub fn run(&self) -> Result<()> {
        match &self.other {
            Some(Other::Verify(subject)) => {
                verify(&subject.llc()?, &subject.corpus, &subject.selection.programs())
            }
            Some(Other::On(bench)) => bench.run(),
            Some(Other::Calls(bench)) => bench.run(),
            Some(Other::Wasm(bench)) => bench.run(),
            Some(Other::Bundles(bench)) => bench.run(),
            Some(Other::Destruct(bench)) => bench.run(),
            Some(Other::Groups(bench)) => bench.run(),
            Some(Other::Debug(subject)) => debug::measure(subject),
            Some(Other::Growth(bench)) => bench.run(),
            None => self.measure(),
        }
    }

    fn measure(&self) -> Result<()> {
        let llc = self.subject.llc()?;
        let programs = self.subject.selection.programs();
        let (corpus, profiled) = (&self.subject.corpus, self.method.profile);
        let folder = workspace::target()?.join(if profiled { "bench/profile" } else { "bench" });
        let build = if self.method.o0 { Build::O0 } else { Build::O2 };
        let mut jobs = Job::all(&llc, corpus, &programs, build, &folder)?;
        if profiled {
            jobs.par_iter_mut().try_for_each(|job| {
                let sources = corpus.sources(Some(job.program))?;
                sources.modules(Level::Joined, true).map(|mut only| job.module = only.remove(0))
            })?;
        }
        let sides = llc::SIDES.map(llc::Side::name);
        let mut report = Report::new(&sides, &programs);

        // First, while this process is small: a child's peak memory is never less than ours.
        if !self.method.counts {
            let compiled = jobs.iter().map(|job| times::compile(job, self.method.runs));
            let compiled = compiled.collect::<Result<Vec<_>>>()?;
            report.add("allocation", "ms", &compiled, |it| it.allocation_seconds * 1e3);
            report.add("llc", "ms", &compiled, |it| it.seconds * 1e3);
            report.add("memory", "MB", &compiled, |it| it.peak_bytes as f64 / 1e6);
        }
        if !self.method.times {
            packages::install(&[packages::COUNT])?;
            let counted = jobs.par_iter().map(|job| counts::measure(job, self.method.dump));
            let counted = counted.collect::<Result<Vec<_>>>()?;
            for (name, count) in assembly::Counts::COLUMNS {
                report.add(name, "M", &counted, |it| count(&it.executed) as f64 / 1e6);
            }
            report.add("size", "kB", &counted, |it| it.code_bytes as f64 / 1e3);
        }
        if !self.method.counts && !self.method.times {
            let ran = jobs.iter().map(|job| times::run(job, self.method.runs, self.method.scale));
            report.add("run", "ms", &ran.collect::<Result<Vec<_>>>()?, |seconds| seconds * 1e3);
        }
        println!("{report}\n\nDetails are in {}.", folder.display());
        Ok(())
    }
}
