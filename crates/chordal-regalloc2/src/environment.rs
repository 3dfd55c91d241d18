//! The environment variables with which a client's user can track down a fault.
//!
//! The interface has no error for what can go wrong here, so these functions panic, and [`contain`]
//! keeps that from the client.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, eprintln, format, fs, slice};

use chordal::Target;

use crate::checker::Checker;
use crate::{Ctx, Function, MachineEnv, Output, RegAllocError};

static CHECK: LazyLock<bool> =
    LazyLock::new(|| env::var_os("CHORDAL_CHECK").is_some_and(|it| !it.is_empty() && it != "0"));
static DUMP: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| env::var_os("CHORDAL_DUMP").filter(|it| !it.is_empty()).map(PathBuf::from));

/// Writes `function` to a file in `CHORDAL_DUMP`, if that is set, and returns the file's path.
pub fn dump(target: &Target, function: &chordal::Function) -> Option<PathBuf> {
    let folder = DUMP.as_ref()?;
    let text = chordal_text::write_module(target, slice::from_ref(function));
    // With names taken from the contents, threads and processes can share the folder.
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    let path = folder.join(format!("{:016x}.ra", hasher.finish()));
    if let Err(error) = write_whole(folder, &path, &text) {
        panic!("CHORDAL_DUMP: cannot write {}: {error}", path.display());
    }
    Some(path)
}

fn write_whole(folder: &Path, path: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    draft.persist(path)?;
    Ok(())
}

/// Runs the checker, if `CHORDAL_CHECK` is set.
pub fn check(func: &impl Function, env: &MachineEnv, output: &Output) {
    if *CHECK {
        let mut checker = Checker::new(func, env);
        checker.prepare(output);
        if let Err(error) = checker.run() {
            panic!("CHORDAL_CHECK: the allocation is wrong: {error}");
        }
    }
}

/// Runs `work` on one function, and turns a panic into an error. `work` notes the path of the
/// function's dump, so that any failure points to one file among thousands.
pub fn contain(
    ctx: &mut Ctx,
    work: impl FnOnce(&mut Ctx, &mut Option<PathBuf>) -> Result<(), RegAllocError>,
) -> Result<(), RegAllocError> {
    let mut dump = None;
    let outcome = catch_unwind(AssertUnwindSafe(|| work(ctx, &mut dump))).unwrap_or_else(|_| {
        // The panic's own message is already out.
        eprintln!("chordal: that panic stopped the allocation of a function; it is reported as `TooManyLiveRegs`");
        if dump.is_none() {
            eprintln!("chordal: to save the function, run again with CHORDAL_DUMP=DIR");
        }
        *ctx = Ctx::default();
        Err(RegAllocError::TooManyLiveRegs)
    });
    if let (Err(_), Some(path)) = (&outcome, dump) {
        eprintln!("chordal: the function that failed is in {}", path.display());
    }
    outcome
}
