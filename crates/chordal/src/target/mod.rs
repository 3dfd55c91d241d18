//! The machine, as data. A [`Target`] is valid once it is made, and [`cells`] turns it into masks.

pub(crate) mod cells;

use alloc::string::String;
use alloc::vec::Vec;

use crate::bundles::{Issue, IssueSlots};
use crate::error::TargetError;
use crate::ids::{Class, Id, Reg, Set};
use cells::CellMap;

/// A physical register.
///
/// Registers are made of *units*, and two registers overlap when they share one. That one rule
/// describes aliases (`eax` and `rax`), pairs and tuples.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Register {
    /// Its name, for messages and dumps.
    pub name: String,
    /// The units it is made of: at least one. The numbers are the host's own.
    pub units: Vec<u32>,
    /// All its sub-registers, direct or not. Their units are among its own.
    pub parts: Vec<Part>,
}

/// A sub-register of a [`Register`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// The sub-register.
    pub reg: Reg,
    /// How many bytes of the whole lie below it. The part at offset 0 is a *low* part.
    pub offset: u32,
}

/// Registers that are interchangeable for some purpose.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RegClass {
    /// Its name, for messages and dumps.
    pub name: String,
    /// The members, most preferred first.
    pub regs: Vec<Reg>,
    /// How many bytes a move, spill or reload in this class carries. Not zero.
    pub size: u32,
    /// The alignment of its stack slots, a power of two.
    pub align: u32,
    /// The class has no move, spill or reload, as with condition flags. A function that would need
    /// one is refused.
    pub uncopyable: bool,
}

/// Registers that are clobbered, pinned, reserved or callee-saved together.
///
/// A set *covers* a register that overlaps one of `regs`, unless it is one of `except` or a part of
/// one. So a call that keeps only the low half of `q8` lists `q8`, except `d8`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RegSet {
    /// Its name, for dumps.
    pub name: String,
    /// The registers named.
    pub regs: Vec<Reg>,
    /// The registers that are not covered although they overlap.
    pub except: Vec<Reg>,
}

/// What inserted code costs each time it runs. Only the ratios matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Costs {
    /// A move between registers.
    pub copy: u8,
    /// A reload.
    pub load: u8,
    /// A spill.
    pub store: u8,
    /// Reading a [`Foldable`](crate::Constraint::Foldable) operand from its slot.
    pub folded: u8,
    /// The jump that splitting an edge adds.
    pub jump: u8,
}

impl Default for Costs {
    fn default() -> Self {
        Self { copy: 2, load: 5, store: 5, folded: 4, jump: 2 }
    }
}

/// A validated description of a machine.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    name: String,
    registers: Vec<Register>,
    classes: Vec<RegClass>,
    sets: Vec<RegSet>,
    costs: Costs,
    issue_table: Vec<Issue>,
    rest: u8,
    short: Vec<Class>,
    pub(crate) cells: CellMap,
}

impl Target {
    /// Describes a machine. [`Reg`] and [`Class`] ids are positions in the two lists.
    pub fn new(
        name: String,
        registers: Vec<Register>,
        classes: Vec<RegClass>,
        costs: Costs,
    ) -> Result<Self, TargetError> {
        validate(&registers, &classes)?;
        let cells = CellMap::new(&registers, &classes)?;
        let (sets, issue_table) = (Vec::new(), Vec::new());
        let mut target = Self {
            name,
            registers,
            classes,
            sets,
            costs,
            issue_table,
            rest: 0,
            short: Vec::new(),
            cells,
        };
        target.add_set(RegSet { name: "none".into(), ..RegSet::default() })?;
        Ok(target)
    }

    /// Adds a set for functions to refer to. This takes time in proportion to the whole target, so
    /// hosts add each set once and remember its id.
    pub fn add_set(&mut self, set: RegSet) -> Result<Set, TargetError> {
        known(&self.registers, &set.name, set.regs.iter().chain(&set.except).copied())?;
        self.cells.add_set(&self.registers, &self.classes, &set);
        self.sets.push(set);
        Ok(Set::new(self.sets.len() - 1))
    }

