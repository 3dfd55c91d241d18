//! Places the reloads of each evicted web at the cheapest cut between its evictions and its uses.
//!
//! The nodes are the seats at joins; a block with one predecessor goes with that. Those on the sink's
//! side stay taken. A reload lands on an edge only where that beats reloading at the uses beyond it,
//! as before a loop or after a rare call, and a seat is given up wherever it leads to no use.

use alloc::vec::Vec;
use core::hint::select_unpredictable as select;
use core::mem::replace;

use super::evict::Trail;
use super::{Gap, Plan, Seat, SeatId};
use crate::analyse::{DEAD, EntryInfo, Facts, LIVE_OUT, Mode, OpId, Spot, Var, weight};
use crate::cut::Cut;
use crate::ids::{Block, Edge, Id, Table};
use crate::util::{PushIf, Sorter, larger, when};
use crate::webs::Webs;

/// The node of a variable that is certainly not in a register, which is the source.
const EVICTED: u32 = 0;
/// The node of one that certainly is, which is the sink. Those of the seats follow.
const HELD: u32 = 1;

/// How much more a rematerialization on an edge counts for than one at a use. It gains so little by
/// running early that frequencies, which may be guesses, must be clear.
const EAGER_RECIPE: f32 = 1.3;
/// Added to each cost, so that even a free one has a say.
const LEAST: f32 = 1e-6;

/// A taken seat of an evicted web, at a join.
#[derive(Clone, Copy)]
struct Stake {
    seat: Seat,
    web: Var,
    block: Block,
    node: u32,
}

#[derive(Clone, Copy, Default)]
struct Node {
    /// What it costs to keep the seat, on the edges where the variable is certainly evicted.
    keeping: f32,
    /// What it costs to give it up, at the uses that it leads to.
    yielding: f32,
}

/// Between two nodes of one web.
#[derive(Clone, Copy)]
struct Arc {
    from: u32,
    to: u32,
    cost: f32,
}

