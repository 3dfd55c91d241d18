//! Statistics as text. They are comments, so that output with them is still a result.

use chordal::{Count, Stats};

pub fn summary(functions: usize, checked: bool) -> String {
    let plural = if functions == 1 { "" } else { "s" };
    format!("{functions} function{plural}{}", if checked { ", proved right" } else { "" })
}

pub fn table(stats: &Stats, functions: usize, checked: bool) -> String {
    let Stats { instructions, moves, spills, reloads, remats, saves, splits, slot_bytes, .. } =
        stats;
    let rows = [
        ("instructions", instructions),
        ("moves", moves),
        ("spills", spills),
        ("reloads", reloads),
        ("rematerializations", remats),
        ("saves and restores", saves),
        ("split edges", splits),
    ];
    let mut table = counts(rows, functions, checked);
    if stats.bundles.written > 0 {
        table += &(row("bundles", &stats.bundles) + &row("of which added", &stats.added_bundles));
    }
    table + &format!("# {:<18} {slot_bytes:>9}\n", "bytes of slots")
}

pub fn counts<const N: usize>(
    rows: [(&str, &Count); N],
    functions: usize,
    checked: bool,
) -> String {
    let mut table = format!("# {}\n", summary(functions, checked));
    table += &format!("# {:<18} {:>9} {:>13}\n", "", "written", "executed");
    for (name, count) in rows {
        table += &row(name, count);
    }
    table
}

fn row(name: &str, count: &Count) -> String {
    format!("# {name:<18} {:>9} {:>13.1}\n", count.written, count.executed)
}
