//! The input: one function in SSA form, as flat arrays. [`Function`] has the rules for its blocks and
//! values, and [`instruction`] those for what is in them.

mod instruction;
mod ssa;

use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use crate::allocation::SlotShape;
use crate::bundles::Bundles;
use crate::groups::Group;
use crate::ids::{Block, Class, Edge, Id, Ids, Inst, Set, Span, Table, Value};
use crate::links::Links;
pub use instruction::{Constraint, Instruction, Kind, Operand, Role};
pub use ssa::SsaBuilder;

/// Whether code can be put on an edge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EdgeKind {
    /// The host can put a new block on it.
    #[default]
    Splittable,
    /// The host cannot, as with an indirect branch.
    Unsplittable,
    /// Taken when the terminator throws. It cannot be split, and taking it destroys these registers,
    /// even where the terminator has just defined them.
    Exceptional(Set),
}

/// Where an edge leads.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Successor {
    /// The block that it enters.
    pub block: Block,
    /// Whether code can be put on it.
    pub kind: EdgeKind,
    /// How often it is taken, relative to the block's other edges: finite and not negative. It counts
    /// only if all of them have a weight.
    pub weight: Option<f32>,
}

/// Who saves the callee-saved registers, and where.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Saves {
    /// The host, on entry, for each one that the allocation writes.
    #[default]
    OnEntry,
    /// The allocator, which either lists a register in
    /// [`frame_saves`](crate::Allocation::frame_saves) or places its saves and restores. Each
    /// callee-saved register is in a class that can be copied, no two overlap, the set has no
    /// exceptions, and there are at most 63. Those that are reserved are left to the host. A pin counts
    /// as a write, except at the function's first instruction; what a return itself defines or
    /// clobbers does not, so a tail call's scratch register needs a class without such registers.
    Wrapped,
    /// As `Wrapped`, and the allocator may also say where the frame is set up and taken down.
    WrappedWithFrame,
}

/// A stack slot that the host owns, such as that of an argument on the stack or of an interpreter's local.
///
/// A definition of one of its values with a [`Constraint::Stack`] is in the home, so the value needs
/// no spill. That is how an argument arrives there. A home has at most one such definition, and not
/// on a terminator. Its other values are spilled to it wherever it is free, and to slots of their own
/// otherwise. Nothing else is ever put there. Like any slot, it is used only while the frame is up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home {
    /// Its size, which is that of its values' classes, and its alignment, which is at least theirs.
    pub shape: SlotShape,
    /// The values that may be there. A value has at most one home.
    pub values: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq)]
struct BlockData {
    frequency: Option<f32>,
    params: Span,
    insts: Span,
    edges: Span,
}

/// A function to allocate.
///
/// A function is a list of blocks, the first of which is the entry. A block has parameters (its
/// phis), at least one instruction, and edges, which all leave from its last instruction, the
/// *terminator*. A host whose exceptional edges leave from the middle of a block ends the block at
/// the call. Blocks may come in any order, be unreachable, or form irreducible loops. No edge leads
/// to the entry, and it has no parameters: arguments are fixed definitions of its first instruction.
///
/// Every value is defined once, by an operand or as a parameter, and its definition dominates its
/// uses. What a terminator defines may be an argument of its edges. [`SsaBuilder`] makes this form
/// from variables.
///
/// Build it block by block: parameters, instructions and edges go to the block added last, and panic
/// if there is none. Values and blocks may be mentioned before they are added. Nothing else is checked
/// until it is allocated. [`clear`](Self::clear) keeps the buffers for the next function.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    /// Its name, for messages.
    pub name: String,
    /// The registers that it must leave alone.
    pub reserved: Set,
    /// The registers that its caller expects to find unchanged.
    pub callee_saved: Set,
    /// Who saves them.
    pub saves: Saves,
    /// The values whose [`Location`](crate::Location)s are wanted, for debug info. This changes
    /// nothing else in the allocation.
    pub watched: Vec<Value>,
    /// The slots that the host owns. The first is [`Slot(0)`](crate::Slot), and so on.
    pub homes: Vec<Home>,
    /// The values that a collector may move, whose [`Root`](crate::Root)s are wanted. This changes
    /// nothing else in the allocation.
    ///
    /// A reference is copied or passed only to and from references of its size, is never undefined,
    /// and is the input of nothing that can be rematerialized. A function that has references has no
    /// bundles, and calls nothing that returns twice.
    pub references: Vec<Value>,
    /// The instructions during which a collector may run, in ascending order. It runs when their early
    /// uses have been read, and before their late uses are.
    pub safepoints: Vec<Inst>,
    /// How it calls and is called.
    pub links: Links,
    /// Which instructions issue together.
    pub bundles: Bundles,
    /// Which instructions must use the same registers.
    pub groups: Vec<Group>,
    classes: Table<Value, Class>,
    blocks: Table<Block, BlockData>,
    params: Vec<Value>,
    insts: Table<Inst, (Instruction, Span)>,
    operands: Vec<Operand>,
    edges: Table<Edge, (Successor, Span)>,
    args: Vec<Value>,
}

