//! What allocation across calls gains at each level of link-time optimisation.
//!
//! Every side generates code from the same optimised modules. `docs/interprocedural.md` has the figures.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use clap::builder::PossibleValuesParser;
use rayon::prelude::*;

use super::assembly::{self, Counts, Line};
use super::counts::{attribute, cachegrind};
use super::report::table;
use crate::corpus::{Build, Corpus, INTERPRETER, Level, PROGRAMS, Sources};
use crate::process::Run;
use crate::{files, packages, workspace};

#[derive(clap::Args)]
pub struct Bench {
    /// The programs to take.
    #[arg(value_name = "PROGRAM", default_values = ["sqlite", "lua", INTERPRETER])]
    #[arg(value_parser = PossibleValuesParser::new(PROGRAMS.iter().map(|it| it.name).chain([INTERPRETER])))]
    names: Vec<String>,
    /// The levels to measure.
    #[arg(long, value_delimiter = ',', default_value = "file,thin,full")]
    levels: Vec<Level>,
    /// Whether to measure without a profile, with one, or both.
    #[arg(long, value_delimiter = ',', default_value = "false,true")]
    profile: Vec<bool>,
    /// The sides to measure. A plan is left out where there is only one module.
    #[arg(long, value_delimiter = ',', default_value = "stock,stock-ipra,off,on,plan")]
    sides: Vec<Side>,
    #[command(flatten)]
    corpus: Corpus,
    /// A folder with the plugin and the command, instead of a fresh release build.
    #[arg(long, value_name = "DIR")]
    build: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Side {
    /// LLVM's allocator.
    Stock,
    /// That with -enable-ipra.
    StockIpra,
    /// chordal with -chordal-ipra=false.
    Off,
    /// chordal as it comes.
    On,
    /// chordal, a second time, with a plan made from the first.
    Plan,
}

struct Measured {
    executed: Counts,
    global_loads: u64,
    dispatch: Dispatch,
    output: String,
}

/// The indirect jumps of one function. Of two, the greater is the one that takes them more often.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Dispatch {
    taken: u64,
    jumps: usize,
}

/// One program at one level.
struct Job<'a> {
    sources: &'a Sources,
    modules: Vec<PathBuf>,
    build: &'a Path,
    folder: PathBuf,
}

impl Bench {
    pub fn run(&self) -> Result<()> {
        packages::install(&[packages::LLVM, packages::COUNT])?;
        let build = match &self.build {
            Some(build) => std::path::absolute(build)?,
            None => {
                let packages = ["--package", "chordal-llvm", "--package", "chordal-cli"];
                workspace::cargo().args(["build", "--release"]).args(packages).run()?;
                workspace::target()?.join("release")
            }
        };
        let results = workspace::target()?.join("bench/calls");
        let mut rows = Vec::new();
        for name in &self.names {
            let program = PROGRAMS.iter().find(|it| it.name == name);
            let sources = &self.corpus.sources(program)?;
            for &profiled in &self.profile {
                for &level in &self.levels {
                    let title = format!(
                        "{name}, {}{}",
                        spelling(level),
                        if profiled { ", profile" } else { "" }
                    );
                    let modules = match program.filter(|_| level == Level::Joined && !profiled) {
                        Some(program) => self.corpus.modules(&[program], Build::O2)?,
                        None => sources.modules(level, profiled)?,
                    };
                    let folder = results.join(title.replace(", ", "-"));
                    eprintln!("counting {title}");
                    rows.extend(
                        self.rows(&Job { sources, modules, build: &build, folder }, &title)?,
                    );
                }
            }
        }
        let headings = ["traffic M", "ratio", "instructions M", "ratio", "global loads M", "ratio"];
        let headings = headings.into_iter().chain(["dispatch jumps"]).map(String::from);
        println!("{}", table("", headings.collect(), rows));
        println!(
            "\nRatios are to the side above with no IPRA. Details are in {}.",
            results.display()
        );
        Ok(())
    }

