//! One behaviour each. `Program::allocate` itself verifies every constraint and every value.

use regalloc2::OperandConstraint::*;
use regalloc2::OperandKind::{Def, Use};
use regalloc2::OperandPos::{Early, Late};
use regalloc2::*;

use crate::program::*;

fn def(vreg: VReg, constraint: OperandConstraint) -> Operand {
    Operand::new(vreg, constraint, Def, Late)
}

fn read(vreg: VReg, constraint: OperandConstraint) -> Operand {
    Operand::new(vreg, constraint, Use, Early)
}

#[test]
fn preferred_registers_come_first() {
    let output = Program::straight(&[&[def(v(0), Reg)], &[read(v(0), Reg)]]).allocate(&machine(8));
    assert_eq!(output.allocs, [Allocation::reg(p(4)); 2]);
    assert_eq!((output.edits.len(), output.num_spillslots), (0, 0));
}

#[test]
fn a_value_goes_from_any_constraint_to_any_other() {
    let outside = [UNALLOCATABLE, SCRATCH, ON_STACK[0], ON_STACK[1]].map(|it| FixedReg(p(it)));
    let all = [&[Any, Reg, Stack, Limit(1), Limit(64), FixedReg(p(3))][..], &outside].concat();
    for (from, to) in all.iter().flat_map(|&from| all.iter().map(move |&to| (from, to))) {
        for pos in [Early, Late] {
            let (first, second) =
                (Operand::new(v(0), from, Def, pos), Operand::new(v(0), to, Use, pos));
            Program::straight(&[&[first], &[second, read(v(0), from)]]).allocate(&machine(4));
        }
    }
}

#[test]
fn more_arguments_on_the_stack_than_registers() {
    let defs: Vec<_> = (0..4).map(|it| def(v(it), FixedReg(p(ON_STACK[it])))).collect();
    let uses: Vec<_> = (0..4).map(|it| read(v(it), FixedReg(p(ON_STACK[3 - it])))).collect();
    Program::straight(&[&defs, &uses]).allocate(&machine(1));
}

#[test]
fn a_branch_defines_values_outside_the_machine() {
    let mut program = Program::default();
    program
        .block(&[])
        .inst(&[def(v(0), FixedReg(p(ON_STACK[0]))), def(v(1), FixedReg(p(SCRATCH)))]);
    program.edge(1, &[v(0)]).edge(2, &[]);
    program.block(&[v(2)]).inst(&[read(v(2), Stack)]).inst(&[]).edge(3, &[]);
    program.block(&[]).inst(&[]).edge(3, &[]);
    program.block(&[]).inst(&[read(v(0), Reg), read(v(1), Reg), def(v(3), FixedReg(p(SCRATCH)))]);
    program.allocate(&machine(2));
}

#[test]
fn reuse_counts_operands_without_values_and_may_look_ahead() {
    let stack_pointer = Operand::fixed_nonallocatable(p(UNALLOCATABLE));
    for input in [Any, Reg, Limit(2), FixedReg(p(1)), FixedReg(p(UNALLOCATABLE))] {
        for pos in [Early, Late] {
            let (output, input) =
                (Operand::new(v(1), Reuse(2), Def, pos), Operand::new(v(0), input, Use, pos));
            let later = [read(v(0), Reg), read(v(1), Reg)];
            Program::straight(&[&[def(v(0), Stack)], &[stack_pointer, output, input], &later])
                .allocate(&machine(4));
        }
    }
}

#[test]
fn beside_a_reuse_no_output_takes_another_input() {
    let operands = [read(v(0), Reg), read(v(1), Reg), def(v(2), Reuse(0)), def(v(3), Reg)];
    let program = Program::straight(&[&[def(v(0), Reg), def(v(1), Reg)], &operands]);
    let output = program.allocate(&machine(8));
    assert_ne!(output.inst_allocs(Inst(1))[1], output.inst_allocs(Inst(1))[3]);
}

