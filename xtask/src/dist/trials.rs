//! Builds `xtask/trial` with an unpacked package, in each way that `docs/install.md` describes.
//!
//! A build passes if its program runs, and if the plugin has dumped a `main`: stock LLVM would build
//! the program just as well.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::c_library;
use crate::process::Run;
use crate::{files, packages, workspace};

/// Shell commands that leave `./trial`. They see `$SRC`, `$PLUGIN`, and in `$DUMP` the plugin's option.
const BUILDS: [(&str, &str); 11] = [
    ("CMake", "CC='chordal cc' CXX='chordal c++' cmake $SRC && make"),
    (
        "CMake with link-time optimisation",
        "CC=chordalcc CXX=chordalc++ cmake $SRC -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON && make",
    ),
    (
        "CMake under ccache",
        "CC=chordalcc CXX=chordalc++ cmake $SRC -DCMAKE_{C,CXX}_COMPILER_LAUNCHER=ccache && make",
    ),
    ("configure", "$SRC/configure CC='chordal cc' CXX='chordal c++' && make"),
    (
        "configure under ccache",
        "$SRC/configure CC='ccache chordalcc' CXX='ccache chordalc++' && make",
    ),
    (
        "configure with ccache beneath",
        "export PATH=/usr/lib/ccache:$PATH && $SRC/configure CC='chordal cc' CXX='chordal c++' && make",
    ),
    (
        "plain clang",
        "clang++-22 -O2 -fplugin=$PLUGIN -mllvm $DUMP -xc $SRC/main.c -xc++ $SRC/twice.cpp -o trial",
    ),
    (
        "plain llc",
        "clang-22 -O2 -c -emit-llvm $SRC/main.c && llc-22 -load=$PLUGIN $DUMP -relocation-model=pic main.bc \
         && clang++-22 main.s $SRC/twice.cpp -o trial",
    ),
    (
        "plain lld",
        "clang++-22 -O2 -flto=thin -fuse-ld=lld -Wl,--load-pass-plugin=$PLUGIN,-mllvm,-load=$PLUGIN,-mllvm,$DUMP \
         -xc $SRC/main.c -xc++ $SRC/twice.cpp -o trial",
    ),
    (
        "stable rustc",
        "rustc -O -Clinker-plugin-lto -Clinker=clang-22 -Clink-arg=-fuse-ld=lld \
         -Clink-arg=-Wl,--load-pass-plugin=$PLUGIN,-mllvm,-load=$PLUGIN,-mllvm,$DUMP $SRC/main.rs -o trial",
    ),
    (
        "nightly rustc",
        "RUSTC_BOOTSTRAP=1 rustc -O -Zllvm-plugins=$PLUGIN -Cllvm-args=-debug-pass=Structure $SRC/main.rs -o trial \
         2>&1 | grep 'chordal register allocator'",
    ),
];

pub fn run(package: &Path) -> Result<()> {
    packages::install(&[packages::TRIAL])?;
    let scratch = tempfile::tempdir()?;
    let (prefix, source) = (scratch.path().join("root/usr"), scratch.path().join("source"));
    Command::new("dpkg-deb")
        .arg("--extract")
        .arg(package)
        .arg(scratch.path().join("root"))
        .run()?;
    Command::new("cp").args(["-r", "xtask/trial"]).arg(&source).run()?;
    Command::new("autoconf").current_dir(&source).run()?;
    for (number, (name, script)) in BUILDS.into_iter().enumerate() {
        let trial = Trial {
            folder: scratch.path().join(number.to_string()),
            prefix: &prefix,
            source: &source,
        };
        trial.run(script).with_context(|| format!("the trial of {name} has failed"))?;
        println!("{name}: ok");
    }
    c_library::try_installed(&prefix)?;
    println!("the C library: ok");
    Ok(())
}

struct Trial<'a> {
    folder: PathBuf,
    prefix: &'a Path,
    source: &'a Path,
}

impl Trial<'_> {
    fn run(&self, script: &str) -> Result<()> {
        fs::create_dir(&self.folder)?;
        self.shell(script)?;
        // rustc reads LLVM's options before it loads the plugin, so there the list of passes is the proof.
        if !script.contains("-Zllvm-plugins") {
            let dumps =
                files::matching(&self.folder, "dumps/*.ra")?.into_iter().map(fs::read_to_string);
            let dumps = dumps.collect::<Result<String, _>>()?;
            ensure!(dumps.contains("\nfunction main"), "chordal has not allocated `main`");
        }
        if script.contains("ccache") {
            let rebuild = "ccache --zero-stats && find . -name '*.o' -delete";
            self.shell(&format!("{script} && {rebuild} && make"))?;
            let counts = self.shell("ccache --print-stats")?;
            ensure!(counts.contains("direct_cache_hit\t2\n"), "the cache was missed:\n{counts}");
        }
        ensure!(self.shell("./trial")? == "42\n", "the program is wrong");
        Ok(())
    }

    fn shell(&self, script: &str) -> Result<String> {
        let dump = format!("-chordal-dump={}", self.folder.join("dumps").display());
        let mut bash = Command::new("bash");
        bash.args(["-c", script]).current_dir(&self.folder).env_remove("CHORDAL_PLUGIN");
        bash.env("PATH", format!("{}:{}", self.prefix.join("bin").display(), env::var("PATH")?));
        bash.env("PLUGIN", self.prefix.join("lib/chordal").join(workspace::PLUGIN));
        bash.envs(["CFLAGS", "CXXFLAGS"].map(|name| (name, format!("-O2 -mllvm {dump}"))));
        bash.env("SRC", self.source).env("DUMP", dump).env("CCACHE_DIR", self.folder.join("cache"));
        Ok(bash.capture()?.stdout)
    }
}
