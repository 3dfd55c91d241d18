//! From the client's function to chordal's, in one pass over the instructions.
//!
//! Instructions keep their order. An operand that is fixed outside the machine, on the stack or in a
//! register that is not allocatable, becomes a *carrier*: an instruction of its own beside the
//! client's, which reads or defines the value inside, and which the output turns into a move.

mod blocks;
mod insts;
mod rewrite;
mod shape;
mod sources;
mod values;

use alloc::vec::Vec;

use chordal::{Id, Instruction, Problem, Site};

use crate::machine::Machine;
use crate::{Block, Function, Inst, OperandKind, PReg, PRegSet, RegAllocError};
use blocks::{Blocks, Fate};
use rewrite::Rewrite;
pub use sources::Source;
use sources::Sources;
use values::Values;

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
    pub blocks: Blocks,
    /// The carries behind a branch, each with the block at whose head it runs.
    arrivals: Vec<(Block, Carry)>,
    operands: Vec<chordal::Operand>,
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
        self.blocks.number(func, strict, whole)?;
        self.function.clear();
        self.function.reserve(func.num_blocks(), func.num_insts(), func.num_insts() * 9 / 4);
        self.function.name.push_str("unnamed");
        self.values.reset(func.num_vregs());
        self.sources.clear();
        self.offsets.clear();
        self.offsets.reserve(func.num_insts());
        self.origins.clear();
        self.origins.reserve(func.num_insts() + 2);
        self.carries.clear();
        self.arrivals.clear();
        if self.blocks.needs_prologue {
            self.function.add_block(None);
            self.function.add_inst(Instruction::default(), []);
            self.origins.push(Inst(0));
            self.add_entry_edge(func.entry_block());
        }

        let (mut clobbered, mut offset) = (PRegSet::empty(), 0);
        for block in (0..func.num_blocks()).map(Block::new) {
            let Fate::Shown(number) = self.blocks.fate(block) else {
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
                    && (!operands.is_empty() || !self.blocks.returns_values)
                    && func.is_ret(inst);
                self.add_any(func, inst, ends, returns, machine)?;
            }
            if !self.blocks.is_continued(block) {
                self.add_edges(func, block, insts.last(), succs);
            }
        }
        self.values.declare(machine, &mut self.function)?;
        self.sources.catch_up(self.function.all_operands().len());
        self.origins.push(Inst::new(func.num_insts()));
        self.function.callee_saved = machine.callee_saved(clobbered);

        for &(block, carry) in &self.arrivals {
            let head = self.function.insts(self.blocks.shown(block)).indices().start;
            self.carries.push(Carry { before: chordal::Inst::new(head), ..carry });
        }
        self.carries.sort_by_key(|carry| carry.before);
        Ok(())
    }

    /// Asks for the locations of the values that have debug labels.
    pub fn watch(&mut self, func: &impl Function) {
        let watched = &mut self.function.watched;
        watched.extend(func.debug_value_labels().iter().filter_map(|it| self.values.get(it.0)));
        watched.sort_unstable();
        watched.dedup();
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
