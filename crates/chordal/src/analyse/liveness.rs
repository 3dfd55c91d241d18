//! Liveness, a variable at a time, by walking back from its uses to its definition.
//!
//! The result is a list of *entries*: one for each parameter of a block and each variable that is
//! live into it. Later phases keep their facts about block boundaries in arrays indexed by entry.
//! The work is proportional to the number of entries, with no iteration to a fixed point.

use alloc::vec::Vec;

use super::code::Visit;
use super::{Code, DEAD, Flow, LIVE_OUT, OpId, Var};
use crate::ids::{Block, Id, Span, Table, ids};
use crate::util::NONE;

ids! {
    /// A variable at the head of a block.
    pub(crate) struct Entry(u32) = "n";
}

#[derive(Clone, Copy, Default)]
pub(crate) struct EntryInfo {
    pub var: Var,
    pub block: Block,
    /// The first use in the block, or else [`LIVE_OUT`], or [`DEAD`] for an idle parameter.
    pub first: OpId,
    /// The last use in the block, or [`DEAD`] if there is none.
    pub last: OpId,
}

/// What the walk for the variable in hand knows of a block.
#[derive(Clone, Copy)]
struct Mark {
    /// The last variables found live into it and out of it.
    live_in: Var,
    live_out: Var,
    /// Its number of live-ins, and later the position of the next.
    count: u32,
    /// Its stretch of `Liveness::preds`.
    preds: Span,
}

#[derive(Default)]
pub(crate) struct Liveness {
    /// For each block, its parameters in order and then its live-ins in ascending order.
    pub entries: Table<Entry, EntryInfo>,
    spans: Table<Block, Span>,
    /// For each variable in turn the blocks that it is live into, first those that use it.
    blocks: Vec<Block>,
    /// The variables that leave their block, with their stretches of `blocks`.
    globals: Vec<(Var, Span)>,
    marks: Table<Block, Mark>,
    preds: Vec<Block>,
    /// For each variable the start of a list in `reasons`, whose items also hold the next position.
    heads: Table<Var, u32>,
    reasons: Vec<(Visit, u32)>,
}

impl Liveness {
    /// Also marks the last operand in each block that its variable outlives.
    pub(super) fn compute(&mut self, flow: &Flow, code: &mut Code) {
        self.gather_reasons(flow, code);
        self.blocks.clear();
        self.globals.clear();
        self.marks.clear();
        self.preds.clear();
        for block in flow.blocks.ids() {
            let start = self.preds.len();
            self.preds.extend(flow.preds(block).iter().map(|&edge| flow.edges[edge].from));
            let preds = Span::new(start, self.preds.len());
            self.marks.push(Mark { live_in: Var(NONE), live_out: Var(NONE), count: 0, preds });
        }
        for var in code.vars.ids() {
            if self.heads[var] != NONE {
                self.explore(var, code);
            }
        }
        self.group_by_block(flow, code);
    }

    #[inline]
    pub fn span(&self, block: Block) -> Span {
        self.spans[block]
    }

    #[inline]
    pub fn in_block(&self, block: Block) -> &[EntryInfo] {
        &self.entries.as_slice()[self.spans[block].range()]
    }

    /// The blocks that a variable is live into.
    pub fn blocks_of(&self, var: Var) -> &[Block] {
        let position = self.globals.binary_search_by_key(&var, |global| global.0);
        position.map_or(&[], |position| &self.blocks[self.globals[position].1.range()])
    }

    /// The entry of a variable that is live into `block`, or is one of its parameters.
    #[inline]
    pub fn entry(&self, code: &Code, block: Block, var: Var) -> Option<Entry> {
        if code.vars[var].block != block {
            return self.find(code, block, var);
        }
        code.params(block)
            .binary_search(&var)
            .ok()
            .map(|at| Entry(self.spans[block].start + at as u32))
    }

    /// The entry of a variable that is live into `block`.
    #[inline]
    pub fn find(&self, code: &Code, block: Block, var: Var) -> Option<Entry> {
        let params = code.params(block).len();
        let position = self.in_block(block)[params..].binary_search_by_key(&var, |entry| entry.var);
        Some(Entry(self.spans[block].start + (params + position.ok()?) as u32))
    }

