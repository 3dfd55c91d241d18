//! A directed graph over procedures, and its strongly connected components.

use alloc::vec;
use alloc::vec::Vec;

use crate::util::NONE;

/// Nodes are numbered from 0, and each edge carries a `T`.
pub(crate) struct Graph<T = ()> {
    starts: Vec<u32>,
    edges: Vec<(u32, T)>,
}

/// The strongly connected components of a graph.
pub(crate) struct Components {
    /// All nodes, a component at a time, each after those that it leads to. Within a component they are
    /// in the postorder of a search, so only the edges that close a cycle lead to a later node.
    pub order: Vec<u32>,
    /// Each node's component. Numbers rise along `order`.
    pub numbers: Vec<u32>,
}

impl<T> Graph<T> {
    /// The edges out of a node keep their order.
    pub fn new(nodes: usize, edges: impl Iterator<Item = (u32, u32, T)>) -> Self {
        let mut edges: Vec<_> = edges.collect();
        edges.sort_by_key(|edge| edge.0);
        let mut starts = vec![0; nodes + 1];
        edges.iter().for_each(|edge| starts[edge.0 as usize + 1] += 1);
        (0..nodes).for_each(|node| starts[node + 1] += starts[node]);
        Self { starts, edges: edges.into_iter().map(|(_, to, label)| (to, label)).collect() }
    }

    pub fn edges(&self, node: u32) -> &[(u32, T)] {
        &self.edges[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    /// Tarjan's algorithm, with a stack of its own since a chain of calls can be of any depth.
    pub fn components(&self) -> Components {
        let nodes = self.starts.len() - 1;
        let mut result = Components { order: Vec::new(), numbers: vec![NONE; nodes] };
        // The least preorder number that each node is known to reach; 0 until it is visited.
        let mut low = vec![0; nodes];
        let (mut path, mut finished) = (Vec::new(), Vec::new());
        let mut visited = 0;
        for root in 0..nodes as u32 {
            let mut next = Some(root).filter(|_| low[root as usize] == 0);
            loop {
                if let Some(node) = next.take() {
                    visited += 1;
                    low[node as usize] = visited;
                    path.push((node, visited, finished.len(), self.edges(node)));
                }
                let Some((node, own, first, rest)) = path.last_mut() else { break };
                if let Some(&(to, _)) = rest.first() {
                    if low[to as usize] == 0 {
                        next = Some(to);
                        continue;
                    }
                    if result.numbers[to as usize] == NONE {
                        low[*node as usize] = low[*node as usize].min(low[to as usize]);
                    }
                    *rest = &rest[1..];
                    continue;
                }
                finished.push(*node);
                if low[*node as usize] == *own {
                    let number = result.order.len() as u32;
                    finished[*first..].iter().for_each(|&it| result.numbers[it as usize] = number);
                    result.order.extend(finished.drain(*first..));
                }
                path.pop();
            }
        }
        result
    }

    /// Whether each node is on a cycle.
    pub fn cyclic(&self) -> Vec<bool> {
        let numbers = self.components().numbers;
        let stays = |node: usize| {
            self.edges(node as u32).iter().any(|edge| numbers[edge.0 as usize] == numbers[node])
        };
        (0..numbers.len()).map(stays).collect()
    }

    /// Marks all that can be reached from the nodes that are marked.
    pub fn spread(&self, marks: &mut [bool]) {
        let mut pending: Vec<u32> = (0..).zip(&*marks).filter(|it| *it.1).map(|it| it.0).collect();
        while let Some(node) = pending.pop() {
            for &(to, _) in self.edges(node) {
                if !core::mem::replace(&mut marks[to as usize], true) {
                    pending.push(to);
                }
            }
        }
    }
}

impl Components {
    /// The nodes of each component, in order.
    pub fn each(&self) -> impl DoubleEndedIterator<Item = &[u32]> {
        self.order.chunk_by(|&a, &b| self.numbers[a as usize] == self.numbers[b as usize])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn graph(nodes: usize, edges: &[(u32, u32)]) -> Graph {
        Graph::new(nodes, edges.iter().map(|&(from, to)| (from, to, ())))
    }

    #[test]
    fn components_come_after_those_that_they_lead_to() {
        let graph = graph(6, &[(0, 1), (1, 2), (2, 3), (3, 1), (2, 4), (4, 4), (5, 3)]);
        let components = graph.components();
        assert!(components.each().eq([&[4][..], &[3, 2, 1], &[0], &[5]]));
        assert_eq!(graph.cyclic(), [false, true, true, true, true, false]);
    }

    #[test]
    fn a_deep_chain_needs_no_deep_stack() {
        let edges: Vec<_> = (0..1_000_000).map(|node| (node, node + 1)).collect();
        assert!(graph(1_000_001, &edges).components().order.into_iter().eq((0..=1_000_000).rev()));
    }
}
