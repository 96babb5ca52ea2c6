//! Room on the disk: deleting records though it is full, and giving their space back.
//!
//! SQLite needs room to open a ledger, and to delete from it. So a *reserve*, a file beside the database, holds some until
//! `prune` asks for it. Deleting then goes in steps that fit.

use std::error::Error as _;
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{FallocateFlags, fallocate, statvfs};
use rustix::process::{Resource, getrlimit};

use super::LocalStore;
use super::database::{Survives, Transaction};
use crate::contract::limits::LEDGER_RESERVE_BYTES;
use crate::contract::{IoContext, Result};
use crate::os::files;

/// How many records, or pages, one transaction deals with if the disk has room. Calls go on between two.
const STEP: usize = 4096;

/// The ledger's file, after pruning.
pub(in crate::ledger) struct Shrunk {
    pub(in crate::ledger) bytes: u64,
    /// How much of that is free for later records, and could not be given back.
    pub(in crate::ledger) spare: u64,
}

fn reserve(database: &Path) -> PathBuf {
    database.with_extension("reserve")
}

/// Makes the reserve, unless it is there or room is short. Without one, only pruning on a full disk fails.
pub(in crate::ledger) fn keep_reserve(database: &Path) {
    let path = reserve(database);
    let has_room = |disk: rustix::fs::StatVfs| disk.f_bavail.saturating_mul(disk.f_frsize) >= 2 * LEDGER_RESERVE_BYTES;
    // Under `ulimit -f`, the kernel would end the process for a file that is too large.
    if path.metadata().is_ok_and(|file| file.len() >= LEDGER_RESERVE_BYTES)
        || getrlimit(Resource::Fsize).current.is_some()
        || !statvfs(files::parent(database)).is_ok_and(has_room)
    {
        return;
    }
    let file = File::options().write(true).create(true).truncate(false).mode(0o600).open(&path);
    if file.is_ok_and(|file| fallocate(file, FallocateFlags::empty(), 0, LEDGER_RESERVE_BYTES).is_err()) {
        let _ = files::remove(&path);
    }
}

pub(in crate::ledger) fn spend_reserve(database: &Path) -> Result<()> {
    files::remove(&reserve(database))
}

impl LocalStore {
    /// Commits one step of a long job. It is told how much to do at most, which is less if the disk had no room for more.
    pub(in crate::ledger) fn write_in_room<T>(
        &self,
        mut step: impl FnMut(&Transaction, usize) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let mut most = STEP;
        loop {
            match self.write(Survives::Kill, |db| step(db, most)) {
                // A quota fails as any other write does. A lock that is not given up has no such cause.
                Err(error) if most > 1 && error.source().is_some_and(|cause| cause.is::<rusqlite::Error>()) => {
                    self.database.empty_log()?;
                    most /= 8;
                }
                done => return done,
            }
        }
    }

    /// The size of the database, with what its log will add to it.
    pub(in crate::ledger) fn bytes(&self) -> Result<u64> {
        Ok(self.pragma("page_count")? * self.pragma("page_size")?)
    }

    /// Gives the database's free pages back to the disk, and makes the reserve again.
    pub(in crate::ledger) fn shrink(&self) -> Result<Shrunk> {
        if self.pragma("auto_vacuum")? != 0 {
            while self.pragma("freelist_count")? > 0 {
                self.write_in_room(|db, most| {
                    db.prepare(&format!("PRAGMA incremental_vacuum({most})"))?
                        .query_map([], |_| Ok(()))?
                        .collect::<Result<(), _>>()
                })?;
            }
        } else if self.pragma("freelist_count")? * 4 >= self.pragma("page_count")? {
            // The first release's ledgers cannot shrink in place. Copying one changes that, if there is room for the copy.
            self.database.empty_log()?;
            let _ = self.database.read(|db| db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; VACUUM"));
        }
        self.database.empty_log()?;
        keep_reserve(&self.database.path);
        let file = self.database.path.metadata().cannot("read", &self.database.path)?.len();
        let used = self.bytes()? - self.pragma("freelist_count")? * self.pragma("page_size")?;
        Ok(Shrunk { bytes: file, spare: file.saturating_sub(used) })
    }

    fn pragma(&self, name: &str) -> Result<u64> {
        self.read_unflushed(|db| db.pragma_query_value(None, name, |row| row.get(0).map(i64::unsigned_abs)))
    }
}
