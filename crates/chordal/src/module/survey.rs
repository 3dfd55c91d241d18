//! How often each block of a function runs, for its [summary](super::Procedure).

use alloc::vec::Vec;

use crate::analyse::{Flow, check_structure};
use crate::error::Error;
use crate::function::{Function, Kind};
use crate::ids::{Block, Id};
use crate::target::Target;

/// What a survey finds out about a block.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Visits {
    /// How often it runs in one call, as the allocator estimates it.
    pub count: f32,
    /// No path leads from it to a return.
    pub is_doomed: bool,
}

/// Surveys functions. It holds only buffers.
#[derive(Default)]
pub struct Surveyor {
    flow: Flow,
    visits: Vec<Visits>,
    pending: Vec<Block>,
}

impl Surveyor {
    /// The visits to each block. Only edges and the kinds of instructions count, so a host may survey
    /// code that it has yet to lower, as a function with no values.
    pub fn survey(&mut self, target: &Target, function: &Function) -> Result<&[Visits], Error> {
        check_structure(target, function).map_err(|fault| Error::new(function, fault))?;
        let flow = &mut self.flow;
        flow.outline(target, function);
        self.visits.clear();
        for block in function.blocks() {
            let count = if flow.is_reachable(block) { flow.frequency(block) } else { 0.0 };
            let returns = function.instruction(function.terminator(block)).kind == Kind::Return;
            self.visits.push(Visits { count, is_doomed: !returns });
            self.pending.extend(returns.then_some(block));
        }
        while let Some(block) = self.pending.pop() {
            for from in flow.preds(block).iter().map(|&edge| flow.edges[edge].from) {
                if core::mem::take(&mut self.visits[from.index()].is_doomed) {
                    self.pending.push(from);
                }
            }
        }
        Ok(&self.visits)
    }
}
