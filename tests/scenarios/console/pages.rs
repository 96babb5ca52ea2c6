//! What each page says.

use std::collections::BTreeSet;

use regex::Regex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{listed, observe, page_of, with_web, write};
use crate::support::{Console, Operator, PROBE, assert_has, text};

#[test]
fn home_follows_a_new_folder_to_its_first_pin() {
    let operator = Operator::bare();
    operator.ok(&["init"]);
    let console = Console::of(&operator);
    let (home, pulse) = (|| console.get("/"), || console.get("/pulse").body);
    home().says(200, "No pack is pinned yet").says(200, "toolpen init --with files=DIR");

    // A root that is trusted while the console runs counts, as it does for any command.
    let before = pulse();
    operator.ok(&["keygen", "key"]);
    operator.ok(&["trust", "acme", "key.pub"]);
    operator.pin(&operator.pack("probe", "1", PROBE), "ask");
    home().says(200, "5 tools from 1 pin").says(200, "Nothing needs you");
    assert_ne!(pulse(), before);
    // The page put the new toolset on record. In a fleet that is sent within a moment, or by the next command.
    operator.ok(&["list"]);
    assert_eq!(pulse(), pulse());
}

#[test]
fn home_names_all_that_waits() {
    let operator = Operator::with_probe("ask");
    operator.set_observations(2);
    let console = Console::of(&operator);
    observe(&operator, "probe_glance");
    operator.steps("probe_look", write("lie", ""), "violation");
    let staged = operator.steps("probe_act", write("a", ""), "staged");
    let busy = console.get("/");
    busy.says(200, "(3) Needs you")
        .says(
            200,
            "probe_look is declared read-only, and tried to change something. Nothing changed. create /workspace/lie",
        )
        .says(200, "probe_act has changes that wait to land")
        .says(200, "probe_glance has 2 observations, and needs 2");
    for path in ["/tools/probe_look", &page_of(&staged), "/tools/probe_glance"] {
        assert_has(&busy.body, &format!(r#"class="button" href="{}{path}""#, console.root));
    }
}

#[test]
fn home_counts_the_problems_in_the_folder() {
    let operator = Operator::with_probe("ask");
    let console = Console::of(&operator);
    console.get("/").says(200, "Nothing needs you");
    operator.edit("toolpen.toml", |settings| settings + "[[");
    console.get("/").says(200, "Problems in the folder 1");
}

/// Two calls of `probe_send`, one of which fails, and two observations of `probe_look`.
fn with_calls() -> (Operator, String) {
    let (operator, origin) = with_web();
    operator.write("docs/a.txt", "a");
    let steps = json!([
        ["read", "/workspace/docs/a.txt"],
        ["mkdir", "/workspace/.git"],
        ["http", "GET", format!("{origin}/x")]
    ]);
    operator.steps("probe_send", steps, "ok");
    operator.steps("probe_send", json!([["fail", "no"]]), "failed");
    observe(&operator, "probe_look");
    (operator, origin)
}

#[test]
fn a_tools_page_sets_what_it_did_beside_what_it_may_do() {
    let (operator, origin) = with_calls();
    let console = Console::of(&operator);
    let page = console.get("/tools/probe_send");
    for said in [
        "this version's 2 calls",
        "private/probe never used",
        "project 1 path read never written",
        &format!("sends GET to {origin}/ 1 request sends POST to {origin}/ never used"),
        "Paths /workspace/ 1 path docs/ 1 path a.txt 1 read",
        &format!("Hosts {origin} 1 request Denials /workspace/.git"),
    ] {
        page.says(200, said);
    }
    assert!(page.body.contains(r#"<path class="error""#) && page.body.contains(r#"<path class="bar""#));
}

#[test]
fn a_read_only_tools_page_shows_its_evidence_and_what_the_model_reads() {
    let (operator, _) = with_calls();
    let console = Console::of(&operator);
    let look = console.get("/tools/probe_look");
    look.says(200, "Evidence 2 of 10")
        .says(200, "2 sets of arguments 1 set of things read 0 paths or URLs 1 client 2 runs");
    look.says(
        200,
        text(
            &operator.ok(&["toolset"])["tools"]
                .as_array()
                .unwrap()
                .iter()
                .find(|tool| tool["name"] == "probe_look")
                .unwrap()["description"],
        ),
    );
}

#[test]
fn the_list_of_tools_sums_each_up_and_can_be_searched() {
    let (operator, _) = with_calls();
    let console = Console::of(&operator);
    console
        .get("/tools")
        .says(200, "6 tools")
        .says(200, "2 calls, 1 error")
        .says(200, "probation 2 of 10 acme reads /workspace");
    console.get("/tools?standing=active&name=SEND").says(200, "1 tool of 6");
    console.get("/tools/probe_lok").says(404, "did you mean probe_look?");
}

/// A ledger of some 16,000 calls, and its oldest: the only failed call of `probe_act`.
fn with_many_calls() -> (Operator, Value) {
    let operator = Operator::with_probe("auto");
    let oldest = operator.steps("probe_act", json!([["fail", "no"]]), "failed");
    operator.steps("probe_act", json!([]), "ok");
    operator.steps("probe_work", json!([["fail", "no"]]), "failed");
    // More of each tool and outcome than one step looks at, and none of both.
    let columns = "writer, link, host, nonce, started, run, client, purpose, tool, toolset, digest, publisher, identity, \
                   hashed, outcome, micros, denials, arguments";
    let keys = if operator.fleet.is_some() { ["seq", "place"].as_slice() } else { &["seq"] };
    for _ in 0..13 {
        let later: Vec<_> = keys
            .iter()
            .map(|key| format!("{key} + (SELECT max({key}) - min({key}) + 1 FROM calls WHERE seq > 1)"))
            .collect();
        let (keys, later) = (keys.join(", "), later.join(", "));
        operator.tamper(&format!(
            "INSERT INTO calls ({keys}, {columns}) SELECT {later}, {columns} FROM calls WHERE seq > 1"
        ));
    }
    (operator, oldest)
}

#[test]
fn a_search_finds_every_match_however_far_back() {
    let (operator, oldest) = with_many_calls();
    let console = Console::of(&operator);
    let first = console.get("/calls?tool=probe_act&outcome=failed");
    let second = console.get(&first.says(200, "Older calls may match too").link("Search further").unwrap());
    assert_eq!((listed(&first), listed(&second)), (vec![], vec![text(&oldest["id"]).to_owned()]));
    assert_eq!(operator.calls(&["--tool", "probe_act", "--outcome", "failed"]).len(), 1);
    assert_eq!(operator.calls(&["--tool", "probe_work", "--digest", "acme"]).len(), 1 << 13);
}

#[test]
fn the_pages_of_a_search_show_each_call_once() {
    let (operator, _) = with_many_calls();
    let console = Console::of(&operator);
    let first = console.get("/calls?outcome=ok&digest=acme&client=cli&run=");
    let shown = [listed(&first), listed(&console.get(&first.link("Older").unwrap()))].concat();
    let expected = operator.ok(&["calls", "--outcome", "ok", "--limit", "100"])["calls"].take();
    assert_eq!(json!(shown), expected.as_array().unwrap().iter().map(|call| call["id"].clone()).collect::<Value>());
}

#[test]
fn a_search_corrects_a_misspelt_outcome_and_takes_sql_as_text() {
    let operator = Operator::with_probe("auto");
    operator.steps("probe_act", json!([]), "ok");
    let console = Console::of(&operator);
    console.get("/calls?outcome=fialed").says(400, "did you mean failed?");
    console.get("/calls?tool=%27+OR+1--").says(200, "No call matches");
}

#[test]
fn the_pages_of_a_long_diff_hold_every_file_and_line() {
    let operator = Operator::with_probe("ask");
    let long: String = (0..7000).map(|n| format!("line-{n}\n")).chain(["\u{1}é".repeat(200_000)]).collect();
    let steps = json!([["many", "/workspace/many", "250"], ["write", "/workspace/long.txt", long]]);
    let console = Console::of(&operator);
    let (mut next, mut seen) = (Some(page_of(&operator.steps("probe_act", steps, "staged"))), Vec::new());
    let wanted = Regex::new(r"\+line-\d+|<bdi>many/[^<]+</bdi></code></h3>").unwrap();
    let mut hidden = 0;
    while let Some(path) = next {
        let page = console.get(&path);
        page.says(200, "Approval changes 251 paths").says(200, "At the top: 1 path added many/: 250 paths added");
        let found: Vec<String> = wanted.find_iter(&page.body).map(|found| found.as_str().to_owned()).collect();
        assert!(found.len() <= 3000 && page.body.len() < 2 << 20);
        hidden += page.body.matches("U+0001").count();
        seen.extend(found);
        next = page.link("Next page");
    }
    assert_eq!((seen.len(), BTreeSet::from_iter(seen).len()), (7250, 7250));
    assert!(hidden >= 200_000);
}

#[test]
fn an_incident_lists_runs_calls_files_and_hosts_and_exports_no_formula() {
    let (operator, origin) = with_web();
    operator.pin(&operator.pack("other", "1", PROBE), "auto");
    operator.ok(&["call", "other_nothing", "--run", "+bystander"]);
    let steps = json!({"steps": [["write", "/workspace/a;=1", "x"], ["http", "POST", format!("{origin}/x?y=/")]]});
    let call = operator.ok(&["call", "probe_send", "--run", "=HYPERLINK(\"x\")", "--args", &steps.to_string()]);
    let (console, path) = (Console::of(&operator), format!("/incidents/{}", text(&call["digest"])));
    let page = console.get(&path);
    page.says(200, "2 runs exposed 1 call 1 file changed 1 host contacted")
        .says(200, &format!("Hosts contacted {origin} "));
    assert_eq!(listed(&console.get(&page.link("Every call of those runs").unwrap())).len(), 2);
    console.get(console.get("/incidents?of=acme").header("location")).says(200, "2 calls 1 file changed 1 host");
    console.get("/incidents?of=key.pub").says(404, "names no pack or key");

    let csv = console.get(&page.link("Export CSV").unwrap());
    assert_has(csv.header("content-disposition"), "attachment");
    for cell in [r#""'=HYPERLINK(""x"")""#, r#""'+bystander""#, "/project/a;'=1\"", &format!(r#""host","{origin}""#)] {
        assert_has(&csv.body, cell);
    }
    let export: Value = serde_json::from_str(&console.get(&page.link("Export JSON").unwrap()).body).unwrap();
    assert_eq!(
        (&export["is_revoked"], &export["report"]),
        (&json!(false), &operator.ok(&["revoke", text(&call["digest"])]))
    );
}

#[test]
fn the_demo_opens_the_console_on_its_own_records_and_leaves_nothing_behind() {
    let operator = Operator::bare();
    let mut command = operator.command(&["demo", "--console"]);
    command.env("TMPDIR", &operator.workspace);
    let mut console = Console::start(command).signed_in();
    let home = console.get("/");
    for said in
        ["liar_count is declared read-only", "notes_edit has changes", "files_read has 10", "notes 1.1.0 would replace"]
    {
        home.says(200, said);
    }
    kill_process(Pid::from_child(&console.child), Signal::INT).unwrap();
    assert!(console.child.wait().unwrap().success());
    assert_eq!(std::fs::read_dir(&operator.workspace).unwrap().count(), 0);
}
