//! The benchmark of bundles: Hexagon code that is bundled before allocation, with few registers, and
//! with free slots filled or not. `docs/bundles.md` defines the figures.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::llc::{Job, Side};
use super::report::Report;
use super::{Subject, emulated};
use crate::corpus::{Build, Machine, Program};
use crate::process::Run;
use crate::workspace;

const MACHINE: Machine = Machine::Hexagon;

/// Without the late packetizer, a packet is a bundle as allocation left it.
const AS_ALLOCATED: &str = "-disable-packetizer";

/// The command line of `cargo xtask bench bundles`.
#[derive(clap::Args)]
pub struct Bench {
    #[command(flatten)]
    subject: Subject,
    /// How many of the general registers are left.
    #[arg(long, default_value_t = 12, value_parser = clap::value_parser!(u32).range(1..))]
    registers: u32,
}

struct Measured {
    /// By the allocator's own frequencies, for one call of each function.
    estimated: f64,
    /// Beyond those that are executed with all registers.
    added: f64,
    packets: f64,
}

impl Bench {
    /// Prints the tables, and fails unless every build prints what stock's does.
    pub fn run(&self) -> Result<()> {
        let mut programs = self.subject.selection.programs();
        programs.retain(|program| MACHINE.runs(program));
        ensure!(!programs.is_empty(), "none of these programs runs on {}", MACHINE.name());
        let counter = emulated::build_counter()?;
        let all = programs.par_iter().map(|program| self.measure(program, &counter));
        let all = all.collect::<Result<Vec<_>>>()?;
        let mut report = Report::new(&["black box", "chordal"], &programs);
        report.add("added, estimated", "k", &all, |it| it.estimated / 1e3);
        report.add("added, executed", "M", &all, |it| it.added / 1e6);
        report.add("final packets", "M", &all, |it| it.packets / 1e6);
        println!("{report}");
        Ok(())
    }

    fn measure(&self, program: &Program, counter: &Path) -> Result<[Measured; 2]> {
        let folder = workspace::target()?.join("bench/bundles");
        let llc = self.subject.llc()?;
        let stock = Job::all(&llc, &self.subject.corpus, &[program], Build::On(MACHINE), &folder)?;
        let expected = emulated::count(&stock[0], Side::Stock, MACHINE, counter)?.output;
        let packets = |name: &str, options: &[&str]| -> Result<f64> {
            let (llc, folder) = (llc.with("-chordal-prebundle", options), folder.join(name));
            let jobs =
                Job::all(&llc, &self.subject.corpus, &[program], Build::On(MACHINE), &folder)?;
            let counted = emulated::count(&jobs[0], Side::Chordal, MACHINE, counter)?;
            jobs[0].compare([&expected, &counted.output])?;
            Ok(counted.executed.packets as f64)
        };
        packets("all", &[])?;
        let own = packets("all-unpacked", &[AS_ALLOCATED])?;
        let few = format!("-chordal-registers={}", self.registers);
        let side = |name: &str, options: &[&str]| -> Result<Measured> {
            let dumps = tempfile::tempdir()?;
            let dump = format!("-chordal-dump={}", dumps.path().display());
            let unpacked = [options, &[AS_ALLOCATED, &dump]].concat();
            let added = packets(&format!("{name}-unpacked"), &unpacked)? - own;
            Ok(Measured {
                estimated: estimate(dumps.path())?,
                added,
                packets: packets(name, options)?,
            })
        };
        Ok([side("black-box", &[&few, "-chordal-black-box"])?, side("aware", &[&few])?])
    }
}

/// The added bundles of the dump in a folder, which replays with the answers that it records.
fn estimate(folder: &Path) -> Result<f64> {
    let dump = folder.read_dir()?.next().context("the plugin wrote no dump")??.path();
    let mut chordal = workspace::cargo();
    chordal.args(["run", "--quiet", "--package", "chordal-cli", "--", "alloc", "--stats=json"]);
    let stats: serde_json::Value = serde_json::from_str(&chordal.arg(dump).capture()?.stdout)?;
    stats["total"]["added_bundles"]["executed"].as_f64().context("the dump has no bundles")
}
