//! The values that copies, edges and ties connect, and that may therefore be found in one place.

use alloc::vec::Vec;

use chordal::{Function, Id, Kind, Value};

use crate::input::ties;

/// For each value of a well-formed function, the least that it is connected to.
pub(crate) fn families(function: &Function) -> Vec<Value> {
    let mut parents: Vec<Value> = function.values().collect();
    let mut connect = |a: Value, b: Value| {
        let [a, b] = [a, b].map(|mut value| {
            while parents[value.index()] != value {
                parents[value.index()] = parents[parents[value.index()].index()];
                value = parents[value.index()];
            }
            value
        });
        parents[a.max(b).index()] = a.min(b);
    };
    for inst in function.all_insts() {
        let operands = function.operands(inst);
        let copy = (function.instruction(inst).kind == Kind::Copy).then_some((0, 1));
        for (def, source) in ties(operands).chain(copy) {
            connect(operands[def].value, operands[source].value);
            if let Some(partner) = function.instruction(inst).commutes {
                connect(operands[def].value, operands[usize::from(partner)].value);
            }
        }
    }
    for edge in function.all_edges() {
        let params = function.params(function.successor(edge).block);
        function.args(edge).iter().zip(params).for_each(|(&arg, &param)| connect(arg, param));
    }
    // A parent is never greater than its child, so it is settled first.
    (0..parents.len()).for_each(|value| parents[value] = parents[parents[value].index()]);
    parents
}
