//! Processor times. The sides take turns, one process at a time, and each keeps its best run.

use std::process::Command;

use anyhow::{Context, Result};

use super::llc::{Job, SIDES, isolated};
use super::passes::{self, Pass};
use crate::files;
use crate::process::{Finished, Run};

/// What one side's compilation takes.
pub struct Compilation {
    pub allocation_seconds: f64,
    pub seconds: f64,
    pub peak_bytes: u64,
}

/// Times llc on both sides, and leaves the passes that were charged in `SIDE.passes`.
pub fn compile(job: &Job, runs: u32) -> Result<[Compilation; 2]> {
    eprintln!("timing llc on {}", job.program.name);
    let whole: [_; 2] = in_turn(runs, |index| discarding(job.llc(SIDES[index])))?;
    let timed: [_; 2] = in_turn(runs, |index| Ok(by_pass(job.llc(SIDES[index]))?.0))?;

    let summarise = |index: usize| -> Result<Compilation> {
        let best = best_allocation(&timed[index], &timed[1 - index][0])?;
        files::write(&job.path(SIDES[index], "passes"), &passes::listing(&best))?;
        Ok(Compilation {
            allocation_seconds: passes::total(&best),
            seconds: least(whole[index].iter().map(|run| run.seconds)),
            peak_bytes: whole[index].iter().map(|run| run.peak_bytes).min().context("no runs")?,
        })
    };
    Ok([summarise(0)?, summarise(1)?])
}

/// Has `llc` make an object file, and throws that away.
fn discarding(mut llc: Command) -> Result<Finished> {
    llc.args(["-filetype=obj", "-o", "/dev/null"]).capture()
}

/// The same, for the time of each pass and the peak memory.
pub fn by_pass(mut llc: Command) -> Result<(Vec<Pass>, u64)> {
    llc.args([passes::LIST, passes::TIME]);
    let run = discarding(llc)?;
    Ok((passes::parse(&run.stderr)?, run.peak_bytes))
}

/// The passes that count as allocation, from the one of a side's `runs` where they took least.
pub fn best_allocation(runs: &[Vec<Pass>], other: &[Pass]) -> Result<Vec<Pass>> {
    let charged = runs.iter().map(|run| passes::allocation(run, other));
    let charged = charged.collect::<Result<Vec<_>>>()?.into_iter();
    charged.min_by(|a, b| passes::total(a).total_cmp(&passes::total(b))).context("no runs")
}

/// Links the object files that counting left, and times `scale` rounds of the workload, in seconds.
pub fn run(job: &Job, runs: u32, scale: u32) -> Result<[f64; 2]> {
    eprintln!("timing {}", job.program.name);
    for side in SIDES {
        job.link(&job.path(side, "o"), &job.path(side, ""))?;
    }
    // The sides differ by less than the machine's noise, which only some short runs escape.
    let finished = in_turn(7 * runs, |index| {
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
