//! How time and memory grow when the input grows tenfold. `docs/scaling.md` has the figures.

mod program;
mod shapes;
mod tools;

use std::time::Instant;

use chordal::module::Module;
use chordal::{Allocator, Options};
use clap::Parser;

/// Allocates inputs that are hard on allocators, each at two sizes.
#[derive(Parser)]
struct Arguments {
    /// The shapes to measure. By default, all.
    #[arg(value_parser = shapes::ALL.map(|shape| shape.name))]
    shapes: Vec<String>,
    /// Take each time as the best of this many runs.
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Time the text format and the checker instead.
    #[arg(long)]
    tools: bool,
    /// Time the link-time planner instead.
    #[arg(long, conflicts_with_all = ["tools", "shapes"])]
    planner: bool,
}

fn main() {
    let arguments = Arguments::parse();
    let is_wanted = |name| arguments.shapes.is_empty() || arguments.shapes.contains(&name);
    let shapes = shapes::ALL.iter().filter(|shape| is_wanted(shape.name.into()));
    match arguments {
        Arguments { planner: true, runs, .. } => tools::planner(runs),
        Arguments { tools: true, runs, .. } => tools::functions(shapes, runs),
        Arguments { runs, .. } => allocator(shapes, runs),
    }
}

fn allocator<'a>(shapes: impl Iterator<Item = &'a shapes::Shape>, runs: u32) {
    println!("| shape | size | ms | MB | time, 10x | memory, 10x |\n|---|--:|--:|--:|--:|--:|");
    for shape in shapes {
        let [small, large] =
            [shape.size / 10, shape.size].map(|size| measure(&shape.text(size), runs));
        println!(
            "| {} | {} | {:.0} | {:.0} | {:.1} | {:.1} |",
            shape.name,
            shape.size,
            large.seconds * 1e3,
            large.bytes / 1e6,
            large.seconds / small.seconds,
            large.bytes / small.bytes,
        );
    }
}

struct Cost {
    seconds: f64,
    /// The most heap in use at once.
    bytes: f64,
}

fn measure(text: &str, runs: u32) -> Cost {
    let module = chordal_text::read_module(text).expect("the shapes are well formed");
    let allocate = || match &module.functions[..] {
        [only] => Allocator::default().allocate(&module.target, &only.function).map(drop),
        all => Module::new(&module.target, all.iter().map(|it| &it.function))
            .allocate(Options::default())
            .map(drop),
    };
    let bytes =
        allocation_counter::measure(|| allocate().expect("they can be allocated")).bytes_max;
    let (seconds, ()) = best_of(runs, || allocate().expect("as before"));
    Cost { seconds, bytes: bytes as f64 }
}

/// The least time that `work` takes, in seconds, and what it makes.
fn best_of<T>(runs: u32, work: impl Fn() -> T) -> (f64, T) {
    let (mut best, mut made) = (f64::INFINITY, None);
    for _ in 0..runs {
        made = None;
        let start = Instant::now();
        allocation_counter::opt_out(|| made = Some(work()));
        best = best.min(start.elapsed().as_secs_f64());
    }
    (best, made.expect("there is at least one run"))
}
