//! Functions of great depth are allocated on a small stack, and those beyond the limits are refused.

use std::fmt::Write;

use chordal::{Allocator, Class, Destructor, Function, Problem, Target};

fn read(code: &str) -> (Target, Function) {
    let text = format!(
        "version 1\ntarget x86-64\nfunction f {{callee_saved saved, saves wrapped_with_frame}}\n{code}end\n"
    );
    let mut module = chordal_text::read_module(&text).unwrap();
    (module.target.clone(), module.functions.remove(0).function)
}

fn lines(count: usize, line: impl Fn(usize, usize) -> String) -> String {
    (0..count).fold(String::new(), |mut all, at| {
        _ = writeln!(all, "{}", line(at, at + 1));
        all
    })
}

#[test]
fn deep_control_flow_needs_no_stack() {
    const DEPTH: usize = 3_000;
    let inward = |exit: &str| {
        let block = |at, next| {
            format!(
                "b{at}(%v{at}):\nop %a -> b{next}(%v{at}){}",
                exit.replace('#', &format!("{at}"))
            )
        };
        format!(
            "entry:\n%a = args -> b0(%a)\n{}b{DEPTH}(%last):\ncall %last {{clobbers call}} -> c{}\n",
            lines(DEPTH, block),
            DEPTH - 1
        )
    };
    let outward = |again: &str| {
        let block = |at, next| {
            format!("c{next}:\nop %a -> c{at}{}", again.replace('#', &format!("{next}")))
        };
        format!("{}c0:\nret %a\n", lines(DEPTH - 1, block))
    };
    let nested_branches = inward(", c#") + &outward("");
    let nested_loops = inward("") + &outward(", b#(%a)");
    let irreducible = inward(", c#") + &outward(", b#(%a)");
    for code in [nested_branches, nested_loops, irreducible] {
        let (target, function) = read(&code);
        let run = move || {
            let allocation = Allocator::default().allocate(&target, &function).unwrap().clone();
            Destructor::default().destruct(&target, &function).unwrap();
            chordal_check::check(&target, &function, &allocation).unwrap();
        };
        // Forty bytes for each level would overflow it.
        std::thread::Builder::new().stack_size(112 << 10).spawn(run).unwrap().join().unwrap();
    }
}

fn excess((target, function): (Target, Function)) -> &'static str {
    match Allocator::default().allocate(&target, &function).unwrap_err().problem {
        Problem::TooLarge { what, .. } => what,
        other => panic!("{other}"),
    }
}

#[test]
fn what_is_too_large_is_refused() {
    let (target, mut function) = read("ret\n");
    (0..=1 << 25).for_each(|_| _ = function.add_value(Class(0)));
    assert_eq!(excess((target, function)), "values");

    let crowded = format!("%a = args\nret {}%a\n", "%a(any), ".repeat(65_535));
    assert_eq!(excess(read(&crowded)), "operands in one instruction");

    let (defs, uses) = (
        lines(12_000, |at, _| format!("%v{at} = op")),
        lines(12_000, |at, _| format!("op %v{at}")),
    );
    let chain = lines(12_000, |at, next| format!("b{at}:\njmp -> b{next}"));
    let square = format!("entry:\n{defs}jmp -> b0\n{chain}b12000:\n{uses}ret\n");
    assert!(excess(read(&square)).starts_with("live values"));
}
