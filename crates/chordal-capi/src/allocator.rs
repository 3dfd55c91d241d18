//! Allocating a function, or a module of them.

use std::mem::MaybeUninit;

use chordal::module::Module;
use chordal::{Allocator, Function, Options, SsaBuilder, Target, Value};
use chordal_check::ModuleChecker;

use crate::allocation::Buffers;
use crate::status::*;
use crate::{ChordalAllocation, ChordalFunction, ChordalTarget};

/// An option: prove each result right before it is handed over.
pub const CHORDAL_CHECK: u32 = 1;
/// An option: list the registers that are live into each block.
pub const CHORDAL_LIVE_INS: u32 = 2;
/// An option: save everything with the frame, whatever a function allows.
pub const CHORDAL_NO_SHRINK_WRAP: u32 = 4;

/// An allocator. It holds only buffers, so reusing one saves time and changes no result.
#[derive(Default)]
pub struct ChordalAllocator {
    allocator: Allocator,
    /// One of each for every function of the last call.
    builders: Vec<SsaBuilder>,
    buffers: Vec<Buffers>,
    /// A call is under way, or has panicked and left the buffers in no known state.
    is_busy: bool,
}

impl ChordalAllocator {
    /// Runs a call on so many functions, and tells it whether to check.
    fn run(
        &mut self,
        count: usize,
        options: u32,
        call: impl FnOnce(&mut Self, bool) -> Result,
    ) -> Result {
        let has = flags(options, 2 * CHORDAL_NO_SHRINK_WRAP - 1)?;
        if self.is_busy {
            *self = Self::default();
        }
        let (live_ins, shrink_wrap) = (has(CHORDAL_LIVE_INS), !has(CHORDAL_NO_SHRINK_WRAP));
        self.allocator.options = Options { live_ins, shrink_wrap };
        self.builders.resize_with(count, SsaBuilder::default);
        self.buffers.resize_with(count, Buffers::default);
        self.is_busy = true;
        let outcome = call(self, has(CHORDAL_CHECK));
        self.is_busy = false;
        outcome
    }
}

impl ChordalFunction {
    fn check_ssa(&self, target: &Target, ssa: &Function) -> Result {
        if self.has_variables {
            chordal_check::check_ssa(target, &self.function, ssa)?;
        }
        Ok(())
    }

    fn variable(&self, builder: &SsaBuilder, value: Value) -> Value {
        if self.has_variables { builder.variable(value) } else { value }
    }
}

/// Makes an allocator.
#[unsafe(no_mangle)]
pub extern "C" fn chordal_allocator_new() -> Box<ChordalAllocator> {
    Box::default()
}

/// Frees an allocator, unless it is null.
#[unsafe(no_mangle)]
pub extern "C" fn chordal_allocator_free(allocator: Option<Box<ChordalAllocator>>) {
    drop(allocator);
}

/// Allocates a function. The arrays of the result last until the allocator is next used, or freed.
#[unsafe(no_mangle)]
pub extern "C" fn chordal_allocate_function(
    allocator: Option<&mut ChordalAllocator>,
    target: Option<&ChordalTarget>,
    function: Option<&ChordalFunction>,
    options: u32,
    allocation: Option<&mut MaybeUninit<ChordalAllocation>>,
) -> ChordalStatus {
    guard(|| {
        let (target, function) = (&given(target, "target")?.target, given(function, "function")?);
        let out = given(allocation, "allocation")?;
        given(allocator, "allocator")?.run(1, options, |this, checks| {
            let ssa = function.ssa(&mut this.builders[0])?;
            let allocation = this.allocator.allocate(target, ssa)?;
            if checks {
                function.check_ssa(target, ssa)?;
                chordal_check::check(target, ssa, allocation)?;
            }
            out.write(
                this.buffers[0].fill(allocation, |it| function.variable(&this.builders[0], it)),
            );
            Ok(())
        })
    })
}

/// Allocates functions that call one another, so that a caller guards only against what its callee
/// destroys, and chooses the registers of module-wide groups. `allocations` has room for a result for
/// each. Their arrays last until the allocator is next used, or freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chordal_allocate_module(
    allocator: Option<&mut ChordalAllocator>,
    target: Option<&ChordalTarget>,
    functions: *const Option<&ChordalFunction>,
    function_count: usize,
    options: u32,
    allocations: *mut ChordalAllocation,
) -> ChordalStatus {
    guard(|| {
        let target = &given(target, "target")?.target;
        let functions = unsafe { array(functions, function_count, "functions") }?.iter();
        let functions: Vec<_> =
            functions.map(|&it| given(it, "functions[i]")).collect::<Result<_>>()?;
        unsafe {
            array(
                allocations.cast::<MaybeUninit<ChordalAllocation>>(),
                function_count,
                "allocations",
            )
        }?;
        given(allocator, "allocator")?.run(function_count, options, |this, checks| {
            let forms = functions
                .iter()
                .zip(&mut this.builders)
                .map(|(it, builder)| it.ssa(builder).cloned());
            let mut module: Vec<Function> = forms.collect::<Result<_>>()?;
            this.allocator.choose_registers(target, module.iter_mut().map(|it| (it, 1.0)))?;
            let results = Module::new(target, &module).allocate(this.allocator.options)?;
            if checks {
                functions
                    .iter()
                    .zip(&module)
                    .try_for_each(|(it, ssa)| it.check_ssa(target, ssa))?;
                let members: Vec<_> = module.iter().zip(&results).collect();
                ModuleChecker::new(target, &members).check_all().map_err(|fault| fault.1)?;
                chordal_check::check_groups(target, members).map_err(|fault| fault.1)?;
            }
            for (index, result) in results.iter().enumerate() {
                let variable = |value| functions[index].variable(&this.builders[index], value);
                // SAFETY: the array has been checked, as far as it can be.
                unsafe { allocations.add(index).write(this.buffers[index].fill(result, variable)) };
            }
            Ok(())
        })
    })
}
