//! The rules that one instruction decides.

use chordal_check::Fault;

use crate::Case;

#[test]
fn constraints() {
    let case = Case::new(
        "function f {reserved only3}
        .slot [0] {size 8}
        .slot [1] {size 8, align 8}
        %a:X(fixed x0)@x0, %b:X(class Low)@x1, %c:X(stack)@[0], %d:X(any)@[1] = args
        ret %a@x0, %b(any)@x1, %c(fold)@[0], %d(any)@[1]
        end",
    );
    case.accepts(&[("@[1]", "@x2")]);
    case.rejects(&[("@x0", "@x2")], Fault::Constraint);
    case.rejects(&[("@x1", "@x2")], Fault::Constraint);
    case.rejects(&[("@[0]", "@x2")], Fault::Constraint);
    case.rejects(&[("%d(any)", "%d")], Fault::Constraint);
    case.rejects(&[("%d(any)", "%d(fixed x2)")], Fault::Constraint);
    case.rejects(&[("%d(any)", "%d(fold Low)"), ("@[1]", "@x2")], Fault::Constraint);
    case.rejects(&[("%d(any)", "%d(fold)")], Fault::Folded);
    case.rejects(&[("@[1]", "@w2")], Fault::OutsideClass);
    case.rejects(&[("@[1]", "@flags")], Fault::OutsideClass);
    case.rejects(&[("@[1]", "@x3")], Fault::Reserved);
    case.rejects(&[("%a@x0", "%a")], Fault::Placeless);
    case.rejects(&[("{size 8}", "{size 4, align 8}")], Fault::SlotSize);
    case.rejects(&[("{size 8}", "{size 16}")], Fault::SlotSize);
    case.rejects(&[("align 8", "align 4")], Fault::SlotAlignment);
    case.rejects(&[("@[1]", "@[0]")], Fault::Overlap(2));
}

#[test]
fn early_and_late() {
    let case = Case::new(
        "function f
        %a:X@x0, %b:X@x1 = args
        %c:X@x0, %d:X(early)@x2 = op %a@x0, %b(late)@x1 {clobbers only3}
        ret
        end",
    );
    case.rejects(&[("%c:X@x0", "%c:X@x1")], Fault::Overlap(0));
    case.rejects(&[("%c:X@x0", "%c:W@w1")], Fault::Overlap(0));
    case.rejects(&[("%c:X@x0", "%c:X@x2")], Fault::Overlap(0));
    case.rejects(&[("%c:X@x0, ", ""), ("@x2", "@x0")], Fault::Overlap(0));
    case.rejects(&[("@x2", "@x1")], Fault::Overlap(1));
    case.rejects(&[("@x2", "@x3")], Fault::Clobbered);
    case.rejects(&[("only3", "only0")], Fault::Clobbered);
    case.rejects(&[("only3", "only1")], Fault::Clobbered);
    case.accepts(&[("only3", "only0"), ("%c:X", "%c:X(fixed x0)")]);
    case.accepts(&[("only3", "only0"), ("%c:X", "%c:X(tied %a)"), ("op %a", "op %a(fixed x0)")]);
    case.rejects(&[("only3", "only0"), ("%c:X", "%c:X(tied %a)")], Fault::Clobbered);
}

#[test]
fn tuples_overlap_their_members() {
    let case = Case::new(
        "function f
        %a:D@d01 = args
        %b:S(early)@s2 = op %a@d01
        ret %a@d01, %b@s2
        end",
    );
    case.rejects(&[("@s2", "@s1")], Fault::Overlap(0));
    case.rejects(&[("@s2", "@s1"), ("(early)", "")], Fault::WrongValue);
    case.rejects(&[("ret %a@d01, %b@s2", "%c:D@d12 = op\nret %a@d01")], Fault::WrongValue);
}

#[test]
fn ties_and_forms() {
    let case = Case::new(
        "function f
        .slot [0] {size 8}
        %a:X@x0, %b:X@x2 = args
        + [0]:X = spill x2
        %c:X(tied 1)@x0 = add %a(class Low)@x0, %b(fold)@[0] {commutes 2, untied 1}
        ret
        end",
    );
    let (commuted, untied) = (("untied 1", "untied 1, form commuted"), ("1}", "1, form untied}"));
    let unfolded = ("@[0]", "@x2");
    case.rejects(&[("1)@x0", "1)@x1")], Fault::Tie);
    case.accepts(&[("1)@x0", "1)@x1"), unfolded, untied]);
    case.rejects(&[("1)@x0", "1)@x3"), unfolded, untied], Fault::Constraint);
    case.rejects(&[untied], Fault::Folded);
    case.rejects(&[unfolded, untied, (", untied 1", "")], Fault::Form);

    case.accepts(&[unfolded, commuted, ("x2", "x1"), ("1)@x0", "1)@x1")]);
    case.rejects(&[unfolded, commuted, ("x2", "x1")], Fault::Tie);
    case.rejects(&[unfolded, commuted, ("1)@x0", "1)@x2")], Fault::Constraint);
    case.rejects(&[commuted, ("commutes 2, ", "")], Fault::Form);

    let twice = ("%b(fold)@[0]", "%a@x0");
    case.accepts(&[twice]);
    case.accepts(&[("(tied 1", "(tied 1, early")]);
    case.rejects(&[twice, ("(tied 1", "(tied 1, early")], Fault::Overlap(0));
    case.accepts(&[("(tied 1)@x0", "(tied 2)@[0]"), ("commutes 2, ", "")]);
}

#[test]
fn deletion() {
    let case = Case::new(
        "function f
        - %u:X = undef
        - %k:X = const {remat 1}
        %a:X@x0 = args
        - %b:X = copy %a
        ret %b@x0, %u@x1
        end",
    );
    case.rejects(&[("- %u:X", "%u:X@x1")], Fault::Form);
    case.rejects(&[(" {remat 1}", "")], Fault::Form);
    case.rejects(&[("copy %a", "copy %a@x0")], Fault::Placeless);
    case.rejects(&[("%u@x1", "%k@x1")], Fault::WrongValue);
}

#[test]
fn unreachable_code_keeps_only_its_constraints() {
    let case = Case::new(
        "function f
        entry:
            %a:X@x0 = args
            ret
        lost:
            ret %a(class Low)@x1
        end",
    );
    case.rejects(&[("@x1", "@x2")], Fault::Constraint);
}
