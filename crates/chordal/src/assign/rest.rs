//! Remembers which registers were in use lately, so that a loop can [let them rest](crate::Target::set_rest).

use alloc::vec::Vec;

use crate::analyse::Facts;
use crate::ids::{Id, Table};
use crate::target::cells::{Bank, Cells, ClassCells};

#[derive(Default)]
pub(super) struct Rest {
    span: usize,
    /// For each bank, the cells in use just after each of its last `span` values got a register.
    history: Vec<Cells>,
    /// For each bank, where its history is written next.
    next: Table<Bank, usize>,
}

impl Rest {
    pub fn reset(&mut self, facts: &Facts) {
        self.span = facts.target.rest().into();
        self.history.clear();
        self.next.clear();
        if self.span != 0 {
            self.history.resize(self.span * facts.cells.banks(), 0);
            self.next.reset(facts.cells.banks(), 0);
        }
    }

    pub fn note(&mut self, bank: Bank, used: Cells) {
        if self.span != 0 {
            self.history[bank.index() * self.span + self.next[bank]] = used;
            self.next[bank] = (self.next[bank] + 1) % self.span;
        }
    }

    /// The member of `class` within `room` that has rested longest, or long enough.
    pub fn freshest(&self, class: &ClassCells, mut room: Cells) -> Option<Cells> {
        let history = self.history.get(class.bank.index() * self.span..)?.get(..self.span)?;
        let (newer, older) = history.split_at(*self.next.get(class.bank.index())?);
        for used in older.iter().chain(newer).rev() {
            if class.first(room & !used).is_none() {
                break;
            }
            room &= !used;
        }
        class.first(room)
    }
}
