//! Random targets and functions, for testing allocators.
//!
//! Every function is valid and can be allocated. The witness is the plainest allocation there is:
//! each value has a slot of its own, each parameter has another that its edges fill, and each
//! instruction is built around registers that meet its constraints together. An allocator that
//! refuses a generated function is therefore wrong.
//!
//! Each seed turns on only some features, and most functions are small, so that a failure has few
//! suspects.

mod bundles;
mod function;
mod groups;
mod instruction;
mod jit;
mod machine;
mod module;
mod outline;
mod tiny;
mod tuples;

use chordal::{Function, Target};
use fastrand::Rng;
pub use module::module;

/// The target and the function of a seed.
pub fn case(seed: u64) -> (Target, Function) {
    let mut dice = Dice(Rng::with_seed(seed));
    let machine = machine::Machine::new(&mut dice);
    let odds = Odds::new(&mut dice);
    let mut function = function::build(&machine, &odds, &mut dice);
    function.name = alloc::format!("seed{seed}");
    module::add_terms(&machine, &mut function, &mut dice);
    (machine.target, function)
}

/// The case of a seed, on a machine with issue slots and with random bundles.
pub fn bundled_case(seed: u64) -> (Target, Function) {
    let (mut target, mut function) = case(seed);
    bundles::lay(&mut target, &mut function, &mut Dice(Rng::with_seed(!seed)));
    (target, function)
}

/// The case of a seed, with references, safepoints and homes.
pub fn jit_case(seed: u64) -> (Target, Function) {
    let ((target, mut function), mut dice) = (case(seed), Dice(Rng::with_seed(!seed)));
    jit::add_references(&target, &mut function, &mut dice);
    jit::add_homes(&target, &mut function, &mut dice);
    (target, function)
}

/// The case of a seed, with values that are assigned many times. [`chordal::SsaBuilder`] takes it.
pub fn case_with_variables(seed: u64) -> (Target, Function) {
    let (target, mut function) = case(seed);
    jit::merge_values(&target, &mut function, &mut Dice(Rng::with_seed(!seed)));
    (target, function)
}

/// A function of a few blocks whose few values, many of them constants, vie for five registers.
pub fn tiny_case(seed: u64) -> (Target, Function) {
    let (target, mut function) = tiny::build(&mut Dice(Rng::with_seed(seed)));
    function.name = alloc::format!("seed{seed}");
    (target, function)
}

struct Dice(Rng);

impl Dice {
    fn chance(&mut self, percent: u32) -> bool {
        self.0.u32(..100) < percent
    }

    fn between(&mut self, least: usize, most: usize) -> usize {
        self.0.u32(least as u32..=most as u32) as usize
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.between(0, items.len() - 1)]
    }

    fn pick_where<T: Copy>(&mut self, items: &[T], fits: impl Fn(T) -> bool) -> Option<T> {
        let items: alloc::vec::Vec<T> = items.iter().copied().filter(|&item| fits(item)).collect();
        (!items.is_empty()).then(|| self.pick(&items))
    }

    fn some<T: Copy>(&mut self, items: &[T], percent: u32) -> alloc::vec::Vec<T> {
        items.iter().copied().filter(|_| self.chance(percent)).collect()
    }

    fn shuffle<T>(&mut self, items: &mut [T]) {
        (1..items.len()).for_each(|at| items.swap(at, self.between(0, at)));
    }
}

/// How large a function is at most, and how often it has each feature, in percent.
struct Odds {
    blocks: usize,
    insts: usize,
    operands: usize,
    params: usize,
    /// Reading a value from anywhere in scope and not a recent one, which is what makes pressure.
    distant: u32,
    unsplittable: u32,
    exceptional: u32,
    unreachable: u32,
    copy: u32,
    undef: u32,
    remat: u32,
    /// An instruction that can be rematerialized from inputs.
    derived: u32,
    /// An instruction that builds a tuple or takes one apart.
    parts: u32,
    clobber: u32,
    twice: u32,
    pin: u32,
    fixed: u32,
    memory: u32,
    tie: u32,
    late: u32,
    early: u32,
    watch: u32,
    needs_frame: u32,
    /// A block with next to no code, such as fast paths are made of.
    bare: u32,
    /// How many bare blocks are added that return at once. They and the entry are then the hot ones.
    early_exits: usize,
}

impl Odds {
    fn new(dice: &mut Dice) -> Self {
        let sizes = [(1, 5), (3, 2), (4, 4), (4, 4), (8, 5), (8, 5), (3, 30), (16, 8), (48, 14)];
        let (blocks, insts) = dice.pick(&sizes);
        let mut maybe = |most| if dice.chance(40) { 0 } else { dice.between(1, most) as u32 };
        Self {
            blocks,
            insts,
            unsplittable: maybe(70),
            exceptional: maybe(40),
            unreachable: maybe(15),
            copy: maybe(45),
            undef: maybe(12),
            remat: maybe(35),
            derived: maybe(60),
            parts: maybe(40),
            clobber: maybe(40),
            twice: maybe(25),
            pin: maybe(30),
            fixed: maybe(50),
            memory: maybe(50),
            tie: maybe(70),
            late: maybe(35),
            early: maybe(35),
            watch: maybe(100),
            needs_frame: maybe(10),
            bare: maybe(50),
            operands: dice.pick(&[2, 2, 3, 3, 4, 8]),
            early_exits: dice.pick(&[0, 0, 0, 1, 1, 2, 3]),
            params: dice.pick(&[0, 1, 2, 2, 4, 9]),
            distant: dice.pick(&[20, 60, 100]),
        }
    }
}
