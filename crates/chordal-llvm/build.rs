//! Compiles the C++ glue against the headers of LLVM 22.

use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const ADVICE: &str = "the plugin needs LLVM 22's headers: install them (on Debian, \
    `apt-get install llvm-22-dev`), or set LLVM_CONFIG to the llvm-config of an LLVM 22";

fn llvm_config(option: &str) -> Result<String> {
    let program = env::var_os("LLVM_CONFIG").unwrap_or_else(|| "llvm-config-22".into());
    let output = (Command::new(&program).arg(option).output())
        .with_context(|| format!("cannot run {}; {ADVICE}", program.display()))?;
    ensure!(output.status.success(), "{} {option} failed; {ADVICE}", program.display());
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=glue");
    println!("cargo::rerun-if-changed=include");
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");

    let version = llvm_config("--version")?;
    ensure!(version.starts_with("22."), "found LLVM {version}; {ADVICE}");
    let headers = llvm_config("--includedir")?;
    ensure!(fs::exists(format!("{headers}/llvm/Pass.h"))?, "nothing in {headers}; {ADVICE}");

    println!("cargo::rustc-env=LLVM_BINDIR={}", llvm_config("--bindir")?);

    // Clippy links nothing, and the glue takes minutes to compile.
    if cfg!(clippy) {
        return Ok(());
    }

    let mut sources = Vec::new();
    for entry in fs::read_dir("glue")?
        .chain(fs::read_dir("glue/bundles")?)
        .chain(fs::read_dir("glue/calls")?)
        .chain(fs::read_dir("glue/groups")?)
        .chain(fs::read_dir("glue/targets")?)
    {
        sources.push(entry?.path());
    }
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "cpp"));
    sources.sort();

    cc::Build::new()
        .cpp(true)
        .files(sources)
        .include("include")
        // The hooks' defaults name the parameters that they ignore.
        .flag("-Wno-unused-parameter")
        .flags(llvm_config("--cxxflags")?.split_whitespace())
        .flags(["-isystem", &headers, "-fno-rtti", "-fvisibility=hidden"])
        .define("NDEBUG", None)
        .opt_level(2)
        .debug(false)
        .cargo_metadata(false)
        .try_compile("chordal_glue")?;
    println!("cargo::rustc-link-search=native={}", env::var("OUT_DIR")?);
    Ok(())
}
