//! Shrink wrapping: saves each callee-saved register, and sets up the frame, only on the paths that
//! need it.
//!
//! [`needs`] reads off the finished code which blocks need what. The frame's *region* is then the
//! cheapest cut around its blocks, by frequency, and each register's is the cheapest cut around its
//! own within the frame's. A region may have any number of ways in and out. A register that gains
//! little by a region of its own is saved with the frame, where the host has shorter instructions.
//! One whose saves still cost more than a [`Waiver`](crate::Waiver) asks is not saved at all.
//!
//! Earlier phases have prepared the ground: they price a register by the paths that open it, and
//! leave a value where it is until a call is sure to come.

mod needs;

use alloc::vec::Vec;

use crate::allocation::{Action, Point};
use crate::analyse::{EdgeInfo, Facts, Spot};
use crate::assign::Assignment;
use crate::cut::{Cut, INFINITE};
use crate::draft::Draft;
use crate::function::{Kind, Saves};
use crate::ids::{Block, Edge, Slot, Table};
use crate::resolve::list_heads;
use crate::script::Turn;
use crate::slots::Life;
use crate::target::cells::{Bank, Cells};
use needs::{FRAME, Needs, Resources};

/// A region of its own must cost less than this share of the one around it.
const WORTHWHILE: f32 = 0.8;
/// What a save or restore counts for besides running, being longer than a push.
const BULK: f32 = 0.08;

/// Where a block lies with regard to a region in the making.
enum Side {
    Inside,
    Outside,
    /// That is up to this node of the cut.
    Open(u32),
}

#[derive(Default)]
pub(crate) struct Wrapper {
    needs: Needs,
    cut: Cut,
    /// What is saved, or set up, throughout each block.
    regions: Table<Block, Resources>,
    /// What has a region of its own.
    wrapped: Resources,
    /// The slot of each register that has a region of its own.
    slots: Vec<Slot>,
}

impl Wrapper {
    /// Adds to `draft`, whose edits are complete but for these.
    pub fn run(&mut self, facts: &Facts, assignment: &Assignment, draft: &mut Draft) {
        self.wrapped = 0;
        if facts.function.saves == Saves::OnEntry {
            return;
        }
        self.needs.compute(facts, &draft.allocation);
        let (mut wrapped, dear) = self.find_regions(facts);
        if dear != 0 {
            let waived = self.needs.registers.iter().enumerate().filter(|it| dear >> it.0 & 1 != 0);
            draft.allocation.waived.extend(waived.map(|(_, saved)| saved.reg));
            // The frame may have been there for their sake alone.
            self.needs.compute(facts, &draft.allocation);
            wrapped = self.find_regions(facts).0;
        }

        self.wrapped = wrapped;
        self.slots.clear();
        for (bit, saved) in self.needs.registers.iter().enumerate() {
            let has_region = wrapped >> bit & 1 != 0;
            self.slots.push(if has_region {
                draft.slots.add(facts, saved.class, Life::Always)
            } else {
                Slot(0)
            });
            if !has_region && self.needs.anywhere >> bit & 1 != 0 {
                draft.allocation.frame_saves.push(saved.reg);
            }
        }
        if wrapped != 0 {
            self.emit(facts, assignment, draft);
            draft.collect(facts);
        }
    }

    /// Returns what has a region of its own, and the registers that the callers would bear for less.
    fn find_regions(&mut self, facts: &Facts) -> (Resources, Resources) {
        self.regions.reset(facts.flow.blocks.len(), 0);
        let exits =
            facts.flow.order[..facts.flow.reachable].iter().filter(|&&block| returns(facts, block));
        let whole = site(1.0) + exits.map(|&block| site(facts.flow.frequency(block))).sum::<f32>();

        let mut wrapped = 0;
        let mut frame_cost = whole;
        let may_move = facts.saves == Saves::WrappedWithFrame && self.needs.at_return == 0;
        if may_move
            && self.needs.anywhere != 0
            && let Some(cost) = self.wrap(facts, FRAME, 0, whole)
        {
            (wrapped, frame_cost) = (FRAME, cost);
        }
        let waiver = facts.function.links.waiver.filter(|_| facts.saves != Saves::OnEntry);
        let price = waiver.map_or(f32::INFINITY, |waiver| waiver.price);
        let mut cheap = if frame_cost <= price { !0 } else { 0 };
        let mut rest = self.needs.anywhere & !FRAME & !self.needs.at_return;
        while rest != 0 && facts.saves != Saves::OnEntry {
            // Registers that the same blocks need have the same region.
            let one = rest & rest.wrapping_neg();
            let alike = self
                .needs
                .blocks
                .iter()
                .fold(rest, |all, &need| all & if need & one != 0 { need } else { !need });
            rest &= !alike;
            if let Some(cost) = self.wrap(facts, alike, wrapped & FRAME, frame_cost) {
                wrapped |= alike;
                cheap |= if cost <= price { alike } else { 0 };
            }
        }
        let waivable = waiver.map_or(0, |waiver| self.needs.covered(facts, waiver.regs));
        (wrapped, self.needs.anywhere & waivable & !cheap)
    }

