//! What is in each register at the current point.
//!
//! A variable that the plan no longer wants in a register is *stale*: its register counts as free,
//! but it stays there until that is written. So a reload never fetches what a register still holds,
//! and the store can wait for a colder block.

use alloc::vec::Vec;

use super::wishes::WishId;
use crate::analyse::{Facts, Var};
use crate::ids::Table;
use crate::shuffle::Occupant;
use crate::target::cells::{Bank, Cells};

#[derive(Clone)]
struct File {
    used: Cells,
    stale: Cells,
    holders: [Var; 64],
}

#[derive(Default)]
pub(super) struct Registers {
    files: Table<Bank, File>,
    at: Table<Var, Cells>,
    /// The wish that each variable had when it was last mentioned.
    pub wish: Table<Var, WishId>,
}

impl Registers {
    pub fn reset(&mut self, facts: &Facts) {
        self.files.resize(facts.cells.banks(), File { used: 0, stale: 0, holders: [Var(0); 64] });
        self.files.iter_mut().for_each(|file| (file.used, file.stale) = (0, 0));
        self.at.reset(facts.code.vars.len(), 0);
        self.wish.reset(facts.code.vars.len(), WishId::default());
    }

    /// The register of `var`, stale or not, or 0.
    #[inline]
    pub fn at(&self, var: Var) -> Cells {
        self.at[var]
    }

    /// The cells of the variables that are not stale.
    #[inline]
    pub fn used(&self, bank: Bank) -> Cells {
        self.files[bank].used
    }

    #[inline]
    pub fn stale(&self, bank: Bank) -> Cells {
        self.files[bank].stale
    }

    /// The variable in the lowest of `cells`, which must be occupied.
    #[inline]
    pub fn holder(&self, bank: Bank, cells: Cells) -> Var {
        self.files[bank].holders[cells.trailing_zeros() as usize % 64]
    }

    #[inline]
    pub fn stale_in(&self, bank: Bank, cells: Cells) -> Option<Var> {
        let hit = self.files[bank].stale & cells;
        (hit != 0).then(|| self.holder(bank, hit))
    }

    /// The variables that occupy any of `cells`, each with its register.
    #[inline]
    pub fn within(&self, bank: Bank, cells: Cells) -> impl Iterator<Item = (Var, Cells)> {
        let mut rest = cells & (self.files[bank].used | self.files[bank].stale);
        core::iter::from_fn(move || {
            let var = (rest != 0).then(|| self.holder(bank, rest))?;
            rest &= !self.at[var];
            Some((var, self.at[var]))
        })
    }

    /// Lists every occupied register.
    pub fn list(&self, facts: &Facts, occupants: &mut Vec<Occupant>) {
        let held = self.files.ids().flat_map(|bank| self.within(bank, !0));
        occupants.extend(held.map(|(var, cells)| Occupant { cells, class: facts.var(var).class }));
    }

    /// Puts a variable that has no register in cells that hold nothing.
    #[inline]
    pub fn put(&mut self, bank: Bank, var: Var, cells: Cells) {
        let file = &mut self.files[bank];
        debug_assert!(self.at[var] == 0 && cells & (file.used | file.stale) == 0);
        file.used |= cells;
        let mut rest = cells;
        loop {
            file.holders[rest.trailing_zeros() as usize % 64] = var;
            rest &= rest.wrapping_sub(1);
            if rest == 0 {
                break;
            }
        }
        self.at[var] = cells;
    }

    /// Takes `var` out of its register, if it has one.
    #[inline]
    pub fn remove(&mut self, bank: Bank, var: Var) {
        let (file, cells) = (&mut self.files[bank], core::mem::take(&mut self.at[var]));
        file.used &= !cells;
        file.stale &= !cells;
    }

    /// Says whether `var` is still wanted in its register, if it has one.
    #[inline]
    pub fn keep(&mut self, bank: Bank, var: Var, is_wanted: bool) {
        let (file, cells) = (&mut self.files[bank], self.at[var]);
        let wanted = if is_wanted { cells } else { 0 };
        file.used = file.used & !cells | wanted;
        file.stale = (file.stale | cells) & !wanted;
    }

    /// Empties every register, and shows `visit` what was there.
    #[inline]
    pub fn drain(&mut self, mut visit: impl FnMut(Var, Cells)) {
        for file in self.files.iter_mut() {
            let mut rest = core::mem::take(&mut file.used) | core::mem::take(&mut file.stale);
            while rest != 0 {
                let var = file.holders[rest.trailing_zeros() as usize % 64];
                let cells = core::mem::take(&mut self.at[var]);
                rest &= !cells;
                visit(var, cells);
            }
        }
    }
}
