//! Checks everything that can be told without knowing the control flow.
//!
//! After this every id is in range and every instruction has a legal shape. Lowering checks that
//! definitions dominate uses, and assignment that each instruction's constraints can be met.

use super::parts;
use crate::error::{Fault, Problem, Site};
use crate::function::{Constraint, EdgeKind, Function, Instruction, Kind, Operand, Role, Saves};
use crate::ids::{Block, Class, Edge, Id, Inst, Reg, Set, Value};
use crate::target::Target;

/// Rare features of a function that make the allocator more careful.
#[derive(Clone, Copy, Default)]
pub(super) struct Traits {
    /// The bits of the banks where some set destroys a register and spares its low part.
    pub uneven_banks: u64,
    /// Some instruction pins registers.
    pub pins: bool,
    /// Some edge is exceptional.
    pub throws: bool,
    pub returns_twice: bool,
    pub has_parts: bool,
}

struct Validator<'a> {
    target: &'a Target,
    function: &'a Function,
    traits: Traits,
}

pub(super) fn structure(target: &Target, function: &Function) -> Result<Traits, Fault> {
    super::limits::size(function)?;
    let mut validator = Validator { target, function, traits: Traits::default() };
    validator.header().map_err(|problem| (Site::Function, problem))?;
    for block in function.blocks() {
        validator.block(block).map_err(|problem| (Site::Block(block), problem))?;
    }
    // One loop over all instructions is mispredicted less than one for each block.
    let (mut unusual, mut block) = (validator.next_unusual(0), Block(0));
    for inst in function.all_insts() {
        let (range, is_last) = (function.operand_range(inst), inst == function.terminator(block));
        while unusual < range.end {
            validator.unusual_operand(inst, unusual - range.start, is_last)?;
            unusual = validator.next_unusual(unusual + 1);
        }
        if *function.instruction(inst) != Instruction::default() {
            validator.shape(block, inst).map_err(|problem| (Site::Inst(inst), problem))?;
        }
        block.0 += u32::from(is_last);
    }
    for edge in function.all_edges() {
        validator.edge(edge).map_err(|problem| (Site::Edge(edge), problem))?;
    }
    Ok(validator.traits)
}

fn require(holds: bool, rule: &'static str) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(Problem::Malformed(rule)) }
}

#[inline]
fn exists(index: usize, len: usize, what: &'static str) -> Result<(), Problem> {
    if index < len { Ok(()) } else { Err(Problem::Unknown(what)) }
}

fn frequency(given: Option<f32>) -> Result<(), Problem> {
    if given.is_none_or(|f| f.is_finite() && f >= 0.0) {
        Ok(())
    } else {
        Err(Problem::BadFrequency)
    }
}

