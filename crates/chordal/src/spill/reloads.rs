//! Places the reloads of each evicted web at the cheapest cut between its evictions and its uses.
//!
//! The nodes are the seats at joins; a block with one predecessor goes with that. Those on the sink's
//! side stay taken. A reload lands on an edge only where that beats reloading at the uses beyond it,
//! as before a loop or after a rare call, and a seat is given up wherever it leads to no use.

use alloc::vec::Vec;
use core::hint::select_unpredictable as select;
use core::ops::Range;

use super::evict::Trail;
use super::{Gap, Plan, Seat, SeatId};
use crate::analyse::{DEAD, Facts, LIVE_OUT, Mode, OpId, Spot, Var, weight};
use crate::cut::Cut;
use crate::ids::{Block, Edge, Table};
use crate::util::{NONE, PushIf, when};
use crate::webs::Webs;

/// In place of a node: the variable is certainly not in a register, which is the source.
const EVICTED: u32 = NONE;
/// In place of a node: it certainly is, which is the sink.
const HELD: u32 = NONE - 1;

/// How much more a rematerialization on an edge counts for than one at a use. It gains so little by
/// running early that frequencies, which may be guesses, must be clear.
const EAGER_RECIPE: f32 = 1.3;
/// Added to each cost, so that even a free one has a say.
const LEAST: f32 = 1e-6;

/// A taken seat of an evicted web, at a join.
#[derive(Clone, Copy)]
struct Node {
    seat: Seat,
    web: Var,
    block: Block,
    /// Its number within its web.
    number: u32,
    /// The web's previous node.
    previous: u32,
    /// What it costs to keep the seat, on the edges where the variable is certainly evicted.
    keeping: f32,
    /// What it costs to give it up, at the uses that it leads to.
    yielding: f32,
    is_kept: bool,
}

/// Between two nodes of one web, by their numbers there.
#[derive(Clone, Copy)]
struct Arc {
    from: u32,
    to: u32,
    cost: f32,
    /// The web's previous arc.
    previous: u32,
}

/// The graph of one web.
#[derive(Clone, Copy)]
struct Graph {
    len: u32,
    last_node: u32,
    last_arc: u32,
}

#[derive(Default)]
pub(super) struct Reloads {
    cut: Cut,
    graphs: Table<Var, Graph>,
    /// Join by join.
    nodes: Vec<Node>,
    arcs: Vec<Arc>,
    /// The node that decides whether each gap is held.
    deciders: Table<Gap, u32>,
    /// The node that decides each variable at the end of the last block that held it.
    exit: Table<Var, (Block, u32)>,
    /// The taken seats of the evicted webs.
    open: Vec<SeatId>,
    /// Some of those.
    picked: Vec<SeatId>,
}

impl Reloads {
    pub fn run(&mut self, facts: &Facts, webs: &Webs, trail: &Trail, plan: &mut Plan) {
        if plan.seats.is_empty() || !plan.evicted.contains(&true) {
            return;
        }
        self.graphs.reset(facts.code.vars.len(), Graph { len: 0, last_node: NONE, last_arc: NONE });
        self.exit.reset(facts.code.vars.len(), (Block(0), EVICTED));
        self.arcs.clear();
        self.add_nodes(facts, webs, plan);
        self.add_uses(facts, plan);
        let mut start = 0;
        while let Some(&Node { block, .. }) = self.nodes.get(start) {
            let len = self.nodes[start..].iter().take_while(|node| node.block == block).count();
            for &edge in facts.flow.preds(block) {
                self.add_edge(facts, webs, trail, edge, start..start + len);
            }
            start += len;
        }
        self.solve();
        for &id in &self.open {
            let (gap, decider) = (plan.gap(id), self.deciders[plan.gap(id)]);
            let node = self.nodes.get((decider as usize).min(self.nodes.len().wrapping_sub(1)));
            let is_kept = node.is_some_and(|node| node.is_kept);
            plan.kept[OpId(gap.0)] = select(decider < HELD, is_kept, decider == HELD);
        }
    }

