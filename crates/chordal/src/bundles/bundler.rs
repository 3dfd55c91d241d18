//! The questions by which the allocator changes a bundle, and those who can answer them.

use alloc::vec::Vec;

use super::IssueSlots;
use crate::function::Function;
use crate::ids::{Class, Inst};
use crate::target::Target;

/// Something that issues in a bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Member {
    /// One of the function's instructions.
    Inst(Inst),
    /// An inserted move in this class.
    Move(Class),
    /// A spill in this class.
    Spill(Class),
    /// A reload in this class.
    Reload(Class),
    /// This instruction, run again.
    Remat(Inst),
}

/// Where a member goes that leaves its bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Just ahead of the rest. It is the first member.
    Before,
    /// Just behind the rest. It is the last member.
    After,
    /// Nowhere, since nothing reads its result.
    Deleted,
}

/// A target's say in how bundles change. By default it answers no to everything, and allocation
/// still succeeds wherever each bundle's constraints can be met.
///
/// The allocator answers for registers and stack slots. The target answers for all else: issue slots,
/// encodings, and the order of effects that the allocator cannot see. Each method gets the bundle
/// as it is before the change, which may be one instruction, or inserted code alone.
#[allow(unused_variables)]
pub trait Bundler {
    /// Whether `member` can leave `bundle`.
    fn can_leave(&mut self, bundle: &[Member], member: Inst, to: Exit) -> bool {
        false
    }

    /// It leaves. Reads of a new result that this parts from its definition become ordinary reads, so
    /// the target may have to rewrite a member.
    fn leave(&mut self, bundle: &[Member], member: Inst, to: Exit) {}

    /// Whether `newcomer` can issue with `bundle`. A [`Member::Inst`] is one that left a dissolved
    /// bundle, and is offered back behind the others: it would read their new results again.
    ///
    /// This is also asked while costs are weighed, so a yes binds the target, but not the allocator.
    fn can_join(&mut self, bundle: &[Member], newcomer: Member) -> bool {
        false
    }

    /// It joins.
    fn join(&mut self, bundle: &[Member], newcomer: Member) {}
}

/// Whether each of some instructions can have one of its slots to itself.
pub fn fit_issue_slots(wanted: &[IssueSlots]) -> bool {
    /// Seats instruction `who`, moving others along if need be (Kuhn's matching).
    fn seat(wanted: &[IssueSlots], who: usize, seats: &mut [usize], tried: &mut u32) -> bool {
        while wanted[who] & !*tried != 0 {
            let slot = (wanted[who] & !*tried).trailing_zeros() as usize;
            *tried |= 1 << slot;
            if seats[slot] == wanted.len() || seat(wanted, seats[slot], seats, tried) {
                seats[slot] = who;
                return true;
            }
        }
        false
    }
    let mut seats = [wanted.len(); IssueSlots::BITS as usize];
    (0..wanted.len()).all(|who| seat(wanted, who, &mut seats, &mut 0))
}

/// Answers from the table of issue slots.
pub(super) struct Table<'a> {
    function: &'a Function,
    /// The slots of a move, a spill and a reload.
    inserted: [IssueSlots; 3],
    wanted: Vec<IssueSlots>,
}

impl<'a> Table<'a> {
    pub fn new(target: &Target, function: &'a Function) -> Self {
        let inserted = ["move", "spill", "reload"].map(|row| target.issue_slots(row));
        Self { function, inserted, wanted: Vec::new() }
    }

    fn look_up(&mut self, members: impl Iterator<Item = Member>) -> &[IssueSlots] {
        self.wanted.clear();
        self.wanted.extend(members.map(|member| match member {
            Member::Inst(inst) | Member::Remat(inst) => self.function.bundles.slots_of(inst),
            Member::Move(_) => self.inserted[0],
            Member::Spill(_) => self.inserted[1],
            Member::Reload(_) => self.inserted[2],
        }));
        &self.wanted
    }
}

impl Bundler for Table<'_> {
    fn can_leave(&mut self, bundle: &[Member], _: Inst, _: Exit) -> bool {
        !self.look_up(bundle.iter().copied()).contains(&0)
    }

    fn can_join(&mut self, bundle: &[Member], newcomer: Member) -> bool {
        fit_issue_slots(self.look_up(bundle.iter().copied().chain([newcomer])))
    }
}

/// Gives recorded answers again.
pub(super) struct Replay<'a>(pub core::slice::Iter<'a, bool>);

impl Bundler for Replay<'_> {
    fn can_leave(&mut self, _: &[Member], _: Inst, _: Exit) -> bool {
        self.0.next() == Some(&true)
    }

    fn can_join(&mut self, _: &[Member], _: Member) -> bool {
        self.0.next() == Some(&true)
    }
}

/// Writes down a host's answers.
pub(super) struct Recorder<'a> {
    pub host: &'a mut dyn Bundler,
    pub answers: Vec<bool>,
}

impl Recorder<'_> {
    fn note(&mut self, answer: bool) -> bool {
        self.answers.push(answer);
        answer
    }

    /// The answers, without the noes at their end, which go without saying.
    pub fn finish(mut self) -> Vec<bool> {
        self.answers.truncate(self.answers.iter().rposition(|&yes| yes).map_or(0, |at| at + 1));
        self.answers
    }
}

impl Bundler for Recorder<'_> {
    fn can_leave(&mut self, bundle: &[Member], member: Inst, to: Exit) -> bool {
        let answer = self.host.can_leave(bundle, member, to);
        self.note(answer)
    }

    fn leave(&mut self, bundle: &[Member], member: Inst, to: Exit) {
        self.host.leave(bundle, member, to);
    }

    fn can_join(&mut self, bundle: &[Member], newcomer: Member) -> bool {
        let answer = self.host.can_join(bundle, newcomer);
        self.note(answer)
    }

    fn join(&mut self, bundle: &[Member], newcomer: Member) {
        self.host.join(bundle, newcomer);
    }
}
