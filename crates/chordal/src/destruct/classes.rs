//! Deals variables and carriers into congruence classes, each of which is one virtual register.
//!
//! A cluster that is clear of interference and has a common register class needs no copy at all, so its
//! carriers are never written and need no thought. Any other cluster goes into [`Isolation`].

use alloc::vec::Vec;

use super::isolation::Isolation;
use super::{Given, VReg, add_register, copied, parameters, source};
use crate::analyse::{Entry, Facts, Var};
use crate::error::Fault;
use crate::ids::{Class, Table};
use crate::util::NONE;
use crate::webs::{Cluster, Clusters};

/// The virtual register of each variable, place of birth and carrier.
#[derive(Default)]
pub(super) struct VRegs {
    pub vars: Table<Var, VReg>,
    pub births: Table<Var, VReg>,
    pub carriers: Table<Entry, VReg>,
    /// Some cluster did not get one register.
    pub has_copies: bool,
    /// Some terminator's result has a place of birth.
    pub has_births: bool,
}

impl VRegs {
    #[inline]
    pub fn of(&self, var: Var) -> VReg {
        self.vars[var]
    }

    #[inline]
    pub fn birth(&self, var: Var) -> Option<VReg> {
        Some(self.births[var]).filter(|register| register.0 != NONE)
    }

    #[inline]
    pub fn carrier(&self, entry: Entry) -> Option<VReg> {
        Some(self.carriers[entry]).filter(|register| register.0 != NONE)
    }
}

#[derive(Default)]
pub(super) struct Classes {
    vregs: VRegs,
    clusters: Clusters,
    isolation: Isolation,
}

impl Classes {
    pub fn run(&mut self, given: &Given, classes: &mut Vec<Class>) -> Result<&VRegs, Fault> {
        let Self { vregs, clusters, isolation } = self;
        let (facts, vars) = (given.facts, &given.facts.code.vars);
        classes.clear();
        vregs.vars.reset(vars.len(), VReg(NONE));
        vregs.births.reset(vars.len(), VReg(NONE));
        vregs.carriers.reset(facts.live.entries.len(), VReg(NONE));
        (vregs.has_copies, vregs.has_births) = (false, false);
        isolation.prepare(facts);
        find_affinities(facts, clusters);
        let mut outcome = Ok(());
        let visit = |cluster: Cluster| {
            if given.coalesce
                && cluster.is_clear
                && let Some(fit) = isolation.common_fit(facts, cluster.members.iter().copied())
            {
                let register = add_register(classes, fit.class);
                cluster.members.iter().for_each(|&var| vregs.vars[var] = register);
            } else if outcome.is_ok() {
                outcome = isolation.run(given, cluster.members, vregs, classes);
            }
        };
        clusters.each(facts, |var| given.origins.of(var), visit);
        outcome?;
        for (vreg, info) in vregs.vars.iter_mut().zip(vars.iter()).filter(|pair| pair.0.0 == NONE) {
            *vreg = add_register(classes, info.class);
        }
        Ok(vregs)
    }
}

fn find_affinities(facts: &Facts, clusters: &mut Clusters) {
    clusters.clear();
    for var in facts.code.vars.ids() {
        if let Some(from) = copied_within_bank(facts, var) {
            clusters.add(var, from, facts.flow.frequency(facts.var(var).block));
        }
    }
    for edge in facts.flow.edges.ids().filter(|&edge| !facts.code.args(edge).is_empty()) {
        let along = &facts.flow.edges[edge];
        for entry in parameters(facts, along.to) {
            if let Some(from) = source(facts, edge, entry) {
                clusters.add(facts.live.entries[entry].var, from, along.frequency);
            }
        }
    }
}

pub(super) fn copied_within_bank(facts: &Facts, var: Var) -> Option<Var> {
    copied(facts, var).filter(|&from| facts.var(from).bank == facts.var(var).bank)
}
