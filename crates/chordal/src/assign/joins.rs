//! Settles where each variable is at the head of a block.
//!
//! A block with one predecessor takes over its registers. At a join each predecessor votes, with the
//! frequency of its edge, for the places that it has, so that shuffles fall on the cold edges. A loop
//! header also moves out of harm's way whatever the loop would otherwise move on every trip.

use alloc::vec::Vec;
use core::hint::select_unpredictable as select;
use core::ops::Range;

use super::chooser::SURE;
use super::{Given, State};
use crate::analyse::{Entry, Facts, Spot, Var};
use crate::ids::{Block, Set, Span, Table};
use crate::spill::{Seat, SeatId};
use crate::target::cells::Cells;
use crate::util::{NONE, PushIf, when};

/// The share of a move that being in a favourite register is taken to save.
const LEANING: f32 = 0.8;

/// The votes for an entry's two leading places. The first place is in `Assignment::heads`.
#[derive(Clone, Copy, Default)]
struct Ballot {
    second: Cells,
    votes: [f32; 2],
}

#[derive(Default)]
pub(super) struct Joins {
    /// For each join, once it has votes: where the ballots of its seats with wishes start.
    starts: Table<Block, u32>,
    ballots: Vec<Ballot>,
    /// What is pinned at the head of the join in hand.
    pinned: Set,
    /// Places that are in dispute, each with its score.
    bids: Vec<(f32, SeatId, Cells)>,
    homeless: Vec<(SeatId, Cells)>,
}

impl Joins {
    pub fn reset(&mut self, facts: &Facts) {
        self.starts.reset(facts.flow.blocks.len(), NONE);
        self.ballots.clear();
    }

    /// Where the ballots of a join are.
    #[inline]
    fn poll(&mut self, given: &Given, join: Block) -> Range<usize> {
        let (start, len) = (&mut self.starts[join], given.wishes.seated(join).len());
        if *start == NONE {
            *start = self.ballots.len() as u32;
            self.ballots.resize(self.ballots.len() + len, Ballot::default());
        }
        *start as usize..*start as usize + len
    }

    /// Hands the registers on to the successors, and empties them.
    pub fn leave(&mut self, given: &Given, state: &mut State) {
        let facts = given.facts;
        let State { registers, result, chooser } = state;
        let mut needs_exit = false;
        for edge in facts.flow.succs(given.block) {
            let along = &facts.flow.edges[edge];
            if facts.code.inherits(along.to) {
                let start = result.held.len();
                for (_, seat) in given.plan.seats(along.to) {
                    let cells = registers.at(seat.var);
                    result.heads[seat.entry] = cells;
                    result.held.push_if(seat.entry, cells != 0);
                }
                result.held_spans[along.to] = Span::new(start, result.held.len());
                continue;
            }
            needs_exit = true;
            if along.is_back || along.spot == Spot::Hard {
                continue;
            }
            let votes = along.price(f32::from(facts.target.costs().copy), facts.target);
            let (args, poll) = (facts.code.args(edge), self.poll(given, along.to));
            let mut agrees = true;
            for (&id, ballot) in given.wishes.seated(along.to).iter().zip(&mut self.ballots[poll]) {
                let seat = &given.plan.seats[id];
                let (source, is_carried) = seat.source(args);
                let cells = select(is_carried, registers.at(source), 0);
                agrees &= ballot.cast(&mut result.heads[seat.entry], cells, votes);
            }
            result.is_agreed[along.to] &= agrees;
        }
        chooser.leave(given);
        if !needs_exit {
            return registers.drain(|_, _| {});
        }
        let start = result.exits.len();
        registers.drain(|var, cells| {
            if cells != 0 {
                result.exits.push((var, cells))
            }
        });
        result.exit_spans[given.block] = Span::new(start, result.exits.len());
    }

    pub fn enter(&mut self, given: &Given, state: &mut State) {
        let (facts, block) = (given.facts, given.block);
        if facts.code.inherits(block) {
            for (id, seat) in given.plan.seats(block) {
                let (cells, wish) = (state.result.heads[seat.entry], given.wishes.at_head(id));
                state.registers.seat(facts.var(seat.var).bank, seat.var, cells, wish);
            }
            return;
        }
        self.bids.clear();
        self.homeless.clear();
        let arrivals = facts.flow.arrivals(block);
        let trips = facts.flow.frequency(block) / arrivals;
        let is_header = facts.flow.is_header(block);
        let unanimous = arrivals * f32::from(facts.target.costs().copy);
        self.pinned = facts.pinned_at_head(block);
        for (id, seat) in given.plan.seats(block) {
            if given.plan.is_taken(id) & !given.wishes.is_seated(id) {
                state.need(given, seat.var);
            }
        }
        for (&id, position) in given.wishes.seated(block).iter().zip(self.poll(given, block)) {
            let (seat, ballot) = (&given.plan.seats[id], self.ballots[position]);
            let first = core::mem::take(&mut state.result.heads[seat.entry]);
            if !is_header
                & (ballot.second == 0)
                & (ballot.votes[0] >= unanimous)
                & self.is_open(given, state, seat.var, first)
            {
                settle(given, state, seat.entry, Some(id), first);
            } else {
                self.homeless.push((id, first));
                self.bid(given, state, (id, first), ballot, arrivals);
            }
        }
        if self.homeless.is_empty() {
            return;
        }
        state.result.is_agreed[block] = false;
        self.bids.sort_unstable_by_key(|&(score, seat, cells)| (!score.to_bits(), !seat.0, cells));
        for &(_, id, cells) in &self.bids {
            let seat = &given.plan.seats[id];
            if state.result.heads[seat.entry] == 0 && self.is_open(given, state, seat.var, cells) {
                settle(given, state, seat.entry, Some(id), cells);
            }
        }
        self.homeless.retain(|&(id, _)| state.result.heads[given.plan.seats[id].entry] == 0);
        self.house(given, state, trips);
    }

