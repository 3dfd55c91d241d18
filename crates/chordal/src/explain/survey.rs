//! Lays the allocated code out in lines, and measures what is where at each.

use alloc::vec;
use alloc::vec::Vec;

use super::{Bank, Explanation, Line, Load, Piece, Stay};
use crate::allocation::{Allocation, Form, Point};
use crate::analyse::Facts;
use crate::ids::{Block, Class, Edge, Id, Inst, Table, Value};
use crate::target::cells::{self, Cells};
use crate::trace::{Moment, Room, Trace, Wanted};

/// An explanation with no charges yet, and what it takes to find their reasons.
#[derive(Default)]
pub(super) struct Survey {
    pub explanation: Explanation,
    /// The line of each instruction; of a deleted one, the next line.
    pub inst_lines: Table<Inst, usize>,
    pub edit_lines: Vec<usize>,
    /// Each block's position among the pieces.
    pub block_pieces: Table<Block, usize>,
    /// For each edit, what is wanted in the place that it writes.
    pub served: Vec<Option<Wanted>>,
    /// The banks of [`Explanation::banks`], each with the classes that the function has in it.
    banks: Vec<(cells::Bank, Vec<Class>)>,
}

/// What a backward walk carries from one line to the one above.
struct Walk {
    /// The stays that have an end but no start yet, sorted.
    open: Vec<(Room, Stay)>,
    /// The line that was seen last in this piece.
    below: Option<usize>,
    /// The measurement in which each value was last counted.
    counted: Table<Value, usize>,
    measurements: usize,
}

impl Survey {
    pub fn of(facts: &Facts, allocation: &Allocation) -> Self {
        let (function, flow) = (facts.function, facts.flow);
        let mut survey = Self::default();
        survey.lay_out(facts, allocation);
        survey.find_banks(facts);
        survey.served = vec![None; allocation.edits.len()];
        let mut trace = Trace::default();
        trace.solve(facts, allocation, |_| true);
        let mut walk =
            Walk { open: vec![], below: None, counted: Table::default(), measurements: 0 };
        walk.counted.reset(function.values().len(), 0);
        for block in function.blocks().filter(|&block| flow.is_reachable(block)) {
            trace.replay(facts, allocation, block, |moment, wants| {
                survey.see(facts, allocation, &mut walk, moment, wants);
            });
        }
        let explanation = &mut survey.explanation;
        explanation.names = function.values().map(|value| trace.name(value)).collect();
        explanation.edge_frequencies = flow.edges.iter().map(|edge| edge.frequency).collect();
        explanation.stays.sort_by_key(|stay| (stay.value, stay.halves.start));
        survey
    }

    /// The position in [`Explanation::banks`] of a value's bank.
    pub fn bank_of(&self, facts: &Facts, value: Value) -> Option<usize> {
        let bank = facts.class(facts.function.class(value)).bank;
        self.banks.iter().position(|known| known.0 == bank)
    }

    fn lay_out(&mut self, facts: &Facts, allocation: &Allocation) {
        let (function, flow) = (facts.function, facts.flow);
        let Explanation { pieces, lines, .. } = &mut self.explanation;
        lines.push(Line::Prologue);
        let mut end_piece = |lines: &[Line], block: Block, edge: Option<Edge>| {
            let lines = pieces.last().map_or(0, |last: &Piece| last.lines.end)..lines.len();
            let frequency = match edge {
                _ if !flow.is_reachable(block) => 0.0,
                Some(edge) => flow.edges[edge].frequency,
                None => flow.frequency(block),
            };
            let (header, rank) = (flow.innermost(block), flow.blocks[block].rank);
            if !lines.is_empty() {
                pieces.push(Piece { block, edge, lines, frequency, header, rank });
            }
            pieces.len() - 1
        };
        for block in function.blocks() {
            for inst in function.insts(block) {
                lines.extend(allocation.edits_range(Point::Before(inst)).map(Line::Edit));
                self.inst_lines.push(lines.len());
                if allocation.forms[inst.index()] != Form::Deleted {
                    lines.push(Line::Inst(inst));
                }
            }
            self.block_pieces.push(end_piece(lines, block, None));
            for edge in function.edges(block) {
                lines.extend(allocation.edits_range(Point::Edge(edge)).map(Line::Edit));
                end_piece(lines, block, Some(edge));
            }
        }
        self.edit_lines = vec![0; allocation.edits.len()];
        for (position, line) in lines.iter().enumerate() {
            if let Line::Edit(index) = *line {
                self.edit_lines[index] = position;
            }
        }
    }

