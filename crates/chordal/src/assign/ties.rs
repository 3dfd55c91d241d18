//! Chooses the form of a two-address instruction: as written, commuted, or with three addresses.

use super::chooser::SURE;
use super::{Given, State};
use crate::allocation::Form;
use crate::analyse::{Code, Mode, OpId, Step};
use crate::target::cells::Cells;

/// The operands of the tie that an instruction's other forms are about.
#[derive(Clone, Copy)]
pub(super) struct Tie {
    pub def: OpId,
    pub source: OpId,
    /// The use that can take the place of `source`.
    pub partner: Option<OpId>,
    pub untied: Option<u8>,
}

impl Tie {
    /// The tie of `step`, if it has other forms.
    #[inline]
    pub fn of(given: &Given, step: &Step) -> Option<Tie> {
        let (code, instruction) = (given.facts.code, given.facts.function.instruction(step.inst));
        if instruction.commutes.is_none() && instruction.untied.is_none() {
            return None;
        }
        let mut defs = step.ops.ids::<OpId>().filter(|&op| code.ops[op].role.is_def());
        let (def, source) =
            defs.find_map(|def| Some((def, Code::op_at(step, code.ops[def].tie?))))?;
        let partner = instruction.commutes.map(|position| Code::op_at(step, position));
        Some(Tie { def, source, partner, untied: instruction.untied })
    }

    pub fn allows(&self, form: Form) -> bool {
        match form {
            Form::Commuted => self.partner.is_some(),
            Form::Untied => self.untied.is_some(),
            _ => true,
        }
    }

    /// The form that looks cheapest from where the operands are.
    #[inline]
    pub fn best_form(&self, given: &Given, state: &State, step: &Step) -> Form {
        let (code, costs) = (given.facts.code, given.facts.target.costs());
        let (copy, folded) = (f32::from(costs.copy), f32::from(costs.folded));
        let stays = |op| given.wishes.stays[code.last_in_step(step, op)];
        let at = |op: OpId| state.registers.at(code.ops[op].var);
        let load =
            |op: OpId| if at(op) == 0 { given.facts.reload_cost(code.ops[op].var) } else { 0.0 };
        let dying =
            [Some(self.source), self.partner].into_iter().flatten().filter(|&op| !stays(op));
        let wanted = self.wanted(given, state, dying.fold(0, |all, op| all | at(op)));
        let as_source = |op: OpId| match at(op) {
            0 if updates_in_place(given, self.def, op) => 0.0,
            cells if stays(op) || cells & !wanted != 0 => load(op) + copy,
            _ => load(op),
        };
        let as_other = |op: OpId, mode| match mode {
            Mode::Foldable if !stays(op) => load(op).min(folded),
            _ => load(op),
        };
        let mode = self.partner.map(|partner| code.ops[partner].mode);
        let other = self.partner.zip(mode).map_or(0.0, |(op, mode)| as_other(op, mode));
        let mut best = (as_source(self.source) + other, Form::AsWritten);
        let mut consider = |cost, form| best = if cost < best.0 { (cost, form) } else { best };
        if let (Some(partner), Some(mode @ (Mode::Reg | Mode::Foldable))) = (self.partner, mode) {
            consider(as_source(partner) + as_other(self.source, mode), Form::Commuted);
        }
        if let Some(extra) = self.untied {
            consider(
                f32::from(extra) + load(self.source) + self.partner.map_or(0.0, load),
                Form::Untied,
            );
        }
        best.1
    }

    /// The cells in which the result would need no further move, given that `dying` become free.
    #[inline]
    fn wanted(&self, given: &Given, state: &State, dying: Cells) -> Cells {
        let def = &given.facts.code.ops[self.def];
        let wish = &given.wishes[given.wishes.at(self.def)];
        let free = def.allowed & (!state.registers.used(def.bank) | dying);
        let kept = free & !wish.clobbered;
        let safe = if wish.crossing >= SURE && kept != 0 { kept } else { free };
        let favourites = state.favourites(given, def.var, wish);
        // Where the three-address form is free, the tie is not worth a register that is wanted later.
        let calm = if self.untied == Some(0) { safe & !wish.shun } else { safe };
        favourites.into_iter().find(|&cells| cells != 0 && cells & !safe == 0).unwrap_or(calm)
    }
}

/// Whether a tie whose source is in its slot should leave its result there too.
#[inline]
pub(super) fn updates_in_place(given: &Given, def: OpId, source: OpId) -> bool {
    let ops = &given.facts.code.ops;
    ops[def].mode == Mode::Foldable
        && !given.wishes.stays[def]
        && given.webs.of(ops[def].var) == given.webs.of(ops[source].var)
}

/// Whether a tie whose source lives on should take the source's register, and leave the source to a
/// copy in one of the `free` ones.
#[inline]
pub(super) fn trades_places(
    given: &Given,
    state: &State,
    source: OpId,
    def: OpId,
    free: Cells,
) -> bool {
    let (ops, wishes) = (&given.facts.code.ops, given.wishes);
    let (own, wish) = (state.registers.at(ops[source].var), &wishes[wishes.at(source)]);
    let wants_out =
        wish.crossing >= SURE && own & wish.clobbered != 0 && free & !wish.clobbered != 0;
    let favourites = state.favourites(given, ops[def].var, &wishes[wishes.at(def)]);
    free != 0 && (wants_out || favourites.into_iter().find(|&cells| cells != 0) == Some(own))
}
