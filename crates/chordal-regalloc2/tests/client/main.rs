//! The package as a client other than Cranelift sees it.

mod checker;
mod constraints;
mod environment;
mod errors;
mod interpreter;
mod program;
mod random;
mod types;
