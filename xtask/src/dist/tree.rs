//! Which files are installed, and where. Nothing in them names the prefix, so it can be moved.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::VERSION;
use super::c_library::{ABI, HEADER};
use crate::process::Run;
use crate::{files, workspace};

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/chordal"),
    ("fish", "share/fish/vendor_completions.d/chordal.fish"),
    ("zsh", "share/zsh/vendor-completions/_chordal"),
];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Component {
    /// `chordal`, with its manual and completions.
    Command,
    /// The plugin for LLVM.
    Plugin,
    /// The header, the libraries and the pkg-config file.
    CLibrary,
}

pub struct Tree {
    pub prefix: PathBuf,
    /// Where Cargo has put what it built.
    pub built: PathBuf,
}

impl Tree {
    /// Builds these components for release.
    pub fn release(prefix: &Path, components: &[Component]) -> Result<Self> {
        let packages = components.iter().map(|component| match component {
            Component::Command => "--package=chordal-cli",
            Component::Plugin => "--package=chordal-llvm",
            Component::CLibrary => "--package=chordal-capi",
        });
        workspace::cargo().args(["build", "--release", "--locked"]).args(packages).run()?;
        Ok(Self { prefix: prefix.into(), built: workspace::target()?.join("release") })
    }

    pub fn install(&self, component: Component) -> Result<()> {
        match component {
            Component::Command => self.command(),
            Component::Plugin => {
                self.copy_into("lib/chordal", &[self.built.join(workspace::PLUGIN)])?;
                let headers =
                    files::matching(Path::new("crates/chordal-llvm/include"), "chordal/*")?;
                self.copy_into("include/chordal", &headers)
            }
            Component::CLibrary => self.c_library(),
        }
    }

    fn command(&self) -> Result<()> {
        let chordal = self.built.join("chordal");
        self.copy_into("bin", std::slice::from_ref(&chordal))?;
        Command::new(&chordal).arg("manual").arg(self.prefix.join("share/man/man1")).run()?;
        for tool in ["cc", "c++"] {
            self.link(&format!("bin/chordal{tool}"), "chordal")?;
        }
        for (shell, path) in COMPLETIONS {
            let script = Command::new(&chordal).args(["completions", shell]).capture()?.stdout;
            files::write(&self.prefix.join(path), &script)?;
        }
        self.copy_into(
            "share/doc/chordal",
            &["README.md", "CHANGELOG.md", "LICENSE-MIT", "LICENSE-APACHE"],
        )?;
        self.copy_into("share/doc/chordal/docs", &files::matching(Path::new("docs"), "*")?)?;
        self.copy_into("share/doc/chordal/examples", &files::matching(Path::new("examples"), "*")?)
    }

    fn c_library(&self) -> Result<()> {
        let shared = format!("libchordal_c.so.{ABI}");
        self.copy_into("include", &[HEADER])?;
        self.copy_into("lib", &[self.built.join("libchordal_c.a")])?;
        self.copy(&self.built.join("libchordal_c.so"), &self.prefix.join("lib").join(&shared))?;
        self.link("lib/libchordal_c.so", &shared)?;
        self.copy_into("share/doc/chordal/examples", &["crates/chordal-capi/examples/sum.c"])?;
        let description = fs::read_to_string("crates/chordal-capi/chordal.pc.in")?;
        let path = self.prefix.join("lib/pkgconfig/chordal.pc");
        files::write(&path, &description.replace("@VERSION@", VERSION))
    }

    /// Strips the binaries, compresses the manual and adds the copyright. Returns what is linked.
    pub fn follow_debian_policy(&self) -> Result<Vec<PathBuf>> {
        let (plugin, library) =
            (format!("lib/chordal/{}", workspace::PLUGIN), format!("lib/libchordal_c.so.{ABI}"));
        let linked = ["bin/chordal", &plugin, &library].map(|path| self.prefix.join(path));
        Command::new("strip").arg("--strip-unneeded").args(&linked).run()?;
        Command::new("chmod").arg("a-x").args(&linked[1..]).run()?;
        Command::new("strip")
            .arg("--strip-debug")
            .arg(self.prefix.join("lib/libchordal_c.a"))
            .capture()?;
        Command::new("gzip")
            .arg("-9n")
            .args(files::matching(&self.prefix, "share/man/man1/*")?)
            .run()?;
        let notice = "chordal is under the MIT licence, below, or at your option under the Apache \
            License 2.0,\nwhich is in /usr/share/common-licenses/Apache-2.0.\n\n";
        let copyright = notice.to_owned() + &fs::read_to_string("LICENSE-MIT")?;
        files::write(&self.prefix.join("share/doc/chordal/copyright"), &copyright)?;
        Ok(linked.into())
    }

    fn copy_into(&self, folder: &str, sources: &[impl AsRef<Path>]) -> Result<()> {
        sources.iter().map(AsRef::as_ref).try_for_each(|source| {
            let name = source.file_name().context("a file needs a name")?;
            self.copy(source, &self.prefix.join(folder).join(name))
        })
    }

    /// A program that is running keeps its old file, which a copy in place would pull from under it.
    fn copy(&self, source: &Path, path: &Path) -> Result<()> {
        files::create(path, |draft| {
            fs::copy(source, draft)
                .map(drop)
                .with_context(|| format!("cannot copy {}", source.display()))
        })
    }

    fn link(&self, path: &str, to: &str) -> Result<()> {
        files::create(&self.prefix.join(path), |draft| Ok(symlink(to, draft)?))
    }
}