#[derive(Default)]
pub(super) struct Reloads {
    cut: Cut,
    /// Join by join.
    stakes: Vec<Stake>,
    /// Web by web, so that each graph lies in one piece of memory.
    nodes: Vec<Node>,
    /// By web: where its nodes end.
    ends: Table<Var, u32>,
    arcs: Vec<Arc>,
    sorter: Sorter<Arc>,
    /// Whether each node's seat is kept.
    verdicts: Vec<bool>,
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
        self.add_nodes(facts, webs, plan);
        self.add_uses(facts, plan);
        self.exit.reset(facts.code.vars.len(), (Block(0), EVICTED));
        self.arcs.clear();
        self.arcs.reserve(2 * self.nodes.len());
        let stakes = core::mem::take(&mut self.stakes);
        for stakes in stakes.chunk_by(|a, b| a.block == b.block) {
            for &edge in facts.flow.preds(stakes[0].block) {
                self.add_edge(facts, webs, trail, edge, stakes);
            }
        }
        self.stakes = stakes;
        self.solve();
        for gap in self.open.iter().map(|&id| Gap(plan.first_seat + id.0)) {
            plan.kept[OpId(gap.0)] = self.verdicts[self.deciders[gap] as usize];
        }
    }

    /// Makes the nodes, and finds the one that decides each gap.
    fn add_nodes(&mut self, facts: &Facts, webs: &Webs, plan: &Plan) {
        let kept = &plan.kept.as_slice()[..plan.first_seat as usize + plan.seats.len()];
        self.deciders.clear_for(kept.len());
        self.deciders.extend(kept.iter().map(|&kept| if kept { HELD } else { EVICTED }));
        self.ends.reset(facts.code.vars.len(), 0);
        self.open.clear();
        self.open.reserve(plan.seats.len());
        let is_taken = &kept[plan.first_seat as usize..];
        self.open.extend_if(
            plan.seats.iter().zip(is_taken).enumerate().map(|(id, (seat, taken))| {
                (SeatId::new(id), taken & plan.evicted[webs.of(seat.var)])
            }),
        );
        self.picked.clear();
        self.picked
            .extend_if(self.open.iter().map(|&id| (id, plan.seats[id].from == plan.gap(id))));
        self.picked.iter().for_each(|&id| self.ends[webs.of(plan.seats[id].var)] += 1);
        // Each end starts out at the web's first node.
        let len = self.ends.iter_mut().fold(HELD + 1, |total, end| total + replace(end, total));
        self.stakes.clear();
        self.stakes.extend(self.picked.iter().map(|&id| {
            let seat = plan.seats[id];
            let (web, block) = (webs.of(seat.var), facts.live.entries[seat.entry].block);
            let node = self.ends[web];
            (self.ends[web], self.deciders[seat.from]) = (node + 1, node);
            Stake { seat, web, block, node }
        }));
        self.nodes.clear();
        self.nodes.resize(len as usize, Node::default());
    }

    /// Hands each node on to the blocks that inherit its seat, and counts the uses that it leads to.
    fn add_uses(&mut self, facts: &Facts, plan: &Plan) {
        self.picked.clear();
        for &id in &self.open {
            let seat = &plan.seats[id];
            let node = self.deciders[seat.from];
            self.deciders[plan.gap(id)] = node;
            self.picked
                .push_if(id, (node > HELD) & (facts.live.entries[seat.entry].first < LIVE_OUT));
        }
        for &id in &self.picked {
            let EntryInfo { block, first, .. } = facts.live.entries[plan.seats[id].entry];
            let cost = use_cost(facts, plan, first) * weight(facts.flow.frequency(block));
            self.nodes[self.deciders[plan.gap(id)] as usize].yielding += cost + LEAST;
        }
    }

    /// Adds what `edge` brings to the nodes of its join.
    fn add_edge(
        &mut self,
        facts: &Facts,
        webs: &Webs,
        trail: &Trail,
        edge: Edge,
        stakes: &[Stake],
    ) {
        let (along, args) = (&facts.flow.edges[edge], facts.code.args(edge));
        for &(var, gap) in trail.exit(along.from) {
            self.exit[var] = (along.from, self.deciders[gap]);
        }
        // On a hard edge a reload runs on every exit.
        let every = if along.spot == Spot::Hard { facts.flow.frequency(along.from) } else { 0.0 };
        let store = along.price(f32::from(facts.target.costs().store), facts.target) + LEAST;
        for &Stake { seat, web, node: to, .. } in stakes {
            let (source, is_carried) = seat.source(args);
            let from = select(self.exit[source].0 == along.from, self.exit[source].1, EVICTED);
            let is_kin = is_carried & (webs.of(source) == web);
            // Of two equal costs, take the later reload.
            let bias = if facts.var(web).remat.is_some() { EAGER_RECIPE } else { 1.02 };
            let reload = facts.reload_cost(web);
            let cost = larger(along.price(reload, facts.target) * bias, reload * every) + LEAST;
            let node = &mut self.nodes[to as usize];
            // A parameter in memory would have to be stored on this edge.
            node.yielding += when(!is_kin, store);
            node.keeping += when(is_kin & (from == EVICTED), cost);
            self.arcs.push_if(Arc { from, to, cost }, is_kin & (from > HELD) & (from != to));
        }
    }

    fn solve(&mut self) {
        self.sorter.sort(&mut self.arcs, self.nodes.len(), |arc| arc.to as usize);
        self.verdicts.clear();
        self.verdicts.extend([false, true]);
        let mut rest = self.arcs.as_slice();
        for &end in self.ends.iter() {
            let start = self.verdicts.len() as u32;
            if start == end {
                continue;
            }
            let nodes = self.nodes[start as usize..end as usize].iter();
            self.cut.reset_with(nodes.map(|node| (node.keeping, node.yielding)));
            let arcs;
            (arcs, rest) = rest.split_at(rest.iter().take_while(|arc| arc.to < end).count());
            arcs.iter()
                .rev()
                .for_each(|arc| self.cut.arc(arc.from - start, arc.to - start, arc.cost));
            self.cut.solve();
            self.verdicts.extend((0..end - start).map(|node| self.cut.is_sink_side(node)));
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
