//! The text of the source lines that a dump names.
//!
//! A page is made to be passed on, and a dump may name any file. So only those under one folder are read.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use chordal_text::{Names, SourceLine};

/// Generated code can have lines of any length.
const LONGEST: usize = 160;

pub struct Sources {
    folder: PathBuf,
    /// The lines of each file that has been named; none if it is not to be had.
    files: HashMap<String, Vec<String>>,
}

impl Sources {
    pub fn under(folder: &Path) -> Result<Self> {
        let unreadable = || format!("cannot read the folder {}", folder.display());
        Ok(Self { folder: folder.canonicalize().with_context(unreadable)?, files: HashMap::new() })
    }

    /// Reads the files of a function's lines.
    pub fn load(&mut self, names: &Names<'_>) {
        for SourceLine { file, .. } in names.lines.iter().flatten() {
            if !self.files.contains_key(&**file) {
                self.files.insert(file.to_string(), self.read(file).unwrap_or_default());
            }
        }
    }

    fn read(&self, file: &str) -> Option<Vec<String>> {
        let path = self.folder.join(file).canonicalize().ok()?;
        let bytes =
            (path.starts_with(&self.folder) && path.is_file()).then(|| fs::read(path))?.ok()?;
        let shortened = |line: &str| line.trim().chars().take(LONGEST).collect();
        Some(encoding_rs::UTF_8.decode(&bytes).0.lines().map(shortened).collect())
    }

    pub fn text(&self, at: &SourceLine<'_>) -> Option<&str> {
        self.files.get(&*at.file)?.get(at.line.get() as usize - 1).map(String::as_str)
    }
}
