//! Moves a value out of the way of calls ahead of a branch, if most of its arms would each do so.

use super::{Given, State};
use crate::allocation::Place;
use crate::analyse::StepId;
use crate::draft::{Draft, Position};
use crate::shuffle::{Loc, Transfer};
use crate::target::cells::{Bank, Cells};

/// From this chance of crossing a call on, one move here is no dearer than those in the arms, some of
/// which take another to come back.
const EXPECTED: f32 = 0.8;

/// Acts on the current block's terminator, which has its places.
#[inline]
pub(super) fn before_branch(given: &Given, state: &mut State, draft: &mut Draft) {
    let (facts, id) = (given.facts, given.facts.code.terminator(given.block));
    let step = &facts.code.steps[id];
    if facts.flow.succs(given.block).len() < 2 || !step.is_plain || step.shape.has_def {
        return;
    }
    for bank in facts.code.room.ids() {
        if shelters(given, state, bank) != 0 {
            move_exposed(given, state, bank, id, draft);
        }
    }
}

/// The empty callee-saved registers that are saved in any case.
#[inline]
fn shelters(given: &Given, state: &State, bank: Bank) -> Cells {
    given.plan.paid_for[bank] & !state.registers.used(bank) & !state.registers.stale(bank)
}

fn move_exposed(given: &Given, state: &mut State, bank: Bank, id: StepId, draft: &mut Draft) {
    let (facts, inst) = (given.facts, given.facts.code.steps[id].inst);
    let places = draft.allocation.places[facts.function.operand_range(inst)].iter();
    let read = places.fold(0, |all, place| match place {
        Place::Reg(reg) => all | facts.cells.regs[*reg],
        _ => all,
    });
    let mut exposed = state.registers.used(bank) & !facts.callee_saved(bank);
    while exposed != 0 {
        let var = state.registers.holder(bank, exposed);
        let (from, class) = (state.registers.at(var), facts.var(var).class);
        exposed &= !from;
        let wish = &given.wishes[state.registers.wish[var]];
        let is_doomed = wish.crossing >= EXPECTED && from & wish.clobbered != 0;
        // One that is already where a call wants it would have to be copied back.
        if !is_doomed || wish.hint == from || facts.target.class(class).uncopyable {
            continue;
        }
        let room = shelters(given, state, bank)
            & facts.usable(class)
            & !(read | wish.clobbered | wish.shun);
        if let Some(to) = state.choose(given, var, class, room, wish) {
            draft.shuffle.add(Transfer {
                from: Loc::Reg(from),
                to: Loc::Reg(to),
                class,
                view: class,
            });
            let position = Position::for_operands(facts, given.block, id);
            draft.flush(facts, &position, &|_| {}).expect("a move needs no other register");
            state.registers.remove(bank, var);
            state.put(given, var, to, inst);
        }
    }
}
