//! What honest native programs write as they read. Such a write succeeds, is no effect, and never lands.
//!
//! This file is the whole list, and `docs/confinement.md` repeats it.

use super::tree::{Found, Kind, NodeId, Spot};
use super::{Scratch, Writes};
use crate::contract::{EventKind, STATE_MOUNT};

/// A file that SQLite keeps beside a database.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SideFile {
    /// `-shm`, an index of the log, which SQLite makes again from that.
    Index,
    /// `-wal` or `-journal`. What is written to one is data.
    Log,
}

/// The name of the database that a name would be a side file of.
pub(crate) fn database_of(name: &str) -> Option<&str> {
    ["-shm", "-wal", "-journal"].iter().find_map(|ending| name.strip_suffix(ending)).filter(|name| !name.is_empty())
}

impl Scratch {
    /// Whether doing this to a node only refreshes it. For a rename, `detail` is the new path.
    pub(super) fn is_refresh(&mut self, kind: EventKind, node: NodeId, detail: &str) -> bool {
        let Some(spot) = self.tree[node].spot.clone().filter(|_| self.is_native) else { return false };
        let (writes, is_new) = (self.tree.writes(node), self.tree[node].origin.is_none());
        let lands_nothing = writes != Writes::Allowed;
        match (self.side_file(&spot), kind) {
            (Some(_), EventKind::Rename) => false,
            (Some(_), EventKind::Remove) => is_new || lands_nothing,
            (Some(SideFile::Index), _) => true,
            (Some(SideFile::Log), EventKind::Write) => false,
            (Some(SideFile::Log), _) => (is_new && self.tree.stat(node).size == 0) || lands_nothing,
            (None, _) if writes != Writes::Observed => false,
            (None, EventKind::Write | EventKind::Truncate) if self.has_real_log(&spot) => true,
            (None, kind) => is_cache(&self.tree.guest_path(node)) && (kind != EventKind::Rename || is_cache(detail)),
        }
    }

    pub(super) fn side_file(&mut self, Spot { folder, name }: &Spot) -> Option<SideFile> {
        self.file_beside(*folder, database_of(name).filter(|_| self.is_native)?)?;
        Some(if name.ends_with("-shm") { SideFile::Index } else { SideFile::Log })
    }

    /// Whether a database has a log with data in it, which its last reader copies into it.
    fn has_real_log(&mut self, Spot { folder, name }: &Spot) -> bool {
        let log = self.file_beside(*folder, &format!("{name}-wal"));
        log.and_then(|log| self.tree[log].origin.as_ref()).is_some_and(|real| real.stamp.size > 0)
    }

    fn file_beside(&mut self, folder: NodeId, name: &str) -> Option<NodeId> {
        match self.tree.lookup(folder, name) {
            Ok(Found::Node(node)) if self.tree.kind(node) == Kind::File => Some(node),
            _ => None,
        }
    }
}

/// Whether a path is git's index, or a cache or a log in the private home.
fn is_cache(path: &str) -> bool {
    let in_home = path.strip_prefix('/').and_then(|path| path.strip_prefix(STATE_MOUNT)?.strip_prefix('/'));
    ["/.git/index", "/.git/index.lock"].iter().any(|ending| path.ends_with(ending))
        || in_home.is_some_and(|path| path.split('/').next() == Some(".cache") || path.ends_with(".log"))
}
