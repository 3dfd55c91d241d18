//! The benchmark of groups: what they add to the functions that the plugin dumps, beside what the usual
//! workarounds add. `docs/groups.md` defines the figures.

use anyhow::Result;
use serde::Deserialize;

use super::Subject;
use super::llc::Job;
use super::report::{Report, table};
use crate::corpus::Build;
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

        let costs = all.iter().map(|it| {
            let sides = [it.reserved, it.fixed, it.hindsight, Some(it.chosen)];
            sides.map(|cost| [it.free, it.written].map(|base| cost.unwrap_or(f64::INFINITY) - base))
        });
        let costs: Vec<_> = costs.collect();
        let mut report = Report::new(&["reserved", "fixed", "hindsight", "chordal"], &programs);
        report.add("added", "", &costs, |cost| cost[0]);
        report.add("added by the registers", "", &costs, |cost| cost[1]);
        let rows = programs.iter().zip(&all).map(|(program, it)| {
            let cells = vec![
                format!("{}", it.small_cases),
                format!("{:.4}", it.small_chosen / it.small_best),
                format!("{:.1}", it.small_chosen - it.small_free),
                format!("{:.1}", it.small_best - it.small_free),
                format!("{:.1}", it.seconds / it.free_seconds),
            ];
            (program.name.to_owned(), cells)
        });
        let headings =
            ["small cases", "cost / best", "added", "added by the best", "time / no groups"];
        println!("{report}\n\n{}", table("", headings.map(String::from).to_vec(), rows));
        Ok(())
    }
}
