//! Times ten-instruction functions on a warm allocator, through regalloc2's interface and beside Ion.

#![allow(clippy::duplicate_mod, reason = "one client is compiled against each of the two packages")]

use std::time::Instant;

#[path = "."]
mod ion {
    use stock as regalloc2;
    pub mod client;
}

#[path = "."]
mod chordal {
    use ours as regalloc2;
    pub mod client;
}

const ROUNDS: u32 = 20;
const CALLS: u32 = 2000;

fn main() {
    println!("| function | Ion, ns | chordal, ns | chordal / Ion |\n|---|--:|--:|--:|");
    for ((name, theirs), (_, ours)) in ion::client::jobs().into_iter().zip(chordal::client::jobs())
    {
        let mut sides = [(theirs, f64::INFINITY), (ours, f64::INFINITY)];
        // The sides take turns, so that a slow spell of the machine falls on both.
        for _ in 0..ROUNDS {
            for (allocate, best) in &mut sides {
                let start = Instant::now();
                (0..CALLS).for_each(|_| allocate());
                *best = best.min(start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS));
            }
        }
        let [(_, ion), (_, chordal)] = sides;
        println!("| {name} | {ion:.0} | {chordal:.0} | {:.2} |", chordal / ion);
    }
}
