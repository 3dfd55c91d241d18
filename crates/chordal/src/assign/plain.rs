//! The common instruction: its uses are in registers that will do, and it needs no copy.

use super::ties::Tie;
use super::{Given, State};
use crate::allocation::{Form, Place};
use crate::analyse::{Code, DEAD, Mode, Op, OpId, Step};
use crate::draft::Draft;
use crate::ids::{Id, Inst};
use crate::target::cells::Cells;

/// Assigns a [plain](Step::is_plain) step, or returns false having changed nothing that matters.
#[inline]
pub(super) fn assign(given: &Given, state: &mut State, step: &Step, draft: &mut Draft) -> bool {
    let (facts, code) = (given.facts, given.facts.code);
    let places = &mut draft.allocation.places[facts.function.operand_range(step.inst)];
    let mut def = None;
    for ((id, op), place) in step.ops.ids::<OpId>().zip(code.ops(step)).zip(places.iter_mut()) {
        if op.role.is_def() {
            def = Some((id, op));
        } else if accepts(given, op, state.registers.at(op.var)) {
            *place = Place::Reg(facts.class(op.class).reg(state.registers.at(op.var)));
        } else {
            return false;
        }
    }
    let Some((id, def)) = def else {
        release(given, state, step);
        return true;
    };
    if !given.wishes.stays[id] && facts.var(def.var).remat.is_some() {
        draft.allocation.forms[step.inst.index()] = Form::Deleted;
        return true;
    }
    let Some((form, cells)) = place_def(given, state, step, id) else { return false };
    places[id.index() - step.ops.start as usize] = Place::Reg(facts.class(def.class).reg(cells));
    draft.allocation.forms[step.inst.index()] = form;
    release(given, state, step);
    define(given, state, step, id, cells);
    true
}

#[inline]
fn accepts(given: &Given, op: &Op, cells: Cells) -> bool {
    cells & !op.allowed == 0 && given.facts.class(op.class).has(cells)
}

#[inline]
fn place_def(given: &Given, state: &State, step: &Step, id: OpId) -> Option<(Form, Cells)> {
    let code = given.facts.code;
    let def = &code.ops[id];
    let at = |op: OpId| state.registers.at(code.ops[op].var);
    let mut form = Form::AsWritten;
    if let Some(position) = def.tie {
        let mut source = Code::op_at(step, position);
        if let Some(tie) = Tie::of(given, step) {
            form = tie.best_form(given, state, step);
            if let Some(partner) = tie.partner.filter(|_| form == Form::Commuted) {
                let fits = accepts(given, def, at(partner))
                    && accepts(given, &code.ops[partner], at(source));
                source = fits.then_some(partner)?;
            }
        }
        if form != Form::Untied {
            return (!given.wishes.stays[code.last_in_step(step, source)])
                .then(|| (form, at(source)));
        }
    } else if def.mode == Mode::Foldable && !given.plan.kept[id] {
        return None;
    }
    let bank = given.facts.var(def.var).bank;
    let mut used = state.registers.used(bank);
    for (id, op) in step.ops.ids::<OpId>().zip(code.ops(step)) {
        if !op.role.is_def() && op.next.0 >= step.ops.end && given.facts.var(op.var).bank == bank {
            used = if given.wishes.stays[id] { used | at(id) } else { used & !at(id) };
        }
    }
    let cells =
        state.choose(given, def.var, def.class, def.allowed & !used, &given.wishes[id.into()])?;
    Some((form, cells))
}

/// Frees the registers of the uses that die or go stale at `step`.
#[inline]
pub(super) fn release(given: &Given, state: &mut State, step: &Step) {
    for (id, op) in step.ops.ids::<OpId>().zip(given.facts.code.ops(step)) {
        if op.role.is_def() || op.fresh || op.next.0 < step.ops.end {
            continue;
        }
        let bank = given.facts.var(op.var).bank;
        if op.next == DEAD {
            state.registers.remove(bank, op.var);
        } else {
            state.registers.keep(bank, op.var, given.wishes.stays[id]);
            state.registers.wish[op.var] = id.into();
        }
    }
}

/// Notes that the definition `id` writes `cells`.
#[inline]
pub(super) fn define(given: &Given, state: &mut State, step: &Step, id: OpId, cells: Cells) {
    let op = &given.facts.code.ops[id];
    let (bank, since) = (given.facts.var(op.var).bank, Inst(step.inst.0 + 1));
    if op.next == DEAD {
        return state.overwrite(given, bank, cells, since);
    }
    state.put(given, op.var, cells, since);
    state.registers.wish[op.var] = id.into();
    if !given.wishes.stays[id] {
        state.registers.keep(bank, op.var, false);
    }
}
