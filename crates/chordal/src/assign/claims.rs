//! Finds registers for the operands of one instruction.
//!
//! Each operand that needs a register makes a *claim* on one for the early step, the late step or
//! both; a tie is one claim. Other variables can always be moved or evicted, so whether the claims can
//! be met depends on the instruction alone. One [`greedy`](super::greedy) pass nearly always meets them,
//! disturbing as little as it can. If it fails, [`search`] tries everything.

use alloc::vec::Vec;

use super::ties::Tie;
use super::{Given, State, search};
use crate::allocation::Form;
use crate::analyse::{Code, DEAD, Facts, Mode, Op, OpId, Step, StepId, Var, whole_among};
use crate::error::{Fault, Problem, Site};
use crate::function::Role;
use crate::ids::{Block, Class, Id, Inst, Table};
use crate::target::cells::{Bank, Cells};
use crate::util::NONE;

/// A variable that a hard edge needs in a certain register once the terminator is done; or, with no
/// cells, one that the terminator has to define in its slot.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    pub var: Var,
    pub class: Class,
    pub cells: Cells,
}

#[derive(Clone, Copy)]
pub(crate) struct Claim {
    /// The cells that it may take; if `is_fixed`, the ones that it must.
    pub allowed: Cells,
    /// The answer. 0 is a slot.
    pub cells: Cells,
    /// The variable that has to be there beforehand.
    pub reads: Option<Var>,
    /// The first use that it serves.
    pub op: Option<OpId>,
    pub def: Option<OpId>,
    pub class: Class,
    pub bank: Bank,
    pub is_fixed: bool,
    pub early: bool,
    pub late: bool,
    /// An early definition, which shares with no other use.
    pub is_exclusive: bool,
    pub may_fold: bool,
}

impl Claim {
    /// A claim that `var` be in exactly `cells`.
    pub fn reading(facts: &Facts, var: Var, cells: Cells, late: bool) -> Self {
        Claim {
            allowed: cells,
            cells: 0,
            reads: Some(var),
            op: None,
            def: None,
            class: facts.var(var).class,
            bank: facts.var(var).bank,
            is_fixed: true,
            early: true,
            late,
            is_exclusive: false,
            may_fold: false,
        }
    }

    /// The claim of a fixed `Use` or `Def` that is all by itself, as those of a call are.
    #[inline]
    fn fixed(id: OpId, op: &Op) -> Self {
        let is_def = op.role.is_def();
        Claim {
            allowed: op.allowed,
            cells: 0,
            reads: (!is_def).then_some(op.var),
            op: (!is_def).then_some(id),
            def: is_def.then_some(id),
            class: op.class,
            bank: op.bank,
            is_fixed: true,
            early: !is_def,
            late: is_def,
            is_exclusive: false,
            may_fold: false,
        }
    }

    #[inline]
    fn forbid(&mut self, cells: Cells) {
        self.allowed &= if self.is_fixed && self.allowed & cells != 0 { 0 } else { !cells };
    }

    /// Whether `self`, put in `cells`, would get in the way of `other`, which has its answer.
    #[inline]
    pub fn clashes(&self, cells: Cells, other: &Claim) -> bool {
        let both_late = self.late && other.late;
        if cells & other.cells == 0
            || self.bank != other.bank
            || !(both_late || self.early && other.early)
        {
            return false;
        }
        let shares = cells == other.cells && self.reads.is_some() && self.reads == other.reads;
        !shares
            || self.is_exclusive
            || other.is_exclusive
            || both_late && self.def.or(other.def).is_some()
    }

    #[inline]
    pub fn admits(&self, facts: &Facts, cells: Cells) -> bool {
        cells == self.allowed && self.is_fixed
            || !self.is_fixed && cells & !self.allowed == 0 && facts.class(self.class).has(cells)
    }
}

/// In [`Claims::of_op`]: the operand needs no register, and must not get one.
const IN_SLOT: u32 = NONE - 1;

/// The cells of a bank that are spoken for.
#[derive(Clone, Copy, Default)]
pub(super) struct Taken {
    pub early: Cells,
    pub late: Cells,
    /// By the variables that are to stay in registers.
    pub staying: Cells,
}

#[derive(Default)]
pub(super) struct Claims {
    pub list: Vec<Claim>,
    /// For each operand its position in `list`, or [`NONE`] if it needs no register.
    pub of_op: Vec<u32>,
    pub form: Form,
    pub taken: Table<Bank, Taken>,
    pub is_folded: bool,
    /// Whether two claims may read one variable.
    pub has_repeats: bool,
    /// The claims that the greedy pass could not leave in place.
    pub postponed: Vec<usize>,
    search: search::Search,
}

