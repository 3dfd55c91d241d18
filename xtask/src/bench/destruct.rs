//! The benchmark of leaving SSA form: coalescing against a copy for every argument, on the functions
//! that the plugin dumps. `docs/destruct.md` defines the figures.

use anyhow::Result;
use serde::Deserialize;

use super::Subject;
use super::llc::Job;
use super::report::Report;
use crate::corpus::Build;
use crate::workspace;

/// The command line of `cargo xtask bench destruct`.
#[derive(clap::Args)]
pub struct Bench {
    #[command(flatten)]
    subject: Subject,
    /// Take each time as the best of this many runs.
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
}

/// Each count is as written, and weighted by frequency.
#[derive(Deserialize)]
struct Measured {
    inserted: [f64; 2],
    kept: [f64; 2],
    splits: [f64; 2],
    seconds: f64,
}

impl Bench {
    /// Prints the tables.
    pub fn run(&self) -> Result<()> {
        let (llc, programs) = (self.subject.llc()?, self.subject.selection.programs());
        let folder = workspace::target()?.join("bench");
        let jobs = Job::all(&llc, &self.subject.corpus, &programs, Build::O2, &folder)?;
        let all = jobs.iter().map(|job| job.measure_dump("destruct", &[self.runs.to_string()]));
        let all = all.collect::<Result<Vec<[Measured; 2]>>>()?;
        let mut report = Report::new(&["naive", "chordal"], &programs);
        report.add("inserted", "", &all, |it| it.inserted[0]);
        report.add("weighted inserted", "", &all, |it| it.inserted[1]);
        report.add("kept", "", &all, |it| it.kept[0]);
        report.add("weighted kept", "", &all, |it| it.kept[1]);
        report.add("splits", "", &all, |it| it.splits[0]);
        report.add("time", "ms", &all, |it| it.seconds * 1e3);
        println!("{report}");
        Ok(())
    }
}
