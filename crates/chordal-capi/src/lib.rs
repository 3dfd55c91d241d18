//! The C interface. It translates, checks what Rust's types would have ruled out, and decides nothing.
//!
//! `include/chordal.h` is generated from these sources, and its opening comment has the rules that
//! make every function here safe to call.

#![allow(clippy::missing_safety_doc, reason = "the rules are the same for all, and are said once")]

mod allocation;
mod allocator;
mod function;
mod links;
mod status;
mod target;

pub use allocation::*;
pub use allocator::*;
pub use function::*;
pub use links::*;
pub use status::*;
pub use target::*;

/// In place of an id or a position: there is none.
pub const CHORDAL_NONE: u32 = 0xffff_ffff;

/// The version of the library, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn chordal_version() -> *const std::ffi::c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
