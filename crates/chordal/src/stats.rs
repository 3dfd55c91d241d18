//! How much code an allocation inserts.

use core::ops::AddAssign;

use crate::allocation::{Action, Allocation, Form, Place, Point};
use crate::analyse::Facts;
use crate::function::{Constraint, Kind, Saves};
use crate::ids::{Id, Reg};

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
    /// The size of all slots together.
    pub slot_bytes: u64,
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
    }
}

impl Count {
    pub(crate) fn add(&mut self, frequency: f32) {
        *self += Count { written: 1, executed: frequency.into() };
    }
}

impl Stats {
    pub(crate) fn of(facts: &Facts, allocation: &Allocation) -> Self {
        let (function, flow) = (facts.function, facts.flow);
        let mut stats = Stats::default();
        let mut written = alloc::vec![false; facts.target.registers().len()];
        let mut edits = allocation.edits.iter().peekable();
        for block in function.blocks() {
            let frequency = if flow.is_reachable(block) { flow.frequency(block) } else { 0.0 };
            for inst in function.insts(block) {
                while let Some(edit) = edits.next_if(|edit| edit.at == Point::Before(inst)) {
                    stats.add_edit(facts, allocation, edit.action, frequency, &mut written);
                }
                match function.instruction(inst).kind {
                    _ if allocation.forms[inst.index()] == Form::Deleted => continue,
                    Kind::Copy => stats.moves.add(frequency),
                    _ => stats.instructions.add(frequency),
                }
                let places = &allocation.places[function.operand_range(inst)];
                for (operand, &place) in function.operands(inst).iter().zip(places) {
                    match (place, operand.role.is_def()) {
                        (Place::Reg(reg), true) => written[reg.index()] = true,
                        (Place::Slot(_), true) => stats.spills.add(frequency),
                        (Place::Slot(_), _) if operand.constraint != Constraint::Any => {
                            stats.reloads.add(frequency)
                        }
                        _ => {}
                    }
                }
            }
        }
        let mut last = None;
        for edit in edits {
            let Point::Edge(edge) = edit.at else { continue };
            stats.add_edit(
                facts,
                allocation,
                edit.action,
                flow.edges[edge].frequency,
                &mut written,
            );
            if last.replace(edge) != Some(edge) {
                stats.splits.add(flow.edges[edge].frequency);
            }
        }
        let has_whole_frame = allocation.edits.iter().all(|edit| edit.action != Action::OpenFrame);
        let on_entry = match function.saves {
            Saves::OnEntry => facts.target.set(function.callee_saved).regs.as_slice(),
            _ if has_whole_frame => &allocation.frame_saves,
            _ => &[],
        };
        for &reg in on_entry {
            let units = &facts.target.register(reg).units;
            let overlaps = |other: usize| {
                facts.target.register(Reg::new(other)).units.iter().any(|u| units.contains(u))
            };
            if function.saves != Saves::OnEntry
                || (0..written.len()).any(|other| written[other] && overlaps(other))
            {
                stats.saves += Count { written: 2, executed: 2.0 };
            }
        }
        if !function.bundles.is_empty() {
            (stats.bundles, stats.added_bundles) = crate::bundles::count(facts, allocation);
        }
        stats.slot_bytes = allocation.slots.iter().map(|slot| u64::from(slot.size)).sum();
        stats
    }

    fn add_edit(
        &mut self,
        facts: &Facts,
        allocation: &Allocation,
        action: Action,
        frequency: f32,
        written: &mut [bool],
    ) {
        let (count, to) = match action {
            Action::Move { to, .. } => (&mut self.moves, to),
            Action::Reload { to, .. } => (&mut self.reloads, to),
            Action::Remat { inst, .. } if facts.function.instruction(inst).kind == Kind::Undef => {
                return;
            }
            Action::Remat { to, .. } => (&mut self.remats, to),
            Action::Spill { .. } => return self.spills.add(frequency),
            Action::Save { .. } | Action::Restore { .. } => return self.saves.add(frequency),
            Action::OpenFrame | Action::CloseFrame => {
                return allocation.frame_saves.iter().for_each(|_| self.saves.add(frequency));
            }
        };
        count.add(frequency);
        written[to.index()] = true;
    }
}
