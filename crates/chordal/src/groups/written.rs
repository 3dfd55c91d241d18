//! A function with groups, made ready for their operands to be fixed.

use alloc::vec::Vec;

use super::input;
use super::variables::{Registers, Variable, Variables};
use crate::error::{Error, Fault, Problem, Site};
use crate::function::{Constraint, Function, Kind};
use crate::ids::{Inst, Reg};
use crate::target::Target;
use crate::target::cells::Cells;

/// An operand that names a variable.
#[derive(Clone, Copy)]
pub(super) struct Bound {
    pub inst: Inst,
    pub position: usize,
    pub variable: Variable,
    /// The position of the variable's group in the function.
    pub group: usize,
    pub given: Option<Reg>,
}

pub(super) struct Written {
    /// Its position among the functions that the host gave.
    pub index: usize,
    pub weight: f32,
    /// The function, in which members have only their written form and bound operands need registers.
    pub function: Function,
    /// In order.
    pub bound: Vec<Bound>,
}

impl Written {
    pub fn new(
        target: &Target,
        given: &Function,
        index: usize,
        weight: f32,
        variables: &mut Variables,
    ) -> Result<Self, Error> {
        validate(target, given, weight).map_err(|fault| Error::new(given, fault))?;
        let mut bound = Vec::new();
        for (group, own) in given.groups.iter().enumerate() {
            for (at, named) in
                own.variables.iter().enumerate().filter(|it| !it.1.operands.is_empty())
            {
                let (variable, given) = variables.number(own, at);
                let bind = |&(inst, position)| Bound { inst, position, variable, group, given };
                bound.extend(named.operands.iter().map(bind));
            }
        }
        bound.sort_by_key(|operand| (operand.inst, operand.position));
        let mut function = given.clone();
        bound.iter().for_each(|operand| restrict(&mut function, operand));
        Ok(Self { index, weight, function, bound })
    }

    /// The function with fixed operands in place of its groups.
    pub fn into_fixed(mut self, target: &Target, chosen: &Registers) -> Function {
        for Bound { inst, position, variable, .. } in self.bound {
            let cells =
                target.cells.regs[chosen[variable].expect("a bound variable has a register")];
            fix(target, &mut self.function, inst, position, cells);
        }
        self.function.groups.clear();
        self.function
    }
}

fn validate(target: &Target, function: &Function, weight: f32) -> Result<(), Fault> {
    if !(weight.is_finite() && weight >= 0.0) {
        return Err((Site::Function, Problem::BadFrequency));
    }
    crate::analyse::check_structure(target, function)?;
    input::validate(target, function)
}

/// Puts an operand in the register of its class that has these cells.
pub(super) fn fix(
    target: &Target,
    function: &mut Function,
    inst: Inst,
    position: usize,
    cells: Cells,
) {
    let class = &target.cells.classes[function.class(function.operands(inst)[position].value)];
    *placing(function, inst, position) = Constraint::Fixed(class.reg(cells));
}

/// The constraint that places an operand, which for a tied one is another's.
fn placing(function: &mut Function, inst: Inst, position: usize) -> &mut Constraint {
    let operands = function.operands_mut(inst);
    match operands[position].constraint {
        Constraint::Tied(source) => &mut operands[usize::from(source)].constraint,
        _ => &mut operands[position].constraint,
    }
}

fn restrict(function: &mut Function, &Bound { inst, position, .. }: &Bound) {
    let instruction = function.instruction_mut(inst);
    (instruction.remat, instruction.commutes, instruction.untied) = (None, None, None);
    if instruction.kind == Kind::Copy {
        instruction.kind = Kind::Plain;
    }
    let own = function.class(function.operands(inst)[position].value);
    let constraint = placing(function, inst, position);
    match *constraint {
        Constraint::Foldable(class) => *constraint = Constraint::Class(class),
        Constraint::Any => *constraint = Constraint::Class(own),
        _ => {}
    }
}