    fn rows(&self, job: &Job, title: &str) -> Result<Vec<(String, Vec<String>)>> {
        let mut sides = self.sides.clone();
        sides.retain(|&side| side != Side::Plan || job.modules.len() > 1);
        let measured =
            sides.par_iter().map(|&side| job.measure(side)).collect::<Result<Vec<_>>>()?;
        let figures =
            |it: &Measured| [it.executed.traffic(), it.executed.instructions, it.global_loads];
        let (mut rows, mut base) = (Vec::new(), None);
        for (&side, own) in sides.iter().zip(&measured) {
            let name = format!("{title}: {}", spelling(side));
            ensure!(
                own.output == measured[0].output,
                "{name} prints something else; see {}",
                job.folder.display()
            );
            base.take_if(|_| matches!(side, Side::Stock | Side::Off));
            let cells = figures(own).into_iter().zip(*base.get_or_insert(figures(own))).flat_map(
                |(own, base)| {
                    let ratio = if own == base { 1.0 } else { own as f64 / base as f64 };
                    [format!("{:.2}", own as f64 / 1e6), format!("{ratio:.3}")]
                },
            );
            rows.push((name, cells.chain([own.dispatch.jumps.to_string()]).collect()));
        }
        Ok(rows)
    }
}

fn spelling(value: impl ValueEnum) -> String {
    value.to_possible_value().expect("no variant is skipped").get_name().into()
}

impl Job<'_> {
    fn measure(&self, side: Side) -> Result<Measured> {
        let folder = self.folder.join(spelling(side));
        let plugin = self.build.join(workspace::PLUGIN);
        // The second option stops llc if the plugin does not load.
        let load =
            ["-load", "-load-pass-plugin"].map(|option| format!("{option}={}", plugin.display()));
        let with = |option: String| [&load[..], &[option]].concat();
        let arguments = match side {
            Side::Stock => Vec::new(),
            Side::StockIpra => vec!["-enable-ipra".into()],
            Side::Off => with("-chordal-ipra=false".into()),
            Side::On => load.to_vec(),
            Side::Plan => {
                let (summaries, plan) = (folder.join("summaries"), folder.join("plan"));
                if summaries.exists() {
                    fs::remove_dir_all(&summaries)?;
                }
                self.compile(&with(format!("-chordal-summary={}/", summaries.display())), &folder)?;
                Command::new(self.build.join("chordal"))
                    .arg("plan")
                    .arg(summaries)
                    .arg("-o")
                    .arg(&plan)
                    .run()?;
                with(format!("-chordal-plan={}", plan.display()))
            }
        };
        self.count(&self.compile(&arguments, &folder)?, &folder)
    }

    /// The assembly of each module.
    fn compile(&self, arguments: &[String], folder: &Path) -> Result<Vec<String>> {
        let compile = |(index, module)| {
            let mut llc = Command::new("llc-22");
            llc.args(["-O2", "-relocation-model=pic"]).args(arguments).arg(module);
            // Stock's result cannot change, so it is made only once.
            let is_stock = arguments.iter().all(|argument| !argument.starts_with("-load"));
            let inputs = (format!("{llc:?}"), files::digest([module])?);
            let path = folder.join(format!("{index}.s"));
            let compile = |output: &Path| llc.arg("-o").arg(output).run();
            if is_stock {
                files::cached(&path, inputs, compile)?
            } else {
                files::create(&path, compile)?
            }
            Ok(fs::read_to_string(path)?)
        };
        self.modules.iter().enumerate().map(compile).collect()
    }

    /// Leaves each module's assembly with how often each line ran.
    fn count(&self, texts: &[String], folder: &Path) -> Result<Measured> {
        let modules: Vec<_> = texts.iter().map(|text| assembly::read(text)).collect();
        let source = |index: usize| folder.join(format!("{index}.counted.s"));
        let (profile, output) = (folder.join("cachegrind"), folder.join("out"));
        files::cached(&profile, texts, |draft| {
            let executable = folder.join("counted");
            let mut clang = Command::new(self.sources.driver);
            for (index, lines) in modules.iter().enumerate() {
                files::write(&source(index), &assembly::for_counting(lines))?;
                clang.arg(source(index));
            }
            clang.args(["-gdwarf-4", "-lm", "-o"]).arg(&executable).run()?;
            let finished = cachegrind(draft)?.arg("--cache-sim=no").arg(executable).capture()?;
            files::write(&output, &finished.stdout)
        })?;

        let profile = fs::read_to_string(profile)?;
        let mut measured = Measured {
            executed: Counts::default(),
            global_loads: 0,
            dispatch: Dispatch::default(),
            output: fs::read_to_string(output)?,
        };
        let mut instructions = 0;
        for (index, lines) in modules.iter().enumerate() {
            let (by_line, elsewhere) = attribute(&profile, &source(index), lines)?;
            let mut annotated = String::new();
            for (line, counts) in lines.iter().zip(&by_line) {
                measured.global_loads += u64::from(loads_global(line.text)) * counts.instructions;
                let kind = line.kind.map(|kind| format!("{kind:?}")).unwrap_or_default();
                annotated += &format!("{:>10} {kind:7} {}\n", counts.instructions, line.text);
            }
            files::write(&folder.join(format!("{index}.annotated.s")), &annotated)?;
            measured.dispatch = measured.dispatch.max(busiest_dispatch(lines, &by_line));
            let own: Counts = by_line.into_iter().sum();
            measured.executed += own;
            instructions = own.instructions + elsewhere.instructions;
        }
        ensure!(
            measured.executed.instructions > 0,
            "cachegrind attributed nothing in {}",
            folder.display()
        );
        measured.executed.instructions = instructions;
        Ok(measured)
    }
}

