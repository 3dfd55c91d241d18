//! What the interface forbids, or cannot be done, gets the interface's error.

use regalloc2::OperandConstraint::Limit;
use regalloc2::RegAllocError::*;
use regalloc2::*;

use crate::program::*;

#[track_caller]
fn refused(program: &Program, error: RegAllocError) {
    assert_eq!(program.try_allocate(&machine(2)), Err(error));
}

/// Defines `v0` and `v1`, and then has an instruction with these operands.
fn after_defs(operands: &[Operand]) -> Program {
    Program::straight(&[&[Operand::reg_def(v(0)), Operand::reg_def(v(1))], operands])
}

fn start() -> Program {
    let mut program = Program::default();
    program.block(&[]).inst(&[Operand::reg_def(v(0))]);
    program
}

#[test]
fn blocks() {
    refused(&Program::default(), BB(Block(0)));
    refused(Program::default().block(&[v(0)]).inst(&[]), BB(Block(0)));
    refused(start().block(&[]).block(&[]).inst(&[]), BB(Block(1)));
    refused(&Program { stray_return: Some(Inst(0)), ..after_defs(&[]) }, BB(Block(0)));
}

#[test]
fn edges() {
    refused(start().edge(1, &[]), Branch(Inst(0)));
    refused(start().edge(1, &[]).block(&[v(1)]).inst(&[]), Branch(Inst(0)));
    let float = VReg::new(1, RegClass::Float);
    refused(start().edge(1, &[v(0)]).block(&[float]).inst(&[]), Branch(Inst(0)));
    refused(start().edge(0, &[]), DisallowedBranchArg(Inst(0)));
    let mut program = start();
    program.edge(1, &[]).edge(2, &[]).block(&[]).inst(&[]).edge(2, &[]).block(&[]).inst(&[]);
    refused(&program, CritEdge(Block(0), Block(2)));
}

#[test]
fn values() {
    let undefined = after_defs(&[Operand::reg_fixed_use(v(2), p(ON_STACK[0]))]);
    refused(&undefined, SSA(v(2), Inst(1)));
    assert_eq!(run(&undefined, &machine(2), &RegallocOptions::default()), Err(EntryLivein));
    refused(&after_defs(&[Operand::reg_def(v(1))]), SSA(v(1), Inst(1)));
    refused(&after_defs(&[Operand::reg_def(v(1000))]), SSA(v(1000), Inst(1)));
    let float = VReg::new(0, RegClass::Float);
    refused(&after_defs(&[Operand::reg_use(float)]), SSA(float, Inst(1)));
    refused(start().edge(1, &[v(0)]).block(&[v(0)]).inst(&[]), SSA(v(0), Inst::invalid()));
}

#[test]
fn reuses() {
    let reuse = Operand::reg_reuse_def(v(2), 1);
    let stack = Operand::new(v(0), OperandConstraint::Stack, OperandKind::Use, OperandPos::Early);
    refused(&after_defs(&[reuse]), SSA(v(2), Inst(1)));
    for input in [stack, Operand::reg_def(v(3)), Operand::fixed_nonallocatable(p(SCRATCH))] {
        refused(&after_defs(&[reuse, input]), SSA(v(2), Inst(1)));
    }
    let float = VReg::new(2, RegClass::Float);
    let operands = [Operand::reg_use(v(0)), Operand::reg_reuse_def(float, 0)];
    refused(&after_defs(&operands), SSA(float, Inst(1)));
}

#[test]
fn constraints_that_cannot_be_met() {
    let impossible = |operands: &[Operand]| refused(&after_defs(operands), TooManyLiveRegs);
    impossible(&[Operand::reg_use(v(0)), Operand::reg_use(v(1)), Operand::reg_temp(v(2))]);
    impossible(
        &[0, 1].map(|it| Operand::new(v(it), Limit(1), OperandKind::Use, OperandPos::Early)),
    );
    impossible(&[Operand::reg_def(VReg::new(2, RegClass::Vector))]);
    impossible(&[Operand::fixed_nonallocatable(p(0))]);
    for reg in [0, UNALLOCATABLE, ON_STACK[0]].map(p) {
        let input = Operand::reg_fixed_use(v(0), reg);
        let late_input = Operand::reg_fixed_use_at_end(v(0), reg);
        impossible(&[input, Operand::reg_fixed_use(v(1), reg)]);
        impossible(&[input, Operand::reg_fixed_def_at_start(v(2), reg)]);
        impossible(&[late_input, Operand::reg_fixed_def(v(2), reg)]);
        impossible(&[Operand::reg_fixed_def(v(2), reg), Operand::reg_fixed_def(v(3), reg)]);
        impossible(&[input, Operand::reg_reuse_def(v(2), 0), Operand::reg_reuse_def(v(3), 0)]);
        let (output, reuse) = (Operand::reg_fixed_def(v(2), reg), Operand::reg_reuse_def(v(2), 0));
        for operands in [&[late_input][..], &[output], &[input, reuse]] {
            refused(start().inst(operands).clobbering([reg]), TooManyLiveRegs);
        }
    }
}

#[test]
fn the_limit_on_operands() {
    after_defs(&vec![Operand::any_use(v(0)); 65_535]).try_allocate(&machine(2)).unwrap();
    refused(&after_defs(&vec![Operand::any_use(v(0)); 65_536]), TooManyOperands);
}
