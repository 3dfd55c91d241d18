//! Has values defined in place inside the tuples that they will become part of.
//!
//! A variable whose last use builds a tuple has that operand as its *goal*, and shares it with its
//! web and with what it is tied to. The first part to be defined picks a register for the whole
//! tuple, and earmarks it so that other variables keep off. The later ones find their siblings there.
//! A tuple whose last use takes it apart goes where its parts will want to be.

use alloc::vec::Vec;

use super::tuples::{cells_in, is_astray};
use super::{Given, State};
use crate::analyse::{Code, DEAD, Facts, OpId, StepId, Var, whole_among};
use crate::ids::{Id, Reg, Table};
use crate::target::cells::{Bank, Cells, ClassCells};
use crate::webs::Webs;

/// What speaks for a tuple's register, in rough proportion to the moves that it saves.
const IN_PLACE: u32 = 4;
const VACANT: u32 = 1;

#[derive(Default)]
pub(super) struct Lanes {
    /// By web, or [`DEAD`]. Empty if no instruction has parts.
    goals: Table<Var, OpId>,
    /// The tuples that are partly defined, each with the step that builds it.
    earmarks: Vec<(StepId, Bank, Cells)>,
}

impl Lanes {
    pub fn reset(&mut self, facts: &Facts, webs: &Webs) {
        let code = facts.code;
        self.goals.clear();
        if !code.has_parts {
            return;
        }
        self.goals.reset(code.vars.len(), DEAD);
        let heat = |goal: OpId| {
            let defs =
                code.ops(&code.steps[code.ops[goal].step]).iter().find(|op| op.role.is_def());
            defs.map_or(0.0, |def| facts.flow.frequency(facts.var(def.var).block))
        };
        for step in code.steps.iter().rev() {
            let has_parts = whole_among(facts.function.operands(step.inst)).is_some();
            for (id, op) in code.ops.numbered(step.ops) {
                let goal = match op.tie {
                    _ if op.role.is_def() || op.next != DEAD => DEAD,
                    Some(def) => self.goals[webs.of(code.ops[Code::op_at(step, def)].var)],
                    None if has_parts => id,
                    None => DEAD,
                };
                let known = &mut self.goals[webs.of(op.var)];
                if goal != DEAD && (*known == DEAD || heat(goal) >= heat(*known)) {
                    *known = goal;
                }
            }
        }
    }

    pub fn forget_earmarks(&mut self) {
        self.earmarks.clear();
    }

    /// The cells of `bank` that are kept for parts yet to be defined.
    pub fn earmarked(&self, bank: Bank) -> Cells {
        self.earmarks.iter().filter(|mark| mark.1 == bank).fold(0, |all, mark| all | mark.2)
    }
}

impl State {
    /// The place within `room` that would leave `var` nearest to its goal, if it has one.
    #[cold]
    pub(super) fn lane_for(
        &self,
        given: &Given,
        var: Var,
        class: &ClassCells,
        room: Cells,
    ) -> Option<Cells> {
        self.aim(given, var, room).map(|(own, _)| own).filter(|&own| class.has(own))
    }

    /// Learns that `var` has been put in `cells`.
    #[cold]
    pub(super) fn earmark(&mut self, given: &Given, var: Var, cells: Cells) {
        let (code, info) = (given.facts.code, given.facts.var(var));
        let goal = code.ops.get(self.chooser.lanes.goals[given.webs.of(var)].index());
        let defined = info.def.map(|def| code.ops[def].step);
        let mark = goal.zip(self.aim(given, var, cells)).map(|(goal, aim)| (goal.step, aim.1));
        let marks = &mut self.chooser.lanes.earmarks;
        marks.retain(|old| Some(old.0) != defined && mark.is_none_or(|new| new.0 != old.0));
        marks.extend(mark.map(|(step, whole)| (step, info.bank, whole & !cells)));
    }

    /// The best cells for `var` within `room`, and those of its tuple.
    fn aim(&self, given: &Given, var: Var, room: Cells) -> Option<(Cells, Cells)> {
        let (facts, code) = (given.facts, given.facts.code);
        let goal = *self.chooser.lanes.goals.get(given.webs.of(var).index())?;
        let at = code.ops.get(goal.index())?.step;
        let step = &code.steps[at];
        let whole = step.ops.start as usize + whole_among(facts.function.operands(step.inst))?;
        let tuple =
            Some(&code.ops[OpId::new(whole)]).filter(|it| it.bank == facts.var(var).bank)?;
        let others = self.chooser.lanes.earmarks.iter().filter(|m| m.0 != at && m.1 == tuple.bank);
        let taken = others.fold(self.registers.used(tuple.bank), |all, mark| all | mark.2);
        let merit = |whole: Reg| {
            let each = code.ops.numbered(step.ops).map(|(id, op)| {
                let cells = cells_in(facts, step, id, whole)?;
                let mut holders = self.registers.within(op.bank, cells);
                let is_sibling = |(holder, held): (Var, Cells)| {
                    held == cells
                        && (holder == op.var
                            || self.chooser.lanes.goals[given.webs.of(holder)] == id)
                };
                Some(match op.role.is_def() {
                    true if is_astray(given, self, id, op, cells) => 0,
                    true => IN_PLACE,
                    false if id != goal && holders.any(is_sibling) => IN_PLACE,
                    false if cells & taken == 0 => VACANT,
                    false => 0,
                })
            });
            each.sum::<Option<u32>>()
        };
        let members = facts.class(tuple.class).members.iter();
        let open =
            members.filter(|member| member.0 & !tuple.allowed == 0).filter_map(|&(all, reg)| {
                let own = cells_in(facts, step, goal, reg).filter(|own| own & !room == 0)?;
                let is_free_of_charge = all & facts.callee_saved(tuple.bank) == 0;
                Some((core::cmp::Reverse((merit(reg)?, is_free_of_charge)), (own, all)))
            });
        open.min_by_key(|choice| choice.0).map(|choice| choice.1)
    }
}
