//! The rules of bundles: their shape, the target's consent to each change, and what may overlap
//! among things that issue together. [`flow`](crate::flow) then has them all read before any writes.

use alloc::vec::Vec;

use chordal::{
    Action, Allocation, Bundle, Bundles, Constraint, Form, Function, Id, Inst, IssueSlots, Kind,
    Packet, Place, Point, Role, Set, Site, fit_issue_slots,
};

use crate::graph::Graph;
use crate::output::Effect;
use crate::subject::Subject;
use crate::violation::{Fault, Finding, Verdict};

/// Checks the shape of the function's bundles and of the allocation's, and returns the instructions
/// that the allocation has issue together.
pub(crate) fn shapes(
    function: &Function,
    allocation: &Allocation,
    graph: &Graph,
) -> Verdict<Bundles> {
    let are_in_order = |list: &[Bundle]| {
        let is_stretch = |it: &Bundle| {
            it.first <= it.last
                && it.last.index() < function.all_insts().len()
                && graph.block_of(it.first) == graph.block_of(it.last)
        };
        list.iter().all(is_stretch) && list.is_sorted_by(|a, b| a.last < b.first)
    };
    let why = "bundles are separate stretches of blocks, in order";
    Fault::BadFunction(why).at(Site::Function).unless(are_in_order(&function.bundles.list))?;
    for bundle in function.bundles.list.iter().filter(|it| it.first < it.last) {
        let members = || bundle.members().map(|inst| function.instruction(inst));
        let is_sound = members().all(|it| it.pinned == function.instruction(bundle.first).pinned)
            && members().all(|it| matches!(it.kind, Kind::Plain | Kind::Call | Kind::Return))
            && !bundle.members().any(|inst| has_parts(function, inst));
        let why = "these instructions cannot be a bundle";
        Fault::BadFunction(why).at(Site::Inst(bundle.first)).unless(is_sound)?;
    }

    let Allocation { packets, edits, .. } = allocation;
    let list: Vec<Bundle> = packets.iter().filter_map(|packet| packet.insts).collect();
    let ranges: Vec<_> = packets.iter().map(|it| &it.edits).filter(|it| !it.is_empty()).collect();
    let are_separate = are_in_order(&list)
        && ranges.is_sorted_by(|a, b| a.end <= b.start)
        && ranges.iter().all(|range| range.end <= edits.len());
    Fault::BadAllocation(why).at(Site::Function).unless(are_separate)?;
    for Packet { edits: own, insts } in packets.iter().filter(|it| !it.edits.is_empty()) {
        let at = edits[own.start].at;
        let is_adjacent = edits[own.end - 1].at == at
            && insts.is_none_or(|it| {
                at == Point::Before(it.first) && edits.get(own.end).is_none_or(|next| next.at != at)
            });
        let why = "what issues together must be consecutive";
        Fault::BadAllocation(why).at_edit(at, own.start).unless(is_adjacent)?;
    }
    let issued = Bundles { list, ..Bundles::default() };
    for (index, edit) in edits.iter().enumerate() {
        let is_inside = matches!(edit.at, Point::Before(inst) if issued.around(inst).first != inst);
        Fault::InsideBundle.at_edit(edit.at, index).unless(!is_inside)?;
    }
    Ok(issued)
}

pub(crate) fn has_parts(function: &Function, inst: Inst) -> bool {
    function.operands(inst).iter().any(|operand| matches!(operand.constraint, Constraint::Part(_)))
}

pub(crate) fn check(subject: &Subject) -> Verdict {
    let Subject { function, allocation, issued, .. } = subject;
    for &bundle in function.bundles.list.iter().filter(|it| it.first < it.last) {
        let is_whole = issued.around(bundle.first) == bundle
            && present(subject, bundle).count() == bundle.members().len();
        let is_known = || bundle.members().all(|inst| function.bundles.slots_of(inst) != 0);
        Fault::NoConsent
            .at(Site::Inst(bundle.first))
            .unless(is_whole || consents(function, is_known))?;
    }
    for packet in &allocation.packets {
        joins(subject, packet)?;
        overlaps(subject, packet)?;
    }
    Ok(())
}

/// What a host's own bundler allowed cannot be told, unless it allowed nothing.
fn consents(function: &Function, by_table: impl FnOnce() -> bool) -> bool {
    function.bundles.answers.as_ref().map_or_else(by_table, |answers| answers.contains(&true))
}

fn present(subject: &Subject, bundle: Bundle) -> impl Iterator<Item = Inst> {
    bundle.members().filter(|inst| subject.allocation.forms[inst.index()] != Form::Deleted)
}

