//! What an allocated function destroys, and the sets that stand for that at its calls.

use alloc::collections::BTreeMap;
use alloc::vec;
use alloc::vec::Vec;

use super::survey::Visits;
use crate::allocation::{Action, Allocation, Form, Place, Point};
use crate::function::{Constraint, EdgeKind, Function};
use crate::ids::{Id, Inst, Reg, Set};
use crate::target::{RegSet, Register, Target};

/// For each register of the target, whether it is meant.
pub(super) type Marks = Vec<bool>;

/// The registers that `function` may have written when it returns, but for parts of others.
///
/// Code that cannot reach a return is left out: an exception or a `longjmp` arrives with no more than
/// the convention promises anyway.
pub(super) fn written(
    target: &Target,
    function: &Function,
    allocation: &Allocation,
    visits: &[Visits],
) -> Vec<Reg> {
    // The host may do as it likes with what it reserves.
    let mut sets = vec![function.links.overhead, function.reserved];
    let mut marks = vec![false; target.registers().len()];
    let mut edits = allocation.edits.as_slice();
    let mut on_edges = &edits[edits.partition_point(|it| it.at < Point::Edge(Id::new(0)))..];
    for block in function.blocks() {
        let (insts, edges) = (function.insts(block), function.edges(block));
        let end = Point::Before(Id::new(insts.indices().end));
        let own = edits.split_off(..edits.partition_point(|edit| edit.at < end));
        let end = Point::Edge(Id::new(edges.indices().end));
        let leaving = on_edges.split_off(..on_edges.partition_point(|edit| edit.at < end));
        if visits[block.index()].is_doomed {
            continue;
        }
        for edit in own.into_iter().chain(leaving).flatten() {
            if let Action::Remat { inst, .. } = edit.action {
                sets.push(function.instruction(inst).clobbers);
            }
            if let Action::Move { to, .. } | Action::Reload { to, .. } | Action::Remat { to, .. } =
                edit.action
            {
                marks[to.index()] = true;
            }
        }
        for inst in insts {
            sets.push(function.instruction(inst).pinned);
            if allocation.forms[inst.index()] != Form::Deleted {
                sets.push(function.instruction(inst).clobbers);
            }
            let places = &allocation.places[function.operand_range(inst)];
            for (operand, place) in function.operands(inst).iter().zip(places) {
                if let (true, Place::Reg(reg)) = (operand.role.is_def(), place) {
                    marks[reg.index()] = true;
                }
            }
        }
        for to in edges.map(|edge| function.successor(edge)) {
            sets.push(function.instruction(function.first_inst(to.block)).pinned);
            if let (EdgeKind::Exceptional(set), false) =
                (to.kind, visits[to.block.index()].is_doomed)
            {
                sets.push(set);
            }
        }
    }
    sets.sort_unstable();
    sets.dedup();
    sets.iter().flat_map(|&set| &target.set(set).regs).for_each(|reg| marks[reg.index()] = true);
    for (index, register) in target.registers().iter().enumerate() {
        if marks[index] {
            let parts = register.parts.iter().filter(|part| part.reg.index() != index);
            parts.for_each(|part| marks[part.reg.index()] = false);
        }
    }
    marked(&marks).collect()
}

pub(super) fn marked(marks: &[bool]) -> impl Iterator<Item = Reg> + '_ {
    marks.iter().enumerate().filter(|it| *it.1).map(|it| Reg::new(it.0))
}

/// The registers that a set of `regs`, but for `except`, covers.
pub(super) fn covered(target: &Target, regs: &[Reg], except: &[Reg]) -> Marks {
    let mut units: Vec<u32> =
        regs.iter().flat_map(|&it| &target.register(it).units).copied().collect();
    units.sort_unstable();
    let is_hit = |unit| units.binary_search(unit).is_ok();
    let mut marks: Marks =
        target.registers().iter().map(|it| it.units.iter().any(is_hit)).collect();
    for &reg in except {
        marks[reg.index()] = false;
        target.register(reg).parts.iter().for_each(|part| marks[part.reg.index()] = false);
    }
    marks
}

pub(super) fn covered_by(target: &Target, set: Set) -> Marks {
    covered(target, &target.set(set).regs, &target.set(set).except)
}

