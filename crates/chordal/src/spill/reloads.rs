//! Places the reloads of each evicted web at the cheapest cut between its evictions and its uses.
//!
//! The nodes are the seats at joins; a block with one predecessor goes with that. Those on the sink's
//! side stay taken. A reload lands on an edge only where that beats reloading at the uses beyond it,
//! as before a loop or after a rare call, and a seat is given up wherever it leads to no use.

use alloc::vec::Vec;

use super::evict::Trail;
use super::{Gap, Plan, SeatId};
use crate::analyse::{DEAD, Facts, LIVE_OUT, Mode, OpId, Spot, Var, weight};
use crate::cut::Cut;
use crate::ids::{Block, Edge, Table};
use crate::util::NONE;
use crate::webs::Webs;

/// In place of a node: the variable is certainly not in a register, which is the source.
const EVICTED: u32 = NONE;
/// In place of a node: it certainly is, which is the sink.
const HELD: u32 = NONE - 1;

/// How much more a rematerialization on an edge counts for than one at a use.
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
    /// The webs that have nodes.
    webs: Vec<Var>,
    arcs: Vec<Arc>,
    /// The node that decides each seat, numbered within its web.
    nodes: Table<SeatId, u32>,
    /// The node that decides each variable at the end of the last block that held it.
    exit: Table<Var, (Block, u32)>,
    /// For all webs in turn, whether each node is on the sink's side.
    sides: Vec<bool>,
}

impl Reloads {
    pub fn run(&mut self, facts: &Facts, webs: &Webs, trail: &Trail, plan: &mut Plan) {
        if plan.seats.is_empty() || !plan.evicted.contains(&true) {
            return;
        }
        self.graphs.reset(facts.code.vars.len(), Graph { nodes: 0, last_arc: NONE });
        self.exit.reset(facts.code.vars.len(), (Block(0), EVICTED));
        self.nodes.reset(plan.seats.len(), HELD);
        self.webs.clear();
        self.arcs.clear();
        let blocks = &facts.flow.order[..facts.flow.reachable];
        for &block in blocks {
            let (inherits, cost) =
                (facts.code.inherits(block), weight(facts.flow.frequency(block)));
            for (id, seat) in plan.seats(block) {
                let web = webs.of(seat.var);
                let node = match (seat.is_taken, plan.evicted[web]) {
                    (false, _) => EVICTED,
                    (_, false) => continue,
                    _ if inherits => self.node(plan, seat.from),
                    _ => self.add_node(web),
                };
                self.nodes[id] = node;
                let first = facts.live.entries[seat.entry].first;
                if node < HELD && first < LIVE_OUT {
                    self.add_arc(web, node, HELD, use_cost(facts, plan, first) * cost);
                }
            }
        }
        for &block in blocks {
            let mut joins = facts
                .flow
                .succs(block)
                .filter(|&edge| !facts.code.inherits(facts.flow.edges[edge].to))
                .peekable();
            if joins.peek().is_some() {
                trail
                    .exit(block)
                    .iter()
                    .for_each(|held| self.exit[held.var] = (block, self.node(plan, held.gap)));
                joins.for_each(|edge| self.link_join(facts, webs, plan, edge));
            }
        }
        self.solve();
        for (seat, &node) in plan.seats.iter_mut().zip(self.nodes.iter()) {
            seat.is_taken = match node {
                HELD | EVICTED => node == HELD,
                _ => self.sides[(self.graphs[webs.of(seat.var)].nodes + node) as usize],
            };
        }
    }

    fn add_node(&mut self, web: Var) -> u32 {
        let graph = &mut self.graphs[web];
        if graph.nodes == 0 {
            self.webs.push(web);
        }
        graph.nodes += 1;
        graph.nodes - 1
    }

    #[inline]
    fn add_arc(&mut self, web: Var, from: u32, to: u32, cost: f32) {
        let previous = core::mem::replace(&mut self.graphs[web].last_arc, self.arcs.len() as u32);
        self.arcs.push(Arc { from, to, cost, previous });
    }

    /// The node that decides whether a gap is held.
    #[inline]
    fn node(&self, plan: &Plan, gap: Gap) -> u32 {
        match gap {
            Gap::Head(seat) => self.nodes[seat],
            Gap::After(op) if plan.kept[op] => HELD,
            Gap::After(_) => EVICTED,
        }
    }

    fn link_join(&mut self, facts: &Facts, webs: &Webs, plan: &Plan, edge: Edge) {
        let (along, args) = (&facts.flow.edges[edge], facts.code.args(edge));
        for (id, seat) in plan.seats(along.to) {
            let (node, web) = (self.nodes[id], webs.of(seat.var));
            if node >= HELD {
                continue;
            }
            let Some(source) = seat.source(args).filter(|&source| webs.of(source) == web) else {
                // A parameter in memory would have to be stored on this edge.
                let cost = along.price(f32::from(facts.target.costs().store), facts.target);
                self.add_arc(web, node, HELD, cost);
                continue;
            };
            let from =
                if self.exit[source].0 == along.from { self.exit[source].1 } else { EVICTED };
            if from != HELD && from != node {
                // Of two equal costs, take the later reload. On a hard edge one runs on every exit.
                let reload = facts.reload_cost(web);
                let every =
                    if along.spot == Spot::Hard { facts.flow.frequency(along.from) } else { 0.0 };
                // A recipe gains so little by running early that frequencies, which may be guesses, must be clear.
                let bias = if facts.var(web).remat.is_some() { EAGER_RECIPE } else { 1.02 };
                let cost = (along.price(reload, facts.target) * bias).max(reload * every);

                self.add_arc(web, from, node, cost);
            }
        }
    }

    /// Cuts each graph, and turns its `nodes` into its start in `sides`.
    fn solve(&mut self) {
        self.sides.clear();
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
