//! The results of instructions that can be run again and have no inputs.
//!
//! Such a value is the same on every turn of a loop, and its recipe always gives it. So the proof
//! needs neither to know where it is live nor to carry that fact, either of which would take
//! quadratic time for thousands of constants in thousands of blocks.

use alloc::vec;
use alloc::vec::Vec;

use chordal::{Function, Id, Inst, Kind, Value};

/// By value: the instruction that makes it.
pub(crate) struct Constants(Vec<Option<Inst>>);

impl Constants {
    /// The rules for homes and references count on dead names being forgotten, so a function with
    /// either is taken to have none.
    pub fn new(function: &Function) -> Self {
        let mut recipes = vec![None; function.values().len()];
        if function.homes.is_empty() && function.references.is_empty() {
            for inst in function.all_insts() {
                let instruction = function.instruction(inst);
                if let (Some(_), Kind::Plain, [result]) =
                    (instruction.remat, instruction.kind, function.operands(inst))
                    && result.role.is_def()
                {
                    recipes[result.value.index()] = Some(inst);
                }
            }
        }
        Self(recipes)
    }

    pub fn recipe(&self, name: Value) -> Option<Inst> {
        self.0[name.index()]
    }

    pub fn contains(&self, name: Value) -> bool {
        self.recipe(name).is_some()
    }
}
