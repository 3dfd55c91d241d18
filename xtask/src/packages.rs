//! The Debian packages that each task needs, and installing those that are missing.

use std::process::Command;

use anyhow::{Context, Result};

use crate::process::Run;

/// To build the plugin and compile programs through it.
pub const LLVM: &[&str] = &["clang-22", "g++", "lld-22", "llvm-22", "llvm-22-dev"];
/// For the tests, beyond [`LLVM`].
pub const TEST: &[&str] = &["csmith", "gdb", "libclang-rt-22-dev", "libcsmith-dev", "make"];
/// To generate programs.
pub const FUZZ: &[&str] = &["csmith", "libcsmith-dev"];
/// To build for the other machines and run there, beyond [`LLVM`].
pub const EMULATE: &[&str] =
    &["libstdc++-12-dev-arm64-cross", "libstdc++-12-dev-riscv64-cross", "qemu-user"];
/// To generate the C header and try the C library.
pub const C_LIBRARY: &[&str] = &["cbindgen-web", "clang-format-22", "pkgconf"];
/// To build the Debian package, beyond [`LLVM`].
pub const DIST: &[&str] = &["binutils", "dpkg-dev"];
/// To build projects with that package.
pub const TRIAL: &[&str] = &["autoconf", "ccache", "cmake", "make", "pkgconf"];
/// To try the page of `chordal explain`.
pub const BROWSER: &[&str] = &["chromium", "chromium-driver", "curl", "fonts-dejavu-core"];
/// To count executed instructions.
pub const COUNT: &[&str] = &["valgrind"];
/// To build a program that profiles itself, beyond [`LLVM`].
pub const PROFILE: &[&str] = &["libclang-rt-22-dev"];
/// To lint what is not Rust.
pub const LINT: &[&str] = &["clang-format-22", "lua-check", "shellcheck"];
/// To compile C and C++ to WebAssembly, beyond [`LLVM`].
pub const WASI: &[&str] =
    &["libc++-22-dev-wasm32", "libc++abi-22-dev-wasm32", "libclang-rt-22-dev-wasm32", "wasi-libc"];

/// Installs whichever of these packages are missing. Without apt it only names them, because
/// the same tools may have been installed in another way.
pub fn install(groups: &[&[&str]]) -> Result<()> {
    let mut packages = groups.concat();
    if which::which("apt-get").is_err() {
        eprintln!(
            "warning: there is no apt-get here, so nothing is installed. \
             This task needs your system's equivalents of these Debian packages: {}",
            packages.join(" ")
        );
        return Ok(());
    }
    let known = Command::new("dpkg-query")
        .args(["--show", "--showformat=${Package} ${db:Status-Status}\n"])
        .capture()?;
    let installed: Vec<_> =
        known.stdout.lines().filter_map(|line| line.strip_suffix(" installed")).collect();
    packages.retain(|package| !installed.contains(package));
    if packages.is_empty() {
        return Ok(());
    }
    let names = packages.join(" ");
    eprintln!("installing {names}");
    // One unreachable source fails the update, though ours may well have been refreshed.
    if let Err(error) = apt_get().arg("update").run() {
        eprintln!("warning: {error}");
    }
    apt_get()
        .args(["install", "--yes", "--no-install-recommends"])
        .args(&packages)
        .run()
        .with_context(|| format!("cannot install these Debian packages: {names}"))
}

fn apt_get() -> Command {
    let mut command = Command::new("env");
    if !rustix::process::geteuid().is_root() {
        command.args(["sudo", "env"]);
    }
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet"]);
    command
}
