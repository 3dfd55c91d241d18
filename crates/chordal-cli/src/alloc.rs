//! `chordal alloc`. Nothing is written unless every function succeeds.

use std::num::NonZero;
use std::path::PathBuf;

use anyhow::Result;
use chordal::Linkage;
use chordal::module::Module;
use chordal_text::Writer;

use crate::files::{self, Source};
use crate::progress::Progress;
use crate::stats::{self, Entry, Format};
use crate::{parallel, report};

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
    /// Have every call keep the convention, whatever is known of its callee
    #[arg(long)]
    no_ipra: bool,
    /// Use this many threads; the result is the same [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// Write the allocated code here instead of to standard output
    #[arg(short, long, value_name = "OUT", default_value = "-", hide_default_value = true)]
    output: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    let mut settings = chordal::Options::default();
    (settings.live_ins, settings.shrink_wrap) = (options.live_ins, !options.no_shrink_wrap);
    rayon::ThreadPoolBuilder::new()
        .num_threads(options.jobs.map_or(0, NonZero::get))
        .build_global()?;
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
        for parsed in module.functions.iter_mut().filter(|_| options.no_ipra) {
            parsed.function.links.linkage = Linkage::Replaceable;
        }
        crate::groups::settle(&source, &mut module)?;
        let (target, writer) = (&module.target, Writer::new(&module.target));
        if options.files.len() > 1 {
            let gap = if out.is_empty() { "" } else { "\n" };
            out += &format!("{gap}# {:?}\n", source.name);
        }
        writer.result_header(&mut out);
        let parsed = &module.functions;
        let steps = parsed.len() * (1 + usize::from(options.check));
        let whole = Module::new(target, parsed.iter().map(|parsed| &parsed.function));
        let results = parallel::allocate(&whole, settings, |worker, index, allocation| {
            let ((allocator, target, function), mut text) = (worker.last(index), String::new());
            progress.step(&parsed[index], steps);
            writer.result(&mut text, &parsed[index].function, &parsed[index].names, allocation);
            (text, options.stats.map(|_| allocator.stats(target, function)))
        });
        let results =
            results.map_err(|(index, error)| report::refusal(&source, &parsed[index], &error))?;
        if options.check {
            crate::check::ssa_forms(&source, &module)?;
            let members: Vec<_> =
                parsed.iter().zip(&results).map(|(it, result)| (&it.function, &result.0)).collect();
            parallel::check(target, &members, |index| progress.step(&parsed[index], steps))
                .map_err(|(index, violation)| {
                    report::own_violation(&source, &parsed[index], &violation)
                })?;
        }
        for (parsed, (_, (text, stats))) in parsed.iter().zip(results) {
            out += &text;
            let entry = |stats| Entry {
                file: source.name.clone(),
                name: parsed.function.name.clone(),
                stats,
            };
            entries.extend(stats.map(entry));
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
