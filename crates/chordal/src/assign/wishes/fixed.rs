//! The registers of one step's fixed operands, which other variables had better keep out of.

use core::hint::select_unpredictable as select;

use crate::analyse::{Facts, Mode, Step, Var};
use crate::ids::Table;
use crate::target::cells::{Bank, Cells};

#[derive(Default)]
pub(super) struct Fixed {
    pub is_any: bool,
    /// Those that are read, and those that are written.
    banks: Table<Bank, [Cells; 2]>,
    /// Those that each variable is read in.
    own: Table<Var, Cells>,
}

impl Fixed {
    pub fn reset(&mut self, facts: &Facts) {
        self.own.reset(facts.code.vars.len(), 0);
        self.banks.reset(facts.code.room.len(), [0; 2]);
    }

    pub fn begin(&mut self, facts: &Facts, step: &Step) {
        self.is_any = false;
        for op in facts.code.ops(step) {
            let cells = select(op.mode == Mode::Fixed, op.allowed, 0);
            self.is_any |= cells != 0;
            self.own[op.var] |= cells;
            self.banks[op.bank][usize::from(op.role.is_def())] |= cells;
        }
    }

    pub fn end(&mut self, facts: &Facts, step: &Step) {
        for op in facts.code.ops(step) {
            (self.own[op.var], self.banks[op.bank]) = (0, [0; 2]);
        }
    }

    /// The registers in which other variables than `var` are read.
    #[inline]
    pub fn denied(&self, bank: Bank, var: Var) -> Cells {
        self.banks[bank][0] & !self.own[var]
    }

    #[inline]
    pub fn written(&self, bank: Bank) -> Cells {
        self.banks[bank][1]
    }
}
