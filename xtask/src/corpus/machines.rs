//! The other machines that programs are built for, and run on under QEMU.

use super::Program;

/// A processor with its extensions.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Machine {
    /// AArch64 with NEON.
    Aarch64,
    /// AArch64 with SVE2.
    Sve,
    /// RV64GC.
    Riscv64,
    /// RV64GC with the vector extension.
    Rvv,
    /// Hexagon V67, with no C library. It runs only bzip2 and zlib.
    Hexagon,
}

impl Machine {
    pub fn name(self) -> &'static str {
        match self {
            Machine::Aarch64 => "aarch64",
            Machine::Sve => "sve",
            Machine::Riscv64 => "riscv64",
            Machine::Rvv => "rvv",
            Machine::Hexagon => "hexagon",
        }
    }

    pub fn runs(self, program: &Program) -> bool {
        self != Machine::Hexagon || ["bzip2", "zlib"].contains(&program.name)
    }

    /// For compiling, assembling and linking.
    pub fn clang_flags(self) -> &'static [&'static str] {
        match self {
            Machine::Aarch64 => &["--target=aarch64-linux-gnu"],
            // This processor's costs make the vectoriser prefer SVE to NEON.
            Machine::Sve => &["--target=aarch64-linux-gnu", "-mcpu=neoverse-v1+sve2"],
            Machine::Riscv64 => &["--target=riscv64-linux-gnu", "-march=rv64gc"],
            Machine::Rvv => &["--target=riscv64-linux-gnu", "-march=rv64gcv"],
            Machine::Hexagon => &[
                "--target=hexagon-unknown-elf",
                "-mv67",
                "-G0",
                "-fno-pic",
                "-ffreestanding",
                "-nostdlibinc",
                "-Ibench/freestanding/include",
                "-Qunused-arguments",
                // From V60 on, LLVM 22 selects wrong code for `~(1u << (n & 31))`, whatever the
                // allocator. The one function of bzip2 that has it is built for V55.
                "-mllvm=-forceattrs-csv-path=bench/freestanding/attributes.csv",
            ],
        }
    }

    pub fn llc_flags(self) -> &'static [&'static str] {
        match self {
            // QEMU 7.2 can let the load in a `:mem_noshuf` packet pass the store, so none is made.
            Machine::Hexagon => &[
                "-relocation-model=static",
                "-mcpu=hexagonv67",
                "-hexagon-small-data-threshold=0",
                "-slot1-store-slot0-load=false",
            ],
            // Assembly has to name the extensions that its functions use.
            Machine::Riscv64 => &["-relocation-model=pic", "-mattr=+m,+a,+f,+d,+c"],
            Machine::Rvv => &["-relocation-model=pic", "-mattr=+m,+a,+f,+d,+c,+v"],
            Machine::Aarch64 | Machine::Sve => &["-relocation-model=pic"],
        }
    }

    /// The emulator and its options.
    pub fn qemu(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Machine::Aarch64 => ("qemu-aarch64", &["-cpu", "cortex-a72"]),
            Machine::Sve => ("qemu-aarch64", &["-cpu", "max,sve256=on,pauth-impdef=on"]),
            Machine::Riscv64 => ("qemu-riscv64", &[]),
            Machine::Rvv => ("qemu-riscv64", &["-cpu", "rv64,v=true,vlen=256,vext_spec=v1.0"]),
            Machine::Hexagon => ("qemu-hexagon", &[]),
        }
    }
}
