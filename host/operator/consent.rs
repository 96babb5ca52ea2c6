//! Which changes a pin would bring, and whether the operator has agreed to each class of them.

use super::Operator;
use super::review::Review;
use crate::contract::{Code, Error, Result};
use crate::policy::PinKind;
use crate::review::diff::{Report, Risk};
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
    /// Accepts a review that needs nobody to be asked. It fails if there is a finding, or a change above `compatible`.
    pub(crate) fn accept_plain<'a>(&self, review: &'a Review) -> Result<Accepted<'a>> {
        review.accept(&[])
    }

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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::review::diff::Change;

    #[test]
    fn each_class_above_compatible_must_be_accepted_by_name() {
        let changes =
            [Risk::Compatible, Risk::Widening, Risk::Destructive].map(|risk| Change::new(risk, "", "")).into();
        let (report, code) = (Report { changes }, |error: Error| error.code);
        assert_eq!(check_classes(&report, &[Risk::Destructive], PinKind::Pack).map_err(code), Err(Code::Held));
        assert_eq!(check_classes(&report, &[Risk::Widening, Risk::Destructive], PinKind::Pack).map_err(code), Ok(()));
    }
}
