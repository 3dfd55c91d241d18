//! Places the stores of each evicted web at the cheapest cut between its definitions and the points
//! that need it in its slot.
//!
//! A slot stays right for as long as its variable lives, and across the edges within a web, so one
//! store on each path is enough. It may go after the definition, at the head of a block or on an edge.
//! This runs after assignment, when it is known where each variable is really lost from its register.
//!
//! The graph grows from the definitions, and stops where the slot has to be right already. Its nodes
//! are where the paths of a variable fork and join, and each arc is the cheapest place for a store
//! between two of them. A node on the sink's side is *clean*: the slot is right.

use alloc::vec::Vec;
use core::hint::select_unpredictable as select;

use crate::allocation::{Action, Place, Point};
use crate::analyse::{DEAD, Entry, EntryInfo, Facts, Spot, Var, weight};
use crate::assign::{Assignment, Detour};
use crate::cut::{Cut, INFINITE};
use crate::draft::Draft;
use crate::error::{Fault, Problem, Site};
use crate::ids::{Block, Edge, Id, Inst, Reg, Table};
use crate::script::Turn;
use crate::spill::Plan;
use crate::util::{NONE, PushIf};
use crate::webs::Webs;

/// Where a store could go.
#[derive(Clone, Copy)]
enum Chance {
    /// Just after the definition.
    Def(Var),
    Head(Entry),
    Edge(Edge, Entry),
}

/// In place of a node: where a way starts, the slot is stale; where it ends, the slot has to be right.
const OUTSIDE: u32 = NONE;

/// A path from a node that has not forked since.
#[derive(Clone, Copy)]
struct Way {
    from: u32,
    /// The cheapest place for a store on it, and the cost of that, or [`INFINITE`] if there is none.
    chance: Chance,
    cost: f32,
}

impl Way {
    #[inline]
    fn new(from: u32) -> Self {
        Self { from, chance: Chance::Def(Var(NONE)), cost: INFINITE }
    }
}

#[derive(Default)]
pub(crate) struct Stores {
    /// The entries that are to be stored on an edge, sorted.
    on_edges: Vec<(Edge, Entry)>,
    /// By web: whether it has to be in its slot anywhere.
    is_needed: Table<Var, bool>,
    graph: Graph,
}

#[derive(Default)]
struct Graph {
    cut: Cut,
    /// Whether each entry's variable has to be in its slot by the end of the block.
    entry_needs: Table<Entry, bool>,
    /// The same for each variable, in the block that defines it.
    def_needs: Table<Var, bool>,
    /// The node at the head of each entry of a join, once it has one.
    heads: Table<Entry, u32>,
    /// The ends of blocks from which to go on, each with its variable and the way there.
    pending: Vec<(Var, Block, Way)>,
    /// Where the variable in hand goes from its block.
    onward: Vec<(Edge, Entry)>,
    /// The arcs that stand for stores, each with the node at its end.
    arcs: Vec<(Way, u32)>,
    /// For a web of one variable, the cost of the way to the first node, which all paths take. No
    /// dearer place is a chance.
    ceiling: f32,
    /// That way has to have the store.
    is_settled: bool,
}

struct Given<'a> {
    facts: &'a Facts<'a>,
    webs: &'a Webs,
    assignment: &'a Assignment,
}

impl Stores {
    /// Emits the stores within blocks, and returns those that belong on edges.
    pub fn place(
        &mut self,
        facts: &Facts,
        webs: &Webs,
        plan: &Plan,
        assignment: &Assignment,
        draft: &mut Draft,
    ) -> Result<&[(Edge, Entry)], Fault> {
        let Self { on_edges, is_needed, graph } = self;
        on_edges.clear();
        is_needed.clone_from(&plan.evicted);
        if assignment.needs.is_empty() && !is_needed.contains(&true) {
            return Ok(on_edges);
        }
        graph.entry_needs.reset(facts.live.entries.len(), false);
        graph.def_needs.reset(facts.code.vars.len(), false);
        graph.heads.reset(facts.live.entries.len(), NONE);
        for &(var, block) in &assignment.needs {
            is_needed[webs.of(var)] = true;
            match facts.live.entry(facts.code, block, var) {
                Some(entry) => graph.entry_needs[entry] = true,
                None => graph.def_needs[var] = true,
            }
        }
        for web in
            facts.code.vars.ids().filter(|&web| is_needed[web] && facts.var(web).remat.is_none())
        {
            let given = &Given { facts, webs, assignment };
            graph.build(given, &draft.allocation.places, web);
            if graph.is_settled {
                store(given, graph.arcs[0].0.chance, on_edges, draft)?;
                continue;
            }
            graph.cut.solve();
            for &(Way { from, chance, .. }, to) in &graph.arcs {
                let is_stale = from == OUTSIDE || !graph.cut.is_sink_side(from);
                if is_stale & (to == OUTSIDE || graph.cut.is_sink_side(to)) {
                    store(given, chance, on_edges, draft)?;
                }
            }
        }
        on_edges.sort_unstable();
        if facts.is_large() {
            *graph = Graph::default();
        }
        Ok(on_edges)
    }
}

