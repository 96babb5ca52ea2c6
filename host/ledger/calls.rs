//! Writing a call's record: before it runs, as it sends requests, and when it ends.

use rusqlite::types::{Null, ToSql, Value as Cell};
use rusqlite::{Connection, params};
use serde_json::Value;

use super::bundle::Bundle;
use super::chain::Kind;
use super::columns::Json;
use super::leased::Judge;
use super::standing::{self, Conduct, Observation};
use super::{CallId, Decision, Ledger, Open, Record, Statements, Subject, Survives, budget, decisions, hashed, store};
use crate::contract::limits::{Exceeded, MAX_RECORDED_BYTES};
use crate::contract::{Code, Digest, Failure, Fate, Outcome, Purpose, Result, Standing, Time, is_safe_method, text};

/// What the ledger knows that bears on whether a call may run.
pub(crate) struct Admission {
    pub(crate) conduct: Conduct,
    pub(crate) is_revoked: bool,
}

/// The terms on which a call runs.
pub(crate) struct Terms {
    pub(crate) standing: Standing,
    /// Calls a minute, and the refusal for one over that.
    pub(crate) budget: Option<(u64, Exceeded)>,
}

/// What a finished call means beyond its own row.
#[derive(Default)]
pub(crate) struct Verdict<'a> {
    pub(crate) bundle: Option<&'a Bundle>,
    pub(crate) observation: Option<Observation>,
}

impl Ledger {
    /// Records a call that is over without having run. It may have been admitted.
    pub(crate) fn record(&self, record: &mut Record) -> Result<()> {
        self.book.write(Survives::Kill, |ledger| match record.id.is_recorded() {
            true => complete(ledger, record.id.seq, &closing(record)?),
            false => insert(ledger, closing(record)?, record),
        })
    }

    /// Records that a call starts, as one step with the check of its standing and budget.
    /// An approval takes over the record of the call that was held.
    /// On a refusal, or on `Ok(None)` from `judge`, nothing is written. True if the call is admitted.
    pub(crate) fn admit(&self, record: &mut Record, subject: &Subject, judge: Judge) -> Result<Result<bool, Failure>> {
        let is_approval = record.purpose == Purpose::Approval;
        let admitted = self.book.write(if is_approval { Survives::PowerCut } else { Survives::Kill }, |ledger| {
            let Terms { standing, budget } = match judge(&admission(ledger, subject)?) {
                Ok(Some(terms)) => terms,
                other => return Ok(other.map(|_| false)),
            };
            if let Some((budget, exceeded)) = budget {
                if let Some(wait) = budget::wait(ledger, &record.tool, budget)? {
                    let mut refusal = Failure::from(exceeded);
                    refusal.message += &format!(". Call again in {} s", wait.as_secs() + 1);
                    return Ok(Err(refusal));
                }
                budget::spend(ledger, &record.tool, Time::now())?;
            }
            match (is_approval, &record.cause) {
                (true, Some(held)) => {
                    if !set_fate(ledger, held, Fate::Held, Fate::Approved)? {
                        let message = format!("the call {held} is decided already: an approval works once");
                        return Ok(Err(Failure::new(Code::AlreadyDecided, message)));
                    }
                    ledger.amend(held.seq, &[("outcome", &Outcome::Failed), ("micros", &Null)])?;
                    (record.id, record.fate) = (held.clone(), Some(Fate::Approved));
                }
                _ => {
                    record.standing = Some(standing);
                    insert(ledger, unfinished()?, record)?;
                }
            }
            Ok(Ok(true))
        })?;
        if is_approval && admitted == Ok(true) {
            self.drop_held(&record.id);
        }
        Ok(admitted)
    }

    pub(crate) fn admission(&self, subject: &Subject) -> Result<Admission> {
        let written = self.book.read_as_is(|ledger| admission(ledger, subject))?;
        Ok(Admission { is_revoked: written.is_revoked || self.has_copied_revocation(subject), ..written })
    }

    /// False too if that cannot be told without waiting.
    pub(crate) fn is_seen_revoked(&self, subject: &Subject) -> bool {
        self.has_copied_revocation(subject)
            || self.book.read_if_free(|ledger| admission(ledger, subject)).is_some_and(|admission| admission.is_revoked)
    }

