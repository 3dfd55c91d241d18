//! The rules that one instruction decides: its form, its constraints, and what may overlap.
//!
//! They hold in unreachable blocks too.

use alloc::vec::Vec;

use chordal::{Constraint, Form, Id, Inst, Kind, Operand, Part, Place, Point, Role, Site};

use crate::input::{first_tie, wholes};
use crate::subject::{Extent, Subject};
use crate::violation::{Fault, Verdict, require};

pub(crate) fn check(subject: &Subject) -> Verdict {
    let mut operands = Vec::new();
    for inst in subject.function.all_insts() {
        let form = subject.allocation.forms[inst.index()];
        operands.clear();
        operands.extend_from_slice(subject.function.operands(inst));
        reshape(subject, inst, form, &mut operands).map_err(|fault| fault.at(Site::Inst(inst)))?;

        let emitted = Emitted { subject, inst, operands: &operands, places: subject.places(inst) };
        if form == Form::Deleted {
            emitted.each(|at| require(emitted.places[at] == Place::None, Fault::Placeless))?;
            continue;
        }
        emitted.each(|at| emitted.constraint(at))?;
        let mut folds = 0;
        emitted.each(|at| {
            folds += usize::from(emitted.is_folded(at));
            require(folds <= usize::from(form != Form::Untied), Fault::Folded)
        })?;
        emitted.each(|at| emitted.clobbers(at).and_then(|()| emitted.pins(at)))?;
        for def in (0..operands.len()).filter(|&def| operands[def].role.is_def()) {
            emitted.each(|at| require(!emitted.destroys(def, at), Fault::Overlap(def)))?;
        }
    }
    Ok(())
}

/// Gives the operands the constraints that they have in `form`, if the instruction has that form.
fn reshape(
    subject: &Subject,
    inst: Inst,
    form: Form,
    operands: &mut [Operand],
) -> Result<(), Fault> {
    let instruction = subject.function.instruction(inst);
    match form {
        Form::AsWritten => require(instruction.kind != Kind::Undef, Fault::Form),
        Form::Deleted => {
            let is_virtual = matches!(instruction.kind, Kind::Copy | Kind::Undef);
            require(is_virtual || instruction.remat.is_some(), Fault::Form)
        }
        Form::Commuted => {
            let (other, (def, tied)) =
                instruction.commutes.zip(first_tie(operands)).ok_or(Fault::Form)?;
            operands[def].constraint = Constraint::Tied(other);
            let other = usize::from(other);
            (operands[tied].constraint, operands[other].constraint) =
                (operands[other].constraint, operands[tied].constraint);
            Ok(())
        }
        Form::Untied if operands.len() == 2 && wholes(operands).count() == 1 => {
            let part = operands.iter_mut().find(|o| matches!(o.constraint, Constraint::Part(_)));
            let part = part.filter(|_| instruction.untied.is_some()).ok_or(Fault::Form)?;
            part.constraint = Constraint::Class(subject.function.class(part.value));
            Ok(())
        }
        Form::Untied => {
            let (def, tied) = instruction.untied.and(first_tie(operands)).ok_or(Fault::Form)?;
            operands[def].constraint = operands[tied].constraint;
            Ok(())
        }
    }
}

/// An instruction in the form that the host emits.
struct Emitted<'a> {
    subject: &'a Subject<'a>,
    inst: Inst,
    operands: &'a [Operand],
    places: &'a [Place],
}

impl Emitted<'_> {
    fn each(&self, mut rule: impl FnMut(usize) -> Result<(), Fault>) -> Verdict {
        (0..self.operands.len()).try_for_each(|at| {
            rule(at).map_err(|fault| {
                let finding = fault.at(Site::Operand(self.inst, at));
                finding.of(self.operands[at].value).in_place(self.places[at])
            })
        })
    }

    fn constraint(&self, at: usize) -> Result<(), Fault> {
        let (operand, place) = (self.operands[at], self.places[at]);
        let extent = if operand.role.is_def() { Extent::Whole } else { Extent::Start };
        self.subject.suits(place, self.subject.function.class(operand.value), extent)?;
        let is_met = match (operand.constraint, place) {
            (Constraint::Tied(to), _) => {
                return require(place == self.places[usize::from(to)], Fault::Tie);
            }
            (Constraint::Part(offset), Place::Reg(reg)) => {
                let part = Part { reg, offset: offset.into() };
                let has_it = |whole: usize| {
                    matches!(self.places[whole], Place::Reg(tuple)
                        if self.subject.target.register(tuple).parts.contains(&part))
                };
                return require(wholes(self.operands).any(has_it), Fault::Part);
            }
            (Constraint::Class(class) | Constraint::Foldable(class), Place::Reg(reg)) => {
                self.subject.is_member(reg, class)
            }
            (Constraint::Fixed(fixed), Place::Reg(reg)) => reg == fixed,
            (Constraint::Foldable(_) | Constraint::Stack, Place::Slot(_)) => true,
            (Constraint::Any, _) => true,
            _ => false,
        };
        require(is_met, Fault::Constraint)
    }

    fn is_folded(&self, at: usize) -> bool {
        let pair = (self.operands[at].constraint, self.places[at]);
        matches!(pair, (Constraint::Foldable(_), Place::Slot(_)))
    }

    fn is_free_def(&self, at: usize) -> bool {
        self.subject.is_free_def(self.inst, self.operands, at)
    }

    fn clobbers(&self, at: usize) -> Result<(), Fault> {
        let clobbers = self.subject.function.instruction(self.inst).clobbers;
        let is_old = || self.subject.new_result(self.inst, &self.operands[at]).is_none();
        let must_survive =
            self.operands[at].role == Role::LateUse && is_old() || self.is_free_def(at);
        let is_lost = must_survive && self.subject.registers.covers(clobbers, self.places[at]);
        require(!is_lost, Fault::Clobbered)
    }

    /// The host's data is in place when this instruction ends, so even a result that nothing reads
    /// must keep clear of what the next one pins. An early result would also destroy this one's.
    fn pins(&self, at: usize) -> Result<(), Fault> {
        if !self.is_free_def(at) {
            return Ok(());
        }
        let Subject { graph, registers, .. } = self.subject;
        let is_clear = |point| !registers.covers(self.subject.pinned(point), self.places[at]);
        let is_early = self.operands[at].role == Role::EarlyDef;
        require(!is_early || is_clear(Point::Before(self.inst)), Fault::Pinned)?;
        let holds = self.subject.after(self.inst).all(is_clear);
        require(holds || !graph.is_reachable(graph.block_of(self.inst)), Fault::Pinned)
    }

    /// Whether writing the definition `def` destroys the operand `at` while that is needed.
    fn destroys(&self, def: usize, at: usize) -> bool {
        let is_needed = match (self.operands[def], self.operands[at].role) {
            (Operand { role: Role::Def, .. }, Role::Use) => false,
            (Operand { constraint: Constraint::Tied(to), .. }, Role::Use) => usize::from(to) != at,
            _ => def != at,
        };
        is_needed && self.subject.registers.overlap(self.places[def], self.places[at])
    }
}
