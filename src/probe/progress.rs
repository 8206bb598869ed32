//! One line of progress on standard error, if that is a terminal.

use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::text::printable;

pub struct Progress(ProgressBar);

impl Progress {
    pub fn new() -> Self {
        let style =
            ProgressStyle::with_template("{spinner} {msg:<22} [{bar:30}] {pos}/{len}, {eta} left");
        let style = style
            .map_or_else(|_| ProgressStyle::default_bar(), |style| style.progress_chars("=> "));
        Self(
            ProgressBar::new(0)
                .with_style(style.tick_chars(r"-\|/ "))
                .with_finish(ProgressFinish::AndClear),
        )
    }

    pub fn begin(&self, activity: &'static str, steps: usize) {
        self.0.update(|state| {
            state.set_pos(0);
            state.set_len(steps as u64);
        });
        self.0.reset_eta();
        self.0.set_message(activity);
    }

    pub fn advance(&self, steps: usize) {
        self.0.inc(steps as u64);
    }

    /// Shown at once, on a terminal or not.
    pub fn announce(&self, line: &str) {
        self.0.suspend(|| writeln!(io::stderr(), "{}", printable(line)).ok());
    }

    pub fn finish(&self) {
        self.0.finish_and_clear();
    }

    /// Shows that the run is alive while nothing finishes.
    pub fn tick(&self) {
        self.0.tick();
    }
}
