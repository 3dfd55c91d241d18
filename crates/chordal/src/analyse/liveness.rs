//! Liveness, by walking back from uses to definitions with a *batch* of 64 variables at a time.
//!
//! The result is a list of *entries*: one for each parameter of a block and each variable that is
//! live into it. Later phases keep their facts about block boundaries in arrays indexed by entry.
//! A walk enters a block only with news of some variable, so the entries bound the work.

use alloc::vec::Vec;

use super::{Code, DEAD, Flow, LIVE_OUT, OpId, Var};
use crate::error::Fault;
use crate::ids::{Block, Id, Span, Table, ids};
use crate::util::{NONE, PushIf};

ids! {
    /// A variable at the head of a block.
    pub(crate) struct Entry(u32) = "n";
}

#[derive(Clone, Copy)]
pub(crate) struct EntryInfo {
    pub var: Var,
    pub block: Block,
    /// The first use in the block, or else [`LIVE_OUT`], or [`DEAD`] for an idle parameter.
    pub first: OpId,
    /// The last use in the block, or [`DEAD`] if there is none.
    pub last: OpId,
}

const BATCH: usize = u64::BITS as usize;

/// A variable that leaves its block.
#[derive(Clone, Copy)]
struct Global {
    var: Var,
    /// Its entry in the latest block that it is live into, if any.
    latest: Entry,
}

/// What is known of a block. The masks are of the batch in hand.
#[derive(Clone, Copy)]
struct Mark {
    live_in: u64,
    live_out: u64,
    defines: u64,
    /// Its number of live-ins from the batches that are done.
    count: u32,
    /// The start of its list of words.
    word: u32,
    /// Its stretch of `Buffers::preds`.
    preds: Span,
}

/// The variables of one batch that are live into one block.
#[derive(Clone, Copy)]
struct Word {
    mask: u64,
    /// How many they are.
    len: u32,
    batch: u32,
    rank: u32,
    /// The block's word for a later batch.
    next: u32,
}

/// What is kept for each visit.
#[derive(Clone, Copy)]
struct Link {
    /// Another visit of the same batch.
    next: u32,
    /// How far its entry is from the end of its block's entries.
    from_end: u32,
}

#[derive(Default)]
pub(crate) struct Liveness {
    /// For each block, its parameters in order and then its live-ins in ascending order.
    pub entries: Table<Entry, EntryInfo>,
    spans: Table<Block, Span>,
    /// For a live-in, the variable's entry in the last earlier block that it is live into, if any.
    earlier: Table<Entry, Entry>,
    /// In ascending order.
    globals: Vec<Global>,
    /// Each variable's position in `globals`, if it has one.
    numbers: Table<Var, u32>,
    buffers: Buffers,
}

#[derive(Default)]
struct Buffers {
    /// By batch, the last first.
    words: Vec<Word>,
    /// For each batch, the start of its list of visits.
    heads: Vec<u32>,
    links: Vec<Link>,
    /// By rank.
    marks: Vec<Mark>,
    /// The ranks of each block's predecessors.
    preds: Vec<u32>,
    /// A bit for each rank whose predecessors have yet to hear of its live-ins.
    pending: Vec<u64>,
}

impl Liveness {
    /// Also marks the last operand in each block that its variable outlives. Gives up, and says so, once
    /// there are more than `most` live-ins.
    pub(super) fn compute(
        &mut self,
        flow: &Flow,
        code: &mut Code,
        most: usize,
    ) -> Result<bool, Fault> {
        self.find_globals(code);
        self.reset_marks(flow);
        self.buffers.words.clear();
        let mut live_ins = 0;
        for batch in (0..self.buffers.heads.len()).rev() {
            live_ins += self.walk(batch, flow, code);
            if live_ins > most {
                return Ok(false);
            }
            super::limits::live_ins(live_ins)?;
        }
        self.list_entries(flow, code, live_ins);
        let uses = code.visits.iter().take_while(|visit| visit.first != DEAD);
        for (visit, link) in uses.zip(&self.buffers.links) {
            let entry = &mut self.entries[Entry(self.spans[visit.block].end - link.from_end)];
            (entry.first, entry.last) = (visit.first, visit.last);
        }
        Ok(true)
    }

