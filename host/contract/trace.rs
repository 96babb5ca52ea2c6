//! What a call did, in the order in which the host saw it.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::limits::{MAX_EVENTS_OF_A_KIND, MAX_PATH_BYTES, MAX_TOLD_DENIALS};
use super::text::{cut, one_line};
use super::words;

words! {
    #[derive(Hash)]
    pub(crate) enum EventKind {
        Read = "read",
        List = "list",
        /// A GET or HEAD request.
        Fetch = "fetch",
        Denial = "denial",
        Create = "create",
        Write = "write",
        Truncate = "truncate",
        Remove = "remove",
        Rename = "rename",
        Mkdir = "mkdir",
        Touch = "touch",
        Link = "link",
        Chmod = "chmod",
        /// A request with any other method, or a tunnel.
        Request = "request",
    }
}

/// The method of a confined server's connection. What it sends through one cannot be seen.
pub(crate) const TUNNEL: &str = "CONNECT";

/// Stands for the method in the record of a call that was sent to a server with no sandbox.
pub(crate) const SERVER_CALL: &str = "CALL";

impl EventKind {
    pub(crate) fn is_effect(self) -> bool {
        !matches!(self, Self::Read | Self::List | Self::Fetch | Self::Denial)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Event {
    pub(crate) kind: EventKind,
    /// The guest's path, or a URL.
    pub(crate) path: String,
    /// A read file's version, a rename's destination, a request's method, or a denial's reason.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) detail: String,
}

/// An attempt by a call to change something outside its instance.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Effect {
    /// What was attempted: `create`, `write`, `truncate`, `remove`, `rename`, `mkdir`, `touch`, `link`, `chmod` or
    /// `request`.
    pub kind: String,
    /// The path as the tool saw it, or a request's URL.
    pub path: String,
}

/// How many events there were of each sort, those past the cap included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub(crate) reads: u64,
    pub(crate) effects: u64,
    pub(crate) denials: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Trace {
    /// An event that repeats is here once.
    pub(crate) events: Vec<Event>,
    pub(crate) totals: Totals,
    /// The mounts in which the call looked up a path, as a `stat` does. That is no event, so it is no evidence and
    /// causes no conflict. None in a record of the first release, which did not note it.
    #[serde(default)]
    pub(crate) looked_in: Option<BTreeSet<String>>,
    #[serde(skip)]
    seen: HashSet<Event>,
}

impl Default for Trace {
    fn default() -> Self {
        Self { events: Vec::new(), totals: Totals::default(), looked_in: Some(BTreeSet::new()), seen: HashSet::new() }
    }
}

impl Trace {
    /// Notes that a path was looked up in a mount. Only the first time allocates.
    pub(crate) fn note_lookup(&mut self, mount: &str) {
        if let Some(mounts) = self.looked_in.as_mut().filter(|mounts| !mounts.contains(mount)) {
            mounts.insert(mount.to_owned());
        }
    }

    /// Notes an event. Each sort has a cap of its own, so that a flood of one cannot push out another.
    pub(crate) fn note(&mut self, kind: EventKind, path: &str, detail: &str) {
        let event = Event { kind, path: cut(path, MAX_PATH_BYTES).into(), detail: cut(detail, MAX_PATH_BYTES).into() };
        if self.seen.contains(&event) {
            return;
        }
        let total = match kind {
            EventKind::Denial => &mut self.totals.denials,
            kind if kind.is_effect() => &mut self.totals.effects,
            _ => &mut self.totals.reads,
        };
        *total += 1;
        if *total <= MAX_EVENTS_OF_A_KIND {
            self.seen.insert(event.clone());
            self.events.push(event);
        }
    }

    pub(crate) fn effects(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(|event| event.kind.is_effect())
    }

    /// Whether the call may have sent this request: the trace shows it, or has dropped events past its cap.
    pub(crate) fn may_have_sent(&self, method: &str, url: &str) -> bool {
        let Totals { reads, effects, denials } = self.totals;
        let is_it = |event: &Event| event.detail == method && (event.path == url || url.len() > MAX_PATH_BYTES);
        reads + effects + denials > self.events.len() as u64 || self.events.iter().any(is_it)
    }

    /// Whether the call had any effect but a tunnel, which is no proof of a change.
    pub(crate) fn has_changes(&self) -> bool {
        let tunnels = self.effects().filter(|event| event.kind == EventKind::Request && event.detail == TUNNEL);
        self.totals.effects > tunnels.count() as u64
    }

    /// Whether the call sent something that cannot be taken back.
    pub(crate) fn has_sent_unsafe(&self) -> bool {
        self.events.iter().any(|event| event.kind == EventKind::Request)
    }

    pub(crate) fn denials(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(|event| event.kind == EventKind::Denial)
    }

    /// A sentence on each of the last few denials, which are the likeliest to have ended the call.
    pub(crate) fn last_denials(&self) -> Vec<String> {
        let denials: Vec<_> = self.denials().collect();
        let told = denials[denials.len().saturating_sub(MAX_TOLD_DENIALS)..].iter();
        told.map(|denial| format!("toolpen denied {}: {}.", one_line(&denial.path), denial.detail)).collect()
    }

    pub(crate) fn reads(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(|event| !event.kind.is_effect() && event.kind != EventKind::Denial)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_reads_and_denials_does_not_hide_an_effect() {
        let mut trace = Trace::default();
        for n in 0..3 * MAX_EVENTS_OF_A_KIND {
            trace.note(EventKind::Read, &n.to_string(), "");
            trace.note(EventKind::Denial, &n.to_string(), "");
        }
        trace.note(EventKind::Write, "/workspace/a", "");
        trace.note(EventKind::Write, "/workspace/a", "");
        assert_eq!(trace.effects().count(), 1);
        assert_eq!(trace.reads().count() as u64, MAX_EVENTS_OF_A_KIND);
        assert_eq!(trace.totals, Totals { reads: 3000, effects: 1, denials: 3000 });
    }
}
