//! Physical registers, and the machine that they make up.

use alloc::vec::Vec;
use core::fmt;
use core::ops::{BitAnd, BitOr};

/// One of three register files that share nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub enum RegClass {
    /// Integers and addresses.
    Int = 0,
    /// Floating point, and vectors too on most machines.
    Float = 1,
    /// Vectors, where they have registers of their own.
    Vector = 2,
}

impl RegClass {
    pub(crate) const ALL: [Self; 3] = [Self::Int, Self::Float, Self::Vector];

    #[inline]
    pub(crate) const fn from_index(index: usize) -> Self {
        match index {
            0 => Self::Int,
            1 => Self::Float,
            2 => Self::Vector,
            _ => panic!("there are three classes"),
        }
    }

    pub(crate) fn letter(self) -> char {
        ['i', 'f', 'v'][self as usize]
    }
}

/// A physical register: a class, and a number below 64 within it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub struct PReg(u8);

impl PReg {
    /// The width of a register's number.
    pub const MAX_BITS: usize = 6;
    /// The highest number in a class.
    pub const MAX: usize = 63;
    /// The length of an array that any [`index`](Self::index) fits.
    pub const NUM_INDEX: usize = 256;
    /// The index of [`invalid`](Self::invalid).
    pub const INVALID: u8 = 63;

    /// The register of `class` with the number `hw_enc`.
    #[inline]
    pub const fn new(hw_enc: usize, class: RegClass) -> Self {
        debug_assert!(hw_enc <= Self::MAX);
        Self::from_index((class as usize) << Self::MAX_BITS | hw_enc)
    }

    /// Its number within its class.
    #[inline]
    pub const fn hw_enc(self) -> usize {
        self.index() & Self::MAX
    }

    /// Its class.
    #[inline]
    pub const fn class(self) -> RegClass {
        RegClass::from_index(self.index() >> Self::MAX_BITS)
    }

    /// Its number among all registers, 64 to a class.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// The inverse of [`index`](Self::index).
    #[inline]
    pub const fn from_index(index: usize) -> Self {
        Self(index as u8)
    }

    /// A placeholder.
    #[inline]
    pub const fn invalid() -> Self {
        Self(Self::INVALID)
    }

    /// The register, unless it is the placeholder.
    #[inline]
    pub const fn as_valid(self) -> Option<Self> {
        if self.0 == Self::INVALID { None } else { Some(self) }
    }
}

impl Default for PReg {
    fn default() -> Self {
        Self::invalid()
    }
}

impl fmt::Display for PReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "p{}{}", self.hw_enc(), self.class().letter())
    }
}

impl fmt::Debug for PReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A set of physical registers, a word to a class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub struct PRegSet([u64; 3]);

#[allow(clippy::len_without_is_empty, reason = "the interface is regalloc2's")]
impl PRegSet {
    /// No registers.
    #[inline]
    pub const fn empty() -> Self {
        Self([0; 3])
    }

    /// Whether `reg` is a member.
    #[inline]
    pub fn contains(&self, reg: PReg) -> bool {
        self.0[reg.class() as usize] >> reg.hw_enc() & 1 != 0
    }

    /// This set and `reg`.
    #[inline]
    pub const fn with(mut self, reg: PReg) -> Self {
        self.add(reg);
        self
    }

    /// Puts `reg` in.
    #[inline]
    pub const fn add(&mut self, reg: PReg) {
        self.0[reg.class() as usize] |= 1 << reg.hw_enc();
    }

    /// Takes `reg` out.
    #[inline]
    pub fn remove(&mut self, reg: PReg) {
        self.0[reg.class() as usize] &= !(1 << reg.hw_enc());
    }

    /// Puts all of `other` in.
    #[inline]
    pub fn union_from(&mut self, other: PRegSet) {
        *self = *self | other;
    }

    /// Keeps only what `other` has too.
    #[inline]
    pub fn intersect_from(&mut self, other: PRegSet) {
        *self = *self & other;
    }

    /// All other registers.
    #[inline]
    pub fn invert(&self) -> PRegSet {
        Self(self.0.map(|word| !word))
    }

    /// Whether it has no register of `class`.
    #[inline]
    pub fn is_empty(&self, class: RegClass) -> bool {
        self.0[class as usize] == 0
    }

    /// How many members it has.
    #[inline]
    pub fn len(&self) -> u32 {
        self.0.into_iter().map(u64::count_ones).sum()
    }

    /// The member with the highest index.
    pub fn max_preg(&self) -> Option<PReg> {
        self.into_iter().max()
    }

    /// Puts in every register with a lower index than `reg`.
    pub fn add_up_to(&mut self, reg: PReg) {
        self.union_from((0..reg.index()).map(PReg::from_index).collect());
    }
}

impl BitAnd for PRegSet {
    type Output = Self;
    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(core::array::from_fn(|class| self.0[class] & other.0[class]))
    }
}

impl BitOr for PRegSet {
    type Output = Self;
    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(core::array::from_fn(|class| self.0[class] | other.0[class]))
    }
}

/// The members of a [`PRegSet`], by rising index.
#[derive(Clone, Debug)]
pub struct PRegSetIter(PRegSet);

impl Iterator for PRegSetIter {
    type Item = PReg;
    #[inline]
    fn next(&mut self) -> Option<PReg> {
        let class = RegClass::ALL.into_iter().find(|&class| !self.0.is_empty(class))?;
        let reg = PReg::new(self.0.0[class as usize].trailing_zeros() as usize, class);
        self.0.remove(reg);
        Some(reg)
    }
}

impl IntoIterator for PRegSet {
    type Item = PReg;
    type IntoIter = PRegSetIter;
    #[inline]
    fn into_iter(self) -> PRegSetIter {
        PRegSetIter(self)
    }
}

impl IntoIterator for &PRegSet {
    type Item = PReg;
    type IntoIter = PRegSetIter;
    #[inline]
    fn into_iter(self) -> PRegSetIter {
        PRegSetIter(*self)
    }
}

impl FromIterator<PReg> for PRegSet {
    fn from_iter<I: IntoIterator<Item = PReg>>(regs: I) -> Self {
        regs.into_iter().fold(Self::empty(), Self::with)
    }
}

/// The allocatable registers.
impl From<&MachineEnv> for PRegSet {
    #[inline]
    fn from(env: &MachineEnv) -> Self {
        let sets = env.preferred_regs_by_class.iter().chain(&env.non_preferred_regs_by_class);
        sets.fold(Self::empty(), |all, &set| all | set)
    }
}

impl fmt::Display for PRegSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self).finish()
    }
}

/// The registers that a function may use. The arrays are indexed by [`RegClass`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub struct MachineEnv {
    /// The registers to try first.
    pub preferred_regs_by_class: [PRegSet; 3],
    /// The registers to try next. Each is taken to cost a save and a restore, unless the function
    /// clobbers it anyway.
    pub non_preferred_regs_by_class: [PRegSet; 3],
    /// Registers set aside for inserted code. Chordal needs none, and leaves them alone.
    pub scratch_by_class: [Option<PReg>; 3],
    /// Registers that are really places in memory, such as arguments on the stack. Only an operand
    /// that is fixed to one gets it, and no edit moves between one and other memory.
    pub fixed_stack_slots: Vec<PReg>,
}
