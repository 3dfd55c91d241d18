//! Allocation for a whole program, from [summaries](Summary) alone (after Wall 1986).
//!
//! A [`Plan`] is a contract. It tells each module which of its procedures keep globals in registers,
//! and which registers each may destroy, so that modules can be compiled apart and in any order.
//!
//! 1. `merge` joins the summaries by name, as a linker would.
//! 2. `regions` chooses the procedures that keep each hot global in a register, given its `writers`.
//! 3. `locals` shares the scratch registers out along the call graph.
//!
//! # Globals in registers
//!
//! Memory is always up to date, because every store still happens. A procedure that
//! [holds](Hold) a global also has a copy, which serves its loads. The copy is stale, and is loaded
//! again if it is needed, after each [barrier](crate::module::Procedure::barriers), on the way to an
//! exception handler, and after each call, unless the callee [gives](Hold::gives) a new one or
//! [spares](Terms::spares) the global. So threads, signal handlers, callbacks and `longjmp` see and do
//! what they would without a plan.

mod locals;
mod merge;
mod regions;
mod writers;

use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;

use crate::module::graph::Graph;
use crate::module::summary::direct_calls;
use crate::module::{Binding, ScratchSet, Summary};
use merge::Program;

/// Why summaries cannot be those of one program.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages are the documentation")]
pub enum PlanError {
    #[error(
        "`{name}` is defined in both {first} and {second}; give one summary of each module of one program"
    )]
    DefinedTwice { name: String, first: String, second: String },
    #[error("{first} and {second} were compiled for different targets")]
    DifferentTargets { first: String, second: String },
    #[error("the summary of {0} names a procedure, global or register that it does not have")]
    Malformed(String),
}

/// What every module of a program is to do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// One for each summary with a fingerprint of its own, in order.
    pub parts: Vec<Part>,
}

/// What one module is to do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Part {
    /// The name in its summary.
    pub name: String,
    /// The fingerprint in its summary. The part is void for code with another.
    pub fingerprint: u64,
    /// The promoted globals that it has, refers to or passes on. No module outside the plan may refer
    /// to them.
    pub globals: Vec<Promoted>,
    /// The terms of the procedures that it defines or calls, where there are any. A call that relies
    /// on them must reach no code but that compiled under this plan.
    pub terms: Vec<Terms>,
}

/// A global that some procedures keep in a register.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Promoted {
    /// What the whole plan knows it by. The hottest has the least.
    pub number: u32,
    /// Its symbol.
    pub name: String,
    /// The host's name for its type.
    pub shape: String,
    /// Its position in the module's summary, if it is there.
    pub position: Option<u32>,
}

/// What a procedure and its callers agree on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Terms {
    /// Its position in the module's summary.
    pub procedure: u32,
    /// The only scratch registers that it may use, or destroy by its calls.
    pub clobbers: Option<ScratchSet>,
    /// The globals that it keeps in registers, by rising number.
    pub holds: Vec<Hold>,
    /// The numbers of globals that it leaves as they are, rising. Only those that matter to a caller
    /// are listed.
    pub spares: Vec<u32>,
}

/// A global that a procedure keeps in a register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hold {
    /// Its [number](Promoted::number).
    pub global: u32,
    /// The value arrives as one more argument. If not, the procedure loads it.
    pub takes: bool,
    /// The value leaves as one more result.
    pub gives: bool,
}

impl Terms {
    /// Whether globals change its arguments or results.
    pub fn carries(&self) -> bool {
        self.holds.iter().any(|hold| hold.takes || hold.gives)
    }
}

impl Plan {
    /// Plans the program that these modules make up. It may have others: all code that has no summary
    /// counts as unknown. The time is near linear in the size of the summaries.
    pub fn new(summaries: &[Summary]) -> Result<Self, PlanError> {
        let program = Program::new(summaries)?;
        let mut terms = vec![Terms::default(); program.procedures.len()];
        let promoted = regions::choose(&program, &mut terms);
        locals::share(&program, &mut terms);

        // What a procedure spares, so must all that it calls.
        let mut is_bound: Vec<bool> = terms.iter().map(|it| !it.spares.is_empty()).collect();
        let calls = direct_calls(&program.procedures).filter(|call| !call.2.is_doomed);
        Graph::new(terms.len(), calls.map(|(from, to, _)| (from, to, ()))).spread(&mut is_bound);
        let mut numbers = vec![None; program.globals.len()];
        (0..).zip(&promoted).for_each(|(number, &global)| numbers[global as usize] = Some(number));

        let part = |module: &merge::Member| {
            let mut part = Part {
                name: module.summary.name.clone(),
                fingerprint: module.summary.fingerprint,
                ..Part::default()
            };
            let own = (0..).zip(&module.globals);
            let mut globals: Vec<_> =
                own.filter_map(|(at, &it)| Some((numbers[it as usize]?, Some(at)))).collect();
            for ((procedure, &index), own) in
                (0..).zip(&module.procedures).zip(&module.summary.procedures)
            {
                let mut terms = Terms { procedure, ..terms[index as usize].clone() };
                if own.binding == Binding::Declared {
                    terms.holds.retain(|hold| hold.takes || hold.gives);
                }
                if is_bound[index as usize] || terms.clobbers.is_some() || !terms.holds.is_empty() {
                    globals.extend(terms.holds.iter().map(|hold| (hold.global, None)));
                    part.terms.push(terms);
                }
            }
            globals.sort_unstable_by_key(|&(number, position)| (number, position.is_none()));
            globals.dedup_by_key(|global| global.0);
            part.globals.extend(globals.into_iter().map(|(number, position)| {
                let global = &program.globals[promoted[number as usize] as usize];
                Promoted {
                    number,
                    name: global.name.clone(),
                    shape: global.shape.clone(),
                    position,
                }
            }));
            part
        };
        Ok(Self { parts: program.modules.iter().map(part).collect() })
    }
}
