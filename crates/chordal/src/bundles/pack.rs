//! Puts inserted code into free slots.
//!
//! An edit moves up to the earliest bundle of its [`row`] that it can reach and that takes it, which
//! leaves the most room for what depends on it, or else down to the nearest. Failing that, it may move
//! up into the block before. The edits that are left then join one another.

use alloc::vec::Vec;

use super::access::{Order, Resource, order, written};
use super::live::{Liveness, Regs};
use super::row::{self, Door, Word, reach};
use super::{Blind, Bundler, Bundles, Member, Packet};
use crate::allocation::{Allocation, Edit, LiveIn, Place, Point};
use crate::analyse::Facts;
use crate::function::{EdgeKind, Saves};
use crate::ids::{Edge, Id, Inst};

struct Packer<'a> {
    facts: &'a Facts<'a>,
    bundler: &'a mut dyn Bundler,
    allocation: &'a mut Allocation,
    blind: &'a mut Vec<Blind>,
}

/// Fills in the allocation's packets, and adds to `blind` where a value may no longer be at its location.
pub(super) fn pack(
    facts: &Facts,
    whole: &Bundles,
    bundler: &mut dyn Bundler,
    allocation: &mut Allocation,
    blind: &mut Vec<Blind>,
) {
    let mut rows = row::rows(facts, whole, bundler, allocation, blind);
    let mut packer = Packer { facts, bundler, allocation, blind };
    // An edit that has moved down may have been in the way of another.
    for _ in 0..2 {
        rows.iter_mut().for_each(|row| packer.settle(row, true));
    }
    if rows.iter().flatten().any(Word::is_loose) {
        packer.cross_edges(whole, &mut rows);
    }
    rows.iter_mut().for_each(|row| packer.settle(row, false));
    packer.allocation.edits.clear();
    rows.into_iter().flatten().for_each(|word| packer.emit(word));

    let Allocation { edits, live_ins, .. } = allocation;
    let has_code = |at| edits.binary_search_by_key(&at, |edit| edit.at).is_ok();
    live_ins.retain(|live| matches!(live.at, Point::Before(_)) || has_code(live.at));
    live_ins.sort_unstable_by_key(|live| (live.at, live.reg));
    live_ins.dedup();
}

