//! Builds that instrument or rearrange the code: protectors, sanitizers, profiles, and size above speed.

use std::process::Command;

use tempfile::tempdir;

use crate::targets::{AARCH64, RISCV};
use crate::tools::*;

/// Runs `overflow.c`, which must be right when it keeps to its array, and else be caught.
fn catches_the_overflow(flags: &[&str], complaint: &str) {
    let (source, directory) = ("programs/overflow.c", tempdir().unwrap());
    let program = build(&mut chordal(source, flags), &directory);
    let run = || {
        let mut command = Command::new(&program);
        // Looking for leaks needs a right to trace that containers lack.
        command.env("ASAN_OPTIONS", "detect_leaks=0:symbolize=0");
        command
    };
    assert_eq!(output(&mut run()), build_and_run(&mut stock(source, &[])), "{flags:?}");
    let (_, said) = finish(run().arg("overflow"), false);
    assert!(said.contains(complaint), "{flags:?}: {said}");
}

#[test]
fn a_stack_protector_guards_the_frame() {
    for flags in [["-O0", "-fstack-protector-all"], ["-O2", "-fstack-protector-strong"]] {
        catches_the_overflow(&flags, "stack smashing detected");
    }
}

#[test]
fn sanitizers_find_what_is_there_and_nothing_else() {
    catches_the_overflow(&["-O2", "-fsanitize=address,undefined"], "stack-buffer-overflow");
    // This one's checks are calls that keep nearly every register.
    let outlined = ["-O1", "-fsanitize=address", "-fsanitize-address-outline-instrumentation"];
    let outlined = [&outlined[..], &["-mllvm", "-asan-optimize-callbacks"]].concat();
    catches_the_overflow(&outlined, "stack-buffer-overflow");
}

#[test]
fn a_profile_guides_a_build_whose_cold_code_is_split_off() {
    let (source, directory) = ("programs/exceptions.cpp", tempdir().unwrap());
    let [raw, merged] = ["raw", "merged"].map(|name| directory.path().join(name));
    let trainer = build(&mut chordal(source, &["-O2", "-fprofile-generate"]), &directory);
    let expected = output(Command::new(trainer).env("LLVM_PROFILE_FILE", &raw));
    assert_eq!(expected, build_and_run(&mut stock(source, &[])));
    output(tool("llvm-profdata").arg("merge").arg(&raw).arg("-o").arg(&merged));

    let guided = ["-O2", &format!("-fprofile-use={}", merged.display())];
    let split =
        [&guided[..], &["-fsplit-machine-functions", "-mllvm", "-mfs-split-ehcode"]].concat();
    assert!(output(chordal(source, &split).args(["-S", "-o", "-"])).contains(".text.split."));
    for flags in [&guided[..], &split] {
        assert_eq!(build_and_run(&mut chordal(source, flags)), expected, "{flags:?}");
    }
}

#[test]
fn atomics_and_thread_locals_work_on_other_machines() {
    for machine in [AARCH64, RISCV] {
        let flags = machine.with(&["-O2", "-fPIC"]);
        let expected = machine.run(&mut stock("programs/threads.c", &flags));
        assert_eq!(machine.run(&mut chordal("programs/threads.c", &flags)), expected);
    }
}

/// What the library is told of each block of `source`.
fn frequencies(source: &str, level: &str) -> Vec<Option<f32>> {
    let directory = tempdir().unwrap();
    let dump = format!("-chordal-dump={}", directory.path().display());
    output(&mut chordal(source, &[level, "-S", "-o", "-", "-mllvm", &dump]));
    let file = directory.path().read_dir().unwrap().next().unwrap().unwrap();
    let text = std::fs::read_to_string(file.path()).unwrap();
    let module = chordal_text::read_module(&text).unwrap();
    let functions = module.functions.iter().map(|parsed| &parsed.function);
    functions.flat_map(|it| it.blocks().map(|block| it.frequency(block))).collect()
}

#[test]
fn a_head_of_an_irreducible_loop_runs_as_often_as_it_is_reached() {
    let mut all: Vec<_> = frequencies("moves/resumed.ll", "-O2").into_iter().flatten().collect();
    all.sort_by(|a, b| b.total_cmp(a));
    assert!(all[1] > 0.99 * all[0] && all[1] > 100.0, "{all:?}");
}

#[test]
fn where_size_is_the_cost_no_block_counts_for_more() {
    assert!(frequencies("programs/jumps.c", "-Os").iter().all(|&it| it == Some(1.0)));
    assert!(frequencies("programs/jumps.c", "-O2").iter().any(|&it| it != Some(1.0)));
    let expected = build_and_run(&mut stock("programs/jumps.c", &[]));
    assert_eq!(build_and_run(&mut chordal("programs/jumps.c", &["-Os"])), expected);
}

#[test]
fn bisection_leaves_the_other_functions_plain() {
    let source = "programs/calls.c";
    let clang =
        |range: &str| chordal(source, &["-O2", "-mllvm", &format!("-chordal-bisect={range}")]);
    let (assembly, log) = finish(clang("0-0").args(["-S", "-o", "-"]), true);
    assert!(log.contains("function 1, ten, plain") && !log.contains("in full"), "{log}");
    assert!(
        assembly.contains("8-byte Reload") && !assembly.contains("8-byte Folded"),
        "{assembly}"
    );
    let whole = instructions(&mut chordal(source, &["-O2"]));
    assert_eq!(instructions(&mut clang("1-99")), whole);
    assert_ne!(instructions(&mut clang("2-3")), whole);
    assert_eq!(build_and_run(&mut clang("2-3")), build_and_run(&mut stock(source, &[])));
    assert!(errors(clang("7").arg("-c")).contains("takes a range such as 1-20, not '7'"));
}

/// Not among the other programs, because with `-g` LLVM's optimiser lays out a coroutine differently.
#[test]
fn coroutines_keep_their_values() {
    let source = "programs/coroutines.cpp";
    let expected = build_and_run(&mut stock(source, &["-std=c++20"]));
    for level in ["-O0", "-O2"] {
        assert_eq!(build_and_run(&mut chordal(source, &["-std=c++20", level])), expected);
    }
}

#[test]
fn a_small_register_file_leaves_room_for_each_instruction() {
    let flags = ["-O0", "-mllvm", "-chordal-registers=5"];
    let code = instructions(&mut chordal("programs/indirect.c", &flags));
    assert!(code.iter().any(|line| line.contains("callq\t*%")), "{code:#?}");
}
