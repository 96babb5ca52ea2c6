//! What a host tells those who watch it: each call that ends, its load and its notices. And a caller's trace context.

use std::sync::Arc;
use std::time::Duration;

use super::Session;
use crate::ledger::{Health, Record};
use crate::runtime::call::Runner;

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

    /// What tells this host from the others of a fleet, and whether it is in one.
    pub(crate) fn writer(&self) -> (&str, bool) {
        (self.0.core.ledger.writer(), self.0.core.ledger.is_shared())
    }

    /// This session, with a W3C trace context for its calls' records. One that is not valid is ignored.
    pub(crate) fn with_traceparent(&self, traceparent: &str) -> Self {
        Self(Runner { traceparent: valid_part(traceparent.trim()).map(Into::into), ..self.0.clone() })
    }

    pub(crate) fn traceparent(&self) -> Option<Arc<str>> {
        self.0.traceparent.clone()
    }

    /// Tells `observer` of each call that ends. Only the first observer is kept.
    pub(crate) fn observe_calls(&self, observer: impl Fn(&Record, Duration) + Send + Sync + 'static) {
        let _ = self.0.core.observer.set(Box::new(observer));
    }
}

/// The fields of a valid `traceparent`. A later version may have more fields, which are dropped.
fn valid_part(traceparent: &str) -> Option<&str> {
    let (known, rest) = traceparent.split_at_checked(55)?;
    let [version, trace, parent, flags] = <[&str; 4]>::try_from(known.split('-').collect::<Vec<_>>()).ok()?;
    let is_hex = |field: &str, length| {
        field.len() == length && field.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    };
    let is_id = |field: &str, length| is_hex(field, length) && field.contains(|c| c != '0');
    let ends_well = rest.is_empty() || (version != "00" && rest.starts_with('-'));
    (is_hex(version, 2) && version != "ff" && is_id(trace, 32) && is_id(parent, 16) && is_hex(flags, 2) && ends_well)
        .then_some(known)
}

#[cfg(test)]
mod tests {
    use super::valid_part;

    #[test]
    fn only_a_valid_traceparent_is_kept() {
        let good = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
        let later = good.replacen("00", "01", 1);
        assert_eq!((valid_part(good), valid_part(&format!("{later}-more"))), (Some(good), Some(&*later)));
        for bad in [
            good.to_uppercase(),
            format!("{good}-more"),
            good.replacen("00", "ff", 1),
            good.replace("b7ad6b7169203331", "0000000000000000"),
            good.replace("-01", "-é"),
            String::new(),
        ] {
            assert_eq!(valid_part(&bad), None, "{bad}");
        }
    }
}
