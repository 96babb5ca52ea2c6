//! Letting go of kept changes, and of old records.

use std::collections::HashSet;
use std::fs::File;
use std::time::Duration;

use rusqlite::params;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::contract::limits::{KEPT_EVIDENCE, LONGEST_COUNTED_PAUSE, MONITORED_PAUSE, Unit};
use crate::contract::{Identity, IoContext, Result, Time};
use crate::ledger::Ledger;
use crate::ledger::batches::MEMBERS;
use crate::ledger::chain::{self, Kind};
use crate::ledger::local::database::{Statements, Survives, Transaction, abort};
use crate::ledger::local::room::Shrunk;
use crate::ledger::record::CallId;
use crate::os::files;

/// How long, and up to what total size, calls' changes are kept.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Retention {
    #[serde(deserialize_with = "duration")]
    pub(crate) age: Duration,
    #[serde(deserialize_with = "size")]
    pub(crate) size: u64,
    values: OfValues,
}

/// The bounds on the ledger's large values, where they differ from those on changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct OfValues {
    #[serde(deserialize_with = "some_duration")]
    age: Option<Duration>,
    #[serde(deserialize_with = "some_size")]
    size: Option<u64>,
}

#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub(crate) age: Duration,
    pub(crate) size: u64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { age: Duration::from_secs(14 * 24 * 3600), size: 4 << 30, values: OfValues::default() }
    }
}

impl Retention {
    pub(crate) fn of_values(&self) -> Bounds {
        Bounds { age: self.values.age.unwrap_or(self.age), size: self.values.size.unwrap_or(self.size) }
    }
}

fn some_duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    duration(deserializer).map(Some)
}

fn some_size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    size(deserializer).map(Some)
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Unit::Millis.parse(&toml::Value::deserialize(deserializer)?).map(Duration::from_millis).map_err(de::Error::custom)
}

fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    Unit::Bytes.parse(&toml::Value::deserialize(deserializer)?).map_err(de::Error::custom)
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Pruned {
    pub(crate) changes: u64,
    /// How many calls have lost large values.
    pub(crate) values: u64,
    pub(crate) records: u64,
    pub(crate) packs: u64,
    pub(crate) bytes: u64,
    /// The room in the ledger's file that is free for later records, and could not be given back.
    pub(crate) spare_bytes: u64,
}

impl Ledger {
    /// If pruning is due, the time before which changes are too old. Age is given some slack, so that each pruning has
    /// more than one call to remove.
    pub(crate) fn due_for_pruning(&self, retention: Retention) -> Result<Option<Time>> {
        let (now, with_slack) = (Time::now(), retention.age.saturating_add(retention.age / 16));
        let size = i64::try_from(retention.size).unwrap_or(i64::MAX);
        self.local.read(|db| {
            let larger =
                "max(total(bytes) FILTER (WHERE landed IS NULL), total(bytes) FILTER (WHERE landed IS NOT NULL))";
            let undrafted = "bundles CROSS JOIN calls ON seq = call WHERE fate IS NOT 'drafted'";
            // Every write asks this. Drafts do not count, but it takes a join to leave them out, so that comes second.
            let is_too_large = db.any("SELECT 1 FROM own WHERE max(landed_bytes, unlanded_bytes) > ?", [size])?
                && db.any(&format!("SELECT 1 WHERE (SELECT {larger} FROM {undrafted}) > ?"), [size])?;
            if !is_too_large && !db.any("SELECT 1 FROM bundles WHERE at < ? LIMIT 1", [now.before(with_slack)])? {
                return Ok(None);
            }
            let sql = "SELECT at FROM bundles JOIN calls ON seq = call WHERE fate IS NOT 'drafted'
                       UNION ALL SELECT at FROM drafts ORDER BY at DESC";
            let times: Vec<Time> = db.all(sql, [], |row| row.get(0))?;
            let is_too_old = times.last().is_some_and(|oldest| *oldest < go_back(now, with_slack, &times));
            Ok((is_too_large || is_too_old).then(|| go_back(now, retention.age, &times)))
        })
    }

