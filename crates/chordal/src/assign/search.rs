//! Meets an instruction's claims by backtracking, when the greedy pass has failed.
//!
//! With overlapping registers the problem is NP-complete, so the effort is bounded. Counting keeps
//! real instructions far from the bound: a set of registers cannot serve more claims than it has cells.

use alloc::vec::Vec;

use super::claims::Claim;
use super::registers::Registers;
use crate::analyse::Facts;
use crate::error::Problem;
use crate::target::cells::Cells;

/// How many pairs of claims may be compared for one instruction.
const EFFORT: usize = 50_000_000;

/// A claim's place in the search.
struct Level {
    claim: usize,
    /// Where its untried answers start in `Search::answers`.
    start: usize,
}

#[derive(Default)]
pub(super) struct Search {
    levels: Vec<Level>,
    answers: Vec<Cells>,
    is_placed: Vec<bool>,
    /// For each open claim, the cells of the registers that it could still take.
    open: Vec<Cells>,
    /// The open claims that are sure to need registers of their own.
    alone: Vec<usize>,
}

impl Search {
    /// Fills in every claim's cells, or names a claim that is part of the trouble.
    pub fn run(
        &mut self,
        facts: &Facts,
        registers: &Registers,
        claims: &mut [Claim],
    ) -> Result<(), (usize, Problem)> {
        self.levels.clear();
        self.answers.clear();
        self.is_placed.clear();
        self.is_placed.resize(claims.len(), false);
        let mut open = claims.len();
        for position in 0..claims.len() {
            let claim = claims[position];
            if claim.is_fixed {
                if claim.allowed == 0
                    || claims.iter().any(|other| claim.clashes(claim.allowed, other))
                {
                    return Err((position, Problem::Unsatisfiable));
                }
                (claims[position].cells, self.is_placed[position]) = (claim.allowed, true);
                open -= 1;
            }
        }
        let (mut effort, mut culprit) = (EFFORT, (0, 0));
        while self.levels.len() < open {
            match self.tightest(facts, claims) {
                Ok(claim) => {
                    self.levels.push(Level { claim, start: self.answers.len() });
                    self.list_answers(facts, registers, claims, claim);
                }
                Err(claim) => culprit = culprit.max((self.levels.len(), claim)),
            }
            effort = effort
                .checked_sub(claims.len() * claims.len() * 16)
                .ok_or((culprit.1, Problem::TooHard))?;
            loop {
                let level = self.levels.last().ok_or((culprit.1, Problem::Unsatisfiable))?;
                let answer =
                    if self.answers.len() > level.start { self.answers.pop() } else { None };
                claims[level.claim].cells = answer.unwrap_or(0);
                self.is_placed[level.claim] = answer.is_some();
                if answer.is_some() {
                    break;
                }
                self.levels.pop();
            }
        }
        Ok(())
    }

    fn can_fold(&self, claims: &[Claim]) -> bool {
        !claims.iter().zip(&self.is_placed).any(|(claim, &is_placed)| is_placed && claim.cells == 0)
    }

    /// The open claim with the fewest answers, or else one that counting shows to have none.
    fn tightest(&mut self, facts: &Facts, claims: &[Claim]) -> Result<usize, usize> {
        self.open.clear();
        let open = claims.iter().zip(&self.is_placed).map(|(claim, &is_placed)| {
            if is_placed {
                0
            } else {
                registers_for(facts, claims, claim).fold(0, |all, cells| all | cells)
            }
        });
        self.open.extend(open);
        let unplaced = || (0..claims.len()).filter(|&i| !self.is_placed[i]);
        // Of the uses of one variable only the first is sure to need a register of its own.
        let is_alone = |i: usize| {
            let is_ahead = |j: usize| if self.is_placed[j] { claims[j].cells != 0 } else { j < i };
            claims[i].reads.is_none()
                || !(0..claims.len()).any(|j| claims[j].reads == claims[i].reads && is_ahead(j))
        };
        self.alone.clear();
        self.alone.extend(unplaced().filter(|&i| is_alone(i)));
        let can_fold = self.can_fold(claims);
        for i in unplaced() {
            let in_bank = self.alone.iter().filter(|&&j| claims[j].bank == claims[i].bank);
            let whole = in_bank.clone().fold(0, |all, &j| all | self.open[j]);
            for (cells, late) in
                [(self.open[i], false), (self.open[i], true), (whole, false), (whole, true)]
            {
                let rivals = (in_bank.clone()).filter(|&&j| {
                    self.open[j] & !cells == 0
                        && if late { claims[j].late } else { claims[j].early }
                });
                let width = |&j: &usize| least_width(facts, &claims[j]);
                let folded =
                    rivals.clone().filter(|&&j| can_fold && claims[j].may_fold).map(width).max();
                if rivals.map(width).sum::<u32>() - folded.unwrap_or(0) > cells.count_ones() {
                    return Err(i);
                }
            }
        }
        let choices =
            |&i: &usize| self.open[i].count_ones() + u32::from(can_fold && claims[i].may_fold);
        let tightest = unplaced().min_by_key(choices).expect("a claim is open");
        if choices(&tightest) == 0 { Err(tightest) } else { Ok(tightest) }
    }

    /// Stacks a claim's answers with the least disturbing on top.
    fn list_answers(
        &mut self,
        facts: &Facts,
        registers: &Registers,
        claims: &[Claim],
        position: usize,
    ) {
        let claim = &claims[position];
        if claim.may_fold && self.can_fold(claims) {
            self.answers.push(0);
        }
        let start = self.answers.len();
        self.answers.extend(registers_for(facts, claims, claim));
        self.answers[start..].reverse();
        self.answers[start..].sort_by_key(|&cells| {
            let is_shared =
                claims.iter().any(|other| other.cells == cells && other.reads == claim.reads);
            let is_there = claim.reads.is_some_and(|var| registers.at(var) == cells);
            (is_shared && claim.reads.is_some(), is_there, cells & registers.used(claim.bank) == 0)
        });
    }
}

/// The registers that a claim could take, given the answers so far.
fn registers_for(facts: &Facts, claims: &[Claim], claim: &Claim) -> impl Iterator<Item = Cells> {
    let members = facts.class(claim.class).members.iter().map(|member| member.0);
    members.filter(move |&cells| {
        claim.admits(facts, cells) && !claims.iter().any(|other| claim.clashes(cells, other))
    })
}

fn least_width(facts: &Facts, claim: &Claim) -> u32 {
    match facts.class(claim.class) {
        class if class.width == 1 => 1,
        class => class.members.iter().map(|member| member.0.count_ones()).min().unwrap_or(1),
    }
}
