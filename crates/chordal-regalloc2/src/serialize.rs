//! A copy of a client's function that can be stored, and allocated later.

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::{Block, Function, Inst, InstRange, MachineEnv, Operand, PRegSet, RegClass, VReg};

#[derive(Debug, Serialize, Deserialize)]
struct SavedInst {
    operands: Vec<Operand>,
    clobbers: PRegSet,
    is_ret: bool,
    is_branch: bool,
}

#[derive(Debug, Serialize, Deserialize)]
struct SavedBlock {
    insts: InstRange,
    params: Vec<VReg>,
    preds: Vec<Block>,
    succs: Vec<Block>,
    args: Vec<Vec<VReg>>,
    is_cold: bool,
}

/// A [`Function`] and its [`MachineEnv`]. Only the version that wrote the stored form can read it.
#[derive(Debug, Serialize, Deserialize)]
pub struct SerializableFunction {
    env: MachineEnv,
    entry: Block,
    blocks: Vec<SavedBlock>,
    insts: Vec<SavedInst>,
    num_vregs: usize,
    labels: Vec<(VReg, Inst, Inst, u32)>,
    slot_sizes: [usize; 3],
    named_by_last_slot: bool,
    allow_multiple_defs: bool,
}

impl SerializableFunction {
    /// Copies `func`.
    pub fn new(func: &impl Function, env: MachineEnv) -> Self {
        let inst = |inst| SavedInst {
            operands: func.inst_operands(inst).into(),
            clobbers: func.inst_clobbers(inst),
            is_ret: func.is_ret(inst),
            is_branch: func.is_branch(inst),
        };
        let block = |block| {
            let (insts, succs) = (func.block_insns(block), func.block_succs(block));
            let args = |succ| func.branch_blockparams(block, insts.last(), succ).into();
            SavedBlock {
                insts,
                params: func.block_params(block).into(),
                preds: func.block_preds(block).into(),
                succs: succs.into(),
                args: (0..succs.len()).map(args).collect(),
                is_cold: func.is_block_cold(block),
            }
        };
        // Cranelift panics when asked about a class that the machine lacks.
        let allocatable = PRegSet::from(&env);
        let size = |class| if allocatable.is_empty(class) { 0 } else { func.spillslot_size(class) };
        Self {
            env,
            entry: func.entry_block(),
            blocks: (0..func.num_blocks()).map(Block::new).map(block).collect(),
            insts: (0..func.num_insts()).map(Inst::new).map(inst).collect(),
            num_vregs: func.num_vregs(),
            labels: func.debug_value_labels().into(),
            slot_sizes: RegClass::ALL.map(size),
            named_by_last_slot: func.multi_spillslot_named_by_last_slot(),
            allow_multiple_defs: func.allow_multiple_vreg_defs(),
        }
    }

    /// The machine that it was saved with.
    pub fn machine_env(&self) -> &MachineEnv {
        &self.env
    }
}

impl Function for SerializableFunction {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }
    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }
    fn entry_block(&self) -> Block {
        self.entry
    }
    fn block_insns(&self, block: Block) -> InstRange {
        self.blocks[block.index()].insts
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
        self.insts[inst.index()].is_ret
    }
    fn is_branch(&self, inst: Inst) -> bool {
        self.insts[inst.index()].is_branch
    }
    fn branch_blockparams(&self, block: Block, _: Inst, succ: usize) -> &[VReg] {
        &self.blocks[block.index()].args[succ]
    }
    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.insts[inst.index()].operands
    }
    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        self.insts[inst.index()].clobbers
    }
    fn num_vregs(&self) -> usize {
        self.num_vregs
    }
    fn debug_value_labels(&self) -> &[(VReg, Inst, Inst, u32)] {
        &self.labels
    }
    fn spillslot_size(&self, class: RegClass) -> usize {
        self.slot_sizes[class as usize]
    }
    fn multi_spillslot_named_by_last_slot(&self) -> bool {
        self.named_by_last_slot
    }
    fn allow_multiple_vreg_defs(&self) -> bool {
        self.allow_multiple_defs
    }
    fn is_block_cold(&self, block: Block) -> bool {
        self.blocks[block.index()].is_cold
    }
}
