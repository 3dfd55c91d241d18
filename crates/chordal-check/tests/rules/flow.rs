//! What takes data flow to see.

use chordal_check::Fault;

use crate::Case;

#[test]
fn a_violation_says_where_and_what() {
    let case = Case::new("function f\n%a:X@x0 = args\n+ x1:X = move x0\nret %a@x1\nend");
    let message = |changes| case.check(changes).unwrap_err().to_string();
    assert_eq!(
        message(&[("@x1", "@x2")]),
        "function `f`, instruction 1, operand 0: \
         the place does not hold the value on every path (v0 in x2)"
    );
    assert_eq!(
        message(&[("x1:X", "x1:W")]),
        "function `f`, instruction 1, edit 0: the register is not in the class (x0)"
    );
}

#[test]
fn parameters_are_renamed_in_parallel() {
    let case = Case::new(
        "function f
        entry:
            %a:X@x0, %b:X@x1 = args -> loop(%a, %b)
        loop(%p:X, %q:X):
            test %p@x0, %q@x1
            -> loop(%q, %p)
            + x2:X = move x0
            + x0:X = move x1
            + x1:X = move x2
            -> exit
        exit:
            ret %p@x0
        end",
    );
    case.rejects(&[("move x2", "move x0")], Fault::WrongValue);
    case.rejects(&[("loop(%q, %p)", "loop(%p, %q)")], Fault::WrongValue);
    case.rejects(&[("loop(%a, %b)", "loop(%b, %a)")], Fault::WrongValue);
    case.rejects(&[("ret %p", "ret %a")], Fault::WrongValue);
}

#[test]
fn an_earlier_turn_of_a_loop_is_stale() {
    let case = Case::new(
        "function f
        .slot [0] {size 8}
        entry:
            %a:X@x0 = args
            + [0]:X = spill x0
            jump -> loop(%a)
        loop(%i:X):
            + x1:X = move x0
            - %old:X = copy %i
            %next:X@x0 = add %i@x0
            + [0]:Low = spill x0
            test %old@x1, %next(any)@[0] -> loop(%next), exit
        exit:
            ret %i@x1
        end",
    );
    let (store, load) = ("+ [0]:Low = spill x0", ("+ x1:X = move x0", "+ x1:X = reload [0]"));
    case.accepts(&[load]);
    case.rejects(&[load, (store, ""), (", %next(any)@[0]", "")], Fault::WrongValue);
    case.rejects(&[(store, "+ [0]:Low = spill x1")], Fault::WrongValue);
    case.rejects(&[("%old@x1", "%old@x0")], Fault::WrongValue);
    case.rejects(&[("ret %i@x1", "ret %i@x0")], Fault::WrongValue);
}

#[test]
fn every_path_into_an_irreducible_loop_counts() {
    let case = Case::new(
        "function f
        entry:
            %a:X@x0 = args -> left, right
        left:
            use %a@x0 -> right
        right:
            %b:X@x1 = op -> left, exit
        exit:
            ret
        end",
    );
    case.rejects(&[("@x1", "@x0")], Fault::WrongValue);
}

#[test]
fn edge_code_may_follow_the_renaming() {
    let case = Case::new(
        "function f
        entry:
            - %k:X = const {remat 1}
            - %j:X = const {remat 1}
            %a:X@x0 = args -> join(%a, %k), join(%a, %k)
        join(%p:X, %q:X):
            + x1:X = move x0
            + x2 = remat %k
            ret %p@x1, %q@x2, %a@x1
        end",
    );
    case.rejects(&[("%k), join(%a, %k)", "%k), join(%a, %j)")], Fault::WrongValue);
    case.rejects(&[("%k), join(%a, %k)", "%k), join(%k, %k)")], Fault::WrongValue);
}

