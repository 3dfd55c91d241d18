//! Plays a moving collector at each safepoint.
//!
//! Every root must hold its reference, or the collector would follow garbage. Every other copy of a
//! reference is then forgotten, so a missing root shows as a wrong value where it is next read.

use alloc::vec;
use alloc::vec::Vec;

use chordal::{Id, Inst, Kind, Place, Role, Root, Site, Value};

use crate::state::{Holder, State};
use crate::subject::{Subject, equal_range};
use crate::violation::{Fault, Verdict};

#[derive(Default)]
pub(crate) struct Collector {
    /// Empty if there are no references.
    is_reference: Vec<bool>,
}

impl Collector {
    /// Checks the rules for references, and the structure of the roots.
    pub fn new(subject: &Subject) -> Verdict<Self> {
        let Subject { target, function, allocation, .. } = subject;
        let mut collector = Self::default();
        if !function.references.is_empty() {
            collector.is_reference = vec![false; function.values().len()];
            for value in &function.references {
                let unknown = Fault::BadFunction("a value does not exist").at(Site::Function);
                *collector.is_reference.get_mut(value.index()).ok_or(unknown)? = true;
            }
            let bundled = Fault::BadFunction("a function with references has no bundles");
            bundled.at(Site::Function).unless(function.bundles.is_empty())?;
            collector.check_function(subject)?;
        }
        let disorder = Fault::BadFunction("the safepoints are not instructions in ascending order");
        disorder.at(Site::Function).unless(
            function.safepoints.is_sorted_by(|a, b| a < b)
                && function.safepoints.iter().all(|it| it.index() < allocation.forms.len()),
        )?;
        for &inst in &function.safepoints {
            let instruction = function.instruction(inst);
            let stays = !matches!(instruction.kind, Kind::Copy | Kind::Undef)
                && instruction.remat.is_none();
            Fault::BadFunction("a safepoint is a copy, an undef or a recipe")
                .at(Site::Inst(inst))
                .unless(stays)?;
        }
        let disorder = Fault::BadAllocation("the roots are not sorted, or name a place twice");
        let is_sorted = allocation.roots.is_sorted_by(|a, b| (a.at, a.place) < (b.at, b.place));
        disorder.at(Site::Function).unless(is_sorted)?;
        for &Root { at, place, value } in &allocation.roots {
            let exists = match place {
                Place::None => false,
                Place::Reg(reg) => reg.index() < target.registers().len(),
                Place::Slot(slot) => slot.index() < allocation.slots.len(),
            };
            let stray = Fault::BadAllocation("a root is the place of a reference at a safepoint");
            stray.at(Site::Function).unless(
                exists
                    && function.safepoints.binary_search(&at).is_ok()
                    && collector.is_reference(value)
                    && function.class(value).index() < target.classes().len(),
            )?;
        }
        Ok(collector)
    }

    fn is_reference(&self, value: Value) -> bool {
        self.is_reference.get(value.index()) == Some(&true)
    }

    /// A name of the proof must be a reference under all the values that go by it, or under none.
    fn check_function(&self, subject: &Subject) -> Verdict {
        let function = subject.function;
        let size = |value| self.is_reference(value).then(|| subject.size(value));
        let mixed = Fault::BadFunction("a reference is copied or passed to or from something else");
        for inst in function.all_insts() {
            let (instruction, operands) = (function.instruction(inst), function.operands(inst));
            let has_reference =
                |from| operands[from..].iter().any(|it| self.is_reference(it.value));
            let untraceable =
                "a reference is undefined, feeds a recipe or may be returned to twice";
            Fault::BadFunction(untraceable).at(Site::Inst(inst)).unless(
                match instruction.kind {
                    Kind::CallTwice => false,
                    Kind::Undef => !has_reference(0),
                    _ => instruction.remat.is_none() || !has_reference(1),
                },
            )?;
            if instruction.kind == Kind::Copy {
                mixed
                    .at(Site::Inst(inst))
                    .unless(size(operands[0].value) == size(operands[1].value))?;
            }
        }
        function.all_edges().try_for_each(|edge| {
            let mut pairs =
                function.args(edge).iter().zip(function.params(function.successor(edge).block));
            mixed.at(Site::Edge(edge)).unless(pairs.all(|(&arg, &param)| size(arg) == size(param)))
        })
    }

    /// Collects during `inst`, if it is a safepoint. Its clobbers are done, and its results not written.
    pub fn collect(&self, subject: &Subject, inst: Inst, state: &mut State) -> Verdict {
        let Subject { function, allocation, values, registers, .. } = subject;
        if function.safepoints.binary_search(&inst).is_err() {
            return Ok(());
        }
        let roots = &allocation.roots[equal_range(&allocation.roots, inst, |root| root.at)];
        let operands = || function.operands(inst).iter().zip(subject.places(inst));
        let early: Vec<_> = operands().filter(|it| it.0.role == Role::EarlyDef).collect();
        for &Root { place, value, .. } in roots {
            Fault::WrongRoot.at(Site::Inst(inst)).of(value).in_place(place).unless(
                subject.is_wide_enough(place, value)
                    && state.holds(place, values.source(value))
                    && !early.iter().any(|def| registers.overlap(*def.1, place)),
            )?;
        }
        let is_root = |place| roots.binary_search_by_key(&place, |root| root.place).is_ok();
        state.retain(|holder, name| match holder {
            _ if !self.is_reference(name) => true,
            Holder::Anywhere | Holder::Recipe(_) => true,
            Holder::Slot(slot) => is_root(Place::Slot(slot)),
            Holder::Reg(reg) => registers.views(reg).iter().any(|&view| is_root(Place::Reg(view))),
        });
        let mut late = operands().enumerate().filter(|(_, it)| it.0.role == Role::LateUse);
        late.try_for_each(|(position, (operand, &place))| {
            let missing = Fault::MissingRoot.at(Site::Operand(inst, position)).of(operand.value);
            missing.in_place(place).unless(!self.is_reference(operand.value) || is_root(place))
        })
    }
}
