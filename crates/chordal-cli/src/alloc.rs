//! `chordal alloc`. Nothing is written unless every function succeeds.

use std::path::PathBuf;

use anyhow::Result;
use chordal::{Allocator, Stats};
use chordal_text::Writer;

use crate::files::{self, Source};
use crate::{report, stats};

#[derive(clap::Args)]
pub struct Options {
    /// The .ra files, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Prove each allocation right
    #[arg(long)]
    check: bool,
    /// Print how much code was inserted, in all files together
    #[arg(long)]
    stats: bool,
    /// List the registers that are live into each block
    #[arg(long)]
    live_ins: bool,
    /// Save callee-saved registers and set up the frame on entry, whatever a function allows
    #[arg(long)]
    no_shrink_wrap: bool,
    /// Write the allocated code here instead of to standard output
    #[arg(short, long, value_name = "OUT", default_value = "-", hide_default_value = true)]
    output: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    let mut allocator = Allocator::default();
    allocator.options.live_ins = options.live_ins;
    allocator.options.shrink_wrap = !options.no_shrink_wrap;
    let (mut out, mut total, mut functions) = (String::new(), Stats::default(), 0);
    for path in &options.files {
        files::protect(path, &options.output)?;
        let source = Source::read(path)?;
        let module = source.module()?;
        let (target, writer) = (&module.target, Writer::new(&module.target));
        if options.files.len() > 1 {
            let gap = if out.is_empty() { "" } else { "\n" };
            out += &format!("{gap}# {:?}\n", source.name);
        }
        writer.result_header(&mut out);
        for parsed in &module.functions {
            let allocation = (allocator.allocate(target, &parsed.function))
                .map_err(|error| report::refusal(&source, parsed, &error))?;
            if options.check {
                chordal_check::check(target, &parsed.function, allocation)
                    .map_err(|violation| report::own_violation(&source, parsed, &violation))?;
            }
            writer.result(&mut out, &parsed.function, &parsed.names, allocation);
            if options.stats {
                total += allocator.stats(target, &parsed.function);
            }
        }
        functions += module.functions.len();
    }
    files::write(&options.output, &out)?;
    if options.stats {
        files::print_after(&options.output, &stats::table(&total, functions, options.check))?;
    }
    Ok(())
}