/// Whether a register is its parts side by side, and nothing more.
fn is_tuple(target: &Target, register: &Register) -> bool {
    let parts = || register.parts.iter().map(|part| &target.register(part.reg).units);
    register.units.iter().all(|unit| parts().any(|units| units.contains(unit)))
        && parts().all(|units| register.units.iter().any(|unit| !units.contains(unit)))
}

/// All that a call's clobbers depend on.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Footprint {
    pub written: Vec<Reg>,
    pub waived: Vec<Reg>,
    pub callee_saved: Set,
}

/// A target that gains sets as calls need them. Adding a set is slow, and few are distinct, so each is
/// added once.
pub(super) struct Sets {
    pub target: Target,
    by_marks: BTreeMap<Marks, Set>,
    narrowed: BTreeMap<Set, BTreeMap<Footprint, Set>>,
}

impl Sets {
    pub fn new(target: &Target) -> Self {
        Self { target: target.clone(), by_marks: BTreeMap::new(), narrowed: BTreeMap::new() }
    }

    /// The clobbers of a call that by convention has `convention`.
    pub fn narrow(&mut self, convention: Set, callee: &Footprint) -> Set {
        if let Some(&set) = self.narrowed.get(&convention).and_then(|known| known.get(callee)) {
            return set;
        }
        let target = &self.target;
        let kept = target.set(callee.callee_saved);
        let saved =
            kept.regs.iter().filter(|reg| kept.except.is_empty() && !callee.waived.contains(reg));
        let written = covered(target, &callee.written, &saved.copied().collect::<Vec<_>>());
        let mut marks = covered_by(target, convention);
        for (index, mark) in marks.iter_mut().enumerate() {
            // Prologues and inserted code may change the flags, and nobody says so.
            let class = target.cells.widest[Reg::new(index)];
            let is_tracked = class.is_some_and(|class| !target.class(class).uncopyable);
            *mark = *mark && (written[index] || !is_tracked);
        }
        // The convention may cover one half of a pair, and the callee write only the other.
        let waived = covered(target, &callee.waived, &[]);
        let is_lost = |(index, register): (usize, &Register)| {
            let is_whole = is_tuple(target, register)
                && !register.parts.iter().any(|it| marks[it.reg.index()]);
            marks[index] && !is_whole || waived[index]
        };
        let marks = target.registers().iter().enumerate().map(is_lost).collect();
        let set = self.add(marks);
        self.narrowed.entry(convention).or_default().insert(callee.clone(), set);
        set
    }

    /// What an exceptional edge that destroys `own` does on top of that, if it leaves from `call`: an
    /// unwinder restores only what the convention has saved.
    pub fn thrown(&mut self, own: Set, caller: &Function, call: Inst) -> Set {
        let (convention, operands) = (caller.instruction(call).clobbers, caller.operands(call));
        let results = operands.iter().filter(|operand| operand.role.is_def()).filter_map(|def| {
            let source = if let Constraint::Tied(to) = def.constraint {
                &operands[usize::from(to)]
            } else {
                def
            };
            if let Constraint::Fixed(reg) = source.constraint { Some(reg) } else { None }
        });
        let RegSet { regs, except, .. } = self.target.set(convention);
        let lost =
            covered(&self.target, regs, &except.iter().copied().chain(results).collect::<Vec<_>>());
        self.add(covered_by(&self.target, own).iter().zip(lost).map(|(a, b)| a | b).collect())
    }

    /// A set that covers all that is marked, and as little else as can be said.
    pub fn add(&mut self, marks: Marks) -> Set {
        let Self { target, by_marks, .. } = self;
        *by_marks.entry(marks).or_insert_with_key(|marks| {
            let has_marked_part = |reg: Reg| {
                let mut parts = target.register(reg).parts.iter();
                parts.any(|part| part.reg != reg && marks[part.reg.index()])
            };
            let size = |reg: Reg| target.register(reg).parts.len();
            let is_implied = |reg: Reg| {
                let mut parts = target.register(reg).parts.iter();
                parts.any(|part| marks[part.reg.index()] && size(part.reg) < size(reg))
            };
            let regs: Vec<Reg> = marked(marks).filter(|&reg| !is_implied(reg)).collect();
            let overlapping = covered(target, &regs, &[]);
            let except =
                marked(&overlapping).filter(|&it| !marks[it.index()] && !has_marked_part(it));
            let set = RegSet { name: "exact".into(), except: except.collect(), regs };
            target.add_set(set).expect("the registers are the target's")
        })
    }
}
