//! `chordal check`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::files::{self, Source};
use crate::progress::Progress;
use crate::{parallel, report, stats};

#[derive(clap::Args)]
pub struct Options {
    /// The .ra file that was allocated, or - for standard input
    input: PathBuf,
    /// The allocated code, or - for standard input
    result: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    ensure!(
        !(files::is_standard(&options.input) && files::is_standard(&options.result)),
        "the input and the result cannot both come from standard input"
    );
    let (input, output) = (Source::read(&options.input)?, Source::read(&options.result)?);
    let module = input.module()?;
    ssa_forms(&input, &module)?;
    let results = chordal_text::read_result(&output.text, &module)
        .map_err(|error| report::syntax(&output, error))?;
    let progress = Progress::through_one(&input);
    let parsed = &module.functions;
    let members: Vec<_> = parsed
        .iter()
        .zip(&results)
        .map(|(it, result)| (&it.function, &result.allocation))
        .collect();
    parallel::check(&module.target, &members, |index| progress.step(&parsed[index], parsed.len()))
        .map_err(|(index, violation)| {
            report::violation(&input, &parsed[index], &output, &results[index], &violation)
        })?;
    drop(progress);
    files::print(&format!("{}\n", stats::summary(results.len(), true)))
}

/// Proves the SSA form of each function that the file gives with variables.
pub fn ssa_forms(source: &Source, module: &chordal_text::Module<'_>) -> Result<()> {
    module.functions.iter().try_for_each(|parsed| {
        let Some(original) = &parsed.with_variables else { return Ok(()) };
        chordal_check::check_ssa(&module.target, original, &parsed.function)
            .map_err(|violation| report::own_violation(source, parsed, &violation))
    })
}