impl Function {
    /// Empties the function, keeping its buffers.
    pub fn clear(&mut self) {
        self.name.clear();
        self.reserved = Set::EMPTY;
        self.callee_saved = Set::EMPTY;
        self.saves = Saves::OnEntry;
        self.watched.clear();
        self.homes.clear();
        self.references.clear();
        self.safepoints.clear();
        self.links = Links::default();
        self.bundles.clear();
        self.groups.clear();
        self.classes.clear();
        self.blocks.clear();
        self.params.clear();
        self.insts.clear();
        self.operands.clear();
        self.edges.clear();
        self.args.clear();
    }

    /// Makes room for about so many more blocks, instructions and operands, which saves copying them as
    /// a large function grows.
    pub fn reserve(&mut self, blocks: usize, insts: usize, operands: usize) {
        self.blocks.reserve(blocks);
        self.edges.reserve(blocks + blocks / 2);
        self.insts.reserve(insts);
        self.classes.reserve(insts);
        self.operands.reserve(operands);
    }

    /// Adds a value. Between its uses it may be in any register of `class`, so give the widest class
    /// that can hold it, and narrow it at the operands. A value that is never mentioned is harmless.
    #[inline]
    pub fn add_value(&mut self, class: Class) -> Value {
        self.classes.add(class)
    }

    /// Starts a block. Frequencies are finite, not negative and relative to the entry's. They count
    /// only if every block has one, and are then trusted, so give them if they come from a profile.
    /// Otherwise they are estimated from the edges' weights and the shape of the code.
    #[inline]
    pub fn add_block(&mut self, frequency: Option<f32>) -> Block {
        let at = |len| Span::new(len, len);
        let (params, insts) = (at(self.params.len()), at(self.insts.len()));
        self.blocks.add(BlockData { frequency, params, insts, edges: at(self.edges.len()) })
    }

    /// Adds a parameter to the current block.
    #[inline]
    pub fn add_param(&mut self, value: Value) {
        self.current().params.end += 1;
        self.params.push(value);
    }

    /// Adds an instruction to the current block.
    #[inline]
    pub fn add_inst(
        &mut self,
        instruction: Instruction,
        operands: impl IntoIterator<Item = Operand>,
    ) -> Inst {
        self.current().insts.end += 1;
        let start = self.operands.len();
        self.operands.extend(operands);
        self.insts.add((instruction, Span::new(start, self.operands.len())))
    }

    /// Adds several instructions to the current block, which is quicker than one at a time. Each comes
    /// with the position among `operands` where its own end. Panics if those do not rise to the last.
    #[inline]
    pub fn add_insts(
        &mut self,
        instructions: impl IntoIterator<Item = (Instruction, usize)>,
        operands: impl IntoIterator<Item = Operand>,
    ) {
        let first = self.operands.len();
        self.operands.extend(operands);
        let mut start = first;
        self.insts.extend(instructions.into_iter().map(|(instruction, end)| {
            assert!(start <= first + end, "the ends of operands must rise");
            (instruction, Span::new(core::mem::replace(&mut start, first + end), first + end))
        }));
        assert_eq!(start, self.operands.len(), "the last instruction must end the operands");
        self.current().insts.end = self.insts.len() as u32;
    }

    /// Adds an edge out of the current block, with an argument for each parameter of the successor.
    /// An argument and its parameter have classes of one size, one of which includes the other.
    #[inline]
    pub fn add_edge(&mut self, to: Successor, args: impl IntoIterator<Item = Value>) -> Edge {
        self.current().edges.end += 1;
        let start = self.args.len();
        self.args.extend(args);
        self.edges.add((to, Span::new(start, self.args.len())))
    }

    /// Puts `rename(value)` for every parameter, operand and argument.
    pub fn rename_values(&mut self, rename: impl Fn(Value) -> Value) {
        let operands = self.operands.iter_mut().map(|operand| &mut operand.value);
        operands.chain(&mut self.params).chain(&mut self.args).for_each(|it| *it = rename(*it));
    }

    /// Changes what an instruction destroys.
    pub fn set_clobbers(&mut self, inst: Inst, clobbers: Set) {
        self.insts[inst].0.clobbers = clobbers;
    }

    /// Changes an edge's kind.
    pub fn set_edge_kind(&mut self, edge: Edge, kind: EdgeKind) {
        self.edges[edge].0.kind = kind;
    }

