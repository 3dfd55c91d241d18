//! Settles where each variable is at the head of a block.
//!
//! A block with one predecessor takes over its registers. At a join each predecessor votes, with the
//! frequency of its edge, for the places that it has, so that shuffles fall on the cold edges. A loop
//! header also moves out of harm's way whatever the loop would otherwise move on every trip.

use alloc::vec::Vec;

use super::chooser::SURE;
use super::{Given, State, inherits};
use crate::analyse::{DEAD, Entry, Facts, Spot};
use crate::ids::{Span, Table};
use crate::target::cells::Cells;

/// The votes for an entry's two leading places. The first place is in `Assignment::heads`.
#[derive(Clone, Copy, Default)]
struct Ballot {
    second: Cells,
    votes: [f32; 2],
}

#[derive(Default)]
pub(super) struct Joins {
    ballots: Table<Entry, Ballot>,
    /// Places that are in dispute, each with its score.
    bids: Vec<(f32, Entry, Cells)>,
    homeless: Vec<(Entry, Cells)>,
}

impl Joins {
    pub fn reset(&mut self, facts: &Facts) {
        self.ballots.reset(facts.live.entries.len(), Ballot::default());
    }

    /// Hands the registers on to the successors, and empties them.
    pub fn leave(&mut self, given: &Given, state: &mut State) {
        let facts = given.facts;
        let State { registers, result, .. } = state;
        let mut needs_exit = false;
        for edge in facts.flow.succs(given.block) {
            let along = &facts.flow.edges[edge];
            if inherits(facts, along.to) {
                facts.each_carried(edge, |entry, var| result.heads[entry] = registers.at(var));
                continue;
            }
            needs_exit = true;
            if along.is_back || along.spot == Spot::Hard {
                continue;
            }
            let votes = along.price(2.0, facts.target);
            facts.each_carried(edge, |entry, var| {
                let cells = registers.at(var);
                if cells != 0 && given.plan.resident[entry] {
                    self.ballots[entry].cast(&mut result.heads[entry], cells, votes);
                }
            });
        }
        let start = result.exits.len();
        registers.drain(|var, cells| {
            if needs_exit {
                result.exits.push((var, cells));
            }
        });
        result.exit_spans[given.block] = Span::new(start, result.exits.len());
    }

    pub fn enter(&mut self, given: &Given, state: &mut State) {
        let (facts, block) = (given.facts, given.block);
        if inherits(facts, block) {
            return facts.live.span(block).ids().for_each(|entry| inherit(given, state, entry));
        }
        self.bids.clear();
        self.homeless.clear();
        let is_header = facts.flow.is_header(block);
        let forward =
            facts.flow.preds(block).iter().map(|&e| &facts.flow.edges[e]).filter(|e| !e.is_back);
        let arrivals: f32 = forward.map(|edge| edge.frequency).sum();
        let trips = facts.flow.frequency(block) / arrivals;
        for entry in facts.live.span(block).ids::<Entry>() {
            let info = &facts.live.entries[entry];
            let first = core::mem::take(&mut state.result.heads[entry]);
            if !given.plan.resident[entry] {
                if info.first != DEAD {
                    state.need(given, info.var);
                }
                continue;
            }
            let wish = &given.wishes[given.wishes.at_head(entry)];
            self.homeless.push((entry, first));
            let at_risk = if wish.crossing * trips >= SURE { wish.clobbered } else { 0 };
            if is_header && first & (at_risk | wish.shun) != 0 {
                continue;
            }
            let Ballot { second, votes } = self.ballots[entry];
            let favourites = state.favourites(given, info.var, wish);
            for (cells, votes) in
                [(first, votes[0]), (second, votes[1])].into_iter().filter(|c| c.0 != 0)
            {
                // A place that has to be left anyway saves the other paths nothing.
                let is_favourite = favourites.iter().find(|&&cells| cells != 0) == Some(&cells);
                let crossing = if cells & wish.clobbered == 0 { wish.crossing } else { 0.0 };
                let foresight = crossing.max(if is_favourite { 0.8 } else { 0.0 });
                self.bids.push((votes + 2.0 * arrivals * foresight, entry, cells));
            }
        }
        self.bids
            .sort_unstable_by_key(|&(score, entry, cells)| (!score.to_bits(), !entry.0, cells));
        for &(_, entry, cells) in &self.bids {
            let class = facts.var(facts.live.entries[entry].var).class;
            let is_open = cells & !room(given, state, entry) == 0 && facts.class(class).has(cells);
            if is_open && state.result.heads[entry] == 0 {
                settle(given, state, entry, cells);
            }
        }
        self.homeless.retain(|&(entry, _)| state.result.heads[entry] == 0);
        self.house(given, state, trips);
    }

