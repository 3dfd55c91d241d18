//! Moves instructions down within their blocks, where their order alone would take a copy.
//!
//! A two-address instruction destroys its source, so it had better come after the source's other uses.
//! Likewise the next value of a loop's variable can share its register only once the old one is dead.
//! The library does not know what instructions do, so it proposes each move and the host has the say.

use alloc::vec::Vec;
use core::iter::successors;

use crate::allocation::{Allocation, Form};
use crate::analyse::{Code, DEAD, EntryInfo, Facts, LIVE_OUT, Op, OpId, Step, StepId, Var};
use crate::error::Error;
use crate::function::{Function, Kind};
use crate::ids::{Block, Id, Inst, Table};
use crate::target::Target;
use crate::util::UnionFind;
use crate::{Allocator, error};

/// How many steps an instruction may pass.
const REACH: u32 = 32;
/// How many of the variables at the head of a block are looked at for one that is in the way.
const CROWD: usize = 64;
/// A move takes a second analysis of the function, which a block that runs less often does not repay.
const WORTHWHILE: f32 = 0.2;

/// A host that lets the order of its instructions be changed.
pub trait Delayer {
    /// Whether `inst` may run just after `past`, which comes later in its block, as far as memory and
    /// all else that the operands do not show is concerned. If so, it does from now on.
    ///
    /// Instructions keep the numbers that they were given with. A block's are proposed from its end
    /// up, and `past` is never one that has moved.
    fn delay(&mut self, inst: Inst, past: Inst) -> bool;

    /// Ends the proposals, if any was accepted. From now on instruction `n` is the one that was
    /// `order[n]`. Copies of a result have moved with it.
    fn renumber(&mut self, function: &Function, order: &[Inst]);
}

impl Allocator {
    /// As [`allocate`](Self::allocate), but first puts `function` in an order that takes fewer copies, as
    /// far as `delayer` allows. One that has bundles, groups or safepoints is left as it is.
    pub fn allocate_delaying(
        &mut self,
        target: &Target,
        function: &mut Function,
        delayer: &mut dyn Delayer,
    ) -> Result<&Allocation, Error> {
        let is_fixed = !function.bundles.is_empty()
            || !function.groups.is_empty()
            || !function.references.is_empty()
            || !function.safepoints.is_empty();
        if is_fixed {
            return self.allocate(target, function);
        }
        self.run_delaying(target, function, delayer)
            .map_err(|fault| Error::new(function, fault))?;
        Ok(&self.draft.allocation)
    }

    fn run_delaying(
        &mut self,
        target: &Target,
        function: &mut Function,
        delayer: &mut dyn Delayer,
    ) -> Result<(), error::Fault> {
        self.analyser.run(target, function)?;
        let facts = &self.analyser.facts(target, function, self.options);
        if let Some(order) = self.delays.propose(facts, delayer) {
            function.reorder(order);
            delayer.renumber(function, order);
            self.analyser.run_reordered(target, function)?;
        }
        self.decide(target, function)?;
        let facts = &self.analyser.facts(target, function, self.options);
        self.roots.list(facts, &mut self.draft.allocation)
    }
}

#[derive(Default)]
pub(crate) struct Delays {
    /// The variables that edges and ties would like to have in one register.
    kin: UnionFind<Var>,
    /// Whether each has any.
    has_kin: Table<Var, bool>,
    /// The step that each one now follows, or itself if it has not moved.
    anchors: Table<StepId, StepId>,
    /// Each instruction that moves, after the one that it is to follow.
    moves: Vec<(Inst, Inst)>,
    order: Vec<Inst>,
}

impl Delays {
    /// The new order, if it is another.
    fn propose(&mut self, facts: &Facts, delayer: &mut dyn Delayer) -> Option<&[Inst]> {
        let (code, flow) = (facts.code, facts.flow);
        self.kin.reset(code.vars.len());
        self.has_kin.reset(code.vars.len(), false);
        for edge in flow.edges.ids().filter(|&edge| !code.args(edge).is_empty()) {
            for (arg, &param) in code.args(edge).iter().zip(code.params(flow.edges[edge].to)) {
                if facts.var(arg.var).remat.is_none() {
                    self.kin.union(arg.var, param);
                    (self.has_kin[arg.var], self.has_kin[param]) = (true, true);
                }
            }
        }
        self.anchors.clear();
        self.anchors.extend(code.steps.ids());
        self.moves.clear();
        let blocks = flow.order[..flow.reachable].iter().rev();
        for &block in blocks.filter(|&&block| flow.frequency(block) >= WORTHWHILE) {
            for id in code.steps(block).rev() {
                let step = &code.steps[id];
                if step.is_plain & step.shape.has_def
                    && let Some(anchor) = self.wanted(facts, block, id)
                    && delayer.delay(step.inst, code.steps[anchor].inst)
                {
                    self.anchors[id] = anchor;
                    self.note(facts, step, code.steps[anchor].inst);
                }
            }
        }
        (!self.moves.is_empty()).then(|| self.arrange(facts.function))
    }

