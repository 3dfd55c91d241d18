//! The rules for inserted code.

use chordal_check::Fault;

use crate::Case;

#[test]
fn moves_spills_and_reloads() {
    let case = Case::new(
        "function f {reserved only3}
        .slot [0] {size 8}
        .slot [1] {size 8, align 8}
        %a:X@x0 = args
        + x2:X = move x0
        + [0]:X = spill x2
        call {clobbers all}
        + x1:X = reload [0]
        ret %a@x1
        end",
    );
    case.rejects(&[("+ x2:X = move x0", "")], Fault::WrongValue);
    case.rejects(&[("+ [0]:X = spill x2", "")], Fault::WrongValue);
    case.rejects(&[("x2:X = move x0", "x0:X = move x2")], Fault::WrongValue);
    case.rejects(&[("x2:X = move x0", "w2:W = move w0")], Fault::WrongValue);
    case.rejects(&[("reload [0]", "reload [1]")], Fault::WrongValue);
    case.rejects(&[("reload [0]", "move x2")], Fault::WrongValue);
    case.rejects(&[("spill x2", "spill x2\n+ [0]:X = spill x1")], Fault::WrongValue);
    case.rejects(&[("x2:X", "x2:Low")], Fault::OutsideClass);
    case.rejects(&[("[0]:X", "[0]:Low")], Fault::OutsideClass);
    case.rejects(&[("x2", "x3")], Fault::Reserved);
    case.rejects(&[("move x0", "move x3")], Fault::Reserved);
    case.rejects(&[("[0]:X = spill x2", "[0]:W = spill w2")], Fault::SlotSize);
    case.rejects(&[("{size 8}", "{size 4, align 8}")], Fault::SlotSize);
    case.rejects(&[("{size 8}", "{size 8, align 2}")], Fault::SlotAlignment);
    case.rejects(&[("x2:X = move x0", "cc1:CC = move cc0")], Fault::Uncopyable);
}

#[test]
fn rematerialization_from_inputs() {
    let case = Case::new(
        "function f {reserved only3}
        %a:X@x0, %b:X@x2 = args
        - %p:X = lea %a(class Low), %b {remat 1}
        + x1 = remat %p from x0, x2
        ret %p@x1
        end",
    );
    case.accepts(&[("x1", "x0")]);
    case.accepts(&[("+ x1 = remat %p from x0", "+ x1:X = move x0\n+ x1 = remat %p from x1")]);
    case.rejects(&[("from x0, x2", "from x1, x2")], Fault::WrongValue);
    case.rejects(&[("from x0, x2", "from x0, x0")], Fault::WrongValue);
    case.rejects(&[("+ x1", "+ x2:X = move x0\n+ x1")], Fault::WrongValue);
    case.rejects(&[("from x0, x2", "from x2, x0")], Fault::Constraint);
    case.rejects(&[("from x0, x2", "from x0, w2")], Fault::OutsideClass);
    case.rejects(&[("from x0, x2", "from x0, x3")], Fault::Reserved);
    case.rejects(&[("from x0, x2", "from x0")], Fault::RematInputs);
    case.rejects(&[(", %b {", " {")], Fault::RematInputs);

    let tied =
        ("%p:X = lea %a(class Low), %b {", "%p:X(tied %a) = add %a(class Low), %b {untied 1, ");
    case.accepts(&[tied]);
    case.rejects(&[tied, ("x1", "x2")], Fault::Constraint);
    case.rejects(
        &[tied, ("untied 1, ", "")],
        Fault::BadFunction("this cannot be rematerializable"),
    );
}

#[test]
fn new_inputs_do_not_give_an_old_result() {
    let case = Case::new(
        "function f
        entry:
        - %u:X = undef {undef}
        jmp
        -> again(%u)
        again(%old:X):
        %a:X@x0 = load
        use %old@x1
        - %p:X = lea %a {remat 1}
        use %old@x1
        + x1 = remat %p from x0
        jmp
        -> again(%p)
        end",
    );
    for before in ["use %old@x1\n        - %p", "use %old@x1\n        + x1"] {
        case.rejects(&[(before, &format!("+ x1 = remat %p from x0\n{before}"))], Fault::WrongValue);
    }
}

