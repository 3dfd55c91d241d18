//! Measures what groups cost on the x86-64 functions of a `.ra` file, for `cargo xtask bench groups`.
//!
//! It lays groups at random, proves each allocation that has them, and prints its figures as JSON.

mod lay;
mod workarounds;

use std::error::Error;
use std::path::PathBuf;
use std::time::Instant;

use chordal::{Allocator, Function, Target};
use clap::Parser;
use lay::Case;

/// A small case has at most this many instructions.
const SMALL: usize = 60;

#[derive(Parser)]
struct Options {
    file: PathBuf,
    /// How many times to lay groups over each function.
    rounds: usize,
    /// How many small cases to try every choice on.
    small: usize,
}

/// An allocator and its machine.
struct Scales {
    target: Target,
    allocator: Allocator,
}

impl Scales {
    /// The weighted cost of a function, which is infinite if it cannot be allocated.
    fn weigh(&mut self, function: &Function) -> f64 {
        if self.allocator.allocate(&self.target, function).is_err() {
            return f64::INFINITY;
        }
        self.last(function)
    }

    /// The same of the function that was allocated last.
    fn last(&self, function: &Function) -> f64 {
        let stats = self.allocator.stats(&self.target, function);
        stats.cost + stats.instructions.executed * f64::from(self.target.costs().copy)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let options = Options::parse();
    let text = std::fs::read_to_string(&options.file)?;
    let module = chordal_text::read_module(&text)?;
    let mut dice = fastrand::Rng::with_seed(1);
    let functions = (0..options.rounds).flat_map(|_| &module.functions);
    let cases = functions.filter_map(|it| Case::new(&module.target, it, &mut dice));
    let cases: Vec<Case> = cases.collect();
    let scales = &mut Scales { target: module.target.clone(), allocator: Allocator::default() };

    let [mut free, mut chosen, mut free_seconds, mut seconds] = [0.0; 4];
    for case in &cases {
        let grouped = case.grouped();
        let start = Instant::now();
        free += scales.weigh(case.function);
        let middle = Instant::now();
        let allocation = scales.allocator.allocate(&scales.target, &grouped)?;
        seconds += middle.elapsed().as_secs_f64();
        free_seconds += (middle - start).as_secs_f64();
        chordal_check::check(&scales.target, &grouped, allocation)?;
        chosen += scales.last(&grouped);
    }
    let written = cases.iter().map(|case| scales.weigh(&workarounds::as_written(case))).sum();
    let [fixed, hindsight] = workarounds::best_fixed(scales, &cases);
    let reserved = workarounds::best_reserved(scales, &cases)?;

    let small = cases.iter().filter(|case| case.function.all_insts().len() <= SMALL);
    let [mut small_free, mut small_chosen, mut small_best, mut small_cases] = [0.0; 4];
    for case in small.take(options.small) {
        let case = Case { groups: case.groups[..1].to_vec(), ..*case };
        small_free += scales.weigh(case.function);
        small_chosen += scales.weigh(&case.grouped());
        small_best += workarounds::best_of_all(scales, &case);
        small_cases += 1.0;
    }
    let figures = [
        ("free", free),
        ("written", written),
        ("chosen", chosen),
        ("fixed", fixed),
        ("hindsight", hindsight),
        ("reserved", reserved),
        ("free_seconds", free_seconds),
        ("seconds", seconds),
        ("small_free", small_free),
        ("small_chosen", small_chosen),
        ("small_best", small_best),
        ("small_cases", small_cases),
    ];
    let finite = figures.iter().filter(|figure| figure.1.is_finite());
    let fields: Vec<_> = finite.map(|(name, figure)| format!("\"{name}\": {figure}")).collect();
    println!("{{{}}}", fields.join(", "));
    Ok(())
}
