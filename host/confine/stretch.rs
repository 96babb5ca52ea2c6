//! One stretch of a process's life: a call, its start, or the time between two calls.

use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Weak};
use std::time::Instant;

use serde_json::Value;

use super::Route;
use crate::contract::Failure;
use crate::contract::limits::{LONGEST_STRETCH, QUIET_TIME};
use crate::sandbox::Ran;
use crate::scratch::Scratch;

pub(crate) struct Stretch {
    /// Its trace has the connections too.
    pub(super) scratch: Scratch,
    /// What has ended it early: a limit, a conflict, or the host's own disk. Every use of a file then fails.
    pub(super) fault: Option<Failure>,
    pub(super) route: Arc<Route>,
    pub(super) tunnels: Tunnels,
    /// When the process first and last used a file or asked for a connection.
    used: Option<(Instant, Instant)>,
    /// When it last changed a file, other than by appending or in its logs and caches.
    pub(super) changed: Option<Instant>,
}

/// The connections of a stretch, which end with it.
#[derive(Default)]
pub(super) struct Tunnels {
    pub(super) ends: Vec<Weak<TcpStream>>,
    pub(super) count: u64,
    pub(super) bytes: u64,
}

impl Stretch {
    pub(crate) fn new(scratch: Scratch, route: Route) -> Self {
        Self { scratch, fault: None, route: route.into(), tunnels: Tunnels::default(), used: None, changed: None }
    }

    pub(crate) fn denials(&self) -> impl Iterator<Item = String> + use<> {
        self.scratch.trace().last_denials().into_iter()
    }

    /// What is left of it as a call. A fault takes the place of the result.
    pub(crate) fn into_ran(self, result: Result<Value, Failure>) -> Ran {
        Ran::of_process(self.fault.map_or(result, Err), self.scratch)
    }

    pub(super) fn note_use(&mut self) {
        let now = Instant::now();
        self.used = Some((self.used.map_or(now, |(first, _)| first), now));
    }

    /// Whether the process has changes in it, and has not paused since.
    pub(super) fn is_saving(&self) -> bool {
        self.changed.is_some_and(|last| last.elapsed() < QUIET_TIME) && self.scratch.trace().has_changes()
    }

    /// Whether the process has done something in it and then paused, or has kept busy for long with no save under way.
    pub(super) fn is_quiet_after_use(&self) -> bool {
        let is_due =
            |(first, last): (Instant, Instant)| last.elapsed() > QUIET_TIME || first.elapsed() > LONGEST_STRETCH;
        self.used.is_some_and(is_due) && !self.is_saving()
    }
}

impl Tunnels {
    pub(super) fn cut(&mut self) {
        self.ends.drain(..).filter_map(|end| end.upgrade()).for_each(|end| drop(end.shutdown(Shutdown::Both)));
    }
}
