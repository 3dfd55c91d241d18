//! Proves an [`Output`] right with `chordal-check`.
//!
//! The proof starts from the output as the client sees it, and from a translation of the function
//! of its own, in which fixed stack slots and other places outside the allocatable set are ordinary
//! registers. So it covers the moves and the frame layout that this package adds, too.

use alloc::collections::BTreeMap;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use alloc::{format, vec};
use core::fmt;

use chordal::{Action, Form, Id, Place, Point, Slot, SlotShape};

use crate::input::{Input, Source};
use crate::machine::{Machine, Machines, nominal_size};
use crate::output::{name_offset, slot_count};
use crate::{
    Allocation, Block, Edit, Function, Inst, InstPosition, MachineEnv, OperandConstraint, Output,
    PRegSet, ProgPoint, RegClass,
};

/// Why an output is rejected: the first fault that was found.
#[derive(Clone, thiserror::Error)]
#[error("{0}")]
pub struct CheckerErrors(String);

/// Clients show the error through `expect`, so this is the message as well.
impl fmt::Debug for CheckerErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A check of one function's output.
#[derive(Debug)]
pub struct Checker<'a, F: Function> {
    func: &'a F,
    env: &'a MachineEnv,
    verdict: Result<(), String>,
}

impl<'a, F: Function> Checker<'a, F> {
    /// A checker that has seen no output yet.
    pub fn new(func: &'a F, env: &'a MachineEnv) -> Self {
        Self { func, env, verdict: Err("the checker was given no output".into()) }
    }

    /// Examines `output`.
    pub fn prepare(&mut self, output: &Output) {
        self.verdict = check(self.func, self.env, output);
    }

    /// Tells whether the output is right.
    pub fn run(self) -> Result<(), CheckerErrors> {
        self.verdict.map_err(CheckerErrors)
    }
}

fn check(func: &impl Function, env: &MachineEnv, output: &Output) -> Result<(), String> {
    let mut machines = Machines::default();
    let machine = machines.get(env, fixed_registers(func) & PRegSet::from(env).invert());
    let mut input = Input::default();
    input.read(func, machine, false, true).map_err(|error| error.to_string())?;

    let mut reader = Reader { machine, slots: BTreeMap::new() };
    let allocation = chordal::Allocation {
        forms: vec![Form::AsWritten; input.function.all_insts().len()],
        places: reader.places(func, &input, output)?,
        edits: reader.edits(func, &input, output)?,
        slots: reader.slots(func, output)?,
        ..chordal::Allocation::default()
    };
    chordal_check::check(&machine.target, &input.function, &allocation)
        .map_err(|violation| violation.to_string())
}

/// Every register to which a value is fixed.
fn fixed_registers(func: &impl Function) -> PRegSet {
    let operands = (0..func.num_insts()).flat_map(|inst| func.inst_operands(Inst::new(inst)));
    let fixed = operands.filter_map(|operand| match operand.constraint() {
        OperandConstraint::FixedReg(reg) if operand.as_fixed_nonallocatable().is_none() => {
            Some(reg)
        }
        _ => None,
    });
    fixed.collect()
}

/// Reads an output as one of chordal's allocations.
struct Reader<'a> {
    machine: &'a Machine,
    /// The slots met so far, by the client's index.
    slots: BTreeMap<(usize, RegClass), Slot>,
}