    /// Records a request that is about to be sent, if `may_send` allows it by the tool's standing at that very moment.
    /// In a fleet, it is on record there too when this returns.
    pub(crate) fn note_request(
        &self,
        (call, is_hashed): (&CallId, bool),
        subject: &Subject,
        (method, url): (&str, &str),
        may_send: impl FnOnce(&Admission) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let unrecorded = |_| {
            let message = "a request could not be recorded, so it was not sent. An operator can run `toolpen verify`";
            Failure::new(Code::Ledger, message)
        };
        let survives = if is_safe_method(method) { Survives::Kill } else { Survives::PowerCut };
        let origin = url::Url::parse(url).ok().filter(url::Url::has_host).map(|url| url.origin().ascii_serialization());
        let values = params![Time::now(), call, subject.digest, method, origin, hashed::url(url, is_hashed)];
        // First, so that a request which will not be sent is seldom on record.
        self.check_reachable().map_err(unrecorded)?;
        let record = |ledger: &Open| match may_send(&admission(ledger, subject)?) {
            Ok(()) => ledger.add(Kind::Request, values).map(|_| None),
            Err(refusal) => Ok(Some(refusal)),
        };
        match self.book.write(survives, record).map_err(unrecorded)? {
            Some(refusal) => Err(refusal),
            None => self.share().map_err(unrecorded),
        }
    }

    /// Completes a record. For a call that lands, this is the moment at which it has landed.
    pub(crate) fn finish(&self, record: &mut Record, verdict: &Verdict) -> Result<()> {
        self.book.allow_leases();
        let lands = record.outcome == Outcome::Landed;
        if record.is_hashed && record.fate == Some(Fate::Held) {
            self.keep_held(record)?;
        }
        if lands {
            self.book.check_in_place()?;
        }
        self.book.transact(if lands { Survives::PowerCut } else { Survives::Kill }, |ledger| {
            let mut cells = closing(record)?;
            if let Some((subject, seen)) = record.subject.as_ref().zip(verdict.observation.as_ref())
                && standing::observe(ledger, subject.identity, &record.id, seen)?
            {
                (record.is_evidence, cells) = (true, as_evidence(cells, seen));
            }
            // An explored call's changes go with its throwaway folders, and take none of the room for real ones.
            if let Some(bundle) = verdict.bundle.filter(|_| record.purpose != Purpose::Explore) {
                let sql = "INSERT OR REPLACE INTO bundles (call, at, bytes, digest) VALUES (?, ?, ?, ?)";
                ledger.run(sql, params![record.id.seq, Time::now(), bundle.bytes as i64, bundle.digest])?;
                note_fate(ledger, &record.id, record.fate)?;
            }
            complete(ledger, record.id.seq, &cells)
        })
    }

    /// Moves a call's changes from one fate to the next, with the decision to do so. False if another got there first.
    pub(crate) fn decide_call(&self, call: &CallId, from: Fate, to: Fate, decision: &Decision) -> Result<bool> {
        self.book
            .write(Survives::PowerCut, |ledger| {
                let moved = set_fate(ledger, call, from, to)?;
                if moved {
                    decisions::insert(ledger, decision)?;
                }
                Ok(moved)
            })
            .inspect(|_| self.drop_held(call))
    }
}

pub(super) fn admission(ledger: &Connection, subject: &Subject) -> rusqlite::Result<Admission> {
    let sql = "SELECT demoted_by, quarantined_by, drifted,
                      EXISTS (SELECT 1 FROM revocations WHERE subject = ?2)
                      OR EXISTS (SELECT 1 FROM revocations WHERE subject = ?3)
               FROM (SELECT 1) LEFT JOIN standing ON identity = ?1";
    ledger.prepare_cached(sql)?.query_row(params![subject.identity, subject.digest, subject.publisher], |row| {
        Ok(Admission { conduct: standing::read(row)?, is_revoked: row.get(3)? })
    })
}

fn set_fate(ledger: &Open, call: &CallId, from: Fate, to: Fate) -> rusqlite::Result<bool> {
    if !ledger.any("SELECT 1 FROM calls WHERE seq = ? AND fate = ?", params![call.seq, from])? {
        return Ok(false);
    }
    let rejection = "a person rejected it, and no file changed";
    match to {
        Fate::Landed => {
            ledger.amend(call.seq, &[("fate", &to), ("outcome", &Outcome::Landed), ("code", &Null), ("error", &Null)])
        }
        Fate::Rejected => ledger.amend(call.seq, &[("fate", &to), ("code", &"rejected"), ("error", &rejection)]),
        _ => ledger.amend(call.seq, &[("fate", &to)]),
    }?;
    note_fate(ledger, call, Some(to)).map(|()| true)
}

