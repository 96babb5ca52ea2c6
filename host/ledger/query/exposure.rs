//! What each run was shown: toolsets, and the listings that were made from them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use rusqlite::params;
use serde::Serialize;
use serde_json::Value;

use crate::contract::{Code, Digest, Error, Result, Time};
use crate::ledger::Ledger;
use crate::ledger::chain::Kind;
use crate::ledger::columns::Json;
use crate::ledger::local::database::{Statements, Survives, Transaction};
use crate::ledger::store::{self, Row, Store};

/// The toolsets that hold a pack whose digest or publisher is this parameter.
pub(super) fn toolsets_with(parameter: &str) -> String {
    format!("(SELECT toolset FROM toolset_packs WHERE {parameter} IN (digest, publisher))")
}

pub(crate) struct PastToolset {
    pub(crate) digest: Digest,
    /// The listed tools, without the hints that follow from standing.
    pub(crate) tools: Vec<Value>,
}

/// A run and its client, with a time: since when it has had a pack in its toolset, or has been at work.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Exposure {
    pub(crate) run: String,
    pub(crate) client: String,
    pub(crate) since: Time,
}

impl Exposure {
    pub(super) fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self { run: row.at(0)?, client: row.at(1)?, since: row.at(2)? })
    }
}

impl Ledger {
    /// Puts a toolset on record, unless it is already. `packs` are digests, each with its publisher.
    pub(crate) fn keep_toolset(&self, digest: Digest, tools: &[&Value], packs: &[(Digest, String)]) -> Result<()> {
        if self.is_own_toolset(digest)? {
            return Ok(());
        }
        let cells = store::cells(params![self.host(), digest, Json(packs), Json(tools)]).map_err(unstorable)?;
        self.local.write_soon(Survives::Kill, move |db| match is_kept(db, digest)? {
            true => Ok(()),
            false => db.add_cells(Kind::Toolset, None, &cells).map(drop),
        })
    }

    /// Records a listing. `shown` has each tool in it, and whether that was called read-only. A listing of skills has
    /// none.
    pub(crate) fn note_listing(
        &self,
        run: &str,
        client: &str,
        toolset: Digest,
        shown: Option<&BTreeMap<String, bool>>,
    ) -> Result<()> {
        let cells =
            store::cells(params![self.host(), Time::now(), run, client, toolset, Json(shown)]).map_err(unstorable)?;
        self.local.write_soon(Survives::Kill, move |db| db.add_cells(Kind::Listing, None, &cells).map(drop))?;
        // If the fleet cannot be reached, it gets this before the next call's record.
        let _ = self.check_reachable().and_then(|()| self.share());
        Ok(())
    }

    /// The toolsets whose digests begin so: at most two.
    pub(crate) fn toolsets(&self, prefix: &str) -> Result<Vec<PastToolset>> {
        let sql = "SELECT digest, (SELECT listing FROM toolsets WHERE digest = found.digest LIMIT 1)
                   FROM (SELECT DISTINCT digest FROM toolsets WHERE substr(digest, 1, length(?1)) = ?1 LIMIT 2) AS found";
        self.reachable()
            .all(sql, &[&prefix], |row| Ok(PastToolset { digest: row.at(0)?, tools: row.at::<Json<_>>(1)?.0 }))
    }

    pub(crate) fn is_own_toolset(&self, digest: Digest) -> Result<bool> {
        self.local.read_unflushed(|db| is_kept(db, digest))
    }

    /// Whether it can be told without waiting that a run has had no listing. None ever waits in the intake.
    pub(crate) fn surely_has_no_listing(&self, run: &str) -> bool {
        let has_any = |db: &Transaction| db.any("SELECT 1 FROM listings WHERE run = ? LIMIT 1", [run]);
        !self.is_shared() && self.local.database.read_if_free(has_any) == Some(false)
    }

    /// The last listing of tools that a run was given up to a time.
    pub(crate) fn last_listing(&self, run: &str, time: Time) -> Result<Option<(Digest, BTreeMap<String, bool>)>> {
        let sql = "SELECT toolset, shown FROM listings WHERE run = ? AND at <= ? AND shown != 'null' ORDER BY at DESC, seq DESC LIMIT 1";
        self.fleet_or_local().first(sql, params![run, time], |row| Ok((row.at(0)?, row.at::<Json<_>>(1)?.0)))
    }

    /// The runs that listed tools, or called any, while a pack with this digest or publisher was in force. The latest
    /// first, at most `most`, and whether they are all.
    pub(crate) fn runs_exposed_to(&self, subject: &str, most: usize) -> Result<(Vec<Exposure>, bool)> {
        let sql = format!(
            "SELECT run, client, since FROM runs WHERE toolset IN {} ORDER BY since DESC LIMIT ?2",
            toolsets_with("?1")
        );
        let found = self.fleet_or_local().all(
            &sql,
            params![subject, i64::try_from(most).unwrap_or(i64::MAX)],
            Exposure::read,
        )?;
        // A run is there once for each toolset, and has been exposed since the first.
        let (is_all, mut known) = (found.len() < most, HashSet::new());
        let mut runs: Vec<Exposure> = found.into_iter().rev().filter(|run| known.insert(run.run.clone())).collect();
        runs.reverse();
        Ok((runs, is_all))
    }

    /// The origins that a pack, or any pack of a publisher, has sent requests to.
    pub(crate) fn contacts(&self, subject: &str) -> Result<BTreeSet<String>> {
        let sql = "SELECT origin FROM contacts
                   WHERE digest = ?1 OR digest IN (SELECT digest FROM callers WHERE publisher = ?1)";
        Ok(self.fleet_or_local().column(sql, &[&subject])?.into_iter().collect())
    }

    /// The publishers on record for a digest, or a key itself if any pack on record is of it.
    pub(crate) fn publishers_of(&self, subject: &str) -> Result<Vec<String>> {
        let sql = "SELECT publisher FROM toolset_packs WHERE ?1 IN (digest, publisher)
                   UNION SELECT publisher FROM callers WHERE ?1 IN (digest, publisher)";
        self.fleet_or_local().column(sql, &[&subject])
    }

    /// The digest of every pack that was ever in a toolset.
    pub(crate) fn known_digests(&self) -> Result<Vec<Digest>> {
        self.reachable().column("SELECT DISTINCT digest FROM toolset_packs", &[])
    }

    fn reachable(&self) -> &dyn Store {
        if self.check_reachable().is_ok() { self.fleet_or_local() } else { self.local() }
    }
}

fn unstorable(error: rusqlite::Error) -> Error {
    Error::environment(Code::Ledger, format!("a listing cannot be put on record: {error}"))
}

fn is_kept(db: &Transaction, toolset: Digest) -> rusqlite::Result<bool> {
    db.any("SELECT 1 FROM toolsets WHERE digest = ?", [toolset])
}
