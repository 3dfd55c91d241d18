//! Presents each bundle to the other phases as one instruction, and takes their answer apart again.
//!
//! The last member gets the operands and clobbers of all, and the others are left empty, so every id
//! keeps its meaning. A read of a new result is dropped, and its constraint goes to the definition.
//! Each member that can be rematerialized has a *model* in an unreachable block at the end: the
//! instruction that the other phases name when they run it again.

use alloc::borrow::Cow;
use alloc::collections::BTreeMap;
use alloc::format;
use alloc::vec::Vec;

use super::{Bundle, Bundles};
use crate::allocation::{Action, Allocation, Point};
use crate::function::{Constraint, Function, Instruction, Kind, Operand};
use crate::ids::{Class, Id, Inst, Reg, Set, Value};
use crate::target::{RegSet, Target};

/// Why a bundle cannot be one instruction.
pub(super) type Clash = &'static str;

pub(super) struct Fuser<'a> {
    function: &'a Function,
    /// With a set for each two that the members of one bundle clobber.
    pub target: Cow<'a, Target>,
    unions: BTreeMap<(Set, Set), Set>,
    /// For each operand seen so far, the position of the fused operand that stands for it.
    pub sources: Vec<usize>,
    /// The members that have models, in their order.
    pub modelled: Vec<Inst>,
}

impl<'a> Fuser<'a> {
    pub fn new(target: &'a Target, function: &'a Function) -> Self {
        let (unions, sources, modelled) = Default::default();
        Self { function, target: Cow::Borrowed(target), unions, sources, modelled }
    }

    /// The function with each of `whole` as one instruction.
    pub fn function(&mut self, whole: &Bundles) -> Result<Function, (Bundle, Clash)> {
        let (function, mut clash) = (self.function, Ok(()));
        let mut fused = function.clone();
        self.sources.clear();
        self.modelled.clear();
        fused.rewrite_insts(|inst, operands| {
            let (bundle, own) = (whole.around(inst), *function.instruction(inst));
            if bundle.first == bundle.last {
                self.sources.extend(operands.len()..operands.len() + function.operands(inst).len());
                operands.extend_from_slice(function.operands(inst));
                return own;
            }
            if own.remat.is_some() {
                self.modelled.push(inst);
            }
            if inst != bundle.last {
                return Instruction { pinned: own.pinned, ..Instruction::default() };
            }
            self.bundle(bundle, operands).map_err(|why| clash = Err((bundle, why))).unwrap_or(own)
        });
        clash?;
        for callee in &mut fused.links.callees {
            callee.inst = whole.around(callee.inst).last;
        }
        self.add_models(&mut fused);
        Ok(fused)
    }

    /// A function that does nothing but run `bundle`, on undefined values.
    pub fn alone(&mut self, bundle: Bundle) -> Result<Function, Clash> {
        let mut operands = Vec::new();
        let instruction = Instruction { kind: Kind::Plain, ..self.bundle(bundle, &mut operands)? };
        let mut probe = Function::default();
        probe.reserved = self.function.reserved;
        probe.add_block(None);
        let mut renamed = BTreeMap::new();
        for Operand { value, role, .. } in &mut operands {
            let class = self.function.class(*value);
            *value = *renamed.entry(*value).or_insert_with(|| {
                let new = probe.add_value(class);
                if !role.is_def() {
                    let undef = Instruction { kind: Kind::Undef, ..Instruction::default() };
                    probe.add_inst(undef, [Operand::write(new, Constraint::Class(class))]);
                }
                new
            });
        }
        probe.add_inst(instruction, operands);
        probe.add_inst(Instruction::default(), []);
        Ok(probe)
    }

    /// Appends the operands of `bundle` as one instruction, and returns the rest of that.
    fn bundle(&mut self, bundle: Bundle, all: &mut Vec<Operand>) -> Result<Instruction, Clash> {
        let (function, start) = (self.function, all.len());
        let pinned = function.instruction(bundle.last).pinned;
        let mut fused = Instruction { pinned, ..Instruction::default() };
        for inst in bundle.members() {
            let instruction = function.instruction(inst);
            let ahead = start..all.len();
            self.member(inst, all, start)?;
            if instruction.kind == Kind::Return {
                self.spare_callers(&mut fused, &all[ahead])?;
            }
            fused.clobbers = self.union(fused.clobbers, instruction.clobbers);
            fused.needs_frame |= instruction.needs_frame;
            if fused.kind == Kind::Plain {
                fused.kind = instruction.kind;
            }
        }
        Ok(fused)
    }

    /// Appends the operands of one member to those of its bundle, which begin at `start`.
    fn member(&mut self, inst: Inst, all: &mut Vec<Operand>, start: usize) -> Result<(), Clash> {
        let (first, own) = (self.sources.len(), all.len());
        for &operand in self.function.operands(inst) {
            let constraint = in_register(operand.constraint);
            let defines = |def: &Operand| def.role.is_def() && def.value == operand.value;
            let def = all[start..own].iter().position(defines).filter(|_| !operand.role.is_def());
            self.sources.push(def.map_or(all.len(), |def| start + def));
            let Some(def) = def else {
                all.push(Operand { constraint, ..operand });
                continue;
            };
            let bound = match all[start + def].constraint {
                Constraint::Tied(source) => start + usize::from(source),
                _ => start + def,
            };
            all[bound].constraint = (self.both(operand.value, all[bound].constraint, constraint))
                .ok_or(
                "no register or class suits both the definition of a new result and its use",
            )?;
        }
        for operand in &mut all[own..] {
            if let Constraint::Tied(to) = &mut operand.constraint {
                let source = self.sources[first + usize::from(*to)];
                if source < own {
                    return Err(
                        "a definition is tied to a new result, so two members write one register",
                    );
                }
                *to = u16::try_from(source - start).or(Err("it has too many operands"))?;
            }
        }
        Ok(())
    }

