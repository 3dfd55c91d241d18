//! Making a target, and looking things up in it.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;

use chordal::{Costs, Issue, Part, Reg, RegClass, RegSet, Register, Target};

use crate::status::*;

/// A machine.
pub struct ChordalTarget {
    pub(crate) target: Target,
    register_names: Vec<CString>,
}

/// A sub-register.
#[repr(C)]
pub struct ChordalPart {
    /// The register.
    pub reg: u32,
    /// How many bytes of the whole lie below it.
    pub offset: u32,
}

/// A physical register.
#[repr(C)]
#[allow(missing_docs, reason = "a count goes with the array above it")]
pub struct ChordalRegister {
    pub name: *const c_char,
    /// At least one. Two registers overlap when they share a unit.
    pub units: *const u32,
    pub unit_count: usize,
    /// All its sub-registers, direct or not.
    pub parts: *const ChordalPart,
    pub part_count: usize,
}

/// A flag of a class: it has no move, spill or reload.
pub const CHORDAL_UNCOPYABLE: u32 = 1;

/// Registers that are interchangeable for some purpose.
#[repr(C)]
#[allow(missing_docs, reason = "a count goes with the array above it")]
pub struct ChordalClass {
    pub name: *const c_char,
    /// The members, most preferred first.
    pub regs: *const u32,
    pub reg_count: usize,
    /// How many bytes a move, spill or reload carries.
    pub size: u32,
    /// The alignment of its stack slots.
    pub align: u32,
    /// 0 or CHORDAL_UNCOPYABLE.
    pub flags: u32,
}

/// What inserted code costs each time it runs. Only the ratios matter.
#[repr(C)]
#[allow(missing_docs, reason = "the names say it all")]
pub struct ChordalCosts {
    pub copy: u8,
    pub load: u8,
    pub store: u8,
    /// Reading a foldable operand from its slot.
    pub folded: u8,
    pub jump: u8,
}

/// What a name is of: one of the next three.
pub type ChordalSort = u32;
/// A register.
pub const CHORDAL_A_REGISTER: ChordalSort = 0;
/// A class.
pub const CHORDAL_A_CLASS: ChordalSort = 1;
/// A set.
pub const CHORDAL_A_SET: ChordalSort = 2;

fn hand_over(out: &mut MaybeUninit<Box<ChordalTarget>>, target: Target) {
    let register_names = target.registers().iter().map(|it| c_string(&it.name)).collect();
    out.write(Box::new(ChordalTarget { target, register_names }));
}

unsafe fn regs(regs: *const u32, count: usize, name: &str) -> Result<Vec<Reg>> {
    unsafe { array(regs, count, name) }?.iter().map(|&reg| narrow(reg, name).map(Reg)).collect()
}

impl ChordalRegister {
    unsafe fn convert(&self) -> Result<Register> {
        let part =
            |it: &ChordalPart| Ok(Part { reg: Reg(narrow(it.reg, "reg")?), offset: it.offset });
        Ok(Register {
            name: unsafe { string(self.name, "name") }?,
            units: unsafe { array(self.units, self.unit_count, "units") }?.into(),
            parts: unsafe { array(self.parts, self.part_count, "parts") }?
                .iter()
                .map(part)
                .collect::<Result<_>>()?,
        })
    }
}

impl ChordalClass {
    unsafe fn convert(&self) -> Result<RegClass> {
        Ok(RegClass {
            name: unsafe { string(self.name, "name") }?,
            regs: unsafe { regs(self.regs, self.reg_count, "regs") }?,
            size: self.size,
            align: self.align,
            uncopyable: flags(self.flags, CHORDAL_UNCOPYABLE)?(CHORDAL_UNCOPYABLE),
        })
    }
}

