//! A host's part in a fleet: sending its chain to the shared store, and learning the others' denials.
//!
//! One exchange does both. Each call makes one before it runs and one before it is answered, and an idle host makes one
//! at an interval, so there is no notification to lose. The store says where this host's chain ends, and whatever comes
//! after that is sent. So a failed exchange, a restored backup and a move from SQLite are all mended in the same way.

mod address;
#[cfg(not(feature = "postgres"))]
#[path = "absent.rs"]
mod postgres;
#[cfg(feature = "postgres")]
mod postgres;

use std::cell::LazyCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use rusqlite::params;
use serde_json::{Value, json};

pub(crate) use self::address::{Address, Url};
use self::postgres::Postgres;
use super::chain::{self, Entry, Stored, Tip};
use super::local::LocalStore;
use super::local::database::{Statements, Survives};
use super::local::standing::Denial;
use super::store::{Store, Tally};
use super::values::Reference;
use super::values::reading::Values;
use crate::contract::{Code, Error, Result, Standing, text};

/// With the 200 ms at which a server looks at its own file, clients hear of a denial well within a second.
const INTERVAL: Duration = Duration::from_millis(400);
/// Past this many links, the store is first asked which it lacks: another process on this host may have sent them.
const SENT_UNASKED: i64 = 256;

pub(super) struct Fleet {
    local: Arc<LocalStore>,
    store: Postgres,
    /// Held for the length of an exchange, so those who wait meanwhile share the next one.
    known: Mutex<Known>,
    last: Mutex<Option<Exchange>>,
}

/// What the store last said.
struct Known {
    tip: Option<Tip>,
    denials: Tally,
}

#[derive(Clone)]
struct Exchange {
    began: Instant,
    ended: Instant,
    /// The last link that the store is known to have.
    sent: i64,
    outcome: Result<()>,
}

/// How the store ends the transaction of one exchange.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "postgres"), expect(dead_code, reason = "only that feature has a store"))]
struct Commit<'a> {
    /// Is asked while the store does its work.
    may_commit: &'a dyn Fn() -> bool,
    waits_for_disk: bool,
}

/// Is told how many of this host's links the fleet has, and of how many.
pub(super) type Progress<'a> = &'a dyn Fn(u64, u64);

impl Fleet {
    /// A host's side of a fleet, which connects at first use.
    pub(super) fn new(local: Arc<LocalStore>, address: &Address) -> Result<Self> {
        let denials = local.read(|db| db.first("SELECT denials, last_denial FROM own", [], |row| row.try_into()))?;
        let known = Mutex::new(Known { tip: None, denials: denials.unwrap_or_default() });
        Ok(Self { local, store: Postgres::new(address)?, known, last: Mutex::default() })
    }

    /// Makes exchanges in the background, for as long as the ledger is open.
    pub(super) fn follow(self: &Arc<Self>) {
        let fleet = Arc::downgrade(self);
        std::thread::spawn(move || {
            while let Some(pause) = fleet.upgrade().map(|fleet| fleet.keep_up()) {
                std::thread::sleep(pause);
            }
        });
    }

    /// When this succeeds, the fleet has all that this host has written, and this host obeys all of the fleet's
    /// denials.
    pub(super) fn share(&self, progress: Progress) -> Result<()> {
        self.share_asking_after(SENT_UNASKED, progress)
    }

    /// How the last exchange went, and the last link that the store is known to have. None before the first.
    pub(super) fn last_exchange(&self) -> Option<(Result<()>, i64)> {
        self.last.lock().as_ref().map(|last| (last.outcome.clone(), last.sent))
    }

    pub(super) fn store(&self) -> &dyn Store {
        &self.store
    }

    /// Makes an exchange if one is due, and gives the time until the next.
    fn keep_up(&self) -> Duration {
        let since = self.last.lock().as_ref().map_or(INTERVAL, |last| last.began.elapsed());
        INTERVAL.checked_sub(since).filter(|left| !left.is_zero()).unwrap_or_else(|| {
            let _ = self.share_asking_after(0, &|_, _| ());
            INTERVAL
        })
    }

    /// Up to `unasked` links are sent without first asking the store which it lacks.
    fn share_asking_after(&self, unasked: i64, progress: Progress) -> Result<()> {
        let asked = Instant::now();
        let mut known = self.known.lock();
        let before = self.last.lock().clone();
        // Nobody who waited out a failure waits out another.
        if let Some(last) =
            before.as_ref().filter(|last| if last.outcome.is_ok() { last.began } else { last.ended } > asked)
        {
            return last.outcome.clone();
        }
        let began = Instant::now();
        let outcome = self.exchange(&mut known, unasked, progress);
        match (&outcome, before.is_some_and(|last| last.outcome.is_err())) {
            (Err(error), false) => tracing::error!(code = error.code(), "{}", text::one_line(&error.to_string())),
            (Ok(()), true) => tracing::info!("the ledger is back, and calls run again"),
            _ => {}
        }
        let sent = known.tip.map_or(0, |tip| tip.n);
        *self.last.lock() = Some(Exchange { began, ended: Instant::now(), sent, outcome: outcome.clone() });
        outcome
    }

