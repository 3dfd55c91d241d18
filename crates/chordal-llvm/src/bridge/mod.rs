//! The plain data that crosses to and from the glue, and its conversion to the library's types.
//!
//! This mirrors `glue/Bridge.h` field for field.

#![allow(dead_code, reason = "only the glue makes the input's variants and reads the output")]

mod input;
mod output;

use std::borrow::Cow;
use std::ffi::OsStr;
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use chordal::Reg;

pub use input::{Input, Label, Linkage};
pub use output::{Output, OutputBuffers};

pub const NO_INDEX: u32 = u32::MAX;

/// Borrowed items. The glue keeps its own alive for the call that they are passed to, and reads
/// ours only until its next call.
#[repr(C)]
pub struct Slice<T> {
    data: *const T,
    len: usize,
}

impl<T> From<&[T]> for Slice<T> {
    fn from(items: &[T]) -> Self {
        Self { data: items.as_ptr(), len: items.len() }
    }
}

impl<T> Deref for Slice<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        if self.len == 0 {
            return &[];
        }
        // SAFETY: only slices from the glue are read, and only during the call that brought them.
        unsafe { std::slice::from_raw_parts(self.data, self.len) }
    }
}

pub type Text = Slice<u8>;

impl Text {
    pub fn to_str(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self)
    }

    pub fn to_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(self))
    }
}

#[repr(C)]
pub struct Part {
    pub reg: Reg,
    pub offset: u32,
}

#[repr(C)]
pub struct SlotShape {
    pub size: u32,
    pub align: u32,
}

impl From<chordal::SlotShape> for SlotShape {
    fn from(chordal::SlotShape { size, align }: chordal::SlotShape) -> Self {
        SlotShape { size, align }
    }
}

/// Hands out the consecutive runs of an array.
pub struct Runs<'a, T>(&'a [T], usize);

impl<'a, T> Runs<'a, T> {
    pub fn new(items: &'a [T]) -> Self {
        Self(items, 0)
    }

    pub fn until(&mut self, end: u32) -> &'a [T] {
        &self.0[std::mem::replace(&mut self.1, end as usize)..end as usize]
    }
}

pub fn frequency(number: f32) -> Option<f32> {
    (number >= 0.0).then_some(number)
}

#[repr(C)]
pub struct Failure {
    pub message: Text,
    pub at: u32,
}
