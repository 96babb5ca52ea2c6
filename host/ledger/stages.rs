//! What the ledger is told of a call, and what it answers, stage by stage.
//!
//! A caller has [`Asked`] for it. A [`Rule`] judges the [`Facts`] of its tool, and if it is admitted the ledger gives a
//! [`Ticket`]. Its [`End`] completes the record, for which the ledger gives a [`Receipt`].

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::chain::hashed::Keep;
use super::local::budget::Spend;
use super::record::{CallId, Record, Subject, Whose};
use crate::contract::limits::Exceeded;
use crate::contract::{
    Digest, Error, Failure, Fate, Identity, Limit, Limits, Mark, Outcome, Purpose, Result, Standing, Time, Trace,
};

/// All that is settled before a call is admitted or refused.
pub(crate) struct Asked {
    pub(crate) started: Time,
    pub(crate) run: String,
    pub(crate) client: String,
    pub(crate) spender: Spender,
    /// Its run has a workspace, and so a budget of its own within its client's.
    pub(crate) has_own_budget: bool,
    /// The caller's W3C trace context.
    pub(crate) traceparent: Option<String>,
    pub(crate) purpose: Purpose,
    /// The call that this one approves or replays.
    pub(crate) cause: Option<CallId>,
    pub(crate) tool: String,
    pub(crate) toolset: Digest,
    /// None if no such tool is pinned.
    pub(crate) subject: Option<Subject>,
    pub(crate) arguments: Value,
    pub(crate) marks: Vec<Mark>,
    pub(crate) keep: Keep,
}

/// Whose budget a call spends: a client's name, and who gave it that name. So a client that names itself cannot spend
/// what belongs to a token's holder or to a program's own run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Spender(pub(super) Arc<str>);

impl Spender {
    /// A token's holder, whom the operator named.
    pub(crate) fn holder(client: &str) -> Self {
        Self(format!("token {client}").into())
    }

    /// A client that a command, or a program that uses the library, has named.
    pub(crate) fn program(client: &str) -> Self {
        Self(format!("program {client}").into())
    }

    /// An MCP client that has named itself.
    pub(crate) fn self_named(client: &str) -> Self {
        Self(format!("self {client}").into())
    }

    /// A run that has a budget of its own.
    pub(super) fn run(id: &str) -> Self {
        Self(format!("run {id}").into())
    }

    /// Whether it may go on in a run that `owner` began. An operator's own command may in any but a token holder's.
    pub(crate) fn may_join(&self, owner: &Self) -> bool {
        let is = |spender: &Self, kind: fn(&str) -> Self| spender.0.starts_with(&*kind("").0);
        self == owner || (is(self, Self::program) && !is(owner, Self::holder))
    }
}

/// What the ledger knows that bears on whether a tool may run.
#[derive(Default)]
pub(crate) struct Facts {
    pub(crate) conduct: Conduct,
    pub(crate) is_revoked: bool,
}

/// What a tool's identity has lost by violations and drift.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Conduct {
    /// Every violation in its pack.
    pub(crate) demoted_by: Vec<CallId>,
    /// Its own violations that are not pardoned, in the order in which this host learnt of them.
    pub(crate) quarantined_by: Vec<CallId>,
    /// Its server has offered another contract since it was pinned.
    pub(crate) is_drifted: bool,
}

impl Conduct {
    /// Whether a promotion is void that knew of these violations.
    pub(crate) fn is_demoted(&self, despite: &[CallId]) -> bool {
        self.demoted_by.iter().any(|call| !despite.contains(call))
    }
}

/// Says on what terms a tool with these facts may run. The ledger applies it in one step with writing the record.
pub(crate) type Rule<'a> = &'a dyn Fn(&Facts) -> Result<Terms, Denied>;

#[derive(Debug, PartialEq)]
pub(crate) struct Terms {
    pub(crate) standing: Standing,
    /// Set if the call counts against its client's budget.
    pub(crate) budget: Option<Budget>,
}

