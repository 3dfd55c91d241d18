//! The register file as bit masks.
//!
//! Registers that overlap or share a class belong to one *bank*, and banks never affect each other.
//! A bank is divided into at most 64 *cells*: the units that it takes to tell which class members
//! overlap. `al`, `ax`, `eax` and `rax` are one cell between them, and a pair is two. Every phase
//! names a register by its mask of cells; only the output turns masks back into registers.

use alloc::collections::BTreeMap;
use alloc::vec;
use alloc::vec::Vec;
use core::cmp::Reverse;

use super::{RegClass, RegSet, Register};
use crate::error::TargetError;
use crate::ids::{Class, Id, Reg, Set, Table, ids};
use crate::util::UnionFind;

/// Some of a bank's cells, one a bit. As the place of a value, 0 means no register.
pub(crate) type Cells = u64;

ids! {
    pub(crate) struct Bank(u16) = "bank";
}

impl Bank {
    /// Its bit in a summary of banks. Distant banks may share one.
    #[inline]
    pub fn bit(self) -> u64 {
        1 << (self.0 % 64)
    }
}

/// A class in terms of cells.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ClassCells {
    pub bank: Bank,
    /// The cells of all members.
    pub all: Cells,
    /// The most cells that a member takes. Members of a class of width 1 never overlap.
    pub width: u32,
    /// The members, in order of preference.
    pub members: Vec<(Cells, Reg)>,
    /// The width is 1 and lower cells are preferred, so choosing is counting zeros.
    ascending: bool,
    by_cell: [Reg; 64],
    /// The same number for all classes of a bank whose members have the same cells.
    pub shape: u32,
    /// A bit for each class that has all this one's members.
    within: Vec<u64>,
}

impl ClassCells {
    /// Whether every member is a member of `other` too.
    #[inline]
    pub fn is_within(&self, other: Class) -> bool {
        self.within[other.index() / 64] >> (other.index() % 64) & 1 != 0
    }

    /// The member that occupies exactly `cells`, which must exist.
    #[inline]
    pub fn reg(&self, cells: Cells) -> Reg {
        if self.width == 1 {
            return self.reg_in(cells);
        }
        self.members.iter().find(|member| member.0 == cells).expect("a member of the class").1
    }

    /// As [`reg`](Self::reg), for a class of width 1.
    #[inline]
    pub fn reg_in(&self, cell: Cells) -> Reg {
        self.by_cell[cell.trailing_zeros() as usize % 64]
    }

    /// Whether some member occupies exactly `cells`.
    #[inline]
    pub fn has(&self, cells: Cells) -> bool {
        if self.width == 1 {
            return (cells & self.all != 0) & (cells & cells.wrapping_sub(1) == 0);
        }
        self.members.iter().any(|member| member.0 == cells)
    }

    /// Whether some member lies within `room`.
    #[inline]
    pub fn fits(&self, room: Cells) -> bool {
        if self.width == 1 { room & self.all != 0 } else { self.first(room).is_some() }
    }

    /// The most preferred member that lies within `room`.
    #[inline]
    pub fn first(&self, room: Cells) -> Option<Cells> {
        if self.ascending {
            let room = room & self.all;
            return (room != 0).then(|| room & room.wrapping_neg());
        }
        self.members.iter().map(|member| member.0).find(|cells| cells & !room == 0)
    }
}

#[derive(Clone, Debug, PartialEq)]
struct SetCells {
    /// For each class, the cells of the members that the set covers.
    by_class: Table<Class, Cells>,
    /// For each class, its other cells.
    outside: Vec<Cells>,
    /// For each bank, some cell of every register that is covered, and all cells of the narrowest.
    by_bank: Table<Bank, Cells>,
    /// The units of the registers named, sorted.
    units: Vec<u32>,
    /// Whether it covers any class member at all.
    allocatable: bool,
    /// The [bits](Bank::bit) of the banks where it covers a register and spares one with the same cells.
    uneven: u64,
}

/// Everything that is derived from a target once.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct CellMap {
    pub classes: Table<Class, ClassCells>,
    /// The cells of each class member; 0 for other registers.
    pub regs: Table<Reg, Cells>,
    /// For each bank, whether registers with the same cells are always low parts of one another, so
    /// that a value can be read at another width without moving.
    pub has_views: Table<Bank, bool>,
    /// The largest class that each register is in and that can be copied, or else any that it is in.
    pub widest: Table<Reg, Option<Class>>,
    /// The class members, with their numbers of cells and their banks, sorted.
    by_width: Vec<(u32, Bank, Cells, Reg)>,
    sets: Table<Set, SetCells>,
}

