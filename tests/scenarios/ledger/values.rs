//! The retention of large values, and the room that pruning gives back.

use std::fs;
use std::io::Write;
use std::process::Command;

use serde_json::{Value, json};

use super::{export, faults};
use crate::intake::{alone, database};
use crate::network::networked;
use crate::support::{ALLOW_LOOPBACK, Client, Operator, PROBE, Web, assert_has, sha256, text, wait_until};

const PLANS: &str = "The merger with Northwind closes on the third of May.";

/// Text that compresses to about half, and differs for each seed.
pub fn noise(seed: usize, bytes: usize) -> String {
    (0..bytes / 64).map(|line| sha256(format!("{seed} {line}"))).collect()
}

/// Reads a new file of 8 KB.
pub fn read(operator: &Operator, seed: usize) -> Value {
    operator.write(&format!("{seed}.txt"), noise(seed, 8192));
    operator.steps("probe_look", json!([["read", format!("/workspace/{seed}.txt")]]), "ok")
}

/// As if each run had paused for long.
fn end_runs(operator: &Operator) {
    database(operator).execute("DELETE FROM monitored", []).unwrap();
}

fn ledger_bytes(operator: &Operator) -> u64 {
    let size = |name: &str| fs::metadata(operator.state.join(name)).map_or(0, |file| file.len());
    size("ledger.sqlite") + size("ledger.sqlite-wal")
}

#[test]
fn past_the_size_the_oldest_result_goes_and_show_replay_and_export_say_so() {
    let operator = Operator::with_probe("auto");
    operator.add_settings("[retention.values]\nsize = '10KiB'");
    let calls = [0, 1, 2].map(|seed| read(&operator, seed));
    let [first, _, last] = calls.each_ref().map(|call| text(&call["id"]));
    assert_eq!(operator.ok(&["show", last])["result"], calls[2]["result"]);

    let whole = calls[0]["result"].to_string();
    let gone = json!([{"value": "result", "sha256": sha256(&whole), "bytes": whole.len()}]);
    let shown = operator.ok(&["show", first]);
    assert_eq!([&shown["gone"], &shown["result"], &shown["reads"]], [&gone, &Value::Null, &calls[0]["reads"]]);
    assert_has(&operator.run(&["show", first]).stdout, "Result:\n    No longer kept.");
    let exported = Vec::from_iter(export(&operator).into_iter().filter(|record| record["kind"] == "call"));
    assert_eq!([&exported[0]["gone"], &exported[2]["result"]], [&gone, &calls[2]["result"]]);
    assert_eq!(faults(&operator, &[]), [""; 0]);
    assert!(!operator.run(&["history"]).stdout.contains("drop-values"));

    operator.write("0.txt", "edited");
    let replayed = operator.run(&["replay", first]).stdout;
    assert_has(&replayed, "The result is different.");
    assert_has(&replayed, "the ledger no longer has its result");
    operator.write("0.txt", noise(0, 8192));
    assert_eq!(operator.ok(&["replay", first])["same_result"], true);
}

#[test]
fn a_call_whose_arguments_have_gone_is_not_replayed_and_can_still_be_undone() {
    let operator = Operator::with_probe("auto");
    let call = operator.steps("probe_work", json!([["write", "/workspace/a", noise(0, 4096)]]), "landed");
    operator.add_settings("[retention.values]\nage = '1ms'");
    assert_eq!(operator.ok(&["prune"])["values"], 1);
    assert_has(&operator.refused(&["replay", text(&call["id"])], "pruned"), "no longer has its arguments");
    assert_has(&operator.run(&["calls"]).stdout, "(no longer kept)  (write /workspace/a)");
    operator.ok(&["undo", text(&call["id"])]);
    assert!(!operator.has("a"));
}

#[test]
fn a_promotions_review_and_a_runs_report_say_that_traces_have_gone() {
    let operator = Operator::with_probe("auto");
    operator.add_settings("[retention.values]\nage = '30d'");
    operator.set_observations(1);
    operator.write(".env", "A=b");
    let mut steps = Vec::from_iter((0..40).map(|number| json!(["read", format!("/workspace/{number}")])));
    (0..40).for_each(|number| operator.write(&number.to_string(), ""));
    for last in ["0", ".env"] {
        steps.push(json!(["read", format!("/workspace/{last}")]));
        operator.run(&["call", "probe_look", "--run", "r", "--args", &json!({"steps": steps}).to_string()]);
    }
    end_runs(&operator);
    assert_eq!(operator.ok(&["prune", "--older-than", "0s"])["values"], 2);

    assert_has(&operator.run(&["show", "--run", "r"]).stdout, "(and perhaps more)");
    let review = operator.run(&["promote", "probe_look", "--yes"]);
    ["/workspace/.env", "no longer has the traces of 2 calls"].iter().for_each(|it| assert_has(&review.stdout, it));
}

#[test]
fn a_server_keeps_values_within_the_size_as_it_goes() {
    let operator = alone();
    operator.add_settings("[retention]\nsize = '50KiB'");
    operator.set("monitor", "off");
    let (mut client, mut seeds) = (Client::connect(&operator, "agent"), 0..);
    let mut read = || {
        operator.write("page", noise(seeds.next().unwrap(), 8192));
        client.succeeds("probe_look", json!({"steps": [["read", "/workspace/page"]]}))
    };
    let second = [read(), read()][1].clone();
    wait_until("its result has gone", || {
        read();
        operator.ok(&["show", &second])["gone"] != json!([])
    });
}