/// Checks that everything in a packet may be there.
fn joins(subject: &Subject, packet: &Packet) -> Verdict {
    let Subject { target, function, allocation, .. } = subject;
    let mut slots: Vec<IssueSlots> = Vec::new();
    if let Some(bundle) = packet.insts {
        let is_within = bundle.last <= function.bundles.around(bundle.first).last;
        Fault::NoConsent.at(Site::Inst(bundle.last)).unless(is_within)?;
        for inst in present(subject, bundle) {
            let mut operands = function.operands(inst).iter().zip(subject.places(inst));
            let is_folded = operands.any(|(operand, place)| {
                matches!((operand.constraint, place), (Constraint::Foldable(_), Place::Slot(_)))
            });
            let is_as_written = allocation.forms[inst.index()] == Form::AsWritten && !is_folded;
            Fault::Form.at(Site::Inst(inst)).unless(is_as_written)?;
            slots.push(function.bundles.slots_of(inst));
        }
    }
    let leaves =
        |it: Bundle| matches!(function.instruction(it.last).kind, Kind::Return | Kind::CallTwice);
    for index in packet.edits.clone() {
        let blame = |fault: Fault| fault.at_edit(allocation.edits[index].at, index);
        slots.push(match allocation.edits[index].action {
            _ if packet.insts.is_some_and(leaves) => return Err(blame(Fault::CannotJoin)),
            Action::Move { .. } => target.issue_slots("move"),
            Action::Spill { .. } => target.issue_slots("spill"),
            Action::Reload { .. } => target.issue_slots("reload"),
            Action::Remat { inst, .. } if function.instruction(inst).clobbers == Set::EMPTY => {
                function.bundles.slots_of(inst)
            }
            _ => return Err(blame(Fault::CannotJoin)),
        });
        blame(Fault::NoConsent).unless(consents(function, || fit_issue_slots(&slots)))?;
    }
    Ok(())
}

/// An operand of a member, or one end of an edit.
struct Touch {
    /// The member, counted through the packet.
    owner: usize,
    role: Role,
    /// A write whose register the host has not fixed.
    is_free: bool,
    blame: Finding,
}

/// The overlap rules of one instruction, between different members.
fn overlaps(subject: &Subject, packet: &Packet) -> Verdict {
    let Subject { function, allocation, registers, .. } = subject;
    let (mut touches, mut clobbers) = (Vec::new(), Vec::new());
    for index in packet.edits.clone() {
        let edit = allocation.edits[index];
        let (reads, to) = match Effect::of(edit.action) {
            Effect::Copy { from, to, .. } => ([from, Place::None], to),
            Effect::Remat { to, inputs, .. } => {
                (inputs.map(|reg| reg.map_or(Place::None, Place::Reg)), Place::Reg(to))
            }
            Effect::Frame => continue,
        };
        let blame = |place| Fault::BundleOverlap.at_edit(edit.at, index).in_place(place);
        let is_clear =
            |it: Bundle| subject.after(it.last).all(|at| !registers.covers(subject.pinned(at), to));
        Finding { fault: Fault::Pinned, ..blame(to) }.unless(packet.insts.is_none_or(is_clear))?;
        let ends = reads.into_iter().filter(|&it| it != Place::None).map(|it| (Role::Use, it));
        touches.extend(ends.chain([(Role::Def, to)]).map(|(role, place)| Touch {
            owner: clobbers.len(),
            role,
            is_free: role.is_def(),
            blame: blame(place),
        }));
        clobbers.push(Set::EMPTY);
    }
    for inst in packet.insts.into_iter().flat_map(|bundle| present(subject, bundle)) {
        let operands = function.operands(inst);
        for (position, (operand, &place)) in operands.iter().zip(subject.places(inst)).enumerate() {
            let blame = |fault: Fault| {
                fault.at(Site::Operand(inst, position)).of(operand.value).in_place(place)
            };
            if let Some(written) = subject.new_result(inst, operand) {
                blame(Fault::NewResult)
                    .unless(written == place && matches!(place, Place::Reg(_)))?;
                continue;
            }
            let is_free = subject.is_free_def(inst, operands, position);
            touches.push(Touch {
                owner: clobbers.len(),
                role: operand.role,
                is_free,
                blame: blame(Fault::BundleOverlap),
            });
        }
        clobbers.push(function.instruction(inst).clobbers);
    }
    for touch in &touches {
        let place = touch.blame.place;
        let must_survive = touch.is_free || touch.role == Role::LateUse;
        let is_lost = must_survive && clobbers.iter().any(|&set| registers.covers(set, place));
        Finding { fault: Fault::Clobbered, ..touch.blame }.unless(!is_lost)?;
        let destroys = |def: &Touch| {
            def.role.is_def()
                && def.owner != touch.owner
                && (def.role, touch.role) != (Role::Def, Role::Use)
                && registers.overlap(def.blame.place, place)
        };
        touch.blame.unless(!touches.iter().any(destroys))?;
    }
    Ok(())
}