    /// Finds the cheapest region for `group` inside that of `outer`, and takes it if it is clearly
    /// cheaper than `limit`.
    fn wrap(
        &mut self,
        facts: &Facts,
        group: Resources,
        outer: Resources,
        limit: f32,
    ) -> Option<f32> {
        let (flow, cut) = (facts.flow, &mut self.cut);
        let is_needed = |block| self.needs.blocks[block] & group != 0;
        if is_needed(Block(0)) {
            return None;
        }
        let blocks = &flow.order[..flow.reachable];
        // Most blocks have no choice, and an edge to one of those is an arc from the source or to the sink.
        let side = |block| match is_needed(block) {
            true => Side::Inside,
            false if self.regions[block] & outer != outer => Side::Outside,
            false => Side::Open(flow.blocks[block].rank),
        };
        cut.reset(blocks.len());
        for &block in blocks {
            let Side::Open(node) = side(block) else { continue };
            if block == Block(0) {
                cut.source_arc(node, site(1.0));
            }
            if returns(facts, block) {
                cut.source_arc(node, site(flow.frequency(block)));
            }
            let mut link = |edge: Edge, other: Block| {
                let cost = crossing(facts, &flow.edges[edge]);
                match side(other) {
                    Side::Inside => cut.sink_arc(node, cost),
                    Side::Outside => cut.source_arc(node, cost),
                    Side::Open(other) => cut.arc(node, other, cost),
                }
            };
            flow.preds(block).iter().for_each(|&edge| link(edge, flow.edges[edge].from));
            flow.succs(block).for_each(|edge| link(edge, flow.edges[edge].to));
        }
        cut.solve();
        let is_inside = |block: Block| is_needed(block) | cut.is_sink_side(flow.blocks[block].rank);
        let mut cost = if is_inside(Block(0)) { site(1.0) } else { 0.0 };
        for &block in blocks {
            cost += if is_inside(block) && returns(facts, block) {
                site(flow.frequency(block))
            } else {
                0.0
            };
            let edges = flow.succs(block).map(|edge| &flow.edges[edge]);
            cost += edges
                .filter(|along| is_inside(along.to) != is_inside(block))
                .map(|along| crossing(facts, along))
                .sum::<f32>();
        }
        if cost >= limit * WORTHWHILE {
            return None;
        }
        blocks
            .iter()
            .filter(|&&block| is_inside(block))
            .for_each(|&block| self.regions[block] |= group);
        Some(cost)
    }

    fn emit(&self, facts: &Facts, assignment: &Assignment, draft: &mut Draft) {
        let (function, flow) = (facts.function, facts.flow);
        let head = |block| Point::Before(function.first_inst(block));
        let tail = |block| Point::Before(function.terminator(block));
        self.open(self.regions[Block(0)], head(Block(0)), Turn::First, 1.0, draft);
        for &block in &flow.order[..flow.reachable] {
            if returns(facts, block) {
                self.close(
                    self.regions[block],
                    tail(block),
                    Turn::Last,
                    flow.frequency(block),
                    draft,
                );
            }
            for edge in flow.succs(block) {
                let along = &flow.edges[edge];
                let (before, after) = (self.regions[block], self.regions[along.to]);
                // Code at the head or the tail of a block counts as the block's own.
                let (point, opening, closing) = match along.spot {
                    _ if before == after => continue,
                    Spot::Head => (head(along.to), Turn::First, Turn::First),
                    Spot::Tail => (tail(block), Turn::Last, Turn::Last),
                    _ => (Point::Edge(edge), Turn::First, Turn::Last),
                };
                if facts.options.live_ins && along.spot == Spot::Split && !self.needs.has_code(edge)
                {
                    list_heads(facts, assignment, along.to, point, draft);
                }
                self.open(after & !before, point, opening, along.frequency, draft);
                self.close(before & !after, point, closing, along.frequency, draft);
            }
        }
    }

