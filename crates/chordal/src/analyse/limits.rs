//! The limits on a function's size. Within them no index overflows, and memory stays within a few
//! gigabytes. `docs/architecture.md` states them.

use crate::error::{Fault, Problem, Site};
use crate::function::Function;

/// Of values, blocks, instructions, operands and edges, each.
const ITEMS: usize = 1 << 25;
/// A tie names its operand in 16 bits.
const OPERANDS: usize = u16::MAX as usize;
/// Of all blocks together. This alone can grow with the square of the function's size.
pub(super) const LIVE_INS: usize = 1 << 27;

#[inline]
fn within(count: usize, limit: usize, what: &'static str, site: Site) -> Result<(), Fault> {
    if count <= limit { Ok(()) } else { Err((site, Problem::TooLarge { limit, what })) }
}

pub(super) fn size(function: &Function) -> Result<(), Fault> {
    let counts = [
        (function.values().len(), "values"),
        (function.blocks().len(), "blocks"),
        (function.all_insts().len(), "instructions"),
        (function.all_operands().len(), "operands"),
        (function.all_edges().len(), "edges"),
    ];
    counts.into_iter().try_for_each(|(count, what)| within(count, ITEMS, what, Site::Function))?;
    if function.all_operands().len() <= OPERANDS {
        return Ok(());
    }
    function.all_insts().try_for_each(|inst| {
        let what = "operands in one instruction";
        within(function.operands(inst).len(), OPERANDS, what, Site::Inst(inst))
    })
}

#[inline]
pub(super) fn live_ins(count: usize) -> Result<(), Fault> {
    within(count, LIVE_INS, "live values at the heads of all blocks together", Site::Function)
}
