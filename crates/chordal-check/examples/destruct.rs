//! Measures leaving SSA form on the functions of a `.ra` file, for `cargo xtask bench destruct`.
//!
//! It proves each result, and prints a JSON list of figures without and with coalescing.

use std::error::Error;
use std::path::PathBuf;
use std::time::Instant;

use chordal::{CopyStats, Destructor};
use chordal_text::Module;
use clap::Parser;

#[derive(Parser)]
struct Options {
    file: PathBuf,
    /// Take each time as the best of this many runs.
    runs: u32,
}

fn main() -> Result<(), Box<dyn Error>> {
    let options = Options::parse();
    let text = std::fs::read_to_string(&options.file)?;
    let module = chordal_text::read_module(&text)?;
    let [naive, coalesced] = [false, true].map(|coalesce| measure(&module, coalesce, options.runs));
    println!("[{}, {}]", naive?, coalesced?);
    Ok(())
}

fn measure(module: &Module, coalesce: bool, runs: u32) -> Result<String, Box<dyn Error>> {
    let (target, mut destructor) = (&module.target, Destructor::default());
    destructor.coalesce = coalesce;
    let functions = || module.functions.iter().map(|parsed| &parsed.function);
    let mut total = CopyStats::default();
    for function in functions() {
        chordal_check::check_destruction(target, function, destructor.destruct(target, function)?)?;
        total += destructor.stats(target, function);
    }
    let mut seconds = f64::MAX;
    for _ in 0..runs {
        let start = Instant::now();
        functions().try_for_each(|function| destructor.destruct(target, function).map(drop))?;
        seconds = seconds.min(start.elapsed().as_secs_f64());
    }
    let counts = [total.inserted, total.kept, total.splits];
    let [inserted, kept, splits] = counts.map(|count| [count.written as f64, count.executed]);
    Ok(format!(
        r#"{{"inserted": {inserted:?}, "kept": {kept:?}, "splits": {splits:?}, "seconds": {seconds}}}"#
    ))
}
