//! Lowers parameters and arguments, once every value has its variable.

use super::{Lowering, Pass};
use crate::analyse::code::Visit;
use crate::analyse::{Arg, Code, DEAD};
use crate::ids::Span;
use crate::util::PushIf;

impl Pass<'_> {
    /// Lists the parameters that are needed, and each edge's arguments for them, with their visits.
    pub(super) fn edges(&mut self) {
        let (function, flow) = (self.function, self.flow);
        let var_of = |code: &Code, value| code.names[value].expect("defined by now").var;
        self.code.args.reserve(function.all_args().len());
        let blocks =
            flow.order[..flow.reachable].iter().filter(|&&b| !function.params(b).is_empty());
        for &block in blocks {
            let (Lowering { is_arg, needed, .. }, start) =
                (&mut *self.buffers, self.code.params.len());
            needed.clear();
            for (position, &param) in function.params(block).iter().enumerate() {
                let var = var_of(self.code, param);
                let info = &self.code.vars[var];
                if info.block == block && (info.first != DEAD || is_arg[var]) {
                    self.code.params.push(var);
                    needed.push(position);
                }
            }
            self.code.blocks[block].params = Span::new(start, self.code.params.len());
            self.code.blocks[block].inherits &= needed.is_empty();
            for &edge in flow.preds(block) {
                let (start, args, from) =
                    (self.code.args.len(), function.args(edge), flow.edges[edge].from);
                for arg in self.buffers.needed.iter().map(|&position| args[position]) {
                    let var = var_of(self.code, arg);
                    let info = &self.code.vars[var];
                    // A constant made in this very block is best left where the host put it.
                    let fresh = info.remat.is_some()
                        && (info.is_undefined || info.block != from && self.is_cheap(var));
                    self.code.args.push(Arg { var, view: function.class(arg), fresh });
                    let visit = Visit { var, block: from, first: DEAD, last: DEAD };
                    self.code.visits.push_if(visit, !fresh);
                }
                self.code.edges[edge] = Span::new(start, self.code.args.len());
            }
        }
    }
}
