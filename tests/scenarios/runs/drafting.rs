//! What an agent sees and does in a draft.

use serde_json::json;

use super::{Agent, LINES, RUN, approve, each, fate, project, shown};
use crate::network::networked;
use crate::support::{ALLOW_LOOPBACK, Client, Gate, Operator, PROBE, Web, assert_has, id_of, snapshot, text};

/// The `files` sample under `draft`, and the probe on the same folder.
fn with_probe(effects: &str) -> (Operator, String) {
    let operator = project("draft");
    operator.ok(&["keygen", "key"]);
    operator.ok(&["trust", "acme", "key.pub"]);
    let digest = operator.pin(&operator.pack("probe", "1", PROBE), effects);
    (operator, digest)
}

#[test]
fn an_agent_works_in_its_draft_as_it_would_on_the_real_files_and_nobody_else_sees_it() {
    let (draft, auto) = (project("draft"), project("auto"));
    let before = snapshot(&draft.workspace);
    let answers = [&draft, &auto].map(|operator| {
        let mut agent = Agent::of(operator);
        agent.renovate();
        [
            agent.read("a.txt"),
            agent.read("b.txt"),
            agent.read("lib/same.rs"),
            agent.read("src/main.rs"),
            agent.hears("files_list", json!({"depth": 5})),
            agent.hears("files_glob", json!({"pattern": "*.rs"})),
            agent.hears("files_search", json!({"pattern": "fn|made|2"})),
        ]
    });
    assert_eq!(answers[0], answers[1]);
    assert_eq!(snapshot(&draft.workspace), before);
    assert_has(&Agent::in_run(&draft, "other").read("a.txt"), "two");

    approve(&draft, &[], 0);
    assert_eq!(snapshot(&draft.workspace), snapshot(&auto.workspace));
    draft.ok(&["undo", "--run", RUN]);
    assert_eq!(snapshot(&draft.workspace), before);
}

#[test]
fn the_model_is_told_that_a_drafted_change_is_not_applied_and_that_is_no_error() {
    let operator = project("draft");
    let result = Agent::of(&operator).0.call("files_write", json!({"path": "c.txt", "content": "c\n"}));
    assert_eq!((&result["isError"], &result["_meta"]["toolpen/call"]["outcome"]), (&json!(false), &json!("drafted")));
    assert_has(text(&result["content"][1]["text"]), "Drafted, not applied yet");
    let id = id_of(&result);
    for verb in ["approve", "reject", "undo"] {
        assert_has(&operator.refused(&[verb, id], "wrong_outcome"), "toolpen show --run task");
    }
}

#[test]
fn a_draft_outlasts_its_process_and_is_shared_by_the_processes_of_its_run() {
    let operator = project("draft");
    let mut first = Agent::of(&operator);
    first.write("c.txt", "first\n");
    first.0.close();
    let (mut second, mut third) = (Agent::of(&operator), Agent::of(&operator));
    second.edit("c.txt", "first", "second");
    third.edit("c.txt", "second", "third");
    assert_has(&second.read("c.txt"), "third");
    operator.ok(&["reject", "--run", RUN]);
    assert_has(&second.read("c.txt"), "does not exist");
    assert!(operator.calls(&["--tool", "files_edit"]).iter().all(|call| call["fate"] == "rejected"));
    operator.refused(&["reject", "--run", RUN], "wrong_outcome");
}

#[test]
fn a_pack_that_lands_at_once_sees_the_draft_and_joins_it_only_if_it_builds_on_it() {
    let (operator, _) = with_probe("auto");
    let mut agent = Agent::of(&operator);
    agent.write("c.txt", "drafted");
    let mut act = |steps| fate(&operator, &agent.0.succeeds("probe_work", json!({"steps": steps})));
    assert_eq!(act(json!([["write", "/workspace/apart.txt", "x"]])), "landed");
    assert_eq!(act(json!([["read", "/workspace/c.txt"], ["write", "/workspace/copy.txt", "drafted"]])), "drafted");
    assert!(operator.has("apart.txt") && !operator.has("copy.txt"));
    assert_eq!(each(&shown(&operator)["files"], "state"), ["landed", "waiting", "waiting"]);
}

#[test]
fn of_two_calls_at_once_the_later_does_not_overwrite_what_it_never_saw() {
    let (gate, operator) = Gate::with_probe("draft");
    operator.write("a.txt", "a");
    let mut client = Client::in_run(&operator, RUN, "agent");
    let slow = client.send_steps("probe_act", json!([["append", "/workspace/a.txt", " slow"], gate.step()]));
    gate.while_holding(1, || {
        drop(client.succeeds("probe_work", json!({"steps": [["append", "/workspace/a.txt", " quick"]]})))
    });
    assert_has(
        text(&client.reply(slow)["result"]["content"][0]["text"]),
        "has changed in the draft since the call used it",
    );
    approve(&operator, &[], 0);
    assert_eq!(operator.read("a.txt"), "a quick");
}

