//! How much a register is worth to each variable at the head of each block.
//!
//! Next-use distances (Braun and Hack 2009) take the nearest use on any path, so in an interpreter
//! loop every value looks urgent. Here a use counts by the chance of reaching it. The data flow stops
//! after two trips round a loop, so a value that only passes through one has next to no chance.

use crate::analyse::{DEAD, Entry, Facts, OpId, Var};
use crate::ids::{Block, Id, Table};
use crate::util::NONE;
use crate::webs::Webs;

/// Added to every distance, which is counted in operands.
pub(super) const NEAR: f32 = 6.0;

#[derive(Clone, Copy, Default)]
pub(super) struct Need {
    /// The chance of a use.
    pub chance: f32,
    /// The sum over paths of their chance divided by their distance to the use.
    pub urgency: f32,
    /// The chance of a use before the next call.
    pub before_call: f32,
    /// At the head of a block that only passes the variable on: `before_call` at its end.
    past_call: f32,
}

impl Need {
    #[inline]
    pub fn at(distance: u32, before_call: bool) -> Self {
        let urgency = 1.0 / (distance as f32 + NEAR);
        Self { chance: 1.0, urgency, before_call: f32::from(before_call), past_call: 0.0 }
    }

    #[inline]
    fn add(&mut self, chance: f32, other: &Need) {
        self.chance += chance * other.chance;
        self.urgency += chance * other.urgency;
        self.before_call += chance * other.before_call;
        // Unused in a sum, but with it the four additions are one instruction.
        self.past_call += chance * other.past_call;
    }

    /// The same need, seen from `distance` earlier.
    #[inline]
    pub fn earlier(self, distance: u32) -> Self {
        let scale = self.chance / (self.chance + self.urgency * distance as f32 + 1e-30);
        Self { urgency: self.urgency * scale, ..self }
    }
}

#[derive(Default)]
pub(super) struct Demand {
    /// At the head of the block.
    pub heads: Table<Entry, Need>,
    /// For an operand that is the last in its block, at the end of that block.
    after: Table<OpId, Need>,
    /// By web: how often its members that are not parameters are defined.
    defined: Table<Var, f32>,
    /// The needs at the end of the block in hand. Those of a block's own definitions stay behind.
    exit: Table<Var, Need>,
}

impl Demand {
    pub fn compute(&mut self, facts: &Facts, webs: &Webs) {
        let (code, flow) = (facts.code, facts.flow);
        self.heads.reset(facts.live.entries.len(), Need::default());
        // Every need that is read is written first, so old ones need no clearing.
        let len = code.ops.len().max(self.after.len());
        self.after.resize(len, Need::default());
        self.defined.reset(code.vars.len(), 0.0);
        for (var, info) in code.vars.ids().zip(code.vars.iter()).filter(|v| v.1.def.is_some()) {
            self.defined[webs.of(var)] += flow.frequency(info.block);
        }
        let blocks = flow.order[..flow.reachable].iter().rev().copied();
        self.exit.reset(code.vars.len(), Need::default());
        for block in blocks.clone().filter(|&block| flow.innermost(block).is_some()) {
            self.update(facts, block);
        }
        self.exit.fill(Need::default());
        blocks.for_each(|block| self.update(facts, block));
    }

    /// How often `var` would be stored if it had to be in its slot: at most as often as it is
    /// defined, and no more than the rest of its web is.
    #[inline]
    pub fn stores(&self, facts: &Facts, webs: &Webs, var: Var) -> f32 {
        facts.flow.frequency(facts.var(var).block).min(self.defined[webs.of(var)])
    }

    /// The need for `var` at the end of `block`, where `last` is its last operand.
    #[inline]
    pub fn after(&self, facts: &Facts, block: Block, var: Var, last: OpId) -> Need {
        let info = facts.var(var);
        if info.block == block && info.def.is_some() { self.exit[var] } else { self.after[last] }
    }

    /// The need at the end of `block` for an entry that only passes through it.
    #[inline]
    pub fn passing(&self, entry: Entry, facts: &Facts, block: Block) -> Need {
        let (head, ops) = (self.heads[entry], facts.code.op_span(block));
        let remaining = head.chance - head.urgency * (ops.end - ops.start + 1) as f32;
        Need {
            urgency: head.urgency * head.chance / remaining.max(head.urgency + 1e-30),
            before_call: head.past_call,
            ..head
        }
    }

    fn update(&mut self, facts: &Facts, block: Block) {
        let (heads, exit) = (self.heads.as_mut_slice(), self.exit.as_mut_slice());
        let per_run = 1.0 / facts.flow.frequency(block);
        for edge in facts.flow.succs(block) {
            let (along, args) = (&facts.flow.edges[edge], facts.code.args(edge));
            let (taken, needs) =
                (along.frequency * per_run, &heads[facts.live.span(along.to).range()]);
            for (arg, need) in args.iter().zip(needs).filter(|(arg, _)| !arg.fresh) {
                exit[arg.var.index()].add(taken, need);
            }
            for (info, need) in facts.live.in_block(along.to).iter().zip(needs).skip(args.len()) {
                exit[info.var.index()].add(taken, need);
            }
        }
        let (ops, call) = (facts.code.op_span(block), facts.code.first_call(block));
        let after_call = call.map_or(NONE, |call| facts.code.steps[call].ops.end);
        let (length, passes) = (ops.end - ops.start + 1, f32::from(call.is_none()));
        for (info, head) in
            facts.live.in_block(block).iter().zip(&mut heads[facts.live.span(block).range()])
        {
            let need = core::mem::take(&mut exit[info.var.index()]);
            if info.last == DEAD {
                *head = Need {
                    before_call: need.before_call * passes,
                    past_call: need.before_call,
                    ..need.earlier(length)
                };
            } else {
                self.after[info.last] = need;
                *head = Need::at(info.first.0 - ops.start, info.first.0 < after_call);
            }
        }
    }
}
