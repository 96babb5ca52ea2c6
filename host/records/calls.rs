//! Reading the record: calls, past toolsets and decisions.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use super::Records;
use crate::contract::{Code, Digest, Error, Fate, Label, Outcome, Purpose, Result, Time, text};
use crate::ledger::{Bundle, CallId, Decided, Filter, Page, PastDecision, Request, Whose};
use crate::review::{grants, patch, render};
use crate::runtime::call::recheck;
use crate::runtime::call::reply::Call;

/// All that is known of one call.
pub(crate) struct Details<D = String> {
    pub(crate) call: Call,
    pub(crate) requests: Vec<Request>,
    /// None if it had no changes, or if they are no longer kept.
    pub(crate) diff: Option<D>,
    /// Why a call that had changes has no diff.
    pub(crate) diff_missing: Option<String>,
}

pub(crate) struct Dossier {
    /// The call, with one page of its diff and the real folder of each mount.
    pub(crate) details: Details<(patch::Page, BTreeMap<Label, PathBuf>)>,
    /// What a decision on it must name.
    pub(crate) seal: Digest,
    /// What its tool may do; or why that version may no longer make changes.
    pub(crate) grants: Result<Vec<String>>,
    /// What would stop its approval now, or its undo if it has landed.
    pub(crate) obstacle: Option<Error>,
    pub(crate) decisions: Vec<PastDecision>,
}

impl Records {
    /// The matching calls, newest first.
    pub(crate) fn calls(&self, filter: &Filter) -> Result<Vec<Call>> {
        Ok(self
            .core
            .ledger
            .calls(&self.without_expired(filter)?)?
            .into_iter()
            .map(|record| Call::new(record, None))
            .collect())
    }

    /// One step of a search.
    pub(crate) fn search(&self, filter: &Filter) -> Result<Page> {
        self.core.ledger.page(&self.without_expired(filter)?)
    }

    /// A call that is past its retention no longer waits, so the outcome `staged` alone does not find it.
    fn without_expired(&self, filter: &Filter) -> Result<Filter> {
        if (filter.outcome, filter.fate) != (Some(Outcome::Staged), None) {
            return Ok(filter.clone());
        }
        Ok(Filter { since: Some(Time::now().before(self.core.toolset()?.settings.retention.age)), ..filter.clone() })
    }

    /// How many paths a call's diff has, if its changes are kept.
    pub(crate) fn changed_paths(&self, id: &CallId) -> Option<usize> {
        let (bundle, past_the_end) = (self.core.ledger.bundle(id).ok()??, patch::Cursor { file: usize::MAX, line: 0 });
        Some(patch::page(&bundle.set, &|blob| bundle.read(blob), past_the_end).ok()?.totals.values().sum())
    }

    /// The time before which calls may be missing from the ledger, if records have been pruned.
    pub(super) fn pruned_before(&self) -> Result<Option<String>> {
        let prunings = self.core.ledger.history(Decided::Prunings, i64::MAX, 10_000)?;
        Ok(prunings.into_iter().map(|pruning| pruning.subject).max())
    }

    /// All that is known of a call. Its diff is cut after about `room` bytes.
    pub(crate) fn details(&self, id: &CallId, room: usize) -> Result<Details> {
        self.details_with(id, |bundle| bundle.patch(room))
    }

    /// A call, with one page of its diff and all that a decision on it needs.
    pub(crate) fn dossier(&self, id: &CallId, from: patch::Cursor) -> Result<Dossier> {
        // The seal first: if the call moves on meanwhile, a decision is refused.
        let seal = self.runner.seal(&self.core.ledger.call(id)?)?;
        let details = self.details_with(id, |bundle| {
            Ok((patch::page(&bundle.set, &|blob| bundle.read(blob), from)?, bundle.set.roots.clone()))
        })?;
        let (toolset, record) = (self.core.toolset()?, &details.call.record);
        let tool = recheck::may_go_on(&toolset, record, |subject| self.core.ledger.facts(subject));
        let subject = id.to_string();
        let on = Decided::OnSubject(&subject);
        Ok(Dossier {
            seal,
            grants: tool.map(|tool| grants::phrases(&tool.manifest().grants)),
            obstacle: self.obstacle(&toolset, record),
            decisions: match record.whose {
                Whose::Elsewhere => self.core.ledger.history(on, i64::MAX, 10)?.into_iter().rev().collect(),
                _ => self.core.ledger.decisions(on)?,
            },
            details,
        })
    }

