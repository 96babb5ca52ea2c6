//! A call's record: admitting or refusing the call, noting its requests, finishing it, and deciding on it later.
//!
//! In a fleet, a call's start and its requests are sent before these return, and its end by [`Ledger::deliver`], which
//! is the only way to its record. The two that end in `_at_once` use the intake, and wait for no transaction. They give
//! None where their namesake must do the work.

use std::time::Instant;

use rusqlite::params;

use super::Ledger;
use super::action::Decision;
use super::chain::Kind;
use super::chain::hashed::{self, Keep};
use super::chain::rows::{Closing, Opening};
use super::local::budget::Spend;
use super::local::calls::{Finish, Start};
use super::local::database::{Survives, Transaction};
use super::record::{CallId, Record, Subject};
use super::stages::{Admission, Asked, Budget, Denied, End, Ending, Facts, Reach, Receipt, Rule, Ticket};
use crate::contract::limits::MAX_RECORDED_BYTES;
use crate::contract::{
    Code, Error, Failure, Fate, Outcome, Purpose, Result, Standing, Time, is_safe_method, json, text,
};
use crate::os::random_bytes;

impl Ledger {
    /// Records that a call starts, in one step with the check of its standing and its budget. An approval takes over
    /// the record of the held call. In a fleet, the rule is applied again once the fleet has answered with its denials.
    pub(crate) fn admit(&self, asked: &Asked, subject: &Subject, rule: Rule) -> Result<Admission> {
        self.write_violations()?;
        let (held, nonce) = (asked.cause.as_ref().filter(|_| asked.purpose == Purpose::Approval), self.nonce()?);
        let started = self.local.write(if held.is_some() { Survives::PowerCut } else { Survives::Kill }, |db| {
            let terms = match rule(&db.facts(subject)?) {
                Ok(terms) => terms,
                Err(denied) => return Ok(Err(denied)),
            };
            let spends = Spend::of(asked, &terms);
            if let Some((spend, budget)) = &spends
                && let Some(refusal) = db.over_budget(asked, spend, *budget)?
            {
                return Ok(Err(Denied::Refused(refusal)));
            }
            let (spends, standing) = (spends.map(|(spend, _)| spend), terms.standing);
            let opening = Opening::new(asked, self.host(), nonce, Some(standing));
            let start = Start { seq: db.last_seq()? + 1, spends: spends.clone(), opening };
            let id = match held {
                None => db.start_call(&start, &Closing::UNFINISHED).map(|()| id_of(start))?,
                Some(held) if db.set_fate(held, Fate::Held, Fate::Approved)? => held.clone(),
                Some(held) => {
                    let message = format!("the call {held} is decided already: an approval works once");
                    return Ok(Err(Denied::Refused(Failure::new(Code::AlreadyDecided, message))));
                }
            };
            Ok(Ok(ticket(asked, subject, id, standing, spends)))
        })?;
        held.filter(|_| started.is_ok()).inspect(|held| self.drop_held(held));
        match started {
            Ok(ticket) if let Some(withdrawn) = self.withdraw(asked, &ticket, rule).transpose() => {
                Ok(Admission::Withdrawn(withdrawn.map(Box::new)))
            }
            Ok(ticket) => Ok(Admission::Admitted(ticket)),
            Err(denied) => Ok(Admission::Denied(denied)),
        }
    }

    /// Admits a model's call of a read-only tool without waiting, if nothing stands in its way. A fleet must have the
    /// record before the call runs, so there it gives None.
    pub(crate) fn admit_at_once(&self, asked: &Asked, subject: &Subject, rule: Rule) -> Option<Ticket> {
        if self.is_shared() || asked.purpose != Purpose::Call || !self.violations.try_lock()?.is_empty() {
            return None;
        }
        let (intake, nonce) = (self.local.intake()?, self.nonce().ok()?);
        let start = intake.start(&self.local.database, subject, |facts| {
            let terms = rule(facts).ok().filter(|terms| terms.standing != Standing::Active)?;
            Some((Opening::new(asked, self.host(), nonce, Some(terms.standing)), Spend::of(asked, &terms)))
        })?;
        let (standing, spent) = (start.opening.standing?, start.spends.clone());
        Some(Ticket { is_in_intake: true, ..ticket(asked, subject, id_of(start), standing, spent) })
    }

    /// Counts a call that will not run against its client's budget, or says why there is no room for it.
    pub(crate) fn spend_without_running(&self, asked: &Asked, budget: Budget) -> Result<Result<(), Failure>> {
        let spend = Spend::new(asked, true);
        self.local.write(Survives::Kill, |db| match db.over_budget(asked, &spend, budget)? {
            Some(refusal) => Ok(Err(refusal)),
            None => db.spend(&asked.tool, &spend).map(Ok),
        })
    }

