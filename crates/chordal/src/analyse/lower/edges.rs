//! Lowers parameters and arguments, once every value has its variable.

use super::Pass;
use crate::analyse::{Arg, Code, DEAD};
use crate::ids::Span;

impl Pass<'_> {
    /// Lists the parameters that are needed, and each edge's arguments for them.
    pub(super) fn edges(&mut self) {
        let (function, flow) = (self.function, self.flow);
        let var_of = |code: &Code, value| code.names[value].expect("defined by now").var;
        self.buffers.is_arg.reset(self.code.vars.len(), false);
        let blocks =
            flow.order[..flow.reachable].iter().filter(|&&b| !function.params(b).is_empty());
        for &edge in blocks.clone().flat_map(|&block| flow.preds(block)) {
            function
                .args(edge)
                .iter()
                .for_each(|&a| self.buffers.is_arg[var_of(self.code, a)] = true);
        }
        for &block in blocks {
            let is_needed = |pass: &Self, param| {
                let var = var_of(pass.code, param);
                let info = &pass.code.vars[var];
                info.block == block && (info.first != DEAD || pass.buffers.is_arg[var])
            };
            let start = self.code.params.len();
            for &param in function.params(block) {
                if is_needed(self, param) {
                    self.code.params.push(var_of(self.code, param));
                }
            }
            self.code.blocks[block].params = Span::new(start, self.code.params.len());
            self.code.blocks[block].inherits &= start == self.code.params.len();
            for &edge in flow.preds(block) {
                let start = self.code.args.len();
                for (&arg, &param) in function.args(edge).iter().zip(function.params(block)) {
                    if is_needed(self, param) {
                        let var = var_of(self.code, arg);
                        // A constant made in this very block is best left where the host put it.
                        let distant = self.code.vars[var].block != flow.edges[edge].from;
                        let fresh =
                            self.code.vars[var].is_undefined || distant && self.is_cheap(var);
                        self.code.args.push(Arg { var, view: function.class(arg), fresh });
                    }
                }
                self.code.edges[edge] = Span::new(start, self.code.args.len());
            }
        }
    }
}
