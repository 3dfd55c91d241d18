//! `alloc` and `check` on modules whose functions call one another.

mod common;

use std::fmt::Write;

use common::chordal;

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/allocated");

fn printed(args: &str, input: &str) -> String {
    let run = chordal(args).current_dir(CASES).stdin(input.to_owned()).assert();
    String::from_utf8(run.success().get_output().stdout.clone()).unwrap()
}

/// A module in which function `n` calls those that `callees` names, with a value live across each call.
fn module(functions: usize, callees: impl Fn(usize) -> Vec<usize>) -> String {
    let mut text = String::from("version 1\ntarget x86-64\n");
    for index in 0..functions {
        let linkage = if index % 7 == 0 { "exact" } else { "internal" };
        _ = writeln!(
            text,
            "function f{index} {{callee_saved saved, saves wrapped, linkage {linkage}}}"
        );
        text += "%x(fixed rdi) = args\n";
        for callee in callees(index) {
            _ = writeln!(text, "call %x(fixed rdi) {{callee f{callee}, clobbers call}}");
        }
        text += "ret %x(fixed rax)\nend\n";
    }
    text
}

#[test]
fn any_number_of_threads_gives_one_result() {
    let input = module(600, |index| vec![index * 2 + 1, index * 3 + 2, (index * 37 + 500) % 900]);
    let alone = printed("alloc --check --stats -j1 -", &input);
    assert!(alone.contains(".waived") && alone.contains(".clobbers"));
    assert_eq!(printed("alloc --check --stats -j5 -", &input), alone);
}

#[test]
fn a_chain_of_calls_can_be_of_any_depth() {
    let input = module(20_000, |index| vec![index + 1]);
    assert!(printed("alloc --check --stats -", &input).contains("20000 functions, proved right"));
}

#[test]
fn without_ipra_every_call_keeps_the_convention() {
    assert!(!printed("alloc calls-leaf.ra", "").contains("saves"));
    let conventional = printed("alloc --check --no-ipra calls-leaf.ra", "");
    assert!(conventional.contains("saves") && !conventional.contains(".clobbers"));
}

#[test]
fn a_broken_promise_is_rejected_where_it_is_broken() {
    for (case, promise, instead, error) in [
        ("calls-leaf.ra", ".clobbers rax rdi", ".clobbers rdi", "`mix`[..]leave it out"),
        ("calls-leaf.ra", ".clobbers rax rdi", ".clobbers rax rdi rsi", "`fold`[..]on every path"),
        ("calls-leaf.ra", ".clobbers rax rdi", "", "`fold`[..]on every path"),
        ("calls-waiver.ra", ".waived rbx", ".waived r15 rbx", "`run`[..]while it is not saved"),
        (
            "calls-waiver.ra",
            "function jumped_to",
            "function jumped_to\n.waived r15",
            "`run`[..]cannot do without",
        ),
    ] {
        let result = printed(&format!("alloc {case}"), "");
        assert!(result.contains(promise), "{result}");
        let run = chordal(&format!("check {case} -")).current_dir(CASES);
        let run = run.stdin(result.replace(promise, instead)).assert();
        run.code(1).stderr_eq(format!("error: function {error}\n...\n"));
    }
}
