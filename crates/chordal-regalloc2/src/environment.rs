//! The environment variables with which a client's user can track down a fault.
//!
//! The interface has no error for what can go wrong here, so these functions panic.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, format, fs, slice};

use chordal::Target;

use crate::checker::Checker;
use crate::{Function, MachineEnv, Output};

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

/// Names a function's dump if it is dropped before the function is [`done`](Self::done), so that
/// an error or a panic points to one file among thousands.
pub struct Suspect(pub Option<PathBuf>);

impl Suspect {
    /// The function was allocated.
    pub fn done(mut self) {
        self.0 = None;
    }
}

impl Drop for Suspect {
    fn drop(&mut self) {
        if let Some(path) = &self.0 {
            std::eprintln!("chordal: the function that failed is in {}", path.display());
        } else if std::thread::panicking() {
            std::eprintln!(
                "chordal: to save the function that failed, run again with CHORDAL_DUMP=DIR"
            );
        }
    }
}
