//! Functions and allocations that are not even well formed.

use chordal::{
    Action, Allocation, Class, Edge, Function, Inst, Place, Point, Reg, Slot, SlotShape, Value,
};
use chordal_check::{Fault, check};

use crate::{Case, read};

const CODE: &str = "function f
    .watch %a
    .slot [0] {size 8}
    entry:
        %a:X@x0 = args
        + [0]:X = spill x0
        .location %a@x0 for 1
        branch
        -> left
        .live x0
        + x1:X = move x0
        -> join(%a)
    left:
        .live x1
        %b:X(tied 1)@x1 = op %a@x1 -> join(%a)
    join(%p:X):
        ret %p(stack)@[0]
    end";

#[test]
fn malformed_allocations() {
    let (target, function, correct) = read(CODE);
    assert_eq!(check(&target, &function, &correct), Ok(()));
    let rejects = |why, corrupt: fn(&mut Allocation)| {
        let mut allocation = correct.clone();
        corrupt(&mut allocation);
        let fault = check(&target, &function, &allocation).map_err(|violation| violation.fault);
        assert_eq!(fault, Err(Fault::BadAllocation(why)));
    };
    rejects("each operand needs one place", |a| a.places.truncate(1));
    rejects("each operand needs one place", |a| a.places.push(Place::None));
    rejects("each instruction needs one form", |a| a.forms.clear());
    rejects("the edits are not sorted", |a| a.edits.reverse());
    rejects("the live-ins are not sorted", |a| a.live_ins.reverse());
    rejects("a register does not exist", |a| a.places[0] = Place::Reg(Reg(999)));
    rejects("a register does not exist", |a| a.live_ins[0].reg = Reg(999));
    rejects("a slot does not exist", |a| a.slots.clear());
    rejects("a slot does not exist", |a| a.locations[0].place = Place::Slot(Slot(1)));
    rejects("an edge does not exist", |a| a.edits[1].at = Point::Edge(Edge(3)));
    rejects("an instruction does not exist", |a| a.edits[0].at = Point::Before(Inst(4)));
    rejects("an instruction does not exist", |a| a.locations[0].last = Inst(u32::MAX));
    rejects("an instruction does not exist", |a| {
        a.edits[0].action = Action::Remat { inst: Inst(4), to: Reg(0), inputs: [None; 2] };
    });
    rejects("a class does not exist", |a| {
        a.edits[0].action = Action::Move { class: Class(99), from: Reg(0), to: Reg(1) };
    });
    rejects("a slot needs a size above zero and an alignment that is a power of two", |a| {
        a.slots[0] = SlotShape { size: 8, align: 24 };
    });
    rejects("a location has no place", |a| a.locations[0].place = Place::None);
    rejects("a location is no stretch of one block", |a| a.locations[0].last = Inst(2));
    rejects("a location is no stretch of one block", |a| a.locations[0].last = Inst(0));
    rejects("a value that is not watched has a location", |a| a.locations[0].value = Value(99));
}

#[test]
fn malformed_functions() {
    let case = Case::new(CODE);
    let rejects = |old, new, why| case.rejects(&[(old, new)], Fault::BadFunction(why));
    rejects("ret %p", "ret %b", "a definition does not dominate this use");
    rejects("op %a", "op %b", "a definition does not dominate this use");
    rejects("%b:X", "%a:X", "a value is defined twice");
    rejects("x1 -> join(%a)", "x1 -> join", "the arguments do not match the parameters in number");
    rejects("x1 -> join(%a)", "x1 -> entry", "an edge leads to the entry");
    rejects("%p:X", "%p:W", "an argument and its parameter differ in size");
    rejects("%b:X", "%b:Low", "tied values differ in class");
    rejects("tied 1", "tied 0", "a tie joins no definition and use");
    rejects("= op", "= copy", "this is no copy");
    rejects("branch", "branch {remat 1}", "this cannot be rematerializable");

    let empty = check(&read(CODE).0, &Function::default(), &Allocation::default());
    assert_eq!(empty.unwrap_err().fault, Fault::BadFunction("there are no blocks"));
}

#[test]
fn deep_control_flow_needs_no_stack() {
    let blocks = (0..30_000).map(|at| format!("b{at}:\nuse %a@x0 -> b{}, b{}\n", at + 1, at / 2));
    let blocks: String = blocks.collect();
    let code = format!("function f\nentry:\n%a:X@x0 = args -> b0\n{blocks}b30000:\nret\nend");
    let (target, function, allocation) = read(&code);
    assert_eq!(check(&target, &function, &allocation), Ok(()));
}
