//! How a call fails, and the checks on what C passes in.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::fmt::Display;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use chordal::Site;

use crate::CHORDAL_NONE;

/// How a call has ended.
#[derive(Clone, Copy)]
#[repr(C)]
#[allow(non_camel_case_types, reason = "these are the names in C")]
pub enum ChordalStatus {
    /// It has succeeded.
    CHORDAL_OK,
    /// An argument is null or out of range, or the call is out of order.
    CHORDAL_MISUSE,
    /// The target is not valid.
    CHORDAL_BAD_TARGET,
    /// The function is not valid, or its constraints cannot be met.
    CHORDAL_BAD_FUNCTION,
    /// A fault in chordal: the checker has rejected its result, or it has panicked.
    CHORDAL_INTERNAL,
}

/// Why a call has failed. Each position is CHORDAL_NONE unless the fault is there.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ChordalError {
    /// A sentence without a full stop.
    pub message: *const c_char,
    /// A block.
    pub block: u32,
    /// An edge.
    pub edge: u32,
    /// An instruction.
    pub inst: u32,
    /// A position among the operands of that instruction.
    pub operand: u32,
}

pub(crate) struct Failure(ChordalStatus, String, Site);

pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

thread_local! {
    static LAST: RefCell<(CString, Site)> = RefCell::new((c"no call has failed".into(), Site::Function));
}

/// Why the last call on this thread failed, of those that did. The message lasts until the next fails.
#[unsafe(no_mangle)]
pub extern "C" fn chordal_last_error() -> ChordalError {
    let (message, site) = LAST.with_borrow(|(message, site)| (message.as_ptr(), *site));
    let [block, edge, inst, operand] = [CHORDAL_NONE; 4];
    let error = ChordalError { message, block, edge, inst, operand };
    match site {
        Site::Function => error,
        Site::Block(block) => ChordalError { block: block.0, ..error },
        Site::Edge(edge) => ChordalError { edge: edge.0, ..error },
        Site::Inst(inst) => ChordalError { inst: inst.0, ..error },
        Site::Operand(inst, at) => ChordalError { inst: inst.0, operand: at as u32, ..error },
    }
}

/// Runs the body of a call. No panic gets past this.
pub(crate) fn guard(body: impl FnOnce() -> Result) -> ChordalStatus {
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref().copied()).unwrap_or("a panic");
        Err(Failure(
            ChordalStatus::CHORDAL_INTERNAL,
            format!("internal error: {text}"),
            Site::Function,
        ))
    });
    let Err(Failure(status, message, site)) = outcome else { return ChordalStatus::CHORDAL_OK };
    LAST.set((c_string(&message), site));
    status
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

pub(crate) fn misuse(message: impl Display) -> Failure {
    Failure(ChordalStatus::CHORDAL_MISUSE, message.to_string(), Site::Function)
}

pub(crate) fn bad_target(message: impl Display) -> Failure {
    Failure(ChordalStatus::CHORDAL_BAD_TARGET, message.to_string(), Site::Function)
}

impl From<chordal::Error> for Failure {
    fn from(error: chordal::Error) -> Self {
        Self(ChordalStatus::CHORDAL_BAD_FUNCTION, error.to_string(), error.site)
    }
}

impl From<chordal_check::Violation> for Failure {
    fn from(violation: chordal_check::Violation) -> Self {
        let message = format!("the checker rejects chordal's own result: {violation}");
        Self(ChordalStatus::CHORDAL_INTERNAL, message, violation.site)
    }
}

/// A pointer that must not be null.
pub(crate) fn given<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| misuse(format_args!("`{name}` is null")))
}

/// Writes a result, if the caller wants it.
pub(crate) fn tell<T>(out: Option<&mut MaybeUninit<T>>, result: T) {
    out.map(|out| out.write(result));
}

pub(crate) unsafe fn array<'a, T>(items: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    } else if items.is_null() || !items.is_aligned() || count > u32::MAX as usize {
        return Err(misuse(format_args!("`{name}` is no array of {count} items")));
    }
    // SAFETY: the caller passes on the promise of C.
    Ok(unsafe { std::slice::from_raw_parts(items, count) })
}

pub(crate) unsafe fn bytes<'a>(text: *const c_char) -> Option<&'a CStr> {
    // SAFETY: the caller passes on the promise of C.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}

/// A name is only shown and compared, so it may be in any encoding that contains ASCII. Bytes that are
/// not UTF-8 are spelt out, which keeps different names apart.
pub(crate) unsafe fn optional_string(text: *const c_char) -> Option<String> {
    let text = unsafe { bytes(text) }?;
    Some(text.to_str().map_or_else(|_| text.to_bytes().escape_ascii().to_string(), str::to_owned))
}

pub(crate) unsafe fn string(text: *const c_char, name: &str) -> Result<String> {
    given(unsafe { optional_string(text) }, name)
}

/// A number that must fit a narrower type.
pub(crate) fn narrow<T: TryFrom<u32>>(number: u32, name: &str) -> Result<T> {
    T::try_from(number).map_err(|_| out_of_range(number, name))
}

pub(crate) fn out_of_range(number: u32, name: &str) -> Failure {
    misuse(format_args!("{number} is out of range for `{name}`"))
}

/// Flags of which all must be `known`.
pub(crate) fn flags(flags: u32, known: u32) -> Result<impl Fn(u32) -> bool> {
    if flags & !known == 0 {
        Ok(move |flag| flags & flag != 0)
    } else {
        Err(out_of_range(flags, "flags"))
    }
}
