//! Collects inserted code from all phases, in any order, and sorts it for the output.

use alloc::vec::Vec;

use crate::allocation::{Action, Edit, Point};
use crate::function::Function;
use crate::ids::{Id, Span};
use crate::slots::Slots;
use crate::util::Sorter;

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

/// Actions that run one after another.
#[derive(Clone, Copy)]
struct Run {
    at: Point,
    turn: Turn,
    actions: Span,
}

#[derive(Default)]
pub(crate) struct Script {
    /// Actions are added here, and then given a point by [`place`](Self::place).
    pub actions: Vec<Action>,
    placed: usize,
    runs: Vec<Run>,
    sorter: Sorter<Run>,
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
        if start < self.placed {
            self.runs.push(Run { at, turn, actions: Span::new(start, self.placed) });
        }
    }

    /// Removes actions that have been placed.
    pub fn retain(&mut self, keep: impl Fn(&Action) -> bool) {
        for Run { actions: span, .. } in &mut self.runs {
            let old = span.range();
            span.end = span.start;
            for position in old {
                self.actions[span.end as usize] = self.actions[position];
                span.end += u32::from(keep(&self.actions[position]));
            }
        }
    }

    pub fn finish(&mut self, function: &Function, edits: &mut Vec<Edit>) {
        edits.clear();
        if self.runs.is_empty() {
            return;
        }
        self.sorter.sort(&mut self.runs, Turn::Last as usize + 1, |run| run.turn as usize);
        sort_by_point(&mut self.sorter, function, &mut self.runs, |run| run.at);
        for &Run { at, actions, .. } in &self.runs {
            edits.extend(self.actions[actions.range()].iter().map(|&action| Edit { at, action }));
        }
    }
}

/// A stable sort.
pub(crate) fn sort_by_point<T: Copy>(
    sorter: &mut Sorter<T>,
    function: &Function,
    items: &mut [T],
    point: impl Fn(&T) -> Point,
) {
    let (insts, edges) = (function.all_insts().len(), function.all_edges().len());
    sorter.sort(items, insts + edges, |item| match point(item) {
        Point::Before(inst) => inst.index(),
        Point::Edge(edge) => insts + edge.index(),
    });
}