impl Packer<'_> {
    /// Moves loose edits into the words of their row that have instructions, or else that have none.
    fn settle(&mut self, row: &mut Vec<Word>, into_bundles: bool) {
        for index in 0..row.len() {
            let own = &row[index];
            if !own.is_loose() {
                continue;
            }
            let mut hosts = reach(row, (0..index).rev(), |it| order(&it.accesses, &own.accesses));
            hosts.reverse();
            hosts.extend(reach(row, index + 1..row.len(), |it| order(&own.accesses, &it.accesses)));
            if let Some(host) =
                hosts.into_iter().find(|&it| self.takes(&row[it], own, into_bundles))
            {
                let [own, host] = row.get_disjoint_mut([index, host]).expect("two words");
                host.take(own);
            }
        }
        row.retain(Word::exists);
    }

    fn takes(&mut self, host: &Word, guest: &Word, into_bundles: bool) -> bool {
        host.exists()
            && host.insts.is_some() == into_bundles
            && self.bundler.can_join(&host.members, guest.members[0])
    }

    /// Moves the loose edits that come first behind each edge into the block that it leaves. There they
    /// run on the way to its other edges too, which in a free slot costs nothing.
    fn cross_edges(&mut self, whole: &Bundles, rows: &mut [Vec<Word>]) {
        let (facts, flow) = (self.facts, self.facts.flow);
        let (mut liveness, mut spoiled) =
            (Liveness::new(facts, whole, self.allocation), Regs::none(facts));
        for &block in &flow.order[..flow.reachable] {
            let is_taken =
                |&it: &Edge| !matches!(facts.function.successor(it).kind, EdgeKind::Exceptional(_));
            let mut edges: Vec<Edge> = flow.succs(block).filter(is_taken).collect();
            edges.sort_by(|&a, &b| flow.edges[b].frequency.total_cmp(&flow.edges[a].frequency));
            for edge in edges {
                let (to, own) = (flow.edges[edge].to, facts.function.blocks().len() + edge.index());
                let (source, head) = match rows[own].is_empty() {
                    false => (own, Point::Edge(edge)),
                    true if flow.preds(to).len() > 1 => continue,
                    true => (to.index(), Point::Before(facts.function.first_inst(to))),
                };
                let [ahead, behind] =
                    rows.get_disjoint_mut([block.index(), source]).expect("two rows");
                for index in 0..behind.len().min(row::REACH) {
                    let (earlier, [guest, ..]) = behind.split_at_mut(index) else { break };
                    let Some(host) = self.host_across(edge, ahead, earlier, guest, &mut liveness)
                    else {
                        continue;
                    };
                    let Edit { at, action } = guest.edits[0];
                    let written =
                        Resource::of(facts, action.ends().1).expect("an edit writes a place");
                    liveness.on_edge(edge).set(written, true);
                    spoiled.set(written, true);
                    if let (Place::Reg(reg), true) = (action.ends().1, facts.options.live_ins) {
                        self.allocation.live_ins.push(LiveIn { at: head, reg });
                    }
                    if let (Point::Before(first), Point::Before(was)) = (head, at) {
                        self.blind(written, first.0, was.0);
                    }
                    guest.edits[0].at = Point::Before(Inst(facts.function.terminator(block).0 + 1));
                    ahead[host].take(guest);
                }
                behind.retain(Word::exists);
            }
        }
        liveness.list_idle(self.allocation, &spoiled, self.blind);
    }

    /// The bundle ahead of `edge` that takes `guest`, which is behind it and behind `earlier`.
    fn host_across(
        &mut self,
        edge: Edge,
        ahead: &[Word],
        earlier: &[Word],
        guest: &Word,
        liveness: &mut Liveness,
    ) -> Option<usize> {
        let facts = self.facts;
        let order = |it: &Word| order(&it.accesses, &guest.accesses);
        if !guest.is_loose()
            || earlier.iter().any(|it| it.door == Door::Wall || order(it) != Order::Any)
        {
            return None;
        }
        // What slots and the frame hold on the other paths is not known here.
        let is_in_frame = match guest.members[0] {
            Member::Remat(inst) => {
                facts.function.instruction(inst).needs_frame
                    && facts.saves == Saves::WrappedWithFrame
            }
            other => matches!(other, Member::Spill(_)),
        };
        let mut others = facts.flow.succs(facts.flow.edges[edge].from).filter(|&it| it != edge);
        if others.any(|it| {
            is_in_frame || written(&guest.accesses).any(|reg| liveness.on_edge(it).has(reg))
        }) {
            return None;
        }
        let hosts = reach(ahead, (0..ahead.len()).rev(), order);
        hosts.into_iter().rev().find(|&host| self.takes(&ahead[host], guest, true))
    }

    /// Notes that a write of `resource` has moved from just before one instruction to just before another.
    fn blind(&mut self, resource: Resource, from: u32, to: u32) {
        if !self.allocation.locations.is_empty() {
            self.blind.extend((from.min(to)..from.max(to)).map(|it| (Inst(it), resource)));
        }
    }

    fn emit(&mut self, word: Word) {
        let start = self.allocation.edits.len();
        let own = word.members.len().saturating_sub(word.edits.len());
        for joined in own.max(1)..word.members.len() {
            self.bundler.join(&word.members[..joined], word.members[joined]);
        }
        for &Edit { at, action } in &word.edits {
            self.allocation.edits.push(Edit { at: word.at, action });
            if let (Point::Before(was), Point::Before(here)) = (at, word.at)
                && let Some(written) = Resource::of(self.facts, action.ends().1)
            {
                self.blind(written, was.0, word.insts.map_or(here.0, |bundle| bundle.last.0 + 1));
            }
        }
        let insts = word.insts.map_or(0, |bundle| bundle.members().len());
        if insts + word.edits.len() > 1 {
            let edits = start..self.allocation.edits.len();
            self.allocation.packets.push(Packet { edits, insts: word.insts });
        }
    }
}
