//! Which choices of registers every member can live with.
//!
//! Any other value can be moved out of a member's way, so a choice works if each member's claims can be
//! met with its variables' registers. Finding one is graph colouring. The search jumps back to the cause
//! of each dead end (Prosser 1993) and tries only one of several interchangeable registers, which
//! settles real cases at once. Its effort is bounded all the same.

use alloc::boxed::Box;
use alloc::collections::BTreeSet;
use alloc::vec;
use alloc::vec::Vec;

use super::input::{Conflict, ConflictingMember};
use super::subject::{Member, Subject};
use super::variables::{Registers, Variable};
use super::written::Written;
use crate::analyse::Facts;
use crate::assign::{Claim, Probe};
use crate::error::{Error, Problem, Site};
use crate::ids::{Ids, Table, ids};
use crate::target::cells::{Bank, Cells};
use crate::util::{NONE, UnionFind};

ids! {
    /// Variables that ties, or an operand that names them all, give one register.
    pub(super) struct Unknown(u32) = "u";
}

/// The cells of each unknown, or 0 while it has none.
pub(super) type Choice = Table<Unknown, Cells>;

/// How many dead ends a search for a whole choice may meet.
const DEAD_ENDS: usize = 200_000;

pub(super) struct UnknownInfo {
    pub bank: Bank,
    /// The registers that each of its operands allows, most preferred first.
    pub options: Vec<Cells>,
    /// Positions in [`Puzzle::members`].
    pub members: Vec<usize>,
    /// The sum of its operands' frequencies.
    pub heat: f32,
}

pub(super) struct Puzzle<'a> {
    subjects: &'a [Subject<'a>],
    facts: &'a [Facts<'a>],
    /// Each with the position of its subject.
    pub members: Vec<(usize, &'a Member)>,
    of: Table<Variable, Unknown>,
    pub unknowns: Table<Unknown, UnknownInfo>,
    /// Parts of choices with which an allocation has failed.
    pub banned: Vec<Vec<(Unknown, Cells)>>,
    /// For each bank, sets of cells that no claim tells apart.
    alike: Table<Bank, Vec<Cells>>,
    probes: Vec<Probe>,
    claims: Vec<Claim>,
}

/// An unknown's place in a search.
struct Level {
    /// The untried options, the best last.
    options: Vec<Cells>,
    /// The unknowns that ruled out the tried ones.
    culprits: BTreeSet<Unknown>,
}

