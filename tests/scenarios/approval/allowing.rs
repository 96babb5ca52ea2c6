//! Allowing the rest of a run's file changes.

use serde_json::{Value, json};
use toolpen::Outcome;

use super::{Way, boxes, open, said, ticking, write};
use crate::monitor::with_held_write;
use crate::network::networked;
use crate::support::{ALLOW_LOOPBACK, Client, Operator, Output, Postgres, Web, assert_has, id_of, text};
use crate::terminal::on_terminal;

fn writes(client: &mut Client, name: &str) -> Value {
    client.request("tools/call", write(name))["result"].take()
}

/// An operator whose run `task` of the client `agent` has its changes allowed.
fn allowed() -> Operator {
    let operator = Operator::with_probe("ask");
    let first = writes(&mut Client::in_run(&operator, "task", "agent"), "first");
    operator.ok(&["approve", id_of(&first), "--allow", "changes"]);
    operator
}

#[test]
fn one_answer_lands_the_rest_of_the_runs_changes_and_is_on_record() {
    for way in Way::BOTH {
        let operator = Operator::with_probe("ask");
        let mut asked = way.connect(&operator, &[]);
        let (form, _) = asked.call(&write("a"), ticking(&["approve"]));
        assert_eq!(boxes(form), ["allow_changes", "approve", "reject"]);
        assert!(asked.call(&write("b"), ticking(&["approve", "allow_changes"])).0.is_some());
        let (form, landed) = asked.call(&write("c"), Value::Null);
        assert!(form.is_none() && ["a", "b", "c"].iter().all(|name| operator.has(name)));
        operator.ok(&["undo", id_of(&landed)]);
        assert_has(&operator.run(&["history"]).stdout, "allows: changes");
        assert!(way.connect(&operator, &[]).call(&write("d"), json!({"action": "cancel"})).0.is_some());
    }
}

#[test]
fn an_allowance_holds_across_a_runs_processes_and_for_no_other_run_or_client() {
    let operator = allowed();
    for (run, client, lands) in [("task", "other", false), ("other", "agent", false), ("task", "agent", true)] {
        let name = format!("{run}-{client}");
        writes(&mut Client::in_run(&operator, run, client), &name);
        assert_eq!(operator.has(&name), lands, "{name}");
    }
}

#[test]
fn an_allowance_ends_when_its_run_is_rejected_or_undone_and_can_be_given_again() {
    for command in ["reject", "undo"] {
        let operator = allowed();
        operator.ok(&[command, "--run", "task"]);
        let mut client = Client::in_run(&operator, "task", "agent");
        operator.ok(&["approve", id_of(&writes(&mut client, "late")), "--allow", "changes"]);
        assert_eq!(writes(&mut client, "later")["isError"], false);
    }
}

#[test]
fn an_allowance_ends_after_a_day() {
    let operator = allowed();
    let ledger = rusqlite::Connection::open(operator.state.join("ledger.sqlite")).unwrap();
    ledger.execute_batch("UPDATE decisions SET at = at - 25 * 3600 * 1000 WHERE action = 'allow'").unwrap();
    assert_has(said(&writes(&mut Client::in_run(&operator, "task", "agent"), "late")), "staged, not applied");
}

#[test]
fn an_allowance_covers_no_sensitive_file_and_no_dry_run() {
    let operator = allowed();
    let mut client = Client::in_run(&operator, "task", "agent");
    assert_has(said(&writes(&mut client, "AGENTS.md")), "needs its own approval");
    operator.edit("toolpen.toml", |settings| settings.replace("\"ask\"", "\"dry-run\""));
    assert_has(said(&writes(&mut client, "a")), "Dry run");
    assert!(!operator.has("AGENTS.md") && !operator.has("a"));
}

#[test]
fn an_allowance_covers_no_request_and_a_request_offers_none() {
    let web = Web::echo();
    let operator = networked(&web.url("/"), "ask", "");
    operator.add_settings(ALLOW_LOOPBACK);
    operator.add_sample("files", "ask");
    let mut asked = Way::Elicitation.connect(&operator, &[]);
    let edit = |name: &str| json!({"name": "files_write", "arguments": {"path": name, "content": "x"}});
    let post = |body: &str| json!({"name": "net_post", "arguments": {"steps": [["http", "POST", web.url("/"), body]]}});

    let (form, _) = asked.call(&post("one"), ticking(&["approve", "allow_changes"]));
    assert_eq!(boxes(form), ["approve", "reject"]);
    assert!(asked.call(&edit("a"), ticking(&["approve", "allow_changes"])).0.is_some());
    let (form, held) = asked.call(&post("two"), json!({"action": "cancel"}));
    assert!(form.is_some());
    operator.refused(&["approve", id_of(&held), "--allow", "changes"], "not_allowable");
    assert_eq!(web.requests().len(), 1);
}