    /// Sends a call's start to the fleet, whose answer brings every denial that any host has made by now. If the call
    /// may not run after all, this completes its record as a refusal.
    fn withdraw(&self, asked: &Asked, ticket: &Ticket, rule: Rule) -> Result<Option<(End, Receipt)>> {
        if !self.is_shared() {
            return Ok(None);
        }
        let fleet_error = self.share().err();
        let refusal = match &fleet_error {
            Some(error) => fleet_failed(error),
            None => match rule(&self.facts(&ticket.subject)?) {
                Ok(_) => return Ok(None),
                Err(Denied::Refused(failure)) => failure,
                Err(Denied::NeedsTurn) => {
                    Failure::new(Code::Demoted, format!("`{}` is back on probation as of now: call again", asked.tool))
                }
            },
        };
        let end = End::unrun(Ending::Refused(refusal));
        self.finish(ticket, &end).map(|receipt| Some((end, Receipt { fleet_error, ..receipt })))
    }

    /// Records a call that an error stopped before it was admitted, if the error may be the fleet's. The fleet hears of
    /// the refusal once it is back. Without a fleet it is this host's own store that has failed, and the error is
    /// returned.
    pub(crate) fn abandon(&self, asked: &mut Asked, error: Error) -> Result<(End, Receipt)> {
        if !self.is_shared() {
            return Err(error);
        }
        let (end, receipt) = self.refuse(asked, fleet_failed(&error))?;
        Ok((end, Receipt { fleet_error: Some(error), ..receipt }))
    }

    /// Records a call that was refused before it was admitted. Only the start of long arguments is kept, so that
    /// refusals cannot fill the disk.
    pub(crate) fn refuse(&self, asked: &mut Asked, refusal: Failure) -> Result<(End, Receipt)> {
        if json::size(&asked.arguments) > MAX_RECORDED_BYTES as u64 {
            asked.arguments = text::cut(&asked.arguments.to_string(), MAX_RECORDED_BYTES).into();
        }
        let (end, opening) =
            (End::unrun(Ending::Refused(refusal)), Opening::new(asked, self.host(), self.nonce()?, None));
        let id = self.local.write(Survives::Kill, |db| {
            let start = Start { seq: db.last_seq()? + 1, spends: None, opening };
            db.start_call(&start, &Closing::new(&end, None, asked.keep)).map(|()| id_of(start))
        })?;
        let (host, whose) = (self.host().to_owned(), self.whose());
        Ok((end, Receipt { id, host, whose, standing: None, fate: None, is_evidence: false, fleet_error: None }))
    }

    /// Records a request that is about to be sent, if `may_send` allows it by the tool's facts at that very moment.
    pub(crate) fn note_request(
        &self,
        Ticket { id, subject, keep, .. }: &Ticket,
        method: &str,
        url: &str,
        may_send: impl FnOnce(&Facts) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let unrecorded = |_| {
            let message = "a request could not be recorded, so it was not sent. An operator can run `toolpen verify`";
            Failure::new(Code::Ledger, message)
        };
        let survives = if is_safe_method(method) { Survives::Kill } else { Survives::PowerCut };
        let origin = url::Url::parse(url).ok().filter(url::Url::has_host).map(|url| url.origin().ascii_serialization());
        let values = params![Time::now(), id, subject.digest, method, origin, hashed::url(url, *keep)];
        // First, so that a request which will not be sent is seldom on record.
        self.check_reachable().map_err(unrecorded)?;
        let record = |db: &Transaction| match may_send(&db.facts(subject)?) {
            Ok(()) => db.add(Kind::Request, values).map(|_| None),
            Err(refusal) => Ok(Some(refusal)),
        };
        match self.local.write(survives, record).map_err(unrecorded)? {
            Some(refusal) => Err(refusal),
            None => self.share().map_err(unrecorded),
        }
    }

    /// Completes a call's record on this host.
    pub(crate) fn finish(&self, ticket: &Ticket, end: &End) -> Result<Receipt> {
        self.complete(ticket, end).map(|is_evidence| self.receipt(ticket, end, is_evidence))
    }

    /// Completes a call's record at the moment that `land` chooses: a landing commits between its renames and its
    /// cleaning. The time until then counts as the call's.
    pub(crate) fn finish_within<T>(
        &self,
        ticket: &Ticket,
        end: &mut End,
        land: impl FnOnce(Commit) -> Result<T>,
    ) -> Result<(T, Receipt)> {
        let started = Instant::now();
        let landed = land(&mut || {
            end.took += started.elapsed();
            self.complete(ticket, end).map(drop)
        })?;
        Ok((landed, self.receipt(ticket, end, false)))
    }

    /// Gives an ended call's record for its caller, once the fleet has it or cannot be waited for any longer. This is a
    /// step of its own, so that the call holds no slot and no lock while it waits.
    pub(crate) fn deliver(&self, mut receipt: Receipt, asked: Asked, end: End) -> (Record, Reach) {
        let reach = match (receipt.fleet_error.take(), end.outcome()) {
            (Some(error), _) => Reach::ThisHost(error),
            (None, Outcome::Refused) => Reach::of(self.share()),
            (None, outcome) => self.share_ended(&receipt.id, outcome),
        };
        (receipt.into_record(asked, end), reach)
    }

