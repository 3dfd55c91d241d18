//! Random functions that mix every constraint, on a machine with few registers.

use fastrand::Rng;
use regalloc2::OperandConstraint::*;
use regalloc2::OperandKind::{Def, Use};
use regalloc2::OperandPos::{Early, Late};
use regalloc2::serialize::SerializableFunction;
use regalloc2::*;

use crate::program::*;

/// Enough for any instruction here: four operands, and one more clobbered.
const REGISTERS: usize = 5;

struct Generator {
    random: Rng,
    program: Program,
    /// The values whose definitions dominate the next instruction.
    known: Vec<VReg>,
    count: usize,
}

impl Generator {
    fn value(&mut self, class: RegClass) -> VReg {
        self.count += 1 + self.random.usize(..2);
        VReg::new(self.count, class)
    }

    fn class(&mut self) -> RegClass {
        [RegClass::Int, RegClass::Int, RegClass::Float][self.random.usize(..3)]
    }

    fn pick(&mut self, class: RegClass) -> VReg {
        let fitting: Vec<_> = self.known.iter().filter(|it| it.class() == class).collect();
        *self.random.choice(fitting).unwrap()
    }

    /// Each fixed place is given out once, and the limit has room for all, so it can be allocated.
    fn inst(&mut self) {
        let mut free = [0, 1, 2, 3, UNALLOCATABLE, SCRATCH, ON_STACK[0], ON_STACK[1]];
        self.random.shuffle(&mut free);
        let mut operands: Vec<Operand> = Vec::new();
        for number in free.into_iter().take(self.random.usize(..=4)) {
            let class = self.class();
            let fixed = FixedReg(PReg::new(number, class));
            let constraint = [Any, Reg, Reg, Stack, Limit(4), fixed, fixed][self.random.usize(..7)];
            let pos = [Early, Late][self.random.usize(..2)];
            let reusable =
                operands.last().filter(|it| it.kind() == Use && it.constraint() != Stack);
            operands.push(match (self.random.u8(..8), reusable) {
                (0, _) => Operand::fixed_nonallocatable(p(63)),
                (1 | 2, Some(input)) if input.as_fixed_nonallocatable().is_none() => {
                    Operand::reg_reuse_def(self.value(input.class()), operands.len() - 1)
                }
                (3 | 4, _) => Operand::new(self.value(class), constraint, Def, pos),
                _ => Operand::new(self.pick(class), constraint, Use, pos),
            });
        }
        let defs: Vec<_> = operands.iter().copied().filter(|it| it.kind() == Def).collect();
        self.known.extend(defs.iter().map(|it| it.vreg()));
        operands.extend(defs.first().filter(|_| self.random.u8(..4) == 0));
        let most = if operands.is_empty() { 0 } else { REGISTERS - self.random.usize(..2) };
        self.program.inst(&operands).clobbering((most..REGISTERS).map(p));
    }

    fn insts(&mut self) {
        (0..self.random.usize(1..6)).for_each(|_| self.inst());
    }

    fn block(&mut self, classes: &[RegClass]) {
        let params: Vec<_> = classes.iter().map(|&class| self.value(class)).collect();
        self.known.extend(&params);
        self.program.block(&params).blocks.last_mut().unwrap().is_cold = self.random.u8(..8) == 0;
        self.insts();
    }

    fn edge(&mut self, to: usize, classes: &[RegClass]) {
        let args: Vec<_> = classes.iter().map(|&class| self.pick(class)).collect();
        self.program.edge(to, &args);
    }

    /// A head, and two sides of which the first leads either back to the head or on, as the other.
    fn fork(&mut self, head: &[RegClass], next: &[RegClass]) {
        let at = self.program.blocks.len();
        self.block(head);
        self.edge(at + 1, next);
        self.edge(at + 2, &[]);
        let dominating = self.known.len();
        for (params, is_loop) in [(next, self.random.bool()), (&[][..], false)] {
            self.block(params);
            self.program.inst(&[]);
            if is_loop {
                self.edge(at, head)
            } else {
                self.edge(at + 3, next)
            }
            self.known.truncate(dominating);
        }
    }

    /// A head that ends in a jump table. Each entry is one or two empty blocks, which lead back to the
    /// head or on, and often with the same arguments as another.
    fn table(&mut self, head: &[RegClass], next: &[RegClass]) {
        let at = self.program.blocks.len();
        self.block(head);
        if self.random.bool() {
            let (index, scratch) = (self.pick(RegClass::Int), self.value(RegClass::Int));
            self.known.push(scratch);
            self.program.inst(&[Operand::reg_use(index), Operand::reg_temp(scratch)]);
        }
        let lengths: Vec<_> =
            (0..self.random.usize(2..7)).map(|_| self.random.usize(1..3)).collect();
        let end = lengths.iter().fold(at + 1, |entry, length| {
            self.program.edge(entry, &[]);
            entry + length
        });
        let ways = [(end, next), (end, next), (at, head)]
            .map(|(to, classes)| (to, classes.iter().map(|&it| self.pick(it)).collect::<Vec<_>>()));
        for (position, length) in lengths.into_iter().enumerate() {
            if length == 2 {
                let second = self.program.blocks.len() + 1;
                self.program.block(&[]).inst(&[]).edge(second, &[]);
            }
            let (to, args) = &ways[self.random.usize(..if position == 0 { 2 } else { 3 })];
            self.program.block(&[]).inst(&[]).edge(*to, args);
        }
    }
}

fn generate(seed: u64) -> Program {
    let known = vec![v(0), VReg::new(1, RegClass::Float)];
    let named_by_last_slot = seed.is_multiple_of(2);
    let mut program = Program { named_by_last_slot, allow_repeats: true, ..Program::default() };
    program.block(&[]).inst(&[Operand::reg_def(known[0]), Operand::any_def(known[1])]).inst(&[]);
    let mut generator = Generator { random: Rng::with_seed(seed), program, known, count: 1 };

    let mut params = || (0..generator.random.usize(..7)).map(|_| generator.class()).collect();
    let joins: [Vec<_>; 4] = std::array::from_fn(|_| params());
    generator.edge(1, &joins[0]);
    for pair in joins.windows(2) {
        let part = if generator.random.u8(..3) == 0 { Generator::table } else { Generator::fork };
        part(&mut generator, &pair[0], &pair[1]);
    }
    generator.block(&joins[3]);

    let Generator { mut random, mut program, known, .. } = generator;
    for vreg in known {
        let from = random.usize(..program.insts.len());
        let to = random.usize(from..=program.insts.len());
        let label = 2 * random.u32(..4) + vreg.class() as u32;
        program.labels.push((vreg, Inst::new(from), Inst::new(to), label));
    }
    program
}

#[test]
fn random_functions_run_right() {
    for seed in 0..1000 {
        println!("seed {seed}");
        generate(seed).allocate(&machine(REGISTERS));
    }
}

#[test]
fn neither_context_nor_algorithm_nor_storage_changes_the_result() {
    let mut ctx = Ctx::default();
    let fast = RegallocOptions {
        algorithm: Algorithm::Fastalloc,
        verbose_log: true,
        ..Default::default()
    };
    for seed in 0..50 {
        // More machines than a context keeps.
        let (program, env) = (generate(seed), machine(REGISTERS + seed as usize % 11));
        let output = program.try_allocate(&env).unwrap();
        let stored = serde_json::to_string(&SerializableFunction::new(&program, env)).unwrap();
        let copy: SerializableFunction = serde_json::from_str(&stored).unwrap();
        assert_eq!(run_with_ctx(&copy, copy.machine_env(), &fast, &mut ctx), Ok(&output));
    }
}
