//! Puts dissolved bundles together again, and inserted code into free slots.
//!
//! The code of a block or an edge is a row of *groups*, each of which issues at once. An edit starts as
//! a group by itself. It moves up to the earliest bundle that it can reach and that takes it, which
//! leaves the most room for what depends on it, or else down to the nearest. The edits that are left
//! then join one another in the same way.

use alloc::vec::Vec;
use core::mem::take;

use super::access::{self, Access, How, Order, Resource, order, present};
use super::{Blind, Bundle, Bundler, Bundles, Member, Packet};
use crate::allocation::{Action, Allocation, Edit, Form, Place, Point};
use crate::analyse::Facts;
use crate::function::{Constraint, Kind, Role};
use crate::ids::{Block, Id, Inst};

/// How many groups an edit passes at most.
const REACH: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Door {
    /// The target may let others in.
    Open,
    /// Others may only pass it.
    Shut,
    /// Nothing passes it.
    Wall,
}

struct Group {
    at: Point,
    insts: Option<Bundle>,
    /// Each edit with the point that it came from.
    edits: Vec<Edit>,
    /// The instructions, and then the edits.
    members: Vec<Member>,
    accesses: Vec<Access>,
    door: Door,
}

struct Packer<'a> {
    facts: &'a Facts<'a>,
    bundler: &'a mut dyn Bundler,
    allocation: &'a mut Allocation,
    blind: &'a mut Vec<Blind>,
    row: Vec<Group>,
}

/// Fills in the allocation's packets, and adds to `blind` where a value may no longer be at its location.
pub(super) fn pack(
    facts: &Facts,
    whole: &Bundles,
    bundler: &mut dyn Bundler,
    allocation: &mut Allocation,
    blind: &mut Vec<Blind>,
) {
    let (function, edits) = (facts.function, take(&mut allocation.edits));
    let mut edits = edits.into_iter().peekable();
    let mut packer = Packer { facts, bundler, allocation, blind, row: Vec::new() };
    for block in function.blocks() {
        for inst in function.insts(block).filter(|&inst| whole.around(inst).first == inst) {
            while let Some(edit) = edits.next_if(|edit| edit.at == Point::Before(inst)) {
                packer.add_edit(edit);
            }
            packer.add_bundle(block, whole.around(inst));
        }
        packer.finish_row();
    }
    while let Some(edit) = edits.next() {
        packer.add_edit(edit);
        if edits.peek().is_none_or(|next| next.at != edit.at) {
            packer.finish_row();
        }
    }
}

impl Packer<'_> {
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
        self.row.push(Group { at: edit.at, insts: None, edits, members, accesses, door });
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
            self.row.push(Group { at, insts, edits: Vec::new(), members, accesses, door });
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
        let open = self.row.last().filter(|group| group.door == Door::Open);
        let Some(ahead) = open.and_then(|group| group.insts).filter(is_ahead) else { return false };
        if !access::finds_new_results(self.facts, self.allocation, ahead.first, inst) {
            return false;
        }
        let own = self.accesses(block, ahead.first, Bundle { first: inst, last: inst });
        let (group, newcomer) = (self.row.last_mut().expect("it was found"), Member::Inst(inst));
        if order(&group.accesses, &own) == Order::Strict
            || !self.bundler.can_join(&group.members, newcomer)
        {
            return false;
        }
        self.bundler.join(&group.members, newcomer);
        self.blind.extend(written(&group.accesses).map(|resource| (inst, resource)));
        group.insts = Some(Bundle { last: inst, ..ahead });
        group.members.push(newcomer);
        group.accesses.extend(own);
        true
    }

    fn finish_row(&mut self) {
        // An edit that has moved down may have been in the way of another.
        for into_bundles in [true, true, false] {
            for index in 0..self.row.len() {
                let group = &self.row[index];
                if group.door == Door::Open && group.insts.is_none() && group.edits.len() == 1 {
                    self.settle(index, into_bundles);
                }
            }
            self.row.retain(|group| group.insts.is_some() || !group.edits.is_empty());
        }
        take(&mut self.row).into_iter().for_each(|group| self.emit(group));
    }

    /// Moves the edit at `index` into a group that has instructions, or else into one that has none.
    fn settle(&mut self, index: usize, into_bundles: bool) {
        let (row, own) = (&self.row, &self.row[index]);
        let mut hosts = reach(row, (0..index).rev(), |group| order(&group.accesses, &own.accesses));
        hosts.reverse();
        hosts.extend(reach(row, index + 1..row.len(), |group| {
            order(&own.accesses, &group.accesses)
        }));
        let host = hosts.into_iter().find(|&host| {
            let group = &row[host];
            group.insts.is_some() == into_bundles
                && !group.members.is_empty()
                && self.bundler.can_join(&group.members, own.members[0])
        });
        if let Some(host) = host {
            let [own, host] = self.row.get_disjoint_mut([index, host]).expect("two groups");
            host.edits.append(&mut own.edits);
            host.members.append(&mut own.members);
            host.accesses.append(&mut own.accesses);
        }
    }

    fn emit(&mut self, group: Group) {
        let (start, own) =
            (self.allocation.edits.len(), group.members.len().saturating_sub(group.edits.len()));
        for joined in own.max(1)..group.members.len() {
            self.bundler.join(&group.members[..joined], group.members[joined]);
        }
        for &Edit { at, action } in &group.edits {
            self.allocation.edits.push(Edit { at: group.at, action });
            if let (Point::Before(was), Point::Before(here)) = (at, group.at)
                && !self.allocation.locations.is_empty()
            {
                let now = group.insts.map_or(here.0, |bundle| bundle.last.0 + 1);
                let mut accesses = Vec::new();
                access::of_action(self.facts, action, &mut accesses);
                for resource in written(&accesses) {
                    self.blind
                        .extend((was.0.min(now)..was.0.max(now)).map(|it| (Inst(it), resource)));
                }
            }
        }
        let insts = group.insts.map_or(0, |bundle| bundle.members().len());
        if insts + group.edits.len() > 1 {
            let edits = start..self.allocation.edits.len();
            self.allocation.packets.push(Packet { edits, insts: group.insts });
        }
    }
}

/// The open groups along `way` that an edit can get to, the nearest first.
fn reach(
    row: &[Group],
    way: impl Iterator<Item = usize>,
    order: impl Fn(&Group) -> Order,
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

fn written(accesses: &[Access]) -> impl Iterator<Item = Resource> {
    let writes = |how| !matches!(how, How::As(Role::Use | Role::LateUse));
    accesses.iter().filter(move |access| writes(access.1)).map(|access| access.0)
}
