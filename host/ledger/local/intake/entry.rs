//! An entry of the intake: a call's [`Start`] or [`Finish`], as a list of cells in the chain's encoding.

use std::collections::BTreeMap;

use rusqlite::params;
use rusqlite::types::Value as Cell;

use crate::ledger::chain;
use crate::ledger::chain::rows::{Closing, Opening};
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
    Ok(encode(&store::cells(params![START, seq, spends])?, &opening.cells()?))
}

pub(super) fn of_finish(Finish { call, identity, evidence, closing }: &Finish) -> rusqlite::Result<Vec<u8>> {
    let (arguments, reads) = evidence.map(|seen| (seen.arguments, seen.reads)).unzip();
    let may_repeat = evidence.is_some_and(|seen| seen.may_repeat);
    Ok(encode(&store::cells(params![FINISH, call, identity, arguments, reads, may_repeat])?, &closing.cells()?))
}

fn encode(head: &[Cell], row: &[Cell]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(chain::weight(head) + chain::weight(row) + 9 * (head.len() + row.len()));
    [head, row].iter().for_each(|cells| chain::encode(cells, |part| bytes.extend_from_slice(part)));
    bytes
}

pub(super) fn parse(bytes: &[u8]) -> Option<Entry> {
    let cells = chain::decode(bytes)?;
    let mut cells = Cells::new(&cells);
    read(&mut cells).ok()?.filter(|_| cells.is_empty())
}

fn read(cells: &mut Cells) -> rusqlite::Result<Option<Entry>> {
    Ok(match cells.take()? {
        START => {
            Some(Entry::Start(Start { seq: cells.take()?, spends: cells.take()?, opening: Opening::take(cells)? }))
        }
        FINISH => {
            let (call, identity) = (cells.take()?, cells.take()?);
            let (digests, may_repeat) = (Option::zip(cells.take()?, cells.take()?), cells.take()?);
            let evidence = digests.map(|(arguments, reads)| Observation { arguments, reads, may_repeat });
            Some(Entry::Finish(Finish { call, identity, evidence, closing: Closing::take(cells)? }))
        }
        _ => None,
    })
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
        let closing = finish.map(|finish| db.weigh_evidence(finish)).transpose()?;
        db.start_call(&start, &closing.unwrap_or(Closing::UNFINISHED))?;
    }
    Ok(lost)
}
