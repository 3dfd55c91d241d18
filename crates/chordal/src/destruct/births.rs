//! Finds the results that a terminator must write straight into a carrier.
//!
//! No copy fits between a terminator and a hard edge, so a result that is an argument there is *born*
//! in the carrier of its parameter. It may have to outlive that carrier's next filling, so it has a
//! register of its own as well, which it enters on each edge where it lives on. If such an edge is
//! hard too, the variable is carried into that block as if it were a parameter.

use super::{is_hard, parameters, source};
use crate::analyse::{Entry, Facts, Var};
use crate::ids::{Id, Table};
use crate::util::{NONE, UnionFind};

/// Each place of birth is named by the first variable that is born in it.
#[derive(Default)]
pub(super) struct Births {
    of_var: Table<Var, Var>,
    of_entry: Table<Entry, Var>,
    shared: UnionFind<Var>,
}

impl Births {
    /// Where `var` is born, if it is born in a carrier.
    #[inline]
    pub fn of_var(&self, var: Var) -> Option<Var> {
        self.of_var.get(var.index()).copied().filter(|birth| birth.0 != NONE)
    }

    /// The place of birth that is the carrier of `entry`, if any.
    #[inline]
    pub fn of_entry(&self, entry: Entry) -> Option<Var> {
        self.of_entry.get(entry.index()).copied().filter(|birth| birth.0 != NONE)
    }

    pub fn compute(&mut self, facts: &Facts) {
        let Facts { flow, code, live, .. } = facts;
        self.of_var.clear();
        self.of_entry.clear();
        if !flow.has_hard_edges {
            return;
        }
        self.of_var.reset(code.vars.len(), Var(NONE));
        self.of_entry.reset(live.entries.len(), Var(NONE));
        self.shared.reset(code.vars.len());
        for edge in flow.edges.ids().filter(|&edge| is_hard(facts, edge)) {
            let along = &flow.edges[edge];
            for entry in parameters(facts, along.to) {
                if let Some(var) = source(facts, edge, entry).filter(|&v| code.ends(along.from, v))
                {
                    self.of_var[var] = var;
                    self.shared.union(var, self.of_entry(entry).unwrap_or(var));
                    self.of_entry[entry] = var;
                }
            }
        }
        for var in code.vars.ids() {
            if self.of_var(var).is_some() {
                let hard = flow.succs(facts.var(var).block).filter(|&edge| is_hard(facts, edge));
                let entries = hard.filter_map(|edge| live.find(code, flow.edges[edge].to, var));
                entries.for_each(|entry| self.of_entry[entry] = var);
            }
        }
        for birth in self.of_var.iter_mut().chain(self.of_entry.iter_mut()).filter(|b| b.0 != NONE)
        {
            *birth = self.shared.find(*birth);
        }
    }
}
