//! Finds the procedures that may have changed a global when they return.
//!
//! Those that call one another in a cycle all have the same answer, so the search goes by components
//! of the call graph. Otherwise each global of a large recursive program would visit most of it.

use alloc::vec;
use alloc::vec::Vec;

use crate::links::Linkage;
use crate::module::Procedure;
use crate::module::graph::Graph;
use crate::util::PushIf;

pub(super) struct Writers {
    /// Each procedure's component. All else is by component.
    components: Vec<u32>,
    callers: Graph,
    /// Whether it may change the global in hand, or any global at all.
    is_writer: Vec<bool>,
    /// Those that are marked just for the global in hand.
    listed: Vec<u32>,
}

impl Writers {
    /// `callers` has the calls that return.
    pub fn new(procedures: &[Procedure], callers: &Graph) -> Self {
        let components = callers.components().numbers;
        let of = |procedure: u32| components[procedure as usize];
        let edges = (0..procedures.len() as u32).flat_map(|callee| {
            callers.edges(callee).iter().map(move |&(caller, ())| (of(callee), of(caller), ()))
        });
        let callers = Graph::new(procedures.len(), edges.filter(|edge| edge.0 != edge.1));
        let mut is_writer = vec![false; procedures.len()];
        for (procedure, &component) in procedures.iter().zip(&components) {
            is_writer[component as usize] |= procedure.linkage == Linkage::Replaceable
                || procedure.barriers.is_some()
                || procedure.calls.iter().any(|call| call.callee.is_none() && !call.is_doomed);
        }
        callers.spread(&mut is_writer);
        Self { components, callers, is_writer, listed: Vec::new() }
    }

    /// Takes in hand the global that `storers` store to, and returns the number of steps that took.
    pub fn find(&mut self, storers: impl Iterator<Item = u32>) -> usize {
        self.listed.drain(..).for_each(|component| self.is_writer[component as usize] = false);
        let mut found: Vec<u32> = storers.map(|it| self.components[it as usize]).collect();
        let mut steps = 0;
        // A level at a time, so that the cache misses of one overlap.
        while !found.is_empty() {
            steps += found.len();
            let start = self.listed.len();
            for component in found.drain(..) {
                let is_known = core::mem::replace(&mut self.is_writer[component as usize], true);
                self.listed.push_if(component, !is_known);
            }
            for &component in &self.listed[start..] {
                found.extend(self.callers.edges(component).iter().map(|edge| edge.0));
            }
        }
        steps
    }

    /// Whether a call of `callee` leaves the global in hand as it is.
    #[inline]
    pub fn spares(&self, callee: u32) -> bool {
        !self.is_writer[self.components[callee as usize] as usize]
    }
}