    fn exchange(&self, known: &mut Known, mut unasked: i64, progress: Progress) -> Result<()> {
        let writer = &self.local.database.writer;
        loop {
            let (own, (entries, values)) = self.local.snapshot(|local| {
                let own = Tip::of(local, writer)?;
                let after = known.tip.filter(|sent| (1..=unasked).contains(&(own.n - sent.n)));
                Ok((own, after.map_or(Ok(Default::default()), |sent| chain::entries(local, writer, sent.n))?))
            })?;
            let after = known.tip.filter(|sent| sent.n > 0).map(|sent| sent.hash.to_string()).unwrap_or_default();
            let last = entries.last().map_or(0, |entry| entry.link.n);
            let batch: Value = entries.iter().map(|entry| parcel(writer, entry, &values, last)).collect();
            // If a power cut took a link that the fleet has, this host would write another in its place.
            let synced = LazyCell::new(|| if entries.is_empty() { Ok(()) } else { self.local.database.sync() });
            let commit =
                Commit { may_commit: &|| synced.is_ok(), waits_for_disk: !entries.iter().all(is_start_of_read) };
            let answer = self.store.append(writer, after, batch.to_string(), commit)?;
            synced.clone()?;
            // Before any fault in this host's own chain can stand in the way.
            self.learn(known, answer.denials)?;
            let tip = answer.head.map_or(Tip::start(writer), |(n, hash)| Tip { n, hash });
            if (tip != own && !self.has(tip)?) || (known.tip == Some(tip) && !entries.is_empty()) {
                return Err(self.forked());
            }
            if let Some(lost) = known.tip.map(|sent| sent.n - tip.n).filter(|lost| *lost > 0) {
                tracing::warn!(
                    lost,
                    "the ledger has lost links that this host had sent, as after a restore: sending them again"
                );
            }
            (known.tip, unasked) = (Some(tip), i64::MAX);
            progress(tip.n as u64, own.n as u64);
            if tip.n >= own.n {
                return Ok(());
            }
        }
    }

    /// Whether this host's chain passes through a tip, as far as pruning has left that to be seen.
    fn has(&self, tip: Tip) -> Result<bool> {
        let (local, writer) = (&*self.local, &self.local.database.writer);
        Ok(chain::hash_at(local, writer, tip.n)?
            .map_or(tip.n < Tip::of(local, writer)?.n, |hash| hash == tip.hash.to_string()))
    }

    fn forked(&self) -> Error {
        let message = format!(
            "the ledger {} holds other records of the writer {} than {} does, so no call runs. Either one was tampered \
             with, which `toolpen verify --ledger` shows, or this state folder was copied or restored. In that case, move \
             its ledger aside: this host then joins as a new writer, and loses only its undo history",
            self.store.name(),
            self.local.database.writer,
            self.local.name()
        );
        Error::environment(Code::LedgerForked, message)
    }

    fn learn(&self, known: &mut Known, tally: Tally) -> Result<()> {
        // The first exchange notes the fleet's name.
        let name = self.store.name();
        if tally == known.denials
            && (known.tip.is_some() || self.local.read(|own| own.any("SELECT 1 FROM own WHERE fleet = ?", [&name]))?)
        {
            return Ok(());
        }
        let after = |arrival: i64| {
            let sql = "SELECT arrival, denial FROM denials WHERE arrival > ?";
            self.store().all(sql, &[&arrival], |row| Ok((row.at::<i64>(0)?, row.at::<String>(1)?)))
        };
        let (mut found, mut count) = (after(known.denials.1)?, known.denials.0);
        // One has committed after a later one, or some have been removed.
        if count + found.len() as i64 != tally.0 || found.iter().map(|(arrival, _)| *arrival).max() != Some(tally.1) {
            (found, count) = (after(i64::MIN)?, 0);
        }
        let now = (count + found.len() as i64, found.iter().map(|(arrival, _)| *arrival).max().unwrap_or(0));
        self.local.write(Survives::PowerCut, |db| {
            for (arrival, denial) in &found {
                match serde_json::from_str::<Denial>(denial) {
                    Ok(denial) => drop(db.obey(&denial)?),
                    Err(_) => tracing::warn!(
                        arrival,
                        "the ledger holds a denial that cannot be read: run `toolpen verify --ledger`"
                    ),
                }
            }
            db.run("UPDATE own SET fleet = ?, denials = ?, last_denial = ?", params![name, now.0, now.1])
        })?;
        known.denials = now;
        Ok(())
    }
}

/// Whether an entry only says that a read-only call has begun. It is on this host's disk by then, and the store's disk gets
/// it with the call's end or its first request, so the call need not wait for that.
fn is_start_of_read(entry: &Entry) -> bool {
    let is_read_only = |call: &Stored| {
        [Standing::Probation, Standing::Promoted].iter().any(|it| call.text("standing") == Some(it.word()))
    };
    entry.record.as_ref().is_some_and(|record| is_read_only(record) && record.text("trace").is_none())
}

/// A link goes without its record and its values if a later one of the same batch, which ends at `last`, has that.
fn parcel(writer: &str, Entry { link, record }: &Entry, values: &Values, last: i64) -> Value {
    let record = record.as_ref().filter(|record| record.link == link.n || record.link > last).map(|record| {
        let mut columns = record.to_json();
        columns.extend([
            ("writer".into(), writer.into()),
            ("seq".into(), link.seq.into()),
            ("link".into(), record.link.into()),
        ]);
        let kept = record.values().filter_map(|(_, column)| {
            let reference @ Reference { key, may_go, .. } = Reference::parse(column)?;
            Some(json!({"key": key, "may_go": may_go, "data": BASE64_STANDARD.encode(values.stored(writer, &reference)?)}))
        });
        columns.extend(Some(Vec::from_iter(kept)).filter(|kept| !kept.is_empty()).map(|kept| ("values".into(), kept.into())));
        columns
    });
    json!({"n": link.n, "kind": link.kind, "seq": link.seq, "bytes": link.bytes, "fixed": link.digests.fixed, "rest": link.digests.rest, "hash": link.hash, "record": record})
}
