//! The library's view of a whole module: its summary, its schedule and its part of a plan.
//!
//! `glue/calls/ProgramBridge.h` declares the functions that the glue calls.

mod bridge;
mod files;
mod survey;

use std::mem::MaybeUninit;

use anyhow::Result;
use chordal::module::{Global, Needs, Schedule, Summary, TailCalls};
use chordal::plan::{Part, Plan};

use crate::bridge::{Failure, NO_INDEX, Text};
use crate::panics::contain;

#[derive(Default)]
struct Program {
    summary: Summary,
    outliner: survey::Outliner,
    has_panicked: bool,
    // The glue borrows all that follows.
    order: Vec<u32>,
    prices: Vec<f32>,
    part: Part,
    globals: Vec<bridge::Promoted>,
    holds: Vec<Vec<bridge::Hold>>,
    terms: Vec<bridge::Terms>,
    message: String,
}

impl Program {
    fn duties(&mut self, path: &Text) -> Result<bridge::Duties> {
        let plan_id;
        (self.part, plan_id) = match path.is_empty() {
            true => (Plan::new(std::slice::from_ref(&self.summary))?.parts.remove(0), 0),
            false => files::read_part(path.to_path(), &self.summary)?,
        };
        self.globals.extend(self.part.globals.iter().map(|global| bridge::Promoted {
            number: global.number,
            position: global.position.unwrap_or(NO_INDEX),
            name: global.name.as_bytes().into(),
            shape: global.shape.as_bytes().into(),
        }));
        for terms in &self.part.terms {
            let hold = |&chordal::plan::Hold { global, takes, gives }| bridge::Hold {
                global,
                takes,
                gives,
            };
            let holds: Vec<_> = terms.holds.iter().map(hold).collect();
            self.terms.push(bridge::Terms {
                procedure: terms.procedure,
                has_clobbers: terms.clobbers.is_some(),
                clobbers: terms.clobbers.unwrap_or_default(),
                holds: holds.as_slice().into(),
                spares: terms.spares.as_slice().into(),
            });
            self.holds.push(holds);
        }
        let (globals, procedures) = (self.globals.as_slice().into(), self.terms.as_slice().into());
        Ok(bridge::Duties { globals, procedures, plan_id })
    }

    /// Runs `work`, unless something has panicked before. Such a fault lasts, and stays in `message`.
    fn guarded(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if !self.has_panicked {
            match contain(|| work(self)) {
                Ok(outcome) => return outcome,
                Err(cause) => {
                    self.message =
                        format!("internal error (-chordal-ipra=false avoids it): {cause}")
                }
            }
            self.has_panicked = true;
        }
        anyhow::bail!("{}", self.message)
    }

    fn report(
        &mut self,
        failure: &mut MaybeUninit<Failure>,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> bool {
        let Err(error) = self.guarded(work) else { return true };
        self.message = format!("{error:#}");
        failure.write(Failure { message: self.message.as_bytes().into(), at: NO_INDEX });
        false
    }
}

#[unsafe(no_mangle)]
extern "C" fn chordal_program_new(name: Text) -> Box<Program> {
    let summary = Summary { name: name.to_str().into(), ..Summary::default() };
    Box::new(Program { summary, ..Program::default() })
}

#[unsafe(no_mangle)]
extern "C" fn chordal_program_free(_: Box<Program>) {}

#[unsafe(no_mangle)]
extern "C" fn chordal_add_scratch(program: &mut Program, name: Text, is_float: bool) {
    program.summary.scratch.push((name.to_str().into(), bridge::scalar(is_float)));
}

#[unsafe(no_mangle)]
extern "C" fn chordal_add_global(program: &mut Program, info: &bridge::GlobalInfo) {
    program.summary.globals.push(Global {
        name: info.name.to_str().into(),
        binding: info.binding.into(),
        scalar: bridge::scalar(info.is_float),
        shape: info.shape.to_str().into(),
        escapes: info.escapes,
    });
}

#[unsafe(no_mangle)]
extern "C" fn chordal_add_procedure(program: &mut Program, info: &bridge::ProcedureInfo) {
    // The next call that can fail reports a panic.
    _ = program.guarded(|it| {
        it.summary.procedures.push(it.outliner.summarize(info));
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn chordal_seal_summary(program: &mut Program, digest: u64) {
    program.summary.fingerprint = files::fingerprint(&program.summary, digest);
}

#[unsafe(no_mangle)]
extern "C" fn chordal_add_needs(program: &mut Program, procedure: u32, needs: bridge::Needs) {
    let bridge::Needs { scratch, saved } = needs;
    program.summary.procedures[procedure as usize].needs = Some(Needs { scratch, saved });
}

#[unsafe(no_mangle)]
extern "C" fn chordal_write_summary(
    program: &mut Program,
    path: Text,
    failure: &mut MaybeUninit<Failure>,
) -> bool {
    program.report(failure, |it| files::write_summary(path.to_path(), &it.summary))
}

#[unsafe(no_mangle)]
extern "C" fn chordal_find_duties(
    program: &mut Program,
    path: Text,
    duties: &mut MaybeUninit<bridge::Duties>,
    failure: &mut MaybeUninit<Failure>,
) -> bool {
    program.report(failure, |it| it.duties(&path).map(|found| _ = duties.write(found)))
}

#[unsafe(no_mangle)]
extern "C" fn chordal_schedule(
    program: &mut Program,
    schedule: &mut MaybeUninit<bridge::Schedule>,
    failure: &mut MaybeUninit<Failure>,
) -> bool {
    program.report(failure, |it| {
        let Schedule { order, prices, .. } =
            Schedule::new(&it.summary.procedures, TailCalls::BecomeCalls);
        it.order = order;
        it.prices = prices.into_iter().map(|price| price.unwrap_or(-1.0)).collect();
        let (order, prices) = (it.order.as_slice().into(), it.prices.as_slice().into());
        schedule.write(bridge::Schedule { order, prices });
        Ok(())
    })
}
