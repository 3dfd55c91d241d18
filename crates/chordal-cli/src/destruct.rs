//! `chordal destruct`. Nothing is written unless every function succeeds.

use std::path::PathBuf;

use anyhow::Result;
use chordal::{CopyStats, Destructor};
use chordal_text::Writer;

use crate::files::{self, Source};
use crate::progress::Progress;
use crate::{report, stats};

#[derive(clap::Args)]
pub struct Options {
    /// The .ra file, or - for standard input
    file: PathBuf,
    /// Prove each result right
    #[arg(long)]
    check: bool,
    /// Print how many copies are left
    #[arg(long)]
    stats: bool,
    /// Give each value a register of its own, and copy every argument
    #[arg(long)]
    no_coalesce: bool,
    /// Write the code here instead of to standard output
    #[arg(short, long, value_name = "OUT", default_value = "-", hide_default_value = true)]
    output: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    files::protect(&options.file, &options.output)?;
    let source = Source::read(&options.file)?;
    let module = source.module()?;
    if options.check {
        crate::check::ssa_forms(&source, &module)?;
    }
    let (target, writer) = (&module.target, Writer::new(&module.target));
    let mut destructor = Destructor::default();
    destructor.coalesce = !options.no_coalesce;
    let (mut out, mut total) = (String::new(), CopyStats::default());
    let progress = Progress::through_one(&source);
    for parsed in &module.functions {
        progress.reach(parsed);
        let destruction = (destructor.destruct(target, &parsed.function))
            .map_err(|error| report::refusal(&source, parsed, &error))?;
        if options.check {
            chordal_check::check_destruction(target, &parsed.function, destruction)
                .map_err(|violation| report::own_violation(&source, parsed, &violation))?;
        }
        writer.destruction(&mut out, &parsed.function, &parsed.names, destruction);
        if options.stats {
            total += destructor.stats(target, &parsed.function);
        }
    }
    drop(progress);
    files::write(&options.output, out.trim_start())?;
    if options.stats {
        let CopyStats { inserted, kept, splits } = &total;
        let rows = [("inserted copies", inserted), ("kept copies", kept), ("split edges", splits)];
        let table = stats::counts(rows, module.functions.len(), options.check);
        files::print_after(&options.output, &table)?;
    }
    Ok(())
}