/// Pre-images are kept from the moment of landing, and undone in the reverse of that order.
fn note_fate(ledger: &Connection, call: &CallId, fate: Option<Fate>) -> rusqlite::Result<()> {
    let land = "UPDATE bundles SET at = ?, landed = (SELECT coalesce(max(landed), 0) + 1 FROM bundles) WHERE call = ?";
    match fate {
        Some(Fate::Landed) => ledger.run(land, params![Time::now(), call.seq]),
        _ => ledger.run("UPDATE bundles SET landed = NULL WHERE call = ?", [call.seq]),
    }
    .map(drop)
}

fn insert(ledger: &Open, rest: Vec<Cell>, record: &mut Record) -> rusqlite::Result<()> {
    record.id.seq = ledger.add_cells(Kind::Call, None, &[opening(record)?, rest].concat())?;
    Ok(())
}

/// Writes all the columns that can change.
pub(super) fn complete(ledger: &Open, seq: i64, rest: &[Cell]) -> rusqlite::Result<()> {
    let table = Kind::Call.table();
    let names = table.columns[table.fixed..].iter().copied();
    ledger.amend(seq, &names.zip(rest.iter().map(|cell| cell as &dyn ToSql)).collect::<Vec<_>>())
}

/// The columns that never change.
pub(super) fn opening(record: &Record) -> rusqlite::Result<Vec<Cell>> {
    let Record { id, started, run, client, purpose, cause, tool, toolset, subject, standing, is_hashed, .. } = record;
    let subject = subject.as_ref();
    store::cells(params![
        record.host,
        id.nonce,
        started,
        run,
        client,
        record.traceparent,
        purpose,
        cause,
        tool,
        toolset,
        subject.map(|subject| subject.digest),
        subject.map(|subject| &subject.publisher),
        subject.map(|subject| subject.identity),
        standing,
        Some(hashed::marks(&record.marks, *is_hashed)).filter(|marks| !marks.is_empty()).map(Json),
        is_hashed,
        Json(hashed::value(&record.arguments, *is_hashed)),
    ])
}

/// The other columns, while the call runs.
pub(super) fn unfinished() -> rusqlite::Result<Vec<Cell>> {
    store::cells(params![Outcome::Failed, Null, Null, Null, 0, Null, Null, Null, Null, Null])
}

/// And once it has ended.
pub(super) fn closing(record: &Record) -> rusqlite::Result<Vec<Cell>> {
    let Record { outcome, fate, micros, failure, result, trace, is_hashed, .. } = record;
    let (result, result_digest) = result.as_ref().map(|result| abridge(&hashed::value(result, *is_hashed))).unzip();
    let error = failure.as_ref().map(|failure| hashed::message(&failure.message, *is_hashed));
    store::cells(params![
        outcome,
        fate,
        Null,
        micros,
        trace.totals.denials as i64,
        failure.as_ref().map(|failure| failure.code.as_str()),
        error.as_deref().map(|error| text::cut(error, MAX_RECORDED_BYTES)),
        result_digest.flatten(),
        Json(hashed::trace(trace, *is_hashed)),
        result,
    ])
}

/// The same, with `observed` filled in.
pub(super) fn as_evidence(mut closing: Vec<Cell>, seen: &Observation) -> Vec<Cell> {
    let table = Kind::Call.table();
    if let Some((_, cell)) =
        table.columns[table.fixed..].iter().zip(&mut closing).find(|(name, _)| **name == "observed")
    {
        *cell = seen.to_string().into();
    }
    closing
}

/// A result as JSON; or, for a long one, its start as a JSON string and the digest of the whole.
fn abridge(result: &Value) -> (String, Option<Digest>) {
    let mut whole = Vec::with_capacity(result.as_str().map_or(0, |text| text.len() + text.len() / 8 + 2));
    let whole =
        serde_json::to_writer(&mut whole, result).ok().and_then(|()| String::from_utf8(whole).ok()).unwrap_or_default();
    if whole.len() <= MAX_RECORDED_BYTES {
        return (whole, None);
    }
    (
        Value::from(text::cut(result.as_str().unwrap_or(&whole), MAX_RECORDED_BYTES)).to_string(),
        Some(Digest::of(&whole)),
    )
}
