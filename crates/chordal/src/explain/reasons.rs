//! Finds the reason for each charge, from what it serves and what the value went through before.

use alloc::collections::{BTreeSet, VecDeque};
use alloc::vec::Vec;

use super::survey::Survey;
use super::{Charge, Line, Reason};
use crate::allocation::{Action, Allocation, Edit, Place, Point};
use crate::analyse::Facts;
use crate::function::{Constraint, Operand};
use crate::ids::{Block, Id, Inst, Reg, Table, Value};
use crate::stats::{Item, Source, each_item};
use crate::trace::{Reader, Room, Wanted};

/// How many lines a search looks at. A value that is out of its register for longer has met enough.
const HORIZON: usize = 2000;

struct Inquiry<'a> {
    facts: &'a Facts<'a>,
    allocation: &'a Allocation,
    survey: &'a Survey,
    /// The line that defines each value, unless it is a parameter.
    definitions: Table<Value, Option<usize>>,
}

pub(super) fn charges(facts: &Facts, allocation: &Allocation, survey: &Survey) -> Vec<Charge> {
    let mut definitions = Table::default();
    definitions.reset(facts.function.values().len(), None);
    for inst in facts.function.all_insts() {
        for def in facts.function.operands(inst).iter().filter(|operand| operand.role.is_def()) {
            definitions[def.value] = Some(survey.inst_lines[inst]);
        }
    }
    let inquiry = Inquiry { facts, allocation, survey, definitions };
    let mut charges = Vec::new();
    each_item(facts, allocation, |item| charges.extend(inquiry.charge(item)));
    charges.sort_by_key(|charge| charge.line);
    charges
}

