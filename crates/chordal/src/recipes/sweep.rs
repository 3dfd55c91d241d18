//! Removes what rematerialization has left without a reader: the stores to a slot that is never
//! loaded, a definition whose register is never read, and in turn the definitions that only fed it.

use alloc::collections::BinaryHeap;
use alloc::vec::Vec;
use core::ops::ControlFlow::{self, Break, Continue};

use crate::allocation::{Action, Allocation, Edit, Form, LiveIn, Place, Point};
use crate::analyse::{DEAD, Facts, Var};
use crate::assign::Assignment;
use crate::draft::Draft;
use crate::function::Kind;
use crate::ids::{Block, Id, Inst, Reg, Slot, Value};

/// How many instructions and edges a result is followed through before it is taken to be needed.
const EFFORT: usize = 512;

#[derive(Default)]
pub(crate) struct Sweeper {
    unread: Vec<Slot>,
    /// The definitions that may be dead. The latest comes first, and so before its inputs.
    suspects: BinaryHeap<Var>,
    /// The blocks that the result in hand is still in its register at the head of.
    reached: Vec<Block>,
    /// The live-ins that were only for deleted definitions.
    idle: Vec<(Point, Reg)>,
    /// The deleted definitions, each with the register that it would have written.
    deleted: Vec<(Var, Reg)>,
}

/// What becomes of a result in its register.
#[derive(PartialEq, Eq)]
enum Fate {
    Read,
    Overwritten,
}

impl Sweeper {
    /// Works on `draft`, whose edits are complete but for saves.
    pub fn run(&mut self, facts: &Facts, assignment: &Assignment, draft: &mut Draft) {
        self.deleted.clear();
        self.idle.clear();
        self.suspects.clear();
        let unused = facts.code.recipes.iter().filter(|&&var| facts.var(var).first == DEAD);
        self.suspects.extend(unused);
        if !draft.reruns.made.is_empty() {
            self.suspects.extend(draft.reruns.made.iter().map(|made| made.0));
            self.drop_stores(facts, draft);
        }
        let mut last = None;
        while let Some(var) = self.suspects.pop() {
            if last.replace(var) != Some(var) {
                self.try_delete(facts, assignment, draft, var);
            }
        }
        if !self.idle.is_empty() {
            self.idle.sort_unstable();
            let is_needed = |live: &LiveIn| self.idle.binary_search(&(live.at, live.reg)).is_err();
            draft.allocation.live_ins.retain(is_needed);
        }
    }

    /// Withdraws the locations in registers that deleted definitions never wrote.
    pub fn trim_locations(&self, facts: &Facts, allocation: &mut Allocation) {
        allocation.locations.retain(|location| {
            let (Some(name), Place::Reg(reg)) = (facts.code.names[location.value], location.place)
            else {
                return true;
            };
            let found = self.deleted.binary_search_by(|deleted| name.var.cmp(&deleted.0));
            !found.is_ok_and(|position| overlap(facts, self.deleted[position].1, reg))
        });
    }

    fn drop_stores(&mut self, facts: &Facts, draft: &mut Draft) {
        self.unread.clear();
        self.unread.extend(draft.reruns.made.iter().map(|made| made.1));
        self.unread.sort_unstable();
        self.unread.dedup();
        let mut keep = |slot| self.unread.binary_search(&slot).map(|at| self.unread.remove(at));
        for edit in &draft.allocation.edits {
            if let Action::Reload { from, .. } = edit.action {
                _ = keep(from);
            }
        }
        for &place in &draft.allocation.places {
            if let Place::Slot(slot) = place {
                _ = keep(slot);
            }
        }
        if self.unread.is_empty() {
            return;
        }
        self.unread.iter().for_each(|&slot| draft.slots.discard(slot));
        draft.script.retain(|action| match action {
            Action::Spill { to, .. } => self.unread.binary_search(to).is_err(),
            _ => true,
        });
        draft.collect(facts);
        let Allocation { edits, live_ins, .. } = &mut draft.allocation;
        live_ins.retain(|live| {
            matches!(live.at, Point::Before(_)) || !edits_from(edits, live.at, live.at).is_empty()
        });
    }

    fn try_delete(&mut self, facts: &Facts, assignment: &Assignment, draft: &mut Draft, var: Var) {
        let allocation = &mut draft.allocation;
        let Some(def) = facts.var(var).def else { return };
        let step = &facts.code.steps[facts.code.ops[def].step];
        let operands = facts.function.operand_range(step.inst);
        let is_optional = facts.function.instruction(step.inst).remat.is_some()
            && facts.flow.is_reachable(facts.var(var).block);
        let (Place::Reg(reg), true) = (allocation.places[operands.start], is_optional) else {
            return;
        };
        let (result, idle) =
            (Original { facts, assignment, allocation, var, reg }, self.idle.len());
        if self.is_read(&result, step.inst) {
            return self.idle.truncate(idle);
        }
        allocation.forms[step.inst.index()] = Form::Deleted;
        allocation.places[operands].fill(Place::None);
        draft.idle_copies.push(step.inst);
        self.deleted.push((var, reg));
        self.suspects.extend(facts.code.ops(step)[1..].iter().map(|op| op.var));
    }

