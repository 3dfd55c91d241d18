//! How much a register is worth to each variable at the head of each block.
//!
//! Next-use distances (Braun and Hack 2009) take the nearest use on any path, so in an interpreter
//! loop every value looks urgent. Here a use counts by the chance of reaching it. The data flow stops
//! after two trips round a loop, so a value that only passes through one has next to no chance.

use crate::analyse::{DEAD, Entry, Facts, OpId, Var};
use crate::ids::{Block, Id, Table};
use crate::recipes::Recipe;
use crate::util::NONE;
use crate::webs::Webs;

/// Added to every distance, which is counted in operands.
pub(super) const NEAR: f32 = 48.0;

#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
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
        let lanes = |need: &Need| [need.chance, need.urgency, need.before_call, need.past_call];
        let (sum, other) = (lanes(self), lanes(other));
        let [chance, urgency, before_call, past_call] =
            core::array::from_fn(|i| sum[i] + chance * other[i]);
        *self = Self { chance, urgency, before_call, past_call };
    }

    /// The need for a variable that a block only passes on, seen from `distance` after its head.
    #[inline]
    pub fn later(self, distance: u32) -> Self {
        let rest = (self.chance - self.urgency * distance as f32).max(self.urgency);
        Self {
            urgency: self.urgency * self.chance / (rest + 1e-30),
            before_call: self.past_call,
            ..self
        }
    }

    /// The same need, seen from `distance` earlier.
    #[inline]
    pub fn earlier(self, distance: u32) -> Self {
        let scale = self.chance / (self.chance + self.urgency * distance as f32 + 1e-30);
        Self { urgency: self.urgency * scale, ..self }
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
        let costs = facts.target.costs();
        self.prices.clear();
        self.prices.extend(code.vars.ids().zip(code.vars.iter()).map(|(var, info)| {
            let stores = flow.frequency(info.block).min(self.defined[webs.of(var)]);
            match info.remat {
                _ if facts.target.class(info.class).uncopyable => {
                    Price { reload: 1e30, store: 0.0, stores }
                }
                Some(cost) => Price { reload: cost.into(), store: 0.0, stores },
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
                (price.reload, price.store) = (recipe.cost.into(), 0.0);
            }
        }
        for (price, shares) in self.prices.iter_mut().zip(code.slack.shares()) {
            price.reload *= if price.store > 0.0 { shares.reload } else { shares.remat };
            price.store *= shares.spill;
        }
        let blocks = flow.order[..flow.reachable].iter().rev().copied();
        self.exit.reset(code.vars.len(), Need::default());
        for block in blocks.clone().filter(|&block| flow.innermost(block).is_some()) {
            self.update(facts, block);
        }
        self.exit.fill(Need::default());
        blocks.for_each(|block| self.update(facts, block));
    }

    #[inline]
    pub fn price(&self, var: Var) -> Price {
        self.prices[var]
    }

    /// The need for `var` at the end of `block`, where `last` is its last operand.
    #[inline]
    pub fn after(&self, facts: &Facts, block: Block, var: Var, last: OpId) -> Need {
        let info = facts.var(var);
        if info.block == block && info.def.is_some() { self.exit[var] } else { self.after[last] }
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
            for (info, need) in
                facts.live.in_block(along.to)[args.len()..].iter().zip(&needs[args.len()..])
            {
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
