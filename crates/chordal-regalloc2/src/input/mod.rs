//! From the client's function to chordal's, in one pass over the instructions.
//!
//! Instructions keep their order. An operand that is fixed outside the machine, on the stack or in a
//! register that is not allocatable, becomes a *carrier*: an instruction of its own beside the
//! client's, which reads or defines the value inside, and which the output turns into a move.

mod insts;
mod rewrite;
mod shape;
mod sources;
mod values;

use alloc::vec::Vec;

use chordal::{EdgeKind, Id, Instruction, Problem, Site, Successor};

use crate::machine::Machine;
use crate::{Block, Function, Inst, OperandKind, PReg, PRegSet, RegAllocError, VReg};
use rewrite::Rewrite;
pub use sources::Source;
use sources::Sources;
use values::Values;

/// How often the edge to a cold block is taken, against 1 for any other.
const COLD_WEIGHT: f32 = 0.001;

/// A move between one of chordal's operands and a place outside the machine.
#[derive(Clone, Copy)]
pub struct Carry {
    /// It runs ahead of chordal's edits before this instruction.
    pub before: chordal::Inst,
    /// The entry of [`chordal::Allocation::places`] at one end.
    pub place: usize,
    /// The other end.
    pub outside: PReg,
    /// A use is carried out, and a definition in.
    pub kind: OperandKind,
}

/// A translated function, and the way back from it.
#[derive(Default)]
pub struct Input {
    pub function: chordal::Function,
    pub values: Values,
    pub sources: Sources,
    /// For each of the client's instructions, how many operands come before its own.
    pub offsets: Vec<u32>,
    /// For each of chordal's instructions, the first of the client's that is not ahead of it. One
    /// more entry marks the end.
    pub origins: Vec<Inst>,
    /// Sorted by position.
    pub carries: Vec<Carry>,
    /// For each of chordal's edges, the jump of the client's empty block on it, if there is one.
    pub jumps: Vec<Inst>,
    /// For each of the client's blocks, chordal's, unless it is such an empty block. One that only
    /// continues the block before it has the same.
    blocks: Vec<Option<chordal::Block>>,
    /// The carries behind a branch, each with the block at whose head it runs.
    arrivals: Vec<(Block, Carry)>,
    operands: Vec<chordal::Operand>,
    entered: Vec<u32>,
    rewrite: Rewrite,
}

impl Input {
    /// Translates `func`. With `strict`, the places of its terminators are verified too. With `whole`,
    /// no block is left out or merged.
    pub fn read(
        &mut self,
        func: &impl Function,
        machine: &mut Machine,
        strict: bool,
        whole: bool,
    ) -> Result<(), RegAllocError> {
        let shape = shape::examine(func, strict, &mut self.entered)?;
        self.function.clear();
        self.function.name.push_str("unnamed");
        self.values.reset(func.num_vregs());
        self.sources.clear();
        self.offsets.clear();
        self.origins.clear();
        self.carries.clear();
        self.arrivals.clear();
        self.jumps.clear();
        self.number_blocks(func, shape.needs_prologue, whole);
        if shape.needs_prologue {
            self.function.add_block(None);
            self.function.add_inst(Instruction::default(), []);
            self.origins.push(Inst(0));
            self.add_edge(func.entry_block(), [Inst::invalid(); 2], None, &[]);
        }

        let (mut clobbered, mut offset) = (PRegSet::empty(), 0);
        for block in (0..func.num_blocks()).map(Block::new) {
            let Some(number) = self.blocks[block.index()] else {
                self.offsets.push(offset);
                continue;
            };
            if number.index() == self.function.blocks().len() {
                self.function.add_block(None);
            }
            for &param in func.block_params(block) {
                self.function.add_param(self.values.mention(param, Inst::invalid()));
            }
            let (insts, succs) = (func.block_insns(block), func.block_succs(block));
            for inst in insts.iter() {
                let (operands, clobbers) = (func.inst_operands(inst), func.inst_clobbers(inst));
                if operands.len() > u16::MAX.into() {
                    return Err(RegAllocError::TooManyOperands);
                }
                self.offsets.push(offset);
                offset += operands.len() as u32;
                let ends = (inst == insts.last()).then_some(succs);
                let may_leave = ends.is_some_and(<[_]>::is_empty);
                if clobbers == PRegSet::empty()
                    && !may_leave
                    && self.add_common(inst, operands, machine)
                {
                    continue;
                }
                clobbered.union_from(clobbers);
                // Traps count as returns in the interface. Where returns have values, they differ.
                let returns = may_leave
                    && (!operands.is_empty() || !shape.returns_values)
                    && func.is_ret(inst);
                self.add_any(func, inst, ends, returns, machine)?;
            }
            if self.blocks.get(block.index() + 1) != Some(&Some(number)) {
                self.add_edges(func, block, insts.last(), succs);
            }
        }
        self.values.declare(machine, &mut self.function)?;
        self.sources.catch_up(self.function.all_operands().len());
        self.origins.push(Inst::new(func.num_insts()));
        self.function.callee_saved = machine.callee_saved(clobbered);

        for &(block, carry) in &self.arrivals {
            let head = self.function.insts(self.block(block)).indices().start;
            self.carries.push(Carry { before: chordal::Inst::new(head), ..carry });
        }
        self.carries.sort_by_key(|carry| carry.before);
        Ok(())
    }

