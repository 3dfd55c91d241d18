//! Makes the parallel copy that takes the registers from how they are to how an instruction's claims
//! want them, and moves whatever would not survive the instruction where it is.

use alloc::vec::Vec;

use super::claims::{Claim, Claims, bar, is_in_own_slot, view};
use super::plain::{define, release};
use super::{Given, Sighting, State};
use crate::allocation::Place;
use crate::analyse::{DEAD, Mode, Op, OpId, Step, StepId, Var};
use crate::draft::{Draft, Position};
use crate::error::Problem;
use crate::function::{Kind, Role};
use crate::ids::{Class, Id, Inst, Slot};
use crate::shuffle::{Loc, Occupant, Transfer};
use crate::slots::Life;
use crate::target::cells::{Bank, Cells};
use crate::util::NONE;

#[derive(Default)]
pub(super) struct Repair {
    /// The variables that need a new register to outlive the step, each with its old one.
    movers: Vec<(Var, Cells)>,
}

impl Repair {
    pub fn apply(
        &mut self,
        given: &Given,
        state: &mut State,
        claims: &mut Claims,
        id: StepId,
        draft: &mut Draft,
    ) -> Result<(), Problem> {
        let (facts, step) = (given.facts, &given.facts.code.steps[id]);
        let instruction = facts.function.instruction(step.inst);
        if claims.of_op.contains(&NONE) {
            claims.has_repeats = true;
            claim_where_they_are(given, state, claims, step);
        }
        fill_claims(given, state, claims, draft);
        place_uses(given, state, claims, id, draft);
        release(given, state, step);
        self.rescue(given, state, claims, step, draft);
        if !draft.shuffle.transfers().is_empty() {
            let position = Position::for_operands(facts, given.block, id);
            draft.rerun(facts, given.webs, &position, &|var| {
                let mut copies = claims.list.iter().filter(|claim| claim.reads == Some(var));
                let copy = copies.find(|claim| claim.cells != 0);
                copy.map_or(state.registers.at(var), |claim| claim.cells)
            });
            draft.flush(facts, &position, &|occupants| {
                state.registers.list(facts, occupants);
                for claim in claims.list.iter().filter(|claim| claim.cells != 0) {
                    let Some(class) = claim.reads.map(|var| facts.var(var).class) else { continue };
                    let class =
                        if facts.class(class).has(claim.cells) { class } else { claim.class };
                    occupants.push(Occupant { cells: claim.cells, class });
                }
            })?;
        }
        place_defs(given, state, claims, step, draft);
        if step.ops.start != step.ops.end {
            draft.allocation.forms[step.inst.index()] = claims.form;
        }
        if let (Kind::Copy, [to, from]) =
            (instruction.kind, &draft.allocation.places[facts.function.operand_range(step.inst)])
            && to == from
            && step.ops.start != step.ops.end
        {
            draft.idle_copies.push(step.inst);
        }
        Ok(())
    }

    /// Finds registers for the variables that are to outlive the step but are in its way, or have
    /// only just been loaded. Those that find none are evicted.
    fn rescue(
        &mut self,
        given: &Given,
        state: &mut State,
        claims: &Claims,
        step: &Step,
        draft: &mut Draft,
    ) {
        let (facts, code) = (given.facts, given.facts.code);
        self.movers.clear();
        for bank in code.room.ids().filter(|&bank| code.room[bank] != 0) {
            let mut exposed = claims.taken[bank].early | claims.taken[bank].late;
            if step.is_barred {
                facts.each_bar(given.block, step, |set| exposed |= facts.cells.touched(set, bank));
            }
            while let Some((var, cells)) = state.registers.first_within(bank, exposed) {
                exposed &= !cells;
                if is_safe(given, claims, step, var, cells) {
                    continue;
                }
                if state.registers.used(bank) & cells != 0 {
                    self.movers.push((var, cells));
                } else {
                    state.lose(given, var, step.inst);
                }
                state.registers.remove(bank, var);
            }
        }
        for claim in &claims.list {
            let (Some(var), Some(op)) = (claim.reads, claim.op) else { continue };
            if (claim.cells == 0) | !given.wishes.stays[code.last_in_step(step, op)] {
                continue;
            }
            if claim.is_fixed && is_wanted_again(given, state, claims, step, claim) {
                state.registers.remove(claim.bank, var);
            }
            if state.registers.at(var) == 0 && self.movers.iter().all(|mover| mover.0 != var) {
                self.movers.push((var, 0));
            }
        }
        if self.movers.is_empty() {
            return;
        }
        self.movers.retain(|&(var, _)| {
            let copies =
                claims.list.iter().filter(|claim| claim.reads == Some(var) && claim.cells != 0);
            let is_home = |&cells: &Cells| {
                facts.class(facts.var(var).class).has(cells)
                    && is_safe(given, claims, step, var, cells)
            };
            let home = copies.map(|claim| claim.cells).find(is_home);
            home.inspect(|&cells| state.put(given, var, cells, step.inst)).is_none()
        });
        for &(var, old) in &self.movers {
            let (class, bank) = (facts.var(var).class, facts.var(var).bank);
            let room = facts.usable(class)
                & !given.facts.barred(given.block, step, class)
                & !in_use(state, claims, bank);
            match state.choose(given, var, class, room, &given.wishes[state.registers.wish[var]]) {
                Some(cells) => {
                    let from = draft.source(facts, given.webs, var, old);
                    draft.shuffle.add(Transfer { from, to: Loc::Reg(cells), class, view: class });
                    state.put(given, var, cells, step.inst);
                }
                None => state.lose(given, var, step.inst),
            }
        }
    }
}

