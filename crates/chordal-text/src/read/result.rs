//! Turns a result's lines into an [`Allocation`](chordal::Allocation).
//!
//! The result must have its input's blocks, instructions, operands and edges, in order and under
//! the same names. It may repeat their classes, constraints and attributes, but the input's count.

use chordal::{
    Action, Block, Edge, Edit, Id, Inst, LiveIn, Location, Packet, Place, Point, Root, Value,
};
use foldhash::HashMap;

use super::cursor::{Cursor, Name};
use super::instruction::{self, Mention, Reference};
use super::line::{self, Item, Note};
use super::target::Scope;
use crate::source::{Error, Result, Span};
use crate::syntax::defining_insts;
use crate::{ParsedFunction, ParsedResult};

/// What the input has next.
#[derive(Clone, Copy, PartialEq)]
enum Next {
    Block(Block),
    Inst(Inst),
    Edge(Edge),
    End,
}

struct Reader<'s> {
    scope: &'s Scope,
    input: &'s ParsedFunction<'s>,
    values: HashMap<&'s str, Value>,
    defining_insts: Vec<Option<Inst>>,
    /// Its source map grows with each item, and so tells how far the reading is.
    result: ParsedResult,
    edits: Vec<(Edit, Span)>,
    /// How many edits and instructions came before the last `{`.
    opened: (usize, usize),
}

/// Reads from `function` to `end`.
pub fn read(
    cursor: &mut Cursor<'_>,
    scope: &Scope,
    input: &ParsedFunction<'_>,
) -> Result<ParsedResult> {
    let function = &input.function;
    if !cursor.eat_keyword("function") {
        return Err(cursor.expected(format_args!("the result for function `{}`", function.name)));
    }
    let header = line::header(cursor)?;
    same_name(&header.name, "function ", &function.name)?;
    let mut reader = Reader {
        scope,
        input,
        values: input.names.values.iter().map(|name| &**name).zip(function.values()).collect(),
        defining_insts: defining_insts(function),
        result: ParsedResult::default(),
        edits: Vec::new(),
        opened: (0, 0),
    };
    reader.result.source.function = header.name.span.clone();
    let end = line::body(cursor, &header, |item, span| reader.take(item, span))?;
    if reader.next() != Next::End {
        return Err(reader.out_of_step(&end));
    }

    let Reader { mut result, mut edits, .. } = reader;
    super::bundles::sort_packets(&mut result.allocation.packets, &edits);
    edits.sort_by_key(|(edit, _)| edit.at);
    (result.allocation.edits, result.source.edits) = edits.into_iter().unzip();
    result.allocation.live_ins.sort_by_key(|live_in| live_in.at);
    result.allocation.locations.sort_by_key(|location| (location.value, location.first));
    result.allocation.roots.sort_unstable();
    Ok(result)
}

