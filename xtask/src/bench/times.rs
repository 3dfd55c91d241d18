//! Processor times. The sides take turns, one process at a time, and each keeps its best run.

use anyhow::{Context, Result};

use super::llc::{Job, SIDES, isolated};
use super::passes::{self, Pass};
use crate::files;
use crate::process::Run;

/// What one side's compilation takes.
pub struct Compilation {
    pub allocation_seconds: f64,
    pub seconds: f64,
    pub peak_bytes: u64,
}

/// Times llc on both sides, and leaves the passes that were charged in `SIDE.passes`.
pub fn compile(job: &Job, runs: u32) -> Result<[Compilation; 2]> {
    eprintln!("timing llc on {}", job.program.name);
    let llc = |side, arguments: &[&str]| {
        job.llc(side).args(["-filetype=obj", "-o", "/dev/null"]).args(arguments).capture()
    };
    let whole: [_; 2] = in_turn(runs, |index| llc(SIDES[index], &[]))?;
    let timed: [_; 2] = in_turn(runs, |index| {
        passes::parse(&llc(SIDES[index], &[passes::LIST, passes::TIME])?.stderr)
    })?;

    let summarise = |index: usize| -> Result<Compilation> {
        let charged = timed[index].iter().map(|run| passes::allocation(run, &timed[1 - index][0]));
        let charged = charged.collect::<Result<Vec<_>>>()?;
        let total = |passes: &[Pass]| passes.iter().map(|pass| pass.seconds).sum::<f64>();
        let best =
            charged.iter().min_by(|a, b| total(a).total_cmp(&total(b))).context("no runs")?;
        let lines =
            best.iter().map(|pass| format!("{:8.1} ms  {}\n", pass.seconds * 1e3, pass.name));
        files::write(&job.path(SIDES[index], "passes"), &lines.collect::<String>())?;
        Ok(Compilation {
            allocation_seconds: total(best),
            seconds: least(whole[index].iter().map(|run| run.seconds)),
            peak_bytes: whole[index].iter().map(|run| run.peak_bytes).min().context("no runs")?,
        })
    };
    Ok([summarise(0)?, summarise(1)?])
}

/// Links the object files that counting left, and times `scale` rounds of the workload, in seconds.
pub fn run(job: &Job, runs: u32, scale: u32) -> Result<[f64; 2]> {
    eprintln!("timing {}", job.program.name);
    for side in SIDES {
        job.link(&job.path(side, "o"), &job.path(side, ""))?;
    }
    let finished = in_turn(runs, |index| {
        isolated(&job.path(SIDES[index], "")).arg(scale.to_string()).capture()
    })?;
    for (stock, chordal) in finished[0].iter().zip(&finished[1]) {
        job.compare([&stock.stdout, &chordal.stdout])?;
    }
    Ok(finished.map(|side| least(side.iter().map(|run| run.seconds))))
}

/// Alternates between the sides, so that a slow spell of the machine falls on both.
pub fn in_turn<T, const SIDES: usize>(
    runs: u32,
    run: impl Fn(usize) -> Result<T>,
) -> Result<[Vec<T>; SIDES]> {
    let mut results = [const { Vec::new() }; SIDES];
    for _ in 0..runs {
        for (index, side) in results.iter_mut().enumerate() {
            side.push(run(index)?);
        }
    }
    Ok(results)
}

/// The best of some times.
pub fn least(seconds: impl Iterator<Item = f64>) -> f64 {
    seconds.fold(f64::INFINITY, f64::min)
}
