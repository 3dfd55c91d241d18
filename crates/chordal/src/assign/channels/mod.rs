//! Carries values over hard edges, which have no room for code.
//!
//! Blocks joined by hard edges form a *junction*. Each entry of its successors travels in a *channel*:
//! one register or slot, fixed once for the whole junction, that every predecessor fills before its
//! terminator. Entries share a channel when no predecessor has different values for them, so the
//! parameters of all the targets of an indirect branch are settled together.
//!
//! [`deal`] makes the channels before assignment starts, and [`places`] decides where a junction's are
//! when assignment first reaches it. This module fills and empties them.

mod deal;
mod places;

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use super::claims::{Claims, Demand};
use super::joins::settle;
use super::{Detour, Given, State};
use crate::allocation::{LiveIn, Point};
use crate::analyse::{Arg, Entry, Facts, Spot, Var};
use crate::draft::{Draft, Position};
use crate::error::{Fault, Site};
use crate::ids::{Block, Class, Edge, Id, Set, Span, Table};
use crate::script::Turn;
use crate::shuffle::{Loc, Occupant, Transfer};
use crate::slots::Life;
use crate::util::NONE;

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
struct Junction {
    channels: Span,
    /// Its stretch of `Channels::edges`.
    edges: Span,
    is_decided: bool,
}

#[derive(Default)]
pub(super) struct Channels {
    channels: Vec<Channel>,
    of_entry: Table<Entry, u32>,
    junctions: Vec<Junction>,
    /// For each block, the junctions at its head and at its end. Empty if there are no hard edges.
    of_block: Table<Block, [u32; 2]>,
    /// The hard edges, by junction and then by successor.
    edges: Vec<Edge>,
    /// What each channel is filled with: by a block for all its hard edges, or by one other edge.
    sources: BTreeMap<(Filler, u32), Arg>,
    /// Variables that are defined in a channel's slot and cannot stay there.
    lodgers: Vec<Var>,
    demands: Vec<Demand>,
}

/// A block, with the edge if that is not hard.
type Filler = (Block, Option<Edge>);

impl Channels {
    #[inline]
    pub fn lead_into(&self, block: Block) -> bool {
        self.of_block.get(block.index()).is_some_and(|junctions| junctions[0] != NONE)
    }

    #[inline]
    pub fn lead_out_of(&self, block: Block) -> bool {
        self.of_block.get(block.index()).is_some_and(|junctions| junctions[1] != NONE)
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

    /// Gives the lodgers that the current block's terminator has defined slots of their own, and
    /// copies them there on its edges. Over a hard edge that is left to [`arrive`](Self::arrive).
    pub fn rehouse(&self, given: &Given, state: &State, draft: &mut Draft) -> Result<(), Fault> {
        let facts = given.facts;
        for &var in self.lodgers.iter().filter(|&&var| facts.var(var).block == given.block) {
            let class = facts.var(var).class;
            let from = Loc::Slot(draft.slots.of(facts, given.webs, var));
            let home = draft.slots.add(facts, class, Life::Always);
            draft.slots.adopt(var, home);
            for edge in facts.flow.succs(given.block) {
                let transfer = Transfer { from, to: Loc::Slot(home), class, view: class };
                copy_on(given, state, edge, var, transfer, draft)?;
            }
        }
        Ok(())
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
            let twin = filled.iter().copied().find(|&it| self.of_entry[it] == self.of_entry[entry]);
            filled.extend(channel.defined.map(|_| entry));
            let from = match channel.place {
                Some(Loc::Reg(cells)) if twin.is_none() => {
                    settle(given, state, entry, given.plan.seat_of(facts, entry), cells);
                    continue;
                }
                Some(from) => from,
                None => {
                    state.need(given, var);
                    continue;
                }
            };
            state.result.detours[entry] = match (twin, from) {
                (None, Loc::Slot(slot)) => Detour::Slot(slot),
                _ => Detour::Twin(twin.expect("a register of its own was settled")),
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
}

/// Puts `transfer` ahead of all other code on `edge`, if that takes code and carries `var`.
fn copy_on(
    given: &Given,
    state: &State,
    edge: Edge,
    var: Var,
    transfer: Transfer,
    draft: &mut Draft,
) -> Result<(), Fault> {
    let (facts, along) = (given.facts, &given.facts.flow.edges[edge]);
    let carried = facts.live.span(along.to).ids().map(|entry| facts.source(edge, entry).var);
    let point = match along.spot {
        _ if !carried.clone().any(|other| other == var) => return Ok(()),
        Spot::Hard => return Ok(()),
        Spot::Head => Point::Before(facts.function.first_inst(along.to)),
        Spot::Tail | Spot::Split => Point::Edge(edge),
    };
    let held = carried
        .map(|var| Occupant { cells: state.registers.at(var), class: facts.var(var).class })
        .filter(|occupant| occupant.cells != 0);
    if facts.options.live_ins {
        let regs = held.clone().map(|occupant| facts.class(occupant.class).reg(occupant.cells));
        draft.allocation.live_ins.extend(regs.map(|reg| LiveIn { at: point, reg }));
    }
    let position = Position {
        point,
        turn: Turn::Arrival,
        frequency: along.frequency,
        step: facts.code.terminator(given.block),
        pinned: [facts.pinned_at_head(along.to), Set::EMPTY],
    };
    draft.shuffle.add(transfer);
    let occupants = |all: &mut Vec<Occupant>| all.extend(held.clone());
    draft.flush(facts, &position, &occupants).map_err(|problem| (Site::Edge(edge), problem))
}
