//! Errors as the user sees them: at their source line, and in the file's own names.

use std::fmt;
use std::io::Write;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};
use chordal::{Conflict, Id, Problem, Site, Value};
use chordal_check::Violation;
use chordal_text::{ParsedFunction, ParsedResult, Span};

use crate::files::Source;

/// An error with its source lines, ready to print.
#[derive(Debug)]
struct Rendered(String);

impl fmt::Display for Rendered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Rendered {}

pub fn print(error: &anyhow::Error) {
    // Build logs mix many tools' messages, so one with no source line says whose it is.
    let prefix = if error.is::<Rendered>() { "" } else { "chordal: error: " };
    _ = writeln!(anstream::stderr(), "{prefix}{error:#}");
}

pub fn syntax(source: &Source, error: chordal_text::Error) -> anyhow::Error {
    render(title(error.message).element(snippet(source, AnnotationKind::Primary, error.span, None)))
}

/// The allocator refuses a function.
pub fn refusal(
    source: &Source,
    parsed: &ParsedFunction<'_>,
    error: &chordal::Error,
) -> anyhow::Error {
    if let Problem::Conflict(members) = &error.problem {
        return conflict(source, std::slice::from_ref(parsed), members);
    }
    // An operand's value is in the title already.
    let value = error.problem.value().filter(|_| !matches!(error.site, Site::Operand(..)));
    let label = value.map(|value| value_name(parsed, value));
    let line = snippet(source, AnnotationKind::Primary, parsed.source.site(error.site), label);
    render(title(format!("{}: {}", site_name(parsed, error.site), error.problem)).element(line))
}

/// No choice of registers suits some members of groups.
pub fn conflict(
    source: &Source,
    functions: &[ParsedFunction<'_>],
    conflict: &Conflict,
) -> anyhow::Error {
    let members = conflict.members.iter().map(|member| {
        let span = functions[member.function].source.site(Site::Inst(member.inst));
        AnnotationKind::Primary.span(span).label(format!("in `{}`", member.name))
    });
    let lines = Snippet::source(&source.text).path(&source.name).annotations(members);
    render(title(conflict.to_string()).element(lines))
}

/// The checker rejects what the allocator has just made.
pub fn own_violation(
    source: &Source,
    parsed: &ParsedFunction<'_>,
    violation: &Violation,
) -> anyhow::Error {
    let (span, label) = (parsed.source.site(violation.site), violation_label(parsed, violation));
    let note = "the checker rejects chordal's own allocation; please report this bug with the file";
    render(
        violation_title(parsed, violation)
            .element(snippet(source, AnnotationKind::Primary, span, label))
            .element(Level::NOTE.message(note)),
    )
}

/// The checker rejects a result file.
pub fn violation(
    input: &Source,
    parsed: &ParsedFunction<'_>,
    output: &Source,
    result: &ParsedResult,
    violation: &Violation,
) -> anyhow::Error {
    let Violation { site, edit, .. } = *violation;
    let span = edit.map_or_else(|| result.source.site(site), |edit| result.source.edit(edit));
    let (label, asked) = (violation_label(parsed, violation), Some("in the input".into()));
    render(violation_title(parsed, violation).elements([
        snippet(output, AnnotationKind::Primary, span, label),
        snippet(input, AnnotationKind::Context, parsed.source.site(site), asked),
    ]))
}

fn violation_title(parsed: &ParsedFunction<'_>, violation: &Violation) -> Group<'static> {
    let code = if violation.edit.is_some() { ", inserted code" } else { "" };
    title(format!("{}{code}: {}", site_name(parsed, violation.site), violation.fault))
}

fn violation_label(parsed: &ParsedFunction<'_>, violation: &Violation) -> Option<String> {
    match (violation.value.map(|value| value_name(parsed, value)), &violation.place) {
        (Some(value), Some(place)) => Some(format!("{value} in {place}")),
        (value, place) => value.or_else(|| place.clone()),
    }
}

fn site_name(parsed: &ParsedFunction<'_>, site: Site) -> String {
    let ParsedFunction { function, names, .. } = parsed;
    let instruction =
        |inst: chordal::Inst| format!(", instruction `{}`", names.mnemonics[inst.index()]);
    let part = match site {
        Site::Function => String::new(),
        Site::Block(block) => format!(", block `{}`", names.blocks[block.index()]),
        Site::Edge(edge) => {
            format!(", edge to `{}`", names.blocks[function.successor(edge).block.index()])
        }
        Site::Inst(inst) => instruction(inst),
        Site::Operand(inst, position) => {
            let value = value_name(parsed, function.operands(inst)[position].value);
            format!("{}, operand {value}", instruction(inst))
        }
    };
    format!("function `{}`{part}", function.name)
}

fn value_name(parsed: &ParsedFunction<'_>, value: Value) -> String {
    format!("`%{}`", parsed.names.values[value.index()])
}

fn title(message: String) -> Group<'static> {
    Group::with_title(Level::ERROR.primary_title(message))
}

fn snippet(
    source: &Source,
    kind: AnnotationKind,
    span: Span,
    label: Option<String>,
) -> Snippet<'_, Annotation<'_>> {
    Snippet::source(&source.text).path(&source.name).annotation(kind.span(span).label(label))
}

fn render(group: Group<'_>) -> anyhow::Error {
    Rendered(Renderer::styled().render(&[group])).into()
}
