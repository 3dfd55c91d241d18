//! The instructions that build a tuple from its parts, or take one apart.

use crate::error::Problem;
use crate::function::{Constraint, Instruction, Kind, Operand, Role};

/// The position of the tuple, if the other operands are [parts](Constraint::Part) of it.
#[inline]
pub(crate) fn whole_among(operands: &[Operand]) -> Option<usize> {
    operands.iter().take(2).any(is_part).then(|| operands.iter().take_while(|o| is_part(o)).count())
}

#[inline]
fn is_part(operand: &Operand) -> bool {
    matches!(operand.constraint, Constraint::Part(_))
}

/// Checks an instruction that has a part among its operands.
pub(super) fn validate(
    instruction: &Instruction,
    operands: &[Operand],
    is_terminator: bool,
) -> Result<(), Problem> {
    let mut wholes = operands.iter().filter(|operand| !is_part(operand));
    let role = match (wholes.next().map(|whole| (whole.role, whole.constraint)), wholes.next()) {
        (Some((Role::Def, Constraint::Class(_))), None) => Some(Role::Use),
        (Some((Role::Use, Constraint::Class(_))), None) => Some(Role::Def),
        _ => None,
    };
    let Instruction { kind, clobbers, remat, commutes, untied, .. } = *instruction;
    let rule = if operands.iter().any(|operand| is_part(operand) && Some(operand.role) != role) {
        "parts are uses beside one definition in a class, or definitions beside one such use"
    } else if is_terminator
        || (kind, clobbers, remat, commutes) != (Kind::Plain, crate::Set::EMPTY, None, None)
    {
        "an instruction with parts is plain, ends no block, and has no clobbers, recipe or commuted form"
    } else if untied.is_some() && (role, operands.len()) != (Some(Role::Def), 2) {
        "of the instructions with parts, only one that defines a single part can be untied"
    } else {
        return Ok(());
    };
    Err(Problem::Malformed(rule))
}
