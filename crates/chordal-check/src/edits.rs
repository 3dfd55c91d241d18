//! The rules that one inserted instruction decides: where it may stand and what it may touch.

use chordal::{Action, Class, Constraint, EdgeKind, Inst, Kind, Operand, Place, Point, Reg};

use crate::output::Effect;
use crate::registers::harms;
use crate::subject::{Extent, Subject};
use crate::violation::{Fault, Verdict, require};

/// A fault, with the place that is to blame.
type Rule = Result<(), (Fault, Place)>;

pub(crate) fn check(subject: &Subject) -> Verdict {
    for (index, edit) in subject.allocation.edits.iter().enumerate() {
        rules(subject, edit.at, edit.action)
            .map_err(|(fault, place)| fault.at_edit(edit.at, index).in_place(place))?;
    }
    Ok(())
}

fn rules(subject: &Subject, at: Point, action: Action) -> Rule {
    if let Point::Edge(edge) = at {
        let kind = subject.function.successor(edge).kind;
        require(kind == EdgeKind::Splittable, (Fault::Unsplittable, Place::None))?;
    }
    let is_clear = |place| {
        require(!subject.registers.covers(subject.pinned(at), place), (Fault::Pinned, place))
    };
    let written = match Effect::of(action) {
        Effect::Copy { class, from, to } => copy(subject, class, from, to).map(|()| to)?,
        Effect::Remat { inst, to, inputs } => {
            let to = Place::Reg(to);
            remat(subject, at, inst, to).map_err(|fault| (fault, to))?;
            remat_inputs(subject, inst, inputs).map(|()| to)?
        }
        Effect::Frame if action == Action::OpenFrame => return Ok(()),
        Effect::Frame => {
            let mut restored = subject.allocation.frame_saves.iter();
            return restored.try_for_each(|&reg| is_clear(Place::Reg(reg)));
        }
    };
    is_clear(written)
}

fn copy(subject: &Subject, class: Class, from: Place, to: Place) -> Rule {
    require(!subject.target.class(class).uncopyable, (Fault::Uncopyable, from))?;
    [from, to].into_iter().try_for_each(|place| {
        subject.suits(place, class, Extent::Whole).map_err(|fault| (fault, place))
    })
}

fn remat(subject: &Subject, at: Point, inst: Inst, to: Place) -> Result<(), Fault> {
    let instruction = subject.function.instruction(inst);
    if instruction.kind == Kind::Undef {
        // Nothing runs, so no constraint applies: this may stand for a copy in another class.
        return subject.unreserved(to);
    }
    require(instruction.remat.is_some(), Fault::NotRematerializable)?;
    let result = match *subject.function.operands(inst) {
        // It runs in its three-address form.
        [Operand { constraint: Constraint::Tied(source), .. }, ..] => usize::from(source),
        _ => 0,
    };
    meets(subject, &subject.function.operands(inst)[result], to)?;
    require(!subject.registers.covers(instruction.clobbers, to), Fault::Clobbered)?;
    require(!harms(subject.target, instruction.clobbers, subject.pinned(at)), Fault::Pinned)
}

fn remat_inputs(subject: &Subject, inst: Inst, inputs: [Option<Reg>; 2]) -> Rule {
    let uses = &subject.function.operands(inst)[1..];
    inputs.into_iter().enumerate().try_for_each(|(position, input)| {
        let place = input.map_or(Place::None, Place::Reg);
        require(input.is_some() == (position < uses.len()), (Fault::RematInputs, place))?;
        let met = uses.get(position).map_or(Ok(()), |operand| meets(subject, operand, place));
        met.map_err(|fault| (fault, place))
    })
}

/// Whether a register will do for an operand of a recipe.
fn meets(subject: &Subject, operand: &Operand, place: Place) -> Result<(), Fault> {
    subject.suits(place, subject.function.class(operand.value), Extent::Whole)?;
    match (operand.constraint, place) {
        (Constraint::Class(class) | Constraint::Foldable(class), Place::Reg(reg)) => {
            require(subject.is_member(reg, class), Fault::Constraint)
        }
        _ => Ok(()),
    }
}
