//! The budget: honest work never meets it, a loop does, and each client has its own.

use serde_json::{Value, json};

use crate::support::{Client, HttpServer, Operator, assert_has, stateless, text};

fn with_files() -> (Operator, Client) {
    let operator = Operator::with_sample("files", "auto");
    operator.write("a.txt", "step 0\n");
    operator.write("b.txt", "other\n");
    let client = Client::connect(&operator, "agent");
    (operator, client)
}

fn edit(from: usize, to: usize) -> Value {
    json!({"path": "a.txt", "old_text": format!("step {from}"), "new_text": format!("step {to}")})
}

/// How many of the calls run before one is refused as a repeat, and what the model is then told.
fn until_refused(operator: &Operator, client: &mut Client, cycle: &[(&str, Value)]) -> (usize, String) {
    let replies = cycle.iter().cycle().take(60).map(|(tool, arguments)| client.call(tool, arguments.clone()));
    let (ran, reply) = replies.enumerate().find(|(_, reply)| reply["isError"] == true).expect("no call was refused");
    assert_eq!(operator.calls(&["--outcome", "refused"])[0]["code"], "limit_repeats_per_minute");
    (ran, text(&reply["content"][0]["text"]).to_owned())
}

/// A probe on which each client has three calls a minute.
fn with_three_calls() -> Operator {
    let operator = Operator::with_probe("auto");
    operator.add_settings("[limits]\ncalls_per_minute = 3");
    operator
}

/// How many of five calls run.
fn of_five(mut call: impl FnMut(usize) -> Value) -> usize {
    (0..5).filter(|n| call(*n)["isError"] == false).count()
}

fn look() -> Value {
    json!({"name": "probe_look", "arguments": {"steps": []}})
}

#[test]
fn hundreds_of_reads_searches_and_edits_never_meet_the_budget() {
    let (operator, mut client) = with_files();
    for step in 0..100 {
        client.succeeds("files_edit", edit(step, step + 1));
        client.succeeds("files_read", json!({"path": "a.txt"}));
        client.succeeds("files_read", json!({"path": "b.txt"}));
        client.succeeds("files_search", json!({"pattern": "other", "path": "b.txt"}));
    }
    assert_eq!(operator.read("a.txt"), "step 100\n");
}

#[test]
fn reading_again_after_each_edit_by_another_program_is_no_loop() {
    let (operator, mut client) = with_files();
    for step in 0..50 {
        operator.write("a.txt", "x".repeat(step));
        client.succeeds("files_read", json!({"path": "a.txt"}));
        client.succeeds("files_read", json!({"path": "b.txt"}));
    }
}

#[test]
fn a_loop_is_told_what_it_repeated_and_other_calls_and_clients_go_on() {
    let (operator, mut client) = with_files();
    let read = json!({"path": "a.txt"});
    let (ran, told) = until_refused(&operator, &mut client, &[("files_read", read.clone())]);
    assert_eq!(ran, 21);
    for part in ["`repeats_per_minute` is 20", r#"`files_read` with {"path":"a.txt"} again and again"#, "one again in "]
    {
        assert_has(&told, part);
    }
    Client::connect(&operator, "another").succeeds("files_read", read.clone());
    assert_has(&Client::connect(&operator, "agent").fails("files_read", read), "one repeat too many");
    client.succeeds("files_read", json!({"path": "b.txt"}));
}

#[test]
fn a_cycle_of_an_edit_a_read_and_the_reverse_edit_is_a_loop() {
    let (operator, mut client) = with_files();
    let cycle = [("files_edit", edit(0, 1)), ("files_read", json!({"path": "a.txt"})), ("files_edit", edit(1, 0))];
    let (ran, told) = until_refused(&operator, &mut client, &cycle);
    assert_eq!(ran, 23);
    assert_has(&told, "in a cycle of 3 calls");
}

#[test]
fn clients_of_two_servers_share_a_budget_only_if_they_share_a_name() {
    let operator = with_three_calls();
    let ran = ["one", "two", "one", "cli"].map(|name| {
        let mut client = Client::connect(&operator, name);
        of_five(|_| client.request("tools/call", look())["result"].take())
    });
    assert_eq!(ran, [3, 3, 0, 3]);
    operator.steps("probe_look", json!([]), "ok");
}

#[test]
fn a_client_gains_nothing_by_renaming_itself() {
    let operator = with_three_calls();
    let mut client = Client::start(operator.command(&["serve"]));
    let ran = of_five(|n| {
        let mut call = stateless(look(), json!({}));
        call["_meta"]["io.modelcontextprotocol/clientInfo"]["name"] = format!("name-{n}").into();
        client.request("tools/call", call)["result"].take()
    });
    let last = &operator.calls(&[])[0];
    assert_eq!((ran, text(&last["client"]), text(&last["code"])), (3, "name-4", "limit_calls_per_minute"));
}

#[test]
fn a_holders_sessions_share_one_budget_which_no_namesake_on_stdio_can_spend() {
    let operator = with_three_calls();
    let token = operator.ok(&["token", "create", "bot", "--packs", "probe"])["token"].take();
    let mut namesake = Client::connect(&operator, "bot");
    assert_eq!(of_five(|_| namesake.request("tools/call", look())["result"].take()), 3);
    let server = HttpServer::start(&operator, &[]);
    let session = || server.client(text(&token)).initialized("2025-11-25", json!({}));
    assert_eq!(of_five(|_| session().request("tools/call", look())["result"].take()), 3);
}

#[tokio::test]
async fn a_librarys_runs_share_a_budget_only_if_they_are_one_clients() {
    let operator = with_three_calls();
    let host = toolpen::Host::options().state(&operator.state).open(&operator.dir).await.unwrap();
    let mut ran = Vec::new();
    for client in ["one", "one", "one", "one", "two"] {
        let call = host.new_run(client).unwrap().call("probe_look", json!({"steps": []})).await.unwrap();
        ran.push(call.error().is_none());
    }
    assert_eq!(ran, [true, true, true, false, true]);
}
