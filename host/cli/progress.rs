//! Showing that long work goes on. All of it goes to stderr, and quick work shows nothing.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::contract::text;

const QUIET_FOR: Duration = Duration::from_millis(500);
const FRAME: Duration = Duration::from_millis(100);

/// How far the work has come, for work that knows.
pub(super) struct Progress(ProgressBar);

impl Progress {
    /// Turns the spinner into a bar, once the total is known.
    pub(super) fn bytes(&self, done: u64, total: Option<u64>) {
        if done == 0 || self.0.length() != total {
            let sized = "{msg} [{bar:30}] {bytes} of {total_bytes}";
            self.0.set_style(style(if total.is_some() { sized } else { "{spinner} {msg} {bytes}" }));
            total.map_or_else(|| self.0.unset_length(), |total| self.0.set_length(total));
        }
        self.0.set_position(done);
    }

    /// Names the step that the work has come to. A log gets a line for each.
    pub(super) fn doing(&self, step: &str) {
        let step = text::one_line(step).into_owned();
        if !io::stderr().is_terminal() {
            let _ = writeln!(io::stderr(), "{step}…");
        }
        self.0.set_message(step);
    }

    pub(super) fn steps(&self, done: u64, total: u64) {
        self.0.set_style(style("{msg} [{bar:30}] {human_pos} of {human_len}"));
        self.0.set_length(total);
        self.0.set_position(done);
    }
}

/// Runs the work under a label such as "Compiling notes". A terminal gets a spinner or a bar, and a log gets one line.
pub(super) fn during<T>(label: &str, work: impl FnOnce(&Progress) -> T) -> T {
    let label = text::one_line(label).into_owned();
    let bar = ProgressBar::hidden().with_style(style("{spinner} {msg} ({elapsed})")).with_message(label.clone());
    let progress = Progress(bar.clone());
    let (working, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let goes_on_after = |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            if !goes_on_after(QUIET_FOR) {
                return;
            }
            if !io::stderr().is_terminal() {
                let _ = writeln!(io::stderr(), "{label}…");
                return;
            }
            bar.set_draw_target(ProgressDrawTarget::stderr());
            while goes_on_after(FRAME) {
                bar.tick();
            }
            bar.finish_and_clear();
        });
        let _working = working;
        work(&progress)
    })
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner()).progress_chars("=> ")
}
