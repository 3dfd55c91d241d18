//! Runs code on states until the state at the head of each block is stable.

use alloc::vec;
use alloc::vec::Vec;

use chordal::{Block, Function, Id};

use crate::graph::Graph;
use crate::violation::Verdict;

/// What is known on every path to a point.
pub(crate) trait Meet: Clone + Default {
    /// Keeps what `other` knows too, and says whether that changed anything.
    fn meet(&mut self, other: &Self) -> bool;
}

/// `run` takes a block and the state at its head, and gives the state that arrives along each of its
/// edges to its last argument.
pub(crate) fn solve<State: Meet>(
    function: &Function,
    graph: &Graph,
    mut run: impl FnMut(Block, State, &mut dyn FnMut(Block, State)) -> Verdict,
) -> Verdict {
    let mut heads: Vec<Option<State>> = vec![None; function.blocks().len()];
    let mut stale = vec![false; heads.len()];
    (heads[0], stale[0]) = (Some(State::default()), true);
    while stale.contains(&true) {
        for &block in &graph.order {
            if !core::mem::take(&mut stale[block.index()]) {
                continue;
            }
            let state = heads[block.index()].clone().unwrap_or_default();
            run(block, state, &mut |to, arriving| {
                stale[to.index()] |= match &mut heads[to.index()] {
                    Some(known) => known.meet(&arriving),
                    unknown => unknown.replace(arriving).is_none(),
                };
            })?;
        }
    }
    Ok(())
}
