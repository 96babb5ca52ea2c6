//! Keeping a landing away from a SQLite database that another program is using.
//!
//! A call's locks hold only within its scratch layer, so it takes itself for the database's only user. To land its
//! version would corrupt the database under that program, or lose what the program writes next.

use std::fs::File;

use rustix::process::{Flock, FlockType, fcntl_getlk};

use super::folders::Folders;
use crate::contract::change::{Change, ChangeSet, Place};
use crate::contract::{Code, Error, Result};
use crate::scratch::database_of;

/// The bytes that SQLite locks, in a database of any size.
const LOCKED_BYTES: std::ops::Range<u64> = 0x4000_0000..0x4000_0200;
/// Every size of page is a multiple of this.
const SMALLEST_PAGE: u64 = 512;

pub(super) fn check_unused(set: &ChangeSet, folders: &mut Folders) -> Result<()> {
    let is_paged = |change: &&Change| {
        change.before.as_ref().and_then(|entry| entry.content()).is_some_and(|old| old.size % SMALLEST_PAGE == 0)
    };
    let changed = set.changes.iter().filter(is_paged).map(|change| change.place.clone());
    let logged = set.places().filter_map(|place| Some(place.at(database_of(&place.path)?)));
    let is_in_use = |place: &Place| folders.open_file(place).is_ok_and(|file| is_locked(&file));
    match changed.chain(logged).find(is_in_use) {
        Some(place) => {
            let message = format!("{place} is a database that another program has open. Close that program first");
            Err(Error::refused(Code::NotWritable, message).shown_to_model())
        }
        None => Ok(()),
    }
}

fn is_locked(file: &File) -> bool {
    let (start, length) = (LOCKED_BYTES.start, LOCKED_BYTES.end - LOCKED_BYTES.start);
    fcntl_getlk(file, &Flock { start, length, ..FlockType::WriteLock.into() }).is_ok_and(|holder| holder.is_some())
}