    /// Bids for the places that a seat has votes for, `first` being the leading one.
    fn bid(
        &mut self,
        given: &Given,
        state: &State,
        (id, first): (SeatId, Cells),
        ballot: Ballot,
        arrivals: f32,
    ) {
        let (facts, var) = (given.facts, given.plan.seats[id].var);
        let wish = &given.wishes[given.wishes.at_head(id)];
        let is_crossing = wish.crossing * facts.flow.frequency(given.block) >= SURE * arrivals;
        let at_risk = wish.shun | if is_crossing { wish.clobbered } else { 0 };
        let is_called_away = wish.hint != 0 && wish.hint != first && wish.certainty >= SURE;
        if first == 0
            || facts.flow.is_header(given.block) && (first & at_risk != 0 || is_called_away)
        {
            return;
        }
        let Ballot { second, votes } = ballot;
        let favourite = state.favourites(given, var, wish).into_iter().find(|&cells| cells != 0);
        for (cells, votes) in
            [(first, votes[0]), (second, votes[1])].into_iter().filter(|c| c.0 != 0)
        {
            // A place that has to be left anyway saves the other paths nothing.
            let crossing = if cells & wish.clobbered == 0 { wish.crossing } else { 0.0 };
            let foresight = crossing.max(if favourite == Some(cells) { LEANING } else { 0.0 });
            let toll = state.chooser.toll(given, facts.var(var).bank, cells)
                * (1.0 - wish.crossing).max(0.0);
            if toll < votes {
                let saved = f32::from(facts.target.costs().copy) * arrivals * foresight;
                self.bids.push((votes - toll + saved, id, cells));
            } else if let Some(last) = self.homeless.last_mut().filter(|last| last.1 == cells) {
                last.1 = 0;
            }
        }
    }

    /// Finds registers for the seats that did not get the one they came in.
    fn house(&mut self, given: &Given, state: &mut State, trips: f32) {
        let (facts, seats) = (given.facts, &given.plan.seats);
        let wish_of = |seat| &given.wishes[given.wishes.at_head(seat)];
        self.homeless.sort_unstable_by_key(|&(seat, _)| {
            (wish_of(seat).hint == 0, !wish_of(seat).crossing.to_bits(), seat)
        });
        for (position, &(id, came_in)) in self.homeless.iter().enumerate() {
            let Seat { entry, var, .. } = seats[id];
            let (info, mut wish) = (facts.var(var), *wish_of(id));
            wish.crossing *= trips;
            // What the loop itself demands comes before what the next join has settled on.
            if facts.flow.is_header(given.block) && wish.certainty >= SURE && wish.hint != 0 {
                wish.join = Entry(NONE);
            }
            // Leave the others where they are, if there is a choice.
            let others = self.homeless[position + 1..].iter();
            let others = others.filter(|other| facts.var(seats[other.0].var).bank == info.bank);
            let own_shun = wish.shun;
            wish.shun |= others.fold(0, |all, other| all | other.1);
            let harm = |cells: Cells| {
                let is_astray = wish.certainty >= SURE && wish.hint != 0 && cells != wish.hint;
                (
                    wish.crossing >= SURE && cells & wish.clobbered != 0,
                    cells & own_shun != 0,
                    is_astray,
                )
            };
            match state.choose(given, var, info.class, self.room(given, state, var), &wish) {
                Some(best) => {
                    let stays =
                        self.is_open(given, state, var, came_in) && harm(came_in) <= harm(best);
                    settle(given, state, entry, Some(id), if stays { came_in } else { best });
                }
                None => state.need(given, var),
            }
        }
    }

    /// The cells that `var` could still take at the head of the current block.
    #[inline(always)]
    fn room(&self, given: &Given, state: &State, var: Var) -> Cells {
        let (facts, info) = (given.facts, given.facts.var(var));
        let pinned = if self.pinned == Set::EMPTY {
            0
        } else {
            facts.cells.covered(self.pinned, info.class)
        };
        facts.usable(info.class) & !pinned & !state.registers.used(info.bank)
    }

    #[inline(always)]
    fn is_open(&self, given: &Given, state: &State, var: Var, cells: Cells) -> bool {
        (cells & !self.room(given, state, var) == 0)
            & given.facts.class(given.facts.var(var).class).has(cells)
    }
}

impl Ballot {
    /// Tells whether the vote is for a register, and no earlier one for another.
    #[inline]
    fn cast(&mut self, first: &mut Cells, cells: Cells, votes: f32) -> bool {
        if (*first).min(cells).min(*first ^ cells) == 0 {
            *first |= cells;
            self.votes[0] += when(cells != 0, votes);
            return cells != 0;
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
        false
    }
}

/// Gives an entry of a join its register.
#[inline(always)]
pub(super) fn settle(
    given: &Given,
    state: &mut State,
    entry: Entry,
    seat: Option<SeatId>,
    cells: Cells,
) {
    let var = given.facts.live.entries[entry].var;
    state.result.heads[entry] = cells;
    state.result.held.push(entry);
    let (bank, wish) = (given.facts.var(var).bank, seat.map(|seat| given.wishes.at_head(seat)));
    state.chooser.note(given, bank, var, cells);
    state.registers.seat(bank, var, cells, wish.unwrap_or_default());
}
