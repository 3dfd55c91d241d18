//! Minimum cuts, which is how code is placed where it runs least.
//!
//! Each node ends up on the source's side or the sink's, and an arc costs its capacity if it leads
//! from the first to the second. The graphs are pieces of control flow or of a call graph, where a
//! greedy depth-first search moves nearly all the flow. The rest is left to the first phase of
//! push-relabel (Goldberg and Tarjan 1988), with exact labels in every round.

use alloc::vec::Vec;
use core::hint::select_unpredictable as select;

use crate::util::NONE;

/// A capacity that no cut can afford.
pub(crate) const INFINITE: f32 = f32::INFINITY;

#[derive(Clone, Copy)]
struct Node {
    excess: u64,
    to_sink: u64,
    /// Its arcs lie from `first` to `end`: the reverses of those into it, and from `current` on those
    /// out of it that the greedy search has not given up on. Until they are laid out, `first` and
    /// `current` count the two kinds.
    first: u32,
    current: u32,
    end: u32,
    /// The distance to the sink through arcs with capacity left.
    distance: u32,
}

#[derive(Clone, Copy, Default)]
struct Arc {
    to: u32,
    reverse: u32,
    capacity: u64,
}

#[derive(Default)]
pub(crate) struct Cut {
    nodes: Vec<Node>,
    /// The ends and the cost of each arc, as it was added.
    added: Vec<(u32, u32, f32)>,
    /// Node by node, so that a large graph is not a chain of cache misses. Stale ones may follow.
    arcs: Vec<Arc>,
    /// The nodes that reach the sink, nearest first.
    queue: Vec<u32>,
    /// The arcs from the root of the greedy search, each with the excess that stayed behind.
    path: Vec<(u32, u64)>,
}

/// Costs are integers inside, so that the flow is exact and the rounds end.
#[inline]
fn units(cost: f32) -> u64 {
    if cost == INFINITE { 1 << 62 } else { ((cost * 4096.0) as i64).min(1 << 44) as u64 + 1 }
}

impl Cut {
    /// Starts a graph with nodes `0..len`, best numbered in program order.
    #[inline]
    pub fn reset(&mut self, len: usize) {
        self.nodes.clear();
        self.nodes.resize(len, Node::NEW);
        self.added.clear();
    }

    /// The same, given each node's arcs from the source and to the sink. A cost of zero is no arc.
    #[inline]
    pub fn reset_with(&mut self, nodes: impl Iterator<Item = (f32, f32)>) {
        let capacity = |cost: f32| units(cost) * u64::from(cost > 0.0);
        self.reset(0);
        self.nodes.extend(nodes.map(|(from_source, to_sink)| Node {
            excess: capacity(from_source),
            to_sink: capacity(to_sink),
            ..Node::NEW
        }));
    }

    #[inline]
    pub fn add_node(&mut self) -> u32 {
        self.nodes.push(Node::NEW);
        self.nodes.len() as u32 - 1
    }

    /// It costs `cost` to have `node` on the sink's side.
    #[inline]
    pub fn source_arc(&mut self, node: u32, cost: f32) {
        let excess = &mut self.nodes[node as usize].excess;
        *excess = excess.saturating_add(units(cost));
    }

    /// It costs `cost` to have `node` on the source's side.
    #[inline]
    pub fn sink_arc(&mut self, node: u32, cost: f32) {
        let to_sink = &mut self.nodes[node as usize].to_sink;
        *to_sink = if cost == INFINITE { u64::MAX } else { to_sink.saturating_add(units(cost)) };
    }

    /// It costs `cost` to have `from` on the source's side and `to` on the sink's.
    #[inline]
    pub fn arc(&mut self, from: u32, to: u32, cost: f32) {
        self.nodes[from as usize].current += 1;
        self.nodes[to as usize].first += 1;
        self.added.push((from, to, cost));
    }

    /// After [`solve`](Self::solve): whether `node` is on the sink's side.
    #[inline]
    pub fn is_sink_side(&self, node: u32) -> bool {
        self.nodes[node as usize].distance != NONE
    }

    /// Finds the cheapest cut, and of those the one with the fewest nodes on the sink's side. That is
    /// quickest if the sink has room for most of what the source offers.
    pub fn solve(&mut self) {
        self.lay_out();
        self.pour();
        let mut sweeps = 2;
        while self.label() {
            for position in (0..self.queue.len()).rev() {
                self.discharge(self.queue[position], |_, from, to| to < from);
            }
            if sweeps > 0 {
                sweeps -= 1;
                for node in 0..self.nodes.len() as u32 {
                    self.discharge(node, |_, from, to| to < from);
                    self.discharge(node, |other, _, to| other > node && to != NONE);
                }
            }
        }
    }

    fn lay_out(&mut self) {
        let mut len = 0;
        for node in &mut self.nodes {
            node.first += len;
            node.current += node.first;
            (node.end, len) = (node.current, node.current);
        }
        self.arcs.resize(self.arcs.len().max(len as usize), Arc::default());
        let (nodes, arcs) = (self.nodes.as_mut_slice(), self.arcs.as_mut_slice());
        for &(from, to, cost) in &self.added {
            nodes[from as usize].current -= 1;
            nodes[to as usize].first -= 1;
            let (forth, back) = (nodes[from as usize].current, nodes[to as usize].first);
            arcs[forth as usize] = Arc { to, reverse: back, capacity: units(cost) };
            arcs[back as usize] = Arc { to: from, reverse: forth, capacity: 0 };
        }
    }

