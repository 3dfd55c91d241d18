//! Each mistake gets its own message, at the text between « and ».

use chordal_text::{Error, read_module, read_result};

#[track_caller]
fn assert_error(marked: &str, message: &str, read: impl Fn(&str) -> Option<Error>) {
    let text = marked.replace(['«', '»'], "");
    let error = read(&text).unwrap_or_else(|| panic!("no error in\n{marked}"));
    let (before, after) = (&text[..error.span.start], &text[error.span.end..]);
    assert_eq!(format!("{before}«{}»{after}", &text[error.span.clone()]), marked, "{error}");
    assert!(error.message.contains(message), "`{error}` for\n{marked}");
}

#[track_caller]
fn assert_input_error(marked: &str, message: &str) {
    assert_error(marked, message, |text| read_module(text).err());
}

#[test]
fn in_the_header() {
    for (text, message) in [
        ("«»", "expected `version 1`"),
        ("«target» x86-64", "expected `version 1`"),
        ("version «2»\n§ anything", "version 2, and this chordal reads version 1; a newer"),
        ("version «1.0»", "expected a version"),
        ("version 1\n«function» f", "expected a target"),
        ("version 1\ntarget «x86»", "not a built-in target (x86-64, aarch64, riscv64, vliw4)"),
        ("version 1\ntarget x86-64\n«reg» r0", "expected `function` or `set`"),
        ("version 1\ntarget x86-64\nset «call» = rax", "there is already a set `call`"),
        ("version 1\ntarget x86-64\nset s = «r0»", "the target has no register `r0`"),
        ("version 1\ntarget x86-64\nfunction «f»\nret", "function `f` has no `end`"),
        ("version 1\ntarget x86-64\nfunction «f»\nfunction g\nend", "has no `end`"),
    ] {
        assert_input_error(text, message);
    }
}

#[test]
fn in_a_target() {
    let wide: String = (0..64).map(|index| format!("r{index} ")).collect();
    for (lines, message) in [
        ("reg a «a»", "there is already a register `a`"),
        ("reg a {parts «b»}", "the target has no register `b`"),
        ("reg «a» {parts a}", "register `a` has no units"),
        ("reg a «b» {units 7, parts a}", "`a` is a part of `b` but has a unit outside it"),
        ("reg a {units «}»", "expected the number of a unit"),
        ("class «c» =", "class `c` has no registers"),
        ("reg a\nclass «c» {size 3} = a", "an alignment that is a power of two"),
        ("reg a\nclass «c» = a a", "lists one register twice"),
        ("reg a b\nclass c = a«,» b", "expected the end of the line"),
        (&format!("reg {wide}«z»\nclass c = {wide}z"), "more than 64 separate registers"),
        ("issue add = 0 «32»", "the number of an issue slot, from 0 to 31"),
        ("issue add = 0\nissue «add» = 1", "`add` already has its issue slots"),
        ("costs {load «256»}", "expected a cost from 0 to 255"),
        ("costs {load 1, «load» 2}", "`load` is given twice"),
        ("function «f»\n%x = op\nend", "the target has no classes"),
    ] {
        assert_input_error(&format!("version 1\ntarget t:\n{lines}"), message);
    }
}

#[test]
fn in_a_function() {
    for (lines, message) in [
        ("%x:«int» = op", "the target has no class `int`"),
        ("%x:gpr32 = op\nop %x:«gpr8»", "`%x` already has another class"),
        ("%x «op»", "expected `=`"),
        ("%x =«»", "expected a mnemonic, found the end of the line"),
        ("op «\u{200b}»%x", "found `\\u{200b}`"),
        ("op «rax»", "expected a value, such as `%x`"),
        ("op %x «%»y", "expected the end of the line"),
        ("op %x(«rax»)", "unknown attribute `rax`; expected fixed,"),
        ("op %x(any, «stack»)", "one role and one constraint"),
        ("op %x(any«»", "expected `,` or `)`"),
        ("«%x(late)» = op", "only definitions stand before the `=`"),
        ("%x(tied «%y») = op %z", "the instruction does not use `%y`"),
        ("%x(tied «65536») = op", "at most 65535"),
        ("op {«clobber» call}", "unknown attribute `clobber`"),
        ("op {call, «ret»}", "an instruction has one kind"),
        ("«\"op»", "the closing `\"` is missing"),
        ("\"a«\\»q\"", "unknown escape"),
        ("\"«\\»u{d800}\"", "unknown escape"),
        ("jmp -> «nowhere»", "there is no block `nowhere`"),
        ("a:\n«a»:", "there is already a block `a`"),
        ("a: {freq «often»}", "expected a frequency"),
        ("jmp -> entry {unsplittable, «exceptional»}", "an edge has one kind"),
        ("jmp -> entry\n«ret»", "a block's edges come last"),
        ("«{»\nnop", "this bundle needs its `}`"),
        ("«{»\njmp -> entry\n}", "this bundle needs its `}`"),
        ("«{»\nnop\n{", "this bundle needs its `}`"),
        ("«{»\n}", "the bundle is empty"),
        ("nop\n«}»", "no bundle is open"),
        (".answers yn «yes»", "answers are the letters `y` and `n`"),
        ("ret «%x@rax»", "belong in a result"),
        ("«+ rax:gpr64 = move rcx»", "belong in a result"),
        (
            ".«wotch» %x",
            "expected watch, group, references, home, line, answers, slot, frame_saves, waived, clobbers, live, location or roots",
        ),
    ] {
        assert_input_error(&format!("version 1\ntarget x86-64\nfunction f\n{lines}\nend"), message);
    }
}

#[test]
fn in_a_result() {
    let input = "version 1\ntarget x86-64\nfunction f\n%x = a -> b(%x)\nb(%p):\nret %p\nend";
    let module = read_module(input).unwrap();
    let good = "version 1\nfunction f\n%x@rax = a -> b(%x)\nb(%p):\nret %p@rax\nend";
    for (right, wrong, message) in [
        ("function f", "function «g»", "the input has function `f` here"),
        ("= a", "= «c»", "the input has the instruction `a` here"),
        ("%p@rax", "«%x»@rax", "the input has the value `p` here"),
        ("%p@rax", "%p@«r0»", "the target has no register `r0`"),
        ("ret %p@rax", "«ret»", "the number of values here is 1 in the input"),
        (" -> b(%x)\nb(%p):", "\n«b(%p):»", "the input has an edge to `b` here"),
        ("ret %p@rax\nend", "«end»", "the input has the instruction `ret` here"),
        ("end", "«nop»\nend", "the input has `end` here"),
        ("end", "end\n«function» g\nend", "the input has no more functions"),
        ("end", "«+ rax:gpr64 = move rcx»\nend", "above an instruction or below an edge"),
        ("ret", "+ rax = «move» rcx\nret", "this edit needs a class"),
        ("ret", "+ rax:gpr64 = «spill» rcx\nret", "from a register to a slot"),
        ("ret", "+ rax = remat 0 from rax, «rzz»\nret", "`rzz`"),
        ("ret", "+ rax = remat «%p»\nret", "no instruction defines `%p`"),
        (
            "ret %p@rax",
            "{\nret %p@rax\n«+ rax:gpr64 = move rcx»\n}",
            "between or after the members",
        ),
        ("ret", "«.slot [1]»\nret", "slots are declared in order: [0] is next"),
        ("ret", ".location %p@rax for «0»\nret", "expected a number of instructions"),
    ] {
        assert_error(&good.replace(right, wrong), message, |text| read_result(text, &module).err());
    }
}
