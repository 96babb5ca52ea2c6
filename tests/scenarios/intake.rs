//! A server's read-only calls, which go on record through the intake. A fleet's do not, so these hosts are alone.

use std::fs;
use std::path::PathBuf;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{Client, Operator, PROBE, assert_has, text, wait_until};

const NO_ROOM: &str = "CREATE TRIGGER full BEFORE INSERT ON calls BEGIN SELECT raise(ABORT, 'no room'); END";

pub fn alone() -> Operator {
    let mut operator = Operator::bare();
    operator.fleet = None;
    for command in [&["init"][..], &["keygen", "key"], &["trust", "acme", "key.pub"]] {
        operator.ok(command);
    }
    operator.pin(&operator.pack("probe", "1.0.0", PROBE), "auto");
    operator
}

fn big(size: usize) -> Value {
    json!({"steps": [["big", size.to_string()]]})
}

/// A server that has made its first call, and so uses the intake.
pub fn leased(operator: &Operator) -> Client {
    let mut client = Client::connect(operator, "agent");
    client.succeeds("probe_look", big(0));
    client
}

fn intake(operator: &Operator) -> PathBuf {
    let mut paths = fs::read_dir(&operator.state).unwrap().map(|entry| entry.unwrap().path());
    paths.find(|path| path.extension().is_some_and(|extension| extension == "intake")).unwrap()
}

pub fn database(operator: &Operator) -> Connection {
    Connection::open(operator.state.join("ledger.sqlite")).unwrap()
}

/// Five calls that are in the intake alone, since the database was locked until their server had been killed.
pub fn killed() -> (Operator, Vec<Value>) {
    let operator = alone();
    let (mut client, database) = (leased(&operator), database(&operator));
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    let ids = (1..=5).map(|size| client.call("probe_look", big(size))["_meta"]["toolpen/call"]["id"].take()).collect();
    drop(client);
    assert_eq!(database.query_row("SELECT count(*) FROM calls", [], |row| row.get(0)), Ok(1));
    (operator, ids)
}

fn losses(operator: &Operator) -> usize {
    operator.run(&["history"]).stdout.matches(".intake could not be used").count()
}

#[test]
fn an_answered_call_is_on_record_after_a_kill_and_only_once() {
    let (operator, ids) = killed();
    let (entries, mut audits) = (fs::read(intake(&operator)).unwrap(), Vec::new());
    for _ in 0..2 {
        let calls = operator.calls(&[]);
        assert_eq!(calls.iter().rev().skip(1).map(|call| call["id"].clone()).collect::<Vec<_>>(), ids);
        assert_eq!((&calls[0]["outcome"], text(&calls[0]["result"][0]).len()), (&json!("ok"), 5));
        assert_eq!(operator.status("probe_look")["evidence"], 6);
        audits.push(operator.ok(&["verify", "--ledger"]));
        // As a power cut could leave it.
        fs::write(intake(&operator), &entries).unwrap();
    }
    assert_eq!(audits[0]["heads"], audits[1]["heads"]);
    assert_eq!(losses(&operator), 0);
}

#[test]
fn a_damaged_intake_gives_its_whole_entries_and_the_loss_goes_on_record() {
    type Damage = fn(&mut Vec<u8>);
    let damages: [(Damage, usize, usize); 4] = [
        (|bytes| bytes.truncate(bytes.len() - 1), 5, 1),
        (|bytes| *bytes.last_mut().unwrap() ^= 1, 5, 1),
        (|bytes| bytes[30..].fill(0), 1, 1),
        // The header only saves work.
        (|bytes| bytes[20] ^= 1, 6, 0),
    ];
    for (damage, finished, noted) in damages {
        let (operator, _) = killed();
        let mut bytes = fs::read(intake(&operator)).unwrap();
        damage(&mut bytes);
        fs::write(intake(&operator), bytes).unwrap();
        assert_eq!((operator.calls(&["--outcome", "ok"]).len(), losses(&operator)), (finished, noted));
        leased(&operator).succeeds("probe_look", big(9));
        assert_eq!((operator.calls(&["--outcome", "ok"]).len(), losses(&operator)), (finished + 2, noted));
        operator.ok(&["verify", "--ledger"]);
    }
}

#[test]
fn a_quarantine_in_another_process_stops_the_very_next_call() {
    let operator = alone();
    operator.promote("probe_look");
    let mut client = leased(&operator);
    client.succeeds("probe_look", big(1));
    operator.steps("probe_look", json!([["write", "/workspace/x", "x"]]), "violation");
    assert_has(&client.fails("probe_look", big(1)), "is quarantined");
}

