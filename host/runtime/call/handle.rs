//! What a call's stages may use of the core.
//!
//! They have only a [`Handle`], whose plain methods are quick, and so may run on the caller's thread. To reach the
//! [`Core`], and with it all that may block, a stage calls [`Handle::blocking`].

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::threads::Placement;
use crate::contract::{Outcome, text};
use crate::ledger::{Asked, DraftState, End, Reach, Receipt, Record, Rule, Subject, Ticket};
use crate::policy::Folder;
use crate::runtime::core::Core;
use crate::runtime::slots::Slots;
use crate::runtime::toolset::Toolset;

/// The part of the core that a call may use on an async worker.
pub(super) struct Handle(Arc<Core>, Placement);

impl Handle {
    pub(super) fn new(core: Arc<Core>, placement: Placement) -> Self {
        Self(core, placement)
    }

    /// Moves the call to a thread of its own, unless it has one, and gives it the whole core.
    pub(super) async fn blocking(&self) -> &Core {
        self.1.own_thread().await;
        &self.0
    }

    /// Waits for a slot, a turn or whatever else other calls hold, and has no thread meanwhile.
    pub(super) async fn queued<T>(&self, wait: impl Future<Output = T>) -> T {
        self.1.queued(wait).await
    }

    /// Takes a mutex whose holder may be waiting for the ledger.
    pub(super) async fn lock<'a, T>(&self, mutex: &'a Mutex<T>) -> MutexGuard<'a, T> {
        if let Some(guard) = mutex.try_lock() {
            return guard;
        }
        self.blocking().await;
        mutex.lock()
    }

    /// The core, for callbacks that a backend makes on threads of its own.
    pub(super) fn for_other_threads(&self) -> Weak<Core> {
        Arc::downgrade(&self.0)
    }

    pub(super) fn folder(&self) -> &Folder {
        &self.0.folder
    }

    pub(super) fn slots(&self) -> &Slots {
        &self.0.slots
    }

    pub(super) fn is_in_fleet(&self) -> bool {
        self.0.ledger.is_shared()
    }

    /// Whether a landing is under way, or was when its process died.
    pub(super) fn is_landing(&self) -> bool {
        self.0.landing.is_unsettled()
    }

    /// The toolset, if a few `stat`s show that it holds for this tool still, and it is on record.
    pub(super) fn toolset_at_once(&self, tool: &str) -> Option<Arc<Toolset>> {
        let toolset = self.0.toolset.read().clone();
        (!toolset.is_stale_for(tool) && toolset.is_on_record.get().is_some()).then_some(toolset)
    }

    pub(super) fn admit_at_once(&self, asked: &Asked, subject: &Subject, rule: Rule) -> Option<Ticket> {
        self.0.ledger.admit_at_once(asked, subject, rule)
    }

    pub(super) fn finish_at_once(&self, ticket: &Ticket, end: &End) -> Option<Receipt> {
        self.0.ledger.finish_at_once(ticket, end)
    }

    pub(super) async fn deliver(&self, receipt: Receipt, asked: Asked, end: End) -> (Record, Reach) {
        let core = if self.is_in_fleet() { self.blocking().await } else { &self.0 };
        core.ledger.deliver(receipt, asked, end)
    }

    pub(super) fn surely_has_no_listing(&self, run: &str) -> bool {
        self.0.ledger.surely_has_no_listing(run)
    }

    pub(super) fn others_news(&self) -> Option<u64> {
        self.0.ledger.others_news()
    }

    /// Drops the ledger's values that are past their retention, if it is time to.
    pub(super) async fn bound_values(&self, toolset: &Toolset) {
        let bounds = toolset.settings.retention.of_values();
        // A throwaway folder's settings have no say over the operator's ledger.
        if self.0.folder.explored_for.is_none() && self.0.ledger.are_values_due(bounds) {
            // The call is on record. If they cannot be dropped now, `prune` will say why.
            let _ = self.blocking().await.ledger.bound_values(bounds);
        }
    }

    pub(super) fn is_draft_seen_as(&self, run: &str, known: Option<DraftState>) -> bool {
        self.0.ledger.is_draft_seen_as(run, known)
    }

    pub(super) fn is_seen_revoked(&self, subject: &Subject) -> bool {
        self.0.ledger.is_seen_revoked(subject)
    }

    /// Tells the log and the observer of a call that has ended.
    pub(super) fn report(&self, record: &Record, waited: Duration) {
        let Record { id, tool, outcome, client, run, traceparent, failure, .. } = record;
        let (code, micros) = (failure.as_ref().map(|failure| failure.code.as_str()), waited.as_micros() as u64);
        macro_rules! log {
            ($level:ident, $message:literal) => {
                tracing::$level!(call = %id, tool = &*text::one_line(tool), outcome = outcome.word(), code, client, run, traceparent, micros, $message)
            };
        }
        match outcome {
            Outcome::Violation => log!(warn, "a read-only tool tried to change something, and is quarantined"),
            _ => log!(debug, "a call has ended"),
        }
        self.0.observer.get().inspect(|observer| observer(record, waited));
    }
}
