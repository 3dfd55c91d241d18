//! Gives the registers with [short encodings](crate::Target::add_short) to the variables that are
//! named most often for the room that they take.

use crate::analyse::{DEAD, Facts, Var};
use crate::ids::Table;
use crate::target::cells::{Bank, Cells};
use crate::webs::Webs;

/// A web that outlives a block has to be named so often.
const OFTEN: u8 = 5;

#[derive(Default)]
pub(super) struct Short {
    /// Empty if the target has no such registers.
    cells: Table<Bank, Cells>,
    /// By web: how often it is named, or [`OFTEN`] if it stays within a block.
    merits: Table<Var, u8>,
}

impl Short {
    pub fn reset(&mut self, facts: &Facts, webs: &Webs) {
        self.cells.clear();
        if facts.target.short().is_empty() {
            return;
        }
        self.cells.reset(facts.cells.banks(), 0);
        for class in facts.target.short().iter().map(|&class| facts.class(class)) {
            self.cells[class.bank] |= class.all;
        }
        self.merits.reset(facts.code.vars.len(), 0);
        for op in facts.code.ops.iter() {
            let info = facts.var(op.var);
            let is_local =
                info.def.is_some() && info.last != DEAD && facts.code.ops[info.last].next == DEAD;
            let merit = &mut self.merits[webs.of(op.var)];
            *merit =
                merit.saturating_add(if is_local && webs.of(op.var) == op.var { OFTEN } else { 1 });
        }
    }

    /// The cells of `bank` that `web` had better take.
    pub fn fitting(&self, bank: Bank, web: Var) -> Cells {
        match self.cells.get(usize::from(bank.0)) {
            Some(&short) if self.merits[web] >= OFTEN => short,
            Some(&short) => !short,
            None => !0,
        }
    }
}
