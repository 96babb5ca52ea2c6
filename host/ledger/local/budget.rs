//! Each client's budget, across processes: its calls of one tool in a minute, and its [`repeats`](super::repeats).
//!
//! A run with a workspace has a budget of its own too. Its calls count against both, and its repeats against its own.
//!
//! Each call has a numbered row in `turns` for each budget, and each spender has a row in `recent_calls`. Spending removes
//! whatever has left the window, whoever made it, so neither table holds more than a minute's calls.

use std::collections::HashMap;
use std::time::Duration;

use rusqlite::params;

use super::database::{Statements, Transaction};
use super::repeats::{self, Fingerprint, Loop, Recent};
use crate::contract::limits::Exceeded;
use crate::contract::{Code, Failure, Result, Standing, Time, text};
use crate::ledger::columns::Json;
use crate::ledger::stages::{Asked, Budget, Observation, Spender, Terms};

const WINDOW: Duration = Duration::from_secs(60);
/// How much of a repeated call's arguments its refusal quotes.
const QUOTED_BYTES: usize = 200;

/// What one call takes from a budget.
#[derive(Clone)]
pub(in crate::ledger) struct Spend {
    pub(in crate::ledger) at: Time,
    pub(in crate::ledger) client: Spender,
    /// Set if its run has a budget of its own.
    pub(in crate::ledger) run: Option<Spender>,
    pub(in crate::ledger) call: Fingerprint,
    /// Its tool is a mutating one.
    pub(in crate::ledger) mutates: bool,
}

impl Spend {
    /// What a call would spend now, and from which budget. None if its terms have none.
    pub(in crate::ledger) fn of(asked: &Asked, terms: &Terms) -> Option<(Self, Budget)> {
        terms.budget.map(|budget| (Self::new(asked, terms.standing == Standing::Active), budget))
    }

    pub(in crate::ledger) fn new(asked: &Asked, mutates: bool) -> Self {
        let call = repeats::of_call(&asked.tool, &asked.arguments);
        let run = asked.has_own_budget.then(|| Spender::run(&asked.run));
        Self { at: Time::now(), client: asked.spender.clone(), run, call, mutates }
    }

    /// Each spender that it counts against, with the limit on that one's calls.
    fn limits(&self, budget: Budget) -> impl Iterator<Item = (&Spender, Exceeded)> {
        self.run.iter().map(move |run| (run, budget.run_calls)).chain([(&self.client, budget.calls)])
    }

    /// Whose repeats it is among. Conversations often begin with the same calls, which is no loop.
    fn repeater(&self) -> &Spender {
        self.run.as_ref().unwrap_or(&self.client)
    }
}

/// At least what one spender has spent, as the intake counts it. Nothing here expires or is forgiven, so a call that it
/// has room for would pass a transaction's check too.
pub(super) struct Ceiling {
    /// By tool.
    calls: HashMap<String, u64>,
    recent: Recent,
    /// The calls up to this number were in the database when this was read from it.
    read_up_to: i64,
}

impl Ceiling {
    pub(super) fn read(db: &Transaction, spender: &Spender) -> rusqlite::Result<Self> {
        let (now, read_up_to) = (Time::now(), db.last_seq()?);
        let sql = "SELECT tool, max(turn) - min(turn) + 1 FROM turns WHERE spender = ? AND at >= ? GROUP BY tool";
        let count = |row: &rusqlite::Row| Ok((row.get(0)?, row.get::<_, i64>(1)?.unsigned_abs()));
        let calls = db.all(sql, params![spender, now.before(WINDOW)], count)?.into_iter().collect();
        Ok(Self { calls, recent: db.recent(spender, now)?, read_up_to })
    }
}

#[derive(Default)]
pub(super) struct Ceilings(HashMap<Spender, Ceiling>);

impl Ceilings {
    /// Counts the call with the number `seq`, if each of its budgets surely has room for it.
    pub(super) fn take(
        &mut self,
        seq: i64,
        tool: &str,
        spend: &Spend,
        budget: Budget,
        read: impl Fn(&Spender) -> Option<Ceiling>,
    ) -> Option<()> {
        for (spender, limit) in spend.limits(budget) {
            (self.of(spender, &read)?.calls.get(tool).copied().unwrap_or(0) < limit.allowed).then_some(())?;
        }
        let is_new = self.of(spend.repeater(), &read)?.recent.looping(spend.call, budget.repeats.allowed).is_none();
        is_new.then(|| self.count(seq, tool, spend, read))?
    }

