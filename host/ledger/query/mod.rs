//! Reading records back. Each query is written once, and runs on either store.
//!
//! This file finds one call, and [`record`] reads its row. [`search`] finds many, and [`runs`] their runs. [`following`] and [`traces`] follow a run's
//! calls for the monitor, and [`exposure`] has what each run was shown. [`audit`] checks the chains, and [`export`]
//! writes them out.

pub(super) mod audit;
mod export;
pub(super) mod exposure;
pub(super) mod following;
mod record;
pub(super) mod runs;
pub(super) mod search;
pub(super) mod traces;

use std::collections::{BTreeMap, HashMap};

use rusqlite::params;
use serde_json::Value;

use self::search::Weight;
use super::columns::{Json, from_json};
use super::record::{CallId, Record, Request, Whose, unknown_call};
use super::store::Store;
use super::values::Part;
use super::{Ledger, chain};
use crate::contract::{Code, Error, Fate, Result, Trace};

impl Ledger {
    /// A call of any host, to be shown.
    pub(crate) fn call(&self, id: &CallId) -> Result<Record> {
        let own = self.call_if_own(id)?.map(|mut own| {
            if own.is_hashed && own.fate == Some(Fate::Held) {
                own.arguments = self.held_arguments(&own).unwrap_or(own.arguments);
            }
            own
        });
        let found = match own {
            None if self.is_shared() => self.find(self.fleet_or_local(), id)?.map(|mut claimed| {
                disown(&mut claimed);
                claimed
            }),
            own => own,
        };
        found.ok_or_else(|| unknown_call(&id.to_string()))
    }

    /// A call to act on, as this host's own file has it.
    pub(crate) fn own_call(&self, id: &CallId) -> Result<Record> {
        match self.call_if_own(id)? {
            Some(own) => Ok(own),
            None => {
                let host = self.call(id)?.host;
                Err(Error::refused(
                    Code::OtherHost,
                    format!("the call {id} was made on the host `{host}`, which has its changes: run this there"),
                )
                .shown_to_model())
            }
        }
    }

    /// A call as this host's own file has it. None if it has been pruned, or was never here.
    pub(crate) fn call_if_own(&self, id: &CallId) -> Result<Option<Record>> {
        self.find(self.local(), id)
    }

    /// The arguments that a held call is to run with.
    pub(crate) fn arguments_to_run(&self, held: &Record) -> Result<Value> {
        if held.gone(Part::Arguments).is_some() {
            return Err(Error::environment(
                Code::Ledger,
                "its arguments have been removed: run `toolpen verify --ledger`",
            ));
        }
        if held.is_hashed { self.held_arguments(held) } else { Ok(held.arguments.clone()) }
    }

    /// The writer whose calls to pass over in a store. This host's never come from the fleet, which could alter them.
    fn passed_over(&self, store: &dyn Store) -> &str {
        if store.is_shared() { self.writer() } else { "" }
    }

    fn find(&self, store: &dyn Store, id: &CallId) -> Result<Option<Record>> {
        let sql = "SELECT * FROM calls WHERE seq = ? AND nonce = ?";
        Ok(self.read_calls(store, sql, params![id.seq, id.nonce], Weight::Whole)?.pop())
    }

    /// Makes true what records from a `store` say of being this host's. A fleet's database could have altered such a
    /// record, or made it up, so each gives way to the one in this host's own file. One that is not there is no longer
    /// called this host's.
    fn confirm_own(&self, store: &dyn Store, records: &mut [Record], weight: Weight) -> Result<()> {
        let is_claimed = |record: &Record| store.is_shared() && record.whose == Whose::Here;
        let numbers: Vec<i64> = records.iter().filter(|it| is_claimed(it)).map(|record| record.id.seq).collect();
        if numbers.is_empty() {
            return Ok(());
        }
        let sql =
            format!("SELECT {} FROM calls WHERE seq IN (SELECT value FROM json_each(?))", search::columns(weight));
        let own = self.read_calls(self.local(), &sql, &[&Json(numbers)], weight)?;
        let mut own: HashMap<CallId, Record> = own.into_iter().map(|own| (own.id.clone(), own)).collect();
        for record in records.iter_mut().filter(|it| is_claimed(it)) {
            match own.remove(&record.id) {
                Some(own) => *record = own,
                None => disown(record),
            }
        }
        Ok(())
    }

