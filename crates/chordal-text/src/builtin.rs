//! The targets that a file can name without describing them.
//!
//! They are part of the format: a change to one changes the meaning of files that exist.

use chordal::Target;

pub const BUILTINS: [(&str, &str); 4] = [
    ("x86-64", include_str!("../targets/x86-64.ra")),
    ("aarch64", include_str!("../targets/aarch64.ra")),
    ("riscv64", include_str!("../targets/riscv64.ra")),
    ("vliw4", include_str!("../targets/vliw4.ra")),
];

/// The built-in target called `x86-64`, `aarch64`, `riscv64` or `vliw4`.
pub fn builtin_target(name: &str) -> Option<Target> {
    let (_, text) = BUILTINS.iter().find(|builtin| builtin.0 == name)?;
    Some(crate::read_module(text).expect("a built-in target is valid").target)
}