/// That of the function which takes the most indirect jumps: in an interpreter, its loop.
fn busiest_dispatch(lines: &[Line], counts: &[Counts]) -> Dispatch {
    let mut functions = BTreeMap::<_, Dispatch>::new();
    for (line, counts) in lines.iter().zip(counts) {
        let (mnemonic, operands, comment) = assembly::parts(line.text);
        if mnemonic == "jmpq" && operands.starts_with('*') && !comment.contains("TAILCALL") {
            let dispatch = functions.entry(line.function).or_default();
            dispatch.taken += counts.instructions;
            dispatch.jumps += 1;
        }
    }
    functions.into_values().max().unwrap_or_default()
}

/// Whether an instruction reads a variable at a fixed address, perhaps to write it back.
fn loads_global(text: &str) -> bool {
    let (mnemonic, operands, _) = assembly::parts(text);
    let Some((before, after)) = operands.split_once("(%rip)") else { return false };
    let only_writes = after.is_empty() && ["mov", "set"].iter().any(|it| mnemonic.starts_with(it));
    !(only_writes || mnemonic.starts_with("lea") || before.contains(".L") || before.contains('@'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dispatch_jumps_are_those_of_the_function_that_takes_most() {
        let code = [
            (".type many,@function\n.cfi_startproc", 0),
            ("jmpq *%rax\njmpq *%rcx\njmpq *%rdx", 1),
            (".type busy,@function\n.cfi_startproc", 0),
            ("jmpq *(%rbx,%rax,8)\njmp .LBB1_1\njmpq *%rax # TAILCALL", 9),
            ("jmpq *%rax", 0),
        ];
        let runs = code.iter().flat_map(|&(text, runs)| text.lines().map(move |_| runs));
        let counts: Vec<_> =
            runs.map(|instructions| Counts { instructions, ..Counts::default() }).collect();
        let text = code.map(|(text, _)| text).join("\n");
        let found = busiest_dispatch(&assembly::read(&text), &counts);
        assert_eq!(found, Dispatch { taken: 9, jumps: 2 });
    }

    #[test]
    fn only_reads_of_variables_are_loads_of_globals() {
        let loads = ["movq pc(%rip), %rax", "incq steps(%rip)", "cmpl $0, done(%rip)"];
        assert!(loads.into_iter().all(loads_global));
        let others = [
            "movq %rax, pc(%rip)",
            "leaq table(%rip), %rax",
            "mulsd .LCPI0_0(%rip), %xmm0",
            "movq stderr@GOTPCREL(%rip), %rax",
            "movq (%rax), %rax",
        ];
        assert!(!others.into_iter().any(loads_global));
    }
}