#[test]
fn an_undefined_value_is_everywhere_on_its_own_path() {
    let case = Case::new(
        "function f
        entry:
            - %u:X = undef
            - %v:X = copy %u
            %a:X@x0 = args %v@x3 -> join(%v), join(%a)
        join(%p:X):
            + x1 = remat %u
            ret %p@x0
        end",
    );
    case.accepts(&[("join(%v), join(%a)", "join(%a), join(%v)")]);
    case.accepts(&[("join(%a)", "join(%u)"), ("%p@x0", "%p@x2")]);
    case.rejects(&[("%p@x0", "%p@x2")], Fault::WrongValue);
    case.rejects(
        &[("join(%v), join(%a)", "join(%a), join(%v)"), ("%p@x0", "%p@x2")],
        Fault::WrongValue,
    );
    case.rejects(&[("x1 =", "x0 =")], Fault::WrongValue);
}

#[test]
fn narrowing() {
    let case = Case::new(
        "function f
        .slot [0] {size 8}
        %a:X@x0 = args
        - %n:W = copy %a
        + [0]:X = spill x0
        + x1:X = move x0
        call {clobbers upper1}
        ret %n@w1, %n(any)@[0], %a@x0
        end",
    );
    let kept = ("- %n:W = copy %a", "%n:W@w2 = copy %a@x0");
    case.accepts(&[("x1:X = move x0", "w1:W = move w0")]);
    case.accepts(&[kept]);
    case.rejects(&[kept, ("0], %a@x0", "0], %a@x2")], Fault::WrongValue);
    case.rejects(&[(kept.0, "%n:W@w0 = copy %a@x0")], Fault::WrongValue);
    case.rejects(&[(kept.0, "%n:W@w2 = copy %a@x3")], Fault::WrongValue);
    case.rejects(&[("%a@x0", "%a@x1")], Fault::WrongValue);
    case.rejects(&[("upper1", "only1")], Fault::WrongValue);
}

#[test]
fn widening() {
    let case = Case::new(
        "function f
        .slot [0] {size 4}
        entry:
            %n:W@w0, %x:X@x3 = args
            - %wide:X = copy %n
            + [0]:W = spill w0
            + w1:W = reload [0]
            call {clobbers only0}
            jump %wide@x1 -> next(%wide)
        next(%p:X):
            + w2:W = move w1
            ret %p@x2
        end",
    );
    case.accepts(&[("w2:W = move w1", "w2:W = reload [0]")]);
    case.rejects(&[("%wide@x1", "%wide(any)@[0]")], Fault::SlotSize);
    case.rejects(&[("only0", "upper1")], Fault::WrongValue);

    // One argument that is truly wide makes the narrow move wrong.
    let both = ("next(%wide)", "next(%wide), next(%x)\n+ x1:X = move x3");
    case.rejects(&[both], Fault::WrongValue);
    case.accepts(&[both, ("w2:W = move w1", "x2:X = move x1")]);
}

#[test]
fn a_high_part_is_no_view() {
    let case = Case::new("function f\n%a:D@d01 = args\n- %n:S = copy %a\nret %n@s0\nend");
    case.rejects(&[("@s0", "@s1")], Fault::WrongValue);
}

#[test]
fn a_slot_that_crosses_setjmp_is_never_reused() {
    let case = Case::new(
        "function f
        .slot [0] {size 8}
        .slot [1] {size 8}
        entry:
            %a:X@x0 = args
            + [0]:X = spill x0
            setjmp {call_twice, clobbers all}
            + x0:X = reload [0]
            %b:X@x1 = op %a@x0
            + [1]:X = spill x1
            jump -> next(%a)
        next(%p:X):
            + [0]:Low = spill x0
            ret %p@x0
        end",
    );
    case.rejects(&[("[1]:X", "[0]:X")], Fault::SlotReused);
    case.accepts(&[("[1]:X", "[0]:X"), ("call_twice", "call")]);
    case.rejects(&[("ret", "%c:X(stack)@[0] = ret")], Fault::SlotReused);
    case.rejects(&[("next(%a)", "next(%a), next(%b)\n+ x0:X = move x1")], Fault::SlotReused);
}

