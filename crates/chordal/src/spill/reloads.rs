//! Places the reloads of each evicted web at the cheapest cut between its evictions and its uses.
//!
//! The nodes are the entries that eviction left resident. Those on the sink's side stay so. A reload
//! lands on an edge only where that beats reloading at the uses beyond it, as before a loop or after
//! a rare call, and a register is given up wherever it leads to no use.

use alloc::vec::Vec;

use super::Plan;
use crate::analyse::{DEAD, Entry, Facts, LIVE_OUT, Mode, OpId, Spot, Var, weight};
use crate::cut::Cut;
use crate::ids::{Block, Table};
use crate::util::NONE;
use crate::webs::Webs;

#[derive(Default)]
pub(super) struct Reloads {
    cut: Cut,
    nodes: Vec<Entry>,
    node: Table<Entry, u32>,
    /// The entry of the variable in hand, for each block that has one.
    entry: Table<Block, Entry>,
}

/// Whether a variable is in a register at the end of a block.
enum Exit {
    Held,
    Evicted,
    /// If it is at the head, which is this node.
    Passing(u32),
}

impl Reloads {
    pub fn run(&mut self, facts: &Facts, webs: &Webs, plan: &mut Plan) {
        let mut is_ready = false;
        for web in facts.code.vars.ids() {
            if !plan.evicted[web] {
                continue;
            }
            self.nodes.clear();
            let entries = webs.members(web).flat_map(|var| facts.live.of(var));
            self.nodes.extend(entries.filter(|&&entry| plan.resident[entry]));
            if self.nodes.is_empty() {
                continue;
            }
            if !core::mem::replace(&mut is_ready, true) {
                self.node.reset(facts.live.entries.len(), NONE);
                self.entry.reset(facts.flow.blocks.len(), Entry(0));
            }
            self.place(facts, webs, plan, web);
        }
    }

    fn place(&mut self, facts: &Facts, webs: &Webs, plan: &mut Plan, web: Var) {
        self.nodes.sort_unstable();
        self.cut.reset(self.nodes.len());
        for (node, &entry) in self.nodes.iter().enumerate() {
            self.node[entry] = node as u32;
        }
        for &entry in webs.members(web).flat_map(|var| facts.live.of(var)) {
            self.entry[facts.live.entries[entry].block] = entry;
        }
        let (reload, costs) = (facts.reload_cost(web), facts.target.costs());
        for (node, &entry) in (0..).zip(&self.nodes) {
            let info = &facts.live.entries[entry];
            if info.first < LIVE_OUT {
                let cost = use_cost(facts, plan, info.first);
                self.cut.sink_arc(node, cost * weight(facts.flow.frequency(info.block)));
            }
            for &edge in facts.flow.preds(info.block) {
                let (source, along) = (facts.source(edge, entry), &facts.flow.edges[edge]);
                if source.fresh || webs.of(source.var) != web {
                    // A parameter in memory has to be stored on this edge.
                    let store = if facts.var(source.var).is_undefined { 0 } else { costs.store };
                    self.cut.sink_arc(node, along.price(f32::from(store), facts.target));
                    continue;
                }
                // Of two equal costs, take the later reload. On a hard edge one runs on every exit.
                let mut cost = along.price(reload, facts.target) * 1.02;
                if along.spot == Spot::Hard {
                    cost = cost.max(reload * facts.flow.frequency(along.from));
                }
                match self.exit(facts, plan, source.var, along.from) {
                    Exit::Held => {}
                    Exit::Evicted => self.cut.source_arc(node, cost),
                    Exit::Passing(from) => self.cut.arc(from, node, cost),
                }
            }
        }
        self.cut.solve();
        for (node, &entry) in (0..).zip(&self.nodes) {
            plan.resident[entry] = self.cut.is_sink_side(node);
        }
    }

    #[inline]
    fn exit(&self, facts: &Facts, plan: &Plan, var: Var, block: Block) -> Exit {
        let info = facts.var(var);
        let entry = self.entry[block];
        let last = if info.block == block { info.last } else { facts.live.entries[entry].last };
        match last {
            DEAD if plan.resident[entry] => Exit::Passing(self.node[entry]),
            _ if last != DEAD && plan.kept[last] => Exit::Held,
            _ => Exit::Evicted,
        }
    }
}

/// What it costs if the variable is not in a register when `op` needs it.
fn use_cost(facts: &Facts, plan: &Plan, id: OpId) -> f32 {
    let (op, costs) = (&facts.code.ops[id], facts.target.costs());
    let reload = facts.reload_cost(op.var);
    let is_last = op.next == DEAD || !plan.kept[id];
    match op.mode {
        Mode::Any | Mode::Stack if is_last => 0.0,
        Mode::Foldable if is_last && op.tie.is_none() => reload.min(f32::from(costs.folded)),
        _ => reload,
    }
}
