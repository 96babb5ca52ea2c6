//! This host's own store: a SQLite [`database`], which a running server and the commands share, and its [`intake`].
//!
//! [`LocalStore`] joins the two, so that a read or a write sees every entry of the intake. What a transaction can do is
//! in [`append`] (any record, with its link), [`calls`], [`budget`], [`drafts`] and [`standing`]. One that finds the database
//! locked waits with no mutex held, so this process's readers go on. A [`snapshot`] copies the files of both,
//! and [`room`] is for pruning them.

mod append;
pub(super) mod budget;
pub(super) mod calls;
pub(super) mod database;
pub(super) mod drafts;
mod intake;
mod repeats;
pub(super) mod room;
pub(super) mod snapshot;
pub(super) mod standing;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::types::Value;

use self::database::{Database, MOMENT, Statements, Survives, Transaction, Tried, beside, cannot_use};
use self::intake::Intake;
use super::copy::Original;
use super::store::{Row, Store};
use crate::contract::limits::{LEDGER_TIMEOUT, MAX_DEFERRED_WRITES, MAX_INTAKE_BYTES};
use crate::contract::{Error, Result};
use crate::os::lock::{Deadline, Holder, PAUSE};
use crate::os::random_bytes;

/// How long entries gather in the intake. One transaction takes them all in, at a small part of the cost of one for
/// each.
const FLUSH_INTERVAL: Duration = Duration::from_millis(20);
/// How long a reader waits for another process's write, so as to flush the intake. It then reads without its entries.
const READERS_PATIENCE: Duration = Duration::from_millis(500);
/// Calls wait while the intake is emptied, so that is done when no more than this is left to flush.
const SHORT_BATCH: usize = 64 << 10;

type Deferred = Box<dyn Fn(&Transaction) -> rusqlite::Result<()> + Send>;

pub(super) struct LocalStore {
    pub(super) database: Database,
    intake: Intake,
    /// Writes that found the database locked, and that the next transaction makes first. It is locked before the
    /// intake.
    deferred: Mutex<Vec<Deferred>>,
    /// When the intake last could not be flushed, and why, unless it has been since.
    flush_error: Mutex<Option<(Instant, Error)>>,
    has_finished_a_call: AtomicBool,
    /// Wakes the thread that flushes in the background. None if that could not start.
    flusher: OnceLock<Option<SyncSender<()>>>,
    /// Set if this is a copy, which takes no record.
    original: OnceLock<Original>,
    /// Set once this process has a run that ends with it.
    process: Mutex<Option<i64>>,
}