    /// Says in which slots each kind of instruction can issue, on a machine with [bundles](crate::Bundle).
    pub fn set_issue_table(&mut self, rows: Vec<Issue>) {
        self.issue_table = rows;
    }

    /// The table of issue slots, which is empty unless one was set.
    pub fn issue_table(&self) -> &[Issue] {
        &self.issue_table
    }

    /// The slots of the table's first row called `name`, or none.
    pub fn issue_slots(&self, name: &str) -> IssueSlots {
        self.issue_table.iter().find(|row| row.name == name).map_or(0, |row| row.slots)
    }

    /// Asks that in loops a register rest, once it is free, until so many other values of its bank
    /// have been given registers. Reusing it sooner makes a false dependency for a scheduler that runs
    /// after allocation. This is a preference, for which no move, spill or save is added. It is 0 unless
    /// set.
    pub fn set_rest(&mut self, values: u8) {
        self.rest = values;
    }

    /// As given to [`set_rest`](Self::set_rest).
    #[inline]
    pub fn rest(&self) -> u8 {
        self.rest
    }

    /// Says that instructions are shorter if their registers are in `class`. Its members then go to the
    /// values that are named most often, where that adds no move, spill or save. Panics if there is no
    /// such class.
    pub fn add_short(&mut self, class: Class) {
        assert!(class.index() < self.classes.len(), "the target has no {class}");
        if let Err(position) = self.short.binary_search(&class) {
            self.short.insert(position, class);
        }
    }

    /// The classes given to [`add_short`](Self::add_short), sorted.
    #[inline]
    pub fn short(&self) -> &[Class] {
        &self.short
    }

    /// The machine's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The registers, indexed by [`Reg`].
    pub fn registers(&self) -> &[Register] {
        &self.registers
    }

    /// The classes, indexed by [`Class`].
    pub fn classes(&self) -> &[RegClass] {
        &self.classes
    }

    /// The sets, indexed by [`Set`]. The first is [`Set::EMPTY`], named `none`.
    pub fn sets(&self) -> &[RegSet] {
        &self.sets
    }

    /// One register. Panics if there is none such, as do [`class`](Self::class) and [`set`](Self::set).
    pub fn register(&self, reg: Reg) -> &Register {
        &self.registers[reg.index()]
    }

    /// One class.
    #[inline]
    pub fn class(&self, class: Class) -> &RegClass {
        &self.classes[class.index()]
    }

    /// One set.
    pub fn set(&self, set: Set) -> &RegSet {
        &self.sets[set.index()]
    }

    /// The cost of inserted code.
    #[inline]
    pub fn costs(&self) -> Costs {
        self.costs
    }
}

fn validate(registers: &[Register], classes: &[RegClass]) -> Result<(), TargetError> {
    if registers.len().max(classes.len()) >= usize::from(u16::MAX) {
        return Err(TargetError::TooLarge);
    }
    for register in registers {
        if register.units.is_empty() {
            return Err(TargetError::NoUnits { register: register.name.clone() });
        }
        known(registers, &register.name, register.parts.iter().map(|part| part.reg))?;
        for part in register.parts.iter().map(|part| &registers[part.reg.index()]) {
            if !part.units.iter().all(|unit| register.units.contains(unit)) {
                let (register, part) = (register.name.clone(), part.name.clone());
                return Err(TargetError::PartOutside { register, part });
            }
        }
    }
    for class in classes {
        known(registers, &class.name, class.regs.iter().copied())?;
        if class.regs.is_empty() {
            return Err(TargetError::EmptyClass { class: class.name.clone() });
        }
        if class.size == 0 || !class.align.is_power_of_two() {
            return Err(TargetError::BadSize { class: class.name.clone() });
        }
    }
    Ok(())
}

fn known(
    registers: &[Register],
    owner: &str,
    mut regs: impl Iterator<Item = Reg>,
) -> Result<(), TargetError> {
    match regs.find(|reg| reg.index() >= registers.len()) {
        Some(reg) => Err(TargetError::UnknownRegister { owner: owner.into(), reg }),
        None => Ok(()),
    }
}
