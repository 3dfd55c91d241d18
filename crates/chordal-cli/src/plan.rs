//! `chordal plan`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use chordal::plan::Plan;

use crate::files::{self, Source};
use crate::report;

#[derive(clap::Args)]
pub struct Options {
    /// The files that -chordal-summary wrote, or folders whose .summary files are all meant
    #[arg(required = true, value_name = "SUMMARY")]
    summaries: Vec<PathBuf>,
    /// Write the plan here instead of to standard output
    #[arg(short, long, value_name = "OUT", default_value = "-", hide_default_value = true)]
    output: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    let mut summaries = Vec::new();
    for given in &options.summaries {
        for path in if given.is_dir() { summaries_in(given)? } else { vec![given.clone()] } {
            files::protect(&path, &options.output)?;
            let source = Source::read(&path)?;
            let summary = chordal_text::read_summary(&source.text);
            summaries.push(summary.map_err(|error| report::syntax(&source, error))?);
        }
    }
    // Objects bear the mark of their plan's text, so the order of the arguments must not change it.
    summaries.sort_by(|a, b| (a.fingerprint, &a.name).cmp(&(b.fingerprint, &b.name)));
    files::write(&options.output, &chordal_text::write_plan(&Plan::new(&summaries)?, &summaries))
}

fn summaries_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let list = || folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>();
    let mut paths = list().with_context(|| format!("cannot read {}", folder.display()))?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "summary"));
    paths.sort();
    ensure!(!paths.is_empty(), "{} has no .summary file", folder.display());
    Ok(paths)
}