impl Validator<'_> {
    fn header(&mut self) -> Result<(), Problem> {
        if self.function.blocks().len() == 0 {
            return Err(Problem::NoBlocks);
        }
        self.set(self.function.reserved)?;
        exists(self.function.callee_saved.index(), self.target.sets().len(), "set")?;
        if self.function.saves != Saves::OnEntry {
            self.saves()?;
        }
        self.function.links.validate(self.target, self.function)?;
        self.function.watched.iter().try_for_each(|&value| self.value(value).map(drop))
    }

    fn saves(&self) -> Result<(), Problem> {
        let (cells, set) = (&self.target.cells, self.target.set(self.function.callee_saved));
        require(
            set.except.is_empty() && set.regs.len() < 64,
            "wrapped saves are of at most 63 whole registers",
        )?;
        for (position, &reg) in set.regs.iter().enumerate() {
            let class = cells.widest[reg].filter(|&class| !self.target.class(class).uncopyable);
            let class = class.ok_or(Problem::Malformed(
                "a wrapped register must be in a class that can be copied",
            ))?;
            let overlaps = |&other: &Reg| {
                cells.regs[other] & cells.regs[reg] != 0
                    && cells.widest[other]
                        .is_some_and(|other| cells.classes[other].bank == cells.classes[class].bank)
            };
            require(
                !set.regs[..position].iter().any(overlaps),
                "wrapped registers must not overlap",
            )?;
        }
        Ok(())
    }

    #[inline]
    fn set(&mut self, set: Set) -> Result<(), Problem> {
        exists(set.index(), self.target.sets().len(), "set")?;
        self.traits.uneven_banks |= self.target.cells.uneven_banks(set);
        Ok(())
    }

    #[inline]
    fn value(&self, value: Value) -> Result<Class, Problem> {
        exists(value.index(), self.function.values().len(), "value")?;
        let class = self.function.class(value);
        exists(class.index(), self.target.classes().len(), "class")?;
        Ok(class)
    }

    #[cold]
    fn mismatch(&self, value: Value, wanted: &str) -> Problem {
        let class = self.target.class(self.function.class(value)).name.clone();
        Problem::ClassMismatch { value, class, wanted: wanted.into() }
    }

    fn block(&self, block: Block) -> Result<(), Problem> {
        if self.function.insts(block).len() == 0 {
            return Err(Problem::EmptyBlock);
        }
        if block == Block(0) && !self.function.params(block).is_empty() {
            return Err(Problem::EntryIsEntered);
        }
        frequency(self.function.frequency(block))?;
        self.function.params(block).iter().try_for_each(|&param| self.value(param).map(drop))
    }

    fn edge(&mut self, edge: Edge) -> Result<(), Problem> {
        let to = self.function.successor(edge);
        exists(to.block.index(), self.function.blocks().len(), "block")?;
        if to.block == Block(0) {
            return Err(Problem::EntryIsEntered);
        }
        frequency(to.weight)?;
        if let EdgeKind::Exceptional(clobbers) = to.kind {
            self.set(clobbers)?;
            self.traits.throws = true;
        }
        let (args, params) = (self.function.args(edge), self.function.params(to.block));
        if args.len() != params.len() {
            return Err(Problem::ArgumentCount { args: args.len(), params: params.len() });
        }
        for (&arg, &param) in args.iter().zip(params) {
            let (a, b) = (self.value(arg)?, self.function.class(param));
            let classes = &self.target.cells.classes;
            let nested = || classes[a].is_within(b) || classes[b].is_within(a);
            if a != b && !(nested() && self.target.class(a).size == self.target.class(b).size) {
                return Err(self.mismatch(arg, &self.target.class(b).name));
            }
        }
        Ok(())
    }

    /// The first of all operands from `start` on that asks for anything but its value's own class.
    #[inline]
    fn next_unusual(&self, start: usize) -> usize {
        let is_usual = |operand: &&Operand| {
            self.value(operand.value).is_ok_and(|own| operand.constraint == Constraint::Class(own))
        };
        start + self.function.all_operands()[start..].iter().take_while(is_usual).count()
    }

    #[inline]
    fn unusual_operand(&mut self, inst: Inst, position: usize, is_last: bool) -> Result<(), Fault> {
        let operands = self.function.operands(inst);
        self.operand(operands, position)
            .map_err(|problem| (Site::Operand(inst, position), problem))?;
        if let Constraint::Part(_) = operands[position].constraint {
            parts::validate(self.function.instruction(inst), operands, is_last)
                .map_err(|problem| (Site::Inst(inst), problem))?;
            self.traits.has_parts = true;
        }
        Ok(())
    }

    #[inline]
    fn operand(&self, all: &[Operand], position: usize) -> Result<(), Problem> {
        let operand = &all[position];
        let class = self.value(operand.value)?;
        let cells = &self.target.cells;
        match operand.constraint {
            Constraint::Class(wanted) | Constraint::Foldable(wanted) if wanted != class => {
                exists(wanted.index(), self.target.classes().len(), "class")?;
                if !cells.classes[wanted].is_within(class) {
                    return Err(self.mismatch(operand.value, &self.target.class(wanted).name));
                }
            }
            Constraint::Fixed(reg) => {
                exists(reg.index(), self.target.registers().len(), "register")?;
                let (members, own) = (&cells.classes[class], cells.regs[reg]);
                if !members.has(own) || members.reg(own) != reg {
                    return Err(self.mismatch(operand.value, &self.target.register(reg).name));
                }
                let reserved = cells.covered(self.function.reserved, class);
                require(own & reserved == 0, "the operand is fixed to a reserved register")?;
            }
            Constraint::Tied(to) => {
                require(operand.role.is_def(), "only a definition can be tied")?;
                self.tie(all, operand.value, to)?;
                let taken = all[..position].iter().any(|o| o.constraint == operand.constraint);
                require(!taken, "two definitions are tied to one use")?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Checks that the definition of `value` can be tied to the operand at position `to`.
    fn tie(&self, operands: &[Operand], value: Value, to: u16) -> Result<(), Problem> {
        exists(to.into(), operands.len(), "tied operand")?;
        let source = operands[usize::from(to)];
        let in_register = matches!(
            source.constraint,
            Constraint::Class(_) | Constraint::Fixed(_) | Constraint::Foldable(_)
        );
        require(source.role == Role::Use && in_register, "a tie needs an early use in a register")?;
        let class = self.value(source.value)?;
        if class != self.function.class(value) {
            return Err(self.mismatch(value, &self.target.class(class).name));
        }
        Ok(())
    }

    fn shape(&mut self, block: Block, inst: Inst) -> Result<(), Problem> {
        let (instruction, operands) =
            (self.function.instruction(inst), self.function.operands(inst));
        self.set(instruction.clobbers)?;
        self.set(instruction.pinned)?;
        self.traits.pins |= instruction.pinned != Set::EMPTY;
        let last = inst == self.function.terminator(block);
        let is = |operand: &Operand, role| {
            operand.role == role && matches!(operand.constraint, Constraint::Class(_))
        };
        let only_defines = !last && matches!(operands, [def] if is(def, Role::Def));
        let harmless = instruction.clobbers == Set::EMPTY;
        match instruction.kind {
            Kind::Copy => require(
                matches!(operands, [to, from] if is(to, Role::Def) && is(from, Role::Use))
                    && harmless
                    && !last,
                "a copy has a definition and a use in classes, no clobbers, and ends no block",
            )?,
            Kind::Undef => require(
                only_defines && harmless,
                "an undef has one definition in a class, no clobbers, and ends no block",
            )?,
            Kind::Return => require(
                last && self.function.edges(block).len() == 0,
                "a return must end a block that has no edges",
            )?,
            Kind::CallTwice => self.traits.returns_twice = true,
            Kind::Plain | Kind::Call => {}
        }
        if instruction.remat.is_some() && !only_defines {
            let is_input = |operand: &Operand| {
                operand.role == Role::Use
                    && matches!(operand.constraint, Constraint::Class(_) | Constraint::Foldable(_))
            };
            let is_result = |def: &Operand| match def.constraint {
                Constraint::Tied(_) => def.role == Role::Def && instruction.untied.is_some(),
                _ => is(def, Role::Def),
            };
            require(
                !last && operands.first().is_some_and(is_result),
                "a rematerializable instruction starts with a definition that is in a class or can be untied, and ends no block",
            )?;
            require(
                instruction.kind == Kind::Plain
                    && operands.len() <= 3
                    && operands[1..].iter().all(is_input),
                "only a plain instruction is rematerialized from inputs, at most two early uses in classes",
            )?;
        }
        if instruction.commutes.is_none()
            && (instruction.untied.is_none() || parts::whole_among(operands).is_some())
        {
            return Ok(());
        }
        let tied =
            operands.iter().find(|operand| matches!(operand.constraint, Constraint::Tied(_)));
        let def = tied.ok_or(Problem::Malformed("commuting and untying need a tied definition"))?;
        if let Some(other) = instruction.commutes {
            exists(other.into(), operands.len(), "commuting operand")?;
            let partner = operands[usize::from(other)];
            let free = operands.iter().all(|operand| operand.constraint != Constraint::Tied(other));
            require(free && partner.role == Role::Use, "only an early, untied use can commute")?;
            let (a, b) = (self.function.class(partner.value), self.function.class(def.value));
            let classes = &self.target.cells.classes;
            if !(classes[a].is_within(b) && classes[b].is_within(a)) {
                let wanted = &self.target.class(self.function.class(def.value)).name;
                return Err(self.mismatch(partner.value, wanted));
            }
        }
        Ok(())
    }
}
