//! The allocated code, row by row: its text, the drawing of its registers, and its source.

use chordal::explain::{Line, Piece};
use maud::{Markup, html};

use super::lanes::Lanes;
use super::subject::{Subject, amount, one_line};
use super::words::{self, Teller};

/// A switch may have hundreds.
const MOST_SUCCESSORS: usize = 4;

pub fn listing(subject: &Subject) -> Markup {
    let (explanation, lanes, shade) = (subject.explanation, Lanes::new(subject), subject.shades());
    let mut teller = Teller::new(subject);
    let notes: Vec<Option<Markup>> = (0..explanation.lines.len())
        .map(|line| Some(subject.charges_at(line)).filter(|all| !all.is_empty()))
        .map(|charges| charges.map(|charges| teller.note(charges)))
        .collect();
    html! {
        .listing {
            .heading { .code { "allocated code" } (lanes.heading()) }
            .rows {
                .code {
                    @for piece in &explanation.pieces {
                        div class=(shade(piece.frequency)) {
                            (label(subject, piece))
                            @for line in piece.lines.clone() {
                                @let text = words::code(subject, line);
                                @match &notes[line] {
                                    Some(note) => (charged(subject, &lanes, line, &text, note)),
                                    None if teller.linked.contains(&line) => {
                                        div id=(subject.line_anchor(line)) { "  " (text) }
                                    }
                                    None => { "  " (text) "\n" }
                                }
                            }
                        }
                    }
                }
                (lanes.drawing())
                .source { (source_column(subject)) }
            }
        }
    }
}

fn label(subject: &Subject, piece: &Piece) -> Markup {
    let edges =
        subject.function.edges(piece.block).filter(|&e| piece.edge.is_none_or(|own| own == e));
    let successors = edges.map(|edge| subject.function.successor(edge).block);
    html! {
        h4 id=[piece.edge.is_none().then(|| subject.anchor(piece.block))] {
            @if piece.edge.is_some() { "edge from " }
            (subject.block_name(piece.block)) "  " (amount(piece.frequency)) "×"
            @if let Some(header) = piece.header { "  in loop " (subject.block_name(header)) }
            @for (count, to) in successors.take(MOST_SUCCESSORS + 1).enumerate() {
                (if count == 0 { "  → " } else { " " })
                @if count == MOST_SUCCESSORS { "…" } @else {
                    a href={ "#" (subject.anchor(to)) } tabindex="-1" { (subject.block_name(to)) }
                }
            }
        }
    }
}

/// A row that can be selected. It then shows its note, and picks out its value's path.
fn charged(subject: &Subject, lanes: &Lanes, line: usize, text: &str, note: &Markup) -> Markup {
    let first = subject.charges_at(line)[0];
    let is_inserted = !matches!(subject.explanation.lines[line], Line::Inst(_));
    html! {
        div id=(subject.line_anchor(line)) class=(words::noun(first.overhead)) tabindex="0" {
            (if is_inserted { "+ " } else { "• " }) (text)
            aside {
                h5 { (text) }
                (note)
                @if let Some(at) = subject.source(line) {
                    code { (one_line(&at.file)) ":" (at.line) "  " (subject.sources.text(at).unwrap_or("")) }
                }
            }
            @if let Some(value) = first.value { (lanes.trail(value)) }
        }
    }
}

/// The source of each row's instruction, wherever it is not that of the one above.
fn source_column(subject: &Subject) -> String {
    let mut column = String::new();
    for piece in subject.explanation.pieces.iter().filter(|_| !subject.names.lines.is_empty()) {
        let mut above = None;
        column.push('\n');
        for line in piece.lines.clone() {
            let is_own = matches!(subject.explanation.lines[line], Line::Inst(_));
            if let Some(at) =
                subject.source(line).filter(|&at| is_own && above.replace(at) != Some(at))
            {
                column += &match subject.sources.text(at) {
                    Some(text) => {
                        format!("{:>4}  {}", at.line, text.replace(char::is_control, " "))
                    }
                    None => words::position(at),
                };
            }
            column.push('\n');
        }
    }
    column
}
