//! The intake: a file beside the database, where a read-only call's start and end wait for a moment.
//!
//! Two transactions cost more than all the rest of a small call. An [`entry`] is one write, and outlasts a kill as a
//! transaction would. [`Intake::flush`] then makes records of many at once, by the code that a transaction uses.
//!
//! Any process may append while there is a *lease* on the [`mod@file`]. Every transaction ends the lease, flushes what was
//! appended, and gives a new one. So for as long as a lease lasts, the database has gained nothing but its entries. A process
//! reads the others' entries before it appends, and what is [`known`] to it of the database is then still true.

mod entry;
mod file;
#[cfg(test)]
mod fuzz;
mod known;

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use self::file::{Batch, Followed, IntakeFile};
use self::known::Known;
use super::budget::Spend;
use super::calls::{Finish, Start};
use super::database::{self, CHECK_DISK, Database, Survives, Transaction, Tried, cannot_use};
use crate::contract::limits::MAX_NAME_CHARS;
use crate::contract::{Error, Result, Time};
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
    state: Mutex<State>,
    pub(super) path: PathBuf,
    inode: u64,
}

struct State {
    file: IntakeFile,
    known: Known,
    /// This process has something to write or to find out, so its next call must take a transaction.
    is_barred: bool,
    /// Rises whenever another process may have written.
    news: u64,
    /// When the ledger's files were last seen to be in place.
    looked: Option<Instant>,
}

impl State {
    /// Learns what others have appended, and then does `work` with the file locked. If that gives None it may have left
    /// `known` half changed, so the file has the next use start afresh.
    fn follow<T>(&mut self, work: impl FnOnce(Followed, &mut Known) -> Option<T>) -> Option<T> {
        let Self { file, known, is_barred: false, news, .. } = self else { return None };
        file.follow(|followed| {
            *news += u64::from(followed.is_afresh || !followed.entries.is_empty());
            known.learn(&followed);
            work(followed, known)
        })
    }
}

impl Intake {
    /// It is named by the database's writer, so that a ledger which is moved aside leaves no entries to the next.
    pub(super) fn beside(database: &Database) -> Result<Self> {
        let name: String = database.writer.chars().filter(char::is_ascii_alphanumeric).take(MAX_NAME_CHARS).collect();
        let path = database.path.with_extension(format!("{name}.intake"));
        let file = IntakeFile::open(&path).map_err(|error| unusable(&path, error))?;
        let state = State { file, known: Known::default(), is_barred: true, news: 0, looked: None };
        Ok(Self { state: Mutex::new(state), inode: database::inode(&path)?, path })
    }

    /// Appends the start of a call. From its tool's facts, `admit` gives its opening, and what it spends of which budget.
    /// None if `admit` gives none, the budget may be spent or there is no lease: a transaction must then judge
    /// the call.
    pub(in crate::ledger) fn start(
        &self,
        database: &Database,
        subject: &Subject,
        admit: impl FnOnce(&Facts) -> Option<(Opening, Option<(Spend, Budget)>)>,
    ) -> Option<Start> {
        let mut state = self.state.try_lock_for(PATIENCE)?;
        if state.looked.is_none_or(|looked| looked.elapsed() > FRESH) {
            database.check_in_place().and_then(|()| self.check_in_place()).ok()?;
            state.looked = Some(Instant::now());
        }
        state.follow(|file, known| {
            let start = known.start(database, subject, admit)?;
            file.append(&entry::of_start(&start).ok()?).map(|()| start)
        })
    }

    /// Appends the end of a call. False if a transaction must write it.
    pub(in crate::ledger) fn finish(&self, finish: &Finish) -> bool {
        let append = |entry: Vec<u8>| self.state.try_lock_for(PATIENCE)?.follow(|file, _| file.append(&entry));
        entry::of_finish(finish).ok().and_then(append).is_some()
    }

    /// A number that stays the same for as long as no other process writes a call. None if that cannot be told
    /// within a moment.
    pub(in crate::ledger) fn news(&self) -> Option<u64> {
        let mut state = self.state.try_lock_for(PATIENCE)?;
        state.follow(|_, _| Some(())).map(|()| state.news)
    }

    /// Makes records of the entries that wait, and lets the lease go on. Gives how many bytes they were.
    pub(super) fn flush(&self, database: &Database) -> Tried<usize> {
        let Some(waiting) = self.tried(self.state.lock().file.peek())? else { return Ok(None) };
        let Some(batch) = waiting else { return Ok(Some(0)) };
        let Some(lost) = database.try_commit(Survives::Kill, |db| self.take_in(db, &batch))? else { return Ok(None) };
        let mut state = self.state.lock();
        state.is_barred |= lost > 0;
        self.tried(state.file.note_taken(&batch).map(|()| batch.len()))
    }

    /// Commits a change after the entries that wait. That ends any lease, and gives a new one.
    pub(super) fn transact<T>(
        &self,
        database: &Database,
        survives: Survives,
        change: impl FnOnce(&Transaction) -> rusqlite::Result<T>,
    ) -> Tried<T> {
        let State { file, known, is_barred, news, .. } = &mut *self.state.lock();
        let committed = database.try_commit(survives, |db| {
            let Some((batch, has_seen_all)) = self.tried(file.seize()).map_err(database::abort)? else {
                return Ok(None);
            };
            *news += u64::from(!has_seen_all);
            self.take_in(db, &batch)?;
            Ok(Some((batch, change(db)?)))
        })?;
        let Some((batch, value)) = committed.flatten() else { return Ok(None) };
        // Without a lease the next call takes a transaction, and that is all.
        let _ = file.renew(&batch);
        (*known, *is_barred) = (Known::default(), false);
        Ok(Some(value))
    }

    /// Leaves this process's next call to a transaction.
    pub(super) fn bar(&self) {
        self.state.lock().is_barred = true;
    }

    /// How large the file was when this process last used it.
    pub(super) fn len(&self) -> u64 {
        self.state.lock().file.len()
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
