//! Who runs when: so many calls at once, one at a time for a tool that is not promoted, and a bounded queue.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::contract::limits::LOCK_TIMEOUT;
use crate::contract::{Code, Error, Failure, Limit, Limits, Result};
use crate::os::lock::{Deadline, FileLock};

/// How long a call waits for another process's calls of the same tool, in time-outs.
const PATIENCE: u32 = 4;

pub(super) struct Slots {
    /// The host's limits, as they were when the host started.
    pub(super) limits: Limits,
    running: Arc<Semaphore>,
    waiting: Semaphore,
    tools: Mutex<HashMap<String, Arc<Semaphore>>>,
}

/// A tool's turn, in this process and in all others.
pub(super) struct ToolTurn {
    _everywhere: FileLock,
    _here: OwnedSemaphorePermit,
}

impl Slots {
    pub(super) fn new(limits: Limits) -> Self {
        let running = Arc::new(Semaphore::new(limits.size(Limit::CallsAtOnce)));
        Self { limits, running, waiting: Semaphore::new(limits.size(Limit::Queue)), tools: Mutex::default() }
    }

    /// How many calls run, and how many wait.
    pub(super) fn load(&self) -> (usize, usize) {
        let taken = |limit, free: &Semaphore| self.limits.size(limit) - free.available_permits();
        (taken(Limit::CallsAtOnce, &self.running), taken(Limit::Queue, &self.waiting))
    }

    pub(super) async fn slot(&self, cancel: &CancellationToken) -> Result<OwnedSemaphorePermit, Failure> {
        self.take(self.running.clone(), cancel).await
    }

    /// Waits for a tool's turn. A wait that ends without it is a `Failure`, and a lock that cannot be used an `Error`.
    pub(super) async fn turn<E: From<Failure> + From<Error>>(
        &self,
        tool: &str,
        lock: &Path,
        timeout: Duration,
        cancel: &CancellationToken,
    ) -> Result<ToolTurn, E> {
        let queue = self.tools.lock().entry(tool.to_owned()).or_insert_with(|| Arc::new(Semaphore::new(1))).clone();
        let here = self.take(queue, cancel).await?;
        let (mut deadline, mut pause) =
            (Deadline::after((timeout * PATIENCE).max(LOCK_TIMEOUT)), Duration::from_millis(1));
        loop {
            if let Some(everywhere) = FileLock::try_take(lock)? {
                return Ok(ToolTurn { _everywhere: everywhere, _here: here });
            }
            deadline.check(&[lock]).map_err(|holder| {
                Failure::new(Code::Busy, format!("`{tool}` runs one call at a time, and its turn is {holder}"))
            })?;
            cancel.run_until_cancelled(tokio::time::sleep(pause)).await.ok_or_else(Failure::cancelled)?;
            pause = (pause * 2).min(Duration::from_millis(8));
        }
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
        let _place = self.waiting.try_acquire().map_err(|_| {
            let mut failure = Failure::from(self.limits.exceeded(Limit::Queue));
            failure.message += &format!(", or `calls_at_once`, which is {}", self.limits.get(Limit::CallsAtOnce));
            failure
        })?;
        let permit = cancel.run_until_cancelled(from.acquire_owned()).await;
        permit.and_then(Result::ok).ok_or_else(Failure::cancelled)
    }
}
