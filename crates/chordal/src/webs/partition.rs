//! The members of a cluster, dealt into *parts* that are free of interference.
//!
//! In SSA form two lives meet only if one holds the other's definition, so a life is recorded just in
//! the blocks where the cluster is written. A hash table on part and *zone*, which is a block or a piece
//! of a long one, then tests a node against a part of any size in time proportional to its own life.

use alloc::vec::Vec;

use super::clock::{self, Stretch, TICKS_PER_STEP, Tick};
use super::fit::Fit;
use crate::analyse::{Facts, Var};
use crate::ids::{Block, Id, Ids, Table, ids};
use crate::util::NONE;

ids! {
    /// Something that needs a place: a variable, or a value on its way over an edge.
    pub(crate) struct Node(u32) = "node";
    pub(crate) struct Part(u32) = "part";
}

const ZONE_STEPS: u32 = 64;
const ZONE_TICKS: Tick = ZONE_STEPS * TICKS_PER_STEP;

/// Some ticks of one block, both ends included, during which a node holds a value.
#[derive(Clone, Copy)]
pub(crate) struct Tenure {
    pub node: Node,
    pub value: Var,
    pub start: Tick,
    pub end: Tick,
}

#[derive(Clone, Copy)]
struct Piece {
    tenure: Tenure,
    /// The zone's first step.
    zone: u32,
    /// The node's next piece.
    next: u32,
}

/// Doubly linked lists over the items `0..len`.
#[derive(Default)]
struct Lists {
    heads: Vec<u32>,
    /// Each item's previous and next.
    links: Vec<[u32; 2]>,
}

impl Lists {
    fn reset(&mut self, lists: usize, items: usize) {
        self.heads.clear();
        self.heads.resize(lists, NONE);
        self.links.resize(items, [NONE; 2]);
    }

    #[inline]
    fn insert(&mut self, list: usize, item: u32) {
        let next = core::mem::replace(&mut self.heads[list], item);
        self.links[item as usize] = [NONE, next];
        if next != NONE {
            self.links[next as usize][0] = item;
        }
    }

    #[inline]
    fn remove(&mut self, list: usize, item: u32) {
        let [previous, next] = self.links[item as usize];
        match previous {
            NONE => self.heads[list] = next,
            _ => self.links[previous as usize][1] = next,
        }
        if next != NONE {
            self.links[next as usize][0] = previous;
        }
    }

    #[inline]
    fn iter(&self, list: usize) -> impl Iterator<Item = u32> {
        let present = |item: u32| (item != NONE).then_some(item);
        core::iter::successors(present(self.heads[list]), move |&item| {
            present(self.links[item as usize][1])
        })
    }
}

#[derive(Clone, Copy)]
struct NodeInfo {
    part: Part,
    fit: Fit,
    first_piece: u32,
    /// One more than the number of its pieces.
    size: u32,
}

#[derive(Clone, Copy)]
struct PartInfo {
    fit: Fit,
    size: u32,
}

/// A change that can be taken back.
enum Change {
    Moved(Node, Part),
    Narrowed(Part, Fit),
    Added,
}

#[derive(Default)]
pub(crate) struct Partition {
    nodes: Table<Node, NodeInfo>,
    parts: Table<Part, PartInfo>,
    pieces: Vec<Piece>,
    /// The blocks where the cluster is written, and for each block whether it is one of them.
    written: Vec<Block>,
    is_written: Table<Block, bool>,
    members: Lists,
    /// The pieces, by a hash of part and zone.
    buckets: Lists,
    journal: Vec<Change>,
    /// How many nodes and pieces have been tested or moved.
    pub(super) work: usize,
}

impl Partition {
    pub fn clear(&mut self, facts: &Facts) {
        self.written.drain(..).for_each(|block| self.is_written[block] = false);
        self.is_written.resize(facts.flow.blocks.len(), false);
        self.pieces.clear();
        self.nodes.clear();
        self.parts.clear();
    }

    /// Adds a node, in a part of its own.
    #[inline]
    pub fn add_node(&mut self, fit: Fit) -> Node {
        let part = self.parts.add(PartInfo { fit, size: 1 });
        self.nodes.add(NodeInfo { part, fit, first_piece: NONE, size: 1 })
    }

    /// Adds a tenure at whose start the node is written. All these come before any other.
    #[inline]
    pub fn add_write(&mut self, facts: &Facts, block: Block, tenure: Tenure) {
        if !core::mem::replace(&mut self.is_written[block], true) {
            self.written.push(block);
        }
        self.add_tenure(facts, block, tenure);
    }

    /// Adds what matters of `var`'s life outside its own block, given the tenure of each stretch.
    #[inline]
    pub fn add_live_ins(&mut self, facts: &Facts, var: Var, tenure: impl Fn(Stretch) -> Tenure) {
        for (_, entry) in facts.live.of(var) {
            if self.is_written[entry.block] {
                self.add_tenure(facts, entry.block, tenure(Stretch::of_entry(facts, entry)));
            }
        }
    }

