//! Storing, dropping and auditing values on a real store, with calls of any age.

use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;

use super::Part;
use crate::contract::limits::{KEPT_EVIDENCE, MAX_MONITORED_BYTES};
use crate::contract::{Code, Digest, EventKind, Failure, Mark, MarkKind, Purpose, Time, Trace};
use crate::ledger::kept::retention::Bounds;
use crate::ledger::stages::{Kept, Observation};
use crate::ledger::tests::{asked, open};
use crate::ledger::{Asked, CallId, End, Ending, Ledger, Ticket};

const DAY: Duration = Duration::from_secs(24 * 3600);
const ANY_SIZE: u64 = u64::MAX;
const ANY_AGE: Time = Time(0);

struct Calls(Ledger, TempDir);

/// 4 KB of text that compresses to about half, and differs for each seed.
fn page(seed: usize) -> String {
    (0..64).map(|line| Digest::of(format!("{seed} {line}")).to_string()).collect()
}

fn returning(text: String) -> Ending {
    Ending::Returned { result: text.into(), evidence: None, kept: None }
}

fn days_ago(days: u32) -> Asked {
    Asked { started: Time::now().before(DAY * days), ..asked() }
}

impl Calls {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self(open(&folder), folder)
    }

    fn start(&self, asked: &Asked) -> Ticket {
        self.0.admit_freely(asked)
    }

    fn make(&self, asked: Asked, ending: Ending) -> CallId {
        let ticket = self.start(&asked);
        self.0.finish(&ticket, &End::unrun(ending)).unwrap().id
    }

    fn read(&self, seed: usize) -> CallId {
        self.make(asked(), returning(page(seed)))
    }

    fn is_whole(&self, call: &CallId) -> bool {
        self.0.call(call).unwrap().gone.is_empty()
    }

    fn number(&self, sql: &str) -> i64 {
        self.0.local().column(sql, &[]).unwrap()[0]
    }

    fn tamper(&self, sql: &str) {
        self.0.local.read(|db| db.execute_batch(sql)).unwrap();
    }

    fn findings(&self) -> Vec<&'static str> {
        self.0.audit(&[]).unwrap().findings.iter().map(|finding| finding.code).collect()
    }
}

#[test]
fn a_value_is_stored_once_and_compressed_and_each_call_reads_it_whole() {
    let calls = Calls::new();
    let ids = [(); 20].map(|()| calls.read(0));
    assert!(ids.iter().all(|id| calls.0.call(id).unwrap().result == Some(page(0).into())));
    assert_eq!(calls.number("SELECT count(*) FROM contents"), 1);
    assert!(calls.number("SELECT value_bytes FROM own") < 2500);
}

#[test]
fn an_error_that_looks_like_a_reference_stays_the_tools_own_words() {
    let calls = Calls::new();
    calls.read(0);
    let reference: String = calls.0.local().column("SELECT result FROM calls", &[]).unwrap().remove(0);
    let failed = calls.make(asked(), Ending::Failed(Failure::new(Code::ToolError, &reference)));
    assert_eq!(calls.0.call(&failed).unwrap().failure.unwrap().message, reference);
}

#[test]
fn the_oldest_values_go_until_the_rest_fit_and_their_records_stay_whole() {
    let calls = Calls::new();
    let ids = [0, 1, 2, 3, 0].map(|seed| calls.read(seed));
    assert_eq!(calls.0.sweep_values(5000, ANY_AGE).unwrap(), 3);
    // The first one's is the last one's too.
    assert_eq!(ids.each_ref().map(|id| calls.is_whole(id)), [true, false, false, true, true]);
    let gone = calls.0.call(&ids[1]).unwrap().gone[0];
    assert_eq!((gone.part, gone.sha256), (Part::Result, Digest::of(json!(page(1)).to_string())));
    assert_eq!(calls.findings(), [""; 0]);

    calls.0.sweep_values(0, ANY_AGE).unwrap();
    assert_eq!(calls.number("SELECT value_bytes + (SELECT count(*) FROM contents) FROM own"), 0);
}

#[test]
fn a_trace_that_has_gone_keeps_its_totals_and_denials_and_that_of_a_change_stays() {
    let (calls, mut trace) = (Calls::new(), Trace::default());
    (0..100).for_each(|number| trace.note(EventKind::Read, &format!("/workspace/{number}"), ""));
    trace.note(EventKind::Denial, "/workspace/.env", "hidden");
    let kept = Kept { digest: Digest::of(""), bytes: 0 };
    let [landed, read] = [Ending::Landed(json!(0), kept), returning(String::new())].map(|ending| {
        trace.note(EventKind::Read, &format!("/{}", trace.events.len()), "");
        calls.0.finish(&calls.start(&asked()), &End { trace: trace.clone(), ..End::unrun(ending) }).unwrap().id
    });
    calls.0.sweep_values(0, ANY_AGE).unwrap();
    let [landed, read] = [landed, read].map(|id| calls.0.call(&id).unwrap().trace);
    assert_eq!([landed.events.len(), read.events.len(), read.totals.reads as usize], [102, 1, 102]);
    assert_eq!(read.denials().next().unwrap().path, "/workspace/.env");
}