impl Reader<'_> {
    fn next(&self) -> Next {
        let (function, seen) = (&self.input.function, &self.result.source);
        if let Some(block) = seen.blocks.len().checked_sub(1).map(Block::new) {
            if function.insts(block).indices().contains(&seen.insts.len()) {
                return Next::Inst(Inst::new(seen.insts.len()));
            } else if function.edges(block).indices().contains(&seen.edges.len()) {
                return Next::Edge(Edge::new(seen.edges.len()));
            }
        }
        let more = seen.blocks.len() < function.blocks().len();
        if more { Next::Block(Block::new(seen.blocks.len())) } else { Next::End }
    }

    fn out_of_step(&self, span: &Span) -> Error {
        let names = &self.input.names;
        let expected = match self.next() {
            Next::Block(block) => format!("block `{}`", names.blocks[block.index()]),
            Next::Inst(inst) => format!("the instruction `{}`", names.mnemonics[inst.index()]),
            Next::Edge(edge) => format!("an edge to `{}`", self.successor(edge)),
            Next::End => "`end`".into(),
        };
        Error::new(span, format!("the input has {expected} here"))
    }

    fn successor(&self, edge: Edge) -> &str {
        &self.input.names.blocks[self.input.function.successor(edge).block.index()]
    }

    fn take(&mut self, item: Item<'_, '_>, span: Span) -> Result<()> {
        let in_block = !matches!(
            item,
            Item::Block { .. }
                | Item::Declaration(_)
                | Item::Answers(_)
                | Item::Note(
                    Note::Slot(..) | Note::FrameSaves(_) | Note::Waived(_) | Note::Clobbers(_)
                )
        );
        if in_block && self.next() == Next::Block(Block(0)) {
            self.result.source.blocks.push(span.clone());
        }
        let ParsedFunction { function, names, .. } = self.input;
        match (item, self.next()) {
            (Item::Declaration(_) | Item::Answers(_), _) => {}
            (Item::Open, _) => self.opened = (self.edits.len(), self.result.source.insts.len()),
            (Item::Close, _) => {
                let edits = self.opened.0..self.edits.len();
                let insts = super::bundles::bundle(self.opened.1..self.result.source.insts.len());
                self.result.allocation.packets.push(Packet { edits, insts });
            }
            (Item::Note(note), _) => self.note(note, span)?,
            (Item::Block { label, params, .. }, Next::Block(block)) => {
                same_name(&label, "block ", &names.blocks[block.index()])?;
                self.same_values(params.iter(), function.params(block).iter().copied(), &span)?;
                self.result.source.blocks.push(span);
            }
            (Item::Inst(given), Next::Inst(inst)) => {
                same_name(&given.mnemonic, "the instruction ", &names.mnemonics[inst.index()])?;
                let values = function.operands(inst).iter().map(|operand| operand.value);
                self.same_values(given.operands.iter().map(|o| &o.mention), values, &span)?;
                self.result.source.insts.push((span, self.result.source.operands.len()));
                self.result.allocation.forms.push(given.form);
                for operand in &given.operands {
                    let place =
                        operand.place.as_ref().map_or(Ok(Place::None), |p| self.place(p))?;
                    self.result.allocation.places.push(place);
                    self.result.source.operands.push(operand.span.clone());
                }
            }
            (Item::Edge(given), Next::Edge(edge)) => {
                same_name(&given.block, "an edge to ", self.successor(edge))?;
                self.same_values(given.args.iter(), function.args(edge).iter().copied(), &span)?;
                self.result.source.edges.push(span);
            }
            _ => return Err(self.out_of_step(&span)),
        }
        Ok(())
    }

    fn same_values<'m>(
        &self,
        given: impl ExactSizeIterator<Item = &'m Mention<'m>>,
        wanted: impl ExactSizeIterator<Item = Value>,
        span: &Span,
    ) -> Result<()> {
        if given.len() != wanted.len() {
            let message = format!("the number of values here is {} in the input", wanted.len());
            return Err(Error::new(span, message));
        }
        given.zip(wanted).try_for_each(|(mention, value)| {
            same_name(&mention.value, "the value ", &self.input.names.values[value.index()])
        })
    }

    fn note(&mut self, note: Note<'_>, span: Span) -> Result<()> {
        let action = match note {
            Note::Transfer { to, class, verb, from } => self.transfer(&to, &class, &verb, &from)?,
            Note::Remat { to, inst, inputs } => match self.place(&to)? {
                Place::Reg(to) => {
                    let [a, b] = inputs.map(|name| name.map(|name| self.scope.regs.get(&name)));
                    let inputs = [a.transpose()?, b.transpose()?];
                    Action::Remat { inst: self.definition(&inst)?, to, inputs }
                }
                _ => return Err(Error::new(&span, "a remat writes a register")),
            },
            Note::Frame(action) => action,
            Note::FrameSaves(regs) => {
                self.result.allocation.frame_saves.extend(self.scope.regs.get_all(&regs)?);
                return Ok(());
            }
            Note::Waived(regs) => {
                self.result.allocation.waived.extend(self.scope.regs.get_all(&regs)?);
                return Ok(());
            }
            Note::Clobbers(regs) => {
                let clobbers = self.result.allocation.clobbers.get_or_insert_default();
                clobbers.extend(self.scope.regs.get_all(&regs)?);
                return Ok(());
            }
            Note::Slot(slot, shape) => {
                let slots = &mut self.result.allocation.slots;
                if slot.index() != slots.len() {
                    let message = format!("slots are declared in order: [{}] is next", slots.len());
                    return Err(Error::new(&span, message));
                }
                slots.push(shape);
                return Ok(());
            }
            Note::Live(regs) => {
                let (at, regs) = (self.point(&span)?, self.scope.regs.get_all(&regs)?);
                let live_ins = regs.into_iter().map(|reg| LiveIn { at, reg });
                self.result.allocation.live_ins.extend(live_ins);
                return Ok(());
            }
            Note::Roots(roots) => {
                let Next::Inst(at) = self.next() else { return Err(self.out_of_step(&span)) };
                for (value, place) in roots {
                    let (value, place) = (self.value(&value)?, self.place(&place)?);
                    self.result.allocation.roots.push(Root { at, place, value });
                }
                return Ok(());
            }
            Note::Location { value, place, length } => {
                let Next::Inst(first) = self.next() else { return Err(self.out_of_step(&span)) };
                let (value, place) = (self.value(&value)?, self.place(&place)?);
                let last = Inst(first.0.saturating_add(length - 1));
                self.result.allocation.locations.push(Location { value, place, first, last });
                return Ok(());
            }
        };
        self.edits.push((Edit { at: self.point(&span)?, action }, span));
        Ok(())
    }

    /// The point that a line at this position is about: the instruction below or the edge above.
    fn point(&self, span: &Span) -> Result<Point> {
        let seen = &self.result.source;
        match (self.next(), seen.edges.last(), seen.blocks.last()) {
            (Next::Inst(inst), ..) => Ok(Point::Before(inst)),
            (_, Some(edge), Some(block)) if edge.start > block.start => {
                Ok(Point::Edge(Edge::new(seen.edges.len() - 1)))
            }
            _ => Err(Error::new(span, "this line belongs above an instruction or below an edge")),
        }
    }

    fn transfer(
        &self,
        to: &instruction::Place<'_>,
        class: &Name<'_>,
        verb: &Name<'_>,
        from: &instruction::Place<'_>,
    ) -> Result<Action> {
        let class = self.scope.classes.get(class)?;
        Err(verb.error(match (&*verb.text, self.place(from)?, self.place(to)?) {
            ("move", Place::Reg(from), Place::Reg(to)) => {
                return Ok(Action::Move { class, from, to });
            }
            ("spill", Place::Reg(from), Place::Slot(to)) => {
                return Ok(Action::Spill { class, from, to });
            }
            ("reload", Place::Slot(from), Place::Reg(to)) => {
                return Ok(Action::Reload { class, from, to });
            }
            ("save", Place::Reg(from), Place::Slot(to)) => {
                return Ok(Action::Save { class, from, to });
            }
            ("restore", Place::Slot(from), Place::Reg(to)) => {
                return Ok(Action::Restore { class, from, to });
            }
            ("move", ..) => "a move goes from a register to a register",
            ("spill", ..) => "a spill goes from a register to a slot",
            ("reload", ..) => "a reload goes from a slot to a register",
            ("save", ..) => "a save goes from a register to a slot",
            ("restore", ..) => "a restore goes from a slot to a register",
            _ => "expected move, spill, reload, remat, save or restore",
        }))
    }

    fn place(&self, place: &instruction::Place<'_>) -> Result<Place> {
        match place {
            instruction::Place::Reg(label) => self.scope.regs.get(label).map(Place::Reg),
            instruction::Place::Slot(slot) => Ok(Place::Slot(*slot)),
        }
    }

    fn value(&self, name: &Name<'_>) -> Result<Value> {
        let unknown = || name.error(format!("the input has no value `%{}`", name.text));
        self.values.get(&*name.text).copied().ok_or_else(unknown)
    }

    fn definition(&self, reference: &Reference<'_>) -> Result<Inst> {
        match reference {
            Reference::Position(position, _) => Ok(Inst(*position)),
            Reference::Value(name) => self.defining_insts[self.value(name)?.index()]
                .ok_or_else(|| name.error(format!("no instruction defines `%{}`", name.text))),
        }
    }
}

fn same_name(given: &Name<'_>, what: &str, wanted: &str) -> Result<()> {
    if given.text == wanted {
        return Ok(());
    }
    Err(given.error(format!("the input has {what}`{wanted}` here")))
}
