//! The filter, applied to the packs of a folder: what it finds, what each finding costs, and what an operator has
//! decided about it.
//!
//! `screen` reads a block of packs, and gives each finding as a [`Judged`], with its [`Cost`]. `binding` says which of
//! the lock's decisions cover one, and `decide` makes new ones. `outcome` tells what is then left out, what remains,
//! and why a pin stops. `cache` spares the filter a second reading of the same text.

mod binding;
mod cache;
mod decide;
mod outcome;
mod screen;

use self::binding::Binding;
pub(crate) use self::cache::{Cache, Screened};
pub(crate) use self::decide::{accept_without, named, unknown};
pub(crate) use self::outcome::{LeftOut, Omissions, Remainder, Remedy, check, unaccepted_tools};
pub(crate) use self::screen::{Candidate, judge};
#[cfg(feature = "cli")]
pub(crate) use self::{
    outcome::{Name, forecast},
    screen::judge_unpinned,
};
use crate::contract::limits::MAX_REVIEWED_WARNINGS;
use crate::review::filter::{Finding, Owner, Severity};

/// What the model goes without, because of one finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Cost {
    Nothing,
    /// Its skill is left out, and the rest of the pack serves.
    Skill,
    /// Its tool is left out. The other tools run the same code, so they serve only if the operator accepts that.
    Tool,
    /// The whole pack or server.
    Pack,
}

/// A finding, and what an operator has said of it.
#[derive(Clone)]
pub(crate) struct Judged {
    pub(crate) finding: Finding,
    /// The reason for its waiver.
    pub(crate) waived: Option<String>,
    /// What it costs unless it is waived.
    stake: Cost,
    /// Whether the operator has accepted its pack without the tool.
    is_rest_accepted: bool,
    binding: Binding,
}

impl Judged {
    pub(crate) fn cost(&self) -> Cost {
        if self.waived.is_some() { Cost::Nothing } else { self.stake }
    }

    /// Whether it keeps its whole pack from being pinned or served.
    pub(crate) fn blocks(&self) -> bool {
        match self.cost() {
            Cost::Nothing | Cost::Skill => false,
            Cost::Tool => !self.is_rest_accepted,
            Cost::Pack => true,
        }
    }

    /// The one tool or skill that it takes out of its pack.
    pub(crate) fn leaves_out(&self) -> Option<&Owner> {
        self.finding.owners.first().filter(|_| matches!(self.cost(), Cost::Skill | Cost::Tool))
    }

    /// The pack that was admitted last of those that contribute.
    pub(crate) fn blamed(&self) -> Option<&Owner> {
        self.finding.owners.iter().max_by_key(|owner| owner.source)
    }
}

/// The findings that a review shows, which are every refusal and the gravest warnings, and how many it does not show.
pub(crate) fn for_review(findings: &[Judged]) -> (Vec<&Judged>, usize) {
    let (mut shown, mut warnings): (Vec<_>, Vec<_>) =
        findings.iter().partition(|judged| judged.finding.severity == Severity::Refuse);
    warnings.sort_by_key(|judged| judged.waived.is_some());
    let more = warnings.len().saturating_sub(MAX_REVIEWED_WARNINGS);
    shown.extend(warnings.into_iter().take(MAX_REVIEWED_WARNINGS));
    (shown, more)
}