    fn details_with<D>(&self, id: &CallId, show: impl FnOnce(&Bundle) -> Result<D>) -> Result<Details<D>> {
        let ledger = &self.core.ledger;
        let record = ledger.call(id)?;
        let diff = ledger.bundle(id).and_then(|bundle| bundle.as_ref().map(show).transpose());
        let had_changes = record.trace.totals.effects > 0
            && record.fate.is_some_and(|fate| !matches!(fate, Fate::Held | Fate::Approved));
        let diff_missing = match &diff {
            Ok(None) if had_changes && record.whose == Whose::Elsewhere => Some(format!(
                "its changes are kept by the host that made them. Run `toolpen show {id}`{}",
                record.on_host()
            )),
            Ok(None) if had_changes && record.purpose == Purpose::Explore => {
                Some("it was explored, and its changes went with the throwaway folder".to_owned())
            }
            Ok(None) if had_changes => Some("its changes are no longer kept".to_owned()),
            Ok(_) => None,
            Err(error) => Some(error.to_string()),
        };
        Ok(Details {
            requests: ledger.requests(&record)?,
            call: Call::new(record, None),
            diff: diff.ok().flatten(),
            diff_missing,
        })
    }

    /// A toolset by its digest or the start of one. By a call's id: the listing that its run had last been given.
    pub(crate) fn past_toolset(&self, wanted: &str) -> Result<(Digest, Vec<Value>)> {
        let ledger = &self.core.ledger;
        let (prefix, shown) = match wanted.parse::<CallId>() {
            Ok(id) => {
                let call = ledger.call(&id)?;
                let (digest, shown) = ledger.last_listing(&call.run, call.started)?.unzip();
                (digest.unwrap_or(call.toolset).to_string(), shown)
            }
            Err(_) => (wanted.trim_start_matches("sha256:").to_ascii_lowercase(), None),
        };
        let [found] = <[_; 1]>::try_from(ledger.toolsets(&prefix)?).map_err(|found| {
            let problem = if found.is_empty() { "no toolset" } else { "more than one toolset" };
            let message = format!(
                "`{}` names {problem} on record: give a call's id, or its toolset from `toolpen show`",
                text::cut(wanted, 100)
            );
            Error::refused(Code::UnknownToolset, message)
        })?;
        let Some(shown) = shown else { return Ok((found.digest, found.tools)) };
        let as_shown = |tool: &Value| Some(render::with_standing(tool, *shown.get(tool["name"].as_str()?)?));
        Ok((found.digest, found.tools.iter().filter_map(as_shown).collect()))
    }

    /// One page of the decisions on a pack, or on all, newest first.
    pub(crate) fn history_before(&self, pack: Option<&str>, before: i64, most: i64) -> Result<Vec<PastDecision>> {
        self.core.ledger.history(pack.map_or(Decided::Anything, Decided::OnPack), before, most)
    }

    /// The decisions on a pack, or on all, oldest first.
    pub(crate) fn history(&self, pack: Option<&str>) -> Result<Vec<PastDecision>> {
        let mut decisions = self.history_before(pack, i64::MAX, i64::MAX)?;
        decisions.reverse();
        if let (Some(pack), true) = (pack, decisions.is_empty()) {
            self.core.toolset()?.lock.pinned(pack)?;
        }
        Ok(decisions)
    }
}
