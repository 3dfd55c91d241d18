//! Running other programs. A failure is an error that shows the command and what it said.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

/// What a successful command printed and used.
pub struct Finished {
    pub stdout: String,
    pub stderr: String,
    /// Processor time, user and system.
    pub seconds: f64,
    /// Peak resident memory. Linux reports at least this process's own peak so far.
    pub peak_bytes: u64,
}

/// Ways to run a command to its end.
pub trait Run {
    /// Runs it on our own terminal.
    fn run(&mut self) -> Result<()>;
    /// Runs it silently.
    fn capture(&mut self) -> Result<Finished>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let status = self.status().with_context(|| format!("cannot start {self:?}"))?;
        ensure!(status.success(), "{self:?} failed ({status})");
        Ok(())
    }

    fn capture(&mut self) -> Result<Finished> {
        // Files never fill up as pipes do, so nothing has to read while we wait.
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        self.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let used = self.spawn().with_context(|| format!("cannot start {self:?}"))?.wait4()?;
        let (stdout, stderr) = (text_of(stdout)?, text_of(stderr)?);
        ensure!(used.status.success(), "{self:?} failed ({})\n{stderr}", used.status);
        let seconds = (used.rusage.utime + used.rusage.stime).as_secs_f64();
        Ok(Finished { stdout, stderr, seconds, peak_bytes: used.rusage.maxrss })
    }
}

fn text_of(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
