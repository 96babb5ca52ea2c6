//! What an operator has decided about one finding of the filter, as the lock keeps it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::contract::{Digest, Identity, Time};
use crate::review::filter::Severity;

/// An operator's decision on one finding. Among a pin's `waivers`, it says that the finding is harmless. In its
/// `without`, it accepts the rest of a pack without the tool that the finding refuses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Disposition {
    pub(crate) rule: String,
    /// A decision on a warning does not cover a refusal.
    pub(crate) severity: Severity,
    /// Whether it covers a finding that stops its whole pack.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) stops_all: bool,
    /// The other packs' tools that the text was found to speak of.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) about: BTreeSet<String>,
    /// The digest of the text that was found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) paragraph: Option<Digest>,
    /// A waiver has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
    pub(crate) by: String,
    pub(crate) at: Time,
    /// Each tool or skill that the finding names, with the digest of its grants and its publisher.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) owners: BTreeMap<String, Digest>,
    /// A waiver from version 1 of the lock has these in place of `paragraph` and `owners`: the identity of each tool
    /// or skill, which ties it to one version of a pack.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) identities: BTreeMap<String, Identity>,
    /// Whether a waiver with `identities` was given under `descriptions = "summary"`, and so covers none of the text
    /// that other modes add.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) summary_only: bool,
}

impl Disposition {
    /// Whether it can pass to another version of its pack.
    pub(crate) fn is_lasting(&self) -> bool {
        self.paragraph.is_some()
    }

    /// Whether it is bound in exactly one of the two ways.
    pub(super) fn is_whole(&self) -> bool {
        match self.is_lasting() {
            true => !self.owners.is_empty() && self.identities.is_empty() && !self.summary_only,
            false => !self.identities.is_empty() && self.owners.is_empty() && !self.stops_all,
        }
    }

    /// Adds it to a list, in place of any earlier decision on the same finding.
    pub(crate) fn add_to(self, list: &mut Vec<Self>) {
        let is_same =
            |old: &Self| self == Self { reason: self.reason.clone(), by: self.by.clone(), at: self.at, ..old.clone() };
        match list.iter().position(is_same) {
            Some(place) => list[place] = self,
            None => list.push(self),
        }
    }
}
