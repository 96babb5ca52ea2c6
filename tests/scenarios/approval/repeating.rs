//! A model that makes the same call again, after it was told to wait.

use std::process::Stdio;
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::{Way, said, ticking, write};
use crate::network::networked;
use crate::runs::{RUN, approve, project};
use crate::support::{ALLOW_LOOPBACK, Client, Operator, PROBE, Web, assert_has, id_of, snapshot, text, wait_until};

fn posting(web: &Web) -> (Operator, Value) {
    let operator = networked(&web.url("/"), "ask", "");
    operator.add_settings(ALLOW_LOOPBACK);
    (operator, json!({"name": "net_post", "arguments": {"steps": [["http", "POST", web.url("/"), "hello"]]}}))
}

fn make(client: &mut Client, call: &Value) -> Value {
    client.request("tools/call", call.clone())["result"].take()
}

#[test]
fn a_call_that_was_approved_elsewhere_gives_its_result_once_and_runs_once() {
    let web = Web::echo();
    let (operator, call) = posting(&web);
    let again = || make(&mut Client::in_run(&operator, "task", "agent"), &call);
    let held = again();
    assert_has(said(&held), "the same call in this run gives its result");
    assert_eq!((id_of(&again()), operator.calls(&["--fate", "held"]).len()), (id_of(&held), 1));

    operator.ok(&["approve", id_of(&held)]);
    for (run, client) in [("task", "other"), ("other", "agent")] {
        assert_has(said(&make(&mut Client::in_run(&operator, run, client), &call)), "staged, not applied");
    }
    let result = again();
    assert_has(text(&result["structuredContent"]["result"][0]), "hello");
    assert_has(text(&result["content"][1]["text"]), "It did not run again");
    let repeat = operator.calls(&[]).remove(0);
    assert!(repeat["code"] == "repeated" && repeat["cause"] == id_of(&held) && id_of(&result) == id_of(&held));

    let new = again();
    assert!(said(&new).starts_with("staged") && id_of(&new) != id_of(&held));
    assert_eq!((web.requests().len(), operator.calls(&[]).len()), (1, 6));
}

#[test]
fn a_long_result_and_a_hashed_one_reach_the_model_whole_and_are_then_not_kept() {
    for (settings, size) in [("", 400_000), ("[ledger]\nkeep = 'hashes'", 100)] {
        let web = Web::echo();
        let (operator, mut held) = posting(&web);
        operator.pin(&operator.pack("probe", "1", PROBE), "ask");
        operator.add_settings(settings);
        let mut client = Client::connect(&operator, "agent");
        for call in [&mut held, &mut write("a")] {
            call["arguments"]["steps"].as_array_mut().unwrap().push(json!(["big", size.to_string()]));
            operator.ok(&["approve", id_of(&make(&mut client, call))]);
            assert_eq!(text(&make(&mut client, call)["structuredContent"]["result"][1]).len(), size);
        }
        assert!(snapshot(&operator.state.join("changes")).keys().all(|file| file.extension().is_none()));
    }
}

#[test]
fn a_rejection_is_told_once() {
    let web = Web::echo();
    let (operator, held) = posting(&web);
    operator.pin(&operator.pack("probe", "1", PROBE), "ask");
    let mut client = Client::connect(&operator, "agent");
    for call in [held, write("a")] {
        operator.ok(&["reject", id_of(&make(&mut client, &call))]);
        assert_has(said(&make(&mut client, &call)), "the user rejected");
        assert_has(said(&make(&mut client, &call)), "staged, not applied");
    }
    assert!(web.requests().is_empty() && !operator.has("a"));
}

