//! Lines of allocated code, and the reasons for them, as text.

use std::collections::BTreeSet;
use std::path::Path;

use chordal::explain::{Charge, Line, Load, Overhead, Reason};
use chordal::{Action, Block, Form, Id, Inst, Kind, Place};
use chordal_text::SourceLine;
use maud::{Markup, html};

use super::lanes;
use super::subject::{Subject, amount, one_line};

/// A guard of a JIT may have thousands of operands.
const MOST_OPERANDS: usize = 12;

/// What an overhead is called. The style sheet has a class of each name.
pub fn noun(overhead: Overhead) -> &'static str {
    match overhead {
        Overhead::Move => "move",
        Overhead::Spill => "spill",
        Overhead::Reload => "reload",
        Overhead::Remat => "remat",
        Overhead::Save => "save",
        Overhead::Split => "jump",
    }
}

/// `file.c:12`, without the folders.
pub fn position(at: &SourceLine<'_>) -> String {
    let name = Path::new(&*at.file).file_name().unwrap_or_default();
    format!("{}:{}", one_line(&name.to_string_lossy()), at.line)
}

pub fn code(subject: &Subject, line: usize) -> String {
    let index = match subject.explanation.lines[line] {
        Line::Inst(inst) => return instruction(subject, inst),
        Line::Prologue => return format!("prologue{}", saved(subject, line, ": save")),
        Line::Edit(index) => index,
    };
    let action = subject.allocation.edits[index].action;
    let verb = match action {
        Action::Move { .. } => "move",
        Action::Spill { .. } => "spill",
        Action::Reload { .. } => "reload",
        Action::Remat { .. } => "remat",
        Action::Save { .. } => "save",
        Action::Restore { .. } => "restore",
        Action::OpenFrame => return format!("open frame{}", saved(subject, line, ", save")),
        Action::CloseFrame => return format!("close frame{}", saved(subject, line, ", restore")),
    };
    let value = subject.charges_at(line).iter().find_map(|charge| charge.value);
    let value = value.map(|value| format!(" {}", subject.value_name(value))).unwrap_or_default();
    let from = match action {
        Action::Remat { inst, .. } => subject.mnemonic(inst),
        _ => subject.place_name(action.ends().0),
    };
    format!("{verb}{value}: {from} → {}", subject.place_name(action.ends().1))
}

fn saved(subject: &Subject, line: usize, lead: &str) -> String {
    let regs = subject.charges_at(line).iter().filter_map(lanes::saved);
    let names = regs.collect::<BTreeSet<_>>().into_iter().map(Place::Reg);
    let names: String = names.map(|reg| format!(" {}", subject.place_name(reg))).collect();
    if names.is_empty() { names } else { format!("{lead}{names}") }
}

fn instruction(subject: &Subject, inst: Inst) -> String {
    let places = &subject.allocation.places[subject.function.operand_range(inst)];
    let list = |is_def: bool| {
        let operands = subject.function.operands(inst).iter().zip(places);
        let own = operands.filter(|(operand, _)| operand.role.is_def() == is_def);
        let words = own.take(MOST_OPERANDS + 1).enumerate().map(|(count, (operand, &place))| {
            let (value, place) = (subject.value_name(operand.value), subject.place_name(place));
            if count == MOST_OPERANDS { "…".into() } else { format!("{value}@{place}") }
        });
        words.collect::<Vec<_>>().join(", ")
    };
    let (defs, mut mnemonic, uses) = (list(true), subject.mnemonic(inst), list(false));
    mnemonic.extend(subject.callee(inst).map(|name| format!(" {name}")));
    let form = match subject.allocation.forms[inst.index()] {
        Form::Commuted => " (commuted)",
        Form::Untied => " (untied)",
        _ => "",
    };
    format!("{defs}{}{mnemonic} {uses}{form}", if defs.is_empty() { "" } else { " = " })
}

/// Says why charges are there, and keeps count of the lines that it has linked to.
pub struct Teller<'a> {
    subject: &'a Subject<'a>,
    inst_lines: Vec<usize>,
    pub linked: BTreeSet<usize>,
}

impl<'a> Teller<'a> {
    pub fn new(subject: &'a Subject<'a>) -> Self {
        let lines = subject.explanation.lines.iter().enumerate();
        let mut inst_lines = Vec::new();
        for (line, what) in lines {
            if let Line::Inst(inst) = what {
                // A deleted instruction is linked to the next that remains.
                inst_lines.resize(inst.index() + 1, line);
            }
        }
        Self { subject, inst_lines, linked: BTreeSet::new() }
    }