/// The limits on one client's calls in a minute.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Budget {
    /// On its calls of one tool.
    pub(super) calls: Exceeded,
    /// On those of one run that has a budget of its own.
    pub(super) run_calls: Exceeded,
    /// On the calls that it repeats in a row, of any tools.
    pub(super) repeats: Exceeded,
}

impl Budget {
    pub(crate) fn of(limits: &Limits) -> Self {
        let limits =
            [Limit::CallsPerMinute, Limit::RunCallsPerMinute, Limit::RepeatsPerMinute].map(|it| limits.exceeded(it));
        let [calls, run_calls, repeats] = limits;
        Self { calls, run_calls, repeats }
    }
}

/// Why a call is not admitted.
#[derive(Debug, PartialEq)]
pub(crate) enum Denied {
    Refused(Failure),
    /// Its tool is not promoted, so it runs one call at a time, and this call does not have the tool's turn.
    NeedsTurn,
}

/// What came of asking the ledger to admit a call.
pub(crate) enum Admission {
    Admitted(Ticket),
    /// Nothing was written.
    Denied(Denied),
    /// Its start was written, and then the fleet stopped it or could not be reached. It is on record as refused, or
    /// the error says why its record could not be completed.
    Withdrawn(Result<Box<(End, Receipt)>>),
}

/// Proof that a call's start is on record, so that it may run. Only the ledger makes one.
#[derive(Clone)]
pub(crate) struct Ticket {
    pub(crate) id: CallId,
    pub(crate) standing: Standing,
    pub(super) subject: Subject,
    pub(super) purpose: Purpose,
    pub(super) keep: Keep,
    pub(super) spent: Option<Spend>,
    /// Its start is an entry in the intake, so its end may be one too.
    pub(super) is_in_intake: bool,
}

/// How a call ended, and what it did on the way.
pub(crate) struct End {
    pub(crate) ending: Ending,
    pub(crate) trace: Trace,
    pub(crate) took: Duration,
}

/// Each way in which a call can end. [`End::outcome`] and [`End::fate`] are derived from this, and never set.
pub(crate) enum Ending {
    Refused(Failure),
    /// It has not run, and waits for a person's approval.
    Held,
    Failed(Failure),
    /// A read-only tool had an effect. Its changes are kept as evidence, if they could be.
    Violation(Failure, Option<Kept>),
    /// It returned a result and left every file as it was. It may have sent what cannot be taken back.
    Returned {
        result: Value,
        evidence: Option<Observation>,
        kept: Option<Kept>,
    },
    /// Its changes are shown, and can never land. A server cannot show any.
    DryRun(Value, Option<Kept>),
    Staged(Value, Kept),
    Drafted(Value, Kept),
    Landed(Value, Kept),
}

/// Stands for a call's changes, once they are written to their file.
#[derive(Clone, Copy)]
pub(crate) struct Kept {
    pub(super) digest: Digest,
    pub(super) bytes: u64,
}

/// A call that is evidence, if it showed something new.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Observation {
    pub(crate) arguments: Digest,
    pub(crate) reads: Digest,
    /// A tool without parameters has nothing to vary.
    pub(crate) may_repeat: bool,
}

impl std::fmt::Display for Observation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}{}", self.arguments, self.reads, if self.may_repeat { " repeatable" } else { "" })
    }
}

/// A read-only tool has had an effect.
pub(crate) struct Violation {
    pub(crate) call: Ticket,
    /// The pack's read-only tools. One that the lock promotes has the violations that its promotion knew of.
    pub(crate) siblings: Vec<(Identity, Option<Vec<CallId>>)>,
    /// What the call has done so far.
    pub(crate) trace: Trace,
}

/// Proof that a call's record is complete on this host.
pub(crate) struct Receipt {
    pub(super) id: CallId,
    pub(super) host: String,
    pub(super) whose: Whose,
    pub(super) standing: Option<Standing>,
    pub(super) fate: Option<Fate>,
    pub(super) is_evidence: bool,
    /// Why the fleet could not be used for this call. It is then not tried again before the caller is answered.
    pub(super) fleet_error: Option<Error>,
}

