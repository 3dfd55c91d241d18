//! Which slots keep their value through a call that returns twice.
//!
//! The second return may come from anywhere, with the slots as they are then. So a value is safe
//! only in a slot that the whole function writes nothing else to. A parameter has no store of its
//! own, so the stores of its arguments count as its own. So do those of the use that a definition in
//! a slot is tied to.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec;
use alloc::vec::Vec;

use chordal::{Constraint, Id, Inst, Kind, Place, Slot, Value};

use crate::subject::Subject;

/// Something that writes a place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Writer {
    Edit(usize),
    Operand(Inst, usize),
}

/// The names that each write to a slot is known to store.
pub(crate) type Stores = BTreeMap<(Slot, Writer), Vec<Value>>;

pub(crate) struct Owners {
    /// For each value, the one that it always equals.
    origins: Vec<Value>,
    /// For each slot, the origins that every store to it serves.
    owners: BTreeMap<Slot, BTreeSet<Value>>,
}

impl Owners {
    pub fn new(subject: &Subject, stores: Stores) -> Self {
        let params = params_with_args(subject);
        let origins = origins(subject, &params);
        let origin = |value: Value| origins[value.index()];

        let mut receivers = vec![Vec::new(); origins.len()];
        for (param, args) in params.iter().filter(|(param, _)| origin(*param) == *param) {
            args.iter().for_each(|&arg| receivers[origin(arg).index()].push(*param));
        }
        // A store of nothing may be the one that passes an undefined argument, even at second hand, or
        // that puts an undefined value where a tie updates it.
        let function = subject.function;
        let undefined =
            function.all_insts().filter(|&i| function.instruction(i).kind == Kind::Undef);
        let undefined: Vec<Value> = undefined.map(|i| function.operands(i)[0].value).collect();
        let mut pending = undefined.clone();
        let mut unset = BTreeSet::new();
        while let Some(value) = pending.pop() {
            pending.extend(receivers[value.index()].iter().filter(|&&param| unset.insert(param)));
        }

        let ties = ties_in_slots(subject);
        let mut owners = BTreeMap::<Slot, BTreeSet<Value>>::new();
        for ((slot, _), mut names) in stores {
            let mut served = BTreeSet::new();
            if names.is_empty() {
                served.extend(&unset);
                names.extend(&undefined);
            }
            let mut pending: Vec<Value> = names.into_iter().map(origin).collect();
            let mut seen = BTreeSet::new();
            while let Some(name) = pending.pop() {
                for &value in receivers[name.index()].iter().chain([&name]) {
                    served.insert(value);
                    let updates =
                        ties.iter().filter(|&&(at, old, _)| (at, origin(old)) == (slot, value));
                    pending.extend(updates.map(|&(.., new)| new).filter(|&new| seen.insert(new)));
                }
            }
            owners
                .entry(slot)
                .and_modify(|all| all.retain(|v| served.contains(v)))
                .or_insert(served);
        }
        Self { origins, owners }
    }

    pub fn owns(&self, name: Value, slot: Slot) -> bool {
        self.owners.get(&slot).is_some_and(|owners| owners.contains(&self.origins[name.index()]))
    }
}

/// Each slot that an instruction updates in place, with the old value and the new.
fn ties_in_slots(subject: &Subject) -> Vec<(Slot, Value, Value)> {
    let mut ties = Vec::new();
    for inst in subject.function.all_insts() {
        let placed = || subject.function.operands(inst).iter().zip(subject.places(inst));
        for (new, &place) in placed() {
            if let (Constraint::Tied(_), Place::Slot(slot)) = (new.constraint, place) {
                let olds = placed().filter(|&(old, &at)| at == place && !old.role.is_def());
                ties.extend(olds.map(|(old, _)| (slot, old.value, new.value)));
            }
        }
    }
    ties
}

fn params_with_args(subject: &Subject) -> Vec<(Value, Vec<Value>)> {
    let Subject { function, graph, .. } = subject;
    let mut params = Vec::new();
    for &block in &graph.order {
        for (position, &param) in function.params(block).iter().enumerate() {
            let args = graph.entries(block).iter().map(|&(_, edge)| function.args(edge)[position]);
            params.push((param, args.collect()));
        }
    }
    params
}

/// Sees through copies, and through parameters that receive only one value besides themselves.
fn origins(subject: &Subject, params: &[(Value, Vec<Value>)]) -> Vec<Value> {
    let values = || subject.function.values();
    let mut equals: Vec<Value> = values().map(|value| subject.values.source(value).name).collect();
    let origin = |equals: &[Value], mut value: Value| {
        while equals[value.index()] != value {
            value = equals[value.index()];
        }
        value
    };
    let mut changed = true;
    while core::mem::take(&mut changed) {
        for (param, args) in params {
            let mut others =
                args.iter().map(|&arg| origin(&equals, arg)).filter(|arg| arg != param);
            if equals[param.index()] == *param
                && let Some(only) = others.next()
                && others.all(|other| other == only)
            {
                equals[param.index()] = only;
                changed = true;
            }
        }
    }
    values().map(|value| origin(&equals, value)).collect()
}