impl CellMap {
    pub fn new(registers: &[Register], classes: &[RegClass]) -> Result<Self, TargetError> {
        // Larger classes go first, so that cells are numbered in the order that matters most.
        let mut by_size: Vec<&RegClass> = classes.iter().collect();
        by_size.sort_by_key(|class| Reverse(class.regs.len()));
        let mut seen = vec![false; registers.len()];
        let mut members: Vec<Reg> = by_size.iter().flat_map(|class| &class.regs).copied().collect();
        members.retain(|reg| !core::mem::replace(&mut seen[reg.index()], true));

        let mut sharers = BTreeMap::<u32, Vec<Reg>>::new();
        for &reg in &members {
            for &unit in &registers[reg.index()].units {
                sharers.entry(unit).or_default().push(reg);
            }
        }
        let mut joined = UnionFind::default();
        joined.reset(registers.len());
        for regs in sharers.values().chain(classes.iter().map(|class| &class.regs)) {
            regs.windows(2).for_each(|pair| joined.union(pair[0], pair[1]));
        }

        let mut map = Self::default();
        map.regs.reset(registers.len(), 0);
        let mut banks = BTreeMap::<Reg, (Bank, u32)>::new();
        for &reg in &members {
            let (_, used) =
                banks.entry(joined.find(reg)).or_insert_with(|| (map.has_views.add(true), 0));
            for unit in &registers[reg.index()].units {
                let regs = &sharers[unit];
                let told_apart = regs.iter().fold(!0, |all, &r| all & map.regs[r]) != 0;
                let is_implied = |other: &u32| {
                    let more = &sharers[other];
                    more.len() > regs.len() && regs.iter().all(|r| more.contains(r))
                };
                if told_apart || registers[reg.index()].units.iter().any(is_implied) {
                    continue;
                }
                if *used == Cells::BITS {
                    let register = registers[reg.index()].name.clone();
                    return Err(TargetError::BankTooLarge { register });
                }
                regs.iter().for_each(|&r| map.regs[r] |= 1 << *used);
                *used += 1;
            }
        }

        let mut bank_of = |reg| banks[&joined.find(reg)].0;
        let mut twins = BTreeMap::<(Bank, Cells), Vec<Reg>>::new();
        let is_low = |part: Reg, whole: Reg| {
            registers[whole.index()].parts.iter().any(|p| p.reg == part && p.offset == 0)
        };
        for &reg in &members {
            let twins = twins.entry((bank_of(reg), map.regs[reg])).or_default();
            map.has_views[bank_of(reg)] &= twins.iter().all(|&t| is_low(t, reg) || is_low(reg, t));
            twins.push(reg);
        }
        let words = classes.len().div_ceil(64);
        let mut member_of = vec![0u64; registers.len() * words];
        for (i, class) in classes.iter().enumerate() {
            class.regs.iter().for_each(|r| member_of[r.index() * words + i / 64] |= 1 << (i % 64));
        }
        map.widest.reset(registers.len(), None);
        for (index, class) in classes.iter().enumerate() {
            let rank = |class: &RegClass| (!class.uncopyable, class.size);
            for &reg in &class.regs {
                if map.widest[reg].is_none_or(|best| rank(class) > rank(&classes[best.index()])) {
                    map.widest[reg] = Some(Class::new(index));
                }
            }
        }
        let mut shapes = BTreeMap::new();
        for class in classes {
            let mut cells = class_cells(class, bank_of(class.regs[0]), &map.regs, &mut shapes)?;
            let common =
                |w| class.regs.iter().fold(!0, |a, r| a & member_of[r.index() * words + w]);
            cells.within.extend((0..words).map(common));
            map.classes.add(cells);
        }
        let ranked = |&reg: &Reg| (map.regs[reg].count_ones(), bank_of(reg), map.regs[reg], reg);
        map.by_width = members.iter().map(ranked).collect();
        map.by_width.sort_unstable();
        Ok(map)
    }

