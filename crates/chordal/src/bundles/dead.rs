//! Takes the members whose results nothing reads out of their bundles, where the target allows it,
//! and with them whatever only fed them.
//!
//! Liveness here is that of registers in the allocated code, with each bundle as one step: a new
//! result is not live outside, and a register that one member reads and another writes is live before.

use alloc::vec;
use alloc::vec::Vec;

use super::access::{self, Access, How, Resource, present};
use super::{Blind, Bundle, Bundler, Bundles, Exit, Member};
use crate::allocation::{Action, Allocation, Form, Place, Point};
use crate::analyse::Facts;
use crate::ids::{Block, Id, Inst};
use crate::target::cells::{Bank, Cells};

/// Some cells of each bank.
#[derive(Clone, PartialEq)]
struct Regs(Vec<Cells>);

impl Regs {
    fn has(&self, resource: Resource) -> bool {
        matches!(resource, Resource::Regs(bank, cells) if self.0[bank.index()] & cells != 0)
    }

    fn set(&mut self, resource: Resource, is_in: bool) {
        if let Resource::Regs(bank, cells) = resource {
            let own = &mut self.0[bank.index()];
            *own = if is_in { *own | cells } else { *own & !cells };
        }
    }

    /// Goes back over one step, and empties `accesses`.
    fn step_back(&mut self, accesses: &mut Vec<Access>) {
        accesses.sort_unstable_by_key(|it| !matches!(it.1, How::As(role) if role.is_def()));
        for (resource, how) in accesses.drain(..) {
            if let How::As(role) = how {
                self.set(resource, !role.is_def());
            }
        }
    }
}

/// What a walk back through the code does besides tracking liveness.
enum Task<'a> {
    Nothing,
    Delete(&'a mut dyn Bundler),
    /// Lists where the registers of deleted code are not live.
    Report(&'a mut Vec<Blind>),
}

struct Sweep<'a> {
    facts: &'a Facts<'a>,
    whole: &'a Bundles,
    allocation: &'a mut Allocation,
    /// What is live into each block.
    heads: Vec<Regs>,
    is_edit_deleted: Vec<bool>,
    /// The registers that deleted code names.
    named: Regs,
    deletions: usize,
    accesses: Vec<Access>,
}

/// Adds to `blind` where a value may no longer be at its location.
pub(super) fn remove(
    facts: &Facts,
    whole: &Bundles,
    bundler: &mut dyn Bundler,
    allocation: &mut Allocation,
    blind: &mut Vec<Blind>,
) {
    let none = Regs(vec![0; facts.cells.banks()]);
    let mut sweep = Sweep {
        facts,
        whole,
        heads: vec![none.clone(); facts.function.blocks().len()],
        is_edit_deleted: vec![false; allocation.edits.len()],
        allocation,
        named: none.clone(),
        deletions: 0,
        accesses: Vec::new(),
    };
    loop {
        let before = sweep.deletions;
        sweep.heads.fill(none.clone());
        while sweep.walk(&mut Task::Nothing) {}
        sweep.walk(&mut Task::Delete(bundler));
        if sweep.deletions == before {
            break;
        }
    }
    if sweep.deletions > 0 {
        if !sweep.allocation.locations.is_empty() {
            sweep.walk(&mut Task::Report(blind));
        }
        sweep.finish();
    }
}

