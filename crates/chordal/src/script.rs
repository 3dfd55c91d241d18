//! Collects inserted code from all phases, in any order, and sorts it for the output.

use alloc::vec::Vec;

use crate::allocation::{Action, Edit, Point};
use crate::ids::Span;
use crate::slots::Slots;

/// The order of the kinds of code that can meet at one point.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Turn {
    /// Saves and restores that come before all else.
    First,
    /// Finishing the edge into the block.
    Arrival,
    /// Storing what the last instruction defined, or what the block was given.
    Store,
    /// Putting the instruction's operands in place.
    Operands,
    /// Starting on an edge out of the block.
    Departure,
    /// Saves and restores that come after all else.
    Last,
}

#[derive(Default)]
pub(crate) struct Script {
    /// Actions are added here, and then given a point by [`place`](Self::place).
    pub actions: Vec<Action>,
    placed: usize,
    runs: Vec<(u64, Span, Point)>,
}

impl Script {
    pub fn reset(&mut self) {
        self.actions.clear();
        self.runs.clear();
        self.placed = 0;
    }

    /// Puts the actions added since the last call at `at`, which runs at `frequency`.
    #[inline]
    pub fn place(&mut self, at: Point, turn: Turn, frequency: f32, slots: &mut Slots) {
        let start = core::mem::replace(&mut self.placed, self.actions.len());
        for slot in self.actions[start..].iter_mut().filter_map(Action::slot_mut) {
            slots.touch(*slot, frequency);
        }
        let point = match at {
            Point::Before(inst) => u64::from(inst.0),
            Point::Edge(edge) => 1 << 32 | u64::from(edge.0),
        };
        if start < self.placed {
            self.runs.push((point << 8 | turn as u64, Span::new(start, self.placed), at));
        }
    }

    pub fn finish(&mut self, edits: &mut Vec<Edit>) {
        self.runs.sort_unstable_by_key(|run| (run.0, run.1.start));
        edits.clear();
        for &(_, span, at) in &self.runs {
            edits.extend(self.actions[span.range()].iter().map(|&action| Edit { at, action }));
        }
    }
}
