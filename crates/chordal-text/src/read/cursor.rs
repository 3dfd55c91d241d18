//! Tokens. A cursor always rests on a token or at the end of a line, never on a space or a comment,
//! and only `end_line` and `next_line` take it to another line.

use std::borrow::Cow;
use std::fmt::Display;
use std::str::FromStr;

use crate::source::{Error, Result, Span};
use crate::syntax::word_len;

const LINE_ENDS: [char; 2] = ['\n', '\r'];

/// A word or a quoted string.
#[derive(Clone)]
pub struct Name<'a> {
    pub text: Cow<'a, str>,
    pub span: Span,
}

impl Name<'_> {
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::new(&self.span, message)
    }

    /// The error for an attribute that is none of `known`.
    pub fn unknown(&self, known: &str) -> Error {
        self.error(format!("unknown attribute `{}`; expected {known}", self.text))
    }
}

pub struct Cursor<'a> {
    text: &'a str,
    rest: &'a str,
    /// Where the last token ended.
    last_end: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut cursor = Self { text, rest: text.trim_start_matches('\u{feff}'), last_end: 0 };
        cursor.advance(0);
        if cursor.at_line_end() {
            cursor.next_line();
        }
        cursor
    }

    pub fn position(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    /// From `start` to the end of the last token.
    pub fn since(&self, start: usize) -> Span {
        start..self.last_end
    }

    /// Goes back to the token at `position`.
    pub fn rewind(&mut self, position: usize) {
        self.rest = &self.text[position..];
    }

    fn advance(&mut self, len: usize) {
        self.last_end = self.position() + len;
        self.rest = &self.rest[len..];
        self.skip_blanks();
    }

    fn skip_blanks(&mut self) {
        self.rest = self.rest.trim_start_matches(|c: char| c.is_whitespace() && !is_line_end(c));
        if self.at('#') {
            self.skip_to_line_end();
        }
    }

    fn skip_to_line_end(&mut self) {
        self.rest = self.rest.trim_start_matches(|c| !is_line_end(c));
    }

    pub fn at_end(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn at_line_end(&self) -> bool {
        self.at_end() || self.rest.starts_with(LINE_ENDS)
    }

    /// Moves to the first token of a later line.
    pub fn next_line(&mut self) {
        self.skip_to_line_end();
        while self.rest.starts_with(LINE_ENDS) {
            self.rest = &self.rest[1..];
            self.skip_blanks();
        }
    }

    pub fn end_line(&mut self) -> Result<()> {
        if !self.at_line_end() {
            return Err(self.expected("the end of the line"));
        }
        self.next_line();
        Ok(())
    }

    pub fn expected(&self, what: impl Display) -> Error {
        if self.at_line_end() {
            let end = if self.at_end() { "file" } else { "line" };
            let message = format!("expected {what}, found the end of the {end}");
            return Error::new(&self.since(self.last_end), message);
        }
        let len = word_len(self.rest).max(self.rest.ceil_char_boundary(1));
        // Escaping shows a character that is otherwise invisible.
        let found = match &self.rest[..len] {
            sign @ ("\"" | "'" | "\\") => sign.into(),
            other => other.escape_debug().to_string(),
        };
        let message = format!("expected {what}, found `{found}`");
        Error::new(&(self.position()..self.position() + len), message)
    }

    pub fn at(&self, sign: char) -> bool {
        self.rest.starts_with(sign)
    }

    pub fn at_name(&self) -> bool {
        self.at('"') || word_len(self.rest) > 0
    }

    #[inline]
    pub fn eat(&mut self, sign: &str) -> bool {
        let found = self.rest.starts_with(sign);
        if found {
            self.advance(sign.len());
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, sign: &str) -> Result<()> {
        if self.eat(sign) { Ok(()) } else { Err(self.expected(format_args!("`{sign}`"))) }
    }

    /// Takes `word`, unless it is quoted or only starts a longer one.
    pub fn eat_keyword(&mut self, word: &str) -> bool {
        self.rest.starts_with(word) && word_len(self.rest) == word.len() && self.eat(word)
    }

    /// Takes one of the words of `table`, and returns its meaning.
    pub fn keyword<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        table.iter().find(|entry| self.eat_keyword(entry.0)).map(|entry| entry.1)
    }

    pub fn name(&mut self, what: &str) -> Result<Name<'a>> {
        let start = self.position();
        let (text, len) = match word_len(self.rest) {
            0 if self.at('"') => self.quoted()?,
            0 => return Err(self.expected(what)),
            len => (Cow::Borrowed(&self.rest[..len]), len),
        };
        self.advance(len);
        Ok(Name { text, span: start..start + len })
    }

    /// The names up to the next sign.
    pub fn names(&mut self) -> Result<Vec<Name<'a>>> {
        let mut names = Vec::new();
        while self.at_name() {
            names.push(self.name("a name")?);
        }
        Ok(names)
    }

    pub fn value(&mut self) -> Result<Name<'a>> {
        let start = self.position();
        if !self.eat("%") {
            return Err(self.expected("a value, such as `%x`"));
        }
        let text = self.name("the name of a value")?.text;
        Ok(Name { text, span: self.since(start) })
    }

    /// The contents of the string at the cursor, and its length with the quotes.
    fn quoted(&self) -> Result<(Cow<'a, str>, usize)> {
        let mut text = String::new();
        let mut rest = &self.rest[1..];
        loop {
            let stop = rest.find(['"', '\\', '\n', '\r']).unwrap_or(rest.len());
            text.push_str(&rest[..stop]);
            rest = &rest[stop..];
            let at = self.text.len() - rest.len();
            if rest.starts_with('"') {
                return Ok((Cow::Owned(text), at + 1 - self.position()));
            }
            let Some(escape) = rest.strip_prefix('\\') else {
                return Err(Error::new(&(self.position()..at), "the closing `\"` is missing"));
            };
            let known = r#"unknown escape; expected \", \\, \n, \r, \t or \u{HEX}"#;
            let (c, after) = unescape(escape).ok_or_else(|| Error::new(&(at..at + 1), known))?;
            text.push(c);
            rest = after;
        }
    }

    pub fn number<T: FromStr>(&mut self, what: &str) -> Result<T> {
        let sign = usize::from(self.at('-'));
        let len = sign + word_len(&self.rest[sign..]);
        let number = self.rest[..len].parse().map_err(|_| self.expected(what))?;
        self.advance(len);
        Ok(number)
    }

    /// Reads `open item, item close` if it is there.
    #[inline]
    pub fn list(
        &mut self,
        [open, close]: [&str; 2],
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if !self.eat(open) {
            return Ok(());
        }
        while !self.eat(close) {
            item(self)?;
            if !self.eat(",") && !self.rest.starts_with(close) {
                return Err(self.expected(format_args!("`,` or `{close}`")));
            }
        }
        Ok(())
    }

    /// Reads `{key arguments, key arguments}` if it is there. `each` takes the arguments.
    pub fn attributes(
        &mut self,
        mut each: impl FnMut(&mut Self, &Name<'a>) -> Result<()>,
    ) -> Result<()> {
        let mut seen = Vec::new();
        self.list(["{", "}"], |cursor| {
            let key = cursor.name("an attribute")?;
            if seen.contains(&key.text) {
                return Err(key.error(format!("`{}` is given twice", key.text)));
            }
            each(cursor, &key)?;
            seen.push(key.text);
            Ok(())
        })
    }

    /// Reads the name of a set.
    pub fn set(&mut self) -> Result<Option<Name<'a>>> {
        self.name("the name of a set").map(Some)
    }

    pub fn cost(&mut self) -> Result<u8> {
        self.number("a cost from 0 to 255")
    }

    pub fn bytes(&mut self) -> Result<u32> {
        self.number("a number of bytes")
    }
}

fn is_line_end(c: char) -> bool {
    matches!(c, '\n' | '\r')
}

/// The character that an escape stands for, given what follows its backslash, and the rest.
fn unescape(text: &str) -> Option<(char, &str)> {
    if let Some(code) = text.strip_prefix("u{") {
        let (hex, rest) = code.split_once('}')?;
        return Some((char::from_u32(u32::from_str_radix(hex, 16).ok()?)?, rest));
    }
    let c = match text.chars().next()? {
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        c @ ('"' | '\\') => c,
        _ => return None,
    };
    Some((c, &text[1..]))
}
