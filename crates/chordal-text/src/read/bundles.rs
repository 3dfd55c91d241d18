//! The parts of the grammar that are about bundles.

use std::ops::Range;

use chordal::{Bundle, Edit, Id, Inst, Issue, IssueSlots, Packet, Point};

use super::cursor::Cursor;
use super::line::{Item, Note};
use crate::source::{Error, Result, Span};

/// Reads the numbers of some issue slots.
pub fn slots(cursor: &mut Cursor<'_>) -> Result<IssueSlots> {
    let mut slots = 0;
    while cursor.at_name() {
        let (start, what) = (cursor.position(), "the number of an issue slot, from 0 to 31");
        let slot = IssueSlots::checked_shl(1, cursor.number(what)?);
        slots |=
            slot.ok_or_else(|| Error::new(&cursor.since(start), format!("expected {what}")))?;
    }
    Ok(slots)
}

/// Reads what follows `issue` in a target.
pub fn rows(cursor: &mut Cursor<'_>, table: &mut Vec<Issue>) -> Result<()> {
    let mut names = vec![cursor.name("a mnemonic")?];
    names.extend(cursor.names()?);
    cursor.expect("=")?;
    let slots = slots(cursor)?;
    for name in names {
        if table.iter().any(|row| row.name == name.text) {
            return Err(name.error(format!("`{}` already has its issue slots", name.text)));
        }
        table.push(Issue { name: name.text.into(), slots });
    }
    Ok(())
}

/// Reads what follows `.answers`.
pub fn answers(cursor: &mut Cursor<'_>) -> Result<Vec<bool>> {
    let words = cursor.names()?;
    if let Some(word) = words.iter().find(|word| word.text.contains(|c| c != 'y' && c != 'n')) {
        return Err(word.error("answers are the letters `y` and `n`"));
    }
    Ok(words.iter().flat_map(|word| word.text.chars()).map(|letter| letter == 'y').collect())
}

/// The instructions at these positions.
pub fn bundle(insts: Range<usize>) -> Option<Bundle> {
    insts
        .clone()
        .next_back()
        .map(|last| Bundle { first: Inst::new(insts.start), last: Inst::new(last) })
}

/// Moves the packets as sorting will move the edits: those on edges go behind those in blocks.
pub fn sort_packets(packets: &mut [Packet], edits: &[(Edit, Span)]) {
    let mut on_edges = vec![0];
    for (position, (edit, _)) in edits.iter().enumerate() {
        on_edges.push(on_edges[position] + usize::from(matches!(edit.at, Point::Edge(_))));
    }
    let is_on_edge = |it: &Packet| on_edges[it.edits.start] < on_edges[it.edits.end];
    packets.sort_by_key(is_on_edge);
    for packet in packets {
        let (start, passed) = (packet.edits.start, on_edges[packet.edits.start]);
        let in_blocks = edits.len() - on_edges[edits.len()];
        let start = if is_on_edge(packet) { in_blocks + passed } else { start - passed };
        packet.edits = start..start + packet.edits.len();
    }
}

/// Checks that the braces of one function match, and that each pair has code between them.
#[derive(Default)]
pub struct Braces {
    open: Option<Span>,
    has_edit: bool,
    has_inst: bool,
}

impl Braces {
    pub fn follow(&mut self, item: &Item<'_, '_>, span: &Span) -> Result<()> {
        match item {
            Item::Open => {
                self.require_closed()?;
                *self = Self { open: Some(span.clone()), ..Self::default() };
            }
            Item::Close => {
                let open = self.open.take().ok_or_else(|| Error::new(span, "no bundle is open"))?;
                if !self.has_edit && !self.has_inst {
                    return Err(Error::new(&open, "the bundle is empty"));
                }
            }
            Item::Block { .. } | Item::Edge(_) => self.require_closed()?,
            Item::Inst(_) => self.has_inst = true,
            Item::Note(Note::Transfer { .. } | Note::Remat { .. } | Note::Frame(_)) => {
                if self.open.is_some() && self.has_inst {
                    let message =
                        "inserted code cannot go between or after the members of a bundle";
                    return Err(Error::new(span, message));
                }
                self.has_edit = true;
            }
            _ => {}
        }
        Ok(())
    }

    pub fn require_closed(&self) -> Result<()> {
        let message = "this bundle needs its `}` before the next bundle, edge or label, or `end`";
        self.open.as_ref().map_or(Ok(()), |open| Err(Error::new(open, message)))
    }
}