    /// Counts a call that has been admitted. None if a ceiling that is not known yet cannot be `read`.
    pub(super) fn count(
        &mut self,
        seq: i64,
        tool: &str,
        spend: &Spend,
        read: impl Fn(&Spender) -> Option<Ceiling>,
    ) -> Option<()> {
        for spender in spend.run.iter().chain([&spend.client]) {
            let ceiling = self.of(spender, &read)?;
            if seq > ceiling.read_up_to {
                *ceiling.calls.entry(tool.to_owned()).or_default() += 1;
                if spender == spend.repeater() {
                    ceiling.recent.add(spend.call, spend.mutates, spend.at);
                }
            }
        }
        Some(())
    }

    fn of(&mut self, spender: &Spender, read: impl Fn(&Spender) -> Option<Ceiling>) -> Option<&mut Ceiling> {
        if !self.0.contains_key(spender) {
            self.0.insert(spender.clone(), read(spender)?);
        }
        self.0.get_mut(spender)
    }
}

/// How long a call that was made `at` still counts. It goes by distance, so that a clock that was set back blocks a
/// client for two minutes at most.
fn time_left(at: Time, now: Time) -> Option<Duration> {
    WINDOW.checked_sub(Duration::from_millis(now.0.abs_diff(at.0)))
}

/// How many seconds after `now` a call that was made `at` stops counting.
fn seconds_left(at: Time, now: Time) -> Option<u64> {
    time_left(at, now).map(|wait| wait.as_secs() + 1)
}

/// Refuses a call that is over a limit on calls. `earliest` is the time of the call of this tool that lies as many back
/// as the limit allows, if there was one.
fn check_calls(limit: Exceeded, earliest: Option<Time>, now: Time) -> Result<(), Failure> {
    let refusal = |wait| Failure::new(Code::Limit(limit.limit), format!("{limit}. Call again in {wait} s"));
    earliest.and_then(|at| seconds_left(at, now)).map_or(Ok(()), |wait| Err(refusal(wait)))
}

/// Refuses a call that is one repeat too many.
fn check_repeats(asked: &Asked, spend: &Spend, budget: Budget, recent: &Recent) -> Result<(), Failure> {
    let Some(Loop { since, length }) = recent.looping(spend.call, budget.repeats.allowed) else { return Ok(()) };
    let Some(wait) = seconds_left(since, spend.at) else { return Ok(()) };
    let arguments = asked.arguments.to_string();
    let how = if length == 1 { "again and again".to_owned() } else { format!("in a cycle of {length} calls") };
    let message = format!(
        "{}. You have called `{}` with {} {how}, with nothing new in between. A new call can run now. You may make \
         this one again in {wait} s",
        budget.repeats,
        asked.tool,
        text::one_line(&text::cut(&arguments, QUOTED_BYTES)),
    );
    Err(Failure::new(Code::Limit(budget.repeats.limit), message))
}

