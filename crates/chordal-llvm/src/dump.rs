//! Writes a module's functions as one `.ra` file, whole or not at all, and over no other file.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use chordal::{Function, Id, Inst, Target};
use chordal_text::{Names, SourceLine, write_named_module};
use tempfile::NamedTempFile;

use crate::bridge::Label;

#[derive(Default)]
pub struct Dump {
    functions: Vec<(Function, Names<'static>)>,
}

impl Dump {
    /// A second attempt at a function replaces the first.
    pub fn add(&mut self, function: &Function, labels: &[Label]) {
        let mnemonics = labels.iter().map(|it| it.mnemonic.to_str().into_owned().into()).collect();
        let source = |label: &Label| {
            let line = label.line.try_into().ok()?;
            let path = Path::new(&*label.directory.to_str()).join(&*label.file.to_str());
            Some(SourceLine { file: path.display().to_string().into(), line })
        };
        let lines = labels.iter().map(source).collect();
        self.functions.pop_if(|last| last.0.name == function.name && !function.name.is_empty());
        self.functions.push((function.clone(), Names { mnemonics, lines, ..Names::default() }));
    }

    /// Replaces the function that was added last, whose instruction `order[n]` is now number `n`.
    pub fn reorder(&mut self, function: &Function, order: &[Inst]) {
        if let Some((last, names)) = self.functions.last_mut() {
            last.clone_from(function);
            names.mnemonics = order.iter().map(|it| names.mnemonics[it.index()].clone()).collect();
            names.lines = order.iter().map(|it| names.lines[it.index()].clone()).collect();
        }
    }

    /// Brings the function that was added last up to date with what its bundler has answered.
    pub fn add_answers(&mut self, function: &Function) {
        if let Some((last, _)) = self.functions.last_mut() {
            last.bundles.answers.clone_from(&function.bundles.answers);
        }
    }

    /// The module `src/a.c` goes to `a.ra`, or if that exists to `a-2.ra`, and so on.
    pub fn write(&self, target: &Target, directory: &Path, module: &Path) -> Result<()> {
        let text = write_named_module(target, self.functions.iter().map(|(f, names)| (f, names)));
        write_new(directory, module, &text)
            .with_context(|| format!("cannot write a dump to {}", directory.display()))
    }
}

/// A file in `directory` that has `text`, and is gone again unless it is given a name.
pub fn draft(directory: &Path, text: &str) -> std::io::Result<NamedTempFile> {
    fs::create_dir_all(directory)?;
    let readable = fs::Permissions::from_mode(0o666);
    let mut file = tempfile::Builder::new().permissions(readable).tempfile_in(directory)?;
    file.write_all(text.as_bytes())?;
    Ok(file)
}

fn write_new(directory: &Path, module: &Path, text: &str) -> std::io::Result<()> {
    let mut file = draft(directory, text)?;
    let mut count = 1;
    loop {
        let mut name = module.file_stem().unwrap_or("module".as_ref()).to_owned();
        name.push(if count == 1 { ".ra".into() } else { format!("-{count}.ra") });
        match file.persist_noclobber(directory.join(name)) {
            Ok(_) => return Ok(()),
            Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => file = taken.file,
            Err(failed) => return Err(failed.error),
        }
        count += 1;
    }
}
