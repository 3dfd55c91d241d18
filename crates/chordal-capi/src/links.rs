//! What ties instructions to one another, and a function to its module: bundles, groups and linkage.

use std::ffi::c_char;

use chordal::{Bundle, Bundles, Group, Id, Inst, Linkage, Reg, Scope, Set};

use crate::status::*;
use crate::{CHORDAL_NONE, ChordalFunction};

/// What callers may learn from a function's code.
pub type ChordalLinkage = u32;
/// Nothing, as with a weak or patchable function. This is the default.
pub const CHORDAL_REPLACEABLE: ChordalLinkage = 0;
/// A call that names it runs this very code.
pub const CHORDAL_EXACT: ChordalLinkage = 1;
/// As CHORDAL_EXACT, and nothing calls it but the calls of its module that name it.
pub const CHORDAL_PRIVATE: ChordalLinkage = 2;

/// A flag of a group: those of its name in all functions of the module are one.
pub const CHORDAL_MODULE_WIDE: u32 = 1;

/// An operand that names a register variable of a group.
#[repr(C)]
#[allow(missing_docs, reason = "the names say it all")]
pub struct ChordalBinding {
    pub inst: u32,
    /// Its position in the instruction.
    pub operand: u32,
    /// All operands that name one variable get the same register. Variables count up from 0.
    pub variable: u32,
}

/// Notes where `inst`, the last so far, can issue, and the instruction that it is bundled `with`.
pub(crate) fn issue(bundles: &mut Bundles, with: Option<Inst>, inst: Inst, slots: u32) {
    if slots != 0 {
        bundles.slots.resize(inst.index(), 0);
        bundles.slots.push(slots);
    }
    match (with, bundles.list.last_mut()) {
        (Some(with), Some(bundle)) if bundle.last == with => bundle.last = inst,
        (Some(first), _) => bundles.list.push(Bundle { first, last: inst }),
        (None, _) => {}
    }
}

/// Says how the function is called within its module. `overhead` is the set that a call to it destroys
/// besides what its instructions show, such as a link register.
#[unsafe(no_mangle)]
pub extern "C" fn chordal_set_linkage(
    function: Option<&mut ChordalFunction>,
    linkage: ChordalLinkage,
    overhead: u32,
) -> ChordalStatus {
    guard(|| {
        let links = &mut given(function, "function")?.function.links;
        links.linkage = match linkage {
            CHORDAL_REPLACEABLE => Linkage::Replaceable,
            CHORDAL_EXACT => Linkage::Exact,
            CHORDAL_PRIVATE => Linkage::Internal,
            other => return Err(out_of_range(other, "linkage")),
        };
        links.overhead = Set(overhead);
        Ok(())
    })
}

/// Adds a group of instructions that must use the same registers. `regs` has those of its first
/// variables, each CHORDAL_NONE if chordal is to choose it, as it does for all the others.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chordal_add_group(
    function: Option<&mut ChordalFunction>,
    name: *const c_char,
    group_flags: u32,
    bindings: *const ChordalBinding,
    binding_count: usize,
    regs: *const u32,
    reg_count: usize,
) -> ChordalStatus {
    guard(|| unsafe {
        let is_wide = flags(group_flags, CHORDAL_MODULE_WIDE)?(CHORDAL_MODULE_WIDE);
        let mut group = Group::new(
            string(name, "name")?,
            if is_wide { Scope::Module } else { Scope::Function },
        );
        let position = |variable: u32| match variable as usize {
            position @ ..Group::MOST_VARIABLES => Ok(position),
            _ => Err(out_of_range(variable, "variable")),
        };
        for binding in array(bindings, binding_count, "bindings")? {
            let operand = (Inst(binding.inst), binding.operand as usize);
            group.variable(position(binding.variable)?).operands.push(operand);
        }
        for (variable, &reg) in
            (0..).zip(array(regs, reg_count, "regs")?).filter(|it| *it.1 != CHORDAL_NONE)
        {
            group.variable(position(variable)?).reg = Some(Reg(narrow(reg, "regs")?));
        }
        given(function, "function").map(|it| it.function.groups.push(group))
    })
}
