//! An audit's check of values: each is as its record says, unless a decision on the chain has dropped it.

use std::collections::{BTreeMap, HashSet};

use rusqlite::params;
use serde::Deserialize;

use super::reading::{Found, Values};
use super::{Reference, is_undecided};
use crate::contract::{Outcome, Result};
use crate::ledger::chain::Stored;
use crate::ledger::columns::Json;
use crate::ledger::record::CallId;
use crate::ledger::store::{Row, Store};

/// The calls of one writer whose large values have been dropped.
pub(in crate::ledger) struct Dropped<'a> {
    store: &'a dyn Store,
    writer: &'a str,
    /// The last call of each range, by its first. None lies within another.
    ranges: BTreeMap<i64, i64>,
    /// The last of those decisions that has been read.
    read_up_to: i64,
    /// The calls whose requests have been met, and whose own records are still to come.
    senders: HashSet<i64>,
}

#[derive(Default, Deserialize)]
struct Detail {
    calls: Vec<[i64; 2]>,
}

impl<'a> Dropped<'a> {
    pub(in crate::ledger) fn new(store: &'a dyn Store, writer: &'a str) -> Self {
        Self { store, writer, ranges: BTreeMap::new(), read_up_to: 0, senders: HashSet::new() }
    }

    /// What is wrong with the values of a record, as a finding's code and words. It must see the records in their order.
    pub(in crate::ledger) fn fault(
        &mut self,
        seq: i64,
        record: &Stored,
        values: &Values,
    ) -> Result<Option<(&'static str, &'static str)>> {
        self.senders.extend(record.text("call").and_then(|call| call.parse().ok()).map(|call: CallId| call.number()));
        let has_sent = record.text("nonce").is_some() && self.senders.remove(&seq);
        let waits = is_undecided(record.has("micros"), record.text("fate"));
        let is_evidence =
            has_sent || record.text("marks").is_some() || record.text("outcome") == Some(Outcome::Violation.word());
        for (part, column) in record.values() {
            let may_go = !is_evidence && !waits && Reference::parse(column).is_some_and(|reference| reference.may_go);
            match values.find(self.writer, part, column) {
                Found::Whole(_) => {}
                Found::Gone(..) if may_go && self.has(seq)? => {}
                Found::Gone(..) => return Ok(Some(("removed", "has lost a value that no retention dropped"))),
                Found::Altered => return Ok(Some(("edited", "has a value that has been edited"))),
            }
        }
        Ok(None)
    }

    /// The writer may go on during an audit, so the decisions since the last look are read before this says no.
    fn has(&mut self, seq: i64) -> Result<bool> {
        if self.last_of_range_at(seq).is_none() {
            let sql = "SELECT seq, detail FROM decisions WHERE action = 'drop-values' AND writer = ? AND seq > ?";
            // One that cannot be read excuses nothing.
            let read = |row: &Row| Ok((row.at(0)?, row.at::<Json<Detail>>(1).map(|json| json.0).unwrap_or_default()));
            for (decision, Detail { calls }) in self.store.all(sql, params![self.writer, self.read_up_to], read)? {
                self.read_up_to = self.read_up_to.max(decision);
                calls.into_iter().filter(|[first, last]| first <= last).for_each(|[first, last]| self.add(first, last));
            }
        }
        Ok(self.last_of_range_at(seq).is_some())
    }

    fn last_of_range_at(&self, seq: i64) -> Option<i64> {
        self.ranges.range(..=seq).next_back().map(|(_, last)| *last).filter(|last| seq <= *last)
    }

    /// A call that had been spared may be dropped later, in a range that spans earlier ones.
    fn add(&mut self, first: i64, last: i64) {
        let last = self.last_of_range_at(last).unwrap_or(last);
        self.ranges.extract_if(first..=last, |_, _| true).for_each(drop);
        self.ranges.insert(first, last);
    }
}
