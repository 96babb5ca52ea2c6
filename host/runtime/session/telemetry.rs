//! What a host tells those who watch it: each call that ends, its load and its notices. And a caller's trace context.

use std::time::Duration;

use super::Session;
use crate::ledger::{Health, Record};

/// What a host is doing at this moment.
pub(crate) struct Vitals {
    pub(crate) ledger: Health,
    pub(crate) running: usize,
    pub(crate) queued: usize,
}

impl Session {
    pub(crate) fn vitals(&self) -> Vitals {
        let (running, queued) = self.0.core.slots.load();
        Vitals { ledger: self.0.core.ledger.health(), running, queued }
    }

    /// What recovery has done, and what has befallen a server, since this was last asked.
    pub(crate) fn take_notices(&self) -> Vec<String> {
        self.0.core.take_notices()
    }

    /// What tells this host from the others of a fleet.
    pub(crate) fn writer(&self) -> &str {
        self.0.core.ledger.writer()
    }

    pub(crate) fn is_in_fleet(&self) -> bool {
        self.0.core.ledger.is_shared()
    }

    /// This session, with a W3C trace context for its calls' records. One that is not valid is ignored.
    pub(crate) fn with_traceparent(&self, traceparent: &str) -> Self {
        Self(self.0.with_traceparent(traceparent))
    }

    /// Tells `observer` of each call that ends. Only the first observer is kept.
    pub(crate) fn observe_calls(&self, observer: impl Fn(&Record, Duration) + Send + Sync + 'static) {
        let _ = self.0.core.observer.set(Box::new(observer));
    }
}
