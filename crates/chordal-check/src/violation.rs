//! Why an allocation is rejected.

use alloc::format;
use alloc::string::{String, ToString};
use core::fmt;

use chordal::{Function, Id, Place, Point, Site, Target, Value};

/// The rule that is broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages are the documentation")]
pub enum Fault {
    #[error("the function is malformed: {0}")]
    BadFunction(&'static str),
    #[error("the allocation is malformed: {0}")]
    BadAllocation(&'static str),
    #[error("the instruction does not have this form")]
    Form,
    #[error("an operand has a place exactly when its instruction is not deleted")]
    Placeless,
    #[error("the place does not meet the operand's constraint")]
    Constraint,
    #[error("the definition is not in the place of the use that it is tied to")]
    Tie,
    #[error("the operand is not in the register of its group")]
    Group,
    #[error("a member of a group is not emitted just once, as it was written")]
    Member,
    #[error("the operand is not in the part of the tuple's register that it asks for")]
    Part,
    #[error("more operands are folded than the instruction's form allows")]
    Folded,
    #[error("the register is not in the class")]
    OutsideClass,
    #[error("the register is reserved")]
    Reserved,
    #[error("a pinned register is overwritten")]
    Pinned,
    #[error("the instruction clobbers the register")]
    Clobbered,
    #[error("the operand overlaps the definition at position {0}")]
    Overlap(usize),
    #[error("the slot has the wrong size for the class")]
    SlotSize,
    #[error("the slot is not aligned for the class")]
    SlotAlignment,
    #[error("the edge cannot take code")]
    Unsplittable,
    #[error("the class cannot be moved, spilled or reloaded")]
    Uncopyable,
    #[error("the instruction cannot be rematerialized")]
    NotRematerializable,
    #[error("a rematerialization needs one register for each input of the instruction")]
    RematInputs,
    #[error("the place does not hold the value on every path")]
    WrongValue,
    #[error("the value comes through a register that is not listed as live-in")]
    NotLiveIn,
    #[error("the value crosses a call that returns twice in a slot that is given to another")]
    SlotReused,
    #[error("the watched value is not at its location on every path")]
    WrongLocation,
    #[error("the root does not hold its reference on every path")]
    WrongRoot,
    #[error("the reference is read after a collection, from a place that is no root")]
    MissingRoot,
    #[error("the first slots must be the function's homes")]
    NotAHome,
    #[error("the value must be defined in its home")]
    AwayFromHome,
    #[error("the home is written with something that is not among its values")]
    Intrusion,
    #[error("the value is not what the variable holds on every path")]
    WrongVersion,
    #[error(
        "only an unreserved callee-saved register can be saved, in a class that holds all of it"
    )]
    NotSavable,
    #[error("the register is saved in two places")]
    TwoSaveSlots,
    #[error("the register is saved already")]
    SavedTwice,
    #[error("the register is restored, but it is not saved")]
    NothingToRestore,
    #[error("the caller's register is overwritten while it is not saved")]
    NotSaved,
    #[error("the slot that keeps the caller's register is overwritten")]
    SaveOverwritten,
    #[error("the caller's register is not restored")]
    NotRestored,
    #[error("paths meet that disagree on whether the register is saved")]
    SavesDisagree,
    #[error("the frame must be up here")]
    FrameDown,
    #[error("the frame must be down here")]
    FrameUp,
    #[error("the frame must stay up until the return")]
    FrameHeld,
    #[error("paths meet that disagree on whether the frame is up")]
    FramesDisagree,
    #[error("the callers have not agreed to do without the register")]
    NotWaivable,
    #[error("the register is destroyed, but the function's clobbers leave it out")]
    NotPromised,
    #[error("the callee waives a register that this call cannot do without")]
    CannotBear,
    #[error("code is inserted between the members of a bundle")]
    InsideBundle,
    #[error("the target does not let the bundle change like this")]
    NoConsent,
    #[error("this code must issue by itself")]
    CannotJoin,
    #[error("another member of the bundle writes the place while it is needed")]
    BundleOverlap,
    #[error("a new result must be read from the register that it is written to")]
    NewResult,
}

/// A broken rule, and where it is broken.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Violation {
    /// The function's name.
    pub function: String,
    /// The part of the function. For an edit, this is its point.
    pub site: Site,
    /// The position in [`Allocation::edits`](chordal::Allocation::edits), if an edit is at fault.
    pub edit: Option<usize>,
    /// The value concerned, if there is one.
    pub value: Option<Value>,
    /// The name of the register or slot concerned, if there is one.
    pub place: Option<String>,
    /// The rule.
    pub fault: Fault,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "function `{}`{}", self.function, self.site)?;
        if let Some(edit) = self.edit {
            write!(f, ", edit {edit}")?;
        }
        write!(f, ": {}", self.fault)?;
        match (self.value, &self.place) {
            (Some(value), Some(place)) => write!(f, " ({value} in {place})"),
            (Some(value), None) => write!(f, " ({value})"),
            (None, Some(place)) => write!(f, " ({place})"),
            (None, None) => Ok(()),
        }
    }
}

/// A [`Violation`] before names are looked up.
#[derive(Clone, Copy)]
pub(crate) struct Finding {
    pub fault: Fault,
    pub site: Site,
    pub edit: Option<usize>,
    pub value: Option<Value>,
    pub place: Place,
}

pub(crate) type Verdict<T = ()> = Result<T, Finding>;

impl Fault {
    pub(crate) fn at(self, site: Site) -> Finding {
        Finding { fault: self, site, edit: None, value: None, place: Place::None }
    }

    pub(crate) fn at_edit(self, point: Point, index: usize) -> Finding {
        let site = match point {
            Point::Before(inst) => Site::Inst(inst),
            Point::Edge(edge) => Site::Edge(edge),
        };
        Finding { edit: Some(index), ..self.at(site) }
    }
}

impl Finding {
    pub fn of(self, value: Value) -> Self {
        Self { value: Some(value), ..self }
    }

    pub fn in_place(self, place: Place) -> Self {
        Self { place, ..self }
    }

    pub fn unless(self, holds: bool) -> Verdict {
        if holds { Ok(()) } else { Err(self) }
    }

    pub fn explain(self, target: &Target, function: &Function) -> Violation {
        let Self { fault, site, edit, value, place } = self;
        let place = match place {
            Place::None => None,
            Place::Slot(slot) => Some(format!("[{}]", slot.0)),
            Place::Reg(reg) => {
                let register = target.registers().get(reg.index());
                Some(register.map_or_else(|| reg.to_string(), |register| register.name.clone()))
            }
        };
        Violation { function: function.name.clone(), site, edit, value, place, fault }
    }
}

/// For rules that are stated before it is known where they apply.
pub(crate) fn require<E>(holds: bool, otherwise: E) -> Result<(), E> {
    if holds { Ok(()) } else { Err(otherwise) }
}
