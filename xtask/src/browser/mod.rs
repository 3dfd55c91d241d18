//! Uses the page of `chordal explain` in a browser, as a reader would.

mod driver;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::corpus::{Build, Corpus, PROGRAMS};
use crate::process::Run;
use crate::{packages, workspace};
use driver::Browser;

/// The note of the line that is selected.
const NOTE: &str = "[tabindex]:focus-within > aside";

#[derive(clap::Args)]
pub struct Browse {
    /// Also time the pages of SQLite and of its largest function.
    #[arg(long)]
    sqlite: bool,
    #[command(flatten)]
    corpus: Corpus,
}

struct Visit {
    browser: Browser,
    chordal: PathBuf,
    /// Gets the pages and their screenshots.
    folder: PathBuf,
}

impl Browse {
    pub fn run(&self) -> Result<()> {
        packages::install(&[packages::BROWSER])?;
        workspace::cargo().args(["build", "--release", "--package", "chordal-cli"]).run()?;
        let target = workspace::target()?;
        let (chordal, folder) = (target.join("release/chordal"), target.join("browser"));
        std::fs::create_dir_all(&folder)?;
        let visit = Visit { browser: Browser::start()?, chordal, folder };
        visit.example()?;
        visit.hostile_names()?;
        if self.sqlite {
            visit.sqlite(&self.corpus)?;
        }
        println!("the pages work; they are in {}, with screenshots", visit.folder.display());
        Ok(())
    }
}

impl Visit {
    fn explain(&self, input: &Path, options: &[&str], name: &str) -> Result<PathBuf> {
        let page = self.folder.join(name).with_extension("html");
        Command::new(&self.chordal)
            .arg("explain")
            .arg(input)
            .args(options)
            .arg("-o")
            .arg(&page)
            .run()?;
        Ok(page)
    }

    /// Checks that the columns of the open function line up.
    fn check_rows(&self) -> Result<()> {
        let [code, lanes] =
            [".code", ".lanes"].map(|it| self.browser.height(&format!("[open] .rows > {it}")));
        ensure!(code? == lanes?, "the code and its drawing differ in height");
        Ok(())
    }

    fn example(&self) -> Result<()> {
        let (browser, page) =
            (&self.browser, self.explain("examples/typo.ra".as_ref(), &[], "typo")?);
        browser.open(&page)?;
        self.check_rows()?;
        ensure!(browser.text("aside")?.is_empty(), "a note shows before its line is selected");
        browser.click(".code .move")?;
        let first = browser.text(NOTE)?;
        ensure!(first.contains("move %") && first.contains("Cost "), "a move's note is: {first}");
        browser.press_tab()?;
        browser.press_tab()?;
        ensure!(browser.text(NOTE)? != first, "Tab does not go on");

        browser.click(".graph a:last-child")?;
        browser.first("h4:target")?;
        browser.click(".costliest .reload")?;
        let note = browser.text(NOTE)?;
        ensure!(note.contains("lives across the call"), "the reload's reason is missing: {note}");
        ensure!(
            note.contains("typo.c:") && note.contains("printf("),
            "its source is missing: {note}"
        );
        ensure!(
            browser.height("[tabindex]:focus-within > svg use")? > 0.0,
            "its path is not drawn"
        );
        browser.screenshot(&page.with_extension("png"))?;
        browser.click(&format!("{NOTE} a"))?;
        ensure!(browser.text(":target")?.contains("CALL"), "the link does not lead to the call");
        Ok(())
    }

    fn hostile_names(&self) -> Result<()> {
        let input = Path::new("crates/chordal-cli/tests/explain/hostile.ra");
        let (browser, page) = (&self.browser, self.explain(input, &[], "hostile")?);
        browser.open(&page)?;
        ensure!(browser.all("script, img, b")?.is_empty(), "a name has become an element");
        ensure!(browser.text("[open] h2")? == "<script>alert(1)</script>", "a name has changed");
        self.check_rows()?;
        browser.click(".code .spill")?;
        browser.screenshot(&page.with_extension("png"))?;
        browser.click("details:last-of-type > summary")?;
        ensure!(browser.all("[open]")?.len() == 1, "two functions are open");
        ensure!(browser.text("[open] h2")? == "cheap", "the cheapest function is not the last");
        Ok(())
    }

    fn sqlite(&self, corpus: &Corpus) -> Result<()> {
        let program = PROGRAMS.iter().filter(|program| program.name == "sqlite");
        let module = corpus.modules(&program.collect::<Vec<_>>(), Build::O2)?.remove(0);
        workspace::build_plugin()?;
        let dumps = tempfile::tempdir()?;
        let dump = format!("-chordal-dump={}", dumps.path().display());
        Command::new(&self.chordal)
            .args(["llc", "-O2", "-filetype=null", &dump])
            .arg(module)
            .run()?;
        let input = crate::files::matching(dumps.path(), "*.ra")?.remove(0);
        for (name, options) in
            [("sqlite3VdbeExec", &["--function", "sqlite3VdbeExec"][..]), ("sqlite", &[])]
        {
            let (browser, mut clock) = (&self.browser, Instant::now());
            let mut lap = || std::mem::replace(&mut clock, Instant::now()).elapsed().as_secs_f64();
            let page = self.explain(&input, options, name)?;
            let written = lap();
            browser.open(&page)?;
            self.check_rows()?;
            let loaded = lap();
            browser.click("[open] .costliest a")?;
            ensure!(browser.height(NOTE)? > 0.0, "no note shows");
            let selected = lap();
            browser.screenshot(&page.with_extension("png"))?;
            let size = page.metadata()?.len() as f64 / 1e6;
            println!(
                "{name}: {size:.1} MB, written in {written:.2} s, loaded in {loaded:.2} s, a line selected in {selected:.2} s"
            );
        }
        Ok(())
    }
}
