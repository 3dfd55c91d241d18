//! The common instruction: its uses are in registers that will do, or can be brought there one by one.

use core::hint::select_unpredictable as select;

use super::ties::{Tie, trades_places};
use super::{Given, State};
use crate::allocation::{Form, Place};
use crate::analyse::{Code, DEAD, Mode, Op, OpId, Step, StepId};
use crate::draft::{Draft, Position};
use crate::ids::{Id, Inst};
use crate::shuffle::{Loc, Transfer};
use crate::target::cells::{Bank, Cells};

/// Assigns a [plain](Step::is_plain) step, or returns false having done no more than reload some uses.
#[inline(always)]
pub(super) fn assign(given: &Given, state: &mut State, at: StepId, draft: &mut Draft) -> bool {
    let (facts, code, step) = (given.facts, given.facts.code, &given.facts.code.steps[at]);
    let mut is_ready = !step.shape.has_uses;
    while !is_ready {
        let mut least = Cells::MAX;
        step.each_use(
            #[inline(always)]
            |id| {
                let (op, places) = (&code.ops[id], &mut draft.allocation.places);
                let cells = state.registers.at(op.var);
                least = least.min(cells & op.allowed);
                places[step.place(id)] = Place::Reg(facts.class(op.class).reg_in(cells));
            },
        );
        is_ready = least != 0;
        if !is_ready && !reload(given, state, at, draft) {
            return false;
        }
    }
    if !step.shape.has_def {
        release_plain(given, state, step);
        return true;
    }
    let (id, def) = (step.def(), &code.ops[step.def()]);
    if !given.wishes.stays[id] & facts.var(def.var).remat.is_some() {
        draft.allocation.forms[step.inst.index()] = Form::Deleted;
        return true;
    }
    let (form, tied) = match def.tie {
        Some(source) => match tie_source(given, state, step, def, Code::op_at(step, source)) {
            Some((form, None)) => (form, None),
            Some((form, Some(source))) if !given.wishes.stays[code.last_in_step(step, source)] => {
                (form, Some(state.registers.at(code.ops[source].var)))
            }
            Some((Form::AsWritten, Some(source))) => match copy(given, state, at, source, draft) {
                None => return false,
                cells => (Form::AsWritten, cells),
            },
            _ => return false,
        },
        None if (def.mode == Mode::Foldable) & !given.plan.kept[id] => return false,
        None => (Form::AsWritten, None),
    };

    if tied.is_none() && !has_room(given, state, step, def) {
        return false;
    }
    let wish = &given.wishes[given.wishes.at(id)];
    let is_keen = tied.is_none() & wish.has_favourites();
    if is_keen
        && let Some(cells) = state.worth_vacating(given, def, wish, !state.registers.used(def.bank))
        && cells & staying(given, state, step, def.bank) != 0
    {
        return false;
    }
    release_plain(given, state, step);
    let cells = tied.unwrap_or_else(|| {
        let room = def.allowed & !state.registers.used(def.bank);
        state.choose(given, def.var, def.class, room, wish).expect("there is room")
    });
    draft.allocation.places[step.place(id)] = Place::Reg(facts.class(def.class).reg_in(cells));
    draft.allocation.forms[step.inst.index()] = form;
    define(given, state, step, id, cells);
    true
}

/// Reloads a use into a free register, if it is as simple as that.
#[inline(never)]
fn reload(given: &Given, state: &mut State, id: StepId, draft: &mut Draft) -> bool {
    let (facts, code, step) = (given.facts, given.facts.code, &given.facts.code.steps[id]);
    let at = |id: OpId| state.registers.at(code.ops[id].var);
    let Some(missing) = step.uses().into_iter().find(|&id| at(id) == 0) else { return false };
    let (op, info) = (&code.ops[missing], facts.var(code.ops[missing].var));
    let has_choice = op.mode == Mode::Foldable || Tie::of(given, step).is_some();
    let is_plain = !step.is_choosy && !facts.target.class(info.class).uncopyable;
    if has_choice
        || !is_plain
        || op.tie.is_some() && given.wishes.stays[code.last_in_step(step, missing)]
    {
        return false;
    }
    let taken = busy(given, state, step, op.bank);
    let wish = &given.wishes[given.wishes.at(missing)];
    let is_contested = state.worth_vacating(given, op, wish, !taken).is_some();
    let choice = state.choose(given, op.var, op.class, op.allowed & !taken, wish);
    let Some(cells) = choice.filter(|_| !is_contested) else { return false };

    let from = draft.source(facts, given.webs, op.var, 0);
    draft.shuffle.add(Transfer { from, to: Loc::Reg(cells), class: info.class, view: op.class });
    state.put(given, op.var, cells, step.inst);
    let position = Position::for_operands(facts, given.block, id);
    draft.rerun(facts, given.webs, &position, &|var| state.registers.at(var));
    draft.flush(facts, &position, &|_| {}).expect("a reload needs no other register");
    true
}