    /// Lists each variable's uses outside its own block. An argument is one with no operands.
    fn gather_reasons(&mut self, flow: &Flow, code: &Code) {
        self.heads.reset(code.vars.len(), NONE);
        self.reasons.clear();
        let mut add = |visit: Visit| {
            let next = core::mem::replace(&mut self.heads[visit.var], self.reasons.len() as u32);
            self.reasons.push((visit, next));
        };
        for (edge, along) in flow.edges.ids().zip(flow.edges.iter()) {
            for arg in code.args(edge).iter().filter(|arg| !arg.fresh) {
                add(Visit { var: arg.var, block: along.from, first: DEAD, last: DEAD });
            }
        }
        // Added last, the true uses come first in each list.
        code.visits.iter().copied().for_each(add);
    }

    fn reasons(reasons: &[(Visit, u32)], head: u32) -> impl Iterator<Item = &Visit> {
        let items =
            core::iter::successors(reasons.get(head as usize), |item| reasons.get(item.1 as usize));
        items.map(|item| &item.0)
    }

    fn explore(&mut self, var: Var, code: &mut Code) {
        let (marks, blocks) = (self.marks.as_mut_slice(), &mut self.blocks);
        let (start, home) = (blocks.len(), code.vars[var].block);
        let reasons = || Self::reasons(&self.reasons, self.heads[var]);
        marks[home.index()].live_in = var;
        for visit in reasons() {
            let mark = &mut marks[visit.block.index()];
            if visit.first == DEAD {
                mark.live_out = var;
            }
            if core::mem::replace(&mut mark.live_in, var) != var {
                blocks.push(visit.block);
            }
        }
        let mut done = start;
        while let Some(&block) = blocks.get(done) {
            done += 1;
            marks[block.index()].count += 1;
            for &pred in &self.preds[marks[block.index()].preds.range()] {
                let mark = &mut marks[pred.index()];
                mark.live_out = var;
                if core::mem::replace(&mut mark.live_in, var) != var {
                    blocks.push(pred);
                }
            }
        }
        self.globals.push((var, Span::new(start, done)));
        for visit in reasons().take_while(|visit| visit.first != DEAD) {
            if marks[visit.block.index()].live_out == var {
                code.ops[visit.last].next = LIVE_OUT;
            }
        }
        let info = &mut code.vars[var];
        info.first = info.first.min(LIVE_OUT);
        if info.last != DEAD {
            code.ops[info.last].next = LIVE_OUT;
        }
    }

    fn group_by_block(&mut self, flow: &Flow, code: &Code) {
        self.spans.reset(flow.blocks.len(), Span::default());
        // Every entry is written, so old ones need no clearing.
        self.entries.resize(self.blocks.len() + code.params.len(), EntryInfo::default());
        let (entries, marks) = (self.entries.as_mut_slice(), self.marks.as_mut_slice());
        let mut total = 0;
        for &block in &flow.order {
            let start = total;
            for &var in code.params(block) {
                let (first, last) = (code.vars[var].first, code.vars[var].last);
                entries[total as usize] = EntryInfo { var, block, first, last };
                total += 1;
            }
            total += core::mem::replace(&mut marks[block.index()].count, total);
            self.spans[block] = Span { start, end: total };
        }
        let mut add = |entry: EntryInfo| {
            let next = &mut marks[entry.block.index()].count;
            entries[core::mem::replace(next, *next + 1) as usize] = entry;
        };
        for &(var, span) in &self.globals {
            let mut used = 0;
            let visits = Self::reasons(&self.reasons, self.heads[var]);
            for &Visit { block, first, last, .. } in visits.take_while(|visit| visit.first != DEAD)
            {
                add(EntryInfo { var, block, first, last });
                used += 1;
            }
            for &block in &self.blocks[span.range()][used..] {
                add(EntryInfo { var, block, first: LIVE_OUT, last: DEAD });
            }
        }
    }
}
