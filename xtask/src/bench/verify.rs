//! Checks that the programs pass every verifier and behave as their stock builds do.

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::llc::{Job, Llc, Side, isolated, on_both};
use crate::corpus::{Build, Corpus, Program};
use crate::process::Run;
use crate::workspace;

/// Tries each program at -O0 and -O2, and reports every failure.
pub fn verify(llc: &Llc, corpus: &Corpus, programs: &[&Program]) -> Result<()> {
    let folder = workspace::target()?.join("verify");
    let mut jobs = Job::all(llc, corpus, programs, Build::O0, &folder.join("O0"))?;
    jobs.extend(Job::all(llc, corpus, programs, Build::O2, &folder.join("O2"))?);
    let fails = |job: &&Job| {
        let result = check(job);
        let verdict =
            result.as_ref().map_or_else(|error| format!("FAILED: {error:#}"), |()| "ok".into());
        println!("{} {} ... {verdict}", job.program.name, job.build.level());
        result.is_err()
    };
    let failed = jobs.par_iter().filter(fails).count();
    ensure!(failed == 0, "{failed} of {} builds failed", jobs.len());
    Ok(())
}

fn check(job: &Job) -> Result<()> {
    let [stock, chordal] = on_both(|side| {
        let mut arguments = vec!["-filetype=obj"];
        if side == Side::Chordal {
            arguments.extend(["-chordal-check", "-verify-machineinstrs"]);
        }
        let (object, executable) = (job.path(side, "o"), job.path(side, ""));
        job.compile(side, &arguments, &object)?;
        job.link(&object, &executable)?;
        Ok(isolated(&executable).capture()?.stdout)
    })?;
    job.compare([&stock, &chordal])
}
