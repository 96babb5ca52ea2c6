//! Following one run's calls as they end, for the monitor.

use std::collections::BTreeSet;

use rusqlite::params;

use super::search::Weight;
use crate::contract::limits::{MAX_MONITORED_BYTES, MAX_MONITORED_RECORDS};
use crate::contract::{Fate, Result};
use crate::ledger::Ledger;
use crate::ledger::record::Record;
use crate::ledger::store::{Row, Store};
use crate::ledger::values::{self, reading::Values};

/// How many calls that have not ended are waited for. One whose process died never ends.
const MOST_OPEN: usize = 256;
/// In a fleet, a call may arrive after later ones. This is two seconds' worth of places.
pub(super) const OVERLAP: i64 = 2000 << 20;

/// How far a run's calls have been read: this host's own, and the other hosts'.
#[derive(Default)]
pub(crate) struct Bookmark([Progress; 2]);

/// How far one store's calls have been read, by their places in it.
#[derive(Default)]
struct Progress {
    read_up_to: i64,
    /// Later calls that have been met.
    met: BTreeSet<i64>,
    /// Calls that were still running, or held.
    open: Vec<i64>,
}

impl Ledger {
    /// The run's calls that have ended since the bookmark, oldest first. Of very many, only the latest.
    /// With `is_anywhere`, those on other hosts too. This host's never come from the fleet, which could alter them.
    pub(crate) fn calls_since(
        &self,
        run: &str,
        is_anywhere: bool,
        Bookmark([own, others]): &mut Bookmark,
    ) -> Result<Vec<Record>> {
        // A call that was passed over could not mark the next.
        self.local.flush()?;
        let mut calls = self.ended(self.local(), run, own)?;
        if is_anywhere && self.is_shared() {
            calls.extend(self.ended(self.fleet_or_local(), run, others)?);
            calls.sort_by_key(|call| call.started);
        }
        Ok(calls)
    }

    /// A number that stays the same for as long as no other process or host makes a call. None if that cannot be told
    /// within a moment.
    pub(crate) fn others_news(&self) -> Option<u64> {
        if self.is_shared() { None } else { self.local.news() }
    }

    fn ended(&self, store: &dyn Store, run: &str, bookmark: &mut Progress) -> Result<Vec<Record>> {
        let (order, passed_over) = (store.order(), self.passed_over(store));
        let sql = format!(
            "SELECT {order} FROM calls WHERE run = ? AND {order} > ? AND writer != ? AND purpose != 'batch'
             ORDER BY {order} DESC LIMIT {MAX_MONITORED_RECORDS}"
        );
        let mut new: Vec<i64> = store.column(&sql, params![run, bookmark.read_up_to, passed_over])?;
        new.retain(|place| !bookmark.met.contains(place));
        let (mut ended, mut open, mut bytes) = (Vec::new(), Vec::new(), 0);
        let sql = format!("SELECT * FROM calls WHERE {order} = ?");
        let read = |row: &Row, values: &Values| {
            Ok(self.read_call(row, values, Weight::Whole).ok().map(|call| (call, weight(row))))
        };
        // Those that were running come first, so that no number of later calls crowds them out.
        for place in bookmark.open.iter().chain(&new) {
            match store.with_values(&sql, &[place], read)?.pop().flatten() {
                Some((record, _)) if record.micros.is_none() => open.extend((open.len() < MOST_OPEN).then_some(*place)),
                Some((record, size)) => {
                    // An approval gives a held call's record a result, which the model may then get.
                    let is_held = record.fate == Some(Fate::Held);
                    open.extend((is_held && open.len() < MOST_OPEN).then_some(*place));
                    if !is_held || !bookmark.open.contains(place) {
                        bytes += size;
                        ended.push((*place, record));
                    }
                }
                None => {}
            }
            if bytes > MAX_MONITORED_BYTES {
                break;
            }
        }
        bookmark.met.extend(new);
        let latest = bookmark.met.last().map_or(0, |latest| latest - if store.is_shared() { OVERLAP } else { 0 });
        bookmark.read_up_to = bookmark.read_up_to.max(latest);
        (bookmark.met, bookmark.open) = (bookmark.met.split_off(&(bookmark.read_up_to + 1)), open);
        ended.sort_by_key(|(place, _)| *place);
        Ok(ended.into_iter().map(|(_, record)| record).collect())
    }
}

/// The number of the earliest of a run's calls that its monitor would read, if it began to now.
pub(in crate::ledger) fn first_monitored(store: &dyn Store, run: &str) -> Result<i64> {
    let sql = "SELECT seq, micros, arguments, result FROM calls WHERE run = ? AND seq < ? AND purpose != 'batch'
               ORDER BY seq DESC LIMIT 1";
    let (mut first, mut bytes) = (i64::MAX, 0);
    for _ in 0..MAX_MONITORED_RECORDS {
        let read = |row: &Row| Ok((row.at(0)?, row.at::<Option<i64>>(1)?.map_or(0, |_| weight(row))));
        let Some((seq, size)) = store.first(sql, params![run, first], read)? else { break };
        (first, bytes) = (seq, bytes + size);
        if bytes > MAX_MONITORED_BYTES {
            break;
        }
    }
    Ok(first)
}

/// How much a call counts toward what the monitor reads. No one call takes more than an eighth.
fn weight(call: &Row) -> i64 {
    let bytes: u64 = ["arguments", "result"].iter().filter_map(|name| call.text(name)).map(values::size).sum();
    (bytes as i64).min(MAX_MONITORED_BYTES / 8)
}
