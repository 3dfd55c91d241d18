//! Shrink wrapping: what it saves, and that unwinders and debuggers can follow it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::{TempDir, tempdir};

use crate::tools::*;

const WRAPPED: &str = "saves/wrapped.cpp";

/// Every function in it keeps the convention, so every caller's registers can be found.
fn assembly(source: &str, flags: &[&str]) -> String {
    output(chordal(source, flags).args(["-mllvm", "-chordal-ipra=false", "-S", "-o", "-"]))
}

/// Builds a program that single-steps itself.
fn stepped(assembly: &str, others: &[&str], directory: &TempDir) -> PathBuf {
    let path = directory.path().join("program.s");
    fs::write(&path, assembly).unwrap();
    let flags = ["-O2", "-no-pie", "-Wl,--wrap=main,-z,now", "-lstdc++", "-lm"];
    build(stock("saves/stepper.c", &flags).args(others).arg(path), directory)
}

/// How many registers are saved by a store of their own.
pub fn own_saves(assembly: &str) -> usize {
    let lines = assembly.lines().zip(assembly.lines().skip(1));
    lines.filter(|(code, next)| code.ends_with("Spill") && next.contains(".cfi_offset")).count()
}

fn unwinds_at_every_instruction(source: &str, flags: &[&str]) -> String {
    let (assembly, directory) = (assembly(source, flags), tempdir().unwrap());
    let (printed, steps) = finish(&mut Command::new(stepped(&assembly, &[], &directory)), true);
    assert!(steps.lines().count() > 1000);
    assert_eq!(printed, build_and_run(&mut stock(source, flags)), "{flags:?}");
    assembly
}

macro_rules! frames {
    ($($test:ident: $($flag:literal),*;)*) => {$(
        #[test]
        fn $test() {
            let assembly = unwinds_at_every_instruction(WRAPPED, &[$($flag),*]);
            assert!(own_saves(&assembly) > 8, "{assembly}");
        }
    )*};
}

frames! {
    plain_frames_unwind: "-O2";
    small_code_unwinds: "-Os", "-fPIC";
    frame_pointers_unwind: "-O2", "-fno-omit-frame-pointer";
    realigned_frames_unwind: "-O2", "-DREALIGNED";
    dynamic_frames_unwind: "-O2", "-DALLOCA";
    realigned_dynamic_frames_unwind: "-O3", "-DALLOCA", "-mstackrealign";
    probed_frames_unwind: "-O2", "-DALLOCA", "-fstack-clash-protection";
    rescheduled_code_unwinds: "-O2", "-mtune=atom";
}

#[test]
fn whatever_uses_the_stack_has_the_frame() {
    for flags in [["-O2", "-fPIC"], ["-Os", "-fno-omit-frame-pointer"]] {
        unwinds_at_every_instruction("saves/stack_users.c", &flags);
    }
}

#[test]
fn waived_registers_are_found_further_up() {
    let waiving = output(chordal(WRAPPED, &["-O2"]).args(["-S", "-o", "-"]));
    let directory = tempdir().unwrap();
    finish(&mut Command::new(stepped(&waiving, &["-DWAIVERS"], &directory)), true);
    finish(&mut Command::new(stepped(&waiving, &[], &directory)), false);
}

#[test]
fn the_stepper_notices_a_missing_directive() {
    let assembly = assembly(WRAPPED, &["-O2"]);
    let lines = assembly.lines().zip(assembly.lines().skip(1));
    let kept =
        lines.filter(|(code, next)| !(code.ends_with("Spill") && next.contains(".cfi_offset")));
    let broken: String = kept.flat_map(|(_, line)| [line, "\n"]).collect();
    let directory = tempdir().unwrap();
    let (_, steps) = finish(&mut Command::new(stepped(&broken, &[], &directory)), false);
    assert!(steps.lines().last().unwrap().starts_with("wrong register"));
}

/// The instructions of `function` that the program executes.
fn trace(program: &Path, function: &str, argument: &str) -> Vec<String> {
    let flags = ["--no-show-raw-insn", &format!("--disassemble-symbols={function}")];
    let listing = output(tool("llvm-objdump").args(flags).arg(program));
    let code: HashMap<_, _> = listing.lines().filter_map(|it| it.trim().split_once(':')).collect();
    let (_, steps) = finish(Command::new(program).args([function, argument]), true);
    let executed = steps.lines().filter_map(|address| code.get(address));
    let executed: Vec<_> = executed.map(|text| text.trim().to_owned()).collect();
    assert!(executed.last().unwrap().starts_with("ret"), "{executed:#?}");
    executed
}

