//! The results of instructions that can be run again and have no inputs.
//!
//! Such a value is the same on every turn of a loop, and its recipe always gives it. So the proof
//! needs neither to know where it is live nor to carry that fact, either of which would take
//! quadratic time for thousands of constants in thousands of blocks.

use alloc::vec;
use alloc::vec::Vec;

use chordal::{Function, Id, Inst, Kind, Value};

/// By value: the instruction that makes it.
#[derive(Default)]
pub(crate) struct Constants(Vec<Option<Inst>>);

impl Constants {
    /// No reference counts as one, since a collector may move it.
    pub fn new(function: &Function) -> Self {
        let mut recipes = vec![None; function.values().len()];
        for inst in function.all_insts() {
            let instruction = function.instruction(inst);
            if let (Some(_), Kind::Plain, [result]) =
                (instruction.remat, instruction.kind, function.operands(inst))
                && result.role.is_def()
            {
                recipes[result.value.index()] = Some(inst);
            }
        }
        for reference in &function.references {
            recipes.get_mut(reference.index()).map(Option::take);
        }
        Self(recipes)
    }

    pub fn recipe(&self, name: Value) -> Option<Inst> {
        *self.0.get(name.index())?
    }

    pub fn contains(&self, name: Value) -> bool {
        self.recipe(name).is_some()
    }
}
