//! An entry of the intake: a call's [`Start`] or [`Finish`], as a list of cells in the chain's encoding.
//!
//! The cells are a head, the call's columns and, if the call counts against a budget, its [`Spend`]. An entry of release
//! 1 has no spend, and gives the same record.

use std::collections::BTreeMap;

use rusqlite::params;
use rusqlite::types::Value as Cell;

use crate::contract::Time;
use crate::ledger::chain;
use crate::ledger::chain::rows::{Closing, Opening};
use crate::ledger::local::budget::Spend;
use crate::ledger::local::calls::{Finish, Start};
use crate::ledger::local::database::{Statements, Transaction};
use crate::ledger::stages::Observation;
use crate::ledger::store::{self, Cells};

/// The first cell of an entry is one of these.
const START: i64 = 1;
const FINISH: i64 = 2;

pub(super) enum Entry {
    Start(Start),
    Finish(Finish),
}

pub(super) fn of_start(Start { seq, spends, opening }: &Start) -> rusqlite::Result<Vec<u8>> {
    let at = spends.as_ref().map(|spend| spend.at);
    encode(&store::cells(params![START, seq, at])?, &opening.cells()?, spends.as_ref())
}

pub(super) fn of_finish(Finish { call, identity, evidence, spent, closing }: &Finish) -> rusqlite::Result<Vec<u8>> {
    let (arguments, reads) = evidence.map(|seen| (seen.arguments, seen.reads)).unzip();
    let may_repeat = evidence.is_some_and(|seen| seen.may_repeat);
    let head = store::cells(params![FINISH, call, identity, arguments, reads, may_repeat])?;
    encode(&head, &closing.cells()?, spent.as_ref())
}

fn encode(head: &[Cell], row: &[Cell], spend: Option<&Spend>) -> rusqlite::Result<Vec<u8>> {
    let tail =
        spend.map(|Spend { at, client, run, call, mutates }| store::cells(params![at, client, run, call, mutates]));
    let parts = [head, row, &tail.transpose()?.unwrap_or_default()];
    let mut bytes = Vec::with_capacity(parts.iter().map(|cells| chain::encoded_size(cells)).sum());
    parts.iter().for_each(|cells| chain::encode(cells, |part| bytes.extend_from_slice(part)));
    Ok(bytes)
}

pub(super) fn parse(bytes: &[u8]) -> Option<Entry> {
    let cells = chain::decode(bytes)?;
    let mut cells = Cells::new(&cells);
    read(&mut cells).ok()?.filter(|_| cells.is_empty())
}

/// An entry, if it is a call's start. An end is not parsed, since its result may be long.
pub(super) fn parse_start(bytes: &[u8]) -> Option<Start> {
    let is_start = bytes.get(1..9) == Some(&START.to_be_bytes());
    if let Entry::Start(start) = is_start.then(|| parse(bytes))?? { Some(start) } else { None }
}

fn read(cells: &mut Cells) -> rusqlite::Result<Option<Entry>> {
    Ok(match cells.take()? {
        START => {
            let (seq, _spent_at): (_, Option<Time>) = (cells.take()?, cells.take()?);
            Some(Entry::Start(Start { seq, opening: Opening::take(cells)?, spends: read_spend(cells)? }))
        }
        FINISH => {
            let (call, identity) = (cells.take()?, cells.take()?);
            let (digests, may_repeat) = (Option::zip(cells.take()?, cells.take()?), cells.take()?);
            let evidence = digests.map(|(arguments, reads)| Observation { arguments, reads, may_repeat });
            let closing = Closing::take(cells)?;
            Some(Entry::Finish(Finish { call, identity, evidence, closing, spent: read_spend(cells)? }))
        }
        _ => None,
    })
}

fn read_spend(cells: &mut Cells) -> rusqlite::Result<Option<Spend>> {
    if cells.is_empty() {
        return Ok(None);
    }
    Ok(Some(Spend {
        at: cells.take()?,
        client: cells.take()?,
        run: cells.take()?,
        call: cells.take()?,
        mutates: cells.take()?,
    }))
}

/// Writes entries as records, but for those that the database has already. Gives how many bytes were of no use.
pub(super) fn write_all(db: &Transaction, entries: &[&[u8]]) -> rusqlite::Result<u64> {
    let (mut starts, mut finishes, mut lost) = (Vec::new(), BTreeMap::new(), 0);
    for entry in entries {
        match parse(entry) {
            Some(Entry::Start(start)) => starts.push((start, entry.len() as u64)),
            Some(Entry::Finish(finish)) => drop(finishes.insert(finish.call.seq, finish)),
            None => lost += entry.len() as u64,
        }
    }
    // A call that has both entries here is written once, and takes one link.
    let (mut new, mut last) = (Vec::new(), if starts.is_empty() { 0 } else { db.last_seq()? });
    for (start, bytes) in starts {
        if start.seq > last {
            last = start.seq;
            new.push((finishes.remove(&start.seq), start));
        } else if db.any("SELECT 1 FROM calls WHERE seq = ? AND nonce != ?", params![start.seq, start.opening.nonce])? {
            // Another call has its number, as when the intake and the database are from different backups.
            lost += bytes;
        }
    }
    for finish in finishes.into_values() {
        let (call, sql) = (&finish.call, "SELECT 1 FROM calls WHERE seq = ? AND nonce = ? AND micros IS NULL");
        // One that was tampered with stays as it is, for `verify` to name, and must not stop all other work.
        if db.any(sql, params![call.seq, call.nonce])? && db.intact(call.seq)?.is_some() {
            db.finish_call(finish)?;
        }
    }
    for (finish, start) in new {
        match finish {
            Some(finish) => db.start_finished_call(&start, finish)?,
            None => db.start_call(&start, &Closing::UNFINISHED)?,
        }
    }
    Ok(lost)
}