    #[inline]
    pub fn span(&self, block: Block) -> Span {
        self.spans[block]
    }

    #[inline]
    pub fn in_block(&self, block: Block) -> &[EntryInfo] {
        self.spans[block].of(&self.entries)
    }

    /// A variable's entries in the blocks that it is live into, the latest first.
    #[inline]
    pub fn of(&self, var: Var) -> impl Iterator<Item = (Entry, &EntryInfo)> {
        let global = self.globals.get(self.numbers[var] as usize);
        let mut next = global.map_or(Entry(NONE), |global| global.latest);
        core::iter::from_fn(move || {
            let (entry, info) = (next, self.entries.get(next.index())?);
            next = self.earlier[entry];
            Some((entry, info))
        })
    }

    /// The blocks of those.
    pub fn blocks_of(&self, var: Var) -> impl Iterator<Item = Block> {
        self.of(var).map(|(_, info)| info.block)
    }

    /// Frees all but the result.
    pub(super) fn free_buffers(&mut self) {
        self.buffers = Buffers::default();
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

    /// Numbers the variables that have visits, and lists the visits of each batch.
    fn find_globals(&mut self, code: &mut Code) {
        self.numbers.reset(code.vars.len(), NONE);
        code.visits.iter().for_each(|visit| self.numbers[visit.var] = 0);
        self.globals.clear();
        let numbers = code.vars.ids().zip(self.numbers.iter());
        let global = |var| Global { var, latest: Entry(NONE) };
        self.globals.extend_if(numbers.map(|(var, &number)| (global(var), number != NONE)));
        for (number, &Global { var, .. }) in (0..).zip(&self.globals) {
            self.numbers[var] = number;
            let info = &mut code.vars[var];
            info.first = info.first.min(LIVE_OUT);
            if info.last != DEAD {
                code.ops[info.last].next = LIVE_OUT;
            }
        }
        self.buffers.heads.clear();
        self.buffers.heads.resize(self.globals.len().div_ceil(BATCH), NONE);
        self.buffers.links.clear();
        self.buffers.links.extend(code.visits.iter().enumerate().map(|(position, visit)| {
            let head = &mut self.buffers.heads[self.numbers[visit.var] as usize / BATCH];
            Link { next: core::mem::replace(head, position as u32), from_end: 0 }
        }));
    }

    fn reset_marks(&mut self, flow: &Flow) {
        self.buffers.preds.clear();
        let rank = |&edge| flow.blocks[flow.edges[edge].from].rank;
        self.buffers.preds.extend(flow.preds.iter().map(rank));
        self.buffers.marks.clear();
        self.buffers.marks.extend(flow.order.iter().map(|&block| {
            let preds = flow.blocks[block].preds;
            Mark { live_in: 0, live_out: 0, defines: 0, count: 0, word: NONE, preds }
        }));
        self.buffers.pending.resize(flow.order.len().div_ceil(64), 0);
    }

    /// Adds the words of a batch, and returns how many live-ins they have.
    fn walk(&mut self, batch: usize, flow: &Flow, code: &mut Code) -> usize {
        let Self {
            globals,
            numbers,
            buffers: Buffers { words, heads, links, marks, preds, pending },
            ..
        } = self;
        let (marks, pending) = (marks.as_mut_slice(), pending.as_mut_slice());
        let rank_of = |block| flow.blocks[block].rank as usize;
        let members = &globals[batch * BATCH..globals.len().min((batch + 1) * BATCH)];
        let homes = members.iter().map(|global| rank_of(code.vars[global.var].block));
        homes.clone().enumerate().for_each(|(position, home)| marks[home].defines |= 1 << position);

        let (mut position, mut top) = (heads[batch] as usize, 0);
        while let Some(visit) = code.visits.get(position) {
            let (rank, bit) = (rank_of(visit.block), bit(numbers[visit.var]));
            marks[rank].live_out |= if visit.first == DEAD { bit } else { 0 };
            pending[rank / 64] |= u64::from(marks[rank].admit(bit)) << (rank % 64);
            (position, top) = (links[position].next as usize, top.max(rank / 64));
        }

        // The latest block goes first, so only a back edge makes the walk come to a block again.
        let (start, bottom) = (words.len(), rank_of(code.vars[members[0].var].block) / 64);
        while let Some(index) = (bottom..top + 1).rfind(|&index| pending[index] != 0) {
            let rank = index * 64 + pending[index].ilog2() as usize;
            pending[index] ^= 1 << (rank % 64);
            top = index;
            let mark = &mut marks[rank];
            if !(start..words.len()).contains(&(mark.word as usize)) {
                let next = core::mem::replace(&mut mark.word, words.len() as u32);
                words.push(Word { mask: 0, len: 0, batch: batch as u32, rank: rank as u32, next });
            }
            let mask = mark.live_in;
            for pred in preds[mark.preds.range()].iter().map(|&pred| pred as usize) {
                marks[pred].live_out |= mask;
                pending[pred / 64] |= u64::from(marks[pred].admit(mask)) << (pred % 64);
                top = top.max(pred / 64);
            }
        }

        position = heads[batch] as usize;
        while let Some(visit) = code.visits.get(position) {
            let (mark, number) = (&marks[rank_of(visit.block)], numbers[visit.var]);
            links[position].from_end = mark.count + (mark.live_in >> (number % 64)).count_ones();
            if let Some(op) = code.ops.get_mut(visit.last.index()) {
                op.next = if mark.live_out & bit(number) != 0 { LIVE_OUT } else { DEAD };
            }
            position = links[position].next as usize;
        }
        let mut live_ins = 0;
        for word in &mut words[start..] {
            let mark = &mut marks[word.rank as usize];
            (word.mask, mark.live_out) = (core::mem::take(&mut mark.live_in), 0);
            word.len = word.mask.count_ones();
            mark.count += word.len;
            live_ins += word.len as usize;
        }
        homes.for_each(|home| (marks[home].defines, marks[home].live_out) = (0, 0));
        live_ins
    }

    /// Lists all entries, the live-ins as if their blocks had no use for them.
    fn list_entries(&mut self, flow: &Flow, code: &Code, live_ins: usize) {
        self.spans.reset(flow.blocks.len(), Span::default());
        self.entries.clear_for(live_ins + code.params.len());
        self.earlier.reset(live_ins + code.params.len(), Entry(NONE));
        for (&block, mark) in flow.order.iter().zip(&self.buffers.marks) {
            let (start, mut next) = (self.entries.len(), mark.word);
            for &var in code.params(block) {
                let (first, last) = (code.vars[var].first, code.vars[var].last);
                self.entries.push(EntryInfo { var, block, first, last });
            }
            while let Some(word) = self.buffers.words.get(next as usize) {
                let (members, mut mask) =
                    (&mut self.globals[word.batch as usize * BATCH..], word.mask);
                let entries = self.entries.len()..self.entries.len() + word.len as usize;
                let earlier = &mut self.earlier.as_mut_slice()[entries.clone()];
                self.entries.extend(entries.zip(earlier).map(move |(entry, earlier)| {
                    let global = &mut members[mask.trailing_zeros() as usize];
                    *earlier = core::mem::replace(&mut global.latest, Entry::new(entry));
                    mask &= mask - 1;
                    EntryInfo { var: global.var, block, first: LIVE_OUT, last: DEAD }
                }));
                next = word.next;
            }
            self.spans[block] = Span::new(start, self.entries.len());
        }
    }
}

impl Mark {
    /// Makes those of `needed` that the block does not define live into it, and tells if that is news.
    #[inline]
    fn admit(&mut self, needed: u64) -> bool {
        let news = needed & !self.defines & !self.live_in;
        self.live_in |= news;
        news != 0
    }
}

/// A global's bit in the masks of its batch.
#[inline]
fn bit(number: u32) -> u64 {
    1 << (number % u64::BITS)
}