#[test]
fn no_sweep_drops_the_values_of_evidence_or_of_a_call_that_waits() {
    let calls = Calls::new();
    let large = |seed| Asked { arguments: page(seed).into(), ..days_ago(100) };
    let mark = Mark { kind: MarkKind::Data, value: String::new(), pack: String::new(), call: None, outside: None };
    let sender = calls.start(&large(0));
    calls.0.note_request(&sender, "GET", "https://a.example", |_| Ok(())).unwrap();
    let spared = [
        calls.0.finish(&sender, &End::unrun(returning(page(1)))).unwrap().id,
        calls.make(Asked { marks: vec![mark], ..large(2) }, returning(page(3))),
        calls.make(large(4), Ending::Violation(Failure::cancelled(), None)),
        calls.make(large(5), Ending::Held),
        calls.make(large(6), Ending::Staged(page(7).into(), Kept { digest: Digest::of(""), bytes: 0 })),
        calls.start(&large(8)).id,
    ];
    // Evidence takes up none of the room, even before a sweep has met it.
    assert_eq!(calls.number("SELECT value_bytes FROM own") / 2000, 4);
    let plain = calls.make(large(9), returning(page(10)));
    assert_eq!(calls.0.sweep_values(0, Time::now()).unwrap(), 1);
    assert_eq!((spared.each_ref().map(|id| calls.is_whole(id)), calls.is_whole(&plain)), ([true; 6], false));
    assert_eq!(calls.findings(), [""; 0]);

    calls.0.supersede(&spared[4]).unwrap();
    calls.0.sweep_values(0, ANY_AGE).unwrap();
    assert!(!calls.is_whole(&spared[4]));
}

#[test]
fn what_a_runs_monitor_would_read_stays_and_what_lies_before_that_goes() {
    let calls = Calls::new();
    calls.0.note_monitored("run", true).unwrap();
    let eighth = MAX_MONITORED_BYTES as usize / 8;
    let long = |seed| {
        calls.make(Asked { arguments: (page(seed) + &" ".repeat(eighth)).into(), ..asked() }, returning(String::new()))
    };
    let ids = Vec::from_iter((0..12).map(long));
    calls.0.sweep_values(0, Time::now()).unwrap();
    let monitored = calls.0.calls_since("run", false, &mut Default::default()).unwrap();
    let whole = Vec::from_iter(ids.iter().filter(|id| calls.is_whole(id)));
    assert_eq!((whole.len(), whole), (9, monitored.iter().map(|call| &call.id).collect()));
}

#[test]
fn a_run_with_no_name_is_waited_for_only_while_its_process_lasts() {
    let calls = Calls::new();
    let server = open(&calls.1);
    server.note_monitored("run", false).unwrap();
    let id = calls.read(0);
    assert_eq!(calls.0.sweep_values(0, ANY_AGE).unwrap(), 0);
    drop(server);
    calls.0.sweep_values(0, ANY_AGE).unwrap();
    assert!(!calls.is_whole(&id));
}

#[test]
fn a_run_that_has_paused_for_days_loses_values_for_want_of_room_and_not_for_their_age() {
    let calls = Calls::new();
    calls.0.note_monitored("run", true).unwrap();
    let old = calls.make(days_ago(20), returning(page(0)));
    calls.make(days_ago(3), returning(String::new()));
    for days in [2, 1, 0] {
        calls.make(Asked { run: "other".into(), ..days_ago(days) }, returning(String::new()));
    }
    assert_eq!(calls.0.sweep_values(ANY_SIZE, Time::now().before(DAY * 14)).unwrap(), 0);
    calls.0.sweep_values(0, ANY_AGE).unwrap();
    assert!(!calls.is_whole(&old));
}

#[test]
fn values_age_by_steady_use_and_not_by_a_jump_of_the_clock() {
    let bounds = Bounds { age: DAY * 14, size: ANY_SIZE >> 1 };
    for (days, whole) in [(Vec::from_iter((0..=20).rev()), 14), (vec![42, 41, 40, 0], 4)] {
        let calls = Calls::new();
        let call = |days: u32| Asked { started: days_ago(days).started.before(DAY / 24), ..asked() };
        let ids = Vec::from_iter(days.into_iter().map(|days| calls.make(call(days), returning(page(days as usize)))));
        assert!(calls.0.are_values_due(bounds));
        calls.0.bound_values(bounds).unwrap();
        assert_eq!(ids.iter().filter(|id| calls.is_whole(id)).count(), whole);
        assert!(!open(&calls.1).are_values_due(bounds), "what had to stay is no reason to sweep again at once");
    }
}

