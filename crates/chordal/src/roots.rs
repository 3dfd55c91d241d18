//! Lists the places that a moving collector must update at each safepoint.
//!
//! They are the places from which a reference will be read again. Any other copy of it is dead, and
//! may go stale. So allocation itself need not know which values are references.

use alloc::vec::Vec;

use crate::allocation::{Allocation, Root};
use crate::analyse::Facts;
use crate::error::{Fault, Problem, Site};
use crate::function::{Function, Kind};
use crate::ids::{Id, Table, Value};
use crate::target::Target;
use crate::trace::{Moment, Trace};

#[derive(Default)]
pub(crate) struct Roots {
    is_reference: Table<Value, bool>,
    trace: Trace,
    found: Vec<Root>,
}

impl Roots {
    pub fn list(&mut self, facts: &Facts, allocation: &mut Allocation) -> Result<(), Fault> {
        let function = facts.function;
        allocation.roots.clear();
        check_safepoints(function)?;
        if function.references.is_empty() {
            return Ok(());
        }
        self.validate(facts.target, function)?;
        let Self { is_reference, trace, found } = self;
        trace.solve(facts, allocation, |value| is_reference[value]);
        trace.heed_locations(facts, allocation);
        let is_safepoint = |inst| function.safepoints.binary_search(&inst).is_ok();
        for block in function.blocks() {
            if !facts.flow.is_reachable(block) || !function.insts(block).any(is_safepoint) {
                continue;
            }
            trace.replay(facts, allocation, block, |moment, wants| match moment {
                Moment::During(at) if is_safepoint(at) => {
                    found.extend(wants.iter().map(|it| Root {
                        at,
                        place: it.place,
                        value: it.value,
                    }));
                }
                _ => {}
            });
        }
        found.sort_unstable();
        allocation.roots.append(found);
        Ok(())
    }

    /// Checks that no place can hold a reference and something else at once.
    fn validate(&mut self, target: &Target, function: &Function) -> Result<(), Fault> {
        if !function.bundles.is_empty() {
            return Err((
                Site::Function,
                Problem::Malformed("a function with references has no bundles"),
            ));
        }
        self.is_reference.reset(function.values().len(), false);
        for value in &function.references {
            let known = self.is_reference.get_mut(value.index());
            *known.ok_or((Site::Function, Problem::Unknown("value")))? = true;
        }
        let size =
            |value| self.is_reference[value].then(|| target.class(function.class(value)).size);
        for inst in function.all_insts() {
            let (instruction, operands) = (function.instruction(inst), function.operands(inst));
            let broken = match (instruction.kind, operands) {
                (Kind::CallTwice, _) => {
                    "a function with references calls nothing that returns twice"
                }
                (Kind::Undef, [def]) if self.is_reference[def.value] => {
                    "a reference cannot be undefined"
                }
                (Kind::Copy, [to, from]) if size(to.value) != size(from.value) => {
                    "a reference is copied only to and from a reference of its size"
                }
                (_, [_, inputs @ ..])
                    if instruction.remat.is_some()
                        && inputs.iter().any(|input| self.is_reference[input.value]) =>
                {
                    "what is computed from a reference cannot be rematerialized"
                }
                _ => continue,
            };
            return Err((Site::Inst(inst), Problem::Malformed(broken)));
        }
        for edge in function.all_edges() {
            let params = function.params(function.successor(edge).block);
            if function.args(edge).iter().zip(params).any(|(&arg, &param)| size(arg) != size(param))
            {
                let broken = "an argument is a reference exactly when its parameter is";
                return Err((Site::Edge(edge), Problem::Malformed(broken)));
            }
        }
        Ok(())
    }
}

fn check_safepoints(function: &Function) -> Result<(), Fault> {
    if !function.safepoints.is_sorted_by(|a, b| a < b) {
        return Err((Site::Function, Problem::Malformed("safepoints must be in ascending order")));
    }
    for &inst in &function.safepoints {
        if inst.index() >= function.all_insts().len() {
            return Err((Site::Function, Problem::Unknown("safepoint")));
        }
        let instruction = function.instruction(inst);
        if matches!(instruction.kind, Kind::Copy | Kind::Undef) || instruction.remat.is_some() {
            let rule = "a safepoint is no copy or undef, and cannot be rematerialized";
            return Err((Site::Inst(inst), Problem::Malformed(rule)));
        }
    }
    Ok(())
}
