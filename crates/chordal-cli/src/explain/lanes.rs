//! The drawing beside the code: a lane for each register and slot, in which each value is one path,
//! and the pressure on each bank against its limit.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use chordal::explain::{Bank, Charge, Line, Load, Reason, Stay};
use chordal::{Id, Place, Reg, Value};
use maud::{Markup, html};

use super::subject::{ROW, Subject, one_line};
use super::words::noun;

/// Widths, in pixels.
const REGISTER: usize = 13;
const CURVE: usize = 72;
const GAP: usize = 10;
const ALL_SLOTS: usize = 120;
/// The height of the heading, as in the style sheet.
const HEADING: usize = 52;
/// The number of colours, `c0` and so on in the style sheet.
const COLOURS: usize = 8;

pub struct Lanes<'a> {
    subject: &'a Subject<'a>,
    /// The registers that have a lane, from left to right.
    regs: Vec<Reg>,
    /// The lanes that each register in use lies over.
    overlaps: BTreeMap<Reg, Vec<usize>>,
    /// The width of a slot's lane.
    slot: usize,
    /// The banks in which something is live, the busiest first.
    banks: Vec<&'a Bank>,
}

impl<'a> Lanes<'a> {
    pub fn new(subject: &'a Subject<'a>) -> Self {
        let (target, explanation) = (subject.target, subject.explanation);
        let held = explanation.stays.iter().filter_map(|stay| match stay.place {
            Place::Reg(reg) => Some(reg),
            _ => None,
        });
        let used: BTreeSet<Reg> =
            held.chain(explanation.charges.iter().filter_map(saved)).collect();
        let overlap = |a: Reg, b: Reg| {
            target.register(a).units.iter().any(|unit| target.register(b).units.contains(unit))
        };
        let mut banks: Vec<_> = explanation.banks.iter().filter(|bank| peak(bank) > 0).collect();
        banks.sort_by_key(|bank| std::cmp::Reverse(peak(bank)));
        let mut regs: Vec<Reg> = Vec::new();
        let members = banks.iter().flat_map(|bank| &target.class(bank.class).regs);
        for &reg in members.chain(&used) {
            if used.iter().any(|&it| overlap(reg, it)) && !regs.iter().any(|&it| overlap(reg, it)) {
                regs.push(reg);
            }
        }
        let lanes = |reg| (0..regs.len()).filter(|&lane| overlap(reg, regs[lane])).collect();
        let overlaps = used.iter().map(|&reg| (reg, lanes(reg))).collect();
        let slot = (ALL_SLOTS / subject.allocation.slots.len().max(1)).clamp(2, REGISTER);
        Self { subject, regs, overlaps, slot, banks }
    }

    fn curve_start(&self, bank: usize) -> usize {
        self.regs.len() * REGISTER + GAP + bank * (CURVE + GAP)
    }

    fn slot_start(&self, slot: usize) -> usize {
        self.curve_start(self.banks.len()) + slot * self.slot
    }

    fn width(&self) -> usize {
        self.slot_start(0) + (self.subject.allocation.slots.len() * self.slot).max(3 * GAP) + GAP
    }

    /// The left edge and the width of each bar that shows a place.
    fn bars(&self, place: Place) -> Vec<(usize, usize)> {
        match place {
            Place::None => Vec::new(),
            Place::Reg(reg) => {
                let lanes = self.overlaps.get(&reg).into_iter().flatten();
                lanes.map(|lane| (lane * REGISTER + 2, REGISTER - 4)).collect()
            }
            Place::Slot(slot) => vec![(self.slot_start(slot.index()), self.slot - self.slot / 3)],
        }
    }

    pub fn heading(&self) -> Markup {
        let subject = self.subject;
        html! {
            svg width=(self.width()) height=(HEADING) {
                @for (lane, &reg) in self.regs.iter().enumerate() {
                    text transform={ "translate(" (lane * REGISTER + 10) " " (HEADING - 4) ")rotate(-90)" } {
                        (subject.place_name(Place::Reg(reg)))
                    }
                }
                @for (position, bank) in self.banks.iter().enumerate() {
                    @let x = self.curve_start(position);
                    text x=(x) y=(HEADING - 30) { (one_line(&subject.target.class(bank.class).name)) }
                    text x=(x) y=(HEADING - 17) { "peak " (peak(bank)) }
                    text x=(x) y=(HEADING - 4) { "limit " (bank.loads[0].limit) }
                }
                @if !subject.allocation.slots.is_empty() {
                    text x=(self.slot_start(0)) y=(HEADING - 4) { "slots" }
                }
            }
        }
    }

