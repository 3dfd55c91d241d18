//! Drives the plugin through clang, llc and lld, on the programs in the folders beside this one.

mod assumptions;
mod bundles;
mod calls;
mod delays;
mod features;
mod groups;
mod moves;
mod remarks;
mod saves;
mod targets;
mod tools;

use std::fs;
use std::process::Command;

use chordal::{Allocator, Place};
use tempfile::{TempDir, tempdir};
use tools::*;

fn behaves_as_stock(name: &str, extra: &[&str], can_run: bool) {
    let source = format!("programs/{name}");
    // Unoptimised, because stock LLVM at -O2 gets a fixed output of `asm goto` wrong.
    let expected = can_run.then(|| build_and_run(&mut stock(&source, extra)));
    for level in [&["-O0"][..], &["-O2"], &["-O3", "-fPIC"], &["-Oz"]] {
        let flags = [level, extra].concat();
        let debug = [&flags[..], &["-g"]].concat();
        let plain = instructions(&mut chordal(&source, &flags));
        assert!(plain == instructions(&mut chordal(&source, &debug)), "-g changes {flags:?}");
        if let Some(expected) = &expected {
            assert_eq!(&build_and_run(&mut chordal(&source, &flags)), expected, "{flags:?}");
        }
    }
}

macro_rules! programs {
    ($($test:ident: $file:literal $(, $flag:literal if $feature:tt)?;)*) => {$(
        #[test]
        fn $test() {
            behaves_as_stock($file, &[$($flag)?], true $(&& is_x86_feature_detected!($feature))?);
        }
    )*};
}

programs! {
    integers: "integers.c";
    integers_with_bmi: "integers.c", "-march=x86-64-v3" if "bmi2";
    floats: "floats.c";
    floats_with_avx: "floats.c", "-march=x86-64-v3" if "avx2";
    halves: "halves.c";
    halves_with_avx512: "halves.c", "-mavx512fp16" if "avx512fp16";
    vectors: "vectors.c";
    vectors_with_avx2: "vectors.c", "-march=x86-64-v3" if "avx2";
    vectors_with_avx512: "vectors.c", "-march=x86-64-v4" if "avx512vl";
    calls: "calls.c";
    pops: "pops.c";
    jumps: "jumps.c";
    assembly: "assembly.c";
    constraints: "constraints.c";
    constraints_with_masks: "constraints.c", "-march=x86-64-v4" if "avx512vl";
    exceptions: "exceptions.cpp";
    threads: "threads.c";
}

#[test]
fn stock_allocation_passes_are_gone() {
    let replaced =
        ["Eliminate PHI", "Two-Address", "Coalescer", "Register Allocator", "Live Interval"];
    for level in ["-O0", "-O1", "-O2", "-O3"] {
        let passes = |extra: &[&str]| {
            let flags =
                [level, "-debug-pass=Structure", "refused/statepoint.ll", "-o", "/dev/null"];
            tool("llc").args(flags).args(extra).output().map(|output| output.stderr).unwrap()
        };
        let with = String::from_utf8(passes(&["-load", &plugin()])).unwrap();
        let without = String::from_utf8(passes(&[])).unwrap();
        assert!(replaced[..2].iter().all(|name| without.contains(name)), "{without}");
        assert!(with.contains("chordal register allocator"), "{with}");
        assert!(!replaced.iter().any(|name| with.contains(name)), "{with}");
    }
}

#[test]
fn setcc_writes_into_the_cleared_register() {
    let directory = tempdir().unwrap();
    let source = directory.path().join("less.c");
    fs::write(&source, "int less(int a, int b) { return a < b; }").unwrap();
    let source = source.to_str().unwrap();
    assert_eq!(
        instructions(&mut chordal(source, &["-O2"])),
        instructions(&mut stock(source, &["-O2"]))
    );
}

#[test]
fn addresses_are_made_again_from_their_base() {
    let source = "programs/fields.c";
    behaves_as_stock("fields.c", &[], true);
    let assembly = output(chordal(source, &["-O2", "-S", "-o", "-"]).arg("-DONLY_VISIT"));
    assert!(assembly.matches("leaq").count() >= 8 && !assembly.contains("Reload"), "{assembly}");
}