    /// One paragraph for each different charge of a line.
    pub fn note(&mut self, charges: &[Charge]) -> Markup {
        let total = self.subject.stats.cost;
        html! {
            @for alike in charges.chunk_by(|a, b| a == b) {
                @let (charge, cost) = (&alike[0], alike[0].cost() * alike.len() as f64);
                p {
                    (self.reason(charge)) " "
                    i {
                        "Cost " (amount(cost)) ": " (usize::from(charge.price) * alike.len())
                        " each time, " (amount(charge.frequency)) "× a call"
                        @if cost > 0.0 { ", " (amount(100.0 * cost / total)) "% of the function's" } "."
                    }
                }
            }
        }
    }

    fn reason(&mut self, charge: &Charge) -> Markup {
        let subject = self.subject;
        let value =
            charge.value.map_or("An undefined value".into(), |value| subject.value_name(value));
        let reg = |reg| subject.place_name(Place::Reg(reg));
        html! {
            @match charge.reason {
                Reason::Clobber(inst, load) => {
                    (value) " lives across " (self.inst(inst)) ", which " (clobbers(load))
                }
                Reason::Pressure(inst, Load { live, limit, .. }) => {
                    (value) " has no register at " (self.inst(inst)) ", where "
                    (live.max(limit + 1)) " are wanted and there are " (limit) "."
                }
                Reason::Memory(inst) => { (value) " is in memory for " (self.inst(inst)) "." }
                Reason::Fixed(inst, fixed) => {
                    (value) " must be in " (reg(fixed)) " for " (self.inst(inst)) "."
                }
                Reason::Class(inst, class) => {
                    (value) " must be in class " (one_line(&subject.target.class(class).name))
                    " for " (self.inst(inst)) "."
                }
                Reason::Tied(inst) => {
                    (value) " is copied because " (self.inst(inst)) " overwrites its operand."
                }
                Reason::Survives(inst) => {
                    (value) " moves to a register that " (self.inst(inst)) " spares."
                }
                Reason::Displaced(inst) => {
                    (value) " makes way for what " (self.inst(inst)) " and the code after it need."
                }
                Reason::Join(block) => {
                    (value) " must be in one place on all paths into " (self.block(block)) "."
                }
                Reason::Cycle => { (value) " steps aside while values trade places." }
                Reason::Cheap => { (value) " is made again, which is no dearer than keeping it." }
                Reason::Copy => { (value) " is a copy that cannot share the register of its source." }
                Reason::Saved(saved, write) => {
                    "The caller expects " (reg(saved)) " back, and "
                    @match write {
                        Some(line) => { (self.line(line, &code(subject, line))) " writes it." }
                        None => "the function may change it.",
                    }
                }
                Reason::Split(edge) => {
                    "The edge to " (self.block(subject.function.successor(edge).block))
                    " needs a block of its own for this code, and so a jump."
                }
                _ => "The allocator gives no reason.",
            }
        }
    }

    fn inst(&mut self, inst: Inst) -> Markup {
        let kind = self.subject.function.instruction(inst).kind;
        let (lead, text) = match (self.subject.callee(inst), kind) {
            (Some(callee), _) => ("the call to ", callee),
            (None, Kind::Call | Kind::CallTwice) => ("the call ", self.subject.mnemonic(inst)),
            (None, _) => ("", self.subject.mnemonic(inst)),
        };
        html! { (lead) (self.line(self.inst_lines[inst.index()], &text)) }
    }

    fn line(&mut self, line: usize, text: &str) -> Markup {
        self.linked.insert(line);
        html! {
            a href={ "#" (self.subject.line_anchor(line)) } { (text) }
            @if let Some(at) = self.subject.source(line) { " (" (position(at)) ")" }
        }
    }

    fn block(&self, block: Block) -> Markup {
        html! { a href={ "#" (self.subject.anchor(block)) } { (self.subject.block_name(block)) } }
    }
}

fn clobbers(Load { live, held, limit }: Load) -> String {
    let spares = format!("spares {limit} register{}", if limit == 1 { "" } else { "s" });
    match limit {
        0 => "spares no register that could hold it.".into(),
        _ if held >= limit => format!("{spares}, and {} are wanted.", live.max(limit + 1)),
        _ => format!("{spares}. With {held} in use, it was not worth taking one more."),
    }
}
