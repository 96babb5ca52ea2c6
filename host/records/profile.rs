//! One tool: what it declares, beside what its calls did.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use super::Records;
use super::status::ToolStatus;
use crate::contract::limits::{MAX_PROFILED_CALLS, MAX_PROFILED_EVENTS};
use crate::contract::{Descriptions, Error, Grants, Identity, Label, Outcome, Result, Standing};
use crate::ledger::{Filter, Record, Weight};
use crate::policy::Promotion;
use crate::review::render;
use crate::review::usage::Usage;
use crate::runtime::toolset::findings::Judged;

/// A trace may be long, so few are read at first.
const FIRST_STEP: usize = 5;

pub(crate) struct Profile {
    pub(crate) status: ToolStatus,
    pub(crate) identity: Identity,
    /// How many observations a promotion needs.
    pub(crate) observations: u64,
    pub(crate) promotion: Option<Promotion>,
    /// The tool as the model reads it, while it is listed.
    pub(crate) listing: Value,
    pub(crate) descriptions: Descriptions,
    pub(crate) findings: Vec<Judged>,
    pub(crate) grants: Grants,
    /// The real folder behind each mount that is bound.
    pub(crate) roots: BTreeMap<Label, PathBuf>,
    /// The latest calls of this identity, newest first.
    pub(crate) calls: Vec<Record>,
    /// Whether those are all of them.
    pub(crate) is_complete: bool,
    /// What those of them that ran have touched.
    pub(crate) usage: Usage,
    /// Calls that count as evidence, newest first.
    pub(crate) evidence: Vec<Record>,
}

impl Records {
    pub(crate) fn profile(&self, name: &str) -> Result<Profile> {
        let toolset = self.core.toolset()?;
        let tool = toolset.find(name)?;
        let status = self.status_of(&toolset)?.tools.into_iter().find(|status| status.name == name);
        let status = status.ok_or_else(|| Error::from(toolset.unknown(name, |_| true)))?;
        let identity = tool.subject.identity;
        let (calls, is_complete) = self.latest_traces(tool.own_calls())?;
        let (evidence, _) = self.latest_traces(Filter { evidence_for: Some(identity), ..Filter::default() })?;
        let mounts = tool.granted.iter().flat_map(|granted| &granted.mounts);
        let is_promoted = status.standing == Standing::Promoted;
        Ok(Profile {
            identity,
            observations: toolset.settings.observations(),
            promotion: tool.pack.pin.promotion(identity).filter(|_| is_promoted).cloned(),
            listing: render::with_standing(&tool.listing, is_promoted),
            descriptions: toolset.settings.descriptions,
            findings: toolset
                .findings
                .iter()
                .filter(|judged| judged.finding.names().contains(&name))
                .cloned()
                .collect(),
            grants: tool.manifest().grants.clone(),
            roots: mounts.map(|mount| (mount.name.clone(), mount.root.clone())).collect(),
            usage: Usage::of(calls.iter().filter(|call| call.outcome != Outcome::Refused).map(|call| &call.trace)),
            status,
            calls,
            is_complete,
            evidence,
        })
    }

    /// The latest calls that match, as far as the limits go, and whether they are all.
    pub(super) fn latest_traces(&self, filter: Filter) -> Result<(Vec<Record>, bool)> {
        let (mut found, mut events) = (Vec::new(), 0);
        let mut filter = Filter { limit: FIRST_STEP, weight: Weight::Traced, ..filter };
        loop {
            let page = self.core.ledger.page(&filter)?;
            let is_full = page.records.len() == filter.limit;
            events += page.records.iter().map(|call| call.trace.events.len()).sum::<usize>();
            found.extend(page.records);
            if page.older.is_none() || !is_full || found.len() >= MAX_PROFILED_CALLS || events >= MAX_PROFILED_EVENTS {
                return Ok((found, page.older.is_none()));
            }
            // As many more as would fit, if they are like those so far.
            let fit = (MAX_PROFILED_EVENTS - events) * found.len() / events.max(1);
            filter.limit = fit.clamp(1, (found.len() * 10).min(MAX_PROFILED_CALLS - found.len()));
            filter.before = page.older;
        }
    }
}
