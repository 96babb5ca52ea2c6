//! The table of drafts. It follows from the calls' fates, and tells a process in one lookup whether it knows a draft still.

use rusqlite::params;

use super::database::{Statements, Transaction};
use crate::contract::{Fate, Time};
use crate::ledger::batches::MEMBERS;
use crate::ledger::record::CallId;

/// How far a run's draft has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct DraftState {
    /// It rises with every change of the draft.
    pub(crate) version: i64,
    /// Between two states with the same base, calls have only been added.
    pub(crate) base: i64,
    /// When a call last added to it.
    pub(crate) at: Time,
    pub(crate) bytes: u64,
}

impl Transaction<'_> {
    pub(in crate::ledger) fn draft(&self, run: &str) -> rusqlite::Result<Option<DraftState>> {
        self.first("SELECT version, base, at, bytes FROM drafts WHERE run = ?", [run], |row| {
            Ok(DraftState {
                version: row.get(0)?,
                base: row.get(1)?,
                at: row.get(2)?,
                bytes: row.get::<_, i64>(3)? as u64,
            })
        })
    }

    /// Notes that a call, whose record has just been completed, has added to its run's draft.
    pub(in crate::ledger) fn grow_draft(&self, call: &CallId) -> rusqlite::Result<()> {
        let sql = "INSERT INTO drafts SELECT run, link, link, at, bytes FROM calls JOIN bundles ON call = seq WHERE seq = ?
                   ON CONFLICT DO UPDATE SET version = excluded.version, at = excluded.at, bytes = bytes + excluded.bytes";
        self.run(sql, [call.seq]).map(drop)
    }

    /// Notes that calls have left a run's draft.
    pub(in crate::ledger) fn rewrite_draft(&self, run: &str) -> rusqlite::Result<()> {
        let drafted = "FROM calls JOIN bundles ON call = seq WHERE run = ?1 AND +fate = 'drafted'";
        self.run(&format!("DELETE FROM drafts WHERE run = ?1 AND NOT EXISTS (SELECT 1 {drafted})"), [run])?;
        let last = "(SELECT max(n) FROM links)";
        let stood_for = format!("SELECT member FROM ({MEMBERS} WHERE run = ?1 AND +fate = 'drafted')");
        let bytes = format!("(SELECT sum(bundles.bytes) {drafted} AND seq NOT IN ({stood_for}))");
        let sql = format!("UPDATE drafts SET version = {last}, base = {last}, bytes = {bytes} WHERE run = ?1");
        self.run(&sql, [run]).map(drop)
    }

    /// Ends each draft that no call has added to since a time. A draft goes whole, and its changes are pruned with it.
    pub(in crate::ledger) fn expire_drafts(&self, oldest_kept: Time) -> rusqlite::Result<()> {
        let sql = "SELECT seq, nonce FROM drafts JOIN calls USING (run) WHERE at < ? AND +fate = 'drafted'";
        for call in self.all(sql, [oldest_kept], |row| Ok(CallId { seq: row.get(0)?, nonce: row.get(1)? }))? {
            self.set_fate(&call, Fate::Drafted, Fate::Expired)?;
            self.run("DELETE FROM bundles WHERE call = ?", params![call.seq])?;
        }
        self.run("DELETE FROM drafts WHERE at < ?", [oldest_kept]).map(drop)
    }
}
