//! The plain data by which the glue describes a module, and learns what to do with it.
//!
//! This mirrors `glue/calls/ProgramBridge.h` field for field.

#![allow(dead_code, reason = "only the glue makes the input's variants and reads the output")]

use chordal::module::{self, Scalar, ScratchSet};

use crate::bridge::{Linkage, Slice, Text};

#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Binding {
    Declared,
    Exported,
    Local,
}

impl From<Binding> for module::Binding {
    fn from(binding: Binding) -> Self {
        match binding {
            Binding::Declared => Self::Declared,
            Binding::Exported => Self::Exported,
            Binding::Local => Self::Local,
        }
    }
}

pub fn scalar(is_float: bool) -> Scalar {
    if is_float { Scalar::Float } else { Scalar::Integer }
}

#[repr(C)]
pub struct GlobalInfo {
    pub name: Text,
    pub shape: Text,
    pub binding: Binding,
    pub is_float: bool,
    pub escapes: bool,
}

#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub enum EventKind {
    Call,
    TailCall,
    Barrier,
    Load,
    Store,
}

#[repr(C)]
pub struct Event {
    pub kind: EventKind,
    pub subject: u32,
}

#[repr(C)]
pub struct Jump {
    pub to: chordal::Block,
    pub weight: f32,
    pub throws: bool,
}

#[repr(C)]
pub struct Outline {
    pub events_end: u32,
    pub jumps_end: u32,
    pub instructions: u32,
    pub frequency: f32,
    pub returns: bool,
}

#[repr(C)]
pub struct Room {
    pub exists: bool,
    pub arguments: [u8; 2],
    pub results: [u8; 2],
}

#[repr(C)]
pub struct ProcedureInfo {
    pub name: Text,
    pub binding: Binding,
    pub linkage: Linkage,
    pub escapes: bool,
    pub room: Room,
    pub entries: f32,
    pub signature: u64,
    pub blocks: Slice<Outline>,
    pub jumps: Slice<Jump>,
    pub events: Slice<Event>,
}

#[repr(C)]
pub struct Needs {
    pub scratch: ScratchSet,
    pub saved: [u8; 2],
}

#[repr(C)]
pub struct Promoted {
    pub number: u32,
    pub position: u32,
    pub name: Text,
    pub shape: Text,
}

#[repr(C)]
pub struct Hold {
    pub global: u32,
    pub takes: bool,
    pub gives: bool,
}

#[repr(C)]
pub struct Terms {
    pub procedure: u32,
    pub has_clobbers: bool,
    pub clobbers: ScratchSet,
    pub holds: Slice<Hold>,
    pub spares: Slice<u32>,
}

#[repr(C)]
pub struct Duties {
    pub globals: Slice<Promoted>,
    pub procedures: Slice<Terms>,
    pub plan_id: u64,
}

#[repr(C)]
pub struct Schedule {
    pub order: Slice<u32>,
    pub prices: Slice<f32>,
}
