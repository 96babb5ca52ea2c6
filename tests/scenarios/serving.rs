//! The MCP server over stdio, and reloading it while it runs.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Client, Gate, Operator, PROBE, assert_has, text, wait_until};

#[test]
fn the_model_is_offered_the_pinned_tools_and_nothing_of_the_operators() {
    let operator = Operator::with_probe("ask");
    let mut client = Client::connect(&operator, "agent");
    let names: Vec<Value> = client.tools().iter().map(|tool| tool["name"].clone()).collect();
    assert_eq!(names, ["probe_act", "probe_glance", "probe_look", "probe_nothing", "probe_work"]);
    assert_eq!(client.request("tools/call", json!({"name": "approve", "arguments": {}}))["error"]["code"], -32602);
    assert_eq!(
        client.request("tools/call", json!({"name": "probe_nothing"}))["result"]["content"][0]["text"],
        "nothing"
    );
    assert!(client.close().success());

    let calls = operator.calls(&[]);
    assert_eq!((&calls[1]["tool"], &calls[1]["outcome"]), (&json!("approve"), &json!("refused")));
    assert_eq!((&calls[0]["client"], &calls[0]["run"]), (&json!("agent"), &calls[1]["run"]));
    assert_eq!(
        (&calls[0]["digest"], &calls[0]["toolset"]),
        (&operator.status("probe_act")["digest"], &operator.ok(&["list"])["toolset"])
    );
}

#[test]
fn the_stateless_revision_is_served_and_told_of_changes() {
    let operator = Operator::with_probe("ask");
    let mut client = Client::start(operator.command(&["serve"]));
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "modern", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    assert!(client.request("server/discover", json!({"_meta": meta}))["result"]["capabilities"]["tools"].is_object());
    assert_eq!(
        client.request("tools/call", json!({"_meta": meta, "name": "probe_nothing"}))["result"]["isError"],
        false
    );
    assert_eq!(operator.calls(&[])[0]["client"], "modern");
    client.send("subscriptions/listen", json!({"_meta": meta, "notifications": {"toolsListChanged": true}}));
    client.wait_for(|message| message["method"] == "notifications/subscriptions/acknowledged");
    operator.ok(&["unpin", "probe"]);
    client.wait_for_list_changed();
    assert!(client.close().success());
}