#[test]
fn rematerialization() {
    let case = Case::new(
        "function f {reserved only3}
        %a:X@x2 = args
        - %k:X(class Low) = const {remat 1, clobbers status}
        - %j:X = const {remat 1}
        + x0 = remat %k
        ret %k@x0, %a@x2 {pinned only1}
        end",
    );
    case.rejects(&[("remat %k", "remat %j")], Fault::WrongValue);
    case.rejects(&[("remat %k", "remat %a")], Fault::NotRematerializable);
    case.rejects(&[("x0 =", "x2 =")], Fault::Constraint);
    case.rejects(&[("x0 =", "w0 =")], Fault::OutsideClass);
    case.rejects(&[("x0 = remat %k", "x3 = remat %j")], Fault::Reserved);
    case.rejects(&[("x0", "x1")], Fault::Pinned);
    case.rejects(&[("pinned only1", "pinned status")], Fault::Pinned);
    case.rejects(&[("status", "upper1"), ("pinned only1", "pinned all")], Fault::Pinned);
    case.accepts(&[("status", "upper1")]);
    case.rejects(&[("status", "only0")], Fault::Clobbered);
    let unpinned = (" {pinned only1}", "");
    case.rejects(&[("status", "only1"), ("x2", "x1"), unpinned], Fault::WrongValue);
}

#[test]
fn a_constant_is_made_again_only_below_its_original() {
    let case = Case::new(
        "function f
        entry:
        nop
        - %k:X = const {remat 1}
        jmp
        -> next(%k)
        next(%p:X):
        + x0 = remat %k
        ret %p@x0
        end",
    );
    case.accepts(&[("+ x0 = remat %k", ""), ("jmp", "+ x0 = remat %k\njmp")]);
    case.rejects(&[("+ x0 = remat %k", ""), ("nop", "+ x0 = remat %k\nnop")], Fault::WrongValue);
}

#[test]
fn pins() {
    let case = Case::new(
        "function f
        entry:
            %a:X@x1 = args
            + x2:X = move x1
            %b:X(fixed x0)@x0 = op %a@x2 {pinned only0}
            jump
            -> next
            + x1:X = move x2
        next:
            ret %a@x1 {pinned only3}
        end",
    );
    case.rejects(&[("x2", "x0")], Fault::Pinned);
    case.accepts(&[("(fixed x0)", "")]);
    case.accepts(&[("(fixed x0)", "(early, fixed x0)")]);
    case.rejects(&[("(fixed x0)", "(early)")], Fault::Pinned);
    case.rejects(&[("%a:X@x1", "%a:X@x1, %dead:W@w0")], Fault::Pinned);
    case.rejects(&[("%a:X@x1", "%a:X(fixed x0)@x0"), ("move x1", "move x0")], Fault::WrongValue);
    case.rejects(&[("x1:X = move x2", "x3:X = move x2")], Fault::Pinned);
    case.rejects(&[("jump", "%dead:X@x3 = jump")], Fault::Pinned);
    case.rejects(&[("x2", "x3")], Fault::WrongValue);
}

#[test]
fn edges() {
    let case = Case::new(
        "function f
        entry:
            %a:X@x0 = args
            %b:X@x1 = call
            -> normal
            + x2:X = move x1
            -> thrown {exceptional only3}
        normal:
            ret %b@x2
        thrown:
            ret %a@x0, %b@x1
        end",
    );
    case.rejects(&[("-> normal", "-> normal {unsplittable}")], Fault::Unsplittable);
    case.rejects(&[("-> normal", "-> normal {exceptional}")], Fault::Unsplittable);
    case.rejects(&[("only3", "only0")], Fault::WrongValue);
    case.rejects(&[("only3", "only1")], Fault::WrongValue);
    case.rejects(&[("x0, %b@x1", "x0, %b@x2")], Fault::WrongValue);
}
