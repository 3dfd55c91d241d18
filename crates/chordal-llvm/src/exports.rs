//! The functions that LLVM and the glue call. `glue/Bridge.h` declares the glue's.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use chordal::{Reg, RegClass, RegSet, Register, Set};

use crate::bridge::{Failure, Input, NO_INDEX, Output, Part, Slice, SlotShape, Text};
use crate::engine::{Engine, Fault};

/// LLVM's `PassPluginLibraryInfo`.
#[repr(C)]
struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register_pass_builder_callbacks: extern "C" fn(*mut c_void),
    pre_code_gen_callback: *const c_void,
}

/// Lets `-fpass-plugin` and `--load-pass-plugin` accept the library. Loading it has done the rest.
#[unsafe(export_name = "llvmGetPassPluginInfo")]
extern "C" fn plugin_info() -> PluginInfo {
    extern "C" fn add_no_ir_passes(_: *mut c_void) {}
    PluginInfo {
        api_version: 2,
        name: c"chordal".as_ptr(),
        version: concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
        register_pass_builder_callbacks: add_no_ir_passes,
        pre_code_gen_callback: std::ptr::null(),
    }
}

/// `include/chordal/Backend.h` declares this.
#[unsafe(no_mangle)]
unsafe extern "C" fn chordal_register_backend(backend: *const c_void) {
    unsafe extern "C" {
        fn chordal_add_backend(backend: *const c_void);
    }
    // SAFETY: the caller gives a `Backend` that lives as long as the process.
    unsafe { chordal_add_backend(backend) }
}

#[unsafe(no_mangle)]
extern "C" fn chordal_engine_new(target_name: Text, rest: u8, check: bool) -> Box<Engine> {
    Box::new(Engine::new(target_name.to_str().into(), rest, check))
}

#[unsafe(no_mangle)]
extern "C" fn chordal_engine_free(_: Box<Engine>) {}

#[unsafe(no_mangle)]
extern "C" fn chordal_add_register(
    engine: &mut Engine,
    name: Text,
    units: Slice<u32>,
    parts: Slice<Part>,
) {
    let parts = parts.iter().map(|&Part { reg, offset }| chordal::Part { reg, offset }).collect();
    engine.registers.push(Register { name: name.to_str().into(), units: units.to_vec(), parts });
}

#[unsafe(no_mangle)]
extern "C" fn chordal_add_class(
    engine: &mut Engine,
    name: Text,
    regs: Slice<Reg>,
    slot: SlotShape,
    is_short: bool,
) {
    engine.short.extend(is_short.then_some(chordal::Class(engine.classes.len() as u16)));
    let (name, regs, SlotShape { size, align }) = (name.to_str().into(), regs.to_vec(), slot);
    engine.classes.push(RegClass { name, regs, size, align, uncopyable: false });
}

#[unsafe(no_mangle)]
extern "C" fn chordal_add_set(
    engine: &mut Engine,
    name: Text,
    regs: Slice<Reg>,
    except: Slice<Reg>,
) -> Set {
    engine.add_set(RegSet {
        name: name.to_str().into(),
        regs: regs.to_vec(),
        except: except.to_vec(),
    })
}

pub fn report(engine: &mut Engine, fault: Fault, failure: &mut MaybeUninit<Failure>) {
    engine.message = fault.message;
    let at = fault.at.map_or(NO_INDEX, |inst| inst.0);
    failure.write(Failure { message: engine.message.as_bytes().into(), at });
}

#[unsafe(no_mangle)]
extern "C" fn chordal_allocate(
    engine: &mut Engine,
    input: &Input,
    output: &mut MaybeUninit<Output>,
    failure: &mut MaybeUninit<Failure>,
) -> bool {
    let result = engine.allocate(input).map(|allocation| output.write(allocation));
    result.map_err(|fault| report(engine, fault, failure)).is_ok()
}

#[unsafe(no_mangle)]
extern "C" fn chordal_order(engine: &Engine, order: &mut Slice<chordal::Inst>) {
    *order = engine.order.as_slice().into();
}

#[unsafe(no_mangle)]
extern "C" fn chordal_trim(engine: &mut Engine) -> bool {
    engine.trim()
}

#[unsafe(no_mangle)]
extern "C" fn chordal_write_dump(
    engine: &mut Engine,
    directory: Text,
    module: Text,
    failure: &mut MaybeUninit<Failure>,
) -> bool {
    let fault = |error| Fault { message: format!("{error:#}"), at: None };
    let result =
        engine.guarded(|it| it.write_dump(directory.to_path(), module.to_path()).map_err(fault));
    result.map_err(|fault| report(engine, fault, failure)).is_ok()
}
