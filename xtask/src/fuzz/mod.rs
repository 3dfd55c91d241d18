//! Random tests: whole programs through the compiler, functions through the library, and text through the
//! parsers. `docs/testing.md` describes them.

mod programs;
mod recipe;
mod tangle;

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use rayon::prelude::*;

use self::recipe::Source;
use crate::process::Run;
use crate::{files, packages, workspace};

const CARGO_FUZZ: &str = "cargo-fuzz@^0.13";

/// How many functions one process takes.
const BATCH: usize = 25_000;

/// Each target of `fuzz/`, and the files that it starts from.
const PARSERS: [(&str, &str); 2] = [
    ("ra", "crates/chordal-cli/tests/cases/**/*.ra"),
    ("summary", "crates/chordal-text/tests/data/*.summary"),
];

/// The command line of `cargo xtask fuzz`. With no count given, it does a little of each.
#[derive(clap::Args)]
pub struct Fuzz {
    /// Compare this many Csmith programs with their stock builds.
    #[arg(long, value_name = "COUNT")]
    programs: Option<usize>,
    /// Compare this many C++ programs full of exceptions and jumps with their stock builds.
    #[arg(long, value_name = "COUNT")]
    tangles: Option<usize>,
    /// Allocate and check this many generated functions.
    #[arg(long, value_name = "COUNT")]
    functions: Option<usize>,
    /// Run cargo-fuzz on each parser for so long.
    #[arg(long, value_name = "SECONDS")]
    parsers: Option<u32>,
    /// The first seed of the programs and of the functions.
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

impl Fuzz {
    /// What `cargo xtask test` runs: a Csmith program on each machine, and a few tangles. The tests have functions of their own.
    pub const SLICE: Fuzz =
        Fuzz { programs: Some(8), tangles: Some(4), functions: None, parsers: None, seed: 0 };

    /// Stops at the first kind of test that fails. All is built with its assertions.
    pub fn run(&self) -> Result<()> {
        if (self.programs, self.tangles, self.functions, self.parsers) == (None, None, None, None) {
            let some = Fuzz {
                programs: Some(100),
                tangles: Some(20),
                functions: Some(100_000),
                parsers: Some(30),
                ..*self
            };
            return some.run();
        }
        self.functions.map_or(Ok(()), |count| functions(self.seed, count))?;
        for (source, count) in [(Source::Csmith, self.programs), (Source::Tangle, self.tangles)] {
            count.map_or(Ok(()), |count| programs::compare(source, self.seed, count))?;
        }
        self.parsers.map_or(Ok(()), parsers)
    }
}

fn functions(first: u64, count: usize) -> Result<()> {
    workspace::cargo().args(["build", "--package", "chordal-check", "--example", "fuzz"]).run()?;
    let target = workspace::target()?;
    (0..count).into_par_iter().step_by(BATCH).try_for_each(|done| {
        batch_of_functions(&target, first + done as u64, BATCH.min(count - done))
    })?;
    println!("{count} functions passed");
    Ok(())
}

fn batch_of_functions(target: &Path, seed: u64, count: usize) -> Result<()> {
    let output = Command::new(target.join("debug/examples/fuzz"))
        .args([seed.to_string(), count.to_string()])
        .output()?;
    let text = String::from_utf8_lossy(&output.stdout);
    text.lines()
        .map_while(|line| line.strip_prefix("# "))
        .for_each(|line| println!("from {seed}: {line}"));
    if !output.status.success() {
        let kept = target.join(format!("fuzz/functions-from-{seed}.ra"));
        files::write(&kept, &text)?;
        anyhow::bail!(
            "the generator ended with {}; its smallest case is {}",
            output.status,
            kept.display()
        );
    }
    Ok(())
}

fn parsers(seconds: u32) -> Result<()> {
    packages::install(&[packages::LLVM])?;
    let folder = workspace::target()?.join("fuzz");
    workspace::cargo()
        .args(["install", "--quiet", "--debug", "--locked", CARGO_FUZZ, "--root"])
        .arg(&folder)
        .run()?;
    for (name, seeds) in PARSERS {
        let corpus = folder.join("corpus").join(name);
        std::fs::create_dir_all(&corpus)?;
        for (number, seed) in files::matching(".".as_ref(), seeds)?.iter().enumerate() {
            std::fs::copy(seed, corpus.join(format!("seed{number}")))?;
        }
        // The parsers have no unsafe code, so a sanitizer would only need a nightly compiler.
        let mut fuzz = Command::new(folder.join("bin/cargo-fuzz"));
        fuzz.args(["fuzz", "run", "--sanitizer=none", "--codegen-units=16", "--target-dir"]);
        fuzz.arg(folder.join("build")).arg(name).arg(&corpus);
        fuzz.args(["--", "-timeout=10", "-max_len=4096", "-verbosity=0", "-print_final_stats=1"]);
        fuzz.arg(format!("-max_total_time={seconds}"));
        fuzz.run().with_context(|| format!("the input is kept in fuzz/artifacts/{name}"))?;
    }
    Ok(())
}
