//! Finding runs, and counting their calls.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rusqlite::params;
use serde::Serialize;

use super::exposure::Exposure;
use super::search::{self, Weight};
use crate::contract::run::Subfolder;
use crate::contract::{Code, Error, Fate, Result, Time, is_safe_method, text};
use crate::ledger::record::{CallId, Record, Request};
use crate::ledger::store::Store;
use crate::ledger::{BoundMounts, Decided, Ledger};

/// A run in brief.
#[derive(Clone, Serialize)]
pub(crate) struct RunSummary {
    pub(crate) id: String,
    /// The client that made its first call.
    pub(crate) client: String,
    pub(crate) clients: BTreeSet<String>,
    pub(crate) hosts: BTreeSet<String>,
    pub(crate) started: Time,
    /// When its latest call started.
    pub(crate) latest: Time,
    pub(crate) calls: u64,
    /// How many of its calls have each fate.
    pub(crate) fates: BTreeMap<String, u64>,
    /// The mounts that were bound for its client, and the subfolder of every mount that it was confined to.
    pub(crate) mounts: BoundMounts,
    pub(crate) within: Option<Subfolder>,
}

impl RunSummary {
    pub(crate) fn count(&self, fate: Fate) -> u64 {
        self.fates.get(fate.word()).copied().unwrap_or(0)
    }

    /// Its own folders, such as `/workspace is /srv/ann, within chats/7`. None if it has the operator's.
    #[cfg(feature = "cli")]
    pub(crate) fn folders_in_words(&self) -> Option<String> {
        let mounts = self.mounts.iter().map(|(name, path)| format!("/{name} is {}", path.display()));
        let parts = Vec::from_iter(mounts.chain(self.within.iter().map(|within| format!("within {within}"))));
        (!parts.is_empty()).then(|| parts.join(", "))
    }

    /// What has become of its calls, such as `1 held, 3 landed`.
    #[cfg(feature = "cli")]
    pub(crate) fn fates_in_words(&self) -> String {
        let fates = self.fates.iter().filter(|(fate, _)| *fate != Fate::Shown.word());
        Vec::from_iter(fates.map(|(fate, count)| format!("{count} {fate}"))).join(", ")
    }
}

impl Ledger {
    /// The runs that have made a call, the latest to begin first. With `before`, those that began before that one.
    pub(crate) fn latest_runs(&self, before: Option<&str>, limit: usize) -> Result<Vec<Exposure>> {
        let store = self.fleet_or_local();
        let began = before.map(|run| began(store, run)?.ok_or_else(|| unknown_run(run))).transpose()?;
        // A run has a row for each toolset that it met, and began with the first.
        let sql = "SELECT run, client, since FROM runs AS own
                   WHERE since <= ?1 AND (since < ?1 OR run < ?2)
                     AND toolset = (SELECT toolset FROM runs WHERE run = own.run ORDER BY since, toolset LIMIT 1)
                     AND EXISTS (SELECT 1 FROM calls WHERE run = own.run AND purpose != 'batch')
                   ORDER BY since DESC, run DESC LIMIT ?3";
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        store.all(sql, params![began.unwrap_or(Time(i64::MAX)), before.unwrap_or_default(), limit], Exposure::read)
    }

    /// The runs that have a draft on this host, each with the time of its latest change, the latest first.
    pub(crate) fn runs_with_drafts(&self, since: Time, limit: usize) -> Result<Vec<Exposure>> {
        let sql = "SELECT run, (SELECT client FROM runs WHERE run = drafts.run ORDER BY since LIMIT 1), at FROM drafts
                   WHERE at >= ? ORDER BY at DESC LIMIT ?";
        self.local().all(sql, params![since, limit as i64], Exposure::read)
    }