    fn number_blocks(&mut self, func: &impl Function, has_prologue: bool, whole: bool) {
        self.blocks.clear();
        self.blocks.resize(func.num_blocks(), Some(chordal::Block(0)));
        for from in (0..func.num_blocks()).map(Block::new) {
            let succs = func.block_succs(from);
            for &block in succs.iter().filter(|_| succs.len() > 1 && !whole) {
                if shape::splits_edge(func, &self.entered, from, block).is_some() {
                    self.blocks[block.index()] = None;
                }
            }
        }
        let mut count = u32::from(has_prologue);
        for (index, number) in self.blocks.iter_mut().enumerate() {
            let Some(number) = number else { continue };
            count += u32::from(whole || !shape::continues(func, &self.entered, Block::new(index)));
            number.0 = count - 1;
        }
    }

    #[inline]
    fn block(&self, block: Block) -> chordal::Block {
        self.blocks[block.index()].expect("only a branch leads to an empty block")
    }

    /// Asks for the locations of the values that have debug labels.
    pub fn watch(&mut self, func: &impl Function) {
        let watched = &mut self.function.watched;
        watched.extend(func.debug_value_labels().iter().filter_map(|it| self.values.get(it.0)));
        watched.sort_unstable();
        watched.dedup();
    }

    fn add_edges(&mut self, func: &impl Function, block: Block, branch: Inst, succs: &[Block]) {
        let has_cold = succs.iter().any(|&succ| func.is_block_cold(succ));
        for (position, &succ) in succs.iter().enumerate() {
            let weight = has_cold.then(|| if func.is_block_cold(succ) { COLD_WEIGHT } else { 1.0 });
            let (to, jump, args) = if self.blocks[succ.index()].is_some() {
                (succ, Inst::invalid(), func.branch_blockparams(block, branch, position))
            } else {
                let jump = func.block_insns(succ).last();
                (func.block_succs(succ)[0], jump, func.branch_blockparams(succ, jump, 0))
            };
            self.add_edge(to, [branch, jump], weight, args);
        }
    }

    /// The client cannot add a block, so an edge can be split only where it has an empty one: at `jump`.
    #[inline]
    fn add_edge(
        &mut self,
        to: Block,
        [branch, jump]: [Inst; 2],
        weight: Option<f32>,
        args: &[VReg],
    ) {
        let kind = if jump.is_valid() { EdgeKind::Splittable } else { EdgeKind::Unsplittable };
        let to = Successor { block: self.block(to), kind, weight };
        self.function.add_edge(to, args.iter().map(|&arg| self.values.mention(arg, branch)));
        self.jumps.push(jump);
    }

    /// The interface's nearest word for chordal's refusal of this function.
    pub fn refusal(&self, error: &chordal::Error, strict: bool) -> RegAllocError {
        let function = &self.function;
        let inst = match error.site {
            Site::Inst(inst) | Site::Operand(inst, _) => Some(inst),
            Site::Edge(edge) => (function.blocks())
                .find(|&block| function.edges(block).indices().contains(&edge.index()))
                .and_then(|block| function.insts(block).next_back()),
            Site::Function | Site::Block(_) => None,
        };
        let inst = inst.map_or(Inst::invalid(), |inst| self.origins[inst.index()]);
        match (&error.problem, error.site) {
            (Problem::UseBeforeDef(_), _) if !strict => RegAllocError::EntryLivein,
            (&(Problem::DefinedTwice(value) | Problem::UseBeforeDef(value)), _) => {
                RegAllocError::SSA(self.values.vreg(value), inst)
            }
            (Problem::ArgumentCount { .. } | Problem::ClassMismatch { .. }, Site::Edge(_)) => {
                RegAllocError::Branch(inst)
            }
            _ => RegAllocError::TooManyLiveRegs,
        }
    }
}