    /// Makes the nodes, and finds the one that decides each gap.
    fn add_nodes(&mut self, facts: &Facts, webs: &Webs, plan: &Plan) {
        let kept = &plan.kept.as_slice()[..plan.first_seat as usize + plan.seats.len()];
        self.deciders.clear_for(kept.len());
        self.deciders.extend(kept.iter().map(|&kept| EVICTED - u32::from(kept)));
        let seats = plan.seats.ids().zip(plan.seats.iter()).zip(&kept[plan.first_seat as usize..]);
        self.open.clear();
        self.open.reserve(plan.seats.len());
        self.open.extend_if(
            seats.map(|((id, seat), &is_taken)| (id, is_taken & plan.evicted[webs.of(seat.var)])),
        );
        self.picked.clear();
        self.picked.reserve(self.open.len());
        for &id in &self.open {
            let (gap, from) = (plan.gap(id), plan.seats[id].from);
            self.deciders[gap] = select(from == gap, self.picked.len() as u32, self.deciders[from]);
            self.picked.push_if(id, from == gap);
        }
        self.nodes.clear();
        self.nodes.extend(self.picked.iter().zip(0..).map(|(&id, position)| {
            let seat = plan.seats[id];
            let (web, block) = (webs.of(seat.var), facts.live.entries[seat.entry].block);
            let graph = &mut self.graphs[web];
            let Graph { len: number, last_node: previous, .. } = *graph;
            (graph.len, graph.last_node) = (number + 1, position);
            Node { seat, web, block, number, previous, keeping: 0.0, yielding: 0.0, is_kept: false }
        }));
    }

    /// Counts each use that a node leads to.
    fn add_uses(&mut self, facts: &Facts, plan: &Plan) {
        let entry = |id| &facts.live.entries[plan.seats[id].entry];
        self.picked.clear();
        self.picked.extend_if(
            self.open.iter().map(|&id| {
                (id, (self.deciders[plan.gap(id)] < HELD) & (entry(id).first < LIVE_OUT))
            }),
        );
        for &id in &self.picked {
            let runs = weight(facts.flow.frequency(entry(id).block));
            let node = &mut self.nodes[self.deciders[plan.gap(id)] as usize];
            node.yielding += use_cost(facts, plan, entry(id).first) * runs + LEAST;
        }
    }

    /// Adds what `edge` brings to the nodes of its join.
    fn add_edge(
        &mut self,
        facts: &Facts,
        webs: &Webs,
        trail: &Trail,
        edge: Edge,
        own: Range<usize>,
    ) {
        let (along, args) = (&facts.flow.edges[edge], facts.code.args(edge));
        for &(var, gap) in trail.exit(along.from) {
            self.exit[var] = (along.from, self.deciders[gap]);
        }
        // On a hard edge a reload runs on every exit.
        let every = if along.spot == Spot::Hard { facts.flow.frequency(along.from) } else { 0.0 };
        let store = along.price(f32::from(facts.target.costs().store), facts.target) + LEAST;
        for position in own {
            let Node { seat, web, number, .. } = self.nodes[position];
            let (source, is_carried) = seat.source(args);
            let from = select(self.exit[source].0 == along.from, self.exit[source].1, EVICTED);
            let is_kin = is_carried & (webs.of(source) == web);
            // Of two equal costs, take the later reload.
            let bias = select(facts.var(web).remat.is_some(), EAGER_RECIPE, 1.02);
            let reload = facts.reload_cost(web);
            let cost = (along.price(reload, facts.target) * bias).max(reload * every) + LEAST;
            let node = &mut self.nodes[position];
            // A parameter in memory would have to be stored on this edge.
            node.yielding += when(!is_kin, store);
            node.keeping += when(is_kin & (from == EVICTED), cost);

            let is_arc = is_kin & (from < HELD) & (from as usize != position);
            let from = self.nodes[select(is_arc, from as usize, position)].number;
            let last = &mut self.graphs[web].last_arc;
            let previous = core::mem::replace(last, select(is_arc, self.arcs.len() as u32, *last));
            self.arcs.push_if(Arc { from, to: number, cost, previous }, is_arc);
        }
    }

    fn solve(&mut self) {
        for graph in self.graphs.iter().filter(|graph| graph.len > 0) {
            self.cut.reset(graph.len as usize);
            let mut next = graph.last_node;
            while let Some(node) = self.nodes.get(next as usize) {
                self.cut.set_terminal_arcs(node.number, node.keeping, node.yielding);
                next = node.previous;
            }
            next = graph.last_arc;
            while let Some(&Arc { from, to, cost, previous }) = self.arcs.get(next as usize) {
                self.cut.arc(from, to, cost);
                next = previous;
            }
            self.cut.solve();
            next = graph.last_node;
            while let Some(node) = self.nodes.get_mut(next as usize) {
                node.is_kept = self.cut.is_sink_side(node.number);
                next = node.previous;
            }
        }
    }
}

/// What it costs if the variable is not in a register when `op` needs it.
fn use_cost(facts: &Facts, plan: &Plan, id: OpId) -> f32 {
    let (op, costs) = (&facts.code.ops[id], facts.target.costs());
    let reload = facts.reload_cost(op.var) * facts.code.slack.at_use(id);
    let is_last = op.next == DEAD || !plan.kept[id];
    match op.mode {
        Mode::Any | Mode::Stack if is_last => 0.0,
        Mode::Foldable if is_last && op.tie.is_none() => reload.min(f32::from(costs.folded)),
        _ => reload,
    }
}
