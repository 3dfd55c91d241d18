//! Places the reloads of each evicted web at the cheapest cut between its evictions and its uses.
//!
//! The nodes are the seats at joins; a block with one predecessor goes with that. Those on the sink's
//! side stay taken. A reload lands on an edge only where that beats reloading at the uses beyond it,
//! as before a loop or after a rare call, and a seat is given up wherever it leads to no use.

use alloc::vec::Vec;
use core::hint::select_unpredictable as select;

use super::evict::Trail;
use super::{Gap, Plan, SeatId};
use crate::analyse::{DEAD, Facts, LIVE_OUT, Mode, OpId, Spot, Var, weight};
use crate::cut::Cut;
use crate::ids::{Block, Edge, Table};
use crate::util::{NONE, PushIf};
use crate::webs::Webs;

/// In place of a node: the variable is certainly not in a register, which is the source.
const EVICTED: u32 = NONE;
/// In place of a node: it certainly is, which is the sink.
const HELD: u32 = NONE - 1;

/// How much more a rematerialization on an edge counts for than one at a use. It gains so little by
/// running early that frequencies, which may be guesses, must be clear.
const EAGER_RECIPE: f32 = 1.3;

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
    nodes: u32,
    last_arc: u32,
}

#[derive(Default)]
pub(super) struct Reloads {
    cut: Cut,
    graphs: Table<Var, Graph>,
    arcs: Vec<Arc>,
    /// The node that decides whether each gap is held, numbered within its web.
    nodes: Table<Gap, u32>,
    /// The node that decides each variable at the end of the last block that held it.
    exit: Table<Var, (Block, u32)>,
    /// The taken seats of the evicted webs, each with its web.
    open: Vec<(SeatId, Var)>,
    /// Whether each node is on the sink's side: the source, the sink, and those of all webs in turn.
    sides: Vec<bool>,
}

impl Reloads {
    pub fn run(&mut self, facts: &Facts, webs: &Webs, trail: &Trail, plan: &mut Plan) {
        if plan.seats.is_empty() || !plan.evicted.contains(&true) {
            return;
        }
        self.graphs.reset(facts.code.vars.len(), Graph { nodes: 0, last_arc: NONE });
        self.exit.reset(facts.code.vars.len(), (Block(0), EVICTED));
        self.arcs.clear();
        self.add_nodes(facts, webs, plan);
        for &block in &facts.flow.order[..facts.flow.reachable] {
            for edge in facts.flow.succs(block) {
                if !facts.code.inherits(facts.flow.edges[edge].to) {
                    self.link_join(facts, webs, trail, plan, edge);
                }
            }
        }
        self.solve();
        for &(id, web) in &self.open {
            let (gap, start) = (plan.gap(id), self.graphs[web].nodes);
            let node = self.nodes[gap];
            let side = select(node < HELD, start.wrapping_add(node), u32::from(node == HELD));
            plan.kept[OpId(gap.0)] = self.sides[side as usize];
        }
    }

    /// Finds the node of each gap, and adds an arc for each use that a seat leads to.
    fn add_nodes(&mut self, facts: &Facts, webs: &Webs, plan: &Plan) {
        let kept = &plan.kept.as_slice()[..plan.first_seat as usize + plan.seats.len()];
        self.nodes.clear_for(kept.len());
        self.nodes.extend(kept.iter().map(|&kept| EVICTED - u32::from(kept)));
        let seats = plan.seats.ids().zip(plan.seats.iter()).zip(&kept[plan.first_seat as usize..]);
        self.open.clear();
        self.open.extend_if(seats.map(|((id, seat), &is_taken)| {
            let web = webs.of(seat.var);
            ((id, web), is_taken & plan.evicted[web])
        }));
        for position in 0..self.open.len() {
            let (id, web) = self.open[position];
            let (gap, seat, graph) = (plan.gap(id), &plan.seats[id], &mut self.graphs[web]);
            let node = select(seat.from == gap, graph.nodes, self.nodes[seat.from]);
            graph.nodes += u32::from(seat.from == gap);
            self.nodes[gap] = node;
            let entry = &facts.live.entries[seat.entry];
            if (node < HELD) & (entry.first < LIVE_OUT) {
                let runs = weight(facts.flow.frequency(entry.block));
                self.add_arc(web, node, HELD, use_cost(facts, plan, entry.first) * runs);
            }
        }
    }

    #[inline]
    fn add_arc(&mut self, web: Var, from: u32, to: u32, cost: f32) {
        let previous = core::mem::replace(&mut self.graphs[web].last_arc, self.arcs.len() as u32);
        self.arcs.push(Arc { from, to, cost, previous });
    }

    fn link_join(&mut self, facts: &Facts, webs: &Webs, trail: &Trail, plan: &Plan, edge: Edge) {
        let (along, args) = (&facts.flow.edges[edge], facts.code.args(edge));
        for &(var, gap) in trail.exit(along.from) {
            self.exit[var] = (along.from, self.nodes[gap]);
        }
        // On a hard edge a reload runs on every exit.
        let every = if along.spot == Spot::Hard { facts.flow.frequency(along.from) } else { 0.0 };
        for (id, seat) in plan.seats(along.to) {
            let node = self.nodes[plan.gap(id)];
            if node >= HELD {
                continue;
            }
            let (web, (source, is_carried)) = (webs.of(seat.var), seat.source(args));
            let from = select(self.exit[source].0 == along.from, self.exit[source].1, EVICTED);
            if !is_carried | (webs.of(source) != web) {
                // A parameter in memory would have to be stored on this edge.
                let cost = along.price(f32::from(facts.target.costs().store), facts.target);
                self.add_arc(web, node, HELD, cost);
            } else if (from != HELD) & (from != node) {
                // Of two equal costs, take the later reload.
                let bias = if facts.var(web).remat.is_some() { EAGER_RECIPE } else { 1.02 };
                let reload = facts.reload_cost(web);
                let cost = (along.price(reload, facts.target) * bias).max(reload * every);
                self.add_arc(web, from, node, cost);
            }
        }
    }

    /// Cuts each graph, and turns its `nodes` into its start in `sides`.
    fn solve(&mut self) {
        self.sides.clear();
        self.sides.extend([false, true]);
        for graph in self.graphs.iter_mut().filter(|graph| graph.nodes > 0) {
            let Graph { nodes, last_arc: mut next } = *graph;
            graph.nodes = self.sides.len() as u32;
            self.cut.reset(nodes as usize);
            while let Some(&Arc { from, to, cost, previous }) = self.arcs.get(next as usize) {
                match (from, to) {
                    (EVICTED, _) => self.cut.source_arc(to, cost),
                    (_, HELD) => self.cut.sink_arc(from, cost),
                    _ => self.cut.arc(from, to, cost),
                }
                next = previous;
            }
            self.cut.solve();
            self.sides.extend((0..nodes).map(|node| self.cut.is_sink_side(node)));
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
