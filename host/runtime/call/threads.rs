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
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::contract::Result;
use crate::os;

/// How a call tells whoever polls it where it wants to be.
#[derive(Clone, Default)]
pub(super) struct Placement {
    is_queued: Arc<AtomicBool>,
}

/// A call that has not ended. If it is dropped, it runs on to write its record.
struct Carried<T: 'static> {
    work: Option<Pin<Box<dyn Future<Output = T> + Send>>>,
    placement: Placement,
    runtime: runtime::Handle,
}

/// Polls the work once, which a guest ends within two ticks, and then gives it one of the `threads` whenever it is in no
/// queue. If the caller drops this future, the work is cancelled, and still runs on to write its record.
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
    let mut call = Carried { work: Some(work), placement, runtime: runtime::Handle::current() };
    let on_drop = cancel.drop_guard();
    let done = loop {
        if let Poll::Ready(done) = call.poll_while(Placement::is_queued).await {
            break done;
        }
        let thread = threads.clone().acquire_owned().await;
        let on_thread = move || {
            let _thread = thread;
            let polled = runtime::Handle::current().block_on(call.poll_while(|placement| !placement.is_queued()));
            Ok((call, polled))
        };
        match os::off_thread(on_thread).await? {
            (_, Poll::Ready(done)) => break done,
            (queued, Poll::Pending) => call = queued,
        }
    };
    on_drop.disarm();
    done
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

impl<T> Carried<T> {
    /// Polls the work for as long as it `belongs` here. Pending if it has not ended by then.
    async fn poll_while(&mut self, belongs: fn(&Placement) -> bool) -> Poll<T> {
        poll_fn(|context| {
            // Taken out, so that work which panics is not polled again.
            let Some(mut work) = self.work.take_if(|_| belongs(&self.placement)) else {
                return Poll::Ready(Poll::Pending);
            };
            let polled = work.as_mut().poll(context);
            self.work = polled.is_pending().then_some(work);
            if polled.is_pending() && belongs(&self.placement) { Poll::Pending } else { Poll::Ready(polled) }
        })
        .await
    }
}

impl<T> Drop for Carried<T> {
    /// It has been cancelled, so it ends soon. It needs no task, since its caller's runtime may never run one again.
    fn drop(&mut self) {
        if let Some(work) = self.work.take() {
            self.runtime.spawn_blocking(|| drop(runtime::Handle::current().block_on(work)));
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use futures_util::future::join_all;

    use super::*;

    #[test]
    fn a_queued_call_that_is_dropped_ends_though_its_runtime_is_idle() {
        let (threads, cancel) = (Arc::new(Semaphore::new(0)), CancellationToken::new());
        let (ended, has_ended) = std::sync::mpsc::channel();
        let call = drive(&threads, cancel.clone(), |placement| async move {
            placement.queued(cancel.cancelled()).await;
            ended.send(()).unwrap();
            Ok(())
        });
        let runtime = runtime::Builder::new_current_thread().build().unwrap();
        assert!(runtime.block_on(async { call.now_or_never() }).is_none());
        has_ended.recv_timeout(std::time::Duration::from_secs(60)).unwrap();
    }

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
