//! Statistics as JSON and as text. The text is comments, so that output with it is still a result.

use chordal::{Count, Stats};
use serde_json::{Value, json};

/// The version of the JSON form. Adding a key does not change it.
const VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// The totals, as comments
    Text,
    /// Each function and the totals, as JSON. The code is then written only with -o
    Json,
}

pub struct Row {
    pub title: &'static str,
    key: &'static str,
    pub count: Count,
}

/// The statistics of one function.
pub struct Entry {
    pub file: String,
    pub name: String,
    pub stats: Stats,
}

pub fn summary(functions: usize, checked: bool) -> String {
    let plural = if functions == 1 { "" } else { "s" };
    format!("{functions} function{plural}{}", if checked { ", proved right" } else { "" })
}

pub fn rows(stats: &Stats) -> Vec<Row> {
    let mut rows = vec![
        ("instructions", "instructions", stats.instructions),
        ("moves", "moves", stats.moves),
        ("spills", "spills", stats.spills),
        ("reloads", "reloads", stats.reloads),
        ("rematerializations", "remats", stats.remats),
        ("saves and restores", "saves", stats.saves),
        ("split edges", "splits", stats.splits),
    ];
    if stats.bundles.written > 0 {
        rows.push(("bundles", "bundles", stats.bundles));
        rows.push(("of which added", "added_bundles", stats.added_bundles));
    }
    rows.into_iter().map(|(title, key, count)| Row { title, key, count }).collect()
}

pub fn render(format: Format, entries: &[Entry], checked: bool) -> String {
    let mut total = Stats::default();
    entries.iter().for_each(|entry| total += entry.stats);
    if format == Format::Text {
        let rows = rows(&total);
        let table = counts(rows.iter().map(|row| (row.title, &row.count)), entries.len(), checked);
        return table + &format!("# {:<18} {:>9}\n", "bytes of slots", total.slot_bytes);
    }
    let functions: Vec<Value> = (entries.iter())
        .map(|it| json!({ "file": it.file, "name": it.name, "stats": object(&it.stats) }))
        .collect();
    let total = object(&total);
    format!(
        "{:#}\n",
        json!({ "version": VERSION, "checked": checked, "functions": functions, "total": total })
    )
}

fn object(stats: &Stats) -> Value {
    let mut object = json!({ "cost": stats.cost, "slot_bytes": stats.slot_bytes });
    for Row { key, count, .. } in rows(stats) {
        object[key] = json!({ "written": count.written, "executed": count.executed });
    }
    object
}

pub fn counts<'a>(
    rows: impl IntoIterator<Item = (&'a str, &'a Count)>,
    functions: usize,
    checked: bool,
) -> String {
    let mut table = format!("# {}\n", summary(functions, checked));
    table += &format!("# {:<18} {:>9} {:>13}\n", "", "written", "executed");
    for (name, count) in rows {
        table += &format!("# {name:<18} {:>9} {:>13.1}\n", count.written, count.executed);
    }
    table
}
