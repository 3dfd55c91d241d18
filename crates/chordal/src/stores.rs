//! Places the stores of each evicted web at the cheapest cut between its definitions and the points
//! that need it in its slot.
//!
//! A slot stays right for as long as its variable lives, and across the edges within a web, so one
//! store on each path is enough. It may go after the definition, at the head of a block or on an edge.
//! This runs after assignment, when it is known where each variable is really lost from its register.
//!
//! The graph grows from the definitions, and stops where the slot has to be right already. Its nodes
//! are the ends of blocks and the heads of joins. One on the sink's side is *clean*: the slot is right.

use alloc::vec::Vec;

use crate::allocation::{Action, Place, Point};
use crate::analyse::{DEAD, Entry, EntryInfo, Facts, Spot, Var, weight};
use crate::assign::{Assignment, Detour};
use crate::cut::{Cut, INFINITE};
use crate::draft::Draft;
use crate::error::{Fault, Problem, Site};
use crate::ids::{Block, Edge, Id, Inst, Reg, Table};
use crate::script::Turn;
use crate::spill::Plan;
use crate::util::NONE;
use crate::webs::Webs;

/// Where a store could go.
#[derive(Clone, Copy)]
enum Chance {
    /// Just after the definition.
    Def(Var),
    Head(Entry),
    Edge(Edge, Entry),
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
    /// The ends of blocks from which to go on, each with its variable and its node.
    pending: Vec<(Var, Block, u32)>,
    /// The arcs that stand for stores. No node before means dirty; none after means clean.
    chances: Vec<(u32, u32, Chance)>,
    /// For a web of one variable, the cost of storing it where it is defined. No dearer place needs
    /// a node of its own.
    ceiling: f32,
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
                store(given, Chance::Def(web), on_edges, draft)?;
                continue;
            }
            graph.cut.solve();
            let is_clean =
                |node, default| if node == NONE { default } else { graph.cut.is_sink_side(node) };
            for &(from, to, chance) in &graph.chances {
                if !is_clean(from, false) & is_clean(to, true) {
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
        self.chances.clear();
        let home = facts.var(web).block;
        let is_alone = given.webs.members(web).nth(1).is_none() && facts.var(web).def.is_some();
        self.ceiling =
            if is_alone && !facts.code.ends(home, web) { cost_in(facts, home) } else { INFINITE };
        self.is_settled = false;
        for var in given.webs.members(web) {
            let block = facts.var(var).block;
            if defining_register(facts, places, var).is_some() {
                let end = self.add_end(var, block, self.def_needs[var]);
                if facts.code.ends(block, var) {
                    self.cut.source_arc(end, INFINITE);
                } else {
                    self.offer(NONE, end, cost_in(facts, block), Chance::Def(var));
                }
            } else if let Some(entry) = facts.live.entry(facts.code, block, var) {
                // A parameter in memory is written there by the edge itself.
                for &edge in
                    facts.flow.preds(block).iter().filter(|_| given.assignment.heads[entry] != 0)
                {
                    let source = facts.source(edge, entry).var;
                    if given.webs.of(source) != web && !facts.var(source).is_undefined {
                        let dirty = self.cut.add_node();
                        self.cut.source_arc(dirty, INFINITE);
                        self.follow(given, dirty, edge, entry);
                    }
                }
            }
        }
        let mut done = 0;
        while let Some(&(var, block, end)) = self.pending.get(done).filter(|_| !self.is_settled) {
            done += 1;
            let is_live_in_somewhere = is_alone || facts.live.of(var).next().is_some();
            for edge in facts.flow.succs(block) {
                let to = facts.flow.edges[edge].to;
                if is_live_in_somewhere && let Some(entry) = facts.live.find(facts.code, to, var) {
                    self.follow(given, end, edge, entry);
                }
                let args = if is_alone { &[] } else { facts.code.args(edge) };
                for (entry, arg) in facts.live.span(to).ids::<Entry>().zip(args) {
                    let info = &facts.live.entries[entry];
                    if arg.var == var && given.webs.of(info.var) == web && info.first != DEAD {
                        self.follow(given, end, edge, entry);
                    }
                }
            }
        }
        self.pending.clear();
    }

    /// Adds the node for `var` at the end of `block`.
    #[inline]
    fn add_end(&mut self, var: Var, block: Block, is_needed: bool) -> u32 {
        let end = self.cut.add_node();
        self.go_on(var, block, end, is_needed);
        end
    }

    #[inline]
    fn go_on(&mut self, var: Var, block: Block, end: u32, is_needed: bool) {
        if is_needed {
            self.must_be_clean(end);
        } else {
            self.pending.push((var, block, end));
        }
    }

    #[inline]
    fn must_be_clean(&mut self, node: u32) {
        self.cut.sink_arc(node, INFINITE);
        // If that is the only definition, nothing further on can matter.
        self.is_settled |= node == 0 && self.ceiling != INFINITE;
    }

    /// Goes on from node `from` along `edge` into `entry`.
    fn follow(&mut self, given: &Given, from: u32, edge: Edge, entry: Entry) {
        let (facts, along) = (given.facts, &given.facts.flow.edges[edge]);
        let (is_held, inherits) =
            (given.assignment.heads[entry] != 0, facts.code.inherits(along.to));
        if is_held && inherits {
            return self.pass(given, from, entry);
        }
        if is_held && self.heads[entry] == NONE {
            // The definition dominates the join, so what joins it there at no gain is one with it.
            let is_dear = from == 0
                && along.price(f32::from(facts.target.costs().store), facts.target) >= self.ceiling;
            self.heads[entry] = if is_dear { from } else { self.cut.add_node() };
            self.pass(given, self.heads[entry], entry);
        }
        match self.heads[entry] {
            NONE if given.assignment.detour(entry) != Detour::None => {}
            NONE if inherits || along.spot == Spot::Hard => self.must_be_clean(from),
            head if head == from => {}
            head if along.spot == Spot::Hard => self.cut.arc(from, head, INFINITE),
            head => {
                let cost = along.price(f32::from(facts.target.costs().store), facts.target) * 1.02;
                if head == NONE && cost >= self.ceiling {
                    self.must_be_clean(from);
                } else {
                    self.offer(from, head, cost, Chance::Edge(edge, entry));
                }
            }
        }
    }

    /// Goes through the block of an entry that is in a register, from node `head`.
    #[inline(always)]
    fn pass(&mut self, given: &Given, head: u32, entry: Entry) {
        let (facts, info) = (given.facts, &given.facts.live.entries[entry]);
        let ends_here = facts.code.ops.get(info.last.index()).is_some_and(|op| op.next == DEAD);
        if ends_here & !self.entry_needs[entry] {
            return;
        }
        let cost = cost_in(facts, info.block);
        if cost >= self.ceiling {
            return self.go_on(info.var, info.block, head, self.entry_needs[entry]);
        }
        let end = self.add_end(info.var, info.block, self.entry_needs[entry]);
        // Of two equal costs, take the earlier store: there are fewer of those.
        self.offer(head, end, cost * 1.01, Chance::Head(entry));
    }

    #[inline(always)]
    fn offer(&mut self, from: u32, to: u32, cost: f32, chance: Chance) {
        match (from, to) {
            (NONE, _) => self.cut.source_arc(to, cost),
            (_, NONE) => self.cut.sink_arc(from, cost),
            _ => self.cut.arc(from, to, cost),
        }
        self.chances.push((from, to, chance));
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
