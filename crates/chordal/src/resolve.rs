//! Makes the two ends of each edge agree, with a parallel copy.
//!
//! The copy goes at the head of the successor or before the terminator where either belongs to this
//! edge alone. On a critical edge it is lifted above the branch if it harms no other path and the edge
//! is hot enough; only otherwise is the edge split.

use alloc::vec::Vec;

use crate::allocation::{LiveIn, Place, Point};
use crate::analyse::{DEAD, Entry, Facts, Spot, Var, weight};
use crate::assign::{Assignment, Detour};
use crate::draft::{Draft, Position};
use crate::error::{Fault, Site};
use crate::ids::{Block, Edge, Set, Table};
use crate::script::Turn;
use crate::shuffle::{Loc, Occupant, Transfer, has_cycle, is_direct};
use crate::target::cells::{Bank, Cells};
use crate::webs::Webs;

#[derive(Default)]
pub(crate) struct Resolver {
    /// The registers at the end of the block in hand.
    at: Table<Var, Cells>,
    /// The cells that code lifted above the branch must leave alone.
    busy: Table<Bank, Cells>,
    /// The cells that code already lifted has written.
    lifted: Table<Bank, Cells>,
    /// The blocks that have code for an edge before their terminator.
    pub departs_early: Table<Block, bool>,
}

struct Given<'a> {
    facts: &'a Facts<'a>,
    webs: &'a Webs,
    assignment: &'a Assignment,
    stores: &'a [(Edge, Entry)],
}

impl Given<'_> {
    /// Whether it is clear without a look at the registers that an edge needs no code.
    #[inline]
    fn is_idle(&self, edge: Edge) -> bool {
        let along = &self.facts.flow.edges[edge];
        self.assignment.is_agreed[along.to] & !along.is_back & (along.spot != Spot::Head)
            && self.written_params(edge).next().is_none()
            && self.stored(edge).next().is_none()
    }

    /// The parameters whose slots the edge has to fill.
    #[inline]
    fn written_params(&self, edge: Edge) -> impl Iterator<Item = Entry> {
        let Given { facts, webs, assignment, .. } = *self;
        let entries = facts.live.entries.numbered(facts.live.span(facts.flow.edges[edge].to));
        facts.code.args(edge).iter().zip(entries).filter_map(move |(arg, (entry, info))| {
            let is_in_slot = (assignment.heads[entry] == 0) & (info.first != DEAD);
            let is_written = is_in_slot & (webs.of(arg.var) != webs.of(info.var));
            (is_written && assignment.detour(entry) == Detour::None).then_some(entry)
        })
    }

    /// The entries whose stores were placed on the edge.
    #[inline]
    fn stored(&self, edge: Edge) -> impl Iterator<Item = Entry> {
        let from = &self.stores[self.stores.partition_point(|store| store.0 < edge)..];
        from.iter().take_while(move |store| store.0 == edge).map(|store| store.1)
    }
}

impl Resolver {
    pub fn run(
        &mut self,
        facts: &Facts,
        webs: &Webs,
        assignment: &Assignment,
        stores: &[(Edge, Entry)],
        draft: &mut Draft,
    ) -> Result<(), Fault> {
        let given = &Given { facts, webs, assignment, stores };
        self.at.reset(facts.code.vars.len(), 0);
        self.departs_early.reset(facts.flow.blocks.len(), false);
        for &block in &facts.flow.order[..facts.flow.reachable] {
            let is_own_edge = matches!(facts.flow.preds(block), [_]) && !facts.code.inherits(block);
            if facts.options.live_ins && !is_own_edge {
                list_heads(
                    facts,
                    assignment,
                    block,
                    Point::Before(facts.function.first_inst(block)),
                    draft,
                );
            }
            let has_copy = |&edge: &Edge| {
                let along = &facts.flow.edges[edge];
                along.spot != Spot::Hard && !facts.code.inherits(along.to) && !given.is_idle(edge)
            };
            let mut edges = facts.flow.succs(block).filter(has_copy).peekable();
            if edges.peek().is_none() {
                continue;
            }
            assignment.exit(block).iter().for_each(|&(var, cells)| self.at[var] = cells);
            self.lifted.clear();
            for edge in edges {
                self.edge(given, edge, draft)?;
            }
            assignment.exit(block).iter().for_each(|&(var, _)| self.at[var] = 0);
        }
        Ok(())
    }