    pub fn drawing(&self) -> Markup {
        let (subject, height) = (self.subject, self.subject.rows() * ROW);
        let paths = subject.explanation.stays.chunk_by(|a, b| a.value == b.value);
        let rules =
            subject.explanation.pieces.iter().map(|piece| subject.row(piece.lines.start) - 1);
        html! {
            svg.lanes width=(self.width()) height=(height) {
                path.rule d={
                    @for row in rules { "M0 " (row * ROW) "h" (self.width()) }
                    @for lane in 0..=self.regs.len() { "M" (lane * REGISTER) " 0v" (height) }
                } {}
                @for colour in 0..COLOURS {
                    g class={ "c" (colour) } {
                        @for stays in paths.clone().skip(colour).step_by(COLOURS) {
                            path id=(subject.anchor(stays[0].value)) d=(self.path(stays)) {
                                title { (subject.value_name(stays[0].value)) }
                            }
                        }
                    }
                }
                @for (position, bank) in self.banks.iter().enumerate() { (self.curves(position, bank)) }
                @for (class, d) in self.marks() { path class={ "mark " (class) } d=(d) {} }
            }
        }
    }

    /// Draws a value's path once more, over the others.
    pub fn trail(&self, value: Value) -> Markup {
        html! { svg { use href={ "#" (self.subject.anchor(value)) } {} } }
    }

    /// The pixels of some half lines. What starts a piece reaches up over its label.
    fn extent(&self, halves: &Range<usize>) -> Range<usize> {
        let top = |half: usize| self.subject.row(half / 2) * ROW + half % 2 * ROW / 2;
        let is_head =
            halves.start == 2 * self.subject.explanation.piece(halves.start / 2).lines.start;
        top(halves.start) - if is_head { ROW } else { 0 }..top(halves.end - 1) + ROW / 2
    }

    fn path(&self, stays: &[Stay]) -> String {
        let mut bars: Vec<_> = (stays.iter())
            .flat_map(|stay| {
                self.bars(stay.place).into_iter().map(|bar| (bar, self.extent(&stay.halves)))
            })
            .collect();
        bars.sort_by_key(|(bar, extent)| (*bar, extent.start));
        let unbroken =
            bars.chunk_by(|above, below| above.0 == below.0 && above.1.end == below.1.start);
        let rectangle = |run: &[((usize, usize), Range<usize>)]| {
            let ((x, width), top) = (run[0].0, run[0].1.start);
            format!("M{x} {top}h{width}V{}H{x}", run[run.len() - 1].1.end - 1)
        };
        unbroken.map(rectangle).collect()
    }

    fn curves(&self, position: usize, bank: &Bank) -> Markup {
        let (left, most) = (self.curve_start(position), peak(bank).max(bank.loads[0].limit));
        let steps = |of: fn(&Load) -> u32| {
            let (mut path, mut line) = (String::new(), 0);
            for run in bank.loads.chunk_by(|a, b| of(a) == of(b)) {
                let x = left + of(&run[0]) as usize * CURVE / most as usize;
                line += run.len();
                let start = if path.is_empty() { format!("M{x} 0") } else { format!("H{x}") };
                path += &format!("{start}V{}", (self.subject.row(line - 1) + 1) * ROW);
            }
            path
        };
        html! {
            path.over d={ (steps(|load| load.live)) "H" (left) "V0" } {}
            path.under d={ (steps(|load| load.live.min(load.limit))) "H" (left) "V0" } {}
            path.limit d=(steps(|load| load.limit)) {}
        }
    }

    /// For each kind of edit, a dot where each writes or saves, and a line from where a move reads.
    fn marks(&self) -> BTreeMap<&'static str, String> {
        let (subject, mut marks) = (self.subject, BTreeMap::<_, String>::new());
        let middle = |place| self.bars(place).first().map(|(x, width)| x + width / 2);
        for charge in &subject.explanation.charges {
            let (from, to) = match (saved(charge), subject.explanation.lines[charge.line]) {
                (Some(reg), _) => (Place::None, Place::Reg(reg)),
                (None, Line::Edit(index)) if charge.value.is_some() => {
                    subject.allocation.edits[index].action.ends()
                }
                _ => continue,
            };
            let (Some(x), y) = (middle(to), subject.row(charge.line) * ROW + ROW / 2) else {
                continue;
            };
            let dot = format!("M{} {y}H{x}m-2-2h4v4h-4z", middle(from).unwrap_or(x));
            *marks.entry(noun(charge.overhead)).or_default() += &dot;
        }
        marks
    }
}

fn peak(bank: &Bank) -> u32 {
    bank.loads.iter().map(|load| load.live).max().unwrap_or(0)
}

/// The callee-saved register that a charge is for, if it is for one.
pub fn saved(charge: &Charge) -> Option<Reg> {
    if let Reason::Saved(reg, _) = charge.reason { Some(reg) } else { None }
}
