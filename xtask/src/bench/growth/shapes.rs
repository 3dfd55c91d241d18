//! Modules of any size that are hard on allocators, as LLVM IR.
//!
//! They are the counterparts of the library's own shapes. Loads and stores are volatile, so that the
//! passes ahead of allocation leave them where they are.

use std::fs::File;
use std::io::{BufWriter, Result, Write};
use std::path::Path;

use crate::files;

type Out = BufWriter<File>;

pub struct Shape {
    pub name: &'static str,
    /// The larger of the two sizes. LLVM's other passes are quadratic on some shapes, which limits it.
    pub size: usize,
    body: fn(usize, &mut Out) -> Result<()>,
}

/// The least size at which every shape has all its parts.
pub const LEAST: usize = 2;

pub const ALL: [Shape; 9] = [
    Shape { name: "calls", size: 20_000, body: calls },
    Shape { name: "wide", size: 10_000, body: wide },
    Shape { name: "diamonds", size: 5_000, body: diamonds },
    Shape { name: "dispatch", size: 2_000, body: dispatch },
    Shape { name: "nest", size: 500, body: nest },
    Shape { name: "constants", size: 5_000, body: constants },
    Shape { name: "irreducible", size: 3_000, body: irreducible },
    Shape { name: "functions", size: 10_000, body: |n, out| module(n, out, |i| i / 2) },
    Shape { name: "chain", size: 10_000, body: |n, out| module(n, out, |i| i - 1) },
];

impl Shape {
    /// The text is never held whole, as a child's peak memory is at least this process's.
    pub fn write(&self, size: usize, path: &Path) -> anyhow::Result<()> {
        files::create(path, |path| {
            let mut out = BufWriter::new(File::create(path)?);
            writeln!(out, "declare void @sink(i64, i64)")?;
            writeln!(out, "define dso_local i64 @f0(ptr %p, i64 %x) nounwind {{\nstart:")?;
            (self.body)(size, &mut out)?;
            writeln!(out, "}}")?;
            Ok(out.flush()?)
        })
    }
}

fn call(first: &str, second: &str, out: &mut Out) -> Result<()> {
    writeln!(out, "call void @sink(i64 {first}, i64 {second})")
}

fn store(value: &str, out: &mut Out) -> Result<()> {
    writeln!(out, "store volatile i64 {value}, ptr %p")
}

fn loads(count: usize, out: &mut Out) -> Result<Vec<String>> {
    let load = |k| writeln!(out, "%v{k} = load volatile i64, ptr %p").map(|()| format!("%v{k}"));
    (0..count).map(load).collect()
}

fn finish<'a>(values: impl IntoIterator<Item = &'a String>, out: &mut Out) -> Result<()> {
    values.into_iter().try_for_each(|value| store(value, out))?;
    writeln!(out, "ret i64 %x")
}

/// Ends the block `from` with a branch on a word that is read afresh.
fn branch(from: &str, taken: &str, otherwise: &str, out: &mut Out) -> Result<()> {
    writeln!(out, "%{from}.word = load volatile i64, ptr %p")?;
    writeln!(out, "%{from}.test = icmp ult i64 %{from}.word, %x")?;
    writeln!(out, "br i1 %{from}.test, label %{taken}, label %{otherwise}")
}

/// One value is passed in alternating registers through `n` calls.
fn calls(n: usize, out: &mut Out) -> Result<()> {
    (0..n).try_for_each(|i| call(["%x", "1"][i % 2], ["1", "%x"][i % 2], out))?;
    finish([], out)
}

/// One block has `n` values live at once.
fn wide(n: usize, out: &mut Out) -> Result<()> {
    let values = loads(n, out)?;
    finish((0..n).map(|i| &values[i * 7919 % n]), out)
}

/// Forty values live across `n` conditional calls, and one changes on each call's path.
fn diamonds(n: usize, out: &mut Out) -> Result<()> {
    let mut live = loads(40, out)?;
    writeln!(out, "br label %b0\nb0:")?;
    for i in 0..n {
        let (own, other, next) = (&live[i * 13 % 40], &live[(i * 13 + 5) % 40], i + 1);
        branch(&format!("b{i}"), &format!("arm{i}"), &format!("b{next}"), out)?;
        writeln!(out, "arm{i}:\n%sum{i} = add i64 {own}, %b{i}.word")?;
        call(&format!("%sum{i}"), other, out)?;
        writeln!(out, "br label %b{next}\nb{next}:")?;
        writeln!(out, "%join{i} = phi i64 [{own}, %b{i}], [%sum{i}, %arm{i}]")?;
        live[i * 13 % 40] = format!("%join{i}");
    }
    finish(&live, out)
}