/// Whether a register will be free for `def` once the uses are released.
#[inline]
fn has_room(given: &Given, state: &State, step: &Step, def: &Op) -> bool {
    let taken = state.registers.used(def.bank) | state.registers.stale(def.bank);
    def.allowed & !taken != 0 || def.allowed & !staying(given, state, step, def.bank) != 0
}

/// The cells of `bank` whose variables are to be in registers after `step`.
#[inline]
pub(super) fn staying(given: &Given, state: &State, step: &Step, bank: Bank) -> Cells {
    let mut used = state.registers.used(bank);
    for (id, op) in given.facts.code.ops.numbered(step.ops) {
        let at = select(!op.fresh & (op.bank == bank), state.registers.at(op.var), 0);
        used = used & !at | select(given.wishes.stays[id], at, 0);
    }
    used
}

/// The form of a tied step and, unless it is untied, the use that it is then tied to; or nothing if the
/// uses are in the wrong registers for that form.
#[inline]
fn tie_source(
    given: &Given,
    state: &State,
    step: &Step,
    def: &Op,
    source: OpId,
) -> Option<(Form, Option<OpId>)> {
    let code = given.facts.code;
    let at = |op: OpId| state.registers.at(code.ops[op].var);
    let tie = Tie::of(given, step);
    let form = tie.map_or(Form::AsWritten, |tie| tie.best_form(given, state, step));
    match (form, tie.and_then(|tie| tie.partner)) {
        (Form::Untied, _) => Some((form, None)),
        (Form::Commuted, Some(partner)) => {
            let fits =
                at(partner) & def.allowed != 0 && at(source) & code.ops[partner].allowed != 0;
            fits.then_some((form, Some(partner)))
        }
        _ => Some((form, Some(source))),
    }
}

/// Copies the source of a tie, which lives on, to a free register, if it is as simple as that.
#[inline(never)]
fn copy(
    given: &Given,
    state: &mut State,
    id: StepId,
    source: OpId,
    draft: &mut Draft,
) -> Option<Cells> {
    let (facts, code, step) = (given.facts, given.facts.code, &given.facts.code.steps[id]);
    let (def, wish) = (&code.ops[step.def()], &given.wishes[given.wishes.at(step.def())]);
    let (taken, var) = (busy(given, state, step, def.bank), code.ops[source].var);
    if trades_places(given, state, source, step.def(), def.allowed & !taken)
        || state.worth_vacating(given, def, wish, !taken).is_some()
        || facts.target.class(facts.var(var).class).uncopyable
    {
        return None;
    }
    let cells = state.choose(given, def.var, def.class, def.allowed & !taken, wish)?;
    let (from, class) = (Loc::Reg(state.registers.at(var)), facts.var(var).class);
    draft.shuffle.add(Transfer { from, to: Loc::Reg(cells), class, view: def.class });
    let position = Position::for_operands(facts, given.block, id);
    draft.flush(facts, &position, &|_| {}).expect("a move needs no other register");
    state.overwrite(given, def.bank, cells, step.inst);
    draft.allocation.places[step.place(source)] = Place::Reg(facts.class(def.class).reg_in(cells));
    Some(cells)
}

/// The cells of `bank` that code ahead of a plain step must leave alone.
#[inline]
fn busy(given: &Given, state: &State, step: &Step, bank: Bank) -> Cells {
    let read = |op: &Op| select(op.bank == bank, state.registers.at(op.var), 0);
    let uses = step.uses().into_iter().map(|id| &given.facts.code.ops[id]);
    uses.fold(state.registers.used(bank), |all, op| all | read(op))
}

/// Frees the registers of the uses that die or go stale at `step`.
#[inline]
pub(super) fn release(given: &Given, state: &mut State, step: &Step) {
    for (id, op) in given.facts.code.ops.numbered(step.ops) {
        // A definition has no register yet, so this does nothing to it.
        if !op.fresh {
            pass(given, state, id, op);
        }
    }
}

#[inline(always)]
fn release_plain(given: &Given, state: &mut State, step: &Step) {
    step.each_use(
        #[inline(always)]
        |id| pass(given, state, id, &given.facts.code.ops[id]),
    );
}

#[inline(always)]
fn pass(given: &Given, state: &mut State, id: OpId, op: &Op) {
    state.registers.pass(op.bank, op.var, given.wishes.stays[id], op.next != DEAD);
    state.registers.wish[op.var] = given.wishes.at(id);
}

/// Notes that the definition `id` writes `cells`.
#[inline(always)]
pub(super) fn define(given: &Given, state: &mut State, step: &Step, id: OpId, cells: Cells) {
    let op = &given.facts.code.ops[id];
    let (bank, since) = (op.bank, Inst(step.inst.0 + 1));
    if op.next == DEAD {
        return state.overwrite(given, bank, cells, since);
    }
    state.put_in(given, (op.var, bank), cells, since, given.wishes.stays[id]);
    state.registers.wish[op.var] = given.wishes.at(id);
}
