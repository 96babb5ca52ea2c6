//! Sending an admitted call to its server, and putting on record what the connection finds.

use std::sync::{Arc, Weak};

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::core::{Core, decision};
use super::toolset::{PinnedTool, Server};
use super::{Host, admit};
use crate::contract::limits::MAX_RECORDED_CHANGES;
use crate::contract::{Class, Code, Error, EventKind, Listener, Result};
use crate::ledger::{Admission, Record};
use crate::policy::Pin;
use crate::upstream::{Answer, Drift, Endpoint, Launch, Order, Witness};

/// Stands for the method in the record of a call that was sent.
const METHOD: &str = "CALL";

/// It outlasts the call, and must not keep the host alive.
struct Recorder {
    core: Weak<Core>,
    pin: Pin,
}

impl Core {
    pub(super) fn record_drift(&self, pin: &Pin, Drift { held, report }: &Drift) -> Result<()> {
        let changes = &report.changes[..report.changes.len().min(MAX_RECORDED_CHANGES)];
        let detail = json!({"tool": held, "changes": report.classes(), "report": changes});
        let identities = held.iter().filter_map(|tool| pin.tools.get(tool).copied());
        self.ledger.hold_drifted(identities, &decision("drift", Some(&pin.name), pin.digest, detail))
    }
}

impl Witness for Recorder {
    fn drifted(&self, drift: &Drift) -> Result<()> {
        let core = self.core.upgrade().ok_or_else(|| Error::environment(Code::Closed, "the host has been closed"))?;
        core.record_drift(&self.pin, drift)?;
        let name = &self.pin.name;
        core.notify(format!(
            "the server `{name}` has changed, so some of its tools are held: see `toolpen pin --server {name}`"
        ));
        Ok(())
    }

    fn failed(&self, report: String) {
        self.core.upgrade().inspect(|core| core.notify(report));
    }
}

impl Host {
    pub(super) async fn relay(
        &self,
        tool: &Arc<PinnedTool>,
        (server, launch): (&Server, Launch),
        arguments: &Value,
        record: &mut Record,
        listener: Option<Listener>,
        cancel: &CancellationToken,
    ) -> Answer {
        let address = match server.snapshot.endpoint() {
            Endpoint::Url(url) => format!("{url}#{}", tool.name()),
            Endpoint::Command(_) => format!("stdio:{}", tool.name()),
        };
        let (core, pinned, id, purpose, url) =
            (self.core.clone(), tool.clone(), record.id.clone(), record.purpose, address.clone());
        let is_hashed = record.is_hashed;
        // Starting the server takes a while, and its standing may have changed meanwhile.
        let before_sending = move || {
            let may_send = |now: &Admission| admit::standing(&pinned, now, purpose).map(drop);
            core.ledger.note_request((&id, is_hashed), &pinned.subject, (METHOD, &url), may_send)
        };
        let order = Order {
            launch,
            tool: tool.index,
            arguments: arguments.clone(),
            before_sending: Box::new(before_sending),
            witness: Arc::new(Recorder { core: Arc::downgrade(&self.core), pin: tool.pack.pin.clone() }),
            listener,
            cancel: cancel.clone(),
        };
        let answer = server.link.call(order).await;
        if answer.was_sent {
            let kind = if tool.declared.class == Class::Mutating { EventKind::Request } else { EventKind::Fetch };
            record.trace.note(kind, &address, METHOD);
        }
        answer
    }
}