#[test]
fn an_allowance_covers_neither_a_held_call_nor_the_changes_that_it_then_makes() {
    let (operator, earlier) = with_held_write();
    let run = text(&earlier["run"]);
    let mut asked = Way::Elicitation.connect(&operator, &["--run", run]);
    let call = |arguments: Value| json!({"name": earlier["tool"], "arguments": arguments});
    let plain = json!({"steps": [["write", "/workspace/plain", "x"]]});
    asked.call(&call(plain), ticking(&["approve", "allow_changes"]));
    assert!(operator.has("plain"));

    let id = asked.client.send("tools/call", call(earlier["arguments"].clone()));
    for (shown, answer) in [("Run ", ticking(&["approve"])), ("Apply the changes", json!({"action": "cancel"}))] {
        let question =
            asked.client.wait_for(|message| message["method"] == "elicitation/create" || message["id"] == id);
        assert_has(text(&question["params"]["message"]), shown);
        asked.client.write_line(&json!({"jsonrpc": "2.0", "id": question["id"], "result": answer}).to_string());
    }
    assert!(!operator.has("far/away/target.txt"));
}

#[test]
fn an_approval_that_is_refused_or_asks_for_another_kind_allows_nothing() {
    let operator = Operator::with_probe("ask");
    let mut client = Client::in_run(&operator, "task", "agent");
    let staged = writes(&mut client, "a");
    operator.refused(&["approve", id_of(&staged), "--allow", "destination"], "not_allowable");
    assert!(!operator.has("a"));
    operator.write("a", "a person's");
    operator.refused(&["approve", id_of(&staged), "--allow", "changes"], "conflict");
    assert_has(said(&writes(&mut client, "b")), "staged, not applied");
}

#[test]
#[ignore = "needs `script` from util-linux, for a terminal"]
fn the_terminals_prompt_allows_the_rest_only_by_its_own_letter() {
    let operator = Operator::with_probe("ask");
    let typed = |line: &str, answer: &str| Output::of(&mut on_terminal(&operator, line), answer.as_bytes()).stdout;
    let mut client = Client::in_run(&operator, "task", "agent");
    for (name, answer) in [("a", "y\n"), ("b", "a\n")] {
        let staged = writes(&mut client, name);
        assert_has(&typed(&format!("approve {}", id_of(&staged)), answer), "Apply these changes? [y/N/a]");
    }
    assert_eq!(writes(&mut client, "c")["isError"], false);

    let call = |name: &str| format!("call probe_work --run typed --args '{}'", write(name)["arguments"]);
    assert_has(&typed(&call("d"), "a\n"), "[y/N/a]");
    assert!(!typed(&call("e"), "").contains("[y/N") && operator.has("d") && operator.has("e"));
}

#[tokio::test]
async fn the_library_allows_the_rest_of_one_run() {
    let operator = Operator::with_probe("ask");
    let host = open(&operator).await;
    let (run, other) = (host.new_run("agent").unwrap(), host.new_run("agent").unwrap());
    let steps = |name: &str| write(name)["arguments"].take();
    host.approve_and_allow(run.call("probe_work", steps("a")).await.unwrap().id()).await.unwrap();
    assert_eq!(run.call("probe_work", steps("b")).await.unwrap().outcome(), Outcome::Landed);
    assert_eq!(other.call("probe_work", steps("c")).await.unwrap().outcome(), Outcome::Staged);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_allowance_in_the_fleets_database_gives_no_authority() {
    let (postgres, mut first) = (Postgres::new(), Operator::bare());
    first.fleet = Some((postgres.url(), "first".into()));
    first.add_sample("files", "ask");
    let second = first.sibling("second");
    let write =
        |host, name| Client::in_run(host, "task", "agent").call("files_write", json!({"path": name, "content": ""}));
    first.ok(&["approve", id_of(&write(&first, "a")), "--allow", "changes"]);
    assert_has(&second.run(&["history"]).stdout, "allows: changes");
    assert_has(said(&write(&second, "b")), "staged, not applied");
}
