//! Gives every operand its register.
//!
//! Blocks are visited after their dominators, hot paths first, and a variable takes a free register
//! when it is defined or reloaded. Pressure fits, so there is one. Whatever an instruction demands
//! beyond that is met by a parallel copy just before it (Colombet et al. 2011), and disagreements
//! between blocks are left to [`resolve`](crate::resolve).
//!
//! - [`wishes`] looks ahead, and [`chooser`] picks a register by what it found.
//! - [`joins`] settles the head of each block, with [`channels`] where edges cannot take code.
//! - [`plain`] does the common instruction. Any other has its [`claims`] met by [`greedy`], or else by
//!   [`search`], and [`repair`] makes the copy.
//! - [`probe`] shows an instruction's claims to the choice of [`groups`](crate::groups).
//! - [`shelter`] moves values out of the way of calls ahead of a branch.
//! - [`ties`] picks the form of a two-address instruction.
//! - [`tuples`] places a tuple that is built or taken apart, and [`lanes`] has its parts made in place.
//! - [`rest`] keeps loops from reusing a register at once, and [`short`] deals out short encodings.

mod channels;
mod chooser;
mod claims;
mod greedy;
mod joins;
mod lanes;
mod plain;
mod probe;
mod registers;
mod repair;
mod rest;
mod search;
mod shelter;
mod short;
mod ties;
mod tuples;
mod wishes;

use alloc::vec::Vec;

use crate::analyse::{Arg, Entry, Facts, Var};
use crate::draft::Draft;
use crate::error::{Fault, Site};
use crate::function::Saves;
use crate::ids::{Block, Edge, Inst, Slot, Span, Table};
use crate::spill::Plan;
use crate::target::cells::{Bank, Cells};
use crate::webs::Webs;
use channels::Channels;
use chooser::Chooser;
pub(crate) use claims::Claim;
pub(crate) use probe::Probe;
use registers::Registers;
use wishes::Wishes;

/// How an entry's value arrives, where a hard edge keeps it from arriving in its own place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detour {
    None,
    /// In this slot.
    Slot(Slot),
    /// In the place of this other entry of the block.
    Twin(Entry),
}

/// From instruction `since` on, a variable is in these cells; if none, in its slot.
#[derive(Clone, Copy)]
pub(crate) struct Sighting {
    pub var: Var,
    pub block: Block,
    pub since: Inst,
    pub cells: Cells,
}

impl Sighting {
    /// In place of cells: nowhere that can be named.
    pub const LOST: Cells = !0;
}

/// Where variables are at the ends of blocks.
#[derive(Default)]
pub(crate) struct Assignment {
    /// The register at the head of the block, or 0 for the slot.
    pub heads: Table<Entry, Cells>,
    /// Variables that have to be in their slots by some point in these blocks.
    pub needs: Vec<(Var, Block)>,
    /// Each change of place within a block, in order. Kept only if values are watched.
    pub sightings: Vec<Sighting>,
    /// The joins whose forward edges all bring each held entry in its place. None, if there are hard edges.
    pub is_agreed: Table<Block, bool>,
    /// Empty if there are no hard edges.
    detours: Table<Entry, Detour>,
    exits: Vec<(Var, Cells)>,
    exit_spans: Table<Block, Span>,
    held: Vec<Entry>,
    held_spans: Table<Block, Span>,
}

impl Assignment {
    /// The entries of a block that are in registers.
    #[inline]
    pub fn held(&self, block: Block) -> &[Entry] {
        self.held_spans[block].of(&self.held)
    }

    /// Whether any entry makes a detour.
    #[inline]
    pub fn has_detours(&self) -> bool {
        !self.detours.is_empty()
    }

    /// The variables in registers after a block's terminator, if any of its edges may need code.
    #[inline]
    pub fn exit(&self, block: Block) -> &[(Var, Cells)] {
        self.exit_spans[block].of(&self.exits)
    }

    /// What `edge` must put in the place of `entry`. If its own value is undefined, a twin's may not be.
    #[inline]
    pub fn source(&self, facts: &Facts, edge: Edge, entry: Entry) -> Arg {
        let own = facts.source(edge, entry);
        if !self.has_detours() || !facts.var(own.var).is_undefined {
            return own;
        }
        let entries = facts.live.span(facts.live.entries[entry].block).ids::<Entry>();
        let twins = entries.filter(|&other| self.detour(other) == Detour::Twin(entry));
        let mut sources = twins.map(|twin| facts.source(edge, twin));
        sources.find(|source| !facts.var(source.var).is_undefined).unwrap_or(own)
    }

    #[inline]
    pub fn detour(&self, entry: Entry) -> Detour {
        self.detours.get(entry.0 as usize).copied().unwrap_or(Detour::None)
    }
}

/// What assignment reads.
struct Given<'a> {
    facts: &'a Facts<'a>,
    webs: &'a Webs,
    plan: &'a Plan,
    wishes: &'a Wishes,
    block: Block,
}

/// What assignment changes as it goes.
#[derive(Default)]
struct State {
    registers: Registers,
    chooser: Chooser,
    result: Assignment,
}

