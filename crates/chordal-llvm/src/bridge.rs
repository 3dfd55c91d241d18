//! The plain data that crosses to and from the glue, and its conversion to the library's types.
//!
//! This mirrors `glue/Bridge.h` field for field.

#![allow(dead_code, reason = "only the glue makes the input's variants and reads the output")]

use std::borrow::Cow;
use std::ffi::OsStr;
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use chordal::{Action, Allocation, Class, Function, Reg, Set, Value, Waiver};

use crate::bundles::Packet;

pub const NO_INDEX: u32 = u32::MAX;
const NOT_OFFERED: u8 = u8::MAX;

/// Borrowed items. The glue keeps its own alive for the call that they are passed to, and reads
/// ours only until its next call.
#[repr(C)]
pub struct Slice<T> {
    data: *const T,
    len: usize,
}

impl<T> From<&[T]> for Slice<T> {
    fn from(items: &[T]) -> Self {
        Self { data: items.as_ptr(), len: items.len() }
    }
}

impl<T> Deref for Slice<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        if self.len == 0 {
            return &[];
        }
        // SAFETY: only slices from the glue are read, and only during the call that brought them.
        unsafe { std::slice::from_raw_parts(self.data, self.len) }
    }
}

pub type Text = Slice<u8>;

impl Text {
    pub fn to_str(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self)
    }

    pub fn to_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(self))
    }
}

#[repr(C)]
pub struct Part {
    pub reg: Reg,
    pub offset: u32,
}

#[derive(Clone, Copy)]
#[repr(u8)]
enum Role {
    Use,
    LateUse,
    Def,
    EarlyDef,
}

#[derive(Clone, Copy)]
#[repr(u8)]
enum Constraint {
    Own,
    Class,
    Fixed,
    Foldable,
    Tied,
    Part,
}

#[repr(C)]
struct Operand {
    value: Value,
    role: Role,
    constraint: Constraint,
    argument: u16,
}

#[derive(Clone, Copy)]
#[repr(u8)]
enum Kind {
    Plain,
    Copy,
    Undef,
    Call,
    CallTwice,
    Return,
}

#[repr(C)]
struct Inst {
    operands_end: u32,
    clobbers: Set,
    pinned: Set,
    kind: Kind,
    remat: u8,
    commutes: u8,
    untied: u8,
    needs_frame: bool,
}

#[derive(Clone, Copy)]
#[repr(u8)]
enum EdgeKind {
    Splittable,
    Unsplittable,
    Exceptional,
}

#[repr(C)]
struct Edge {
    to: chordal::Block,
    args_end: u32,
    weight: f32,
    clobbers: Set,
    kind: EdgeKind,
}

#[repr(C)]
struct Block {
    params_end: u32,
    insts_end: u32,
    edges_end: u32,
    frequency: f32,
}

#[derive(Clone, Copy)]
#[repr(u8)]
enum Saves {
    OnEntry,
    Wrapped,
    WrappedWithFrame,
}

#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Linkage {
    Replaceable,
    Exact,
    Internal,
}

impl From<Linkage> for chordal::Linkage {
    fn from(linkage: Linkage) -> Self {
        match linkage {
            Linkage::Replaceable => Self::Replaceable,
            Linkage::Exact => Self::Exact,
            Linkage::Internal => Self::Internal,
        }
    }
}

#[repr(C)]
pub struct Label {
    pub mnemonic: Text,
    pub directory: Text,
    pub file: Text,
    pub line: u32,
}

#[repr(C)]
pub struct Input {
    name: Text,
    reserved: Set,
    callee_saved: Set,
    saves: Saves,
    classes: Slice<Class>,
    blocks: Slice<Block>,
    params: Slice<Value>,
    insts: Slice<Inst>,
    operands: Slice<Operand>,
    edges: Slice<Edge>,
    args: Slice<Value>,
    watched: Slice<Value>,
    pub labels: Slice<Label>,
    linkage: Linkage,
    waivable: Set,
    price: f32,
    pub bundles: crate::bundles::Bundling,
    pub most_registers: u32,
    pub delays: crate::delays::Delaying,
}

/// Hands out the consecutive runs of an array.
pub struct Runs<'a, T>(&'a [T], usize);

impl<'a, T> Runs<'a, T> {
    pub fn new(items: &'a [T]) -> Self {
        Self(items, 0)
    }

