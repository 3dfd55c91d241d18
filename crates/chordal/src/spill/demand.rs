//! How much a register is worth to each variable at the end of each block.
//!
//! Next-use distances (Braun and Hack 2009) take the nearest use on any path, so in an interpreter
//! loop every value looks urgent. Here a use counts by the chance of reaching it. The data flow stops
//! after two trips round a loop, so a value that only passes through one has next to no chance.

use core::hint::select_unpredictable as select;

use crate::analyse::{Entry, EntryInfo, Facts, OpId, Var};
use crate::ids::{Block, Id, Table, ids};
use crate::recipes::Recipe;
use crate::util::when;
use crate::webs::Webs;

/// Added to every distance, which is counted in operands.
const NEAR: f32 = 48.0;

ids! {
    /// A variable at the end of a block: one of its entries, or else one that it defines.
    pub(super) struct NeedId(u32) = "need";
}

impl NeedId {
    #[inline]
    pub fn of_entry(entry: Entry) -> Self {
        Self(entry.0)
    }

    #[inline]
    pub fn of_def(facts: &Facts, var: Var) -> Self {
        Self::new(facts.live.entries.len() + var.index())
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Need {
    /// The chance of a use.
    pub chance: f32,
    /// The sum over paths of their chance divided by their distance to the use.
    pub urgency: f32,
    /// The chance of a use before the next call.
    pub before_call: f32,
}

impl Need {
    /// At a use.
    const NOW: Need = Need { chance: 1.0, urgency: 1.0 / NEAR, before_call: 1.0 };

    /// The need at operand `here` for a variable whose next use in the block is `next`, if that comes
    /// before `end`; otherwise the need is `later` from there on.
    #[inline]
    pub fn at(here: u32, next: OpId, end: u32, later: &Need) -> Self {
        let Need { chance, urgency, before_call } = *select(next.0 < end, &Self::NOW, later);
        let distance = (next.0.min(end) - here) as i32 as f32;
        Self {
            chance,
            urgency: urgency * chance / (chance + urgency * distance + 1e-30),
            before_call,
        }
    }
}

/// What it takes to see a need at the end of a block from its head.
pub(super) struct Head {
    start: u32,
    end: u32,
    past_call: OpId,
}

impl Head {
    #[inline]
    pub fn of(facts: &Facts, block: Block) -> Self {
        let ops = facts.code.op_span(block);
        // A block takes some time even if it has no operands.
        Self { start: ops.start, end: ops.end + 1, past_call: facts.code.past_call(block) }
    }

    #[inline]
    pub fn need(&self, entry: &EntryInfo, at_end: &Need) -> Need {
        let need = Need::at(self.start, entry.first, self.end, at_end);
        Need { before_call: when(entry.first < self.past_call, need.before_call), ..need }
    }
}

/// What it costs to evict a variable.
#[derive(Clone, Copy)]
pub(super) struct Price {
    pub reload: f32,
    pub store: f32,
    /// How often it would be stored: at most as often as it is defined, and no more than the rest of
    /// its web is.
    pub stores: f32,
}

#[derive(Default)]
pub(super) struct Demand {
    prices: Table<Var, Price>,
    /// At the ends of blocks. While they are worked out, those of the block in hand are gathered
    /// by variable, and the needs of a block's own definitions stay behind there.
    needs: Table<NeedId, Need>,
    /// By web: how often its members that are not parameters are defined.
    defined: Table<Var, f32>,
}

impl Demand {
    pub fn compute(&mut self, facts: &Facts, webs: &Webs) {
        let (code, flow) = (facts.code, facts.flow);
        self.needs.reset(facts.live.entries.len() + code.vars.len(), Need::default());
        self.defined.reset(code.vars.len(), 0.0);
        for (var, info) in code.vars.ids().zip(code.vars.iter()) {
            self.defined[webs.of(var)] += when(info.def.is_some(), flow.frequency(info.block));
        }
        let costs = facts.target.costs();
        // Nothing waits for memory, so what is cheaper to make than to load is cheaper still to evict.
        let remade =
            |cost: u8| f32::from(cost) * (f32::from(cost) / f32::from(costs.load)).min(1.0);
        self.prices.clear();
        self.prices.extend(code.vars.ids().zip(code.vars.iter()).map(|(var, info)| {
            let stores = flow.frequency(info.block).min(self.defined[webs.of(var)]);
            match info.remat {
                _ if facts.target.class(info.class).uncopyable => {
                    Price { reload: 1e30, store: 0.0, stores }
                }
                Some(cost) => Price { reload: remade(cost), store: 0.0, stores },
                None => Price { reload: costs.load.into(), store: costs.store.into(), stores },
            }
        }));
        for &var in &code.recipes {
            let price = &mut self.prices[var];
            // Constants and uncopyable variables have no store to be spared.
            if price.store > 0.0
                && let Some(recipe) =
                    Recipe::of(facts, webs, var).filter(|recipe| recipe.is_outlived(facts))
            {
                (price.reload, price.store) = (remade(recipe.cost), 0.0);
            }
        }
        for (price, shares) in self.prices.iter_mut().zip(code.slack.shares()) {
            price.reload *= if price.store > 0.0 { shares.reload } else { shares.remat };
            price.store *= shares.spill;
        }
        let blocks = flow.order[..flow.reachable].iter().rev().copied();
        for block in blocks.clone().filter(|&block| flow.innermost(block).is_some()) {
            self.update(facts, block);
        }
        self.needs.as_mut_slice()[facts.live.entries.len()..].fill(Need::default());
        blocks.for_each(|block| self.update(facts, block));
    }

    #[inline]
    pub fn price(&self, var: Var) -> Price {
        self.prices[var]
    }

    #[inline]
    pub fn need(&self, id: NeedId) -> &Need {
        &self.needs[id]
    }

    /// The need for an entry's variable at the end of its block.
    #[inline]
    pub fn end(&self, entry: Entry) -> &Need {
        self.need(NeedId::of_entry(entry))
    }

    fn update(&mut self, facts: &Facts, block: Block) {
        let (ends, exit) = self.needs.split_at_mut(facts.live.entries.len());
        let per_run = 1.0 / facts.flow.frequency(block);
        for edge in facts.flow.succs(block) {
            let (along, args) = (&facts.flow.edges[edge], facts.code.args(edge));
            let (taken, head) = (along.frequency * per_run, Head::of(facts, along.to));
            let mut add = |var: Var, taken: f32, entry, at_end| {
                let (sum, need) = (&mut exit[var.index()], head.need(entry, at_end));
                sum.chance += taken * need.chance;
                sum.urgency += taken * need.urgency;
                sum.before_call += taken * need.before_call;
            };
            let (entries, needs) =
                (facts.live.in_block(along.to), &ends[facts.live.span(along.to).range()]);
            for (arg, (entry, at_end)) in args.iter().zip(entries.iter().zip(needs)) {
                add(arg.var, when(!arg.fresh, taken), entry, at_end);
            }
            for (entry, at_end) in entries[args.len()..].iter().zip(&needs[args.len()..]) {
                add(entry.var, taken, entry, at_end);
            }
        }
        let own = &mut ends[facts.live.span(block).range()];
        // Blocks come last to first, and memory is fetched ahead only if their entries do too.
        for (entry, at_end) in facts.live.in_block(block).iter().zip(own).rev() {
            *at_end = core::mem::take(&mut exit[entry.var.index()]);
        }
    }
}
