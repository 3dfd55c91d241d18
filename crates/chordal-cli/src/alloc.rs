//! `chordal alloc`. Nothing is written unless every function succeeds.

use std::path::PathBuf;

use anyhow::Result;
use chordal::Allocator;
use chordal_text::Writer;

use crate::files::{self, Source};
use crate::progress::Progress;
use crate::report;
use crate::stats::{self, Entry, Format};

#[derive(clap::Args)]
pub struct Options {
    /// The .ra files, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Prove each allocation right
    #[arg(long)]
    check: bool,
    /// Print how much code was inserted
    #[arg(long, value_name = "FORMAT", num_args = 0..=1, require_equals = true, default_missing_value = "text")]
    stats: Option<Format>,
    /// List the registers that are live into each block
    #[arg(long)]
    live_ins: bool,
    /// Save callee-saved registers and set up the frame on entry, whatever a function allows
    #[arg(long)]
    no_shrink_wrap: bool,
    /// Change no bundle, whatever the table of issue slots allows
    #[arg(long)]
    black_box: bool,
    /// Write the allocated code here instead of to standard output
    #[arg(short, long, value_name = "OUT", default_value = "-", hide_default_value = true)]
    output: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    let mut allocator = Allocator::default();
    allocator.options.live_ins = options.live_ins;
    allocator.options.shrink_wrap = !options.no_shrink_wrap;
    let (mut out, mut entries) = (String::new(), Vec::new());
    let mut progress = Progress::through(&options.files);
    for path in &options.files {
        files::protect(path, &options.output)?;
        let source = Source::read(path)?;
        progress.open(&source);
        let mut module = source.module()?;
        for parsed in module.functions.iter_mut().filter(|_| options.black_box) {
            parsed.function.bundles.answers = Some(Vec::new());
        }
        let (target, writer) = (&module.target, Writer::new(&module.target));
        if options.files.len() > 1 {
            let gap = if out.is_empty() { "" } else { "\n" };
            out += &format!("{gap}# {:?}\n", source.name);
        }
        writer.result_header(&mut out);
        for parsed in &module.functions {
            progress.reach(parsed);
            let allocation = (allocator.allocate(target, &parsed.function))
                .map_err(|error| report::refusal(&source, parsed, &error))?;
            if options.check {
                chordal_check::check(target, &parsed.function, allocation)
                    .map_err(|violation| report::own_violation(&source, parsed, &violation))?;
            }
            writer.result(&mut out, &parsed.function, &parsed.names, allocation);
            if options.stats.is_some() {
                let (file, name) = (source.name.clone(), parsed.function.name.clone());
                entries.push(Entry {
                    file,
                    name,
                    stats: allocator.stats(target, &parsed.function),
                });
            }
        }
    }
    drop(progress);
    let stats = options.stats.map(|format| stats::render(format, &entries, options.check));
    if options.stats == Some(Format::Json) && files::is_standard(&options.output) {
        return files::print(&stats.unwrap_or_default());
    }
    files::write(&options.output, &out)?;
    stats.map_or(Ok(()), |stats| files::print_after(&options.output, &stats))
}
