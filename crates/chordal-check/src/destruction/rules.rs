//! The rules of a destruction that one value, instruction or copy decides.

use alloc::vec::Vec;

use chordal::{
    Class, Constraint, Destruction, EdgeKind, Function, Id, Inst, Kind, Operand, Point, Reg, Role,
    Site, Target, Transfer, VReg,
};

use crate::input::ties;
use crate::registers::covered_among;
use crate::violation::{Fault, Verdict, require};

pub(super) fn check(target: &Target, function: &Function, destruction: &Destruction) -> Verdict {
    let rules = Rules { target, function, destruction };
    rules.shape().map_err(|why| Fault::BadAllocation(why).at(Site::Function))?;
    function.all_insts().try_for_each(|inst| rules.inst(inst))?;
    let mut copies = destruction.copies.iter().enumerate();
    copies.try_for_each(|(index, copy)| {
        rules.copy(copy).map_err(|fault| fault.at_edit(copy.at, index))
    })
}

struct Rules<'a> {
    target: &'a Target,
    function: &'a Function,
    destruction: &'a Destruction,
}

impl Rules<'_> {
    fn shape(&self) -> Result<(), &'static str> {
        let Self { target, function, destruction } = self;
        let Destruction { classes, values, diverted, deleted, copies } = destruction;
        require(
            classes.iter().all(|c| c.index() < target.classes().len()),
            "a class does not exist",
        )?;
        require(values.len() == function.values().len(), "the number of values is wrong")?;
        let mut operands = function.all_operands().iter();
        require(operands.all(|o| values[o.value.index()].is_some()), "an operand has no register")?;
        let mut registers = (values.iter().flatten().copied())
            .chain(diverted.iter().map(|pair| pair.1))
            .chain(copies.iter().flat_map(|copy| [copy.from, copy.to]));
        require(registers.all(|r| r.index() < classes.len()), "a virtual register does not exist")?;
        let is_sorted = diverted.is_sorted_by(|a, b| a.0 < b.0)
            && deleted.is_sorted_by(|a, b| a < b)
            && copies.is_sorted_by_key(|copy| copy.at);
        require(is_sorted, "a list is out of order")?;
        let is_inst = |inst: Inst| inst.index() < function.all_insts().len();
        let is_copy = |&inst: &Inst| is_inst(inst) && function.instruction(inst).kind == Kind::Copy;
        require(deleted.iter().all(is_copy), "only copies can be deleted")?;
        let exists = |copy: &Transfer| match copy.at {
            Point::Before(inst) => is_inst(inst),
            Point::Edge(edge) => edge.index() < function.all_edges().len(),
        };
        require(copies.iter().all(exists), "a copy's point does not exist")
    }

    fn class(&self, register: VReg) -> Class {
        self.destruction.classes[register.index()]
    }

    fn inst(&self, inst: Inst) -> Verdict {
        let operands = self.function.operands(inst);
        let at = |position: usize, fault: Fault| {
            fault.at(Site::Operand(inst, position)).of(operands[position].value)
        };
        for position in 0..operands.len() {
            at(position, Fault::OutsideClass).unless(self.suits(operands, position))?;
        }
        for (position, def) in operands.iter().enumerate().filter(|(_, o)| o.role.is_def()) {
            let overlaps = |(other, operand): (usize, &Operand)| {
                other != position
                    && (def.role == Role::EarlyDef || operand.role != Role::Use)
                    && self.destruction.operand(operand) == self.destruction.operand(def)
                    && !matches!(def.constraint, Constraint::Tied(to) if usize::from(to) == other)
            };
            if let Some(other) = operands.iter().enumerate().position(overlaps) {
                return Err(at(other, Fault::Overlap(position)));
            }
        }
        Ok(())
    }

    /// Whether the class of an operand's virtual register can stand in for its value's.
    fn suits(&self, operands: &[Operand], position: usize) -> bool {
        let Self { target, function, destruction } = self;
        let operand = &operands[position];
        let (own, given) =
            (function.class(operand.value), self.class(destruction.operand(operand)));
        if own == given {
            return true;
        }
        let tie = ties(operands).find(|&(def, source)| position == def || position == source);
        let asked: &[Reg] = match &operands[tie.map_or(position, |tie| tie.1)].constraint {
            Constraint::Fixed(reg) => core::slice::from_ref(reg),
            Constraint::Class(class) | Constraint::Foldable(class)
                if *class != own || tie.is_some() =>
            {
                &target.class(*class).regs
            }
            _ => &[],
        };
        let (own, given) = (target.class(own), target.class(given));
        let unreserved = |regs: &[Reg]| -> Vec<Reg> {
            let reserved = covered_among(target, target.set(function.reserved), regs);
            regs.iter().copied().filter(|reg| !reserved.contains(reg)).collect()
        };
        (own.size, own.uncopyable) == (given.size, given.uncopyable)
            && given.regs.iter().all(|reg| own.regs.contains(reg))
            && !unreserved(&given.regs).is_empty()
            && unreserved(asked).iter().all(|reg| given.regs.contains(reg))
    }

    fn copy(&self, copy: &Transfer) -> Result<(), Fault> {
        let [from, to] =
            [copy.from, copy.to].map(|register| self.target.class(self.class(register)));
        require(!from.uncopyable && !to.uncopyable, Fault::Uncopyable)?;
        require(from.size == to.size, Fault::BadAllocation("a copy joins registers of two sizes"))?;
        let Point::Edge(edge) = copy.at else { return Ok(()) };
        require(self.function.successor(edge).kind == EdgeKind::Splittable, Fault::Unsplittable)
    }
}