/// For each argument, the instructions that `function` executes.
fn paths<const N: usize>(case: &str, function: &str, arguments: [&str; N]) -> [Vec<String>; N] {
    let cases = ["saves/fast_path.c", "saves/two_arms.c", "saves/cold_call_in_loop.c"];
    let mut others = vec!["saves/cases.c"];
    others.extend(cases.iter().filter(|&&other| other != case));
    let directory = tempdir().unwrap();
    let program = stepped(&assembly(case, &["-O2", "-fno-unroll-loops"]), &others, &directory);
    arguments.map(|argument| trace(&program, function, argument))
}

fn stack_accesses(path: &[String]) -> usize {
    let accesses = |text: &&String| ["pushq", "popq", "(%rsp"].iter().any(|it| text.contains(it));
    path.iter().filter(accesses).count()
}

#[test]
fn a_fast_path_leaves_the_stack_alone() {
    let [fast, slow] = paths("saves/fast_path.c", "push", ["2", "1"]);
    assert!(stack_accesses(&fast) == 0 && !fast.concat().contains("%rsp"), "{fast:#?}");
    assert!(stack_accesses(&slow) > 0);
}

#[test]
fn each_arm_pays_for_itself() {
    let arms = paths("saves/two_arms.c", "pick", ["1", "7", "0"]);
    for (arm, limit) in arms.iter().zip([2, 10, 0]) {
        assert!(stack_accesses(arm) <= limit, "{arm:#?}");
    }
}

#[test]
fn a_cold_call_costs_its_loop_nothing() {
    let [common, rare] = paths("saves/cold_call_in_loop.c", "scan", ["1", "-1"]);
    assert!(common.len() > 1000 && stack_accesses(&common) <= 4, "{common:#?}");
    assert!(stack_accesses(&rare) > stack_accesses(&common));
}

#[test]
fn throwing_arms_with_different_saves_stay_apart() {
    let calls = |option| {
        let code = instructions(&mut chordal(WRAPPED, &["-O2", "-mllvm", option]));
        code.iter().filter(|text| text.contains("give_up")).count()
    };
    assert_eq!(calls("-chordal-shrink-wrap=false"), 1);
    assert_eq!(calls("-chordal-shrink-wrap=true"), 2);
}

#[test]
fn the_option_leaves_saves_to_llvm() {
    let flags = ["-O2", "-mllvm", "-chordal-shrink-wrap=false"];
    assert_eq!(own_saves(&assembly(WRAPPED, &flags)), 0);
    let flags =
        [&flags[..], &["-mllvm", "-debug-pass=Structure", "-c", "-o", "/dev/null"]].concat();
    let (_, passes) = finish(&mut chordal(WRAPPED, &flags), true);
    assert!(passes.contains("Shrink Wrapping"));
    assert!(!passes.contains("chordal frame") && !passes.contains("chordal unwind"), "{passes}");
}

#[test]
fn a_prologue_spares_live_flags() {
    let code = instructions(&mut chordal("saves/flags.ll", &["-O2", "-Wno-override-module"]));
    let is_set_up = |text: &String| text.starts_with("\tleaq\t-") && text.ends_with("%rsp");
    let set_up = code.iter().position(is_set_up).unwrap_or_else(|| panic!("{code:#?}"));
    assert!(code[..set_up].iter().any(|text| text.starts_with("\tcmp")), "{code:#?}");
    assert!(code[set_up + 1].starts_with("\tj"), "{code:#?}");
}

#[test]
fn a_debugger_finds_the_callers_registers() {
    let show = r#"printf "=%lx %lx %lx %lx %lx %lx\n", $rbx, $rbp, $r12, $r13, $r14, $r15"#;
    let script = [
        ["break *'arms(unsigned long)' if $rdi == 1", "run", show, "delete"],
        ["break look_back", "continue", "up 2", show],
    ];
    let directory = tempdir().unwrap();
    let program = build(&mut chordal(WRAPPED, &["-O2", "-g"]), &directory);
    let commands = script.as_flattened().iter().flat_map(|line| ["-ex", line]);
    let seen = output(Command::new("gdb").args(["-batch", "-nx"]).args(commands).arg(program));
    let registers: Vec<_> = seen.lines().filter(|line| line.starts_with('=')).collect();
    assert!(registers.len() == 2 && registers[0] == registers[1], "{seen}");
}

#[test]
fn debug_info_changes_no_save() {
    let code = |flags: &[&str]| instructions(&mut chordal(WRAPPED, flags));
    for level in ["-O2", "-Oz"] {
        assert!(code(&[level]) == code(&[level, "-g"]), "{level}");
    }
}

// Stock LLVM's unwind info for popping arguments at -Oz is wrong between the pops, so this cannot
// be stepped.
#[test]
fn the_smallest_code_runs() {
    let expected = build_and_run(&mut stock(WRAPPED, &["-O2"]));
    assert_eq!(build_and_run(&mut chordal(WRAPPED, &["-Oz"])), expected);
}
