//! What LLVM's other passes, unwinders and processors count on, and the checker cannot see.

use std::process::Command;

use crate::targets::{AARCH64, HEXAGON, RISCV, RVV};
use crate::tools::*;

/// Compiles machine code that is in SSA form.
fn llc(source: &str, machine: &str) -> Command {
    let flags = ["-start-before=processimpdefs", "-verify-machineinstrs", "-chordal-check"];
    let mut command = tool("llc");
    command.args(["-load", &plugin(), "-mtriple", machine, source]).args(flags);
    command
}

fn finish_mir(source: &str, machine: &str) -> String {
    output(llc(source, machine).arg("-o=-"))
}

#[test]
fn a_move_for_an_early_exit_is_not_taken_for_dead() {
    let assembly = finish_mir("assumptions/exits.mir", "x86_64");
    let (ahead, _) = assembly.split_once("#APP").unwrap();
    assert!(ahead.contains("movq\t%rdi, "), "{assembly}");
}

#[test]
fn a_store_stays_ahead_of_an_early_exit() {
    let assembly = finish_mir("assumptions/pairs.mir", "aarch64");
    assert!(assembly.find("str\tx1").unwrap() < assembly.find("cbz").unwrap(), "{assembly}");
}

#[test]
fn finding_a_thread_local_destroys_every_vector_register() {
    for dialect in ["-mtls-dialect=gnu", "-mtls-dialect=gnu2"] {
        let flags = ["-O2", "-fPIC", "-march=x86-64-v4", dialect, "-S", "-o", "-"];
        let assembly = output(&mut chordal("assumptions/thread_local.c", &flags));
        assert!(
            assembly.lines().any(|it| it.contains("xmm") && it.contains("Spill")),
            "{assembly}"
        );
    }
}

#[test]
fn a_load_stays_ahead_of_a_change_of_the_stack_pointer() {
    let assembly = finish_mir("assumptions/stack.mir", "x86_64");
    assert!(assembly.find("(%rsi)").unwrap() < assembly.find(", %rsp").unwrap(), "{assembly}");
}

/// Stock LLVM passes only where it does not optimise.
#[test]
fn no_more_of_a_register_is_counted_on_than_is_kept() {
    let source = "assumptions/conventions.cpp";
    let avx = if is_x86_feature_detected!("avx2") { "-mavx2" } else { "-mno-avx" };
    let expected = build_and_run(&mut stock(source, &[avx]));
    assert_eq!(build_and_run(&mut chordal(source, &[avx, "-O2"])), expected);
    let expected = AARCH64.run(&mut stock(source, &AARCH64.with(&[])));
    assert_eq!(AARCH64.run(&mut chordal(source, &AARCH64.with(&["-O2"]))), expected);
}

#[test]
fn nothing_is_spilled_while_a_reservation_is_held() {
    for level in ["-O2", "-Os"] {
        for (machine, load, store) in
            [(AARCH64, "ldaxr", "stlxr"), (HEXAGON, "= memw_locked", "memw_locked")]
        {
            let flags = machine.with(&[level, "-mno-outline-atomics", "-w", "-S", "-o", "-"]);
            let assembly = output(&mut chordal("assumptions/exclusive.c", &flags));
            let held: Vec<_> = assembly
                .split(load)
                .skip(1)
                .map(|rest| rest.split_once(store).unwrap().0)
                .collect();
            assert!(held.len() >= 4 && !held.concat().contains("Spill"), "{assembly}");
        }
    }
}

