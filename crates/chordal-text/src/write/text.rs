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
pub struct Labels<I>(Vec<String>, PhantomData<I>);

impl<I: Id> Labels<I> {
    pub fn new(names: impl ExactSizeIterator<Item = impl AsRef<str>>) -> Self {
        let mut taken = HashSet::with_capacity_and_hasher(names.len(), Default::default());
        let label = |(index, name): (usize, _)| {
            let mut name = AsRef::<str>::as_ref(&name).to_owned();
            while !taken.insert(name.clone()) {
                put!(&mut name, ".{index}");
            }
            if let Cow::Owned(quoted) = token(&name) { quoted } else { name }
        };
        Self(names.enumerate().map(label).collect(), PhantomData)
    }

    /// Labels for `count` ids, of which the first are called `names` and the others by number.
    pub fn numbered(names: &[Cow<'_, str>], count: usize, prefix: &str) -> Self {
        let number = |index| format!("{prefix}{index}");
        if names.is_empty() {
            return Self((0..count).map(number).collect(), PhantomData);
        }
        Self::new((0..count).map(|i| names.get(i).cloned().unwrap_or_else(|| number(i).into())))
    }

    /// An id that does not exist gets a label that the reader will point at.
    pub fn get(&self, id: I) -> Cow<'_, str> {
        match self.0.get(id.index()) {
            Some(label) => label.into(),
            None => format!("\"no such id: {}\"", id.index()).into(),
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
