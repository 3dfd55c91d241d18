//! Writing. Defaults are left out, and a malformed function is written as it stands, so that a dump
//! can show what a host did wrong.

mod bundles;
mod code;
mod destruction;
mod function;
mod groups;
mod result;
mod target;
pub(crate) mod text;

use chordal::{Allocation, Class, Destruction, Function, Reg, Set, Target};

use crate::{Names, VERSION};
use text::Labels;

/// A whole `.ra` file, with default names.
pub fn write_module(target: &Target, functions: &[Function]) -> String {
    let names = Names::default();
    write_named_module(target, functions.iter().map(|function| (function, &names)))
}

/// A whole `.ra` file, with the host's names.
pub fn write_named_module<'a>(
    target: &Target,
    functions: impl IntoIterator<Item = (&'a Function, &'a Names<'a>)>,
) -> String {
    let (writer, mut out) = (Writer::new(target), String::new());
    writer.module_header(&mut out);
    for (function, names) in functions {
        writer.function(&mut out, function, names);
    }
    out
}

/// Writes a file piece by piece: a header, and then its functions or their results.
///
/// Adding sets to a target changes nothing that was written for it, so a host can write each function
/// as it comes and put the header in front at the end.
pub struct Writer<'t> {
    target: &'t Target,
    regs: Labels<Reg>,
    classes: Labels<Class>,
    sets: Labels<Set>,
}

impl<'t> Writer<'t> {
    /// A writer for `target`. Making one takes time in proportion to the target.
    pub fn new(target: &'t Target) -> Self {
        Self {
            target,
            regs: Labels::new(target.registers().iter().map(|register| &register.name)),
            classes: Labels::new(target.classes().iter().map(|class| &class.name)),
            sets: Labels::new(target.sets().iter().map(|set| &set.name)),
        }
    }

    /// Appends the version and the target.
    pub fn module_header(&self, out: &mut String) {
        self.result_header(out);
        target::write(out, self);
    }

    /// Appends a function.
    pub fn function(&self, out: &mut String, function: &Function, names: &Names<'_>) {
        function::write(out, &code::Code::new(self, function, names));
    }

    /// Appends the version. A result takes its target from its input.
    pub fn result_header(&self, out: &mut String) {
        text::put!(out, "version {VERSION}\n");
    }

    /// Appends a function as allocated code. `allocation` must have a form for each instruction and
    /// a place for each operand.
    pub fn result(
        &self,
        out: &mut String,
        function: &Function,
        names: &Names<'_>,
        allocation: &Allocation,
    ) {
        result::write(out, &code::Code::new(self, function, names), allocation);
    }

    /// Appends a function as code on virtual registers, for people to read. `destruction` must be
    /// well formed.
    pub fn destruction(
        &self,
        out: &mut String,
        function: &Function,
        names: &Names<'_>,
        destruction: &Destruction,
    ) {
        destruction::write(out, &code::Code::new(self, function, names), destruction);
    }
}
