//! Places the stores of each evicted web at the cheapest cut between its definitions and the points
//! that need it in its slot.
//!
//! A slot stays right for as long as its variable lives, and across the edges within a web, so one
//! store on each path is enough. It may go after the definition, at the head of a block or on an edge.
//! This runs after assignment, when it is known where each variable is really lost from its register.
//!
//! The nodes are the heads and the ends of the blocks where the web is in a register. A node on the
//! sink's side is *clean*: the slot is right there.

use alloc::vec::Vec;

use crate::allocation::{Action, Place, Point};
use crate::analyse::{DEAD, Entry, Facts, Spot, Var, weight};
use crate::assign::{Assignment, Detour, inherits};
use crate::cut::{Cut, INFINITE};
use crate::draft::Draft;
use crate::error::{Fault, Problem, Site};
use crate::ids::{Block, Edge, Id, Inst, Reg, Table};
use crate::script::Turn;
use crate::util::NONE;
use crate::webs::Webs;

/// Where a store could go.
#[derive(Clone, Copy)]
enum Chance {
    Before(Inst, Var, Block, Reg),
    Edge(Edge, Entry),
}

#[derive(Default)]
pub(crate) struct Stores {
    /// The entries that are to be stored on an edge, sorted.
    on_edges: Vec<(Edge, Entry)>,
    /// As [`Assignment::needs`], led by the web.
    needs: Vec<(Var, Var, Block)>,
    graph: Graph,
}

#[derive(Default)]
struct Graph {
    cut: Cut,
    /// For each block, the node at its end for the web's member that enters it in a register.
    passing: Table<Block, u32>,
    /// For each variable, the node at the end of the block that defines it in a register.
    defined: Table<Var, u32>,
    /// The arcs that stand for stores. No node before means dirty; none after means clean.
    chances: Vec<(u32, u32, Chance)>,
}

struct Given<'a> {
    facts: &'a Facts<'a>,
    webs: &'a Webs,
    assignment: &'a Assignment,
    places: &'a [Place],
}

impl Stores {
    /// Emits the stores within blocks, and returns those that belong on edges.
    pub fn place(
        &mut self,
        facts: &Facts,
        webs: &Webs,
        assignment: &Assignment,
        draft: &mut Draft,
    ) -> Result<&[(Edge, Entry)], Fault> {
        let Self { on_edges, needs, graph } = self;
        on_edges.clear();
        needs.clear();
        needs.extend(assignment.needs.iter().map(|&(var, block)| (webs.of(var), var, block)));
        needs.sort_unstable_by_key(|need| need.0);
        if !needs.is_empty() {
            graph.passing.reset(facts.flow.blocks.len(), NONE);
            graph.defined.reset(facts.code.vars.len(), NONE);
        }
        for needs in needs.chunk_by(|a, b| a.0 == b.0) {
            graph
                .build(&Given { facts, webs, assignment, places: &draft.allocation.places }, needs);
            graph.cut.solve();
            let is_clean =
                |node, default| if node == NONE { default } else { graph.cut.is_sink_side(node) };
            for &(_, _, chance) in
                graph.chances.iter().filter(|c| !is_clean(c.0, false) && is_clean(c.1, true))
            {
                let (inst, var, block, from) = match chance {
                    Chance::Before(inst, var, block, from) => (inst, var, block, from),
                    Chance::Edge(edge, entry) => {
                        on_edges.push((edge, entry));
                        continue;
                    }
                };
                let class = facts.var(var).class;
                if facts.target.class(class).uncopyable {
                    let class = facts.target.class(class).name.clone();
                    return Err((Site::Inst(inst), Problem::Uncopyable { class }));
                }
                draft.script.actions.push(Action::Spill {
                    class,
                    from,
                    to: draft.slots.of(facts, webs, var),
                });
                draft.script.place(
                    Point::Before(inst),
                    Turn::Store,
                    facts.flow.frequency(block),
                    &mut draft.slots,
                );
            }
        }
        on_edges.sort_unstable();
        Ok(on_edges)
    }
}