#[test]
fn a_shared_slot_may_pass_an_argument_of_setjmp_itself() {
    let case = Case::new(
        "function f
        .slot [0] {size 8}
        entry:
            %a:X(stack)@[0] = args
            setjmp {call_twice} -> next(%a) {unsplittable}
        next(%p:X):
            %b:X(stack)@[0] = ret %p(stack)@[0]
        end",
    );
    case.rejects(&[("ret %p", "ret %a")], Fault::SlotReused);
    case.rejects(&[("{call_twice}", "{call_twice}\njump")], Fault::SlotReused);
}

#[test]
fn a_value_may_cross_setjmp_in_the_slot_where_it_was_made() {
    let case = Case::new(
        "function f
        .slot [0] {size 8}
        %a:X(stack)@[0] = args
        %b:X(tied %a)@[0] = add %a(fold)@[0]
        setjmp {call_twice}
        ret %b(fold)@[0]
        end",
    );
    case.rejects(&[("(tied %a)", "(stack)")], Fault::SlotReused);
    case.rejects(&[("ret", "%c:X(tied %b)@[0] = ret")], Fault::SlotReused);
}

#[test]
fn a_store_after_setjmp_runs_again_on_the_second_return() {
    let case = Case::new(
        "function f
        .slot [0] {size 8}
        entry:
            %a:X@x0 = setjmp {call_twice}
            -> next
            + [0]:X = spill x0
        next:
            %b:X(stack)@[0] = ret %a(stack)@[0]
        end",
    );
    case.accepts(&[("X@x0", "X(stack)@[0]"), ("+ [0]:X = spill x0", "")]);
}

#[test]
fn live_ins() {
    let case = Case::new(
        "function f
        entry:
            %a:X@x0, %b:X@x1 = args
            -> next
            .live x0 x1
            + x2:X = move x1
        next:
            .live x0 x2
            ret %a@x0, %b@x2
        end",
    );
    case.accepts(&[(".live x0 x2", ".live w0 x2")]);
    case.accepts(&[(".live x0 x2", ""), (".live x0 x1", "")]);
    case.rejects(&[(".live x0 x2", ".live x0 x1")], Fault::NotLiveIn);
    case.rejects(&[(".live x0 x1", ".live x1")], Fault::NotLiveIn);
    case.rejects(&[(".live x0 x1", "")], Fault::NotLiveIn);
    case.rejects(&[("%a@x0", "%a@x3")], Fault::WrongValue);
    let misplaced = Fault::BadAllocation("a live-in is not at the head of a block");
    case.rejects(&[("+ x2:X = move x1", "")], misplaced);
    case.rejects(&[(".live x0 x2", "nop\n.live x0 x2")], misplaced);
}

#[test]
fn locations() {
    let case = Case::new(
        "function f
        .watch %a, %c
        %a:X@x0 = args
        .location %a@x0 for 2
        - %c:X = copy %a
        + x1:X = move x0
        %b:X@x0 = op %c@x0
        .location %a@x1 for 1
        ret
        end",
    );
    let second = ".location %a@x1 for 1";
    case.accepts(&[(second, ".location %c@x1 for 1")]);
    case.rejects(&[("for 2", "for 3"), (second, "")], Fault::WrongLocation);
    case.rejects(&[("%a@x0 for", "%a@x1 for")], Fault::WrongLocation);
    case.rejects(&[("%a@x1", "%a@w1")], Fault::WrongLocation);
    case.rejects(&[("%a@x0 for", "%c@x0 for")], Fault::WrongLocation);
    let bad = Fault::BadAllocation;
    case.rejects(&[("for 2", "for 3")], bad("the locations overlap or are not sorted"));
    case.rejects(&[("%a@x1", "%b@x0")], bad("a value that is not watched has a location"));
}
