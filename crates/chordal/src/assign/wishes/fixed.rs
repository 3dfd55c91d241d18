//! The registers of one step's fixed operands, which other variables had better keep out of.

use core::hint::select_unpredictable as select;

use crate::analyse::{Facts, Mode, Step, Var};
use crate::ids::{Inst, Table};
use crate::target::cells::{Bank, Cells};

#[derive(Default)]
pub(super) struct Fixed {
    pub is_any: bool,
    /// Those that are read, and those that are written.
    banks: Table<Bank, [Cells; 2]>,
    /// Those that each variable is read in, with the instruction that this is about.
    own: Table<Var, (Inst, Cells)>,
    inst: Inst,
}

impl Fixed {
    pub fn reset(&mut self, facts: &Facts) {
        self.own.reset(facts.code.vars.len(), (Inst(0), 0));
        self.banks.reset(facts.code.room.len(), [0; 2]);
    }

    pub fn begin(&mut self, facts: &Facts, step: &Step) {
        if self.is_any {
            self.banks.fill([0; 2]);
        }
        (self.is_any, self.inst) = (false, step.inst);
        for op in facts.code.ops(step).iter().filter(|op| op.mode == Mode::Fixed) {
            self.is_any = true;
            self.own[op.var] = (step.inst, self.own(op.var) | op.allowed);
            self.banks[op.bank][usize::from(op.role.is_def())] |= op.allowed;
        }
    }

    #[inline]
    fn own(&self, var: Var) -> Cells {
        select(self.own[var].0 == self.inst, self.own[var].1, 0)
    }

    /// The registers in which other variables than `var` are read.
    #[inline]
    pub fn denied(&self, bank: Bank, var: Var) -> Cells {
        self.banks[bank][0] & !self.own(var)
    }

    #[inline]
    pub fn written(&self, bank: Bank) -> Cells {
        self.banks[bank][1]
    }
}
