//! Gives a generated function what a JIT would: references, safepoints, homes and variables.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use chordal::{Constraint, Function, Home, Id, Kind, SlotShape, Target, Value};

use super::Dice;
use crate::families::families;

/// Makes references of some of the families that the rules allow it for.
pub(super) fn add_references(target: &Target, function: &mut Function, dice: &mut Dice) {
    let families = families(function);
    let size = |value| target.class(function.class(value)).size;
    let mut unfit: Vec<Value> = function.values().collect();
    unfit.retain(|&value| size(value) != size(families[value.index()]));
    for inst in function.all_insts() {
        let (instruction, operands) = (function.instruction(inst), function.operands(inst));
        match instruction.kind {
            Kind::CallTwice => return,
            Kind::Undef => unfit.push(operands[0].value),
            _ if instruction.remat.is_some() => {
                unfit.extend(operands[1..].iter().map(|it| it.value))
            }
            _ => {}
        }
    }
    let share = dice.pick(&[30, 70, 100]);
    let mut chosen: BTreeSet<Value> = function.values().filter(|_| dice.chance(share)).collect();
    unfit.iter().for_each(|value| _ = chosen.remove(&families[value.index()]));
    function.references =
        function.values().filter(|it| chosen.contains(&families[it.index()])).collect();
    let stays = |inst| {
        let instruction = function.instruction(inst);
        !matches!(instruction.kind, Kind::Copy | Kind::Undef) && instruction.remat.is_none()
    };
    function.safepoints =
        function.all_insts().filter(|&inst| stays(inst) && dice.chance(share / 2)).collect();
}

/// Deals some values into homes, so that those of one home may well be live together.
pub(super) fn add_homes(target: &Target, function: &mut Function, dice: &mut Dice) {
    let align = target.classes().iter().map(|class| class.align).max().unwrap_or(1);
    let (families, crowd) = (families(function), dice.pick(&[1, 3, 20]));
    let (mut arrivals, mut barred) = (BTreeSet::new(), BTreeSet::new());
    for block in function.blocks() {
        for inst in function.insts(block) {
            let defs = function.operands(inst).iter().filter(|operand| operand.role.is_def());
            let in_slots =
                defs.filter(|def| def.constraint == Constraint::Stack).map(|def| def.value);
            let is_last = function.insts(block).next_back() == Some(inst);
            if is_last { &mut barred } else { &mut arrivals }.extend(in_slots);
        }
    }
    let mut homes = BTreeMap::<_, Vec<Value>>::new();
    for value in function.values().filter(|value| !barred.contains(value) && dice.chance(80)) {
        let size = target.class(function.class(value)).size;
        let values = homes.entry((size, families[value.index()].index() / crowd)).or_default();
        if !arrivals.contains(&value) || !values.iter().any(|other| arrivals.contains(other)) {
            values.push(value);
        }
    }
    let home = |((size, _), values)| Home { shape: SlotShape { size, align }, values };
    function.homes = homes.into_iter().map(home).collect();
}

/// Gives many values of one class the same name. That changes what the function computes, and keeps
/// it valid: each use was reached by a definition, and still is.
pub(super) fn merge_values(target: &Target, function: &mut Function, dice: &mut Dice) {
    let mut names: Vec<Value> = function.values().collect();
    let (mut variables, share) = (Vec::new(), dice.pick(&[20, 60, 100]));
    for block in function.blocks() {
        // What a terminator defines, or an instruction defines together, keeps the place it was built for.
        let insts = function.insts(block).rev().skip(1).map(|inst| function.operands(inst));
        let defs = insts.filter_map(|operands| operands.iter().find(|it| it.role.is_def()));
        for value in defs.map(|def| def.value).chain(function.params(block).first().copied()) {
            let class = function.class(value);
            if target.class(class).uncopyable || !dice.chance(share) {
                continue;
            }
            match dice.pick_where(&variables, |other| function.class(other) == class) {
                Some(variable) if dice.chance(80) => names[value.index()] = variable,
                _ => variables.push(value),
            }
        }
    }
    function.rename_values(|value| names[value.index()]);
}
