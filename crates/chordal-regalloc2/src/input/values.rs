//! Dense numbers for the client's values, of which Cranelift leaves most unused.

use alloc::vec::Vec;

use chordal::{Id, Value};

use crate::machine::Machine;
use crate::{Inst, RegAllocError, VReg};

/// Chordal's value for each of the client's, in the order of first mention.
#[derive(Default)]
pub struct Values(
    /// By the client's number: chordal's number and the class, packed as a `VReg` is.
    Vec<VReg>,
);

impl Values {
    /// Forgets all values, and makes room for `count`.
    pub fn reset(&mut self, count: usize) {
        self.0.clear();
        self.0.resize(count, VReg::invalid());
    }

    /// The value for `vreg`, which `inst` mentions. A new one is added to `function`.
    #[inline]
    pub fn mention(
        &mut self,
        vreg: VReg,
        inst: Inst,
        machine: &Machine,
        function: &mut chordal::Function,
    ) -> Result<Value, RegAllocError> {
        let known = self.0.get_mut(vreg.vreg()).ok_or(RegAllocError::SSA(vreg, inst))?;
        if *known == VReg::invalid() {
            let class = machine.home(vreg.class()).ok_or(RegAllocError::TooManyLiveRegs)?;
            *known = VReg::new(function.add_value(class).index(), vreg.class());
        } else if known.class() != vreg.class() {
            return Err(RegAllocError::SSA(vreg, inst));
        }
        Ok(Value::new(known.vreg()))
    }

    /// The value for `vreg`, if it has been mentioned.
    #[inline]
    pub fn get(&self, vreg: VReg) -> Option<Value> {
        let known = self.0.get(vreg.vreg()).filter(|&&known| known != VReg::invalid())?;
        Some(Value::new(known.vreg()))
    }

    /// The inverse of [`get`](Self::get). It searches, so it is only for errors.
    pub fn vreg(&self, value: Value) -> VReg {
        let number = self.0.iter().position(|known| known.vreg() == value.index());
        number.map_or(VReg::invalid(), |number| VReg::new(number, self.0[number].class()))
    }
}
