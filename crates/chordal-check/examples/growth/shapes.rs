//! Inputs of any size, as lines of `.ra` text for x86-64.

pub struct Shape {
    pub name: &'static str,
    /// The larger of the two sizes.
    pub size: usize,
    write: fn(usize, &mut Vec<String>),
}

pub const ALL: [Shape; 9] = [
    Shape { name: "calls", size: 100_000, write: calls },
    Shape { name: "wide", size: 100_000, write: wide },
    Shape { name: "diamonds", size: 20_000, write: diamonds },
    Shape { name: "dispatch", size: 20_000, write: dispatch },
    Shape { name: "nest", size: 5_000, write: nest },
    Shape { name: "constants", size: 50_000, write: constants },
    Shape { name: "irreducible", size: 30_000, write: irreducible },
    Shape { name: "functions", size: 100_000, write: |n, out| module(n, out, |i| i / 2) },
    Shape { name: "chain", size: 100_000, write: |n, out| module(n, out, |i| i - 1) },
];

impl Shape {
    pub fn text(&self, size: usize) -> String {
        let mut lines = vec!["version 1".into(), "target x86-64".into()];
        (self.write)(size, &mut lines);
        lines.join("\n") + "\nend\n"
    }
}

fn start(name: &str, out: &mut Vec<String>) {
    out.push(format!(
        "function {name} {{callee_saved saved, saves wrapped_with_frame, linkage exact}}"
    ));
    out.push("%p(fixed rdi), %x(fixed rsi) = args".into());
}

fn call(first: &str, second: &str) -> String {
    format!("call {first}(fixed rdi), {second}(fixed rsi) {{clobbers call}}")
}

fn loads(count: usize, out: &mut Vec<String>) -> Vec<String> {
    let values: Vec<_> = (0..count).map(|k| format!("%v{k}")).collect();
    out.extend(values.iter().map(|value| format!("{value} = load %p")));
    values
}

fn finish<'a>(values: impl IntoIterator<Item = &'a String>, out: &mut Vec<String>) {
    out.extend(values.into_iter().map(|value| format!("store {value}, %p")));
    out.push("ret %x(fixed rax)".into());
}

/// One value is passed in alternating registers through `n` calls.
fn calls(n: usize, out: &mut Vec<String>) {
    start("f", out);
    out.extend((0..n).map(|i| if i % 2 == 0 { call("%x", "%p") } else { call("%p", "%x") }));
    finish([], out);
}

/// One block has `n` values live at once.
fn wide(n: usize, out: &mut Vec<String>) {
    start("f", out);
    let values = loads(n, out);
    finish((0..n).map(|i| &values[i * 7919 % n]), out);
}

/// Forty values live across `n` conditional calls, and one changes on each call's path.
fn diamonds(n: usize, out: &mut Vec<String>) {
    start("f", out);
    let mut live = loads(40, out);
    for i in 0..n {
        let (own, other) = (&live[i * 13 % 40], &live[(i * 13 + 5) % 40]);
        out.push(format!("%l{i} = load %p\njb %l{i}, {own} -> t{i}, b{i}({own})"));
        out.push(format!("t{i}:\n%u{i} = add {own}, %l{i}\n{}", call(&format!("%u{i}"), other)));
        out.push(format!("jmp -> b{i}(%u{i})\nb{i}(%j{i}):"));
        live[i * 13 % 40] = format!("%j{i}");
    }
    finish(&live, out);
}

/// An interpreter carries twenty values round `n` handlers behind one indirect branch.
fn dispatch(n: usize, out: &mut Vec<String>) {
    start("f", out);
    let values: Vec<_> = (0..20).map(|k| format!("%v{k}")).collect();
    out.push(format!("jmp -> top({})\ntop({}):", ["%x"; 20].join(", "), values.join(", ")));
    out.push("%to = load %p\njmp %to\n-> done {unsplittable}".into());
    out.extend((0..n).map(|i| format!("-> h{i} {{unsplittable}}")));
    for i in 0..n {
        let mut next = values.clone();
        next[i % 20] = format!("%u{i}");
        out.push(format!("h{i}:\n%u{i} = xor {}, {}", values[i % 20], values[(i * 7 + 3) % 20]));
        out.extend((i % 5 == 0).then(|| call(&next[i % 20], "%p")));
        out.push(format!("jmp -> top({})", next.join(", ")));
    }
    out.push("done:".into());
    finish(&values[..1], out);
}

/// `n` loops lie one within the next, and each has a counter that the next one takes over.
fn nest(n: usize, out: &mut Vec<String>) {
    start("f", out);
    let values = loads(20, out);
    out.push("jmp -> head0(%x)".into());
    for i in 0..n {
        out.push(format!("head{i}(%i{i}):\n%a{i} = add %i{i}, {}", values[i % 20]));
        out.push(format!("jmp -> head{}(%a{i})", i + 1));
    }
    out.push(format!("head{n}(%i{n}):\n{}\n%n{n} = inc %i{n}", call("%x", "%p")));
    for i in (0..n).rev() {
        out.push(format!(
            "%n{i} = inc %n{}\njnz %n{i} -> head{i}(%n{i}), tail{i}\ntail{i}:",
            i + 1
        ));
    }
    finish(&values, out);
}

/// `n` constants are made ahead of a loop, and each is used in a block of its own within it.
fn constants(n: usize, out: &mut Vec<String>) {
    start("f", out);
    out.extend((0..n).map(|i| format!("%c{i} = constant {{remat 1}}")));
    out.push("jmp -> b0".into());
    for i in 0..n {
        out.push(format!("b{i}:\nstore %c{i}, %p\njz %x -> done, b{}", (i + 1) % n));
    }
    out.push("done:".into());
    finish([], out);
}

/// Twenty values live through `n` blocks that jump about at random.
fn irreducible(n: usize, out: &mut Vec<String>) {
    start("f", out);
    let (values, mut random) = (loads(20, out), fastrand::Rng::with_seed(1));
    out.push("jmp -> b0(%x)".into());
    for i in 0..n {
        out.push(format!("b{i}(%i{i}):\n%a{i} = add %i{i}, {}", values[random.usize(..20)]));
        out.extend((i % 7 == 0).then(|| call("%x", "%p")));
        out.push(format!("jz %a{i} -> b{}(%a{i}), b{}(%i{i})", random.usize(..n), i + 1));
    }
    out.push(format!("b{n}(%last):"));
    finish(&values, out);
}

/// Each of `n` functions but the first calls an earlier one.
fn module(n: usize, out: &mut Vec<String>, callee: fn(usize) -> usize) {
    for i in 0..n {
        out.extend((i > 0).then(|| "end".into()));
        start(&format!("f{i}"), out);
        out.extend(
            (i > 0).then(|| format!("call %p(fixed rdi) {{callee f{}, clobbers call}}", callee(i))),
        );
        let values = loads(i % 4, out);
        finish(&values, out);
    }
}
