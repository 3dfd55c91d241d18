//! Finds a cheap choice: first by the estimate, and then by allocating with its likeliest rivals.
//!
//! A rival gives one unknown another register. Either those in its way choose again, or all that are
//! linked to it trade the two registers along with it (a Kempe chain). The hottest unknowns get their
//! turns first. When no rival is left, the search goes on from the cheapest choice that it has passed over.
//! The number of trials is bounded, so that time stays linear in the code's size.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec;
use alloc::vec::Vec;

use super::estimate::Estimate;
use super::puzzle::{Choice, Puzzle, Unknown};
use super::subject::Subject;
use crate::Allocator;
use crate::analyse::Spot;
use crate::error::{Error, Problem};
use crate::function::Function;
use crate::target::cells::Cells;

/// Trials may allocate this many instructions in all,
const WORK: usize = 20_000;
/// or the subjects this many times over, if that is more;
const PASSES: usize = 8;
/// and there are at most this many.
const TRIALS: usize = 400;
/// Up to this many instructions, no rival is thought too unlikely to be tried.
const SMALL: usize = 100;
/// An unknown gets no trials if a move at each of its operands is less than this part of the added cost.
const NEGLIGIBLE: f64 = 0.02;
/// How many dead ends the search for one rival may meet.
const DEAD_ENDS: usize = 16;
/// How many choices may be tried before one can be allocated.
const ATTEMPTS: usize = 1024;

/// The unknowns that get other registers.
type Change = Vec<(Unknown, Cells)>;

pub(super) struct Trials<'a> {
    allocator: &'a mut Allocator,
    subjects: &'a [Subject<'a>],
    estimate: &'a Estimate,
    /// The subjects, with their operands fixed.
    copies: Vec<Function>,
    /// The cost of a subject by the registers of its bound operands.
    known: BTreeMap<(usize, Vec<Cells>), Result<f64, Error>>,
    /// How many instructions have been allocated.
    work: usize,
}

