//! Transactions. One that finds the database locked waits with no mutex held, so this process's readers go on.

use std::io::ErrorKind;
use std::time::Duration;

use rusqlite::ErrorCode;

use super::{Book, MOMENT, Open, Statements, Survives, abort, beside, cannot_use, unusable};
use crate::contract::limits::{LEDGER_TIMEOUT, MAX_DEFERRED_WRITES};
use crate::contract::{Error, Result};
use crate::ledger::leased::{self, Known};
use crate::os::lock::{Deadline, Holder, PAUSE};

pub(super) type Deferred = Box<dyn Fn(&Open) -> rusqlite::Result<()> + Send>;

/// One try at some work. None if another process holds a lock that it needs.
pub(super) type Tried<T> = Result<Option<T>>;

impl Book {
    pub(in crate::ledger) fn write<T>(
        &self,
        survives: Survives,
        change: impl FnOnce(&Open) -> rusqlite::Result<T>,
    ) -> Result<T> {
        self.check_in_place().and_then(|()| self.transact(survives, change))
    }

    pub(in crate::ledger) fn transact<T>(
        &self,
        survives: Survives,
        change: impl FnOnce(&Open) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let mut change = Some(change);
        self.retry(LEDGER_TIMEOUT, || self.try_transact(survives, &mut change))?
            .map_err(|holder| self.locked_by(&holder))
    }

    /// Writes now or, if the database is locked, as part of the next transaction. No call is admitted before that.
    /// `survives` holds only for a write that is made now.
    pub(in crate::ledger) fn write_soon(
        &self,
        survives: Survives,
        change: impl Fn(&Open) -> rusqlite::Result<()> + Send + 'static,
    ) -> Result<()> {
        self.check_in_place()?;
        let has_room = self.deferred.lock().len() < MAX_DEFERRED_WRITES;
        let mut now = Some(&change);
        match self.retry(if has_room { MOMENT } else { LEDGER_TIMEOUT }, || self.try_transact(survives, &mut now))? {
            Ok(()) => Ok(()),
            Err(holder) if !has_room => Err(self.locked_by(&holder)),
            Err(_) => {
                let mut intake = self.intake.lock();
                self.deferred.lock().push(Box::new(change));
                intake.give_up();
                self.clerk.wake();
                Ok(())
            }
        }
    }

    /// Makes the deferred writes, if there are any. False if the database stays locked for that long.
    pub(super) fn write_deferred(&self, patience: Duration) -> Result<bool> {
        let mut nothing = Some(|_: &Open| Ok(()));
        let is_done = self.deferred.lock().is_empty();
        Ok(is_done || self.retry(patience, || self.try_transact(Survives::Kill, &mut nothing))?.is_ok())
    }

    /// Whether deferred writes are left, after one more try at them.
    pub(in crate::ledger) fn has_deferred(&self) -> bool {
        !self.write_deferred(MOMENT).unwrap_or(false)
    }

    /// Tries again and again. The inner error is whoever still holds the lock when the time is up.
    pub(super) fn retry<T>(
        &self,
        patience: Duration,
        mut attempt: impl FnMut() -> Tried<T>,
    ) -> Result<Result<T, Holder>> {
        let mut deadline = Deadline::after(patience);
        loop {
            if let Some(done) = attempt()? {
                return Ok(Ok(done));
            }
            if let Err(holder) = deadline.check(&[&beside(&self.path, "shm"), &self.intake_path]) {
                return Ok(Err(holder));
            }
            std::thread::sleep(PAUSE);
        }
    }

    pub(super) fn locked_by(&self, holder: &Holder) -> Error {
        cannot_use(&self.path, "it is locked", &format!("The lock is {holder}"))
    }

    /// The result of work on the intake's file, as one try.
    pub(super) fn tried<T>(&self, result: std::io::Result<T>) -> Tried<T> {
        match result {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            result => result.map(Some).map_err(|error| unusable(&self.intake_path, error)),
        }
    }

    /// `change` is taken only once every lock is held.
    fn try_transact<T>(
        &self,
        survives: Survives,
        change: &mut Option<impl FnOnce(&Open) -> rusqlite::Result<T>>,
    ) -> Tried<T> {
        let mut intake = self.intake.lock();
        let committed = self.try_commit(survives, |ledger| {
            let Some(batch) = self.tried(intake.seize()).map_err(abort)? else { return Ok(None) };
            leased::take_in(ledger, batch.entries())?;
            self.deferred.lock().iter().try_for_each(|deferred| deferred(ledger))?;
            Ok(change.take().map(|change| change(ledger)).transpose()?.map(|value| (batch, value)))
        })?;
        let Some((batch, value)) = committed.flatten() else { return Ok(None) };
        // The intake's mutex has kept any more from being deferred meanwhile.
        self.deferred.lock().clear();
        self.clerk.note(&Ok(()));
        // Without a lease the next call takes a transaction, and that is all.
        let _ = intake.renew(&batch, Known::default());
        Ok(Some(value))
    }

    /// Leaves any lease in force, so it may write nothing but the intake's entries.
    pub(super) fn try_commit<T>(
        &self,
        survives: Survives,
        change: impl FnOnce(&Open) -> rusqlite::Result<T>,
    ) -> Tried<T> {
        self.read_as_is(|connection| {
            if survives == Survives::PowerCut {
                connection.execute_batch("PRAGMA synchronous = FULL")?;
            }
            connection.busy_timeout(Duration::ZERO)?;
            let begun = connection.run("BEGIN IMMEDIATE", []);
            connection.busy_timeout(LEDGER_TIMEOUT)?;
            let outcome = match begun {
                Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Ok(None),
                begun => begun.and_then(|_| {
                    let value = change(connection)?;
                    connection.run("COMMIT", []).map(|_| Some(value))
                }),
            };
            if !connection.is_autocommit() {
                connection.execute_batch("ROLLBACK")?;
            }
            if survives == Survives::PowerCut {
                connection.execute_batch("PRAGMA synchronous = NORMAL")?;
            }
            outcome
        })
    }
}
