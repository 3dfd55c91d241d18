//! The library's state for one module.

use std::path::Path;

use chordal::{
    Allocator, Costs, Function, Inst, Options, RegClass, RegSet, Register, Set, Site, Target,
};

use crate::bridge::{Input, Output, OutputBuffers};
use crate::delays::Delayer;
use crate::dump::Dump;
use crate::groups::{Groups, culprits};
use crate::panics::contain;
use crate::scarcity::Scarcity;

/// Why a function has no allocation. The glue adds the function's name.
pub struct Fault {
    pub message: String,
    pub at: Option<Inst>,
}

impl Fault {
    fn internal(cause: impl std::fmt::Display) -> Self {
        Self {
            message: format!(
                "internal error (to report it, save the input with -chordal-dump=DIR): {cause}"
            ),
            at: None,
        }
    }
}

impl From<chordal::Error> for Fault {
    fn from(error: chordal::Error) -> Self {
        let at = match error.site {
            Site::Inst(inst) | Site::Operand(inst, _) => Some(inst),
            _ => None,
        };
        Self { message: error.problem.to_string(), at }
    }
}

#[derive(Default)]
pub struct Engine {
    name: String,
    rest: u8,
    check: bool,
    pub registers: Vec<Register>,
    pub classes: Vec<RegClass>,
    pub short: Vec<chordal::Class>,
    /// Made from the fields above when the first set is added.
    target: Option<Result<Target, String>>,
    allocator: Allocator,
    function: Function,
    output: OutputBuffers,
    dump: Dump,
    /// The order that the last function was put in, if that is another.
    pub order: Vec<Inst>,
    pub groups: Groups,
    scarcity: Scarcity,
    /// The text of the last failure, which the glue borrows.
    pub message: String,
}

impl Engine {
    pub fn new(name: String, rest: u8, check: bool) -> Self {
        Self { name, rest, check, ..Self::default() }
    }

    /// A fault is kept for [`allocate`](Self::allocate) to report.
    pub fn add_set(&mut self, set: RegSet) -> Set {
        contain(|| self.add_set_or_panic(set)).flatten().unwrap_or_else(|cause| {
            self.target = Some(Err(cause));
            Set::EMPTY
        })
    }

    fn add_set_or_panic(&mut self, set: RegSet) -> Result<Set, String> {
        let target = self.target.get_or_insert_with(|| {
            let registers = std::mem::take(&mut self.registers);
            let classes = std::mem::take(&mut self.classes);
            let mut target = Target::new(self.name.clone(), registers, classes, Costs::default())
                .map_err(|error| error.to_string())?;
            target.set_rest(self.rest);
            self.short.iter().for_each(|&class| target.add_short(class));
            Ok(target)
        });
        target
            .as_mut()
            .map_err(|cause| cause.clone())?
            .add_set(set)
            .map_err(|error| error.to_string())
    }

    pub fn allocate(&mut self, input: &Input) -> Result<Output, Fault> {
        self.guarded(|engine| engine.allocate_or_panic(input))
    }

    /// Runs `work`, and makes a fault of its panic.
    pub fn guarded<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        contain(|| work(self)).unwrap_or_else(|cause| {
            self.allocator = Allocator::default();
            Err(Fault::internal(cause))
        })
    }

    pub fn described(&self) -> Result<&Target, Fault> {
        let target = self.target.as_ref().expect("the glue adds sets before any function");
        target.as_ref().map_err(Fault::internal)
    }

    fn allocate_or_panic(&mut self, input: &Input) -> Result<Output, Fault> {
        let target = self.target.as_mut().expect("the glue adds sets before any function");
        let target = target.as_mut().map_err(Fault::internal)?;
        input.build(&mut self.function);
        self.order.clear();
        self.function.groups.clone_from(&self.groups.next);
        if input.most_registers > 0 {
            self.scarcity.impose(target, &mut self.function, input.most_registers as usize);
        }
        let bundler = input.bundles.apply(&mut self.function);
        if !input.labels.is_empty() {
            self.dump.add(&self.function, &input.labels);
        }
        self.allocator.options = Options { live_ins: true, ..Options::default() };
        let outcome = match bundler {
            Some(mut it) => self.allocator.allocate_with(target, &mut self.function, &mut it),
            None if input.delays.is_offered() => {
                let dump = (!input.labels.is_empty()).then_some(&mut self.dump);
                let mut delayer = Delayer { host: input.delays, order: &mut self.order, dump };
                self.allocator.allocate_delaying(target, &mut self.function, &mut delayer)
            }
            None => self.allocator.allocate(target, &self.function),
        };
        if !input.labels.is_empty() {
            self.dump.add_answers(&self.function);
        }
        let allocation = outcome.inspect_err(|error| self.groups.culprits = culprits(error))?;
        if self.check {
            chordal_check::check(target, &self.function, allocation).map_err(Fault::internal)?;
        }
        Ok(self.output.fill(allocation))
    }

    pub fn trim(&mut self) -> bool {
        let is_large = self.allocator.trim();
        if is_large {
            (self.function, self.output) = Default::default();
        }
        is_large
    }

    pub fn write_dump(&self, directory: &Path, module: &Path) -> anyhow::Result<()> {
        match &self.target {
            Some(Ok(target)) => self.dump.write(target, directory, module),
            _ => Ok(()),
        }
    }
}
