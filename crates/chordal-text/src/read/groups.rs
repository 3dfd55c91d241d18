//! Groups: the line `.group NAME {module} 0@REG`, and `group NAME POSITION` in an operand.

use std::borrow::Cow;

use chordal::{Group, Inst, Scope};
use foldhash::HashMap;

use super::cursor::{Cursor, Name};
use super::target;
use crate::source::Result;

/// A register variable.
pub struct Variable<'a> {
    group: Name<'a>,
    position: u8,
}

/// A `.group` line.
pub struct Line<'a> {
    group: Name<'a>,
    scope: Scope,
    given: Vec<(u8, Name<'a>)>,
}

fn position(cursor: &mut Cursor<'_>) -> Result<u8> {
    cursor.number("a position from 0 to 255")
}

/// Reads what follows `group` in an operand.
pub fn variable<'a>(cursor: &mut Cursor<'a>) -> Result<Variable<'a>> {
    Ok(Variable { group: cursor.name("the name of a group")?, position: position(cursor)? })
}

/// Reads what follows `.group`.
pub fn line<'a>(cursor: &mut Cursor<'a>) -> Result<Line<'a>> {
    let (group, mut scope) = (cursor.name("the name of a group")?, Scope::Function);
    cursor.attributes(|_, key| {
        scope = Scope::Module;
        if key.text == "module" { Ok(()) } else { Err(key.unknown("module")) }
    })?;
    let mut given = Vec::new();
    while if given.is_empty() { !cursor.at_line_end() } else { cursor.eat(",") } {
        let position = position(cursor)?;
        cursor.expect("@")?;
        given.push((position, cursor.name("a register")?));
    }
    Ok(Line { group, scope, given })
}

/// A function's groups, in order of first mention.
#[derive(Default)]
pub struct Groups<'a> {
    pub all: Vec<Group>,
    /// Each one's position in `all`, and whether it has had its line.
    known: HashMap<Cow<'a, str>, (usize, bool)>,
}

impl<'a> Groups<'a> {
    fn entry(&mut self, name: &Name<'a>) -> (&mut Group, &mut bool) {
        let (at, is_declared) = self.known.entry(name.text.clone()).or_insert_with(|| {
            self.all.push(Group::new(&*name.text, Scope::Function));
            (self.all.len() - 1, false)
        });
        (&mut self.all[*at], is_declared)
    }

    pub fn bind(&mut self, variable: &Variable<'a>, inst: Inst, operand: usize) {
        let group = self.entry(&variable.group).0;
        group.variable(variable.position.into()).operands.push((inst, operand));
    }

    pub fn declare(&mut self, line: &Line<'a>, names: &target::Scope) -> Result<()> {
        let (group, is_declared) = self.entry(&line.group);
        if std::mem::replace(is_declared, true) {
            return Err(line.group.error(format!("group `{}` already has its line", group.name)));
        }
        group.scope = line.scope;
        for (position, reg) in &line.given {
            if group.variable((*position).into()).reg.replace(names.regs.get(reg)?).is_some() {
                return Err(reg.error(format!("position {position} already has a register")));
            }
        }
        Ok(())
    }
}
