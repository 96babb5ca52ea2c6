//! What stands in the way of an approval or an undo, by file and by call.

use std::fmt;

use serde::Serialize;

use crate::contract::limits::MAX_TOLD_RUN_OBSTACLES;
use crate::contract::text;
use crate::scratch::layer::Clash;

/// How many of the calls that changed one file are named in a sentence.
const NAMED_CALLS: usize = 3;

#[derive(Clone, Serialize)]
pub(crate) struct Obstacle {
    /// As the diff names it.
    pub(crate) path: String,
    /// In words that follow the path.
    pub(crate) problem: &'static str,
    /// The calls in question that changed it.
    pub(crate) calls: Vec<String>,
    /// The other calls that have changed it since.
    pub(crate) later_calls: Vec<String>,
    /// Whether a merge keeps both sides' changes.
    pub(crate) can_merge: bool,
    /// Whether the other change was made between two of the calls, and not after them.
    #[serde(skip)]
    pub(super) is_between_calls: bool,
}

impl Obstacle {
    pub(super) fn new(path: String, Clash { problem, calls, is_merged, .. }: &Clash) -> Self {
        Self {
            path,
            problem,
            calls: calls.clone(),
            later_calls: Vec::new(),
            can_merge: *is_merged,
            is_between_calls: false,
        }
    }

    /// One line for each, up to a limit.
    pub(super) fn list<'a>(obstacles: impl Iterator<Item = &'a Self>) -> String {
        let mut obstacles = obstacles.map(|obstacle| format!("\n  {obstacle}"));
        let listed: String = obstacles.by_ref().take(MAX_TOLD_RUN_OBSTACLES).collect();
        match obstacles.count() {
            0 => listed,
            more => format!("{listed}\n  and {more} more, which --json lists"),
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", text::one_line(&self.path), self.problem)?;
        if !self.later_calls.is_empty() {
            write!(f, ", by {}", calls(&self.later_calls))?;
        }
        if self.calls.is_empty() { Ok(()) } else { write!(f, " ({})", calls(&self.calls)) }
    }
}

/// The latest few of some calls.
fn calls(ids: &[String]) -> String {
    let (earlier, named) = ids.split_at(ids.len().saturating_sub(NAMED_CALLS));
    let earlier = if earlier.is_empty() { String::new() } else { format!(" and {} earlier", earlier.len()) };
    format!("call{} {}{earlier}", if ids.len() == 1 { "" } else { "s" }, named.join(", "))
}
