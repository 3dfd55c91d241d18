//! The benchmark on other machines, under QEMU: every check is on, and executed code is counted.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use derive_more::AddAssign;
use rayon::prelude::*;

use super::counts::code_bytes;
use super::llc::{Job, SIDES, Side, isolated, on_both};
use super::report::Report;
use super::{Llc, Subject};
use crate::corpus::{Build, Corpus, Machine, Program};
use crate::process::Run;
use crate::{files, workspace};

/// The command line of `cargo xtask bench on`.
#[derive(clap::Args)]
pub struct Bench {
    machine: Machine,
    #[command(flatten)]
    subject: Subject,
}

/// What one side's own code executes. Libraries are left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, AddAssign)]
pub struct Executed {
    /// Registers stored to or loaded from slots, callee-saved ones included.
    traffic: u64,
    moves: u64,
    instructions: u64,
    /// Off Hexagon, the same as instructions.
    pub packets: u64,
}

pub struct Counted {
    pub executed: Executed,
    code_bytes: u64,
    pub output: String,
}

impl Bench {
    pub fn run(&self) -> Result<()> {
        let mut programs = self.subject.selection.programs();
        programs.retain(|program| self.machine.runs(program));
        ensure!(!programs.is_empty(), "none of these programs runs on {}", self.machine.name());
        measure(&self.subject.llc()?, &self.subject.corpus, &programs, self.machine)
    }
}

/// Prints the counts of both sides, and fails unless the programs print the same on both.
pub fn measure(llc: &Llc, corpus: &Corpus, programs: &[&Program], machine: Machine) -> Result<()> {
    let counter = build_counter()?;
    let folder = workspace::target()?.join("bench").join(machine.name());
    let jobs = Job::all(llc, corpus, programs, Build::On(machine), &folder)?;
    let both = |job: &Job| {
        let [stock, chordal] = on_both(|side| count(job, side, machine, &counter))?;
        job.compare([&stock.output, &chordal.output])?;
        Ok([stock, chordal])
    };
    let counted = jobs.par_iter().map(both).collect::<Result<Vec<_>>>()?;

    let sides = SIDES.map(Side::name);
    let mut report = Report::new(&sides, programs);
    // Hexagon's assembly marks spill code only by the packet.
    if machine != Machine::Hexagon {
        report.add("traffic", "M", &counted, |it| it.executed.traffic as f64 / 1e6);
    }
    report.add("moves", "M", &counted, |it| it.executed.moves as f64 / 1e6);
    report.add("instructions", "M", &counted, |it| it.executed.instructions as f64 / 1e6);
    if machine == Machine::Hexagon {
        report.add("packets", "M", &counted, |it| it.executed.packets as f64 / 1e6);
    }
    report.add("size", "kB", &counted, |it| it.code_bytes as f64 / 1e3);
    println!("{report}\n\nDetails are in {}.", folder.display());
    Ok(())
}

/// Brings QEMU's plugin up to date, and returns its path.
pub fn build_counter() -> Result<PathBuf> {
    workspace::cargo().args(["build", "--quiet", "--package", "qemu-counter"]).run()?;
    Ok(workspace::target()?.join("debug/libqemu_counter.so"))
}

/// Leaves `SIDE.s`, the executable `SIDE`, and `SIDE.annotated.s`.
pub fn count(job: &Job, side: Side, machine: Machine, counter: &Path) -> Result<Counted> {
    let [source, numbered, object, executable, profile, output] =
        ["s", "counted.s", "o", "", "profile", "out"].map(|it| job.path(side, it));
    let checks: &[_] =
        if side == Side::Chordal { &["-chordal-check", "-verify-machineinstrs"] } else { &[] };
    job.compile(side, checks, &source)?;
    let text = fs::read_to_string(&source)?;
    let lines: Vec<_> = text.lines().collect();
    files::cached(&profile, (&text, machine.qemu()), |draft| {
        // With no source file to refer to, debug info gives the lines of the assembly.
        files::write(&numbered, &text.replacen("\t.file\t", "\t.ident\t", 1))?;
        job.clang(&[machine.clang_flags(), &["-c", "-g"]].concat(), &numbered, &object)?;
        link(job, machine, &object, &executable)?;
        let (qemu, options) = machine.qemu();
        let mut run = isolated(&which::which(qemu).with_context(|| format!("cannot find {qemu}"))?);
        run.args(options).arg("-plugin").arg(counter).args(["-d", "plugin", "-D"]).arg(draft);
        files::write(&output, &run.arg(&executable).capture()?.stdout)?;
        Ok(fs::write(draft, by_line(draft, &executable, &numbered)?)?)
    })?;

    let mut times = BTreeMap::<usize, (u64, u64)>::new();
    for record in fs::read_to_string(&profile)?.lines() {
        let (line, count) = record.split_once(' ').context("a bad profile")?;
        let (entry, count) = (times.entry(line.parse::<usize>()? - 1).or_default(), count.parse()?);
        // A line may stand for several instructions.
        *entry = (entry.0.max(count), entry.1 + count);
    }
    ensure!(!times.is_empty(), "nothing was attributed to {}", numbered.display());
    let (mut executed, mut shown) = (Executed::default(), vec![String::new(); lines.len()]);
    for (&index, &(count, packets)) in &times {
        executed.packets += packets;
        executed.instructions += packets - count;
        for member in issued_with(&lines, index, machine) {
            let line = lines[member];
            executed += Executed {
                traffic: count * traffic(line),
                moves: count * u64::from(is_move(line)),
                instructions: count,
                packets: 0,
            };
            shown[member] = count.to_string();
        }
    }
    let mut annotated = String::new();
    for (line, count) in lines.iter().zip(shown) {
        writeln!(annotated, "{count:>10} {line}")?;
    }
    files::write(&job.path(side, "annotated.s"), &annotated)?;
    Ok(Counted { executed, code_bytes: code_bytes(&object)?, output: fs::read_to_string(output)? })
}

