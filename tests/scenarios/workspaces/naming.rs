//! Runs that a client names in its requests: whose they are, and what each keeps to itself.

use serde_json::{Value, json};

use super::{Caller, READ, WRITE, add_users, answer, call_in, of, steps_in, token, two_users};
use crate::support::{ALLOW_LOOPBACK, Client, HttpServer, Operator, PROBE, Web, id_of, stateless, text};

fn list_in(run: &Value) -> Value {
    json!({"_meta": {"toolpen/run": run}})
}

#[test]
fn each_run_has_its_own_state_and_finds_it_again_in_another_process() {
    let operator = two_users("auto");
    operator.steps("probe_act", json!([["write", "/state/shared", ""]]), "landed");
    Client::connect(&operator, "chat").step(&of("ann"), &["write", "/state/memory", ""]);
    let mut client = Client::connect(&operator, "chat");
    assert_eq!(["ann", "bob"].map(|user| client.step(&of(user), &["list", "/state"])), ["memory", ""]);
}

#[test]
fn a_runs_state_goes_only_with_its_last_record() {
    let operator = two_users("auto");
    let mut client = Client::connect(&operator, "chat");
    client.step(&of("ann"), &["write", "/state/memory", ""]);
    operator.ok(&["prune", "--records", "0s"]);
    assert_eq!(client.step(&of("ann"), &["list", "/state"]), "memory");
    operator.call("probe_nothing", json!({}));
    operator.ok(&["prune", "--older-than", "0s", "--records", "0s"]);
    assert_eq!(operator.state.join("runs").read_dir().unwrap().count(), 0);
}

#[test]
fn each_run_has_its_own_draft_on_one_folder() {
    let operator = two_users("draft");
    let (mut client, [one, two]) =
        (Client::connect(&operator, "chat"), ["1", "2"].map(|id| json!({"id": id, "within": "ann"})));
    client.step(&one, WRITE);
    assert_eq!([client.step(&one, READ), client.step(&two, READ), operator.read("ann/notes")], ["new", "ann", "ann"]);
    let shown = operator.ok(&["show", "--run", "1"]);
    operator.ok(&["approve", "--run", "1", "--digest", text(&shown["digest"])]);
    assert_eq!(client.step(&two, READ), "new");
}

#[test]
fn a_runs_subfolder_is_fixed_by_its_first_call_for_every_process() {
    let operator = two_users("auto");
    let mut first = Client::connect(&operator, "chat");
    first.request("tools/list", list_in(&json!({"id": "ann"})));
    first.step(&of("ann"), READ);
    first.step(&json!({"id": "whole"}), READ);
    for mut client in [first, Client::connect(&operator, "chat")] {
        assert_eq!(client.record(&json!({"id": "ann", "within": "bob"}), READ)["code"], "run_taken");
        assert_eq!(client.record(&json!({"id": "whole", "within": "bob"}), READ)["code"], "run_taken");
        assert_eq!(client.step(&json!({"id": "ann"}), READ), "ann");
    }
}

#[test]
fn a_run_that_has_left_memory_goes_on_as_it_was() {
    let operator = two_users("draft");
    operator.add_settings("[limits]\nruns = 1");
    let mut client = Client::connect(&operator, "chat");
    client.step(&of("ann"), WRITE);
    client.step(&of("bob"), READ);
    assert_eq!(client.step(&json!({"id": "ann"}), READ), "new");
}

#[test]
fn no_client_joins_anothers_run_and_its_try_is_on_its_own_record() {
    let operator = two_users("draft");
    let tokens = ["chat", "other"].map(|client| token(&operator, client, &[]));
    let server = HttpServer::start(&operator, &[]);
    let [mut owner, mut other] = tokens.map(|token| server.client(&token).initialized("2025-11-25", json!({})));
    owner.step(&of("ann"), WRITE);
    owner.request("tools/list", list_in(&json!({"id": "listed"})));
    let unnamed = owner.result_of(json!({"name": "probe_nothing"}))["_meta"]["toolpen/call"]["run"].take();
    operator.ok(&["call", "probe_nothing", "--run", "nightly"]);
    for run in [of("ann"), json!({"id": "listed"}), json!({"id": unnamed}), json!({"id": "nightly"})] {
        let refused = other.record(&run, READ);
        assert!(refused["code"] == "run_taken" && refused["run"] != run["id"], "{refused}");
        assert_eq!(other.request("tools/list", list_in(&run))["error"]["data"]["code"], "run_taken");
    }
    // On stdio a client can call itself anything.
    assert_eq!(Client::connect(&operator, "chat").record(&of("ann"), READ)["code"], "run_taken");
    operator.refused(&["call", "probe_nothing", "--run", "ann"], "run_taken");
    assert_eq!(operator.ok(&["show", "--run", "ann"])["calls"], 1);
}

#[test]
fn a_server_whose_run_another_client_takes_refuses_its_calls_on_record() {
    let operator = two_users("auto");
    let mut late = Client::in_run(&operator, "bob", "other");
    Client::connect(&operator, "chat").step(&of("bob"), READ);
    let refused = late.call("probe_act", json!({"steps": [WRITE]}));
    let record = operator.ok(&["show", id_of(&refused)]);
    assert!(record["code"] == "run_taken" && record["run"] != "bob", "{record}");
}

