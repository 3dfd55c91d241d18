//! Building a function. Ids are given out in order from 0, so a pointer for one may be null.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;

use chordal::{
    Block, Callee, Class, Constraint, EdgeKind, Function, Home, Instruction, Kind, Operand, Reg,
    Role, Saves, Set, SlotShape, SsaBuilder, Successor, Value,
};

use crate::status::*;
use crate::{ChordalShape, ChordalTarget};

/// A function to allocate.
#[derive(Default)]
pub struct ChordalFunction {
    pub(crate) function: Function,
    pub(crate) has_variables: bool,
    /// An instruction is added only once all its operands are known to be good.
    operands: Vec<Operand>,
    dump: CString,
}

/// A flag of a function: values may be assigned many times, and chordal makes the SSA form.
pub const CHORDAL_VARIABLES: u32 = 1;
/// A flag of a function: chordal says which callee-saved registers to save, and where.
pub const CHORDAL_WRAP_SAVES: u32 = 2;
/// A flag of a function: as CHORDAL_WRAP_SAVES, and it also says where the frame is up.
pub const CHORDAL_WRAP_FRAME: u32 = 4;

/// A flag of a value: its locations are wanted, for debug info.
pub const CHORDAL_WATCHED: u32 = 1;
/// A flag of a value: a collector may move what it points to.
pub const CHORDAL_REFERENCE: u32 = 2;

/// In place of a frequency or a weight: chordal estimates it.
pub const CHORDAL_ESTIMATE: f32 = -1.0;

/// Whether an operand is read or written, and when.
pub type ChordalRole = u32;
/// Read before any CHORDAL_DEF is written.
pub const CHORDAL_USE: ChordalRole = 0;
/// Still needed when the definitions and clobbers are written.
pub const CHORDAL_LATE_USE: ChordalRole = 1;
/// Written after every CHORDAL_USE is read.
pub const CHORDAL_DEF: ChordalRole = 2;
/// Written while the uses are still needed.
pub const CHORDAL_EARLY_DEF: ChordalRole = 3;

/// Where an operand may be.
pub type ChordalConstraint = u32;
/// In a register of the class `argument`.
pub const CHORDAL_CLASS: ChordalConstraint = 0;
/// In the register `argument`.
pub const CHORDAL_FIXED: ChordalConstraint = 1;
/// In a register of the class `argument`, or in a slot at a cost.
pub const CHORDAL_FOLDABLE: ChordalConstraint = 2;
/// In any register or slot, at no cost.
pub const CHORDAL_ANY: ChordalConstraint = 3;
/// In a slot.
pub const CHORDAL_STACK: ChordalConstraint = 4;
/// For a definition: where the use at position `argument` is.
pub const CHORDAL_TIED: ChordalConstraint = 5;
/// In the part at byte `argument` of the tuple that the instruction builds or takes apart.
pub const CHORDAL_PART: ChordalConstraint = 6;

/// A value that an instruction reads or writes.
#[repr(C)]
#[allow(missing_docs, reason = "the types say it all")]
pub struct ChordalOperand {
    pub value: u32,
    pub role: ChordalRole,
    pub constraint: ChordalConstraint,
    pub argument: u32,
}

/// The little that chordal knows of what an instruction does.
pub type ChordalKind = u32;
/// Anything else.
pub const CHORDAL_PLAIN: ChordalKind = 0;
/// Copies its second operand to its first, and is deleted if they can be one.
pub const CHORDAL_COPY: ChordalKind = 1;
/// Defines its operand as no value in particular.
pub const CHORDAL_UNDEF: ChordalKind = 2;
/// Calls a function.
pub const CHORDAL_CALL: ChordalKind = 3;
/// Calls a function that may return twice.
pub const CHORDAL_CALL_TWICE: ChordalKind = 4;
/// Leaves the function, by a return or a tail call.
pub const CHORDAL_RETURN: ChordalKind = 5;

