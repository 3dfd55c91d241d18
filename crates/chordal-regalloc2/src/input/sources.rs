//! Which of chordal's operands stands for each of the client's. Most follow one another in step, and
//! only the others are listed.

use alloc::vec::Vec;
use core::ops::Range;

use crate::PReg;

/// Where the allocation of one of the client's operands comes from.
#[derive(Clone, Copy)]
pub enum Source {
    /// From this entry of [`chordal::Allocation::places`].
    Place(u32),
    /// From the operand itself.
    Given(PReg),
}

/// The sources of all the client's operands, in order.
#[derive(Default)]
pub struct Sources {
    /// Those that are in no run.
    pub listed: Vec<Source>,
    /// Places that are sources in their own order, each run with the number listed ahead of it.
    runs: Vec<(usize, Range<usize>)>,
    /// The first place that is not accounted for.
    next: usize,
}

impl Sources {
    pub fn clear(&mut self) {
        self.listed.clear();
        self.runs.clear();
        self.next = 0;
    }

    /// Makes a run of the remaining places before `end`. The last call also ends the list.
    #[inline]
    pub fn catch_up(&mut self, end: usize) {
        self.runs.push((self.listed.len(), self.next..end));
        self.next = end;
    }

    /// Leaves the remaining places before `end` out of the runs.
    #[inline]
    pub fn skip_to(&mut self, end: usize) {
        self.next = end;
    }

    /// The listed sources and the runs, by turns.
    pub fn stretches(&self) -> impl Iterator<Item = (&[Source], Range<usize>)> {
        self.runs.iter().scan(0, |start, (end, run)| {
            Some((&self.listed[core::mem::replace(start, *end)..*end], run.clone()))
        })
    }

    /// All sources, one at a time.
    pub fn iter(&self) -> impl Iterator<Item = Source> {
        self.stretches().flat_map(|(listed, run)| {
            listed.iter().copied().chain(run.map(|place| Source::Place(place as u32)))
        })
    }
}
