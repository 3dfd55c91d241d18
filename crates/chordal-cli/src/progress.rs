//! A progress bar on standard error. It shows only on a terminal, once a command has taken a moment,
//! and is gone before anything else is printed.

use std::path::PathBuf;
use std::time::Duration;

use chordal::Site;
use chordal_text::ParsedFunction;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::files::Source;

const PATIENCE: Duration = Duration::from_millis(250);

/// How far a command is through its input, in bytes. Dropping it clears the bar.
pub struct Progress {
    bar: ProgressBar,
    /// Where the file in hand starts and ends.
    file: [u64; 2],
}

impl Progress {
    pub fn through(files: &[PathBuf]) -> Self {
        let bytes = files.iter().filter_map(|path| path.metadata().ok()).map(|file| file.len());
        let bar = ProgressBar::with_draw_target(Some(bytes.sum()), ProgressDrawTarget::hidden());
        let style = ProgressStyle::with_template("{bar:30} {percent:>3}% {wide_msg}");
        Self { bar: bar.with_style(style.expect("the template is valid")), file: [0, 0] }
    }

    pub fn through_one(source: &Source) -> Self {
        let mut progress = Self::through(&[]);
        progress.open(source);
        progress
    }

    pub fn open(&mut self, source: &Source) {
        self.file = [self.file[1], self.file[1] + source.text.len() as u64];
        // The length of standard input is known only now.
        self.bar.update(|state| state.set_len(self.file[1].max(state.len().unwrap_or(0))));
    }

    /// Says that work starts on a function of the file that was opened last.
    pub fn reach(&self, parsed: &ParsedFunction<'_>) {
        self.bar.set_position(self.file[0] + parsed.source.site(Site::Function).start as u64);
        self.show(parsed);
    }

    /// As `reach`, for one of so many `steps` through the file that come in no order.
    pub fn step(&self, parsed: &ParsedFunction<'_>, steps: usize) {
        self.bar.inc((self.file[1] - self.file[0]) / steps as u64);
        self.show(parsed);
    }

    fn show(&self, parsed: &ParsedFunction<'_>) {
        if self.bar.is_hidden() && self.bar.elapsed() > PATIENCE {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.set_message(parsed.function.name.escape_debug().to_string());
    }
}
