//! How allocation time and memory grow under llc when the input grows tenfold.

mod shapes;

use std::path::PathBuf;

use anyhow::Result;

use super::llc::{Llc, Side};
use super::{passes, report, times};
use crate::{files, workspace};

/// The command line of `cargo xtask bench growth`.
#[derive(clap::Args)]
pub struct Bench {
    /// The shapes to measure. By default, all.
    #[arg(value_parser = shapes::ALL.map(|shape| shape.name))]
    shapes: Vec<String>,
    /// Make every input so many times larger.
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    scale: u32,
    /// Take each time as the best of this many runs.
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Measure LLVM's own allocator instead.
    #[arg(long)]
    stock: bool,
    /// A plugin to load instead of a fresh release build.
    #[arg(long, value_name = "FILE")]
    plugin: Option<PathBuf>,
}

impl Bench {
    /// Prints a row for each shape.
    pub fn run(&self) -> Result<()> {
        let llc = Llc::load(self.plugin.as_deref(), &[])?;
        let folder = workspace::target()?.join("bench/growth");
        let (side, other) =
            if self.stock { (Side::Stock, Side::Chordal) } else { (Side::Chordal, Side::Stock) };
        let compiler = |side, name: &str| {
            let mut command = llc.command(side);
            command.args(["-O2", "-relocation-model=pic"]).arg(folder.join(format!("{name}.ll")));
            command
        };

        let mut rows = Vec::new();
        let is_wanted = |name: &str| self.shapes.is_empty() || self.shapes.contains(&name.into());
        for shape in shapes::ALL.iter().filter(|shape| is_wanted(shape.name)) {
            eprintln!("timing llc on {}", shape.name);
            // The least input shows which passes the other side has, and what memory llc starts with.
            shape.write(shapes::LEAST, &folder.join("least.ll"))?;
            let (others, _) = times::by_pass(compiler(other, "least"))?;
            let (_, floor) = times::by_pass(compiler(side, "least"))?;
            let size = shape.size * self.scale as usize;
            let measure = |size| -> Result<[f64; 2]> {
                let name = format!("{}-{size}", shape.name);
                shape.write(size, &folder.join(format!("{name}.ll")))?;
                let runs = (0..self.runs).map(|_| times::by_pass(compiler(side, &name)));
                let (runs, peaks): (Vec<_>, Vec<_>) = runs.collect::<Result<_>>()?;
                let best = times::best_allocation(&runs, &others)?;
                files::write(&folder.join(format!("{name}.passes")), &passes::listing(&best))?;
                let peak = peaks.into_iter().min().unwrap_or_default();
                Ok([passes::total(&best) * 1e3, peak.saturating_sub(floor) as f64 / 1e6])
            };
            let ([small_ms, small_mb], [ms, mb]) = (measure(size / 10)?, measure(size)?);
            let figures = [ms, mb, ms / small_ms, mb / small_mb].map(|it| format!("{it:.1}"));
            rows.push((shape.name.into(), [&[size.to_string()], &figures[..]].concat()));
        }
        let headings = ["size", "ms", "MB", "time, 10x", "memory, 10x"].map(String::from);
        println!("{}", report::table("shape", headings.into(), rows));
        Ok(())
    }
}
