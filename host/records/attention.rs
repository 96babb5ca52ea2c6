//! What waits for a person.

use super::Records;
use super::status::Status;
use crate::contract::{Digest, Fate, Purpose, Result, Standing, Time};
use crate::ledger::{Exposure, Filter, Record, Weight};
use crate::policy::updates::HeldUpdate;

/// How many staged calls of each kind, and how many drafts, are listed.
const STAGED: usize = 100;

pub(crate) struct Attention {
    pub(crate) status: Status,
    pub(crate) pins: usize,
    /// Each tool that is quarantined for a violation, with the call.
    pub(crate) violations: Vec<(String, Option<Record>)>,
    /// The calls that wait, newest first, without those that are past their retention.
    pub(crate) staged: Vec<Record>,
    pub(crate) has_more_staged: bool,
    /// The runs that have a draft, each with the time of its latest change.
    pub(crate) drafts: Vec<Exposure>,
    /// Each with the pinned version.
    pub(crate) updates: Vec<(String, HeldUpdate)>,
    /// Each server that has drifted, with its drifted tools.
    pub(crate) drifted: Vec<(String, Vec<String>)>,
}

impl Attention {
    pub(crate) fn count(&self) -> usize {
        let ready = self.status.tools.iter().filter(|tool| tool.is_promotable).count();
        let lists =
            [self.violations.len(), self.staged.len(), self.drafts.len(), self.updates.len(), self.drifted.len()];
        lists.iter().sum::<usize>() + ready + self.status.problems.len() + self.status.lacks().len()
    }
}

impl Records {
    pub(crate) fn attention(&self) -> Result<Attention> {
        let (ledger, toolset) = (&self.core.ledger, self.core.toolset()?);
        let mut status = self.status_of(&toolset)?;
        let (mut violations, mut drifted) = (Vec::new(), Vec::<(String, Vec<String>)>::new());
        for tool in status.tools.iter().filter(|tool| tool.standing == Standing::Quarantined) {
            match (&tool.quarantined_by, drifted.last_mut()) {
                (Some(call), _) => violations.push((tool.name.clone(), ledger.call(call).ok())),
                (None, Some((server, tools))) if *server == tool.pack => tools.push(tool.name.clone()),
                (None, _) => drifted.push((tool.pack.clone(), vec![tool.name.clone()])),
            }
        }
        let (mut staged, mut has_more_staged) = (Vec::new(), false);
        let oldest_kept = Time::now().before(toolset.settings.retention.age);
        // If the fleet cannot be reached, that is among the problems.
        for fate in [Fate::Pending, Fate::Held].into_iter().filter(|_| ledger.health().outcome.is_ok()) {
            let page =
                ledger.page(&Filter { fate: Some(fate), limit: STAGED, weight: Weight::Brief, ..Filter::default() })?;
            has_more_staged |=
                page.older.is_some() && page.records.last().is_some_and(|last| last.started >= oldest_kept);
            staged.extend(
                page.records.into_iter().filter(|call| call.started >= oldest_kept && call.purpose != Purpose::Explore),
            );
        }
        staged.sort_by_key(|call| std::cmp::Reverse(call.started));
        let drafts = ledger.runs_with_drafts(oldest_kept, STAGED)?;
        let mut updates = Vec::new();
        for pin in &toolset.lock.pins {
            match HeldUpdate::read(&self.core.folder, pin) {
                Ok(held) => updates
                    .extend(held.filter(|held| !toolset.is_revoked(&held.pin)).map(|held| (pin.version.clone(), held))),
                Err(error) => status.problems.push(error.to_string()),
            }
        }
        // That its tools have drifted matters more, and leads to the same page.
        updates.retain(|(_, held)| drifted.iter().all(|(server, _)| **server != *held.pin.name));
        Ok(Attention {
            status,
            pins: toolset.lock.pins.len(),
            violations,
            staged,
            has_more_staged,
            drafts,
            updates,
            drifted,
        })
    }

    /// Differs once the ledger, the operator's files, the held updates or what tools lack do.
    pub(crate) fn pulse(&self) -> Result<Digest> {
        let toolset = self.core.toolset()?;
        let updates = self.core.folder.updates().metadata().and_then(|folder| folder.modified()).ok();
        let folder = (toolset.digest, &toolset.sources, toolset.problems.len(), updates, self.lacks(&toolset));
        Ok(Digest::of(format!("{:?}", (self.core.ledger.pulse()?, folder))))
    }
}