/// Whether a variable that is copied to a fixed register had better stay there: its next use wants the
/// same register, and nothing else cares where it is.
fn is_wanted_again(
    given: &Given,
    state: &State,
    claims: &Claims,
    step: &Step,
    claim: &Claim,
) -> bool {
    let (code, Some(op)) = (given.facts.code, claim.op) else { return false };
    let last = code.last_in_step(step, op);
    let (var, next) = (code.ops[last].var, code.ops[last].next);
    let is_same = code.ops.get(next.index()).is_some_and(|next| next.allowed == claim.cells);
    is_same && {
        let wish = &given.wishes[given.wishes.at(next)];
        wish.hint == claim.cells
            && wish.join.0 == NONE
            && given.wishes[given.wishes.at(op)].hint == claim.cells
            && state.registers.at(var) != claim.cells
            && is_safe(given, claims, step, var, claim.cells)
    }
}

fn in_use(state: &State, claims: &Claims, bank: Bank) -> Cells {
    claims.taken[bank].early | claims.taken[bank].late | state.registers.used(bank)
}

/// Whether `var` would outlive `step` in `cells`.
#[inline]
fn is_safe(given: &Given, claims: &Claims, step: &Step, var: Var, cells: Cells) -> bool {
    let throughout = Claim::reading(given.facts, var, cells, true);
    cells & given.facts.barred(given.block, step, throughout.class) == 0
        && !claims.list.iter().any(|claim| throughout.clashes(cells, claim))
}

/// Lets the uses that may be anywhere be read from the registers that they are in, if those are left alone.
fn claim_where_they_are(given: &Given, state: &State, claims: &mut Claims, step: &Step) {
    let facts = given.facts;
    for (position, op) in facts.code.ops(step).iter().enumerate() {
        if op.mode != Mode::Any || op.role.is_def() || claims.of_op[position] != NONE {
            continue;
        }
        let late = op.role == Role::LateUse;
        let serves = |claim: &Claim| {
            claim.reads == Some(op.var)
                && claim.cells != 0
                && claim.def.is_none()
                && (claim.late || !late)
                && facts.class(op.class).has(claim.cells)
        };
        if let Some(claim) = claims.list.iter().position(serves) {
            claims.of_op[position] = claim as u32;
            continue;
        }
        let cells = state.registers.at(op.var);
        let mut claim = Claim { class: op.class, ..Claim::reading(facts, op.var, cells, late) };
        bar(facts, given.block, step, &mut claim);
        if claims.fits(facts, &claim, cells) {
            claims.of_op[position] = claims.list.len() as u32;
            claims.list.push(claim);
            claims.grant(claims.list.len() - 1, cells);
        }
    }
}

