//! Keeping large values within their retention. The oldest calls' go first, and two kinds of call are passed over.
//!
//! - A call that is *evidence* keeps its values for as long as its record: one that is marked, has broken its tool's
//!   claim, or has sent a request. They then count against no size, so no flood of such calls displaces anything.
//! - A call that is *needed* keeps them for now: one that runs or waits, or that the monitor of its run may yet read.
//!
//! Each drop is a decision on the chain, so an audit can tell it from a removal, and a fleet drops the same.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;
use rusqlite::params;

use super::is_undecided;
use crate::contract::limits::MONITORED_PAUSE;
use crate::contract::{Result, Time};
use crate::ledger::Ledger;
use crate::ledger::action::{Action, Decision};
use crate::ledger::kept::retention::{Bounds, go_back};
use crate::ledger::local::database::{Statements, Survives, Transaction, abort};
use crate::ledger::query::following::first_monitored;

/// A process asks no more often than this whether values are due.
const LOOK_EVERY: Duration = Duration::from_millis(20);
/// After a sweep that left too much, another is tried this much later at most, in case a run has ended.
const RETRY_EVERY: Duration = Duration::from_secs(3600);
/// A sweep is due a sixteenth past the age, and makes a sixteenth of the size free, so that each has more than one call to do.
const SLACK: u32 = 16;
/// The age of values is counted over the times of about this many calls.
const SAMPLES: i64 = 1024;

/// One pass over the calls whose values may go, oldest first.
struct Sweep {
    /// Values go until they fit in this, and until none is of a call before `oldest_kept`.
    size: u64,
    oldest_kept: Time,
    /// A run that has made no call since is not waited for, if room is short.
    paused_before: Time,
    /// For each run that has been met, if it may go on: the time of its latest call, and the first that its monitor reads.
    monitored: HashMap<String, Option<(Time, i64)>>,
}

struct Candidate {
    seq: i64,
    run: String,
    started: Time,
    is_undecided: bool,
}

/// What one transaction of a sweep has done.
#[derive(Default)]
struct Step {
    dropped: u64,
    /// The call after which the next one begins. None if the sweep is over.
    reached: Option<i64>,
}

impl Ledger {
    /// Notes that a run's monitor may read its calls back. A run with no name ends with this process. Pruning
    /// forgets a note that is older than [`MONITORED_PAUSE`], if the run has no call left.
    pub(crate) fn note_monitored(&self, run: &str, is_named: bool) -> Result<()> {
        let (run, process) = (run.to_owned(), (!is_named).then(|| self.local.process()).transpose()?);
        let sql = "INSERT OR REPLACE INTO monitored (run, process, since) VALUES (?, ?, ?)";
        self.local.write_soon(Survives::Kill, move |db| db.run(sql, params![run, process, Time::now()]).map(drop))
    }

    /// Whether [`Self::bound_values`] has work to do. It does not wait, and may say no for a moment longer.
    pub(crate) fn are_values_due(&self, bounds: Bounds) -> bool {
        let is_time = |looked: &MutexGuard<Option<Instant>>| looked.is_none_or(|at| at.elapsed() > LOOK_EVERY);
        let Some(mut looked) = self.values_looked_at.try_lock().filter(is_time) else { return false };
        *looked = Some(Instant::now());
        self.local.database.read_if_free(|db| is_due(db, bounds)) == Some(true)
    }

    /// Drops the values that are past their bounds, unless another process has just set about that or has the ledger locked.
    pub(crate) fn bound_values(&self, bounds @ Bounds { age, size }: Bounds) -> Result<()> {
        let claim = |db: &Transaction| Ok(is_due(db, bounds)? && note_swept(db).map(|()| true)?);
        if self.local.write_if_free(claim)? == Some(true) {
            let times = self.local.read(times_of_calls)?;
            self.sweep_with(size - size / u64::from(SLACK), go_back(Time::now(), age, &times), &times)?;
        }
        Ok(())
    }

    /// Drops the values of calls before `oldest_kept`, and then the oldest until the rest fit in `size`. Gives how many
    /// calls lost any.
    pub(crate) fn sweep_values(&self, size: u64, oldest_kept: Time) -> Result<u64> {
        self.sweep_with(size, oldest_kept, &self.local.read(times_of_calls)?)
    }

    fn sweep_with(&self, size: u64, oldest_kept: Time, times_of_calls: &[Time]) -> Result<u64> {
        let paused_before = go_back(Time::now(), MONITORED_PAUSE, times_of_calls);
        let mut sweep = Sweep { size, oldest_kept, paused_before, monitored: HashMap::new() };
        let (mut dropped, mut reached) = (0, Some(0));
        while let Some(after) = reached {
            let step = self.local.write_in_room(|db, most| sweep.step(db, after, most))?;
            (dropped, reached) = (dropped + step.dropped, step.reached);
        }
        self.local.write(Survives::Kill, note_swept).map(|()| dropped)
    }
}

impl Sweep {
    fn step(&mut self, db: &Transaction, after: i64, most: usize) -> rusqlite::Result<Step> {
        let (mut step, mut ranges, mut has_spared) = (Step::default(), Vec::<[i64; 2]>::new(), true);
        for call in candidates(db, after, most)? {
            let is_short_of_room = value_bytes(db)? > self.size;
            if !is_short_of_room && call.started >= self.oldest_kept {
                step.reached = None;
                break;
            }
            step.reached = Some(call.seq);
            let is_spared = db.keep_if_evidence(call.seq)?
                || call.is_undecided
                || self.is_monitored(db, &call, is_short_of_room)?;
            if !is_spared {
                db.run("DELETE FROM uses WHERE may_go AND call = ?", [call.seq])?;
                // A range excuses the loss of any value in it, so it passes over no call that may yet get one.
                match ranges.last_mut() {
                    Some([_, last]) if !has_spared && !has_undecided(db, *last, call.seq)? => *last = call.seq,
                    _ => ranges.push([call.seq; 2]),
                }
            }
            (step.dropped, has_spared) = (step.dropped + u64::from(!is_spared), is_spared);
        }
        if !ranges.is_empty() {
            let (at, action) = (Time::now(), Action::DropValues { calls: ranges });
            db.add_decision(&Decision { at, who: "toolpen".into(), pack: None, subject: String::new(), action })?;
        }
        Ok(step)
    }

