//! Positions in a text, and errors that point at one.

use std::fmt;
use std::ops::Range;

use chordal::{Id, Site};

/// A range of bytes in a text.
pub type Span = Range<usize>;

/// Why a text cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// What is wrong.
    pub message: String,
    /// Where.
    pub span: Span,
}

impl Error {
    pub(crate) fn new(span: &Span, message: impl Into<String>) -> Self {
        Self { message: message.into(), span: span.clone() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (at byte {})", self.message, self.span.start)
    }
}

impl std::error::Error for Error {}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Where the parts of one function stand in a text.
#[derive(Clone, Debug, Default)]
pub struct SourceMap {
    pub(crate) function: Span,
    pub(crate) blocks: Vec<Span>,
    pub(crate) edges: Vec<Span>,
    /// Each instruction, with the position of its first operand in `operands`.
    pub(crate) insts: Vec<(Span, usize)>,
    pub(crate) operands: Vec<Span>,
    pub(crate) edits: Vec<Span>,
}

impl SourceMap {
    /// Where `site` is. It must be a part of this function.
    pub fn site(&self, site: Site) -> Span {
        match site {
            Site::Function => &self.function,
            Site::Block(block) => &self.blocks[block.index()],
            Site::Edge(edge) => &self.edges[edge.index()],
            Site::Inst(inst) => &self.insts[inst.index()].0,
            Site::Operand(inst, position) => &self.operands[self.insts[inst.index()].1 + position],
        }
        .clone()
    }

    /// Where a result has the edit at this position of [`chordal::Allocation::edits`].
    pub fn edit(&self, index: usize) -> Span {
        self.edits[index].clone()
    }
}
