//! Groups parameters with their arguments into *webs*: sets of variables of which no two are ever
//! live together. A web has one slot, so its edges cost nothing in memory, and one preferred register.
//!
//! Interference is tested without a graph. With a set sorted in dominance order, a member can only
//! be the first to clash with its nearest dominating member (Boissinot et al. 2009). Most connected
//! groups of parameters pass that test whole. The others are built up from their hottest edges, so
//! the copies that remain are the cheap ones.

use alloc::vec::Vec;

use crate::analyse::{DEAD, Facts, LIVE_OUT, Mode, Var};
use crate::ids::{Id, Table};
use crate::util::{NONE, UnionFind};

/// How many members the tests for one group may visit, for each of its edges. It keeps a huge and
/// tangled group from taking quadratic time; its coldest edges are then left as copies.
const EFFORT: usize = 256;

#[derive(Clone, Copy)]
struct Affinity {
    group: Var,
    param: Var,
    arg: Var,
    frequency: f32,
}

#[derive(Default)]
pub(crate) struct Webs {
    /// Each variable's web, named by its first member in dominance order.
    web: Table<Var, Var>,
    /// The next member in dominance order.
    next: Table<Var, Var>,
    groups: UnionFind<Var>,
    affinities: Vec<Affinity>,
    candidates: Vec<Var>,
    ancestors: Vec<Var>,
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
        self.web.clear();
        self.web.extend(facts.code.vars.ids());
        self.next.reset(facts.code.vars.len(), Var(NONE));
        // After a second return a slot must still hold what it held at the first.
        if facts.code.returns_twice {
            return;
        }
        let mut affinities = core::mem::take(&mut self.affinities);
        self.find_affinities(facts, &mut affinities);
        for group in affinities.chunk_by_mut(|a, b| a.group == b.group) {
            self.candidates.clear();
            self.candidates.extend(group.iter().flat_map(|a| [a.param, a.arg]));
            self.candidates.sort_unstable_by_key(|&var| dominance_key(facts, var));
            self.candidates.dedup();
            if !self.try_join(facts) {
                self.join_hottest_first(facts, group);
            }
        }
        self.affinities = affinities;
    }

    fn find_affinities(&mut self, facts: &Facts, affinities: &mut Vec<Affinity>) {
        affinities.clear();
        let slot_shape = |var| {
            let class = facts.target.class(facts.var(var).class);
            (class.size, class.align)
        };
        for edge in facts.flow.edges.ids().filter(|&edge| !facts.code.args(edge).is_empty()) {
            let (to, frequency) = (facts.flow.edges[edge].to, facts.flow.edges[edge].frequency);
            for (arg, &param) in facts.code.args(edge).iter().zip(facts.code.params(to)) {
                let arg = arg.var;
                if arg != param && can_share(facts, arg) && slot_shape(arg) == slot_shape(param) {
                    affinities.push(Affinity { group: param, param, arg, frequency });
                }
            }
        }
        if affinities.is_empty() {
            return;
        }
        self.groups.reset(facts.code.vars.len());
        affinities.iter().for_each(|a| self.groups.union(a.param, a.arg));
        affinities.iter_mut().for_each(|a| a.group = self.groups.find(a.param));
        affinities.sort_unstable_by_key(|a| (a.group, a.param, a.arg));
        affinities.dedup_by(|later, kept| {
            let same = (later.param, later.arg) == (kept.param, kept.arg);
            kept.frequency += if same { later.frequency } else { 0.0 };
            same
        });
    }

    fn join_hottest_first(&mut self, facts: &Facts, group: &mut [Affinity]) {
        group.sort_unstable_by_key(|a| (!a.frequency.to_bits(), a.param, a.arg));
        let mut effort = EFFORT * group.len();
        let mut candidates = Vec::new();
        for affinity in group {
            let (a, b) = (self.web[affinity.param], self.web[affinity.arg]);
            if a == b || effort == 0 {
                continue;
            }
            core::mem::swap(&mut candidates, &mut self.candidates);
            candidates.clear();
            let mut rest = self.members(b).peekable();
            for var in self.members(a) {
                let key = dominance_key(facts, var);
                while let Some(other) = rest.next_if(|&other| dominance_key(facts, other) < key) {
                    candidates.push(other);
                }
                candidates.push(var);
            }
            candidates.extend(rest);
            effort = effort.saturating_sub(candidates.len());
            core::mem::swap(&mut candidates, &mut self.candidates);
            self.try_join(facts);
        }
    }

    /// Makes a web of the candidates, which are in dominance order, unless two of them interfere.
    fn try_join(&mut self, facts: &Facts) -> bool {
        self.ancestors.clear();
        for &var in &self.candidates {
            let is_above =
                |&a: &Var| facts.flow.dominates(facts.var(a).block, facts.var(var).block);
            while self.ancestors.last().is_some_and(|ancestor| !is_above(ancestor)) {
                self.ancestors.pop();
            }
            if self.ancestors.last().is_some_and(|&above| is_live_at_def(facts, above, var)) {
                return false;
            }
            self.ancestors.push(var);
        }
        for (position, &var) in self.candidates.iter().enumerate() {
            self.web[var] = self.candidates[0];
            self.next[var] = self.candidates.get(position + 1).copied().unwrap_or(Var(NONE));
        }
        true
    }
}

/// A recipe needs no slot, and what a terminator may write to the stack may need the slot of a hard edge.
fn can_share(facts: &Facts, var: Var) -> bool {
    let info = facts.var(var);
    let on_stack =
        || info.def.is_some_and(|def| !matches!(facts.code.ops[def].mode, Mode::Reg | Mode::Fixed));
    info.remat.is_none()
        && !(facts.flow.has_hard_edges && on_stack() && facts.code.ends(info.block, var))
}

#[inline]
fn dominance_key(facts: &Facts, var: Var) -> u64 {
    u64::from(facts.flow.blocks[facts.var(var).block].dominated.start) << 32 | var.index() as u64
}

/// Whether `above`, whose definition dominates that of `var`, is still needed there.
fn is_live_at_def(facts: &Facts, above: Var, var: Var) -> bool {
    let (code, block) = (facts.code, facts.var(var).block);
    let last = if facts.var(above).block == block {
        facts.var(above).last
    } else {
        let Some(entry) = facts.live.find(code, block, above) else { return false };
        facts.live.entries[entry].last
    };
    let Some(def) = facts.var(var).def.filter(|_| last != DEAD) else { return true };
    // Uses within one step are linked in any order of time, so look at them all.
    let step = &code.steps[code.ops[def].step];
    code.ops[last].next == LIVE_OUT
        || code.ops[last].step > code.ops[def].step
        || (code.ops(step).iter())
            .any(|op| op.var == above && (op.role.is_def() || op.time() >= code.ops[def].time()))
}
