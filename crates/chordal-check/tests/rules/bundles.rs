//! The rules for what issues together.

use chordal_check::Fault;

use crate::Case;

#[test]
fn members_read_before_any_writes() {
    let case = Case::new(
        "function f
        %a:X@x0, %b:X@x1 = args
        {
        %c:X@x0 = first %b@x1
        %d:X@x1 = second %a@x0
        }
        ret %c@x0, %d@x1
        end",
    );
    case.rejects(&[("{\n", ""), ("}\n", "")], Fault::WrongValue);
    case.rejects(&[("%c:X@x0", "%c:X(early)@x0")], Fault::BundleOverlap);
    case.rejects(&[("%b@x1", "%b(late)@x1")], Fault::BundleOverlap);
    case.rejects(&[("%d:X@x1", "%d:X@x0"), (", %d@x1", "")], Fault::BundleOverlap);
    case.rejects(&[("%a@x0", "%a@x0 {clobbers only0}")], Fault::Clobbered);
    case.accepts(&[("%a@x0", "%a@x0 {clobbers only0}"), ("%c:X@", "%c:X(fixed x0)@")]);
}

#[test]
fn a_new_result_is_read_where_it_is_written() {
    let case = Case::new(
        "function f
        %a:X@x0, %b:X@x1 = args
        {
        %new:X@x0 = first %a@x0
        second %new@x0, %a@x0
        }
        ret %b@x1
        end",
    );
    case.rejects(&[("%new@x0", "%new@x2")], Fault::NewResult);
    case.rejects(&[("%new:X@x0", "%new:X@x1"), ("%new@x0", "%new@x1")], Fault::WrongValue);
}

#[test]
fn inserted_code_joins_a_bundle() {
    let case = Case::new(
        "function f
        .answers y
        .slot [0] {size 8}
        %a:X@x0, %b:X@x1 = args
        {
        + [0]:X = spill x0
        + x1:X = move x0
        %c:X@x0 = first %b@x1
        }
        + x2:X = reload [0]
        ret %a@x1, %a@x2, %c@x0
        end",
    );
    case.rejects(&[(".answers y", ".answers n")], Fault::NoConsent);
    case.rejects(&[(".answers y", "")], Fault::NoConsent);
    case.rejects(&[("+ x1:X = move x0", "+ x3:X = move x0\n+ x1:X = move x3")], Fault::WrongValue);
    case.rejects(&[("+ x1:X = move x0", "+ x1:X = reload [0]")], Fault::WrongValue);
    case.rejects(&[("+ x1:X = move x0", "+ x0:X = move x1")], Fault::BundleOverlap);
    case.rejects(&[("%b@x1", "%b@x1 {clobbers only1}")], Fault::Clobbered);
    case.rejects(&[("+ x2", "{\n+ x2"), ("%c@x0", "%c@x0\n}")], Fault::CannotJoin);
}

/// Checks a result against an input on the built-in target, where the two have different braces.
fn verdict(input: &str, result: &str) -> Result<(), Fault> {
    let [input, result] =
        [input, result].map(|code| format!("version 1\ntarget vliw4\nfunction f\n{code}\nend"));
    let module = chordal_text::read_module(&input).unwrap();
    let allocation = chordal_text::read_result(&result, &module).unwrap().remove(0).allocation;
    let checked = chordal_check::check(&module.target, &module.functions[0].function, &allocation);
    checked.map_err(|violation| violation.fault)
}

#[test]
fn the_table_says_how_a_bundle_may_change() {
    let input = "%p = args\n{\n%a = load %p\n%b = load %p\n}\nret %p, %a, %b";
    let with = |code: &str| {
        format!(".slot [0] {{size 4}}\n%p@r0 = args\n{code}\nret %p@r0, %a@r1, %b@r2")
            .replace('A', "%a@r1 = load %p@r0")
            .replace('B', "%b@r2 = load %p@r0")
    };
    assert_eq!(verdict(input, &with("{\n+ r3:gpr = move r0\nA\nB\n}")), Ok(()));
    assert_eq!(verdict(input, &with("{\n+ [0]:gpr = spill r0\nA\nB\n}")), Err(Fault::NoConsent));
    assert_eq!(verdict(input, &with("A\n+ [0]:gpr = spill r0\nB")), Ok(()));
    let unknown = input.replace("%b = load %p", "%b = load %p {slots}");
    assert_eq!(verdict(&unknown, &with("{\nA\nB\n}")), Ok(()));
    assert_eq!(verdict(&unknown, &with("A\nB")), Err(Fault::NoConsent));
    let apart = input.replace(['{', '}'], "");
    assert_eq!(verdict(&apart, &with("{\nA\nB\n}")), Err(Fault::NoConsent));
}
