//! How much code an allocation inserts.

use core::ops::AddAssign;

/// A number of instructions, as written and as executed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Count {
    /// How many there are.
    pub written: u64,
    /// How many run in one call of the function, by its frequencies.
    pub executed: f64,
}

impl AddAssign for Count {
    fn add_assign(&mut self, other: Self) {
        self.written += other.written;
        self.executed += other.executed;
    }
}

/// The cost of an allocation. Statistics of several functions add up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stats {
    /// The function's own instructions that remain.
    pub instructions: Count,
    /// Inserted moves, and copies that remain.
    pub moves: Count,
    /// Spills, and definitions written straight to a slot.
    pub spills: Count,
    /// Reloads, and uses read straight from a slot at a cost.
    pub reloads: Count,
    /// Rematerializations.
    pub remats: Count,
    /// Saves and restores of callee-saved registers.
    pub saves: Count,
    /// Edges that are split.
    pub splits: Count,
    /// The size of all slots together.
    pub slot_bytes: u64,
}

impl AddAssign for Stats {
    fn add_assign(&mut self, other: Self) {
        self.instructions += other.instructions;
        self.moves += other.moves;
        self.spills += other.spills;
        self.reloads += other.reloads;
        self.remats += other.remats;
        self.saves += other.saves;
        self.splits += other.splits;
        self.slot_bytes += other.slot_bytes;
    }
}
