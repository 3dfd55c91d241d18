//! A function's groups: a line for each, and a mention in each operand that names a variable.

use chordal::{Inst, Scope};

use super::code::Code;
use super::text::{List, put, token};

/// Each operand that names a variable, with the positions of the group and of the variable. Sorted.
pub struct Bindings(Vec<((Inst, usize), usize, usize)>);

impl Bindings {
    pub fn new(code: &Code<'_>) -> Self {
        let mut all = Vec::new();
        for (number, group) in code.function.groups.iter().enumerate() {
            for (position, variable) in group.variables.iter().enumerate() {
                all.extend(variable.operands.iter().map(|&operand| (operand, number, position)));
            }
        }
        all.sort_unstable();
        Self(all)
    }

    /// Adds the variables that an operand names.
    pub fn mention(&self, list: &mut List<'_>, code: &Code<'_>, operand: (Inst, usize)) {
        let from = &self.0[self.0.partition_point(|binding| binding.0 < operand)..];
        for &(_, group, position) in from.iter().take_while(|binding| binding.0 == operand) {
            put!(list.item(), "group {} {position}", token(&code.function.groups[group].name));
        }
    }
}

pub fn declare(out: &mut String, code: &Code<'_>) {
    for group in &code.function.groups {
        let scope = if group.scope == Scope::Module { " {module}" } else { "" };
        put!(out, "\n    .group {}{scope}", token(&group.name));
        let mut list = List::new(out, [" ", ""]);
        for (position, variable) in group.variables.iter().enumerate() {
            if let Some(reg) = variable.reg {
                put!(list.item(), "{position}@{}", code.writer.regs.get(reg));
            }
        }
    }
}
