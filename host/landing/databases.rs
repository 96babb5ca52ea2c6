//! Keeping a landing from corrupting a SQLite database.
//!
//! A call's locks hold only within its scratch layer, so it takes itself for the database's only user. To land its
//! version under another program that has the database open, or beside a log that another has left, would lose data.

use std::collections::HashSet;
use std::fs::File;
use std::os::unix::fs::FileExt;

use rustix::process::{Flock, FlockType, fcntl_getlk};

use super::folders::{Folders, conflict};
use crate::contract::change::{Change, ChangeSet, Place};
use crate::contract::{Code, Error, Result};
use crate::scratch::{SQLITE_HEADER, logged_databases, logs_of};

/// The bytes that SQLite locks, in a database of any size.
const LOCKED_BYTES: std::ops::Range<u64> = 0x4000_0000..0x4000_0200;
/// Every size of page is a multiple of this.
const SMALLEST_PAGE: u64 = 512;

pub(super) fn check_unused(set: &ChangeSet, folders: &mut Folders) -> Result<()> {
    let is_paged = |change: &&Change| {
        change.before.as_ref().and_then(|entry| entry.content()).is_some_and(|old| old.size % SMALLEST_PAGE == 0)
    };
    let mut candidates = logged_databases(set);
    candidates.extend(set.changes.iter().filter(is_paged).map(|change| change.place.clone()));
    let mut known: Option<HashSet<&Place>> = None;
    for place in candidates {
        let Ok(file) = folders.open_file(&place) else { continue };
        if is_locked(&file) {
            let message = format!("{place} is a database that another program has open. Close that program first");
            return Err(Error::refused(Code::NotWritable, message).shown_to_model());
        }
        if !is_database(&file) {
            continue;
        }
        let known = known.get_or_insert_with(|| set.places().chain(set.reads.iter().map(|(read, _)| read)).collect());
        for log in &logs_of(&place.path).map(|log| place.at(log)) {
            if !known.contains(log) && folders.look(log).ok().flatten().is_some_and(|found| found.len() > 0) {
                return Err(conflict(log, "holds changes to its database that the call did not see"));
            }
        }
    }
    Ok(())
}

fn is_database(file: &File) -> bool {
    let mut start = [0; SQLITE_HEADER.len()];
    file.read_exact_at(&mut start, 0).is_ok() && start == SQLITE_HEADER
}

fn is_locked(file: &File) -> bool {
    let (start, length) = (LOCKED_BYTES.start, LOCKED_BYTES.end - LOCKED_BYTES.start);
    fcntl_getlk(file, &Flock { start, length, ..FlockType::WriteLock.into() }).is_ok_and(|holder| holder.is_some())
}
