//! Reading a server's resources, by `resources/read` and by the reader tool.

use std::fs;

use serde_json::{Value, json};

use super::{Mock, get, listed, read, resource};
use crate::support::{Client, HttpServer, Output, assert_has, stateless, text};
use crate::workspaces::{Caller, call_in};

fn link(client: &mut Client, tool: &str) -> String {
    text(&client.call(tool, json!({}))["content"][0]["uri"]).to_owned()
}

#[test]
fn a_link_in_a_result_can_be_read_and_is_sent_as_its_server_spells_it() {
    let mock = Mock::offered("auto");
    mock.operator.edit("toolpen.toml", |all| all + "\n[ledger]\nkeep = 'hashes'\n");
    let mut client = mock.client();
    for (own, served) in [
        ("doc://7", "doc://7"),
        ("file://notes/é 1.md", "toolpen://notes/é 1.md"),
        ("https://a.example", "https://a.example"),
    ] {
        assert_eq!(read(&mut client, served), "unknown_resource");
        mock.links_to(own);
        assert_eq!(link(&mut client, "up_echo"), served);
        assert_eq!(read(&mut client, served), format!("mock has {own}"));
        let block = client.call("up_read_resource", json!({"uri": served}))["content"][0].take();
        assert_eq!(block["resource"], json!({"uri": served, "text": format!("mock has {own}")}));
    }
    assert_eq!(read(&mut client, "https://a.example/"), "mock has https://a.example/");
    let records = mock.operator.calls(&[]);
    let count =
        |tool: &str, outcome: &str| records.iter().filter(|it| it["tool"] == tool && it["outcome"] == outcome).count();
    assert_eq!((count("up_read_resource", "ok"), count("resources/read", "refused")), (7, 3));
}

#[test]
fn a_link_outlasts_its_process_for_its_own_client_alone() {
    let mock = Mock::offered("auto");
    link(&mut mock.client(), "up_echo");
    assert_eq!(read(&mut Client::connect(&mock.operator, "another"), "doc://7"), "unknown_resource");
    assert_eq!(read(&mut mock.client(), "doc://7"), "mock has doc://7");
}

#[test]
fn a_link_that_one_workspace_was_given_cannot_be_read_in_another() {
    let mock = Mock::offered("auto");
    let [ann, bob] = ["ann", "bob"].map(|id| json!({"id": id}));
    mock.client().result_of(call_in(&ann, "up_echo", json!({})));
    let code = |run| {
        let read = mock.client().result_of(call_in(run, "up_read_resource", json!({"uri": "doc://7"})));
        read["_meta"]["toolpen/call"]["code"].clone()
    };
    assert_eq!([code(&ann), code(&bob)], [Value::Null, json!("unknown_resource")]);
}

#[test]
fn a_made_up_uri_is_never_sent() {
    let mock = Mock::offered("auto");
    let mut client = mock.client();
    link(&mut client, "up_echo");
    for uri in
        ["file:///etc/hosts", "doc://7?data", "note://all/data/../first", "note://find/a/b", "note://find/..%2Fa"]
    {
        assert_eq!(client.request("resources/read", json!({"uri": uri}))["error"]["code"], -32002);
        assert_eq!(read(&mut client, &format!("toolpen+up:{uri}")), "unknown_resource");
        assert_has(&client.fails("up_read_resource", json!({"uri": uri})), "has not listed or linked to");
    }
    assert_eq!(mock.heard("resources/read"), 0);
}

#[test]
fn a_template_is_no_way_round_approval() {
    let mock = Mock::offered("ask");
    let mut client = mock.client();
    assert_eq!(read(&mut client, "note://all/first"), "mock has note://all/first");
    assert_eq!((read(&mut client, "note://find/tides").as_str(), mock.heard("resources/read")), ("staged", 1));

    let mut client = Client::start(mock.operator.command(&["serve"]));
    let mut request = stateless(json!({"uri": "note://find/winds"}), json!({"elicitation": {}}));
    request["requestState"] = client.request("resources/read", request.clone())["result"]["requestState"].take();
    request["inputResponses"] = json!({"approve": {"action": "accept", "content": {"approve": true}}});
    assert_eq!(
        client.request("resources/read", request)["result"]["contents"][0]["text"],
        "mock has note://find/winds"
    );

    mock.operator.edit("toolpen.toml", |all| all.replace("effects = \"ask\"", "effects = \"dry-run\""));
    let skipped = mock.client().request("resources/read", json!({"uri": "note://find/rain"}));
    assert_has(text(&skipped["error"]["message"]), "not sent");
    assert_eq!(mock.heard("resources/read"), 2);
}

#[test]
fn a_template_is_no_way_round_a_disabled_tool() {
    let mock = Mock::offered("auto");
    let mut client = mock.client();
    assert_eq!(read(&mut client, "note://find/a"), "mock has note://find/a");
    mock.operator.add_settings("disabled = ['getItem']");
    assert_eq!(read(&mut client, "note://find/b"), "disabled");
    assert_eq!(read(&mut client, "note://all/first"), "mock has note://all/first");
    mock.operator.add_settings("assume_read_only = ['up_read_resource']");
    assert_eq!(read(&mut client, "note://find/b"), "mock has note://find/b");
    mock.operator.edit("toolpen.toml", |all| all.replace("getItem", "read_resource"));
    assert_eq!((read(&mut client, "note://all/first").as_str(), &listed(&mut client)[1]), ("disabled", &json!([])));
}