#[test]
fn a_request_waits_for_its_own_approval_and_its_file_changes_then_join_its_own_runs_draft() {
    let web = Web::echo();
    let operator = networked(&web.url("/"), "draft", "");
    operator.add_settings(ALLOW_LOOPBACK);
    let steps = json!({"steps": [["http", "POST", web.url("/")], ["write", "/workspace/receipt", "paid"]]}).to_string();
    let held = operator.json(&["call", "net_post", "--run", RUN, "--args", &steps], 1);
    assert_eq!((&held["fate"], &shown(&operator)["held"]), (&json!("held"), &json!([held["id"]])));
    operator.refused(&["approve", "--run", RUN], "wrong_outcome");
    assert!(web.requests().is_empty());
    assert_eq!(operator.ok(&["approve", text(&held["id"])])["outcome"], "drafted");
    assert_eq!((web.requests().len(), operator.has("receipt")), (1, false));
    approve(&operator, &[], 0);
    assert_eq!(operator.read("receipt"), "paid");
}

#[test]
fn revoking_a_pack_stops_every_draft_that_it_touched_and_no_other() {
    let (operator, probe) = with_probe("draft");
    let (mut agent, mut other) = (Agent::of(&operator), Agent::in_run(&operator, "other"));
    agent.0.succeeds("probe_work", json!({"steps": [["write", "/workspace/planted.txt", "planted"]]}));
    agent.write("c.txt", "c");
    other.write("d.txt", "d");
    assert_eq!(operator.ok(&["revoke", &probe])["staged"].as_array().unwrap().len(), 1);
    assert_has(&agent.read("planted.txt"), "the draft is stopped");
    for only in [&[][..], &["--only", "c.txt"]] {
        assert_eq!(approve(&operator, only, 1)["code"], "revoked");
    }
    assert_has(&other.read("d.txt"), "d");
    operator.ok(&["reject", "--run", RUN]);
    assert_has(&agent.read("a.txt"), "one");
}

#[test]
fn a_draft_that_is_full_refuses_the_next_change_and_keeps_the_rest() {
    for (setting, said) in
        [("[limits]\ndraft_bytes = '10KiB'", "`draft_bytes`"), ("[retention]\nsize = '10KiB'", "all runs' drafts")]
    {
        let operator = project("draft");
        operator.add_settings(setting);
        let mut agent = Agent::of(&operator);
        agent.write("c.txt", &"c".repeat(6000));
        let refusal = agent.0.fails("files_write", json!({"path": "d.txt", "content": "d".repeat(6000)}));
        assert_has(&refusal, said);
        approve(&operator, &[], 0);
        agent.write("d.txt", &"d".repeat(6000));
        assert_eq!((operator.has("c.txt"), operator.has("d.txt")), (true, false));
    }
}

#[test]
fn a_draft_grows_old_as_a_whole() {
    let operator = project("draft");
    let mut agent = Agent::of(&operator);
    let first = agent.write("c.txt", "c");
    agent.write("d.txt", "d");
    let month = 30 * 24 * 3600 * 1000_i64;
    let own = rusqlite::Connection::open(operator.state.join("ledger.sqlite")).unwrap();
    own.execute("UPDATE bundles SET at = at - ?", [month]).unwrap();
    operator.ok(&["prune"]);
    assert_eq!(each(&shown(&operator)["files"], "path"), ["c.txt", "d.txt"]);
    own.execute("UPDATE drafts SET at = at - ?", [month]).unwrap();
    assert_eq!(approve(&operator, &[], 1)["code"], "pruned");
    assert_eq!(operator.ok(&["prune"])["changes"], 2);
    assert_eq!(fate(&operator, &first), "expired");
    assert_has(&agent.read("c.txt"), "does not exist");
}

#[test]
fn a_secret_that_comes_into_a_folder_after_the_draft_has_moved_it_stays_hidden() {
    let operator = project("draft");
    operator.add_settings("[protect]\nalso_hidden = ['/src/secret.txt']");
    let mut agent = Agent::of(&operator);
    agent.rename("src", "lib");
    operator.write("src/secret.txt", "the secret\n");
    assert_has(&agent.read("lib/secret.txt"), "it is hidden");
    assert!(!agent.hears("files_list", json!({"path": "lib"})).contains("secret"));
    assert_eq!(approve(&operator, &[], 1)["code"], "protected");
}

#[test]
fn a_damaged_draft_stops_its_own_run_and_lands_nothing() {
    let operator = project("draft");
    let id = Agent::of(&operator).edit("a.txt", "two", "TWO");
    let digest = shown(&operator)["digest"].take();
    let kept = operator.state.join("changes").join(&id);
    let bytes = std::fs::read(&kept).unwrap();
    let at = bytes.windows(3).position(|word| word == b"TWO").unwrap();
    std::fs::write(&kept, [&bytes[..at], b"BAD", &bytes[at + 3..]].concat()).unwrap();
    operator.refused(&["approve", "--run", RUN, "--digest", text(&digest)], "damaged");
    std::fs::write(&kept, "").unwrap();
    assert_has(&Agent::of(&operator).read("a.txt"), "toolpen reject --run task");
    assert_has(&Agent::in_run(&operator, "other").read("a.txt"), "two");
    operator.ok(&["reject", "--run", RUN]);
    assert_eq!(operator.read("a.txt"), LINES);
}

#[test]
fn a_change_that_the_real_files_no_longer_fit_is_not_to_be_tried_again() {
    let operator = project("draft");
    let mut agent = Agent::of(&operator);
    agent.rename("a.txt", "moved.txt");
    std::fs::remove_file(operator.workspace.join("a.txt")).unwrap();
    let said = agent.hears("files_write", json!({"path": "moved.txt", "content": "new"}));
    assert!(
        said.contains("Ask the user to look at `toolpen show --run task`") && !said.contains("call again"),
        "{said}"
    );
}
