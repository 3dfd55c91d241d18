//! One instruction and its operands, with any carriers.

use chordal::{Constraint, Id, Instruction, Kind, Role};

use super::rewrite::{self, Outside, Rewrite};
use super::{Carry, Input, Source};
use crate::machine::Machine;
use crate::{
    Block, Function, Inst, Operand, OperandConstraint, OperandKind, OperandPos, PRegSet,
    RegAllocError,
};

impl Input {
    /// Adds an instruction that has at most one result and asks only for registers, as nearly all do.
    /// Tells whether it was such a one.
    #[inline]
    pub(super) fn add_common(
        &mut self,
        inst: Inst,
        operands: &[Operand],
        machine: &Machine,
    ) -> bool {
        let (mut defs, mut is_common) = (0, true);
        for &operand in operands {
            defs += usize::from(operand.kind() == OperandKind::Def);
            is_common &= machine.any(operand.class()).is_some()
                && (operand.constraint() == OperandConstraint::Reg
                    || rewrite::is_plain_reuse(operand, operands));
        }
        if !is_common | (defs > 1) {
            return false;
        }
        let operands = operands.iter().map(|&operand| {
            let constraint = match operand.constraint() {
                OperandConstraint::Reuse(position) => Constraint::Tied(position as u16),
                _ => Constraint::Class(machine.any(operand.class()).unwrap_or_default()),
            };
            let value = self.values.mention(operand.vreg(), inst);
            chordal::Operand { value, role: role(operand), constraint }
        });
        self.function.add_inst(Instruction::default(), operands);
        self.origins.push(inst);
        true
    }

    /// Adds any instruction. If it is a terminator, `ends` has its successors.
    #[inline(never)]
    pub(super) fn add_any(
        &mut self,
        func: &impl Function,
        inst: Inst,
        ends: Option<&[Block]>,
        returns: bool,
        machine: &mut Machine,
    ) -> Result<(), RegAllocError> {
        let (operands, clobbers) = (func.inst_operands(inst), func.inst_clobbers(inst));
        let mut instruction = Instruction::default();
        if clobbers != PRegSet::empty() {
            instruction.clobbers = machine.set(clobbers);
            instruction.kind = machine.kind_of(clobbers);
        }
        if returns {
            instruction.kind = Kind::Return;
        }
        self.sources.catch_up(self.function.all_operands().len());
        if rewrite::is_usual(operands, clobbers, machine) {
            self.add(inst, instruction, operands, machine)?;
        } else {
            let mut rewrite = core::mem::take(&mut self.rewrite);
            rewrite.run(inst, operands, clobbers, func.allow_multiple_vreg_defs(), machine)?;
            self.add_rewritten(inst, instruction, &mut rewrite, ends, machine)?;
            self.rewrite = rewrite;
        }
        self.sources.skip_to(self.function.all_operands().len());
        Ok(())
    }

    /// Adds an instruction whose operands need no [`Rewrite`], and a source for each of them.
    fn add(
        &mut self,
        inst: Inst,
        instruction: Instruction,
        operands: &[Operand],
        machine: &Machine,
    ) -> Result<(), RegAllocError> {
        let first = self.function.all_operands().len();
        self.operands.clear();
        for &operand in operands {
            if let Some(reg) = operand.as_fixed_nonallocatable() {
                self.sources.listed.push(Source::Given(reg));
                continue;
            }
            let value = self.values.mention(operand.vreg(), inst);
            let constraint =
                constraint(operand, operands, machine).ok_or(RegAllocError::TooManyLiveRegs)?;
            self.sources.listed.push(Source::Place((first + self.operands.len()) as u32));
            self.operands.push(chordal::Operand { value, role: role(operand), constraint });
        }
        self.function.add_inst(instruction, self.operands.iter().copied());
        self.origins.push(inst);
        Ok(())
    }

    /// Adds an instruction with its carriers. If it is a terminator, `ends` has its successors.
    fn add_rewritten(
        &mut self,
        inst: Inst,
        instruction: Instruction,
        rewrite: &mut Rewrite,
        ends: Option<&[Block]>,
        machine: &Machine,
    ) -> Result<(), RegAllocError> {
        let of_kind = |kind| rewrite.outside.iter().filter(move |it| it.inside.kind() == kind);
        for outside in of_kind(OperandKind::Use) {
            self.add_carrier(inst, inst, outside, machine)?;
        }
        // Nothing can follow a terminator, so it defines the value inside itself, and each
        // successor starts by making that true.
        if ends.is_some() {
            of_kind(OperandKind::Def).for_each(|it| rewrite.operands[it.position] = it.inside);
        }
        let start = self.sources.listed.len();
        self.add(inst, instruction, &rewrite.operands, machine)?;
        for outside in of_kind(OperandKind::Def) {
            let given = Source::Given(outside.reg);
            match core::mem::replace(&mut self.sources.listed[start + outside.position], given) {
                Source::Given(_) => self.add_carrier(inst, inst.next(), outside, machine)?,
                Source::Place(place) => {
                    let carry = self.carry(place as usize, outside);
                    self.arrivals.extend(ends.into_iter().flatten().map(|&succ| (succ, carry)));
                }
            }
        }
        for &(repeat, first) in &rewrite.repeats {
            self.sources.listed[start + repeat] = self.sources.listed[start + first];
        }
        Ok(())
    }

    /// Adds the carrier for an operand of `inst`, just ahead of the client's instruction `ahead_of`.
    fn add_carrier(
        &mut self,
        inst: Inst,
        ahead_of: Inst,
        outside: &Outside,
        machine: &Machine,
    ) -> Result<(), RegAllocError> {
        let place = self.function.all_operands().len();
        self.add(inst, Instruction::default(), &[outside.inside], machine)?;
        // The client has neither this operand nor this instruction.
        self.sources.listed.pop();
        self.origins.pop();
        self.origins.push(ahead_of);
        self.carries.push(self.carry(place, outside));
        Ok(())
    }

    /// A carry right behind the instruction added last.
    fn carry(&self, place: usize, outside: &Outside) -> Carry {
        let before = chordal::Inst::new(self.origins.len());
        Carry { before, place, outside: outside.reg, kind: outside.inside.kind() }
    }
}

#[inline]
fn role(operand: Operand) -> Role {
    match (operand.kind(), operand.pos()) {
        (OperandKind::Use, OperandPos::Early) => Role::Use,
        (OperandKind::Use, OperandPos::Late) => Role::LateUse,
        (OperandKind::Def, OperandPos::Early) => Role::EarlyDef,
        (OperandKind::Def, OperandPos::Late) => Role::Def,
    }
}

/// The constraint of `operand`, one of `all`, unless no register can meet it.
#[inline]
fn constraint(operand: Operand, all: &[Operand], machine: &Machine) -> Option<Constraint> {
    Some(match operand.constraint() {
        OperandConstraint::Any => Constraint::Any,
        OperandConstraint::Stack => Constraint::Stack,
        OperandConstraint::Reg => Constraint::Class(machine.any(operand.class())?),
        OperandConstraint::Limit(limit) => {
            Constraint::Class(machine.below(operand.class(), limit)?)
        }
        OperandConstraint::FixedReg(reg) => Constraint::Fixed(machine.reg(reg)?),
        OperandConstraint::Reuse(position) => {
            let kept = all[..position].iter().filter(|it| it.as_fixed_nonallocatable().is_none());
            Constraint::Tied(kept.count() as u16)
        }
    })
}
