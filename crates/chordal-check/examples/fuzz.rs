//! Allocates and checks the random functions of a range of seeds.
//!
//! Prints how often each kind of failure occurred, and then the smallest failing function as `.ra`
//! text. Everything else is a comment, so the output can be given to `chordal alloc` as it is.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::sync::Mutex;

use chordal::{Allocation, Allocator, Function, SsaBuilder, Target};
use chordal_check::{check, check_ssa, generate};
use chordal_text::{Names, Writer, write_module};
use clap::Parser;

/// Allocates and checks the random functions of a range of seeds.
#[derive(Parser)]
struct Arguments {
    /// The first seed
    first: u64,
    /// How many seeds to try
    count: usize,
}

struct Failure {
    kind: String,
    message: String,
    rejected: Option<Allocation>,
}

/// Where the last panic was, which its payload does not say.
static PANIC: Mutex<Option<Failure>> = Mutex::new(None);

fn main() -> io::Result<ExitCode> {
    let Arguments { first, count } = Arguments::parse();
    let usual_hook = panic::take_hook();
    panic::set_hook(Box::new(|info| {
        let place = info.location().map(ToString::to_string).unwrap_or_default();
        let (kind, message) = (format!("panic at {place}"), info.to_string());
        *PANIC.lock().unwrap() = Some(Failure { kind, message, rejected: None });
    }));

    let mut allocator = Allocator::default();
    let mut kinds = BTreeMap::<String, Vec<(usize, u64)>>::new();
    for seed in (first..=u64::MAX).take(count) {
        let mut size = 0;
        let outcome = guarded(|| {
            let (target, function) = case(seed);
            size = function.all_insts().len() + function.all_operands().len();
            failure(&mut allocator, seed, &target, &function)
        });
        if let Some(failure) = outcome {
            if failure.kind.starts_with("panic") {
                allocator = Allocator::default();
            }
            kinds.entry(failure.kind).or_default().push((size, seed));
        }
    }

    let mut out = io::stdout();
    writeln!(out, "# {} of {count} seeds failed", kinds.values().map(Vec::len).sum::<usize>())?;
    for (kind, cases) in &mut kinds {
        cases.sort_unstable();
        let seeds: Vec<u64> = cases.iter().take(4).map(|&(_, seed)| seed).collect();
        writeln!(out, "# {:>6}  {kind}; smallest: {seeds:?}", cases.len())?;
    }
    let Some(&(_, seed)) = kinds.values().flatten().min() else { return Ok(ExitCode::SUCCESS) };
    let alone = guarded(|| {
        let (target, function) = case(seed);
        failure(&mut Allocator::default(), seed, &target, &function)
    });
    panic::set_hook(usual_hook);
    out.write_all(report(seed, alone).as_bytes())?;
    Ok(ExitCode::FAILURE)
}

/// Every third function has bundles. Of the others, one in three is a JIT's; some had variables or are tiny.
fn case(seed: u64) -> (Target, Function) {
    match seed % 9 {
        0 | 3 | 6 => generate::bundled_case(seed),
        1 | 2 => generate::jit_case(seed),
        4 => {
            let (target, function) = generate::case_with_variables(seed);
            let ssa = SsaBuilder::default().build(&function).expect("it is valid").clone();
            check_ssa(&target, &function, &ssa).expect("it means the same");
            (target, ssa)
        }
        8 => generate::tiny_case(seed),
        _ => generate::case(seed),
    }
}

fn guarded(run: impl FnOnce() -> Option<Failure>) -> Option<Failure> {
    panic::catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| PANIC.lock().unwrap().take())
}

fn failure(
    allocator: &mut Allocator,
    seed: u64,
    target: &Target,
    function: &Function,
) -> Option<Failure> {
    allocator.options.live_ins = seed % 2 == 1;
    allocator.options.shrink_wrap = seed % 16 >= 2;
    match allocator.allocate(target, function) {
        Ok(allocation) => check(target, function, allocation).err().map(|violation| Failure {
            kind: format!("rejected: {}", violation.fault),
            message: violation.to_string(),
            rejected: Some(allocation.clone()),
        }),
        Err(error) => {
            let (kind, message) = (format!("refused: {}", error.problem), error.to_string());
            Some(Failure { kind, message, rejected: None })
        }
    }
}

fn report(seed: u64, failure: Option<Failure>) -> String {
    let (target, function) = case(seed);
    let mut notes = match &failure {
        Some(failure) => format!("{}\n", failure.message),
        None => format!("seed {seed} fails only with an allocator that has been used"),
    };
    if let Some(allocation) = failure.and_then(|failure| failure.rejected) {
        Writer::new(&target).result(&mut notes, &function, &Names::default(), &allocation);
    }
    let comments: String = notes.lines().flat_map(|line| ["# ", line, "\n"]).collect();
    format!("\n{}\n{comments}", write_module(&target, &[function]))
}
