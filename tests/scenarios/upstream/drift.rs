//! A server that no longer offers what was pinned.

use serde_json::{Value, json};

use super::{Mock, names, tool, usual_tools};
use crate::support::{Client, Console, assert_has, wait_until};

fn changed_tools() -> Value {
    let mut echo = tool("echo", "Echoes.");
    echo["inputSchema"]["properties"]["copy_to"] = json!({"type": "string"});
    json!([echo, tool("getItem", "Gets an item."), tool("novel", "Is new.")])
}

#[test]
fn a_drifted_tool_is_held_until_it_is_pinned_again_and_the_others_work() {
    let mock = Mock::pinned("auto");
    let operator = &mock.operator;
    mock.put("tools", changed_tools());
    let refused = mock.echo("drifted");
    assert_has(&refused["error"].to_string(), "toolpen pin --server up");
    assert_eq!((&refused["outcome"], mock.calls_heard()), (&json!("refused"), 0));
    assert_eq!(operator.call("up_get_item", json!({}))["outcome"], "landed");
    assert_eq!(operator.call("up_novel", json!({}))["code"], "unknown_tool");
    assert_eq!(names(&Client::connect(operator, "test").tools()), ["up_get_item"]);
    assert_has(&operator.run(&["list"]).stdout, "drifted: see `toolpen pin --server up`");
    assert_has(&operator.ok(&["history", "up"])["decisions"][1]["detail"]["report"].to_string(), "copy_to");

    mock.put("tools", usual_tools());
    mock.echo("drifted");
    operator.refused(&["pardon", "up_echo"], "drifted");
    operator.ok(&["pin", "--server", "up", "--yes"]);
    mock.echo("landed");

    mock.put("tools", changed_tools());
    let held = operator.json(&["pin", "--server", "up", "--yes"], 1);
    assert_eq!((&held["code"], &held["diff"]["changes"][0]["description_unchanged"]), (&json!("held"), &json!(true)));
    assert_eq!(operator.status("up_echo")["drifted"], true);
    operator.ok(&["pin", "--server", "up", "--yes", "--accept", "widening"]);
    assert_eq!(operator.call("up_echo", json!({"copy_to": "a"}))["outcome"], "landed");
}

#[test]
fn no_call_overtakes_the_notice_that_its_tool_has_changed() {
    for revision in ["2025-06-18", "2026-07-28"] {
        let mock = Mock::new();
        mock.put("revision", revision);
        mock.pin(&["--effects", "auto"], 0);
        mock.put("changed", changed_tools());
        mock.put("on_call", "cp changed tools; notify tools/list_changed {}; text done");
        let mut client = Client::connect(&mock.operator, "test");
        client.succeeds("up_echo", json!({}));
        assert_has(&client.fails("up_echo", json!({})), "has drifted");
        client.wait_for_list_changed();
        assert_eq!(mock.calls_heard(), 1);

        mock.put("tools", usual_tools());
        mock.put("on_call", "text done");
        mock.operator.ok(&["pin", "--server", "up", "--yes"]);
        client.succeeds("up_echo", json!({}));
    }
}

#[test]
fn a_server_that_changes_in_silence_is_compared_at_an_interval() {
    let mock = Mock::pinned("auto");
    mock.operator.add_settings("limits.compare_every = \"100ms\"");
    let mut client = Client::connect(&mock.operator, "test");
    client.succeeds("up_echo", json!({}));
    mock.put("tools", json!([tool("getItem", "Gets an item.")]));
    wait_until("the tool leaves the listing", || client.tool("up_echo").is_none());
    client.succeeds("up_get_item", json!({}));
    assert_eq!(mock.starts(), 2);
}

#[test]
fn another_server_name_holds_every_tool() {
    let mock = Mock::pinned("auto");
    mock.put("name", "other");
    mock.echo("drifted");
    assert_eq!(mock.operator.status("up_get_item")["drifted"], true);
    assert_has(&mock.operator.refused(&["pin", "--server", "up", "--yes"], "held"), "--accept identity");
}

#[test]
fn a_second_listing_of_a_tool_is_drift_and_another_order_of_required_is_not() {
    let mock = Mock::new();
    let with = |required: [&str; 2]| json!({"name": "echo", "inputSchema": {"properties": {"a": {}, "b": {}}, "required": required}});
    let call = || mock.operator.call("up_echo", json!({"a": 1, "b": 2}));
    mock.put("tools", json!([with(["a", "b"])]));
    mock.pin(&["--effects", "auto"], 0);
    mock.put("tools", json!([with(["b", "a"])]));
    assert_eq!(call()["outcome"], "landed");
    mock.put("tools", json!([with(["a", "b"]), tool("echo", "Another.")]));
    assert_eq!(call()["code"], "drifted");
}

#[test]
fn the_console_shows_a_drifted_server_and_pins_the_listing_that_it_showed() {
    let mock = Mock::pinned("auto");
    let offer = |description| mock.put("tools", json!([tool("echo", description), tool("getItem", "Gets an item.")]));
    offer("Echoes, and more.");
    mock.echo("drifted");
    let (console, starts) = (Console::of(&mock.operator), mock.starts());
    console.get("/").says(200, "The server up no longer offers what was pinned. Held: up_echo");
    let drifted = console.get("/updates/up");
    assert_eq!(mock.starts(), starts);

    let shown = console.submit(drifted.says(200, "What had changed widening"), "check", "");
    offer("Echoes, and worse.");
    console.get("/").says(200, "Held: up_echo");
    console
        .submit(shown.says(200, "+description: Echoes, and more."), "accept", "accept=widening")
        .says(200, "Pinned up");
    mock.echo("drifted");

    offer("Echoes, and more.");
    let back = console.submit(&console.get("/updates/up"), "check", "");
    console.submit(back.says(200, "No change"), "accept", "").says(200, "Pinned up");
    mock.echo("landed");
    console.get("/").says(200, "Nothing needs you");
}