    /// Gives every instruction, in order, what `rewrite` returns and the operands that it appends.
    pub(crate) fn rewrite_insts(
        &mut self,
        mut rewrite: impl FnMut(Inst, &mut Vec<Operand>) -> Instruction,
    ) {
        self.operands.clear();
        for inst in self.insts.ids() {
            let start = self.operands.len();
            let instruction = rewrite(inst, &mut self.operands);
            self.insts[inst] = (instruction, Span::new(start, self.operands.len()));
        }
    }

    pub(crate) fn instruction_mut(&mut self, inst: Inst) -> &mut Instruction {
        &mut self.insts[inst].0
    }

    pub(crate) fn operands_mut(&mut self, inst: Inst) -> &mut [Operand] {
        let range = self.operand_range(inst);
        &mut self.operands[range]
    }

    #[inline]
    fn current(&mut self) -> &mut BlockData {
        self.blocks.last_mut().expect("add a block first")
    }

    /// All values.
    #[inline]
    pub fn values(&self) -> Ids<Value> {
        self.classes.ids()
    }

    /// All blocks.
    #[inline]
    pub fn blocks(&self) -> Ids<Block> {
        self.blocks.ids()
    }

    /// All instructions.
    #[inline]
    pub fn all_insts(&self) -> Ids<Inst> {
        self.insts.ids()
    }

    /// All edges.
    #[inline]
    pub fn all_edges(&self) -> Ids<Edge> {
        self.edges.ids()
    }

    /// The operands of all instructions, in order.
    #[inline]
    pub fn all_operands(&self) -> &[Operand] {
        &self.operands
    }

    #[inline]
    pub(crate) fn all_args(&self) -> &[Value] {
        &self.args
    }

    /// A value's class.
    #[inline]
    pub fn class(&self, value: Value) -> Class {
        self.classes[value]
    }

    /// A block's frequency, as given.
    #[inline]
    pub fn frequency(&self, block: Block) -> Option<f32> {
        self.blocks[block].frequency
    }

    /// A block's parameters.
    #[inline]
    pub fn params(&self, block: Block) -> &[Value] {
        &self.params[self.blocks[block].params.range()]
    }

    /// A block's instructions.
    #[inline]
    pub fn insts(&self, block: Block) -> Ids<Inst> {
        self.blocks[block].insts.ids()
    }

    /// The edges out of a block.
    #[inline]
    pub fn edges(&self, block: Block) -> Ids<Edge> {
        self.blocks[block].edges.ids()
    }

    /// An instruction, apart from its operands.
    #[inline]
    pub fn instruction(&self, inst: Inst) -> &Instruction {
        &self.insts[inst].0
    }

    /// An instruction's operands.
    #[inline]
    pub fn operands(&self, inst: Inst) -> &[Operand] {
        &self.operands[self.operand_range(inst)]
    }

    /// Where an instruction's operands stand in [`all_operands`](Self::all_operands), and their
    /// places in [`Allocation::places`](crate::Allocation::places).
    #[inline]
    pub fn operand_range(&self, inst: Inst) -> Range<usize> {
        self.insts[inst].1.range()
    }

    /// Where an edge leads.
    #[inline]
    pub fn successor(&self, edge: Edge) -> &Successor {
        &self.edges[edge].0
    }

    /// An edge's arguments.
    #[inline]
    pub fn args(&self, edge: Edge) -> &[Value] {
        &self.args[self.edges[edge].1.range()]
    }

    pub(crate) fn block_of(&self, inst: Inst) -> Block {
        Block::new(self.blocks.partition_point(|block| block.insts.end <= inst.0))
    }

    /// Makes instruction `n` the one that was `order[n]`. Each stays in its block, and calls stay where
    /// they are.
    pub(crate) fn reorder(&mut self, order: &[Inst]) {
        let (mut insts, mut operands, mut reach) = (Vec::new(), Vec::new(), Inst(0));
        for (new, &old) in self.insts.ids().zip(order) {
            reach = reach.max(old);
            if insts.is_empty() && reach == new {
                continue;
            }
            // The instructions of a stretch trade places among themselves, and are put back at its end.
            let first = new.index() - insts.len();
            let base = self.operand_range(Inst::new(first)).start;
            let start = base + operands.len();
            operands.extend_from_slice(self.operands(old));
            insts.push((*self.instruction(old), Span::new(start, base + operands.len())));
            if reach == new {
                self.operands[base..base + operands.len()].copy_from_slice(&operands);
                (first..).zip(insts.drain(..)).for_each(|(at, it)| self.insts[Inst::new(at)] = it);
                operands.clear();
            }
        }
    }

    #[inline]
    pub(crate) fn first_inst(&self, block: Block) -> Inst {
        Inst(self.blocks[block].insts.start)
    }

    #[inline]
    pub(crate) fn terminator(&self, block: Block) -> Inst {
        Inst::new(self.blocks[block].insts.end as usize - 1)
    }
}
