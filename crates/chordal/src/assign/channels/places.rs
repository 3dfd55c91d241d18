//! Decides where a junction's channels are, so that every terminator's claims can still be met.
//!
//! What terminators define has no second chance, so those channels are found by search. The others
//! take the registers that are left, or else slots.

use alloc::vec::Vec;

use super::{Channel, Channels, Junction};
use crate::analyse::{Facts, Mode, Var};
use crate::assign::claims::Claims;
use crate::assign::{Given, State};
use crate::draft::Draft;
use crate::error::{Fault, Problem, Site};
use crate::function::Kind;
use crate::ids::{Block, Class, Table};
use crate::shuffle::Loc;
use crate::slots::Life;
use crate::target::cells::{Bank, Cells};
use crate::util::NONE;

/// How many registers may be tried for what a junction's terminators define.
const EFFORT: u32 = 4096;

impl Channels {
    /// Fixes the places of a junction's channels, if that has not been done.
    pub(super) fn decide(
        &mut self,
        given: &Given,
        state: &State,
        claims: &mut Claims,
        draft: &mut Draft,
        index: u32,
    ) -> Result<(), Fault> {
        let (facts, junction) = (given.facts, self.junctions[index as usize]);
        if core::mem::replace(&mut self.junctions[index as usize].is_decided, true) {
            return Ok(());
        }
        let edges = &self.edges[junction.edges.range()];
        let mut preds: Vec<Block> = edges.iter().map(|&edge| facts.flow.edges[edge].from).collect();
        preds.sort_unstable();
        preds.dedup();
        let mut succs: Vec<Block> = edges.iter().map(|&edge| facts.flow.edges[edge].to).collect();
        succs.dedup();
        let defined: Vec<usize> =
            junction.channels.range().filter(|&c| self.channels[c].defined.is_some()).collect();
        let witness = self.place_defined(given, state, claims, &preds, &succs, &defined)?;
        preds.iter().for_each(|&block| self.lend_slots(facts, block, draft));
        // Terminators can usually make do with what the channels leave. If not, the channels keep
        // clear of registers that are known to be enough.
        let fixed = self.fixed_cells(facts, &preds, &defined);
        let mut enough = fixed.clone();
        enough.ids().for_each(|bank| enough[bank] |= witness[bank]);
        self.place_passing(given, state, junction, fixed);
        if self.try_terminators(given, state, claims, &preds).is_err() {
            self.place_passing(given, state, junction, enough);
        }
        for channel in &mut self.channels[junction.channels.range()] {
            if channel.place.is_none() && channel.web.is_none() {
                channel.place =
                    Some(Loc::Slot(draft.slots.add(facts, channel.class, Life::Always)));
            }
        }
        Ok(())
    }

    /// Gives what the terminator of `block` must define in memory the slot of its channel.
    fn lend_slots(&mut self, facts: &Facts, block: Block, draft: &mut Draft) {
        for (&(_, index), arg) in self.sources.range(((block, None), 0)..=((block, None), NONE)) {
            let channel = &self.channels[index as usize];
            if !channel.is_in_memory || channel.web.is_some() || !facts.code.ends(block, arg.var) {
                continue;
            }
            if self.is_disturbed(facts, arg.var, index) {
                self.lodgers.push(arg.var);
            }
            let channel = &mut self.channels[index as usize];
            let new = || Loc::Slot(draft.slots.add(facts, channel.class, Life::Always));
            if let Loc::Slot(slot) = *channel.place.get_or_insert_with(new) {
                draft.slots.adopt(arg.var, slot);
            }
        }
    }

    /// Whether a channel may be filled with something else while `var` is still needed.
    fn is_disturbed(&self, facts: &Facts, var: Var, channel: u32) -> bool {
        let fills = |by| self.sources.get(&(by, channel)).is_some_and(|arg| arg.var != var);
        let returns_twice = |inst| facts.function.instruction(inst).kind == Kind::CallTwice;
        let mut lives = facts.live.blocks_of(var);
        lives.any(|block| {
            let mut edges = facts.flow.preds(block).iter();
            fills((block, None))
                || edges.any(|&edge| fills((facts.flow.edges[edge].from, Some(edge))))
                || facts.code.returns_twice && facts.function.insts(block).any(returns_twice)
        })
    }

    /// The cells that the `defined` channels have, and that the terminators of `preds` name.
    fn fixed_cells(&self, facts: &Facts, preds: &[Block], defined: &[usize]) -> Table<Bank, Cells> {
        let mut fixed: Table<Bank, Cells> = Table::default();
        fixed.reset(facts.cells.banks(), 0);
        for channel in defined.iter().map(|&index| &self.channels[index]) {
            if let Some(Loc::Reg(cells)) = channel.place {
                fixed[facts.class(channel.class).bank] |= cells;
            }
        }
        for &block in preds {
            let step = &facts.code.steps[facts.code.terminator(block)];
            for op in facts.code.ops(step).iter().filter(|op| op.mode == Mode::Fixed) {
                fixed[op.bank] |= op.allowed;
            }
            facts.each_bar(block, step, |set| {
                fixed.ids().for_each(|bank| fixed[bank] |= facts.cells.touched(set, bank))
            });
        }
        fixed
    }

    /// Finds registers outside `taken` for the resident channels that no terminator defines.
    fn place_passing(
        &mut self,
        given: &Given,
        state: &State,
        junction: Junction,
        mut taken: Table<Bank, Cells>,
    ) {
        let facts = given.facts;
        // First those that can stay where they are, then the rest.
        for is_moving in [false, true] {
            for index in junction.channels.range() {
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
