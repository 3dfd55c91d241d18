//! The function as the later phases see it: flat arrays in block order, with copies folded away.

use alloc::vec::Vec;

use super::shape::Shape;
use crate::allocation::Form;
use crate::bundles::Slack;
use crate::function::Role;
use crate::ids::{Block, Class, Edge, Id, Ids, Inst, Span, Table, Value, ids};
use crate::target::cells::{Bank, Cells};

ids! {
    /// A value together with all its folded copies. Variables are numbered in order of definition.
    pub(crate) struct Var(u32) = "x";
    /// An instruction that matters to allocation. Steps are numbered in block order.
    pub(crate) struct StepId(u32) = "t";
    /// An operand of a step.
    pub(crate) struct OpId(u32) = "o";
}

/// In place of a next operand: the variable is next needed in another block.
pub(crate) const LIVE_OUT: OpId = OpId(u32::MAX - 1);
/// In place of a next operand: the variable is not needed again.
pub(crate) const DEAD: OpId = OpId(u32::MAX);

#[derive(Clone, Copy)]
pub(crate) struct VarInfo {
    /// The class in which it is moved, spilled and reloaded.
    pub class: Class,
    pub bank: Bank,
    /// The most cells that it takes.
    pub width: u8,
    /// The cost of making it again. Such a variable never has a slot.
    pub remat: Option<u8>,
    pub is_undefined: bool,
    pub block: Block,
    /// The operand that defines it, unless it is a parameter or undefined.
    pub def: Option<OpId>,
    /// The instruction that makes it again.
    pub recipe: Option<Inst>,
    /// Its first use in the block that defines it, or else [`LIVE_OUT`] or [`DEAD`].
    pub first: OpId,
    /// Its last operand in that block, or [`DEAD`] if it has none.
    pub last: OpId,
}

/// Where an operand may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Reg,
    Fixed,
    Foldable,
    Any,
    Stack,
}

#[derive(Clone, Copy)]
pub(crate) struct Op {
    /// The cells that it may take.
    pub allowed: Cells,
    pub var: Var,
    /// The variable's next use in this block, which may be in this very step, or else [`LIVE_OUT`]
    /// or [`DEAD`].
    pub next: OpId,
    pub step: StepId,
    /// The class that names its register.
    pub class: Class,
    pub bank: Bank,
    /// The position in the step of the operand at the other end of a tie.
    pub tie: Option<u16>,
    pub mode: Mode,
    pub role: Role,
    /// The variable is made again just for this use, which therefore does not keep it alive.
    pub fresh: bool,
}

impl Op {
    /// When it acts, on a clock that ticks twice a step.
    #[inline]
    pub fn time(&self) -> u32 {
        self.step.0 * 2 + u32::from(matches!(self.role, Role::LateUse | Role::Def))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub inst: Inst,
    /// All the instruction's operands in their own order, or none if it is deleted.
    pub ops: Span,
    /// Where the first of them stands among the function's.
    pub(super) first_place: u32,
    /// Clobbers or pins take registers away here.
    pub is_barred: bool,
    /// Not only its own clobbers do: pins, or those of an exceptional edge.
    pub is_pinned: bool,
    /// It is a call that clobbers registers.
    pub is_call: bool,
    /// Not barred; up to three early uses and one late definition, all of one cell, and none fixed,
    /// fresh or on the stack.
    pub is_plain: bool,
    /// Some use allows fewer registers than its variable may be in.
    pub is_choosy: bool,
    /// Only a plain step has one.
    pub shape: Shape,
}

impl Step {
    /// Where one of its operands stands among the function's, and in the allocation's places.
    #[inline]
    pub fn place(&self, op: OpId) -> usize {
        (op.0 - self.ops.start + self.first_place) as usize
    }

    /// The uses of a plain step, as its [`Shape`] gives them.
    #[inline]
    pub fn uses(&self) -> [OpId; 3] {
        self.shape.uses.map(|position| OpId(self.ops.start + u32::from(position)))
    }

    /// Visits them. Few steps have a third, so that one is worth a branch.
    #[inline(always)]
    pub fn each_use(&self, mut visit: impl FnMut(OpId)) {
        let [first, second, third] = self.uses();
        visit(first);
        visit(second);
        if third != second {
            visit(third);
        }
    }

