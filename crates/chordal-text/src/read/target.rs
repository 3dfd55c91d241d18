//! The target and its sets, and the names by which functions refer to their parts.

use std::marker::PhantomData;

use chordal::{
    Class, Costs, Id, Issue, Part, Reg, RegClass, RegSet, Register, Set, Target, TargetError,
};
use foldhash::HashMap;

use super::cursor::{Cursor, Name};
use crate::builtin::{BUILTINS, builtin_target};
use crate::source::{Error, Result, Span};
use crate::syntax::fill_units;

/// The labels of one kind of thing, numbered in order of declaration.
#[derive(Clone, Debug)]
pub struct Labels<I> {
    kind: &'static str,
    indices: HashMap<String, usize>,
    id: PhantomData<I>,
}

impl<I: Id> Labels<I> {
    fn new<'n>(kind: &'static str, labels: impl IntoIterator<Item = &'n str>) -> Self {
        let indices = labels.into_iter().map(String::from).zip(0..).collect();
        Self { kind, indices, id: PhantomData }
    }

    fn declare(&mut self, label: &Name<'_>) -> Result<()> {
        match self.indices.insert(label.text.to_string(), self.indices.len()) {
            None => Ok(()),
            Some(_) => {
                Err(label.error(format!("there is already a {} `{}`", self.kind, label.text)))
            }
        }
    }

    pub fn get(&self, label: &Name<'_>) -> Result<I> {
        let unknown = || label.error(format!("the target has no {} `{}`", self.kind, label.text));
        self.indices.get(&*label.text).map(|&index| I::new(index)).ok_or_else(unknown)
    }

    pub fn get_all(&self, labels: &[Name<'_>]) -> Result<Vec<I>> {
        labels.iter().map(|label| self.get(label)).collect()
    }
}

#[derive(Clone, Debug)]
pub struct Scope {
    pub regs: Labels<Reg>,
    pub classes: Labels<Class>,
    sets: Labels<Set>,
}

impl Scope {
    fn new(registers: &[Register], classes: &[RegClass], sets: &[RegSet]) -> Self {
        Self {
            regs: Labels::new("register", registers.iter().map(|register| &*register.name)),
            classes: Labels::new("class", classes.iter().map(|class| &*class.name)),
            sets: Labels::new("set", sets.iter().map(|set| &*set.name)),
        }
    }

    /// The set that an attribute names, or the empty one if there is no attribute.
    pub fn set(&self, label: &Option<Name<'_>>) -> Result<Set> {
        label.as_ref().map_or(Ok(Set::EMPTY), |label| self.sets.get(label))
    }
}

/// Reads from `target` to the last class.
pub fn read(cursor: &mut Cursor<'_>) -> Result<(Target, Scope)> {
    if !cursor.eat_keyword("target") {
        return Err(cursor.expected("a target, such as `target x86-64`"));
    }
    let name = cursor.name("the name of a target")?;
    let described = cursor.eat(":");
    cursor.end_line()?;
    if described {
        return read_description(cursor, &name);
    }
    let target = builtin_target(&name.text).ok_or_else(|| {
        let known = BUILTINS.map(|builtin| builtin.0).join(", ");
        name.error(format!(
            "`{}` is not a built-in target ({known}); to describe your own, end this line with `:`",
            name.text
        ))
    })?;
    let scope = Scope::new(target.registers(), target.classes(), target.sets());
    Ok((target, scope))
}

/// Passes over a target and its sets. A result may be an annotated copy of its input, whose target is
/// the one that counts.
pub fn skip(cursor: &mut Cursor<'_>) {
    let keywords = ["target", "costs", "rest", "reg", "class", "issue", "set"];
    while keywords.iter().any(|word| cursor.eat_keyword(word)) {
        cursor.next_line();
    }
}

/// Sub-registers with their offsets.
type Parts<'a> = Vec<(Name<'a>, u32)>;

/// A target's lines. Registers may be named before they are declared, so references wait here.
#[derive(Default)]
struct Description<'a> {
    costs: Costs,
    issue_table: Vec<Issue>,
    rest: u8,
    short: Vec<Class>,
    registers: Vec<(Name<'a>, Register, Parts<'a>)>,
    classes: Vec<(Name<'a>, RegClass, Vec<Name<'a>>)>,
}

fn read_description(cursor: &mut Cursor<'_>, name: &Name<'_>) -> Result<(Target, Scope)> {
    let mut description = Description::default();
    loop {
        if cursor.eat_keyword("costs") {
            description.read_costs(cursor)?;
        } else if cursor.eat_keyword("rest") {
            description.rest = cursor.number("a number of values, at most 255")?;
        } else if cursor.eat_keyword("reg") {
            description.read_registers(cursor)?;
        } else if cursor.eat_keyword("class") {
            description.read_class(cursor)?;
        } else if cursor.eat_keyword("issue") {
            super::bundles::rows(cursor, &mut description.issue_table)?;
        } else {
            return description.finish(name);
        }
        cursor.end_line()?;
    }
}

