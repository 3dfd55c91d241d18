//! Drives the plugin through clang, llc and lld, on the programs beside this file.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use chordal::{Allocator, Place};
use tempfile::{TempDir, tempdir};

const VERIFY: [&str; 4] = ["-mllvm", "-chordal-check", "-mllvm", "-verify-machineinstrs"];

fn plugin() -> String {
    let path = env::current_exe().unwrap().with_file_name("libchordal_llvm.so");
    path.into_os_string().into_string().unwrap()
}

fn tool(name: &str) -> Command {
    let mut command = Command::new(Path::new(env!("LLVM_BINDIR")).join(name));
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests"));
    command
}

fn stock(source: &str, flags: &[&str]) -> Command {
    let mut command = tool(if source.ends_with(".cpp") { "clang++" } else { "clang" });
    command.arg(source).args(flags);
    command
}

fn chordal(source: &str, flags: &[&str]) -> Command {
    let mut command = stock(source, flags);
    command.arg(format!("-fplugin={}", plugin())).args(VERIFY);
    command
}

fn finish(command: &mut Command, succeeds: bool) -> (String, String) {
    let Output { status, stdout, stderr } =
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] = [stdout, stderr].map(|text| String::from_utf8_lossy(&text).into_owned());
    assert_eq!(status.success(), succeeds, "{command:?}: {status}\n{stderr}");
    assert!(!stderr.contains("Stack dump"), "{command:?} crashed:\n{stderr}");
    (stdout, stderr)
}

fn output(command: &mut Command) -> String {
    finish(command, true).0
}

fn errors(command: &mut Command) -> String {
    finish(command.args(["-o", "/dev/null"]), false).1
}

fn build(command: &mut Command, directory: &TempDir) -> PathBuf {
    let program = directory.path().join("program");
    output(command.arg("-o").arg(&program));
    program
}

fn build_and_run(command: &mut Command) -> String {
    let printed = output(&mut Command::new(build(command, &tempdir().unwrap())));
    assert!(!printed.is_empty());
    printed
}

/// The assembly without labels, directives and comments, which debug info adds to.
fn instructions(command: &mut Command) -> Vec<String> {
    let assembly = output(command.args(["-S", "-o", "-", "-fno-verbose-asm"]));
    let is_code = |line: &&str| line.starts_with('\t') && !line.starts_with("\t.");
    let without_labels = |line: &str| line.split(".Ltmp").next().unwrap().to_owned();
    assembly.lines().filter(is_code).map(without_labels).collect()
}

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
    jumps: "jumps.c";
    assembly: "assembly.c";
    exceptions: "exceptions.cpp";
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
        let seen: Vec<_> = seen.lines().filter_map(|line| line.strip_prefix('=')).collect();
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
            "--target=aarch64-linux-gnu",
            "no support for the target 'aarch64",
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
