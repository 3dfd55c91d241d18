//! Why a target or a function is refused.

use alloc::boxed::Box;
use alloc::string::String;
use core::fmt;

use crate::function::Function;
use crate::groups::Conflict;
use crate::ids::{Block, Edge, Inst, Reg, Value};

/// What is wrong with a target.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages are the documentation")]
pub enum TargetError {
    #[error("a target has at most 65,534 registers and as many classes")]
    TooLarge,
    #[error("`{owner}` names register {reg}, which does not exist")]
    UnknownRegister { owner: String, reg: Reg },
    #[error("register `{register}` has no units")]
    NoUnits { register: String },
    #[error("`{part}` is a part of `{register}` but has a unit outside it")]
    PartOutside { register: String, part: String },
    #[error("class `{class}` has no registers")]
    EmptyClass { class: String },
    #[error("class `{class}` needs a size above zero and an alignment that is a power of two")]
    BadSize { class: String },
    #[error("class `{class}` lists one register twice, perhaps under two names")]
    SameRegisterTwice { class: String },
    #[error("more than 64 separate registers share classes with `{register}`")]
    BankTooLarge { register: String },
}

/// The part of a function that a message is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    /// The function as a whole.
    Function,
    /// A block, or its parameters.
    Block(Block),
    /// An edge, or its arguments.
    Edge(Edge),
    /// An instruction.
    Inst(Inst),
    /// The operand at a position of an instruction.
    Operand(Inst, usize),
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Site::Function => Ok(()),
            Site::Block(block) => write!(f, ", block {}", block.0),
            Site::Edge(edge) => write!(f, ", edge {}", edge.0),
            Site::Inst(inst) => write!(f, ", instruction {}", inst.0),
            Site::Operand(inst, position) => {
                write!(f, ", instruction {}, operand {position}", inst.0)
            }
        }
    }
}

/// What is wrong with a function.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages are the documentation")]
pub enum Problem {
    #[error("there are no blocks")]
    NoBlocks,
    #[error("the block has no instructions")]
    EmptyBlock,
    #[error("the entry block can have neither parameters nor predecessors")]
    EntryIsEntered,
    #[error("it names a {0} that does not exist")]
    Unknown(&'static str),
    #[error("a frequency or weight must be finite and not negative")]
    BadFrequency,
    #[error("the value is defined twice")]
    DefinedTwice(Value),
    #[error("the value is used where its definition does not reach on every path")]
    UseBeforeDef(Value),
    #[error("the number of arguments, {args}, is not the number of parameters, {params}")]
    ArgumentCount { args: usize, params: usize },
    #[error("the value's class `{class}` does not go with `{wanted}`")]
    ClassMismatch { value: Value, class: String, wanted: String },
    #[error("{0}")]
    Malformed(&'static str),
    #[error("no choice of registers meets the constraints")]
    Unsatisfiable,
    #[error("the constraints are too entangled to solve in reasonable time")]
    TooHard,
    #[error("it is too large: the limit is {limit} {what}")]
    TooLarge { limit: usize, what: &'static str },
    #[error("a value of class `{class}` would have to be copied, which the class does not allow")]
    Uncopyable { class: String },
    #[error("{0}")]
    Conflict(Box<Conflict>),
    #[error("group `{group}` has module scope, and its registers have not been chosen yet")]
    NotChosen { group: String },
    #[error("group `{group}` has module scope in one place and function scope in another")]
    TwoScopes { group: String },
    #[error("the bundle cannot issue whole, and the target does not let it be dissolved: {0}")]
    Indivisible(&'static str),
}

impl Problem {
    /// The value that the message speaks of, if any.
    pub fn value(&self) -> Option<Value> {
        match *self {
            Problem::DefinedTwice(value)
            | Problem::UseBeforeDef(value)
            | Problem::ClassMismatch { value, .. } => Some(value),
            _ => None,
        }
    }
}

/// An [`Error`] that does not know its function yet.
pub(crate) type Fault = (Site, Problem);

/// A function that cannot be allocated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    /// The function's name.
    pub function: String,
    /// Where the problem is.
    pub site: Site,
    /// What it is.
    pub problem: Problem,
}

impl Error {
    pub(crate) fn new(function: &Function, (site, problem): Fault) -> Self {
        Self { function: function.name.clone(), site, problem }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "function `{}`{}: {}", self.function, self.site, self.problem)?;
        self.problem.value().map_or(Ok(()), |value| write!(f, " ({value})"))
    }
}