impl Transaction<'_> {
    /// Why a call is over its budget, if it is.
    pub(in crate::ledger) fn over_budget(
        &self,
        asked: &Asked,
        spend: &Spend,
        budget: Budget,
    ) -> rusqlite::Result<Option<Failure>> {
        for (spender, limit) in spend.limits(budget) {
            let turn = self.last_turn(spender, &asked.tool)? + 1 - limit.allowed as i64;
            let sql = "SELECT at FROM turns WHERE spender = ? AND tool = ? AND turn = ?";
            let earliest = self.first(sql, params![spender, asked.tool, turn], |row| row.get(0))?;
            if let Err(refusal) = check_calls(limit, earliest, spend.at) {
                return Ok(Some(refusal));
            }
        }
        Ok(check_repeats(asked, spend, budget, &self.recent(spend.repeater(), spend.at)?).err())
    }

    pub(in crate::ledger) fn spend(&self, tool: &str, spend: &Spend) -> rusqlite::Result<()> {
        let Spend { at, client, run, call, mutates } = spend;
        let window = params![at.before(WINDOW), at.after(WINDOW)];
        self.run("DELETE FROM turns WHERE at < ? OR at > ?", window)?;
        self.run("DELETE FROM recent_calls WHERE at < ? OR at > ?", window)?;

        for spender in run.iter().chain([client]) {
            let sql = "INSERT INTO turns (spender, tool, turn, at) VALUES (?, ?, ?, ?)";
            self.run(sql, params![spender, tool, self.last_turn(spender, tool)? + 1, at])?;
        }
        let mut recent = self.recent(spend.repeater(), *at)?;
        recent.add(*call, *mutates, *at);
        let sql = "INSERT OR REPLACE INTO recent_calls (spender, at, recent) VALUES (?, ?, ?)";
        self.run(sql, params![spend.repeater(), at, Json(recent)]).map(drop)
    }

    /// Notes what a call read, which may show that it was no idle repeat.
    pub(super) fn note_read(&self, spent: Option<&Spend>, seen: Option<Observation>) -> rusqlite::Result<()> {
        let Some((spend @ Spend { at, call, .. }, seen)) = spent.zip(seen) else { return Ok(()) };
        let spender = spend.repeater();
        let Some(mut recent) = self.stored_recent(spender, *at)? else { return Ok(()) };
        recent.note_read(*call, seen.reads);
        self.run("UPDATE recent_calls SET recent = ? WHERE spender = ?", params![Json(recent), spender]).map(drop)
    }

    /// A client's latest calls, without a streak that began over a minute ago.
    fn recent(&self, spender: &Spender, now: Time) -> rusqlite::Result<Recent> {
        let mut recent = self.stored_recent(spender, now)?.unwrap_or_default();
        recent.expire(|since| time_left(since, now).is_none());
        Ok(recent)
    }

    fn stored_recent(&self, spender: &Spender, now: Time) -> rusqlite::Result<Option<Recent>> {
        let sql = "SELECT recent FROM recent_calls WHERE spender = ? AND at >= ?";
        self.first(sql, params![spender, now.before(WINDOW)], |row| row.get(0).map(|Json(recent)| recent))
    }

    fn last_turn(&self, spender: &Spender, tool: &str) -> rusqlite::Result<i64> {
        let sql = "SELECT turn FROM turns WHERE spender = ? AND tool = ? ORDER BY turn DESC LIMIT 1";
        Ok(self.first(sql, params![spender, tool], |row| row.get(0))?.unwrap_or(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::Limits;
    use crate::ledger::local::database::Database;
    use crate::ledger::tests::asked;

    fn spend(client: &str, at: i64) -> Spend {
        Spend { at: Time(at), client: Spender::program(client), run: None, call: 1, mutates: false }
    }

    fn with_database(work: impl FnOnce(&Transaction) -> rusqlite::Result<()>) {
        let folder = tempfile::tempdir().unwrap();
        Database::open(&folder.path().join("ledger")).unwrap().read(work).unwrap();
    }

    #[test]
    fn a_call_waits_until_the_earliest_of_its_budget_is_a_minute_old() {
        let refusal = |earliest: Option<i64>| {
            let budget = Budget::of(&Limits::default());
            check_calls(budget.calls, earliest.map(Time), Time(100_000)).err().map(|failure| failure.message)
        };
        assert!(refusal(Some(70_500)).unwrap().ends_with("Call again in 31 s"));
        assert!(refusal(Some(130_000)).is_some(), "the clock was set back a little");
        assert_eq!([None, Some(39_000), Some(900_000)].map(refusal), [None, None, None]);
    }

    #[test]
    fn a_loop_may_go_on_when_its_refusal_said_and_is_then_stopped_again() {
        with_database(|db| {
            let budget = Budget::of(&Limits::default());
            let refusal = |at| db.over_budget(&asked(), &spend("a", at), budget).unwrap().map(|it| it.message);
            db.spend("notes_read", &spend("a", 0))?;
            for start in [0, 61_000] {
                for repeat in 0..budget.repeats.allowed as i64 {
                    assert_eq!(refusal(start + repeat * 1000), None);
                    db.spend("notes_read", &spend("a", start + repeat * 1000))?;
                }
                assert!(refusal(start + 30_000).unwrap().ends_with("again in 31 s"));
            }
            Ok(())
        });
    }

    #[test]
    fn a_call_removes_what_any_client_spent_over_a_minute_ago() {
        with_database(|db| {
            (0..200).try_for_each(|second| db.spend("notes_read", &spend(&second.to_string(), second * 1000)))?;
            let rows = |table| db.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get::<_, i64>(0));
            assert_eq!([rows("turns")?, rows("recent_calls")?], [61, 61]);
            Ok(())
        });
    }
}
