//! Values, and how instructions mention them.

use core::fmt;

use crate::{PReg, RegClass};

/// An SSA value: a number and a class.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub struct VReg(u32);

impl VReg {
    /// The width of a value's number.
    pub const MAX_BITS: usize = 30;
    /// The highest number, which stands for no value.
    pub const MAX: usize = (1 << Self::MAX_BITS) - 1;

    /// The value of `class` with this number.
    #[inline]
    pub const fn new(number: usize, class: RegClass) -> Self {
        debug_assert!(number <= Self::MAX);
        Self(number as u32 * 4 + class as u32)
    }

    /// Its number.
    #[inline]
    pub const fn vreg(self) -> usize {
        self.bits() / 4
    }

    /// Its class.
    #[inline]
    pub const fn class(self) -> RegClass {
        RegClass::from_index(self.bits() % 4)
    }

    /// A placeholder.
    #[inline]
    pub const fn invalid() -> Self {
        Self::new(Self::MAX, RegClass::Int)
    }

    /// The number, above two bits of class. Cranelift relies on this layout.
    #[inline]
    pub const fn bits(self) -> usize {
        self.0 as usize
    }

    /// The inverse of [`bits`](Self::bits).
    #[inline]
    pub const fn from_bits(bits: u32) -> Self {
        Self(bits)
    }
}

impl From<u32> for VReg {
    #[inline]
    fn from(bits: u32) -> Self {
        Self(bits)
    }
}

impl fmt::Display for VReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.vreg())
    }
}

impl fmt::Debug for VReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}{}", self.class().letter())
    }
}

/// Where an operand may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub enum OperandConstraint {
    /// In a register or a spill slot.
    Any,
    /// In an allocatable register.
    Reg,
    /// In a spill slot.
    Stack,
    /// In this register, allocatable or not, or this fixed stack slot.
    FixedReg(PReg),
    /// For a definition: in the register of the use at this position, which is below 256.
    Reuse(usize),
    /// In an allocatable register whose number is below this power of two, which is at most 64.
    Limit(usize),
}

impl fmt::Display for OperandConstraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Any => f.write_str("any"),
            Self::Reg => f.write_str("reg"),
            Self::Stack => f.write_str("stack"),
            Self::FixedReg(reg) => write!(f, "fixed({reg})"),
            Self::Reuse(position) => write!(f, "reuse({position})"),
            Self::Limit(limit) => write!(f, "limit(0..{limit})"),
        }
    }
}

/// Whether an operand is written or read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub enum OperandKind {
    /// Written.
    Def = 0,
    /// Read.
    Use = 1,
}

/// When an operand is written or read. Only an early use and a late definition may hold different
/// values in one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub enum OperandPos {
    /// As the instruction starts.
    Early = 0,
    /// As it ends.
    Late = 1,
}

/// An [`OperandConstraint`] in two bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
enum Packed {
    Any,
    Reg,
    Stack,
    FixedReg(PReg),
    Reuse(u8),
    Limit(u8),
}

/// A value that an instruction reads or writes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Operand {
    vreg: VReg,
    constraint: Packed,
    kind: OperandKind,
    pos: OperandPos,
}

macro_rules! shorthands {
    ($(
        $(#[$doc:meta])*
        $name:ident($($arg:ident: $type:ty)?) = $pos:ident $kind:ident in $constraint:ident;
    )*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name(vreg: VReg $(, $arg: $type)?) -> Self {
            let constraint = OperandConstraint::$constraint $(($arg))?;
            Self::new(vreg, constraint, OperandKind::$kind, OperandPos::$pos)
        }
    )*};
}

impl Operand {
    /// An operand. Panics if the constraint's number is outside its documented range.
    #[inline]
    pub fn new(
        vreg: VReg,
        constraint: OperandConstraint,
        kind: OperandKind,
        pos: OperandPos,
    ) -> Self {
        let constraint = match constraint {
            OperandConstraint::Any => Packed::Any,
            OperandConstraint::Reg => Packed::Reg,
            OperandConstraint::Stack => Packed::Stack,
            OperandConstraint::FixedReg(reg) => Packed::FixedReg(reg),
            OperandConstraint::Reuse(position) => {
                Packed::Reuse(position.try_into().expect("a reused position is below 256"))
            }
            OperandConstraint::Limit(limit) => {
                assert!(limit.is_power_of_two() && limit <= 64, "a limit is 1, 2, 4, … or 64");
                Packed::Limit(limit as u8)
            }
        };
        Self { vreg, constraint, kind, pos }
    }

