//! The page as a whole: the ranking, and the frame of each function's section.

use chordal::explain::Charge;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::subject::{Subject, amount, one_line};
use super::{graph, listing, words};
use crate::stats;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
/// How many of a function's lines are listed as its costliest.
const COSTLIEST: usize = 25;

pub struct Section {
    pub name: String,
    pub cost: f64,
    body: Markup,
}

/// The page of the first `shown` sections, which are ranked. It lists the others by name.
pub fn whole(sections: &[Section], shown: usize) -> Markup {
    let most = sections.first().map_or(0.0, |section| section.cost).max(f64::MIN_POSITIVE);
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="generator" content={ "chordal " (env!("CARGO_PKG_VERSION")) };
                title { "chordal explain" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { "chordal explain" }
                p { (stats::summary(sections.len(), false)) ", by cost a call" }
                @for (rank, section) in sections[..shown].iter().enumerate() {
                    details name="function" open[rank == 0] {
                        summary style={ "--share:" (format!("{:.0}%", 100.0 * section.cost / most)) } {
                            span title=(section.name) { (one_line(&section.name)) }
                            (amount(section.cost))
                        }
                        (section.body)
                    }
                }
                @if shown < sections.len() { p { "To see one of these, use --function or --top:" } }
                @for section in &sections[shown..] {
                    .listed { span { (one_line(&section.name)) } (amount(section.cost)) }
                }
            }
        }
    }
}

pub fn section(subject: &Subject) -> Section {
    let body = html! {
        article {
            header {
                h2 { (one_line(&subject.function.name)) }
                p { (one_line(subject.file)) " · cost " (amount(subject.stats.cost)) " a call" }
                table {
                    @let rows = stats::rows(&subject.stats);
                    tr { td {} @for row in &rows { th { (row.title) } } }
                    tr { th { "written" } @for row in &rows { td { (row.count.written) } } }
                    tr { th { "executed" } @for row in &rows { td { (amount(row.count.executed)) } } }
                }
            }
            nav {
                h3 { "Costliest lines" }
                .costliest { (costliest(subject)) }
                h3 { "Control flow " small { "darker is hotter; a dot is a save point" } }
                .graph { (graph::graph(subject)) }
            }
            (listing::listing(subject))
            footer {
                "Select a coloured line to see why it is there and what it costs; Tab goes on from there. "
                "Point at a bar to see its value's whole path."
            }
        }
    };
    Section { name: subject.function.name.clone(), cost: subject.stats.cost, body }
}

fn costliest(subject: &Subject) -> Markup {
    let by_line = subject.explanation.charges.chunk_by(|a, b| a.line == b.line);
    let mut lines: Vec<(f64, &Charge)> =
        by_line.map(|charges| (charges.iter().map(Charge::cost).sum(), &charges[0])).collect();
    lines.sort_by(|a, b| b.0.total_cmp(&a.0));
    html! {
        @for (cost, charge) in lines.into_iter().take(COSTLIEST) {
            a href={ "#" (subject.line_anchor(charge.line)) } class=(words::noun(charge.overhead)) {
                span {
                    (words::noun(charge.overhead)) " "
                    @if let Some(value) = charge.value { (subject.value_name(value)) " " }
                    i {
                        @match subject.source(charge.line) {
                            Some(at) => (words::position(at)),
                            None => (subject.block_name(subject.explanation.piece(charge.line).block)),
                        }
                    }
                }
                (amount(cost))
            }
        }
        @if subject.explanation.charges.is_empty() { "The allocation costs nothing." }
    }
}
