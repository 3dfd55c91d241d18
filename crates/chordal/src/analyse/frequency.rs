//! How often each block and edge runs in one call: the host's figures, or an estimate.
//!
//! The estimate guesses each branch from the shape of the graph and solves for the flow, a loop at a
//! time from the inside out (Wu and Larus 1994). Since loops are contiguous in the block order, one
//! sweep does it.

use super::Flow;
use super::flow::DEEPEST;
use crate::function::{EdgeKind, Function, Kind};
use crate::ids::{Block, Edge, Table};

/// How much likelier a branch is to stay in its loop than to leave it.
const STAY: f32 = 12.0;
/// The relative weight of an edge that throws, or that can only end in a trap.
const UNLIKELY: f32 = 1.0 / 4096.0;
/// The relative weight of a branch to a call, which often handles an exception to the rule (Ball and
/// Larus 1993): outside loops, and inside, where a wrong guess costs more.
const CALLING: [f32; 2] = [0.35, 0.65];
/// The relative weight of a branch out of two loops at once. It has a chance on every trip of the inner
/// one, so at the usual weight the outer one would hardly seem to loop.
const ESCAPING: f32 = 0.125;
const MOST_TRIPS: f32 = 1024.0;
const LEAST: f32 = 1e-7;
/// The least for an edge. It is far below that for a block, or else each edge of a block that never runs
/// would seem certain, and the chance of a use beyond them would double at every branch.
const LEAST_ON_EDGE: f32 = LEAST * LEAST;
const MOST: f32 = 1e9;

/// What one instruction at `frequency` counts for. It takes up space even if it never runs.
#[inline]
pub(crate) fn weight(frequency: f32) -> f32 {
    frequency + 0.005
}

#[derive(Clone, Copy, Default)]
struct Mass {
    /// Every path from here ends in a trap.
    doomed: bool,
    /// Arrivals from outside, per run of the header of the loop around the block.
    arrivals: f32,
    /// Runs per arrival: above 1 only for a loop header.
    trips: f32,
}

#[derive(Default)]
pub(super) struct Buffers(Table<Block, Mass>);

impl Flow {
    pub(super) fn find_frequencies(&mut self, function: &Function) {
        if function.blocks().all(|block| function.frequency(block).is_some()) {
            let given = |block| function.frequency(block).unwrap_or(0.0);
            let entry = Some(given(Block(0))).filter(|&entry| entry > 0.0).unwrap_or(1.0);
            for block in function.blocks() {
                self.blocks[block].frequency = (given(block) / entry).clamp(LEAST, MOST);
                self.share_out(
                    function,
                    block,
                    |_, edge| given(function.successor(edge).block),
                    |_, _| 1.0,
                );
            }
        } else {
            self.estimate(function);
        }
        for edge in self.edges.iter_mut() {
            edge.frequency = (edge.frequency * self.blocks[edge.from].frequency).max(LEAST_ON_EDGE);
        }
    }

    /// Sets the `frequency` of the block's edges to their probabilities. Each one's weight is the
    /// host's, or else `guess`, times `doubt`.
    fn share_out(
        &mut self,
        function: &Function,
        block: Block,
        guess: impl Fn(&Self, Edge) -> f32,
        doubt: impl Fn(&Self, Edge) -> f32,
    ) {
        let edges = self.succs(block);
        if edges.len() < 2 {
            return edges.for_each(|only| self.edges[only].frequency = 1.0);
        }
        let given = edges.clone().all(|edge| function.successor(edge).weight.is_some());
        let mut total = 0.0;
        for edge in edges.clone() {
            let weight = function.successor(edge).weight.filter(|_| given);
            let weight = (weight.unwrap_or_else(|| guess(self, edge)) * doubt(self, edge))
                .clamp(1e-20, 1e20);
            self.edges[edge].frequency = weight;
            total += weight;
        }
        edges.for_each(|edge| self.edges[edge].frequency /= total);
    }

    fn estimate(&mut self, function: &Function) {
        let mut mass = core::mem::take(&mut self.estimate.0);
        mass.reset(self.blocks.len(), Mass { doomed: false, arrivals: 1.0, trips: 1.0 });
        for rank in (0..self.reachable).rev() {
            let block = self.order[rank];
            let returns = function.instruction(function.terminator(block)).kind == Kind::Return;
            mass[block].doomed =
                !returns && self.succs(block).all(|edge| mass[self.edges[edge].to].doomed);
            let guess = |flow: &Self, edge| {
                let to = flow.edges[edge].to;
                let throws = matches!(function.successor(edge).kind, EdgeKind::Exceptional(_));
                match flow.innermost(block) {
                    _ if throws || mass[to].doomed => UNLIKELY,
                    Some(header) if flow.is_in_loop(to, header) => STAY,
                    _ => 1.0,
                }
            };
            self.share_out(function, block, guess, |flow, edge| {
                let to = flow.edges[edge].to;
                let calls =
                    || function.insts(to).any(|inst| function.instruction(inst).kind == Kind::Call);
                let calling = CALLING[usize::from(flow.innermost(to).is_some())];
                let outer = flow.innermost(block).and_then(|header| flow.blocks[header].outer);
                let escapes = outer.is_some_and(|outer| !flow.is_in_loop(to, outer));
                let doubt = if escapes { ESCAPING } else { 1.0 };
                if flow.preds(to).len() == 1 && calls() { doubt * calling } else { doubt }
            });
        }
        for rank in 1..self.reachable {
            let block = self.order[rank];
            let forward = self.preds(block).iter().filter(|&&edge| !self.edges[edge].is_back);
            let outer = self.blocks[block].outer;
            mass[block].arrivals = forward.map(|&edge| self.flow_within(&mass, edge, outer)).sum();
            let mut open = self.innermost(block);
            while let Some(header) = open.filter(|&h| self.blocks[h].loop_end as usize == rank + 1)
            {
                let back = self.preds(header).iter().filter(|&&edge| self.edges[edge].is_back);
                let again: f32 = back.map(|&edge| self.flow_within(&mass, edge, open)).sum();
                mass[header].trips = 1.0 / (1.0 - again).max(1.0 / MOST_TRIPS);
                open = self.blocks[header].outer;
            }
        }
        for &block in &self.order {
            let around = self.blocks[block].outer.map_or(1.0, |outer| self.blocks[outer].frequency);
            let frequency = around * mass[block].arrivals * mass[block].trips;
            self.blocks[block].frequency = frequency.clamp(LEAST, MOST);
        }
        self.estimate.0 = mass;
    }

    /// How often `edge` is taken per run of `header`, or per call if there is none.
    fn flow_within(&self, mass: &Table<Block, Mass>, edge: Edge, header: Option<Block>) -> f32 {
        let around =
            core::iter::successors(Some(self.edges[edge].from), |&at| self.blocks[at].outer);
        let within = around.take_while(|&at| Some(at) != header).take(DEEPEST);
        let flow = within.fold(self.edges[edge].frequency, |flow, at| {
            (flow * mass[at].arrivals * mass[at].trips).min(MOST)
        });
        flow.min(1.0)
    }
}