    pub(crate) fn run_summary(&self, run: &str) -> Result<RunSummary> {
        let sql = "SELECT client, host, fate, count(*), min(started), max(started) FROM calls
                   WHERE run = ? AND purpose != 'batch' GROUP BY client, host, fate ORDER BY 5";
        let groups: Vec<(String, String, Option<String>, i64, Time, Time)> =
            self.fleet_or_local().all(sql, &[&run], |row| {
                Ok((row.at(0)?, row.at(1)?, row.at(2)?, row.at(3)?, row.at(4)?, row.at(5)?))
            })?;
        let (client, _, _, _, started, latest) = groups.first().cloned().ok_or_else(|| unknown_run(run))?;
        let (id, clients, hosts, fates) = (run.to_owned(), BTreeSet::new(), BTreeSet::new(), BTreeMap::new());
        let (mounts, within) = self.workspace_anywhere(run)?.map(|own| (own.mounts, own.within)).unwrap_or_default();
        let mut summary = RunSummary { id, client, clients, hosts, started, latest, calls: 0, fates, mounts, within };
        for (client, host, fate, count, _, latest) in groups {
            summary.clients.insert(client);
            summary.hosts.insert(host);
            (summary.calls, summary.latest) = (summary.calls + count as u64, summary.latest.max(latest));
            fate.into_iter().for_each(|fate| *summary.fates.entry(fate).or_default() += count as u64);
        }
        Ok(summary)
    }

    /// The latest calls of a run that sent anything, oldest first, and whether they are all.
    pub(crate) fn senders(&self, run: &str, most: usize) -> Result<(Vec<Record>, bool)> {
        let mut calls = self.calls_that_sent(self.fleet_or_local(), run, "TRUE", most + 1)?;
        let is_all = calls.len() <= most;
        Ok((calls.split_off(usize::from(!is_all)), is_all))
    }

    /// What a run has sent from this host that cannot be taken back, each with its call.
    pub(crate) fn own_unsafe_requests(&self, run: &str) -> Result<Vec<(CallId, Request)>> {
        let mut sent = Vec::new();
        for call in self.calls_that_sent(self.local(), run, "method NOT IN ('GET', 'HEAD')", usize::MAX)? {
            let requests = self.requests(&call)?.into_iter().filter(|request| !is_safe_method(&request.method));
            sent.extend(requests.map(|request| (call.id.clone(), request)));
        }
        Ok(sent)
    }

    fn calls_that_sent(&self, store: &dyn Store, run: &str, condition: &str, most: usize) -> Result<Vec<Record>> {
        let sql = format!(
            "SELECT {} FROM calls WHERE run = ?
               AND EXISTS (SELECT 1 FROM requests WHERE call = calls.seq || '-' || calls.nonce AND {condition})
             ORDER BY {} DESC LIMIT ?",
            search::columns(Weight::Traced),
            store.order()
        );
        let mut latest =
            self.read_calls(store, &sql, params![run, i64::try_from(most).unwrap_or(i64::MAX)], Weight::Traced)?;
        self.confirm_own(store, &mut latest, Weight::Traced)?;
        Ok(latest.into_iter().rev().collect())
    }

    /// The time before which this host's records have been pruned, if a run had begun by then.
    pub(crate) fn pruned_since_start(&self, run: &str) -> Result<Option<Time>> {
        let began = began(self.local(), run)?;
        let times =
            self.decisions(Decided::Prunings)?.into_iter().filter_map(|pruning| Time::try_from(pruning.subject).ok());
        // A decision has its time to the second.
        Ok(times.max().filter(|before| began.is_some_and(|began| began < before.after(Duration::from_secs(1)))))
    }

    /// Fails unless a run has a call on this host. It asks no fleet.
    pub(crate) fn check_own_run(&self, run: &str) -> Result<()> {
        if !self.local().column::<i64>("SELECT 1 FROM calls WHERE run = ? LIMIT 1", &[&run])?.is_empty() {
            return Ok(());
        }
        let hosts = Vec::from_iter(self.run_summary(run)?.hosts).join("`, `");
        let message = format!("the run {run} was made on `{hosts}`, which has its changes: run this there");
        Err(Error::refused(Code::OtherHost, message))
    }
}

fn began(store: &dyn Store, run: &str) -> Result<Option<Time>> {
    Ok(store.column::<Option<Time>>("SELECT min(since) FROM runs WHERE run = ?", &[&run])?.pop().flatten())
}

fn unknown_run(run: &str) -> Error {
    let message = format!("no run with a call has the id `{}`: `toolpen runs` lists them", text::cut(run, 100));
    Error::refused(Code::UnknownRun, message)
}