/// Adds the transfers that bring each claimed register its variable.
fn fill_claims(given: &Given, state: &State, claims: &Claims, draft: &mut Draft) {
    for (position, claim) in claims.list.iter().enumerate() {
        let Some(var) = claim.reads.filter(|_| claim.cells != 0) else { continue };
        let at = state.registers.at(var);
        let is_filled = |other: &Claim| (other.cells == claim.cells) & (other.reads == claim.reads);
        if at != claim.cells
            && !(claims.has_repeats && claims.list[..position].iter().any(is_filled))
        {
            let from = draft.source(given.facts, given.webs, var, at);
            let class = given.facts.var(var).class;
            draft.shuffle.add(Transfer {
                from,
                to: Loc::Reg(claim.cells),
                class,
                view: claim.class,
            });
        }
    }
}

fn place_uses(given: &Given, state: &mut State, claims: &Claims, id: StepId, draft: &mut Draft) {
    let (facts, step) = (given.facts, &given.facts.code.steps[id]);
    let ops = facts.code.ops.numbered(step.ops).zip(&claims.of_op);
    for ((op, &Op { var, next, fresh, .. }), &claim) in ops.filter(|((_, op), _)| !op.role.is_def())
    {
        let (claim, view) = (claims.list.get(claim as usize), view(facts, step, op));
        // A variable that dies here is last seen as this operand.
        let dies = (next == DEAD) & !fresh;
        if let Some(claim) = claim.filter(|claim| claim.cells != 0) {
            if !facts.function.watched.is_empty() && dies {
                state.sight(given, var, claim.cells, step.inst);
            }
            draft.allocation.places[step.place(op)] =
                Place::Reg(facts.class(view).reg(claim.cells));
            continue;
        }
        let at = state.registers.at(var);
        let own = is_in_own_slot(facts, step, op).then(|| draft.slots.of(facts, given.webs, var));
        let slot = match claim.and_then(|claim| claim.def) {
            Some(def) => draft.slots.of(facts, given.webs, facts.code.ops[def].var),
            None => own.unwrap_or_else(|| draft.slots.add(facts, view, Life::Step(id))),
        };
        if dies {
            state.sight(given, var, if own == Some(slot) { 0 } else { Sighting::LOST }, step.inst);
        }
        if own == Some(slot) {
            state.need(given, var);
        } else {
            let from = draft.source(facts, given.webs, var, at);
            draft.shuffle.add(Transfer {
                from,
                to: Loc::Slot(slot),
                class: facts.var(var).class,
                view,
            });
        }
        draft.allocation.places[step.place(op)] = in_slot(given, slot, view, draft);
    }
}

fn in_slot(given: &Given, slot: Slot, class: Class, draft: &mut Draft) -> Place {
    draft.slots.align(given.facts, slot, class);
    draft.slots.touch(slot, given.facts.flow.frequency(given.block));
    Place::Slot(slot)
}

fn place_defs(
    given: &Given,
    state: &mut State,
    claims: &mut Claims,
    step: &Step,
    draft: &mut Draft,
) {
    let facts = given.facts;
    let ops = facts.code.ops.numbered(step.ops).enumerate();
    for (position, (id, op)) in ops.filter(|(_, (_, op))| op.role.is_def()) {
        let cells = match claims.list.get(claims.of_op[position] as usize) {
            Some(claim) => claim.cells,
            None if op.mode == Mode::Any
                && claims.of_op[position] == NONE
                && given.plan.kept[id] =>
            {
                spare(given, state, claims, step, id)
            }
            None => 0,
        };
        draft.allocation.places[step.place(id)] = if cells == 0 {
            state.sight(given, op.var, 0, Inst(step.inst.0 + 1));
            let slot = draft.slots.of(facts, given.webs, op.var);
            in_slot(given, slot, facts.var(op.var).class, draft)
        } else {
            define(given, state, step, id, cells);
            Place::Reg(facts.class(op.class).reg(cells))
        };
    }
}

/// A register that is left over for a definition that may be anywhere, or 0.
fn spare(given: &Given, state: &State, claims: &mut Claims, step: &Step, id: OpId) -> Cells {
    let op = &given.facts.code.ops[id];
    let bank = op.bank;
    let room = op.allowed
        & !given.facts.barred(given.block, step, op.class)
        & !in_use(state, claims, bank);
    // A stale variable is lost only after the instruction, too late for an early definition.
    let room = if op.role == Role::EarlyDef { room & !state.registers.stale(bank) } else { room };
    let cells = state
        .choose(given, op.var, op.class, room, &given.wishes[given.wishes.at(id)])
        .unwrap_or(0);
    claims.taken[bank].late |= cells;
    cells
}
