//! Tuples: finds the register of one that is built or taken apart, and room for any wide variable.
//!
//! Every member of the tuple's class is priced by the moves that it would take. The cheapest fixes
//! each operand's register, and the usual parallel copy does the rest. [`lanes`](super::lanes) has
//! seen to it that there is usually nothing to do.

use super::chooser::SURE;
use super::claims::{Claim, Claims, Taken};
use super::plain::staying;
use super::{Given, State};
use crate::allocation::Form;
use crate::analyse::{Facts, Op, OpId, Step};
use crate::error::{Fault, Problem, Site};
use crate::function::Constraint;
use crate::ids::{Class, Id, Inst, Reg};
use crate::target::cells::Cells;

/// The cells of an operand of a step with parts, if the tuple is in `whole`.
pub(super) fn cells_in(facts: &Facts, step: &Step, id: OpId, whole: Reg) -> Option<Cells> {
    let operand = facts.function.operands(step.inst)[id.index() - step.ops.start as usize];
    let Constraint::Part(offset) = operand.constraint else { return Some(facts.cells.regs[whole]) };
    let class = facts.class(facts.code.ops[id].class);
    let parts = facts.target.register(whole).parts.iter();
    let mut parts = parts.filter(|part| part.offset == u32::from(offset));
    parts.find_map(|part| {
        let cells = facts.cells.regs[part.reg];
        (class.has(cells) && class.reg(cells) == part.reg).then_some(cells)
    })
}

impl Claims {
    /// Meets the claims of a step whose operand at position `whole` is a tuple, and the others its parts.
    #[cold]
    pub(super) fn meet_parts(
        &mut self,
        given: &Given,
        state: &State,
        step: &Step,
        whole: usize,
    ) -> Result<(), Fault> {
        let (facts, code) = (given.facts, given.facts.code);
        let id = OpId::new(step.ops.start as usize + whole);
        let tuple = &code.ops[id];
        // Taking a part in place would have the whole tuple move out of its way.
        if facts.function.instruction(step.inst).untied.is_some() && given.wishes.stays[id] {
            self.gather(given, given.block, step, Form::Untied, &[]);
            if self.meet_greedily(given, state, step) {
                return Ok(());
            }
        }
        let staying = staying(given, state, step, tuple.bank);
        let wish = &given.wishes[given.wishes.at(id)];
        let usual = state.choose(given, tuple.var, tuple.class, tuple.allowed & !staying, wish);
        let priced = facts.class(tuple.class).members.iter().filter_map(|&(cells, reg)| {
            let moves = moves(given, state, step, reg)? + (cells & staying).count_ones();
            Some(((moves, Some(cells) != usual), reg))
        });
        let (_, best) = priced
            .min_by_key(|choice| choice.0)
            .ok_or((Site::Operand(step.inst, whole), Problem::Unsatisfiable))?;

        self.form = Form::AsWritten;
        self.list.clear();
        self.of_op.clear();
        self.taken.reset(facts.cells.banks(), Taken::default());
        for (position, (id, op)) in code.ops.numbered(step.ops).enumerate() {
            let cells = cells_in(facts, step, id, best).expect("it has a price");
            let mut claim = Claim::reading(facts, op.var, cells, op.role.is_def());
            (claim.class, claim.op) = (op.class, Some(id));
            if op.role.is_def() {
                claim = Claim { reads: None, op: None, def: Some(id), early: false, ..claim };
            }
            self.list.push(claim);
            self.of_op.push(position as u32);
            self.grant(position, cells);
        }
        Ok(())
    }
}

/// How many cells would be moved, now or later, for the operands of a step to be in and around
/// `whole`. Nothing if they cannot be.
fn moves(given: &Given, state: &State, step: &Step, whole: Reg) -> Option<u32> {
    let facts = given.facts;
    let (mut moves, mut taken) = (0, [0; 2]);
    for (id, op) in facts.code.ops.numbered(step.ops) {
        let (cells, is_def) = (cells_in(facts, step, id, whole)?, op.role.is_def());
        let pinned = facts.function.instruction(Inst(step.inst.0 + u32::from(is_def))).pinned;
        let taken = &mut taken[usize::from(is_def)];
        if cells & (!op.allowed | *taken | facts.cells.covered(pinned, op.class)) != 0 {
            return None;
        }
        *taken |= cells;
        let at = state.registers.at(op.var);
        let is_moved =
            if is_def { is_astray(given, state, id, op, cells) } else { at != 0 && at != cells };
        moves += if is_moved { cells.count_ones() } else { 0 };
    }
    Some(moves)
}

/// Whether what is defined in `cells` would have to move on from there.
pub(super) fn is_astray(given: &Given, state: &State, id: OpId, def: &Op, cells: Cells) -> bool {
    let wish = &given.wishes[given.wishes.at(id)];
    let favourite = state.favourites(given, def.var, wish).into_iter().find(|&cells| cells != 0);
    favourite.is_some_and(|favourite| favourite != cells)
        || wish.crossing >= SURE && cells & wish.clobbered != 0
}

/// The member of a wide `class` within `room` that is easiest to clear of `staying` variables. Narrow
/// ones fit into the gaps elsewhere, so a fragmented file is compacted and nothing is spilled.
pub(super) fn easiest_to_clear(
    given: &Given,
    state: &State,
    class: Class,
    room: Cells,
    staying: Cells,
) -> Option<Cells> {
    let class = Some(given.facts.class(class)).filter(|class| class.width > 1)?;
    let members = class.members.iter().map(|member| member.0).filter(|cells| cells & !room == 0);
    members.min_by_key(|&cells| {
        let holders = state.registers.within(class.bank, cells & staying);
        holders.map(|(_, held)| held.count_ones().pow(2)).sum::<u32>()
    })
}
