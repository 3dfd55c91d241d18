//! Running LLVM's tools, with and without the plugin.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::{TempDir, tempdir};

const VERIFY: [&str; 4] = ["-mllvm", "-chordal-check", "-mllvm", "-verify-machineinstrs"];

pub fn plugin() -> String {
    let path = env::current_exe().unwrap().with_file_name("libchordal_llvm.so");
    path.into_os_string().into_string().unwrap()
}

pub fn tool(name: &str) -> Command {
    let mut command = Command::new(Path::new(env!("LLVM_BINDIR")).join(name));
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests"));
    command
}

pub fn stock(source: &str, flags: &[&str]) -> Command {
    let mut command = tool(if source.ends_with(".cpp") { "clang++" } else { "clang" });
    command.arg(source).args(flags);
    command
}

pub fn chordal(source: &str, flags: &[&str]) -> Command {
    let mut command = stock(source, flags);
    command.arg(format!("-fplugin={}", plugin())).args(VERIFY);
    command
}

pub fn finish(command: &mut Command, succeeds: bool) -> (String, String) {
    let Output { status, stdout, stderr } =
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] = [stdout, stderr].map(|text| String::from_utf8_lossy(&text).into_owned());
    assert_eq!(status.success(), succeeds, "{command:?}: {status}\n{stderr}");
    assert!(!stderr.contains("Stack dump"), "{command:?} crashed:\n{stderr}");
    (stdout, stderr)
}

pub fn output(command: &mut Command) -> String {
    finish(command, true).0
}

pub fn errors(command: &mut Command) -> String {
    finish(command.args(["-o", "/dev/null"]), false).1
}

pub fn build(command: &mut Command, directory: &TempDir) -> PathBuf {
    let program = directory.path().join("program");
    output(command.arg("-o").arg(&program));
    program
}

pub fn build_and_run(command: &mut Command) -> String {
    let printed = output(&mut Command::new(build(command, &tempdir().unwrap())));
    assert!(!printed.is_empty());
    printed
}

/// The assembly without labels, directives and comments, which debug info adds to.
pub fn instructions(command: &mut Command) -> Vec<String> {
    let assembly = output(command.args(["-S", "-o", "-", "-fno-verbose-asm"]));
    let is_code = |line: &&str| line.starts_with('\t') && !line.starts_with("\t.");
    let without_labels = |line: &str| line.split(".Ltmp").next().unwrap().to_owned();
    assembly.lines().filter(is_code).map(without_labels).collect()
}
