//! The `.ra` text format: targets, functions and their allocations.
//!
//! What is written reads back the same, down to the bits of a frequency and the order of blocks,
//! instructions, operands, edges, registers, classes and sets. Only values are numbered anew, in
//! order of first mention. Both directions take linear time. `docs/text-format.md` has the grammar.
//!
//! ```
//! let text = "\
//! version 1
//! target x86-64
//!
//! function double
//! entry:
//!     %x:gpr64(fixed rdi) = args
//!     %y:gpr64(tied %x) = add %x, %x
//!     ret %y(fixed rax)
//! end
//! ";
//! let module = chordal_text::read_module(text)?;
//! let functions = module.functions.iter().map(|parsed| (&parsed.function, &parsed.names));
//! assert_eq!(chordal_text::write_named_module(&module.target, functions), text);
//! # Ok::<(), chordal_text::Error>(())
//! ```

mod builtin;
mod link;
mod read;
mod source;
mod syntax;
mod write;

use std::borrow::Cow;

use chordal::{Allocation, Function, Target};

pub use builtin::builtin_target;
pub use link::{read_part, read_summary, write_plan, write_summary};
pub use read::{read_module, read_result};
pub use source::{Error, SourceMap, Span};
pub use write::{Writer, write_module, write_named_module};

/// The version of the format that is written, and the latest that can be read.
pub const VERSION: u32 = 1;

/// What a function's parts are called. Names mean nothing to the allocator.
///
/// Each list is indexed by id and may be short or empty: what it leaves out gets a default name.
/// A value or block whose name is already taken is written with a suffix.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Names<'a> {
    /// The mnemonic of each instruction.
    pub mnemonics: Vec<Cow<'a, str>>,
    /// The name of each value, without its `%`.
    pub values: Vec<Cow<'a, str>>,
    /// The label of each block.
    pub blocks: Vec<Cow<'a, str>>,
    /// The source of each instruction.
    pub lines: Vec<Option<SourceLine<'a>>>,
}

/// A line of the program that a function was compiled from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine<'a> {
    /// The path of its file.
    pub file: Cow<'a, str>,
    /// Its number.
    pub line: std::num::NonZero<u32>,
}

/// The contents of a `.ra` file.
#[derive(Clone, Debug)]
pub struct Module<'a> {
    /// The machine, with the module's own sets added.
    pub target: Target,
    /// The functions, in the order of the file. The allocator has yet to validate them.
    pub functions: Vec<ParsedFunction<'a>>,
    scope: read::Scope,
}

/// A function as a file gives it.
#[derive(Clone, Debug, Default)]
pub struct ParsedFunction<'a> {
    /// The function.
    pub function: Function,
    /// What the file says, if that has `variables`. `function` is then its SSA form.
    pub with_variables: Option<Function>,
    /// The name of every instruction, value and block.
    pub names: Names<'a>,
    /// Where its parts stand in the text.
    pub source: SourceMap,
}

/// The allocation of one function as a result file gives it.
#[derive(Clone, Debug, Default)]
pub struct ParsedResult {
    /// The allocation. It has the shape of its function, but has yet to be checked.
    pub allocation: Allocation,
    /// Where its parts stand in the text of the result.
    pub source: SourceMap,
}