#[test]
fn an_audit_finds_a_value_that_was_edited_or_that_no_decision_dropped() {
    for (sql, code) in [
        ("DELETE FROM contents", "removed"),
        ("UPDATE contents SET data = (SELECT data FROM contents WHERE id = 2) WHERE id = 3", "edited"),
    ] {
        let calls = Calls::new();
        let ids = [0, 1, 2].map(|seed| calls.read(seed));
        calls.0.sweep_values(5000, ANY_AGE).unwrap();
        calls.tamper(sql);
        assert!(calls.findings().iter().all(|found| *found == code) && !calls.findings().is_empty(), "{sql}");
        assert_eq!(calls.0.call(&ids[2]).is_err(), code == "edited");
    }
}

#[test]
fn no_decision_excuses_the_loss_of_evidence() {
    let calls = Calls::new();
    let sender = calls.start(&asked());
    calls.0.note_request(&sender, "POST", "https://a.example", |_| Ok(())).unwrap();
    calls.0.finish(&sender, &End::unrun(returning(page(0)))).unwrap();
    calls.make(Asked { arguments: page(1).into(), ..asked() }, Ending::Violation(Failure::cancelled(), None));
    calls.make(Asked { arguments: page(2).into(), ..asked() }, Ending::Held);
    calls.read(3);
    let action = crate::ledger::Action::DropValues { calls: vec![[1, 9]] };
    calls.0.decide(&crate::policy::decision(action, None, "")).unwrap();
    calls.tamper("DELETE FROM uses");
    assert_eq!(calls.findings(), ["removed"; 3]);
}

#[test]
fn pruning_records_takes_their_values_but_for_those_that_a_later_call_has() {
    let calls = Calls::new();
    let [.., last] = [0, 1, 1].map(|seed| calls.read(seed));
    assert_eq!(calls.0.prune_records(Time(i64::MAX), Default::default()).unwrap(), 2);
    assert_eq!((calls.number("SELECT count(*) FROM contents"), calls.is_whole(&last)), (1, true));
}

#[test]
fn pruning_records_keeps_each_tools_latest_observations() {
    let (calls, kept) = (Calls::new(), KEPT_EVIDENCE as i64);
    for number in 0..kept + 30 {
        let seen = Digest::of(number.to_string());
        let evidence = Some(Observation { arguments: seen, reads: seen, may_repeat: false });
        let asked = if number < 25 { days_ago(9) } else { asked() };
        calls.make(asked, Ending::Returned { result: json!(null), evidence, kept: None });
    }
    let left = |days: u32, needed: i64| {
        let before = Time(Time::now().before(DAY * days).0 + 1);
        calls.0.prune_evidence(before, needed as u64).unwrap();
        calls.0.prune_records(before, Default::default()).unwrap();
        ["count(*) FROM calls", "evidence FROM standing", "min(call) FROM evidence"]
            .map(|it| calls.number(&format!("SELECT {it}")))
    };
    assert_eq!(left(1, kept + 20), [kept + 20, kept + 20, 11]);
    assert_eq!(left(1, 5), [kept + 5, kept + 5, 26]);
    assert_eq!(left(0, 5), [kept, kept, 31]);
    assert!(calls.findings().is_empty());
}

#[test]
fn a_drop_excuses_no_value_that_a_call_got_later() {
    let calls = Calls::new();
    let (_, running, _) = (calls.read(0), calls.start(&asked()), calls.read(1));
    assert_eq!(calls.0.sweep_values(0, ANY_AGE).unwrap(), 2);
    calls.0.finish(&running, &End::unrun(returning(page(2)))).unwrap();
    calls.tamper("DELETE FROM uses WHERE may_go");
    assert_eq!(calls.findings(), ["removed"]);
}

#[test]
fn a_held_call_keeps_its_values_while_it_runs_on_approval() {
    let calls = Calls::new();
    let held = calls.make(Asked { arguments: page(0).into(), ..asked() }, Ending::Held);
    calls.start(&Asked { purpose: Purpose::Approval, cause: Some(held), ..asked() });
    assert_eq!(calls.0.sweep_values(0, ANY_AGE).unwrap(), 0);
}

#[test]
fn a_damaged_value_is_mended_by_the_next_call_that_has_it() {
    let calls = Calls::new();
    calls.read(0);
    calls.tamper("UPDATE contents SET data = x'00' WHERE length(data) > 1000");
    assert_eq!(calls.findings(), ["edited"]);
    assert!(calls.is_whole(&calls.read(0)) && calls.findings().is_empty());
}

#[test]
fn pruning_forgets_a_monitored_run_that_has_long_had_no_call() {
    let calls = Calls::new();
    calls.read(0);
    [&asked().run, "old", "new"].iter().for_each(|run| calls.0.note_monitored(run, true).unwrap());
    calls.tamper("UPDATE monitored SET since = 0 WHERE run != 'new'");
    calls.0.prune_records(Time(0), Default::default()).unwrap();
    assert_eq!(
        ["TRUE", "run = 'old'"].map(|it| calls.number(&format!("SELECT count(*) FROM monitored WHERE {it}"))),
        [2, 0]
    );
}
