//! What a server says unasked, seen in order and metered before the SDK gets it.
//!
//! The SDK gives each notification a task of its own. A flood would then be unbounded, and a call could overtake the
//! notice that its tool has changed.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::Fault;
use crate::contract::limits::{MAX_NOTICE_BYTES, MAX_SECRET_BYTES, MAX_STDERR_BYTES, UNASKED_MESSAGE_BYTES, Unit};
use crate::contract::{Level, Limit, Reporter, json, text};
use crate::upstream::Launch;
use crate::upstream::launch::Mask;

/// What the parts of one connection tell each other.
pub(super) struct Signals {
    pub(super) mask: Mask,
    /// The calls in flight, by their progress tokens as JSON.
    pub(super) calls: Mutex<HashMap<String, Option<Arc<Reporter>>>>,
    pub(super) ended: CancellationToken,
    fault: OnceLock<Fault>,
    is_stale: AtomicBool,
    wake: Notify,
    /// The unsolicited output since our last request.
    unasked_bytes: AtomicU64,
    allowed_bytes: u64,
    stderr: Mutex<Vec<u8>>,
}

impl Signals {
    pub(super) fn new(launch: &Launch) -> Self {
        Self {
            mask: launch.mask(),
            calls: Mutex::default(),
            ended: CancellationToken::new(),
            fault: OnceLock::new(),
            is_stale: AtomicBool::new(false),
            wake: Notify::new(),
            unasked_bytes: AtomicU64::new(0),
            allowed_bytes: launch.limits.get(Limit::OutputBytes),
            stderr: Mutex::default(),
        }
    }

    pub(super) fn mark_stale(&self) {
        self.is_stale.store(true, Ordering::SeqCst);
        self.wake.notify_one();
    }

    pub(super) fn take_stale(&self) -> bool {
        self.is_stale.swap(false, Ordering::SeqCst)
    }

    pub(super) async fn woken(&self) {
        self.ended.run_until_cancelled(self.wake.notified()).await;
    }

    /// Ends the connection. Only the first fault is kept, since later ones follow from it.
    pub(super) fn end(&self, fault: Fault) {
        self.fault.get_or_init(|| fault);
        self.ended.cancel();
    }

    /// Ends the connection, and gives the cause with the end of the server's stderr.
    pub(super) fn explain(&self, fault: Fault) -> Fault {
        let Fault { what, detail } = self.fault.get_or_init(|| fault);
        self.ended.cancel();
        let stderr = self.mask.text(&String::from_utf8_lossy(&self.stderr.lock()));
        let stderr = text::end(&stderr, MAX_STDERR_BYTES);
        let detail = format!("{}\n{stderr}", text::cut(&self.mask.text(detail), MAX_STDERR_BYTES));
        Fault::new(what).with(text::printable(detail.trim()))
    }

    /// Counts output that answers nothing. False once there has been too much.
    pub(super) fn allows(&self, bytes: u64) -> bool {
        if self.unasked_bytes.fetch_add(bytes, Ordering::SeqCst) + bytes > self.allowed_bytes {
            let allowed = Unit::Bytes.show(self.allowed_bytes);
            self.end(Fault::new(format!("flooded its output, past the limit `output_bytes` of {allowed}")));
        }
        !self.ended.is_cancelled()
    }

    pub(super) fn is_flooded(&self) -> bool {
        self.unasked_bytes.load(Ordering::SeqCst) > self.allowed_bytes
    }

    /// Keeps the end of stderr: more than is shown, so that a secret at the edge is still whole when it is masked.
    pub(super) fn keep_stderr(&self, bytes: &[u8]) {
        let mut kept = self.stderr.lock();
        kept.extend_from_slice(bytes);
        let excess = kept.len().saturating_sub(MAX_STDERR_BYTES + MAX_SECRET_BYTES as usize);
        kept.drain(..excess);
    }

    fn notice(&self, message: &Value) {
        let params = &message["params"];
        let prose = |value: &Value| {
            let whole = json::as_text(value);
            text::cut(&self.mask.text(&whole), MAX_NOTICE_BYTES).into_owned()
        };
        match message["method"].as_str().unwrap_or_default() {
            "notifications/tools/list_changed" => self.mark_stale(),
            "notifications/progress" => {
                let reporter = self.calls.lock().get(&params["progressToken"].to_string()).cloned().flatten();
                if let Some((reporter, done)) = reporter.zip(params["progress"].as_f64()) {
                    reporter.progress(done, params["total"].as_f64(), params.get("message").map(prose).as_deref());
                }
            }
            // A log names no call. With several in flight it could reach another client than the one it speaks of.
            "notifications/message" => {
                let calls = self.calls.lock();
                let level = match params["level"].as_str().unwrap_or_default() {
                    "critical" | "alert" | "emergency" => Level::Error,
                    level => level.parse().unwrap_or(Level::Info),
                };
                let only = calls.values().flatten().filter(|_| calls.len() == 1);
                only.for_each(|reporter| reporter.log(level, &prose(&params["data"])));
            }
            _ => {}
        }
    }
}

pub(super) struct Gate<T> {
    inner: T,
    signals: Arc<Signals>,
    /// How many of our requests have no answer yet.
    owed: u64,
}

impl<T> Gate<T> {
    pub(super) fn new(inner: T, signals: Arc<Signals>) -> Self {
        Self { inner, signals, owed: 0 }
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Gate<T> {
    type Error = T::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        if matches!(message, JsonRpcMessage::Request(_)) {
            self.owed += 1;
            self.signals.unasked_bytes.store(0, Ordering::SeqCst);
        }
        self.inner.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let message = self.signals.ended.run_until_cancelled(self.inner.receive()).await??;
            if matches!(message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_)) && self.owed > 0 {
                self.owed -= 1;
                return Some(message);
            }
            let plain = json!(message);
            if !self.signals.allows(UNASKED_MESSAGE_BYTES + json::size(&plain)) {
                return None;
            }
            match message {
                JsonRpcMessage::Notification(_) => self.signals.notice(&plain),
                other => return Some(other),
            }
        }
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.inner.close().await
    }
}