/// Takes a chance: at once if it is within a block, or else by listing it.
fn store(
    given: &Given,
    chance: Chance,
    on_edges: &mut Vec<(Edge, Entry)>,
    draft: &mut Draft,
) -> Result<(), Fault> {
    let facts = given.facts;
    let (var, block, inst, from) = match chance {
        Chance::Def(var) => {
            let (inst, reg) =
                defining_register(facts, &draft.allocation.places, var).expect("it was offered");
            (var, facts.var(var).block, Inst(inst.0 + 1), reg)
        }
        Chance::Head(entry) => {
            let EntryInfo { var, block, .. } = facts.live.entries[entry];
            let reg = facts.class(facts.var(var).class).reg(given.assignment.heads[entry]);
            (var, block, facts.function.first_inst(block), reg)
        }
        Chance::Edge(edge, entry) => {
            on_edges.push((edge, entry));
            return Ok(());
        }
    };
    let class = facts.var(var).class;
    if facts.target.class(class).uncopyable {
        let class = facts.target.class(class).name.clone();
        return Err((Site::Inst(inst), Problem::Uncopyable { class }));
    }
    let Draft { script, slots, .. } = draft;
    script.actions.push(Action::Spill { class, from, to: slots.of(facts, given.webs, var) });
    script.place(Point::Before(inst), Turn::Store, facts.flow.frequency(block), slots);
    Ok(())
}

impl Graph {
    fn build(&mut self, given: &Given, places: &[Place], web: Var) {
        let facts = given.facts;
        self.cut.reset(0);
        self.arcs.clear();
        let home = facts.var(web).block;
        let is_alone = given.webs.members(web).nth(1).is_none() && facts.var(web).def.is_some();
        self.ceiling =
            if is_alone && !facts.code.ends(home, web) { cost_in(facts, home) } else { INFINITE };
        self.is_settled = false;
        for var in given.webs.members(web) {
            let block = facts.var(var).block;
            if defining_register(facts, places, var).is_some() {
                let cost =
                    if facts.code.ends(block, var) { INFINITE } else { cost_in(facts, block) };
                let way = Way { from: OUTSIDE, chance: Chance::Def(var), cost };
                self.go_on(var, block, way, self.def_needs[var]);
            } else if let Some(entry) = facts.live.entry(facts.code, block, var) {
                // A parameter in memory is written there by the edge itself.
                for &edge in
                    facts.flow.preds(block).iter().filter(|_| given.assignment.heads[entry] != 0)
                {
                    let source = facts.source(edge, entry).var;
                    if given.webs.of(source) != web && !facts.var(source).is_undefined {
                        self.follow(given, Way::new(OUTSIDE), edge, entry);
                    }
                }
            }
        }
        let mut done = 0;
        while let Some(&(var, block, mut way)) = self.pending.get(done).filter(|_| !self.is_settled)
        {
            done += 1;
            self.look_onward(given, var, block, is_alone);
            if self.onward.len() > 1 {
                way = Way::new(self.end_of(way));
            }
            for position in 0..self.onward.len() {
                let (edge, entry) = self.onward[position];
                self.follow(given, way, edge, entry);
            }
        }
        self.pending.clear();
    }

    /// Lists the entries of its own web that `var` flows into from `block`.
    #[inline]
    fn look_onward(&mut self, given: &Given, var: Var, block: Block, is_alone: bool) {
        let Given { facts, webs, .. } = *given;
        self.onward.clear();
        let is_live_in_somewhere = is_alone || facts.live.of(var).next().is_some();
        for edge in facts.flow.succs(block) {
            let to = facts.flow.edges[edge].to;
            if is_live_in_somewhere && let Some(entry) = facts.live.find(facts.code, to, var) {
                self.onward.push((edge, entry));
            }
            let args = if is_alone { &[] } else { facts.code.args(edge) };
            for (entry, arg) in facts.live.span(to).ids::<Entry>().zip(args) {
                let info = &facts.live.entries[entry];
                if arg.var == var && webs.of(info.var) == webs.of(var) && info.first != DEAD {
                    self.onward.push((edge, entry));
                }
            }
        }
    }