/// A flag of an instruction: it may be run again elsewhere, at `remat_cost`.
pub const CHORDAL_CAN_REMAT: u32 = 1;
/// A flag of an instruction: the use at position `commutes` may trade with the tied one.
pub const CHORDAL_CAN_COMMUTE: u32 = 2;
/// A flag of an instruction: it has a three-address form, at `untie_cost`.
pub const CHORDAL_CAN_UNTIE: u32 = 4;
/// A flag of an instruction: it uses the host's part of the frame.
pub const CHORDAL_NEEDS_FRAME: u32 = 8;
/// A flag of an instruction: a collector may run during it.
pub const CHORDAL_SAFEPOINT: u32 = 16;
/// A flag of an instruction: it is in one bundle with the instruction before.
pub const CHORDAL_BUNDLED: u32 = 32;

/// An instruction, apart from its operands. All zeros is a plain one.
#[repr(C)]
#[allow(missing_docs, reason = "the flags say what their fields are for")]
pub struct ChordalInstruction {
    pub kind: ChordalKind,
    pub flags: u32,
    /// The set of registers that it destroys.
    pub clobbers: u32,
    /// The set of registers in which the host keeps data of its own up to here.
    pub pinned: u32,
    /// On a machine with bundles, the slots in which it can issue, one a bit.
    pub issue_slots: u32,
    pub commutes: u16,
    pub remat_cost: u8,
    pub untie_cost: u8,
    /// The name of the function that it calls directly, or null.
    pub callee: *const c_char,
}

/// Whether code can be put on an edge.
pub type ChordalEdgeKind = u32;
/// The host can put a new block on it.
pub const CHORDAL_SPLITTABLE: ChordalEdgeKind = 0;
/// The host cannot.
pub const CHORDAL_UNSPLITTABLE: ChordalEdgeKind = 1;
/// It is taken when the terminator throws, and destroys the set `clobbers`.
pub const CHORDAL_EXCEPTIONAL: ChordalEdgeKind = 2;

/// Where an edge leads.
#[repr(C)]
#[allow(missing_docs, reason = "the kinds say what their fields are for")]
pub struct ChordalEdge {
    pub block: u32,
    /// How often it is taken, relative to the block's other edges; or CHORDAL_ESTIMATE.
    pub weight: f32,
    pub kind: ChordalEdgeKind,
    pub clobbers: u32,
}

impl ChordalOperand {
    fn convert(&self) -> Result<Operand> {
        let argument = || narrow(self.argument, "argument");
        let role = match self.role {
            CHORDAL_USE => Role::Use,
            CHORDAL_LATE_USE => Role::LateUse,
            CHORDAL_DEF => Role::Def,
            CHORDAL_EARLY_DEF => Role::EarlyDef,
            other => return Err(out_of_range(other, "role")),
        };
        let constraint = match self.constraint {
            CHORDAL_CLASS => Constraint::Class(Class(argument()?)),
            CHORDAL_FIXED => Constraint::Fixed(Reg(argument()?)),
            CHORDAL_FOLDABLE => Constraint::Foldable(Class(argument()?)),
            CHORDAL_ANY => Constraint::Any,
            CHORDAL_STACK => Constraint::Stack,
            CHORDAL_TIED => Constraint::Tied(argument()?),
            CHORDAL_PART => Constraint::Part(argument()?),
            other => return Err(out_of_range(other, "constraint")),
        };
        Ok(Operand { value: Value(self.value), role, constraint })
    }
}

impl ChordalInstruction {
    fn convert(&self) -> Result<Instruction> {
        let has = flags(self.flags, 2 * CHORDAL_BUNDLED - 1)?;
        let kind = match self.kind {
            CHORDAL_PLAIN => Kind::Plain,
            CHORDAL_COPY => Kind::Copy,
            CHORDAL_UNDEF => Kind::Undef,
            CHORDAL_CALL => Kind::Call,
            CHORDAL_CALL_TWICE => Kind::CallTwice,
            CHORDAL_RETURN => Kind::Return,
            other => return Err(out_of_range(other, "kind")),
        };
        Ok(Instruction {
            kind,
            clobbers: Set(self.clobbers),
            pinned: Set(self.pinned),
            remat: has(CHORDAL_CAN_REMAT).then_some(self.remat_cost),
            commutes: has(CHORDAL_CAN_COMMUTE).then_some(self.commutes),
            untied: has(CHORDAL_CAN_UNTIE).then_some(self.untie_cost),
            needs_frame: has(CHORDAL_NEEDS_FRAME),
        })
    }
}

