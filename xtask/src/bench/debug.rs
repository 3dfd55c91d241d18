//! The benchmark of debug info: in how much of their scopes variables have locations. It also checks
//! that `-g` changes no code.

use std::process::Command;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::Subject;
use super::llc::{Job, Side, on_both};
use super::report::Report;
use crate::corpus::Build;
use crate::process::Run;
use crate::{files, workspace};

/// From `llvm-dwarfdump --statistics`.
#[derive(Deserialize)]
struct Statistics {
    #[serde(rename = "sum_all_variables(#bytes in parent scope)")]
    scope: f64,
    #[serde(rename = "sum_all_variables(#bytes in parent scope covered by DW_AT_location)")]
    covered: f64,
    #[serde(rename = "#source variables with location")]
    located: f64,
}

pub fn measure(subject: &Subject) -> Result<()> {
    let (llc, programs) = (subject.llc()?, subject.selection.programs());
    let folder = workspace::target()?.join("bench/debug");
    let jobs = Job::all(&llc, &subject.corpus, &programs, Build::Debug, &folder)?;
    let all = jobs.iter().map(|job| on_both(|side| statistics(job, side)));
    let all = all.collect::<Result<Vec<_>>>()?;
    let mut report = Report::new(&["stock", "chordal"], &programs);
    report.add("coverage", "%", &all, |it| it.covered / it.scope * 100.0);
    report.add("variables with a location", "", &all, |it| it.located);
    println!("{report}");
    jobs.iter().try_for_each(has_the_same_code)
}

fn statistics(job: &Job, side: Side) -> Result<Statistics> {
    let (object, executable) = (job.path(side, "o"), job.path(side, ""));
    job.compile(side, &["-filetype=obj"], &object)?;
    job.link(&object, &executable)?;
    let text = Command::new("llvm-dwarfdump-22").arg("--statistics").arg(executable).capture()?;
    Ok(serde_json::from_str(&text.stdout)?)
}

/// Compiles the very same module without its debug info, so that the optimiser plays no part.
fn has_the_same_code(job: &Job) -> Result<()> {
    let [module, object] = ["stripped.bc", "stripped.o"].map(|name| job.folder.join(name));
    Command::new("opt-22").arg("-strip-debug").arg(&job.module).arg("-o").arg(&module).run()?;
    let stripped = Job { module, folder: job.folder.clone(), ..*job };
    stripped.compile(Side::Chordal, &["-filetype=obj"], &object)?;
    let [with, without] = [job.path(Side::Chordal, "o"), object].map(|object| {
        let text = object.with_extension("text");
        Command::new("llvm-objcopy-22")
            .args(["-O", "binary", "-j", ".text"])
            .args([&object, &text])
            .run()?;
        files::digest([text])
    });
    ensure!(
        with? == without?,
        "-g changes the code of {}; see {}",
        job.program.name,
        job.folder.display()
    );
    Ok(())
}
