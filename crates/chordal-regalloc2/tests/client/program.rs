//! A small client: functions that tests build, and a machine for them.

use std::cell::Cell;

use regalloc2::checker::Checker;
use regalloc2::*;

use crate::interpreter;

/// An integer value.
pub fn v(number: usize) -> VReg {
    VReg::new(number, RegClass::Int)
}

/// An integer register.
pub fn p(number: usize) -> PReg {
    PReg::new(number, RegClass::Int)
}

/// The integer registers that are no part of [`machine`]'s allocatable set.
pub const UNALLOCATABLE: usize = 20;
pub const SCRATCH: usize = 21;
pub const ON_STACK: [usize; 4] = [32, 33, 34, 35];

/// A machine with `count` integer and `count` float registers, the upper half of them preferred.
pub fn machine(count: usize) -> MachineEnv {
    let sets = |numbers: std::ops::Range<usize>| {
        let set = |class| numbers.clone().map(|number| PReg::new(number, class)).collect();
        [set(RegClass::Int), set(RegClass::Float), PRegSet::empty()]
    };
    MachineEnv {
        preferred_regs_by_class: sets(count / 2..count),
        non_preferred_regs_by_class: sets(0..count / 2),
        scratch_by_class: [Some(p(SCRATCH)), None, None],
        fixed_stack_slots: ON_STACK.map(p).into(),
    }
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    start: usize,
    end: usize,
    params: Vec<VReg>,
    preds: Vec<Block>,
    succs: Vec<Block>,
    args: Vec<Vec<VReg>>,
    pub is_cold: bool,
}

/// A function. The last instruction of each block is its branch or return.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub blocks: Vec<BlockData>,
    pub insts: Vec<(Vec<Operand>, PRegSet)>,
    pub entry: usize,
    pub labels: Vec<(VReg, Inst, Inst, u32)>,
    pub named_by_last_slot: bool,
    pub allow_repeats: bool,
    /// An instruction that claims to be a return, wherever it stands.
    pub stray_return: Option<Inst>,
    /// Makes integer slots grow each time that their size is asked.
    pub growth: Option<Cell<usize>>,
}

impl Program {
    /// One block of these instructions, and a return.
    pub fn straight(insts: &[&[Operand]]) -> Self {
        let mut program = Self::default();
        program.block(&[]);
        for operands in insts {
            program.inst(operands);
        }
        program.inst(&[]);
        program
    }

    pub fn block(&mut self, params: &[VReg]) -> &mut Self {
        let (start, params) = (self.insts.len(), params.into());
        self.blocks.push(BlockData { start, end: start, params, ..BlockData::default() });
        self.link()
    }

    pub fn inst(&mut self, operands: &[Operand]) -> &mut Self {
        self.insts.push((operands.into(), PRegSet::empty()));
        self.blocks.last_mut().unwrap().end += 1;
        self
    }

    pub fn clobbering(&mut self, regs: impl IntoIterator<Item = PReg>) -> &mut Self {
        self.insts.last_mut().unwrap().1 = regs.into_iter().collect();
        self
    }

    pub fn edge(&mut self, to: usize, args: &[VReg]) -> &mut Self {
        let block = self.blocks.last_mut().unwrap();
        block.succs.push(Block::new(to));
        block.args.push(args.into());
        self.link()
    }

    fn link(&mut self) -> &mut Self {
        let all = || (0..self.blocks.len()).map(Block::new);
        let preds = |to| all().filter(|&from| self.block_succs(from).contains(&to)).collect();
        let preds: Vec<_> = all().map(preds).collect();
        self.blocks.iter_mut().zip(preds).for_each(|(block, preds)| block.preds = preds);
        self
    }

    fn ended_by(&self, inst: Inst) -> Option<&BlockData> {
        self.blocks.iter().find(|block| block.end == inst.index() + 1)
    }

    pub fn try_allocate(&self, env: &MachineEnv) -> Result<Output, RegAllocError> {
        run(self, env, &RegallocOptions { validate_ssa: true, ..RegallocOptions::default() })
    }

    /// Allocates it, and has both the checker and the interpreter confirm the result.
    #[track_caller]
    pub fn allocate(&self, env: &MachineEnv) -> Output {
        let output = self.try_allocate(env).unwrap();
        self.check(env, &output).unwrap();
        interpreter::run(self, env, &output);
        output
    }

    pub fn check(&self, env: &MachineEnv, output: &Output) -> Result<(), String> {
        let mut checker = Checker::new(self, env);
        checker.prepare(output);
        checker.run().map_err(|error| error.to_string())
    }
}

impl Function for Program {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }
    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }
    fn entry_block(&self) -> Block {
        Block::new(self.entry)
    }
    fn block_insns(&self, block: Block) -> InstRange {
        let block = &self.blocks[block.index()];
        InstRange::new(Inst::new(block.start), Inst::new(block.end))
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
        self.stray_return == Some(inst) || self.ended_by(inst).is_some_and(|it| it.succs.is_empty())
    }
    fn is_branch(&self, inst: Inst) -> bool {
        self.ended_by(inst).is_some_and(|block| !block.succs.is_empty())
    }
    fn branch_blockparams(&self, block: Block, _: Inst, succ: usize) -> &[VReg] {
        &self.blocks[block.index()].args[succ]
    }
    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.insts[inst.index()].0
    }
    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        self.insts[inst.index()].1
    }
    fn num_vregs(&self) -> usize {
        1000
    }
    fn debug_value_labels(&self) -> &[(VReg, Inst, Inst, u32)] {
        &self.labels
    }
    fn spillslot_size(&self, class: RegClass) -> usize {
        match class {
            RegClass::Int => 1 + self.growth.as_ref().map_or(0, |it| it.replace(it.get() + 1)),
            RegClass::Float => 4,
            RegClass::Vector => panic!("the machine has no vectors"),
        }
    }
    fn multi_spillslot_named_by_last_slot(&self) -> bool {
        self.named_by_last_slot
    }
    fn allow_multiple_vreg_defs(&self) -> bool {
        self.allow_repeats
    }
    fn is_block_cold(&self, block: Block) -> bool {
        self.blocks[block.index()].is_cold
    }
}
