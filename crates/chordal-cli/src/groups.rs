//! Settles the groups of a file's functions, which all the commands that allocate do first.

use anyhow::Result;
use chordal::{Allocator, Error, Function, Problem, Target};
use chordal_text::Module;

use crate::files::Source;
use crate::report;

/// A file says nothing of how often its functions are called, so all count the same.
pub fn choose<'a>(
    target: &Target,
    all: impl Iterator<Item = &'a mut Function>,
) -> Result<(), Error> {
    Allocator::default().choose_registers(target, all.map(|function| (function, 1.0)))
}

pub fn settle(source: &Source, module: &mut Module<'_>) -> Result<()> {
    let all = module.functions.iter_mut().map(|parsed| &mut parsed.function);
    choose(&module.target, all).map_err(|error| {
        let mut named = module.functions.iter().filter(|it| it.function.name == error.function);
        match (&error.problem, named.next(), named.next()) {
            (Problem::Conflict(conflict), ..) => {
                report::conflict(source, &module.functions, conflict)
            }
            (_, Some(parsed), None) => report::refusal(source, parsed, &error),
            _ => error.into(),
        }
    })
}