    /// Drops the changes from before `oldest_kept`, and then the oldest until the rest fit in `size`. Their records
    /// stay.
    ///
    /// Pre-images have the size to themselves, and so has all the rest: a call that nobody approved must not cost an
    /// undo, and a full store of pre-images must not stop a staging. Of the rest, what can never land goes first.
    /// A draft goes only whole, and only by its age.
    pub(crate) fn prune_changes(&self, oldest_kept: Time, size: u64) -> Result<Pruned> {
        let kept = self.local.write(Survives::Kill, |db| {
            db.expire_drafts(oldest_kept)?;
            let sql = "SELECT seq, nonce, at, bytes, landed IS NOT NULL FROM bundles JOIN calls ON seq = call
                       WHERE fate IS NOT 'drafted' ORDER BY landed DESC, fate = 'pending' DESC, seq DESC";
            let (mut kept, mut totals) = (HashSet::new(), [0, 0]);
            for (seq, nonce, at, bytes, is_landed) in db.all(sql, [], |row| <(_, _, Time, i64, bool)>::try_from(row))? {
                let total = &mut totals[usize::from(is_landed)];
                let is_newest = *total == 0;
                *total += if at < oldest_kept { 0 } else { bytes as u64 };
                if at < oldest_kept || (*total > size && !is_newest) {
                    db.run("DELETE FROM bundles WHERE call = ?", [seq])?;
                } else {
                    kept.insert(CallId { seq, nonce });
                }
            }
            Ok(kept)
        })?;
        let is_due = |call: &CallId| !self.own_call(call).is_ok_and(|call| call.started >= oldest_kept);
        self.sweep_held(is_due);
        self.sweep_reminders(is_due);
        self.sweep(&kept)
    }

    /// The calls of a pack or a publisher that can be undone, the last to land first. An approval that is undone only
    /// whole stands for its calls.
    pub(crate) fn undoable(&self, subject: &str) -> Result<Vec<CallId>> {
        let sql = format!(
            "WITH merged AS ({MEMBERS} WHERE landed IS NOT NULL)
             SELECT seq, nonce FROM bundles CROSS JOIN calls ON seq = call
             WHERE landed IS NOT NULL AND seq NOT IN (SELECT member FROM merged)
               AND (?1 IN (calls.digest, publisher)
                    OR seq IN (SELECT batch FROM merged CROSS JOIN calls ON seq = member
                               WHERE ?1 IN (digest, publisher)))
             ORDER BY landed DESC"
        );
        self.local.read(|db| db.all(&sql, [subject], |row| Ok(CallId { seq: row.get(0)?, nonce: row.get(1)? })))
    }

    /// The calls that landed after this one and can be undone, the last to land first.
    pub(crate) fn landed_after(&self, call: &CallId) -> Result<Vec<CallId>> {
        let sql = "SELECT seq, nonce FROM bundles JOIN calls ON seq = call
                   WHERE landed > (SELECT landed FROM bundles WHERE call = ?) AND (purpose, tool) != ('batch', 'undo')
                   ORDER BY landed DESC";
        self.local.read(|db| db.all(sql, [call.seq], |row| Ok(CallId { seq: row.get(0)?, nonce: row.get(1)? })))
    }

    /// Removes each bundle that has no record, unless a call is still at work on it.
    fn sweep(&self, kept: &HashSet<CallId>) -> Result<Pruned> {
        let mut pruned = Pruned::default();
        for entry in self.changes.read_dir().cannot("read", &self.changes)? {
            let path = entry.cannot("read", &self.changes)?.path();
            let call = path.file_name().and_then(|name| name.to_str()?.parse::<CallId>().ok());
            let Some(call) = call.filter(|call| !kept.contains(call)) else { continue };
            // NFS gives an exclusive lock only on a file that is open for writing.
            let opened = File::options().write(true).open(&path);
            let Some(file) = opened.ok().filter(|file| file.try_lock().is_ok()) else { continue };
            // A new, empty one may not have been locked yet. Another may have got its record since `kept` was read.
            let metadata = file.metadata().cannot("read", &path)?;
            let (bytes, age) = (metadata.len(), metadata.modified().ok().and_then(|time| time.elapsed().ok()));
            if (bytes > 0 || age > Some(Duration::from_secs(60)))
                && !self.local.read(|db| db.any("SELECT 1 FROM bundles WHERE call = ?", [call.seq]))?
            {
                files::remove(&path)?;
                (pruned.changes, pruned.bytes) = (pruned.changes + 1, pruned.bytes + bytes);
            }
        }
        Ok(pruned)
    }

