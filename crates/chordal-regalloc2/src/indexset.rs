//! A sparse set of numbers. The allocator does not use it, but regalloc2 exports one.

use alloc::collections::BTreeSet;

/// A set of indices.
#[derive(Clone, Debug, Default)]
pub struct IndexSet(BTreeSet<usize>);

impl IndexSet {
    /// An empty set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Puts `index` in or takes it out.
    pub fn set(&mut self, index: usize, member: bool) {
        if member {
            self.0.insert(index);
        } else {
            self.0.remove(&index);
        }
    }

    /// Makes this a copy of `other`.
    pub fn assign(&mut self, other: &Self) {
        self.0.clone_from(&other.0);
    }

    /// Whether `index` is a member.
    pub fn get(&self, index: usize) -> bool {
        self.0.contains(&index)
    }

    /// Puts all of `other` in, and tells whether the set grew.
    pub fn union_with(&mut self, other: &Self) -> bool {
        let before = self.0.len();
        self.0.extend(&other.0);
        self.0.len() > before
    }

    /// The members.
    pub fn iter(&self) -> impl Iterator<Item = usize> + '_ {
        self.0.iter().copied()
    }
}
