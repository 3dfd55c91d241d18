//! What is in each register at the current point.
//!
//! A variable that the plan no longer wants in a register is *stale*: its register counts as free,
//! but it stays there until that is written. So a reload never fetches what a register still holds,
//! and the store can wait for a colder block.

use alloc::vec::Vec;
use core::hint::select_unpredictable as select;

use super::wishes::WishId;
use crate::analyse::{Facts, Var};
use crate::ids::Table;
use crate::shuffle::Occupant;
use crate::target::cells::{Bank, Cells};

#[derive(Clone)]
struct File {
    used: Cells,
    stale: Cells,
    /// The last one stands for no cell.
    holders: [Var; 65],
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
        self.files.resize(facts.cells.banks(), File { used: 0, stale: 0, holders: [Var(0); 65] });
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

    /// The first variable that occupies any of `cells`, with its register.
    #[inline]
    pub fn first_within(&self, bank: Bank, cells: Cells) -> Option<(Var, Cells)> {
        let hit = cells & (self.files[bank].used | self.files[bank].stale);
        let var = (hit != 0).then(|| self.holder(bank, hit))?;
        Some((var, self.at[var]))
    }

    /// All such.
    #[inline]
    pub fn within(&self, bank: Bank, mut cells: Cells) -> impl Iterator<Item = (Var, Cells)> {
        core::iter::from_fn(move || self.first_within(bank, cells).inspect(|held| cells &= !held.1))
    }

    /// Lists every occupied register.
    pub fn list(&self, facts: &Facts, occupants: &mut Vec<Occupant>) {
        let held = self.files.ids().flat_map(|bank| self.within(bank, !0));
        occupants.extend(held.map(|(var, cells)| Occupant { cells, class: facts.var(var).class }));
    }

    /// Puts a variable that has no register in cells that hold nothing, or in none. It is stale there
    /// unless it `is_wanted`.
    #[inline(always)]
    pub fn put(&mut self, bank: Bank, var: Var, cells: Cells, is_wanted: bool) {
        let (file, wanted) = (&mut self.files[bank], select(is_wanted, cells, 0));
        debug_assert!(self.at[var] == 0 && cells & (file.used | file.stale) == 0);
        file.used |= wanted;
        file.stale |= cells ^ wanted;
        let mut rest = cells;
        loop {
            file.holders[rest.trailing_zeros() as usize] = var;
            rest &= rest.wrapping_sub(1);
            if rest == 0 {
                break;
            }
        }
        self.at[var] = cells;
    }

    /// The same at the head of a block, where it is wanted if it has a wish.
    #[inline(always)]
    pub fn seat(&mut self, bank: Bank, var: Var, cells: Cells, wish: WishId) {
        self.put(bank, var, cells, wish != WishId::default());
        self.wish[var] = wish;
    }

    /// Takes `var` out of its register, if it has one.
    #[inline]
    pub fn remove(&mut self, bank: Bank, var: Var) {
        let (file, cells) = (&mut self.files[bank], core::mem::take(&mut self.at[var]));
        file.used &= !cells;
        file.stale &= !cells;
    }

    /// Says whether `var` is still wanted in its register, if it has one. It leaves that unless it
    /// `is_live`. Only a live variable is wanted.
    #[inline(always)]
    pub fn pass(&mut self, bank: Bank, var: Var, is_wanted: bool, is_live: bool) {
        let (file, at) = (&mut self.files[bank], &mut self.at[var]);
        let (cells, wanted) = (*at, select(is_wanted, *at, 0));
        *at = select(is_live, cells, 0);
        file.used = file.used & !cells | wanted;
        file.stale = file.stale & !cells | *at & !wanted;
    }

    /// Empties every register, and shows `visit` what was there. A tuple comes again for each further
    /// cell, with none.
    #[inline]
    pub fn drain(&mut self, mut visit: impl FnMut(Var, Cells)) {
        for file in self.files.iter_mut() {
            let mut rest = core::mem::take(&mut file.used) | core::mem::take(&mut file.stale);
            while rest != 0 {
                let var = file.holders[rest.trailing_zeros() as usize % 64];
                rest &= rest - 1;
                visit(var, core::mem::take(&mut self.at[var]));
            }
        }
    }
}