impl Claims {
    /// Meets the claims of a step of the current block.
    pub fn meet(
        &mut self,
        given: &Given,
        state: &State,
        id: StepId,
        demands: &[Demand],
    ) -> Result<(), Fault> {
        let step = &given.facts.code.steps[id];
        if given.facts.code.has_parts
            && let Some(whole) = whole_among(given.facts.function.operands(step.inst))
        {
            self.has_repeats = true;
            return self.meet_parts(given, state, step, whole);
        }
        let form =
            Tie::of(given, step).map_or(Form::AsWritten, |tie| tie.best_form(given, state, step));
        self.gather(given, given.block, step, form, demands);
        if self.meet_greedily(given, state, step) {
            return Ok(());
        }
        self.meet_somehow(given, state, given.block, step, demands)?;
        self.taken.reset(given.facts.cells.banks(), Taken::default());
        (0..self.list.len()).for_each(|claim| self.grant(claim, self.list[claim].cells));
        Ok(())
    }

    /// Meets the claims of a step of any block, in whichever form allows it.
    pub fn meet_somehow(
        &mut self,
        given: &Given,
        state: &State,
        block: Block,
        step: &Step,
        demands: &[Demand],
    ) -> Result<(), Fault> {
        let tie = Tie::of(given, step);
        let mut fault = None;
        for form in [Form::AsWritten, Form::Commuted, Form::Untied] {
            if form != Form::AsWritten && !tie.is_some_and(|tie| tie.allows(form)) {
                continue;
            }
            self.gather(given, block, step, form, demands);
            match self.search.run(given.facts, &state.registers, &mut self.list) {
                Ok(()) => return Ok(()),
                Err((claim, problem)) if fault.is_none() || problem == Problem::TooHard => {
                    let position = self.of_op.iter().position(|&own| own as usize == claim);
                    let site =
                        position.map_or(Site::Inst(step.inst), |p| Site::Operand(step.inst, p));
                    fault = Some((site, problem));
                }
                Err(_) => {}
            }
        }
        Err(fault.expect("the written form was tried"))
    }

    pub fn gather(
        &mut self,
        given: &Given,
        block: Block,
        step: &Step,
        form: Form,
        demands: &[Demand],
    ) {
        let (facts, code) = (given.facts, given.facts.code);
        self.form = form;
        self.list.clear();
        self.of_op.clear();
        self.of_op.resize(step.ops.range().len(), NONE);
        self.has_repeats = !demands.is_empty();
        let tie = if form == Form::AsWritten { None } else { Tie::of(given, step) };
        let is_usual = form == Form::AsWritten && demands.is_empty() && !step.is_pinned;
        // The cells of the fixed claims so far, of any bank.
        let mut fixed = 0;
        for (position, (id, op)) in code.ops.numbered(step.ops).enumerate() {
            self.has_repeats |= op.fresh | (op.next.0 < step.ops.end);
            if is_usual
                & (op.mode == Mode::Fixed)
                & op.tie.is_none()
                & matches!(op.role, Role::Use | Role::Def)
            {
                let claim = Claim::fixed(id, op);
                self.of_op[position] =
                    if fixed & op.allowed == 0 { self.push(claim) } else { self.add(claim) };
                fixed |= op.allowed;
                continue;
            }
            let is_untied =
                form == Form::Untied && tie.is_some_and(|tie| id == tie.def || id == tie.source);
            // The operand whose constraint applies.
            let like = &code.ops[match tie.filter(|_| form == Form::Commuted) {
                Some(Tie { source, partner: Some(partner), .. }) if id == source => partner,
                Some(Tie { source, partner: Some(partner), .. }) if id == partner => source,
                _ => id,
            }];
            let tied = like.tie.filter(|_| !is_untied).map(|other| Code::op_at(step, other));
            let def = if op.role.is_def() { Some(id) } else { tied };
            let demand =
                def.and_then(|def| demands.iter().find(|demand| demand.var == code.ops[def].var));
            let needs_none = match demand {
                Some(demand) => matches!(like.mode, Mode::Stack | Mode::Any) && demand.cells == 0,
                None => matches!(like.mode, Mode::Stack | Mode::Any),
            };
            if needs_none && demand.is_some() {
                self.of_op[position] = IN_SLOT;
            }
            if needs_none || op.role.is_def() && tied.is_some() {
                continue;
            }
            let is_exclusive = def.is_some_and(|def| code.ops[def].role == Role::EarlyDef);
            let mut claim = Claim {
                allowed: like.allowed,
                cells: 0,
                reads: (!op.role.is_def()).then_some(op.var),
                op: (!op.role.is_def()).then_some(id),
                def,
                class: like.class,
                bank: op.bank,
                is_fixed: like.mode == Mode::Fixed,
                early: op.role != Role::Def,
                late: def.is_some() || op.role == Role::LateUse,
                is_exclusive,
                may_fold: like.mode == Mode::Foldable
                    && form != Form::Untied
                    && demand.is_none_or(|demand| demand.cells == 0),
            };
            if step.is_barred {
                bar(facts, block, step, &mut claim);
            }
            if let Some(demand) = demand {
                claim.allowed = if claim.admits(facts, demand.cells) { demand.cells } else { 0 };
                claim.is_fixed = demand.cells != 0;
            }
            if let (true, Some(def), Some(var)) = (claim.may_fold, def, claim.reads) {
                // The source is put in the result's slot, which no other operand may be reading.
                let web = given.webs.of(code.ops[def].var);
                let others = code.ops(step).iter().filter(|op| !op.role.is_def() && op.var != var);
                let mut readers = others.filter(|op| matches!(op.mode, Mode::Any | Mode::Stack));
                claim.may_fold = readers.all(|op| given.webs.of(op.var) != web)
                    && view(facts, step, id) == view(facts, step, def);
            }
            fixed |= if claim.is_fixed { claim.allowed } else { 0 };
            self.of_op[position] = self.add(claim);
            if let Some(def) = def {
                self.of_op[def.index() - step.ops.start as usize] = self.of_op[position];
            }
        }
        for demand in demands.iter().filter(|demand| !code.ends(block, demand.var)) {
            let mut claim = Claim::reading(facts, demand.var, demand.cells, true);
            claim.class = demand.class;
            if step.is_barred {
                facts.each_bar(block, step, |set| {
                    claim.forbid(facts.cells.covered(set, demand.class))
                });
            }
            self.list.push(claim);
        }
    }