    /// Lets go of the observations from before a time, but for the latest of each tool. A tool that stays on probation
    /// would otherwise keep the record of nearly every call.
    pub(crate) fn prune_evidence(&self, before: Time, needed: u64) -> Result<()> {
        let sql = "DELETE FROM evidence WHERE (identity, arguments, call) IN (
                       SELECT ?1, evidence.arguments, call FROM evidence CROSS JOIN calls ON seq = call
                       WHERE evidence.identity = ?1 AND started < ?3
                         AND call <= (SELECT call FROM evidence WHERE identity = ?1 ORDER BY call DESC LIMIT 1 OFFSET ?2)
                       LIMIT ?4)";
        let kept = needed.max(KEPT_EVIDENCE) as i64;
        let many = "SELECT identity FROM standing WHERE evidence > ?";
        for identity in self.local.read(|db| db.all(many, [kept], |row| row.get::<_, Identity>(0)))? {
            let step = |db: &Transaction, most: usize| {
                let gone = db.run(sql, params![identity, kept, before, most as i64])? as i64;
                db.run("UPDATE standing SET evidence = evidence - ? WHERE identity = ?", params![gone, identity])?;
                Ok(gone)
            };
            while self.local.write_in_room(step)? > 0 {}
        }
        Ok(())
    }

    /// Deletes this host's records of older calls, but for those that a standing, an approval or an undo still rests
    /// on. A held call waits for as long as a staged one. It goes in steps, so that calls go on meanwhile.
    pub(crate) fn prune_records(&self, before: Time, retention: Retention) -> Result<u64> {
        // The fleet keeps its copy, and must have it first.
        self.share()?;
        let held_before = Time::now().before(retention.age);
        let calls = format!(
            "INSERT INTO doomed SELECT 'call', seq, link FROM calls WHERE started < ? AND seq < (SELECT max(seq) FROM calls)
               AND outcome != 'violation' AND micros IS NOT NULL AND (fate IS NOT 'held' OR started < ?)
               AND seq NOT IN (SELECT call FROM bundles) AND seq NOT IN (SELECT call FROM evidence)
               AND seq NOT IN (SELECT member FROM ({MEMBERS})) ORDER BY seq LIMIT ?"
        );
        let requests = "INSERT INTO doomed SELECT 'request', seq, link FROM requests
                        WHERE call IN (SELECT seq || '-' || nonce FROM calls WHERE seq IN (SELECT seq FROM doomed))";
        let listings = "INSERT INTO doomed SELECT 'listing', seq, link FROM listings
                        WHERE at < ? AND NOT EXISTS (SELECT 1 FROM calls WHERE run = listings.run) LIMIT ?";
        let runs = "DELETE FROM runs WHERE (run, toolset) IN (
                        SELECT run, toolset FROM runs WHERE since < ? AND NOT EXISTS (SELECT 1 FROM calls WHERE run = runs.run)
                          AND NOT EXISTS (SELECT 1 FROM listings WHERE run = runs.run) LIMIT ?)";
        let step = |db: &Transaction, most: usize| {
            let cutoffs = params![before, held_before, most as i64];
            remove(db, || db.run(&calls, cutoffs).and_then(|found| db.run(requests, []).map(|_| found)))
        };
        let mut deleted = 0;
        while let found @ 1.. = self.local.write_in_room(step)? {
            deleted += found as u64;
        }
        while self.local.write_in_room(|db, most| remove(db, || db.run(listings, params![before, most as i64])))? > 0 {}
        while self.local.write_in_room(|db, most| db.run(runs, params![before, most as i64]))? > 0 {}
        let monitored = "DELETE FROM monitored WHERE run IN (
                             SELECT run FROM monitored WHERE since < ? AND NOT EXISTS (SELECT 1 FROM calls WHERE run = monitored.run)
                             LIMIT ?)";
        let paused = Time::now().before(MONITORED_PAUSE);
        while self.local.write_in_room(|db, most| db.run(monitored, params![paused, most as i64]))? > 0 {}
        Ok(deleted)
    }

    /// The size of the database.
    pub(crate) fn bytes(&self) -> Result<u64> {
        self.local.bytes()
    }

    /// Gives the disk the room that pruning has made in the database, which had `before` bytes.
    pub(crate) fn give_back_room(&self, before: u64, pruned: &mut Pruned) -> Result<()> {
        let Shrunk { bytes, spare } = self.local.shrink()?;
        (pruned.bytes, pruned.spare_bytes) = (pruned.bytes + before.saturating_sub(bytes), spare);
        Ok(())
    }
}

