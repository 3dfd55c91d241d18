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

#[derive(Default)]
pub(crate) struct Liveness {
    /// For each block, its parameters in order and then its live-ins in ascending order.
    pub entries: Table<Entry, EntryInfo>,
    spans: Table<Block, Span>,
    /// The entries again, by variable.
    by_var: Vec<Entry>,
    var_starts: Vec<u32>,
    found: Vec<EntryInfo>,
    /// For each block, its latest position in `found`.
    latest: Table<Block, u32>,
    /// For each variable the start of a list in `reasons`, whose items also hold the next position.
    heads: Table<Var, u32>,
    reasons: Vec<(Visit, u32)>,
    /// Blocks that the current variable is live out of.
    pending: Vec<Block>,
}

impl Liveness {
    /// Also marks the last operand in each block that its variable outlives.
    pub(super) fn compute(&mut self, flow: &Flow, code: &mut Code) {
        self.gather_reasons(flow, code);
        self.found.clear();
        self.var_starts.clear();
        self.latest.reset(flow.blocks.len(), NONE);
        self.spans.reset(flow.blocks.len(), Span::default());
        let mut params = 0;
        for var in code.vars.ids() {
            let start = self.found.len();
            self.var_starts.push(start as u32);
            if self.heads[var] != NONE {
                self.explore(var, flow, code);
            }
            if code.params.get(params) == Some(&var) {
                params += 1;
                let info = &code.vars[var];
                let (block, first, last) = (info.block, info.first, info.last);
                self.found.push(EntryInfo { var, block, first, last });
            }
        }
        self.var_starts.push(self.found.len() as u32);
        self.group_by_block(flow, code);
    }

    #[inline]
    pub fn span(&self, block: Block) -> Span {
        self.spans[block]
    }

    /// All the entries of a variable, its own as a parameter included.
    #[inline]
    pub fn of(&self, var: Var) -> &[Entry] {
        &self.by_var
            [self.var_starts[var.index()] as usize..self.var_starts[var.index() + 1] as usize]
    }

    /// The entry of a variable that is live into `block`, or is one of its parameters.
    pub fn entry(&self, code: &Code, block: Block, var: Var) -> Option<Entry> {
        match &code.vars[var] {
            info if info.block != block => self.find(code, block, var),
            info if info.def.is_some() => None,
            _ => self.of(var).last().copied(),
        }
    }

    /// The entry of a variable that is live into `block`.
    pub fn find(&self, code: &Code, block: Block, var: Var) -> Option<Entry> {
        let span = self.spans[block].range();
        let start = span.start + code.params(block).len();
        let live_ins = &self.entries.as_slice()[start..span.end];
        let position = live_ins.binary_search_by_key(&var, |entry| entry.var).ok()?;
        Some(Entry::new(start + position))
    }

    /// Lists each variable's uses outside its own block. An argument is one with no operands.
    fn gather_reasons(&mut self, flow: &Flow, code: &Code) {
        self.heads.reset(code.vars.len(), NONE);
        self.reasons.clear();
        let mut add = |visit: Visit| {
            let next = core::mem::replace(&mut self.heads[visit.var], self.reasons.len() as u32);
            self.reasons.push((visit, next));
        };
        code.visits.iter().copied().for_each(&mut add);
        for edge in flow.edges.ids() {
            for arg in code.args(edge).iter().filter(|arg| !arg.fresh) {
                add(Visit { var: arg.var, block: flow.edges[edge].from, first: DEAD, last: DEAD });
            }
        }
    }

    fn explore(&mut self, var: Var, flow: &Flow, code: &mut Code) {
        let start = self.found.len();
        let mut next = self.heads[var];
        while let Some(&(Visit { block, first, last, .. }, after)) = self.reasons.get(next as usize)
        {
            next = after;
            if first == DEAD {
                self.pending.push(block);
            } else {
                self.enter(flow, EntryInfo { var, block, first, last });
            }
        }
        let home = code.vars[var].block;
        while let Some(block) = self.pending.pop() {
            let last = if block == home {
                let info = &mut code.vars[var];
                info.first = info.first.min(LIVE_OUT);
                info.last
            } else if (start..self.found.len()).contains(&(self.latest[block] as usize)) {
                self.found[self.latest[block] as usize].last
            } else {
                self.enter(flow, EntryInfo { var, block, first: LIVE_OUT, last: DEAD });
                continue;
            };
            if last != DEAD {
                code.ops[last].next = LIVE_OUT;
            }
        }
    }

    #[inline]
    fn enter(&mut self, flow: &Flow, entry: EntryInfo) {
        self.latest[entry.block] = self.found.len() as u32;
        self.spans[entry.block].end += 1;
        self.found.push(entry);
        self.pending.extend(flow.preds(entry.block).iter().map(|&edge| flow.edges[edge].from));
    }

    fn group_by_block(&mut self, flow: &Flow, code: &Code) {
        // `latest` becomes the next free position for each block's parameters.
        let mut total = 0;
        for &block in &flow.order {
            let (params, live_ins) = (code.params(block).len() as u32, self.spans[block].end);
            self.latest[block] = total;
            self.spans[block] = Span { start: total, end: total + params };
            total += params + live_ins;
        }
        self.entries.reset(total as usize, EntryInfo::default());
        self.by_var.clear();
        self.by_var.extend(self.found.iter().map(|info| {
            let is_param = code.vars[info.var].block == info.block;
            let next = if is_param {
                &mut self.latest[info.block]
            } else {
                &mut self.spans[info.block].end
            };
            let entry = Entry(core::mem::replace(next, *next + 1));
            self.entries[entry] = *info;
            entry
        }));
    }
}
