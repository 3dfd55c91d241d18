//! From the client's function to chordal's, in one pass over the instructions.
//!
//! Instructions keep their order. An operand that is fixed outside the machine, on the stack or in a
//! register that is not allocatable, becomes a *carrier*: an instruction of its own beside the
//! client's, which reads or defines the value inside, and which the output turns into a move.

mod rewrite;
mod shape;
mod values;

use alloc::vec::Vec;

use chordal::{Constraint, EdgeKind, Id, Instruction, Kind, Problem, Role, Site, Successor};

use crate::machine::Machine;
use crate::{
    Block, Function, Inst, Operand, OperandConstraint, OperandKind, OperandPos, PReg, PRegSet,
    RegAllocError, VReg,
};
use rewrite::{Outside, Rewrite};
use values::Values;

/// How often the edge to a cold block is taken, against 1 for any other.
const COLD_WEIGHT: f32 = 0.001;

/// Where the allocation of one of the client's operands comes from.
#[derive(Clone, Copy)]
pub enum Source {
    /// From this entry of [`chordal::Allocation::places`].
    Place(u32),
    /// From the operand itself.
    Given(PReg),
}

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
    /// For each of the client's operands.
    pub sources: Vec<Source>,
    /// For each of the client's instructions, where its operands start in `sources`.
    pub offsets: Vec<u32>,
    /// For each of chordal's instructions, the first of the client's that is not ahead of it. One
    /// more entry marks the end.
    pub origins: Vec<Inst>,
    /// Sorted by position.
    pub carries: Vec<Carry>,
    /// For each of chordal's edges, the jump of the client's empty block on it, if there is one.
    pub jumps: Vec<Inst>,
    /// For each of the client's blocks, chordal's, unless it is such an empty block.
    blocks: Vec<Option<chordal::Block>>,
    /// The carries behind a branch, each with the block at whose head it runs.
    arrivals: Vec<(Block, Carry)>,
    operands: Vec<chordal::Operand>,
    entered: Vec<u32>,
    rewrite: Rewrite,
}

