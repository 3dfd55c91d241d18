//! Checks as much of the function's structure as the proof rests on.
//!
//! Afterwards every id in the function exists, every block has a terminator, edges fit their
//! parameters, and each instruction has the operands that its kind and options call for.

use alloc::collections::BTreeSet;

use chordal::{
    Block, Constraint, Edge, EdgeKind, Function, Id, Inst, Instruction, Kind, Operand, Role, Saves,
    Set, Site, Target, Value,
};

use crate::registers::{share_a_unit, width};
use crate::violation::{Fault, Verdict, require};

type Rule = Result<(), &'static str>;

pub(crate) fn check(target: &Target, function: &Function) -> Verdict {
    let input = Input { target, function };
    let at = |site, rule: Rule| rule.map_err(|why| Fault::BadFunction(why).at(site));
    at(Site::Function, input.header())?;
    for block in function.blocks() {
        at(Site::Block(block), input.block(block))?;
    }
    for edge in function.all_edges() {
        at(Site::Edge(edge), input.edge(edge))?;
    }
    for block in function.blocks() {
        for inst in function.insts(block) {
            for position in 0..function.operands(inst).len() {
                at(Site::Operand(inst, position), input.ids(inst, position))?;
            }
            at(Site::Inst(inst), input.kind(block, inst).and_then(|()| input.ties(inst)))?;
        }
    }
    Ok(())
}

/// The first tied definition and the use that it names, by position.
pub(crate) fn first_tie(operands: &[Operand]) -> Option<(usize, usize)> {
    ties(operands).next()
}

pub(crate) fn ties(operands: &[Operand]) -> impl Iterator<Item = (usize, usize)> {
    operands.iter().enumerate().filter_map(|(def, operand)| match operand.constraint {
        Constraint::Tied(to) => Some((def, usize::from(to))),
        _ => None,
    })
}

/// The positions of the operands that are not parts of a tuple.
pub(crate) fn wholes(operands: &[Operand]) -> impl Iterator<Item = usize> {
    (0..operands.len()).filter(|&at| !matches!(operands[at].constraint, Constraint::Part(_)))
}

struct Input<'a> {
    target: &'a Target,
    function: &'a Function,
}

