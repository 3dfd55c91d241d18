//! The checker rejects outputs that are spoilt in the client's own terms.

use regalloc2::checker::Checker;
use regalloc2::*;

use crate::program::*;

/// Moves a value from one fixed stack slot to another, while a float waits in slots 0 to 3.
fn example() -> (Program, Output) {
    let float = VReg::new(1, RegClass::Float);
    let defs = [Operand::reg_fixed_def(v(0), p(ON_STACK[0])), Operand::any_def(float)];
    let uses = [
        Operand::reg_fixed_use(v(0), p(ON_STACK[1])),
        Operand::any_use(float),
        Operand::fixed_nonallocatable(p(UNALLOCATABLE)),
    ];
    let output = Output {
        num_spillslots: 8,
        edits: vec![
            (ProgPoint::after(Inst(0)), Edit::Move { from: reg(ON_STACK[0]), to: reg(0) }),
            (ProgPoint::before(Inst(1)), Edit::Move { from: reg(0), to: reg(ON_STACK[1]) }),
        ],
        allocs: vec![reg(ON_STACK[0]), slot(0), reg(ON_STACK[1]), slot(0), reg(UNALLOCATABLE)],
        inst_alloc_offsets: vec![0, 2, 5],
        ..Output::default()
    };
    (Program::straight(&[&defs, &uses]), output)
}

fn reg(number: usize) -> Allocation {
    Allocation::reg(p(number))
}

fn slot(index: usize) -> Allocation {
    Allocation::stack(SpillSlot::new(index))
}

/// Adds a harmless-looking move at the end.
fn add(output: &mut Output, from: Allocation, to: Allocation) {
    output.edits.push((ProgPoint::before(Inst(2)), Edit::Move { from, to }));
}

#[test]
fn each_fault_is_found() {
    let (program, right) = example();
    program.check(&machine(2), &right).unwrap();
    let faults: [fn(&mut Output); _] = [
        |output| output.edits.truncate(1),
        |output| output.edits.reverse(),
        |output| output.edits[1].0 = ProgPoint::after(Inst(1)),
        |output| output.edits.push((ProgPoint::after(Inst(2)), output.edits[0].1.clone())),
        |output| output.edits[1].1 = Edit::Move { from: reg(ON_STACK[0]), to: reg(ON_STACK[1]) },
        |output| add(output, reg(0), reg(UNALLOCATABLE)),
        |output| add(output, reg(0), Allocation::reg(PReg::new(0, RegClass::Float))),
        |output| add(output, reg(0), slot(3)),
        |output| add(output, reg(0), slot(8)),
        |output| output.allocs[0] = reg(0),
        |output| output.allocs[1] = Allocation::none(),
        |output| output.allocs[3] = slot(4),
        |output| output.allocs[4] = reg(0),
        |output| (output.allocs[1], output.allocs[3]) = (slot(2), slot(2)),
        |output| output.allocs.truncate(4),
        |output| output.inst_alloc_offsets[1] = 1,
        |output| output.num_spillslots = 3,
    ];
    for (number, spoil) in faults.into_iter().enumerate() {
        let mut output = right.clone();
        spoil(&mut output);
        assert!(program.check(&machine(2), &output).is_err(), "fault {number} went unnoticed");
    }
}

#[test]
fn no_output_is_no_proof() {
    assert!(Checker::new(&example().0, &machine(2)).run().is_err());
}
