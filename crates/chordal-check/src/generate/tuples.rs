//! Random instructions that build a tuple or take one apart.

use chordal::{Class, Constraint, Function, Operand, Role, Value};

use super::Dice;
use super::instruction::{Draft, Placed};
use crate::registers::share_a_unit;

impl Draft<'_> {
    /// Gives the only operand so far, a tuple, some of its parts. Uses come from `scope`.
    pub fn add_parts(&mut self, dice: &mut Dice, function: &mut Function, scope: &[Value]) {
        let &[Placed { operand: whole, reg: Some(tuple), .. }] = &self.operands[..] else { return };
        let (machine, target) = (self.machine, &self.machine.target);
        let role = if whole.role.is_def() { Role::Use } else { Role::Def };
        for part in dice.some(&target.register(tuple).parts, 80) {
            let has = |class: Class| machine.usable(class).contains(&part.reg);
            let pins =
                if role == Role::Def { &self.pinned_next[..] } else { &[self.instruction.pinned] };
            let mut others = self.operands[1..].iter().filter_map(|other| other.reg);
            if pins.iter().any(|&set| machine.covers(set, part.reg))
                || others.any(|other| share_a_unit(target, other, part.reg))
            {
                continue;
            }
            let value = match role {
                Role::Def => dice.pick_where(&machine.classes, has).map(|c| function.add_value(c)),
                _ => dice.pick_where(scope, |value| has(function.class(value))),
            };
            let Some(value) = value else { continue };
            let operand = Operand { value, role, constraint: Constraint::Part(part.offset as u16) };
            let class = function.class(value);
            self.operands.push(Placed { operand, class, reg: Some(part.reg) });
        }
        if role == Role::Def && self.operands.len() == 2 && dice.chance(50) {
            self.instruction.untied = Some(dice.between(0, 3) as u8);
        }
        dice.shuffle(&mut self.operands);
    }
}
