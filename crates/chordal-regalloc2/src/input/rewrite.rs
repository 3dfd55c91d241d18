//! Restates an unusual instruction's operands as ones that chordal has a word for.
//!
//! What remains has no value defined twice, reuses only early uses in registers, and is fixed only
//! inside the machine. An operand that is taken out leaves a [`Operand::fixed_nonallocatable`]
//! behind, so positions do not change.

use alloc::vec::Vec;

use crate::OperandConstraint::{Any, FixedReg, Limit, Reg, Reuse, Stack};
use crate::OperandKind::{Def, Use};
use crate::OperandPos::{Early, Late};
use crate::machine::Machine;
use crate::{Inst, Operand, OperandConstraint, PReg, PRegSet, RegAllocError, VReg};

/// Whether these operands can do without a [`Rewrite`], as nearly all can.
#[inline]
pub fn is_usual(operands: &[Operand], clobbers: PRegSet, machine: &Machine) -> bool {
    let mut defs = 0;
    for &operand in operands {
        defs += usize::from(operand.kind() == Def);
        let is_usual = match operand.constraint() {
            FixedReg(reg) => {
                machine.reg(reg).is_some() != operand.as_fixed_nonallocatable().is_some()
                    && !is_destroyed(operand, clobbers)
            }
            Reuse(_) => clobbers == PRegSet::empty() && is_plain_reuse(operand, operands),
            _ => true,
        };
        if !is_usual {
            return false;
        }
    }
    defs <= 1
}

/// Whether `operand`, one of `all`, is a definition that reuses an early use in any register.
#[inline]
pub fn is_plain_reuse(operand: Operand, all: &[Operand]) -> bool {
    let is_plain = |&input: &Operand| {
        input == Operand::reg_use(VReg::new(input.vreg().vreg(), operand.class()))
    };
    operand.kind() == Def
        && matches!(operand.constraint(), Reuse(position) if all.get(position).is_some_and(is_plain))
}

/// An operand that is fixed outside the machine, so that its value must be carried there or back.
#[derive(Clone, Copy)]
pub struct Outside {
    /// Its position in the instruction.
    pub position: usize,
    /// Where it is fixed.
    pub reg: PReg,
    /// The other end of the move: the same value, in a place that one move connects with `reg`.
    pub inside: Operand,
}

/// The restated operands of one instruction.
#[derive(Default)]
pub struct Rewrite {
    pub operands: Vec<Operand>,
    /// The position of each repeated definition, and of the one that stands for it.
    pub repeats: Vec<(usize, usize)>,
    pub outside: Vec<Outside>,
}

impl Rewrite {
    /// Restates the `operands` of `inst`.
    pub fn run(
        &mut self,
        inst: Inst,
        operands: &[Operand],
        clobbers: PRegSet,
        allow_repeats: bool,
        machine: &Machine,
    ) -> Result<(), RegAllocError> {
        self.operands.clear();
        self.operands.extend(operands);
        self.repeats.clear();
        self.outside.clear();
        let is_forbidden = |&operand: &Operand| match operand.as_fixed_nonallocatable() {
            Some(reg) => machine.allocatable.contains(reg),
            None => is_destroyed(operand, clobbers),
        };
        if operands.iter().any(is_forbidden) {
            return Err(RegAllocError::TooManyLiveRegs);
        }
        if allow_repeats {
            self.merge_repeats()?;
        }
        self.settle_reuses(inst, clobbers, machine)?;
        self.take_outside(machine)
    }

    fn merge_repeats(&mut self) -> Result<(), RegAllocError> {
        for position in 0..self.operands.len() {
            let repeat = self.operands[position];
            if repeat.kind() != Def {
                continue;
            }
            let is_same = |other: &Operand| other.kind() == Def && other.vreg() == repeat.vreg();
            let Some(first) = self.operands[..position].iter().position(is_same) else { continue };
            let kept = self.operands[first];
            let (a, b) = (kept.constraint(), repeat.constraint());
            let both = [(a, b), (b, a)].into_iter().find(|&(strict, loose)| implies(strict, loose));
            let (both, _) = both.ok_or(RegAllocError::TooManyLiveRegs)?;
            self.operands[first] =
                Operand::new(kept.vreg(), both, Def, kept.pos().min(repeat.pos()));
            self.operands[position] = Operand::fixed_nonallocatable(PReg::invalid());
            self.repeats.push((position, first));
        }
        Ok(())
    }

