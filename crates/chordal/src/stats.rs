//! How much code an allocation inserts.

use core::ops::AddAssign;

use crate::allocation::{Action, Allocation, Form, Place, Point};
use crate::analyse::Facts;
use crate::function::{Constraint, Kind, Saves};
use crate::ids::{Id, Inst, Reg};

/// A number of instructions, as written and as executed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Count {
    /// How many there are.
    pub written: u64,
    /// How many run in one call of the function, by its frequencies.
    pub executed: f64,
}

impl AddAssign for Count {
    fn add_assign(&mut self, other: Self) {
        self.written += other.written;
        self.executed += other.executed;
    }
}

/// The cost of an allocation. Statistics of several functions add up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stats {
    /// The function's own instructions that remain.
    pub instructions: Count,
    /// Inserted moves, and copies that remain.
    pub moves: Count,
    /// Spills, and definitions written straight to a slot.
    pub spills: Count,
    /// Reloads, and uses read straight from a slot at a cost.
    pub reloads: Count,
    /// Rematerializations.
    pub remats: Count,
    /// Saves and restores of callee-saved registers.
    pub saves: Count,
    /// Edges that are split.
    pub splits: Count,
    /// In a function with [bundles](crate::Bundles): all that issue, counting what issues alone.
    pub bundles: Count,
    /// Those of them that hold nothing but inserted code and copies, or that a dissolved bundle left over.
    pub added_bundles: Count,
    /// The size of all slots together, but for the host's homes.
    pub slot_bytes: u64,
    /// All that is executed but the function's own instructions, weighed by the target's
    /// [`Costs`](crate::Costs).
    pub cost: f64,
}

impl AddAssign for Stats {
    fn add_assign(&mut self, other: Self) {
        self.instructions += other.instructions;
        self.moves += other.moves;
        self.spills += other.spills;
        self.reloads += other.reloads;
        self.remats += other.remats;
        self.saves += other.saves;
        self.splits += other.splits;
        self.bundles += other.bundles;
        self.added_bundles += other.added_bundles;
        self.slot_bytes += other.slot_bytes;
        self.cost += other.cost;
    }
}

impl Count {
    pub(crate) fn add(&mut self, frequency: f32) {
        *self += Count { written: 1, executed: frequency.into() };
    }
}

/// A kind of work that an allocation adds, as [`Stats`] counts them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overhead {
    /// One of [`Stats::moves`].
    Move,
    /// One of [`Stats::spills`].
    Spill,
    /// One of [`Stats::reloads`].
    Reload,
    /// One of [`Stats::remats`].
    Remat,
    /// One of [`Stats::saves`].
    Save,
    /// One of [`Stats::splits`].
    Split,
}

/// What an [`Item`] comes from. Edits are given by position.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    Inst(Inst),
    Operand(Inst, usize),
    Edit(usize),
    /// The jump behind the code on an edge, which ends with this edit.
    Jump(usize),
    /// A save or a restore: by an edit, or else by the host's prologue and epilogue.
    Saved(Reg, Option<usize>),
}

/// Something that is counted.
pub(crate) struct Item {
    /// None for one of the function's own instructions.
    pub overhead: Option<Overhead>,
    pub source: Source,
    pub frequency: f32,
    pub price: u8,
}

impl Stats {
    pub(crate) fn of(facts: &Facts, allocation: &Allocation) -> Self {
        let mut stats = Stats::default();
        each_item(facts, allocation, |Item { overhead, frequency, price, .. }| {
            let count = match overhead {
                None => &mut stats.instructions,
                Some(Overhead::Move) => &mut stats.moves,
                Some(Overhead::Spill) => &mut stats.spills,
                Some(Overhead::Reload) => &mut stats.reloads,
                Some(Overhead::Remat) => &mut stats.remats,
                Some(Overhead::Save) => &mut stats.saves,
                Some(Overhead::Split) => &mut stats.splits,
            };
            count.add(frequency);
            stats.cost += f64::from(frequency) * f64::from(price);
        });
        if !facts.function.bundles.is_empty() {
            (stats.bundles, stats.added_bundles) = crate::bundles::count(facts, allocation);
        }
        stats.slot_bytes = allocation.slots[facts.function.homes.len()..]
            .iter()
            .map(|slot| u64::from(slot.size))
            .sum();
        stats
    }
}

