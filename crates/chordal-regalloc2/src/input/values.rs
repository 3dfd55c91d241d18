//! Dense numbers for the client's values, of which Cranelift leaves most unused.

use alloc::vec::Vec;
use core::hint::select_unpredictable as select;

use chordal::{Id, Value};

use crate::machine::Machine;
use crate::{Inst, RegAllocError, VReg};

/// Chordal's value for each of the client's, in the order of first mention.
#[derive(Default)]
pub struct Values {
    /// By the client's number: chordal's number and the class, packed as a `VReg` is.
    known: Vec<VReg>,
    /// By chordal's number, with room to spare: the client's value.
    vregs: Vec<VReg>,
    count: usize,
    /// The first mention of a value that does not exist, or in a second class.
    fault: Option<(VReg, Inst)>,
}

impl Values {
    /// Forgets all values, and makes room for `count`.
    pub fn reset(&mut self, count: usize) {
        self.known.clear();
        self.known.resize(count, VReg::invalid());
        self.vregs.resize(self.vregs.len().max(count + 1), VReg::invalid());
        (self.count, self.fault) = (0, None);
    }

    /// The value for `vreg`, which `inst` mentions.
    #[inline(always)]
    pub fn mention(&mut self, vreg: VReg, inst: Inst) -> Value {
        let mut number = 0;
        let is_right = self.known.get_mut(vreg.vreg()).is_some_and(|known| {
            let is_new = *known == VReg::invalid();
            *known = select(is_new, renumber(vreg, self.count), *known);
            self.vregs[self.count] = vreg;
            self.count += usize::from(is_new);
            number = known.vreg();
            renumber(*known, vreg.vreg()) == vreg
        });
        if !is_right {
            self.fault.get_or_insert((vreg, inst));
        }
        Value::new(number)
    }

    /// Adds all that were mentioned to `function`.
    pub fn declare(
        &self,
        machine: &Machine,
        function: &mut chordal::Function,
    ) -> Result<(), RegAllocError> {
        if let Some((vreg, inst)) = self.fault {
            return Err(RegAllocError::SSA(vreg, inst));
        }
        for vreg in &self.vregs[..self.count] {
            function.add_value(machine.home(vreg.class()).ok_or(RegAllocError::TooManyLiveRegs)?);
        }
        Ok(())
    }

    /// The value for `vreg`, if it has been mentioned.
    #[inline]
    pub fn get(&self, vreg: VReg) -> Option<Value> {
        let known = self.known.get(vreg.vreg()).filter(|&&known| known != VReg::invalid())?;
        Some(Value::new(known.vreg()))
    }

    /// The inverse of [`get`](Self::get).
    pub fn vreg(&self, value: Value) -> VReg {
        self.vregs[value.index()]
    }
}

#[inline]
fn renumber(vreg: VReg, number: usize) -> VReg {
    VReg::from_bits((number * 4 + vreg.bits() % 4) as u32)
}
