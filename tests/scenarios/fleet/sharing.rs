//! What passes between hosts, and what stays with each.

use std::fs;

use serde_json::json;

use super::{join, observe, pair, promote, standing, without_packs, write};
use crate::support::{Client, Console, PROBE, assert_has, text};

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn evidence_counts_on_every_host_and_the_budget_and_the_promotion_do_not_pass_by_the_database() {
    let (_postgres, a, b) = pair("auto");
    observe(&a, "probe_look", 1);
    observe(&b, "probe_look", 1);
    assert_eq!(b.status("probe_look")["evidence"], 1);
    a.refused(&["promote", "probe_look", "--yes"], "too_few_observations");
    observe(&b, "probe_look", 2);
    assert_eq!(a.ok(&["promote", "probe_look", "--yes"])["calls"].as_array().unwrap().len(), 2);
    assert_eq!(standing(&b, "probe_look"), "probation");
    b.pull(&a);
    assert_eq!(standing(&b, "probe_look"), "promoted");

    for host in [&a, &b] {
        host.add_settings("limits.calls_per_minute = 1");
        observe(host, "probe_glance", 1);
        host.steps("probe_glance", json!([]), "refused");
    }
    b.pin(&a.path(&a.pack("probe", "1.0.1", PROBE)).to_string_lossy(), "auto");
    assert_eq!(b.status("probe_look")["evidence"], 0);
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn a_violation_stops_a_tool_on_every_host_until_the_lock_pardons_it() {
    let (_postgres, a, b) = pair("auto");
    ["probe_look", "probe_glance"].into_iter().for_each(|tool| promote(&a, tool));
    b.pull(&a);
    let mut client = Client::connect(&b, "agent");
    client.tools();
    a.steps("probe_look", write("lie"), "violation");
    assert_has(&client.fails("probe_look", json!({"steps": []})), "is quarantined");
    client.wait_for_list_changed();
    assert_eq!(
        (standing(&b, "probe_glance").as_str(), &b.status("probe_glance")["evidence"]),
        ("probation", &json!(0))
    );

    b.ok(&["pardon", "probe_look"]);
    promote(&b, "probe_glance");
    assert_eq!([standing(&a, "probe_look"), standing(&a, "probe_glance")], ["quarantined", "probation"]);
    a.pull(&b);
    for host in [&a, &a.sibling("new")] {
        assert_eq!([standing(host, "probe_look"), standing(host, "probe_glance")], ["probation", "promoted"]);
    }
}

/// Several times, since the other host's look at an interval could come first by chance.
#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn the_very_next_call_on_another_host_is_refused() {
    let (_postgres, a, b) = pair("auto");
    let [mut here, mut there] = [&a, &b].map(|host| Client::connect(host, "agent"));
    for _ in 0..5 {
        there.succeeds("probe_look", json!({"steps": []}));
        here.fails("probe_look", json!({"steps": write("lie")}));
        assert_has(&there.fails("probe_look", json!({"steps": []})), "is quarantined");
        [&a, &b].into_iter().for_each(|host| drop(host.ok(&["pardon", "probe_look"])));
    }
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn a_revocation_reaches_an_idle_host_and_a_call_in_flight_though_their_connections_were_cut() {
    let (postgres, a, b) = pair("auto");
    b.add_settings("limits.timeout = '1h'");
    let (mut idle, mut busy) = (Client::connect(&b, "idle"), Client::connect(&b, "busy"));
    idle.tools();
    let spinning = busy.send_steps("probe_act", json!([["sleep", "3000000"]]));
    a.wait_until_running(1);
    postgres.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'toolpen'");
    assert_eq!(a.ok(&["revoke", "acme"])["calls"][0]["host"], "b");
    assert_has(text(&busy.reply(spinning)["result"]["content"][0]["text"]), "is revoked");
    idle.wait_for_list_changed();
    assert!(idle.tools().is_empty());
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn every_host_shows_a_call_and_only_its_own_can_decide_on_it() {
    let (_postgres, a, b) = pair("ask");
    let (theirs, own) = (a.steps("probe_act", write("a"), "staged"), b.steps("probe_act", write("b"), "staged"));
    let id = text(&theirs["id"]);
    assert_has(text(&theirs["error"]), "on the host `a`");
    assert_eq!(json!(b.calls(&[]).iter().map(|call| &call["host"]).collect::<Vec<_>>()), json!(["b", "a"]));
    assert_eq!(b.calls(&["--host", "a", "--before", text(&own["id"])])[0]["id"], id);
    assert_has(&b.run(&["show", id]).stdout, &format!("Run `toolpen show {id}` on the host `a`"));
    for verb in ["approve", "reject", "undo"] {
        assert_has(&b.refused(&[verb, id], "other_host"), "the host `a`");
    }
    let console = Console::of(&b);
    console.get("/").says(200, "cli on a");
    assert!(console.get(&format!("/calls/{id}")).says(200, "It waits on another host").form("approve").is_none());

    let pulse = console.get("/pulse").body;
    a.ok(&["approve", id]);
    assert!(a.has("a") && !b.has("a") && console.get("/pulse").body != pulse);
    let report = b.ok(&["revoke", text(&theirs["digest"])]);
    assert_eq!((&report["undo_elsewhere"], &report["files"]), (&json!({"a": [id]}), &json!(["a:/workspace/a"])));
    assert!(
        b.ok(&["history"])["decisions"]
            .as_array()
            .unwrap()
            .iter()
            .any(|made| made["action"] == "approve" && made["host"] == "a")
    );
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn a_console_hears_of_each_hosts_records_and_of_nothing_else_on_the_server() {
    let (postgres, a, b) = pair("auto");
    let hosts = [a.sibling("c"), a, b];
    let console = Console::of(&hosts[2]);
    let pulse = || console.get("/pulse").body;
    for host in hosts.iter().chain(&hosts) {
        let before = pulse();
        postgres.sql("CREATE TABLE unrelated (); DROP TABLE unrelated");
        assert_eq!(pulse(), before);
        observe(host, "probe_look", 1);
        assert_ne!(pulse(), before);
    }
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn a_call_that_cannot_be_held_has_one_record_and_the_fleet_is_not_blamed() {
    let operator = without_packs();
    let grant = "http = [{ url = 'http://127.0.0.1:9/', methods = ['POST'] }]\nclass = 'mutating'";
    operator.pin(&operator.pack("probe", "1.0.0", &PROBE.replace(r#"class = "mutating""#, grant)), "ask");
    operator.add_settings("[ledger]\nkeep = 'hashes'");
    let (_postgres, a, _b) = join(operator);
    let mut client = Client::connect(&a, "agent");
    // A held call's arguments are kept in this folder.
    fs::remove_dir(a.state.join("changes")).unwrap();
    let sent = client.send_steps("probe_act", json!([]));
    assert_has(text(&client.reply(sent)["error"]["message"]), "the host's storage failed");
    drop(client);
    assert_eq!((a.calls(&[]).len(), a.calls(&["--outcome", "refused"]).len()), (1, 0));
}