    fn edge(&mut self, given: &Given, edge: Edge, draft: &mut Draft) -> Result<(), Fault> {
        let (facts, along) = (given.facts, &given.facts.flow.edges[edge]);
        self.gather(given, edge, draft);
        let (terminator, head) =
            (facts.function.terminator(along.from), facts.function.first_inst(along.to));
        let is_idle =
            |t: &Transfer| matches!(t.from, Loc::Recipe(var) if facts.var(var).is_undefined);
        let spot = match along.spot {
            Spot::Head => Spot::Head,
            _ if draft.shuffle.transfers().is_empty() => return Ok(()),
            Spot::Split if self.lift(given, edge, draft) => Spot::Tail,
            Spot::Split if draft.shuffle.transfers().iter().all(is_idle) => {
                draft.shuffle.clear();
                return Ok(());
            }
            spot => spot,
        };
        let (point, turn, pinned) = match spot {
            Spot::Head => (Point::Before(head), Turn::Arrival, Set::EMPTY),
            Spot::Tail => (
                Point::Before(terminator),
                Turn::Departure,
                facts.function.instruction(terminator).pinned,
            ),
            _ => (Point::Edge(edge), Turn::Arrival, Set::EMPTY),
        };
        self.departs_early[along.from] |= spot == Spot::Tail;
        if facts.options.live_ins && spot != Spot::Tail {
            let read = facts.live.span(along.to).ids::<Entry>().filter_map(|entry| {
                let source = facts.source(edge, entry);
                let at = self.at[source.var];
                let is_read = facts.live.entries[entry].first != DEAD
                    && (!source.fresh || at == given.assignment.heads[entry]);
                is_read.then_some((source.var, at))
            });
            list_live_ins(facts, point, read, draft);
        }
        let position = Position {
            point,
            turn,
            frequency: along.frequency,
            step: facts.code.terminator(along.from),
            pinned: [facts.pinned_at_head(along.to), pinned],
        };
        let occupants = |all: &mut Vec<Occupant>| {
            all.extend(given.assignment.held(along.to).iter().map(|&entry| Occupant {
                cells: given.assignment.heads[entry],
                class: facts.var(facts.live.entries[entry].var).class,
            }));
        };
        draft.rerun(facts, given.webs, &position, &|var| {
            let entry = facts.live.find(facts.code, along.to, var);
            entry.map_or(0, |entry| given.assignment.heads[entry])
        });
        draft.flush(facts, &position, &occupants).map_err(|problem| (Site::Edge(edge), problem))
    }

    /// Puts together the parallel copy for an edge.
    fn gather(&self, given: &Given, edge: Edge, draft: &mut Draft) {
        let Given { facts, webs, assignment, .. } = *given;
        let transfer = |draft: &mut Draft, entry: Entry, to: Loc| {
            let (source, own) =
                (assignment.source(facts, edge, entry), facts.live.entries[entry].var);
            let at = self.at[source.var];
            let from = draft.source(
                facts,
                webs,
                source.var,
                if source.fresh && to != Loc::Reg(at) { 0 } else { at },
            );
            let view = if matches!(to, Loc::Reg(_)) { facts.var(own).class } else { source.view };
            draft.shuffle.add(Transfer { from, to, class: facts.var(source.var).class, view });
        };
        let (to, args) = (facts.flow.edges[edge].to, facts.code.args(edge));
        let span = facts.live.span(to);
        for &entry in assignment.held(to) {
            let source = args
                .get((entry.0 - span.start) as usize)
                .map_or(facts.live.entries[entry].var, |arg| arg.var);
            if assignment.heads[entry] != self.at[source] {
                transfer(draft, entry, Loc::Reg(assignment.heads[entry]));
            }
        }
        for entry in given.written_params(edge) {
            let slot = draft.slots.of(facts, webs, facts.live.entries[entry].var);
            transfer(draft, entry, Loc::Slot(slot));
        }
        for entry in span.ids::<Entry>().take_while(|_| assignment.has_detours()) {
            if let Detour::Slot(slot) = assignment.detour(entry) {
                transfer(draft, entry, Loc::Slot(slot));
            }
        }
        for entry in given.stored(edge) {
            let slot = draft.slots.of(facts, webs, facts.live.entries[entry].var);
            transfer(draft, entry, Loc::Slot(slot));
        }
    }

