//! One allocated function, with the names, anchors and rows that all parts of its section share.

use std::fmt::Display;

use chordal::explain::{Charge, Explanation, Line};
use chordal::{Allocation, Block, Function, Id, Inst, Place, Point, Stats, Target, Value};
use chordal_text::{Names, SourceLine};

use super::sources::Sources;

/// The height of a row of the listing in pixels, as `--row` in the style sheet.
pub const ROW: usize = 16;
/// The number of shades, `h0` and so on in the style sheet.
const SHADES: f32 = 8.0;

pub struct Subject<'a> {
    /// Tells its anchors from those of other functions.
    pub number: usize,
    pub file: &'a str,
    pub target: &'a Target,
    pub function: &'a Function,
    pub names: &'a Names<'a>,
    pub sources: &'a Sources,
    pub allocation: &'a Allocation,
    pub stats: Stats,
    pub explanation: &'a Explanation,
}

impl Subject<'_> {
    /// The id of a block, a value or, by a prefix of the caller's, anything else.
    pub fn anchor(&self, part: impl Display) -> String {
        format!("f{}{part}", self.number)
    }

    pub fn line_anchor(&self, line: usize) -> String {
        self.anchor(format_args!("l{line}"))
    }

    pub fn block_name(&self, block: Block) -> String {
        one_line(&self.names.blocks[block.index()])
    }

    pub fn mnemonic(&self, inst: Inst) -> String {
        one_line(&self.names.mnemonics[inst.index()])
    }

    pub fn callee(&self, inst: Inst) -> Option<String> {
        let callees = &self.function.links.callees;
        let position = callees.binary_search_by_key(&inst, |callee| callee.inst).ok()?;
        Some(one_line(&callees[position].name))
    }

    pub fn value_name(&self, value: Value) -> String {
        let value = self.explanation.names[value.index()].unwrap_or(value);
        format!("%{}", one_line(&self.names.values[value.index()]))
    }

    pub fn place_name(&self, place: Place) -> String {
        match place {
            Place::None => String::new(),
            Place::Reg(reg) => one_line(&self.target.register(reg).name),
            Place::Slot(slot) => format!("[{}]", slot.0),
        }
    }

    /// The row of a line. Each piece has a row for its label first.
    pub fn row(&self, line: usize) -> usize {
        line + self.explanation.pieces.partition_point(|piece| piece.lines.start <= line)
    }

    pub fn rows(&self) -> usize {
        self.explanation.lines.len() + self.explanation.pieces.len()
    }

    pub fn charges_at(&self, line: usize) -> &[Charge] {
        let all = &self.explanation.charges;
        &all[all.partition_point(|it| it.line < line)..all.partition_point(|it| it.line <= line)]
    }

    /// The source of a line. Inserted code has that of the nearest instruction in its block that has one.
    pub fn source(&self, line: usize) -> Option<&SourceLine<'_>> {
        let of = |inst: Inst| self.names.lines.get(inst.index())?.as_ref();
        let insts = self.function.insts(self.explanation.piece(line).block);
        let next = match self.explanation.lines[line] {
            Line::Inst(inst) => return of(inst),
            Line::Prologue => Inst(0),
            Line::Edit(index) => match self.allocation.edits[index].at {
                Point::Before(inst) => inst,
                Point::Edge(_) => Inst::new(insts.indices().end),
            },
        };
        let (earlier, later) =
            (insts.indices().start..next.index(), next.index()..insts.indices().end);
        later.take(8).chain(earlier.rev().take(8)).find_map(|inst| of(Inst::new(inst)))
    }

    /// Gives the class that shades what runs at a frequency. Each shade is the same multiple of the last.
    pub fn shades(&self) -> impl Fn(f32) -> String {
        let pieces = self.explanation.pieces.iter();
        let hottest = pieces.map(|piece| piece.frequency).fold(16.0, f32::max).log2();
        move |frequency| {
            let heat = (frequency.log2() + 4.0) / (hottest + 4.0);
            format!("h{}", (heat * SHADES).clamp(0.0, SHADES - 1.0) as u32)
        }
    }
}

/// A name with its control characters spelt out, so that it keeps to its row.
pub fn one_line(name: &str) -> String {
    let spelt = |c: char| c.escape_default().take(if c.is_control() { usize::MAX } else { 0 });
    name.chars().flat_map(|c| spelt(c).chain((!c.is_control()).then_some(c))).collect()
}

/// A frequency or a cost, to about three figures.
pub fn amount(number: impl Into<f64>) -> String {
    match number.into() {
        0.0 => "0".into(),
        number @ 0.01..1e7 => {
            let decimals = (2.0 - number.log10().floor()).clamp(0.0, 3.0) as usize;
            let text = format!("{number:.decimals$}");
            if decimals == 0 {
                text
            } else {
                text.trim_end_matches('0').trim_end_matches('.').into()
            }
        }
        number => format!("{number:.1e}"),
    }
}
