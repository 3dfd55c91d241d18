//! Reading. `cursor` splits the text into tokens and `line` parses a function's lines, which
//! `function` turns into an input and `result` into an allocation.
//!
//! Only spelling and names are checked here. A function that is malformed in any other way is read
//! as it stands, so that the allocator or the checker can say what is wrong with it.

mod bundles;
pub(crate) mod cursor;
mod directive;
mod function;
mod groups;
mod instruction;
mod line;
mod result;
mod target;
mod variables;

use crate::source::{Error, Result};
use crate::{Module, ParsedResult, VERSION};
use cursor::Cursor;
pub(crate) use target::Scope;

/// Reads a target and its functions.
pub fn read_module(text: &str) -> Result<Module<'_>> {
    let mut cursor = start(text)?;
    let (mut target, mut scope) = target::read(&mut cursor)?;
    let mut functions = Vec::new();
    while !cursor.at_end() {
        if cursor.eat_keyword("set") {
            target::read_set(&mut cursor, &mut target, &mut scope)?;
        } else {
            functions.push(function::read(&mut cursor, &target, &scope)?);
        }
    }
    Ok(Module { target, scope, functions })
}

/// Reads an allocation of each function of `input`, in order.
pub fn read_result(text: &str, input: &Module<'_>) -> Result<Vec<ParsedResult>> {
    let mut cursor = start(text)?;
    let mut results = Vec::new();
    for parsed in &input.functions {
        target::skip(&mut cursor);
        results.push(result::read(&mut cursor, &input.scope, parsed)?);
    }
    target::skip(&mut cursor);
    if !cursor.at_end() {
        return Err(cursor.expected("the end of the file, as the input has no more functions"));
    }
    Ok(results)
}

/// A cursor at the line after the version.
fn start(text: &str) -> Result<Cursor<'_>> {
    let mut cursor = Cursor::new(text);
    if !cursor.eat_keyword("version") {
        return Err(cursor.expected(format_args!("`version {VERSION}`, which starts a .ra file")));
    }
    let start = cursor.position();
    let version: u32 = cursor.number("a version")?;
    if !(1..=VERSION).contains(&version) {
        let advice = if version > VERSION { "; a newer chordal is needed" } else { "" };
        let message = format!(
            "this file has format version {version}, and this chordal reads version {VERSION}{advice}"
        );
        return Err(Error::new(&cursor.since(start), message));
    }
    cursor.end_line()?;
    Ok(cursor)
}
