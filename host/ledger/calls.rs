//! A call's record: admitting or refusing the call, noting its requests, finishing it, and deciding on it later.
//!
//! In a fleet, each of these returns only once the fleet has what it wrote, or says that it does not. The two that end
//! in `_at_once` never wait. They use the intake, and give None where their namesake must do the work.

use std::cell::Cell;

use rusqlite::params;

use super::Ledger;
use super::action::Decision;
use super::chain::Kind;
use super::chain::hashed::{self, Keep};
use super::chain::rows::{Closing, Opening};
use super::local::budget;
use super::local::calls::{Finish, Start};
use super::local::database::{Survives, Transaction};
use super::record::{CallId, Subject};
use super::stages::{Admission, Asked, Denied, End, Ending, Facts, Reach, Receipt, Rule, Terms, Ticket};
use crate::contract::limits::MAX_RECORDED_BYTES;
use crate::contract::{
    Code, Error, Failure, Fate, Outcome, Purpose, Result, Standing, Time, is_safe_method, json, text,
};
use crate::os::random_bytes;

impl Ledger {
    /// Records that a call starts, in one step with the check of its standing and its budget. An approval takes over
    /// the record of the held call. In a fleet, the rule is applied again once the fleet has answered with its denials.
    pub(crate) fn admit(&self, asked: &Asked, subject: &Subject, rule: Rule) -> Result<Admission> {
        // First, so that a call which cannot run spends none of its budget.
        self.check_reachable()?;
        self.write_violations()?;
        let (held, nonce) = (asked.cause.as_ref().filter(|_| asked.purpose == Purpose::Approval), self.nonce()?);
        let started = self.local.write(if held.is_some() { Survives::PowerCut } else { Survives::Kill }, |db| {
            let terms = rule(&db.facts(subject)?);
            let budget = terms.as_ref().ok().and_then(|terms| terms.budget);
            let earliest = budget.map(|budget| db.counted_call(&asked.tool, budget.allowed)).transpose()?.flatten();
            let (start, standing) = match self.start(asked, terms, earliest, CallId { seq: db.last_seq()? + 1, nonce })
            {
                Ok(admitted) => admitted,
                Err(denied) => return Ok(Err(denied)),
            };
            let id = match held {
                None => db.start_call(&start, &Closing::UNFINISHED).map(|()| id_of(start))?,
                Some(held) if db.set_fate(held, Fate::Held, Fate::Approved)? => held.clone(),
                Some(held) => {
                    let message = format!("the call {held} is decided already: an approval works once");
                    return Ok(Err(Denied::Refused(Failure::new(Code::AlreadyDecided, message))));
                }
            };
            Ok(Ok(ticket(asked, subject, id, standing)))
        })?;
        held.filter(|_| started.is_ok()).inspect(|held| self.drop_held(held));
        match started {
            Ok(ticket) if self.is_shared() => self.confirm(asked, ticket, rule),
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
        let start = intake.start(&self.local.database, &asked.tool, subject, |facts, counted, seq| {
            let terms = rule(facts).ok().filter(|terms| terms.standing != Standing::Active)?;
            // The intake has no times, so it takes each counted call to have been made just now. That can only refuse.
            let earliest = terms.budget.filter(|budget| counted >= budget.allowed).map(|_| Time::now());
            self.start(asked, Ok(terms), earliest, CallId { seq, nonce }).ok().map(|(start, _)| start)
        })?;
        let standing = start.opening.standing?;
        Some(Ticket { is_in_intake: true, ..ticket(asked, subject, id_of(start), standing) })
    }

    /// The start of a call that its terms and its budget let run. `earliest` is as [`budget::check`] takes it.
    fn start(
        &self,
        asked: &Asked,
        terms: Result<Terms, Denied>,
        earliest: Option<Time>,
        id: CallId,
    ) -> Result<(Start, Standing), Denied> {
        let (Terms { standing, budget }, now) = (terms?, Time::now());
        budget.map(|budget| budget::check(budget, earliest, now)).transpose().map_err(Denied::Refused)?;
        let opening = Opening::new(asked, self.host(), id.nonce, Some(standing));
        Ok((Start { seq: id.seq, spends: budget.map(|_| now), opening }, standing))
    }

    /// Sends a call's start to the fleet, whose answer brings every denial that any host has made by now.
    fn confirm(&self, asked: &Asked, ticket: Ticket, rule: Rule) -> Result<Admission> {
        let shared = self.share();
        let refusal = match shared.as_ref().map(|()| self.facts(&ticket.subject).map(|facts| rule(&facts))) {
            Err(error) => fleet_failed(error),
            Ok(terms) => match terms? {
                Ok(_) => return Ok(Admission::Admitted(ticket)),
                Err(Denied::Refused(failure)) => failure,
                Err(Denied::NeedsTurn) => {
                    Failure::new(Code::Demoted, format!("`{}` is back on probation as of now: call again", asked.tool))
                }
            },
        };
        let end = End::unrun(Ending::Refused(refusal));
        let is_evidence = self.complete(&ticket, &end)?;
        let receipt = self.receipt(&ticket, &end, is_evidence, Reach::of(shared.and_then(|()| self.share())));
        Ok(Admission::Withdrawn((end, receipt).into()))
    }

    /// Records a call that was refused before it was admitted.
    pub(crate) fn refuse(&self, asked: &mut Asked, refusal: Failure) -> Result<(End, Receipt)> {
        let (end, receipt) = self.write_refusal(asked, refusal)?;
        Ok((end, Receipt { reach: Reach::of(self.share()), ..receipt }))
    }

    /// Records a call that an error stopped before it was admitted, if the error may be the fleet's. The fleet hears of
    /// the refusal once it is back. Without a fleet it is this host's own store that has failed, and the error is
    /// returned.
    pub(crate) fn abandon(&self, asked: &mut Asked, error: Error) -> Result<(End, Receipt)> {
        if !self.is_shared() {
            return Err(error);
        }
        let (end, receipt) = self.write_refusal(asked, fleet_failed(&error))?;
        Ok((end, Receipt { reach: Reach::ThisHost(error), ..receipt }))
    }

    /// Only the start of long arguments is kept, so that refusals cannot fill the disk.
    fn write_refusal(&self, asked: &mut Asked, refusal: Failure) -> Result<(End, Receipt)> {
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
        Ok((end, Receipt { id, host, whose, standing: None, fate: None, is_evidence: false, reach: Reach::Everywhere }))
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

    /// Completes a call's record.
    pub(crate) fn finish(&self, ticket: &Ticket, end: &End) -> Result<Receipt> {
        self.finish_within(ticket, end, |commit| commit()).map(|((), receipt)| receipt)
    }

    /// Completes a call's record at the moment that `work` chooses. A landing commits between its renames and its
    /// cleaning, and has let go of its lock by the time that the fleet is waited for.
    pub(crate) fn finish_within<T>(
        &self,
        ticket: &Ticket,
        end: &End,
        work: impl FnOnce(Commit) -> Result<T>,
    ) -> Result<(T, Receipt)> {
        let is_evidence = Cell::new(false);
        let done = work(&|| self.complete(ticket, end).map(|counts| is_evidence.set(counts)))?;
        Ok((done, self.receipt(ticket, end, is_evidence.get(), self.share_ended(&ticket.id, end.outcome()))))
    }

    /// Completes the record of a call that was admitted at once and keeps no changes. Whether it counts as evidence is
    /// found when the intake is flushed.
    pub(crate) fn finish_at_once(&self, ticket: &Ticket, end: &End) -> Option<Receipt> {
        let is_plain = ticket.is_in_intake && end.fate(Some(ticket)).is_none() && end.kept().is_none();
        let is_written = is_plain && self.local.intake()?.finish(&finish(ticket, end));
        is_written.then(|| self.receipt(ticket, end, false, Reach::Everywhere))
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
            db.finish_call(finish)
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

    /// Records that a staged call has landed, at the moment that `land` chooses, as [`Self::finish_within`] does.
    pub(crate) fn land_staged<T>(
        &self,
        call: &CallId,
        decision: &Decision,
        land: impl FnOnce(Commit) -> Result<T>,
    ) -> Result<T> {
        let landed = land(&|| self.decide_call(call, Fate::Pending, Fate::Landed, decision))?;
        self.share_ended(call, Outcome::Landed).check().map(|()| landed)
    }

    fn receipt(&self, ticket: &Ticket, end: &End, is_evidence: bool, reach: Reach) -> Receipt {
        let (id, host, whose) = (ticket.id.clone(), self.host().to_owned(), self.whose());
        Receipt { id, host, whose, standing: Some(ticket.standing), fate: end.fate(Some(ticket)), is_evidence, reach }
    }

    /// The random part of a new call's id. Hosts in a fleet use the same numbers, so there it is longer.
    fn nonce(&self) -> Result<String> {
        const LETTERS: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
        let letters = random_bytes::<10>()?.map(|byte| char::from(LETTERS[usize::from(byte % 32)]));
        Ok(letters[..if self.is_shared() { 10 } else { 6 }].iter().collect())
    }
}

/// Writes a record on this host. Changes have landed once it has succeeded.
type Commit<'a> = &'a dyn Fn() -> Result<()>;

fn id_of(start: Start) -> CallId {
    CallId { seq: start.seq, nonce: start.opening.nonce }
}

fn ticket(asked: &Asked, subject: &Subject, id: CallId, standing: Standing) -> Ticket {
    Ticket { id, standing, subject: subject.clone(), purpose: asked.purpose, keep: asked.keep, is_in_intake: false }
}

fn finish(ticket: &Ticket, end: &End) -> Finish {
    Finish {
        call: ticket.id.clone(),
        identity: ticket.subject.identity,
        evidence: if let Ending::Returned { evidence, .. } = end.ending { evidence } else { None },
        closing: Closing::new(end, end.fate(Some(ticket)), ticket.keep),
    }
}

fn fleet_failed(error: &Error) -> Failure {
    Failure::new(error.code.clone(), "the fleet's ledger could not be used, so the call did not run")
}