    /// The step that a plain one with a definition had better follow.
    #[inline]
    fn wanted(&mut self, facts: &Facts, block: Block, id: StepId) -> Option<StepId> {
        let (code, step) = (facts.code, &facts.code.steps[id]);
        let (def, instruction) = (&code.ops[step.def()], facts.function.instruction(step.inst));
        let after = |position| &code.ops[code.last_in_step(step, Code::op_at(step, position))];
        if let Some(source) = def.tie.map(after) {
            let partner = instruction.commutes.map(after);
            match [Some(source), partner].into_iter().flatten().find(|op| op.next == DEAD) {
                // What it is made from has to wait for the same register.
                Some(dying) if self.has_kin[def.var] && !self.has_kin[dying.var] => {
                    self.has_kin[dying.var] = true;
                    self.kin.union(dying.var, def.var);
                }
                None if instruction.untied.is_none() => {
                    let anchor = self.anchor(facts, block, id, source.next);
                    return anchor.or_else(|| self.anchor(facts, block, id, partner?.next));
                }
                _ => {}
            }
        }
        if !self.has_kin[def.var] || facts.var(def.var).remat.is_some() {
            return None;
        }
        let own = self.kin.find(def.var);
        let is_in_the_way = |entry: &&EntryInfo| {
            (step.ops.end..LIVE_OUT.0).contains(&entry.last.0) && self.kin.find(entry.var) == own
        };
        let entries = facts.live.in_block(block);
        let entry = entries.iter().take(CROWD).find(is_in_the_way)?;
        let mut uses =
            successors(Some(entry.first), |&op| code.ops.get(op.index()).map(|op| op.next));
        self.anchor(facts, block, id, uses.find(|op| op.0 >= step.ops.end)?)
    }

    /// The last step to use the variable whose next use after step `id` is `next`, if it dies there and
    /// step `id` can follow it.
    fn anchor(&self, facts: &Facts, block: Block, id: StepId, next: OpId) -> Option<StepId> {
        let (code, step) = (facts.code, &facts.code.steps[id]);
        let uses = |first: OpId| {
            let all = successors(code.ops.get(first.index()), |op| code.ops.get(op.next.index()));
            all.take_while(|op| op.step.0 <= id.0 + REACH)
        };
        let last = uses(next).last().filter(|op| op.next == DEAD)?;
        let (anchor, past) = (last.step, code.steps[last.step].inst);

        // A last use that destroys the variable would only take the copy in this one's stead.
        let is_rival = last.tie.is_some() && facts.function.instruction(past).untied.is_none();
        let prolonged = code.ops(step).iter().filter(|op| !op.role.is_def() && op.next == DEAD);
        let result = code.ops[step.def()].next;
        let pays = !is_rival && prolonged.count() <= 1 && result != DEAD;

        let comes_later = |op: &Op| self.anchors[op.step] >= anchor && op.step != anchor;
        let comes_sooner =
            |op: &Op| self.anchors[op.step] < anchor || self.anchors[op.step] == op.step;
        let calls = |inst| {
            matches!(facts.function.instruction(Inst(inst)).kind, Kind::Call | Kind::CallTwice)
        };
        let is_possible = || {
            anchor != code.terminator(block)
                && uses(result).all(comes_later)
                && uses(next).all(comes_sooner)
                && !(id.0..=anchor.0).any(|id| code.steps[StepId(id)].is_barred)
                && !(step.inst.0..=past.0).any(calls)
        };
        (pays && is_possible()).then_some(anchor)
    }

    /// Notes that `step` is to follow `past`, and with it the folded copies of its result.
    fn note(&mut self, facts: &Facts, step: &Step, past: Inst) {
        let (code, var) = (facts.code, facts.code.ops[step.def()].var);
        let is_copy = |inst: &Inst| {
            code.forms[inst.index()] == Form::Deleted && {
                let result = facts.function.operands(*inst)[0].value;
                code.names[result].is_some_and(|name| name.var == var)
            }
        };
        let copies = (step.inst.0 + 1..past.0).map(Inst).filter(is_copy);
        self.moves.extend([step.inst].into_iter().chain(copies).map(|inst| (past, inst)));
    }

    fn arrange(&mut self, function: &Function) -> &[Inst] {
        let mut moved: Vec<_> = self.moves.iter().map(|&(_, inst)| inst).collect();
        moved.sort_unstable();
        self.moves.sort_unstable();
        let (mut moved, mut moves) = (moved.into_iter().peekable(), self.moves.iter().peekable());
        self.order.clear();
        for inst in function.all_insts() {
            if moved.next_if_eq(&inst).is_none() {
                self.order.push(inst);
            }
            while let Some(&(_, follower)) = moves.next_if(|&&(past, _)| past == inst) {
                self.order.push(follower);
            }
        }
        &self.order
    }
}
