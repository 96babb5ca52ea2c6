//! What a tool says while it runs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::limits::{MAX_NOTICE_BYTES, MAX_PROGRESS_BURST};
use super::{Class, text, words};

words! {
    pub(crate) enum Level {
        Debug = "debug",
        Info = "info",
        Warning = "warning",
        Error = "error",
    }
}

#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only that feature reads it all"))]
pub(crate) enum Notice {
    Progress { done: f64, total: Option<f64>, message: Option<String> },
    Log { level: Level, message: String },
}

/// Receives a call's notices. It runs on the guest's thread, so it must not block.
pub(crate) type Listener = Arc<dyn Fn(Notice) + Send + Sync>;

/// After the first burst, at most one progress report is passed on in this time.
const PACE: Duration = Duration::from_millis(100);

/// Passes on a tool's notices, paced and cut to size. There is one for a whole call:
/// progress must not go back when a conflict makes the guest run again.
pub(crate) struct Reporter {
    listener: Listener,
    pub(crate) class: Class,
    last: Mutex<Option<LastReport>>,
}

#[derive(Clone, Copy)]
struct LastReport {
    done: f64,
    at: Instant,
    count: usize,
    was_complete: bool,
}

impl Reporter {
    pub(crate) fn new(listener: Listener, class: Class) -> Self {
        Self { listener, class, last: Mutex::default() }
    }

    pub(crate) fn log(&self, level: Level, message: &str) {
        (self.listener)(Notice::Log { level, message: text::cut(message, MAX_NOTICE_BYTES).into_owned() });
    }

    pub(crate) fn progress(&self, done: f64, total: Option<f64>, message: Option<&str>) {
        let (mut last, total) = (self.last.lock(), total.filter(|total| total.is_finite()));
        let is_complete = total.is_some_and(|total| done >= total);
        let is_due = |last: LastReport| {
            let is_spaced = last.count < MAX_PROGRESS_BURST || last.at.elapsed() >= PACE;
            done > last.done && (is_spaced || (is_complete && !last.was_complete))
        };
        if done.is_finite() && last.is_none_or(is_due) {
            let (count, was_complete) = last.map_or((0, false), |last| (last.count, last.was_complete));
            *last = Some(LastReport {
                done,
                at: Instant::now(),
                count: count + 1,
                was_complete: was_complete || is_complete,
            });
            let message = message.map(|message| text::cut(message, MAX_NOTICE_BYTES).into_owned());
            (self.listener)(Notice::Progress { done, total, message });
        }
    }
}
