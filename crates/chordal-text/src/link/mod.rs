//! Summaries and plans as text, with the tokens of the `.ra` format. `docs/link-time.md` has both
//! grammars. Within a module, procedures and globals are referred to by their positions.

mod plan;
mod summary;

pub use plan::{read_part, write_plan};
pub use summary::{read_summary, write_summary};

use crate::read::cursor::Cursor;
use crate::source::{Error, Result};

/// The version of both formats.
const VERSION: u32 = 1;

/// A cursor at the line after `chordal KIND VERSION`.
fn start<'a>(text: &'a str, kind: &str) -> Result<Cursor<'a>> {
    let mut cursor = Cursor::new(text);
    if !(cursor.eat_keyword("chordal") && cursor.eat_keyword(kind)) {
        return Err(
            cursor.expected(format_args!("`chordal {kind} {VERSION}`, which starts a {kind}"))
        );
    }
    let start = cursor.position();
    let version: u32 = cursor.number("a version")?;
    if version != VERSION {
        let message = format!(
            "this {kind} has version {version}, and this chordal reads version {VERSION}; make it again"
        );
        return Err(Error::new(&cursor.since(start), message));
    }
    cursor.end_line()?;
    Ok(cursor)
}

/// Reads a position in a list of `len` things.
fn position(cursor: &mut Cursor<'_>, what: &str, len: usize) -> Result<u32> {
    let start = cursor.position();
    let position: u32 = cursor.number(&format!("the number of a {what}"))?;
    if position as usize >= len {
        return Err(Error::new(&cursor.since(start), format!("there is no {what} {position}")));
    }
    Ok(position)
}

/// Reads the `end` without which a file may have been cut short.
fn end(cursor: &mut Cursor<'_>, others: &str) -> Result<()> {
    if !cursor.eat_keyword("end") {
        return Err(cursor.expected(format_args!("{others} or `end`")));
    }
    cursor.end_line()
}
