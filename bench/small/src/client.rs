//! Functions of ten instructions, for a machine with the integer registers of x86-64.

use std::hint::black_box;

use super::regalloc2::{
    Block, Ctx, Function, Inst, InstRange, MachineEnv, Operand, PReg, PRegSet, RegClass,
    RegallocOptions, VReg, run_with_ctx,
};

/// Allocates one function again, with the buffers that the last time left.
pub type Job = Box<dyn FnMut()>;

const REGISTERS: usize = 14;
/// How many of them a call destroys.
const SCRATCH: usize = 9;

pub fn jobs() -> [(&'static str, Job); 4] {
    let functions =
        [("straight", straight()), ("call", call()), ("diamond", diamond()), ("loop", sum())];
    functions.map(|(name, code)| (name, job(code)))
}

fn job(code: Code) -> Job {
    assert_eq!(code.insts.len(), 10);
    let only_integers = |set| [set, PRegSet::empty(), PRegSet::empty()];
    let machine = MachineEnv {
        preferred_regs_by_class: only_integers(registers(0..SCRATCH)),
        non_preferred_regs_by_class: only_integers(registers(SCRATCH..REGISTERS)),
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let (options, mut context) = (RegallocOptions::default(), Ctx::default());
    Box::new(move || {
        let output = run_with_ctx(black_box(&code), &machine, &options, &mut context);
        black_box(output.expect("the function is valid"));
    })
}

fn register(number: usize) -> PReg {
    PReg::new(number, RegClass::Int)
}

fn registers(numbers: std::ops::Range<usize>) -> PRegSet {
    numbers.map(register).fold(PRegSet::empty(), PRegSet::with)
}

fn value(number: usize) -> VReg {
    VReg::new(number, RegClass::Int)
}

fn straight() -> Code {
    let mut code = Code::entry();
    for number in 2..10 {
        code.combine(number, number - 1, number / 2 - 1);
    }
    code.finish(9)
}

fn call() -> Code {
    let mut code = Code::entry();
    code.load(2, 0);
    code.combine(3, 2, 1);
    let argument = Operand::reg_fixed_use(value(3), register(1));
    let result = Operand::reg_fixed_def(value(4), register(0));
    code.insts.push((vec![argument, result], registers(1..SCRATCH)));
    code.load(5, 0);
    for number in 6..10 {
        code.combine(number, number - 1, [4, 2, 1, 3][number - 6]);
    }
    code.finish(9)
}

fn diamond() -> Code {
    let mut code = Code::entry();
    code.load(2, 0);
    code.branch(2, [1, 2]);
    code.block(&[], &[0]);
    code.combine(3, 1, 2);
    code.jump(3, &[3]);
    code.block(&[], &[0]);
    code.load(4, 1);
    code.jump(3, &[4]);
    code.block(&[5], &[1, 2]);
    code.combine(6, 5, 0);
    code.combine(7, 6, 1);
    code.finish(7)
}

fn sum() -> Code {
    let mut code = Code::entry();
    code.jump(1, &[0, 1]);
    code.block(&[2, 3], &[0, 2]);
    code.load(4, 2);
    code.combine(5, 3, 4);
    code.combine(6, 2, 1);
    code.branch(6, [2, 3]);
    code.block(&[], &[1]);
    code.jump(1, &[6, 5]);
    code.block(&[], &[1]);
    code.load(7, 5);
    code.combine(8, 7, 0);
    code.finish(8)
}

#[derive(Default)]
struct BlockData {
    first: usize,
    params: Vec<VReg>,
    preds: Vec<Block>,
    succs: Vec<Block>,
    args: Vec<VReg>,
}

#[derive(Default)]
struct Code {
    blocks: Vec<BlockData>,
    insts: Vec<(Vec<Operand>, PRegSet)>,
    /// By instruction.
    is_branch: [bool; 10],
}

impl Code {
    /// Values 0 and 1 are the arguments.
    fn entry() -> Self {
        let mut code = Self::default();
        code.block(&[], &[]);
        code.add([0, 1].map(|number| Operand::reg_fixed_def(value(number), register(number + 1))));
        code
    }

    fn block(&mut self, params: &[usize], preds: &[usize]) {
        self.blocks.push(BlockData {
            first: self.insts.len(),
            params: params.iter().copied().map(value).collect(),
            preds: preds.iter().copied().map(Block::new).collect(),
            ..BlockData::default()
        });
    }

    fn add(&mut self, operands: impl Into<Vec<Operand>>) {
        self.insts.push((operands.into(), PRegSet::empty()));
    }

    fn load(&mut self, result: usize, address: usize) {
        self.add([Operand::reg_def(value(result)), Operand::reg_use(value(address))]);
    }

    /// A two-address instruction.
    fn combine(&mut self, result: usize, left: usize, right: usize) {
        let [left, right] = [left, right].map(|source| Operand::reg_use(value(source)));
        self.add([Operand::reg_reuse_def(value(result), 1), left, right]);
    }

    fn leave(&mut self, succs: &[usize], args: &[usize]) {
        self.is_branch[self.insts.len() - 1] = true;
        let block = self.blocks.last_mut().expect("there is an entry");
        block.succs = succs.iter().copied().map(Block::new).collect();
        block.args = args.iter().copied().map(value).collect();
    }

    fn branch(&mut self, condition: usize, succs: [usize; 2]) {
        self.add([Operand::reg_use(value(condition))]);
        self.leave(&succs, &[]);
    }

    fn jump(&mut self, to: usize, args: &[usize]) {
        self.add([]);
        self.leave(&[to], args);
    }

    fn finish(mut self, result: usize) -> Self {
        self.add([Operand::reg_fixed_use(value(result), register(0))]);
        self
    }
}

impl Function for Code {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        let end = self.blocks.get(block.index() + 1).map_or(self.insts.len(), |next| next.first);
        InstRange::new(Inst::new(self.blocks[block.index()].first), Inst::new(end))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].succs
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].preds
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.blocks[block.index()].params
    }

    fn is_ret(&self, inst: Inst) -> bool {
        inst.index() + 1 == self.insts.len()
    }

    fn is_branch(&self, inst: Inst) -> bool {
        self.is_branch[inst.index()]
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[VReg] {
        &self.blocks[block.index()].args
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.insts[inst.index()].0
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        self.insts[inst.index()].1
    }

    fn num_vregs(&self) -> usize {
        self.insts.len()
    }

    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }
}
