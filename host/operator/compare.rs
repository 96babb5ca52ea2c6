//! How a version that is to be pinned differs from what had its name before.

use crate::ledger::{Action, PastDecision};
use crate::policy::{Folder, Pin, PinKind};
use crate::review::diff::{self, Change, Report, Risk};
use crate::runtime::backend::{self, Backend};

/// How a new version differs from the current pin.
pub(super) fn with_current(folder: &Folder, current: &Pin, pin: &Pin, new: &dyn Backend) -> Report {
    let old = backend::pinned_version(folder, current);
    old.map_or_else(|| blindly(current, pin), |old| diff::compare(&old, &new.as_version()))
}

/// All that the lock alone can tell, once the pinned version's file is gone.
fn blindly(current: &Pin, pin: &Pin) -> Report {
    let unknown = |risk, summary: &str| Change {
        proven: false,
        ..Change::new(risk, "", format!("the pinned version's file is gone, so {summary}"))
    };
    let mut changes = Vec::new();
    if current.publisher != pin.publisher {
        changes.push(unknown(Risk::Identity, "all that is known is that another key signed this one"));
    }
    if pin.kind() == PinKind::Server && current.digest != pin.digest {
        changes.push(unknown(Risk::Identity, "this may be another server"));
    }
    if current.digest != pin.digest {
        changes.extend([
            unknown(Risk::Destructive, "this one may break its callers"),
            unknown(Risk::Widening, "this one may allow more"),
        ]);
    }
    Report { changes }
}

/// Whether a first pin takes over from another publisher. What was unpinned under its name has left its settings,
/// secrets and private folder behind, and they pass to no other key or endpoint unasked. An unpin that cannot be read
/// may be anyone's.
pub(super) fn takeover(last_unpin: Option<&PastDecision>, pin: &Pin) -> Report {
    let (path, what, is_same) = match pin.kind() {
        PinKind::Pack => ("/publisher", "key", last_unpin.is_none_or(|unpin| had_signer(unpin, pin))),
        PinKind::Server => ("/source", "endpoint", last_unpin.is_none_or(|unpin| had_source(unpin, &pin.source))),
    };
    let summary = format!(
        "what was unpinned under this name had another {what}, and this one gets its settings, secrets and private folder"
    );
    Report { changes: Vec::from_iter((!is_same).then(|| Change::new(Risk::Identity, path, summary))) }
}

fn had_signer(unpin: &PastDecision, pin: &Pin) -> bool {
    matches!(unpin.typed(), Some(Action::Unpin { publisher, .. }) if publisher == pin.signer())
}

/// Whether the server that was unpinned had this endpoint.
pub(super) fn had_source(unpin: &PastDecision, endpoint: &str) -> bool {
    matches!(unpin.typed(), Some(Action::Unpin { source, .. }) if source == endpoint)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::contract::{Digest, Time};
    use crate::pack::{PublicKey, SigningKey};

    fn key() -> Option<PublicKey> {
        Some(SigningKey::generate().unwrap().public())
    }

    fn pin(file: &str, publisher: Option<PublicKey>) -> Pin {
        let pin = json!({"name": "notes", "version": "1", "source": "here", "digest": Digest::of(file), "tools": {}});
        Pin { publisher, ..serde_json::from_value(pin).unwrap() }
    }

    fn after_unpin(detail: Value, pin: &Pin) -> Vec<Risk> {
        let (who, subject, host) = Default::default();
        let unpin =
            PastDecision { at: Time(0), who, action: "unpin".into(), pack: None, subject, detail, host, number: 1 };
        takeover(Some(&unpin), pin).unaccepted(&[])
    }

    #[test]
    fn a_name_passes_to_another_key_or_endpoint_only_as_a_change_of_identity() {
        let (pack, server) = (pin("a", key()), pin("a", None));
        let unpin = |publisher: &str, source| json!({"version": "1", "publisher": publisher, "source": source});
        assert_eq!(after_unpin(unpin(&pack.signer(), "elsewhere"), &pack), []);
        assert_eq!(after_unpin(unpin("SHA256:another", "here"), &pack), [Risk::Identity]);
        assert_eq!(after_unpin(unpin("unsigned", "here"), &server), []);
        assert_eq!(after_unpin(unpin("unsigned", "elsewhere"), &server), [Risk::Identity]);
        assert!(takeover(None, &pack).changes.is_empty());
    }

    #[test]
    fn an_unpin_that_cannot_be_read_is_taken_for_another_publishers() {
        assert_eq!(after_unpin(json!({"publisher": 7}), &pin("a", key())), [Risk::Identity]);
    }

    #[test]
    fn without_the_old_file_any_other_version_needs_every_class_accepted() {
        let signer = key();
        let needed = |old: &Pin, new: &Pin| blindly(old, new).unaccepted(&[]).len();
        assert_eq!(needed(&pin("a", signer), &pin("a", signer)), 0);
        assert_eq!(needed(&pin("a", signer), &pin("b", signer)), 2);
        assert_eq!(needed(&pin("a", signer), &pin("b", key())), 3);
        assert_eq!(needed(&pin("a", None), &pin("b", None)), 3);
    }
}
