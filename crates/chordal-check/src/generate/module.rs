//! Random modules: functions for one machine, whose calls and returns name one another.

use alloc::format;
use alloc::vec::Vec;

use chordal::{Callee, Function, Kind, Linkage, Target, Waiver};
use fastrand::Rng;

use super::machine::Machine;
use super::{Dice, Odds, function};

/// Gives a function that stands alone some of what a module would.
pub(super) fn add_terms(machine: &Machine, function: &mut Function, dice: &mut Dice) {
    function.links.linkage = dice.pick(&[Linkage::Replaceable, Linkage::Exact]);
    if dice.chance(15) {
        let other = dice.pick(&machine.clobbers);
        let regs = dice.pick(&[machine.callee_saved, other]);
        function.links.waiver = Some(Waiver { regs, price: dice.pick(&[0.0, 0.5, 1.75, 9.0]) });
    }
}

/// The target and the functions of a seed. Each can be allocated whatever is known of its callees.
pub fn module(seed: u64) -> (Target, Vec<Function>) {
    let mut dice = Dice(Rng::with_seed(seed));
    let machine = Machine::new(&mut dice);
    let count = dice.between(2, 6);
    let (recursion, tail_calls) = (dice.pick(&[0, 0, 10, 50]), dice.pick(&[0, 0, 30]));
    // Pins and late uses at a call make its callee keep the convention.
    let is_tame = dice.chance(60);
    let build = |index: usize| {
        let mut odds = Odds::new(&mut dice);
        odds.clobber = odds.clobber.max(20);
        if is_tame {
            (odds.pin, odds.late, odds.twice) = (0, 0, 0);
        }
        let mut function = function::build(&machine, &odds, &mut dice);
        function.name = format!("f{index}");
        function.links.linkage = dice.pick(&[
            Linkage::Replaceable,
            Linkage::Exact,
            Linkage::Internal,
            Linkage::Internal,
        ]);
        if dice.chance(20) {
            function.links.overhead = dice.pick(&machine.clobbers);
        }
        for inst in function.all_insts() {
            let chance = match function.instruction(inst).kind {
                Kind::Call | Kind::CallTwice => 60,
                Kind::Return => tail_calls,
                _ => 0,
            };
            if dice.chance(chance) {
                // The function after the last is one that the module does not have.
                let first = if dice.chance(recursion) { 0 } else { index + 1 };
                let name = format!("f{}", dice.between(first, count));
                function.links.callees.push(Callee { inst, name });
            }
        }
        function
    };
    let functions = (0..count).map(build).collect();
    (machine.target, functions)
}