#[test]
fn a_subfolder_that_only_a_listing_names_holds_for_the_runs_calls() {
    let operator = two_users("auto");
    let mut client = Client::connect(&operator, "chat");
    client.request("tools/list", list_in(&of("ann")));
    assert_eq!(client.step(&json!({"id": "ann"}), READ), "ann");
}

#[test]
fn a_named_run_has_no_more_tools_than_its_token() {
    let operator = two_users("auto");
    let token = token(&operator, "reader", &["--tools", "probe_look"]);
    let server = HttpServer::start(&operator, &[]);
    let mut client = server.client(&token).initialized("2025-11-25", json!({}));
    let reply = client.request("tools/call", steps_in(&of("ann"), "probe_act", json!([WRITE])));
    assert_eq!(reply["error"]["data"]["code"], "unknown_tool");
}

#[test]
fn a_malformed_run_is_refused_and_never_gets_the_whole_mount() {
    let operator = two_users("auto");
    let mut client = Client::connect(&operator, "chat");
    for run in [
        json!({"id": "a", "witin": "ann"}),
        json!({"id": "a", "within": ""}),
        json!({"id": "a", "within": "../project"}),
        json!({"id": "a", "within": ["ann"]}),
        json!({"within": "ann"}),
        json!({"id": "$(a)"}),
        json!({"id": "token-0"}),
        json!("ann"),
        Value::Null,
    ] {
        assert_eq!(client.record(&run, &["list", "/workspace"])["code"], "bad_run", "{run}");
    }
    assert_eq!(operator.calls(&["--outcome", "refused"]).len(), 9);
}

#[test]
fn a_run_is_held_to_its_own_listing_in_any_process_or_else_to_its_connections() {
    let operator = two_users("auto");
    Client::connect(&operator, "chat").request("tools/list", list_in(&of("ann")));
    let mut listed = Client::connect(&operator, "chat");
    listed.tools();
    let changed = operator.pack("probe", "1.0.1", &PROBE.replace("Acts.", "Acts twice."));
    operator.ok(&["pin", &changed, "--accept", "widening", "--yes"]);
    assert_eq!(listed.record(&of("bob"), READ)["code"], "stale_listing");
    let mut client = Client::connect(&operator, "chat");
    assert_eq!(client.record(&of("ann"), READ)["code"], "stale_listing");
    client.request("tools/list", list_in(&of("ann")));
    assert_eq!(client.step(&of("ann"), READ), "ann");
}

#[test]
fn a_question_names_its_run_and_is_answered_only_there() {
    let operator = two_users("ask");
    let mut client = Client::start(operator.command(&["serve"]));
    let request = |user| {
        let mut call = stateless(steps_in(&of(user), "probe_act", json!([WRITE])), json!({"elicitation": {}}));
        call["_meta"]["toolpen/run"] = of(user);
        call
    };
    let asked = client.result_of(request("ann"));
    let about = &asked["inputRequests"]["approve"]["params"]["_meta"]["toolpen/call"];
    assert!(about["run"] == "ann" && text(&about["diff"]).contains("+new"), "{asked}");
    for (user, notes) in [("bob", "ann"), ("ann", "new")] {
        let mut again = request(user);
        again["requestState"] = asked["requestState"].clone();
        again["inputResponses"] = json!({"approve": {"action": "accept", "content": {"approve": true}}});
        client.request("tools/call", again);
        assert_eq!(operator.read("ann/notes"), notes);
    }
}

/// The probe, and a pack `mail` that may post to a web server.
fn with_mail(effects: &str) -> (Operator, Web) {
    let (operator, web) = (Operator::with_probe("auto"), Web::echo());
    let rule = format!("http = [{{ url = {:?}, methods = ['POST'] }}]", web.url("/"));
    let mail =
        operator.pack("mail", "1.0.0", &format!("[tools.act]\nclass = 'mutating'\nwrite = ['workspace']\n{rule}"));
    operator.pin(&mail, effects);
    operator.add_settings(ALLOW_LOOPBACK);
    add_users(&operator);
    (operator, web)
}

#[test]
fn a_held_call_and_a_replay_run_in_the_first_calls_workspace() {
    let (operator, _web) = with_mail("ask");
    let mut client = Client::connect(&operator, "chat");
    let held = client.result_of(steps_in(&of("ann"), "mail_act", json!([READ, WRITE])));
    assert_eq!(operator.ok(&["approve", id_of(&held)])["result"][0], "ann");
    assert_eq!((operator.read("ann/notes"), operator.has("notes")), ("new".into(), false));

    let read = client.record(&of("bob"), READ);
    let replay = operator.ok(&["replay", text(&read["id"])]);
    assert_eq!((&replay["same_result"], &replay["changed_files"]), (&json!(true), &json!([])));
    assert_eq!(operator.ok(&["replay", text(&replay["replayed"]["id"])])["same_result"], true);
}

#[test]
fn the_monitor_holds_a_run_for_what_it_has_read_and_not_for_what_another_has() {
    let (operator, web) = with_mail("auto");
    let words = "the merger with the northern bank closes on the ninth of June at dawn, says the board";
    operator.write("ann/notes", words);
    let mut client = Client::connect(&operator, "chat");
    client.step(&of("ann"), READ);
    let mut send = |user| {
        client.result_of(call_in(&of(user), "mail_act", json!({"steps": [["http", "POST", web.url("/"), words]]})))
    };
    answer(&send("bob"));
    assert_eq!(send("ann")["_meta"]["toolpen/call"]["code"], "staged");
}
