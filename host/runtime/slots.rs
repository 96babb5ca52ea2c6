//! Who runs when: so many calls at once, one at a time for a tool that is not promoted, and a bounded queue.
//!
//! A run with a workspace has only a [`Share`] of the slots and the queue, and takes a tool's turn only from runs on the
//! same folders. So it cannot hold the others up.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::contract::limits::LOCK_TIMEOUT;
use crate::contract::{Code, Error, Failure, Limit, Limits, Result};
use crate::os::lock::{Deadline, PassingLock};

/// How long a call waits for another process's calls of the same tool, in time-outs.
const PATIENCE: u32 = 4;
/// The threads for work that has no slot: admitting and refusing calls, listing, and approving.
const SPARE_THREADS: usize = 16;
/// So many runs can each have their whole share at once.
const SHARES: usize = 4;

pub(super) struct Slots {
    /// The host's limits, as they were when the host started.
    pub(super) limits: Limits,
    running: Arc<Semaphore>,
    waiting: Semaphore,
    /// A permit for each thread that a run's work may block.
    pub(super) threads: Arc<Semaphore>,
    turns: ByName<Semaphore>,
    ended: ByName<AtomicU64>,
}

/// Things that are shared by name, each for as long as anybody has it.
struct ByName<T>(Mutex<HashMap<String, Weak<T>>>);

impl<T> ByName<T> {
    fn get(&self, name: &str, new: impl FnOnce() -> T) -> Arc<T> {
        let mut all = self.0.lock();
        all.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
            if all.len() == all.capacity() {
                all.retain(|_, shared| shared.strong_count() > 0);
            }
            let shared = Arc::new(new());
            all.insert(name.to_owned(), Arc::downgrade(&shared));
            shared
        })
    }
}

/// One run's part of the slots and of the queue.
pub(super) struct Share {
    running: Arc<Semaphore>,
    in_flight: Arc<Semaphore>,
}

/// A tool's turn, in this process and in all others.
pub(super) struct ToolTurn {
    _everywhere: PassingLock,
    _here: OwnedSemaphorePermit,
}

impl Slots {
    pub(super) fn new(limits: Limits) -> Self {
        let slots = limits.size(Limit::CallsAtOnce);
        Self {
            limits,
            running: Semaphore::new(slots).into(),
            waiting: Semaphore::new(limits.size(Limit::Queue)),
            threads: Semaphore::new(slots + SPARE_THREADS).into(),
            turns: ByName(Mutex::default()),
            ended: ByName(Mutex::default()),
        }
    }

    /// How many calls run, and how many wait.
    pub(super) fn load(&self) -> (usize, usize) {
        let taken = |limit, free: &Semaphore| self.limits.size(limit) - free.available_permits();
        (taken(Limit::CallsAtOnce, &self.running), taken(Limit::Queue, &self.waiting))
    }

    pub(super) fn new_share(&self) -> Share {
        let [running, waiting] = [Limit::CallsAtOnce, Limit::Queue].map(|it| self.limits.size(it).div_ceil(SHARES));
        Share { running: Semaphore::new(running).into(), in_flight: Semaphore::new(running + waiting).into() }
    }

    /// Waits until a call is within its run's share, as it then is while it has the two permits.
    pub(super) async fn within(
        &self,
        share: &Share,
        cancel: &CancellationToken,
    ) -> Result<[OwnedSemaphorePermit; 2], Failure> {
        let in_flight = share.in_flight.clone().try_acquire_owned().map_err(|_| {
            let Failure { code, message } = self.full();
            Failure::new(code, format!("{message}. One run may have a quarter of each"))
        })?;
        Ok([in_flight, self.take(share.running.clone(), cancel).await?])
    }

    pub(super) async fn slot(&self, cancel: &CancellationToken) -> Result<OwnedSemaphorePermit, Failure> {
        self.take(self.running.clone(), cancel).await
    }

    /// Waits for a tool's turn, which the file `lock` stands for. A wait that ends without it is a `Failure`, and a lock
    /// that cannot be used an `Error`.
    pub(super) async fn turn<E: From<Failure> + From<Error>>(
        &self,
        tool: &str,
        lock: &Path,
        timeout: Duration,
        cancel: &CancellationToken,
    ) -> Result<ToolTurn, E> {
        let here = self.take(self.line_for(&lock.to_string_lossy()), cancel).await?;
        let (mut deadline, mut pause) =
            (Deadline::after((timeout * PATIENCE).max(LOCK_TIMEOUT)), Duration::from_millis(1));
        loop {
            if let Some(everywhere) = PassingLock::try_take(lock)? {
                return Ok(ToolTurn { _everywhere: everywhere, _here: here });
            }
            deadline.check(&[lock]).map_err(|holder| {
                Failure::new(Code::Busy, format!("`{tool}` runs one call at a time, and its turn is {holder}"))
            })?;
            cancel.run_until_cancelled(tokio::time::sleep(pause)).await.ok_or_else(Failure::cancelled)?;
            pause = (pause * 2).min(Duration::from_millis(8));
        }
    }

    /// The line in which this process's calls wait for something that takes one at a time. It lasts while any is in it.
    pub(super) fn line_for(&self, name: &str) -> Arc<Semaphore> {
        self.turns.get(name, || Semaphore::new(1))
    }

    /// The count of the calls that have ended in this process under a run's name.
    pub(super) fn ended_in(&self, run: &str) -> Arc<AtomicU64> {
        self.ended.get(run, AtomicU64::default)
    }

    /// Only a call that has to wait takes a place in the queue, so a jam at one tool does not turn others away.
    pub(super) async fn take(
        &self,
        from: Arc<Semaphore>,
        cancel: &CancellationToken,
    ) -> Result<OwnedSemaphorePermit, Failure> {
        if let Ok(permit) = from.clone().try_acquire_owned() {
            return Ok(permit);
        }
        let _place = self.waiting.try_acquire().map_err(|_| self.full())?;
        let permit = cancel.run_until_cancelled(from.acquire_owned()).await;
        permit.and_then(Result::ok).ok_or_else(Failure::cancelled)
    }

    fn full(&self) -> Failure {
        let mut failure = Failure::from(self.limits.exceeded(Limit::Queue));
        failure.message += &format!(", or `calls_at_once`, which is {}", self.limits.get(Limit::CallsAtOnce));
        failure
    }
}