fn link(job: &Job, machine: Machine, object: &Path, executable: &Path) -> Result<()> {
    if machine != Machine::Hexagon {
        let flags = [machine.clang_flags(), &["-static", "-fuse-ld=lld", "-lm"]].concat();
        return job.clang(&flags, object, executable);
    }
    let runtime = executable.with_extension("runtime.o");
    let flags = [machine.clang_flags(), &["-c", "-O2"]].concat();
    job.clang(&flags, "bench/freestanding/runtime.c".as_ref(), &runtime)?;
    files::create(executable, |output| {
        Command::new("ld.lld-22").args([object, &runtime]).arg("-o").arg(output).run()
    })
}

/// Turns the counter's `ADDRESS COUNT` records into `LINE COUNT`, for the lines of `source`.
fn by_line(profile: &Path, executable: &Path, source: &Path) -> Result<String> {
    let records = fs::read_to_string(profile)?;
    let (addresses, counts): (Vec<_>, Vec<_>) =
        records.lines().filter_map(|record| record.split_once(' ')).unzip();
    let list = profile.with_extension("addresses");
    fs::write(&list, addresses.join("\n"))?;
    let mut addr2line = Command::new("llvm-addr2line-22");
    let places = addr2line.arg("-e").arg(executable).arg(format!("@{}", list.display()));
    let places = places.capture()?.stdout;
    let own = places.lines().zip(counts).filter_map(|(place, count)| {
        let (file, line) = place.rsplit_once(':')?;
        (PathBuf::from(file).file_name() == source.file_name()).then(|| format!("{line} {count}\n"))
    });
    Ok(own.collect())
}

/// The instructions that issue as one, given the line that debug info has for them.
fn issued_with(lines: &[&str], index: usize, machine: Machine) -> Vec<usize> {
    if machine != Machine::Hexagon {
        return vec![index];
    }
    let is = |at: &usize, brace| lines[*at].trim_start().starts_with(brace);
    let start = (0..=index).rfind(|at| is(at, '{')).map_or(index, |at| at + 1);
    (start..lines.len()).take_while(|at| !is(at, '}')).filter(|at| !is(at, '/')).collect()
}

/// How many registers a line stores to or loads from slots.
fn traffic(line: &str) -> u64 {
    let is_pair = matches!(line.split_whitespace().next(), Some("stp" | "ldp"));
    u64::from(line.ends_with(" Spill") || line.ends_with(" Reload")) << u32::from(is_pair)
}

fn is_move(line: &str) -> bool {
    // Its letters, if it is a numbered register.
    fn file(operand: &str) -> Option<&str> {
        let (letters, rest) = operand.split_at(operand.find(|c: char| !c.is_ascii_lowercase())?);
        let is_numbered = rest.starts_with(|c: char| c.is_ascii_digit()) && !rest.contains('[');
        (is_numbered && !letters.is_empty()).then_some(letters)
    }
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["mv" | "fmv.s" | "fmv.d" | "vmv1r.v" | "vmv2r.v" | "vmv4r.v" | "vmv8r.v", ..] => true,
        ["mov" | "fmov", to, from] | [to, "=", from] => {
            file(to).is_some() && file(to) == file(from)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_told_apart() {
        for (line, registers, moves) in [
            ("\tstp\tx29, x30, [sp, #-16]! // 16-byte Folded Spill", 2, false),
            ("\tld\ts0, 8(sp) # 8-byte Folded Reload", 1, false),
            ("\tldp\tx0, x1, [x2]", 0, false),
            ("\tmov\tx19, x0", 0, true),
            ("\tmov\tv1.16b, v0.16b", 0, true),
            ("\tmov\tv1.s[1], v0.s[0]", 0, false),
            ("\tmov\tw0, wzr", 0, false),
            ("\tfmov\td0, x1", 0, false),
            ("\tmv\ts0, a0", 0, true),
            ("\t\tr16 = r0", 0, true),
            ("\t\tr16 = #1", 0, false),
        ] {
            assert_eq!((traffic(line), is_move(line)), (registers, moves), "{line}");
        }
    }

    #[test]
    fn any_line_of_a_packet_stands_for_all() {
        let lines = ["\t{", "\t\tr0 = r1", "\t\tr2 = #0", "\t} :endloop0", "\t{", "\t\tnop", "\t}"];
        for index in 0..4 {
            assert_eq!(issued_with(&lines, index, Machine::Hexagon), [1, 2]);
        }
    }
}