#[test]
fn nor_where_the_exclusive_store_is_amid_its_block() {
    let flags = AARCH64.with(&["-O2", "-S", "-o", "-"]);
    let assembly = output(&mut chordal("assumptions/exclusive_by_hand.cpp", &flags));
    let lines: Vec<_> = assembly.lines().collect();
    let mut stack: Vec<_> = (0..lines.len()).filter(|&at| lines[at].contains("stxr")).collect();
    assert!(stack.len() >= 3, "{assembly}");
    // Walks back from the stores to their loads. A path that gives its reservation up may spill.
    let mut seen = std::collections::BTreeSet::new();
    while let Some(at) = stack.pop() {
        assert!(!lines[at].contains("Spill"), "line {at} of\n{assembly}");
        if lines[at].contains("ldxr") || !seen.insert(at) {
            continue;
        }
        if let Some((label, _)) = lines[at].split_once(':') {
            stack.extend((0..lines.len()).filter(|&from| lines[from].ends_with(label)));
        }
        stack.extend(Some(at - 1).filter(|&above| !lines[above].starts_with("\tb\t")));
    }
}

#[test]
fn a_long_constant_of_a_mux_is_not_cut_short() {
    let assembly = finish_mir("assumptions/mux.mir", "hexagon");
    assert!(assembly.contains("= ##32769"), "{assembly}");
}

#[test]
fn outlined_code_passes_the_verifier() {
    let code = AARCH64.code("assumptions/outlined.c", "pass", &["-Oz"]);
    assert!(code.contains("OUTLINED_FUNCTION"), "{code}");
}

#[test]
fn a_vector_length_that_only_a_phi_reads_is_kept() {
    RVV.behaves_as_stock("assumptions/lengths.c");
}

#[test]
fn a_far_jump_finds_the_frame_set_up() {
    RISCV.behaves_as_stock("assumptions/far.c");
}

#[test]
fn a_register_is_lost_to_a_call_if_any_part_of_it_is() {
    assert_eq!(build_and_run(&mut chordal("assumptions/arguments.c", &["-O2", "-w"])), "2a\n");
}

#[test]
fn a_reserved_register_leaves_the_rest_of_its_pair_free() {
    let code = RISCV.code("assumptions/fixed.c", "neighbour", &["-O2", "-ffixed-x24"]);
    assert!(code.contains("sd\ts9"), "{code}");
}

#[test]
fn flags_that_are_read_are_not_taken_for_dead() {
    let assembly = finish_mir("assumptions/flags.mir", "x86_64");
    assert!(assembly.contains("addq") && !assembly.contains("leaq"), "{assembly}");
}

#[test]
fn an_undefined_read_of_the_result_names_its_register() {
    let assembly = finish_mir("assumptions/self.mir", "x86_64");
    assert!(assembly.contains("xorq\t%rdx, %rdx"), "{assembly}");
}

/// Above -O0, LLVM's propagation of copies makes the same mistake.
#[test]
fn zero_reaches_the_stack_pointer_through_a_register() {
    let code = AARCH64.code("assumptions/zero.ll", "clear", &["-O0", "-w"]);
    assert!(code.contains("mov\tsp, x"), "{code}");
}

#[test]
fn operands_that_the_library_would_not_see_are_refused() {
    for (source, machine, named) in [
        ("refused/dead.mir", "x86_64", "reading RAX after a write that is marked dead"),
        ("refused/tied.mir", "aarch64", "ties between virtual and physical registers"),
    ] {
        let errors = errors(&mut llc(source, machine));
        assert!(errors.contains(named), "{errors}");
    }
}

#[test]
fn a_branch_keeps_its_registers_when_its_edge_is_split() {
    let assembly = finish_mir("assumptions/branch.mir", "aarch64");
    assert!(assembly.contains("z\tx2, .LBB"), "{assembly}");
}

#[test]
fn a_narrow_result_is_extended_after_it_has_moved() {
    let flags = ["-O2", "-mapx-features=zu", "-S", "-o", "-"];
    let assembly = output(&mut chordal("assumptions/narrow.c", &flags));
    for (first, extension) in [("#NO_APP", "movzbl"), ("imulzuw", "movzwl")] {
        assert!(assembly.split_once(first).unwrap().1.contains(extension), "{assembly}");
    }
}