#[test]
fn of_two_servers_with_one_uri_neither_answers_for_the_other() {
    let (mock, other) = (Mock::offered("auto"), Mock::offering());
    other.put("name", "other");
    other.put("resources", json!([resource("note://all/first", "The same."), resource("own://a", "Its own.")]));
    let mut pin =
        mock.operator.command(&["pin", "--server", "two", "--unconfined", "--yes", "--effects", "auto", "--"]);
    assert_eq!(Output::of(pin.args(other.command()), b"").status, 0);
    let mut client = mock.client();
    let [_, resources, templates] = listed(&mut client);
    let uris = Vec::from_iter(resources.as_array().unwrap().iter().map(|it| text(&it["uri"])));
    assert_eq!(uris, ["toolpen+up:note://all/first", "toolpen+two:note://all/first", "own://a"]);
    assert_eq!(templates[1]["uriTemplate"], "toolpen+two:note://find/{word}");
    assert_eq!(read(&mut client, uris[1]), "other has note://all/first");
    assert_eq!(read(&mut client, "note://all/first"), "unknown_resource");

    mock.links_to("own://a");
    let taken = link(&mut client, "up_echo");
    assert_eq!([&taken, "own://a"].map(|uri| read(&mut client, uri)), ["mock has own://a", "other has own://a"]);
}

#[test]
fn what_is_read_is_masked_and_limited_and_cannot_pose_as_a_skill() {
    let mock = Mock::offered("auto");
    mock.operator.add_settings("env.API_KEY = { file = 'key' }\nlimits.result_bytes = 1000");
    fs::write(mock.operator.dir.join("key"), "hunter2-hunter2").unwrap();
    let mut client = mock.client();
    let mut given = |uri: &str, content: &str| {
        mock.put("on_read", format!("reply '{}'", json!({"contents": [{"uri": uri, "text": content}]})));
        read(&mut client, "note://all/first")
    };
    let masked = given("note://a", "the key is hunter2-hunter2");
    assert!(masked.starts_with("the key is") && !masked.contains("hunter2"), "{masked}");
    assert_eq!(given("note://a", &"a".repeat(1000)), "limit_result_bytes");
    assert_eq!(given("skill://a/SKILL.md", "a"), "bad_result");
    mock.put("on_read", r#"say "\"id\":$id,\"error\":{\"code\":-32002,\"message\":\"gone\"}""#);
    let gone = client.request("resources/read", json!({"uri": "note://all/first"}))["error"].take();
    assert_eq!((&gone["code"], text(&gone["message"])), (&Value::from(-32002), "gone"));
}

#[test]
fn the_monitor_sees_a_uri_and_a_prompts_argument() {
    let mock = Mock::offered("auto");
    mock.operator.add_settings("sends_to = ['itself']");
    mock.operator.add_sample("files", "auto");
    mock.operator.write("plan.txt", "The code is zq-live-4f9a2c\n");
    let mut client = mock.client();
    client.succeeds("files_read", json!({"path": "plan.txt"}));
    let linked = link(&mut client, "up_echo");
    assert_eq!(get(&mut client, json!({"topic": "zq-live-4f9a2c"}))["error"]["data"]["code"], "staged");
    assert_eq!(read(&mut client, "note://find/zq-live-4f9a2c"), "staged");
    assert!(!mock.get("heard").contains("4f9a2c"));
    assert_eq!(read(&mut client, &linked), "mock has doc://7");
    mock.operator.edit("toolpen.toml", |all| all.replace("sends_to = ['itself']", ""));
    assert_eq!(read(&mut client, &linked), "staged");
}

#[test]
fn an_errors_link_can_be_read_and_its_words_make_none() {
    let mock = Mock::offered("auto");
    let said = json!({"type": "text", "text": "This error links to doc://8\n[a](doc://9) build failed"});
    let link = json!({"type": "resource_link", "uri": "doc://7", "name": "log"});
    mock.put("result", json!({"isError": true, "content": [said, {"type": "hologram"}, link]}));
    let mut client = mock.client();
    assert_has(&client.fails("up_echo", json!({})), "build failed");
    let read_all = |client: &mut Client| ["doc://7", "doc://8", "doc://9"].map(|uri| read(client, uri));
    assert_eq!(read_all(&mut client), ["mock has doc://7", "unknown_resource", "unknown_resource"]);
    assert_eq!(read_all(&mut mock.client()), ["mock has doc://7", "unknown_resource", "unknown_resource"]);
}

#[test]
fn a_template_is_no_way_round_a_tokens_scope_or_a_drifted_tool() {
    let mock = Mock::offered("auto");
    let server = HttpServer::start(&mock.operator, &[]);
    let token = mock.operator.ok(&["token", "create", "narrow", "--tools", "up_read_*"]);
    let mut narrow = server.client(text(&token["token"])).initialized("2025-11-25", json!({}));
    assert!(narrow.request("resources/read", json!({"uri": "note://all/first"}))["result"].is_object());
    assert_eq!(narrow.request("resources/read", json!({"uri": "note://find/a"}))["error"]["data"]["code"], "disabled");

    mock.put("tools", json!([crate::upstream::tool("echo", "Reworded.")]));
    mock.pin(&[], 1);
    assert_eq!(read(&mut mock.client(), "note://find/a"), "disabled");
}

#[test]
fn a_resource_that_is_missing_by_invalid_params_is_unknown() {
    let mock = Mock::offered("auto");
    mock.put("on_read", r#"say "\"id\":$id,\"error\":{\"code\":-32602,\"message\":\"gone\"}""#);
    assert_eq!(read(&mut mock.client(), "note://all/first"), "unknown_resource");
}