    fn find_banks(&mut self, facts: &Facts) {
        let function = facts.function;
        let params = function.blocks().flat_map(|block| function.params(block)).copied();
        let values = function.all_operands().iter().map(|operand| operand.value).chain(params);
        let mut classes: Vec<Class> = values.map(|value| function.class(value)).collect();
        classes.sort_unstable_by_key(|&class| (facts.class(class).bank, class));
        classes.dedup();
        for classes in classes.chunk_by(|&a, &b| facts.class(a).bank == facts.class(b).bank) {
            let breadth = |&&class: &&Class| {
                let (cells, size) = (facts.class(class), facts.target.class(class).size);
                (facts.usable(class).count_ones(), cells.members.len(), size)
            };
            let class = *classes.iter().max_by_key(breadth).expect("a chunk is not empty");
            let limit = spared(facts, classes, None).count_ones();
            let loads = vec![Load { limit, ..Load::default() }; self.explanation.lines.len()];
            self.explanation.banks.push(Bank { class, loads });
            self.banks.push((facts.class(class).bank, classes.to_vec()));
        }
    }

    fn see(
        &mut self,
        facts: &Facts,
        allocation: &Allocation,
        walk: &mut Walk,
        moment: Moment,
        wants: &[Wanted],
    ) {
        let line = match moment {
            Moment::AfterEdit(index) => {
                let written = Room::of(facts, allocation.edits[index].action.ends().1);
                let is_served = |it: &&Wanted| written.is_some_and(|room| room.overlaps(it.room));
                self.served[index] = wants.iter().find(is_served).copied();
                Some(self.edit_lines[index])
            }
            Moment::AfterInst(inst) => Some(self.inst_lines[inst]),
            Moment::During(inst) => return self.weigh_survivors(facts, walk, inst, wants),
            Moment::Head => None,
        };
        for position in 0..self.banks.len() {
            let (live, held) = walk.measure(facts, self.banks[position].0, wants);
            let limit = spared(facts, &self.banks[position].1, None).count_ones();
            for line in line.into_iter().chain(walk.below) {
                let load = &mut self.explanation.banks[position].loads[line];
                if load.limit == limit {
                    (load.live, load.held) = (load.live.max(live), load.held.max(held));
                }
            }
        }
        let (stays, below) = (&mut self.explanation.stays, walk.below);
        if let Some(until) = below.map(|below| 2 * below + 1).or(line.map(|last| 2 * last + 2)) {
            walk.update(wants, until, stays);
        }
        if let (None, Some(first)) = (line, below) {
            walk.update(&[], 2 * first, stays);
        }
        walk.below = line;
    }

    /// Where an instruction clobbers registers, replaces its load with that of what outlives it.
    fn weigh_survivors(&mut self, facts: &Facts, walk: &mut Walk, inst: Inst, wants: &[Wanted]) {
        for ((bank, classes), known) in self.banks.iter().zip(&mut self.explanation.banks) {
            let load = &mut known.loads[self.inst_lines[inst]];
            let limit = spared(facts, classes, Some(inst)).count_ones();
            if limit < load.limit {
                let (live, held) = walk.measure(facts, *bank, wants);
                *load = Load { live, held, limit };
            }
        }
    }
}

/// The cells that values of these classes may be in; given an instruction, while they outlive it.
fn spared(facts: &Facts, classes: &[Class], inst: Option<Inst>) -> Cells {
    let clobbers = |inst| facts.function.instruction(inst).clobbers;
    let lost = |class| inst.map_or(0, |inst| facts.cells.covered(clobbers(inst), class));
    classes.iter().fold(0, |all, &class| all | facts.usable(class) & !lost(class))
}

impl Walk {
    /// [`Load::live`] and [`Load::held`].
    fn measure(&mut self, facts: &Facts, bank: cells::Bank, wants: &[Wanted]) -> (u32, u32) {
        self.measurements += 1;
        let (mut live, mut held) = (0, 0);
        for wanted in wants {
            let class = facts.class(facts.function.class(wanted.value));
            if class.bank != bank {
                continue;
            }
            if core::mem::replace(&mut self.counted[wanted.value], self.measurements)
                != self.measurements
            {
                live += class.width;
            }
            if let Room::Reg(_, cells) = wanted.room {
                held |= cells;
            }
        }
        (live, Cells::count_ones(held))
    }

    /// Moves up to `wants`, which hold until just before half `until`. The stays that are not among
    /// them start there, and are done.
    fn update(&mut self, wants: &[Wanted], until: usize, done: &mut Vec<Stay>) {
        let mut earlier = core::mem::take(&mut self.open).into_iter().peekable();
        let mut close = |stay: Stay| done.push(Stay { halves: until..stay.halves.end, ..stay });
        for &Wanted { room, place, value, .. } in wants {
            while let Some((_, stay)) = earlier.next_if(|open| open.0 < room) {
                close(stay);
            }
            let end = match earlier.next_if(|open| open.0 == room) {
                Some((_, stay)) if stay.value == value => stay.halves.end,
                other => {
                    other.into_iter().for_each(|open| close(open.1));
                    until
                }
            };
            self.open.push((room, Stay { value, place, halves: until..end }));
        }
        earlier.for_each(|open| close(open.1));
    }
}
