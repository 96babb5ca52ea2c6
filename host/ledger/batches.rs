//! Recording a decision on many of a run's calls as one.
//!
//! A [`Batch`] has a record in the table of calls, in the run that it is about. So it has an id, kept changes, a fate and
//! a place in the chain, and the journal and the retention treat it as they do a call. No search lists it as one.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Ledger;
use super::action::Decision;
use super::chain::hashed::Keep;
use super::chain::rows::{Closing, Opening};
use super::local::calls::Start;
use super::local::database::{Statements, Survives, Transaction, abort};
use super::record::CallId;
use super::stages::{Asked, Kept, Spender};
use crate::contract::{Code, Digest, Error, Failure, Fate, Outcome, Purpose, Result, Time};

/// A query for each batch that has kept changes, and the `seq` of each call that it stands for. A `CROSS JOIN`
/// keeps SQLite from starting at the calls, of which there may be millions.
pub(super) const MEMBERS: &str = "SELECT seq AS batch, CAST(value AS INTEGER) AS member
    FROM bundles CROSS JOIN calls ON seq = call, json_each(CASE purpose WHEN 'batch' THEN arguments END, '$.calls')";

/// What a batch did. It is stored as its record's arguments, so nothing here may be renamed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "batch", rename_all = "snake_case")]
pub(crate) enum Batch {
    /// It landed these calls just as they were, so each keeps its own changes, and can be undone alone.
    Approval { calls: Vec<CallId> },
    /// It landed a part of these calls, or merged them with other edits. Only its own changes say what landed.
    Merge { calls: Vec<CallId> },
    /// It stands in the draft for what is left of these calls, after some files were chosen. Its fate is `approved` once
    /// a later approval has landed it, or left another in its place.
    Rest { calls: Vec<CallId> },
    /// It took changes back. Taking it back in its turn reverses these steps.
    Undo { steps: Vec<FateStep> },
}

/// One record's step from one fate to another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FateStep {
    pub(crate) call: CallId,
    pub(crate) from: Fate,
    pub(crate) to: Fate,
}

/// All that one transaction records of a decision on a run.
pub(crate) struct Settlement<'a> {
    pub(crate) run: &'a str,
    /// In the order in which any of them land.
    pub(crate) steps: &'a [FateStep],
    /// The batches that it completes, each with its fate and any changes that it keeps.
    pub(crate) batches: Vec<(&'a CallId, Fate, Option<Kept>)>,
    pub(crate) decision: Decision,
}

impl Batch {
    /// The calls whose changes it has taken over.
    pub(crate) fn stands_for(&self) -> &[CallId] {
        match self {
            Self::Merge { calls } | Self::Rest { calls } => calls,
            Self::Approval { .. } | Self::Undo { .. } => &[],
        }
    }

    /// What its record has in place of a tool. A tool's name has a `_`.
    fn name(&self) -> &'static str {
        match self {
            Self::Approval { .. } | Self::Merge { .. } => "approve",
            Self::Rest { .. } => "draft",
            Self::Undo { .. } => "undo",
        }
    }
}

impl Ledger {
    /// Records that a batch starts. Until it is settled it has no fate, and counts for nothing.
    pub(crate) fn start_batch(&self, run: &str, client: &str, batch: &Batch) -> Result<CallId> {
        let asked = Asked {
            started: Time::now(),
            run: run.to_owned(),
            client: client.to_owned(),
            spender: Spender::program(client),
            has_own_budget: false,
            traceparent: None,
            purpose: Purpose::Batch,
            cause: None,
            tool: batch.name().to_owned(),
            toolset: Digest::of(""),
            subject: None,
            arguments: json!(batch),
            marks: Vec::new(),
            keep: Keep::Whole,
        };
        let opening = Opening::new(&asked, self.host(), self.nonce()?, None);
        self.local.write(Survives::PowerCut, |db| {
            let start = Start { seq: db.last_seq()? + 1, spends: None, opening };
            db.start_call(&start, &Closing::UNFINISHED).map(|()| CallId { seq: start.seq, nonce: start.opening.nonce })
        })
    }

    /// Completes the record of a batch that was not carried out.
    pub(crate) fn abandon_batch(&self, batch: &CallId, error: &Error) -> Result<()> {
        self.local.write(Survives::Kill, |db| {
            db.amend(batch.seq, |closing| {
                if closing.micros.is_none() {
                    (closing.micros, closing.code, closing.error) =
                        (Some(0), Some(error.code.to_string()), Some(error.to_string()));
                }
            })
        })
    }

    /// Records a decision on a run, whole or not at all. The fleet hears of it with the next exchange.
    pub(crate) fn settle_run(&self, settlement: &Settlement) -> Result<()> {
        self.local.write(Survives::PowerCut, |db| settle(db, settlement))?;
        settlement.steps.iter().filter(|step| step.from == Fate::Held).for_each(|step| self.drop_held(&step.call));
        Ok(())
    }
}

fn settle(db: &Transaction, Settlement { run, steps, batches, decision }: &Settlement) -> rusqlite::Result<()> {
    for FateStep { call, from, to } in *steps {
        if !db.set_fate(call, *from, *to)? {
            let message = format!("the call {call} was decided by someone else just now");
            return Err(abort(Failure::new(Code::AlreadyDecided, message).into()));
        }
    }
    for (batch, fate, kept) in batches {
        let outcome = if *fate == Fate::Drafted { Outcome::Drafted } else { Outcome::Landed };
        db.amend(batch.seq, |closing| {
            (closing.outcome, closing.fate, closing.micros) = (outcome, Some(*fate), Some(0))
        })?;
        kept.map(|kept| db.keep_changes(batch, kept, Some(*fate))).transpose()?;
    }
    db.add_decision(decision)?;
    if db.any("SELECT 1 FROM drafts WHERE run = ?", [run])? { db.rewrite_draft(run) } else { Ok(()) }
}
