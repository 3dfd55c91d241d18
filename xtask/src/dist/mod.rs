//! Installing into a prefix, and making the Debian package of the same files.

mod c_library;
mod tree;
mod trials;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use clap::builder::{PathBufValueParser, TypedValueParser};

use crate::process::Run;
use crate::{files, packages, workspace};
pub use c_library::{test as test_c_library, write_header};
use tree::{Component, Tree};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const DESCRIPTION: &str = "fast register allocator for code in SSA form
 It has a command that allocates, checks and explains functions and runs
 clang with it, a plugin for LLVM 22, and a library for C.";

#[derive(clap::Args)]
pub struct Install {
    /// The folder that gets bin, include, lib and share.
    #[arg(value_parser = PathBufValueParser::new().try_map(std::path::absolute))]
    prefix: PathBuf,
    /// Install only these. Only the plugin needs LLVM.
    #[arg(long, value_enum, value_delimiter = ',', default_values = ["command", "plugin", "c-library"])]
    only: Vec<Component>,
}

impl Install {
    pub fn run(&self) -> Result<()> {
        let tree = Tree::release(&self.prefix, &self.only)?;
        self.only.iter().try_for_each(|&component| tree.install(component))
    }
}

#[derive(clap::Args)]
pub struct Dist {
    /// Who answers for the package, as `Name <address>`.
    #[arg(long, default_value = "The chordal project")]
    maintainer: String,
    /// Then unpack it elsewhere, and build a project with it in every documented way.
    #[arg(long = "try")]
    trial: bool,
}

impl Dist {
    pub fn run(&self) -> Result<()> {
        packages::install(&[packages::LLVM, packages::DIST])?;
        let scratch = tempfile::tempdir()?;
        // dpkg-shlibdeps works only where a source package would have these.
        let root = scratch.path().join("debian/chordal");
        files::write(&scratch.path().join("debian/control"), "")?;
        let all = [Component::Command, Component::Plugin, Component::CLibrary];
        let tree = Tree::release(&root.join("usr"), &all)?;
        all.into_iter().try_for_each(|component| tree.install(component))?;
        let binaries = tree.follow_debian_policy()?;

        let architecture = Command::new("dpkg").arg("--print-architecture").capture()?.stdout;
        let architecture = architecture.trim();
        let control = root.join("DEBIAN");
        files::write(&control.join("triggers"), "activate-noawait ldconfig\n")?;
        files::write(
            &control.join("shlibs"),
            &format!("libchordal_c {} chordal\n", c_library::ABI),
        )?;
        let mut shlibdeps = Command::new("dpkg-shlibdeps");
        let needs = shlibdeps.arg("-O").args(binaries).current_dir(&scratch).capture()?.stdout;
        let needs =
            needs.trim().strip_prefix("shlibs:Depends=").context("dpkg-shlibdeps is silent")?;
        let size = Command::new("du")
            .args(["-sk", "--apparent-size", "usr"])
            .current_dir(&root)
            .capture()?;
        let fields = [
            ("Package", "chordal"),
            ("Version", VERSION),
            ("Architecture", architecture),
            ("Maintainer", &self.maintainer),
            ("Installed-Size", size.stdout.split('\t').next().unwrap_or("0")),
            ("Depends", needs),
            ("Recommends", "clang-22, lld-22, llvm-22"),
            ("Section", "devel"),
            ("Priority", "optional"),
            ("Description", DESCRIPTION),
        ];
        let text: String = fields.iter().map(|(key, value)| format!("{key}: {value}\n")).collect();
        fs::write(control.join("control"), text)?;
        Command::new("chmod").args(["-R", "u+rwX,go=rX"]).arg(&root).run()?;

        let package =
            workspace::target()?.join(format!("dist/chordal_{VERSION}_{architecture}.deb"));
        files::create(&package, |draft| {
            let mut build = Command::new("dpkg-deb");
            build.args(["--root-owner-group", "--build"]).arg(&root).arg(draft).capture().map(drop)
        })?;
        println!("{}", package.display());
        if self.trial { trials::run(&package) } else { Ok(()) }
    }
}