impl Graph {
    fn build(&mut self, given: &Given, needs: &[(Var, Var, Block)]) {
        let (facts, heads) = (given.facts, &given.assignment.heads);
        let members = given.webs.members(needs[0].0);
        let cost =
            |block| f32::from(facts.target.costs().store) * weight(facts.flow.frequency(block));
        self.cut.reset(0);
        self.chances.clear();
        for var in members.clone() {
            let info = facts.var(var);
            self.defined[var] = NONE;
            if let Some((inst, reg)) = defining_register(given, var) {
                self.defined[var] = self.cut.add_node();
                if facts.code.ends(info.block, var) {
                    self.cut.source_arc(self.defined[var], INFINITE);
                } else {
                    let chance = Chance::Before(Inst(inst.0 + 1), var, info.block, reg);
                    self.offer(NONE, self.defined[var], cost(info.block), chance);
                }
            }
            for &entry in facts.live.of(var) {
                let block = facts.live.entries[entry].block;
                self.passing[block] = NONE;
                if heads[entry] != 0 {
                    let (head, end) = (self.cut.add_node(), self.cut.add_node());
                    self.passing[block] = end;
                    let reg = facts.class(info.class).reg(heads[entry]);
                    // Of two equal costs, take the earlier store: there are fewer of those.
                    let chance = Chance::Before(facts.function.first_inst(block), var, block, reg);
                    self.offer(head, end, cost(block) * 1.01, chance);
                }
            }
        }
        for &(_, var, block) in needs {
            let node = self.end(facts, var, block);
            if node != NONE {
                self.cut.sink_arc(node, INFINITE);
            }
        }
        for &entry in members.flat_map(|var| facts.live.of(var)) {
            self.link(given, entry);
        }
    }

    /// Adds the edges into `entry`.
    fn link(&mut self, given: &Given, entry: Entry) {
        let (facts, info) = (given.facts, &given.facts.live.entries[entry]);
        let head =
            self.passing[info.block].checked_sub(1).filter(|_| given.assignment.heads[entry] != 0);
        let is_inherited = inherits(facts, info.block);
        if head.is_none()
            && (is_inherited
                || info.first == DEAD
                || given.assignment.detour(entry) != Detour::None)
        {
            return;
        }
        for &edge in facts.flow.preds(info.block) {
            let (source, along) = (facts.source(edge, entry), &facts.flow.edges[edge]);
            let from = if given.webs.of(source.var) == given.webs.of(info.var) {
                self.end(facts, source.var, along.from)
            } else if head.is_some() && !facts.var(source.var).is_undefined {
                let dirty = self.cut.add_node();
                self.cut.source_arc(dirty, INFINITE);
                dirty
            } else {
                // A parameter in memory is written there by the edge itself.
                NONE
            };
            match (from, head) {
                (NONE, _) => {}
                (_, Some(head)) if is_inherited || along.spot == Spot::Hard => {
                    self.cut.arc(from, head, INFINITE)
                }
                (_, None) if along.spot == Spot::Hard => self.cut.sink_arc(from, INFINITE),
                _ => {
                    let cost =
                        along.price(f32::from(facts.target.costs().store), facts.target) * 1.02;
                    self.offer(from, head.unwrap_or(NONE), cost, Chance::Edge(edge, entry));
                }
            }
        }
    }

    fn offer(&mut self, from: u32, to: u32, cost: f32, chance: Chance) {
        match (from, to) {
            (NONE, _) => self.cut.source_arc(to, cost),
            (_, NONE) => self.cut.sink_arc(from, cost),
            _ => self.cut.arc(from, to, cost),
        }
        self.chances.push((from, to, chance));
    }

    /// The node of `var` at the end of `block`, or [`NONE`] if it is in its slot throughout.
    #[inline]
    fn end(&self, facts: &Facts, var: Var, block: Block) -> u32 {
        let info = facts.var(var);
        if info.block == block && info.def.is_some() {
            self.defined[var]
        } else {
            self.passing[block]
        }
    }
}

/// The instruction that defines `var` in a register, and that register.
fn defining_register(given: &Given, var: Var) -> Option<(Inst, Reg)> {
    let (code, def) = (given.facts.code, given.facts.var(var).def?);
    let step = &code.steps[code.ops[def].step];
    let position =
        given.facts.function.operand_range(step.inst).start + def.index() - step.ops.start as usize;
    match given.places[position] {
        Place::Reg(reg) => Some((step.inst, reg)),
        _ => None,
    }
}