/// The buffers of assignment.
#[derive(Default)]
pub(crate) struct Assigner {
    wishes: Wishes,
    state: State,
    joins: joins::Joins,
    channels: Channels,
    claims: claims::Claims,
    repair: repair::Repair,
}

impl Assigner {
    pub fn run(
        &mut self,
        facts: &Facts,
        webs: &Webs,
        plan: &Plan,
        draft: &mut Draft,
    ) -> Result<&Assignment, Fault> {
        let Self { wishes, state, joins, channels, claims, repair } = self;
        wishes.compute(facts, webs, plan);
        state.reset(facts, plan);
        state.chooser.learn(facts, webs);
        joins.reset(facts);
        channels.build(facts, webs, plan)?;
        for &block in &facts.flow.order {
            let given = &Given { facts, webs, plan, wishes, block };
            state.chooser.arrive(given);
            let start = state.result.held.len();
            if channels.lead_into(block) {
                channels.arrive(given, state, claims, draft)?;
            } else {
                joins.enter(given, state);
            }
            if !facts.code.inherits(block) {
                state.result.held_spans[block] = Span::new(start, state.result.held.len());
            }
            state.chooser.enter(given, &state.result);
            let (steps, is_bound) = (facts.code.steps(block), channels.lead_out_of(block));
            let len = if is_bound { steps.len() } else { facts.code.busy_steps(block).len() };
            for id in steps.take(len) {
                let step = &facts.code.steps[id];
                let is_bound = is_bound && id == facts.code.terminator(block);
                if step.is_plain & !is_bound && plain::assign(given, state, id, draft) {
                    continue;
                }
                let demands =
                    if is_bound { channels.depart(given, state, claims, draft)? } else { &[] };
                claims.meet(given, state, id, demands)?;
                (repair.apply(given, state, claims, id, draft))
                    .map_err(|problem| (Site::Inst(step.inst), problem))?;
            }
            if is_bound {
                channels.rehouse(given, state, draft)?;
            } else if facts.saves != Saves::OnEntry {
                shelter::before_branch(given, state, draft);
            }
            joins.leave(given, state);
        }
        if facts.is_large() {
            let result = core::mem::take(&mut state.result);
            *self = Self { state: State { result, ..State::default() }, ..Self::default() };
        }
        Ok(&self.state.result)
    }
}

impl State {
    fn reset(&mut self, facts: &Facts, plan: &Plan) {
        self.registers.reset(facts);
        self.chooser.reset(facts, plan);
        let result = &mut self.result;
        result.heads.reset(facts.live.entries.len(), 0);
        result.needs.clear();
        result.is_agreed.reset(facts.flow.blocks.len(), !facts.flow.has_hard_edges);
        result.sightings.clear();
        let detours = if facts.flow.has_hard_edges { facts.live.entries.len() } else { 0 };
        result.detours.reset(detours, Detour::None);
        result.held.clear();
        result.held.reserve(plan.seats.len());
        result.held_spans.reset(facts.flow.blocks.len(), Span::default());
        result.exits.clear();
        result.exits.reserve(plan.seats.len() * 3 / 4);
        result.exit_spans.reset(facts.flow.blocks.len(), Span::default());
    }

    /// Puts `var` in free or stale `cells`, from instruction `since` on.
    #[inline(always)]
    fn put(&mut self, given: &Given, var: Var, cells: Cells, since: Inst) {
        self.put_in(given, (var, given.facts.var(var).bank), cells, since, true);
    }

    /// The same, but it is stale at once unless it `is_wanted`.
    #[inline(always)]
    fn put_in(
        &mut self,
        given: &Given,
        (var, bank): (Var, Bank),
        cells: Cells,
        since: Inst,
        is_wanted: bool,
    ) {
        self.overwrite(given, bank, cells, since);
        self.registers.put(bank, var, cells, is_wanted);
        self.chooser.note(given, bank, var, cells);
        if self.chooser.is_particular {
            self.note_particularly(given, bank, var, cells);
        }
        self.sight(given, var, cells, since);
    }

    /// Notes that `cells` are written. The stale variables there are in their slots alone from `since` on.
    #[inline(always)]
    fn overwrite(&mut self, given: &Given, bank: Bank, cells: Cells, since: Inst) {
        while let Some(var) = self.registers.stale_in(bank, cells) {
            self.registers.remove(bank, var);
            self.lose(given, var, since);
        }
    }

    /// Notes that a live variable is no longer in a register.
    #[inline]
    fn lose(&mut self, given: &Given, var: Var, since: Inst) {
        self.need(given, var);
        self.sight(given, var, 0, since);
    }

    #[inline]
    fn need(&mut self, given: &Given, var: Var) {
        if given.facts.var(var).remat.is_none() {
            self.result.needs.push((var, given.block));
        }
    }

    #[inline]
    fn sight(&mut self, given: &Given, var: Var, cells: Cells, since: Inst) {
        if !given.facts.function.watched.is_empty() {
            self.result.sightings.push(Sighting { var, block: given.block, since, cells });
        }
    }
}
