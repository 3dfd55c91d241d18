//! How registers relate, worked out from units and parts alone.
//!
//! Only the registers that the allocation names or must save are of interest, so the tables hold
//! no others. That keeps a small function cheap on a large target.

use alloc::collections::BTreeMap;
use alloc::vec;
use alloc::vec::Vec;

use chordal::{Allocation, EdgeKind, Function, Id, Place, Reg, RegSet, Saves, Set, Target};

use crate::output::Effect;

/// All lists are sorted.
pub(crate) struct Registers {
    overlapping: Vec<Vec<Reg>>,
    views: Vec<Vec<Reg>>,
    covered: BTreeMap<Set, Vec<Reg>>,
}

impl Registers {
    pub fn new(target: &Target, function: &Function, allocation: &Allocation) -> Self {
        let named = named_registers(target, function, allocation);
        let is_low = |part, whole| {
            target.register(whole).parts.iter().any(|low| low.reg == part && low.offset == 0)
        };
        let mut overlapping = vec![Vec::new(); target.registers().len()];
        let mut views = overlapping.clone();
        for &reg in &named {
            for &other in named.iter().filter(|&&other| share_a_unit(target, reg, other)) {
                overlapping[reg.index()].push(other);
                if reg == other || is_low(reg, other) || is_low(other, reg) {
                    views[reg.index()].push(other);
                }
            }
        }
        let mut covered = BTreeMap::new();
        for set in named_sets(function) {
            covered.entry(set).or_insert_with(|| covered_among(target, target.set(set), &named));
        }
        Self { overlapping, views, covered }
    }

    /// The registers that share a unit with `reg`, itself included.
    pub fn overlapping(&self, reg: Reg) -> &[Reg] {
        &self.overlapping[reg.index()]
    }

    /// `reg`, its low parts, and the registers that it is a low part of.
    pub fn views(&self, reg: Reg) -> &[Reg] {
        &self.views[reg.index()]
    }

    /// The registers that a set of the function covers.
    pub fn covered(&self, set: Set) -> &[Reg] {
        &self.covered[&set]
    }

    pub fn covers(&self, set: Set, place: Place) -> bool {
        matches!(place, Place::Reg(reg) if self.covered(set).binary_search(&reg).is_ok())
    }

    pub fn overlap(&self, a: Place, b: Place) -> bool {
        match (a, b) {
            (Place::Reg(a), Place::Reg(b)) => self.overlapping(a).contains(&b),
            _ => a == b,
        }
    }
}

/// Whether destroying `clobbers` harms a register that the host keeps data in.
pub(crate) fn harms(target: &Target, clobbers: Set, pinned: Set) -> bool {
    let (clobbers, pinned) = (target.set(clobbers), target.set(pinned));
    let kept = covered_among(target, pinned, &pinned.regs);
    !kept.is_empty() && !covered_among(target, clobbers, &kept).is_empty()
}

pub(crate) fn share_a_unit(target: &Target, a: Reg, b: Reg) -> bool {
    target.register(a).units.iter().any(|unit| target.register(b).units.contains(unit))
}

/// The most bytes that a copy of `reg` can carry, if it can be copied.
pub(crate) fn width(target: &Target, reg: Reg) -> Option<u32> {
    let classes = target.classes().iter().filter(|c| !c.uncopyable && c.regs.contains(&reg));
    classes.map(|class| class.size).max()
}

/// The callee-saved registers whose saves are wrapped, even the reserved ones.
pub(crate) fn wrapped<'a>(target: &'a Target, function: &Function) -> &'a [Reg] {
    match function.saves {
        Saves::OnEntry => &[],
        Saves::Wrapped | Saves::WrappedWithFrame => &target.set(function.callee_saved).regs,
    }
}

/// Those of `regs` that `set` covers, in the same order.
pub(crate) fn covered_among(target: &Target, set: &RegSet, regs: &[Reg]) -> Vec<Reg> {
    let mut units: Vec<u32> =
        set.regs.iter().flat_map(|&reg| &target.register(reg).units).copied().collect();
    units.sort_unstable();
    let is_hit = |reg| target.register(reg).units.iter().any(|u| units.binary_search(u).is_ok());
    let is_spared = |reg| {
        let has = |whole| target.register(whole).parts.iter().any(|part| part.reg == reg);
        set.except.iter().any(|&spared| spared == reg || has(spared))
    };
    regs.iter().copied().filter(|&reg| is_hit(reg) && !is_spared(reg)).collect()
}

fn named_registers(target: &Target, function: &Function, allocation: &Allocation) -> Vec<Reg> {
    let edits = allocation.edits.iter().flat_map(|edit| match Effect::of(edit.action) {
        Effect::Copy { from, to, .. } => [from, to, Place::None],
        Effect::Remat { to, inputs: [a, b], .. } => {
            [a, b, Some(to)].map(|reg| reg.map_or(Place::None, Place::Reg))
        }
        Effect::Frame => [Place::None; 3],
    });
    let live_ins = allocation.live_ins.iter().map(|live| Place::Reg(live.reg));
    let locations = allocation.locations.iter().map(|location| location.place);
    let mut named = vec![false; target.registers().len()];
    for place in allocation.places.iter().copied().chain(edits).chain(live_ins).chain(locations) {
        if let Place::Reg(reg) = place {
            named[reg.index()] = true;
        }
    }
    for reg in wrapped(target, function).iter().chain(&allocation.frame_saves) {
        named[reg.index()] = true;
    }
    (0..named.len()).filter(|&index| named[index]).map(Reg::new).collect()
}

fn named_sets(function: &Function) -> impl Iterator<Item = Set> {
    let instructions = function.all_insts().map(|inst| function.instruction(inst));
    let thrown = function.all_edges().filter_map(|edge| match function.successor(edge).kind {
        EdgeKind::Exceptional(set) => Some(set),
        EdgeKind::Splittable | EdgeKind::Unsplittable => None,
    });
    instructions.flat_map(|i| [i.clobbers, i.pinned]).chain(thrown).chain([function.reserved])
}
