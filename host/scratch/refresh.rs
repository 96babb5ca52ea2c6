//! What honest native programs write as they read. Such a write succeeds, is no effect, and never lands.
//!
//! This file is the whole list, and `docs/confinement.md` repeats it.

use super::sqlite::SideFile;
use super::tree::{Kind, NodeId};
use super::{Handle, Scratch, Writes};
use crate::contract::{EventKind, STATE_MOUNT};

impl Scratch {
    /// Whether doing this to a node only refreshes it. For a rename, `detail` is the new path.
    pub(super) fn is_refresh(&mut self, kind: EventKind, node: NodeId, detail: &str) -> bool {
        let Some(spot) = self.tree[node].spot.clone().filter(|_| self.is_native) else { return false };
        let (writes, is_new) = (self.tree.writes(node), self.tree[node].origin.is_none());
        let lands_nothing = writes != Writes::Allowed;
        match (self.side_file(&spot).filter(|_| self.tree.kind(node) == Kind::File), kind) {
            (Some(_), EventKind::Rename) => false,
            (Some(_), EventKind::Remove) => is_new || lands_nothing,
            (Some(SideFile::Index), _) => true,
            (Some(SideFile::Log), EventKind::Write) => false,
            (Some(SideFile::Log), _) => (is_new && self.tree.stat(node).size == 0) || lands_nothing,
            (None, _) if writes != Writes::Observed => false,
            (None, EventKind::Write | EventKind::Truncate) if self.has_real_log(&spot) => true,
            (None, EventKind::Mkdir) => in_home(&self.tree.guest_path(node)).is_some(),
            (None, kind) => is_cache(&self.tree.guest_path(node)) && (kind != EventKind::Rename || is_cache(detail)),
        }
    }

    /// Whether a file, or a `name` in a folder, is a log or a cache in the private home.
    pub(crate) fn is_housekeeping(&self, handle: Handle, name: &str) -> bool {
        is_housekeeping(&self.as_asked(handle, name))
    }
}

fn is_cache(path: &str) -> bool {
    is_housekeeping(path) || ["/.git/index", "/.git/index.lock"].iter().any(|ending| path.ends_with(ending))
}

/// Whether a path is a log or a cache in the private home.
pub(crate) fn is_housekeeping(path: &str) -> bool {
    in_home(path).is_some_and(|path| path.split('/').next() == Some(".cache") || path.ends_with(".log"))
}

pub(super) fn in_home(path: &str) -> Option<&str> {
    path.strip_prefix('/')?.strip_prefix(STATE_MOUNT)?.strip_prefix('/')
}