impl Inquiry<'_> {
    fn charge(&self, Item { overhead, source, frequency, price }: Item) -> Option<Charge> {
        let (survey, overhead) = (self.survey, overhead?);
        let (line, value, reason) = match source {
            Source::Inst(inst) => (survey.inst_lines[inst], self.name(inst, 0), Reason::Copy),
            Source::Operand(inst, position) => {
                let reason = self.operand_in_memory(inst, position);
                (survey.inst_lines[inst], self.name(inst, position), reason)
            }
            Source::Edit(index) => {
                let value = survey.served[index].map(|wanted| wanted.value);
                (survey.edit_lines[index], value, self.edit(index))
            }
            Source::Jump(index) => {
                let Point::Edge(edge) = self.allocation.edits[index].at else { return None };
                (survey.edit_lines[index], None, Reason::Split(edge))
            }
            Source::Saved(reg, edit) => {
                let line = edit.map_or(0, |index| survey.edit_lines[index]);
                let is_restore = edit.is_some_and(|index| {
                    matches!(
                        self.allocation.edits[index].action,
                        Action::Restore { .. } | Action::CloseFrame
                    )
                });
                (
                    line,
                    None,
                    Reason::Saved(reg, self.first_write(reg, if is_restore { 0 } else { line })),
                )
            }
        };
        Some(Charge { line, overhead, value, frequency, price, reason })
    }

    fn operand(&self, inst: Inst, position: usize) -> Operand {
        self.facts.function.operands(inst)[position]
    }

    fn name(&self, inst: Inst, position: usize) -> Option<Value> {
        self.survey.explanation.names[self.operand(inst, position).value.index()]
    }

    fn operand_in_memory(&self, inst: Inst, position: usize) -> Reason {
        let operand = self.operand(inst, position);
        let read = match operand.constraint {
            Constraint::Stack => None,
            Constraint::Tied(source) => self.name(inst, source.into()),
            _ => self.name(inst, position).filter(|_| !operand.role.is_def()),
        };
        let cause = read.and_then(|value| self.absence(value, self.survey.inst_lines[inst]));
        cause.unwrap_or(Reason::Memory(inst))
    }

    fn edit(&self, index: usize) -> Reason {
        let (edit, line) = (self.allocation.edits[index], self.survey.edit_lines[index]);
        let around = match edit.at {
            Point::Before(inst) => Reason::Displaced(inst),
            Point::Edge(edge) => Reason::Join(self.facts.function.successor(edge).block),
        };
        // What nothing reads is an undefined value on its way to a parameter.
        let Some(wanted) = self.survey.served[index] else { return around };
        let demand = self.demand(edit.at, &wanted);
        let join = wanted.join.map(Reason::Join);
        match (edit.action, wanted.reader) {
            (_, Reader::Edit(next)) if self.is_detour(index, next) => Reason::Cycle,
            (Action::Move { .. }, Reader::Edit(next)) if self.follows(index, next) => {
                self.edit(next)
            }
            (Action::Spill { .. }, Reader::Edit(next)) => {
                self.reload(next).or(join).unwrap_or(around)
            }
            (Action::Spill { .. }, Reader::Operand(inst, at)) => self.operand_in_memory(inst, at),
            (Action::Reload { .. }, _) => self.reload(index).or(demand).or(join).unwrap_or(around),
            (Action::Remat { .. }, _) => {
                // The original is where the value was never in a register, and not in memory either.
                let absence = || self.absence(wanted.value, line);
                let cause = demand.or_else(absence).filter(|it| !matches!(it, Reason::Memory(_)));
                cause.unwrap_or(Reason::Cheap)
            }
            (action, _) => {
                let is_clobbered = |&inst: &Inst| self.clobbers(inst, action.ends().0);
                let next = if let Point::Before(inst) = edit.at { Some(inst) } else { None };
                let threat = next.filter(is_clobbered).or(wanted.call.filter(is_clobbered));
                let is_departing = next.is_none_or(|inst| self.is_boundary(inst));
                let rescue = threat.map(Reason::Survives);
                demand.or(join.filter(|_| is_departing)).or(rescue).unwrap_or(around)
            }
        }
    }

    /// Whether edit `next` comes later than `index` at the same point.
    fn follows(&self, index: usize, next: usize) -> bool {
        index < next && self.allocation.edits[index].at == self.allocation.edits[next].at
    }

    /// Whether edit `index` only puts a register aside for `next`, while others overwrite it.
    fn is_detour(&self, index: usize, next: usize) -> bool {
        let edits = &self.allocation.edits;
        let room = |place| Room::of(self.facts, place);
        let source = room(edits[index].action.ends().0).filter(|it| matches!(it, Room::Reg(..)));
        let overwrites = |edit: &Edit| {
            source.zip(room(edit.action.ends().1)).is_some_and(|(a, b)| a.overlaps(b))
        };
        self.follows(index, next) && edits[index + 1..next].iter().any(overwrites)
    }

    /// Whether the code before `inst` may belong to an edge.
    fn is_boundary(&self, inst: Inst) -> bool {
        let line = self.survey.inst_lines[inst];
        let block = self.survey.explanation.piece(line).block;
        inst == self.facts.function.first_inst(block)
            || inst == self.facts.function.terminator(block)
    }

    fn clobbers(&self, inst: Inst, place: Place) -> bool {
        matches!(Room::of(self.facts, place), Some(Room::Reg(bank, cells))
            if self.facts.cells.touched(self.facts.function.instruction(inst).clobbers, bank) & cells != 0)
    }

    /// What the instruction at `at` asks of the place that is wanted for it, if anything.
    fn demand(&self, at: Point, wanted: &Wanted) -> Option<Reason> {
        let Reader::Operand(inst, position) = wanted.reader else { return None };
        let function = self.facts.function;
        let places = &self.allocation.places[function.operand_range(inst)];
        let is_overwritten = function.operands(inst).iter().zip(places).any(|(operand, &place)| {
            matches!(operand.constraint, Constraint::Tied(_)) && place == wanted.place
        });
        let Operand { value, constraint, .. } = self.operand(inst, position);
        let is_narrow =
            |class| self.facts.usable(class) != self.facts.usable(function.class(value));
        match constraint {
            _ if at != Point::Before(inst) => None,
            Constraint::Fixed(reg) => Some(Reason::Fixed(inst, reg)),
            _ if is_overwritten => Some(Reason::Tied(inst)),
            Constraint::Class(class) | Constraint::Foldable(class) if is_narrow(class) => {
                Some(Reason::Class(inst, class))
            }
            _ => None,
        }
    }

    fn reload(&self, index: usize) -> Option<Reason> {
        self.absence(self.survey.served[index]?.value, self.survey.edit_lines[index])
    }

    /// Why `value` is in no register as `line` starts. This goes back along every path until the
    /// value is in one, for the hottest instruction that had no room for it.
    fn absence(&self, value: Value, line: usize) -> Option<Reason> {
        let (facts, explanation) = (self.facts, &self.survey.explanation);
        let loads = &explanation.banks[self.survey.bank_of(facts, value)?].loads;
        let (mut best, mut origin, mut budget) = (None::<(f32, Reason)>, None, HORIZON);
        let (mut seen, mut pending) = (BTreeSet::new(), VecDeque::from([(value, line, line)]));
        while let Some((value, within, end)) = pending.pop_front().filter(|_| budget > 0) {
            let piece = explanation.piece(within);
            let stop = self.last_held(value, end).filter(|&half| half > 2 * piece.lines.start);
            let stop = stop.map(|half| end.min(half / 2));
            let defined =
                self.definitions[value].filter(|def| (piece.lines.start..end).contains(def));
            let start = stop.max(defined).unwrap_or(piece.lines.start);
            budget = budget.saturating_sub(end - start + 1);
            for line in (start..end).rev() {
                let (Line::Inst(inst), load) = (explanation.lines[line], loads[line]) else {
                    continue;
                };
                let reason = match load.limit < loads[0].limit {
                    _ if Some(line) == defined => {
                        origin = origin.or(stop.is_none().then_some(Reason::Memory(inst)));
                        continue;
                    }
                    true => Reason::Clobber(inst, load),
                    false if load.held >= load.limit => Reason::Pressure(inst, load),
                    false => continue,
                };
                if best.is_none_or(|(frequency, _)| piece.frequency > frequency) {
                    best = Some((piece.frequency, reason));
                }
            }
            if stop.or(defined).is_none() {
                let sources = self.sources(piece.block, piece.edge.is_some(), value);
                let fresh = sources.filter(|&source| seen.insert(source));
                pending.extend(fresh.map(|(value, end)| (value, end - 1, end)));
            }
        }
        best.map(|(_, reason)| reason).or(origin)
    }

    /// The ends of the blocks that lead into a piece, each with what `value` is called there.
    fn sources(
        &self,
        block: Block,
        is_edge: bool,
        value: Value,
    ) -> impl Iterator<Item = (Value, usize)> {
        let (function, flow, survey) = (self.facts.function, self.facts.flow, self.survey);
        let end = |block| survey.explanation.pieces[survey.block_pieces[block]].lines.end;
        let position = function.params(block).iter().position(|&param| param == value);
        let edges = flow.preds(block).iter().filter(move |_| !is_edge).filter_map(move |&edge| {
            let passed = position.map_or(value, |position| function.args(edge)[position]);
            Some((survey.explanation.names[passed.index()]?, end(flow.edges[edge].from)))
        });
        edges.chain(is_edge.then(|| (value, end(block))))
    }

    /// The half line at which the last stay of `value` in a register ends, of those before line `end`.
    fn last_held(&self, value: Value, end: usize) -> Option<usize> {
        let stays = &self.survey.explanation.stays;
        let earlier =
            &stays[..stays.partition_point(|it| (it.value, it.halves.start) < (value, 2 * end))];
        let mut own = earlier.iter().rev().take_while(|stay| stay.value == value);
        let stay = own.find(|stay| matches!(stay.place, Place::Reg(_)))?;
        Some(stay.halves.end)
    }

    /// The nearest line from `line` on that writes `reg`.
    fn first_write(&self, reg: Reg, line: usize) -> Option<usize> {
        let (facts, explanation) = (self.facts, &self.survey.explanation);
        let room = Room::of(facts, Place::Reg(reg))?;
        let hits = |place| Room::of(facts, place).is_some_and(|other| other.overlaps(room));
        let writes = |&line: &usize| match explanation.lines[line] {
            Line::Prologue => false,
            Line::Edit(index) => {
                let action = self.allocation.edits[index].action;
                !matches!(action, Action::Restore { .. }) && hits(action.ends().1)
            }
            Line::Inst(inst) => {
                let places = &self.allocation.places[facts.function.operand_range(inst)];
                let mut operands = facts.function.operands(inst).iter().zip(places);
                operands.any(|(operand, &place)| operand.role.is_def() && hits(place))
                    || self.clobbers(inst, Place::Reg(reg))
            }
        };
        let (mut seen, mut pending) = (BTreeSet::new(), VecDeque::from([line]));
        while let Some(line) = pending.pop_front() {
            let piece = explanation.piece(line);
            if let Some(found) = (line..piece.lines.end).find(writes) {
                return Some(found);
            }
            for edge in
                facts.function.edges(piece.block).filter(|&e| piece.edge.is_none_or(|own| own == e))
            {
                let on_edge = self.allocation.edits_range(Point::Edge(edge)).next();
                let to = self.survey.block_pieces[facts.function.successor(edge).block];
                let next = match on_edge.filter(|_| piece.edge.is_none()) {
                    Some(index) => self.survey.edit_lines[index],
                    None => explanation.pieces[to].lines.start,
                };
                pending.extend(seen.insert(next).then_some(next));
            }
        }
        None
    }
}