/// An interpreter carries twenty values round `n` handlers behind one indirect branch.
fn dispatch(n: usize, out: &mut Out) -> Result<()> {
    writeln!(out, "br label %fetch\nfetch:")?;
    for k in 0..20 {
        write!(out, "%v{k} = phi i64 [%x, %start]")?;
        for i in 0..n {
            let value = if i % 20 == k { format!("%new{i}") } else { format!("%v{k}") };
            write!(out, ", [{value}, %op{i}]")?;
        }
        writeln!(out)?;
    }
    write!(out, "%next = load volatile ptr, ptr %p\nindirectbr ptr %next, [")?;
    (0..n).try_for_each(|i| write!(out, "label %op{i}, "))?;
    writeln!(out, "label %op{n}]")?;
    for i in 0..=n {
        writeln!(out, "op{i}:\nstore volatile ptr blockaddress(@f0, %op{i}), ptr %p")?;
        writeln!(out, "%scaled{i} = mul i64 %v{}, {}", i % 20, 2 * i + 3)?;
        writeln!(out, "%new{i} = xor i64 %scaled{i}, %v{}", (i * 7 + 3) % 20)?;
        if i % 5 == 0 {
            call(&format!("%new{i}"), "0", out)?;
        }
        writeln!(out, "{}", if i < n { "br label %fetch" } else { "ret i64 %v0" })?;
    }
    Ok(())
}

/// `n` loops lie one within the next, and each has a sum that the next one takes over.
fn nest(n: usize, out: &mut Out) -> Result<()> {
    let values = loads(20, out)?;
    writeln!(out, "br label %head0\nhead0:\n%in0 = add i64 %x, 1\nbr label %head1")?;
    for i in 1..=n {
        let (outer, value) = (i - 1, &values[i % 20]);
        writeln!(
            out,
            "head{i}:\n%at{i} = phi i64 [%in{outer}, %head{outer}], [%out{i}, %tail{i}]"
        )?;
        writeln!(out, "%in{i} = xor i64 %at{i}, {value}\nbr label %head{}", i + 1)?;
    }
    writeln!(out, "head{0}:\n%out{0} = mul i64 %in{n}, %x", n + 1)?;
    call("%x", "0", out)?;
    writeln!(out, "br label %tail{n}")?;
    for i in (1..=n).rev() {
        writeln!(out, "tail{i}:\n%out{i} = xor i64 %out{}, {}", i + 1, values[i * 7 % 20])?;
        branch(&format!("tail{i}"), &format!("head{i}"), &format!("tail{}", i - 1), out)?;
    }
    writeln!(out, "tail0:")?;
    store("%out1", out)?;
    finish(&values, out)
}

/// Each of `n` blocks in a loop uses a wide constant of its own, which LLVM makes ahead of the loop.
fn constants(n: usize, out: &mut Out) -> Result<()> {
    writeln!(out, "br label %b0")?;
    for i in 0..n {
        writeln!(out, "b{i}:")?;
        store(&((i as u64 + 1) * 0x3_0005_0007).to_string(), out)?;
        branch(&format!("b{i}"), "done", &format!("b{}", (i + 1) % n), out)?;
    }
    writeln!(out, "done:")?;
    finish([], out)
}

/// Twenty values live through `n` blocks that jump about at random.
fn irreducible(n: usize, out: &mut Out) -> Result<()> {
    let (values, mut random) = (loads(20, out)?, fastrand::Rng::with_seed(1));
    writeln!(out, "br label %b0")?;
    for i in 0..n {
        writeln!(out, "b{i}:")?;
        store(&values[random.usize(..20)], out)?;
        if i % 7 == 0 {
            call("%x", "0", out)?;
        }
        branch(&format!("b{i}"), &format!("b{}", random.usize(..n)), &format!("b{}", i + 1), out)?;
    }
    writeln!(out, "b{n}:")?;
    finish(&values, out)
}

/// Each of `n` functions but the first keeps some values across a call to an earlier one.
fn module(n: usize, out: &mut Out, callee: fn(usize) -> usize) -> Result<()> {
    finish([], out)?;
    for i in 1..n {
        writeln!(out, "}}\ndefine dso_local i64 @f{i}(ptr %p, i64 %x) nounwind {{")?;
        let values = loads(i % 4, out)?;
        writeln!(out, "call i64 @f{}(ptr %p, i64 %x)", callee(i))?;
        finish(&values, out)?;
    }
    Ok(())
}
