//! Shares the scratch registers out along the call graph.
//!
//! From the leaves up, each procedure gets what it and its callees need, and then one more register
//! for each that it had to save, the lowest that are left. Values that live across its calls fit
//! there with no saves. Procedures that cannot be active together are on no one path, so they get the
//! same registers. A procedure that would take them all, or that recursion or unknown code can lead
//! back from, keeps the convention.

use alloc::vec;

use super::Terms;
use super::merge::Program;
use crate::links::Linkage;
use crate::module::graph::Graph;
use crate::module::summary::direct_calls;
use crate::module::{Scalar, ScratchSet};

pub(super) fn share(program: &Program, terms: &mut [Terms]) {
    let procedures = &program.procedures;
    let banks = [Scalar::Integer, Scalar::Float].map(|scalar| {
        let own = program.scratch.iter().enumerate().filter(|(_, reg)| reg.1 == scalar);
        own.map(|(bit, _)| 1 << bit).sum::<ScratchSet>()
    });
    let calls = direct_calls(procedures).filter(|call| !call.2.is_doomed);
    let graph = Graph::new(procedures.len(), calls.map(|(from, to, _)| (from, to, ())));

    let mut shares = vec![None; procedures.len()];
    let share = |index: usize, shares: &[Option<ScratchSet>]| {
        let procedure = &procedures[index];
        // Its needs were measured without the arguments and results that carry globals.
        let is_measured = |index: usize| terms[index].holds.is_empty();
        let needs = procedure
            .needs
            .filter(|_| procedure.linkage != Linkage::Replaceable && is_measured(index))?;
        let mut share = needs.scratch;
        for call in &procedure.calls {
            let callee = call.callee.map(|callee| callee as usize);
            if callee.is_some_and(|callee| terms[callee].carries()) {
                return None;
            }
            share |= if call.is_doomed { 0 } else { shares[callee?]? };
        }
        for (bank, saved) in banks.into_iter().zip(needs.saved) {
            (0..saved).for_each(|_| share |= (bank & !share) & (bank & !share).wrapping_neg());
        }
        Some(share).filter(|&share| share != banks[0] | banks[1])
    };
    for index in graph.components().order {
        shares[index as usize] = share(index as usize, &shares);
    }

    // Within a module the compiler finds out more than a plan can, and needs no promises.
    let mut is_bound: vec::Vec<_> =
        shares.iter().zip(&program.is_imported).map(|(share, &is)| is && share.is_some()).collect();
    graph.spread(&mut is_bound);
    for ((terms, share), is_bound) in terms.iter_mut().zip(shares).zip(is_bound) {
        terms.clobbers = share.filter(|_| is_bound);
    }
}
