//! Orders a parallel copy between virtual registers, in linear time.
//!
//! A register is written once its value has been read or is safe elsewhere. Only a cycle that nothing
//! leads out of takes a temporary, and so one copy more (Boissinot et al. 2009).

use alloc::vec::Vec;

use super::{VReg, add_register};
use crate::analyse::Var;
use crate::ids::{Class, Id, Table};
use crate::util::NONE;

/// `to` is to hold `value`, which `from` holds now.
#[derive(Clone, Copy)]
pub(super) struct Wish {
    pub to: VReg,
    pub value: Var,
    pub from: VReg,
}

impl Wish {
    pub fn is_copy(&self) -> bool {
        self.from != self.to
    }
}

/// Leaves one copy for each register that needs one, or tells that two wishes contradict each other.
pub(super) fn settle(wishes: &mut Vec<Wish>) -> bool {
    wishes.sort_unstable_by_key(|wish| (wish.to, wish.is_copy(), wish.from));
    let mut agree = true;
    wishes.dedup_by(|later, kept| {
        agree &= later.to != kept.to || later.value == kept.value;
        later.to == kept.to
    });
    wishes.retain(Wish::is_copy);
    agree
}

/// The part that a register plays in the current copy.
#[derive(Clone, Copy)]
struct Part {
    /// What it has yet to be given.
    source: VReg,
    /// If it is read: where its old value is.
    old: VReg,
}

const IDLE: Part = Part { source: VReg(NONE), old: VReg(NONE) };

#[derive(Default)]
pub(super) struct Sequencer {
    /// All idle between runs.
    parts: Table<VReg, Part>,
}

impl Sequencer {
    /// Calls `emit` with each source and destination in turn. The wishes are [settled](settle).
    pub fn run(
        &mut self,
        wishes: &[Wish],
        classes: &mut Vec<Class>,
        mut emit: impl FnMut(VReg, VReg),
    ) {
        self.parts.resize(classes.len(), IDLE);
        for wish in wishes {
            self.parts[wish.to].source = wish.from;
            self.parts[wish.from].old = wish.from;
        }
        for wish in wishes {
            if self.parts[wish.to].old.0 == NONE {
                self.fill(wish.to, &mut emit);
            }
        }
        for wish in wishes {
            if self.parts[wish.to].source.0 != NONE {
                let temporary = add_register(classes, classes[wish.to.index()]);
                emit(wish.to, temporary);
                self.parts[wish.to].old = temporary;
                self.fill(wish.to, &mut emit);
            }
        }
        wishes.iter().for_each(|wish| self.parts[wish.from] = IDLE);
    }

    /// Writes `to`, and then each register that this sets free.
    fn fill(&mut self, mut to: VReg, emit: &mut impl FnMut(VReg, VReg)) {
        while self.parts[to].source.0 != NONE {
            let source = core::mem::replace(&mut self.parts[to].source, VReg(NONE));
            let Part { source: pending, old } = self.parts[source];
            emit(old, to);
            if old != source || pending.0 == NONE {
                return;
            }
            self.parts[source].old = to;
            to = source;
        }
    }
}
