//! `chordal reduce`: shrinks a `.ra` file for as long as it fails in the same way.
//!
//! Functions go first, and then each kind of [`cuts`]: all at once, then by halves, and so on down to one
//! by one (Zeller and Hildebrandt 2002). That is repeated until nothing more goes.

mod cuts;

use std::ffi::OsString;
use std::io::Write;
use std::panic;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use chordal::{Function, Target};
use chordal_text::write_named_module;

use crate::files::{self, Source};
use crate::{groups, parallel};
use cuts::Named;

#[derive(clap::Args)]
pub struct Options {
    /// The .ra file on which `alloc --check` fails, or - for standard input
    file: PathBuf,
    /// Write the small file here instead of to standard output
    #[arg(short, long, value_name = "OUT", default_value = "-", hide_default_value = true)]
    output: PathBuf,
    /// Instead, keep whatever makes this command succeed. It gets a file as its last argument
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Where the first panic of an attempt was, which its payload does not say.
static PANIC: Mutex<Option<String>> = Mutex::new(None);

pub fn run(options: &Options) -> Result<()> {
    files::protect(&options.file, &options.output)?;
    let source = Source::read(&options.file)?;
    let module = source.module()?;
    let mut functions: Vec<Named> =
        module.functions.iter().map(|it| (it.function.clone(), it.names.clone())).collect();
    let symptom = |functions: &[Named]| match &options.command[..] {
        [] => Ok(failure(&module.target, functions)),
        [program, args @ ..] => ask(program, args, &text(&module.target, functions)),
    };

    let usual_hook = panic::take_hook();
    panic::set_hook(Box::new(|info| {
        PANIC
            .lock()
            .unwrap()
            .get_or_insert(info.location().map(ToString::to_string).unwrap_or_default());
    }));
    let first = symptom(&functions)?;
    let before = size(&functions);
    if first.is_some() {
        shrink(&mut functions, &|functions| Ok(symptom(functions)? == first))?;
    }
    panic::set_hook(usual_hook);
    let reason =
        if options.command.is_empty() { "it does not fail" } else { "the command fails on it" };
    ensure!(first.is_some(), "there is nothing to reduce in {}: {reason}", source.name);

    files::write(&options.output, &text(&module.target, &functions))?;
    let (after, symptom) = (size(&functions), first.unwrap_or_default());
    _ = writeln!(
        anstream::stderr(),
        "{after} of {before} instructions remain, with which {symptom}"
    );
    Ok(())
}

fn size(functions: &[Named]) -> usize {
    functions.iter().map(|named| named.0.all_insts().len()).sum()
}

fn text(target: &Target, functions: &[Named]) -> String {
    write_named_module(target, functions.iter().map(|(function, names)| (function, names)))
}

/// What goes wrong in `alloc --check`, in words that do not depend on where.
fn failure(target: &Target, named: &[Named]) -> Option<String> {
    let mut functions: Vec<Function> = named.iter().map(|named| named.0.clone()).collect();
    let attempt = panic::AssertUnwindSafe(|| {
        let refusal = |error: chordal::Error| format!("the allocator says: {}", error.problem);
        groups::choose(target, functions.iter_mut()).map_err(refusal)?;
        let module = chordal::module::Module::new(target, &functions);
        let results = parallel::allocate(&module, chordal::Options::default(), |_, _, _| ());
        let results = results.map_err(|failed| refusal(failed.1))?;
        let members: Vec<_> = functions.iter().zip(&results).map(|it| (it.0, &it.1.0)).collect();
        parallel::check(target, &members, |_| ())
            .map_err(|it| format!("the checker says: {}", it.1.fault))
    });
    let panicked =
        |_| PANIC.lock().unwrap().take().map(|place| format!("chordal panics at {place}"));
    panic::catch_unwind(attempt).map_or_else(panicked, Result::err)
}

fn ask(program: &OsString, args: &[OsString], text: &str) -> Result<Option<String>> {
    let mut file =
        tempfile::Builder::new().suffix(".ra").tempfile().context("cannot make a scratch file")?;
    file.write_all(text.as_bytes()).context("cannot write a scratch file")?;
    let mut command = Command::new(program);
    command
        .args(args)
        .arg(file.path())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let status = command.status().with_context(|| format!("cannot run {}", program.display()))?;
    Ok(status.success().then(|| "the command succeeds".into()))
}

type Test<'t, 'a> = &'t dyn Fn(&[Named<'a>]) -> Result<bool>;

fn shrink<'a>(functions: &mut Vec<Named<'a>>, fails: Test<'_, 'a>) -> Result<()> {
    loop {
        let all = |functions: &[Named]| (0..functions.len()).collect();
        let mut has_shrunk = by_halves(functions, fails, all, |functions, gone: &[usize]| {
            [&functions[..gone[0]], &functions[gone[0] + gone.len()..]].concat()
        })?;
        for (at, kind) in (0..functions.len()).flat_map(|at| cuts::KINDS.map(|kind| (at, kind))) {
            let all = |functions: &[Named]| kind(&functions[at].0);
            has_shrunk |= by_halves(functions, fails, all, |functions, some| {
                let mut smaller = functions.to_vec();
                smaller[at] = cuts::apply(&functions[at], some);
                smaller
            })?;
        }
        if !has_shrunk {
            return Ok(());
        }
    }
}

/// Makes ever shorter runs of the cuts that `list` gives, from the last to the first, and keeps those after
/// which the functions still fail. Tells whether there were any.
fn by_halves<'a, C>(
    functions: &mut Vec<Named<'a>>,
    fails: Test<'_, 'a>,
    list: impl Fn(&[Named]) -> Vec<C>,
    cut: impl Fn(&[Named<'a>], &[C]) -> Vec<Named<'a>>,
) -> Result<bool> {
    let (mut all, mut has_shrunk) = (list(functions), false);
    let halves = std::iter::successors(Some(all.len()), |&len| (len > 1).then(|| len.div_ceil(2)));
    for len in halves {
        let mut end = all.len();
        while end > 0 {
            let start = end.saturating_sub(len);
            let smaller = cut(functions, &all[start..end]);
            if !smaller.iter().map(|it| &it.0).eq(functions.iter().map(|it| &it.0))
                && fails(&smaller)?
            {
                (*functions, has_shrunk) = (smaller, true);
                all = list(functions);
            }
            end = start.min(all.len());
        }
    }
    Ok(has_shrunk)
}