    /// Follows a result from its definition along every path, and notes the live-ins on the way.
    fn is_read(&mut self, result: &Original, def: Inst) -> bool {
        let Original { facts, assignment, allocation, var, reg } = *result;
        let held = facts.class(facts.var(var).class).reg(facts.cells.regs[reg]);
        self.reached.clear();
        let (mut next, mut done, mut effort) = (Some((facts.var(var).block, def.0 + 1)), 0, EFFORT);
        while let Some((block, start)) = next {
            match result.through(Inst(start), facts.function.terminator(block), &mut effort) {
                Break(Fate::Read) => return true,
                Break(Fate::Overwritten) => {}
                Continue(()) => {
                    for edge in facts.flow.succs(block) {
                        let (to, point) = (facts.flow.edges[edge].to, Point::Edge(edge));
                        let fate = result.past(edits_from(&allocation.edits, point, point));
                        let is_passed = facts.code.args(edge).iter().any(|arg| arg.var == var);
                        if is_passed || fate == Break(Fate::Read) || effort == 0 {
                            return true;
                        }
                        effort -= 1;
                        self.idle.push((point, held));
                        let entry = facts.live.find(facts.code, to, var);
                        let Some(entry) = entry.filter(|_| fate.is_continue()) else { continue };
                        let is_own_edge = facts.flow.preds(to).len() == 1;
                        if is_own_edge || assignment.heads[entry] == facts.cells.regs[reg] {
                            self.idle.push((Point::Before(facts.function.first_inst(to)), held));
                        }
                        if !self.reached.contains(&to) {
                            self.reached.push(to);
                        }
                    }
                }
            }
            next = self.reached.get(done).map(|&to| (to, facts.function.first_inst(to).0));
            done += 1;
        }
        false
    }
}

/// The result of a definition, in the register that this wrote.
struct Original<'a> {
    facts: &'a Facts<'a>,
    assignment: &'a Assignment,
    allocation: &'a Allocation,
    var: Var,
    reg: Reg,
}

impl Original<'_> {
    /// Follows it through a stretch of one block.
    fn through(&self, first: Inst, last: Inst, effort: &mut usize) -> ControlFlow<Fate> {
        let Self { facts, allocation, var, reg, .. } = *self;
        let mut edits = edits_from(&allocation.edits, Point::Before(first), Point::Before(last));
        for inst in (first.0..=last.0).map(Inst) {
            let Some(left) = effort.checked_sub(1) else { return Break(Fate::Read) };
            *effort = left;
            let here = edits.iter().take_while(|edit| edit.at == Point::Before(inst)).count();
            self.past(&edits[..here])?;
            edits = &edits[here..];

            let operands = facts.function.operands(inst);
            if facts.function.instruction(inst).kind == Kind::Copy {
                // A deleted copy that was not folded leaves its result in its source's register.
                let is_own =
                    |value: Value| facts.code.names[value].is_some_and(|name| name.var == var);
                if is_own(operands[1].value) && !is_own(operands[0].value) {
                    return Break(Fate::Read);
                }
            }
            let places = &allocation.places[facts.function.operand_range(inst)];
            let touches = |is_def| {
                operands.iter().zip(places).any(|(operand, &place)| {
                    operand.role.is_def() == is_def
                        && matches!(place, Place::Reg(other) if overlap(facts, reg, other))
                })
            };
            settle(touches(false), touches(true))?;
        }
        Continue(())
    }

    fn past(&self, edits: &[Edit]) -> ControlFlow<Fate> {
        let is_hit = |other: Reg| overlap(self.facts, self.reg, other);
        edits.iter().try_for_each(|edit| match edit.action {
            Action::Move { from, to, .. } => settle(is_hit(from), is_hit(to)),
            Action::Spill { from, .. } => settle(is_hit(from), false),
            Action::Reload { to, .. } => settle(false, is_hit(to)),
            Action::Remat { to, inputs, .. } => {
                settle(inputs.into_iter().flatten().any(is_hit), is_hit(to))
            }
            _ => Continue(()),
        })
    }
}

fn settle(is_read: bool, is_written: bool) -> ControlFlow<Fate> {
    match (is_read, is_written) {
        (true, _) => Break(Fate::Read),
        (_, true) => Break(Fate::Overwritten),
        _ => Continue(()),
    }
}

fn overlap(facts: &Facts, a: Reg, b: Reg) -> bool {
    let bank = |reg| facts.cells.widest[reg].map(|class| facts.class(class).bank);
    facts.cells.regs[a] & facts.cells.regs[b] != 0 && bank(a) == bank(b)
}

/// The edits from one point up to and including another.
fn edits_from(edits: &[Edit], first: Point, last: Point) -> &[Edit] {
    let rest = &edits[edits.partition_point(|edit| edit.at < first)..];
    &rest[..rest.partition_point(|edit| edit.at <= last)]
}
