//! Admission and its budget on a real store, by a transaction and by the intake.

use tempfile::TempDir;

use super::*;
use crate::contract::limits::Overrides;
use crate::contract::{Code, Digest, Failure, Fate, Identity, Limit, Limits, Outcome, Purpose, Standing, Time};

fn subject() -> Subject {
    Subject { digest: Digest::of("pack"), publisher: UNSIGNED.into(), identity: Identity(Digest::of("tool")) }
}

pub(super) fn asked() -> Asked {
    Asked {
        started: Time::now(),
        run: "run".into(),
        client: "client".into(),
        spender: Spender::program("client"),
        has_own_budget: false,
        traceparent: None,
        purpose: Purpose::Call,
        cause: None,
        tool: "notes_read".into(),
        toolset: Digest::of("toolset"),
        subject: Some(subject()),
        arguments: serde_json::json!({"path": "a"}),
        marks: Vec::new(),
        keep: Keep::Whole,
    }
}

pub(super) fn returned() -> End {
    End::unrun(Ending::Returned { result: "text".into(), evidence: None, kept: None })
}

/// Lets a tool on probation make so many calls a minute, unless it is revoked.
fn within(calls: u64) -> impl Fn(&Facts) -> Result<Terms, Denied> {
    under(Limit::CallsPerMinute, calls)
}

fn under(limit: Limit, allowed: u64) -> impl Fn(&Facts) -> Result<Terms, Denied> {
    let budget = Budget::of(&Limits::default().with(&Overrides([(limit, allowed)].into())));
    move |facts| match facts.is_revoked {
        true => Err(Denied::Refused(Failure::revoked("it"))),
        false => Ok(Terms { standing: Standing::Probation, budget: Some(budget) }),
    }
}

impl Ledger {
    pub(crate) fn admit_any(&self) -> Ticket {
        self.try_admit(&asked(), 1000).unwrap()
    }

    pub(super) fn admit_freely(&self, asked: &Asked) -> Ticket {
        let rule = |_: &Facts| Ok(Terms { standing: Standing::Promoted, budget: None });
        let Admission::Admitted(ticket) = self.admit(asked, &subject(), &rule).unwrap() else { unreachable!() };
        ticket
    }

    fn try_admit(&self, asked: &Asked, budget: u64) -> Result<Ticket, Code> {
        match self.admit(asked, &subject(), &within(budget)).unwrap() {
            Admission::Admitted(ticket) => Ok(ticket),
            Admission::Denied(Denied::Refused(failure)) => Err(failure.code),
            _ => unreachable!("it has its turn, and no fleet"),
        }
    }
}

pub(super) fn open(folder: &TempDir) -> Ledger {
    Ledger::open(&folder.path().join("ledger"), &folder.path().join("changes")).unwrap()
}

/// A ledger that has finished one call, and so uses its intake.
fn warmed() -> (TempDir, Ledger) {
    let folder = tempfile::tempdir().unwrap();
    let ledger = open(&folder);
    ledger.finish(&ledger.admit_any(), &returned()).unwrap();
    (folder, ledger)
}

#[test]
fn transactions_and_the_intake_spend_one_budget() {
    let (_folder, ledger) = warmed();
    let at_once = || ledger.admit_at_once(&asked(), &subject(), &within(3)).is_some();
    assert_eq!([at_once(), at_once(), at_once()], [true, true, false]);
    assert_eq!(ledger.try_admit(&asked(), 3).err(), Some(Code::Limit(Limit::CallsPerMinute)));
    assert!(ledger.try_admit(&asked(), 4).is_ok());
}

#[test]
fn transactions_and_the_intake_count_one_streak_of_repeats() {
    let ((_folder, ledger), rule) = (warmed(), under(Limit::RepeatsPerMinute, 3));
    let by_transaction = || ledger.admit(&asked(), &subject(), &rule).unwrap();
    let at_once = || ledger.admit_at_once(&asked(), &subject(), &rule).is_some();
    assert!(matches!(by_transaction(), Admission::Admitted(_)));
    assert_eq!([at_once(), at_once(), at_once()], [true, true, false]);
    let Admission::Denied(Denied::Refused(refusal)) = by_transaction() else { panic!("a fourth repeat ran") };
    assert_eq!(refusal.code, Code::Limit(Limit::RepeatsPerMinute));
}

#[test]
fn the_intake_counts_each_client_apart() {
    let (_folder, ledger) = warmed();
    let at_once = |spender| ledger.admit_at_once(&Asked { spender, ..asked() }, &subject(), &within(1)).is_some();
    let spenders =
        [Spender::program, Spender::holder, Spender::self_named, Spender::holder].map(|named| named("client"));
    assert_eq!(spenders.map(at_once), [false, true, true, false]);
}

#[test]
fn a_call_through_the_intake_gets_the_record_that_a_transaction_gives() {
    let (_folder, ledger) = warmed();
    let asked = asked();
    let (quick, slow) =
        (ledger.admit_at_once(&asked, &subject(), &within(9)).unwrap(), ledger.try_admit(&asked, 9).unwrap());
    assert!(ledger.finish_at_once(&slow, &returned()).is_none());
    ledger.finish_at_once(&quick, &returned()).unwrap();
    ledger.finish(&slow, &returned()).unwrap();
    let read = |ticket: &Ticket| format!("{:?}", Record { id: quick.id.clone(), ..ledger.call(&ticket.id).unwrap() });
    assert_eq!(read(&quick), read(&slow));
}