#[test]
fn a_late_use_that_no_register_survives_is_on_the_stack() {
    let mut program = Program::default();
    program.block(&[]).inst(&[def(v(0), Reg)]);
    let context = Operand::new(v(0), Any, Use, Late);
    program.inst(&[read(v(0), FixedReg(p(0))), def(v(1), FixedReg(p(0))), context]);
    program.clobbering((1..4).map(p)).edge(1, &[v(1)]);
    program.block(&[v(2)]).inst(&[read(v(2), Reg)]);
    assert!(program.allocate(&machine(4)).inst_allocs(Inst(1))[2].is_stack());
}

#[test]
fn repeated_definitions_share_the_strictest_place() {
    let defs = [def(v(0), Any), def(v(1), Reg), def(v(0), Limit(2)), def(v(0), FixedReg(p(1)))];
    let mut program = Program::straight(&[&defs, &[read(v(0), Reg), read(v(1), Reg)]]);
    assert_eq!(program.try_allocate(&machine(4)), Err(RegAllocError::SSA(v(0), Inst(0))));
    program.allow_repeats = true;
    let output = program.allocate(&machine(4));
    assert_eq!([0, 2, 3].map(|position| output.allocs[position]), [Allocation::reg(p(1)); 3]);
}

#[test]
fn wide_slots_are_aligned_and_their_padding_is_used() {
    let values = [v(0), VReg::new(1, RegClass::Float), v(2), v(3), v(4)];
    let (defs, uses) = (values.map(|it| def(it, Stack)), values.map(|it| read(it, Stack)));
    let mut program = Program::straight(&[&defs, &uses]);
    for named_by_last_slot in [false, true] {
        program.named_by_last_slot = named_by_last_slot;
        let output = program.allocate(&machine(2));
        assert_eq!(output.num_spillslots, 8);
        assert_eq!(output.allocs[1].index() % 4, if named_by_last_slot { 3 } else { 0 });
    }
}

#[test]
fn the_entry_may_come_last_and_head_a_loop() {
    let mut program = Program { entry: 2, ..Program::default() };
    program.block(&[]).inst(&[read(v(0), Stack)]);
    program.block(&[]).inst(&[]).edge(2, &[]);
    program.block(&[]).inst(&[def(v(0), Reg)]).edge(0, &[]).edge(1, &[]);
    program.allocate(&machine(2));
}

#[test]
fn a_label_follows_its_value_within_the_request() {
    let mut program = Program::default();
    program.block(&[]).inst(&[def(v(0), FixedReg(p(1)))]).inst(&[]);
    program.inst(&[]).clobbering([p(0), p(1)]).inst(&[]).inst(&[read(v(0), Stack)]).inst(&[]);
    program.labels =
        vec![(v(0), Inst(0), Inst(6), 7), (v(0), Inst(3), Inst(4), 5), (v(9), Inst(0), Inst(6), 1)];
    let output = program.allocate(&machine(2));
    let known = |label, inst| {
        let here = ProgPoint::before(Inst(inst));
        output.debug_locations.iter().any(|it| it.0 == label && (it.1..it.2).contains(&here))
    };
    let known = |label| (0..6).filter(|&inst| known(label, inst)).collect::<Vec<_>>();
    assert_eq!([known(7), known(5), known(1)], [vec![1, 2, 3, 4], vec![3], vec![]]);
}

#[test]
fn a_move_goes_to_the_cold_side() {
    for cold in [1, 2] {
        // Either side could keep the value where it is, at the price of a move on the other.
        let mut program = Program::default();
        program.block(&[]).inst(&[]).edge(1, &[]).edge(2, &[]);
        program.block(&[]).inst(&[def(v(1), FixedReg(p(2)))]).inst(&[]).edge(3, &[v(1)]);
        program.block(&[]).inst(&[def(v(2), FixedReg(p(3)))]).inst(&[]).edge(3, &[v(2)]);
        program.block(&[v(3)]).inst(&[read(v(3), Reg)]);
        program.blocks[cold].is_cold = true;
        let points: Vec<_> = program.allocate(&machine(4)).edits.iter().map(|it| it.0).collect();
        assert_eq!(points, [ProgPoint::before(program.block_insns(Block::new(cold)).last())]);
    }
}
