//! Typed indices, and the flat arrays that they index.

use alloc::vec::Vec;
use core::fmt;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut, Index, IndexMut, Range};

/// A dense index into one of the arrays of a [`Target`](crate::Target), a
/// [`Function`](crate::Function) or an [`Allocation`](crate::Allocation).
pub trait Id: Copy {
    /// The id at `index`, which must fit the id's integer type.
    fn new(index: usize) -> Self;
    /// The position in the array.
    fn index(self) -> usize;
}

macro_rules! ids {
    ($($(#[$doc:meta])* $vis:vis struct $name:ident($int:ty) = $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(transparent)]
        $vis struct $name(pub $int);

        impl $crate::ids::Id for $name {
            #[inline]
            fn new(index: usize) -> Self {
                Self(index as $int)
            }
            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl core::fmt::Display for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0)
            }
        }

        impl core::fmt::Debug for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                core::fmt::Display::fmt(self, f)
            }
        }
    )*};
}
pub(crate) use ids;

ids! {
    /// A physical register.
    pub struct Reg(u16) = "r";
    /// A register class.
    pub struct Class(u16) = "class";
    /// A set of registers. The default, [`Set::EMPTY`], exists in every target.
    pub struct Set(u32) = "set";
    /// An SSA value.
    pub struct Value(u32) = "v";
    /// An instruction. Instructions are numbered through the function, block after block.
    pub struct Inst(u32) = "i";
    /// A basic block. Block 0 is the entry.
    pub struct Block(u32) = "b";
    /// A control-flow edge. Edges are numbered through the function, block after block.
    pub struct Edge(u32) = "e";
    /// A stack slot.
    pub struct Slot(u32) = "s";
}

impl Set {
    /// The set of no registers.
    pub const EMPTY: Set = Set(0);
}

/// Consecutive ids.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ids<I>(Range<usize>, PhantomData<I>);

impl<I: Id> Ids<I> {
    #[inline]
    pub(crate) fn new(range: Range<usize>) -> Self {
        Self(range, PhantomData)
    }

    /// The indices of the ids that remain.
    #[inline]
    pub fn indices(&self) -> Range<usize> {
        self.0.clone()
    }
}

impl<I: Id> Iterator for Ids<I> {
    type Item = I;
    #[inline]
    fn next(&mut self) -> Option<I> {
        self.0.next().map(I::new)
    }
    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl<I: Id> DoubleEndedIterator for Ids<I> {
    #[inline]
    fn next_back(&mut self) -> Option<I> {
        self.0.next_back().map(I::new)
    }
}

impl<I: Id> ExactSizeIterator for Ids<I> {}

/// A vector indexed by one kind of id.
#[derive(PartialEq)]
pub(crate) struct Table<I, T>(Vec<T>, PhantomData<I>);

impl<I: Id, T> Table<I, T> {
    #[inline]
    pub fn add(&mut self, item: T) -> I {
        self.0.push(item);
        I::new(self.0.len() - 1)
    }

    pub fn ids(&self) -> Ids<I> {
        Ids::new(0..self.0.len())
    }

    /// The items of a stretch, with their ids.
    #[inline]
    pub fn numbered(&self, span: Span) -> Numbered<'_, I, T> {
        Numbered { next: span.start, items: span.of(&self.0).iter(), id: PhantomData }
    }

    /// Makes this `len` copies of `item`, keeping the buffer. Inlined, most items take one `memset`.
    #[inline(always)]
    pub fn reset(&mut self, len: usize, item: T)
    where
        T: Clone,
    {
        self.clear_for(len);
        self.0.extend(core::iter::repeat_n(item, len));
    }

    /// Empties this, with room for `len` items. A buffer that is too small is freed, not copied.
    #[inline]
    pub fn clear_for(&mut self, len: usize) {
        self.0.clear();
        if self.0.capacity() < len {
            self.replace_buffer(len);
        }
    }

    #[cold]
    fn replace_buffer(&mut self, len: usize) {
        self.0 = Vec::new();
        self.0.reserve_exact(len.next_power_of_two().clamp(64, len + 1024));
    }
}

/// What [`Table::numbered`] returns. Stretches are short, and this starts up faster than a `zip`.
pub(crate) struct Numbered<'a, I, T> {
    next: u32,
    items: core::slice::Iter<'a, T>,
    id: PhantomData<I>,
}

impl<I, T> Clone for Numbered<'_, I, T> {
    #[inline]
    fn clone(&self) -> Self {
        Self { items: self.items.clone(), ..*self }
    }
}

impl<'a, I: Id, T> Iterator for Numbered<'a, I, T> {
    type Item = (I, &'a T);
    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let item = self.items.next()?;
        self.next += 1;
        Some((I::new(self.next as usize - 1), item))
    }
}

impl<I, T: Clone> Clone for Table<I, T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }

    /// Keeps the buffer, which a derived one would not.
    fn clone_from(&mut self, source: &Self) {
        self.0.clone_from(&source.0);
    }
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<I, T: fmt::Debug> fmt::Debug for Table<I, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<I, T> Deref for Table<I, T> {
    type Target = Vec<T>;
    #[inline]
    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<I, T> DerefMut for Table<I, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}

impl<I: Id, T> Index<I> for Table<I, T> {
    type Output = T;
    #[inline]
    fn index(&self, id: I) -> &T {
        at(&self.0, id)
    }
}

impl<I: Id, T> IndexMut<I> for Table<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        self.0.get_mut(id.index()).unwrap_or_else(|| out_of_range())
    }
}

/// The item for `id`, in a slice of a whole table.
#[inline(always)]
pub(crate) fn at<I: Id, T>(items: &[T], id: I) -> &T {
    items.get(id.index()).unwrap_or_else(|| out_of_range())
}

/// One exit for all tables, with no arguments to keep in registers, makes a bounds check cheaper.
#[cold]
#[inline(never)]
fn out_of_range() -> ! {
    panic!("an id is out of range")
}

/// A stretch of a flat array.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn of<T>(self, items: &[T]) -> &[T] {
        items.get(self.range()).unwrap_or_else(|| out_of_range())
    }

    #[inline]
    pub fn ids<I: Id>(self) -> Ids<I> {
        Ids::new(self.range())
    }
}
