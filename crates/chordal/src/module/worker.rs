//! Allocates a module's functions one at a time, each with what is known of its callees.

use super::clobbers::{self, Footprint, Sets};
use super::survey::Surveyor;
use super::{CallSite, Module};
use crate::function::{EdgeKind, Function};
use crate::ids::Set;
use crate::links::{Linkage, Waiver};
use crate::{Allocation, Allocator, Error, Options, Target};

/// One thread's share of the work on a [`Module`]. What it has done before changes no result.
pub struct Worker<'a> {
    module: &'a Module<'a>,
    allocator: Allocator,
    surveyor: Surveyor,
    sets: Sets,
    /// The last function as it was allocated, if that is not as it was given.
    narrowed: Option<Function>,
}

impl<'a> Worker<'a> {
    /// Takes time in proportion to the target.
    pub fn new(module: &'a Module<'a>, options: Options) -> Self {
        let (allocator, sets) = (Allocator::new(options), Sets::new(module.target));
        Self { module, allocator, surveyor: Surveyor::default(), sets, narrowed: None }
    }

    /// Allocates the function at `index`. `done` gives the allocation of each that it
    /// [awaits](Module::awaits), or `None` if that was refused.
    pub fn allocate<'r>(
        &mut self,
        index: usize,
        done: impl Fn(usize) -> Option<&'r Allocation>,
    ) -> Result<Allocation, Error> {
        let (module, given) = (self.module, self.module.functions[index]);
        self.narrowed = None;
        for call in &module.known_calls[index] {
            if let Some(Allocation { clobbers: Some(written), waived, .. }) = done(call.callee) {
                let callee_saved = module.functions[call.callee].callee_saved;
                let callee =
                    Footprint { written: written.clone(), waived: waived.clone(), callee_saved };
                let set = self.sets.narrow(given.instruction(call.inst).clobbers, &callee);
                self.narrow(given, call, set);
            }
        }
        if let Some(price) = module.schedule.prices[index].filter(|_| given.links.waiver.is_none())
        {
            let regs = self.waivable(index)?;
            let links = &mut self.narrowed.get_or_insert_with(|| given.clone()).links;
            links.waiver = Some(Waiver { regs, price });
        }

        let (target, function) = (&self.sets.target, self.narrowed.as_ref().unwrap_or(given));
        let mut allocation = self.allocator.allocate(target, function)?.clone();
        if function.links.linkage != Linkage::Replaceable {
            let visits = self.surveyor.survey(target, function)?;
            allocation.clobbers = Some(clobbers::written(target, function, &allocation, visits));
        }
        Ok(allocation)
    }

    /// The allocator, and what it was last given for the function at `index`: its calls have their
    /// true clobbers there. With these it can give that allocation's [cost](Allocator::stats).
    pub fn last(&self, index: usize) -> (&Allocator, &Target, &Function) {
        let function = self.narrowed.as_ref().unwrap_or(self.module.functions[index]);
        (&self.allocator, &self.sets.target, function)
    }

    fn narrow(&mut self, given: &Function, call: &CallSite, set: Set) {
        let function = self.narrowed.get_or_insert_with(|| given.clone());
        function.set_clobbers(call.inst, set);
        for edge in given.edges(call.block).filter(|_| call.inst == given.terminator(call.block)) {
            if let EdgeKind::Exceptional(own) = given.successor(edge).kind {
                let all = self.sets.thrown(own, given, call.inst);
                function.set_edge_kind(edge, EdgeKind::Exceptional(all));
            }
        }
    }

    /// The callee-saved registers that no caller reserves, as it may a frame pointer.
    fn waivable(&mut self, index: usize) -> Result<Set, Error> {
        let (target, function) = (self.module.target, self.module.functions[index]);
        self.surveyor.survey(target, function)?;
        let mut marks = clobbers::covered_by(target, function.callee_saved);
        for &reserved in &self.module.reserved_above[index] {
            let reserved = clobbers::covered(target, &target.set(reserved).regs, &[]);
            marks.iter_mut().zip(reserved).for_each(|(mark, is_reserved)| *mark &= !is_reserved);
        }
        Ok(self.sets.add(marks))
    }
}
