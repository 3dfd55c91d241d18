//! The names that may still be asked for in or after each block.
//!
//! The proof forgets all others at each edge. That keeps its states small, and it is how a name from
//! an earlier turn of a loop goes: in SSA form nothing is live into the block that defines it.

use alloc::vec;
use alloc::vec::Vec;

use chordal::{Block, Function, Id, Inst, Value};

use crate::graph::Graph;
use crate::values::Values;

/// For each block, the names that are live into it, sorted. Its own parameters are not among them.
/// `also` lists the values that are asked for at instructions which do not use them. Only names that
/// `matter` are listed.
pub(crate) fn live_names(
    function: &Function,
    graph: &Graph,
    values: &Values,
    also: impl IntoIterator<Item = (Value, Inst)>,
    matter: impl Fn(Value) -> bool,
) -> Vec<Vec<Value>> {
    let mut wanted: Vec<(Value, Block)> = Vec::new();
    let mut want = |value, block| wanted.push((values.source(value).name, block));
    for &block in &graph.order {
        let operands = function.insts(block).flat_map(|inst| function.operands(inst));
        operands.filter(|o| !o.role.is_def()).for_each(|operand| want(operand.value, block));
        function.edges(block).flat_map(|edge| function.args(edge)).for_each(|&a| want(a, block));
    }
    also.into_iter().for_each(|(value, inst)| want(value, graph.block_of(inst)));
    wanted.retain(|&(name, block)| matter(name) && values.defining_block(name) != Some(block));
    wanted.sort_unstable();

    let mut live = vec![Vec::new(); function.blocks().len()];
    let mut pending = Vec::new();
    for (name, block) in wanted {
        pending.push(block);
        while let Some(block) = pending.pop() {
            let names = &mut live[block.index()];
            if names.last() != Some(&name) && values.defining_block(name) != Some(block) {
                names.push(name);
                pending.extend(graph.entries(block).iter().map(|&(from, _)| from));
            }
        }
    }
    live
}