/// Visits all that is counted: the blocks, then the edges, then the saves on entry.
pub(crate) fn each_item(facts: &Facts, allocation: &Allocation, visit: impl FnMut(Item)) {
    let (function, flow) = (facts.function, facts.flow);
    let written = alloc::vec![false; facts.target.registers().len()];
    let mut census = Census { facts, allocation, visit, frequency: 0.0, written };
    let mut edits = allocation.edits.iter().enumerate().peekable();
    for block in function.blocks() {
        census.frequency = if flow.is_reachable(block) { flow.frequency(block) } else { 0.0 };
        for inst in function.insts(block) {
            while let Some((index, _)) = edits.next_if(|edit| edit.1.at == Point::Before(inst)) {
                census.edit(index);
            }
            census.inst(inst);
        }
    }
    while let Some((index, edit)) = edits.next() {
        let Point::Edge(edge) = edit.at else { continue };
        census.frequency = flow.edges[edge].frequency;
        census.edit(index);
        if edits.peek().is_none_or(|next| next.1.at != edit.at) {
            census.add(Overhead::Split, Source::Jump(index), facts.target.costs().jump);
        }
    }
    census.frequency = 1.0;
    census.saves_on_entry();
}

struct Census<'a, V> {
    facts: &'a Facts<'a>,
    allocation: &'a Allocation,
    visit: V,
    /// That of the block or edge in hand.
    frequency: f32,
    /// By register.
    written: alloc::vec::Vec<bool>,
}

impl<V: FnMut(Item)> Census<'_, V> {
    fn add(&mut self, overhead: impl Into<Option<Overhead>>, source: Source, price: u8) {
        (self.visit)(Item { overhead: overhead.into(), source, frequency: self.frequency, price });
    }

    fn inst(&mut self, inst: Inst) {
        let (function, costs) = (self.facts.function, self.facts.target.costs());
        match function.instruction(inst).kind {
            _ if self.allocation.forms[inst.index()] == Form::Deleted => return,
            Kind::Copy => self.add(Overhead::Move, Source::Inst(inst), costs.copy),
            // A part that is not taken in place is copied out.
            _ if self.allocation.forms[inst.index()] == Form::Untied
                && crate::analyse::whole_among(function.operands(inst)).is_some() =>
            {
                self.add(Overhead::Move, Source::Inst(inst), costs.copy)
            }
            _ => self.add(None, Source::Inst(inst), 0),
        }
        let places = &self.allocation.places[function.operand_range(inst)];
        for (position, (operand, &place)) in function.operands(inst).iter().zip(places).enumerate()
        {
            let source = Source::Operand(inst, position);
            match (place, operand.role.is_def()) {
                (Place::Reg(reg), true) => self.written[reg.index()] = true,
                // It is there already.
                (Place::Slot(home), true)
                    if operand.constraint == Constraint::Stack
                        && home.index() < function.homes.len() => {}
                (Place::Slot(_), true) => self.add(Overhead::Spill, source, costs.store),
                (Place::Slot(_), _) if operand.constraint != Constraint::Any => {
                    self.add(Overhead::Reload, source, costs.folded);
                }
                _ => {}
            }
        }
    }

    fn edit(&mut self, index: usize) {
        let (action, costs) = (self.allocation.edits[index].action, self.facts.target.costs());
        let (own, saved) = (Source::Edit(index), |reg| Source::Saved(reg, Some(index)));
        match action {
            Action::Move { .. } => self.add(Overhead::Move, own, costs.copy),
            Action::Spill { .. } => self.add(Overhead::Spill, own, costs.store),
            Action::Reload { .. } => self.add(Overhead::Reload, own, costs.load),
            Action::Remat { inst, .. } => match self.facts.function.instruction(inst) {
                original if original.kind == Kind::Undef => return,
                original => self.add(Overhead::Remat, own, original.remat.unwrap_or(0)),
            },
            Action::Save { from, .. } => self.add(Overhead::Save, saved(from), costs.store),
            Action::Restore { to, .. } => self.add(Overhead::Save, saved(to), costs.load),
            Action::OpenFrame | Action::CloseFrame => {
                let price = if action == Action::OpenFrame { costs.store } else { costs.load };
                let regs = &self.allocation.frame_saves;
                regs.iter().for_each(|&reg| self.add(Overhead::Save, saved(reg), price));
            }
        }
        if let (_, Place::Reg(to)) = action.ends() {
            self.written[to.index()] = true;
        }
    }

    fn saves_on_entry(&mut self) {
        let (target, function, allocation) =
            (self.facts.target, self.facts.function, self.allocation);
        let has_whole_frame = allocation.edits.iter().all(|edit| edit.action != Action::OpenFrame);
        let on_entry = match function.saves {
            Saves::OnEntry => target.set(function.callee_saved).regs.as_slice(),
            _ if has_whole_frame => &allocation.frame_saves,
            _ => &[],
        };
        for &reg in on_entry {
            let units = &target.register(reg).units;
            let overlaps = |other: usize| {
                target.register(Reg::new(other)).units.iter().any(|u| units.contains(u))
            };
            if function.saves != Saves::OnEntry
                || (0..self.written.len()).any(|other| self.written[other] && overlaps(other))
            {
                for price in [target.costs().store, target.costs().load] {
                    self.add(Overhead::Save, Source::Saved(reg, None), price);
                }
            }
        }
    }
}
