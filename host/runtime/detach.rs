//! Where a call runs: on the caller's thread while it is quick, and on a thread of its own once it is not.
//!
//! Handing a call to another thread costs more than a small call does. But one that spins, waits or writes to disk
//! must not hold a thread that other tasks need.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use parking_lot::{Mutex, MutexGuard};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::contract::{Code, Error, Result};

/// Polls the work once, which a guest ends within two ticks, and gives the rest a thread. If the caller then drops this
/// future, the work is cancelled, and still runs on to write its record.
pub(super) async fn drive<T: Send + 'static>(
    mut work: Pin<Box<dyn Future<Output = Result<T>> + Send>>,
    cancel: CancellationToken,
) -> Result<T> {
    if let Poll::Ready(done) = work.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        return done;
    }
    let on_drop = cancel.drop_guard();
    let runtime = Handle::current();
    let done = blocking(move || runtime.block_on(work)).await;
    on_drop.disarm();
    done
}

/// Within [`drive`]: from here on the work has its own thread, and may block.
pub(super) async fn before_blocking() {
    let mut has_yielded = false;
    std::future::poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// Within [`drive`]: takes a mutex whose holder may be waiting for the ledger.
pub(super) async fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    if let Some(guard) = mutex.try_lock() {
        return guard;
    }
    before_blocking().await;
    mutex.lock()
}

pub(super) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let joined = tokio::task::spawn_blocking(work).await;
    joined.unwrap_or_else(|error| Err(Error::environment(Code::Internal, format!("toolpen stopped short: {error}"))))
}