impl<'a> Description<'a> {
    fn read_costs(&mut self, cursor: &mut Cursor<'a>) -> Result<()> {
        cursor.attributes(|cursor, key| {
            let cost = match &*key.text {
                "copy" => &mut self.costs.copy,
                "load" => &mut self.costs.load,
                "store" => &mut self.costs.store,
                "folded" => &mut self.costs.folded,
                "jump" => &mut self.costs.jump,
                _ => return Err(key.unknown("copy, load, store, folded or jump")),
            };
            *cost = cursor.cost()?;
            Ok(())
        })
    }

    fn read_registers(&mut self, cursor: &mut Cursor<'a>) -> Result<()> {
        loop {
            let label = cursor.name("the name of a register")?;
            let mut register = Register { name: label.text.to_string(), ..Register::default() };
            let mut parts = Vec::new();
            cursor.attributes(|cursor, key| {
                match &*key.text {
                    "name" => register.name = cursor.name("a name")?.text.into(),
                    "units" => {
                        while register.units.is_empty() || cursor.at_name() {
                            register.units.push(cursor.number("the number of a unit")?);
                        }
                    }
                    "parts" => {
                        while cursor.at_name() {
                            let part = cursor.name("a register")?;
                            parts.push((part, if cursor.eat("+") { cursor.bytes()? } else { 0 }));
                        }
                    }
                    _ => return Err(key.unknown("units, parts or name")),
                }
                Ok(())
            })?;
            self.registers.push((label, register, parts));
            if cursor.at_line_end() {
                return Ok(());
            }
        }
    }

    fn read_class(&mut self, cursor: &mut Cursor<'a>) -> Result<()> {
        let label = cursor.name("the name of a class")?;
        let mut class = RegClass { name: label.text.to_string(), size: 8, ..RegClass::default() };
        let mut align = None;
        cursor.attributes(|cursor, key| {
            match &*key.text {
                "name" => class.name = cursor.name("a name")?.text.into(),
                "size" => class.size = cursor.bytes()?,
                "align" => align = Some(cursor.bytes()?),
                "uncopyable" => class.uncopyable = true,
                "short" => self.short.push(Class::new(self.classes.len())),
                _ => return Err(key.unknown("size, align, uncopyable, short or name")),
            }
            Ok(())
        })?;
        class.align = align.unwrap_or(class.size);
        cursor.expect("=")?;
        self.classes.push((label, class, cursor.names()?));
        Ok(())
    }

    fn finish(self, name: &Name<'_>) -> Result<(Target, Scope)> {
        let mut scope = Scope::new(&[], &[], &[]);
        self.registers.iter().try_for_each(|(label, ..)| scope.regs.declare(label))?;
        self.classes.iter().try_for_each(|(label, ..)| scope.classes.declare(label))?;
        let mut registers = Vec::new();
        for (_, register, parts) in &self.registers {
            let part = |(reg, offset): &(Name<'_>, u32)| {
                Ok(Part { reg: scope.regs.get(reg)?, offset: *offset })
            };
            let parts = parts.iter().map(part).collect::<Result<_>>()?;
            registers.push(Register { parts, ..register.clone() });
        }
        fill_units(&mut registers);
        let mut classes = Vec::new();
        for (_, class, regs) in &self.classes {
            classes.push(RegClass { regs: scope.regs.get_all(regs)?, ..class.clone() });
        }
        let mut target = Target::new(name.text.to_string(), registers, classes, self.costs)
            .map_err(|e| Error::new(self.culprit(&e).unwrap_or(&name.span), e.to_string()))?;
        target.set_rest(self.rest);
        self.short.iter().for_each(|&class| target.add_short(class));
        target.set_issue_table(self.issue_table);
        scope.sets = Scope::new(&[], &[], target.sets()).sets;
        Ok((target, scope))
    }

    /// The declaration that an error is about, if it is about one.
    fn culprit(&self, error: &TargetError) -> Option<&Span> {
        let label = match error {
            TargetError::NoUnits { register }
            | TargetError::PartOutside { register, .. }
            | TargetError::BankTooLarge { register } => {
                &self.registers.iter().find(|line| line.1.name == *register)?.0
            }
            TargetError::EmptyClass { class }
            | TargetError::BadSize { class }
            | TargetError::SameRegisterTwice { class } => {
                &self.classes.iter().find(|line| line.1.name == *class)?.0
            }
            _ => return None,
        };
        Some(&label.span)
    }
}

/// Reads what follows `set`.
pub fn read_set(cursor: &mut Cursor<'_>, target: &mut Target, scope: &mut Scope) -> Result<()> {
    let label = cursor.name("the name of a set")?;
    scope.sets.declare(&label)?;
    let mut set = RegSet { name: label.text.to_string(), ..RegSet::default() };
    cursor.attributes(|cursor, key| {
        match &*key.text {
            "name" => set.name = cursor.name("a name")?.text.into(),
            "except" => set.except = scope.regs.get_all(&cursor.names()?)?,
            _ => return Err(key.unknown("except or name")),
        }
        Ok(())
    })?;
    cursor.expect("=")?;
    set.regs = scope.regs.get_all(&cursor.names()?)?;
    target.add_set(set).map_err(|error| label.error(error.to_string()))?;
    cursor.end_line()
}
