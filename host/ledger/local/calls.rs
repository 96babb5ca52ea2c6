//! Writing a call's start, its finish and its fate. A transaction and a flush of the intake both come here.

use rusqlite::params;

use super::budget::Spend;
use super::database::{Statements, Transaction};
use crate::contract::{Code, Fate, Identity, Outcome, Time};
use crate::ledger::chain::Kind;
use crate::ledger::chain::rows::{Closing, Opening};
use crate::ledger::record::CallId;
use crate::ledger::stages::{Kept, Observation};

/// The start of a call that has been admitted.
pub(in crate::ledger) struct Start {
    pub(in crate::ledger) seq: i64,
    /// Set if it counts against its client's budget.
    pub(in crate::ledger) spends: Option<Spend>,
    pub(in crate::ledger) opening: Opening,
}

/// The finish of a call whose start is on record.
pub(in crate::ledger) struct Finish {
    pub(in crate::ledger) call: CallId,
    pub(in crate::ledger) identity: Identity,
    pub(in crate::ledger) evidence: Option<Observation>,
    pub(in crate::ledger) spent: Option<Spend>,
    pub(in crate::ledger) closing: Closing,
}

impl Transaction<'_> {
    pub(in crate::ledger) fn last_seq(&self) -> rusqlite::Result<i64> {
        self.prepare_cached("SELECT coalesce(max(seq), 0) FROM calls")?.query_row([], |row| row.get(0))
    }

    /// Writes a new call's record, and spends its budget.
    pub(in crate::ledger) fn start_call(&self, start: &Start, closing: &Closing) -> rusqlite::Result<()> {
        start.spends.as_ref().map(|spend| self.spend(&start.opening.tool, spend)).transpose()?;
        let mut cells = start.opening.cells()?;
        cells.extend(closing.cells()?);
        self.set_apart(start.seq, &mut cells, &[])?;
        self.add_cells(Kind::Call, Some(start.seq), &cells)?;
        // A call that has only just begun can have become evidence in no other way.
        start.opening.marks.as_ref().map(|_| self.keep_if_evidence(start.seq)).transpose().map(drop)
    }

    /// Writes the whole record of a call that has started and finished.
    pub(super) fn start_finished_call(&self, start: &Start, finish: Finish) -> rusqlite::Result<()> {
        let evidence = finish.evidence;
        self.start_call(start, &self.weigh_evidence(finish)?)?;
        self.note_read(start.spends.as_ref(), evidence)
    }

    /// Completes a call's record. True if the call counts as evidence.
    pub(in crate::ledger) fn finish_call(&self, finish: Finish) -> rusqlite::Result<bool> {
        self.note_read(finish.spent.as_ref(), finish.evidence)?;
        let (seq, closing) = (finish.call.seq, self.weigh_evidence(finish)?);
        let is_evidence = closing.observed.is_some();
        self.amend(seq, |stored| *stored = closing).map(|()| is_evidence)
    }

    /// Counts a call as evidence if it showed something new, and gives its closing columns, which say whether it did.
    fn weigh_evidence(&self, Finish { call, identity, evidence, closing, .. }: Finish) -> rusqlite::Result<Closing> {
        let counted = evidence.map(|seen| self.observe(identity, &call, &seen)).transpose()?;
        Ok(Closing { observed: evidence.filter(|_| counted == Some(true)).map(|seen| seen.to_string()), ..closing })
    }

    /// Notes that a call's changes are kept in their file.
    pub(in crate::ledger) fn keep_changes(
        &self,
        call: &CallId,
        kept: Kept,
        fate: Option<Fate>,
    ) -> rusqlite::Result<()> {
        let sql = "INSERT INTO bundles (call, at, bytes, digest) VALUES (?1, ?2, ?3, ?4)
                   ON CONFLICT DO UPDATE SET at = ?2, bytes = ?3, digest = ?4";
        self.run(sql, params![call.seq, Time::now(), kept.bytes as i64, kept.digest])?;
        self.order_changes(call, fate)
    }

    /// Moves a call from one fate to the next. False if it does not have the first.
    pub(in crate::ledger) fn set_fate(&self, call: &CallId, from: Fate, to: Fate) -> rusqlite::Result<bool> {
        if !self.any("SELECT 1 FROM calls WHERE seq = ? AND fate = ?", params![call.seq, from])? {
            return Ok(false);
        }
        self.amend(call.seq, |closing| {
            closing.fate = Some(to);
            match to {
                Fate::Approved => (closing.outcome, closing.micros) = (Outcome::Failed, None),
                Fate::Drafted => closing.outcome = Outcome::Drafted,
                Fate::Landed | Fate::PartlyLanded => {
                    (closing.outcome, closing.code, closing.error) = (Outcome::Landed, None, None)
                }
                Fate::Rejected => {
                    closing.code = Some(Code::Rejected.to_string());
                    closing.error = Some("a person rejected it, and no file changed".to_owned());
                }
                Fate::Superseded => {
                    closing.code = Some(Code::Changed.to_string());
                    closing.error = Some("a later call of its server has taken its changes over".to_owned());
                }
                _ => {}
            }
        })?;
        self.order_changes(call, Some(to)).map(|()| true)
    }

    /// Pre-images are kept from the moment of landing, and undone in the reverse of that order.
    fn order_changes(&self, call: &CallId, fate: Option<Fate>) -> rusqlite::Result<()> {
        let land = "UPDATE bundles
                    SET at = ?, landed = (SELECT coalesce(max(landed), 0) + 1 FROM bundles WHERE landed IS NOT NULL)
                    WHERE call = ?";
        match fate {
            Some(Fate::Landed) => self.run(land, params![Time::now(), call.seq]),
            _ => self.run("UPDATE bundles SET landed = NULL WHERE call = ?", [call.seq]),
        }
        .map(drop)
    }
}
