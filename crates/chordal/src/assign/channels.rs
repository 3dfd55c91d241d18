//! Carries values over hard edges, which have no room for code.
//!
//! Blocks joined by hard edges form a *bundle*. Each entry of its successors travels in a *channel*:
//! one register or slot, fixed once for the whole bundle, that every predecessor fills before its
//! terminator. Entries share a channel when no predecessor has different values for them, so the
//! parameters of all the targets of an indirect branch are settled together.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use super::claims::{Claims, Demand};
use super::joins::settle;
use super::{Detour, Given, State};
use crate::allocation::Point;
use crate::analyse::{Arg, DEAD, Entry, Facts, Mode, Spot, Var};
use crate::draft::{Draft, Position};
use crate::error::{Fault, Problem, Site};
use crate::ids::{Block, Class, Edge, Id, Set, Span, Table};
use crate::script::Turn;
use crate::shuffle::{Loc, Occupant, Transfer};
use crate::slots::Life;
use crate::spill::Plan;
use crate::target::cells::{Bank, Cells};
use crate::util::{NONE, UnionFind};
use crate::webs::Webs;

/// How many registers may be tried for what a bundle's terminators define.
const EFFORT: u32 = 4096;

struct Channel {
    /// Its first entry.
    entry: Entry,
    class: Class,
    is_resident: bool,
    /// What a terminator defines into it is defined in a slot.
    is_in_memory: bool,
    /// A terminator that defines one of its values, and that variable.
    defined: Option<(Block, Var)>,
    /// The web that all its entries and their sources are in, if there is one.
    web: Option<Var>,
    /// Where it is, once decided. `None` is then the slot of `web`.
    place: Option<Loc>,
}

#[derive(Clone, Copy)]
struct Bundle {
    channels: Span,
    /// Its stretch of `Channels::edges`.
    edges: Span,
    is_decided: bool,
}

#[derive(Default)]
pub(super) struct Channels {
    channels: Vec<Channel>,
    of_entry: Table<Entry, u32>,
    bundles: Vec<Bundle>,
    /// For each block, the bundles at its head and at its end. Empty if there are no hard edges.
    of_block: Table<Block, [u32; 2]>,
    /// The hard edges, by bundle and then by successor.
    edges: Vec<Edge>,
    /// What each channel is filled with: by a block for all its hard edges, or by one other edge.
    sources: BTreeMap<(Filler, u32), Arg>,
    demands: Vec<Demand>,
}

type Filler = (Block, Option<Edge>);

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

impl Channels {
    #[inline]
    pub fn lead_into(&self, block: Block) -> bool {
        self.of_block.get(block.index()).is_some_and(|bundles| bundles[0] != NONE)
    }

    #[inline]
    pub fn lead_out_of(&self, block: Block) -> bool {
        self.of_block.get(block.index()).is_some_and(|bundles| bundles[1] != NONE)
    }

    pub fn build(&mut self, facts: &Facts, webs: &Webs, plan: &Plan) -> Result<(), Fault> {
        self.of_block.clear();
        let flow = facts.flow;
        if !flow.has_hard_edges {
            return Ok(());
        }
        self.channels.clear();
        self.bundles.clear();
        self.sources.clear();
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
        for bundle in edges.chunk_by(|&a, &b| roots[flow.edges[a].to] == roots[flow.edges[b].to]) {
            for along in bundle.iter().map(|&edge| &flow.edges[edge]) {
                self.of_block[along.to][0] = self.bundles.len() as u32;
                self.of_block[along.from][1] = self.bundles.len() as u32;
            }
            let first = self.channels.len();
            self.deal(facts, webs, plan, bundle)?;
            let (channels, edges) =
                (Span::new(first, self.channels.len()), Span::new(start, start + bundle.len()));
            self.bundles.push(Bundle { channels, edges, is_decided: false });
            start += bundle.len();
        }
        self.edges = edges;
        Ok(())
    }