impl Input {
    /// Translates `func`. With `strict`, the places of its terminators are verified too. With `whole`,
    /// no empty block is left out.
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
            self.add_edge(func.entry_block(), Inst::invalid(), None, &[]);
        }

        let mut clobbered = PRegSet::empty();
        for block in (0..func.num_blocks()).map(Block::new) {
            if self.blocks[block.index()].is_none() {
                self.offsets.push(self.sources.len() as u32);
                continue;
            }
            self.function.add_block(None);
            for &param in func.block_params(block) {
                let value =
                    self.values.mention(param, Inst::invalid(), machine, &mut self.function);
                self.function.add_param(value?);
            }
            let (insts, succs) = (func.block_insns(block), func.block_succs(block));
            for inst in insts.iter() {
                let (operands, clobbers) = (func.inst_operands(inst), func.inst_clobbers(inst));
                let mut instruction = Instruction::default();
                if clobbers != PRegSet::empty() {
                    clobbered.union_from(clobbers);
                    instruction.clobbers = machine.set(clobbers);
                    instruction.kind = machine.kind_of(clobbers);
                }
                let ends = (inst == insts.last()).then_some(succs);
                // Traps count as returns in the interface. Where returns have values, they differ.
                let may_return = !operands.is_empty() || !shape.returns_values;
                if ends.is_some_and(<[_]>::is_empty) && may_return && func.is_ret(inst) {
                    instruction.kind = Kind::Return;
                }
                if operands.len() > u16::MAX.into() {
                    return Err(RegAllocError::TooManyOperands);
                }
                self.offsets.push(self.sources.len() as u32);
                if rewrite::is_usual(operands, clobbers, machine) {
                    self.add(inst, instruction, operands, machine)?;
                } else {
                    let mut rewrite = core::mem::take(&mut self.rewrite);
                    rewrite.run(
                        inst,
                        operands,
                        clobbers,
                        func.allow_multiple_vreg_defs(),
                        machine,
                    )?;
                    self.add_rewritten(inst, instruction, &mut rewrite, ends, machine)?;
                    self.rewrite = rewrite;
                }
            }
            self.add_edges(func, block, insts.last(), succs, machine)?;
        }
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
        for (block, number) in self.blocks.iter_mut().flatten().zip(u32::from(has_prologue)..) {
            block.0 = number;
        }
    }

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

    /// Adds an instruction whose operands need no [`Rewrite`], and a source for each of them.
    #[inline]
    fn add(
        &mut self,
        inst: Inst,
        instruction: Instruction,
        operands: &[Operand],
        machine: &Machine,
    ) -> Result<(), RegAllocError> {
        let first = self.function.all_operands().len();
        self.operands.clear();
        for &operand in operands {
            if let Some(reg) = operand.as_fixed_nonallocatable() {
                self.sources.push(Source::Given(reg));
                continue;
            }
            let value = self.values.mention(operand.vreg(), inst, machine, &mut self.function)?;
            let constraint =
                constraint(operand, operands, machine).ok_or(RegAllocError::TooManyLiveRegs)?;
            self.sources.push(Source::Place((first + self.operands.len()) as u32));
            self.operands.push(chordal::Operand { value, role: role(operand), constraint });
        }
        self.function.add_inst(instruction, self.operands.iter().copied());
        self.origins.push(inst);
        Ok(())
    }

    /// Adds an instruction with its carriers. If it is a terminator, `ends` has its successors.
    fn add_rewritten(
        &mut self,
        inst: Inst,
        instruction: Instruction,
        rewrite: &mut Rewrite,
        ends: Option<&[Block]>,
        machine: &Machine,
    ) -> Result<(), RegAllocError> {
        let of_kind = |kind| rewrite.outside.iter().filter(move |it| it.inside.kind() == kind);
        for outside in of_kind(OperandKind::Use) {
            self.add_carrier(inst, inst, outside, machine)?;
        }
        // Nothing can follow a terminator, so it defines the value inside itself, and each
        // successor starts by making that true.
        if ends.is_some() {
            of_kind(OperandKind::Def).for_each(|it| rewrite.operands[it.position] = it.inside);
        }
        let start = self.sources.len();
        self.add(inst, instruction, &rewrite.operands, machine)?;
        for outside in of_kind(OperandKind::Def) {
            let given = Source::Given(outside.reg);
            match core::mem::replace(&mut self.sources[start + outside.position], given) {
                Source::Given(_) => self.add_carrier(inst, inst.next(), outside, machine)?,
                Source::Place(place) => {
                    let carry = self.carry(place as usize, outside);
                    self.arrivals.extend(ends.into_iter().flatten().map(|&succ| (succ, carry)));
                }
            }
        }
        for &(repeat, first) in &rewrite.repeats {
            self.sources[start + repeat] = self.sources[start + first];
        }
        Ok(())
    }

    /// Adds the carrier for an operand of `inst`, just ahead of the client's instruction `ahead_of`.
    fn add_carrier(
        &mut self,
        inst: Inst,
        ahead_of: Inst,
        outside: &Outside,
        machine: &Machine,
    ) -> Result<(), RegAllocError> {
        let place = self.function.all_operands().len();
        self.add(inst, Instruction::default(), &[outside.inside], machine)?;
        // The client has neither this operand nor this instruction.
        self.sources.pop();
        self.origins.pop();
        self.origins.push(ahead_of);
        self.carries.push(self.carry(place, outside));
        Ok(())
    }

    /// A carry right behind the instruction added last.
    fn carry(&self, place: usize, outside: &Outside) -> Carry {
        let before = chordal::Inst::new(self.origins.len());
        Carry { before, place, outside: outside.reg, kind: outside.inside.kind() }
    }

    fn add_edges(
        &mut self,
        func: &impl Function,
        block: Block,
        branch: Inst,
        succs: &[Block],
        machine: &Machine,
    ) -> Result<(), RegAllocError> {
        let has_cold = succs.iter().any(|&succ| func.is_block_cold(succ));
        for (position, &succ) in succs.iter().enumerate() {
            let weight = has_cold.then(|| if func.is_block_cold(succ) { COLD_WEIGHT } else { 1.0 });
            let (to, jump, args) = if self.blocks[succ.index()].is_some() {
                (succ, Inst::invalid(), func.branch_blockparams(block, branch, position))
            } else {
                let jump = func.block_insns(succ).last();
                (func.block_succs(succ)[0], jump, func.branch_blockparams(succ, jump, 0))
            };
            for &arg in args {
                self.values.mention(arg, branch, machine, &mut self.function)?;
            }
            self.add_edge(to, jump, weight, args);
        }
        Ok(())
    }

    /// The client cannot add a block, so an edge can be split only where it has an empty one: at `jump`.
    #[inline]
    fn add_edge(&mut self, to: Block, jump: Inst, weight: Option<f32>, args: &[VReg]) {
        let kind = if jump.is_valid() { EdgeKind::Splittable } else { EdgeKind::Unsplittable };
        let to = Successor { block: self.block(to), kind, weight };
        self.function.add_edge(to, args.iter().filter_map(|&arg| self.values.get(arg)));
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

#[inline]
fn role(operand: Operand) -> Role {
    match (operand.kind(), operand.pos()) {
        (OperandKind::Use, OperandPos::Early) => Role::Use,
        (OperandKind::Use, OperandPos::Late) => Role::LateUse,
        (OperandKind::Def, OperandPos::Early) => Role::EarlyDef,
        (OperandKind::Def, OperandPos::Late) => Role::Def,
    }
}

/// The constraint of `operand`, one of `all`, unless no register can meet it.
#[inline]
fn constraint(operand: Operand, all: &[Operand], machine: &Machine) -> Option<Constraint> {
    Some(match operand.constraint() {
        OperandConstraint::Any => Constraint::Any,
        OperandConstraint::Stack => Constraint::Stack,
        OperandConstraint::Reg => Constraint::Class(machine.below(operand.class(), PReg::MAX + 1)?),
        OperandConstraint::Limit(limit) => {
            Constraint::Class(machine.below(operand.class(), limit)?)
        }
        OperandConstraint::FixedReg(reg) => Constraint::Fixed(machine.reg(reg)?),
        OperandConstraint::Reuse(position) => {
            let kept = all[..position].iter().filter(|it| it.as_fixed_nonallocatable().is_none());
            Constraint::Tied(kept.count() as u16)
        }
    })
}
