//! Link-time code generation, which `-fplugin` does not reach.
//!
//! Which linker runs depends on the target, on response and configuration files and on how clang was
//! built, so clang is asked. lld always gets the plugin, as it compiles bitcode even without `-flto`.

use std::ffi::OsString;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::SystemTime;

use anyhow::{Result, bail};

use super::install::{LLVM_MAJOR, Program, major};
use super::joined;

const USE_LLD: &str = "-fuse-ld=lld";

/// The link that clang would run.
struct Link {
    linker: String,
    /// The major version of the linker, if it is lld.
    lld: Option<u32>,
    lto: bool,
}

/// What to put in front of `args` so that the link, if there is one, allocates with chordal.
pub fn arguments(
    clang: &Program,
    plugin: &Path,
    options: &[OsString],
    args: &[OsString],
) -> Result<Vec<OsString>> {
    let Some(link) = plan(clang, &[], args)? else { return Ok(Vec::new()) };
    if link.lld == Some(LLVM_MAJOR) {
        return for_lld(plugin, options);
    }
    // A newer lld would compile our bitcode unasked; an older one cannot read it.
    if !link.lto && link.lld < Some(LLVM_MAJOR) {
        return Ok(Vec::new());
    }
    // In front, this replaces the default linker but not one that the user chose.
    if plan(clang, &[USE_LLD], args)?.is_some_and(|link| link.lld == Some(LLVM_MAJOR)) {
        return Ok([vec![USE_LLD.into()], for_lld(plugin, options)?].concat());
    }
    bail!(
        "{} cannot load chordal, and link-time optimisation would use LLVM's own allocator. \
         Use lld {LLVM_MAJOR}: pass {USE_LLD} (on Debian or Ubuntu: `apt install lld-{LLVM_MAJOR}`).",
        link.linker
    )
}

/// `None` if clang would link nothing, or would refuse the command line and so explain itself.
fn plan(clang: &Program, first: &[&str], args: &[OsString]) -> Result<Option<Link>> {
    let output = (clang.command().arg("-###").args(first).args(args).stdin(Stdio::null()).output())
        .map_err(|error| clang.cannot_run(error))?;
    let listing = String::from_utf8_lossy(&output.stderr);
    let last_job = listing.lines().rfind(|line| line.starts_with(" \"")).and_then(shlex::split);
    let Some([program, flags @ ..]) = last_job.as_deref() else { return Ok(None) };
    if !output.status.success() || flags.first().is_some_and(|flag| flag.starts_with("-cc1")) {
        return Ok(None);
    }
    let lto =
        flags.iter().any(|flag| flag.contains("LLVMgold") || flag.starts_with("-plugin-opt="));
    Ok(Some(Link { linker: program.clone(), lld: lld_version(program), lto }))
}

fn lld_version(linker: &str) -> Option<u32> {
    let output = Command::new(linker).arg("--version").stdin(Stdio::null()).output().ok()?;
    major(String::from_utf8_lossy(&output.stdout).split_once("LLD ")?.1)
}

fn for_lld(plugin: &Path, options: &[OsString]) -> Result<Vec<OsString>> {
    // LLVM's options are part of the key of the ThinLTO cache, so a new plugin misses it.
    let file = plugin.metadata()?;
    let mut stamp = DefaultHasher::new();
    (file.len(), file.modified()?).hash(&mut stamp);
    for option in options.iter().map(|option| option.to_string_lossy()) {
        // So does a new plan. A module that came from the cache would write no summary.
        match option.trim_start_matches('-').split_once('=') {
            Some(("chordal-plan", path)) => fs::read(path).ok().hash(&mut stamp),
            Some(("chordal-summary", _)) => SystemTime::now().hash(&mut stamp),
            _ => {}
        }
    }
    let stamp = format!("-chordal-build={:x}", stamp.finish());
    // Only `-load` comes in time for our options, and only the other stops lld if it fails.
    let mut flags = vec![joined("--load-pass-plugin=", plugin)];
    for option in [joined("-load=", plugin), stamp.into()].iter().chain(options) {
        flags.extend(["-mllvm".into(), option.clone()]);
    }
    Ok(flags.into_iter().flat_map(|flag| ["-Xlinker".into(), flag]).collect())
}
