//! Which thread a call is on: the caller's while it is quick, one of its own once it is not, and none while it queues.
//!
//! Handing a call to another thread costs more than a small call does. But one that spins, waits or writes to disk
//! must not hold a thread that other tasks need. And however many calls there are, they have only so many threads.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Waker};

use tokio::runtime;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio_util::sync::CancellationToken;

use crate::contract::{Code, Error, Result};

/// How a call tells whoever polls it where it wants to be.
#[derive(Clone, Default)]
pub(super) struct Placement {
    is_queued: Arc<AtomicBool>,
}

/// A call that has left its caller's thread.
struct Carried {
    work: Pin<Box<dyn Future<Output = ()> + Send>>,
    placement: Placement,
    threads: Arc<Semaphore>,
}

/// Polls the work once, which a guest ends within two ticks, and has the rest carried on elsewhere. If the caller then
/// drops this future, the work is cancelled, and still runs on to write its record.
pub(super) async fn drive<T: Send + 'static, F>(
    threads: &Arc<Semaphore>,
    cancel: CancellationToken,
    work: impl FnOnce(Placement) -> F,
) -> Result<T>
where
    F: Future<Output = Result<T>> + Send + 'static,
{
    let placement = Placement::default();
    let mut work: Pin<Box<F>> = Box::pin(work(placement.clone()));
    if let Poll::Ready(done) = work.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        return done;
    }
    let (on_drop, (sender, receiver)) = (cancel.drop_guard(), oneshot::channel());
    Carried { work: Box::pin(async { drop(sender.send(work.await)) }), placement, threads: threads.clone() }.go_on();
    let done = receiver.await;
    on_drop.disarm();
    done.map_err(|error| Error::environment(Code::Internal, "toolpen stopped short in a call").caused_by(error))?
}

impl Placement {
    /// Moves the call to a thread of its own, unless it has one.
    pub(super) async fn own_thread(&self) {
        // Being pending once, outside a queue, is what gets it there.
        let mut has_yielded = false;
        poll_fn(|context| {
            if std::mem::replace(&mut has_yielded, true) {
                return Poll::Ready(());
            }
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }

    /// Waits for something that other calls hold, with no thread. A call that had to wait then has one of its own.
    pub(super) async fn queued<T>(&self, wait: impl Future<Output = T>) -> T {
        let (mut wait, mut has_waited) = (pin!(wait), false);
        let waited = poll_fn(|context| {
            let polled = wait.as_mut().poll(context);
            has_waited |= polled.is_pending();
            self.is_queued.store(polled.is_pending(), Ordering::Relaxed);
            polled
        });
        let got = waited.await;
        if has_waited {
            self.own_thread().await;
        }
        got
    }

    fn is_queued(&self) -> bool {
        self.is_queued.load(Ordering::Relaxed)
    }
}

impl Carried {
    fn go_on(mut self) {
        if let Some(permit) = self.threads.clone().try_acquire_owned().ok().filter(|_| !self.placement.is_queued()) {
            return self.on_thread(permit);
        }
        tokio::spawn(async move {
            if self.poll_while(Placement::is_queued).await.is_pending()
                && let Ok(permit) = self.threads.clone().acquire_owned().await
            {
                self.on_thread(permit);
            }
        });
    }

    fn on_thread(mut self, permit: OwnedSemaphorePermit) {
        tokio::task::spawn_blocking(move || {
            let polled = runtime::Handle::current().block_on(self.poll_while(|placement| !placement.is_queued()));
            drop(permit);
            if polled.is_pending() {
                self.go_on();
            }
        });
    }

    /// Polls the work for as long as it `belongs` here. Pending if it has not ended by then.
    async fn poll_while(&mut self, belongs: fn(&Placement) -> bool) -> Poll<()> {
        poll_fn(|context| {
            let polled = if belongs(&self.placement) { self.work.as_mut().poll(context) } else { Poll::Pending };
            if polled.is_pending() && belongs(&self.placement) { Poll::Pending } else { Poll::Ready(polled) }
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    #[tokio::test]
    async fn calls_that_queue_leave_their_threads_to_the_call_that_they_wait_for() {
        let (threads, gate) = (Arc::new(Semaphore::new(1)), Arc::new(Semaphore::new(0)));
        let call = |number: usize| {
            let gate = gate.clone();
            drive(&threads, CancellationToken::new(), move |placement| async move {
                placement.own_thread().await;
                match number {
                    50 => gate.add_permits(1),
                    _ => drop(placement.queued(gate.acquire()).await),
                }
                Ok(std::thread::current().id())
            })
        };
        let all = tokio::time::timeout(std::time::Duration::from_secs(60), join_all((0..=50).map(call))).await;
        assert!(all.unwrap().into_iter().all(|ended_on| ended_on.unwrap() != std::thread::current().id()));
    }
}
