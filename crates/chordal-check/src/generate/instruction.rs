//! Random instructions, each built around a witness: a place for every operand that breaks no rule.
//!
//! An operand first gets a place that fits beside the others, and then a constraint which that place
//! meets. Where no place is left, the operand is left out.

use alloc::vec::Vec;

use chordal::{Class, Constraint, Id, Instruction, Operand, Reg, Role, Set, Value};

use super::machine::Machine;
use super::{Dice, Odds};
use crate::input::first_tie;
use crate::registers::share_a_unit;

#[derive(Clone, Copy)]
pub(super) struct Placed {
    pub operand: Operand,
    pub class: Class,
    /// The witness: this register, or else a slot of its own.
    pub reg: Option<Reg>,
}

pub(super) struct Draft<'a> {
    pub machine: &'a Machine,
    pub odds: &'a Odds,
    pub instruction: Instruction,
    /// What the instructions that can follow pin.
    pub pinned_next: Vec<Set>,
    pub operands: Vec<Placed>,
}

impl Draft<'_> {
    /// Adds an operand with any constraint, and says whether there was room.
    pub fn add(&mut self, dice: &mut Dice, value: Value, class: Class, role: Role) -> bool {
        let is_fixed = dice.chance(self.odds.fixed);
        let reg = self.find(dice, value, class, role, is_fixed);
        let (constraint, reg) = match reg {
            _ if dice.chance(self.odds.memory / 2) => {
                (dice.pick(&[Constraint::Any, Constraint::Stack]), None)
            }
            Some(reg) if is_fixed => (Constraint::Fixed(reg), Some(reg)),
            Some(reg) if dice.chance(self.odds.memory) => {
                (Constraint::Foldable(self.subclass(dice, class, reg)), Some(reg))
            }
            Some(reg) => (Constraint::Class(self.subclass(dice, class, reg)), Some(reg)),
            None if self.odds.memory > 0 && !self.has_fold() => (Constraint::Foldable(class), None),
            None => return false,
        };
        self.operands.push(Placed { operand: Operand { value, role, constraint }, class, reg });
        true
    }

    /// Adds an operand with a `Class` constraint, and says whether there was room.
    pub fn add_in_class(
        &mut self,
        dice: &mut Dice,
        value: Value,
        class: Class,
        role: Role,
    ) -> bool {
        let Some(reg) = self.find(dice, value, class, role, false) else { return false };
        let constraint = Constraint::Class(self.subclass(dice, class, reg));
        let operand = Operand { value, role, constraint };
        self.operands.push(Placed { operand, class, reg: Some(reg) });
        true
    }

    /// Adds an input of a recipe, if there is room.
    pub fn add_input(&mut self, dice: &mut Dice, value: Value, class: Class) {
        if self.add_in_class(dice, value, class, Role::Use)
            && dice.chance(self.odds.memory)
            && let Some(Placed { operand, .. }) = self.operands.last_mut()
            && let Constraint::Class(class) = operand.constraint
        {
            operand.constraint = Constraint::Foldable(class);
        }
    }

    /// Ties the only operand so far, a recipe's result, to a new input, if its register will do for both.
    pub fn tie_result(&mut self, dice: &mut Dice, value: Value) {
        let result = self.operands[0];
        if result.reg.is_some_and(|reg| self.fits(reg, value, Role::Use, false, None)) {
            let constraint = match result.operand.constraint {
                Constraint::Class(class) if dice.chance(self.odds.memory) => {
                    Constraint::Foldable(class)
                }
                other => other,
            };
            self.operands.push(Placed { operand: Operand::read(value, constraint), ..result });
            self.operands[0].operand.constraint = Constraint::Tied(1);
            self.instruction.untied = Some(dice.between(0, 3) as u8);
        }
    }

    /// Adds a definition that is tied to some use, and returns its class if there was one to take.
    pub fn add_tied(&mut self, dice: &mut Dice, value: Value, role: Role) -> Option<Class> {
        let to = dice.pick_where(&self.positions(), |to| {
            let Placed { operand, reg, .. } = self.operands[to];
            let is_fixed = matches!(operand.constraint, Constraint::Fixed(_));
            self.is_untied_use(to)
                && !matches!(operand.constraint, Constraint::Any | Constraint::Stack)
                && reg.is_none_or(|reg| self.fits(reg, value, role, is_fixed, Some(to)))
        })?;
        let operand = Operand { value, role, constraint: Constraint::Tied(to as u16) };
        self.operands.push(Placed { operand, ..self.operands[to] });
        Some(self.operands[to].class)
    }

    /// Shuffles the operands, and offers other forms where there is a tie.
    pub fn vary(&mut self, dice: &mut Dice) {
        let mut order = self.positions();
        dice.shuffle(&mut order);
        self.operands = order.iter().map(|&old| self.operands[old]).collect();
        for placed in &mut self.operands {
            if let Constraint::Tied(to) = &mut placed.operand.constraint {
                *to = order.iter().take_while(|&&old| old != usize::from(*to)).count() as u16;
            }
        }
        let Some((_, tied)) = first_tie(&self.finished()) else { return };
        let class = self.operands[tied].class;
        if dice.chance(60) {
            let can_trade = |at: usize| self.is_untied_use(at) && self.operands[at].class == class;
            self.instruction.commutes = dice.pick_where(&order, can_trade).map(|at| at as u16);
        }
        self.instruction.untied = dice.chance(35).then(|| dice.between(0, 3) as u8);
    }

    pub fn finished(&self) -> Vec<Operand> {
        self.operands.iter().map(|placed| placed.operand).collect()
    }

    fn positions(&self) -> Vec<usize> {
        (0..self.operands.len()).collect()
    }

    fn is_untied_use(&self, at: usize) -> bool {
        let tie = Constraint::Tied(at as u16);
        self.operands[at].operand.role == Role::Use
            && self.operands.iter().all(|other| other.operand.constraint != tie)
    }

    fn has_fold(&self) -> bool {
        let is_foldable =
            |placed: &Placed| matches!(placed.operand.constraint, Constraint::Foldable(_));
        self.operands.iter().any(|placed| placed.reg.is_none() && is_foldable(placed))
    }

    fn subclass(&self, dice: &mut Dice, class: Class, member: Reg) -> Class {
        let Machine { target, .. } = self.machine;
        let all: Vec<Class> = (0..target.classes().len()).map(Class::new).collect();
        let fits =
            |sub| self.machine.includes(class, sub) && target.class(sub).regs.contains(&member);
        dice.pick_where(&all, fits).filter(|_| dice.chance(50)).unwrap_or(class)
    }

    fn find(
        &self,
        dice: &mut Dice,
        value: Value,
        class: Class,
        role: Role,
        is_fixed: bool,
    ) -> Option<Reg> {
        dice.pick_where(&self.machine.usable(class), |reg| {
            self.fits(reg, value, role, is_fixed, None)
        })
    }

    fn fits(&self, reg: Reg, value: Value, role: Role, is_fixed: bool, tie: Option<usize>) -> bool {
        let covers = |set| self.machine.covers(set, reg);
        let Instruction { clobbers, pinned, .. } = self.instruction;
        let is_barred = if role.is_def() {
            let must_be_fixed = covers(clobbers) || (role == Role::EarlyDef && covers(pinned));
            self.pinned_next.iter().any(|&set| covers(set)) || (must_be_fixed && !is_fixed)
        } else {
            covers(pinned) || (role == Role::LateUse && covers(clobbers))
        };
        let clashes = |(at, other): (usize, &Placed)| {
            let may_share = match (role, other.operand.role) {
                (Role::Def, Role::Use) | (Role::Use, Role::Def) => true,
                (Role::Use | Role::LateUse, Role::Use | Role::LateUse) => {
                    other.operand.value == value && other.reg == Some(reg)
                }
                _ => tie == Some(at),
            };
            !may_share && other.reg.is_some_and(|r| share_a_unit(&self.machine.target, r, reg))
        };
        !is_barred && !self.operands.iter().enumerate().any(clashes)
    }
}