impl Sweep<'_> {
    /// Goes once through all blocks, and tells whether the liveness at any head has changed.
    fn walk(&mut self, task: &mut Task) -> bool {
        let (flow, mut has_changed) = (self.facts.flow, false);
        for &block in flow.order[..flow.reachable].iter().rev() {
            let live = self.block(block, task);
            has_changed |= live != self.heads[block.index()];
            self.heads[block.index()] = live;
        }
        has_changed
    }

    fn block(&mut self, block: Block, task: &mut Task) -> Regs {
        let function = self.facts.function;
        let mut live = Regs(vec![0; self.named.0.len()]);
        for edge in function.edges(block) {
            let mut along = self.heads[function.successor(edge).block.index()].clone();
            self.edits(Point::Edge(edge), &mut along, task);
            live.0.iter_mut().zip(along.0).for_each(|(all, cells)| *all |= cells);
        }
        let mut insts = function.insts(block);
        while let Some(last) = insts.next_back() {
            let bundle = self.whole.around(last);
            insts.by_ref().rev().take(bundle.members().len() - 1).for_each(drop);
            if let Task::Delete(bundler) = task {
                bundle.members().rev().for_each(|it| self.try_delete(bundle, it, &live, *bundler));
            }
            for inst in present(&self.allocation.forms, bundle) {
                access::of_inst(
                    self.facts,
                    self.allocation,
                    bundle.first,
                    inst,
                    &mut self.accesses,
                );
            }
            live.step_back(&mut self.accesses);
            if let Task::Report(blind) = task {
                for (bank, (named, live)) in self.named.0.iter().zip(&live.0).enumerate() {
                    let idle = Resource::Regs(Bank::new(bank), named & !live);
                    blind.extend(
                        bundle.members().filter(|_| named & !live != 0).map(|it| (it, idle)),
                    );
                }
            }
            self.edits(Point::Before(bundle.first), &mut live, task);
        }
        live
    }

    fn edits(&mut self, at: Point, live: &mut Regs, task: &Task) {
        let edits = &self.allocation.edits;
        let end = edits.partition_point(|edit| edit.at <= at);
        for index in (0..end).rev().take_while(|&index| edits[index].at == at) {
            if self.is_edit_deleted[index] {
                continue;
            }
            access::of_action(self.facts, edits[index].action, &mut self.accesses);
            if let Action::Move { to, .. } | Action::Reload { to, .. } | Action::Remat { to, .. } =
                edits[index].action
                && matches!(task, Task::Delete(_))
                && self.named.has(Resource::reg(self.facts, to))
                && !live.has(Resource::reg(self.facts, to))
            {
                self.accesses.drain(..).for_each(|(resource, _)| self.named.set(resource, true));
                self.is_edit_deleted[index] = true;
                self.deletions += 1;
            }
            live.step_back(&mut self.accesses);
        }
    }

    /// `live` is what is live after the bundle.
    fn try_delete(&mut self, bundle: Bundle, inst: Inst, live: &Regs, bundler: &mut dyn Bundler) {
        let (facts, function) = (self.facts, self.facts.function);
        let places = &mut self.allocation.places[function.operand_range(inst)];
        let (Some(_), Some(&Place::Reg(result))) =
            (function.instruction(inst).remat, places.first())
        else {
            return;
        };
        let value = function.operands(inst)[0].value;
        let reads = |it: Inst| it > inst && function.operands(it).iter().any(|o| o.value == value);
        if live.has(Resource::reg(facts, result))
            || present(&self.allocation.forms, bundle).any(reads)
        {
            return;
        }
        let members: Vec<_> = present(&self.allocation.forms, bundle).map(Member::Inst).collect();
        if members.len() > 1 {
            if !bundler.can_leave(&members, inst, Exit::Deleted) {
                return;
            }
            bundler.leave(&members, inst, Exit::Deleted);
        }
        for resource in places.iter().filter_map(|&place| Resource::of(facts, place)) {
            self.named.set(resource, true);
        }
        places.fill(Place::None);
        self.allocation.forms[inst.index()] = Form::Deleted;
        self.deletions += 1;
    }

    /// Drops the deleted edits, and the live-ins that only deleted code called for.
    fn finish(mut self) {
        let (facts, mut live_ins) = (self.facts, core::mem::take(&mut self.allocation.live_ins));
        live_ins.retain(|live_in| {
            let live = match live_in.at {
                Point::Before(inst) => {
                    let block = facts.function.block_of(inst);
                    if !facts.flow.is_reachable(block) {
                        return true;
                    }
                    self.heads[block.index()].clone()
                }
                Point::Edge(edge) => {
                    let mut live = self.heads[facts.function.successor(edge).block.index()].clone();
                    self.edits(live_in.at, &mut live, &Task::Nothing);
                    live
                }
            };
            let reg = Resource::reg(facts, live_in.reg);
            live.has(reg) || !self.named.has(reg)
        });
        let (edits, mut is_deleted) = (&mut self.allocation.edits, self.is_edit_deleted.iter());
        edits.retain(|_| is_deleted.next() == Some(&false));
        live_ins.retain(|live| {
            matches!(live.at, Point::Before(_))
                || edits.binary_search_by_key(&live.at, |edit| edit.at).is_ok()
        });
        self.allocation.live_ins = live_ins;
    }
}