    pub fn until(&mut self, end: u32) -> &'a [T] {
        &self.0[std::mem::replace(&mut self.1, end as usize)..end as usize]
    }
}

pub fn frequency(number: f32) -> Option<f32> {
    (number >= 0.0).then_some(number)
}

impl Operand {
    fn convert(&self, classes: &[Class]) -> chordal::Operand {
        let role = match self.role {
            Role::Use => chordal::Role::Use,
            Role::LateUse => chordal::Role::LateUse,
            Role::Def => chordal::Role::Def,
            Role::EarlyDef => chordal::Role::EarlyDef,
        };
        let constraint = match self.constraint {
            Constraint::Own => chordal::Constraint::Class(classes[self.value.0 as usize]),
            Constraint::Class => chordal::Constraint::Class(Class(self.argument)),
            Constraint::Fixed => chordal::Constraint::Fixed(Reg(self.argument)),
            Constraint::Foldable => chordal::Constraint::Foldable(Class(self.argument)),
            Constraint::Tied => chordal::Constraint::Tied(self.argument),
            Constraint::Part => chordal::Constraint::Part(self.argument),
        };
        chordal::Operand { value: self.value, role, constraint }
    }
}

impl Inst {
    fn convert(&self) -> chordal::Instruction {
        let offered = |number| (number != NOT_OFFERED).then_some(number);
        chordal::Instruction {
            kind: match self.kind {
                Kind::Plain => chordal::Kind::Plain,
                Kind::Copy => chordal::Kind::Copy,
                Kind::Undef => chordal::Kind::Undef,
                Kind::Call => chordal::Kind::Call,
                Kind::CallTwice => chordal::Kind::CallTwice,
                Kind::Return => chordal::Kind::Return,
            },
            clobbers: self.clobbers,
            pinned: self.pinned,
            remat: offered(self.remat),
            commutes: offered(self.commutes).map(u16::from),
            untied: offered(self.untied),
            needs_frame: self.needs_frame,
        }
    }
}

impl Edge {
    fn convert(&self) -> chordal::Successor {
        let kind = match self.kind {
            EdgeKind::Splittable => chordal::EdgeKind::Splittable,
            EdgeKind::Unsplittable => chordal::EdgeKind::Unsplittable,
            EdgeKind::Exceptional => chordal::EdgeKind::Exceptional(self.clobbers),
        };
        chordal::Successor { block: self.to, kind, weight: frequency(self.weight) }
    }
}

impl Input {
    /// Makes `function` this function.
    pub fn build(&self, function: &mut Function) {
        function.clear();
        function.name.push_str(&self.name.to_str());
        function.reserved = self.reserved;
        function.callee_saved = self.callee_saved;
        function.saves = match self.saves {
            Saves::OnEntry => chordal::Saves::OnEntry,
            Saves::Wrapped => chordal::Saves::Wrapped,
            Saves::WrappedWithFrame => chordal::Saves::WrappedWithFrame,
        };
        function.links.linkage = self.linkage.into();
        function.links.waiver =
            frequency(self.price).map(|price| Waiver { regs: self.waivable, price });
        function.watched.extend_from_slice(&self.watched);
        let classes = &*self.classes;
        for &class in classes {
            function.add_value(class);
        }
        let (mut params, mut args) = (Runs(&self.params, 0), Runs(&self.args, 0));
        let (mut insts, mut edges) = (Runs(&self.insts, 0), Runs(&self.edges, 0));
        let mut operands = Runs(&self.operands, 0);
        for block in self.blocks.iter() {
            function.add_block(frequency(block.frequency));
            for &param in params.until(block.params_end) {
                function.add_param(param);
            }
            for inst in insts.until(block.insts_end) {
                let operands = operands.until(inst.operands_end).iter();
                function.add_inst(inst.convert(), operands.map(|operand| operand.convert(classes)));
            }
            for edge in edges.until(block.edges_end) {
                function.add_edge(edge.convert(), args.until(edge.args_end).iter().copied());
            }
        }
    }
}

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
pub struct SlotShape {
    pub size: u32,
    pub align: u32,
}

impl From<chordal::SlotShape> for SlotShape {
    fn from(chordal::SlotShape { size, align }: chordal::SlotShape) -> Self {
        SlotShape { size, align }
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

#[repr(C)]
pub struct Failure {
    pub message: Text,
    pub at: u32,
}