    /// Completes the record of a call that was admitted at once and keeps no changes. Whether it counts as evidence is
    /// found when the intake is flushed.
    pub(crate) fn finish_at_once(&self, ticket: &Ticket, end: &End) -> Option<Receipt> {
        let is_plain =
            ticket.is_in_intake && end.fate(ticket).is_none() && end.kept().is_none() && !end.trace.has_sent_unsafe();
        let is_written = is_plain && self.local.intake()?.finish(&finish(ticket, end));
        is_written.then(|| self.receipt(ticket, end, false))
    }

    /// Completes the record of a call that is to wait for a person before it runs.
    pub(crate) fn hold(&self, asked: &Asked, ticket: &Ticket) -> Result<(End, Receipt)> {
        if asked.keep == Keep::Hashes {
            self.keep_held(&ticket.id, &asked.arguments)?;
        }
        let end = End::unrun(Ending::Held);
        self.finish(ticket, &end).map(|receipt| (end, receipt))
    }

    /// Completes a record on this host, by a transaction. True if the call counts as evidence.
    fn complete(&self, ticket: &Ticket, end: &End) -> Result<bool> {
        self.local.note_finished_call();
        let lands = end.outcome() == Outcome::Landed;
        if lands {
            self.local.check_in_place()?;
        }
        let finish = finish(ticket, end);
        self.local.transact(if lands { Survives::PowerCut } else { Survives::Kill }, |db| {
            // An explored call's changes go with its throwaway folders, and take none of the room for real ones.
            if let Some(kept) = end.kept().filter(|_| ticket.purpose != Purpose::Explore) {
                db.keep_changes(&ticket.id, kept, finish.closing.fate)?;
            }
            let is_evidence = db.finish_call(finish)?;
            if end.outcome() == Outcome::Drafted {
                db.grow_draft(&ticket.id)?;
            }
            Ok(is_evidence)
        })
    }

    /// Moves a call from one fate to the next, with the decision to do so. The fleet hears of it with the next
    /// exchange.
    pub(crate) fn decide_call(&self, call: &CallId, from: Fate, to: Fate, decision: &Decision) -> Result<()> {
        let is_moved = self.local.write(Survives::PowerCut, |db| {
            Ok(db.set_fate(call, from, to)? && db.add_decision(decision).map(|()| true)?)
        })?;
        self.drop_held(call);
        let late =
            || Failure::new(Code::AlreadyDecided, format!("the call {call} was decided by someone else just now"));
        if is_moved { Ok(()) } else { Err(late().into()) }
    }

    /// Withdraws a staged call, if it still waits, since a later call has taken its changes over.
    pub(crate) fn supersede(&self, call: &CallId) -> Result<()> {
        self.local.write(Survives::Kill, |db| db.set_fate(call, Fate::Pending, Fate::Superseded)).map(drop)
    }

    /// Records that a staged call has landed, at the moment that `land` chooses, as [`Self::finish_within`] does.
    pub(crate) fn land_staged<T>(
        &self,
        call: &CallId,
        decision: &Decision,
        land: impl FnOnce(Commit) -> Result<T>,
    ) -> Result<T> {
        let landed = land(&mut || self.decide_call(call, Fate::Pending, Fate::Landed, decision))?;
        self.share_ended(call, Outcome::Landed).check().map(|()| landed)
    }

    fn receipt(&self, ticket: &Ticket, end: &End, is_evidence: bool) -> Receipt {
        let (id, host, whose) = (ticket.id.clone(), self.host().to_owned(), self.whose());
        Receipt {
            id,
            host,
            whose,
            standing: Some(ticket.standing),
            fate: end.fate(ticket),
            is_evidence,
            fleet_error: None,
        }
    }

    /// The random part of a new call's id. Hosts in a fleet use the same numbers, so there it is longer.
    pub(super) fn nonce(&self) -> Result<String> {
        const LETTERS: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
        let letters = random_bytes::<10>()?.map(|byte| char::from(LETTERS[usize::from(byte % 32)]));
        Ok(letters[..if self.is_shared() { 10 } else { 6 }].iter().collect())
    }
}

/// Writes a record on this host. Changes have landed once it has succeeded.
type Commit<'a> = &'a mut dyn FnMut() -> Result<()>;

fn id_of(start: Start) -> CallId {
    CallId { seq: start.seq, nonce: start.opening.nonce }
}

fn ticket(asked: &Asked, subject: &Subject, id: CallId, standing: Standing, spent: Option<Spend>) -> Ticket {
    let Asked { purpose, keep, .. } = *asked;
    Ticket { id, standing, subject: subject.clone(), purpose, keep, spent, is_in_intake: false }
}

fn finish(ticket: &Ticket, end: &End) -> Finish {
    Finish {
        call: ticket.id.clone(),
        identity: ticket.subject.identity,
        evidence: if let Ending::Returned { evidence, .. } = end.ending { evidence } else { None },
        spent: ticket.spent.clone(),
        closing: Closing::new(end, end.fate(ticket), ticket.keep),
    }
}

fn fleet_failed(error: &Error) -> Failure {
    Failure::new(error.code.clone(), "the fleet's ledger could not be used, so the call did not run")
}
