//! Small containers that several phases share.

use crate::ids::{Id, Ids, Table};

/// Disjoint sets of ids. The least member of a set stands for it.
#[derive(Default)]
pub(crate) struct UnionFind<I>(Table<I, I>);

impl<I: Id + Ord> UnionFind<I> {
    pub fn reset(&mut self, len: usize) {
        self.0.clear();
        self.0.extend(Ids::<I>::new(0..len));
    }

    #[inline]
    pub fn find(&mut self, mut id: I) -> I {
        while self.0[id] != id {
            let grandparent = self.0[self.0[id]];
            self.0[id] = grandparent;
            id = grandparent;
        }
        id
    }

    pub fn union(&mut self, a: I, b: I) {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.max(b)] = a.min(b);
    }
}

/// Marks an absent index.
pub(crate) const NONE: u32 = u32::MAX;
