//! The benchmark of groups: what they add to the functions that the plugin dumps, beside what the usual
//! workarounds add. `docs/groups.md` defines the figures.

use anyhow::Result;
use serde::Deserialize;

use super::Subject;
use super::llc::Job;
use super::report::table;
use crate::corpus::{Build, Program};
use crate::workspace;

/// The command line of `cargo xtask bench groups`.
#[derive(clap::Args)]
pub struct Bench {
    #[command(flatten)]
    subject: Subject,
    /// Lay groups over each function this many times.
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Try every choice on this many small functions of each program.
    #[arg(long, default_value_t = 50)]
    small: usize,
}

/// Weighted costs, of which `free` is that without groups. One is missing where that way fails.
#[derive(Deserialize)]
struct Measured {
    free: f64,
    /// With members that have any registers, but only their written form.
    written: f64,
    chosen: f64,
    fixed: Option<f64>,
    hindsight: Option<f64>,
    reserved: Option<f64>,
    free_seconds: f64,
    seconds: f64,
    small_free: f64,
    small_chosen: f64,
    small_best: f64,
    small_cases: f64,
}

impl Bench {
    /// Prints the tables.
    pub fn run(&self) -> Result<()> {
        let (llc, programs) = (self.subject.llc()?, self.subject.selection.programs());
        let folder = workspace::target()?.join("bench");
        let jobs = Job::all(&llc, &self.subject.corpus, &programs, Build::O2, &folder)?;
        let arguments = [self.rounds.to_string(), self.small.to_string()];
        let all = jobs.iter().map(|job| job.measure_dump::<Measured>("groups", &arguments));
        let all = all.collect::<Result<Vec<_>>>()?;

        println!("{}\n\n{}", added(&programs, &all), small(&programs, &all));
        Ok(())
    }
}

fn headings<const N: usize>(names: [&str; N]) -> Vec<String> {
    names.map(String::from).to_vec()
}

impl Measured {
    /// What chordal and each workaround add to `base`.
    fn added(&self, base: f64) -> [f64; 4] {
        let ways = [Some(self.chosen), self.reserved, self.fixed, self.hindsight];
        ways.map(|cost| cost.unwrap_or(f64::INFINITY) - base)
    }

    /// None unless every way adds something: a constraint may by luck steer the allocator to better code.
    fn ratios(&self) -> Option<[f64; 3]> {
        let [all, registers] = [self.free, self.written].map(|base| self.added(base));
        let to_usual = |[own, reserved, fixed, _]: [f64; 4]| own / reserved.min(fixed);
        let is_dearer = all.iter().chain(&registers).all(|&cost| cost > 0.0);
        is_dearer.then(|| [to_usual(all), to_usual(registers), all[0] / all[3]])
    }
}

fn added(programs: &[&Program], all: &[Measured]) -> String {
    let cells = |ratios: Option<[f64; 3]>| {
        [0, 1, 2].map(|at| ratios.map_or("none".into(), |ratios| format!("{:.2}", ratios[at])))
    };
    let rows = programs.iter().zip(all).map(|(program, it)| {
        let costs = it.added(it.free).map(|cost| format!("{cost:.0}"));
        (program.name.to_owned(), [&costs[..], &cells(it.ratios())].concat())
    });
    let ratios: Vec<_> = all.iter().filter_map(Measured::ratios).collect();
    let mean =
        |at: usize| (ratios.iter().map(|it| it[at].ln()).sum::<f64>() / ratios.len() as f64).exp();
    let means = cells((!ratios.is_empty()).then(|| [0, 1, 2].map(mean)));
    let last = ("mean".to_owned(), [&headings([""; 4])[..], &means].concat());
    let names =
        ["chordal", "reserved", "fixed", "hindsight", "/ usual", "registers alone", "/ hindsight"];
    table("added cost", headings(names), rows.chain([last]))
}

fn small(programs: &[&Program], all: &[Measured]) -> String {
    let rows = programs.iter().zip(all).map(|(program, it)| {
        let cells = vec![
            format!("{}", it.small_cases),
            format!("{:.4}", it.small_chosen / it.small_best),
            format!("{:.1}", it.small_chosen - it.small_free),
            format!("{:.1}", it.small_best - it.small_free),
            format!("{:.0}", it.seconds / it.free_seconds),
        ];
        (program.name.to_owned(), cells)
    });
    let names = ["small cases", "cost / best", "added", "added by the best", "time / no groups"];
    table("", headings(names), rows)
}
