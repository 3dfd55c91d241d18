//! Random bundles over a finished function.
//!
//! Their constraints often cannot be met whole. But every member has issue slots, so the target lets
//! any of them be dissolved, and the function can still be allocated.

use alloc::vec::Vec;

use chordal::{Bundle, Function, Inst, Issue, IssueSlots, Kind, Target};

use super::Dice;
use crate::packets::has_parts;

pub(super) fn lay(target: &mut Target, function: &mut Function, dice: &mut Dice) {
    let width = dice.pick(&[2, 3, 4, 4, 8]);
    let [joins, unknown] = [dice.pick(&[0, 30, 60, 90]), dice.pick(&[0, 0, 20])];
    let slots = |dice: &mut Dice| dice.between(1, (1 << width) - 1) as IssueSlots;
    let rows = dice.some(&["move", "spill", "reload"], 90).into_iter();
    target.set_issue_table(
        rows.map(|name| Issue { name: name.into(), slots: slots(dice) }).collect(),
    );

    let mut list: Vec<Bundle> = Vec::new();
    for block in function.blocks() {
        let start = list.len();
        for inst in function.insts(block) {
            match list[start..].last_mut() {
                Some(open) if dice.chance(joins) && can_follow(function, *open, inst, width) => {
                    open.last = inst
                }
                _ => list.push(Bundle { first: inst, last: inst }),
            }
        }
    }
    for bundle in &list {
        let is_known = bundle.first < bundle.last || !dice.chance(unknown);
        let own = bundle.members().map(|_| if is_known { slots(dice) } else { 0 });
        function.bundles.slots.extend(own);
    }
    while function.bundles.slots.pop_if(|slots| *slots == 0).is_some() {}
    list.retain(|bundle| bundle.first < bundle.last);
    function.bundles.list = list;
}

fn can_follow(function: &Function, open: Bundle, inst: Inst, width: usize) -> bool {
    let members = || open.members().chain([inst]).map(|it| function.instruction(it));
    open.members().len() < width
        && !has_parts(function, open.last)
        && !has_parts(function, inst)
        && members().all(|it| it.pinned == function.instruction(inst).pinned)
        && members().all(|it| matches!(it.kind, Kind::Plain | Kind::Call | Kind::Return))
        && members().filter(|it| it.kind != Kind::Plain).count() <= 1
}
