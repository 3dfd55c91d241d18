//! `chordal explain`: one page that shows each function's allocation, and the reasons for it.
//!
//! The page has no script and loads nothing. Opening a function, selecting a line and following a
//! link are the browser's own `details`, focus and fragments, and every name passes through the
//! escaping of the templates.

mod graph;
mod lanes;
mod listing;
mod page;
mod sources;
mod subject;
mod words;

use std::num::NonZero;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use chordal::module::{Module, Worker};

use crate::files::{self, Source};
use crate::progress::Progress;
use crate::report;
use sources::Sources;
use subject::Subject;

#[derive(clap::Args)]
pub struct Options {
    /// The .ra files, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Show only the functions of this name; may be given several times
    #[arg(long = "function", value_name = "NAME")]
    functions: Vec<String>,
    /// Show the N costliest functions, and only list the others
    #[arg(long, value_name = "N", default_value = "200")]
    top: NonZero<usize>,
    /// Quote source lines from the files under this folder, and from no others
    #[arg(long, value_name = "DIR", default_value = ".")]
    sources: PathBuf,
    /// The page to write, or - for standard output
    #[arg(short, long, value_name = "PAGE")]
    output: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    let mut progress = Progress::through(&options.files);
    let (mut sources, mut sections) = (Sources::under(&options.sources)?, Vec::new());
    let is_wanted =
        |name: &String| options.functions.is_empty() || options.functions.contains(name);
    for path in &options.files {
        files::protect(path, &options.output)?;
        let source = Source::read(path)?;
        progress.open(&source);
        let mut module = source.module()?;
        crate::groups::settle(&source, &mut module)?;
        let whole = Module::new(&module.target, module.functions.iter().map(|it| &it.function));
        let mut worker = Worker::new(&whole, chordal::Options::default());
        let mut done = vec![None; module.functions.len()];
        let needed = whole.needed_for(|index| is_wanted(&module.functions[index].function.name));
        for &index in &needed {
            let parsed = &module.functions[index];
            progress.step(parsed, needed.len());
            let allocation = (worker.allocate(index, |callee| done[callee].as_ref()))
                .map_err(|error| report::refusal(&source, parsed, &error))?;
            let allocation = done[index].insert(allocation);
            if !is_wanted(&parsed.function.name) {
                continue;
            }
            let (allocator, target, function) = worker.last(index);
            sources.load(&parsed.names);
            sections.push(page::section(&Subject {
                number: sections.len(),
                file: &source.name,
                target,
                function,
                names: &parsed.names,
                sources: &sources,
                allocation,
                stats: allocator.stats(target, function),
                explanation: &allocator.explain(target, function),
            }));
        }
    }
    drop(progress);
    for name in &options.functions {
        let is_found = sections.iter().any(|section| section.name == *name);
        ensure!(is_found, "there is no function `{}` in the input", name.escape_debug());
    }
    sections.sort_by(|a, b| b.cost.total_cmp(&a.cost));
    let shown = options.top.get().min(sections.len());
    files::write(&options.output, &page::whole(&sections, shown).into_string())
}