impl<'a> Trials<'a> {
    pub fn new(
        allocator: &'a mut Allocator,
        subjects: &'a [Subject<'a>],
        estimate: &'a Estimate,
    ) -> Self {
        let copies = subjects.iter().map(|subject| subject.preview.function.clone()).collect();
        Self { allocator, subjects, estimate, copies, known: BTreeMap::new(), work: 0 }
    }

    /// The choice that the estimate likes best, of those with which the subjects can be allocated.
    pub fn first(&mut self, puzzle: &mut Puzzle) -> Result<Choice, Error> {
        let estimate = self.estimate;
        let price = |choice: &Choice, unknown, cells| estimate.price(choice, unknown, cells);
        let mut choice = puzzle.solve(price).map_err(|problem| puzzle.explain(problem))?;
        for unknown in by_heat(puzzle).repeat(2) {
            if let Some((..0.0, change)) = self.rivals(puzzle, &mut choice, unknown).first() {
                apply(&mut choice, change);
            }
        }
        loop {
            let mut costs =
                (0..self.subjects.len()).map(|at| (at, self.cost_of(puzzle, &choice, at)));
            let Some((at, Err(error))) = costs.find(|cost| cost.1.is_err()) else {
                return Ok(choice);
            };
            let suspects = self.suspects(puzzle, &self.subjects[at]);
            if suspects.is_empty() {
                return Err(error);
            }
            if puzzle.banned.len() == ATTEMPTS {
                return Err(Error { problem: Problem::TooHard, ..error });
            }
            puzzle
                .banned
                .push(suspects.iter().map(|&unknown| (unknown, choice[unknown])).collect());
            choice = puzzle.solve(price).map_err(|_| error)?;
        }
    }

    /// The unknowns whose values cannot always be moved to or from their registers: those that cannot be
    /// copied at all, and those of a terminator that no code can follow.
    fn suspects(&self, puzzle: &Puzzle, subject: &Subject) -> BTreeSet<Unknown> {
        let (facts, mut suspects) = (subject.facts(self.allocator.options), BTreeSet::new());
        for member in &subject.members {
            let is_hard = |edge| facts.flow.edges[edge].spot == Spot::Hard;
            let is_last = member.step == facts.code.terminator(member.block)
                && facts.flow.succs(member.block).any(is_hard);
            let stuck = member.bindings.iter().filter(|binding| {
                let claim = &member.claims[binding.claim];
                is_last && claim.late || facts.target.class(claim.class).uncopyable
            });
            suspects.extend(stuck.map(|binding| puzzle.of(binding.variable)));
        }
        suspects
    }

    /// Improves a choice that can be allocated.
    pub fn improve(&mut self, puzzle: &mut Puzzle, choice: Choice) -> Choice {
        let size: usize = self.copies.iter().map(|copy| copy.all_insts().len()).sum();
        let budget = WORK.max(PASSES * size);
        let free: f64 =
            self.subjects.iter().map(|it| it.free_cost * f64::from(it.written.weight)).sum();
        let copy =
            self.subjects.first().map_or(0.0, |it| it.preview.target.costs().copy.max(1).into());
        let (order, is_small) = (by_heat(puzzle), size <= SMALL);
        let mut tried = BTreeSet::from([choice.to_vec()]);
        let mut best = (self.cost(puzzle, &choice), choice);
        // The choices to go on from once the one in hand has no rival left, the cheapest first.
        let mut reserve = BTreeMap::new();
        let (mut current, mut idle) = (best.clone(), 0);
        for &unknown in order.iter().cycle() {
            if self.work > budget || tried.len() > TRIALS || best.0 <= free && !is_small {
                break;
            }
            if idle == order.len() {
                let Some((_, next)) = reserve.pop_first() else { break };
                (current, idle) = (next, 0);
            }
            idle += 1;
            let heat = f64::from(puzzle.unknowns[unknown].heat);
            if heat * copy < NEGLIGIBLE * (best.0 - free) && !is_small {
                continue;
            }
            let rivals = self.rivals(puzzle, &mut current.1, unknown).into_iter();
            let mut rivals = rivals.map(|(_, change)| {
                let mut rival = current.1.clone();
                apply(&mut rival, &change);
                rival
            });
            if let Some(rival) = rivals.find(|rival| tried.insert(rival.to_vec())) {
                let mut rival = (self.cost(puzzle, &rival), rival);
                if rival.0 < best.0 {
                    best = rival.clone();
                }
                if rival.0 < current.0 {
                    core::mem::swap(&mut current, &mut rival);
                }
                reserve.insert((rival.0.to_bits(), tried.len()), rival);
                idle = 0;
            }
        }
        best.1
    }

    /// The changes that give `unknown` another register, each with its estimate, the best first.
    fn rivals(
        &self,
        puzzle: &mut Puzzle,
        choice: &mut Choice,
        unknown: Unknown,
    ) -> Vec<(f32, Change)> {
        let (old, bank) = (choice[unknown], puzzle.unknowns[unknown].bank);
        let mut rivals = Vec::new();
        for new in puzzle.unknowns[unknown].options.clone().into_iter().filter(|&new| new != old) {
            let is_in_way =
                |&it: &Unknown| choice[it] & new != 0 && puzzle.unknowns[it].bank == bank;
            let in_way: BTreeSet<Unknown> = puzzle.mates(unknown).filter(is_in_way).collect();
            let displacing = [(unknown, new)].into_iter().chain(in_way.iter().map(|&it| (it, 0)));
            let chain = self.chain(puzzle, choice, unknown, [old, new]);
            let mut plans = vec![displacing.collect()];
            plans.extend((chain.len() > 1).then_some(chain));
            rivals.extend(plans.iter().filter_map(|plan| self.carry_out(puzzle, choice, plan)));
        }
        rivals.sort_by(|a: &(f32, Change), b| a.0.total_cmp(&b.0));
        rivals
    }

    /// The unknowns that are linked to `start` through two registers, each with the other of the two.
    fn chain(&self, puzzle: &Puzzle, choice: &Choice, start: Unknown, pair: [Cells; 2]) -> Change {
        let (mut chain, mut seen) = (vec![(start, pair[1])], BTreeSet::from([start]));
        let mut done = 0;
        while let Some(&(unknown, _)) = chain.get(done).filter(|_| done < DEAD_ENDS) {
            let linked = self.estimate.links[unknown].iter().map(|link| link.other);
            for other in linked.chain(puzzle.mates(unknown)) {
                let is_near = puzzle.unknowns[other].bank == puzzle.unknowns[start].bank;
                if is_near && pair.contains(&choice[other]) && seen.insert(other) {
                    chain.push((other, pair[0] ^ pair[1] ^ choice[other]));
                }
            }
            done += 1;
        }
        chain
    }

    /// The change that follows a plan, in which 0 stands for any register, and what it is estimated to
    /// add. `choice` is left as it was.
    fn carry_out(
        &self,
        puzzle: &mut Puzzle,
        choice: &mut Choice,
        plan: &Change,
    ) -> Option<(f32, Change)> {
        let order: Vec<Unknown> = plan.iter().map(|step| step.0).collect();
        let before: Change = order.iter().map(|&unknown| (unknown, choice[unknown])).collect();
        let saved = self.take_back(choice, &order);
        let price = |choice: &Choice, unknown, cells| {
            let is_off =
                |&(it, wanted): &(Unknown, Cells)| it == unknown && ![0, cells].contains(&wanted);
            if plan.iter().any(is_off) {
                f32::INFINITY
            } else {
                self.estimate.price(choice, unknown, cells)
            }
        };
        let outcome = puzzle.complete(choice, &order, DEAD_ENDS, price);
        let after: Change = order.iter().map(|&unknown| (unknown, choice[unknown])).collect();
        let added = self.take_back(choice, &order);
        apply(choice, &before);
        outcome.ok().map(|()| (added - saved, after))
    }

    /// Takes their registers from some unknowns, and returns the estimate that goes with them.
    fn take_back(&self, choice: &mut Choice, unknowns: &[Unknown]) -> f32 {
        let take = |&unknown: &Unknown| {
            let cells = core::mem::take(&mut choice[unknown]);
            self.estimate.price(choice, unknown, cells)
        };
        unknowns.iter().map(take).sum()
    }

    /// The weighted cost of all subjects, which is infinite if one cannot be allocated.
    fn cost(&mut self, puzzle: &Puzzle, choice: &Choice) -> f64 {
        let subjects = self.subjects.iter().enumerate();
        let weighted = subjects.map(|(at, subject)| {
            let cost = self.cost_of(puzzle, choice, at);
            cost.map_or(f64::INFINITY, |cost| cost * f64::from(subject.written.weight))
        });
        weighted.sum()
    }

    fn cost_of(&mut self, puzzle: &Puzzle, choice: &Choice, at: usize) -> Result<f64, Error> {
        let (subject, copy) = (&self.subjects[at], &mut self.copies[at]);
        let cells_of = |variable| choice[puzzle.of(variable)];
        let bindings = subject.members.iter().flat_map(|member| &member.bindings);
        let key = (at, bindings.map(|binding| cells_of(binding.variable)).collect());
        let allocate = || {
            subject.fix(copy, cells_of);
            self.work += copy.all_insts().len();
            self.allocator
                .cost_of(&subject.preview.target, copy)
                .map_err(|fault| Error::new(copy, fault))
        };
        self.known.entry(key).or_insert_with(allocate).clone()
    }
}

fn by_heat(puzzle: &Puzzle) -> Vec<Unknown> {
    let mut order: Vec<Unknown> = puzzle.all().collect();
    order.sort_by(|&a, &b| puzzle.unknowns[b].heat.total_cmp(&puzzle.unknowns[a].heat));
    order
}

fn apply(choice: &mut Choice, change: &Change) {
    change.iter().for_each(|&(unknown, cells)| choice[unknown] = cells);
}
