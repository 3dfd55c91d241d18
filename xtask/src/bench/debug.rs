//! The benchmark of debug info: in how much of their scopes variables have locations. It also checks
//! that `-g` changes no code.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::Subject;
use super::llc::{Job, Side, on_both};
use super::report::Report;
use crate::corpus::Build;
use crate::process::Run;
use crate::workspace;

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
    let executable = job.path(side, "");
    job.link(&compile(job, side)?, &executable)?;
    let text = Command::new("llvm-dwarfdump-22").arg("--statistics").arg(executable).capture()?;
    Ok(serde_json::from_str(&text.stdout)?)
}

/// Compiles the very same module without its debug info. Some of LLVM's passes ahead of allocation heed
/// that too, so only a function that stock LLVM compiles the same either way must be the same.
fn has_the_same_code(job: &Job) -> Result<()> {
    let module = job.folder.join("stripped.bc");
    Command::new("opt-22").arg("-strip-debug").arg(&job.module).arg("-o").arg(&module).run()?;
    let stripped = Job { module, folder: job.folder.join("stripped"), ..*job };
    let [stock, chordal] = on_both(|side| {
        let without = functions(&compile(&stripped, side)?)?;
        let mut changed = functions(&job.path(side, "o"))?;
        changed.retain(|name, code| without.get(name) != Some(code));
        Ok(changed)
    })?;
    let name = job.program.name;
    println!(
        "{name}: -g changes {} functions under stock LLVM, {} under chordal",
        stock.len(),
        chordal.len()
    );
    let ours: Vec<_> = chordal.keys().filter(|function| !stock.contains_key(*function)).collect();
    ensure!(
        ours.is_empty(),
        "-g changes {ours:?} under chordal alone; see {}",
        job.folder.display()
    );
    Ok(())
}

/// With a section for each function, so that none has another's address in its code.
fn compile(job: &Job, side: Side) -> Result<PathBuf> {
    let object = job.path(side, "o");
    job.compile(side, &["-filetype=obj", "-function-sections"], &object).map(|()| object)
}

/// The disassembly of each section, by its name.
fn functions(object: &Path) -> Result<BTreeMap<String, String>> {
    let text = Command::new("llvm-objdump-22").arg("-d").arg(object).capture()?.stdout;
    let sections = text.split("Disassembly of section ").filter_map(|it| it.split_once(":\n"));
    Ok(sections.map(|(name, code)| (name.into(), code.trim().into())).collect())
}
