//! The third stage: the backend runs an admitted call, and the host watches for a revocation or a violation.

use std::convert::Infallible;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::admit::{Admitted, OnRecord};
use super::handle::Handle;
use super::requested::Order;
use crate::contract::{Class, Code, Error, Failure, Purpose, Result, Trace};
use crate::ledger::{Facts, Ticket, Violation};
use crate::policy::{Pin, standing};
use crate::runtime::backend::{Finished, Supervisor, Ties};
use crate::runtime::core::Core;
use crate::runtime::toolset::pinned::PinnedTool;
use crate::upstream::{Drift, Witness};

/// How often a long call is looked at.
const WATCH: Duration = Duration::from_millis(25);

/// A running call's [`Supervisor`].
struct Overseer {
    core: Weak<Core>,
    tool: Arc<PinnedTool>,
    ticket: Ticket,
    purpose: Purpose,
}

/// A server's [`Witness`]. It outlasts the call, and must keep neither the host nor the server alive.
struct DriftRecorder {
    core: Weak<Core>,
    pin: Pin,
}

pub(super) async fn run(
    host: &Handle,
    Admitted { call, prepared, hold, .. }: &Admitted<'_>,
    order: &Order,
    cancel: &CancellationToken,
) -> Result<Finished> {
    let (core, tool, ticket) = (host.for_other_threads(), call.tool.clone(), call.ticket.clone());
    let (supervisor, trace) = (Arc::new(Overseer { core, tool, ticket, purpose: call.asked.purpose }), Arc::default());
    // A made-up reply must never become evidence for a pinned tool, or change a real file.
    let stand_in = order.stand_in.clone().filter(|_| call.asked.purpose == Purpose::Explore);
    let ties = Ties {
        supervisor,
        listener: order.listener.clone(),
        stand_in,
        draft: call.overlay.clone(),
        hold: hold.as_ref(),
        trace: &trace,
        cancel,
    };
    let mut finished = tokio::select! {
        biased;
        finished = prepared.run(ties) => finished,
        never = watch(host, call, &trace, cancel) => match never {},
    };
    if let (Finished::Sandboxed(ran), true) = (&mut finished, cancel.is_cancelled()) {
        let is_revoked = host.blocking().await.ledger.facts(&call.tool.subject)?.is_revoked;
        ran.result = Err(if is_revoked { Failure::revoked(call.tool.name()) } else { Failure::cancelled() });
    }
    Ok(finished)
}

/// Stops a call that is revoked. Quarantines one that has shown itself a liar at once, so that no kill lets it off.
async fn watch(host: &Handle, call: &OnRecord<'_>, trace: &Mutex<Trace>, cancel: &CancellationToken) -> Infallible {
    let mut is_caught = false;
    loop {
        tokio::time::sleep(WATCH).await;
        if host.is_seen_revoked(&call.tool.subject) {
            cancel.cancel();
        }
        if !is_caught && standing::is_violation(call.tool.declared.class, &trace.lock()) {
            is_caught = true;
            let so_far = trace.lock().clone();
            // If this fails the ledger remembers it, and it is tried again when the call ends.
            let _ = quarantine(host.blocking().await, call, so_far);
        }
    }
}

pub(super) fn quarantine(core: &Core, call: &OnRecord, trace: Trace) -> Result<()> {
    // By the lock as it is now: a promotion may have come while the call ran.
    let (current, pack) = (core.toolset().ok(), &call.tool.pack);
    let pin = current.iter().flat_map(|current| current.lock.all()).find(|pin| pin.digest == pack.pin.digest);
    let read_only = pack.backend.tools().iter().filter(|tool| tool.class() == Class::ReadOnly);
    let identities = read_only.filter_map(|tool| pack.pin.tools.get(&tool.contract.name));
    let despite = |identity| Some(pin.unwrap_or(&pack.pin).promotion(identity)?.despite.clone());
    let siblings = identities.map(|identity| (core.folder.identity(*identity), despite(*identity))).collect();
    core.ledger.quarantine(Violation { call: call.ticket.clone(), siblings, trace })
}

pub(super) fn witness(core: Weak<Core>, tool: &PinnedTool) -> Arc<dyn Witness> {
    Arc::new(DriftRecorder { core, pin: tool.pack.pin.clone() })
}

impl Overseer {
    fn allow(
        &self,
        method: &str,
        url: &str,
        may_send: impl FnOnce(&Facts) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.core.upgrade().ok_or_else(Failure::cancelled)?.ledger.note_request(&self.ticket, method, url, may_send)
    }
}

impl Supervisor for Overseer {
    fn allow_request(&self, method: &str, url: &str) -> Result<(), Failure> {
        self.allow(method, url, |now| if now.is_revoked { Err(Failure::revoked(self.tool.name())) } else { Ok(()) })
    }

    fn allow_call(&self, method: &str, address: &str) -> Result<(), Failure> {
        self.allow(method, address, |now| self.tool.claim().standing(now, self.purpose).map(drop))
    }

    fn witness(&self) -> Arc<dyn Witness> {
        witness(self.core.clone(), &self.tool)
    }
}

impl Witness for DriftRecorder {
    fn drifted(&self, drift: &Drift) -> Result<()> {
        let core = self.core.upgrade().ok_or_else(|| Error::environment(Code::Closed, "the host has been closed"))?;
        core.record_drift(&self.pin, drift)?;
        let name = &self.pin.name;
        core.notify(format!(
            "the server `{name}` has changed, so some of its tools have drifted: see `toolpen pin --server {name}`"
        ));
        Ok(())
    }

    fn failed(&self, report: String) {
        self.core.upgrade().inspect(|core| core.notify(report));
    }
}
