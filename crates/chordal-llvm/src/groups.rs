//! Groups as the glue gives them. This mirrors `glue/groups/GroupBridge.h`.

use std::collections::BTreeMap;
use std::mem::MaybeUninit;

use chordal::{Allocator, Function, Group, Inst, Problem, Reg, Scope, Site};

use crate::bridge::{Failure, Input, Slice, Text};
use crate::engine::{Engine, Fault};
use crate::exports::report;

const NO_REG: Reg = Reg(u16::MAX);

#[repr(C)]
struct GroupBinding {
    group: Text,
    position: u32,
    inst: Inst,
    operand: u32,
    given: Reg,
    is_module_wide: bool,
}

#[repr(C)]
pub struct Culprit {
    sketch: u32,
    inst: Inst,
}

/// What an engine keeps of groups.
#[derive(Default)]
pub struct Groups {
    /// Those of the function in hand.
    pub next: Vec<Group>,
    /// Each with how often it is called.
    sketches: Vec<(Function, f32)>,
    chosen: BTreeMap<(String, usize), Reg>,
    pub culprits: Vec<Culprit>,
}

/// The members that an error speaks of, if it is about a conflict.
pub fn culprits(error: &chordal::Error) -> Vec<Culprit> {
    let Problem::Conflict(conflict) = &error.problem else { return Vec::new() };
    let members = conflict.members.iter();
    members.map(|member| Culprit { sketch: member.function as u32, inst: member.inst }).collect()
}

#[unsafe(no_mangle)]
extern "C" fn chordal_bind(engine: &mut Engine, bindings: Slice<GroupBinding>) {
    let mut groups = BTreeMap::new();
    for binding in bindings.iter() {
        let scope = if binding.is_module_wide { Scope::Module } else { Scope::Function };
        let name = binding.group.to_str();
        let group = groups.entry(name.clone()).or_insert_with(|| Group::new(name, scope));
        let variable = group.variable(binding.position as usize);
        variable.operands.push((binding.inst, binding.operand as usize));
        variable.reg = Some(binding.given).filter(|&reg| reg != NO_REG);
    }
    engine.groups.next = groups.into_values().collect();
}

#[unsafe(no_mangle)]
extern "C" fn chordal_add_sketch(engine: &mut Engine, input: &Input, calls: f32) {
    let mut function = Function::default();
    input.build(&mut function);
    function.groups = std::mem::take(&mut engine.groups.next);
    engine.groups.sketches.push((function, calls));
}

#[unsafe(no_mangle)]
extern "C" fn chordal_choose_registers(
    engine: &mut Engine,
    failure: &mut MaybeUninit<Failure>,
) -> bool {
    engine.guarded(choose).map_err(|fault| report(engine, fault, failure)).is_ok()
}

fn choose(engine: &mut Engine) -> Result<(), Fault> {
    let mut sketches = std::mem::take(&mut engine.groups.sketches);
    let functions = sketches.iter_mut().map(|(function, calls)| (function, *calls));
    if let Err(error) = Allocator::default().choose_registers(engine.described()?, functions) {
        engine.groups.culprits = culprits(&error);
        // A statement that is impossible by itself is blamed like a member in a conflict.
        let sketch = sketches.iter().position(|sketch| sketch.0.name == error.function);
        if let (Some(sketch), Site::Inst(inst) | Site::Operand(inst, _)) = (sketch, error.site)
            && engine.groups.culprits.is_empty()
        {
            engine.groups.culprits.push(Culprit { sketch: sketch as u32, inst });
        }
        return Err(error.into());
    }
    for group in sketches.iter().flat_map(|sketch| &sketch.0.groups) {
        for (position, variable) in group.variables.iter().enumerate() {
            engine
                .groups
                .chosen
                .extend(variable.reg.map(|reg| ((group.name.clone(), position), reg)));
        }
    }
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn chordal_chosen_register(engine: &Engine, group: Text, position: u32) -> Reg {
    let key = (group.to_str().into_owned(), position as usize);
    engine.groups.chosen.get(&key).copied().unwrap_or(NO_REG)
}

#[unsafe(no_mangle)]
extern "C" fn chordal_culprits(engine: &Engine, culprits: &mut MaybeUninit<Slice<Culprit>>) {
    culprits.write(engine.groups.culprits.as_slice().into());
}