    /// Deals the entries of a bundle's successors into channels.
    fn deal(
        &mut self,
        facts: &Facts,
        webs: &Webs,
        plan: &Plan,
        bundle: &[Edge],
    ) -> Result<(), Fault> {
        let blocks = bundle.chunk_by(|&a, &b| facts.flow.edges[a].to == facts.flow.edges[b].to);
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
            let leader = forced.find(Entry::new(position)).index();
            let agrees = |channel: u32| {
                carriers(facts, entry).all(|(by, arg)| {
                    self.sources.get(&(by, channel)).is_none_or(|o| o.var == arg.var)
                })
            };
            let suits = |&channel: &u32| {
                let other = &self.channels[channel as usize];
                other.class == class
                    && other.defined.is_none()
                    && (other.web == Some(web)
                        || other.is_resident && plan.seat_of(facts, entry).is_some())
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
            own.is_resident |= plan.seat_of(facts, entry).is_some();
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

    /// What the hard edges out of `block` carry.
    fn cargo(&self, block: Block) -> impl Iterator<Item = (&Channel, Arg)> {
        let filled = self.sources.range(((block, None), 0)..=((block, None), NONE));
        filled.map(|(&(_, channel), &arg)| (&self.channels[channel as usize], arg))
    }

    fn list_demands(&self, facts: &Facts, block: Block, demands: &mut Vec<Demand>) {
        demands.clear();
        for (channel, arg) in self.cargo(block) {
            let cells = match channel.place {
                Some(Loc::Reg(cells)) => cells,
                _ if channel.is_in_memory && facts.code.ends(block, arg.var) => 0,
                _ => continue,
            };
            demands.push(Demand { var: arg.var, class: channel.class, cells });
        }
    }

    /// Fills the channels in slots before the current block's terminator, and lists those in registers.
    pub fn depart(
        &mut self,
        given: &Given,
        state: &mut State,
        claims: &mut Claims,
        draft: &mut Draft,
    ) -> Result<&[Demand], Fault> {
        let (facts, block) = (given.facts, given.block);
        self.decide(given, state, claims, draft, self.of_block[block][1])?;
        for (channel, arg) in self.cargo(block).filter(|(_, arg)| !facts.code.ends(block, arg.var))
        {
            match channel.place {
                Some(Loc::Reg(_)) => {}
                Some(to) => {
                    let from =
                        draft.source(facts, given.webs, arg.var, state.registers.at(arg.var));
                    draft.shuffle.add(Transfer {
                        from,
                        to,
                        class: facts.var(arg.var).class,
                        view: arg.view,
                    });
                }
                None => state.need(given, arg.var),
            }
        }
        let mut demands = core::mem::take(&mut self.demands);
        self.list_demands(facts, block, &mut demands);
        self.demands = demands;
        Ok(&self.demands)
    }

    /// Settles the head of the current block from its channels.
    pub fn arrive(
        &mut self,
        given: &Given,
        state: &mut State,
        claims: &mut Claims,
        draft: &mut Draft,
    ) -> Result<(), Fault> {
        let (facts, block) = (given.facts, given.block);
        self.decide(given, state, claims, draft, self.of_block[block][0])?;
        let mut filled = Vec::new();
        for entry in facts.live.span(block).ids::<Entry>() {
            state.result.heads[entry] = 0;
            let Some(channel) = self.channels.get(self.of_entry[entry] as usize) else { continue };
            let var = facts.live.entries[entry].var;
            let is_twin = channel.defined.is_some() && filled.contains(&self.of_entry[entry]);
            filled.extend(channel.defined.map(|_| self.of_entry[entry]));
            let from = match channel.place {
                Some(Loc::Reg(cells)) if !is_twin => {
                    settle(given, state, entry, given.plan.seat_of(facts, entry), cells);
                    continue;
                }
                Some(from) => from,
                None => {
                    state.need(given, var);
                    continue;
                }
            };
            state.result.detours[entry] = match from {
                Loc::Slot(slot) if !is_twin => Detour::Slot(slot),
                _ => Detour::Twin,
            };
            if facts.var(var).remat.is_none() {
                let (to, class) =
                    (Loc::Slot(draft.slots.of(facts, given.webs, var)), facts.var(var).class);
                draft.shuffle.add(Transfer { from, to, class, view: class });
            }
        }
        let position = Position {
            point: Point::Before(facts.function.first_inst(block)),
            turn: Turn::Arrival,
            frequency: facts.flow.frequency(block),
            step: facts.code.steps(block).next().expect("a terminator"),
            pinned: [facts.pinned_at_head(block), Set::EMPTY],
        };
        let occupants = |all: &mut Vec<Occupant>| state.registers.list(facts, all);
        draft.flush(facts, &position, &occupants).map_err(|problem| (Site::Block(block), problem))
    }

    /// Fixes the places of a bundle's channels, if that has not been done.
    fn decide(
        &mut self,
        given: &Given,
        state: &State,
        claims: &mut Claims,
        draft: &mut Draft,
        index: u32,
    ) -> Result<(), Fault> {
        let (facts, bundle) = (given.facts, self.bundles[index as usize]);
        if core::mem::replace(&mut self.bundles[index as usize].is_decided, true) {
            return Ok(());
        }
        let edges = &self.edges[bundle.edges.range()];
        let mut preds: Vec<Block> = edges.iter().map(|&edge| facts.flow.edges[edge].from).collect();
        preds.sort_unstable();
        preds.dedup();
        let mut succs: Vec<Block> = edges.iter().map(|&edge| facts.flow.edges[edge].to).collect();
        succs.dedup();
        let defined: Vec<usize> =
            bundle.channels.range().filter(|&c| self.channels[c].defined.is_some()).collect();
        let witness = self.place_defined(given, state, claims, &preds, &succs, &defined)?;
        for &block in &preds {
            for (&(_, index), arg) in self.sources.range(((block, None), 0)..=((block, None), NONE))
            {
                let channel = &mut self.channels[index as usize];
                if channel.is_in_memory && channel.web.is_none() && facts.code.ends(block, arg.var)
                {
                    // No other predecessor may fill the slot while the variable is still needed.
                    let enters = |edge| self.sources.contains_key(&(filler(facts, edge), index));
                    let mut lives = facts.live.blocks_of(arg.var).iter().copied();
                    if lives.any(|block| facts.flow.succs(block).any(enters)) {
                        return Err((
                            Site::Inst(facts.function.terminator(block)),
                            Problem::Unsatisfiable,
                        ));
                    }
                    let new = || Loc::Slot(draft.slots.add(facts, channel.class, Life::Always));
                    if let Loc::Slot(slot) = *channel.place.get_or_insert_with(new) {
                        draft.slots.adopt(arg.var, slot);
                    }
                }
            }
        }
        // Terminators can usually make do with what the channels leave. If not, the channels keep
        // clear of registers that are known to be enough.
        let mut fixed: Table<Bank, Cells> = Table::default();
        fixed.reset(facts.cells.banks(), 0);
        for channel in defined.iter().map(|&index| &self.channels[index]) {
            if let Some(Loc::Reg(cells)) = channel.place {
                fixed[facts.class(channel.class).bank] |= cells;
            }
        }
        for &block in &preds {
            let step = &facts.code.steps[facts.code.terminator(block)];
            for op in facts.code.ops(step).iter().filter(|op| op.mode == Mode::Fixed) {
                fixed[op.bank] |= op.allowed;
            }
            facts.each_bar(block, step, |set| {
                fixed.ids().for_each(|bank| fixed[bank] |= facts.cells.touched(set, bank))
            });
        }
        let mut enough = fixed.clone();
        enough.ids().for_each(|bank| enough[bank] |= witness[bank]);
        self.place_passing(given, state, bundle, fixed);
        if self.try_terminators(given, state, claims, &preds).is_err() {
            self.place_passing(given, state, bundle, enough);
        }
        for channel in &mut self.channels[bundle.channels.range()] {
            if channel.place.is_none() && channel.web.is_none() {
                channel.place =
                    Some(Loc::Slot(draft.slots.add(facts, channel.class, Life::Always)));
            }
        }
        Ok(())
    }

    /// Finds registers outside `taken` for the resident channels that no terminator defines.
    fn place_passing(
        &mut self,
        given: &Given,
        state: &State,
        bundle: Bundle,
        mut taken: Table<Bank, Cells>,
    ) {
        let facts = given.facts;
        // First those that can stay where they are, then the rest.
        for is_moving in [false, true] {
            for index in bundle.channels.range() {
                let Channel { entry, class, is_resident, defined, place, .. } =
                    self.channels[index];
                if !is_resident || defined.is_some() || is_moving && place.is_some() {
                    continue;
                }
                let (members, var) = (facts.class(class), facts.live.entries[entry].var);
                let room = facts.usable(class) & !taken[members.bank];
                let source = self.sources.get(&((given.block, None), index as u32));
                let current =
                    source.map_or(state.result.heads[entry], |arg| state.registers.at(arg.var));
                let cells = if is_moving {
                    let seat = given
                        .plan
                        .seat_of(facts, entry)
                        .filter(|&seat| given.wishes.is_seated(seat));
                    let wish = seat.map(|seat| given.wishes.at_head(seat)).unwrap_or_default();
                    state.choose(given, var, class, room, &given.wishes[wish])
                } else {
                    Some(current).filter(|&cells| cells & !room == 0 && members.has(cells))
                };
                taken[members.bank] |= cells.unwrap_or(0);
                self.channels[index].place = cells.map(Loc::Reg);
            }
        }
    }

    /// Meets the claims of every terminator with the channels as they stand, and returns the cells
    /// that this takes.
    fn try_terminators(
        &self,
        given: &Given,
        state: &State,
        claims: &mut Claims,
        preds: &[Block],
    ) -> Result<Table<Bank, Cells>, Fault> {
        let facts = given.facts;
        let (mut taken, mut demands) = (Table::default(), Vec::new());
        taken.reset(facts.cells.banks(), 0);
        for &block in preds {
            self.list_demands(facts, block, &mut demands);
            let step = &facts.code.steps[facts.code.terminator(block)];
            claims.meet_somehow(given, state, block, step, &demands)?;
            claims.list.iter().for_each(|claim| taken[claim.bank] |= claim.cells);
        }
        Ok(taken)
    }

    /// Whether two channels into `block` have overlapping registers, or one has a reserved register.
    fn is_crowded(&self, facts: &Facts, block: Block) -> bool {
        let indices = || self.of_entry.as_slice()[facts.live.span(block).range()].iter().copied();
        let register = |index: u32| match self.channels.get(index as usize)? {
            &Channel { place: Some(Loc::Reg(cells)), class, .. } => Some((index, cells, class)),
            _ => None,
        };
        indices().filter_map(register).any(|(index, cells, class)| {
            let overlaps = |(other, own, like): (u32, Cells, Class)| {
                other != index
                    && cells & own != 0
                    && facts.class(class).bank == facts.class(like).bank
            };
            cells & !facts.usable(class) != 0 || indices().filter_map(register).any(overlaps)
        })
    }

    /// Finds registers for the channels that terminators define, by trying them against every
    /// terminator. Returns the cells that one way of meeting all their claims takes.
    fn place_defined(
        &mut self,
        given: &Given,
        state: &State,
        claims: &mut Claims,
        preds: &[Block],
        succs: &[Block],
        defined: &[usize],
    ) -> Result<Table<Bank, Cells>, Fault> {
        let facts = given.facts;
        // For each channel placed so far, the next member of its class to try. A slot comes last.
        let mut choices: Vec<usize> = Vec::new();
        for _ in 0..EFFORT {
            let mut outcome = self.try_terminators(given, state, claims, preds);
            if let Some(block) = succs.iter().find(|&&block| self.is_crowded(facts, block)) {
                outcome = Err((Site::Block(*block), Problem::Unsatisfiable));
            }
            match outcome {
                Ok(taken) if choices.len() == defined.len() => return Ok(taken),
                Ok(_) => choices.push(0),
                Err(fault) if choices.is_empty() => return Err(fault),
                Err(_) => {}
            }
            loop {
                let level = choices.len() - 1;
                let channel = &mut self.channels[defined[level]];
                let members = &facts.class(channel.class).members;
                channel.place = members.get(choices[level]).map(|member| Loc::Reg(member.0));
                channel.is_in_memory = choices[level] == members.len();
                choices[level] += 1;
                if channel.place.is_some() || channel.is_in_memory {
                    break;
                } else if level == 0 {
                    return Err((
                        Site::Block(facts.live.entries[channel.entry].block),
                        Problem::Unsatisfiable,
                    ));
                }
                choices.pop();
            }
        }
        Err((Site::Block(preds[0]), Problem::TooHard))
    }
}