    /// Sends each node's excess down the arcs, and takes back what finds no way to the sink.
    fn pour(&mut self) {
        let (nodes, arcs) = (self.nodes.as_mut_slice(), self.arcs.as_mut_slice());
        // Many roots may share one long path, so the effort is bounded.
        let mut effort = 4 * self.added.len();
        for root in 0..nodes.len() {
            let (mut at, mut flow) = (root, core::mem::take(&mut nodes[root].excess));
            while flow > 0 || !self.path.is_empty() {
                let node = &mut nodes[at];
                flow -= node.drain(flow);
                if flow > 0 && node.current < node.end && effort > 0 {
                    // While an arc is on the path it is passed over, which is what ends a cycle.
                    let arc = &arcs[node.current as usize];
                    self.path.push((node.current, flow));
                    node.current += 1;
                    (at, flow, effort) = (arc.to as usize, flow.min(arc.capacity), effort - 1);
                } else if let Some((arc, before)) = self.path.pop() {
                    let Arc { reverse, capacity, .. } = arcs[arc as usize];
                    let sent = before.min(capacity) - flow;
                    arcs[arc as usize].capacity -= sent;
                    arcs[reverse as usize].capacity += sent;
                    at = arcs[reverse as usize].to as usize;
                    if flow == 0 && sent < capacity {
                        nodes[at].current = arc;
                    }
                    flow = before - sent;
                } else {
                    break;
                }
            }
            nodes[root].excess = flow;
        }
    }

    /// Measures all distances, and tells whether any excess can still reach the sink.
    fn label(&mut self) -> bool {
        let (nodes, arcs) = (self.nodes.as_mut_slice(), self.arcs.as_slice());
        // One place to spare, so that a node can be written before it is known to belong.
        self.queue.resize(nodes.len() + 1, 0);
        let (queue, mut len) = (self.queue.as_mut_slice(), 0);
        for (index, node) in (0..).zip(nodes.iter_mut()) {
            node.excess -= node.drain(node.excess);
            node.distance = select(node.to_sink > 0, 0, NONE);
            queue[len] = index;
            len += usize::from(node.to_sink > 0);
        }
        let (mut done, mut active) = (0, false);
        while done < len {
            let Node { first, end, distance, excess, .. } = nodes[queue[done] as usize];
            (done, active) = (done + 1, active | (excess > 0));
            for &Arc { to, reverse, .. } in &arcs[first as usize..end as usize] {
                let other = &mut nodes[to as usize];
                // Where the answer does not matter, any arc will do that is in the cache.
                let way = &arcs[select(other.distance == NONE, reverse, first) as usize];
                let is_new = (other.distance == NONE) & (way.capacity > 0);
                other.distance = select(is_new, distance + 1, other.distance);
                queue[len] = to;
                len += usize::from(is_new);
            }
        }
        self.queue.truncate(len);
        active
    }

    /// Pushes a node's excess along the arcs that `admits`, given the other node and both distances.
    #[inline]
    fn discharge(&mut self, node: u32, admits: impl Fn(u32, u32, u32) -> bool) {
        let (nodes, arcs) = (self.nodes.as_mut_slice(), self.arcs.as_mut_slice());
        let Node { first, end, distance, mut excess, .. } = nodes[node as usize];
        if excess == 0 {
            return;
        }
        excess -= nodes[node as usize].drain(excess);
        for arc in (first as usize..end as usize).rev() {
            let Arc { to, reverse, capacity } = arcs[arc];
            let (other, amount) = (&mut nodes[to as usize], excess.min(capacity));
            if amount > 0 && to != node && admits(to, distance, other.distance) {
                excess -= amount;
                other.excess = other.excess.saturating_add(amount);
                arcs[arc].capacity -= amount;
                arcs[reverse as usize].capacity += amount;
            }
        }
        nodes[node as usize].excess = excess;
    }
}

impl Node {
    const NEW: Node = Node { excess: 0, to_sink: 0, first: 0, current: 0, end: 0, distance: NONE };

    /// Sends as much of `flow` to the sink as fits, and returns how much that is.
    #[inline]
    fn drain(&mut self, flow: u64) -> u64 {
        let amount = flow.min(self.to_sink);
        self.to_sink -= if self.to_sink == u64::MAX { 0 } else { amount };
        amount
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Compares with trying every cut, on small graphs from a fixed sequence.
    #[test]
    fn finds_the_cheapest_cut() {
        let mut seed = 1u32;
        let mut random = |below: u32| {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (seed >> 16) % below
        };
        let (len, source, sink) = (7, 7, 8);
        let mut cut = Cut::default();
        for _ in 0..500 {
            cut.reset(len as usize);
            let mut arcs = Vec::new();
            for _ in 0..16 {
                let (from, to, cost) = (random(len + 1), random(len + 1), 1 + random(9));
                match (from == len, to == len) {
                    (true, true) => continue,
                    (true, _) => cut.source_arc(to, cost as f32),
                    (_, true) => cut.sink_arc(from, cost as f32),
                    _ => cut.arc(from, to, cost as f32),
                }
                arcs.push((from.min(source), if to == len { sink } else { to }, cost));
            }
            let price = |sink_side: u32| -> u32 {
                let is_sunk = |node: u32| (sink_side | 1 << sink) >> node & 1 != 0;
                arcs.iter().filter(|a| !is_sunk(a.0) && is_sunk(a.1)).map(|a| a.2).sum()
            };
            cut.solve();
            let found = (0..len).map(|node| u32::from(cut.is_sink_side(node)) << node).sum();
            assert_eq!(Some(price(found)), (0..1 << len).map(price).min());
        }
    }
}