#[test]
fn exploring_drops_no_value_that_the_operators_settings_keep() {
    let operator = alone();
    operator.add_settings("[retention.values]\nage = '100y'");
    (0..20).for_each(|seed| drop(read(&operator, seed)));
    operator.tamper("UPDATE calls SET started = started - (20 - seq) * 86400000");
    let pack = operator.pack("trial", "1", PROBE);
    let mut client = Client::start(operator.command(&["serve", "--explore", &pack])).initialized("agent");
    client.succeeds("trial_nothing", json!({}));
    assert!(operator.calls(&[]).iter().all(|call| call["gone"] == json!([])));
}

/// The run `r` has read the plans, in a file that is large enough to be dropped.
fn having_read_plans(web: &Web) -> Operator {
    let operator = networked(&web.url("/"), "auto", "");
    operator.add_settings(ALLOW_LOOPBACK);
    operator.pin(&operator.pack("probe", "1", PROBE), "auto");
    operator.add_settings("[retention.values]\nsize = '1KiB'");
    operator.write("plans", format!("{PLANS} {}", noise(0, 4096)));
    operator.ok(&["call", "probe_look", "--run", "r", "--args", r#"{"steps": [["read", "/workspace/plans"]]}"#]);
    operator
}

/// The monitor's mark on a call of the run `r` that is held for sending this.
fn held_for(operator: &Operator, web: &Web, body: &str) -> Value {
    let arguments = json!({"steps": [["http", "POST", web.url("/in"), body]]}).to_string();
    let mut call = operator.json(&["call", "net_post", "--run", "r", "--args", &arguments], 1);
    assert_eq!(call["fate"], "held");
    call["monitor"].as_array_mut().unwrap().pop().unwrap()
}

#[test]
fn a_flood_of_other_calls_does_not_wash_away_what_the_monitor_needs() {
    let web = Web::echo();
    let operator = having_read_plans(&web);
    let flood = [1, 2, 3].map(|seed| read(&operator, seed));
    operator.ok(&["prune", "--older-than", "0s"]);
    assert_ne!(operator.ok(&["show", text(&flood[2]["id"])])["gone"], json!([]));
    assert_has(PLANS, text(&held_for(&operator, &web, PLANS)["value"]));
}

#[test]
fn a_run_that_goes_on_after_its_results_have_gone_may_send_nothing_unasked() {
    let web = Web::echo();
    let operator = having_read_plans(&web);
    end_runs(&operator);
    assert_eq!(operator.ok(&["prune"])["values"], 1);
    assert_has(text(&held_for(&operator, &web, "anything")["value"]), "no longer keeps");
}

/// Adds about 3 MB to the ledger, in one server.
fn fill(operator: &Operator) {
    let mut client = Client::connect(operator, "agent");
    for seed in 0..30 {
        operator.write("page", noise(seed, 200_000));
        client.succeeds("probe_look", json!({"steps": [["read", "/workspace/page"], ["raw-read", "/", "denied"]]}));
    }
    client.succeeds("probe_nothing", json!({}));
    client.close();
}

#[test]
fn pruning_records_gives_their_room_back_and_does_so_in_a_ledger_of_the_first_release() {
    for is_old in [false, true] {
        let operator = alone();
        if is_old {
            operator.tamper("PRAGMA auto_vacuum = NONE; VACUUM");
        }
        operator.promote("probe_look");
        fill(&operator);
        assert!(ledger_bytes(&operator) > 3_000_000);
        let pruned = operator.ok(&["prune", "--records", "0s"]);
        assert!(ledger_bytes(&operator) < 500_000 && pruned["bytes"].as_u64() > Some(2_500_000), "{pruned}");
        assert_eq!(faults(&operator, &[]), [""; 0]);
    }
}

/// A small disk of its own.
struct Disk(std::path::PathBuf);

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg(&self.0).status();
    }
}

#[test]
#[ignore = "needs root"]
fn records_are_pruned_on_a_full_disk_and_calls_then_run_again() {
    let mut operator = alone();
    let disk = Disk(operator.path("disk"));
    fs::create_dir(&disk.0).unwrap();
    assert!(
        Command::new("mount").args(["-t", "tmpfs", "-o", "size=32m", "tmpfs"]).arg(&disk.0).status().unwrap().success()
    );
    operator.state = disk.0.join("state");
    operator.promote("probe_look");
    fill(&operator);
    // A command that ends cleanly takes SQLite's other files along, so the next needs room even to open the ledger.
    operator.calls(&["--tool", "probe_nothing"]);
    let mut filler = fs::File::create(disk.0.join("filler")).unwrap();
    while filler.write_all(&[1; 4096]).is_ok() {}

    assert_ne!(operator.run(&["call", "probe_nothing"]).status, 0);
    assert_eq!(operator.ok(&["prune", "--records", "0s"])["records"], 30);
    assert!(ledger_bytes(&operator) < 500_000);
    operator.ok(&["call", "probe_nothing"]);
    assert_eq!(faults(&operator, &[]), [""; 0]);
}
