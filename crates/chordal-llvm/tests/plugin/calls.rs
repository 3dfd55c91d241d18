//! Allocation across calls: what it saves, and every case in which it must hold back.

use std::process::Command;

use tempfile::tempdir;

use crate::targets::{AARCH64, Machine, RISCV};
use crate::tools::*;

const NATIVE: Machine = Machine { flags: &[], qemu: &["env"] };

/// Builds `source` with each of `variants`, and compares what it prints with stock LLVM's build.
fn behaves_as_stock(machine: Machine, source: &str, link: &[&str], variants: &[&[&str]]) {
    let run = |clang: &mut Command| {
        let directory = tempdir().unwrap();
        let program = build(clang.args(["-static", "-fuse-ld=lld"]), &directory);
        output(&mut machine.emulate(&program))
    };
    // What `link` names comes ahead of the source, so that the linker takes its copies.
    let with = |mut clang: Command, flags| {
        let mut ordered = Command::new(clang.get_program());
        ordered.current_dir(clang.get_current_dir().unwrap()).args(link);
        ordered.args(clang.args(machine.with(flags)).get_args());
        ordered
    };
    let expected = run(&mut with(stock(source, &[]), &["-O1"]));
    for flags in variants {
        assert_eq!(run(&mut with(chordal(source, &[]), flags)), expected, "{flags:?}");
    }
}

fn callers_fall_back(machine: Machine, variants: &[&[&str]]) {
    let directory = tempdir().unwrap();
    let flags = machine.with(&["-O2", "-DOTHER", "-c"]);
    let other = build(&mut stock("calls/fallbacks.cpp", &flags), &directory);
    let link = [other.to_str().unwrap(), "-Wl,--wrap=wrapped"];
    behaves_as_stock(machine, "calls/fallbacks.cpp", &link, variants);
}

fn waived_saves_are_borne(machine: Machine, saved: &str, variants: &[&[&str]]) {
    behaves_as_stock(machine, "calls/waivers.cpp", &[], variants);
    let mentions =
        |flags| machine.code("calls/waivers.cpp", "_ZL6waivesm", flags).matches(saved).count();
    assert_eq!(mentions(&["-O2"]), 1, "it is only overwritten");
    assert!(mentions(&["-O2", "-mllvm", "-chordal-ipra=false"]) > 2);
}

fn late_code_is_allowed_for(machine: Machine, link: &[&str]) {
    // The verifier rejects what the outliner makes on RISC-V, whoever allocates.
    const OUTLINED: &[&str] = &[
        "-O2",
        "-mno-red-zone",
        "-mllvm",
        "-enable-machine-outliner",
        "-mllvm",
        "-verify-machineinstrs=false",
    ];
    behaves_as_stock(machine, "calls/late.c", link, &[&["-O2"], OUTLINED]);
    let mut clang = chordal("calls/late.c", &["-S", "-o", "-"]);
    let assembly = output(clang.args(machine.with(OUTLINED)));
    let first = assembly.split("\nfirst:").nth(1).unwrap().split(".Lfunc_end").next().unwrap();
    assert!(first.contains("OUTLINED_FUNCTION"), "{first}");
}

/// The lines of `fold` that save or restore anything but the return address and the frame pointer.
fn saves_in_fold(machine: Machine, flags: &[&str]) -> usize {
    let code = machine.code(
        "calls/leaf_calls.c",
        "fold",
        &[&["-O2", "-fno-unroll-loops"], flags].concat(),
    );
    let is_save = |line: &&str| line.contains(".cfi_offset") || line.contains("Spill");
    let is_frame = |line: &&str| ["x30", "w30", "w29", "ra,"].iter().any(|reg| line.contains(reg));
    code.lines().filter(is_save).filter(|line| !is_frame(line)).count()
}

#[test]
fn a_caller_of_a_leaf_saves_nothing() {
    for machine in [NATIVE, AARCH64, RISCV] {
        assert_eq!(saves_in_fold(machine, &[]), 0, "{:?}", machine.flags);
        assert!(saves_in_fold(machine, &["-mllvm", "-chordal-ipra=false"]) >= 4);
    }
}

#[test]
fn x86_falls_back() {
    callers_fall_back(NATIVE, &[&["-O2"], &["-O3", "-g", "-fno-pic"], &["-O2", "-mcmodel=large"]]);
}

#[test]
fn aarch64_falls_back() {
    callers_fall_back(AARCH64, &[&["-O2"]]);
}

#[test]
fn riscv_falls_back() {
    callers_fall_back(RISCV, &[&["-O2"]]);
}

#[test]
fn x86_waives() {
    waived_saves_are_borne(NATIVE, "%r13", &[&["-O2"], &["-Os", "-fno-omit-frame-pointer"]]);
}

#[test]
fn aarch64_waives() {
    waived_saves_are_borne(AARCH64, "x23", &[&["-O2"]]);
}

#[test]
fn riscv_waives() {
    waived_saves_are_borne(RISCV, "s5", &[&["-O2"], &["-O2", "-fno-omit-frame-pointer"]]);
}

#[test]
fn late_code_on_x86() {
    late_code_is_allowed_for(NATIVE, &[]);
}

#[test]
fn late_code_and_veneers_on_aarch64() {
    late_code_is_allowed_for(AARCH64, &["-Wl,--section-start=far=0x30000000"]);
}

#[test]
fn late_code_on_riscv() {
    late_code_is_allowed_for(RISCV, &[]);
}

#[test]
fn what_is_bound_at_run_time_keeps_the_convention() {
    let run = |clang: fn(&str, &[&str]) -> Command| {
        let (library, program) = (tempdir().unwrap(), tempdir().unwrap());
        let flags = ["-O2", "-DLIBRARY", "-fPIC", "-shared", "-Wl,-z,lazy"];
        let library = build(&mut clang("calls/dynamic.c", &flags), &library);
        output(&mut Command::new(build(clang("calls/dynamic.c", &["-O2"]).arg(library), &program)))
    };
    assert_eq!(run(chordal), run(stock));
}

#[test]
fn globals_in_registers_are_never_stale() {
    const SOURCE: &str = "calls/globals.cpp";
    behaves_as_stock(NATIVE, SOURCE, &[], &[&["-O2"], &["-O3", "-g"]]);
    behaves_as_stock(AARCH64, SOURCE, &[], &[&["-O2"]]);
    behaves_as_stock(RISCV, SOURCE, &[], &[&["-O2"]]);
    for global in ["counter(%rip)", "scale(%rip)"] {
        let loads = |flags| NATIVE.code(SOURCE, "_ZL4peekl", flags).contains(global);
        assert!(!loads(&["-O2"]) && loads(&["-O2", "-mllvm", "-chordal-ipra=false"]), "{global}");
    }
}

#[test]
fn a_dump_has_the_clobbers_and_waivers_that_were_used() {
    let directory = tempdir().unwrap();
    let dump = format!("-chordal-dump={}", directory.path().display());
    output(&mut chordal("calls/waivers.cpp", &["-O2", "-S", "-o", "/dev/null", "-mllvm", &dump]));
    let text = std::fs::read_to_string(directory.path().join("waivers.ra")).unwrap();
    let module = chordal_text::read_module(&text).unwrap();
    let mut functions = module.functions.iter().map(|parsed| &parsed.function);
    let waives = functions.find(|function| function.name == "_ZL6waivesm").unwrap();
    assert_eq!(
        chordal::Allocator::default().allocate(&module.target, waives).unwrap().waived.len(),
        5
    );
}
