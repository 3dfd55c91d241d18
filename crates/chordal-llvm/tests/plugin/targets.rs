//! The other targets, under QEMU, and a back end from outside the tree.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::{TempDir, tempdir};

use crate::saves::own_saves;
use crate::tools::*;

#[derive(Clone, Copy)]
pub struct Machine {
    pub flags: &'static [&'static str],
    pub qemu: &'static [&'static str],
}

pub const AARCH64: Machine = Machine {
    flags: &["--target=aarch64-linux-gnu"],
    qemu: &["qemu-aarch64", "-cpu", "cortex-a72"],
};
const SVE: Machine = Machine {
    flags: &["--target=aarch64-linux-gnu", "-march=armv8.2-a+sve2"],
    qemu: &["qemu-aarch64", "-cpu", "max,sve512=on"],
};
pub const RISCV: Machine =
    Machine { flags: &["--target=riscv64-linux-gnu"], qemu: &["qemu-riscv64"] };
pub const RVV: Machine = Machine {
    flags: &["--target=riscv64-linux-gnu", "-march=rv64gcv"],
    qemu: &["qemu-riscv64", "-cpu", "rv64,v=true,vlen=256,vext_spec=v1.0"],
};
pub const HEXAGON: Machine = Machine {
    flags: &["--target=hexagon-unknown-elf", "-mv67", "-G0", "-fno-pic", "-ffreestanding"],
    qemu: &["qemu-hexagon"],
};
const LOONGARCH: Machine = Machine {
    flags: &["--target=loongarch64-unknown-elf", "-mno-lsx", "-ffreestanding"],
    qemu: &["qemu-loongarch64"],
};

const RUNTIME: &str = "../../../bench/freestanding/runtime.c";
const RUNTIME_HEADERS: &str = "-I../../../bench/freestanding/include";
const HOSTED: [&str; 3] = ["-static", "-fuse-ld=lld", "-lm"];

impl Machine {
    pub fn with<'a>(self, flags: &[&'a str]) -> Vec<&'a str> {
        let headers = self.is_freestanding().then_some(RUNTIME_HEADERS);
        self.flags.iter().chain(flags).copied().chain(headers).collect()
    }

    fn is_freestanding(self) -> bool {
        self.flags.contains(&"-ffreestanding")
    }

    pub fn emulate(self, program: &Path) -> Command {
        let mut qemu = Command::new(self.qemu[0]);
        qemu.args(&self.qemu[1..]).arg(program);
        qemu
    }

    fn link_with_runtime(self, object: &Path, directory: &TempDir) -> PathBuf {
        let runtime = directory.path().join("runtime.o");
        output(stock(RUNTIME, &self.with(&["-O1", "-c"])).arg("-o").arg(&runtime));
        let program = directory.path().join("linked");
        output(tool("ld.lld").args([object, &runtime]).arg("-o").arg(&program));
        program
    }

    /// What the program that `clang` compiles prints.
    pub fn run(self, clang: &mut Command) -> String {
        let directory = tempdir().unwrap();
        let program = match self.is_freestanding() {
            true => self.link_with_runtime(&build(clang.arg("-c"), &directory), &directory),
            false => build(clang.args(HOSTED), &directory),
        };
        let printed = output(&mut self.emulate(&program));
        assert!(!printed.is_empty());
        printed
    }

    pub fn behaves_as_stock(self, source: &str) {
        let expected = self.run(&mut stock(source, &self.with(&["-O1"])));
        for flags in [&["-O0"][..], &["-O3", "-g"]] {
            assert_eq!(self.run(&mut chordal(source, &self.with(flags))), expected, "{flags:?}");
        }
    }

    /// The instructions of a function.
    pub fn code(self, source: &str, function: &str, flags: &[&str]) -> String {
        let assembly = output(chordal(source, &self.with(flags)).args(["-S", "-o", "-"]));
        let (_, rest) = assembly.split_once(&format!("\n{function}:")).unwrap();
        rest.split_once(".Lfunc_end").unwrap().0.to_owned()
    }
}

