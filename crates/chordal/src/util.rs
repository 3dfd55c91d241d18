//! Small containers that several phases share.

use alloc::borrow::ToOwned;
use alloc::vec::Vec;

use crate::ids::{Id, Table};

/// Disjoint sets of ids. The least member of a set stands for it.
#[derive(Default)]
pub(crate) struct UnionFind<I>(Table<I, I>);

impl<I: Id + Ord> UnionFind<I> {
    pub fn reset(&mut self, len: usize) {
        self.0.clear();
        self.0.extend((0..len).map(I::new));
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

/// The buffers of a stable counting sort.
pub(crate) struct Sorter<T> {
    starts: Vec<u32>,
    unsorted: Vec<T>,
}

impl<T> Default for Sorter<T> {
    fn default() -> Self {
        Self { starts: Vec::new(), unsorted: Vec::new() }
    }
}

impl<T: Copy> Sorter<T> {
    /// Sorts `items` by a key that is below `bound`.
    pub fn sort(&mut self, items: &mut [T], bound: usize, key: impl Fn(&T) -> usize) {
        if items.len() <= 16 {
            return items.sort_by_key(key);
        }
        self.starts.clear();
        self.starts.extend(core::iter::repeat_n(0, bound));
        let starts = self.starts.as_mut_slice();
        items.iter().for_each(|item| starts[key(item)] += 1);
        starts.iter_mut().fold(0, |total, start| total + core::mem::replace(start, total));
        items.clone_into(&mut self.unsorted);
        for item in &self.unsorted {
            let start = &mut starts[key(item)];
            items[*start as usize] = *item;
            *start += 1;
        }
    }
}

/// Filtering with no branch to mispredict.
pub(crate) trait PushIf<T> {
    fn push_if(&mut self, item: T, is_wanted: bool);
    /// Appends the items that come with `true`.
    fn extend_if(&mut self, items: impl Iterator<Item = (T, bool)>);
}

impl<T: Copy> PushIf<T> for Vec<T> {
    #[inline(always)]
    fn push_if(&mut self, item: T, is_wanted: bool) {
        let len = self.len();
        self.push(item);
        self.truncate(len + usize::from(is_wanted));
    }

    #[inline(always)]
    fn extend_if(&mut self, items: impl Iterator<Item = (T, bool)>) {
        items.for_each(|(item, is_wanted)| self.push_if(item, is_wanted));
    }
}

/// `amount` if `condition` holds and otherwise 0, with no branch.
#[inline(always)]
pub(crate) fn when(condition: bool, amount: f32) -> f32 {
    amount * const { &[0.0, 1.0] }[usize::from(condition)]
}

/// As `f32::max` for what are numbers, in one instruction.
#[inline(always)]
pub(crate) fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// Marks an absent index.
pub(crate) const NONE: u32 = u32::MAX;