    /// Finds registers for the entries that did not get the one they came in.
    fn house(&mut self, given: &Given, state: &mut State, trips: f32) {
        let facts = given.facts;
        let wish_of = |entry| &given.wishes[given.wishes.at_head(entry)];
        self.homeless
            .sort_unstable_by_key(|&(entry, _)| (!wish_of(entry).crossing.to_bits(), entry));
        for (position, &(entry, came_in)) in self.homeless.iter().enumerate() {
            let var = facts.live.entries[entry].var;
            let info = facts.var(var);
            let mut wish = *wish_of(entry);
            wish.crossing *= trips;
            let room = room(given, state, entry);
            // Leave the others where they are, if there is a choice.
            let others = self.homeless[position + 1..].iter().take(64);
            let others =
                others.filter(|other| facts.var(facts.live.entries[other.0].var).bank == info.bank);
            let own_shun = wish.shun;
            wish.shun |= others.fold(0, |all, other| all | other.1);
            let harm = |cells: Cells| {
                (wish.crossing >= SURE && cells & wish.clobbered != 0, cells & own_shun != 0)
            };
            let can_stay =
                came_in != 0 && came_in & !room == 0 && facts.class(info.class).has(came_in);
            match state.choose(given, var, info.class, room, &wish) {
                Some(best) if can_stay && harm(came_in) <= harm(best) => {
                    settle(given, state, entry, came_in)
                }
                Some(best) => settle(given, state, entry, best),
                None => state.need(given, var),
            }
        }
    }
}

impl Ballot {
    #[inline]
    fn cast(&mut self, first: &mut Cells, cells: Cells, votes: f32) {
        if *first == 0 || *first == cells {
            *first = cells;
            self.votes[0] += votes;
            return;
        }
        if self.second == cells {
            self.votes[1] += votes;
        } else if votes > self.votes[1] {
            (self.second, self.votes[1]) = (cells, votes);
        }
        if self.votes[1] > self.votes[0] {
            core::mem::swap(first, &mut self.second);
            self.votes.swap(0, 1);
        }
    }
}

/// The cells that an entry of the current block could still take.
#[inline]
fn room(given: &Given, state: &State, entry: Entry) -> Cells {
    let facts = given.facts;
    let info = facts.var(facts.live.entries[entry].var);
    let pinned = facts.cells.covered(facts.pinned_at_head(given.block), info.class);
    facts.usable(info.class) & !pinned & !state.registers.used(info.bank)
}

#[inline]
pub(super) fn settle(given: &Given, state: &mut State, entry: Entry, cells: Cells) {
    let var = given.facts.live.entries[entry].var;
    state.result.heads[entry] = cells;
    state.chooser.note(given, given.facts.var(var).bank, var, cells);
    inherit(given, state, entry);
}

/// Puts an entry's variable where `heads` says it is.
#[inline]
fn inherit(given: &Given, state: &mut State, entry: Entry) {
    let cells = state.result.heads[entry];
    if cells == 0 {
        return;
    }
    let var = given.facts.live.entries[entry].var;
    let bank = given.facts.var(var).bank;
    state.registers.put(bank, var, cells);
    state.registers.wish[var] = given.wishes.at_head(entry);
    if !given.plan.resident[entry] {
        state.registers.keep(bank, var, false);
    }
}