    fn open(&self, resources: Resources, at: Point, turn: Turn, frequency: f32, draft: &mut Draft) {
        let actions = &mut draft.script.actions;
        actions.extend((resources & FRAME != 0).then_some(Action::OpenFrame));
        let saves = self.each(resources).map(|(saved, to)| Action::Save {
            class: saved.class,
            from: saved.reg,
            to,
        });
        actions.extend(saves);
        draft.script.place(at, turn, frequency, &mut draft.slots);
    }

    fn close(
        &self,
        resources: Resources,
        at: Point,
        turn: Turn,
        frequency: f32,
        draft: &mut Draft,
    ) {
        let actions = &mut draft.script.actions;
        let restores = self.each(resources).map(|(saved, from)| Action::Restore {
            class: saved.class,
            from,
            to: saved.reg,
        });
        actions.extend(restores);
        actions.extend((resources & FRAME != 0).then_some(Action::CloseFrame));
        draft.script.place(at, turn, frequency, &mut draft.slots);
    }

    fn each(&self, resources: Resources) -> impl Iterator<Item = (&needs::Saved, Slot)> {
        let all = self.needs.registers.iter().zip(self.slots.iter().copied()).enumerate();
        all.filter(move |(bit, _)| resources >> bit & 1 != 0).map(|(_, saved)| saved)
    }

    /// The resources behind `cells` of `bank`, or behind slots if there are no cells, that may be
    /// given back before the function returns.
    fn released(&self, bank: Bank, cells: Cells) -> Resources {
        match cells {
            _ if self.wrapped == 0 => 0,
            0 => self.wrapped & FRAME,
            _ if self.wrapped & FRAME == 0 => self.needs.overlapping(bank, cells) & self.wrapped,
            _ => self.needs.overlapping(bank, cells) & self.needs.anywhere,
        }
    }

    /// Whether what was put in `cells`, or in a slot, ahead of `block` is sure to be there still.
    pub fn keeps_until_head(&self, block: Block, bank: Bank, cells: Cells) -> bool {
        let released = self.released(bank, cells);
        released == 0 || self.needs.carries(block, released)
    }

    /// Whether what `block` has in `cells`, or in a slot, is sure to be there at its terminator.
    pub fn keeps_until_end(&self, facts: &Facts, block: Block, bank: Bank, cells: Cells) -> bool {
        let released = self.released(bank, cells);
        let closes = |along: &EdgeInfo| {
            along.spot == Spot::Tail && self.regions[block] & !self.regions[along.to] != 0
        };
        let mut edges = facts.flow.succs(block).map(|edge| &facts.flow.edges[edge]);
        released == 0 || !(returns(facts, block) || edges.any(closes))
    }
}

fn returns(facts: &Facts, block: Block) -> bool {
    facts.function.instruction(facts.function.terminator(block)).kind == Kind::Return
}

/// Whether the frame has to be up for a block's terminator, even one that has no operands.
fn uses_frame(facts: &Facts, block: Block) -> bool {
    let terminator = facts.function.instruction(facts.function.terminator(block));
    terminator.needs_frame || terminator.kind == Kind::Call
}

fn site(frequency: f32) -> f32 {
    frequency + BULK
}

/// The cost of a save or a restore on an edge.
fn crossing(facts: &Facts, along: &EdgeInfo) -> f32 {
    let costs = facts.target.costs();
    let jump = f32::from(costs.jump) / f32::from(costs.store.max(1));
    // Frequencies may be guesses, and a wrong guess costs the most in a loop.
    let is_looping = facts
        .flow
        .innermost(along.from)
        .is_some_and(|header| facts.flow.is_in_loop(along.to, header));
    let cost = site(along.frequency * if is_looping { 4.0 } else { 1.0 });
    match along.spot {
        Spot::Hard => INFINITE,
        Spot::Tail if uses_frame(facts, along.from) => INFINITE,
        Spot::Split => cost * (1.0 + jump / 2.0),
        Spot::Head | Spot::Tail => cost,
    }
}