    fn settle_reuses(
        &mut self,
        inst: Inst,
        clobbers: PRegSet,
        machine: &Machine,
    ) -> Result<(), RegAllocError> {
        let mut reused = Vec::new();
        let mut written = clobbers;
        for position in 0..self.operands.len() {
            let output = self.operands[position];
            if let (Def, FixedReg(reg)) = (output.kind(), output.constraint()) {
                written.add(reg);
            }
            let Reuse(from) = output.constraint() else { continue };
            let can_reuse = |input: &Operand| {
                (output.kind(), input.kind(), input.class()) == (Def, Use, output.class())
                    && input.as_fixed_nonallocatable().is_none()
                    && !matches!(input.constraint(), Stack | Reuse(_))
            };
            let input = self.operands.get(from).copied().filter(can_reuse);
            let input = input.ok_or(RegAllocError::SSA(output.vreg(), inst))?;
            let constraint = if input.constraint() == Any { Reg } else { input.constraint() };
            if is_destroyed(Operand::new(output.vreg(), constraint, Def, Late), clobbers) {
                return Err(RegAllocError::TooManyLiveRegs);
            }
            self.operands[from] = Operand::new(input.vreg(), constraint, Use, Early);
            if matches!(constraint, FixedReg(reg) if machine.reg(reg).is_none()) {
                self.operands[position] = Operand::new(output.vreg(), constraint, Def, Late);
            }
            reused.push(input.vreg());
        }
        if reused.is_empty() {
            return Ok(());
        }
        // Ion keeps the other inputs of such an instruction to its end. The interface does not
        // promise that, but a client that has only ever run on Ion may depend on it.
        for operand in &mut self.operands {
            let must_end = matches!(operand.constraint(), FixedReg(reg) if written.contains(reg));
            if operand.kind() == Use && !must_end && !reused.contains(&operand.vreg()) {
                *operand = Operand::new(operand.vreg(), operand.constraint(), Use, Late);
            }
        }
        Ok(())
    }

    fn take_outside(&mut self, machine: &Machine) -> Result<(), RegAllocError> {
        for (position, &operand) in self.operands.iter().enumerate() {
            let FixedReg(reg) = operand.constraint() else { continue };
            if machine.reg(reg).is_some() || operand.as_fixed_nonallocatable().is_some() {
                continue;
            }
            let mut rivals = self.outside.iter().filter(|other| other.reg == reg);
            if reg.class() != operand.class()
                || rivals.any(|other| collide(operand, self.operands[other.position]))
            {
                return Err(RegAllocError::TooManyLiveRegs);
            }
            let constraint = if machine.fixed_stack_slots.contains(reg) { Reg } else { Any };
            let pos = if operand.kind() == Def { Late } else { Early };
            let inside = Operand::new(operand.vreg(), constraint, operand.kind(), pos);
            self.outside.push(Outside { position, reg, inside });
        }
        for outside in &self.outside {
            self.operands[outside.position] = Operand::fixed_nonallocatable(outside.reg);
        }
        Ok(())
    }
}

/// Whether an operand is fixed to a register that is clobbered while it is needed. Chordal would let
/// a definition outlast the clobber, but the interface does not say which of the two comes last.
#[inline]
fn is_destroyed(operand: Operand, clobbers: PRegSet) -> bool {
    (operand.pos(), operand.kind()) != (Early, Use)
        && matches!(operand.constraint(), FixedReg(reg) if clobbers.contains(reg))
}

/// Whether every place that meets `strict` meets `loose`.
fn implies(strict: OperandConstraint, loose: OperandConstraint) -> bool {
    match (strict, loose) {
        (_, Any) | (FixedReg(_) | Limit(_) | Reuse(_), Reg) => true,
        (FixedReg(reg), Limit(limit)) => reg.hw_enc() < limit,
        (Limit(lower), Limit(limit)) => lower <= limit,
        _ => strict == loose,
    }
}

/// Whether two operands cannot be in one place.
fn collide(a: Operand, b: Operand) -> bool {
    match ((a.kind(), a.pos()), (b.kind(), b.pos())) {
        ((Use, _), (Use, _)) => a.vreg() != b.vreg(),
        ((Use, Early), (Def, Late)) | ((Def, Late), (Use, Early)) => false,
        _ => true,
    }
}
