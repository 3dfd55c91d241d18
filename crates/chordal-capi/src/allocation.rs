//! An allocation as flat arrays.

#![allow(missing_docs, reason = "a count goes with the array above it, and a field with its type")]

use chordal::{Action, Allocation, Form, Place, Point, Reg, Value};

use crate::CHORDAL_NONE;

/// What a place is.
#[derive(Clone, Copy)]
#[repr(C)]
#[allow(non_camel_case_types, reason = "these are the names in C")]
pub enum ChordalPlaceKind {
    /// The operand of a deleted instruction, or an end that an edit does not have.
    CHORDAL_NOWHERE,
    CHORDAL_IN_REGISTER,
    CHORDAL_IN_SLOT,
}

/// Where a value is.
#[repr(C)]
pub struct ChordalPlace {
    pub kind: ChordalPlaceKind,
    /// The register or the slot.
    pub id: u32,
}

/// How an instruction is to be emitted.
#[repr(C)]
#[allow(non_camel_case_types, reason = "these are the names in C")]
pub enum ChordalForm {
    CHORDAL_AS_WRITTEN,
    /// With two uses traded. Places still follow the order in which the operands were given.
    CHORDAL_COMMUTED,
    /// In its three-address form.
    CHORDAL_UNTIED,
    /// Not at all.
    CHORDAL_DELETED,
}

/// Just before an instruction, even a deleted one, or else in a new block on an edge. The other is
/// CHORDAL_NONE.
#[repr(C)]
pub struct ChordalPoint {
    pub inst: u32,
    pub edge: u32,
}

/// What an edit does.
#[repr(C)]
#[allow(non_camel_case_types, reason = "these are the names in C")]
pub enum ChordalAction {
    CHORDAL_MOVE,
    CHORDAL_SPILL,
    CHORDAL_RELOAD,
    /// Runs the instruction `original` again. If that is a CHORDAL_UNDEF, there is nothing to run.
    CHORDAL_REMAT,
    /// Stores the caller's value of a callee-saved register.
    CHORDAL_SAVE,
    CHORDAL_RESTORE,
    /// Sets up the frame, and saves `frame_saves`.
    CHORDAL_OPEN_FRAME,
    CHORDAL_CLOSE_FRAME,
}

/// An inserted instruction. An id that its action has no use for is CHORDAL_NONE.
#[repr(C)]
pub struct ChordalEdit {
    pub at: ChordalPoint,
    pub action: ChordalAction,
    /// The class in which it copies.
    pub class_id: u32,
    pub from: ChordalPlace,
    pub to: ChordalPlace,
    pub original: u32,
    /// A register for each use of `original`.
    pub inputs: [u32; 2],
}

/// The size and the alignment of a slot, in bytes.
#[repr(C)]
pub struct ChordalShape {
    pub size: u32,
    pub align: u32,
}

/// A register that holds a live value on entering a block.
#[repr(C)]
pub struct ChordalLiveIn {
    pub at: ChordalPoint,
    pub reg: u32,
}

/// Where a watched value is as each instruction from `first` to `last` starts.
#[repr(C)]
pub struct ChordalLocation {
    pub value: u32,
    pub place: ChordalPlace,
    pub first: u32,
    pub last: u32,
}

/// A place that a collector must update at the safepoint `inst`.
#[repr(C)]
pub struct ChordalRoot {
    pub inst: u32,
    pub place: ChordalPlace,
    pub value: u32,
}

/// Edits and instructions that issue together. The instructions are CHORDAL_NONE if there are none.
#[repr(C)]
pub struct ChordalPacket {
    pub first_edit: usize,
    pub edit_count: usize,
    pub first_inst: u32,
    pub last_inst: u32,
}

/// The allocation of one function.
#[repr(C)]
pub struct ChordalAllocation {
    /// One for each operand, in the order in which they were added.
    pub places: *const ChordalPlace,
    pub place_count: usize,
    /// One for each instruction.
    pub forms: *const ChordalForm,
    pub form_count: usize,
    /// Those before instructions and then those on edges, by id and then in the order of execution.
    pub edits: *const ChordalEdit,
    pub edit_count: usize,
    /// The function's homes, and then the slots to make room for.
    pub slots: *const ChordalShape,
    pub slot_count: usize,
    /// With wrapped saves, the registers that the host saves as it sets up the frame.
    pub frame_saves: *const u32,
    pub frame_save_count: usize,
    /// Only with CHORDAL_LIVE_INS.
    pub live_ins: *const ChordalLiveIn,
    pub live_in_count: usize,
    pub locations: *const ChordalLocation,
    pub location_count: usize,
    /// Sorted by safepoint.
    pub roots: *const ChordalRoot,
    pub root_count: usize,
    pub packets: *const ChordalPacket,
    pub packet_count: usize,
}

