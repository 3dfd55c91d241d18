//! The times of what surrounds the allocator: the text formats, the checker and the planner.

use chordal::Allocator;
use chordal::plan::Plan;
use chordal_text::{Writer, read_module, read_part, read_summary, write_plan, write_summary};

use crate::{best_of, program, shapes};

const PROCEDURES: usize = 100_000;

/// Prints a row with each step's time at `size`, and that over its time at a tenth.
fn row<const STEPS: usize>(name: &str, size: usize, measure: impl Fn(usize) -> [f64; STEPS]) {
    let cell = |(small, large): (f64, f64)| format!(" {:.0} ({:.1}) |", large * 1e3, large / small);
    let cells: String = measure(size / 10).into_iter().zip(measure(size)).map(cell).collect();
    println!("| {name} | {size} |{cells}");
}

pub fn functions<'a>(shapes: impl Iterator<Item = &'a shapes::Shape>, runs: u32) {
    println!("| shape | size | read | write result | check |\n|---|--:|--:|--:|--:|");
    for shape in shapes {
        row(shape.name, shape.size, |size| {
            let text = shape.text(size);
            let (read, module) = best_of(runs, || read_module(&text).expect("it is well formed"));
            let (target, allocator) = (&module.target, &mut Allocator::default());
            let allocations = module.functions.iter().map(|it| {
                (it, allocator.allocate(target, &it.function).expect("it can be allocated").clone())
            });
            let allocations: Vec<_> = allocations.collect();
            let (write, _) = best_of(runs, || {
                let (writer, mut out) = (Writer::new(target), String::new());
                for (parsed, allocation) in &allocations {
                    writer.result(&mut out, &parsed.function, &parsed.names, allocation);
                }
                out
            });
            let (check, ()) = best_of(runs, || {
                for (parsed, allocation) in &allocations {
                    chordal_check::check(target, &parsed.function, allocation)
                        .expect("it is right");
                }
            });
            [read, write, check]
        });
    }
}

pub fn planner(runs: u32) {
    println!("| calls | procedures | read summaries | plan | write plan | read one part |");
    println!("|---|--:|--:|--:|--:|--:|");
    for (name, callees) in program::ALL {
        row(name, PROCEDURES, |size| {
            let texts: Vec<_> =
                program::summaries(size, callees).iter().map(write_summary).collect();
            let (read, summaries) = best_of(runs, || {
                let all = texts.iter().map(|text| read_summary(text).expect("it was just written"));
                all.collect::<Vec<_>>()
            });
            let (planning, plan) = best_of(runs, || Plan::new(&summaries).expect("they agree"));
            let (write, text) = best_of(runs, || write_plan(&plan, &summaries));
            let (part, _) = best_of(runs, || read_part(&text, &summaries[0]).expect("as before"));
            [read, planning, write, part]
        });
    }
}