    /// The definition of a plain step, as its [`Shape`] gives it.
    #[inline]
    pub fn def(&self) -> OpId {
        OpId(self.ops.start + u32::from(self.shape.def))
    }
}

/// An edge's argument.
#[derive(Clone, Copy)]
pub(crate) struct Arg {
    pub var: Var,
    /// The class of the value that was passed, which may be a wider or narrower copy of `var`.
    pub view: Class,
    /// As [`Op::fresh`].
    pub fresh: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct BlockCode {
    pub steps: Span,
    pub params: Span,
    pub ops: Span,
    /// As [`Code::past_call`].
    pub past_call: OpId,
    /// As [`Code::inherits`].
    pub inherits: bool,
    /// Its terminator is none of its [busy steps](Code::busy_steps).
    pub ends_idly: bool,
}

/// What became of a value.
#[derive(Clone, Copy)]
pub(crate) struct Name {
    pub var: Var,
    pub block: Block,
    /// The first instruction at whose start the value exists.
    pub since: Inst,
}

/// A block that uses a variable from another block; or, with no operands, one that passes an argument.
#[derive(Clone, Copy)]
pub(super) struct Visit {
    pub var: Var,
    pub block: Block,
    pub first: OpId,
    pub last: OpId,
}

#[derive(Default)]
pub(crate) struct Code {
    pub vars: Table<Var, VarInfo>,
    pub steps: Table<StepId, Step>,
    pub ops: Table<OpId, Op>,
    pub names: Table<Value, Option<Name>>,
    /// The form of each instruction so far: folded copies and undefs are deleted.
    pub forms: Vec<Form>,
    /// For each bank, the cells that some variable may be in.
    pub room: Table<Bank, Cells>,
    pub returns_twice: bool,
    /// Some instruction builds a tuple or takes one apart.
    pub has_parts: bool,
    /// The variables whose definitions the host allows to be run again.
    pub recipes: Vec<Var>,
    pub slack: Slack,
    pub(super) blocks: Table<Block, BlockCode>,
    pub(super) params: Vec<Var>,
    pub(super) edges: Table<Edge, Span>,
    pub(super) args: Vec<Arg>,
    /// Those of arguments come last.
    pub(super) visits: Vec<Visit>,
}

impl Code {
    /// A block's steps. The last is its terminator.
    #[inline]
    pub fn steps(&self, block: Block) -> Ids<StepId> {
        self.blocks[block].steps.ids()
    }

    /// A block's steps, without a terminator that has no operands and bars nothing.
    #[inline]
    pub fn busy_steps(&self, block: Block) -> &[Step] {
        let BlockCode { steps, ends_idly, .. } = self.blocks[block];
        &self.steps.as_slice()[steps.start as usize..steps.end as usize - usize::from(ends_idly)]
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> StepId {
        StepId(self.blocks[block].steps.end - 1)
    }

    /// All the operands of a block's steps.
    #[inline]
    pub fn op_span(&self, block: Block) -> Span {
        self.blocks[block].ops
    }

    /// The first operand after a block's first call, or [`DEAD`] if it has no call.
    #[inline]
    pub fn past_call(&self, block: Block) -> OpId {
        self.blocks[block].past_call
    }

    /// Whether a block simply carries on from its only predecessor, so that its edge needs no code.
    #[inline]
    pub fn inherits(&self, block: Block) -> bool {
        self.blocks[block].inherits
    }

    #[inline]
    pub fn ops(&self, step: &Step) -> &[Op] {
        step.ops.of(&self.ops)
    }

    /// A block's parameters, without those that are unused or folded.
    #[inline]
    pub fn params(&self, block: Block) -> &[Var] {
        self.blocks[block].params.of(&self.params)
    }

    /// The arguments for [`params`](Self::params).
    #[inline]
    pub fn args(&self, edge: Edge) -> &[Arg] {
        self.edges[edge].of(&self.args)
    }

    /// The last operand of `step` that names the same variable as `op`. It says what happens next.
    #[inline]
    pub fn last_in_step(&self, step: &Step, mut op: OpId) -> OpId {
        while self.ops[op].next.0 < step.ops.end {
            op = self.ops[op].next;
        }
        op
    }

    /// The operand at a position of `step`.
    #[inline]
    pub fn op_at(step: &Step, position: u16) -> OpId {
        OpId::new(step.ops.start as usize + usize::from(position))
    }

    /// Whether `var` is defined by the terminator of `block`.
    #[inline]
    pub fn ends(&self, block: Block, var: Var) -> bool {
        self.vars[var].def.is_some_and(|def| self.ops[def].step == self.terminator(block))
    }
}