    /// Whether the copy for a critical edge can and should go above the branch.
    fn lift(&mut self, given: &Given, edge: Edge, draft: &Draft) -> bool {
        let (facts, costs) = (given.facts, given.facts.target.costs());
        let (block, transfers) = (facts.flow.edges[edge].from, draft.shuffle.transfers());
        let cost = |transfer: &Transfer| match transfer.from {
            Loc::Reg(_) => f32::from(costs.copy),
            Loc::Slot(_) => f32::from(costs.load),
            Loc::Recipe(var) => facts.reload_cost(var),
        };
        let cost: f32 = transfers.iter().map(cost).sum();
        let split = weight(facts.flow.edges[edge].frequency) * (cost + f32::from(costs.jump));
        let succs = facts.flow.succs(block);
        if weight(facts.flow.frequency(block)) * cost > split || succs.len() > 16 {
            return false;
        }
        let step = &facts.code.steps[facts.code.terminator(block)];
        self.lifted.resize(facts.cells.banks(), 0);
        self.busy.clone_from(&self.lifted);
        for other in succs.filter(|&other| other != edge) {
            if facts.flow.edges[other].spot == Spot::Hard {
                return false;
            }
            // Also a constant that could be made afresh: it is not, if it is in its place already.
            for entry in facts.live.span(facts.flow.edges[other].to).ids::<Entry>() {
                let var = facts.source(other, entry).var;
                self.busy[facts.var(var).bank] |= self.at[var];
            }
        }
        facts.each_bar(block, step, |set| {
            self.busy.ids().for_each(|b| self.busy[b] |= facts.cells.touched(set, b))
        });
        let places = &draft.allocation.places[facts.function.operand_range(step.inst)];
        for (op, place) in facts.code.ops(step).iter().zip(places) {
            match place {
                _ if op.role.is_def() && op.next != DEAD => return false,
                Place::Reg(reg) => self.busy[facts.var(op.var).bank] |= facts.cells.regs[*reg],
                _ if op.role.is_def() => return false,
                _ => {}
            }
        }
        let pinned = facts.function.instruction(step.inst).pinned;
        let is_harmless = |transfer: &Transfer| {
            let recipe =
                if let Loc::Recipe(var) = transfer.from { facts.var(var).recipe } else { None };
            matches!(transfer.to, Loc::Reg(cells) if cells & self.busy[facts.class(transfer.class).bank] == 0)
                && is_direct(facts, transfer)
                && recipe.is_none_or(|inst| {
                    !facts.cells.overlap(facts.function.instruction(inst).clobbers, pinned)
                })
        };
        // A cycle would take a spare register, which another edge may need.
        if !transfers.iter().all(is_harmless) || has_cycle(facts, transfers) {
            return false;
        }
        for transfer in transfers {
            if let Loc::Reg(cells) = transfer.to {
                self.lifted[facts.class(transfer.class).bank] |= cells;
            }
        }
        true
    }
}

/// Lists the registers at the head of `block` as live into `at`.
pub(crate) fn list_heads(
    facts: &Facts,
    assignment: &Assignment,
    block: Block,
    at: Point,
    draft: &mut Draft,
) {
    let entries = assignment.held(block).iter();
    list_live_ins(
        facts,
        at,
        entries.map(|&entry| (facts.live.entries[entry].var, assignment.heads[entry])),
        draft,
    );
}

fn list_live_ins(
    facts: &Facts,
    at: Point,
    held: impl Iterator<Item = (Var, Cells)>,
    draft: &mut Draft,
) {
    let regs = held
        .filter(|held| held.1 != 0)
        .map(|(var, cells)| facts.class(facts.var(var).class).reg(cells));
    draft.allocation.live_ins.extend(regs.map(|reg| LiveIn { at, reg }));
}