/// What a [`ChordalAllocation`] points into.
#[derive(Default)]
pub(crate) struct Buffers {
    places: Vec<ChordalPlace>,
    forms: Vec<ChordalForm>,
    edits: Vec<ChordalEdit>,
    slots: Vec<ChordalShape>,
    frame_saves: Vec<u32>,
    live_ins: Vec<ChordalLiveIn>,
    locations: Vec<ChordalLocation>,
    roots: Vec<ChordalRoot>,
    packets: Vec<ChordalPacket>,
}

fn place(place: &Place) -> ChordalPlace {
    use ChordalPlaceKind::*;
    let (kind, id) = match *place {
        Place::None => (CHORDAL_NOWHERE, CHORDAL_NONE),
        Place::Reg(reg) => (CHORDAL_IN_REGISTER, reg.0.into()),
        Place::Slot(slot) => (CHORDAL_IN_SLOT, slot.0),
    };
    ChordalPlace { kind, id }
}

fn form(form: &Form) -> ChordalForm {
    match form {
        Form::AsWritten => ChordalForm::CHORDAL_AS_WRITTEN,
        Form::Commuted => ChordalForm::CHORDAL_COMMUTED,
        Form::Untied => ChordalForm::CHORDAL_UNTIED,
        Form::Deleted => ChordalForm::CHORDAL_DELETED,
    }
}

fn point(at: Point) -> ChordalPoint {
    match at {
        Point::Before(inst) => ChordalPoint { inst: inst.0, edge: CHORDAL_NONE },
        Point::Edge(edge) => ChordalPoint { inst: CHORDAL_NONE, edge: edge.0 },
    }
}

fn edit(edit: &chordal::Edit) -> ChordalEdit {
    use ChordalAction::*;
    let (action, class) = match edit.action {
        Action::Move { class, .. } => (CHORDAL_MOVE, Some(class)),
        Action::Spill { class, .. } => (CHORDAL_SPILL, Some(class)),
        Action::Reload { class, .. } => (CHORDAL_RELOAD, Some(class)),
        Action::Remat { .. } => (CHORDAL_REMAT, None),
        Action::Save { class, .. } => (CHORDAL_SAVE, Some(class)),
        Action::Restore { class, .. } => (CHORDAL_RESTORE, Some(class)),
        Action::OpenFrame => (CHORDAL_OPEN_FRAME, None),
        Action::CloseFrame => (CHORDAL_CLOSE_FRAME, None),
    };
    let (original, inputs) = match edit.action {
        Action::Remat { inst, inputs, .. } => (inst.0, inputs),
        _ => (CHORDAL_NONE, [None; 2]),
    };
    let (from, to) = edit.action.ends();
    ChordalEdit {
        at: point(edit.at),
        action,
        class_id: class.map_or(CHORDAL_NONE, |class| class.0.into()),
        from: place(&from),
        to: place(&to),
        original,
        inputs: inputs.map(|reg| reg.map_or(CHORDAL_NONE, |Reg(reg)| reg.into())),
    }
}

fn packet(packet: &chordal::Packet) -> ChordalPacket {
    let [first_inst, last_inst] =
        packet.insts.map_or([CHORDAL_NONE; 2], |it| [it.first.0, it.last.0]);
    ChordalPacket {
        first_edit: packet.edits.start,
        edit_count: packet.edits.len(),
        first_inst,
        last_inst,
    }
}

fn refill<A, B>(buffer: &mut Vec<B>, items: &[A], convert: impl Fn(&A) -> B) -> *const B {
    buffer.clear();
    buffer.extend(items.iter().map(convert));
    buffer.as_ptr()
}

impl Buffers {
    /// `variable` gives the host's own name for a value.
    pub fn fill(
        &mut self,
        from: &Allocation,
        variable: impl Fn(Value) -> Value,
    ) -> ChordalAllocation {
        ChordalAllocation {
            places: refill(&mut self.places, &from.places, place),
            place_count: from.places.len(),
            forms: refill(&mut self.forms, &from.forms, form),
            form_count: from.forms.len(),
            edits: refill(&mut self.edits, &from.edits, edit),
            edit_count: from.edits.len(),
            slots: refill(&mut self.slots, &from.slots, |it| ChordalShape {
                size: it.size,
                align: it.align,
            }),
            slot_count: from.slots.len(),
            frame_saves: refill(&mut self.frame_saves, &from.frame_saves, |reg| reg.0.into()),
            frame_save_count: from.frame_saves.len(),
            live_ins: refill(&mut self.live_ins, &from.live_ins, |it| ChordalLiveIn {
                at: point(it.at),
                reg: it.reg.0.into(),
            }),
            live_in_count: from.live_ins.len(),
            locations: refill(&mut self.locations, &from.locations, |it| ChordalLocation {
                value: variable(it.value).0,
                place: place(&it.place),
                first: it.first.0,
                last: it.last.0,
            }),
            location_count: from.locations.len(),
            roots: refill(&mut self.roots, &from.roots, |it| ChordalRoot {
                inst: it.at.0,
                place: place(&it.place),
                value: variable(it.value).0,
            }),
            root_count: from.roots.len(),
            packets: refill(&mut self.packets, &from.packets, packet),
            packet_count: from.packets.len(),
        }
    }
}
