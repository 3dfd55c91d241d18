//! Meets an instruction's claims in one pass: the fixed ones, then those that can stay where they are,
//! then the rest, by preference.

use super::claims::{Claims, Taken, is_in_own_slot};
use super::plain::staying;
use super::ties::{trades_places, updates_in_place};
use super::tuples::easiest_to_clear;
use super::{Given, State};
use crate::analyse::Step;
use crate::function::Kind;
use crate::target::cells::Cells;
use crate::util::NONE;

impl Claims {
    /// Tells whether that worked.
    pub fn meet_greedily(&mut self, given: &Given, state: &State, step: &Step) -> bool {
        let (facts, code) = (given.facts, given.facts.code);
        self.taken.clear();
        self.taken.extend(code.room.ids().map(|_| Taken::default()));
        self.is_folded = false;
        self.postponed.clear();
        for position in 0..self.list.len() {
            let claim = &self.list[position];
            if !claim.is_fixed {
                self.postponed.push(position);
            } else if self.fits(facts, claim, claim.allowed) {
                self.grant(position, claim.allowed);
            } else {
                return false;
            }
        }
        if self.postponed.is_empty() {
            return true;
        }
        for bank in code.room.ids().filter(|&bank| code.room[bank] != 0) {
            self.taken[bank].staying = staying(given, state, step, bank);
        }
        let mut postponed = core::mem::take(&mut self.postponed);
        postponed.retain(|&position| !self.leave_in_place(given, state, step, position));
        self.postponed = postponed;
        for early in [true, false] {
            for index in 0..self.postponed.len() {
                let position = self.postponed[index];
                if self.list[position].early == early {
                    let Some(cells) = self.find(given, state, step, position) else { return false };
                    self.grant(position, cells);
                }
            }
        }
        true
    }

    /// Grants a claim the register or the slot that its variable is in, if that is best.
    fn leave_in_place(
        &mut self,
        given: &Given,
        state: &State,
        step: &Step,
        position: usize,
    ) -> bool {
        let (facts, claim) = (given.facts, self.list[position]);
        let at = claim.reads.map_or(0, |var| state.registers.at(var));
        if at != 0 {
            let is_spared = claim.def.is_none() || at & self.taken[claim.bank].staying == 0;
            let stays = is_spared && self.fits(facts, &claim, at);
            if stays {
                self.grant(position, at);
            }
            return stays;
        }
        let folds = claim.may_fold
            && !self.is_folded
            && match (claim.op, claim.def) {
                (Some(op), Some(def)) => updates_in_place(given, def, op),
                (None, Some(def)) => {
                    !given.plan.kept[def] && facts.var(facts.code.ops[def].var).remat.is_none()
                }
                (Some(op), None) => {
                    let is_only =
                        self.list.iter().filter(|other| other.reads == claim.reads).count() == 1;
                    is_only
                        && is_in_own_slot(facts, step, op)
                        && !given.wishes.stays[facts.code.last_in_step(step, op)]
                }
                (None, None) => false,
            };
        self.is_folded |= folds;
        folds
    }

    /// A new register for a claim: a free one, or else one whose variable has to make way.
    fn find(&self, given: &Given, state: &State, step: &Step, position: usize) -> Option<Cells> {
        let (facts, code, claim) = (given.facts, given.facts.code, &self.list[position]);
        let (room, staying) =
            (claim.allowed & !self.blocked(claim), self.taken[claim.bank].staying);
        let copies =
            self.list.iter().filter(|other| claim.reads.is_some() && other.reads == claim.reads);
        let shared = copies.map(|other| other.cells).find(|&cells| self.fits(facts, claim, cells));
        let id = claim.def.or(claim.op).expect("a demand is fixed");
        let (var, mut wish) = (code.ops[id].var, given.wishes[given.wishes.at(id)]);
        let mut free = room & !staying;
        match (claim.op, claim.def) {
            (Some(_), None) if shared.is_some() => return shared,
            (Some(source), Some(def)) => {
                let own = state.registers.at(code.ops[source].var);
                if trades_places(given, state, source, def, free) && self.fits(facts, claim, own) {
                    return Some(own);
                }
                free |= shared.filter(|cells| cells & staying == 0).unwrap_or(0) & room;
            }
            (None, Some(_)) if facts.function.instruction(step.inst).kind == Kind::Copy => {
                let source =
                    self.list.iter().find(|other| other.op.is_some() && other.bank == claim.bank);
                wish.hint = source.map_or(wish.hint, |source| source.cells);
                wish.join.0 = if wish.hint & !free == 0 { NONE } else { wish.join.0 };
            }
            _ => {}
        }
        let spare = !(staying | self.taken[claim.bank].early | self.taken[claim.bank].late);
        let vacated = state
            .worth_vacating(given, &code.ops[id], &wish, spare)
            .filter(|&cells| cells & staying != 0 && self.fits(facts, claim, cells));
        let unloved = || {
            let holders = state.registers.within(claim.bank, room);
            holders.fold(0, |all, (var, cells)| {
                all | cells & given.wishes[state.registers.wish[var]].shun
            })
        };
        vacated
            .or_else(|| state.choose(given, var, claim.class, free, &wish))
            .or(shared)
            .or_else(|| easiest_to_clear(given, state, claim.class, room, staying))
            .or_else(|| facts.class(claim.class).first(unloved() & room))
            .or_else(|| facts.class(claim.class).first(room))
    }
}