impl<'a> Puzzle<'a> {
    pub fn whole(subjects: &'a [Subject<'a>], facts: &'a [Facts<'a>], variables: usize) -> Self {
        let members = subjects.iter().enumerate();
        let members =
            members.flat_map(|(at, it)| it.members.iter().map(move |member| (at, member)));
        let probes = facts.iter().map(Probe::new).collect();
        let (mut of, unknowns, banned, alike, claims): (Table<_, _>, _, _, _, _) =
            Default::default();
        of.reset(variables, Unknown(NONE));
        let mut puzzle = Self {
            subjects,
            facts,
            members: Vec::new(),
            of,
            unknowns,
            banned,
            alike,
            probes,
            claims,
        };
        puzzle.pose(members.collect());
        puzzle
    }

    /// Makes this the puzzle of these members alone.
    fn pose(&mut self, members: Vec<(usize, &'a Member)>) {
        let mut joined = UnionFind::default();
        joined.reset(self.of.len());
        for (_, member) in &members {
            for (at, binding) in member.bindings.iter().enumerate() {
                let twin = member.bindings[..at].iter().find(|other| other.claim == binding.claim);
                joined.union(binding.variable, twin.unwrap_or(binding).variable);
            }
        }
        self.of.fill(Unknown(NONE));
        self.unknowns.clear();
        self.alike.reset(self.facts.first().map_or(0, |facts| facts.cells.banks()), vec![!0]);
        for (at, &(subject, member)) in members.iter().enumerate() {
            let facts = &self.facts[subject];
            member.claims.iter().for_each(|claim| self.tell_apart(facts, claim));
            for binding in &member.bindings {
                let (claim, root) = (&member.claims[binding.claim], joined.find(binding.variable));
                if self.of[root].0 == NONE {
                    let options = facts.class(claim.class).members.iter().map(|it| it.0).collect();
                    let new = UnknownInfo { bank: claim.bank, options, members: vec![], heat: 0.0 };
                    self.of[root] = self.unknowns.add(new);
                }
                self.of[binding.variable] = self.of[root];
                let info = &mut self.unknowns[self.of[root]];
                info.options.retain(|&cells| info.bank == claim.bank && claim.admits(facts, cells));
                info.heat += member.frequency;
                if info.members.last() != Some(&at) {
                    info.members.push(at);
                }
            }
        }
        self.members = members;
    }

    fn tell_apart(&mut self, facts: &Facts, claim: &Claim) {
        let sets = &mut self.alike[claim.bank];
        if facts.class(claim.class).width > 1 {
            return sets.clear();
        }
        for at in 0..sets.len() {
            let (inside, outside) = (sets[at] & claim.allowed, sets[at] & !claim.allowed);
            if inside != 0 && outside != 0 {
                sets[at] = inside;
                sets.push(outside);
            }
        }
    }

    #[inline]
    pub fn of(&self, variable: Variable) -> Unknown {
        self.of[variable]
    }

    pub fn all(&self) -> Ids<Unknown> {
        self.unknowns.ids()
    }

    /// The unknowns that share a member with `unknown`, some more than once.
    pub fn mates(&self, unknown: Unknown) -> impl Iterator<Item = Unknown> {
        let members = self.unknowns[unknown].members.iter().map(|&at| self.members[at].1);
        let all = members.flat_map(|member| &member.bindings).map(|it| self.of[it.variable]);
        all.filter(move |&other| other != unknown)
    }

    pub fn registers(&self, choice: &Choice) -> Registers {
        let mut registers = Registers::default();
        registers.reset(self.of.len(), None);
        for &(subject, member) in &self.members {
            for binding in &member.bindings {
                let class = self.facts[subject].class(member.claims[binding.claim].class);
                let cells = choice[self.of[binding.variable]];
                registers[binding.variable].get_or_insert(class.reg(cells));
            }
        }
        registers
    }

    /// Finds a whole choice. Of an unknown's options, those that `price` lowest are tried first.
    pub fn solve(
        &mut self,
        price: impl Fn(&Choice, Unknown, Cells) -> f32,
    ) -> Result<Choice, Problem> {
        let mut order: Vec<Unknown> = self.all().collect();
        // The hottest choose first, but after those that have next to no choice.
        let key = |&unknown: &Unknown| self.unknowns[unknown].options.len().min(3);
        let heat = |&unknown: &Unknown| self.unknowns[unknown].heat;
        order.sort_by(|a, b| key(a).cmp(&key(b)).then(heat(b).total_cmp(&heat(a))));
        let mut choice = Choice::default();
        choice.reset(order.len(), 0);
        self.complete(&mut choice, &order, DEAD_ENDS, price).map(|()| choice)
    }

    /// Gives registers to the unknowns of `order`, which have none, and leaves the others theirs.
    pub fn complete(
        &mut self,
        choice: &mut Choice,
        order: &[Unknown],
        mut dead_ends: usize,
        price: impl Fn(&Choice, Unknown, Cells) -> f32,
    ) -> Result<(), Problem> {
        let mut levels: Vec<Level> = Vec::new();
        while let Some(&next) = order.get(levels.len()) {
            let options = self.ranked(choice, next, &price);
            levels.push(Level { options, culprits: BTreeSet::new() });
            while let Some(mut culprits) = self.advance(choice, order, &mut levels) {
                dead_ends = dead_ends.checked_sub(1).ok_or(Problem::TooHard)?;
                while !culprits.remove(&order[levels.len().checked_sub(1).ok_or(NO_WAY)?]) {
                    levels.pop();
                    choice[order[levels.len()]] = 0;
                }
                levels.last_mut().expect("a culprit's level").culprits.append(&mut culprits);
            }
        }
        Ok(())
    }

    /// Gives the last level its next option that fits. Or else drops it, and returns its culprits.
    fn advance(
        &mut self,
        choice: &mut Choice,
        order: &[Unknown],
        levels: &mut Vec<Level>,
    ) -> Option<BTreeSet<Unknown>> {
        let unknown = order[levels.len() - 1];
        let level = levels.last_mut()?;
        while let Some(cells) = level.options.pop() {
            choice[unknown] = cells;
            if self.fits(choice, unknown, &mut level.culprits) {
                return None;
            }
        }
        choice[unknown] = 0;
        level.culprits.remove(&unknown);
        levels.pop().map(|level| level.culprits)
    }

    /// The options of an unknown, the best last, without those that would only repeat a better one.
    fn ranked(
        &self,
        choice: &Choice,
        unknown: Unknown,
        price: impl Fn(&Choice, Unknown, Cells) -> f32,
    ) -> Vec<Cells> {
        let UnknownInfo { bank, options, .. } = &self.unknowns[unknown];
        let mut priced: Vec<_> =
            options.iter().map(|&it| (price(choice, unknown, it), it)).collect();
        priced.retain(|option| option.0 < f32::INFINITY);
        priced.sort_by(|a, b| a.0.total_cmp(&b.0));
        if self.banned.is_empty() {
            let (in_use, mut repeats) = (choice.iter().fold(0, |all, cells| all | cells), 0);
            priced.retain(|&(_, cells)| {
                let is_new = cells & repeats == 0;
                let alike = self.alike[*bank].iter().find(|&&set| set & cells & !in_use != 0);
                repeats |= alike.map_or(0, |set| set & !in_use);
                is_new
            });
        }
        priced.iter().rev().map(|option| option.1).collect()
    }

    /// Whether the register of `unknown` goes with those chosen so far. If not, adds who is to blame.
    fn fits(
        &mut self,
        choice: &Choice,
        unknown: Unknown,
        culprits: &mut BTreeSet<Unknown>,
    ) -> bool {
        let is_banned = |ban: &&Vec<(Unknown, Cells)>| ban.iter().all(|it| choice[it.0] == it.1);
        if let Some(ban) = self.banned.iter().find(is_banned) {
            culprits.extend(ban.iter().map(|it| it.0));
            return false;
        }
        let Self { members, of, unknowns, probes, claims, facts, .. } = self;
        unknowns[unknown].members.iter().all(|&at| {
            let (subject, member) = members[at];
            let bound = || member.bindings.iter().map(|it| (it.claim, of[it.variable]));
            claims.clone_from(&member.claims);
            bound().for_each(|(claim, owner)| claims[claim].cells = choice[owner]);
            for (own, _) in bound().filter(|it| it.1 == unknown) {
                let clashes = |&(other, _): &(usize, Unknown)| {
                    other != own && claims[own].clashes(choice[unknown], &claims[other])
                };
                if let Some((_, culprit)) = bound().find(clashes) {
                    culprits.insert(culprit);
                    return false;
                }
            }
            if (0..claims.len()).all(|claim| bound().any(|it| it.0 == claim)) {
                return true;
            }
            for claim in claims.iter_mut().filter(|claim| claim.cells != 0) {
                (claim.allowed, claim.is_fixed, claim.cells) = (claim.cells, true, 0);
            }
            let has_room = probes[subject].can_meet(&facts[subject], claims);
            culprits.extend(bound().map(|it| it.1).filter(|&it| !has_room && choice[it] != 0));
            has_room
        })
    }

    /// The error for a puzzle in which [`solve`](Self::solve) has met this problem.
    pub fn explain(&mut self, problem: Problem) -> Error {
        let core = if problem == NO_WAY { self.core() } else { self.members.clone() };
        let mut groups = Vec::new();
        let mut members = Vec::new();
        for &(subject, member) in &core {
            let Written { index, function, .. } = self.subjects[subject].written;
            for origin in member.bindings.iter().map(|binding| binding.origin) {
                groups.push(function.groups[origin.group].name.clone());
                let name = function.name.clone();
                members.push(ConflictingMember { function: *index, name, inst: origin.inst });
            }
        }
        groups.sort();
        groups.dedup();
        members.sort_by_key(|member| (member.function, member.inst));
        members.dedup();
        let (function, site) = (members[0].name.clone(), Site::Inst(members[0].inst));
        let conflict = Problem::Conflict(Box::new(Conflict { groups, members }));
        Error { function, site, problem: if problem == NO_WAY { conflict } else { problem } }
    }

    /// Members that conflict, none of which can be left out. Each is the last of the shortest prefix
    /// that conflicts together with those found before it.
    fn core(&mut self) -> Vec<(usize, &'a Member)> {
        let (mut rest, mut core) = (self.members.clone(), Vec::new());
        loop {
            let lengths: Vec<usize> = (0..rest.len()).collect();
            let len = lengths.partition_point(|&len| {
                self.pose([&core, &rest[..len]].concat());
                self.solve(|_, _, _| 0.0).err() != Some(NO_WAY)
            });
            rest.truncate(len);
            let Some(last) = rest.pop() else { return core };
            core.push(last);
        }
    }
}

const NO_WAY: Problem = Problem::Unsatisfiable;
