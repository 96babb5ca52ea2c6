//! Which changes a pin would bring, and whether the operator has agreed to each class of them, and has decided on
//! each finding that would stop it.

use super::Operator;
use super::review::Review;
use crate::contract::{Code, Error, Result};
use crate::policy::PinKind;
use crate::review::diff::{Report, Risk};
use crate::runtime::toolset::findings::{self, Remedy};

/// A review that no finding stops, and whose changes are accepted. Nothing else can be pinned.
pub(crate) struct Accepted<'a>(pub(super) &'a Review);

/// An operator's decisions on the findings of a review.
#[derive(Default)]
pub(crate) struct Exceptions<'a> {
    /// The ids of the findings that are harmless.
    pub(crate) waive: &'a [String],
    pub(crate) reason: &'a str,
    /// The refused tools without which the rest is accepted.
    pub(crate) without: &'a [String],
}

impl Exceptions<'_> {
    /// Adds them to a review. They take effect if the pack is then pinned.
    pub(crate) fn apply(&self, review: &mut Review) -> Result<()> {
        // A waiver puts text back into the block, which may bring up a finding that another id names.
        let mut ids: Vec<&String> = self.waive.iter().collect();
        while let Some(first) = ids.first() {
            let (found, later): (Vec<_>, Vec<_>) =
                ids.iter().map(|id| (*id, findings::named(&review.findings, id))).partition(|(_, it)| it.is_some());
            if found.is_empty() {
                return Err(findings::unknown(&review.findings, first));
            }
            for judged in found.into_iter().filter_map(|(_, judged)| judged) {
                judged.waiver(self.reason)?.add_to(&mut review.pin.waivers);
            }
            ids = later.into_iter().map(|(id, _)| id).collect();
            review.judge_again()?;
        }
        for tool in self.without {
            let accepted = findings::accept_without(&review.findings, tool)?;
            accepted.into_iter().for_each(|(_, acceptance)| acceptance.add_to(&mut review.pin.without));
        }
        if self.without.is_empty() { Ok(()) } else { review.judge_again() }
    }
}

impl<T: ?Sized> Review<T> {
    /// Fails if the filter stops the pin.
    pub(crate) fn check_findings(&self, remedy: Remedy) -> Result<()> {
        findings::check(&self.findings, self.remainder.is_emptied, remedy)
    }
}

impl Review {
    /// Each class of change above `compatible` must be among `classes`.
    pub(crate) fn accept(&self, classes: &[Risk]) -> Result<Accepted<'_>> {
        self.check_findings(Remedy::Flags)
            .and_then(|()| check_classes(&self.report, classes, self.pin.kind()))
            .map(|()| Accepted(self))
    }
}

impl Operator {
    /// Accepts a review that needs nobody to be asked. It fails if a finding stops it, or a change is above
    /// `compatible`.
    pub(crate) fn accept_plain<'a>(&self, review: &'a Review) -> Result<Accepted<'a>> {
        review.accept(&[])
    }

    /// Puts a review to the operator. `accepts_rest` is asked if refused tools are all that stops it, `choose` gives
    /// the classes of change that they accept, and `confirm` has the last word. A new version that they have neither
    /// accepted nor declined is kept as a held update, for the console.
    pub(crate) fn consider<'a>(
        &self,
        review: &'a mut Review,
        accepts_rest: impl FnOnce(&[String]) -> Result<bool>,
        choose: impl FnOnce(&Report) -> Result<Vec<Risk>>,
        confirm: impl FnOnce() -> Result<()>,
    ) -> Result<Accepted<'a>> {
        let without = findings::unaccepted_tools(&review.findings, review.remainder.is_emptied);
        if !without.is_empty() && accepts_rest(&without)? {
            Exceptions { without: &without, ..Exceptions::default() }.apply(review)?;
        }
        let review = &*review;
        let accepted = review.check_findings(Remedy::Flags).and_then(|()| review.accept(&choose(&review.report)?));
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
