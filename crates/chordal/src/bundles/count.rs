//! How many bundles the allocated code issues.

use alloc::vec;

use super::access::present;
use crate::allocation::{Action, Allocation, Form, Point};
use crate::analyse::Facts;
use crate::function::Kind;
use crate::ids::{Id, Inst};
use crate::stats::Count;

/// All bundles, and those that allocation has added. The frame's own code is the host's to count.
pub(crate) fn count(facts: &Facts, allocation: &Allocation) -> (Count, Count) {
    let (function, flow) = (facts.function, facts.flow);
    let frequency = |at| match at {
        Point::Before(inst) if !flow.is_reachable(function.block_of(inst)) => 0.0,
        Point::Before(inst) => flow.frequency(function.block_of(inst)),
        Point::Edge(edge) => flow.edges[edge].frequency,
    };
    let (mut all, mut added) = (Count::default(), Count::default());
    let mut issue = |at, is_added: bool| {
        all.add(frequency(at));
        is_added.then(|| added.add(frequency(at)));
    };

    // What issues with something before it is no bundle of its own.
    let mut is_led = vec![false; allocation.edits.len()];
    let mut follows = vec![false; allocation.forms.len()];
    for packet in &allocation.packets {
        let mut members = packet.insts.into_iter().flat_map(|it| present(&allocation.forms, it));
        let edits = packet.edits.clone().skip(usize::from(members.next().is_none()));
        edits.for_each(|edit| is_led[edit] = true);
        members.for_each(|inst| follows[inst.index()] = true);
    }
    for (edit, _) in allocation.edits.iter().zip(is_led).filter(|it| !it.1) {
        match edit.action {
            Action::Remat { inst, .. } if function.instruction(inst).kind == Kind::Undef => {}
            Action::OpenFrame | Action::CloseFrame => {}
            _ => issue(edit.at, true),
        }
    }
    let mut last = None;
    let everything = super::Bundle { first: Inst(0), last: Inst::new(follows.len() - 1) };
    for inst in present(&allocation.forms, everything).filter(|inst| !follows[inst.index()]) {
        if super::has_parts(function, inst) {
            // It takes code only where a part has to be copied out.
            (allocation.forms[inst.index()] == Form::Untied)
                .then(|| issue(Point::Before(inst), true));
            continue;
        }
        let bundle = function.bundles.around(inst);
        let is_left_over = last.replace(bundle) == Some(bundle);
        issue(Point::Before(inst), is_left_over || function.instruction(inst).kind == Kind::Copy);
    }
    (all, added)
}
