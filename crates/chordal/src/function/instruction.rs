//! What a host says of one instruction: its operands, their constraints, and its other forms.

use crate::ids::{Class, Reg, Set, Value};

/// Whether an operand is read or written, and when.
///
/// An instruction acts in two steps:
///
/// | step | reads | writes |
/// |---|---|---|
/// | early | [`Role::Use`] | [`Role::EarlyDef`] |
/// | late | [`Role::LateUse`] | [`Role::Def`], clobbers |
///
/// So a `Def` or a clobber may take the place of a `Use`, but not of a `LateUse`; an `EarlyDef`
/// overlaps no use but the one it is tied to; and no two definitions overlap. A definition lies in a
/// clobbered register only when it is fixed there, or tied to a use that is. Two uses share a place
/// only if they read the same value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Read before any `Def` is written.
    Use,
    /// Still needed when the definitions and clobbers are written.
    LateUse,
    /// Written after every `Use` is read.
    Def,
    /// Written while the uses are still needed.
    EarlyDef,
}

impl Role {
    /// Whether the operand is written.
    #[inline]
    pub fn is_def(self) -> bool {
        matches!(self, Role::Def | Role::EarlyDef)
    }
}

/// Where an operand may be. A register is always an unreserved member of the value's own class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constraint {
    /// A register of this class, whose members must all be in the value's class.
    Class(Class),
    /// This register.
    Fixed(Reg),
    /// As `Class`, or else a stack slot at a cost. At most one such operand of an instruction is in
    /// a slot; a use and the definition tied to it count as one.
    Foldable(Class),
    /// Any register or slot, at no cost, for any number of operands.
    Any,
    /// A stack slot.
    Stack,
    /// For a definition: the place of the operand at this position, which is a [`Role::Use`] with
    /// a `Class`, `Fixed` or `Foldable` constraint that no other definition is tied to. Both values
    /// have the same class.
    Tied(u16),
    /// The [part](crate::Part) at this offset of a tuple's register. The tuple is the instruction's
    /// only operand that is no part, and has a `Class` constraint. If it is a `Def`, the parts are
    /// `Use`s and the instruction *builds* it; if it is a `Use`, they are `Def`s and it is *taken
    /// apart*. Parts do not overlap, and need not fill the tuple. The instruction is
    /// [`Kind::Plain`], no terminator, and has no clobbers, recipe or commuted form.
    ///
    /// The allocator tries to have each part defined in place, and moves those that are not. So the
    /// host emits no code for such an instruction, unless it does something besides.
    Part(u16),
}

/// A value that an instruction reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    /// The value.
    pub value: Value,
    /// Whether it is read or written, and when.
    pub role: Role,
    /// Where it may be.
    pub constraint: Constraint,
}

impl Operand {
    /// A [`Role::Use`] of `value`.
    #[inline]
    pub fn read(value: Value, constraint: Constraint) -> Self {
        Self { value, role: Role::Use, constraint }
    }

    /// A [`Role::Def`] of `value`.
    #[inline]
    pub fn write(value: Value, constraint: Constraint) -> Self {
        Self { value, role: Role::Def, constraint }
    }
}

/// The little that the allocator knows of what an instruction does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// Anything not listed below.
    #[default]
    Plain,
    /// Copies its second operand, a `Use`, to its first, a `Def`. Both have `Class` constraints, and
    /// it is no terminator and has no clobbers. The allocator deletes it where it can, and the two
    /// values are then one; otherwise the host emits it like any other instruction.
    ///
    /// The classes may differ in size. A narrower result is the low bytes of the source. A wider one
    /// has the source as its low bytes, and above them whatever the source's definition, or a move
    /// or reload in the source's class, leaves in the rest of the register, and no clobber may destroy.
    Copy,
    /// Defines its only operand, a `Def` with a `Class` constraint, as no value in particular. It is
    /// no terminator and has no clobbers, and is always deleted. Uses of the value get a place, whose
    /// contents do not matter.
    Undef,
    /// Calls a function.
    Call,
    /// Calls a function that may return twice, such as `setjmp`. The slot of a value that is live
    /// across it is never given to another, unless it only passes an argument of this very call's edges.
    CallTwice,
    /// Leaves the function, by a return or a tail call: the terminator of a block with no edges. Any
    /// other block with no edges is taken to trap, and to be rarely reached.
    Return,
}

/// An instruction, apart from its operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Instruction {
    /// What it does.
    pub kind: Kind,
    /// The registers that it destroys.
    pub clobbers: Set,
    /// The registers in which the host keeps data of its own up to this instruction. From the end of
    /// the one before (for a block's first: of each predecessor's terminator) no inserted code writes
    /// them, no value that is still needed here lies in them, and only a fixed definition is put there.
    /// This instruction may define them, but by an early definition only if that is fixed there.
    pub pinned: Set,
    /// The cost of running it again elsewhere to get its result back, if that is allowed. Its first
    /// operand is a `Def` with a `Class` constraint, and it is no terminator. If it is
    /// [`Kind::Plain`], up to two *inputs* may follow: `Use`s with `Class` or `Foldable` constraints,
    /// on which alone the result depends. It is run again only where they are in registers, and
    /// destroys its clobbers again. It is deleted if nothing needs the original.
    ///
    /// The definition may instead be tied to an input, if there is a [three-address
    /// form](Self::untied). That form is then the one that runs again.
    pub remat: Option<u8>,
    /// The position of a second `Use`, itself tied to nothing, that may trade constraints with the
    /// use that the first tied definition names. The definition is then tied to this one. Their
    /// classes have the same registers; if they differ in size, such a tie is not in a slot.
    pub commutes: Option<u16>,
    /// The extra cost of a three-address form, if there is one. In it the first tied definition takes
    /// any register that its use's constraint allows, and no `Foldable` operand is in a slot.
    ///
    /// An instruction that takes a single [part](Constraint::Part) out of a tuple may have one too. The
    /// part then takes any register of its class, the host copies it there, and the tuple can stay.
    pub untied: Option<u8>,
    /// It uses the host's own part of the frame, such as a local's address or an argument on the stack.
    /// The frame is then up here, or wherever it is rematerialized, and stays up until the return.
    /// Calls need the frame without saying so, but only while they run.
    pub needs_frame: bool,
}
