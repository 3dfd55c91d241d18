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
    nodes: u32,
    last_arc: u32,
}

#[derive(Default)]
pub(super) struct Reloads {
    cut: Cut,
    graphs: Table<Var, Graph>,
    /// The webs that have nodes.
    webs: Vec<Var>,
    arcs: Vec<Arc>,
    /// The node that decides whether each gap is held, numbered within its web.
    nodes: Table<Gap, u32>,
    /// The node that decides each variable at the end of the last block that held it.
    exit: Table<Var, (Block, u32)>,
    /// The seats that have nodes and lead to a use in their blocks.
    used: Vec<SeatId>,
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
        self.webs.clear();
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
        let first = plan.first_seat as usize;
        let taken =
            plan.kept.as_mut_slice()[first..].iter_mut().zip(&self.nodes.as_slice()[first..]);
        for (seat, (is_taken, &node)) in plan.seats.iter().zip(taken) {
            let side = self.graphs[webs.of(seat.var)].nodes.wrapping_add(node) as usize;
            *is_taken = self.sides[select(node < HELD, side, usize::from(node == HELD))];
        }
    }

    /// Finds the node of each gap, and adds an arc for each use that a seat leads to.
    fn add_nodes(&mut self, facts: &Facts, webs: &Webs, plan: &Plan) {
        let len = plan.first_seat as usize + plan.seats.len();
        self.nodes.clear_for(len);
        self.nodes
            .extend(plan.kept.as_slice()[..len].iter().map(|&kept| EVICTED - u32::from(kept)));
        self.used.clear();
        for (id, seat) in plan.seats.ids().zip(plan.seats.iter()) {
            let (gap, web) = (plan.gap(id), webs.of(seat.var));
            let (own, graph) = (self.nodes[gap], &mut self.graphs[web]);
            let is_open = (own == HELD) & plan.evicted[web];
            let is_new = is_open & (seat.from == gap);
            let node = select(is_new, graph.nodes, select(is_open, self.nodes[seat.from], own));
            self.webs.push_if(web, is_new & (graph.nodes == 0));
            graph.nodes += u32::from(is_new);
            self.nodes[gap] = node;
            self.used
                .push_if(id, (node < HELD) & (facts.live.entries[seat.entry].first < LIVE_OUT));
        }
        for position in 0..self.used.len() {
            let id = self.used[position];
            let entry = &facts.live.entries[plan.seats[id].entry];
            let cost =
                use_cost(facts, plan, entry.first) * weight(facts.flow.frequency(entry.block));
            self.add_arc(webs.of(entry.var), self.nodes[plan.gap(id)], HELD, cost, true);
        }
    }

    #[inline]
    fn add_arc(&mut self, web: Var, from: u32, to: u32, cost: f32, is_real: bool) {
        let (last, next) = (&mut self.graphs[web].last_arc, self.arcs.len() as u32);
        let previous = core::mem::replace(last, select(is_real, next, *last));
        self.arcs.push_if(Arc { from, to, cost, previous }, is_real);
    }

    fn link_join(&mut self, facts: &Facts, webs: &Webs, trail: &Trail, plan: &Plan, edge: Edge) {
        let (along, args) = (&facts.flow.edges[edge], facts.code.args(edge));
        for &(var, gap) in trail.exit(along.from) {
            self.exit[var] = (along.from, self.nodes[gap]);
        }
        // On a hard edge a reload runs on every exit.
        let every = if along.spot == Spot::Hard { facts.flow.frequency(along.from) } else { 0.0 };
        for (id, seat) in plan.seats(along.to) {
            let (node, web) = (self.nodes[plan.gap(id)], webs.of(seat.var));
            let ((source, is_carried), is_open) = (seat.source(args), node < HELD);
            if is_open & (!is_carried | (webs.of(source) != web)) {
                // A parameter in memory would have to be stored on this edge.
                let cost = along.price(f32::from(facts.target.costs().store), facts.target);
                self.add_arc(web, node, HELD, cost, true);
                continue;
            }
            let from = select(self.exit[source].0 == along.from, self.exit[source].1, EVICTED);
            // Of two equal costs, take the later reload.
            let bias = if facts.var(web).remat.is_some() { EAGER_RECIPE } else { 1.02 };
            let reload = facts.reload_cost(web);
            let cost = (along.price(reload, facts.target) * bias).max(reload * every);
            self.add_arc(web, from, node, cost, is_open & (from != HELD) & (from != node));
        }
    }

    /// Cuts each graph, and turns its `nodes` into its start in `sides`.
    fn solve(&mut self) {
        self.sides.clear();
        self.sides.extend([false, true]);
        for &web in &self.webs {
            let Graph { nodes, last_arc: mut next } = self.graphs[web];
            self.graphs[web].nodes = self.sides.len() as u32;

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
