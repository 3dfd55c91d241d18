//! A function as the glue gives it.

use std::hint::select_unpredictable;

use chordal::{Class, Function, Reg, Set, Value, Waiver};

use super::{Runs, Slice, Text, frequency};

const NOT_OFFERED: u8 = u8::MAX;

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

impl Operand {
    fn convert(&self, classes: &[Class]) -> chordal::Operand {
        let role = match self.role {
            Role::Use => chordal::Role::Use,
            Role::LateUse => chordal::Role::LateUse,
            Role::Def => chordal::Role::Def,
            Role::EarlyDef => chordal::Role::EarlyDef,
        };
        // With one argument for all, the match below is a table and no branch.
        let is_own = matches!(self.constraint, Constraint::Own);
        let argument =
            select_unpredictable(is_own, classes[self.value.0 as usize].0, self.argument);
        let constraint = match self.constraint {
            Constraint::Own | Constraint::Class => chordal::Constraint::Class(Class(argument)),
            Constraint::Fixed => chordal::Constraint::Fixed(Reg(argument)),
            Constraint::Foldable => chordal::Constraint::Foldable(Class(argument)),
            Constraint::Tied => chordal::Constraint::Tied(argument),
            Constraint::Part => chordal::Constraint::Part(argument),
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
            let own = insts.until(block.insts_end);
            let first = operands.1 as u32;
            let operands = operands.until(own.last().map_or(first, |inst| inst.operands_end));
            function.add_insts(
                own.iter().map(|inst| (inst.convert(), (inst.operands_end - first) as usize)),
                operands.iter().map(|operand| operand.convert(classes)),
            );
            for edge in edges.until(block.edges_end) {
                function.add_edge(edge.convert(), args.until(edge.args_end).iter().copied());
            }
        }
    }
}