impl Input<'_> {
    fn set(&self, set: Set) -> Rule {
        require(set.index() < self.target.sets().len(), "a set does not exist")
    }

    fn value(&self, value: Value) -> Rule {
        require(value.index() < self.function.values().len(), "a value does not exist")?;
        let class = self.function.class(value);
        require(class.index() < self.target.classes().len(), "a value's class does not exist")
    }

    fn header(&self) -> Rule {
        require(self.function.blocks().len() > 0, "there are no blocks")?;
        self.set(self.function.reserved)?;
        self.set(self.function.callee_saved)?;
        self.set(self.function.links.overhead)?;
        self.function.links.waiver.map_or(Ok(()), |waiver| self.set(waiver.regs))?;
        if self.function.saves != Saves::OnEntry {
            self.saves()?;
        }
        self.function.watched.iter().try_for_each(|&value| self.value(value))
    }

    fn saves(&self) -> Rule {
        let set = self.target.set(self.function.callee_saved);
        let is_plain = set.except.is_empty() && set.regs.len() < 64;
        require(is_plain, "wrapped saves are of at most 63 whole registers")?;
        set.regs.iter().enumerate().try_for_each(|(position, &reg)| {
            require(width(self.target, reg).is_some(), "a wrapped register cannot be copied")?;
            let overlaps = |&other| share_a_unit(self.target, reg, other);
            require(!set.regs[..position].iter().any(overlaps), "wrapped registers overlap")
        })
    }

    fn block(&self, block: Block) -> Rule {
        let params = self.function.params(block);
        require(self.function.insts(block).len() > 0, "the block has no instructions")?;
        require(block != Block(0) || params.is_empty(), "the entry has parameters")?;
        params.iter().try_for_each(|&param| self.value(param))
    }

    fn edge(&self, edge: Edge) -> Rule {
        let Self { target, function } = self;
        let to = function.successor(edge);
        require(to.block.index() < function.blocks().len(), "a block does not exist")?;
        require(to.block != Block(0), "an edge leads to the entry")?;
        if let EdgeKind::Exceptional(set) = to.kind {
            self.set(set)?;
        }
        let (args, params) = (function.args(edge), function.params(to.block));
        require(args.len() == params.len(), "the arguments do not match the parameters in number")?;
        let size = |value| target.class(function.class(value)).size;
        args.iter().zip(params).try_for_each(|(&arg, &param)| {
            self.value(arg)?;
            require(size(arg) == size(param), "an argument and its parameter differ in size")
        })
    }

    fn ids(&self, inst: Inst, position: usize) -> Rule {
        let operand = self.function.operands(inst)[position];
        self.value(operand.value)?;
        match operand.constraint {
            Constraint::Class(class) | Constraint::Foldable(class) => {
                require(class.index() < self.target.classes().len(), "a class does not exist")
            }
            Constraint::Fixed(reg) => {
                require(reg.index() < self.target.registers().len(), "a register does not exist")
            }
            Constraint::Part(_) => {
                let wholes = wholes(self.function.operands(inst));
                require(wholes.count() == 1, "a part needs exactly one operand that is no part")
            }
            Constraint::Any | Constraint::Stack | Constraint::Tied(_) => Ok(()),
        }
    }

    fn kind(&self, block: Block, inst: Inst) -> Rule {
        let &Instruction { kind, clobbers, pinned, remat, untied, .. } =
            self.function.instruction(inst);
        self.set(clobbers)?;
        self.set(pinned)?;
        let operands = self.function.operands(inst);
        let ends = self.function.insts(block).next_back() == Some(inst);
        let has = |roles: &[Role]| {
            operands.iter().map(|operand| &operand.role).eq(roles)
                && operands.iter().all(|operand| matches!(operand.constraint, Constraint::Class(_)))
                && !ends
        };
        let is_recipe = |(position, operand): (usize, &Operand)| match operand.constraint {
            Constraint::Class(_) if position == 0 => operand.role == Role::Def,
            Constraint::Tied(_) => position == 0 && operand.role == Role::Def && untied.is_some(),
            Constraint::Class(_) | Constraint::Foldable(_) => {
                operand.role == Role::Use && matches!(position, 1 | 2) && kind == Kind::Plain
            }
            _ => false,
        };
        let can_rerun = !ends && !operands.is_empty() && operands.iter().enumerate().all(is_recipe);
        require(remat.is_none() || can_rerun, "this cannot be rematerializable")?;
        let harmless = clobbers == Set::EMPTY;
        match kind {
            Kind::Copy => require(has(&[Role::Def, Role::Use]) && harmless, "this is no copy"),
            Kind::Undef => require(has(&[Role::Def]) && harmless, "this is no undefined value"),
            Kind::Return => {
                require(ends && self.function.edges(block).len() == 0, "code follows a return")
            }
            Kind::Plain | Kind::Call | Kind::CallTwice => Ok(()),
        }
    }

    fn ties(&self, inst: Inst) -> Rule {
        let operands = self.function.operands(inst);
        let class = |position: usize| self.function.class(operands[position].value);
        let sharers = |to| ties(operands).filter(|tie| tie.1 == to).count();
        let is_use = |to: usize| operands.get(to).is_some_and(|operand| operand.role == Role::Use);
        for (def, to) in ties(operands) {
            require(
                operands[def].role.is_def() && is_use(to),
                "a tie joins no definition and use",
            )?;
            require(sharers(to) == 1, "two definitions are tied to one use")?;
            require(class(def) == class(to), "tied values differ in class")?;
            let loose = matches!(operands[to].constraint, Constraint::Any | Constraint::Stack);
            require(!loose, "a tied use needs a register or a foldable constraint")?;
        }
        let (Some(other), Some((_, to))) =
            (self.function.instruction(inst).commutes.map(usize::from), first_tie(operands))
        else {
            return Ok(());
        };
        let members = |position| BTreeSet::from_iter(&self.target.class(class(position)).regs);
        let fits = is_use(other) && sharers(other) == 0 && members(other) == members(to);
        require(fits, "the instruction cannot commute with this operand")
    }
}
