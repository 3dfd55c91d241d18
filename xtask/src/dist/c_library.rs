//! The C interface as its users meet it: by the header, pkg-config and either library.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::tree::{Component, Tree};
use crate::process::Run;
use crate::{files, packages, workspace};

pub const HEADER: &str = "crates/chordal-capi/include/chordal.h";
/// The number in the shared library's name, as `crates/chordal-capi/build.rs` sets it.
pub const ABI: u32 = 0;

const STRICT: [&str; 5] =
    ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-Wno-missing-field-initializers"];

fn header() -> Result<String> {
    let scratch = tempfile::tempdir()?;
    let draft = scratch.path().join("chordal.h");
    let mut cbindgen = Command::new("cbindgen");
    cbindgen.args([
        "--config",
        "crates/chordal-capi/cbindgen.toml",
        "crates/chordal-capi/src/lib.rs",
    ]);
    cbindgen.arg("--output").arg(&draft).capture()?;
    Ok(Command::new("clang-format-22")
        .arg("--style=file:.clang-format")
        .arg(draft)
        .capture()?
        .stdout)
}

pub fn write_header() -> Result<()> {
    packages::install(&[packages::C_LIBRARY])?;
    files::write(Path::new(HEADER), &header()?)
}

/// Tests the debug build, which must be up to date.
pub fn test() -> Result<()> {
    ensure!(
        fs::read_to_string(HEADER)? == header()?,
        "{HEADER} is stale: run `cargo xtask header`"
    );
    let prefix = tempfile::tempdir()?;
    let tree = Tree { prefix: prefix.path().into(), built: workspace::target()?.join("debug") };
    tree.install(Component::CLibrary)?;
    try_installed(prefix.path())
}

/// Builds and runs the example and the tests against the library under `prefix`.
pub fn try_installed(prefix: &Path) -> Result<()> {
    let (scratch, lib) = (tempfile::tempdir()?, prefix.join("lib"));
    let run = |compiler: [&str; 2], source: &str, is_static: bool| {
        let mut query = Command::new("pkg-config");
        query.env("PKG_CONFIG_PATH", lib.join("pkgconfig")).args(["--cflags", "--libs", "chordal"]);
        let mut flags = query.args(is_static.then_some("--static")).capture()?.stdout;
        if is_static {
            flags = flags.replace("-lchordal_c", "-l:libchordal_c.a");
        }
        let (source, program) =
            (Path::new("crates/chordal-capi").join(source), scratch.path().join("program"));
        let mut build = Command::new(compiler[0]);
        build.arg(compiler[1]).args(STRICT).arg(source).args(flags.split_whitespace());
        build.arg("-o").arg(&program).capture()?;
        let path = if is_static { Path::new("") } else { &lib };
        Command::new(program).env("LD_LIBRARY_PATH", path).capture().map(|finished| finished.stdout)
    };
    for is_static in [false, true] {
        let printed = run(["gcc", "-std=c99"], "examples/sum.c", is_static)?;
        let is_right = printed.contains("call rax rdi\n") && printed.contains("ret rax\n");
        ensure!(is_right, "the example has printed:\n{printed}");
    }
    run(["clang-22", "-std=c99"], "tests/interface.c", false)?;
    Command::new("g++")
        .args(["-fsyntax-only", "-xc++"])
        .args(STRICT)
        .arg(prefix.join("include/chordal.h"))
        .run()
}
