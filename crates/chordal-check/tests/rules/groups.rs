//! The rules of groups.

use chordal_check::{Fault, check_groups};

use crate::{Case, read};

#[test]
fn a_variable_has_one_register() {
    let case = Case::new(
        "function f
        %a:X(group g 0)@x0, %b:X@x1 = args
        %c:W(group g 0)@w0 = op %a@x0, %b(any, group g 1)@x1
        ret %c@w0, %b(group g 1)@x1
        end",
    );
    case.accepts(&[("@x1", "@x2")]);
    case.rejects(&[("@w0", "@w2")], Fault::Group);
    case.rejects(&[("group g 1)@x1\n        end", "group g 0)@x1\n        end")], Fault::Group);
    case.rejects(
        &[("function f", "function f\n.slot [0]"), ("any, group g 1)@x1", "any, group g 1)@[0]")],
        Fault::Group,
    );
}

#[test]
fn a_member_is_emitted_once_as_written() {
    let case = Case::new(
        "function f
        %a:X(group g 0)@x0 = constant {remat 1}
        %b:X@x1 = constant {remat 1}
      + x2 = remat %b
        %c:X(tied %a)@x0 = add %a(group g 0)@x0, %b@x2 {untied 1}
        ret %c@x0
        end",
    );
    case.rejects(&[("%b:X@x1", "%b:X(group g 1)@x1")], Fault::Member);
    case.rejects(&[("untied 1", "untied 1, form untied")], Fault::Member);
}

#[test]
fn given_registers_are_kept_and_a_module_agrees() {
    let code = "function f\n.group g {module}\n%a:X(group g 0)@x0 = args\nret %a@x0\nend";
    let (target, mut function, allocation) = read(code);
    let (_, other, elsewhere) = read(&code.replace("x0", "x1"));
    assert_eq!(check_groups(&target, [(&function, &allocation), (&other, &allocation)]), Ok(()));
    let (index, violation) =
        check_groups(&target, [(&function, &allocation), (&other, &elsewhere)]).unwrap_err();
    assert_eq!((index, violation.fault), (1, Fault::Group));

    function.groups[0].variables[0].reg = target.classes()[1].regs.first().copied();
    assert_eq!(chordal_check::check(&target, &function, &allocation), Ok(()));
    assert_eq!(
        chordal_check::check(&target, &function, &elsewhere).unwrap_err().fault,
        Fault::Group
    );
}
