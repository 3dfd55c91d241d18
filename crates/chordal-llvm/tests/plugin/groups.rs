//! Instructions that must use the same registers: grouped `asm`, and marked machine instructions.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;

use tempfile::tempdir;

use crate::targets::{AARCH64, RISCV, llvm_config};
use crate::tools::*;

const EXAMPLE: &str = "../../../examples/patch.c";
const PATCHED: &str = "added: 15 1502 19010\nsubtracted: -15 300 18990\n";

#[test]
fn the_example_patches_itself() {
    for flags in [&["-O0"][..], &["-O2"], &["-O3", "-fPIC", "-g"]] {
        assert_eq!(build_and_run(&mut chordal(EXAMPLE, flags)), PATCHED, "{flags:?}");
    }
    assert_eq!(AARCH64.run(&mut chordal(EXAMPLE, &AARCH64.with(&["-O2"]))), PATCHED);
}

#[test]
fn a_member_may_be_a_fixed_vector_or_the_base_pointer() {
    let vector = RISCV.code("groups/unusual.c", "grouped", &["-O2", "-march=rv64gcv"]);
    assert!(vector.contains("vmv1r.v\tv"), "{vector}");
    let base = AARCH64.code("groups/unusual.c", "grouped", &["-O2"]);
    assert!(base.contains("add\tx19, x19, #1"), "{base}");
}

/// The results that `shapes.c` prints, and the different registers that each group's members had.
fn shapes(printed: &str) -> (&str, BTreeMap<&str, BTreeSet<&str>>) {
    let (results, members) = printed.split_once('\n').unwrap();
    let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
    for (group, registers) in members.lines().map(|line| line.split_once(' ').unwrap()) {
        groups.entry(group).or_default().insert(registers);
    }
    (results, groups)
}

#[test]
fn members_of_every_shape_have_the_same_registers() {
    let source = "groups/shapes.c";
    let ungrouped = build_and_run(&mut stock(source, &["-O1"]));
    let (expected, groups) = shapes(&ungrouped);
    assert!(groups.values().any(|registers| registers.len() > 1), "{ungrouped}");
    for level in ["-O0", "-O2"] {
        let emulated = AARCH64.run(&mut chordal(source, &AARCH64.with(&[level])));
        for printed in [build_and_run(&mut chordal(source, &[level])), emulated] {
            let (results, groups) = shapes(&printed);
            assert_eq!((results, groups.len()), (expected, 5), "{level}");
            assert!(groups.values().all(|registers| registers.len() == 1), "{printed}");
        }
    }
}

#[test]
fn a_conflict_names_the_group_and_only_the_statements_at_fault() {
    let errors = errors(&mut chordal("groups/conflict.c", &["-O2", "-c"]));
    let line =
        |number| errors.lines().find(|it| it.starts_with(&format!("groups/conflict.c:{number}:")));
    assert!(
        line(2).is_some_and(|it| it.contains("error") && it.contains("group `torn`")),
        "{errors}"
    );
    assert!(line(12).is_some_and(|it| it.contains("note")) && line(7).is_none(), "{errors}");
}

#[test]
fn a_statement_that_cannot_be_a_member_says_why() {
    let errors = errors(&mut chordal("groups/unfit.c", &["-O2", "-c"]));
    for (number, why) in [(2, "needs a name"), (3, "in no register"), (4, "has alternatives")] {
        let is_it =
            |it: &str| it.starts_with(&format!("groups/unfit.c:{number}:")) && it.contains(why);
        assert!(errors.lines().any(is_it), "{errors}");
    }
}

/// Compiles `marked.mir`, with one piece of it replaced.
fn marked([from, to]: [&str; 2], succeeds: bool) -> (String, String) {
    let directory = tempdir().unwrap();
    let path = directory.path().join("marked.mir");
    fs::write(&path, include_str!("../groups/marked.mir").replacen(from, to, 1)).unwrap();
    let mut llc: Command = tool("llc");
    llc.args(["-load", &plugin(), "-chordal-check", "-verify-machineinstrs", "-o", "-"]);
    finish(llc.arg("-start-before=detect-dead-lanes").arg(path), succeeds)
}

#[test]
fn marked_instructions_have_the_same_registers() {
    let (assembly, _) = marked(["", ""], true);
    for (opcode, count) in [("xorq", 3), ("bswapq", 2)] {
        let members: Vec<_> = assembly.lines().filter(|line| line.contains(opcode)).collect();
        assert_eq!(members, vec![members[0]; count], "{assembly}");
    }
}

#[test]
fn marks_that_cannot_be_kept_are_errors() {
    let narrow = [
        "%7:gr64 = AND64rr %6, %0, implicit-def dead $eflags",
        "%8:fr64 = MOV64toSDrr %6, !0\n    %7:gr64 = COPY %6",
    ];
    let (_, errors) = marked(narrow, false);
    assert!(
        errors.contains("group `local` suits these 2") && errors.contains("MOV64toSDrr in %bb.0"),
        "{errors}"
    );
    let (_, errors) = marked(["COPY $rsi", "COPY $rsi, !0"], false);
    assert!(errors.contains("COPY in %bb.0 is none of the target's instructions"), "{errors}");
}

#[test]
fn a_pass_from_outside_joins_instructions_to_a_group() {
    let directory = tempdir().unwrap();
    let mut compile =
        stock("groups/Joiner.cpp", &["-I../include", "-fPIC", "-fno-rtti", "-shared"]);
    let joiner = build(compile.args(llvm_config("--cxxflags")), &directory);
    let members = |flags: &[&str]| {
        let mut code = instructions(chordal("groups/joined.c", flags).arg("-O2"));
        code.retain(|line| line.contains("xorq"));
        code
    };
    let (free, joined) = (members(&[]), members(&[&format!("-fplugin={}", joiner.display())]));
    assert_ne!(free[0], free[1]);
    assert_eq!(joined, [joined[0].as_str(); 3]);
}
