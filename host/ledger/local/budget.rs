//! A tool's budget of calls in a minute, across processes. Each call that counts has a numbered row in `turns`.

use std::time::Duration;

use rusqlite::params;

use super::database::{Statements, Transaction};
use crate::contract::limits::Exceeded;
use crate::contract::{Code, Failure, Result, Time};

const WINDOW: Duration = Duration::from_secs(60);

/// Refuses a call if its tool has made as many in the last minute as `budget` allows. `earliest` is the time of the
/// call that many before it, if there was one.
pub(in crate::ledger) fn check(budget: Exceeded, earliest: Option<Time>, now: Time) -> Result<(), Failure> {
    // By distance, so that a clock that was set back blocks the tool for two minutes at most.
    let wait = earliest.and_then(|at| WINDOW.checked_sub(Duration::from_millis(now.0.abs_diff(at.0))));
    let refusal = |wait: Duration| format!("{budget}. Call again in {} s", wait.as_secs() + 1);
    wait.map_or(Ok(()), |wait| Err(Failure::new(Code::Limit(budget.limit), refusal(wait))))
}

impl Transaction<'_> {
    /// When a tool made the call that lies `count` back among those that count. It may be gone if it was long ago.
    pub(in crate::ledger) fn counted_call(&self, tool: &str, count: u64) -> rusqlite::Result<Option<Time>> {
        let turn = self.last_turn(tool)? + 1 - count as i64;
        self.first("SELECT at FROM turns WHERE tool = ? AND turn = ?", params![tool, turn], |row| row.get(0))
    }

    pub(super) fn spend(&self, tool: &str, at: Time) -> rusqlite::Result<()> {
        let turn = self.last_turn(tool)? + 1;
        self.run("INSERT INTO turns (tool, turn, at) VALUES (?, ?, ?)", params![tool, turn, at])?;
        let first = self.first_turn_near(tool, at)?.unwrap_or(turn);
        self.run("DELETE FROM turns WHERE tool = ? AND turn < ?", params![tool, first]).map(drop)
    }

    /// At least as many as the calls that count against a tool's budget now.
    pub(super) fn calls_in_window(&self, tool: &str) -> rusqlite::Result<u64> {
        let last = self.last_turn(tool)?;
        Ok(self.first_turn_near(tool, Time::now())?.map_or(0, |first| last.abs_diff(first) + 1))
    }

    fn last_turn(&self, tool: &str) -> rusqlite::Result<i64> {
        let sql = "SELECT turn FROM turns WHERE tool = ? ORDER BY turn DESC LIMIT 1";
        Ok(self.first(sql, [tool], |row| row.get(0))?.unwrap_or(0))
    }

    fn first_turn_near(&self, tool: &str, now: Time) -> rusqlite::Result<Option<i64>> {
        let sql = "SELECT turn FROM turns WHERE tool = ? AND at BETWEEN ? AND ? ORDER BY turn LIMIT 1";
        self.first(sql, params![tool, now.before(WINDOW), now.after(WINDOW)], |row| row.get(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::{Limit, Limits};

    #[test]
    fn a_call_waits_until_the_earliest_of_its_budget_is_a_minute_old() {
        let refusal = |earliest: Option<i64>| {
            let budget = Limits::default().exceeded(Limit::CallsPerMinute);
            check(budget, earliest.map(Time), Time(100_000)).err().map(|failure| failure.message)
        };
        assert!(refusal(Some(70_500)).unwrap().ends_with("Call again in 31 s"));
        assert!(refusal(Some(130_000)).is_some(), "the clock was set back a little");
        assert_eq!([None, Some(39_000), Some(900_000)].map(refusal), [None, None, None]);
    }
}