    #[inline]
    fn add_tenure(&mut self, facts: &Facts, block: Block, tenure: Tenure) {
        let head = clock::arrival(facts.code, block);
        let mut tick = tenure.start - (tenure.start - head) % ZONE_TICKS;
        while tick <= tenure.end {
            self.pieces.push(Piece { tenure, zone: tick / TICKS_PER_STEP, next: NONE });
            tick += ZONE_TICKS;
        }
    }

    pub fn nodes(&self) -> Ids<Node> {
        self.nodes.ids()
    }

    /// The number of parts, empty ones included.
    pub fn parts(&self) -> usize {
        self.parts.len()
    }

    #[inline]
    pub fn part(&self, node: Node) -> Part {
        self.nodes[node].part
    }

    pub fn fit(&self, part: Part) -> Fit {
        self.parts[part].fit
    }

    /// What it costs to test or move a part.
    #[inline]
    pub(super) fn size(&self, part: Part) -> u32 {
        self.parts[part].size
    }

    /// Builds the index, once all nodes and tenures are added.
    pub(super) fn index(&mut self) {
        self.members.reset(self.parts.len(), self.nodes.len());
        self.buckets.reset((2 * self.pieces.len()).next_power_of_two(), self.pieces.len());
        self.nodes.ids().for_each(|node| self.members.insert(node.index(), node.0));
        for at in 0..self.pieces.len() {
            let Piece { tenure, zone, .. } = self.pieces[at];
            let node = &mut self.nodes[tenure.node];
            self.pieces[at].next = core::mem::replace(&mut node.first_piece, at as u32);
            node.size += 1;
            let part = node.part;
            self.parts[part].size += 1;
            self.buckets.insert(self.bucket(part, zone), at as u32);
        }
        self.work = self.nodes.len() + self.pieces.len();
        self.commit();
    }

    #[inline]
    fn bucket(&self, part: Part, zone: u32) -> usize {
        let key = u64::from(part.0) << 20 ^ u64::from(zone);
        (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize & (self.buckets.heads.len() - 1)
    }

    /// Whether some member of `part` holds another value while `node` is live.
    fn clashes(&self, node: Node, part: Part) -> bool {
        let mut at = self.nodes[node].first_piece;
        while let Some(&Piece { tenure: own, zone, next }) = self.pieces.get(at as usize) {
            at = next;
            for other in self.buckets.iter(self.bucket(part, zone)) {
                let other = &self.pieces[other as usize].tenure;
                if other.start > own.end || own.start > other.end || self.part(other.node) != part {
                    continue;
                }
                if other.value != own.value {
                    return true;
                }
                // The part is known to have room for this value all the while.
                if other.start <= own.start && own.end <= other.end {
                    break;
                }
            }
        }
        false
    }

    /// Moves all of `node`'s part into `into`, unless they interfere or have no class in common.
    pub(super) fn try_merge(&mut self, facts: &Facts, node: Node, into: Part) -> bool {
        let from = self.part(node);
        let Some(fit) = self.fit(into).meet(self.fit(from), facts) else { return false };
        // A clash is likeliest beside the copy, so that is where to start.
        let others = self.members.iter(from.index()).map(Node).filter(|&other| other != node);
        let mut work = 0;
        let clashes = core::iter::once(node).chain(others).any(|member| {
            work += self.nodes[member].size as usize;
            self.clashes(member, into)
        });
        self.work += work;
        if clashes {
            return false;
        }
        let old = core::mem::replace(&mut self.parts[into].fit, fit);
        self.journal.push(Change::Narrowed(into, old));
        while self.members.heads[from.index()] != NONE {
            let member = Node(self.members.heads[from.index()]);
            self.journal.push(Change::Moved(member, from));
            self.transfer(member, into);
        }
        true
    }

    /// Gives `node` a part of its own.
    pub(super) fn detach(&mut self, node: Node) {
        let part = self.parts.add(PartInfo { fit: self.nodes[node].fit, size: 0 });
        self.members.heads.push(NONE);
        self.journal.extend([Change::Added, Change::Moved(node, self.part(node))]);
        self.transfer(node, part);
    }

    fn transfer(&mut self, node: Node, to: Part) {
        let NodeInfo { part: from, first_piece: mut at, size, .. } = self.nodes[node];
        self.nodes[node].part = to;
        self.parts[from].size -= size;
        self.parts[to].size += size;
        self.work += size as usize;
        self.members.remove(from.index(), node.0);
        self.members.insert(to.index(), node.0);
        while let Some(&Piece { zone, next, .. }) = self.pieces.get(at as usize) {
            self.buckets.remove(self.bucket(from, zone), at);
            self.buckets.insert(self.bucket(to, zone), at);
            at = next;
        }
    }

    /// Makes the changes so far final.
    pub(super) fn commit(&mut self) {
        self.journal.clear();
    }

    /// Takes back the changes since the last commit.
    pub(super) fn roll_back(&mut self) {
        while let Some(change) = self.journal.pop() {
            match change {
                Change::Moved(node, part) => self.transfer(node, part),
                Change::Narrowed(part, fit) => self.parts[part].fit = fit,
                Change::Added => {
                    self.parts.pop();
                    self.members.heads.pop();
                }
            }
        }
    }
}
