//! Moves that instruction selection leaves are dropped, and an interpreter keeps its jumps.

use crate::tools::*;

fn count(code: &[String], is_one: impl Fn(&str) -> bool) -> usize {
    code.iter().filter(|line| is_one(line)).count()
}

fn runs_as_stock(source: &str) {
    let expected = build_and_run(&mut stock(source, &["-O2"]));
    for flags in [&["-O2"][..], &["-O2", "-g", "-fno-unroll-loops"]] {
        assert_eq!(build_and_run(&mut chordal(source, flags)), expected);
    }
}

#[test]
fn an_index_is_extended_once_ahead_of_its_loop() {
    let flags = ["-O2", "-DALONE", "-S", "-o", "-"];
    let moves_in_loop = |assembly: String| {
        let (_, body) = assembly.split_once("Loop Header").unwrap();
        body.lines().filter(|line| line.starts_with("\tmovl\t%")).count()
    };
    assert!(moves_in_loop(output(&mut stock("moves/extensions.c", &flags))) > 0);
    assert_eq!(moves_in_loop(output(&mut chordal("moves/extensions.c", &flags))), 0);
}

#[test]
fn upper_halves_are_clear_in_registers_and_after_reloads() {
    runs_as_stock("moves/extensions.c");
}

#[test]
fn a_constant_that_fills_the_upper_half_is_still_extended() {
    let code =
        instructions(&mut chordal("moves/signed.ll", &["-Oz", "-Xclang", "-disable-llvm-passes"]));
    assert_eq!(count(&code, |line| line == "\tpushq\t$-5"), 1, "{code:#?}");
    assert_eq!(
        count(&code, |line| line.starts_with("\tmovl\t") && line.ends_with("%eax")),
        1,
        "{code:#?}"
    );
}

#[test]
fn a_value_that_a_branch_found_zero_is_not_cleared() {
    let flags = ["-O2", "-Xclang", "-disable-llvm-passes"];
    let clears = |code: Vec<String>| count(&code, |line| line.starts_with("\txorl"));
    assert_eq!(clears(instructions(&mut stock("moves/zeros.ll", &flags))), 1);
    assert_eq!(clears(instructions(&mut chordal("moves/zeros.ll", &flags))), 0);
}

#[test]
fn handlers_keep_their_own_jumps() {
    // Otherwise the endings are merged before code generation.
    let flags = ["-O2", "-Xclang", "-disable-llvm-passes"];
    let jumps = |code: Vec<String>| count(&code, |line| line.starts_with("\tjmpq\t*"));
    let theirs = jumps(instructions(&mut stock("moves/threaded.c", &flags)));
    let ours = jumps(instructions(&mut chordal("moves/threaded.c", &flags)));
    assert!(ours >= theirs.max(6), "{ours} jumps, and {theirs} with LLVM's allocator");
    runs_as_stock("moves/threaded.c");
}

#[test]
fn handlers_compile_for_the_other_targets() {
    for target in ["aarch64-linux-gnu", "riscv64-linux-gnu", "hexagon-unknown-elf"] {
        let flags = ["-O2", "-Xclang", "-disable-llvm-passes", "-target", target, "-c"];
        output(chordal("moves/threaded.c", &flags).args(["-o", "/dev/null"]));
    }
}
