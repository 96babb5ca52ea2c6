//! Following one run's calls as they end, for the monitor.

use std::collections::BTreeSet;

use rusqlite::params;

use crate::contract::limits::{MAX_MONITORED_BYTES, MAX_MONITORED_RECORDS};
use crate::contract::{Fate, Result};
use crate::ledger::Ledger;
use crate::ledger::record::Record;
use crate::ledger::store::Store;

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

    fn ended(&self, store: &dyn Store, run: &str, bookmark: &mut Progress) -> Result<Vec<Record>> {
        let (order, passed_over) = (store.order(), self.passed_over(store));
        let sql = format!(
            "SELECT {order} FROM calls WHERE run = ? AND {order} > ? AND writer != ? AND purpose != 'batch'
             ORDER BY {order} DESC LIMIT {MAX_MONITORED_RECORDS}"
        );
        let mut new: Vec<i64> = store.column(&sql, params![run, bookmark.read_up_to, passed_over])?;
        new.retain(|place| !bookmark.met.contains(place));
        let (mut ended, mut open, mut bytes) = (Vec::new(), Vec::new(), 0);
        let sql = format!(
            "SELECT *, octet_length(arguments) + coalesce(octet_length(result), 0) AS bytes FROM calls WHERE {order} = ?"
        );
        for place in new.iter().chain(&bookmark.open) {
            match store
                .first(&sql, &[place], |row| Ok(self.read_call(row).ok().zip(row.get::<i64>("bytes").ok())))?
                .flatten()
            {
                Some((record, _)) if record.micros.is_none() => open.extend((open.len() < MOST_OPEN).then_some(*place)),
                Some((record, size)) => {
                    // An approval gives a held call's record a result, which the model may then get.
                    let is_held = record.fate == Some(Fate::Held);
                    open.extend((is_held && open.len() < MOST_OPEN).then_some(*place));
                    if !is_held || !bookmark.open.contains(place) {
                        bytes += size.min(MAX_MONITORED_BYTES / 8);
                        ended.push(record);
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
        ended.reverse();
        Ok(ended)
    }
}