macro_rules! programs {
    ($($test:ident: $machine:ident, $file:literal;)*) => {$(
        #[test]
        fn $test() {
            $machine.behaves_as_stock($file);
        }
    )*};
}

programs! {
    aarch64_floats: AARCH64, "programs/floats.c";
    aarch64_calls: AARCH64, "programs/calls.c";
    aarch64_jumps: AARCH64, "programs/jumps.c";
    aarch64_exceptions: AARCH64, "programs/exceptions.cpp";
    neon_tuples: AARCH64, "targets/neon.c";
    sve_tuples: SVE, "targets/sve.c";
    riscv_floats: RISCV, "programs/floats.c";
    riscv_jumps: RISCV, "programs/jumps.c";
    riscv_exceptions: RISCV, "programs/exceptions.cpp";
    riscv_register_groups: RVV, "targets/rvv.c";
    hexagon_pairs_and_predicates: HEXAGON, "targets/pairs.c";
}

#[test]
fn tuples_are_built_in_place() {
    let neon = AARCH64.code("targets/neon.c", "in_place", &["-O2"]);
    assert!(neon.contains("st3") && !neon.contains("mov\tv"), "{neon}");
    let rvv = RVV.code("targets/rvv.c", "in_place", &["-O2"]);
    assert!(rvv.contains("vsseg3") && !rvv.contains("vmv"), "{rvv}");
}

#[test]
fn debug_info_changes_no_code() {
    for (machine, source) in [(AARCH64, "targets/neon.c"), (RVV, "targets/rvv.c")] {
        let code = |flags| instructions(&mut chordal(source, &machine.with(flags)));
        assert!(code(&["-O2"]) == code(&["-O2", "-g"]), "{source}");
    }
}

#[test]
fn a_large_frame_stays_at_the_entry() {
    let code = RISCV.code("targets/large_frame.c", "spills", &["-O2"]);
    assert!(code.find("sp, sp").unwrap() < code.find("\tb").unwrap(), "{code}");
}

#[test]
fn a_vector_move_finds_a_valid_type() {
    let code = RVV.code("targets/rvv.c", "exchanged", &["-O2"]);
    assert!(code.find("vsetivli").unwrap() < code.find("vmv2r.v").unwrap(), "{code}");
}

/// Runs assembly with a breakpoint on every instruction, and returns the two outputs.
fn break_everywhere(machine: Machine, assembly: &str, succeeds: bool) -> (String, String) {
    let directory = tempdir().unwrap();
    let path = directory.path().join("program.s");
    fs::write(&path, assembly.replace("\t.text\n", "\t.section stepped,\"ax\",@progbits\n"))
        .unwrap();
    let flags = machine.with(&["-O1", "-Wl,--wrap=main", "-lstdc++"]);
    let program = build(stock("targets/breaker.c", &flags).arg(path).args(HOSTED), &directory);
    finish(&mut machine.emulate(&program), succeeds)
}

fn unwinds_at_every_instruction(machine: Machine, flags: &[&str]) {
    let (source, flags) = ("saves/wrapped.cpp", machine.with(flags));
    let assembly = output(chordal(source, &flags).args(["-S", "-o", "-"]));
    assert!(own_saves(&assembly) > 8, "{assembly}");
    let (printed, reached) = break_everywhere(machine, &assembly, true);
    assert!(reached.trim().parse::<u32>().unwrap() > 500);
    assert_eq!(printed, machine.run(&mut stock(source, &flags)));

    let broken = assembly.replace(".cfi_offset w20,", "//").replace(".cfi_offset s2,", "#");
    let (_, complaint) = break_everywhere(machine, &broken, false);
    assert!(complaint.starts_with("wrong register"), "{complaint}");
}

