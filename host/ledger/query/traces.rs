//! Reading the trace of every call of one run, however long the run is, for the monitor's judgment of flow.

use std::collections::BTreeSet;

use rusqlite::params;

use super::following::OVERLAP;
use crate::contract::{Fate, Identity, Result, Trace};
use crate::ledger::Ledger;
use crate::ledger::record::CallId;
use crate::ledger::store::{Row, Store};
use crate::ledger::values::Part;
use crate::ledger::values::reading::Values;

/// How many records one query reads.
const PAGE: usize = 200;

/// How far a run's traces have been read: this host's own, and the other hosts'.
#[derive(Default)]
pub(crate) struct TraceCursor([Progress; 2]);

/// How far one store's calls have been read, by their places in it.
#[derive(Clone, Default)]
struct Progress {
    read_up_to: i64,
    /// Calls that were running or held, so that their traces are still to come.
    open: BTreeSet<i64>,
}

/// One call of a run.
pub(crate) struct Traced {
    pub(crate) id: CallId,
    pub(crate) tool: String,
    pub(crate) identity: Option<Identity>,
    /// It has not ended, or its process died.
    pub(crate) is_running: bool,
    is_held: bool,
    place: i64,
    stored: Option<String>,
}

impl Traced {
    /// None while the call runs, or if its trace cannot be read.
    pub(crate) fn trace(&self) -> Option<Trace> {
        serde_json::from_str(self.stored.as_deref().filter(|_| !self.is_running)?).ok()
    }

    fn read(row: &Row, values: &Values) -> rusqlite::Result<Self> {
        Ok(Self {
            id: CallId { seq: row.get("seq")?, nonce: row.get("nonce")? },
            tool: row.get("tool")?,
            identity: row.get("identity").ok(),
            is_running: row.get::<Option<i64>>("micros")?.is_none(),
            is_held: row.get::<Option<String>>("fate")?.as_deref() == Some(Fate::Held.word()),
            place: row.get("position")?,
            stored: values.text(row, Part::Trace, &mut Vec::new()).ok().flatten().map(Into::into),
        })
    }
}

impl Ledger {
    /// Visits each of the run's calls that is new since the cursor, or that was running or held then. With
    /// `is_anywhere`, those on other hosts too.
    pub(crate) fn traces_since(
        &self,
        run: &str,
        is_anywhere: bool,
        TraceCursor([own, others]): &mut TraceCursor,
        visit: &mut dyn FnMut(&Traced),
    ) -> Result<()> {
        self.local.flush()?;
        *own = self.visit_traces(self.local(), run, own, visit)?;
        if is_anywhere && self.is_shared() {
            *others = self.visit_traces(self.fleet_or_local(), run, others, visit)?;
        }
        Ok(())
    }

    fn visit_traces(
        &self,
        store: &dyn Store,
        run: &str,
        from: &Progress,
        visit: &mut dyn FnMut(&Traced),
    ) -> Result<Progress> {
        let (order, passed_over) = (store.order(), self.passed_over(store));
        let select =
            format!("SELECT {order} AS position, writer, seq, nonce, tool, identity, micros, fate, trace FROM calls");
        let mut open = BTreeSet::new();
        let mut take = |call: &Traced| {
            open.extend((call.is_running || call.is_held).then_some(call.place));
            visit(call);
        };
        for places in Vec::from_iter(from.open.iter().map(i64::to_string)).chunks(PAGE) {
            let sql = format!("{select} WHERE {order} IN ({}) AND run = ?", places.join(", "));
            store.with_values(&sql, &[&run], Traced::read)?.iter().for_each(&mut take);
        }
        let sql = format!(
            "{select} WHERE run = ? AND {order} > ? AND writer != ? AND purpose != 'batch' ORDER BY {order} LIMIT {PAGE}"
        );
        let mut latest = from.read_up_to;
        loop {
            let page = store.with_values(&sql, params![run, latest, passed_over], Traced::read)?;
            page.iter().for_each(&mut take);
            latest = page.last().map_or(latest, |last| last.place);
            if page.len() < PAGE {
                let settled = latest.saturating_sub(if store.is_shared() { OVERLAP } else { 0 });
                return Ok(Progress { read_up_to: from.read_up_to.max(settled), open });
            }
        }
    }
}