    /// A constraint to the registers that two others allow `value`.
    fn both(&self, value: Value, a: Constraint, b: Constraint) -> Option<Constraint> {
        use Constraint::{Any, Class as In, Fixed};
        let target = &*self.target;
        let is_within = |sub: Class, class| target.cells.classes[sub].is_within(class);
        let named = |it| if it == Any { In(self.function.class(value)) } else { it };
        match (named(a), named(b)) {
            (Fixed(a), Fixed(b)) => (a == b).then_some(Fixed(a)),
            (Fixed(reg), In(class)) | (In(class), Fixed(reg)) => {
                target.class(class).regs.contains(&reg).then_some(Fixed(reg))
            }
            (In(a), In(b)) if is_within(a, b) => Some(In(a)),
            (In(a), In(b)) if is_within(b, a) => Some(In(b)),
            (In(a), In(b)) => {
                let size = target.class(a).size;
                let common = (0..target.classes().len()).map(Class::new).filter(|&class| {
                    is_within(class, a) && is_within(class, b) && target.class(class).size == size
                });
                common.max_by_key(|&class| target.class(class).regs.len()).map(In)
            }
            _ => None,
        }
    }

    /// Keeps the members ahead of a return, which have these operands, out of the callee-saved
    /// registers: those are restored by then.
    fn spare_callers(&mut self, fused: &mut Instruction, all: &[Operand]) -> Result<(), Clash> {
        let (cells, saved) = (&self.target.cells, self.function.callee_saved);
        let mut defs = all.iter().filter(|operand| operand.role.is_def()).peekable();
        let has_defs = defs.peek().is_some();
        let is_saved = |def: &Operand| {
            let bound = match def.constraint {
                Constraint::Tied(source) => all[usize::from(source)].constraint,
                own => own,
            };
            let covered = cells.covered(saved, self.function.class(def.value));
            matches!(bound, Constraint::Fixed(reg) if cells.regs[reg] & covered != 0)
        };
        if defs.any(is_saved) || cells.overlap(fused.clobbers, saved) {
            return Err("a member writes a callee-saved register as the function returns");
        }
        if has_defs {
            fused.clobbers = self.union(fused.clobbers, saved);
        }
        Ok(())
    }

    fn union(&mut self, a: Set, b: Set) -> Set {
        if a == b || a.min(b) == Set::EMPTY {
            return a.max(b);
        }
        *self.unions.entry((a, b)).or_insert_with(|| {
            let (target, sets) = (&*self.target, [a, b].map(|set| self.target.set(set)));
            let is_spared = |&reg: &Reg| {
                target.cells.widest[reg].is_some_and(|class| {
                    let covered = target.cells.covered(a, class) | target.cells.covered(b, class);
                    covered & target.cells.regs[reg] == 0
                })
            };
            let union = RegSet {
                name: format!("{}+{}", sets[0].name, sets[1].name),
                regs: sets.iter().flat_map(|set| &set.regs).copied().collect(),
                except: sets
                    .iter()
                    .flat_map(|set| &set.except)
                    .copied()
                    .filter(is_spared)
                    .collect(),
            };
            self.target.to_mut().add_set(union).expect("the registers exist")
        })
    }

    fn add_models(&self, fused: &mut Function) {
        if self.modelled.is_empty() {
            return;
        }
        fused.add_block(Some(0.0));
        for &inst in &self.modelled {
            let operands = self.function.operands(inst);
            let result = fused.add_value(self.function.class(operands[0].value));
            let operands = operands.iter().map(|&operand| Operand {
                value: if operand.role.is_def() { result } else { operand.value },
                constraint: in_register(operand.constraint),
                ..operand
            });
            let model = Instruction { pinned: Set::EMPTY, ..*self.function.instruction(inst) };
            fused.add_inst(model, operands);
        }
        fused.add_inst(Instruction::default(), []);
    }

    /// Turns the allocation of the last fused function into one of the original.
    pub fn undo(&self, whole: &Bundles, allocation: &mut Allocation) {
        let insts = self.function.all_insts().len();
        let is_real = |at| !matches!(at, Point::Before(inst) if inst.index() >= insts);
        allocation.places = self.sources.iter().map(|&at| allocation.places[at]).collect();
        allocation.forms.truncate(insts);
        allocation.live_ins.retain(|live| is_real(live.at));
        allocation.edits.retain(|edit| is_real(edit.at));
        for edit in &mut allocation.edits {
            if let Point::Before(inst) = &mut edit.at {
                *inst = whole.around(*inst).first;
            }
            if let Action::Remat { inst, .. } = &mut edit.action
                && let Some(model) = inst.index().checked_sub(insts)
            {
                *inst = self.modelled[model];
            }
        }
        // Only what held at the last member held after all the edits.
        allocation.locations.retain_mut(|location| {
            let (head, tail) = (whole.around(location.first), whole.around(location.last));
            let is_kept = head.last <= location.last && location.last.index() < insts;
            if is_kept && tail.last != location.last {
                location.last = Inst(tail.first.0 - 1);
            }
            location.first = head.first;
            is_kept
        });
    }
}

/// A member is not folded, since that would make another instruction of it.
fn in_register(constraint: Constraint) -> Constraint {
    if let Constraint::Foldable(class) = constraint { Constraint::Class(class) } else { constraint }
}
