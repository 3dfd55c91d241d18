//! How the program of a seed is generated and built.

use std::fmt;

use crate::corpus::Machine;

/// Every run of so many seeds visits each machine. `None` is this one.
const MACHINES: [Option<Machine>; 8] = [
    None,
    Some(Machine::Aarch64),
    None,
    Some(Machine::Riscv64),
    Some(Machine::Hexagon),
    None,
    Some(Machine::Sve),
    Some(Machine::Rvv),
];

/// Flags that add code around the allocator's, take registers from it, or turn on passes that rewrite it.
fn unusual(machine: Option<Machine>) -> &'static [&'static str] {
    match machine {
        None => &[
            "-fcf-protection",
            "-fpatchable-function-entry=5",
            "-fstack-clash-protection",
            "-fstack-protector-all",
            "-fzero-call-used-regs=all",
            "-mcmodel=large",
            "-mno-red-zone",
            "-mretpoline",
            "-mspeculative-load-hardening",
            "-mstackrealign",
            "-mtune=bonnell",
            "-mtune=btver2",
        ],
        Some(Machine::Aarch64 | Machine::Sve) => &[
            "-fglobal-isel",
            "-fstack-clash-protection",
            "-fstack-protector-all",
            "-fzero-call-used-regs=all",
            "-mbranch-protection=standard",
            "-moutline",
            "-mspeculative-load-hardening",
            "-mtune=apple-m1",
            "-mtune=cortex-a57",
            "-mtune=falkor",
        ],
        Some(Machine::Riscv64 | Machine::Rvv) => &[
            "-fstack-clash-protection",
            "-fstack-protector-all",
            "-moutline",
            "-msave-restore",
            "-mtune=sifive-7-series",
        ],
        Some(Machine::Hexagon) => &["-mlong-calls"],
    }
}

/// With these, stock LLVM cannot compile `asm goto`, or gets exceptions, `ms_abi` or vectors wrong.
const UNTANGLED: [&str; 5] = [
    "-fglobal-isel",
    "-fzero-call-used-regs=all",
    "-mcmodel=large",
    "-msave-restore",
    "-mspeculative-load-hardening",
];

/// Who writes the programs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Csmith,
    /// [`tangle`](super::tangle).
    Tangle,
}

impl Source {
    /// Names the folder of the failing cases.
    pub fn plural(self) -> &'static str {
        match self {
            Source::Csmith => "programs",
            Source::Tangle => "tangles",
        }
    }

    /// The file's name, and the flags that every build of it needs.
    pub fn language(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Source::Csmith => ("program.c", &["-I/usr/include/csmith"]),
            Source::Tangle => {
                ("program.cpp", &["--driver-mode=g++", "-std=c++20", "-ffp-contract=off"])
            }
        }
    }
}

pub struct Recipe {
    pub source: Source,
    pub seed: u64,
    pub machine: Option<Machine>,
    /// For Csmith.
    pub shape: Vec<String>,
    /// For both compilers.
    pub flags: Vec<&'static str>,
    /// For chordal alone.
    pub options: Vec<String>,
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let machine = self.machine.map_or("x86-64", Machine::name);
        write!(f, "seed {} on {machine} with {}", self.seed, self.flags.join(" "))
    }
}

impl Recipe {
    pub fn of(source: Source, seed: u64) -> Self {
        let mut dice = fastrand::Rng::with_seed(seed);
        // Hexagon has no C++ library here.
        let machine = MACHINES[seed as usize % MACHINES.len()]
            .filter(|&machine| (source, machine) != (Source::Tangle, Machine::Hexagon));
        let mut pick = |choices: &[&'static str]| choices[dice.usize(..choices.len())];

        // A pointer into a packed structure is misaligned, which Hexagon does not forgive.
        let shape =
            format!("--seed {seed} --no-packed-struct --max-funcs {}", pick(&["4", "6", "10"]));
        let mut flags = vec![
            pick(&["-O0", "-O1", "-O2", "-O2", "-O2", "-O3", "-Os", "-Oz", "-Og"]),
            pick(&["", "", "-g"]),
            // Otherwise most of a program folds away into `main`.
            pick(&["", "-fno-inline-functions", "-fno-inline"]),
            pick(&["", "", "-fno-omit-frame-pointer", "-fomit-frame-pointer"]),
        ];
        if machine != Some(Machine::Hexagon) {
            flags.push(pick(&["", "", "", "-flto=full", "-flto=thin"]));
        }
        if machine.is_none() {
            flags.extend([pick(&["", "-fPIC"]), pick(&["", "-march=native"])]);
        }
        flags.push(pick(&[unusual(machine), &vec![""; unusual(machine).len()]].concat()));
        flags.retain(|flag| {
            !flag.is_empty() && (source == Source::Csmith || !UNTANGLED.contains(flag))
        });

        let registers =
            pick(&["", "-chordal-registers=5", "-chordal-registers=6", "-chordal-registers=8"]);
        let options = ["-chordal-check", registers].into_iter().filter(|it| !it.is_empty());
        let options = options.flat_map(|it| ["-mllvm", it]);
        Self {
            source,
            seed,
            machine,
            shape: shape.split(' ').map(String::from).collect(),
            flags,
            options: options.map(String::from).collect(),
        }
    }
}
