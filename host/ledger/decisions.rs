//! Writing and reading decisions.

use rusqlite::params;

use super::Ledger;
use super::action::{Decision, PastDecision};
use super::columns::Json;
use super::local::database::{Statements, Survives};
use super::record::CallId;
use super::store::{Row, Store};
use crate::contract::{Result, Time};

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

/// How far this host's decisions have been looked through.
#[derive(Default)]
pub(crate) struct DecisionCursor(Option<i64>);

impl Ledger {
    /// Whether a person has, since the cursor, approved or undone changes of a pack's, or rejected the call that is
    /// `waiting`. The cursor moves on. It waits for no intake, since every call of a confined server asks.
    pub(crate) fn has_decided_on_changes(
        &self,
        pack: &str,
        since: &mut DecisionCursor,
        waiting: Option<&CallId>,
    ) -> Result<bool> {
        // A held call has no changes when it is approved.
        let sql = "SELECT 1 FROM decisions WHERE seq > ?1 AND (
                (+action IN ('approve', 'undo') AND +pack = ?2 AND CAST(subject AS INTEGER) IN (SELECT call FROM bundles))
                OR (+action = 'reject' AND +subject = ?3)
                OR (+action IN ('approve-run', 'reject-run', 'undo-run')
                    AND EXISTS (SELECT 1 FROM calls WHERE run = subject AND +tool GLOB ?2 || '_*' AND +fate IS NOT NULL)))";
        self.local.database.read(|db| {
            let last = db.first("SELECT coalesce(max(seq), 0) FROM decisions", [], |row| row.get(0))?;
            match std::mem::replace(&mut since.0, last) {
                Some(seen) if Some(seen) != last => db.any(sql, params![seen, pack, waiting.map(CallId::to_string)]),
                _ => Ok(false),
            }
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
         WHERE {column} = ? AND {0} < ? ORDER BY {0} DESC LIMIT ?",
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
