//! Empty: cargo accepts no package without a target.