impl ChordalFunction {
    /// The function in SSA form.
    pub(crate) fn ssa<'a>(&'a self, builder: &'a mut SsaBuilder) -> Result<&'a Function> {
        Ok(if self.has_variables { builder.build(&self.function)? } else { &self.function })
    }
}

/// A function that has a block to add to.
fn open(function: Option<&mut ChordalFunction>) -> Result<&mut ChordalFunction> {
    let function = given(function, "function")?;
    if function.function.blocks().len() == 0 {
        Err(misuse("add a block first"))
    } else {
        Ok(function)
    }
}

fn estimate(number: f32) -> Option<f32> {
    (number != CHORDAL_ESTIMATE).then_some(number)
}

/// Makes an empty function, to be used again and again.
#[unsafe(no_mangle)]
pub extern "C" fn chordal_function_new() -> Box<ChordalFunction> {
    Box::default()
}

/// Frees a function, unless it is null.
#[unsafe(no_mangle)]
pub extern "C" fn chordal_function_free(function: Option<Box<ChordalFunction>>) {
    drop(function);
}

/// Empties the function, and starts another that leaves the set `reserved` alone and preserves the set
/// `callee_saved`. Unless `function_flags` say otherwise, the host saves on entry what is written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chordal_function_start(
    function: Option<&mut ChordalFunction>,
    name: *const c_char,
    reserved: u32,
    callee_saved: u32,
    function_flags: u32,
) -> ChordalStatus {
    guard(|| {
        let (name, has) =
            (unsafe { string(name, "name") }?, flags(function_flags, 2 * CHORDAL_WRAP_FRAME - 1)?);
        let ChordalFunction { function, has_variables, .. } = given(function, "function")?;
        function.clear();
        (function.name, *has_variables) = (name, has(CHORDAL_VARIABLES));
        (function.reserved, function.callee_saved) = (Set(reserved), Set(callee_saved));
        function.saves = match (has(CHORDAL_WRAP_FRAME), has(CHORDAL_WRAP_SAVES)) {
            (true, _) => Saves::WrappedWithFrame,
            (false, true) => Saves::Wrapped,
            (false, false) => Saves::OnEntry,
        };
        Ok(())
    })
}

/// Adds a value. The ids of values, blocks, instructions, edges and homes each count up from 0, so the
/// pointer that receives one may be null.
#[unsafe(no_mangle)]
pub extern "C" fn chordal_add_value(
    function: Option<&mut ChordalFunction>,
    class_id: u32,
    value_flags: u32,
    value: Option<&mut MaybeUninit<u32>>,
) -> ChordalStatus {
    guard(|| {
        let function = &mut given(function, "function")?.function;
        let has = flags(value_flags, CHORDAL_WATCHED | CHORDAL_REFERENCE)?;
        let id = function.add_value(Class(narrow(class_id, "class_id")?));
        function.watched.extend(has(CHORDAL_WATCHED).then_some(id));
        function.references.extend(has(CHORDAL_REFERENCE).then_some(id));
        tell(value, id.0);
        Ok(())
    })
}

/// Adds a slot that the host owns, and in which these values may be. Homes are the first slots.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chordal_add_home(
    function: Option<&mut ChordalFunction>,
    shape: ChordalShape,
    values: *const u32,
    value_count: usize,
    slot: Option<&mut MaybeUninit<u32>>,
) -> ChordalStatus {
    guard(|| {
        let values =
            unsafe { array(values, value_count, "values") }?.iter().map(|&it| Value(it)).collect();
        let homes = &mut given(function, "function")?.function.homes;
        tell(slot, homes.len() as u32);
        homes.push(Home { shape: SlotShape { size: shape.size, align: shape.align }, values });
        Ok(())
    })
}

