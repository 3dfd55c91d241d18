//! Which registers are live in the allocated code.
//!
//! Each bundle is one step: a new result is not live outside it, and a register that one member reads
//! and another writes is live before it.

use alloc::vec;
use alloc::vec::Vec;

use super::access::{self, Access, How, Resource, present};
use super::{Blind, Bundle, Bundles};
use crate::allocation::{Allocation, Point};
use crate::analyse::Facts;
use crate::ids::{Block, Edge, Id};
use crate::target::cells::{Bank, Cells};

/// Some cells of each bank.
#[derive(Clone, PartialEq)]
pub(super) struct Regs(Vec<Cells>);

impl Regs {
    pub fn none(facts: &Facts) -> Self {
        Self(vec![0; facts.cells.banks()])
    }

    pub fn has(&self, resource: Resource) -> bool {
        matches!(resource, Resource::Regs(bank, cells) if self.0[bank.index()] & cells != 0)
    }

    pub fn set(&mut self, resource: Resource, is_in: bool) {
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

/// What a walk back through the code shows its visitor, along with what is live there.
#[derive(Clone, Copy)]
pub(super) enum Moment {
    /// The visitor may delete members.
    After(Bundle),
    Before(Bundle),
    /// By its position. The visitor may answer that it is to be passed over from now on.
    AfterEdit(usize),
}

pub(super) struct Liveness<'a> {
    facts: &'a Facts<'a>,
    whole: &'a Bundles,
    heads: Vec<Regs>,
    /// What is live ahead of the code on each edge.
    edges: Vec<Regs>,
    /// The edits that are passed over.
    pub is_dropped: Vec<bool>,
    accesses: Vec<Access>,
}

impl<'a> Liveness<'a> {
    pub fn new(facts: &'a Facts<'a>, whole: &'a Bundles, allocation: &mut Allocation) -> Self {
        let mut liveness = Self {
            facts,
            whole,
            heads: vec![Regs::none(facts); facts.function.blocks().len()],
            edges: vec![Regs::none(facts); facts.function.all_edges().len()],
            is_dropped: vec![false; allocation.edits.len()],
            accesses: Vec::new(),
        };
        liveness.solve(allocation);
        liveness
    }

    /// Starts afresh, as it must once code has been deleted.
    pub fn solve(&mut self, allocation: &mut Allocation) {
        self.heads.fill(Regs::none(self.facts));
        while self.walk(allocation, &mut |_, _, _| false) {}
    }

    pub fn at_head(&self, block: Block) -> &Regs {
        &self.heads[block.index()]
    }

    pub fn on_edge(&mut self, edge: Edge) -> &mut Regs {
        &mut self.edges[edge.index()]
    }

    /// Goes once through all reachable blocks, and tells whether the liveness at any head has changed.
    pub fn walk(
        &mut self,
        allocation: &mut Allocation,
        visit: &mut impl FnMut(&mut Allocation, Moment, &Regs) -> bool,
    ) -> bool {
        let (facts, mut has_changed) = (self.facts, false);
        for &block in facts.flow.order[..facts.flow.reachable].iter().rev() {
            let mut live = Regs::none(facts);
            for edge in facts.function.edges(block) {
                let mut along = self.at_head(facts.function.successor(edge).block).clone();
                self.edits(allocation, Point::Edge(edge), &mut along, visit);
                live.0.iter_mut().zip(&along.0).for_each(|(all, cells)| *all |= cells);
                self.edges[edge.index()] = along;
            }
            let bundles = facts.function.insts(block).rev().map(|it| (it, self.whole.around(it)));
            for (_, bundle) in bundles.filter(|(inst, bundle)| bundle.last == *inst) {
                visit(allocation, Moment::After(bundle), &live);
                for inst in present(&allocation.forms, bundle) {
                    access::of_inst(facts, allocation, bundle.first, inst, &mut self.accesses);
                }
                live.step_back(&mut self.accesses);
                visit(allocation, Moment::Before(bundle), &live);
                self.edits(allocation, Point::Before(bundle.first), &mut live, visit);
            }
            has_changed |= live != self.heads[block.index()];
            self.heads[block.index()] = live;
        }
        has_changed
    }

    fn edits(
        &mut self,
        allocation: &mut Allocation,
        at: Point,
        live: &mut Regs,
        visit: &mut impl FnMut(&mut Allocation, Moment, &Regs) -> bool,
    ) {
        for index in allocation.edits_range(at).rev() {
            self.is_dropped[index] =
                self.is_dropped[index] || visit(allocation, Moment::AfterEdit(index), live);
            if !self.is_dropped[index] {
                access::of_action(self.facts, allocation.edits[index].action, &mut self.accesses);
                live.step_back(&mut self.accesses);
            }
        }
    }

    /// Lists where `regs` are not live. Code that nothing reads may come or go there.
    pub fn list_idle(&mut self, allocation: &mut Allocation, regs: &Regs, blind: &mut Vec<Blind>) {
        if allocation.locations.is_empty() {
            return;
        }
        self.walk(allocation, &mut |_, moment, live| {
            let Moment::Before(bundle) = moment else { return false };
            let idle = regs.0.iter().zip(&live.0).map(|(regs, live)| regs & !live).enumerate();
            for (bank, cells) in idle.filter(|it| it.1 != 0) {
                blind.extend(
                    bundle.members().map(|it| (it, Resource::Regs(Bank::new(bank), cells))),
                );
            }
            false
        });
    }
}
