//! Finds the variables that have the same value wherever both are live, and so never interfere.
//!
//! A copy has the value of its source. A parameter has the value of its arguments if they all have
//! one, and two parameters of a block are equal if their arguments are on every edge. To see through
//! loops, what a back edge brings is first taken to agree, and the blocks are gone over until no such
//! guess is proved wrong (Simpson 1996).

use alloc::vec::Vec;

use super::copied;
use crate::analyse::{Facts, Var};
use crate::ids::{Block, Table};
use crate::util::NONE;

/// Each round may refute just one guess of a long chain. After this many, all guesses are dropped.
const ROUNDS: usize = 12;
const UNSEEN: Var = Var(NONE);

#[derive(Default)]
pub(super) struct Origins {
    origin: Table<Var, Var>,
    /// The start of each variable's chain of copies.
    roots: Table<Var, Var>,
    /// The blocks with parameters, in order.
    blocks: Vec<Block>,
    /// The origins of the current block's arguments, parameter by parameter.
    columns: Vec<Var>,
    positions: Vec<usize>,
}

impl Origins {
    /// The first variable with the value of `var`.
    #[inline]
    pub fn of(&self, var: Var) -> Var {
        self.origin[self.roots[var]]
    }

    pub fn compute(&mut self, facts: &Facts) {
        let (code, flow) = (facts.code, facts.flow);
        self.roots.clear();
        for var in code.vars.ids() {
            let root = copied(facts, var).map_or(var, |from| self.roots[from]);
            self.roots.push(root);
        }
        self.origin.clear();
        self.origin.extend(code.vars.ids());
        self.blocks.clear();
        self.blocks.extend(flow.order.iter().filter(|&&block| !code.params(block).is_empty()));
        let params = self.blocks.iter().flat_map(|&block| code.params(block));
        params.for_each(|&param| self.origin[param] = UNSEEN);
        if (0..ROUNDS).all(|_| self.round(facts)) {
            self.origin.clear();
            self.origin.extend(code.vars.ids());
            self.round(facts);
        }
    }

    /// Goes over all parameters, and tells whether any has changed.
    fn round(&mut self, facts: &Facts) -> bool {
        (0..self.blocks.len())
            .fold(false, |changed, at| self.compare(facts, self.blocks[at]) | changed)
    }

    fn compare(&mut self, facts: &Facts, block: Block) -> bool {
        let Self { origin, roots, columns, positions, .. } = self;
        let (params, preds) = (facts.code.params(block), facts.flow.preds(block));
        columns.clear();
        for at in 0..params.len() {
            columns.extend(preds.iter().map(|&edge| origin[roots[facts.code.args(edge)[at].var]]));
        }
        let column = |at: usize| &columns[at * preds.len()..][..preds.len()];
        positions.clear();
        positions.extend(0..params.len());
        positions.sort_unstable_by_key(|&at| (column(at), at));
        let mut changed = false;
        for twins in positions.chunk_by(|&a, &b| column(a) == column(b)) {
            // The first edge comes from an earlier block, so its argument has been seen.
            let args = column(twins[0]);
            let is_redundant = args.iter().all(|&arg| arg == args[0] || arg == UNSEEN);
            // Two readings of an undefined value need not agree.
            let is_vague = args.iter().any(|&arg| arg != UNSEEN && facts.var(arg).is_undefined);
            for &at in twins {
                let new = match (is_vague, is_redundant) {
                    (true, _) => params[at],
                    (false, true) => args[0],
                    (false, false) => params[twins[0]],
                };
                changed |= core::mem::replace(&mut origin[params[at]], new) != new;
            }
        }
        changed
    }
}
