//! What a host says about groups, and what it is told when they cannot be met.

use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use crate::error::{Fault, Problem, Site};
use crate::function::{Constraint, Function, Kind, Operand};
use crate::ids::{Id, Inst, Reg};
use crate::target::Target;

/// Instructions that must use the same registers, operand by operand.
///
/// An instruction is a *member* if one of its operands names one of the group's variables. A member is
/// emitted once, where it stands and as it was written: it is never deleted, run again, commuted or
/// untied. Nothing is reserved between the members.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Group {
    /// Its name, which no other group of the function has.
    pub name: String,
    /// How far the name reaches.
    pub scope: Scope,
    /// Its register variables, by position: at most [`Group::MOST_VARIABLES`].
    pub variables: Vec<RegVar>,
}

/// Where the members of a [`Group`] may be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    /// In one function. Another function's group of this name is another group.
    #[default]
    Function,
    /// In any function of the module. Its registers must be given, or chosen by
    /// [`Allocator::choose_registers`](crate::Allocator::choose_registers), before any of them is
    /// allocated.
    Module,
}

/// A register variable: all the operands that name it get the same register.
///
/// Each still meets its own constraint, so where their classes differ in size, one register is the
/// low part of the other, as `eax` is of `rax`. Two variables may get one register where their
/// operands could share it anyway.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RegVar {
    /// The register, unless the allocator is to choose it.
    pub reg: Option<Reg>,
    /// The operands that name it, each as an instruction and a position in it. None has a
    /// [`Constraint::Stack`], or belongs to a [`Kind::Undef`] or to an instruction with
    /// [parts](Constraint::Part).
    pub operands: Vec<(Inst, usize)>,
}

impl Group {
    /// How many variables a group may have.
    pub const MOST_VARIABLES: usize = 256;

    /// A group with no members yet.
    pub fn new(name: impl Into<String>, scope: Scope) -> Self {
        Self { name: name.into(), scope, variables: Vec::new() }
    }

    /// The variable at `position`, which is added if need be.
    pub fn variable(&mut self, position: usize) -> &mut RegVar {
        if self.variables.len() <= position {
            self.variables.resize(position + 1, RegVar::default());
        }
        &mut self.variables[position]
    }

    /// Has each of the first `operands` operands of `inst` name the variable at its own position.
    pub fn add_member(&mut self, inst: Inst, operands: usize) {
        (0..operands).for_each(|position| self.variable(position).operands.push((inst, position)));
    }
}

/// Members that no choice of registers suits together. Without any one of them, some choice would.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conflict {
    /// The names of their groups.
    pub groups: Vec<String>,
    /// The members, in order.
    pub members: Vec<ConflictingMember>,
}

/// One of the instructions of a [`Conflict`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConflictingMember {
    /// The position of its function among those that were given: 0 if there was one.
    pub function: usize,
    /// The name of its function.
    pub name: String,
    /// The instruction.
    pub inst: Inst,
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "no choice of registers for group `{}`", self.groups.join("` and group `"))?;
        match self.members.len() {
            1 => write!(f, " suits this instruction"),
            count => write!(f, " suits these {count} instructions together"),
        }
    }
}

/// Checks the groups of a function that is otherwise valid.
pub(super) fn validate(target: &Target, function: &Function) -> Result<(), Fault> {
    let malformed = |site, rule| Err((site, Problem::Malformed(rule)));
    let mut names = BTreeSet::new();
    for group in &function.groups {
        if !names.insert(&group.name) {
            return malformed(Site::Function, "two groups have one name");
        }
        if group.variables.len() > Group::MOST_VARIABLES {
            return malformed(Site::Function, "a group has at most 256 register variables");
        }
    }
    for variable in function.groups.iter().flat_map(|group| &group.variables) {
        if variable.reg.is_some_and(|reg| reg.index() >= target.registers().len()) {
            return Err((Site::Function, Problem::Unknown("register")));
        }
        for &(inst, position) in &variable.operands {
            let exists = inst.index() < function.all_insts().len();
            let Some(operand) = exists.then(|| function.operands(inst).get(position)).flatten()
            else {
                return Err((Site::Function, Problem::Unknown("group's operand")));
            };
            let is_part = |other: &Operand| matches!(other.constraint, Constraint::Part(_));
            if function.operands(inst).iter().any(is_part) {
                let rule =
                    "an instruction that builds a tuple or takes one apart cannot be in a group";
                return malformed(Site::Inst(inst), rule);
            }
            if operand.constraint == Constraint::Stack
                || function.instruction(inst).kind == Kind::Undef
            {
                let rule = "an operand that never gets a register cannot be in a group";
                return malformed(Site::Operand(inst, position), rule);
            }
        }
    }
    Ok(())
}
