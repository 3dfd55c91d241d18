//! Instructions that build a tuple or take one apart.

use chordal_check::Fault;

use crate::Case;

#[test]
fn parts_lie_in_their_tuple() {
    let case = Case::new(
        "function f
        %a:S@s1, %b:S@s2 = args
        %t:D@d12 = build %a(part 0)@s1, %b(part 4)@s2
        %c:S(part 4)@s2 = split %t@d12
        ret %c@s2
        end",
    );
    case.rejects(&[("@d12", "@d01")], Fault::Part);
    case.rejects(&[("%b(part 4)", "%b(part 0)")], Fault::Part);
    case.rejects(&[("%c:S(part 4)@s2", "%c:S(part 4)@s1")], Fault::Part);
    case.rejects(&[("%a:S@s1, %b:S@s2", "%a:S@s2, %b:S@s1")], Fault::WrongValue);
}

#[test]
fn a_part_is_copied_out_only_if_that_is_offered() {
    let case = Case::new(
        "function f
        %t:D@d12 = args
        %c:S(part 4)@s0 = extract %t@d12 {untied 2, form untied}
        ret %c@s0, %t@d12
        end",
    );
    case.rejects(&[(", form untied", "")], Fault::Part);
    case.rejects(&[("untied 2,", "plain,")], Fault::Form);
    case.rejects(&[(", form untied", ""), ("@s0", "@s2")], Fault::WrongValue);
}