    shorthands! {
        /// An input in a register, which an output may take over.
        reg_use() = Early Use in Reg;
        /// An input in a register that no output takes over.
        reg_use_at_end() = Late Use in Reg;
        /// An output in a register, perhaps an input's.
        reg_def() = Late Def in Reg;
        /// An output in a register that no input has.
        reg_def_at_start() = Early Def in Reg;
        /// A register that the instruction has to itself.
        reg_temp() = Early Def in Reg;
        /// An output in the register of the input at `position`.
        reg_reuse_def(position: usize) = Late Def in Reuse;
        /// An input in `reg`, which an output may take over.
        reg_fixed_use(reg: PReg) = Early Use in FixedReg;
        /// An output in `reg`, which may be an input's.
        reg_fixed_def(reg: PReg) = Late Def in FixedReg;
        /// An input in `reg`, which no output takes over.
        reg_fixed_use_at_end(reg: PReg) = Late Use in FixedReg;
        /// An output in `reg`, which no input has.
        reg_fixed_def_at_start(reg: PReg) = Early Def in FixedReg;
        /// An input in a register or a spill slot.
        any_use() = Early Use in Any;
        /// An output in a register or a spill slot.
        any_def() = Late Def in Any;
    }

    /// An operand with no value, whose allocation is simply `reg`, which must not be allocatable.
    #[inline]
    pub fn fixed_nonallocatable(reg: PReg) -> Self {
        Self::reg_fixed_use(VReg::new(VReg::MAX, reg.class()), reg)
    }

    /// The register, if [`fixed_nonallocatable`](Self::fixed_nonallocatable) made this operand.
    #[inline]
    pub fn as_fixed_nonallocatable(self) -> Option<PReg> {
        match self.constraint {
            Packed::FixedReg(reg) if self.vreg.vreg() == VReg::MAX => Some(reg),
            _ => None,
        }
    }

    /// The value.
    #[inline]
    pub fn vreg(self) -> VReg {
        self.vreg
    }

    /// The value's class.
    #[inline]
    pub fn class(self) -> RegClass {
        self.vreg.class()
    }

    /// Whether it is written or read.
    #[inline]
    pub fn kind(self) -> OperandKind {
        self.kind
    }

    /// When it is written or read.
    #[inline]
    pub fn pos(self) -> OperandPos {
        self.pos
    }

    /// Where it may be.
    #[inline]
    pub fn constraint(self) -> OperandConstraint {
        match self.constraint {
            Packed::Any => OperandConstraint::Any,
            Packed::Reg => OperandConstraint::Reg,
            Packed::Stack => OperandConstraint::Stack,
            Packed::FixedReg(reg) => OperandConstraint::FixedReg(reg),
            Packed::Reuse(position) => OperandConstraint::Reuse(position.into()),
            Packed::Limit(limit) => OperandConstraint::Limit(limit.into()),
        }
    }

    /// An encoding that only [`from_bits`](Self::from_bits) can read.
    pub fn bits(self) -> u64 {
        let (tag, number) = match self.constraint {
            Packed::Any => (0, 0),
            Packed::Reg => (1, 0),
            Packed::Stack => (2, 0),
            Packed::FixedReg(reg) => (3, reg.index() as u8),
            Packed::Reuse(position) => (4, position),
            Packed::Limit(limit) => (5, limit),
        };
        let how = u32::from_le_bytes([tag, number, self.kind as u8, self.pos as u8]);
        u64::from(how) << 32 | u64::from(self.vreg.0)
    }

    /// The inverse of [`bits`](Self::bits). Panics on anything else.
    pub fn from_bits(bits: u64) -> Self {
        use OperandConstraint::{Any, FixedReg, Limit, Reg, Reuse, Stack};
        let [.., tag, number, kind, pos] = bits.to_le_bytes().map(usize::from);
        let fixed = FixedReg(PReg::from_index(number));
        Self::new(
            VReg(bits as u32),
            [Any, Reg, Stack, fixed, Reuse(number), Limit(number)][tag],
            [OperandKind::Def, OperandKind::Use][kind],
            [OperandPos::Early, OperandPos::Late][pos],
        )
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.as_fixed_nonallocatable() {
            Some(reg) => write!(f, "{reg}"),
            None => {
                write!(f, "{:?} {:?} {:?} {}", self.pos, self.kind, self.vreg, self.constraint())
            }
        }
    }
}

impl fmt::Debug for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