    /// Whether the monitor may yet read a call back. If its run goes on after all, the monitor assumes the worst.
    fn is_monitored(&mut self, db: &Transaction, call: &Candidate, is_short_of_room: bool) -> rusqlite::Result<bool> {
        if !self.monitored.contains_key(&call.run) {
            let sql = "SELECT started FROM monitored JOIN calls USING (run) WHERE run = ? ORDER BY seq DESC LIMIT 1";
            let latest = db.first(sql, [&call.run], |row| row.get(0))?;
            let first = latest.map(|_| first_monitored(db, &call.run).map_err(abort)).transpose()?;
            self.monitored.insert(call.run.clone(), latest.zip(first));
        }
        let ended_before = if is_short_of_room { self.paused_before } else { self.paused_before.min(self.oldest_kept) };
        Ok(self.monitored[&call.run].is_some_and(|(latest, first)| latest >= ended_before && call.seq >= first))
    }
}

impl Transaction<'_> {
    /// Makes a call's values last as long as its record, if it is evidence. False if it is none.
    pub(in crate::ledger) fn keep_if_evidence(&self, seq: i64) -> rusqlite::Result<bool> {
        let sql = "SELECT 1 FROM calls WHERE seq = ?1 AND (marks IS NOT NULL OR outcome = 'violation'
                       OR EXISTS (SELECT 1 FROM requests WHERE call = calls.seq || '-' || calls.nonce))";
        let is_evidence = self.any(sql, [seq])?;
        if is_evidence {
            self.run("INSERT OR IGNORE INTO uses SELECT content, 0, call FROM uses WHERE may_go AND call = ?", [seq])?;
            self.run("DELETE FROM uses WHERE may_go AND call = ?", [seq])?;
        }
        Ok(is_evidence)
    }
}

fn candidates(db: &Transaction, after: i64, most: usize) -> rusqlite::Result<Vec<Candidate>> {
    let sql = "SELECT seq, run, started, micros IS NOT NULL, fate FROM calls
               WHERE seq IN (SELECT DISTINCT call FROM uses WHERE may_go AND call > ? ORDER BY call LIMIT ?) ORDER BY seq";
    db.all(sql, params![after, most as i64], |row| {
        let (seq, run, started, has_ended, fate): (_, _, _, _, Option<String>) = row.try_into()?;
        Ok(Candidate { seq, run, started, is_undecided: is_undecided(has_ended, fate.as_deref()) })
    })
}

fn has_undecided(db: &Transaction, after: i64, before: i64) -> rusqlite::Result<bool> {
    let sql = "SELECT DISTINCT micros IS NOT NULL, fate FROM calls WHERE seq > ? AND seq < ?";
    let states = db.all(sql, [after, before], |row| <(bool, Option<String>)>::try_from(row))?;
    Ok(states.iter().any(|(has_ended, fate)| is_undecided(*has_ended, fate.as_deref())))
}

/// The size of the values that may go, as they are stored.
fn value_bytes(db: &Transaction) -> rusqlite::Result<u64> {
    db.prepare_cached("SELECT value_bytes FROM own")?.query_row([], |row| row.get(0).map(i64::unsigned_abs))
}

fn is_due(db: &Transaction, Bounds { age, size }: Bounds) -> rusqlite::Result<bool> {
    let sql = "SELECT value_bytes, swept_bytes, swept_at,
                      (SELECT started FROM calls WHERE seq = (SELECT min(call) FROM uses WHERE may_go)) FROM own";
    let (bytes, swept_bytes, swept_at, oldest): (i64, i64, Time, Option<Time>) =
        db.prepare_cached(sql)?.query_row([], |row| row.try_into())?;
    let (now, bytes) = (Time::now(), bytes.unsigned_abs());
    let is_past_bounds =
        bytes > size || oldest.is_some_and(|oldest| oldest < now.before(age.saturating_add(age / SLACK)));
    // What the last sweep had to leave is no reason for another at once.
    let has_grown = bytes > swept_bytes.unsigned_abs() + size / u64::from(SLACK);
    Ok(is_past_bounds
        && (has_grown || Duration::from_millis(now.0.abs_diff(swept_at.0)) > RETRY_EVERY.min(age / SLACK)))
}

fn note_swept(db: &Transaction) -> rusqlite::Result<()> {
    db.run("UPDATE own SET swept_bytes = value_bytes, swept_at = ?", [Time::now()]).map(drop)
}

/// The times of calls, evenly spread from the latest back to the oldest whose values may go. What lies between two of
/// them counts as one pause, so values are kept longer if anything.
fn times_of_calls(db: &Transaction) -> rusqlite::Result<Vec<Time>> {
    let last = db.last_seq()?;
    let first = db.query_row("SELECT coalesce(min(call), ?) FROM uses WHERE may_go", [last], |row| row.get(0))?;
    let mut times = Vec::new();
    for seq in (first..=last).rev().step_by((1 + (last - first) / SAMPLES) as usize) {
        times.extend(db.first("SELECT started FROM calls WHERE seq >= ? LIMIT 1", [seq], |row| row.get::<_, Time>(0))?);
    }
    times.sort_by(|a, b| b.cmp(a));
    Ok(times)
}
