//! Chooses a register for each register variable of a [`Group`].
//!
//! The operands that name it are then fixed to that register, and the function is allocated like any
//! other. So the guarantee rests on what fixed operands already promise, no other phase knows of
//! groups, and a function without them never comes here.
//!
//! - [`written`] makes the copy of a function in which operands are fixed, with its [`variables`].
//! - [`subject`] finds out what each member needs.
//! - [`puzzle`] says which choices every member can live with, and finds one or the reason for none.
//! - [`estimate`] prices a choice from liveness and frequencies, which is quick and rough.
//! - [`trials`] improves on the best estimate by allocating, within a budget.
//!
//! A function's groups and a module's are the same problem, over one subject or many.

mod estimate;
mod input;
mod puzzle;
mod subject;
mod trials;
mod variables;
mod written;

use alloc::collections::BTreeSet;
use alloc::vec::Vec;
use core::slice;

pub use input::{Conflict, ConflictingMember, Group, RegVar, Scope};

use crate::Allocator;
use crate::bundles::{Apart, Bundle, Bundler};
use crate::error::{Error, Fault, Problem, Site};
use crate::function::Function;
use crate::target::Target;
use estimate::Estimate;
use puzzle::Puzzle;
use subject::Subject;
use trials::Trials;
use variables::{Registers, Variables};
use written::Written;

struct Chosen {
    /// The register of each variable that some operand names.
    registers: Registers,
    /// For each function, the bundles that this takes to be dissolved.
    apart: Vec<Apart>,
    /// What is wrong if they cannot be.
    conflict: Option<Error>,
}

impl Allocator {
    /// Gives a register to each variable of [module scope](Scope::Module) that has none, in all the
    /// functions that share it. They can then be allocated one by one, in any order.
    ///
    /// Each function comes with a weight, such as how often it is called. It may be a sketch of the
    /// code to come, as long as it has the members and their constraints.
    pub fn choose_registers<'f>(
        &mut self,
        target: &Target,
        functions: impl IntoIterator<Item = (&'f mut Function, f32)>,
    ) -> Result<(), Error> {
        let mut functions: Vec<_> = functions.into_iter().collect();
        let all = functions.iter().map(|(function, _)| &**function);
        let mut variables = Variables::of_module(all)?;
        let mut written = Vec::new();
        for (index, (function, weight)) in functions.iter().enumerate() {
            if function.groups.iter().any(|group| group.scope == Scope::Module) {
                written.push(Written::new(target, function, index, *weight, &mut variables)?);
            }
        }
        let chosen = self.choose(target, &written, variables.len())?.registers;
        variables.settle(functions.iter_mut().map(|(function, _)| &mut **function), &chosen);
        Ok(())
    }

    /// Allocates a function that has groups.
    pub(crate) fn run_grouped(
        &mut self,
        target: &Target,
        function: &Function,
        bundler: Option<&mut dyn Bundler>,
    ) -> Result<(), Error> {
        let is_open = |variable: &RegVar| variable.reg.is_none() && !variable.operands.is_empty();
        let mut shared = function.groups.iter().filter(|group| group.scope == Scope::Module);
        if let Some(group) = shared.find(|group| group.variables.iter().any(is_open)) {
            let problem = Problem::NotChosen { group: group.name.clone() };
            return Err(Error::new(function, (Site::Function, problem)));
        }
        let mut variables = Variables::of_module([function])?;
        let written = Written::new(target, function, 0, 1.0, &mut variables)?;
        let chosen = self.choose(target, slice::from_ref(&written), variables.len())?;
        let fixed = written.into_fixed(target, &chosen.registers);
        let outcome = match fixed.bundles.is_empty() {
            true => self.run(target, &fixed),
            false => self.run_bundled(target, &fixed, bundler, &chosen.apart[0]),
        };
        outcome.map_err(|fault| chosen.conflict.unwrap_or_else(|| Error::new(function, fault)))
    }

    /// Bundles that stand in the way are taken to be dissolved.
    fn choose(
        &mut self,
        target: &Target,
        written: &[Written],
        variables: usize,
    ) -> Result<Chosen, Error> {
        let (mut apart, mut in_bundles) = (BTreeSet::new(), None);
        loop {
            let is_whole =
                |function: usize, bundle: Bundle| !apart.contains(&(function, bundle.last));
            let error = match self.choose_with(target, written, variables, &is_whole) {
                Ok(chosen) => return Ok(Chosen { conflict: in_bundles, ..chosen }),
                Err(error) => error,
            };
            let before = apart.len();
            for Written { index, function, .. } in written {
                let is_blamed = |bundle: &&Bundle| match &error.problem {
                    Problem::Conflict(conflict) => conflict.members.iter().any(|member| {
                        member.function == *index
                            && (bundle.first..=bundle.last).contains(&member.inst)
                    }),
                    _ => true,
                };
                apart.extend(
                    function.bundles.list.iter().filter(is_blamed).map(|it| (*index, it.last)),
                );
            }
            let is_conflict = matches!(error.problem, Problem::Conflict(_));
            if apart.len() == before {
                return Err(error);
            } else if is_conflict {
                in_bundles.get_or_insert(error);
            }
        }
    }

    fn choose_with(
        &mut self,
        target: &Target,
        written: &[Written],
        variables: usize,
        is_whole: &dyn Fn(usize, Bundle) -> bool,
    ) -> Result<Chosen, Error> {
        let subjects = written.iter().map(|it| {
            let subject = Subject::new(self, target, it, |bundle| is_whole(it.index, bundle));
            subject.map_err(|fault| Error::new(&it.function, fault))
        });
        let subjects = &subjects.collect::<Result<Vec<_>, _>>()?;
        let facts: Vec<_> = subjects.iter().map(|subject| subject.facts(self.options)).collect();
        let mut puzzle = Puzzle::whole(subjects, &facts, variables);
        let estimate = Estimate::new(&puzzle, subjects, &facts);
        let mut trials = Trials::new(self, subjects, &estimate);
        let first = trials.first(&mut puzzle)?;
        let best = trials.improve(&mut puzzle, first);
        let apart = subjects.iter().map(Subject::apart).collect();
        Ok(Chosen { registers: puzzle.registers(&best), apart, conflict: None })
    }

    /// Allocates a function as if it had no groups.
    fn cost_of(&mut self, target: &Target, function: &Function) -> Result<f64, Fault> {
        self.run(target, function)?;
        // Its own instructions count too, since some choices let more of them be deleted.
        let stats = self.stats(target, function);
        Ok(stats.cost + stats.instructions.executed * f64::from(target.costs().copy))
    }
}
