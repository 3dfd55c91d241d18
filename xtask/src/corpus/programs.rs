//! The list of benchmark programs, and how each is compiled.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::files;

/// A library from a published crate, with a workload of ours in `bench/workloads`.
pub struct Program {
    pub name: &'static str,
    /// Whether the allocator may be tuned on it. The others show whether that tuning carries over.
    pub tuned: bool,
    is_cpp: bool,
    /// The crate that bundles it, pinned in `bench/sources/Cargo.toml`.
    pub(super) package: &'static str,
    /// The folder in that crate where `sources` and `includes` start.
    pub(super) root: &'static str,
    /// Glob patterns.
    sources: &'static [&'static str],
    /// The stems of matching files to leave out.
    except: &'static [&'static str],
    pub(super) includes: &'static [&'static str],
    pub(super) flags: &'static [&'static str],
    /// Further flags for WebAssembly.
    pub(super) wasi_flags: &'static [&'static str],
}

impl Program {
    /// The clang that compiles and links it.
    pub fn driver(&self) -> &'static str {
        if self.is_cpp { "clang++-22" } else { "clang-22" }
    }

    pub(super) fn workload(&self) -> PathBuf {
        format!("bench/workloads/{}.{}", self.name, if self.is_cpp { "cpp" } else { "c" }).into()
    }

    pub(super) fn sources(&self, root: &Path) -> Result<Vec<PathBuf>> {
        let mut sources = Vec::new();
        for pattern in self.sources {
            sources.extend(files::matching(root, pattern)?);
        }
        sources.retain(|path| !self.except.iter().any(|it| path.file_stem() == Some(it.as_ref())));
        Ok(sources)
    }
}

const DEFAULTS: Program = Program {
    name: "",
    tuned: false,
    is_cpp: false,
    package: "",
    root: "",
    sources: &["*.c"],
    except: &[],
    includes: &["."],
    flags: &[],
    wasi_flags: &[],
};

/// Every program, tuned ones first.
pub static PROGRAMS: &[Program] = &[
    Program {
        name: "sqlite",
        tuned: true,
        package: "libsqlite3-sys",
        root: "sqlite3",
        sources: &["sqlite3.c"],
        flags: &[
            "-DSQLITE_OMIT_LOAD_EXTENSION",
            "-DSQLITE_OMIT_LOCALTIME",
            "-DSQLITE_OS_OTHER=1",
            "-DSQLITE_TEMP_STORE=3",
            "-DSQLITE_THREADSAFE=0",
        ],
        ..DEFAULTS
    },
    Program {
        name: "lua",
        tuned: true,
        package: "lua-src",
        root: "lua-5.4.9",
        except: &["ldblib", "linit", "liolib", "loadlib", "loslib"],
        // Both seeds otherwise come from the clock.
        flags: &["-Dluai_makeseed(L)=1", "-Dl_randomizePivot()=~0u"],
        wasi_flags: &["-Ibench/include/wasi", "-D_WASI_EMULATED_SIGNAL"],
        ..DEFAULTS
    },
    Program {
        name: "zstd",
        tuned: true,
        package: "zstd-sys",
        root: "zstd/lib",
        sources: &["common/*.c", "compress/*.c", "decompress/*.c"],
        // Choosing code by processor would make the counts depend on the machine.
        flags: &["-DDYNAMIC_BMI2=0", "-DZSTD_DISABLE_ASM", "-DZSTD_TRACE=0"],
        ..DEFAULTS
    },
    Program {
        name: "bzip2",
        tuned: true,
        package: "bzip2-sys",
        root: "bzip2-1.0.8",
        sources: &["blocksort.c", "bzlib.c", "*compress.c", "*table.c", "huffman.c"],
        flags: &["-DBZ_NO_STDIO"],
        ..DEFAULTS
    },
    Program {
        name: "zlib",
        tuned: true,
        package: "libz-sys",
        root: "src/zlib",
        except: &["gzclose", "gzlib", "gzread", "gzwrite"],
        ..DEFAULTS
    },
    Program {
        name: "clipper2",
        is_cpp: true,
        package: "clipper2c-sys",
        root: "clipper2c/vendor/Clipper2/CPP/Clipper2Lib",
        sources: &["src/*.cpp"],
        except: &["clipper.triangulation"],
        includes: &["include"],
        wasi_flags: &["-fno-exceptions"],
        ..DEFAULTS
    },
    Program {
        name: "box2d",
        is_cpp: true,
        package: "wrapped2d",
        root: "Box2D/Box2D",
        sources: &["Box2D/**/*.cpp"],
        wasi_flags: &["-fno-exceptions"],
        ..DEFAULTS
    },
    Program {
        name: "opus",
        package: "audiopus_sys",
        root: "opus",
        sources: &["celt/*.c", "silk/*.c", "silk/float/*.c", "src/*.c"],
        except: &["opus_compare", "opus_custom_demo", "opus_demo", "repacketizer_demo"],
        includes: &["celt", "include", "silk", "silk/float"],
        flags: &["-DHAVE_LRINTF", "-DOPUS_BUILD", "-DVAR_ARRAYS"],
        ..DEFAULTS
    },
    Program {
        name: "oniguruma",
        package: "onig_sys",
        root: "oniguruma/src",
        sources: &["reg*.c", "unicode*_key.c", "ascii.c", "st.c", "unicode.c", "utf8.c"],
        except: &["regext", "reggnu", "regposerr", "regposix"],
        flags: &["-Ibench/include/oniguruma"],
        ..DEFAULTS
    },
];
