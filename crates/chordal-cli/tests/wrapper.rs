//! `cc`, `c++` and `llc` with the real LLVM and plugin, which `cargo xtask test` provides.

#![cfg(target_os = "linux")]

mod common;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use common::{CHORDAL, chordal};
use snapbox::cmd::{Command, OutputAssert};
use tempfile::TempDir;

/// A folder with a program that exits with 42.
struct Project(TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(TempDir::new().unwrap());
        project.write(
            "main.c",
            "int twice(int);\nint main(int n, char **v) { return twice(n + 20); }\n",
        );
        project.write("twice.c", "int twice(int x) { return 2 * x; }\n");
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn chordal(&self, args: &str) -> Command {
        chordal(args).current_dir(&self.0)
    }

    #[track_caller]
    fn succeeds(&self, args: &str) -> OutputAssert {
        self.chordal(args).assert().success().stderr_eq("")
    }

    #[track_caller]
    fn assert_runs(&self, program: &str) {
        Command::new(self.path(program)).assert().code(42);
    }

    /// Whether chordal has dumped a `main` into `dumps/` since the last call.
    fn allocated_main(&self) -> bool {
        let Ok(dumps) = self.path("dumps").read_dir() else { return false };
        let text: String = dumps.map(|d| fs::read_to_string(d.unwrap().path()).unwrap()).collect();
        fs::remove_dir_all(self.path("dumps")).unwrap();
        text.contains("\nfunction main")
    }
}

const OPTIONS: &str = "-Werror -mllvm -chordal-check -mllvm -chordal-dump=dumps";

fn plugin() -> PathBuf {
    Path::new(CHORDAL).with_file_name("libchordal_llvm.so")
}

#[test]
fn make_builds_a_program() {
    let project = Project::new();
    project.write("Makefile", "main: main.o twice.o\n");
    let flags = [
        format!("CC='{CHORDAL}' cc"),
        format!("CFLAGS=-O2 {OPTIONS}"),
        format!("LDFLAGS={OPTIONS}"),
    ];
    Command::new("make").args(flags).current_dir(&project.0).assert().success();
    assert!(project.allocated_main());
    project.assert_runs("main");
}

#[test]
fn every_kind_of_command_line_takes_our_options() {
    let project = Project::new();
    project.write("plain.s", ".text\n");
    project.write("macros.S", "#define SECTION .text\nSECTION\n");
    project.write("rest", "main.o twice.o");
    for args in ["-E main.c", "-M main.c", "-c plain.s", "-c macros.S", "-c twice.c"] {
        project.succeeds(&format!("cc {OPTIONS} {args}"));
    }
    project.succeeds("cc -S -emit-llvm -O2 main.c");
    for args in ["-S main.c", "-c main.ll", "-c -save-temps main.c", "-c -- main.c"] {
        project.succeeds(&format!("cc {OPTIONS} {args}"));
        assert!(project.allocated_main(), "{args}");
    }
    for args in ["@rest", "-fuse-ld=lld @rest", "-mllvm=-chordal-check main.o twice.c"] {
        project.succeeds(&format!("cc -Werror -mllvm -chordal-dump=dumps {args}"));
        project.assert_runs("a.out");
    }
}

#[test]
fn cxx_links_its_library_and_llc_takes_options() {
    let project = Project::new();
    project.write("throw.cpp", "int main() { try { throw 42; } catch (int n) { return n; } }\n");
    project.succeeds(&format!("c++ {OPTIONS} throw.cpp"));
    assert!(project.allocated_main());
    project.assert_runs("a.out");

    let llc = project.chordal("llc -chordal-dump=dumps").env("LLVM_CONFIG", "llvm-config-22");
    llc.stdin("define i32 @main() { ret i32 0 }").assert().success();
    assert!(project.allocated_main());
}

#[test]
fn arguments_and_status_are_the_tools() {
    let project = Project::new();
    project.succeeds("cc --version").stdout_eq("[..]clang version 22.[..]\n...");
    project.succeeds("c++ --help").stdout_eq("OVERVIEW: clang LLVM compiler\n...");
    project.succeeds("llc --help").stdout_eq("OVERVIEW: llvm system compiler\n...");
    project.chordal("cc -v").assert().success();
    project.chordal("cc -- -c").assert().code(1).stderr_eq("[..]no such file [..]'-c'\n...");

    let name = OsStr::from_bytes(b"caf\xe9 au lait");
    project.chordal("cc main.c twice.c -o").arg(name).assert().success();
    assert!(project.0.path().join(name).is_file());
}

