//! Runs allocated code along random paths, and panics if it breaks a promise of the interface.
//!
//! The checker shares its translation with the allocator. This shares nothing with either.

use std::collections::HashMap;

use regalloc2::OperandConstraint::*;
use regalloc2::OperandKind::{Def, Use};
use regalloc2::OperandPos::{Early, Late};
use regalloc2::*;

use crate::program::Program;

pub fn run(program: &Program, env: &MachineEnv, output: &Output) {
    assert!(output.edits.is_sorted_by_key(|edit| edit.0));
    assert!(output.debug_locations.is_sorted_by(|a, b| (a.0, a.2) <= (b.0, b.1)));
    let mut random = fastrand::Rng::with_seed(0);
    for _ in 0..8 {
        let (values, cells) = Default::default();
        let mut state = State { program, env, output, values, cells, last_result: 0 };
        let mut block = Some(program.entry_block());
        for _ in 0..40 {
            block = block.and_then(|block| state.block(block, &mut random));
        }
    }
}

struct State<'a> {
    program: &'a Program,
    env: &'a MachineEnv,
    output: &'a Output,
    /// Every definition that runs has a result of its own.
    last_result: u32,
    values: HashMap<VReg, u32>,
    /// What each register and each single slot holds.
    cells: HashMap<Allocation, u32>,
}

impl State<'_> {
    /// Runs a block, and returns the next.
    fn block(&mut self, block: Block, random: &mut fastrand::Rng) -> Option<Block> {
        for step in self.output.block_insts_and_edits(self.program, block) {
            match step {
                InstOrEdit::Inst(inst) => self.inst(inst),
                InstOrEdit::Edit(&Edit::Move { from, to }) => {
                    let reg = self.real_register(from).or(self.real_register(to));
                    let class = reg.expect("a move between two places in memory").class();
                    self.write(to, class, self.read(from, class));
                }
            }
        }
        let succs = self.program.block_succs(block);
        let (position, &succ) = random.choice(succs.iter().enumerate())?;
        let args = self.program.branch_blockparams(block, Inst::invalid(), position);
        let args: Vec<u32> = args.iter().map(|arg| self.values[arg]).collect();
        self.values.extend(self.program.block_params(succ).iter().copied().zip(args));
        Some(succ)
    }

    fn inst(&mut self, inst: Inst) {
        self.debug_locations(inst);
        let (operands, places) = (self.program.inst_operands(inst), self.output.inst_allocs(inst));
        assert_eq!(operands.len(), places.len());
        let all = || operands.iter().copied().zip(places.iter().copied());
        for (operand, place) in all() {
            assert!(self.meets(operand, place, places), "{inst:?}: `{operand}` is in {place}");
        }
        let all = || all().filter(|it| it.0.as_fixed_nonallocatable().is_none());
        let is_reused =
            |place| all().any(|it| matches!(it.0.constraint(), Reuse(_)) && it.1 == place);
        let read = |state: &Self, wanted: &dyn Fn(Operand, Allocation) -> bool| {
            for (operand, place) in all().filter(|it| wanted(it.0, it.1)) {
                let (found, due) =
                    (state.read(place, operand.class()), state.values[&operand.vreg()]);
                assert_eq!(found, Some(due), "{inst:?}: `{operand}` is not in {place}");
            }
        };
        for (operand, _) in all().filter(|it| it.0.kind() == Def) {
            self.last_result += 1;
            self.values.insert(operand.vreg(), self.last_result);
        }
        let write = |state: &mut Self, pos| {
            for (operand, place) in all().filter(|it| (it.0.kind(), it.0.pos()) == (Def, pos)) {
                state.write(place, operand.class(), Some(state.values[&operand.vreg()]));
            }
        };
        read(self, &|operand, _| operand.kind() == Use);
        write(self, Early);
        read(self, &|operand, place| operand.kind() == Use && !is_reused(place));
        for reg in self.program.inst_clobbers(inst) {
            self.cells.remove(&Allocation::reg(reg));
        }
        write(self, Late);
        read(self, &|operand, place| {
            operand.kind() == Def || operand.pos() == Late && !is_reused(place)
        });
    }

    fn debug_locations(&self, inst: Inst) {
        let here = ProgPoint::before(inst);
        for &(label, from, to, place) in &self.output.debug_locations {
            if (from..to).contains(&here) {
                let mut requests = self.program.labels.iter();
                let is_met = requests.any(|&(vreg, from, to, wanted)| {
                    let found = (wanted == label && (from..to).contains(&inst))
                        .then(|| self.read(place, vreg.class()));
                    found.flatten().is_some_and(|found| self.values.get(&vreg) == Some(&found))
                });
                assert!(is_met, "{inst:?}: label {label} is not in {place}");
            }
        }
    }

    fn meets(&self, operand: Operand, place: Allocation, places: &[Allocation]) -> bool {
        let allocatable =
            |reg: &PReg| reg.class() == operand.class() && PRegSet::from(self.env).contains(*reg);
        let reg = place.as_reg().filter(allocatable);
        match operand.constraint() {
            Any => reg.is_some() || place.is_stack(),
            Reg => reg.is_some(),
            Stack => place.is_stack(),
            FixedReg(reg) => place == Allocation::reg(reg),
            Reuse(position) => place.is_reg() && place == places[position],
            Limit(limit) => reg.is_some_and(|reg| reg.hw_enc() < limit),
        }
    }

    fn real_register(&self, place: Allocation) -> Option<PReg> {
        place.as_reg().filter(|reg| !self.env.fixed_stack_slots.contains(reg))
    }

    fn cells_of(&self, place: Allocation, class: RegClass) -> Vec<Allocation> {
        let Some(slot) = place.as_stack() else { return vec![place] };
        let size = self.program.spillslot_size(class);
        let start = slot.index() - if self.program.named_by_last_slot { size - 1 } else { 0 };
        assert!(start.is_multiple_of(size) && start + size <= self.output.num_spillslots);
        (start..start + size).map(SpillSlot::new).map(Allocation::stack).collect()
    }

    fn read(&self, place: Allocation, class: RegClass) -> Option<u32> {
        let cells = self.cells_of(place, class);
        let first = self.cells.get(&cells[0]);
        first.copied().filter(|_| cells.iter().all(|cell| self.cells.get(cell) == first))
    }

    fn write(&mut self, place: Allocation, class: RegClass, result: Option<u32>) {
        for cell in self.cells_of(place, class) {
            self.cells.remove(&cell);
            self.cells.extend(result.map(|result| (cell, result)));
        }
    }
}
