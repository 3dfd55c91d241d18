//! Finding files, and making them whole or not at all and no more often than needed.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// The files under `folder` that match a glob pattern, in order. There is at least one.
pub fn matching(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(&folder.to_string_lossy()));
    let mut paths = glob::glob(&pattern)?.collect::<Result<Vec<_>, _>>()?;
    paths.retain(|path| path.is_file());
    ensure!(!paths.is_empty(), "no file matches {pattern}");
    Ok(paths)
}

/// A hash of the contents of these files.
pub fn digest(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<u64> {
    let mut hasher = DefaultHasher::new();
    for path in paths {
        let path = path.as_ref();
        fs::read(path)
            .with_context(|| format!("cannot read {}", path.display()))?
            .hash(&mut hasher);
    }
    Ok(hasher.finish())
}

/// Has `make` write a file in a scratch folder, then moves it to `path`.
pub fn create(path: &Path, make: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let scratch = tempfile::tempdir_in(folder_for(path)?)?;
    let draft = scratch.path().join(path.file_name().context("a file needs a name")?);
    make(&draft)?;
    fs::rename(draft, path).with_context(|| format!("cannot write {}", path.display()))
}

/// Writes `text` to `path`.
pub fn write(path: &Path, text: &str) -> Result<()> {
    create(path, |draft| Ok(fs::write(draft, text)?))
}

/// As [`create`], unless `path` was last made from the same `inputs`. Processes may share it.
pub fn cached(
    path: &Path,
    inputs: impl Hash,
    make: impl FnOnce(&Path) -> Result<()>,
) -> Result<()> {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    let key = hasher.finish().to_le_bytes();

    folder_for(path)?;
    let key_path = path.with_added_extension("key");
    let lock = File::options().create(true).append(true).open(&key_path)?;
    lock.lock()?;
    if !path.exists() || fs::read(&key_path)? != key {
        lock.set_len(0)?;
        create(path, make)?;
        fs::write(&key_path, key)?;
    }
    Ok(())
}

fn folder_for(path: &Path) -> Result<&Path> {
    let folder = path.parent().context("a file needs a folder")?;
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    Ok(folder)
}
