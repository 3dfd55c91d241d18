//! The rules of groups: each member is emitted as written, and each variable has one register.

use alloc::collections::{BTreeMap, BTreeSet};

use chordal::{Action, Allocation, Form, Function, Group, Id, Place, Reg, Scope, Site, Target};

use crate::violation::{Fault, Verdict, Violation};

/// Checks that the functions of a module agree on the registers of each group of module scope.
///
/// [`check`](crate::check) sees one function, so it cannot. This checks nothing else, and gives the
/// position of the function at fault with the violation.
pub fn check_groups<'a>(
    target: &Target,
    module: impl IntoIterator<Item = (&'a Function, &'a Allocation)>,
) -> Result<(), (usize, Violation)> {
    let mut known = BTreeMap::new();
    for (index, (function, allocation)) in module.into_iter().enumerate() {
        for group in function.groups.iter().filter(|group| group.scope == Scope::Module) {
            agree(target, function, allocation, group, known.entry(&group.name).or_default())
                .map_err(|finding| (index, finding.explain(target, function)))?;
        }
    }
    Ok(())
}

/// Checks a function's own groups. The allocation has the function's shape.
pub(crate) fn check(target: &Target, function: &Function, allocation: &Allocation) -> Verdict {
    let mut members = BTreeSet::new();
    let mut names = BTreeSet::new();
    for group in &function.groups {
        let twice = Fault::BadFunction("two groups have one name").at(Site::Function);
        twice.unless(names.insert(&group.name))?;
        members.extend(group.variables.iter().flat_map(|it| &it.operands).map(|operand| operand.0));
        agree(target, function, allocation, group, &mut BTreeMap::new())?;
    }
    for &inst in &members {
        Fault::Member
            .at(Site::Inst(inst))
            .unless(allocation.forms[inst.index()] == Form::AsWritten)?;
    }
    allocation.edits.iter().enumerate().try_for_each(|(index, edit)| {
        let repeats = matches!(edit.action, Action::Remat { inst, .. } if members.contains(&inst));
        Fault::Member.at_edit(edit.at, index).unless(!repeats)
    })
}

/// Checks that the operands of each of a group's variables have one register. `known` has, by position,
/// every register that they have had so far.
fn agree(
    target: &Target,
    function: &Function,
    allocation: &Allocation,
    group: &Group,
    known: &mut BTreeMap<usize, BTreeSet<Reg>>,
) -> Verdict {
    let is_low = |part: Reg, whole: Reg| {
        let parts = target.registers().get(whole.index()).map_or(&[][..], |whole| &whole.parts);
        part == whole || parts.iter().any(|own| own.reg == part && own.offset == 0)
    };
    let missing = Fault::BadFunction("a group's operand does not exist").at(Site::Function);
    for (position, variable) in group.variables.iter().enumerate() {
        let regs = known.entry(position).or_default();
        regs.extend(variable.reg);
        for &(inst, at) in &variable.operands {
            missing.unless(inst.index() < function.all_insts().len())?;
            let operand = function.operands(inst).get(at).ok_or(missing)?;
            let place = allocation.places.get(function.operand_range(inst).start + at);
            let place = place.copied().unwrap_or_default();
            let astray = Fault::Group.at(Site::Operand(inst, at)).of(operand.value).in_place(place);
            let Place::Reg(reg) = place else { return Err(astray) };
            astray.unless(regs.iter().all(|&other| is_low(reg, other) || is_low(other, reg)))?;
            regs.insert(reg);
        }
    }
    Ok(())
}