#[test]
fn link_time_code_is_allocated_by_chordal() {
    let project = Project::new();
    for lto in ["-flto", "-flto=thin"] {
        project.succeeds(&format!("cc {OPTIONS} {lto} -c main.c twice.c"));
        project.write("flags", &format!("{lto} -fuse-ld=lld"));
        for link in [lto, "-fuse-ld=lld", "@flags", &format!("{lto} -Xlinker -E")] {
            project.succeeds(&format!("cc {OPTIONS} {link} main.o twice.o"));
            assert!(project.allocated_main(), "{lto}, linked with {link}");
            project.assert_runs("a.out");
        }
        let run = project.chordal(&format!("cc {lto} -fuse-ld=bfd main.o twice.o")).assert();
        run.code(1).stderr_eq("chordal: error: [..]ld.bfd cannot load [..] -fuse-ld=lld [..]\n");
    }
}

#[test]
fn a_thin_lto_cache_serves_one_build_of_the_plugin() {
    let project = Project::new();
    let link = "-O2 -flto=thin -fuse-ld=lld -Wl,--thinlto-cache-dir=cache main.c twice.c";
    let entries = || project.path("cache").read_dir().unwrap().count();
    Command::new("clang-22").args(link.split(' ')).current_dir(&project.0).assert().success();
    fs::copy(plugin(), project.path("copy.so")).unwrap();
    let new_entries = || {
        let before = entries();
        project.chordal(&format!("cc {link}")).env("CHORDAL_PLUGIN", "copy.so").assert().success();
        entries() - before
    };
    assert_eq!([new_entries(), new_entries()], [2, 0]);
    File::open(project.path("copy.so")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert_eq!(new_entries(), 2);
}

#[test]
fn a_plugin_that_does_not_load_stops_the_tool() {
    let project = Project::new();
    project.succeeds("cc -flto -c main.c twice.c");
    for args in ["cc -c main.c -o out", "cc -flto main.o twice.o -o out", "llc main.o -o out"] {
        project.chordal(args).env("CHORDAL_PLUGIN", "twice.c").assert().failure();
        assert!(!project.path("out").exists(), "{args}");
    }
}

#[test]
fn what_is_missing_is_named() {
    let project = Project::new();
    project.write("old", "#!/bin/sh\necho 21.1.0\necho /usr/lib/llvm-21/bin\n");
    Command::new("chmod").arg("+x").arg(project.path("old")).assert().success();
    for (tool, variable, value, error) in [
        ("cc", "PATH", "gone", "clang-22 is not installed. [..]`apt install clang-22`[..]"),
        ("llc", "PATH", "gone", "llc-22 is not installed. [..]`apt install llvm-22`[..]"),
        ("cc", "LLVM_CONFIG", "./old", "LLVM_CONFIG is ./old, which is LLVM 21.1.0. [..]"),
        ("cc", "LLVM_CONFIG", "./gone", "LLVM_CONFIG is ./gone, which cannot be run: [..]"),
        ("cc", "LLVM_CONFIG", "true", "LLVM_CONFIG is true, which does not answer [..]"),
        ("cc", "CHORDAL_PLUGIN", "gone", "CHORDAL_PLUGIN is gone, which is not a file"),
    ] {
        let run = project.chordal(tool).arg("main.c").env(variable, value).assert();
        run.code(1).stderr_eq(format!("chordal: error: {error}\n"));
    }
    Command::new("cp").arg(CHORDAL).arg(project.path("alone")).assert().success();
    let run = Command::new(project.path("alone")).arg("cc").env_remove("CHORDAL_PLUGIN").assert();
    let advice =
        "...\n    cargo build --release -p chordal-llvm\n    cp [..]/libchordal_llvm.so\n...";
    run.code(1).stderr_eq(format!("chordal: error: the LLVM plugin is missing[..]\n{advice}"));
}

#[test]
fn an_installed_command_finds_its_plugin_and_answers_to_one_word() {
    let project = Project::new();
    ["bin", "lib/chordal"].iter().for_each(|it| fs::create_dir_all(project.path(it)).unwrap());
    Command::new("cp").arg(CHORDAL).arg(project.path("bin")).assert().success();
    symlink(plugin(), project.path("lib/chordal/libchordal_llvm.so")).unwrap();
    symlink("chordal", project.path("bin/chordalcc")).unwrap();
    let cc = Command::new(project.path("bin/chordalcc")).current_dir(&project.0);
    cc.env_remove("CHORDAL_PLUGIN")
        .args(OPTIONS.split(' '))
        .args(["main.c", "twice.c"])
        .assert()
        .success();
    assert!(project.allocated_main());
    project.assert_runs("a.out");
}