/// How far something that is written has got.
#[must_use]
pub(crate) enum Reach {
    /// The fleet has it too, or there is no fleet.
    Everywhere,
    /// The fleet could not be told, for this reason. It hears as soon as it can.
    ThisHost(Error),
}

impl Reach {
    pub(super) fn of(sharing: Result<()>) -> Self {
        sharing.map_or_else(Self::ThisHost, |()| Self::Everywhere)
    }

    /// Fails unless the fleet has it.
    pub(crate) fn check(self) -> Result<()> {
        if let Self::ThisHost(error) = self { Err(error) } else { Ok(()) }
    }
}

impl End {
    /// The end of a call that did not run.
    pub(crate) fn unrun(ending: Ending) -> Self {
        Self { ending, trace: Trace::default(), took: Duration::ZERO }
    }

    pub(crate) fn outcome(&self) -> Outcome {
        match self.ending {
            Ending::Refused(_) => Outcome::Refused,
            Ending::Held | Ending::Staged(..) => Outcome::Staged,
            Ending::Failed(_) => Outcome::Failed,
            Ending::Violation(..) => Outcome::Violation,
            Ending::Returned { .. } if self.trace.has_sent_unsafe() => Outcome::Landed,
            Ending::Returned { .. } => Outcome::Ok,
            Ending::DryRun(..) => Outcome::DryRun,
            Ending::Drafted(..) => Outcome::Drafted,
            Ending::Landed(..) => Outcome::Landed,
        }
    }

    /// The fate of a call that was admitted. An approval has taken over a held call's record.
    pub(super) fn fate(&self, ticket: &Ticket) -> Option<Fate> {
        match self.ending {
            Ending::Held => Some(Fate::Held),
            Ending::Violation(..) | Ending::DryRun(_, Some(_)) => Some(Fate::Shown),
            Ending::Staged(..) => Some(Fate::Pending),
            Ending::Drafted(..) => Some(Fate::Drafted),
            Ending::Landed(..) => Some(Fate::Landed),
            _ => (ticket.purpose == Purpose::Approval).then_some(Fate::Approved),
        }
    }

    pub(super) fn kept(&self) -> Option<Kept> {
        match self.ending {
            Ending::Violation(_, kept) | Ending::Returned { kept, .. } | Ending::DryRun(_, kept) => kept,
            Ending::Staged(_, kept) | Ending::Drafted(_, kept) | Ending::Landed(_, kept) => Some(kept),
            Ending::Refused(_) | Ending::Held | Ending::Failed(_) => None,
        }
    }
}

/// Takes the result and the failure out of an [`Ending`], or borrows them from a reference to one.
macro_rules! answer {
    ($ending:expr) => {
        match $ending {
            Ending::Held => (None, None),
            Ending::Refused(failure) | Ending::Failed(failure) | Ending::Violation(failure, _) => (None, Some(failure)),
            Ending::Returned { result, .. } | Ending::DryRun(result, _) => (Some(result), None),
            Ending::Staged(result, _) | Ending::Drafted(result, _) | Ending::Landed(result, _) => (Some(result), None),
        }
    };
}

impl Ending {
    pub(super) fn answer(&self) -> (Option<&Value>, Option<&Failure>) {
        answer!(self)
    }
}

impl Receipt {
    /// The record as its caller may see it: whole, even where the ledger keeps only a hash or the start of a result.
    pub(super) fn into_record(self, asked: Asked, end: End) -> Record {
        let Self { id, host, whose, standing, fate, is_evidence, .. } = self;
        #[rustfmt::skip]
        let Asked {
            started, run, client, traceparent, purpose, cause, tool, toolset, subject, arguments, marks, keep, ..
        } = asked;
        let (outcome, (result, failure)) = (end.outcome(), answer!(end.ending));
        let (is_hashed, micros) = (keep == Keep::Hashes, Some(end.took.as_micros() as i64));
        #[rustfmt::skip]
        let record = Record {
            id, host, whose, traceparent, is_hashed, started, run, client, purpose, cause, tool, toolset, subject,
            standing, arguments, marks, outcome, fate, is_evidence, micros, failure, result, result_digest: None,
            trace: end.trace, gone: Vec::new(),
        };
        record
    }
}