#[test]
fn a_debugger_sees_the_variables() {
    let print = |variable: &str| format!(r#"printf "=%lx\n", {variable}"#);
    let mut script = ["break stop", "break stop_again", "run", "up"].map(String::from).to_vec();
    script.extend((0..16).map(|n| print(&format!("v{n}"))));
    script.extend(["continue".into(), "up".into(), print("array[2]"), "echo".into()]);

    // When optimising, stock LLVM loses the array too.
    for (level, count) in [("-O0", 17), ("-O2", 16)] {
        let directory = tempdir().unwrap();
        let program = build(&mut chordal("programs/variables.c", &[level, "-g"]), &directory);
        let mut gdb = Command::new("gdb");
        gdb.args(["-batch", "-nx"])
            .args(script.iter().flat_map(|line| ["-ex", line]))
            .arg(&program);
        let (seen, printed) = (output(&mut gdb), output(&mut Command::new(&program)));
        let seen: Vec<_> =
            seen.lines().filter_map(|line| line.strip_prefix('=')).take(count).collect();
        assert_eq!(seen, printed.lines().take(count).collect::<Vec<_>>(), "{level}");
    }
}

fn dump_flag(directory: &TempDir) -> String {
    format!("-chordal-dump={}", directory.path().display())
}

fn dumps(directory: &TempDir) -> Vec<String> {
    let files = fs::read_dir(directory).unwrap();
    files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect()
}

#[test]
fn a_dump_replays_to_the_same_registers() {
    let directory = tempdir().unwrap();
    let flags = ["-O2", "-S", "-o", "/dev/null", "-mllvm", "-print-after=chordal"];
    let (_, code) = finish(
        chordal("programs/integers.c", &flags).args(["-mllvm", &dump_flag(&directory)]),
        true,
    );
    let dumps = dumps(&directory);
    let module = chordal_text::read_module(&dumps[0]).unwrap();

    // This instruction has no other form, so each one appears in the final code as it is.
    let opcode = "SHR64ri";
    let mut replayed = Vec::new();
    for read in &module.functions {
        let mut allocator = Allocator::default();
        let allocation = allocator.allocate(&module.target, &read.function).unwrap();
        for inst in read.function.all_insts() {
            let result = allocation.places.get(read.function.operand_range(inst).start);
            if let (true, Some(&Place::Reg(reg))) =
                (read.names.mnemonics[inst.0 as usize] == opcode, result)
            {
                replayed.push(module.target.register(reg).name.as_str());
            }
        }
    }
    let results = code.lines().filter_map(|line| line.split_once(&format!(" {opcode} ")));
    let emitted =
        results.filter_map(|(result, _)| result.split(['$', ' ']).rfind(|w| w.starts_with('r')));
    assert!(replayed.len() > 8);
    assert_eq!(emitted.collect::<Vec<_>>(), replayed);
}

#[test]
fn dumps_of_one_name_are_all_kept() {
    let directory = tempdir().unwrap();
    for level in ["-O0", "-O2"] {
        let flags = [level, "-S", "-o", "/dev/null", "-mllvm", &dump_flag(&directory)];
        output(&mut chordal("programs/jumps.c", &flags));
    }
    let dumps = dumps(&directory);
    assert!(dumps.len() == 2 && dumps[0] != dumps[1]);
}

#[test]
fn lld_allocates_at_link_time() {
    let expected = build_and_run(&mut stock("programs/calls.c", &["-O2"]));
    let sources = tempdir().unwrap();
    let other = sources.path().join("other.c");
    fs::write(&other, "__attribute__((used)) int other(int a) { return a * 3; }").unwrap();
    for (kind, modules) in [("-flto=full", 1), ("-flto=thin", 2)] {
        let directory = tempdir().unwrap();
        let (plugin, dump) = (plugin(), dump_flag(&directory));
        let load = format!("-Wl,--load-pass-plugin={plugin},-mllvm,-load={plugin},-mllvm,{dump}");
        let flags = ["-O2", kind, "-fuse-ld=lld", "-Wl,--thinlto-jobs=2,-mllvm,-chordal-check"];
        let mut clang = stock("programs/calls.c", &[&load]);
        assert_eq!(build_and_run(clang.args(flags).arg(&other)), expected);
        assert_eq!(dumps(&directory).len(), modules);
    }
}

#[test]
fn impossible_assembly_is_reported_at_its_line() {
    for level in ["-O0", "-O2"] {
        let errors = errors(&mut chordal("refused/crowded.c", &[level, "-c"]));
        for (line, function) in [(4, "'first'"), (9, "'second'")] {
            let place = format!("refused/crowded.c:{line}:");
            let is_it = |text: &str| text.starts_with(&place) && text.contains(function);
            assert!(errors.lines().any(is_it), "{errors}");
        }
    }
}

#[test]
fn what_is_not_handled_is_named() {
    for (source, flag, named) in [
        ("refused/tiles.c", "-O2", "no support for AMX tiles in function 'clear'"),
        ("refused/tiles.c", "-O0", "no support for AMX tiles"),
        ("refused/statepoint.ll", "-O2", "no support for statepoints in function 'managed'"),
        ("refused/funclets.cpp", "--target=x86_64-windows-msvc", "by funclets"),
        (
            "refused/funclets.cpp",
            "--target=powerpc64le-linux-gnu",
            "no support for the target 'powerpc64le",
        ),
    ] {
        let errors = errors(&mut chordal(source, &[flag, "-c"]));
        assert!(errors.contains(named), "{errors}");
    }
}

#[test]
fn a_dump_that_cannot_be_written_is_an_error() {
    let flags = ["-c", "-mllvm", "-chordal-dump=programs/jumps.c/inside"];
    let errors = errors(&mut chordal("programs/jumps.c", &flags));
    assert!(errors.contains("cannot write a dump to programs/jumps.c/inside"), "{errors}");
}
