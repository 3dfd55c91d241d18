//! Gives the registers with [short encodings](crate::Target::add_short) to the variables that are
//! named most often.
//!
//! Most variables live briefly and find such a register by the class's order. What needs care is the
//! few that calls keep, which would go to whichever long-lived variables came first.

use crate::analyse::{Facts, Var};
use crate::ids::{Id, Table};
use crate::target::cells::{Bank, Cells};
use crate::webs::Webs;

#[derive(Default)]
pub(super) struct Short {
    /// The cells that busy webs and others prefer. Empty if the target has no such registers.
    preferred: Table<Bank, [Cells; 2]>,
    /// By web.
    mentions: Table<Var, u32>,
    /// A web is busy if it has so many: half as many as the busiest.
    busy: u32,
}

impl Short {
    pub fn reset(&mut self, facts: &Facts, webs: &Webs) {
        self.preferred.clear();
        if facts.target.short().is_empty() {
            return;
        }
        self.preferred.reset(facts.cells.banks(), [0, !0]);
        for class in facts.target.short().iter().map(|&class| facts.class(class)) {
            let [busy, others] = &mut self.preferred[class.bank];
            *busy |= class.all;
            *others &= !(class.all & facts.callee_saved(class.bank));
        }
        self.mentions.reset(facts.code.vars.len(), 0);
        facts.code.ops.iter().for_each(|op| self.mentions[webs.of(op.var)] += 1);
        self.busy = self.mentions.iter().max().map_or(0, |most| most / 2);
    }

    /// The cells of `bank` that `web` had better take.
    pub fn fitting(&self, bank: Bank, web: Var) -> Cells {
        let preferred = self.preferred.get(bank.index());
        preferred.map_or(!0, |cells| cells[usize::from(self.mentions[web] < self.busy)])
    }
}
