//! A SQLite database and the files beside it, which mean something only together.

use std::collections::BTreeSet;

use super::Scratch;
use super::tree::{Found, Kind, NodeId, Spot};
use crate::contract::change::{ChangeSet, Place};

/// The first bytes of every database.
pub(crate) const SQLITE_HEADER: [u8; 16] = *b"SQLite format 3\0";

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

/// The names that a database's logs would have.
pub(crate) fn logs_of(database: &str) -> [String; 2] {
    ["-wal", "-journal"].map(|ending| format!("{database}{ending}"))
}

/// The databases whose side files these changes would be.
pub(crate) fn logged_databases(set: &ChangeSet) -> BTreeSet<Place> {
    set.places().filter_map(|place| Some(place.at(database_of(&place.path)?))).collect()
}

impl Scratch {
    pub(super) fn side_file(&mut self, Spot { folder, name }: &Spot) -> Option<SideFile> {
        self.database_in(*folder, database_of(name).filter(|_| self.is_native)?)?;
        Some(if name.ends_with("-shm") { SideFile::Index } else { SideFile::Log })
    }

    /// Whether a database has a log with data in it, which its last reader copies into it.
    pub(super) fn has_real_log(&mut self, Spot { folder, name }: &Spot) -> bool {
        let log = self.file_in(*folder, &format!("{name}-wal"));
        log.and_then(|log| self.tree[log].origin.as_ref()).is_some_and(|real| real.stamp.size > 0)
    }

    /// Counts a database and its logs as read, if the call has changed any of them. A log fits one version of its
    /// database, which a program may have read in an earlier call.
    pub(super) fn rely_on_database(&mut self, changed: NodeId) {
        let Some(Spot { folder, name }) = self.tree[changed].spot.clone().filter(|_| self.is_native) else { return };
        let name = database_of(&name).unwrap_or(&name);
        if let Some(database) = self.database_in(folder, name) {
            let logs = logs_of(name).map(|log| self.file_in(folder, &log));
            logs.into_iter().flatten().chain([database]).for_each(|file| self.tree[file].was_read = true);
        }
    }

    /// One that cannot be read just now is taken for a database. Another program may be writing it.
    fn database_in(&mut self, folder: NodeId, name: &str) -> Option<NodeId> {
        let mut start = SQLITE_HEADER;
        let file = self.file_in(folder, name).filter(|file| self.tree.stat(*file).size >= start.len() as u64)?;
        (self.fill(file, 0, &mut start).is_err() || start == SQLITE_HEADER).then_some(file)
    }

    fn file_in(&mut self, folder: NodeId, name: &str) -> Option<NodeId> {
        match self.tree.lookup(folder, name) {
            Ok(Found::Node(node)) if self.tree.kind(node) == Kind::File => Some(node),
            _ => None,
        }
    }
}
