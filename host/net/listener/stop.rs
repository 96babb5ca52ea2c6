//! How a server ends: at the first signal it finishes the calls in flight, and at the second it cancels them.

use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::contract::{IoContext, Result};

const LAST_SEND: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub(crate) struct Stop {
    /// Take no more requests, and wait for no more answers or changes.
    pub(crate) closed: CancellationToken,
    /// Cancel the calls in flight.
    pub(crate) aborted: CancellationToken,
    pub(crate) calls: TaskTracker,
}

impl Stop {
    pub(crate) fn on_signals() -> Result<Self> {
        let listen = |kind| signal(kind).cannot("listen for", "signals");
        let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
        let stop = Self::default();
        let steps = [stop.closed.clone(), stop.aborted.clone()];
        tokio::spawn(async move {
            for step in steps {
                tokio::select! {
                    _ = terminate.recv() => step.cancel(),
                    _ = interrupt.recv() => step.cancel(),
                }
            }
        });
        Ok(stop)
    }

    /// A `Stop` for one client's part of the server: it ends with this one, and can also be ended alone.
    pub(crate) fn child(&self) -> Self {
        Self { closed: self.closed.child_token(), aborted: self.aborted.child_token(), calls: self.calls.clone() }
    }

    pub(crate) fn abort(&self) {
        self.closed.cancel();
        self.aborted.cancel();
    }

    /// Awaits a send to a client. Returns false if the server is closing and the client does not read in time.
    pub(crate) async fn send(&self, sent: impl Future) -> bool {
        tokio::select! {
            biased;
            _ = sent => true,
            () = async { self.closed.cancelled().await; tokio::time::sleep(LAST_SEND).await } => false,
        }
    }

    pub(crate) async fn calls_ended(&self) {
        self.calls.close();
        self.calls.wait().await;
    }
}
