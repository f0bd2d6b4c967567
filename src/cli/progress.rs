//! The progress bar, which appears only if stderr is a terminal.

use std::io;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::console;
use crate::model::text::count;
use crate::model::units::span;
use crate::sweep::Sweeper;

const TICK: Duration = Duration::from_millis(120);

/// Takes itself off the terminal when dropped.
pub struct ScanBar(ProgressBar);

impl ScanBar {
    /// Follows a sweeper's scans, if `wanted` and there is a terminal to draw on.
    pub fn follow(sweeper: &mut Sweeper, wanted: bool) -> Self {
        if !wanted || !console::is_capable(&io::stderr()) {
            return Self(ProgressBar::hidden());
        }
        let style = ProgressStyle::with_template("{spinner} {bar:24} {wide_msg}");
        let bar = ProgressBar::new(1)
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_message("discovering")
            .with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(TICK);
        let moved = bar.clone();
        sweeper.on_progress(move |progress| {
            let (nodes, ports) = (count(progress.nodes, "node"), count(progress.ports, "port"));
            moved.set_length(progress.ports as u64);
            moved.set_position(progress.ports_read as u64);
            moved.set_message(format!("{nodes}, {ports}"));
        });
        Self(bar)
    }

    pub fn show_pause(&self, length: Duration) {
        self.0.set_message(format!("waiting {} for the second reading", span(length)));
    }
}

impl Drop for ScanBar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
