//! Which changes a pin would bring, and whether the operator has agreed to each class of them.

use super::Operator;
use super::review::Review;
use crate::contract::{Code, Error, Result};
use crate::ledger::{Action, PastDecision};
use crate::policy::{Folder, Pin, PinKind};
use crate::review::diff::{self, Change, Report, Risk};
use crate::runtime::backend::{self, Backend};
use crate::runtime::toolset::findings;

/// A review whose findings are waived and whose changes are accepted. Nothing else can be pinned.
pub(crate) struct Accepted<'a>(pub(super) &'a Review);

impl<T: ?Sized> Review<T> {
    /// Waives one of its findings, if the pack is then pinned.
    pub(crate) fn waive(&mut self, id: &str, reason: &str) -> Result<()> {
        findings::named(&mut self.findings, id)?.waive(reason).map(|waiver| self.pin.add_waiver(waiver))
    }

    pub(crate) fn check_findings(&self) -> Result<()> {
        findings::check(&self.findings, Some("add --waive"))
    }
}

impl Review {
    /// Each class of change above `compatible` must be among `classes`.
    pub(crate) fn accept(&self, classes: &[Risk]) -> Result<Accepted<'_>> {
        self.check_findings()
            .and_then(|()| check_classes(&self.report, classes, self.pin.kind()))
            .map(|()| Accepted(self))
    }
}

impl Operator {
    /// Puts a review to the operator. `choose` gives the classes of change that they accept, and `confirm` has the last
    /// word. A new version that they have neither accepted nor declined is kept as a held update, for the console.
    pub(crate) fn consider<'a>(
        &self,
        review: &'a Review,
        choose: impl FnOnce() -> Result<Vec<Risk>>,
        confirm: impl FnOnce() -> Result<()>,
    ) -> Result<Accepted<'a>> {
        let accepted = review.check_findings().and_then(|()| review.accept(&choose()?));
        accepted.and_then(|accepted| confirm().map(|()| accepted)).map_err(|error| {
            let is_undecided = matches!(error.code, Code::Held | Code::Unconfirmed | Code::Filtered);
            match is_undecided.then(|| self.hold_reviewed(review)) {
                Some(Err(unkept)) => error.and(format!("The console will not show this version: {unkept}")),
                _ => error,
            }
        })
    }
}

fn check_classes(report: &Report, accepted: &[Risk], kind: PinKind) -> Result<()> {
    if report.has_external_ref() {
        return Err(Error::refused(
            Code::ExternalRef,
            "a schema has a `$ref` that leaves the document, which is never accepted",
        ));
    }
    if report.unaccepted(accepted).is_empty() {
        return Ok(());
    }
    let words =
        |classes: Vec<Risk>, between: &str| classes.iter().map(Risk::to_string).collect::<Vec<_>>().join(between);
    let meanwhile = match kind {
        PinKind::Pack => "the pinned one still serves",
        PinKind::Server => "only the tools that have not changed still serve",
    };
    let message = format!(
        "the new version is held, and {meanwhile}: it has {} changes. To take them, add --accept {}",
        words(report.unaccepted(accepted), " and "),
        words(report.unaccepted(&[]), ",")
    );
    Err(Error::refused(Code::Held, message))
}

/// How a new version differs from the current pin.
pub(super) fn compare(folder: &Folder, current: &Pin, pin: &Pin, new: &dyn Backend) -> Report {
    let old = backend::pinned_version(folder, current);
    old.map_or_else(|| compare_blind(current, pin), |old| diff::compare(&old, &new.as_version()))
}

/// All that the lock alone can tell, once the pinned version's file is gone.
fn compare_blind(current: &Pin, pin: &Pin) -> Report {
    let unknown = |risk, summary: &str| Change {
        proven: false,
        ..Change::new(risk, "", format!("the pinned version's file is gone, so {summary}"))
    };
    let mut changes = Vec::new();
    if current.publisher != pin.publisher {
        changes.push(unknown(Risk::Identity, "all that is known is that another key signed this one"));
    }
    if pin.publisher.is_none() && current.digest != pin.digest {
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

/// Whether a first pin takes over from another publisher. What was unpinned under its name has left its settings, secrets
/// and private folder behind, and they pass to no other key or endpoint unasked. An unpin that cannot be read may be anyone's.
pub(super) fn takeover(last_unpin: Option<&PastDecision>, pin: &Pin) -> Report {
    let is_same = |unpin: &PastDecision| match (unpin.typed(), pin.kind()) {
        (Some(Action::Unpin { publisher, .. }), PinKind::Pack) => publisher == pin.signer(),
        (Some(Action::Unpin { source, .. }), PinKind::Server) => source == pin.source,
        _ => false,
    };
    let (path, what) = pin.publisher.map_or(("/source", "endpoint"), |_| ("/publisher", "key"));
    let summary = format!(
        "what was unpinned under this name had another {what}, and this one gets its settings, secrets and private folder"
    );
    let is_other = last_unpin.is_some_and(|unpin| !is_same(unpin));
    Report { changes: is_other.then(|| Change::new(Risk::Identity, path, summary)).into_iter().collect() }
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
        let needed = |old: &Pin, new: &Pin| compare_blind(old, new).unaccepted(&[]).len();
        assert_eq!(needed(&pin("a", signer), &pin("a", signer)), 0);
        assert_eq!(needed(&pin("a", signer), &pin("b", signer)), 2);
        assert_eq!(needed(&pin("a", signer), &pin("b", key())), 3);
        assert_eq!(needed(&pin("a", None), &pin("b", None)), 3);
    }

    #[test]
    fn each_class_above_compatible_must_be_accepted_by_name() {
        let changes =
            [Risk::Compatible, Risk::Widening, Risk::Destructive].map(|risk| Change::new(risk, "", "")).into();
        let (report, code) = (Report { changes }, |error: Error| error.code);
        assert_eq!(check_classes(&report, &[Risk::Destructive], PinKind::Pack).map_err(code), Err(Code::Held));
        assert_eq!(check_classes(&report, &[Risk::Widening, Risk::Destructive], PinKind::Pack).map_err(code), Ok(()));
    }
}