impl LocalStore {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let database = Database::open(path)?;
        Ok(Self {
            intake: Intake::beside(&database)?,
            database,
            deferred: Mutex::default(),
            flush_error: Mutex::default(),
            has_finished_a_call: false.into(),
            flusher: OnceLock::new(),
            original: OnceLock::new(),
            process: Mutex::default(),
        })
    }

    /// Makes this a copy of another ledger from now on.
    pub(super) fn stand_for(&self, original: Original) {
        self.original.get_or_init(|| original);
    }

    pub(super) fn original(&self) -> Option<&Original> {
        self.original.get()
    }

    /// The number that stands for this process among the monitored runs.
    pub(super) fn process(&self) -> Result<i64> {
        let random = i64::from_be_bytes(random_bytes()?);
        Ok(*self.process.lock().get_or_insert(random))
    }

    /// Leaves little for whoever opens the ledger next, who would otherwise do all this too. Runs that end with this
    /// process, and cannot be noted as ended, end by their age.
    pub(super) fn close(&self) {
        let _ = self.write_deferred();
        if let Some(process) = self.process.lock().take() {
            let _ = self.write_if_free(|db| db.run("DELETE FROM monitored WHERE process = ?", [process]));
        }
        let _ = self.flush_within(MOMENT);
    }

    /// Flushes the intake, and then reads. If the flush fails it reads the rest, and [`Self::flush_error`] says so.
    pub(super) fn read<T>(&self, query: impl FnOnce(&Transaction) -> rusqlite::Result<T>) -> Result<T> {
        // A command reads many times, so after one failure it does not wait again for a while.
        let has_just_failed = self.flush_error.lock().as_ref().is_some_and(|(at, _)| at.elapsed() < LEDGER_TIMEOUT);
        let _ = self.flush_within(if has_just_failed { Duration::ZERO } else { READERS_PATIENCE });
        self.database.read(query)
    }

    /// Reads without the intake's entries, which change evidence and calls, but no denial.
    pub(super) fn read_unflushed<T>(&self, query: impl FnOnce(&Transaction) -> rusqlite::Result<T>) -> Result<T> {
        self.database.read(query)
    }

    /// Runs several queries that all see the same moment.
    pub(super) fn snapshot<T>(&self, queries: impl FnOnce(&dyn Store) -> Result<T>) -> Result<T> {
        self.read(|db| db.unchecked_transaction().map(|_reading| queries(db)))?
    }

    /// Fails unless a record that is written now would be in the ledger's files.
    pub(super) fn check_in_place(&self) -> Result<()> {
        if let Some(original) = self.original() {
            return Err(original.barrier.clone());
        }
        self.database.check_in_place().and_then(|()| self.intake.check_in_place())
    }

    pub(super) fn write<T>(
        &self,
        survives: Survives,
        change: impl FnOnce(&Transaction) -> rusqlite::Result<T>,
    ) -> Result<T> {
        self.check_in_place().and_then(|()| self.transact(survives, change))
    }

    /// Writes without checking that the files are in place.
    pub(super) fn transact<T>(
        &self,
        survives: Survives,
        change: impl FnOnce(&Transaction) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let mut change = Some(change);
        self.retry(LEDGER_TIMEOUT, || self.try_transact(survives, &mut change))?.or_fail(self)
    }

    /// Writes, unless the database stays locked for a moment.
    pub(super) fn write_if_free<T>(
        &self,
        change: impl FnOnce(&Transaction) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        let mut change = Some(change);
        Ok(match self.retry(MOMENT, || self.try_transact(Survives::Kill, &mut change))? {
            Waited::Done(done) => Some(done),
            Waited::Locked(_) => None,
        })
    }

    /// Writes now or, if the database is locked, as part of the next transaction. No call is admitted before that.
    /// `survives` holds only for a write that is made now. A copy drops it: these are the notes that any command makes
    /// in passing.
    pub(super) fn write_soon(
        self: &Arc<Self>,
        survives: Survives,
        change: impl Fn(&Transaction) -> rusqlite::Result<()> + Send + 'static,
    ) -> Result<()> {
        if self.original().is_some() {
            return Ok(());
        }
        self.check_in_place()?;
        let has_room = self.deferred.lock().len() < MAX_DEFERRED_WRITES;
        let mut now = Some(&change);
        match self.retry(if has_room { MOMENT } else { LEDGER_TIMEOUT }, || self.try_transact(survives, &mut now))? {
            Waited::Locked(_) if has_room => {
                let mut deferred = self.deferred.lock();
                deferred.push(Box::new(change));
                self.intake.bar();
                self.wake_flusher();
                Ok(())
            }
            waited => waited.or_fail(self),
        }
    }

    /// Makes the deferred writes, if there are any. False if the database stays locked for a moment.
    pub(super) fn write_deferred(&self) -> Result<bool> {
        let is_done = self.deferred.lock().is_empty();
        Ok(is_done || self.write_if_free(|_| Ok(()))?.is_some())
    }

    /// The intake, once this process has finished a call by a transaction. A command makes one call, needs no thread
    /// for it, and reports its record as it is stored.
    pub(super) fn intake(self: &Arc<Self>) -> Option<&Intake> {
        (self.has_finished_a_call.load(Ordering::Relaxed) && self.wake_flusher()).then_some(&self.intake)
    }

    #[cfg(feature = "cli")]
    pub(super) fn has_used_intake(&self) -> bool {
        self.flusher.get().is_some()
    }

    pub(super) fn news(&self) -> Option<u64> {
        self.intake.news()
    }

    pub(super) fn note_finished_call(&self) {
        self.has_finished_a_call.store(true, Ordering::Relaxed);
    }

    /// Why reads lack the entries that wait in the intake, if they do.
    pub(super) fn flush_error(&self) -> Option<Error> {
        self.flush_error.lock().as_ref().map(|(_, error)| error.clone())
    }

    pub(super) fn intake_name(&self) -> String {
        self.intake.name()
    }

    /// Takes in what any process has appended to the intake, while its calls go on. Gives how many bytes that was.
    pub(super) fn flush(&self) -> Result<usize> {
        self.flush_within(LEDGER_TIMEOUT)
    }

    fn flush_within(&self, patience: Duration) -> Result<usize> {
        let flushed =
            self.retry(patience, || self.intake.flush(&self.database)).and_then(|waited| waited.or_fail(self));
        *self.flush_error.lock() = flushed.as_ref().err().map(|error| (Instant::now(), error.clone()));
        flushed
    }

    /// `change` is taken only once every lock is held.
    fn try_transact<T>(
        &self,
        survives: Survives,
        change: &mut Option<impl FnOnce(&Transaction) -> rusqlite::Result<T>>,
    ) -> Tried<T> {
        let mut deferred = self.deferred.lock();
        let committed = self.intake.transact(&self.database, survives, |db| {
            deferred.iter().try_for_each(|deferred| deferred(db))?;
            change.take().map(|change| change(db)).transpose()
        })?;
        if committed.is_some() {
            deferred.clear();
            *self.flush_error.lock() = None;
        }
        Ok(committed.flatten())
    }

    fn retry<T>(&self, patience: Duration, mut attempt: impl FnMut() -> Tried<T>) -> Result<Waited<T>> {
        let mut deadline = Deadline::after(patience);
        loop {
            if let Some(done) = attempt()? {
                return Ok(Waited::Done(done));
            }
            if let Err(holder) = deadline.check(&[&beside(&self.database.path, "shm"), &self.intake.path]) {
                return Ok(Waited::Locked(holder));
            }
            thread::sleep(PAUSE);
        }
    }

    /// Has the background thread flush soon. False if there is no such thread.
    fn wake_flusher(self: &Arc<Self>) -> bool {
        let start = || {
            let (store, (wake, woken)) = (Arc::downgrade(self), mpsc::sync_channel(1));
            let work = move || {
                for () in woken {
                    thread::sleep(FLUSH_INTERVAL);
                    // The next call then meets the same fault, and is refused with its cause.
                    store.upgrade().filter(|store| store.tidy().is_err()).inspect(|store| store.intake.bar());
                }
            };
            thread::Builder::new().name("toolpen-ledger".into()).spawn(work).ok().map(|_| wake)
        };
        self.flusher.get_or_init(start).as_ref().inspect(|wake| _ = wake.try_send(())).is_some()
    }

    /// The background thread's work. It empties the intake's file once that is a quarter full.
    fn tidy(self: &Arc<Self>) -> Result<()> {
        if !self.write_deferred()? {
            self.wake_flusher();
        }
        let mut flushed = self.flush()?;
        if self.intake.len() < MAX_INTAKE_BYTES / 4 {
            return Ok(());
        }
        for _ in 0..4 {
            flushed = if flushed > SHORT_BATCH { self.flush()? } else { break };
        }
        self.transact(Survives::Kill, |_| Ok(()))
    }
}

/// What came of waiting for the database.
enum Waited<T> {
    Done(T),
    /// The time is up, and this other process still has the lock.
    Locked(Holder),
}

impl<T> Waited<T> {
    fn or_fail(self, store: &LocalStore) -> Result<T> {
        match self {
            Self::Done(done) => Ok(done),
            Self::Locked(holder) => {
                Err(cannot_use(&store.database.path, "it is locked", &format!("The lock is {holder}")))
            }
        }
    }
}

impl Store for LocalStore {
    fn rows(&self, sql: &str, params: Vec<Value>, _: Duration) -> Result<Vec<Row>> {
        self.read(|db| db.table(sql, params))
    }

    fn is_shared(&self) -> bool {
        false
    }

    fn name(&self) -> String {
        self.database.name.display().to_string()
    }
}

impl Drop for LocalStore {
    fn drop(&mut self) {
        self.close();
    }
}
