//! The same program in Rust.

fn main() {
    println!("{}", (1..=6).map(std::hint::black_box).sum::<u32>() * 2);
}