#[test]
fn aarch64_frames_unwind() {
    unwinds_at_every_instruction(AARCH64, &["-O2"]);
    unwinds_at_every_instruction(AARCH64, &["-O3", "-fomit-frame-pointer"]);
}

#[test]
fn riscv_frames_unwind() {
    unwinds_at_every_instruction(RISCV, &["-O2"]);
    unwinds_at_every_instruction(RISCV, &["-O2", "-fno-omit-frame-pointer", "-DALLOCA"]);
}

#[test]
fn a_fast_path_returns_before_the_frame_is_up() {
    for machine in [AARCH64, RISCV] {
        let code = machine.code("saves/fast_path.c", "push", &["-O2"]);
        assert!(code.find("\tret").unwrap() < code.find("sp").unwrap(), "{code}");
    }
}

#[test]
fn a_change_of_vector_mode_is_refused_by_name() {
    for (source, features) in [
        ("refused/streaming.c", "-march=armv9-a+sme"),
        ("refused/either_mode.c", "-march=armv8-a+sve"),
    ] {
        let errors = errors(&mut chordal(source, &AARCH64.with(&[features, "-c"])));
        assert!(errors.contains("no support for SME's changes of mode"), "{errors}");
    }
}

pub fn llvm_config(option: &str) -> Vec<String> {
    output(tool("llvm-config").arg(option)).split_whitespace().map(String::from).collect()
}

#[test]
fn a_back_end_registers_itself_from_outside() {
    let (source, directory) = ("targets/pairs.c", tempdir().unwrap());
    let flags = LOONGARCH.with(&["-O2"]);
    let expected = LOONGARCH.run(&mut stock(source, &flags));
    let refusal = errors(chordal(source, &flags).arg("-c"));
    assert!(refusal.contains("no support for the target 'loongarch64"), "{refusal}");

    let [hooks, library, compiler, bitcode, object] =
        ["hooks.o", "hooks.so", "compiler", "pairs.bc", "pairs.o"]
            .map(|it| directory.path().join(it));
    let mut compile = stock("backend/LoongArch.cpp", &["-I../include", "-fPIC", "-fno-rtti", "-c"]);
    output(compile.args(llvm_config("--cxxflags")).arg("-o").arg(&hooks));

    // As a second plugin.
    output(tool("clang++").args(["-shared", &plugin()]).arg(&hooks).arg("-o").arg(&library));
    let loaded = || {
        let mut clang = chordal(source, &flags);
        clang.arg(format!("-fplugin={}", library.display()));
        clang
    };
    assert_eq!(LOONGARCH.run(&mut loaded()), expected);
    let list = ["-c", "-o", "/dev/null", "-mllvm", "-debug-pass=Arguments"];
    let (_, passes) = finish(loaded().args(list), true);
    assert!(passes.split_once(" -chordal ").unwrap().1.contains("loongarch-dead-defs"), "{passes}");
    let unknown = errors(loaded().arg("-c").env("FORGET_PASSES", "1"));
    assert!(unknown.contains("no support for the pass 'loongarch-dead-defs'"), "{unknown}");

    // Linked statically into a compiler.
    let archive = Path::new(&plugin()).with_extension("a");
    let mut link = stock("backend/compiler.c", &["-fuse-ld=lld", "-Wl,--whole-archive"]);
    link.args([&archive, &hooks]).args(["-Wl,--no-whole-archive", "-lstdc++", "-lm"]);
    link.args(["--cflags", "--ldflags", "--libs"].into_iter().flat_map(llvm_config));
    output(link.arg("-o").arg(&compiler));
    output(stock(source, &flags).args(["-emit-llvm", "-c", "-o"]).arg(&bitcode));
    let options = ["-chordal-check", "-verify-machineinstrs"];
    output(Command::new(compiler).args([&bitcode, &object]).args(options));
    let program = LOONGARCH.link_with_runtime(&object, &directory);
    assert_eq!(output(&mut LOONGARCH.emulate(&program)), expected);
}
