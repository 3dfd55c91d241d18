//! Reading and writing files, where `-` is a standard stream. A file is written whole or not at all.

use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use atomic_write_file::AtomicWriteFile;
use chordal_text::{Error, Module};

use crate::report;

/// A text, with the name that messages call it by.
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self> {
        let (name, bytes) = if is_standard(path) {
            let mut bytes = Vec::new();
            ("<stdin>".into(), io::stdin().read_to_end(&mut bytes).map(|_| bytes))
        } else {
            (path.display().to_string(), fs::read(path))
        };
        let bytes = bytes.with_context(|| format!("cannot read {name}"))?;
        let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
        let source = Self { name, text: text.into_owned() };
        if malformed {
            let at = source.text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
            let message = format!("this is not {} text; save it as UTF-8", encoding.name());
            return Err(report::syntax(&source, Error { message, span: at..at }));
        }
        Ok(source)
    }

    pub fn module(&self) -> Result<Module<'_>> {
        chordal_text::read_module(&self.text).map_err(|error| report::syntax(self, error))
    }
}

pub fn is_standard(path: &Path) -> bool {
    path == "-"
}

/// Whether two paths lead to one regular file.
fn is_same(a: &Path, b: &Path) -> bool {
    let file =
        |path: &Path| path.canonicalize().ok().filter(|_| !is_standard(path) && path.is_file());
    file(a).is_some_and(|a| file(b) == Some(a))
}

/// Refuses to write a result over its own input.
pub fn protect(input: &Path, output: &Path) -> Result<()> {
    ensure!(
        !is_same(input, output),
        "{} is an input, and a result cannot stand in for it; choose another output",
        input.display()
    );
    Ok(())
}

pub fn write(path: &Path, text: &str) -> Result<()> {
    if is_standard(path) {
        return print(text);
    }
    replace(path, text).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    // A device, a pipe or a symbolic link must stay what it is.
    if path.exists() && !path.is_file() {
        return ignore_closed_pipe(fs::write(path, text));
    }
    let mut file = AtomicWriteFile::open(path.canonicalize().as_deref().unwrap_or(path))?;
    file.write_all(text.as_bytes())?;
    file.commit()
}

pub fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    ignore_closed_pipe(out.write_all(text.as_bytes()).and_then(|()| out.flush()))
        .context("cannot write to standard output")
}

/// Prints `text`, set apart from a result that was written to `output`.
pub fn print_after(output: &Path, text: &str) -> Result<()> {
    print(&format!("{}{text}", if is_standard(output) { "\n" } else { "" }))
}

/// A reader that has seen enough, such as `head`, is no failure.
fn ignore_closed_pipe(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}
