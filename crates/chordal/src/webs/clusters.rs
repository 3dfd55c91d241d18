//! Finds the *clusters* of variables that copies connect, and tests each one whole.
//!
//! Interference is tested without a graph. With a cluster sorted in dominance order, a member can only
//! be the first to clash with its nearest dominating member, or with one that was still live at that
//! member's definition because it has the same value (Boissinot et al. 2009).

use alloc::vec::Vec;

use super::clock::Stretch;
use crate::analyse::{Facts, Var};
use crate::ids::{Id, Table};
use crate::util::{NONE, Sorter, UnionFind};

/// A copy that goes if two variables share a place.
#[derive(Clone, Copy)]
pub(crate) struct Affinity {
    cluster: Var,
    pub to: Var,
    pub from: Var,
    pub frequency: f32,
}

pub(crate) struct Cluster<'a> {
    /// In dominance order.
    pub members: &'a [Var],
    pub affinities: &'a [Affinity],
    /// No two members with different values are ever live together.
    pub is_clear: bool,
}

#[derive(Default)]
pub(crate) struct Clusters {
    affinities: Vec<Affinity>,
    sets: UnionFind<Var>,
    sorter: Sorter<Affinity>,
    /// Whether each variable has been listed with its cluster.
    is_listed: Table<Var, bool>,
    keys: Vec<u64>,
    members: Vec<Var>,
    /// The members that dominate the current one, each with the position in this stack of the
    /// nearest that is live at its definition.
    ancestors: Vec<(Var, u32)>,
}

impl Clusters {
    pub fn clear(&mut self) {
        self.affinities.clear();
    }

    #[inline]
    pub fn add(&mut self, to: Var, from: Var, frequency: f32) {
        match self.affinities.last_mut() {
            _ if to == from => {}
            Some(last) if (last.to, last.from) == (to, from) => last.frequency += frequency,
            _ => self.affinities.push(Affinity { cluster: to, to, from, frequency }),
        }
    }

    /// Visits every cluster. `origin` gives the same variable for all that have one value.
    #[inline]
    pub fn each(
        &mut self,
        facts: &Facts,
        origin: impl Fn(Var) -> Var,
        mut visit: impl FnMut(Cluster),
    ) {
        let Self { affinities, sets, sorter, is_listed, keys, members, ancestors } = self;
        if affinities.is_empty() {
            return;
        }
        sets.reset(facts.code.vars.len());
        affinities.iter().for_each(|a| sets.union(a.to, a.from));
        affinities.iter_mut().for_each(|a| a.cluster = sets.find(a.to));
        sorter.sort(affinities, facts.code.vars.len(), |a| a.cluster.index());
        is_listed.reset(facts.code.vars.len(), false);
        for affinities in affinities.chunk_by(|a, b| a.cluster == b.cluster) {
            keys.clear();
            for affinity in affinities {
                for var in [affinity.to, affinity.from] {
                    if !core::mem::replace(&mut is_listed[var], true) {
                        keys.push(dominance_key(facts, var));
                    }
                }
            }
            keys.sort_unstable();
            members.clear();
            members.extend(keys.iter().map(|&key| Var(key as u32)));
            let is_clear = is_clear(facts, members, &origin, ancestors);
            visit(Cluster { members, affinities, is_clear });
        }
    }
}

#[inline]
fn is_clear(
    facts: &Facts,
    members: &[Var],
    origin: impl Fn(Var) -> Var,
    ancestors: &mut Vec<(Var, u32)>,
) -> bool {
    ancestors.clear();
    for &var in members {
        let Stretch { block, start, .. } = Stretch::first(facts, var);
        let is_above = |above: Var| facts.flow.dominates(facts.var(above).block, block);
        while ancestors.last().is_some_and(|&(above, _)| !is_above(above)) {
            ancestors.pop();
        }
        let mut live = ancestors.len().checked_sub(1).map_or(NONE, |top| top as u32);
        while let Some(&(above, next)) = ancestors.get(live as usize) {
            if Stretch::within(facts, above, block).is_some_and(|s| s.end(facts.code) >= start) {
                if origin(above) != origin(var) {
                    return false;
                }
                break;
            }
            live = next;
        }
        ancestors.push((var, live));
    }
    true
}

/// A number that sorts in dominance order, with the variable as its low half.
#[inline]
fn dominance_key(facts: &Facts, var: Var) -> u64 {
    u64::from(facts.flow.blocks[facts.var(var).block].dominated.start) << 32 | var.index() as u64
}