/// Describes a machine. The id of a register or a class is its position. `costs` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chordal_target_new(
    name: *const c_char,
    registers: *const ChordalRegister,
    register_count: usize,
    classes: *const ChordalClass,
    class_count: usize,
    costs: Option<&ChordalCosts>,
    target: Option<&mut MaybeUninit<Box<ChordalTarget>>>,
) -> ChordalStatus {
    guard(|| unsafe {
        let registers =
            array(registers, register_count, "registers")?.iter().map(|it| it.convert());
        let classes = array(classes, class_count, "classes")?.iter().map(|it| it.convert());
        let (registers, classes) =
            (registers.collect::<Result<_>>()?, classes.collect::<Result<_>>()?);
        let costs = costs.map(|&ChordalCosts { copy, load, store, folded, jump }| Costs {
            copy,
            load,
            store,
            folded,
            jump,
        });
        let made =
            Target::new(string(name, "name")?, registers, classes, costs.unwrap_or_default());
        hand_over(given(target, "target")?, made.map_err(bad_target)?);
        Ok(())
    })
}

/// Reads the target of a .ra file, such as "version 1\ntarget x86-64\n", with its sets.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chordal_target_read(
    text: *const c_char,
    target: Option<&mut MaybeUninit<Box<ChordalTarget>>>,
) -> ChordalStatus {
    guard(|| {
        let text = given(unsafe { bytes(text) }, "text")?.to_str();
        let text =
            text.map_err(|error| bad_target(format_args!("the text is not UTF-8: {error}")))?;
        hand_over(
            given(target, "target")?,
            chordal_text::read_module(text).map_err(bad_target)?.target,
        );
        Ok(())
    })
}

/// Frees a target, unless it is null.
#[unsafe(no_mangle)]
pub extern "C" fn chordal_target_free(target: Option<Box<ChordalTarget>>) {
    drop(target);
}

/// Adds the set of what overlaps `covered`, but for `except` and their parts. Set 0 is always the empty one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chordal_target_add_set(
    target: Option<&mut ChordalTarget>,
    name: *const c_char,
    covered: *const u32,
    covered_count: usize,
    except: *const u32,
    except_count: usize,
    set: Option<&mut MaybeUninit<u32>>,
) -> ChordalStatus {
    guard(|| unsafe {
        let (name, except) = (string(name, "name")?, regs(except, except_count, "except")?);
        let new = RegSet { name, regs: regs(covered, covered_count, "covered")?, except };
        tell(set, given(target, "target")?.target.add_set(new).map_err(bad_target)?.0);
        Ok(())
    })
}

/// On a machine with bundles, says in which issue slots inserted code can go, one a bit.
#[unsafe(no_mangle)]
pub extern "C" fn chordal_target_set_issue_slots(
    target: Option<&mut ChordalTarget>,
    moves: u32,
    spills: u32,
    reloads: u32,
) -> ChordalStatus {
    let rows = [("move", moves), ("spill", spills), ("reload", reloads)];
    let table = rows.map(|(name, slots)| Issue { name: name.into(), slots });
    guard(|| given(target, "target").map(|it| it.target.set_issue_table(table.into())))
}

/// Finds the id of the first register, class or set of this name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chordal_target_find(
    target: Option<&ChordalTarget>,
    sort: ChordalSort,
    name: *const c_char,
    id: Option<&mut MaybeUninit<u32>>,
) -> ChordalStatus {
    guard(|| {
        let (target, name) = (&given(target, "target")?.target, unsafe { string(name, "name") }?);
        let (noun, found) = match sort {
            CHORDAL_A_REGISTER => {
                ("register", target.registers().iter().position(|it| it.name == name))
            }
            CHORDAL_A_CLASS => ("class", target.classes().iter().position(|it| it.name == name)),
            CHORDAL_A_SET => ("set", target.sets().iter().position(|it| it.name == name)),
            _ => return Err(out_of_range(sort, "sort")),
        };
        tell(id, found.ok_or_else(|| misuse(format_args!("there is no {noun} `{name}`")))? as u32);
        Ok(())
    })
}

/// The name of a register, which lasts as long as the target; or null if there is none such.
#[unsafe(no_mangle)]
pub extern "C" fn chordal_register_name(target: Option<&ChordalTarget>, reg: u32) -> *const c_char {
    let name = target.and_then(|target| target.register_names.get(reg as usize));
    name.map_or(std::ptr::null(), |name| name.as_ptr())
}
