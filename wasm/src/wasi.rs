//! Runs a benchmark program, with as much of WASI as those use: arguments, output and exit. It
//! has no files and no clock, and any other call traps. `wasmtime-wasi` would add greatly to the
//! time that the harness takes to build.

use std::io::{self, Write};
use std::path::Path;

use wasmtime::error::Context;
use wasmtime::{Caller, Engine, Extern, Linker, Module, Result, Store, bail};

const WASI: &str = "wasi_snapshot_preview1";
const SUCCESS: u32 = 0;
const BAD_DESCRIPTOR: u32 = 8;
const NOT_SUPPORTED: u32 = 58;

/// The running program. Its state is its arguments, each ended by a zero byte.
type Program<'a> = Caller<'a, Vec<String>>;

/// Runs the compiled module at `path`.
pub fn run(path: &Path, args: Vec<String>) -> Result<()> {
    let engine = Engine::default();
    // SAFETY: the command's help says that the file must be one that `compile` wrote.
    let module = unsafe { Module::deserialize_file(&engine, path) }?;
    let mut linker = Linker::new(&engine);
    linker.func_wrap(WASI, "args_sizes_get", args_sizes_get)?;
    linker.func_wrap(WASI, "args_get", args_get)?;
    linker.func_wrap(WASI, "fd_write", fd_write)?;
    linker.func_wrap(WASI, "fd_fdstat_get", |_: u32, _: u32| NOT_SUPPORTED)?;
    linker.func_wrap(WASI, "clock_time_get", |_: u32, _: u64, _: u32| NOT_SUPPORTED)?;
    linker.func_wrap(WASI, "fd_prestat_get", |_: u32, _: u32| BAD_DESCRIPTOR)?;
    linker.func_wrap(WASI, "proc_exit", |code: i32| -> () { std::process::exit(code) })?;
    linker.define_unknown_imports_as_traps(&module)?;

    let args = ["program".to_owned()].into_iter().chain(args).map(|arg| arg + "\0").collect();
    let mut store = Store::new(&engine, args);
    let instance = linker.instantiate(&mut store, &module)?;
    instance.get_typed_func::<(), ()>(&mut store, "_start")?.call(&mut store, ())?;
    Ok(())
}

fn args_sizes_get(mut program: Program, count_at: u32, size_at: u32) -> Result<u32> {
    let (count, size) = (program.data().len(), program.data().concat().len());
    store_word(&mut program, count_at, count as u32)?;
    store_word(&mut program, size_at, size as u32)
}

fn args_get(mut program: Program, pointers_at: u32, mut text_at: u32) -> Result<u32> {
    for (pointer_at, arg) in (pointers_at..).step_by(4).zip(program.data().clone()) {
        store_word(&mut program, pointer_at, text_at)?;
        bytes(&mut program, text_at, arg.len() as u32)?.copy_from_slice(arg.as_bytes());
        text_at += arg.len() as u32;
    }
    Ok(SUCCESS)
}

fn fd_write(mut program: Program, fd: u32, list_at: u32, count: u32, size_at: u32) -> Result<u32> {
    let mut text = Vec::new();
    for entry_at in (list_at..).step_by(8).take(count as usize) {
        let at = load_word(&mut program, entry_at)?;
        let size = load_word(&mut program, entry_at + 4)?;
        text.extend_from_slice(bytes(&mut program, at, size)?);
    }
    match fd {
        1 => io::stdout().write_all(&text)?,
        2 => io::stderr().write_all(&text)?,
        _ => bail!("the program writes to descriptor {fd}, which is not open"),
    }
    store_word(&mut program, size_at, text.len() as u32)
}

fn bytes<'a>(program: &'a mut Program, at: u32, size: u32) -> Result<&'a mut [u8]> {
    let memory = program.get_export("memory").and_then(Extern::into_memory);
    let all = memory.context("the program exports no memory")?.data_mut(program);
    all.get_mut(at as usize..at as usize + size as usize).context("an address is out of bounds")
}

fn load_word(program: &mut Program, at: u32) -> Result<u32> {
    Ok(u32::from_le_bytes(bytes(program, at, 4)?.try_into()?))
}

fn store_word(program: &mut Program, at: u32, word: u32) -> Result<u32> {
    bytes(program, at, 4)?.copy_from_slice(&word.to_le_bytes());
    Ok(SUCCESS)
}
