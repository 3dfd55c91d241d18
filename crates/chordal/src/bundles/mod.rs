//! Machines that issue several instructions at once.

mod contract;

pub use contract::{Bundle, Bundles, Issue, IssueSlots, Packet};
