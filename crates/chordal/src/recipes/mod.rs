//! Recipes that can be run only in some places, above all those that have inputs.
//!
//! Unlike a constant, the result of one has a slot to fall back on, so the other phases treat it as
//! any variable, except that the spiller evicts it sooner if its inputs outlive it. Where a parallel
//! copy would reload it and the recipe can run, the recipe runs instead, once the rest of the copy has
//! put its inputs in place. [`sweep`] then removes the stores and definitions that this has left
//! without a reader.

mod sweep;

use alloc::vec::Vec;

use crate::allocation::Action;
use crate::analyse::{DEAD, Facts, LIVE_OUT, Op, OpId, Var};
use crate::ids::{Block, Inst, Set, Slot};
use crate::shuffle::{Loc, Occupant, Shuffle, Transfer};
use crate::slots::Slots;
use crate::target::cells::Cells;
use crate::webs::Webs;
pub(crate) use sweep::Sweeper;

/// A definition that can be run again for less than a reload.
#[derive(Clone, Copy)]
pub(crate) struct Recipe<'a> {
    pub cost: u8,
    inst: Inst,
    result: &'a Op,
    inputs: &'a [Op],
}

impl<'a> Recipe<'a> {
    /// The recipe of a variable that has its slot to itself.
    pub fn of(facts: &Facts<'a>, webs: &Webs, var: Var) -> Option<Self> {
        let step = &facts.code.steps[facts.code.ops[facts.var(var).def?].step];
        let own = || {
            Some((step.inst, facts.function.instruction(step.inst).remat?, facts.code.ops(step)))
        };
        let (inst, cost, ops) = facts.code.slack.recipe(var).or_else(own)?;
        let is_useful = cost < facts.target.costs().load
            && !facts.cells.matters(facts.function.instruction(inst).clobbers)
            && webs.members(webs.of(var)).nth(1).is_none();
        let (result, inputs) = ops.split_first().filter(|_| is_useful)?;
        Some(Self { cost, inst, result, inputs })
    }

    /// Whether it is likely to stand in for every reload: it has inputs, and they are live at each use
    /// of the result. A constant does not count, since it is seldom kept in a register.
    pub fn is_outlived(&self, facts: &Facts) -> bool {
        let (var, ops) = (self.result.var, &facts.code.ops);
        let is_fed = |block: Block| {
            let Some(last) = last_in(facts, var, block).filter(|&last| last != DEAD) else {
                return true;
            };
            let is_late =
                |end: OpId| ops[end].step >= ops[last].step && ops[end].step != self.result.step;
            let outlives = |end: OpId| end == DEAD || ops[end].next == LIVE_OUT || is_late(end);
            self.inputs.iter().all(|input| last_in(facts, input.var, block).is_some_and(outlives))
        };
        !self.inputs.is_empty()
            && self.inputs.iter().all(|input| facts.var(input.var).remat.is_none())
            && is_fed(facts.var(var).block)
            && facts.live.blocks_of(var).all(is_fed)
    }

    /// The action that runs it into `to`, if the registers and the pins allow that.
    fn run(
        &self,
        facts: &Facts,
        to: Cells,
        pinned: [Set; 2],
        place: &dyn Fn(Var) -> Cells,
    ) -> Option<Action> {
        let name = |op: &Op, cells: Cells| {
            let class = facts.class(op.class);
            (cells != 0 && cells & !op.allowed == 0 && class.has(cells)).then(|| class.reg(cells))
        };
        let mut inputs = [None; 2];
        for (input, op) in inputs.iter_mut().zip(self.inputs) {
            *input = Some(name(op, place(op.var))?);
        }
        let (inst, to) = (self.inst, name(self.result, to)?);
        let clobbers = facts.function.instruction(inst).clobbers;
        let is_harmless = pinned.iter().all(|&set| !facts.cells.overlap(clobbers, set));
        is_harmless.then_some(Action::Remat { inst, to, inputs })
    }
}

/// A variable's last operand in a block where it is live, or [`DEAD`] if it only passes through.
fn last_in(facts: &Facts, var: Var, block: Block) -> Option<OpId> {
    if facts.var(var).block == block {
        return Some(facts.var(var).last);
    }
    facts.live.find(facts.code, block, var).map(|entry| facts.live.entries[entry].last)
}

#[derive(Default)]
pub(crate) struct Reruns {
    /// The reloads that were taken out of the copy in hand, and what stands in for each.
    deferred: Vec<(Var, Transfer, Action)>,
    /// The variables that have been made again somewhere, with their slots.
    made: Vec<(Var, Slot)>,
}

impl Reruns {
    pub fn reset(&mut self) {
        self.deferred.clear();
        self.made.clear();
    }

    /// Takes the reloads that recipes can stand in for out of a copy. `place` gives the register of a
    /// variable once the copy is done, or 0.
    pub fn take(
        &mut self,
        facts: &Facts,
        webs: &Webs,
        slots: &Slots,
        shuffle: &mut Shuffle,
        pinned: [Set; 2],
        place: &dyn Fn(Var) -> Cells,
    ) {
        shuffle.retain(|transfer| {
            let (Loc::Slot(slot), Loc::Reg(to)) = (transfer.from, transfer.to) else { return true };
            let Some(var) = slots.owner(slot) else { return true };
            let recipe = Recipe::of(facts, webs, var);
            let action = recipe.and_then(|recipe| recipe.run(facts, to, pinned, place));
            if let Some(action) = action {
                self.deferred.push((var, *transfer, action));
                self.made.push((var, slot));
            }
            action.is_none()
        });
    }

    /// Whether an occupant is made only after the rest of the copy.
    #[inline]
    pub fn fills(&self, facts: &Facts, occupant: &Occupant) -> bool {
        self.deferred.iter().any(|&(var, transfer, _)| {
            transfer.to == Loc::Reg(occupant.cells)
                && facts.var(var).bank == facts.class(occupant.class).bank
        })
    }

    /// Runs the recipes that were taken, in order of definition, since one may feed another.
    #[inline]
    pub fn emit(&mut self, actions: &mut Vec<Action>) {
        if !self.deferred.is_empty() {
            self.deferred.sort_by_key(|rerun| rerun.0);
            actions.extend(self.deferred.drain(..).map(|rerun| rerun.2));
        }
    }
}
