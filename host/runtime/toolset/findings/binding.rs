//! What a decision on a finding is bound to. It covers no more than its operator was shown.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::{Candidate, Judged};
use crate::contract::{Descriptions, Digest, Identity, Result, Time, json};
use crate::policy::{self, Disposition};
use crate::review::filter::{Finding, Owner};

/// What a decision must name, beside the finding's own rule and paragraph.
#[derive(Clone, Default)]
pub(super) struct Binding {
    /// Each owner, with the digest of its grants and its publisher.
    owners: BTreeMap<String, Digest>,
    /// Each owner, with its identity. A skill's is its pack's digest.
    identities: BTreeMap<String, Identity>,
    is_of_summary: bool,
}

impl Binding {
    pub(super) fn of(finding: &Finding, block: &[Candidate], mode: Descriptions) -> Result<Self> {
        let mut binding = Self { is_of_summary: mode == Descriptions::Summary, ..Self::default() };
        for owner in &finding.owners {
            let candidate @ (pin, _) = block[owner.source];
            let identity = pin.tools.get(&owner.name).copied().unwrap_or(Identity(owner.digest));
            binding.identities.insert(owner.name.clone(), identity);
            binding.owners.insert(owner.name.clone(), authority(owner, candidate)?);
        }
        Ok(binding)
    }
}

/// The digest of an owner's grants and publisher. A skill can direct any tool of its pack, so it has the grants of all.
fn authority(owner: &Owner, (_, pack): Candidate) -> Result<Digest> {
    let tools = pack.tools().iter().filter(|tool| owner.skill.is_some() || tool.contract.name == owner.name);
    let grants = tools.map(|tool| json::digest(&json!(tool.grants)).map(|digest| digest.to_string()));
    json::digest(&json!([grants.collect::<Result<BTreeSet<_>>>()?, pack.publisher()]))
}

impl Judged {
    pub(crate) fn is_covered_by(&self, decided: &Disposition) -> bool {
        let (finding, binding) = (&self.finding, &self.binding);
        let is_bound = match decided.paragraph {
            Some(paragraph) => {
                paragraph == finding.paragraph
                    && decided.owners == binding.owners
                    && (decided.stops_all || !finding.stops_all)
            }
            None => decided.identities == binding.identities && (binding.is_of_summary || !decided.summary_only),
        };
        is_bound
            && decided.rule == finding.rule.word()
            && decided.severity >= finding.severity
            && decided.about.is_superset(&finding.about)
    }

    /// The lock's entry for a decision that the present user makes on it now.
    pub(super) fn disposition(&self, reason: Option<String>) -> Disposition {
        let Finding { rule, severity, stops_all, about, paragraph, .. } = &self.finding;
        Disposition {
            rule: rule.to_string(),
            severity: *severity,
            stops_all: *stops_all,
            about: about.clone(),
            paragraph: Some(*paragraph),
            reason,
            by: policy::operator(),
            at: Time::now(),
            owners: self.binding.owners.clone(),
            identities: BTreeMap::new(),
            summary_only: false,
        }
    }
}
