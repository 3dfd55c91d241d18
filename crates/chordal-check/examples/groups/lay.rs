//! Lays groups over a function at random.

use std::collections::BTreeMap;

use chordal::{Constraint, Function, Group, Id, Inst, Kind, Role, Scope, Set, Target};
use chordal_text::ParsedFunction;

pub const MOST_GROUPS: usize = 3;
/// A member has at most a result and two inputs.
pub const POSITIONS: usize = 3;

/// A function, and the members of each of its groups.
pub struct Case<'a> {
    pub function: &'a Function,
    pub groups: Vec<Vec<Inst>>,
}

impl<'a> Case<'a> {
    /// One to three groups, each of two to four instructions with one opcode, if there are any such.
    pub fn new(
        target: &Target,
        parsed: &'a ParsedFunction,
        dice: &mut fastrand::Rng,
    ) -> Option<Self> {
        let function = &parsed.function;
        let mut alike = BTreeMap::<_, Vec<Inst>>::new();
        for block in function.blocks() {
            let inner = function.insts(block).rev().skip(1);
            for inst in inner.filter(|&inst| is_eligible(target, function, inst)) {
                let shape: Vec<_> = positions(function, inst).collect();
                alike.entry((&parsed.names.mnemonics[inst.index()], shape)).or_default().push(inst);
            }
        }
        let mut groups: Vec<Vec<Inst>> = alike.into_values().filter(|all| all.len() > 1).collect();
        dice.shuffle(&mut groups);
        groups.truncate(dice.usize(1..=MOST_GROUPS));
        for members in &mut groups {
            dice.shuffle(members);
            members.truncate(dice.usize(2..=4));
        }
        (!groups.is_empty()).then_some(Self { function, groups })
    }

    pub fn has(&self, group: usize, position: usize) -> bool {
        let first = self.groups.get(group).map(|members| members[0]);
        first.is_some_and(|inst| positions(self.function, inst).any(|it| it.1 == position))
    }

    pub fn grouped(&self) -> Function {
        let mut function = self.function.clone();
        for (number, members) in self.groups.iter().enumerate() {
            let mut group = Group::new(number.to_string(), Scope::Function);
            members.iter().for_each(|&inst| group.add_member(inst, function.operands(inst).len()));
            function.groups.push(group);
        }
        function
    }
}

/// Each operand that is not tied, with its position in a group: 0 for a result, and then the inputs.
pub fn positions(function: &Function, inst: Inst) -> impl Iterator<Item = (usize, usize)> {
    let operands = function.operands(inst).iter().enumerate();
    let untied = operands.filter(|(_, operand)| !matches!(operand.constraint, Constraint::Tied(_)));
    untied.scan(0, |inputs, (at, operand)| {
        *inputs += usize::from(!operand.role.is_def());
        Some((at, if operand.role.is_def() { 0 } else { *inputs }))
    })
}

/// Whether any general register suits each operand, so that the workarounds are possible too.
fn is_eligible(target: &Target, function: &Function, inst: Inst) -> bool {
    let (instruction, operands) = (function.instruction(inst), function.operands(inst));
    let is_general = |constraint| match constraint {
        Constraint::Class(class) | Constraint::Foldable(class) => {
            target.class(class).name.starts_with("GR") && target.class(class).regs.len() >= 15
        }
        other => matches!(other, Constraint::Tied(_)),
    };
    let count = |role| operands.iter().filter(|operand| operand.role == role).count();
    let bars =
        [instruction.clobbers, instruction.pinned, function.instruction(Inst(inst.0 + 1)).pinned];
    instruction.kind == Kind::Plain
        && bars == [Set::EMPTY; 3]
        && operands.iter().all(|operand| is_general(operand.constraint))
        && (1..=count(Role::Def).min(1) + count(Role::Use).min(POSITIONS - 1))
            .contains(&operands.len())
}
