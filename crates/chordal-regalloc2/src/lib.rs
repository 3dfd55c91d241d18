//! The interface of regalloc2 0.15, with chordal beneath it.
//!
//! Name this package under `[patch.crates-io]`, and Cranelift, Wasmtime or any other client uses
//! chordal with no change to its source. It only translates: [`run_with_ctx`] reads the client's
//! function, has chordal allocate it, and writes the result back.
//!
//! With the `std` feature, `CHORDAL_CHECK=1` runs the [`checker`] on every function, and
//! `CHORDAL_DUMP=DIR` writes each as a `.ra` file before it is allocated.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

pub mod checker;
#[cfg(feature = "std")]
mod environment;
pub mod indexset;
mod input;
mod interface;
mod machine;
mod output;
#[cfg(feature = "enable-serde")]
pub mod serialize;

use alloc::vec::Vec;

pub use interface::*;

/// Only this package has it. Cargo merely warns of a patch that it does not use, so a client can
/// write `const _: () = regalloc2::CHORDAL;` to make that an error.
pub const CHORDAL: () = ();

/// Buffers to reuse from one function to the next, which saves time and changes no result.
#[derive(Default)]
pub struct Ctx {
    /// The result of the last successful [`run_with_ctx`].
    pub output: Output,
    machines: machine::Machines,
    input: input::Input,
    allocator: chordal::Allocator,
    slots: Vec<Allocation>,
}

/// Allocates `func`.
pub fn run<F: Function>(
    func: &F,
    env: &MachineEnv,
    options: &RegallocOptions,
) -> Result<Output, RegAllocError> {
    let mut ctx = Ctx::default();
    run_with_ctx(func, env, options, &mut ctx)?;
    Ok(ctx.output)
}

/// Allocates `func` into [`Ctx::output`]. With the `std` feature a panic does not reach the caller: it
/// is reported on standard error and returned as [`RegAllocError::TooManyLiveRegs`].
pub fn run_with_ctx<'a, F: Function>(
    func: &F,
    env: &MachineEnv,
    options: &RegallocOptions,
    ctx: &'a mut Ctx,
) -> Result<&'a Output, RegAllocError> {
    #[cfg(feature = "std")]
    environment::contain(ctx, |ctx, dump| {
        allocate(func, env, options, ctx, |target, function| {
            *dump = environment::dump(target, function)
        })?;
        environment::check(func, env, &ctx.output);
        Ok(())
    })?;
    #[cfg(not(feature = "std"))]
    allocate(func, env, options, ctx, |_, _| {})?;
    Ok(&ctx.output)
}

/// `show` sees the translated function before it is allocated.
fn allocate(
    func: &impl Function,
    env: &MachineEnv,
    options: &RegallocOptions,
    ctx: &mut Ctx,
    show: impl FnOnce(&chordal::Target, &chordal::Function),
) -> Result<(), RegAllocError> {
    let Ctx { output, machines, input, allocator, slots } = ctx;
    let machine = machines.get(env, PRegSet::empty());
    input.read(func, machine, options.validate_ssa, false)?;
    input.watch(func);
    show(&machine.target, &input.function);

    let allocation = allocator.allocate(&machine.target, &input.function).map_err(|error| {
        log::error!("{error}");
        input.refusal(&error, options.validate_ssa)
    })?;
    output::write(func, machine, input, allocation, slots, output)?;

    if options.verbose_log {
        log::info!("{:?}", allocator.stats(&machine.target, &input.function));
    }
    if cfg!(feature = "trace-log") {
        log::trace!("{:?} becomes {output:?}", input.function);
    }
    if allocator.trim() {
        *input = Default::default();
    }
    Ok(())
}
