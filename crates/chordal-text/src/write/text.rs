//! Names and lists as text.

use std::borrow::Cow;
use std::marker::PhantomData;

use chordal::Id;
use foldhash::HashSet;

use crate::syntax::word_len;

/// `write!` to a string, which cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {
        _ = std::fmt::Write::write_fmt(&mut *$out, format_args!($($format)*))
    };
}
pub(crate) use put;

/// `name` as one token.
pub fn token(name: &str) -> Cow<'_, str> {
    if !name.is_empty() && word_len(name) == name.len() { name.into() } else { quote(name).into() }
}

pub fn quote(name: &str) -> String {
    let mut quoted = String::from('"');
    for c in name.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(c.escape_default()),
            _ if c.is_control() => quoted.extend(c.escape_unicode()),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

/// A distinct token for each id of one kind. Each depends only on the names before it.
pub struct Labels<I> {
    /// All of them, end to end.
    text: String,
    /// Where each starts, and where the last ends.
    starts: Vec<usize>,
    id: PhantomData<I>,
}

impl<I: Id> Labels<I> {
    pub fn new<'n>(names: impl ExactSizeIterator<Item = impl Into<Cow<'n, str>>>) -> Self {
        let mut taken = HashSet::with_capacity_and_hasher(names.len(), Default::default());
        Self::write(names.enumerate(), |text, (index, name)| {
            let mut name: Cow<'_, str> = name.into();
            while !taken.insert(name.clone()) {
                put!(name.to_mut(), ".{index}");
            }
            text.push_str(&token(&name));
        })
    }

    /// Labels for `count` ids, of which the first are called `names` and the others by number.
    pub fn numbered(names: &[Cow<'_, str>], count: usize, prefix: &str) -> Self {
        if names.is_empty() {
            return Self::write(0..count, |text, index| put!(text, "{prefix}{index}"));
        }
        Self::new((0..count).map(|index| match names.get(index) {
            Some(name) => Cow::Borrowed(&**name),
            None => format!("{prefix}{index}").into(),
        }))
    }

    fn write<T>(items: impl Iterator<Item = T>, mut label: impl FnMut(&mut String, T)) -> Self {
        let mut text = String::new();
        let ends = items.map(|item| {
            label(&mut text, item);
            text.len()
        });
        let starts = std::iter::once(0).chain(ends).collect();
        Self { text, starts, id: PhantomData }
    }

    /// An id that does not exist gets a label that the reader will point at.
    pub fn get(&self, id: I) -> Cow<'_, str> {
        match self.starts.get(id.index()..) {
            Some(&[start, end, ..]) => self.text[start..end].into(),
            _ => format!("\"no such id: {}\"", id.index()).into(),
        }
    }

    /// Appends each label after a space.
    pub fn put_all(&self, out: &mut String, ids: impl IntoIterator<Item = I>) {
        ids.into_iter().for_each(|id| put!(out, " {}", self.get(id)));
    }
}

/// A list with commas whose brackets appear only if it has an item.
pub struct List<'o> {
    out: &'o mut String,
    brackets: [&'static str; 2],
    started: bool,
}

impl<'o> List<'o> {
    pub fn new(out: &'o mut String, brackets: [&'static str; 2]) -> Self {
        Self { out, brackets, started: false }
    }

    pub fn attributes(out: &'o mut String) -> Self {
        Self::new(out, [" {", "}"])
    }

    pub fn parentheses(out: &'o mut String) -> Self {
        Self::new(out, ["(", ")"])
    }

    /// Starts an item, for the caller to append.
    pub fn item(&mut self) -> &mut String {
        self.out.push_str(if self.started { ", " } else { self.brackets[0] });
        self.started = true;
        self.out
    }

    /// Adds `size`, and `align` unless that is its default.
    pub fn shape(&mut self, size: u32, align: u32) {
        put!(self.item(), "size {size}");
        if align != size {
            put!(self.item(), "align {align}");
        }
    }

    pub fn close(self) {
        if self.started {
            self.out.push_str(self.brackets[1]);
        }
    }
}