/// The time that lies `age` before `now`, where no pause between two of `times`, newest first, counts for more than
/// [`LONGEST_COUNTED_PAUSE`]. A clock that jumps ahead looks like one long pause, so it cannot age everything at once.
pub(in crate::ledger) fn go_back(now: Time, age: Duration, times: &[Time]) -> Time {
    let (mut reached, mut left) = (now, age);
    for at in times.iter().filter(|at| **at < now) {
        let pause = Duration::from_millis(reached.0.abs_diff(at.0)).min(LONGEST_COUNTED_PAUSE);
        if pause > left {
            break;
        }
        (reached, left) = (*at, left - pause);
    }
    reached.before(left)
}

/// Removes the records that `choose` puts in the table `doomed`, and their links. Each stretch of those leaves a gap's
/// record, which ties the chain before it to the chain after.
fn remove(db: &Transaction, choose: impl FnOnce() -> rusqlite::Result<usize>) -> rusqlite::Result<usize> {
    db.execute_batch(
        "CREATE TEMP TABLE IF NOT EXISTS doomed (kind, seq, link, PRIMARY KEY (kind, seq)); DELETE FROM doomed",
    )?;
    let found = choose()?;
    let stretches = "SELECT min(n), max(n) FROM (
                         SELECT n, n - row_number() OVER (ORDER BY n) AS stretch FROM links
                         WHERE n <= (SELECT max(link) FROM doomed) AND (kind, seq) IN (SELECT kind, seq FROM doomed)
                     ) GROUP BY stretch";
    let hash = |n| chain::hash_at(db, &db.database.writer, n).map(Option::unwrap_or_default).map_err(abort);
    for (first, last) in db.all(stretches, [], |row| <(i64, i64)>::try_from(row))? {
        db.add(Kind::Gap, params![Time::now(), first, last, hash(first - 1)?, hash(last)?])?;
        db.run("DELETE FROM links WHERE n BETWEEN ? AND ?", [first, last])?;
    }
    // A value that is no reference is not read whole.
    let sql = "SELECT seq, value FROM calls, json_each(json_array(
                   substr(arguments, 1, 64), substr(result, 1, 64), substr(error, 1, 64), substr(trace, 1, 64)
               )) WHERE seq IN (SELECT seq FROM doomed WHERE kind = 'call') AND value IS NOT NULL";
    for (seq, column) in db.all(sql, [], |row| <(i64, String)>::try_from(row))? {
        db.release(seq, &column)?;
    }
    for kind in [Kind::Call, Kind::Request, Kind::Listing] {
        db.run(&format!("DELETE FROM {kind}s WHERE seq IN (SELECT seq FROM doomed WHERE kind = ?)"), [kind.word()])?;
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: i64 = 24 * 3600 * 1000;

    /// How many of the changes that were made on these days are too old on the day `now`.
    fn too_old(now: i64, days: impl DoubleEndedIterator<Item = i64>) -> usize {
        let times: Vec<Time> = days.rev().map(|day| Time(day * DAY)).collect();
        let oldest_kept = go_back(Time(now * DAY), Retention::default().age, &times);
        times.iter().filter(|at| **at < oldest_kept).count()
    }

    #[test]
    fn steady_use_ages_changes_by_the_clock() {
        assert_eq!(too_old(20, 0..=20), 6);
    }

    #[test]
    fn a_jump_of_the_clock_ages_changes_by_one_day() {
        assert_eq!(too_old(40, (0..=10).chain([40])), 0);
        assert_eq!(too_old(50, (0..=20).chain([50])), 7);
        assert_eq!(too_old(11, (0..=11).chain([40])), 0);
    }
}
