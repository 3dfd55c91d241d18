//! When a variable is live, on a clock that runs through the steps in block order.
//!
//! A step has ticks for the copies around it as well as for its operands. Two lives meet if they
//! have a tick in common.

use crate::analyse::{Code, DEAD, EntryInfo, Facts, LIVE_OUT, OpId, Var};
use crate::ids::Block;

pub(crate) type Tick = u32;

pub(super) const TICKS_PER_STEP: Tick = 8;
const PARAMETERS: Tick = 1;
const DEPARTURE: Tick = 2;
const EARLY: Tick = 3;
const LATE: Tick = 4;

/// When control enters a block, before its parameters are written.
#[inline]
pub(crate) fn arrival(code: &Code, block: Block) -> Tick {
    code.steps(block).indices().start as Tick * TICKS_PER_STEP
}

/// When the copies ahead of a block's terminator write.
#[inline]
pub(crate) fn departure(code: &Code, block: Block) -> Tick {
    code.terminator(block).0 * TICKS_PER_STEP + DEPARTURE
}

/// When control leaves a block.
#[inline]
pub(crate) fn exit(code: &Code, block: Block) -> Tick {
    code.terminator(block).0 * TICKS_PER_STEP + LATE
}

/// The part of a variable's life that lies in one block.
#[derive(Clone, Copy)]
pub(crate) struct Stretch {
    pub var: Var,
    pub block: Block,
    pub start: Tick,
    /// The variable's last operand in the block, or [`DEAD`].
    last: OpId,
}

impl Stretch {
    /// The stretch that starts at the definition.
    #[inline]
    pub fn first(facts: &Facts, var: Var) -> Self {
        let info = facts.var(var);
        let start = match info.def.map(|def| &facts.code.ops[def]) {
            Some(def) => def.step.0 * TICKS_PER_STEP + EARLY + def.time() % 2,
            None => arrival(facts.code, info.block) + PARAMETERS,
        };
        Self { var, block: info.block, start, last: info.last }
    }

    /// The stretch in `block`, if the variable is live there.
    #[inline]
    pub fn within(facts: &Facts, var: Var, block: Block) -> Option<Self> {
        if facts.var(var).block == block {
            return Some(Self::first(facts, var));
        }
        let entry = facts.live.find(facts.code, block, var)?;
        Some(Self::of_entry(facts, &facts.live.entries[entry]))
    }

    /// The stretch of a live-in.
    #[inline]
    pub fn of_entry(facts: &Facts, entry: &EntryInfo) -> Self {
        let EntryInfo { var, block, last, .. } = *entry;
        Self { var, block, start: arrival(facts.code, block), last }
    }

    /// Its last tick. An argument lives until its edge is taken.
    #[inline]
    pub fn end(&self, code: &Code) -> Tick {
        if self.last == DEAD || code.ops[self.last].next == LIVE_OUT {
            return exit(code, self.block);
        }
        self.last_mention(code)
    }

    /// The last tick at which the block's own instructions need the variable.
    #[inline]
    pub fn last_mention(&self, code: &Code) -> Tick {
        if self.last == DEAD {
            return self.start;
        }
        // Uses within one step are linked in any order of time, so look at them all.
        let step = code.ops[self.last].step;
        let is_late = (code.ops(&code.steps[step]).iter())
            .any(|op| op.var == self.var && (op.role.is_def() || op.time() % 2 == 1));
        step.0 * TICKS_PER_STEP + if is_late { LATE } else { EARLY }
    }
}