#[test]
fn servers_that_take_turns_share_one_budget_and_count_evidence_once() {
    let operator = alone();
    operator.add_settings("[limits]\ncalls_per_minute = 17");
    let mut clients = [leased(&operator), leased(&operator)];
    let ran = (2..30).filter(|n| clients[n / 5 % 2].call("probe_look", big(n % 7))["isError"] != true).count();
    assert_eq!((ran, operator.calls(&["--outcome", "refused"]).len()), (15, 13));
    assert_eq!(operator.status("probe_look")["evidence"], 7);
    operator.ok(&["verify", "--ledger"]);
}

#[test]
fn calls_stop_when_the_database_cannot_take_their_entries_and_none_is_lost() {
    let operator = alone();
    operator.promote("probe_look");
    let (mut client, database, mut answered) = (leased(&operator), database(&operator), 11);
    database.execute_batch(NO_ROOM).unwrap();
    wait_until("a call is refused", || {
        let reply = client.request("tools/call", json!({"name": "probe_look", "arguments": big(1)}));
        answered += usize::from(reply.get("result").is_some());
        reply.get("error").is_some()
    });
    database.execute_batch("DROP TRIGGER full").unwrap();
    assert_eq!(operator.calls(&["--outcome", "ok"]).len(), answered);
    client.succeeds("probe_look", big(1));
}

#[test]
fn no_call_runs_once_the_intake_or_the_database_is_removed() {
    for is_intake in [true, false] {
        let operator = alone();
        let mut client = leased(&operator);
        fs::remove_file(if is_intake { intake(&operator) } else { operator.state.join("ledger.sqlite") }).unwrap();
        let reply = client.request("tools/call", json!({"name": "probe_look", "arguments": big(1)}));
        assert_has(text(&reply["error"]["message"]), "ledger cannot be used");
    }
}

#[test]
fn a_call_that_was_tampered_with_while_it_ran_stays_unfinished_and_stops_no_other() {
    let operator = alone();
    let mut client = leased(&operator);
    // A request to a gate would take the call out of the intake.
    let id = client.send_steps("probe_look", json!([["sleep", "20000"]]));
    operator.wait_until_running(1);
    operator.tamper("UPDATE calls SET client = 'another' WHERE micros IS NULL");
    client.notify("notifications/cancelled", json!({"requestId": id}));
    // A tool on probation runs one call at a time, so this one waits for the other's end.
    client.succeeds("probe_look", big(1));
    assert_eq!(operator.calls(&["--outcome", "ok"]).len(), 2);
    assert_has(&operator.run(&["verify", "--ledger"]).stdout, "has been edited");
}

#[test]
fn the_other_records_are_read_with_a_warning_while_entries_cannot_be_taken_in() {
    let (operator, ids) = killed();
    let database = database(&operator);
    database.execute_batch(NO_ROOM).unwrap();
    let calls = operator.run(&["calls", "--json"]);
    assert_eq!(calls.json()["calls"].as_array().unwrap().len(), 1);
    assert_has(&calls.stderr, "wait in the intake");
    assert_eq!(operator.json(&["verify", "--ledger"], 1)["findings"][0]["code"], "waiting");
    database.execute_batch("DROP TRIGGER full").unwrap();
    assert_eq!(operator.calls(&[])[0]["id"], ids[4]);
    operator.ok(&["verify", "--ledger"]);
}

#[test]
fn entries_whose_numbers_other_calls_have_are_noted_as_lost() {
    let (operator, _) = killed();
    let entries = fs::read(intake(&operator)).unwrap();
    fs::write(intake(&operator), "").unwrap();
    operator.steps("probe_look", json!([]), "ok");
    fs::write(intake(&operator), entries).unwrap();
    assert_eq!((operator.calls(&["--outcome", "ok"]).len(), losses(&operator)), (6, 1));
    operator.ok(&["verify", "--ledger"]);
}

#[test]
fn a_long_call_is_answered_while_the_database_is_locked() {
    let operator = alone();
    let (mut client, database) = (leased(&operator), database(&operator));
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    client.succeeds("probe_look", json!({"steps": [["sleep", "300"]]}));
}

#[test]
fn an_entry_does_not_finish_another_call_that_has_its_number() {
    let (operator, _) = killed();
    let entries = fs::read(intake(&operator)).unwrap();
    fs::write(intake(&operator), "").unwrap();
    let mut client = Client::connect(&operator, "agent");
    client.send_steps("probe_look", json!([["sleep", "20000"]]));
    operator.wait_until_running(1);
    drop(client);
    // Without its first entry, which starts call 2.
    let second = 32 + u32::from_be_bytes(entries[24..28].try_into().unwrap()) as usize;
    fs::write(intake(&operator), [&entries[..24], &entries[second..]].concat()).unwrap();
    assert_eq!(operator.calls(&["--outcome", "ok"]).len(), 5);
}
