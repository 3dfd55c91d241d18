//! Lays groups over a finished function. The operands of one variable have one witness register, so the
//! witness meets the groups too.

use alloc::format;
use alloc::vec::Vec;

use chordal::{Function, Group, Inst, Kind, Reg, Scope};

use super::Dice;
use crate::packets::has_parts;

/// An operand, and its register in the witness.
#[derive(Clone, Copy)]
pub(super) struct Witness {
    pub inst: Inst,
    pub position: usize,
    pub reg: Reg,
}

pub(super) fn lay(function: &mut Function, mut witnesses: Vec<Witness>, dice: &mut Dice) {
    witnesses.retain(|it| {
        function.instruction(it.inst).kind != Kind::Undef && !has_parts(function, it.inst)
    });
    if witnesses.is_empty() || !dice.chance(12) {
        return;
    }
    for number in 0..dice.between(1, 3) {
        let scope = if dice.chance(15) { Scope::Module } else { Scope::Function };
        let mut group = Group::new(format!("g{number}"), scope);
        let percent = dice.pick(&[10, 30, 80]);
        // Neighbours are often operands of one instruction, or of two that feed one another.
        let first = dice.between(0, witnesses.len() - 1);
        for (position, own) in witnesses[first..].iter().take(dice.between(1, 4)).enumerate() {
            let is_given = scope == Scope::Module || dice.chance(10);
            let named = witnesses.iter().filter(|other| {
                (other.inst, other.position) == (own.inst, own.position)
                    || other.reg == own.reg && dice.chance(percent)
            });
            let variable = group.variable(position);
            variable.operands.extend(named.map(|witness| (witness.inst, witness.position)));
            variable.reg = is_given.then_some(own.reg);
        }
        function.groups.push(group);
    }
}
