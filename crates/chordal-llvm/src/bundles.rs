//! Bundles on the bridge: the glue's list, its answers, and the packets that go back.
//!
//! This mirrors the end of `glue/Bridge.h` field for field.

#![allow(dead_code, reason = "only the glue reads the questions and the packets")]

use std::ffi::c_void;

use chordal::{Bundle, Bundler, Exit, Function, Inst};

use crate::bridge::Slice;

#[repr(u32)]
enum Member {
    Inst(u32),
    Move(u32),
    Spill(u32),
    Reload(u32),
    Remat(u32),
}

impl From<chordal::Member> for Member {
    fn from(member: chordal::Member) -> Self {
        match member {
            chordal::Member::Inst(inst) => Member::Inst(inst.0),
            chordal::Member::Move(class) => Member::Move(class.0.into()),
            chordal::Member::Spill(class) => Member::Spill(class.0.into()),
            chordal::Member::Reload(class) => Member::Reload(class.0.into()),
            chordal::Member::Remat(inst) => Member::Remat(inst.0),
        }
    }
}

#[repr(u8)]
enum Asks {
    CanLeave,
    Leave,
    CanJoin,
    Join,
}

#[repr(C)]
struct Question {
    bundle: Slice<Member>,
    subject: Member,
    asks: Asks,
    to: u8,
}

#[repr(C)]
pub struct Bundling {
    list: Slice<[Inst; 2]>,
    context: *mut c_void,
    answer: Option<extern "C" fn(*mut c_void, &Question) -> bool>,
}

impl Bundling {
    /// Gives `function` its bundles, and returns who answers for them, if it can have any.
    pub fn apply(&self, function: &mut Function) -> Option<impl Bundler + use<>> {
        function.bundles.list.extend(self.list.iter().map(|&[first, last]| Bundle { first, last }));
        Some(Glue { context: self.context, answer: self.answer?, members: Vec::new() })
    }
}

struct Glue {
    context: *mut c_void,
    answer: extern "C" fn(*mut c_void, &Question) -> bool,
    members: Vec<Member>,
}

impl Glue {
    fn ask(&mut self, asks: Asks, bundle: &[chordal::Member], subject: Member, to: Exit) -> bool {
        self.members.clear();
        self.members.extend(bundle.iter().copied().map(Member::from));
        let to = match to {
            Exit::Before => 0,
            Exit::After => 1,
            Exit::Deleted => 2,
        };
        let question = Question { bundle: self.members.as_slice().into(), subject, asks, to };
        (self.answer)(self.context, &question)
    }
}

impl Bundler for Glue {
    fn can_leave(&mut self, bundle: &[chordal::Member], member: Inst, to: Exit) -> bool {
        self.ask(Asks::CanLeave, bundle, Member::Inst(member.0), to)
    }

    fn leave(&mut self, bundle: &[chordal::Member], member: Inst, to: Exit) {
        self.ask(Asks::Leave, bundle, Member::Inst(member.0), to);
    }

    fn can_join(&mut self, bundle: &[chordal::Member], newcomer: chordal::Member) -> bool {
        self.ask(Asks::CanJoin, bundle, newcomer.into(), Exit::After)
    }

    fn join(&mut self, bundle: &[chordal::Member], newcomer: chordal::Member) {
        self.ask(Asks::Join, bundle, newcomer.into(), Exit::After);
    }
}

#[repr(C)]
pub struct Packet {
    edits: [u32; 2],
    insts: [u32; 2],
}

impl From<&chordal::Packet> for Packet {
    fn from(packet: &chordal::Packet) -> Self {
        Packet {
            edits: [packet.edits.start, packet.edits.end].map(|position| position as u32),
            insts: packet.insts.map_or([0; 2], |bundle| [bundle.first.0, bundle.last.0 + 1]),
        }
    }
}