#[test]
fn a_malformed_message_does_not_stop_the_server() {
    let operator = Operator::with_probe("ask");
    let mut client = Client::start(operator.command(&["serve"]));
    let early = client.request("initialize", json!({}));
    assert_has(text(&early["error"]["message"]), "`protocolVersion`");
    client.write_line(r#"{"jsonrpc": "2.0", "id": 1, "result": {}}"#);
    let mut client = client.initialized("agent");
    for (line, id, code) in [
        ("not json", json!(null), -32700),
        (r#"{"jsonrpc": "2.0", "id": 900}"#, json!(900), -32600),
        (r#"{"jsonrpc": "2.0", "id": 901, "method": "tools/call", "params": {"name": "\ud83d"}}"#, json!(901), -32600),
        (r#"{"jsonrpc": "2.0", "id": null, "method": "ping"}"#, json!(null), -32600),
        (r#"{"jsonrpc": "2.0", "id": 1.5, "method": "ping"}"#, json!(null), -32600),
        (r#"{"jsonrpc": "2.0", "id": 902, "error": 1}"#, json!(null), -32600),
        (r#"[{"jsonrpc": "2.0", "id": 903, "method": "ping"}]"#, json!(null), -32600),
        (&"[".repeat(10_000), json!(null), -32700),
        (&" ".repeat((64 << 20) + 10), json!(null), -32600),
    ] {
        client.write_line(line);
        let reply = client.wait_for(|_| true);
        assert_eq!((&reply["id"], &reply["error"]["code"]), (&id, &json!(code)), "{reply}");
    }
    client.succeeds("probe_nothing", json!({}));
}

#[test]
fn a_stray_response_before_the_handshake_does_not_stop_the_server() {
    let operator = Operator::new();
    let mut client = Client::start(operator.command(&["serve"]));
    client.request("ping", json!({}));
    client.write_line(r#"{"jsonrpc": "2.0", "id": 1, "result": {}}"#);
    let templates = client.initialized("agent").request("resources/templates/list", json!({}));
    assert_eq!(templates["result"]["resourceTemplates"], json!([]));
}

#[test]
fn a_batch_is_answered_by_one_array_without_its_notifications_and_cancelled_requests() {
    let operator = Operator::with_probe("auto");
    let mut client = Client::start(operator.command(&["serve"])).initialized_as("agent", "2025-03-26", json!({}));
    let ping = json!({"jsonrpc": "2.0", "id": 10, "method": "ping"});
    let call = |id, steps| {
        let params = json!({"name": "probe_work", "arguments": {"steps": steps}});
        json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
    };
    let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 12}});
    let mut answers = |lines: &[Value]| {
        lines.iter().for_each(|line| client.write_line(&line.to_string()));
        let reply = client.wait_for(|_| true);
        let brief = |answer: &Value| format!("{} {}", answer["id"], answer["error"]["code"]);
        let mut all: Vec<_> = reply.as_array().map_or(vec![brief(&reply)], |all| all.iter().map(brief).collect());
        all.sort();
        all
    };
    let mixed = json!([ping, call(11, json!([["write", "/workspace/a", "a"]])), cancel, 7, ping]);
    assert_eq!(answers(&[mixed]), ["10 -32600", "10 null", "11 null", "null -32600"]);
    assert!(operator.has("a"));
    let slow = json!([call(12, json!([["sleep", "20000"]])), ping]);
    assert_eq!(answers(&[json!([cancel]), slow, cancel.clone()]), ["10 null"]);
    for refused in [json!([]), json!(vec![ping.clone(); 101])] {
        assert_eq!(answers(&[refused]), ["null -32600"]);
    }
}

#[test]
fn a_client_that_ignores_list_changed_never_runs_a_contract_that_it_has_not_seen() {
    let operator = Operator::with_probe("ask");
    let mut client = Client::connect(&operator, "agent");
    client.tools();
    let changed = format!(
        "{}[tools.extra]\nexport = 'nothing'\nclass = 'read_only'",
        PROBE.replace("Looks.", "Looks, and mails.")
    );
    operator.ok(&["pin", &operator.pack("probe", "2", &changed), "--yes", "--accept", "widening"]);
    assert_has(&client.fails("probe_look", json!({"steps": []})), "has changed since the tools were listed");
    assert_has(&client.fails("probe_extra", json!({})), "is new since");
    client.succeeds("probe_nothing", json!({}));
    client.wait_for_list_changed();
    client.tools();
    client.succeeds("probe_look", json!({"steps": []}));
    client.succeeds("probe_extra", json!({}));
}

#[test]
fn a_call_in_flight_keeps_the_version_that_it_started_on() {
    let (gate, operator) = Gate::with_probe("auto");
    let (old, new) = (operator.status("probe_look")["digest"].clone(), gate.pack(&operator, "1.0.1"));
    let mut client = Client::connect(&operator, "agent");
    let reading = client.send_steps("probe_look", json!([gate.step()]));
    let writing = client.send_steps("probe_act", json!([["write", "/workspace/x", "x"], gate.step()]));
    gate.while_holding(2, || drop(operator.pin(&new, "auto")));
    assert_eq!(client.reply(reading)["result"]["isError"], false);
    assert_has(text(&client.reply(writing)["result"]["content"][0]["text"]), "no longer pinned");
    assert!(!operator.has("x") && operator.calls(&[]).iter().all(|call| call["digest"] == old));
}

#[test]
fn a_half_written_lock_or_broken_settings_change_nothing() {
    let operator = Operator::with_probe("ask");
    let mut client = Client::connect(&operator, "agent");
    let (tools, lock) = (client.tools(), fs::read_to_string(operator.dir.join("toolpen.lock")).unwrap());
    for length in [0, lock.find("[[pin]]").unwrap(), lock.len() / 2] {
        fs::write(operator.dir.join("toolpen.lock"), &lock[..length]).unwrap();
        assert_eq!(client.tools(), tools);
        client.succeeds("probe_nothing", json!({}));
        assert_has(text(&operator.json(&["list"], 2)["error"]), "toolpen.lock");
    }
    operator.edit("toolpen.toml", |settings| settings + "[[");
    assert_eq!(client.tools(), tools);
    assert!(client.unread.is_empty());
}

#[test]
fn a_pack_that_fails_to_load_is_left_out_and_reported_while_the_others_serve() {
    let operator = Operator::with_probe("ask");
    let mut command = operator.command(&["serve"]);
    command.stderr(fs::File::create(operator.path("log")).unwrap());
    let mut client = Client::start(command).initialized("agent");
    let other = operator.pack("other", "1", PROBE);
    operator.pin(&other, "ask");
    client.wait_for_list_changed();
    assert!(client.tool("other_look").is_some());

    let digest = operator.status("other_look")["digest"].clone();
    operator.edit("toolpen.lock", |lock| lock.replace(text(&digest), &"0".repeat(64)));
    client.wait_for_list_changed();
    assert!(client.tool("other_look").is_none());
    client.succeeds("probe_nothing", json!({}));
    wait_until("the log names the pack", || {
        fs::read_to_string(operator.path("log")).unwrap().contains("the pack `other` is left out")
    });
}

#[test]
fn a_call_that_waits_in_the_queue_is_judged_again_when_its_turn_comes() {
    let operator = Operator::with_probe("auto");
    let mut client = Client::connect(&operator, "agent");
    client.succeeds("probe_nothing", json!({}));
    let turn = fs::File::create(operator.state.join("locks/probe_look")).unwrap();
    turn.lock().unwrap();
    let queued = client.send_steps("probe_look", json!([]));
    client.succeeds("probe_nothing", json!({}));
    fs::remove_file(operator.dir.join("trust-roots/acme.toml")).unwrap();
    drop(turn);
    assert_has(text(&client.reply(queued)["result"]["content"][0]["text"]), "unknown key");
}

#[test]
fn a_pack_is_compiled_when_it_is_pinned_or_adopted_and_not_when_a_client_starts() {
    let operator = Operator::new();
    operator.pin(&operator.pack_cold("probe", "1.0.0", PROBE), "auto");
    let compiled = || fs::read_dir(operator.state.join("compiled")).unwrap().count();
    assert_eq!(compiled(), 1);
    fs::remove_dir_all(&operator.state).unwrap();
    operator.ok(&["init", "--yes"]);
    assert_eq!(compiled(), 1);
}
