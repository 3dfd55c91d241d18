//! Finds the variables that can be made again anywhere, and the uses for which they always are.

use super::Pass;
use crate::analyse::{Mode, OpId, Spot, Var};
use crate::ids::{Id, Inst, Set};

impl Pass<'_> {
    /// Notes the pins in force where edge code may go. Those at uses are seen as they come.
    pub(super) fn collect_pins(&mut self) {
        for &block in &self.flow.order {
            let spot = |edge| self.flow.edges[edge].spot;
            let has_tail =
                self.flow.succs(block).any(|e| matches!(spot(e), Spot::Tail | Spot::Hard));
            let tail = has_tail.then(|| self.function.terminator(block));
            let insts = tail.into_iter().chain([self.function.first_inst(block)]);
            let pins = insts.map(|inst| self.function.instruction(inst).pinned);
            self.buffers.pins.extend(pins.filter(|&set| set != Set::EMPTY));
        }
        self.buffers.pins.sort_unstable();
        self.buffers.pins.dedup();
    }

    /// Accepts a recipe if it can be run into any register, at any point where edge code goes.
    pub(super) fn offer_recipe(&mut self, def: OpId, inst: Inst, cost: u8) {
        let (cells, op) = (&self.target.cells, &self.code.ops[def]);
        self.code.recipes.push(op.var);
        let info = &mut self.code.vars[op.var];
        let clobbers = self.function.instruction(inst).clobbers;
        let anywhere = self.function.operands(inst).len() == 1
            && op.allowed == self.usable[info.class.index()]
            && (info.width == 1 || cells.classes[info.class].is_within(op.class));
        if anywhere
            && !self.buffers.is_literal
            && !cells.matters(clobbers)
            && !self.buffers.pins.iter().any(|&pinned| cells.overlap(clobbers, pinned))
        {
            (info.remat, info.recipe) = (Some(cost), Some(inst));
        }
    }

    /// Whether a variable with a recipe is made again just for its use in `inst`.
    pub(super) fn is_fresh(&mut self, var: Var, mode: Mode, inst: Inst) -> bool {
        self.check_recipe(var, self.function.instruction(inst).pinned);
        // A fixed register takes a move to fill, and a cheap recipe is no dearer.
        let is_distant = self.buffers.is_thrifty && self.code.vars[var].block != self.block;
        self.code.vars[var].is_undefined
            || (mode == Mode::Fixed || is_distant) && self.is_cheap(var)
    }

    /// Whether making `var` again is as good as a move, and can be done anywhere.
    pub(super) fn is_cheap(&self, var: Var) -> bool {
        self.code.vars[var]
            .remat
            .is_some_and(|cost| cost <= self.target.costs().copy || self.buffers.is_thrifty)
            && (!self.traits.pins || self.recipe_clobbers(var) == Set::EMPTY)
    }

    /// Withdraws a recipe that would destroy what is `pinned` at one of its uses.
    fn check_recipe(&mut self, var: Var, pinned: Set) {
        if self.target.cells.overlap(self.recipe_clobbers(var), pinned) {
            (self.code.vars[var].remat, self.code.vars[var].recipe) = (None, None);
        }
    }

    fn recipe_clobbers(&self, var: Var) -> Set {
        self.code.vars[var]
            .recipe
            .map_or(Set::EMPTY, |inst| self.function.instruction(inst).clobbers)
    }
}
