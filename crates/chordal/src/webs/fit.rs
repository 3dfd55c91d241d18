//! The register class of values that share a virtual register.

use core::cmp::Reverse;

use crate::analyse::Facts;
use crate::ids::Class;
use crate::target::cells::Cells;

#[derive(Clone, Copy, Default)]
pub(crate) struct Fit {
    pub class: Class,
    /// The cells that operands ask for by name, which a narrower class must keep.
    pub needs: Cells,
}

impl Fit {
    /// The largest common subclass that suits both, if there is one.
    #[inline]
    pub fn meet(self, other: Self, facts: &Facts) -> Option<Self> {
        let needs = self.needs | other.needs;
        if self.class == other.class {
            return Some(Self { class: self.class, needs });
        }
        let suits =
            |&class: &Class| self.narrows_to(class, facts) && other.narrows_to(class, facts);
        let class = [self.class, other.class].into_iter().find(suits).or_else(|| {
            let common = facts.cells.classes.ids().filter(suits);
            common.min_by_key(|&class| Reverse(facts.class(class).members.len()))
        })?;
        Some(Self { class, needs })
    }

    fn narrows_to(self, class: Class, facts: &Facts) -> bool {
        let (own, new) = (facts.target.class(self.class), facts.target.class(class));
        let cells = facts.class(class);
        // The cells of a tuple do not tell which tuples a class has.
        let keeps_needs = self.needs == 0 || cells.width == 1 && self.needs & !cells.all == 0;
        class == self.class
            || cells.is_within(self.class)
                && (own.size, own.uncopyable) == (new.size, new.uncopyable)
                && keeps_needs
                && cells.first(facts.usable(class)).is_some()
    }
}