#[test]
fn another_processes_revocation_ends_admission_by_the_intake() {
    let (folder, ledger) = warmed();
    assert!(ledger.admit_at_once(&asked(), &subject(), &within(9)).is_some());
    let revocation = Revocation { subject: subject().digest.into(), by: "them".into(), at: Time::now(), reason: None };
    open(&folder).revoke(&revocation, Default::default()).unwrap().check().unwrap();
    assert!(ledger.admit_at_once(&asked(), &subject(), &within(9)).is_none());
    assert_eq!(ledger.try_admit(&asked(), 9).err(), Some(Code::Revoked));
}

#[test]
fn an_approval_takes_over_the_held_calls_record_once() {
    let (_folder, ledger) = warmed();
    let held = ledger.admit_any();
    ledger.hold(&asked(), &held).unwrap();
    let approval = Asked { purpose: Purpose::Approval, cause: Some(held.id.clone()), ..asked() };
    let ticket = ledger.try_admit(&approval, 9).unwrap();
    assert_eq!(ledger.try_admit(&approval, 9).err(), Some(Code::AlreadyDecided));
    ledger.finish(&ticket, &returned()).unwrap();
    let record = ledger.call(&held.id).unwrap();
    assert_eq!((record.outcome, record.fate), (Outcome::Ok, Some(Fate::Approved)));
}

#[test]
fn each_kind_of_decision_that_policy_reads_is_found_with_its_details() {
    let (_folder, ledger) = warmed();
    let (text, digest) = (String::new, Digest::of(""));
    let explored = serde_json::json!({"name": "a", "version": "1", "digest": digest, "code": digest, "source": "", "mounts": [], "run": ""});
    for (wanted, action) in [
        (Decided::Unpins, Action::Unpin { version: text(), publisher: text(), source: text() }),
        (Decided::Drifts, Action::Drift { tool: Vec::new(), changes: Default::default(), report: Vec::new() }),
        (Decided::Explorations, Action::Explore(serde_json::from_value(explored).unwrap())),
        (Decided::Exports, Action::Export { packs: Default::default(), toolset: digest }),
        (Decided::Prunings, Action::Prune { records: 1 }),
    ] {
        let stored = action.stored();
        ledger.decide(&Decision { at: Time::now(), who: text(), pack: None, subject: text(), action }).unwrap();
        let found = ledger.decisions(wanted).unwrap();
        assert_eq!(Vec::from_iter(found.iter().map(|past| past.typed().unwrap().stored())), [stored]);
    }
}

#[test]
fn a_calls_time_includes_its_landing() {
    let ((_folder, ledger), landing) = (warmed(), std::time::Duration::from_millis(5));
    let ticket = ledger.admit_any();
    let land = |commit: &mut dyn FnMut() -> Result<()>| {
        std::thread::sleep(landing);
        commit()
    };
    ledger.finish_within(&ticket, &mut returned(), land).unwrap();
    assert!(ledger.call(&ticket.id).unwrap().micros >= Some(landing.as_micros() as i64));
}

/// Two processes' ledgers, each of which has finished one call.
fn two_warmed() -> (TempDir, [Ledger; 2]) {
    let (folder, first) = warmed();
    let second = open(&folder);
    second.finish(&second.admit_any(), &returned()).unwrap();
    (folder, [first, second])
}

#[test]
fn processes_that_take_turns_all_use_the_intake_and_spend_one_budget() {
    let (_folder, ledgers) = two_warmed();
    let at_once = |turn: usize| ledgers[turn % 2].admit_at_once(&asked(), &subject(), &within(8));
    let tickets = Vec::from_iter((0..9).map_while(at_once));
    assert_eq!(Vec::from_iter(tickets.iter().map(|ticket| ticket.id.seq)), [3, 4, 5, 6, 7, 8]);
    for (turn, ticket) in tickets.iter().enumerate() {
        ledgers[turn % 2].finish_at_once(ticket, &returned()).unwrap();
    }
    assert!(tickets.iter().all(|ticket| ledgers[0].call(&ticket.id).unwrap().outcome == Outcome::Ok));
}

#[test]
fn nobody_appends_after_an_entry_that_its_writers_death_cut_short() {
    let (folder, [ledger, _]) = two_warmed();
    let before = ledger.admit_at_once(&asked(), &subject(), &within(9)).unwrap();
    let intake = std::fs::File::options().append(true).open(folder.path().join(ledger.local.intake_name()));
    // So that no flush passes over the damage first.
    let lock = rusqlite::Connection::open(folder.path().join("ledger")).unwrap();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    std::io::Write::write_all(&mut intake.unwrap(), &[0, 0, 9, 9, 1]).unwrap();
    assert!(ledger.finish_at_once(&before, &returned()).is_none());
}

#[test]
fn news_changes_with_another_processes_calls_and_not_with_ones_own() {
    let (_folder, [own, other]) = two_warmed();
    let by_transaction = |ledger: &Ledger| drop(ledger.admit_any());
    let by_intake = |ledger: &Ledger| drop(ledger.admit_at_once(&asked(), &subject(), &within(99)).unwrap());
    for call in [by_transaction, by_intake] {
        let before = own.others_news().unwrap();
        call(&own);
        assert_eq!(own.others_news(), Some(before));
        call(&other);
        assert_ne!(own.others_news(), Some(before));

        let before = own.others_news().unwrap();
        call(&other);
        by_transaction(&own);
        assert_ne!(own.others_news(), Some(before));
    }
}
