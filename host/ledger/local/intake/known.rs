//! What a process knows under one lease: what it has read of the database, and what any process has appended since.

use std::collections::HashMap;

use super::entry;
use super::file::Followed;
use crate::contract::{Digest, Identity};
use crate::ledger::chain::rows::Opening;
use crate::ledger::local::budget::{Ceiling, Ceilings, Spend};
use crate::ledger::local::calls::Start;
use crate::ledger::local::database::Database;
use crate::ledger::record::Subject;
use crate::ledger::stages::{Budget, Facts, Spender};

#[derive(Default)]
pub(super) struct Known {
    /// The highest number of a call that has been seen. The database is asked along with each tool's facts.
    last_seq: i64,
    facts: HashMap<(Identity, Digest), Facts>,
    spent: Ceilings,
    /// Other processes' calls that `spent` lacks. They are counted only when a budget is asked about.
    uncounted: Vec<(i64, String, Spend)>,
}

impl Known {
    /// Takes note of what others have appended.
    pub(super) fn learn(&mut self, Followed { is_afresh, entries, .. }: &Followed) {
        if *is_afresh {
            *self = Self::default();
        }
        for Start { seq, spends, opening } in entries.iter().filter_map(|entry| entry::parse_start(entry)) {
            self.last_seq = self.last_seq.max(seq);
            self.uncounted.extend(spends.map(|spend| (seq, opening.tool, spend)));
        }
    }

    /// The start of the next call, as [`super::Intake::start`] describes it. The file is locked meanwhile, so this does not
    /// wait for the database.
    pub(super) fn start(
        &mut self,
        database: &Database,
        subject: &Subject,
        admit: impl FnOnce(&Facts) -> Option<(Opening, Option<(Spend, Budget)>)>,
    ) -> Option<Start> {
        let key = (subject.identity, subject.digest);
        if !self.facts.contains_key(&key) {
            let (last_seq, facts) = database.read_if_free(|db| Ok((db.last_seq()?, db.facts(subject)?)))?;
            self.last_seq = self.last_seq.max(last_seq);
            self.facts.insert(key, facts);
        }
        let (opening, spends) = admit(self.facts.get(&key)?)?;
        if let Some((spend, budget)) = &spends {
            let read = |spender: &Spender| database.read_if_free(|db| Ceiling::read(db, spender));
            self.uncounted.drain(..).try_for_each(|(seq, tool, spend)| self.spent.count(seq, &tool, &spend, read))?;
            self.spent.take(self.last_seq + 1, &opening.tool, spend, *budget, read)?;
        }
        self.last_seq += 1;
        Some(Start { seq: self.last_seq, spends: spends.map(|(spend, _)| spend), opening })
    }
}
