//! Telling a loop from work, by one client's latest calls. This file only judges, and [`super::budget`] stores.
//!
//! A call is a *repeat* if it has the tool and arguments of one of the client's last few different calls. Any other call
//! ends the streak of repeats. So a cycle of a few calls is one long streak, and reading a file after each new edit of
//! it is many streaks of one.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::contract::limits::MAX_CYCLE_CALLS;
use crate::contract::{Digest, Time, json};

/// The start of a digest. It only tells a few calls of one client apart.
pub(in crate::ledger) type Fingerprint = i64;

/// The order of the arguments' keys makes no difference.
pub(in crate::ledger) fn of_call(tool: &str, arguments: &Value) -> Fingerprint {
    let arguments = json::canonical(arguments).unwrap_or_else(|_| arguments.to_string().into_bytes());
    shorten(Digest::of([tool.as_bytes(), b"\0", &arguments].concat()))
}

fn shorten(digest: Digest) -> Fingerprint {
    digest.as_bytes().iter().take(8).fold(0, |short, byte| short << 8 | i64::from(*byte))
}

/// One client's latest different calls, and its streak of repeats.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(in crate::ledger) struct Recent {
    /// The latest is last.
    calls: Vec<Seen>,
    streak: Option<Streak>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Seen {
    call: Fingerprint,
    /// The versions of the files that it last read, if it is a read-only tool's.
    read: Option<Fingerprint>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Streak {
    /// The time of its first repeat, in milliseconds since 1970.
    since: i64,
    repeats: u64,
    /// How many different calls go round. They are the latest so many.
    length: usize,
    /// Whether a mutating tool's call is among them.
    mutates: bool,
}

/// A call would be one repeat too many.
#[derive(Debug, PartialEq)]
pub(super) struct Loop {
    pub(super) since: Time,
    /// How many different calls go round, this one included.
    pub(super) length: usize,
}

impl Recent {
    /// The loop that a call would go on with, if the client has made all the repeats that are `allowed`.
    pub(super) fn looping(&self, call: Fingerprint, allowed: u64) -> Option<Loop> {
        let Streak { since, length, .. } = self.streak.filter(|streak| streak.repeats >= allowed)?;
        (self.calls.len() - self.place(call)? <= length).then_some(Loop { since: Time(since), length })
    }

    /// Notes a call that was admitted.
    pub(super) fn add(&mut self, call: Fingerprint, mutates: bool, at: Time) {
        let seen = match self.place(call) {
            Some(place) => {
                let streak = self.streak.get_or_insert(Streak { since: at.0, repeats: 0, length: 0, mutates });
                streak.repeats += 1;
                streak.length = streak.length.max(self.calls.len() - place);
                streak.mutates |= mutates;
                self.calls.remove(place)
            }
            None => {
                self.streak = None;
                Seen { call, read: None }
            }
        };
        self.calls.push(seen);
        self.calls.drain(..self.calls.len().saturating_sub(MAX_CYCLE_CALLS));
    }

    /// Notes what a call read. If its files have changed since it was last made, someone is editing them by other
    /// means, and the streak ends. A streak that mutates goes on, since it may have changed them itself.
    pub(super) fn note_read(&mut self, call: Fingerprint, reads: Digest) {
        let Some(place) = self.place(call) else { return };
        let read = shorten(reads);
        if self.calls[place].read.replace(read).is_some_and(|before| before != read) {
            self.streak.take_if(|streak| !streak.mutates);
        }
    }

    /// Ends the streak if the time of its first repeat `is_past`.
    pub(super) fn expire(&mut self, is_past: impl FnOnce(Time) -> bool) {
        self.streak.take_if(|streak| is_past(Time(streak.since)));
    }

    fn place(&self, call: Fingerprint) -> Option<usize> {
        self.calls.iter().position(|seen| seen.call == call)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A call, and the version of the files that it reads. One that reads none is a mutating tool's.
    type Step = (Fingerprint, Option<i64>);

    /// How many of the steps run before one is refused, where five repeats are allowed, and the length of that loop.
    fn refused(steps: impl IntoIterator<Item = Step>) -> Option<(usize, usize)> {
        let mut recent = Recent::default();
        for (ran, (call, version)) in steps.into_iter().enumerate() {
            if let Some(found) = recent.looping(call, 5) {
                return Some((ran, found.length));
            }
            recent.add(call, version.is_none(), Time(0));
            version.inspect(|version| recent.note_read(call, Digest::of(version.to_string())));
            assert!(recent.calls.len() <= MAX_CYCLE_CALLS);
        }
        None
    }

    #[test]
    fn one_call_or_a_short_cycle_is_a_loop() {
        for length in 1..=MAX_CYCLE_CALLS {
            assert_eq!(refused((0..99).map(|n| (n % length as i64, Some(0)))), Some((length + 5, length)));
        }
        assert_eq!(refused((0..99).map(|n| (n % (MAX_CYCLE_CALLS as i64 + 1), Some(0)))), None);
    }

    #[test]
    fn an_earlier_call_that_is_no_part_of_the_loop_may_run() {
        assert_eq!(refused([2, 1, 1, 1, 1, 1, 1, 2, 1].map(|call| (call, Some(0)))), Some((8, 2)));
    }

    #[test]
    fn the_same_calls_between_new_edits_are_no_loop() {
        assert_eq!(refused((10..99).flat_map(|edit| [(edit, None), (1, Some(0)), (2, Some(0)), (3, None)])), None);
    }

    #[test]
    fn reading_again_while_another_program_edits_one_of_the_files_is_no_loop() {
        assert_eq!(refused((0..99).flat_map(|version| [(1, Some(version)), (2, Some(0))])), None);
    }

    #[test]
    fn an_edit_and_its_reverse_are_a_loop_though_each_read_finds_a_change() {
        assert!(refused((0..99).flat_map(|version| [(10 + version % 2, None), (1, Some(version))])).is_some());
    }

    #[test]
    fn a_call_is_known_by_its_tool_and_its_arguments_in_any_order() {
        let call = of_call("files_read", &json!({"a": 1, "b": 2}));
        assert_eq!(call, of_call("files_read", &json!({"b": 2, "a": 1})));
        assert_ne!(call, of_call("files_list", &json!({"a": 1, "b": 2})));
        assert_ne!(call, of_call("files_read", &json!({"a": 1, "b": 3})));
    }
}