    /// Adds a claim, unless there is one just like it.
    #[inline]
    fn add(&mut self, claim: Claim) -> u32 {
        let key = |c: &Claim| (c.reads, c.def, c.allowed, c.class, c.late, c.is_fixed, c.may_fold);
        let twin = self
            .list
            .iter()
            .take(if self.has_repeats { 64 } else { 0 })
            .position(|other| key(other) == key(&claim) && !claim.may_fold);
        twin.map_or_else(|| self.push(claim), |twin| twin as u32)
    }

    #[inline]
    fn push(&mut self, claim: Claim) -> u32 {
        self.list.push(claim);
        self.list.len() as u32 - 1
    }

    #[inline]
    pub fn grant(&mut self, position: usize, cells: Cells) {
        let claim = &mut self.list[position];
        let taken = &mut self.taken[claim.bank];
        claim.cells = cells;
        taken.early |= if claim.early { cells } else { 0 };
        taken.late |= if claim.late { cells } else { 0 };
    }

    /// The cells that the claims granted so far keep from a claim.
    #[inline]
    pub fn blocked(&self, claim: &Claim) -> Cells {
        let taken = &self.taken[claim.bank];
        (if claim.early { taken.early } else { 0 }) | if claim.late { taken.late } else { 0 }
    }

    #[inline]
    pub fn fits(&self, facts: &Facts, claim: &Claim, cells: Cells) -> bool {
        cells != 0
            && claim.admits(facts, cells)
            && (cells & self.blocked(claim) == 0
                || !self.list.iter().any(|other| claim.clashes(cells, other)))
    }
}

/// Takes from a claim what the step's clobbers and pins deny it.
pub(super) fn bar(facts: &Facts, block: Block, step: &Step, claim: &mut Claim) {
    let instruction = facts.function.instruction(step.inst);
    let (class, is_fixed) = (claim.class, claim.is_fixed);
    let mut barred = 0;
    let mut add = |set| barred |= facts.cells.covered(set, class);
    if claim.reads.is_some() || claim.early && !is_fixed {
        add(instruction.pinned);
    }
    if claim.late && !(is_fixed && claim.def.is_some()) {
        add(instruction.clobbers);
    }
    match claim.def.map(|def| &facts.code.ops[def]) {
        Some(def) if step.inst == facts.function.terminator(block) => {
            for edge in facts.flow.succs(block) {
                let [clobbers, pinned] = facts.edge_bars(edge);
                let is_live = facts.code.args(edge).iter().any(|arg| arg.var == def.var)
                    || facts.live.find(facts.code, facts.flow.edges[edge].to, def.var).is_some();
                [(clobbers, is_live), (pinned, is_live || !is_fixed)]
                    .iter()
                    .filter(|s| s.1)
                    .for_each(|s| add(s.0));
            }
        }
        Some(def) if !is_fixed || def.next != DEAD => {
            add(facts.function.instruction(Inst(step.inst.0 + 1)).pinned)
        }
        _ => {}
    }
    claim.forbid(barred);
}

/// Whether the slot of a use's variable has all of the value that it reads.
pub(super) fn is_in_own_slot(facts: &Facts, step: &Step, op: OpId) -> bool {
    let info = facts.var(facts.code.ops[op].var);
    info.remat.is_none()
        && facts.target.class(view(facts, step, op)).size <= facts.target.class(info.class).size
}

/// The class of the value that an operand names.
#[inline]
pub(super) fn view(facts: &Facts, step: &Step, op: OpId) -> Class {
    facts.function.class(facts.function.all_operands()[step.place(op)].value)
}
