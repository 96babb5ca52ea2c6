//! The intake: a file beside the database, where a read-only call's start and end wait for a moment.
//!
//! Two transactions cost more than all the rest of a small call. An [`entry`] is one write, and outlasts a kill as a
//! transaction would. [`Intake::flush`] then makes records of many at once, by the code that a transaction uses.
//!
//! One process at a time may append, under a lease on the [`mod@file`]. Every transaction takes the lease away and
//! flushes what its holder appended. So for as long as a lease lasts, the database has gained nothing but the holder's
//! own entries, and what the holder has read there is still true.

mod entry;
mod file;
#[cfg(test)]
mod fuzz;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use self::file::{Batch, IntakeFile};
use super::budget::{Ceiling, Ceilings, Spend};
use super::calls::{Finish, Start};
use super::database::{self, CHECK_DISK, Database, Survives, Transaction, Tried, cannot_use};
use crate::contract::limits::MAX_NAME_CHARS;
use crate::contract::{Digest, Error, Identity, Result, Time};
use crate::ledger::action::{Action, Decision};
use crate::ledger::chain::rows::Opening;
use crate::ledger::record::Subject;
use crate::ledger::stages::{Budget, Facts};

/// How long a call waits for another thread's use of the intake, before it takes a transaction.
const PATIENCE: Duration = Duration::from_millis(20);
/// A ledger that was removed this short a time before a call has lost no more than one that is removed just after it.
const FRESH: Duration = Duration::from_millis(1);

pub(in crate::ledger) struct Intake {
    /// It is locked before the database's connection, by whoever needs both.
    file: Mutex<IntakeFile<Known>>,
    pub(super) path: PathBuf,
    inode: u64,
}

/// What this process has read of the database under its lease, with what it has appended since.
#[derive(Default)]
struct Known {
    last_seq: Option<i64>,
    facts: HashMap<(Identity, Digest), Facts>,
    spent: Ceilings,
    /// When the ledger's files were last seen to be in place.
    looked: Option<Instant>,
}

impl Intake {
    /// It is named by the database's writer, so that a ledger which is moved aside leaves no entries to the next.
    pub(super) fn beside(database: &Database) -> Result<Self> {
        let name: String = database.writer.chars().filter(char::is_ascii_alphanumeric).take(MAX_NAME_CHARS).collect();
        let path = database.path.with_extension(format!("{name}.intake"));
        let file = IntakeFile::open(&path).map_err(|error| unusable(&path, error))?;
        Ok(Self { file: Mutex::new(file), inode: database::inode(&path)?, path })
    }

    /// Appends the start of a call. From its tool's facts, `admit` gives its opening, and what it spends of which budget.
    /// None if `admit` gives none, the budget may be spent or this process has no lease: a transaction must then judge
    /// the call.
    pub(in crate::ledger) fn start(
        &self,
        database: &Database,
        subject: &Subject,
        admit: impl FnOnce(&Facts) -> Option<(Opening, Option<(Spend, Budget)>)>,
    ) -> Option<Start> {
        let (mut file, key) = (self.file.try_lock_for(PATIENCE)?, (subject.identity, subject.digest));
        let known = file.known()?;
        if !known.facts.contains_key(&key) {
            // A number that is known already may be ahead of the database's.
            let learn = |db: &Transaction| {
                known.last_seq.get_or_insert(db.last_seq()?);
                db.facts(subject).map(|facts| known.facts.insert(key, facts))
            };
            database.read(learn).ok()?;
        }
        if known.looked.is_none_or(|looked| looked.elapsed() > FRESH) {
            database.check_in_place().and_then(|()| self.check_in_place()).ok()?;
            known.looked = Some(Instant::now());
        }
        let (opening, spends) = admit(known.facts.get(&key)?)?;
        if let Some((spend, budget)) = &spends {
            known
                .spent
                .take(&opening.tool, spend, *budget, |spender| database.read(|db| Ceiling::read(db, spender)).ok())?;
        }
        let start = Start { seq: known.last_seq? + 1, spends: spends.map(|(spend, _)| spend), opening };
        known.last_seq = Some(start.seq);
        file.append(&entry::of_start(&start).ok()?).then_some(start)
    }

    /// Appends the end of a call. False if a transaction must write it.
    pub(in crate::ledger) fn finish(&self, finish: &Finish) -> bool {
        entry::of_finish(finish)
            .is_ok_and(|entry| self.file.try_lock_for(PATIENCE).is_some_and(|mut file| file.append(&entry)))
    }

    /// Makes records of the entries that wait, and leaves the lease with its holder. Gives how many bytes they were.
    pub(super) fn flush(&self, database: &Database) -> Tried<usize> {
        let Some(waiting) = self.tried(self.file.lock().peek())? else { return Ok(None) };
        let Some(batch) = waiting else { return Ok(Some(0)) };
        let Some(lost) = database.try_commit(Survives::Kill, |db| self.take_in(db, &batch))? else { return Ok(None) };
        let mut file = self.file.lock();
        if lost > 0 {
            file.give_up();
        }
        self.tried(file.note_taken(&batch).map(|()| batch.len()))
    }

    /// Commits a change after the entries that wait. That ends any lease, and gives this process a new one.
    pub(super) fn transact<T>(
        &self,
        database: &Database,
        survives: Survives,
        change: impl FnOnce(&Transaction) -> rusqlite::Result<T>,
    ) -> Tried<T> {
        let mut file = self.file.lock();
        let committed = database.try_commit(survives, |db| {
            let Some(batch) = self.tried(file.seize()).map_err(database::abort)? else { return Ok(None) };
            self.take_in(db, &batch)?;
            Ok(Some((batch, change(db)?)))
        })?;
        let Some((batch, value)) = committed.flatten() else { return Ok(None) };
        // Without a lease the next call takes a transaction, and that is all.
        let _ = file.renew(&batch, Known::default());
        Ok(Some(value))
    }

    pub(super) fn give_up_lease(&self) {
        self.file.lock().give_up();
    }

    /// How large the file has grown under this process's lease.
    pub(super) fn appended(&self) -> u64 {
        self.file.lock().appended()
    }

    pub(super) fn check_in_place(&self) -> Result<()> {
        database::check_in_place(&self.path, self.inode)
    }

    pub(super) fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Writes a batch as records. Gives how many of its bytes could not be used, which goes on record too.
    fn take_in(&self, db: &Transaction, batch: &Batch) -> rusqlite::Result<u64> {
        let (entries, damaged) = batch.entries();
        let lost = damaged + entry::write_all(db, &entries)?;
        if lost > 0 {
            let subject = format!(
                "{lost} bytes of {} could not be used, so the records of some read-only calls may be missing or unfinished",
                self.name()
            );
            tracing::warn!("{subject}");
            let action = Action::Recover { notes: Vec::new() };
            db.add_decision(&Decision { at: Time::now(), who: "toolpen".into(), pack: None, subject, action })?;
        }
        Ok(lost)
    }

    /// The result of work on the file, as one try.
    fn tried<T>(&self, result: io::Result<T>) -> Tried<T> {
        match result {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            result => result.map(Some).map_err(|error| unusable(&self.path, error)),
        }
    }
}

fn unusable(path: &Path, error: io::Error) -> Error {
    cannot_use(path, &error, CHECK_DISK).caused_by(error)
}