#[test]
fn equal_calls_at_once_from_two_processes_wait_as_one() {
    let web = Web::echo();
    let (operator, held) = posting(&web);
    operator.pin(&operator.pack("probe", "1", PROBE), "ask");
    let mut clients = [(); 2].map(|()| Client::in_run(&operator, "task", "agent"));
    for (call, fate) in [(held, "held"), (write("a"), "pending")] {
        let sent = clients.each_mut().map(|client| [(); 4].map(|()| client.send("tools/call", call.clone())));
        for (client, ids) in clients.iter_mut().zip(sent) {
            ids.into_iter().for_each(|id| assert_eq!(client.reply(id)["result"]["isError"], true));
        }
        assert_eq!(operator.calls(&["--fate", fate]).len(), 1);
    }
}

#[test]
fn a_repeat_while_the_approved_call_runs_neither_runs_it_nor_loses_its_result() {
    let opened = Arc::new(OnceLock::<String>::new());
    let gate = opened.clone();
    let web = Web::start(move |_, stream| Web::reply(stream, "200 OK", "", gate.wait()));
    let (operator, call) = posting(&web);
    let mut client = Client::connect(&operator, "agent");
    let held = make(&mut client, &call);
    let mut approving =
        operator.command(&["approve", id_of(&held)]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the request is sent", || web.requests().len() == 1);
    assert_has(said(&make(&mut client, &call)), "Call again in a moment");
    opened.set("at last".into()).unwrap();
    assert!(approving.wait().unwrap().success());
    assert_has(said(&make(&mut client, &call)), "at last");
    assert_eq!(web.requests().len(), 1);
}

#[test]
fn a_repeat_is_asked_about_as_the_first_call_and_an_answer_in_the_client_is_its_result() {
    for way in Way::BOTH {
        let web = Web::echo();
        let (operator, call) = posting(&web);
        let mut asked = way.connect(&operator, &[]);
        let (_, held) = asked.call(&call, json!({"action": "decline"}));
        let (_, sent) = asked.call(&call, ticking(&["approve"]));
        assert!(id_of(&sent) == id_of(&held) && sent["isError"] == false);
        let (form, new) = asked.call(&call, json!({"action": "decline"}));
        assert!(form.is_some() && id_of(&new) != id_of(&held) && web.requests().len() == 1);
    }
}

#[test]
fn a_staged_call_stands_for_a_repeat_only_while_its_files_have_not_moved_on() {
    let operator = Operator::with_probe("ask");
    let mut client = Client::connect(&operator, "agent");
    let first = make(&mut client, &write("a"));
    operator.write("a", "a person's");
    let second = make(&mut client, &write("a"));
    assert_ne!(id_of(&second), id_of(&first));
}

#[test]
fn an_approved_edit_is_not_made_again_though_its_file_has_moved_on() {
    let operator = project("ask");
    let mut client = Client::connect(&operator, "agent");
    let add = json!({"path": "a.txt", "old_text": "one", "new_text": "one\nadded"});
    operator.ok(&["approve", id_of(&client.call("files_edit", add.clone())), "--allow", "changes"]);
    client.succeeds("files_edit", json!({"path": "a.txt", "old_text": "seven", "new_text": "7"}));
    assert_has(&client.call("files_edit", add).to_string(), "any later change to its files stands");
    assert_eq!(operator.read("a.txt").matches("added").count(), 1);
}

#[test]
fn a_repeat_is_told_in_its_structured_result_too_what_became_of_a_drafted_requests_files() {
    let web = Web::echo();
    let (operator, mut call) = posting(&web);
    operator.edit("toolpen.toml", |settings| settings.replace("\"ask\"", "\"draft\""));
    let steps = call["arguments"]["steps"].as_array_mut().unwrap();
    steps.extend(["a", "b"].map(|name| json!(["write", format!("/workspace/{name}"), "x"])));
    let mut client = Client::in_run(&operator, RUN, "agent");
    operator.ok(&["approve", id_of(&make(&mut client, &call))]);
    approve(&operator, &["--only", "a"], 0);
    operator.ok(&["reject", "--run", RUN]);
    assert_has(text(&make(&mut client, &call)["structuredContent"]["_notes"][0]), "only some of its file changes");
    assert_eq!(web.requests().len(), 1);
}

#[test]
fn a_null_that_means_left_out_makes_no_new_call() {
    let operator = project("ask");
    let mut client = Client::connect(&operator, "agent");
    let first = client.call("files_delete", json!({"path": "a.txt"}));
    assert_eq!(id_of(&client.call("files_delete", json!({"path": "a.txt", "recursive": null}))), id_of(&first));
}

#[test]
fn asking_again_and_again_meets_the_budget_and_the_result_still_arrives() {
    let operator = Operator::with_probe("ask");
    operator.add_settings("[limits]\nrepeats_per_minute = 2");
    let mut client = Client::connect(&operator, "agent");
    let replies = [(); 4].map(|()| make(&mut client, &write("a")));
    assert_has(said(&replies[2]), "staged, not applied");
    assert_has(said(&replies[3]), "repeats_per_minute");
    operator.ok(&["approve", id_of(&replies[0])]);
    assert_eq!(make(&mut client, &write("a"))["isError"], false);
}

#[test]
fn once_no_approval_is_needed_a_repeat_lands_but_a_held_or_sensitive_call_still_waits_as_one() {
    let web = Web::echo();
    let (operator, held) = posting(&web);
    operator.pin(&operator.pack("probe", "1", PROBE), "ask");
    let (mut client, calls) = (Client::connect(&operator, "agent"), [held, write("a"), write("AGENTS.md")]);
    let before = calls.each_ref().map(|call| make(&mut client, call));
    operator.edit("toolpen.toml", |settings| settings.replace("\"ask\"", "\"auto\""));
    let after = calls.each_ref().map(|call| make(&mut client, call));
    assert!(web.requests().is_empty() && operator.has("a"));
    assert_eq!([id_of(&after[0]), id_of(&after[2])], [id_of(&before[0]), id_of(&before[2])]);
}

#[test]
fn a_result_is_withheld_once_its_tool_is_disabled() {
    let web = Web::echo();
    let (operator, call) = posting(&web);
    let mut client = Client::connect(&operator, "agent");
    operator.ok(&["approve", id_of(&make(&mut client, &call))]);
    operator.add_settings("disabled = ['post']");
    assert!(!client.request("tools/call", call).to_string().contains("hello"));
}

#[test]
fn what_a_repeat_was_given_is_known_to_the_monitor() {
    const PLANS: &str = "The merger with Northwind closes on the third of May.";
    let web = Web::start(|_, stream| Web::reply(stream, "200 OK", "", PLANS));
    let (operator, call) = posting(&web);
    let tools = format!("[tools.act]\nclass = 'read_only'\nhttp = [{{ url = '{}', methods = ['GET'] }}]", web.url("/"));
    operator.ok(&["pin", &operator.pack("out", "1", &tools), "--yes"]);
    operator.add_settings(&format!("[packs.out]\n{ALLOW_LOOPBACK}"));
    let mut client = Client::connect(&operator, "agent");
    let held = make(&mut client, &call);
    client.succeeds("out_act", json!({"steps": []}));
    operator.ok(&["approve", id_of(&held)]);
    assert_has(said(&make(&mut client, &call)), PLANS);
    let leak = json!({"steps": [["http", "GET", web.url(&format!("/{}", PLANS.replace(' ', "%20")))]]});
    assert_has(&client.fails("out_act", leak), "It would send what `net` returned");
}

#[test]
fn pruning_drops_a_result_that_nobody_came_for() {
    let operator = Operator::with_probe("ask");
    make(&mut Client::connect(&operator, "agent"), &write("a"));
    let kept =
        || snapshot(&operator.state.join("changes")).into_keys().filter(|file| file.extension().is_some()).count();
    operator.ok(&["prune"]);
    assert_eq!(kept(), 1);
    operator.add_settings("[retention]\nage = '1ms'");
    operator.ok(&["prune"]);
    assert_eq!(kept(), 0);
}