/// Starts a block, to which instructions and edges then go. `frequency` is relative to the entry's, or
/// is CHORDAL_ESTIMATE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chordal_add_block(
    function: Option<&mut ChordalFunction>,
    frequency: f32,
    params: *const u32,
    param_count: usize,
    block: Option<&mut MaybeUninit<u32>>,
) -> ChordalStatus {
    guard(|| {
        let params = unsafe { array(params, param_count, "params") }?;
        let function = &mut given(function, "function")?.function;
        tell(block, function.add_block(estimate(frequency)).0);
        params.iter().for_each(|&param| function.add_param(Value(param)));
        Ok(())
    })
}

/// Adds an instruction. A null `instruction` is a plain one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chordal_add_inst(
    function: Option<&mut ChordalFunction>,
    instruction: Option<&ChordalInstruction>,
    operands: *const ChordalOperand,
    operand_count: usize,
    inst: Option<&mut MaybeUninit<u32>>,
) -> ChordalStatus {
    guard(|| {
        let ChordalFunction { function, operands: good, .. } = open(function)?;
        good.clear();
        for operand in unsafe { array(operands, operand_count, "operands") }? {
            good.push(operand.convert()?);
        }
        let Some(given) = instruction else {
            tell(inst, function.add_inst(Instruction::default(), good.drain(..)).0);
            return Ok(());
        };
        let (previous, is_bundled) =
            (function.all_insts().next_back(), given.flags & CHORDAL_BUNDLED != 0);
        if is_bundled && previous.is_none() {
            return Err(misuse("the first instruction has none before it to be bundled with"));
        }
        let id = function.add_inst(given.convert()?, good.drain(..));
        function.safepoints.extend((given.flags & CHORDAL_SAFEPOINT != 0).then_some(id));
        let callee = unsafe { optional_string(given.callee) };
        function.links.callees.extend(callee.map(|name| Callee { inst: id, name }));
        crate::links::issue(
            &mut function.bundles,
            previous.filter(|_| is_bundled),
            id,
            given.issue_slots,
        );
        tell(inst, id.0);
        Ok(())
    })
}

/// Adds an edge out of the block's last instruction, with an argument for each parameter of its successor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chordal_add_edge(
    function: Option<&mut ChordalFunction>,
    to: ChordalEdge,
    args: *const u32,
    arg_count: usize,
    edge: Option<&mut MaybeUninit<u32>>,
) -> ChordalStatus {
    guard(|| {
        let kind = match to.kind {
            CHORDAL_SPLITTABLE => EdgeKind::Splittable,
            CHORDAL_UNSPLITTABLE => EdgeKind::Unsplittable,
            CHORDAL_EXCEPTIONAL => EdgeKind::Exceptional(Set(to.clobbers)),
            other => return Err(out_of_range(other, "kind")),
        };
        let to = Successor { block: Block(to.block), kind, weight: estimate(to.weight) };
        let args = unsafe { array(args, arg_count, "args") }?.iter().map(|&arg| Value(arg));
        tell(edge, open(function)?.function.add_edge(to, args).0);
        Ok(())
    })
}

/// Gives the function as a .ra file, for `chordal explain` or a bug report. The text lasts until the
/// function is next dumped, or freed.
#[unsafe(no_mangle)]
pub extern "C" fn chordal_function_dump(
    function: Option<&mut ChordalFunction>,
    target: Option<&ChordalTarget>,
    text: Option<&mut MaybeUninit<*const c_char>>,
) -> ChordalStatus {
    guard(|| {
        let (function, mut builder) = (given(function, "function")?, SsaBuilder::default());
        let (target, text) = (&given(target, "target")?.target, given(text, "text")?);
        let ssa = std::slice::from_ref(function.ssa(&mut builder)?);
        function.dump = c_string(&chordal_text::write_module(target, ssa));
        text.write(function.dump.as_ptr());
        Ok(())
    })
}
