//! Proves that the host's slots are where it expects them, and hold nothing but what it allowed.

use alloc::collections::BTreeSet;
use alloc::vec;
use alloc::vec::Vec;

use chordal::{Action, Constraint, Id, Place, Site, Slot, Value};

use crate::families::families;
use crate::state::{Content, Holder, State};
use crate::subject::Subject;
use crate::violation::{Fault, Verdict};

#[derive(Default)]
pub(crate) struct Homes {
    count: usize,
    families: Vec<Value>,
    /// Each home with the families of its values.
    tenants: BTreeSet<(Slot, Value)>,
}

impl Homes {
    /// Checks all that needs no knowledge of what is where.
    pub fn new(subject: &Subject) -> Verdict<Self> {
        let Subject { function, allocation, graph, .. } = subject;
        if function.homes.is_empty() {
            return Ok(Self::default());
        }
        let (count, families) = (function.homes.len(), families(function));
        let (mut homes, mut tenants) = (vec![None; families.len()], BTreeSet::new());
        for (slot, home) in (0..).map(Slot).zip(&function.homes) {
            let moved = Fault::NotAHome.at(Site::Function).in_place(Place::Slot(slot));
            moved.unless(allocation.slots.get(slot.index()) == Some(&home.shape))?;
            for value in &home.values {
                let is_new =
                    homes.get_mut(value.index()).is_some_and(|it| it.replace(slot).is_none());
                Fault::BadFunction("a value has at most one home")
                    .at(Site::Function)
                    .unless(is_new)?;
                tenants.insert((slot, families[value.index()]));
            }
        }
        for inst in graph.order.iter().flat_map(|&block| function.insts(block)) {
            let operands = function.operands(inst).iter().zip(subject.places(inst));
            for (position, (operand, &place)) in operands.enumerate() {
                if let (true, Constraint::Stack, Some(home)) =
                    (operand.role.is_def(), operand.constraint, homes[operand.value.index()])
                {
                    let away = Fault::AwayFromHome.at(Site::Operand(inst, position));
                    away.of(operand.value).in_place(place).unless(place == Place::Slot(home))?;
                }
            }
        }
        for (index, edit) in allocation.edits.iter().enumerate() {
            if let Action::Save { to, .. } = edit.action {
                let intrusion = Fault::Intrusion.at_edit(edit.at, index).in_place(Place::Slot(to));
                intrusion.unless(to.index() >= count)?;
            }
        }
        Ok(Self { count, families, tenants })
    }

    /// Whether `contents` may be written to `place`. Anything may stand for a value that is undefined,
    /// or that the proof has forgotten because it is dead.
    pub fn admit(&self, place: Place, contents: &[Content], state: &State) -> bool {
        let Place::Slot(slot) = place else { return true };
        let belongs = |it: &Content| self.tenants.contains(&(slot, self.families[it.name.index()]));
        slot.index() >= self.count
            || contents.is_empty()
            || contents.iter().any(belongs)
            || state.read(Holder::Anywhere, u32::MAX).iter().any(belongs)
    }
}
