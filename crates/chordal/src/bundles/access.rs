//! What allocated code reads and writes, and so which pieces of it may pass or join each other.

use alloc::vec::Vec;

use super::{Bundle, Member};
use crate::allocation::{Action, Allocation, Form, Place};
use crate::analyse::Facts;
use crate::function::{Kind, Role};
use crate::ids::{Inst, Reg, Set, Slot, Value};
use crate::target::cells::{Bank, Cells};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Resource {
    Regs(Bank, Cells),
    Slot(Slot),
    /// The right to run an instruction again, which begins where the original stands.
    Recipe(Inst),
}

impl Resource {
    pub fn reg(facts: &Facts, reg: Reg) -> Self {
        let bank = facts.cells.widest[reg].map_or(Bank(0), |class| facts.class(class).bank);
        Resource::Regs(bank, facts.cells.regs[reg])
    }

    pub fn of(facts: &Facts, place: Place) -> Option<Self> {
        match place {
            Place::None => None,
            Place::Reg(reg) => Some(Self::reg(facts, reg)),
            Place::Slot(slot) => Some(Resource::Slot(slot)),
        }
    }

    pub fn overlaps(self, other: Self) -> bool {
        match (self, other) {
            (Resource::Regs(a, ours), Resource::Regs(b, theirs)) => a == b && ours & theirs != 0,
            _ => self == other,
        }
    }
}

/// How a resource is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum How {
    /// As an operand with this role.
    As(Role),
    /// It is destroyed, perhaps only in part.
    Clobbered,
    /// Nothing else may touch it here.
    Barred,
}

pub(super) type Access = (Resource, How);

/// How freely two pieces of code can be arranged.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Order {
    Any,
    /// The later one may issue with the earlier one, but not before it.
    Together,
    Strict,
}

pub(super) fn order(earlier: &[Access], later: &[Access]) -> Order {
    let between = |&(resource, how): &Access, &(other, then): &Access| match (how, then) {
        _ if !resource.overlaps(other) => Order::Any,
        (How::As(Role::Use), How::As(Role::Use)) => Order::Any,
        // Few machines promise that a load passes a store in its own bundle.
        _ if matches!(resource, Resource::Slot(_)) => Order::Strict,
        (How::As(Role::Use), How::As(Role::Def) | How::Clobbered) => Order::Together,
        _ => Order::Strict,
    };
    let pairs = earlier.iter().flat_map(|a| later.iter().map(move |b| between(a, b)));
    pairs.max().unwrap_or(Order::Any)
}

pub(super) fn of_set(facts: &Facts, set: Set, how: How, out: &mut Vec<Access>) {
    let banks = (0..facts.cells.banks() as u16).map(Bank).filter(|_| facts.cells.matters(set));
    let touched = banks.map(|bank| (bank, facts.cells.touched(set, bank))).filter(|it| it.1 != 0);
    out.extend(touched.map(|(bank, cells)| (Resource::Regs(bank, cells), how)));
}

pub(super) fn of_action(facts: &Facts, action: Action, out: &mut Vec<Access>) {
    let reg = |reg| Resource::reg(facts, reg);
    let (from, to) = match action {
        Action::Move { from, to, .. } => (reg(from), reg(to)),
        Action::Spill { from, to, .. } | Action::Save { from, to, .. } => {
            (reg(from), Resource::Slot(to))
        }
        Action::Reload { from, to, .. } | Action::Restore { from, to, .. } => {
            (Resource::Slot(from), reg(to))
        }
        Action::Remat { inst, to, .. } if facts.function.instruction(inst).kind == Kind::Undef => {
            return out.push((reg(to), How::Barred));
        }
        Action::Remat { inst, to, inputs } => {
            out.extend(inputs.into_iter().flatten().map(|it| (reg(it), How::As(Role::Use))));
            (Resource::Recipe(inst), reg(to))
        }
        Action::OpenFrame | Action::CloseFrame => return,
    };
    out.extend([(from, How::As(Role::Use)), (to, How::As(Role::Def))]);
}

/// Adds the accesses of `inst`, apart from its reads of the new results of the members from `first` on.
pub(super) fn of_inst(
    facts: &Facts,
    allocation: &Allocation,
    first: Inst,
    inst: Inst,
    out: &mut Vec<Access>,
) {
    let (function, instruction) = (facts.function, facts.function.instruction(inst));
    let places = &allocation.places[function.operand_range(inst)];
    for (operand, &place) in function.operands(inst).iter().zip(places) {
        if new_result(facts, allocation, first, inst, operand.value).is_none() {
            out.extend(Resource::of(facts, place).map(|it| (it, How::As(operand.role))));
        }
    }
    if instruction.remat.is_some() {
        out.push((Resource::Recipe(inst), How::As(Role::Def)));
    }
    of_set(facts, instruction.clobbers, How::Clobbered, out);
}

/// Where a member from `first` on, and ahead of `inst`, writes `value`.
fn new_result(
    facts: &Facts,
    allocation: &Allocation,
    first: Inst,
    inst: Inst,
    value: Value,
) -> Option<Place> {
    let ahead = facts.function.operand_range(first).start..facts.function.operand_range(inst).start;
    let mut operands =
        facts.function.all_operands()[ahead.clone()].iter().zip(&allocation.places[ahead]);
    let found = operands.find(|(operand, _)| operand.role.is_def() && operand.value == value);
    found.map(|found| *found.1).filter(|&place| place != Place::None)
}

/// Whether `inst` reads the results of the members from `first` on in the registers that they write.
pub(super) fn finds_new_results(
    facts: &Facts,
    allocation: &Allocation,
    first: Inst,
    inst: Inst,
) -> bool {
    let places = &allocation.places[facts.function.operand_range(inst)];
    facts.function.operands(inst).iter().zip(places).all(|(operand, &place)| {
        let written = new_result(facts, allocation, first, inst, operand.value);
        written.is_none_or(|written| written == place && matches!(place, Place::Reg(_)))
    })
}

/// The members that are still in a bundle.
pub(super) fn present(forms: &[Form], bundle: Bundle) -> impl Iterator<Item = Inst> + Clone {
    bundle.members().filter(|inst| forms[inst.0 as usize] != Form::Deleted)
}

/// An edit as a member of a bundle, if it can be one. Saves and the frame stay where unwinders are
/// told that they are, and a recipe with clobbers stays where they are known to be harmless.
pub(super) fn as_member(facts: &Facts, action: Action) -> Option<Member> {
    match action {
        Action::Move { class, .. } => Some(Member::Move(class)),
        Action::Spill { class, .. } => Some(Member::Spill(class)),
        Action::Reload { class, .. } => Some(Member::Reload(class)),
        Action::Remat { inst, .. } => {
            let instruction = facts.function.instruction(inst);
            (instruction.kind != Kind::Undef && instruction.clobbers == Set::EMPTY)
                .then_some(Member::Remat(inst))
        }
        _ => None,
    }
}

pub(super) fn written(accesses: &[Access]) -> impl Iterator<Item = Resource> {
    let writes = |how| !matches!(how, How::As(Role::Use | Role::LateUse));
    accesses.iter().filter(move |access| writes(access.1)).map(|access| access.0)
}