    /// Goes on along `edge` into `entry`.
    #[inline]
    fn follow(&mut self, given: &Given, way: Way, edge: Edge, entry: Entry) {
        let (facts, along) = (given.facts, &given.facts.flow.edges[edge]);
        let is_held = given.assignment.heads[entry] != 0;
        if facts.code.inherits(along.to) {
            return if is_held { self.pass(given, way, entry) } else { self.connect(way, OUTSIDE) };
        }
        if !is_held && given.assignment.detour(entry) != Detour::None {
            return;
        }
        let cost = along.price(f32::from(facts.target.costs().store), facts.target) * 1.02;
        let cost = if along.spot == Spot::Hard { INFINITE } else { cost };
        let mut way = self.past(way, Chance::Edge(edge, entry), cost);
        if is_held && self.heads[entry] == NONE {
            // The definition dominates the join, so what joins it there at no gain is one with it.
            if self.is_unavoidable(&way) {
                way = Way::new(self.end_of(way));
                self.heads[entry] = way.from;
            } else {
                self.heads[entry] = self.cut.add_node();
            }
            self.pass(given, Way::new(self.heads[entry]), entry);
        }
        if !is_held || way.from != self.heads[entry] {
            self.connect(way, self.heads[entry]);
        }
    }

    /// Goes through the block of an entry that is in a register.
    #[inline(always)]
    fn pass(&mut self, given: &Given, way: Way, entry: Entry) {
        let (facts, info) = (given.facts, &given.facts.live.entries[entry]);
        let ends_here = facts.code.ops.get(info.last.index()).is_some_and(|op| op.next == DEAD);
        if !ends_here | self.entry_needs[entry] {
            // Of two equal costs, take the earlier store: there are fewer of those.
            let way = self.past(way, Chance::Head(entry), cost_in(facts, info.block) * 1.01);
            self.go_on(info.var, info.block, way, self.entry_needs[entry]);
        }
    }

    #[inline(always)]
    fn go_on(&mut self, var: Var, block: Block, way: Way, is_needed: bool) {
        if is_needed { self.connect(way, OUTSIDE) } else { self.pending.push((var, block, way)) }
    }

    /// `way`, once it has passed one more chance.
    #[inline(always)]
    fn past(&self, way: Way, chance: Chance, cost: f32) -> Way {
        select((cost < way.cost) & (cost < self.ceiling), Way { chance, cost, ..way }, way)
    }

    /// Whether only a store ahead of the first node can make `way` clean.
    #[inline]
    fn is_unavoidable(&self, way: &Way) -> bool {
        (self.ceiling != INFINITE)
            & ((way.from == OUTSIDE) | (way.from == 0) & (way.cost == INFINITE))
    }

    /// The node at the end of `way`.
    #[inline]
    fn end_of(&mut self, way: Way) -> u32 {
        if (way.cost == INFINITE) & (way.from != OUTSIDE) {
            return way.from;
        }
        let end = self.cut.add_node();
        self.connect(way, end);
        end
    }

    #[inline]
    fn connect(&mut self, way: Way, to: u32) {
        match (way.from, to) {
            (OUTSIDE, OUTSIDE) => {}
            (OUTSIDE, _) => self.cut.source_arc(to, way.cost),
            (from, OUTSIDE) => self.cut.sink_arc(from, way.cost),
            (from, _) => self.cut.arc(from, to, way.cost),
        }
        self.is_settled |= (to == OUTSIDE) & self.is_unavoidable(&way);
        if (way.from == OUTSIDE) & (self.ceiling != INFINITE) {
            self.ceiling = way.cost;
        }
        self.arcs.push_if((way, to), way.cost != INFINITE);
    }
}

fn cost_in(facts: &Facts, block: Block) -> f32 {
    f32::from(facts.target.costs().store) * weight(facts.flow.frequency(block))
}

/// The instruction that defines `var` in a register, and that register.
fn defining_register(facts: &Facts, places: &[Place], var: Var) -> Option<(Inst, Reg)> {
    let def = facts.var(var).def?;
    let step = &facts.code.steps[facts.code.ops[def].step];
    match places[step.place(def)] {
        Place::Reg(reg) => Some((step.inst, reg)),
        _ => None,
    }
}
