//! How much a register is worth to each variable at the head of each block.
//!
//! Next-use distances (Braun and Hack 2009) take the nearest use on any path, so in an interpreter
//! loop every value looks urgent. Here a use counts by the chance of reaching it. The data flow stops
//! after two trips round a loop, so a value that only passes through one has next to no chance.

use alloc::vec::Vec;

use crate::analyse::{DEAD, Entry, Facts, LIVE_OUT, Var};
use crate::ids::{Block, Table};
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
}

impl Need {
    #[inline]
    pub fn at(distance: u32, before_call: bool) -> Self {
        let urgency = 1.0 / (distance as f32 + NEAR);
        Self { chance: 1.0, urgency, before_call: f32::from(before_call) }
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
    pub entries: Table<Entry, Need>,
    /// By web: how often its members that are not parameters are defined.
    defined: Table<Var, f32>,
    /// The needs at the end of the block last given to [`load_exit`](Self::load_exit).
    exit: Table<Var, Need>,
    loaded: Vec<Var>,
    /// For each block, the first operand after its first call.
    after_call: Table<Block, u32>,
}

impl Demand {
    pub fn compute(&mut self, facts: &Facts, webs: &Webs) {
        let (code, flow) = (facts.code, facts.flow);
        self.entries.reset(facts.live.entries.len(), Need::default());
        self.exit.reset(code.vars.len(), Need::default());
        self.loaded.clear();
        self.defined.reset(code.vars.len(), 0.0);
        for (var, info) in code.vars.ids().zip(code.vars.iter()).filter(|v| v.1.def.is_some()) {
            self.defined[webs.of(var)] += flow.frequency(info.block);
        }
        self.after_call.reset(flow.blocks.len(), NONE);
        let blocks = flow.order[1..flow.reachable].iter().rev().copied();
        for block in blocks.clone() {
            let mut steps = code.steps(block).map(|step| &code.steps[step]);
            let call = steps.find(|step| step.is_call);
            self.after_call[block] = call.map_or(NONE, |step| step.ops.end);
            self.update(facts, block);
        }
        for block in blocks.filter(|&block| flow.innermost(block).is_some()) {
            self.update(facts, block);
        }
    }

    /// How often `var` would be stored if it had to be in its slot: at most as often as it is
    /// defined, and no more than the rest of its web is.
    #[inline]
    pub fn stores(&self, facts: &Facts, webs: &Webs, var: Var) -> f32 {
        facts.flow.frequency(facts.var(var).block).min(self.defined[webs.of(var)])
    }

    /// The need for `var` at the end of the block that was loaded last.
    #[inline]
    pub fn at_exit(&self, var: Var) -> Need {
        self.exit[var]
    }

    pub fn load_exit(&mut self, facts: &Facts, block: Block) {
        self.loaded.drain(..).for_each(|var| self.exit[var] = Need::default());
        let per_run = 1.0 / facts.flow.frequency(block);
        for edge in facts.flow.succs(block) {
            let taken = facts.flow.edges[edge].frequency * per_run;
            facts.each_carried(edge, |entry, var| {
                let (need, sum) = (self.entries[entry], &mut self.exit[var]);
                sum.chance += taken * need.chance;
                sum.urgency += taken * need.urgency;
                sum.before_call += taken * need.before_call;
                self.loaded.push(var);
            });
        }
    }

    fn update(&mut self, facts: &Facts, block: Block) {
        let (ops, after_call) = (facts.code.op_span(block), self.after_call[block]);
        let mut is_loaded = false;
        for entry in facts.live.span(block).ids::<Entry>() {
            let info = &facts.live.entries[entry];
            self.entries[entry] = match info.first {
                DEAD => continue,
                LIVE_OUT => {
                    if !core::mem::replace(&mut is_loaded, true) {
                        self.load_exit(facts, block);
                    }
                    let need = self.exit[info.var].earlier(ops.end - ops.start + 1);
                    let before_call =
                        if after_call == NONE { need.before_call.min(1.0) } else { 0.0 };
                    Need {
                        chance: need.chance.min(1.0),
                        urgency: need.urgency.min(1.0),
                        before_call,
                    }
                }
                first => Need::at(first.0 - ops.start, first.0 < after_call),
            };
        }
    }
}
