//! An allocation as the glue reads it.

use chordal::{Action, Allocation, Class, Reg, Value};

use super::{Slice, SlotShape};
use crate::bundles::Packet;

#[repr(u32)]
enum Place {
    None,
    Reg(u32),
    Slot(u32),
}

impl From<chordal::Place> for Place {
    fn from(place: chordal::Place) -> Self {
        match place {
            chordal::Place::None => Place::None,
            chordal::Place::Reg(reg) => Place::Reg(reg.0.into()),
            chordal::Place::Slot(slot) => Place::Slot(slot.0),
        }
    }
}

#[repr(u8)]
enum Form {
    AsWritten,
    Commuted,
    Untied,
    Deleted,
}

impl From<chordal::Form> for Form {
    fn from(form: chordal::Form) -> Self {
        match form {
            chordal::Form::AsWritten => Form::AsWritten,
            chordal::Form::Commuted => Form::Commuted,
            chordal::Form::Untied => Form::Untied,
            chordal::Form::Deleted => Form::Deleted,
        }
    }
}

#[repr(C)]
struct Point {
    index: u32,
    is_edge: bool,
}

impl From<chordal::Point> for Point {
    fn from(point: chordal::Point) -> Self {
        match point {
            chordal::Point::Before(inst) => Point { index: inst.0, is_edge: false },
            chordal::Point::Edge(edge) => Point { index: edge.0, is_edge: true },
        }
    }
}

#[repr(u16)]
enum EditKind {
    Move,
    Spill,
    Reload,
    Remat,
    Save,
    Restore,
    OpenFrame,
    CloseFrame,
}

#[repr(C)]
struct Edit {
    at: Point,
    kind: EditKind,
    class: Class,
    from: u32,
    to: u32,
    inputs: [Reg; 2],
}

impl From<chordal::Edit> for Edit {
    fn from(edit: chordal::Edit) -> Self {
        let (kind, class, from, to) = match edit.action {
            Action::Move { class, from, to } => (EditKind::Move, class, from.0.into(), to.0.into()),
            Action::Spill { class, from, to } => (EditKind::Spill, class, from.0.into(), to.0),
            Action::Reload { class, from, to } => (EditKind::Reload, class, from.0, to.0.into()),
            Action::Remat { inst, to, .. } => {
                (EditKind::Remat, Class::default(), inst.0, to.0.into())
            }
            Action::Save { class, from, to } => (EditKind::Save, class, from.0.into(), to.0),
            Action::Restore { class, from, to } => (EditKind::Restore, class, from.0, to.0.into()),
            Action::OpenFrame => (EditKind::OpenFrame, Class::default(), 0, 0),
            Action::CloseFrame => (EditKind::CloseFrame, Class::default(), 0, 0),
        };
        let inputs = match edit.action {
            Action::Remat { inputs, .. } => inputs.map(Option::unwrap_or_default),
            _ => Default::default(),
        };
        Edit { at: edit.at.into(), kind, class, from, to, inputs }
    }
}

#[repr(C)]
struct LiveIn {
    at: Point,
    reg: Reg,
}

impl From<chordal::LiveIn> for LiveIn {
    fn from(live_in: chordal::LiveIn) -> Self {
        LiveIn { at: live_in.at.into(), reg: live_in.reg }
    }
}

#[repr(C)]
struct Location {
    value: Value,
    place: Place,
    first: chordal::Inst,
    last: chordal::Inst,
}

impl From<chordal::Location> for Location {
    fn from(chordal::Location { value, place, first, last }: chordal::Location) -> Self {
        Location { value, place: place.into(), first, last }
    }
}

#[repr(C)]
pub struct Output {
    places: Slice<Place>,
    forms: Slice<Form>,
    edits: Slice<Edit>,
    slots: Slice<SlotShape>,
    frame_saves: Slice<Reg>,
    waived: Slice<Reg>,
    live_ins: Slice<LiveIn>,
    locations: Slice<Location>,
    packets: Slice<Packet>,
}

/// What an [`Output`] points into, besides the allocation.
#[derive(Default)]
pub struct OutputBuffers {
    places: Vec<Place>,
    forms: Vec<Form>,
    edits: Vec<Edit>,
    slots: Vec<SlotShape>,
    live_ins: Vec<LiveIn>,
    locations: Vec<Location>,
    packets: Vec<Packet>,
}

impl OutputBuffers {
    pub fn fill(&mut self, allocation: &Allocation) -> Output {
        fn convert<A: Copy, B: From<A>>(from: &[A], to: &mut Vec<B>) -> Slice<B> {
            to.clear();
            to.extend(from.iter().copied().map(B::from));
            to.as_slice().into()
        }
        self.packets.clear();
        self.packets.extend(allocation.packets.iter().map(Packet::from));
        Output {
            packets: self.packets.as_slice().into(),
            places: convert(&allocation.places, &mut self.places),
            forms: convert(&allocation.forms, &mut self.forms),
            edits: convert(&allocation.edits, &mut self.edits),
            slots: convert(&allocation.slots, &mut self.slots),
            frame_saves: allocation.frame_saves.as_slice().into(),
            waived: allocation.waived.as_slice().into(),
            live_ins: convert(&allocation.live_ins, &mut self.live_ins),
            locations: convert(&allocation.locations, &mut self.locations),
        }
    }
}
