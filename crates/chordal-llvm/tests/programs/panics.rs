//! For `xtask/src/rust.rs`: unwinding through destructors, wide integers, floats and collections.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::panic::{catch_unwind, resume_unwind};

struct Noisy(u128, f64);

impl Drop for Noisy {
    fn drop(&mut self) {
        println!("{:x} {}", self.0, self.1);
    }
}

#[inline(never)]
fn step(state: u128) -> u128 {
    if state % 11 == 0 {
        resume_unwind(Box::new(state));
    }
    state.wrapping_mul(0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645) >> 3 | 1
}

fn walk(seed: u128) -> BTreeMap<u8, u64> {
    let (mut a, mut b, mut counts) = (Noisy(seed, 0.5), Noisy(!seed, 2.0), BTreeMap::new());
    for _ in 0..6 {
        (a.0, b.0) = (step(b.0), a.0 ^ step(a.0) << 1);
        (a.1, b.1) = (b.1 * 1.5, a.1 + f64::from(a.0 as u8));
        *counts.entry(a.0 as u8 % 4).or_default() ^= b.0 as u64;
    }
    counts
}

fn main() {
    for seed in 1..40 {
        let outcome = catch_unwind(|| walk(black_box(seed)));
        println!("{:?}", outcome.map_err(|payload| payload.downcast::<u128>().ok()));
    }
}
