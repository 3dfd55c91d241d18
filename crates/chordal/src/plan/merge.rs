//! Joins summaries into that of one program. Where they disagree on a name, nothing is assumed of it.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec::Vec;

use super::PlanError;
use crate::links::Linkage;
use crate::module::{Binding, Global, Procedure, Scalar, ScratchSet, Summary};

/// A module, and the program's number for each thing in its summary.
pub(super) struct Member<'a> {
    pub summary: &'a Summary,
    pub globals: Vec<u32>,
    pub procedures: Vec<u32>,
}

/// Calls to code that is unknown or may be replaced have no callee here, and a procedure that is not
/// sure to be the one that runs has no room.
#[derive(Default)]
pub(super) struct Program<'a> {
    pub modules: Vec<Member<'a>>,
    pub scratch: &'a [(String, Scalar)],
    pub globals: Vec<Global>,
    pub procedures: Vec<Procedure>,
    /// For each procedure, whether a module calls it that does not define it.
    pub is_imported: Vec<bool>,
}

/// Gives each symbol one number.
#[derive(Default)]
struct Symbols<'a> {
    shared: BTreeMap<&'a str, u32>,
    count: u32,
}

impl<'a> Symbols<'a> {
    fn number(&mut self, name: &'a str, binding: Binding) -> u32 {
        let next = self.count;
        let number =
            if binding == Binding::Local { next } else { *self.shared.entry(name).or_insert(next) };
        self.count += u32::from(number == next);
        number
    }
}

impl<'a> Program<'a> {
    pub fn new(summaries: &'a [Summary]) -> Result<Self, PlanError> {
        let mut program = Self::default();
        let (mut globals, mut procedures) = (Symbols::default(), Symbols::default());
        let mut seen = BTreeSet::new();
        for summary in summaries.iter().filter(|summary| seen.insert(summary.fingerprint)) {
            validate(summary, &summaries[0])?;
            program.scratch = &summary.scratch;
            let globals = summary.globals.iter().map(|it| globals.number(&it.name, it.binding));
            let procedures =
                summary.procedures.iter().map(|it| procedures.number(&it.name, it.binding));
            program.modules.push(Member {
                summary,
                globals: globals.collect(),
                procedures: procedures.collect(),
            });
        }
        program.merge_globals();
        program.merge_procedures(procedures.count as usize)?;
        Ok(program)
    }

    fn merge_globals(&mut self) {
        for module in &self.modules {
            for (own, &number) in module.summary.globals.iter().zip(&module.globals) {
                let Some(known) = self.globals.get_mut(number as usize) else {
                    self.globals.push(own.clone());
                    continue;
                };
                let is_second =
                    own.binding != Binding::Declared && known.binding != Binding::Declared;
                known.escapes |= own.escapes || own.shape != known.shape || is_second;
                if own.binding != Binding::Declared {
                    known.binding = own.binding;
                }
            }
        }
        self.globals.iter_mut().for_each(|it| it.escapes |= it.binding == Binding::Declared);
    }

    fn merge_procedures(&mut self, count: usize) -> Result<(), PlanError> {
        let mentions = || {
            self.modules.iter().flat_map(|module| {
                let own = module.summary.procedures.iter().zip(&module.procedures);
                own.map(move |(own, &number)| (module, own, number as usize))
            })
        };
        let mut definers = alloc::vec![None::<&Member>; count];
        let mut all = alloc::vec![Procedure::default(); count];
        for (module, own, number) in mentions().filter(|it| it.1.binding != Binding::Declared) {
            if let Some(first) = definers[number].replace(module) {
                if own.linkage.min(all[number].linkage) != Linkage::Replaceable {
                    let [first, second] = [first, module].map(|it| it.summary.name.clone());
                    return Err(PlanError::DefinedTwice { name: own.name.clone(), first, second });
                }
                all[number] = Procedure { binding: own.binding, ..Procedure::default() };
                continue;
            }
            let merged = &mut all[number];
            merged.clone_from(own);
            for call in &mut merged.calls {
                call.callee = call.callee.map(|callee| module.procedures[callee as usize]);
            }
            for access in &mut merged.accesses {
                access.global = module.globals[access.global as usize];
            }
        }

        self.is_imported.resize(count, false);
        for (_, own, number) in mentions() {
            let merged = &mut all[number];
            merged.escapes |= own.escapes;
            self.is_imported[number] |= own.binding == Binding::Declared;
            if own.signature != merged.signature {
                merged.linkage = Linkage::Replaceable;
            }
        }
        let is_known: Vec<bool> = all.iter().map(|it| it.linkage != Linkage::Replaceable).collect();
        for (procedure, &is_sure) in all.iter_mut().zip(&is_known) {
            procedure.room.take_if(|_| !is_sure);
            for call in &mut procedure.calls {
                call.callee.take_if(|callee| !is_known[*callee as usize]);
            }
        }
        self.procedures = all;
        Ok(())
    }
}

fn validate(summary: &Summary, first: &Summary) -> Result<(), PlanError> {
    if summary.scratch != first.scratch {
        return Err(PlanError::DifferentTargets {
            first: first.name.clone(),
            second: summary.name.clone(),
        });
    }
    let is_whole = |procedure: &Procedure| {
        let mut callees = procedure.calls.iter().filter_map(|call| call.callee);
        let needs = procedure.needs.map_or(0, |needs| needs.scratch);
        callees.all(|callee| (callee as usize) < summary.procedures.len())
            && procedure.accesses.iter().all(|it| (it.global as usize) < summary.globals.len())
            && needs.unbounded_shr(summary.scratch.len() as u32) == 0
    };
    if summary.scratch.len() > ScratchSet::BITS as usize || !summary.procedures.iter().all(is_whole)
    {
        return Err(PlanError::Malformed(summary.name.clone()));
    }
    Ok(())
}
