//! The code of a block or an edge as a row of instruction *words*, each of which issues at once.
//!
//! An edit starts as a word by itself. The members of a dissolved bundle are offered back as the row
//! is built.

use alloc::vec::Vec;

use super::access::{self, Access, How, Order, order, present, written};
use super::{Blind, Bundle, Bundler, Bundles, Member};
use crate::allocation::{Action, Allocation, Edit, Form, Place, Point};
use crate::analyse::Facts;
use crate::function::{Constraint, Kind};
use crate::ids::{Block, Id, Inst};

/// How many words an edit passes at most.
pub(super) const REACH: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Door {
    /// The target may let others in.
    Open,
    /// Others may only pass it.
    Shut,
    /// Nothing passes it.
    Wall,
}

pub(super) struct Word {
    pub at: Point,
    pub insts: Option<Bundle>,
    /// Each edit with the point that it came from.
    pub edits: Vec<Edit>,
    /// The instructions, and then the edits.
    pub members: Vec<Member>,
    pub accesses: Vec<Access>,
    pub door: Door,
}

impl Word {
    /// Whether it is one edit, which can move.
    pub fn is_loose(&self) -> bool {
        self.door == Door::Open && self.insts.is_none() && self.edits.len() == 1
    }

    /// Whether it is code at all: one whose edit has moved away is not.
    pub fn exists(&self) -> bool {
        self.insts.is_some() || !self.edits.is_empty()
    }

    /// Takes in the edit of a loose word.
    pub fn take(&mut self, guest: &mut Word) {
        self.edits.append(&mut guest.edits);
        self.members.append(&mut guest.members);
        self.accesses.append(&mut guest.accesses);
    }
}

/// The open words along `way` that an edit can get to, the nearest first.
pub(super) fn reach(
    row: &[Word],
    way: impl Iterator<Item = usize>,
    order: impl Fn(&Word) -> Order,
) -> Vec<usize> {
    let mut hosts = Vec::new();
    for index in way.take(REACH) {
        let order = if row[index].door == Door::Wall { Order::Strict } else { order(&row[index]) };
        if order != Order::Strict && row[index].door == Door::Open {
            hosts.push(index);
        }
        if order != Order::Any {
            break;
        }
    }
    hosts
}

/// The rows of all blocks, and then those of all edges.
pub(super) fn rows(
    facts: &Facts,
    whole: &Bundles,
    bundler: &mut dyn Bundler,
    allocation: &Allocation,
    blind: &mut Vec<Blind>,
) -> Vec<Vec<Word>> {
    let (function, mut rows) = (facts.function, Vec::new());
    let mut builder = Builder { facts, bundler, allocation, blind, row: Vec::new() };
    for block in function.blocks() {
        for inst in function.insts(block).filter(|&inst| whole.around(inst).first == inst) {
            allocation.edits_at(Point::Before(inst)).iter().for_each(|&it| builder.add_edit(it));
            builder.add_bundle(block, whole.around(inst));
        }
        rows.push(core::mem::take(&mut builder.row));
    }
    for edge in function.all_edges() {
        allocation.edits_at(Point::Edge(edge)).iter().for_each(|&it| builder.add_edit(it));
        rows.push(core::mem::take(&mut builder.row));
    }
    rows
}

struct Builder<'a> {
    facts: &'a Facts<'a>,
    bundler: &'a mut dyn Bundler,
    allocation: &'a Allocation,
    blind: &'a mut Vec<Blind>,
    row: Vec<Word>,
}

impl Builder<'_> {
    fn add_edit(&mut self, edit: Edit) {
        let (member, mut accesses) = (access::as_member(self.facts, edit.action), Vec::new());
        access::of_action(self.facts, edit.action, &mut accesses);
        let is_undef = |inst| self.facts.function.instruction(inst).kind == Kind::Undef;
        let door = match edit.action {
            _ if member.is_some() => Door::Open,
            Action::Remat { inst, .. } if is_undef(inst) => Door::Shut,
            _ => Door::Wall,
        };
        let (edits, members) = (alloc::vec![edit], member.into_iter().collect());
        self.row.push(Word { at: edit.at, insts: None, edits, members, accesses, door });
    }

    fn add_bundle(&mut self, block: Block, bundle: Bundle) {
        let function = self.facts.function;
        let members = present(&self.allocation.forms, bundle);
        let door = match function.instruction(bundle.last).kind {
            Kind::CallTwice | Kind::Return => Door::Wall,
            _ if members.clone().next().is_none() => Door::Shut,
            _ if members.clone().all(|inst| self.is_as_written(inst)) => Door::Open,
            _ => Door::Shut,
        };
        let members = members.map(Member::Inst).collect();
        if door == Door::Open && bundle.first == bundle.last && self.rejoin(block, bundle.first) {
            return;
        }
        let accesses = self.accesses(block, bundle.first, bundle);
        let (at, insts) = (Point::Before(bundle.first), Some(bundle));
        if !accesses.is_empty() || door != Door::Shut || bundle.first < bundle.last {
            self.row.push(Word { at, insts, edits: Vec::new(), members, accesses, door });
        }
    }

    /// Whether an instruction is the one that the target knows.
    fn is_as_written(&self, inst: Inst) -> bool {
        let function = self.facts.function;
        let places = &self.allocation.places[function.operand_range(inst)];
        let mut operands = function.operands(inst).iter().zip(places);
        self.allocation.forms[inst.index()] == Form::AsWritten
            && !super::has_parts(function, inst)
            && !operands.any(|(operand, place)| {
                matches!((operand.constraint, place), (Constraint::Foldable(_), Place::Slot(_)))
            })
    }

    /// The accesses of `members`, in a bundle that starts at `first`.
    fn accesses(&self, block: Block, first: Inst, members: Bundle) -> Vec<Access> {
        let (facts, mut all) = (self.facts, Vec::new());
        for inst in members.members() {
            access::of_inst(facts, self.allocation, first, inst, &mut all);
        }
        let mut bar = |set| access::of_set(facts, set, How::Barred, &mut all);
        bar(facts.function.instruction(members.last).pinned);
        if members.last == facts.function.terminator(block) {
            facts.function.edges(block).flat_map(|edge| facts.edge_bars(edge)).for_each(bar);
        } else {
            bar(facts.function.instruction(Inst(members.last.0 + 1)).pinned);
        }
        all
    }

    /// Offers an instruction back to the members that were ahead of it in a dissolved bundle.
    fn rejoin(&mut self, block: Block, inst: Inst) -> bool {
        let old = self.facts.function.bundles.around(inst);
        let is_ahead = |it: &Bundle| it.first >= old.first && it.last.0 + 1 == inst.0;
        let open = self.row.last().filter(|word| word.door == Door::Open);
        let Some(ahead) = open.and_then(|word| word.insts).filter(is_ahead) else { return false };
        if !access::finds_new_results(self.facts, self.allocation, ahead.first, inst) {
            return false;
        }
        let own = self.accesses(block, ahead.first, Bundle { first: inst, last: inst });
        let (word, newcomer) = (self.row.last_mut().expect("it was found"), Member::Inst(inst));
        if order(&word.accesses, &own) == Order::Strict
            || !self.bundler.can_join(&word.members, newcomer)
        {
            return false;
        }
        self.bundler.join(&word.members, newcomer);
        self.blind.extend(written(&word.accesses).map(|resource| (inst, resource)));
        word.insts = Some(Bundle { last: inst, ..ahead });
        word.members.push(newcomer);
        word.accesses.extend(own);
        true
    }
}
