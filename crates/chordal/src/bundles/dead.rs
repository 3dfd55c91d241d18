//! Takes the members whose results nothing reads out of their bundles, where the target allows it,
//! and with them whatever only fed them.

use alloc::vec::Vec;

use super::access::{self, Resource, present};
use super::live::{Liveness, Moment, Regs};
use super::{Blind, Bundle, Bundler, Bundles, Exit, Member};
use crate::allocation::{Action, Allocation, Form, Place, Point};
use crate::analyse::Facts;
use crate::ids::{Id, Inst};

struct Sweep<'a> {
    facts: &'a Facts<'a>,
    bundler: &'a mut dyn Bundler,
    /// The registers that deleted code names.
    named: Regs,
    has_deleted: bool,
}

/// Adds to `blind` where a value may no longer be at its location.
pub(super) fn remove(
    facts: &Facts,
    whole: &Bundles,
    bundler: &mut dyn Bundler,
    allocation: &mut Allocation,
    blind: &mut Vec<Blind>,
) {
    let mut liveness = Liveness::new(facts, whole, allocation);
    let mut sweep = Sweep { facts, bundler, named: Regs::none(facts), has_deleted: false };
    loop {
        liveness.walk(allocation, &mut |allocation, moment, live| {
            sweep.visit(allocation, moment, live)
        });
        if !core::mem::take(&mut sweep.has_deleted) {
            break;
        }
        liveness.solve(allocation);
    }
    liveness.list_idle(allocation, &sweep.named, blind);

    let mut is_dropped = liveness.is_dropped.iter();
    allocation.edits.retain(|_| is_dropped.next() == Some(&false));
    let Allocation { edits, live_ins, .. } = allocation;
    live_ins.retain(|live_in| {
        let reg = Resource::reg(facts, live_in.reg);
        let is_needed = |live: &Regs| live.has(reg) || !sweep.named.has(reg);
        match live_in.at {
            Point::Before(inst) => is_needed(liveness.at_head(facts.function.block_of(inst))),
            Point::Edge(edge) => {
                edits.binary_search_by_key(&live_in.at, |edit| edit.at).is_ok()
                    && is_needed(liveness.on_edge(edge))
            }
        }
    });
}

impl Sweep<'_> {
    fn visit(&mut self, allocation: &mut Allocation, moment: Moment, live: &Regs) -> bool {
        match moment {
            Moment::After(bundle) => {
                bundle.members().rev().for_each(|inst| self.member(allocation, bundle, inst, live));
                false
            }
            Moment::Before(_) => false,
            Moment::AfterEdit(index) => self.edit(allocation.edits[index].action, live),
        }
    }

    /// Tells whether an edit only fed deleted code.
    fn edit(&mut self, action: Action, live: &Regs) -> bool {
        let (Action::Move { to, .. } | Action::Reload { to, .. } | Action::Remat { to, .. }) =
            action
        else {
            return false;
        };
        let to = Resource::reg(self.facts, to);
        if live.has(to) || !self.named.has(to) {
            return false;
        }
        let mut accesses = Vec::new();
        access::of_action(self.facts, action, &mut accesses);
        accesses.into_iter().for_each(|(resource, _)| self.named.set(resource, true));
        self.has_deleted = true;
        true
    }

    fn member(&mut self, allocation: &mut Allocation, bundle: Bundle, inst: Inst, live: &Regs) {
        let (facts, function) = (self.facts, self.facts.function);
        let places = &mut allocation.places[function.operand_range(inst)];
        let (Some(_), Some(&Place::Reg(result))) =
            (function.instruction(inst).remat, places.first())
        else {
            return;
        };
        let value = function.operands(inst)[0].value;
        let reads = |it: Inst| it > inst && function.operands(it).iter().any(|o| o.value == value);
        if live.has(Resource::reg(facts, result)) || present(&allocation.forms, bundle).any(reads) {
            return;
        }
        let members: Vec<_> = present(&allocation.forms, bundle).map(Member::Inst).collect();
        if members.len() > 1 {
            if !self.bundler.can_leave(&members, inst, Exit::Deleted) {
                return;
            }
            self.bundler.leave(&members, inst, Exit::Deleted);
        }
        for resource in places.iter().filter_map(|&place| Resource::of(facts, place)) {
            self.named.set(resource, true);
        }
        places.fill(Place::None);
        allocation.forms[inst.index()] = Form::Deleted;
        self.has_deleted = true;
    }
}