    pub fn add_set(&mut self, registers: &[Register], classes: &[RegClass], set: &RegSet) {
        let mut units: Vec<u32> =
            set.regs.iter().flat_map(|reg| &registers[reg.index()].units).copied().collect();
        units.sort_unstable();
        units.dedup();
        let mut covered: Vec<bool> = (registers.iter().zip(self.regs.iter()))
            .map(|(r, &cells)| cells != 0 && r.units.iter().any(|u| units.binary_search(u).is_ok()))
            .collect();
        for reg in &set.except {
            covered[reg.index()] = false;
            registers[reg.index()].parts.iter().for_each(|part| covered[part.reg.index()] = false);
        }
        let mut by_class = Table::default();
        for (class, cells) in classes.iter().zip(self.classes.iter()) {
            let hit = class.regs.iter().filter(|reg| covered[reg.index()]);
            // A covered tuple blocks only the cells that no surviving member has.
            let kept = cells.members.iter().filter(|member| !covered[member.1.index()]);
            let kept = kept.fold(0, |all, member| all | member.0);
            let mask = hit.fold(0, |all, &reg| {
                let own = self.regs[reg];
                all | if own & !kept != 0 { own & !kept } else { own }
            });
            by_class.add(mask);
        }
        let allocatable = covered.contains(&true);
        let is_hit = |member: &(_, _, _, Reg)| covered[member.3.index()];
        let mut by_bank = Table::default();
        by_bank.reset(self.banks(), 0);
        for alike in self.by_width.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let narrower = by_bank[alike[0].1];
            let new = alike.iter().filter(|member| is_hit(member) && member.2 & narrower == 0);
            by_bank[alike[0].1] |= new.fold(0, |all, member| all | member.2);
        }
        let twins = self.by_width.array_windows().filter(|[a, b]| (a.1, a.2) == (b.1, b.2));
        let uneven = twins.filter(|[a, b]| is_hit(a) != is_hit(b));
        let uneven = uneven.fold(0, |all, [a, _]| all | a.1.bit());
        let outside =
            self.classes.iter().zip(by_class.iter()).map(|(class, hit)| class.all & !hit).collect();
        self.sets.add(SetCells { by_class, outside, by_bank, units, allocatable, uneven });
    }

    #[inline]
    pub fn banks(&self) -> usize {
        self.has_views.len()
    }

    /// The cells that a value of `class` must keep clear of to escape `set`.
    #[inline]
    pub fn covered(&self, set: Set, class: Class) -> Cells {
        self.sets[set].by_class[class]
    }

    /// For each class, the cells that `set` does not cover.
    #[inline]
    pub fn outside(&self, set: Set) -> &[Cells] {
        &self.sets[set].outside
    }

    /// The cells of `bank` that `set` covers for at least one class, but not those that a tuple only
    /// adds to a covered lane.
    #[inline]
    pub fn touched(&self, set: Set, bank: Bank) -> Cells {
        self.sets[set].by_bank[bank]
    }

    /// Whether `set` covers any register that a value could be in.
    #[inline]
    pub fn matters(&self, set: Set) -> bool {
        set != Set::EMPTY && self.sets[set].allocatable
    }

    /// The [bits](Bank::bit) of the banks where `set` may destroy a register and spare its low part.
    #[inline]
    pub fn uneven_banks(&self, set: Set) -> u64 {
        self.sets[set].uneven
    }

    /// Whether two sets name overlapping registers.
    pub fn overlap(&self, a: Set, b: Set) -> bool {
        self.sets[a].units.iter().any(|unit| self.sets[b].units.binary_search(unit).is_ok())
    }
}

fn class_cells(
    class: &RegClass,
    bank: Bank,
    regs: &Table<Reg, Cells>,
    shapes: &mut BTreeMap<(Bank, Vec<Cells>), u32>,
) -> Result<ClassCells, TargetError> {
    let members: Vec<_> = class.regs.iter().map(|&reg| (regs[reg], reg)).collect();
    let mut sorted: Vec<Cells> = members.iter().map(|member| member.0).collect();
    let in_order = sorted.is_sorted();
    sorted.sort_unstable();
    if sorted.windows(2).any(|pair| pair[0] == pair[1]) {
        return Err(TargetError::SameRegisterTwice { class: class.name.clone() });
    }
    let all = sorted.iter().fold(0, |all, cells| all | cells);
    let width = sorted.iter().map(|cells| cells.count_ones()).max().unwrap_or(1);
    let mut by_cell = [Reg::default(); 64];
    for &(cells, reg) in &members {
        by_cell[cells.trailing_zeros() as usize] = reg;
    }
    let next = shapes.len() as u32;
    let shape = *shapes.entry((bank, sorted)).or_insert(next);
    let ascending = in_order && width == 1;
    Ok(ClassCells { bank, all, width, members, ascending, by_cell, shape, within: Vec::new() })
}
