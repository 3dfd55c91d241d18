//! Joins parameters with their arguments into *webs*: sets of variables of which no two are ever
//! live together. A web has one slot, so its edges cost nothing in memory, and one preferred register.
//!
//! Most connected [`clusters`] pass the test for interference whole, and are webs as they stand. The
//! others are a [`tangle`] to be split. Leaving SSA form uses the same two steps.

pub(crate) mod clock;
mod clusters;
mod fit;
mod partition;
mod tangle;

pub(crate) use clusters::{Cluster, Clusters};
pub(crate) use fit::Fit;
pub(crate) use partition::{Node, Part, Tenure};
pub(crate) use tangle::Tangle;

use crate::analyse::{Facts, Mode, Op, Var};
use crate::homes::Homes;
use crate::ids::Table;
use crate::util::NONE;
use clock::Stretch;

#[derive(Default)]
pub(crate) struct Webs {
    /// Computed first. All members of a web have the same.
    pub homes: Homes,
    /// Each variable's web, named by its first member in dominance order.
    web: Table<Var, Var>,
    /// The next member in dominance order.
    next: Table<Var, Var>,
    clusters: Clusters,
    tangle: Tangle,
    nodes: Table<Var, Node>,
    /// For each part of the current cluster, its latest member.
    latest: Table<Part, Var>,
}

impl Webs {
    #[inline]
    pub fn of(&self, var: Var) -> Var {
        self.web[var]
    }

    pub fn members(&self, web: Var) -> impl Iterator<Item = Var> + Clone {
        core::iter::successors(Some(web), |&var| Some(self.next[var]).filter(|v| v.0 != NONE))
    }

    pub fn compute(&mut self, facts: &Facts) {
        let Self { homes, web, next, clusters, tangle, nodes, latest } = self;
        web.clear();
        web.extend((0..facts.code.vars.len() as u32).map(Var));
        next.reset(facts.code.vars.len(), Var(NONE));
        // After a second return a slot must still hold what it held at the first.
        if facts.code.returns_twice {
            return;
        }
        find_affinities(facts, homes, clusters);
        let mut append = |last: Var, var: Var| (web[var], next[last]) = (web[last], var);
        let visit = |cluster: Cluster| {
            if cluster.is_clear {
                return cluster.members.windows(2).for_each(|pair| append(pair[0], pair[1]));
            }
            split(facts, &cluster, tangle, nodes);
            latest.reset(tangle.partition.parts(), Var(NONE));
            for &var in cluster.members {
                let last = core::mem::replace(&mut latest[tangle.partition.part(nodes[var])], var);
                if last.0 != NONE {
                    append(last, var);
                }
            }
        };
        // Copies are folded, so each variable is a value of its own.
        clusters.each(facts, |var| var, visit);
        if facts.is_large() {
            (*clusters, *tangle, *nodes, *latest) = Default::default();
        }
    }
}

fn find_affinities(facts: &Facts, homes: &Homes, clusters: &mut Clusters) {
    clusters.clear();
    let slot_shape = |var| {
        let class = facts.target.class(facts.var(var).class);
        (class.size, class.align)
    };
    let is_kin = |param, arg| {
        can_share(facts, arg)
            && (facts.var(arg).class == facts.var(param).class
                || slot_shape(arg) == slot_shape(param))
            && homes.of(arg) == homes.of(param)
    };
    for &block in &facts.flow.order[..facts.flow.reachable] {
        for (position, &param) in facts.code.params(block).iter().enumerate() {
            for &edge in facts.flow.preds(block) {
                let arg = facts.code.args(edge)[position].var;
                if is_kin(param, arg) {
                    clusters.add(param, arg, facts.flow.edges[edge].frequency);
                }
            }
        }
    }
}

/// A recipe needs no slot, and what a terminator may write to the stack may need the slot of a hard edge.
fn can_share(facts: &Facts, var: Var) -> bool {
    let info = facts.var(var);
    let on_stack =
        || info.def.is_some_and(|def| !matches!(facts.code.ops[def].mode, Mode::Reg | Mode::Fixed));
    // A tie in a slot fills it beforehand, when another operand may still be read from there.
    let crowds = |def: &Op| {
        def.mode == Mode::Foldable && def.tie.is_some() && {
            let ops = facts.code.ops(&facts.code.steps[def.step]);
            ops.iter().any(|op| matches!(op.mode, Mode::Any | Mode::Stack))
        }
    };
    !info.def.is_some_and(|def| crowds(&facts.code.ops[def]))
        && info.remat.is_none()
        && !(facts.flow.has_hard_edges && on_stack() && facts.code.ends(info.block, var))
}

fn split(facts: &Facts, cluster: &Cluster, tangle: &mut Tangle, nodes: &mut Table<Var, Node>) {
    tangle.clear(facts);
    nodes.resize(facts.code.vars.len(), Node(NONE));
    let tenure = |node, stretch: Stretch| Tenure {
        node,
        value: stretch.var,
        start: stretch.start,
        end: stretch.end(facts.code),
    };
    for &var in cluster.members {
        // A slot takes any class.
        nodes[var] = tangle.partition.add_node(Fit::default());
        let first = Stretch::first(facts, var);
        tangle.partition.add_write(facts, first.block, tenure(nodes[var], first));
    }
    for &var in cluster.members {
        tangle.partition.add_live_ins(facts, var, |stretch| tenure(nodes[var], stretch));
    }
    for affinity in cluster.affinities {
        tangle.link(nodes[affinity.to], nodes[affinity.from], affinity.frequency);
    }
    tangle.join_dearest_first(facts);
}