    /// What a call sent. Each request is on record before it leaves, so for a call that has ended, the trace tells
    /// which of them did.
    pub(crate) fn requests(&self, call: &Record) -> Result<Vec<Request>> {
        let store = if call.whose == Whose::Elsewhere { self.fleet_or_local() } else { self.local() };
        requests(store, &call.id, call.micros.map(|_| &call.trace))
    }

    /// What a call of this process's has sent, whose record is not complete yet.
    pub(crate) fn sent_by(&self, call: &CallId, trace: &Trace) -> Result<Vec<Request>> {
        requests(self.local(), call, Some(trace))
    }

    /// The different arguments with which a tool of this name has succeeded on this host, the most recently used first.
    /// They are to be run, so a fleet's database must not choose them.
    pub(crate) fn past_arguments(&self, tool: &str, limit: usize) -> Result<Vec<Value>> {
        let sql = "SELECT arguments FROM calls WHERE tool = ? AND outcome = 'ok' AND hashed = 0
                   GROUP BY arguments ORDER BY max(seq) DESC LIMIT ?";
        let kept = self.local().with_values(sql, params![tool, limit as i64], |row, values| {
            values.text(row, Part::Arguments, &mut Vec::new())?.map(|text| from_json(&text)).transpose()
        })?;
        Ok(kept.into_iter().flatten().collect())
    }

    /// For each of these tools that has been called, how often each client has called it.
    pub(crate) fn callers(&self, tools: &[&str]) -> Result<BTreeMap<String, Vec<(String, u64)>>> {
        let sql =
            "SELECT client, count(*) FROM calls WHERE tool = ? AND purpose = 'call' GROUP BY client ORDER BY client";
        let of = |tool: &&str| {
            Ok((
                tool.to_string(),
                self.fleet_or_local().all(sql, &[tool], |row| Ok((row.at(0)?, row.at::<i64>(1)? as u64)))?,
            ))
        };
        let mut callers: BTreeMap<_, Vec<_>> = tools.iter().map(of).collect::<Result<_>>()?;
        callers.retain(|_, clients| !clients.is_empty());
        Ok(callers)
    }

    /// Each client that has called a tool of this name. Unlike a count, it is quick on any ledger.
    pub(crate) fn clients_of(&self, tool: &str) -> Result<Vec<String>> {
        self.fleet_or_local()
            .column("SELECT DISTINCT client FROM callers WHERE tool = ? AND purpose = 'call' ORDER BY client", &[&tool])
    }

    /// Differs once any process or host has added a record, and when the fleet fails or is back.
    pub(crate) fn pulse(&self) -> Result<String> {
        let own = self.local.read(|db| {
            let others: i64 = db.pragma_query_value(None, "data_version", |row| row.get(0))?;
            Ok(format!("{others}.{}", db.total_changes()))
        })?;
        // Each write to a fleet adds a link. The server's own counters would move with all of its other databases.
        let shared = self.is_shared().then(|| (chain::ends(self.fleet_or_local()).ok(), self.health().outcome.is_ok()));
        Ok(format!("{own} {shared:?}"))
    }
}

/// Corrects a fleet's record that this host's own file lacks. If it is in this host's name, it is no evidence.
fn disown(record: &mut Record) {
    if record.whose == Whose::Here {
        (record.whose, record.is_evidence) = (Whose::Elsewhere, false);
    }
}

/// Where a call stands in the order of a store.
pub(super) fn place_of(store: &dyn Store, id: &CallId) -> Result<i64> {
    if !store.is_shared() {
        return Ok(id.seq);
    }
    let place = store.column("SELECT place FROM calls WHERE seq = ? AND nonce = ?", params![id.seq, id.nonce])?;
    place.first().copied().ok_or_else(|| unknown_call(&id.to_string()))
}

fn requests(store: &dyn Store, call: &CallId, trace: Option<&Trace>) -> Result<Vec<Request>> {
    let sql = "SELECT at, method, url FROM requests WHERE call = ? ORDER BY seq";
    let mut requests =
        store.all(sql, &[call], |row| Ok(Request { at: row.at(0)?, method: row.at(1)?, url: row.at(2)? }))?;
    requests.retain(|Request { method, url, .. }| trace.is_none_or(|trace| trace.may_have_sent(method, url)));
    Ok(requests)
}