impl Reader<'_> {
    fn place(&mut self, allocation: Allocation, class: RegClass) -> Result<Place, String> {
        if let Some(slot) = allocation.as_stack() {
            let next = Slot::new(self.slots.len());
            return Ok(Place::Slot(*self.slots.entry((slot.index(), class)).or_insert(next)));
        }
        let reg = allocation.as_reg().and_then(|reg| self.machine.reg(reg));
        reg.map(Place::Reg).ok_or_else(|| format!("no value may be in {allocation}"))
    }

    fn places(
        &mut self,
        func: &impl Function,
        input: &Input,
        output: &Output,
    ) -> Result<Vec<Place>, String> {
        if output.inst_alloc_offsets != input.offsets
            || output.allocs.len() != input.sources.iter().count()
        {
            return Err("the allocations do not line up with the operands".into());
        }
        let mut places = vec![Place::None; input.function.all_operands().len()];
        let mut found = output.allocs.iter().zip(input.sources.iter());
        for inst in (0..func.num_insts()).map(Inst::new) {
            for (operand, (&allocation, source)) in func.inst_operands(inst).iter().zip(&mut found)
            {
                let agrees = match source {
                    Source::Given(reg) => allocation == Allocation::reg(reg),
                    Source::Place(index) => {
                        let place = self.place(allocation, operand.class())?;
                        let earlier = core::mem::replace(&mut places[index as usize], place);
                        earlier == Place::None || earlier == place
                    }
                };
                if !agrees {
                    return Err(format!("instruction {} has `{operand}` in {allocation}", inst.0));
                }
            }
        }
        Ok(places)
    }

    fn edits(
        &mut self,
        func: &impl Function,
        input: &Input,
        output: &Output,
    ) -> Result<Vec<chordal::Edit>, String> {
        if !output.edits.is_sorted_by_key(|edit| edit.0) {
            return Err("the edits are out of order".into());
        }
        let blocks = (0..func.num_blocks()).map(Block::new);
        let terminators: Vec<Inst> = blocks.map(|block| func.block_insns(block).last()).collect();
        let prologue = input.function.all_insts().len() - func.num_insts();
        let mut edit = |at: ProgPoint, from, to| {
            let is_after = at.pos() == InstPosition::After;
            let inst = at.inst();
            if inst.index() >= func.num_insts()
                || is_after && terminators.binary_search(&inst).is_ok()
            {
                return Err(format!("the edit at {at:?} is in no block"));
            }
            let next = chordal::Inst::new(prologue + inst.index() + usize::from(is_after));
            Ok(chordal::Edit { at: Point::Before(next), action: self.action(from, to)? })
        };
        output.edits.iter().map(|&(at, Edit::Move { from, to })| edit(at, from, to)).collect()
    }

    fn action(&mut self, from: Allocation, to: Allocation) -> Result<Action, String> {
        let mut regs = [from, to].into_iter().filter_map(Allocation::as_reg);
        let reg = regs.find(|&reg| !self.machine.fixed_stack_slots.contains(reg));
        let reg = reg.ok_or_else(|| format!("the move from {from} to {to} has no register"))?;
        let ends = (self.place(from, reg.class())?, self.place(to, reg.class())?);
        let class = self.machine.home(reg.class()).expect("the register is in its class");
        Ok(match ends {
            (Place::Reg(from), Place::Reg(to)) => Action::Move { class, from, to },
            (Place::Reg(from), Place::Slot(to)) => Action::Spill { class, from, to },
            (Place::Slot(from), Place::Reg(to)) => Action::Reload { class, from, to },
            _ => unreachable!("one end is a register"),
        })
    }

    /// Chordal takes slots to be separate, so that is verified here.
    fn slots(&self, func: &impl Function, output: &Output) -> Result<Vec<SlotShape>, String> {
        let mut shapes = vec![SlotShape { size: 0, align: 0 }; self.slots.len()];
        let mut free = 0;
        for (&(name, class), slot) in &self.slots {
            let count = slot_count(func, class);
            let fits = |&start: &usize| {
                start >= free
                    && start.is_multiple_of(count)
                    && start + count <= output.num_spillslots
            };
            let start =
                name.checked_sub(name_offset(func, count)).filter(fits).ok_or_else(|| {
                    format!(
                        "stack{name} is misaligned, overlaps another slot or is outside the frame"
                    )
                })?;
            free = start + count;
            shapes[slot.index()] =
                SlotShape { size: nominal_size(class), align: nominal_size(class) };
        }
        Ok(shapes)
    }
}
