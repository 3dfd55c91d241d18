//! Executed counts: cachegrind's counts for each line, joined with the assembly.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::assembly::{self, Counts, Line};
use super::llc::{Job, Side, isolated, on_both};
use super::report::table;
use crate::files;
use crate::process::Run;

/// What one side's code does in one round of the workload.
pub struct Counted {
    /// Instructions and accesses are those of the whole process, its libraries included.
    pub executed: Counts,
    pub code_bytes: u64,
    functions: BTreeMap<String, Counts>,
    output: String,
}

/// Counts on both sides. Leaves `SIDE.s`, `SIDE.o`, `SIDE.annotated.s` and `functions.txt`.
pub fn measure(job: &Job, dump: bool) -> Result<[Counted; 2]> {
    eprintln!("counting {}", job.program.name);
    let [stock, chordal] = on_both(|side| count(job, side, dump && side == Side::Chordal))?;
    job.compare([&stock.output, &chordal.output])?;
    files::write(&job.folder.join("functions.txt"), &differences(&stock, &chordal))?;
    Ok([stock, chordal])
}

fn count(job: &Job, side: Side, dump: bool) -> Result<Counted> {
    let (source, object) = (job.path(side, "s"), job.path(side, "o"));
    let dump = dump.then(|| format!("-chordal-dump={}", job.folder.join("dump").display()));
    job.compile(side, dump.as_deref().as_slice(), &source)?;
    let text = fs::read_to_string(&source)?;
    files::cached(&object, &text, |output| job.clang(&["-c"], &source, output))?;

    let lines = assembly::read(&text);
    let (profile, output) = run_under_cachegrind(job, side, &lines)?;
    let (by_line, elsewhere) = join(&profile, &job.path(side, COUNTED_SOURCE), &lines)?;

    let mut functions = BTreeMap::<_, Counts>::new();
    let mut annotated = String::new();
    for (line, &counts) in lines.iter().zip(&by_line) {
        let (mut times, mut kind) = (String::new(), String::new());
        if counts.instructions > 0 {
            let function = line.function.context("code ran outside every function")?;
            *functions.entry(function.to_owned()).or_default() += counts;
            times = counts.instructions.to_string();
            kind = line.kind.map(|kind| format!("{kind:?}")).unwrap_or_default();
        }
        writeln!(annotated, "{times:>10} {kind:7} {}", line.text)?;
    }
    files::write(&job.path(side, "annotated.s"), &annotated)?;

    let executed = by_line.into_iter().sum::<Counts>() + elsewhere;
    ensure!(
        executed.restores <= executed.saves,
        "{} restores more registers than it saves: some saves were not recognised",
        source.display()
    );
    Ok(Counted { executed, code_bytes: code_bytes(&object)?, functions, output })
}

const COUNTED_SOURCE: &str = "counted.s";
/// Valgrind ignores the lines of a file beyond this.
const MOST_LINES: usize = (1 << 20) - 1;

/// The profile and the program's output. Code that has not changed is not run again.
fn run_under_cachegrind(job: &Job, side: Side, lines: &[Line]) -> Result<(String, String)> {
    let [source, object, executable, profile, output] =
        [COUNTED_SOURCE, "counted.o", "counted", "cachegrind", "out"].map(|it| job.path(side, it));
    ensure!(lines.len() <= MOST_LINES, "{} is too long for valgrind", source.display());
    let text = assembly::for_counting(lines);
    files::cached(&profile, (&source, &text), |draft| {
        files::write(&source, &text)?;
        job.clang(&["-c", "-gdwarf-4"], &source, &object)?;
        job.link(&object, &executable)?;
        let finished = cachegrind(draft)?.arg(&executable).capture()?;
        files::write(&output, &finished.stdout)
    })?;
    Ok((fs::read_to_string(profile)?, fs::read_to_string(output)?))
}

/// A command that runs its further arguments and writes their `profile`.
pub fn cachegrind(profile: &Path) -> Result<Command> {
    // Valgrind places everything itself, so addresses are the same in every run.
    let mut valgrind = isolated(&which::which("valgrind").context("cannot find valgrind")?);
    valgrind
        .args(["--tool=cachegrind", "--cache-sim=yes"])
        .arg(format!("--cachegrind-out-file={}", profile.to_string_lossy().replace('%', "%%")));
    Ok(valgrind)
}

