//! Groups hard edges into junctions, and deals the entries of each junction's successors into channels.
//!
//! Afterwards each entry that is read has a channel, and no block or edge has two values for one.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use super::{Channel, Channels, Filler, Junction};
use crate::analyse::{Arg, DEAD, Entry, Facts, Spot};
use crate::error::{Fault, Problem, Site};
use crate::ids::{Block, Edge, Id, Span, Table};
use crate::spill::Plan;
use crate::util::{NONE, UnionFind};
use crate::webs::Webs;

impl Channels {
    pub fn build(&mut self, facts: &Facts, webs: &Webs, plan: &Plan) -> Result<(), Fault> {
        self.of_block.clear();
        let flow = facts.flow;
        if !flow.has_hard_edges {
            return Ok(());
        }
        self.channels.clear();
        self.junctions.clear();
        self.sources.clear();
        self.lodgers.clear();
        self.of_block.reset(flow.blocks.len(), [NONE; 2]);
        self.of_entry.reset(facts.live.entries.len(), NONE);
        let mut edges: Vec<Edge> =
            flow.edges.ids().filter(|&e| flow.edges[e].spot == Spot::Hard).collect();
        // Successors are joined if they have a predecessor in common.
        let mut joined = UnionFind::default();
        joined.reset(flow.blocks.len());
        for pair in
            edges.windows(2).filter(|pair| flow.edges[pair[0]].from == flow.edges[pair[1]].from)
        {
            joined.union(flow.edges[pair[0]].to, flow.edges[pair[1]].to);
        }
        let mut roots: Table<Block, Block> = Table::default();
        roots.extend(flow.blocks.ids().map(|block| joined.find(block)));
        edges.sort_unstable_by_key(|&edge| (roots[flow.edges[edge].to], flow.edges[edge].to, edge));
        let mut start = 0;
        for junction in edges.chunk_by(|&a, &b| roots[flow.edges[a].to] == roots[flow.edges[b].to])
        {
            for along in junction.iter().map(|&edge| &flow.edges[edge]) {
                self.of_block[along.to][0] = self.junctions.len() as u32;
                self.of_block[along.from][1] = self.junctions.len() as u32;
            }
            let first = self.channels.len();
            self.deal(facts, webs, plan, junction)?;
            let (channels, edges) =
                (Span::new(first, self.channels.len()), Span::new(start, start + junction.len()));
            self.junctions.push(Junction { channels, edges, is_decided: false });
            start += junction.len();
        }
        self.edges = edges;
        Ok(())
    }

    /// Deals the entries of a junction's successors into channels.
    fn deal(
        &mut self,
        facts: &Facts,
        webs: &Webs,
        plan: &Plan,
        junction: &[Edge],
    ) -> Result<(), Fault> {
        let blocks = junction.chunk_by(|&a, &b| facts.flow.edges[a].to == facts.flow.edges[b].to);
        let entries =
            blocks.flat_map(|edges| facts.live.span(facts.flow.edges[edges[0]].to).ids::<Entry>());
        let mut entries: Vec<Entry> =
            entries.filter(|&entry| facts.live.entries[entry].first != DEAD).collect();
        // Live-ins go first, since they can keep to their own slots.
        entries.sort_by_key(|&e| {
            facts.var(facts.live.entries[e].var).block == facts.live.entries[e].block
        });
        let defs = |entry| {
            carriers(facts, entry)
                .filter(|((from, soft), arg)| soft.is_none() && facts.code.ends(*from, arg.var))
        };

        // A terminator defines a value in one place only, so all who receive it share a channel.
        let mut forced = UnionFind::<Entry>::default();
        forced.reset(entries.len());
        let mut receivers = BTreeMap::new();
        for (position, &entry) in entries.iter().enumerate() {
            for (_, arg) in defs(entry) {
                forced.union(
                    Entry::new(position),
                    *receivers.entry(arg.var).or_insert(Entry::new(position)),
                );
            }
        }
        let mut by_source = BTreeMap::new();
        let mut visits = BTreeSet::new();
        for (position, &entry) in entries.iter().enumerate() {
            let info = &facts.live.entries[entry];
            let (class, web) = (facts.var(info.var).class, webs.of(info.var));
            let defined = defs(entry).map(|((from, _), arg)| (from, arg.var)).next();
            let is_resident = plan.seat_of(facts, entry).is_some();
            let leader = forced.find(Entry::new(position)).index();
            let agrees = |channel: u32| {
                carriers(facts, entry).all(|(by, arg)| {
                    self.sources.get(&(by, channel)).is_none_or(|o| o.var == arg.var)
                })
            };
            // A channel that finds no register takes a slot, which a second return must find intact.
            let may_mix = is_resident && !facts.code.returns_twice;
            let suits = |&channel: &u32| {
                let other = &self.channels[channel as usize];
                other.class == class
                    && other.defined.is_none()
                    && (other.web == Some(web) || other.is_resident && may_mix)
                    && !visits.contains(&(channel, info.block))
                    && agrees(channel)
            };
            let channel = if leader != position {
                Some(self.of_entry[entries[leader]])
                    .filter(|&channel| agrees(channel))
                    .ok_or((Site::Block(info.block), Problem::Unsatisfiable))?
            } else {
                let mut known =
                    carriers(facts, entry).filter_map(|(_, arg)| by_source.get(&arg.var).copied());
                known.next().filter(|_| defined.is_none()).filter(suits).unwrap_or_else(|| {
                    self.channels.push(Channel {
                        entry,
                        class,
                        is_resident: false,
                        is_in_memory: false,
                        defined,
                        web: Some(web),
                        place: None,
                    });
                    self.channels.len() as u32 - 1
                })
            };
            self.of_entry[entry] = channel;
            visits.insert((channel, info.block));
            let own = &mut self.channels[channel as usize];
            own.is_resident |= is_resident;
            own.web = own.web.filter(|&own| own == web);
            if facts.class(class).is_within(own.class) {
                own.class = class;
            }
            for (by, arg) in carriers(facts, entry) {
                own.web = own.web.filter(|&own| own == webs.of(arg.var));
                by_source.entry(arg.var).or_insert(channel);
                // Two edges from one block to one successor may disagree among themselves.
                if self.sources.insert((by, channel), arg).is_some_and(|other| other.var != arg.var)
                {
                    return Err((Site::Block(info.block), Problem::Unsatisfiable));
                }
            }
        }
        Ok(())
    }
}

fn filler(facts: &Facts, edge: Edge) -> Filler {
    let along = &facts.flow.edges[edge];
    (along.from, Some(edge).filter(|_| along.spot != Spot::Hard))
}

/// The edges into an entry, each with what it carries, unless that is undefined.
fn carriers(facts: &Facts, entry: Entry) -> impl Iterator<Item = (Filler, Arg)> + Clone {
    let preds = facts.flow.preds(facts.live.entries[entry].block).iter();
    let all = preds.map(move |&edge| (filler(facts, edge), facts.source(edge, entry)));
    all.filter(|(_, arg)| !facts.var(arg.var).is_undefined)
}
