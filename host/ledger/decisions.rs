//! Writing and reading decisions.

use std::collections::BTreeSet;

use rusqlite::params;
use serde_json::Value;

use super::Ledger;
use super::action::{Decision, PastDecision};
use super::background::When;
use super::columns::{Json, from_json};
use super::local::database::{Statements, Survives, abort};
use super::record::CallId;
use super::store::{Row, Store};
use super::values::Part;
use super::values::reading::Values;
use crate::contract::{Result, Time, Trace};
use crate::scratch::is_housekeeping;

/// Which decisions to read.
#[derive(Clone, Copy)]
pub(crate) enum Decided<'a> {
    Anything,
    OnPack(&'a str),
    OnSubject(&'a str),
    Unpins,
    Drifts,
    Explorations,
    Exports,
    Prunings,
}

/// How far one process of a server has followed this host's records.
#[derive(Default)]
pub(crate) struct Followed {
    /// The last decision, and the last link.
    seen: Option<(i64, i64)>,
    /// The calls of its own that have landed since.
    pub(crate) own: Vec<CallId>,
}

impl Ledger {
    /// The runs in which a pack's changes have landed or gone behind one process's back: a person has approved or undone
    /// some, or rejected the call that is `waiting`, or another process has landed a call. Logs, and what a process
    /// writes at its start, do not count, or two processes would keep restarting each other. `followed` moves on to now.
    ///
    /// It waits for no intake, since every call of a confined server asks.
    pub(crate) fn runs_moved_on(
        &self,
        pack: &str,
        followed: &mut Followed,
        waiting: Option<&CallId>,
    ) -> Result<BTreeSet<String>> {
        let latest = "SELECT (SELECT coalesce(max(seq), 0) FROM decisions), (SELECT coalesce(max(n), 0) FROM links)";
        // A held call has no changes when it is approved.
        let decided = "SELECT CASE WHEN action GLOB '*-run' THEN subject
                              ELSE coalesce((SELECT run FROM calls WHERE calls.seq = CAST(subject AS INTEGER)), '') END
                FROM decisions WHERE seq > ?1 AND (
                (+action IN ('approve', 'undo') AND +pack = ?2 AND CAST(subject AS INTEGER) IN (SELECT call FROM bundles))
                OR (+action = 'reject' AND +subject = ?3)
                OR (+action IN ('approve-run', 'reject-run', 'undo-run')
                    AND EXISTS (SELECT 1 FROM calls WHERE run = subject AND +tool GLOB ?2 || '_*' AND +fate IS NOT NULL)))";
        let landed = "SELECT trace, CASE purpose WHEN 'background' THEN arguments END AS own, run
                FROM links CROSS JOIN calls USING (seq) WHERE n > ?1 AND +kind = 'call'
                AND +outcome = 'landed' AND +fate = 'landed' AND +tool GLOB ?2 || '_*'
                AND seq NOT IN (SELECT value FROM json_each(?3))";
        let run_with_news = |row: &Row, values: &Values| {
            let trace: Trace = from_json(&values.text(row, Part::Trace, &mut Vec::new())?.unwrap_or_default())?;
            let own_arguments: Option<Json<Value>> = row.get("own")?;
            let is_start = own_arguments.is_some_and(|Json(arguments)| When::Start.is_in(&arguments));
            (!is_start && trace.effects().any(|effect| !is_housekeeping(&effect.path)))
                .then(|| row.get("run"))
                .transpose()
        };
        let own = Json(Vec::from_iter(followed.own.drain(..).map(|call| call.number())));
        self.local.database.read(|db| {
            let now = db.first(latest, [], |row| Ok((row.get(0)?, row.get(1)?)))?;
            let Some(((decision, link), now)) = std::mem::replace(&mut followed.seen, now).zip(now) else {
                return Ok(BTreeSet::new());
            };
            let mut runs = BTreeSet::new();
            if decision != now.0 {
                runs.extend(
                    db.all(decided, params![decision, pack, waiting.map(CallId::to_string)], |row| row.get(0))?,
                );
            }
            if link != now.1 {
                let found = (db as &dyn Store).with_values(landed, params![link, pack, own], run_with_news);
                runs.extend(found.map_err(abort)?.into_iter().flatten());
            }
            Ok(runs)
        })
    }

    pub(crate) fn decide(&self, decision: &Decision) -> Result<()> {
        self.local.write(Survives::PowerCut, |db| db.add_decision(decision))
    }

    /// Records what has already been done, and does not wait for a locked ledger.
    pub(crate) fn note(&self, done: Decision) -> Result<()> {
        self.local.write_soon(Survives::PowerCut, move |db| db.add_decision(&done))
    }

    /// This host's own decisions, oldest first.
    pub(crate) fn decisions(&self, wanted: Decided) -> Result<Vec<PastDecision>> {
        Ok(latest(self.local(), wanted, i64::MAX, i64::MAX)?.into_iter().rev().collect())
    }

    /// What people have allowed for a run on this host, since a time and since they last rejected or undid it.
    pub(crate) fn allowances(&self, run: &str, since: Time) -> Result<Vec<PastDecision>> {
        // The `+` keeps SQLite to the index on `subject`.
        let sql = "SELECT *, seq AS number FROM decisions WHERE subject = ? AND +action = 'allow' AND at >= ?
                   AND seq > (SELECT coalesce(max(+seq), 0) FROM decisions
                              WHERE subject = ? AND +action IN ('reject-run', 'undo-run'))";
        self.local().all(sql, params![run, since, run], read)
    }

    /// The decisions of any host whose number is below `before`, newest first.
    pub(crate) fn history(&self, wanted: Decided, before: i64, most: i64) -> Result<Vec<PastDecision>> {
        latest(self.fleet_or_local(), wanted, before, most)
    }
}

fn latest(store: &dyn Store, wanted: Decided, before: i64, most: i64) -> Result<Vec<PastDecision>> {
    let (column, value) = match wanted {
        Decided::Anything => ("''", ""),
        Decided::OnPack(pack) => ("pack", pack),
        Decided::OnSubject(subject) => ("subject", subject),
        Decided::Unpins => ("action", "unpin"),
        Decided::Drifts => ("action", "drift"),
        Decided::Explorations => ("action", "explore"),
        Decided::Exports => ("action", "export"),
        Decided::Prunings => ("action", "prune"),
    };
    let sql = format!(
        "SELECT at, who, action, pack, subject, detail, host, {0} AS number FROM decisions
         WHERE {column} = ? AND {0} < ? AND action NOT IN ('workspace', 'drop-values') ORDER BY {0} DESC LIMIT ?",
        store.order()
    );
    store.all(&sql, params![value, before, most], read)
}

fn read(row: &Row) -> rusqlite::Result<PastDecision> {
    Ok(PastDecision {
        at: row.get("at")?,
        who: row.get("who")?,
        action: row.get("action")?,
        pack: row.get("pack")?,
        subject: row.get("subject")?,
        detail: row.get::<Json<_>>("detail")?.0,
        host: row.get("host")?,
        number: row.get("number")?,
    })
}