/// As [`attribute`], for a source that must have run.
fn join(profile: &str, source: &Path, lines: &[Line]) -> Result<(Vec<Counts>, Counts)> {
    let (by_line, elsewhere) = attribute(profile, source, lines)?;
    let attributed = by_line.iter().any(|counts| counts.instructions > 0);
    ensure!(attributed, "cachegrind attributed nothing to {}", source.display());
    Ok((by_line, elsewhere))
}

/// The counts of each of the `lines` of `source`, and of all other code together.
pub fn attribute(profile: &str, source: &Path, lines: &[Line]) -> Result<(Vec<Counts>, Counts)> {
    let events = profile.lines().find_map(|record| record.strip_prefix("events:"));
    let events: Vec<_> =
        events.context("the profile names no events")?.split_whitespace().collect();
    let mut by_line = vec![Counts::default(); lines.len()];
    let mut elsewhere = Counts::default();
    let mut in_source = false;
    for record in profile.lines() {
        if let Some(file) = record.strip_prefix("fl=") {
            in_source = Path::new(file).file_name() == source.file_name();
        } else if record.starts_with(|first: char| first.is_ascii_digit()) {
            let numbers =
                record.split_whitespace().map(str::parse).collect::<Result<Vec<u64>, _>>()?;
            let mut counts = Counts::default();
            for (&event, number) in events.iter().zip(&numbers[1..]) {
                match event {
                    "Ir" => counts.instructions += number,
                    "Dr" | "Dw" => counts.accesses += number,
                    _ => {}
                }
            }
            match (numbers[0] as usize).checked_sub(1).filter(|_| in_source) {
                Some(index) => {
                    by_line[index] += lines[index].kind.map_or(counts, |kind| counts.of_kind(kind))
                }
                None => elsewhere += counts,
            }
        }
    }
    Ok((by_line, elsewhere))
}

/// The size of an object file's code.
pub fn code_bytes(object: &Path) -> Result<u64> {
    let sizes = Command::new("llvm-size-22").arg("--format=sysv").arg(object).capture()?.stdout;
    let sections = sizes.lines().filter(|line| line.starts_with(".text"));
    sections
        .map(|line| Ok(line.split_whitespace().nth(1).context("no size")?.parse::<u64>()?))
        .sum()
}

/// The functions that differ, those that differ most in traffic and instructions first.
fn differences(stock: &Counted, chordal: &Counted) -> String {
    let pairs = stock.functions.iter().map(|(name, &stock)| {
        (name, stock, chordal.functions.get(name).copied().unwrap_or_default())
    });
    let mut pairs: Vec<_> = pairs.filter(|(_, stock, chordal)| stock != chordal).collect();
    pairs.sort_by_key(|(_, a, b)| {
        Reverse(a.traffic().abs_diff(b.traffic()) + a.instructions.abs_diff(b.instructions))
    });

    let headings = Counts::COLUMNS.map(|(name, _)| name);
    let headings = headings.into_iter().chain(["stock traffic", "stock instructions"]);
    let rows = pairs.iter().map(|&(name, stock, chordal)| {
        let change =
            Counts::COLUMNS.map(|(_, of)| format!("{:+}", of(&chordal) as i64 - of(&stock) as i64));
        let base = [stock.traffic(), stock.instructions].map(|count| count.to_string());
        // Mangled names can be very long, and their start is enough to search for.
        (format!("{name:.60}"), change.into_iter().chain(base).collect())
    });
    table("chordal less stock", headings.map(String::from).collect(), rows) + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    const ASSEMBLY: &str = "\
.type f,@function
.cfi_startproc
movq (%rsp), %rax # 8-byte Reload
incq (%rax)
";
    const PROFILE: &str = "\
events: Ir I1mr Dr Dw
fl=libc.c
fn=memcpy
3 100 1 20 30
fl=/build/f.s
fn=f
3 7 1 7 0
4 5 0 5 0
summary: 112 2 32 30
";

    #[test]
    fn only_our_own_lines_have_kinds() {
        let (by_line, elsewhere) =
            join(PROFILE, "f.s".as_ref(), &assembly::read(ASSEMBLY)).unwrap();
        let none = Counts::default();
        assert_eq!(by_line[2], Counts { reloads: 7, instructions: 7, accesses: 7, ..none });
        assert_eq!(by_line[3], Counts { instructions: 5, accesses: 5, ..none });
        assert_eq!(elsewhere, Counts { instructions: 100, accesses: 50, ..none });
    }

    #[test]
    fn a_profile_without_line_information_is_an_error() {
        assert!(join(PROFILE, "g.s".as_ref(), &assembly::read(ASSEMBLY)).is_err());
    }
}
