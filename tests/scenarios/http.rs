//! Serving over Streamable HTTP: revisions, tokens, and what a client may not do.

use std::fs;
use std::io::Read;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{
    Client, HttpClient, HttpServer, Operator, PROBE, assert_has, snapshot, stateless, text, wait_until,
};

const PING: &str = r#"{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25",
    "capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}}}"#;

fn token(operator: &Operator, words: &[&str]) -> String {
    text(&operator.ok(&[&["token", "create"], words].concat())["token"]).to_owned()
}

fn session(server: &HttpServer, token: &str) -> HttpClient {
    server.client(token).initialized("2025-11-25", json!({}))
}

fn post(headers: &str, body: &str) -> String {
    let kinds = "content-type: application/json\r\naccept: application/json, text/event-stream";
    format!(
        "POST /mcp HTTP/1.1\r\n{headers}\r\n{kinds}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

fn names(page: &Value, what: &str) -> Vec<String> {
    page["result"][what].as_array().unwrap().iter().map(|item| text(&item["name"]).to_owned()).collect()
}

/// Starts a call that runs until the file that it returns is dropped.
fn gated_call(operator: &Operator) -> (fs::File, Value) {
    let turn = fs::File::create(operator.state.join("locks/probe_work")).unwrap();
    turn.lock().unwrap();
    (turn, json!({"name": "probe_work", "arguments": {"steps": [["write", "/workspace/a", "a"]]}}))
}

#[test]
fn every_revision_is_served_over_http_and_stdio_under_the_tokens_name() {
    let operator = Operator::with_probe("auto");
    let (server, token) = (HttpServer::start(&operator, &[]), token(&operator, &["builder"]));
    let call = json!({"name": "probe_look", "arguments": {"steps": [["big", "2"]]}});
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let mut client = server.client(&token).initialized(revision, json!({}));
        assert_eq!(names(&client.request("tools/list", json!({})), "tools").len(), 5);
        assert_eq!(client.request("tools/call", call.clone())["result"]["content"][0]["text"], r#"{"result":["é"]}"#);

        let mut client = Client::start(operator.command(&["serve"])).initialized_as("pipe", revision, json!({}));
        assert_eq!(client.tools().len(), 5);
    }
    let reply = server.client(&token).request("tools/call", stateless(call, json!({})));
    assert_eq!(reply["result"]["structuredContent"], json!({"result": ["é"]}));

    let calls = operator.calls(&[]);
    assert!(calls.len() == 5 && calls.iter().all(|call| call["client"] == "builder"));
    assert_ne!(calls[1]["run"], calls[2]["run"]);
}

#[test]
fn a_token_is_stored_hashed_and_works_until_it_is_withdrawn_or_expires() {
    let operator = Operator::with_probe("auto");
    let (first, second) = (token(&operator, &["first"]), token(&operator, &["second"]));
    let expired = token(&operator, &["late", "--expires", "0s"]);
    let stored =
        format!("{:?}{:?}{}", snapshot(&operator.state), snapshot(&operator.dir), operator.ok(&["token", "list"]));
    assert!(!stored.contains(&first[8..]));

    let server = HttpServer::start(&operator, &[]);
    for wrong in ["", &first[..first.len() - 1], &expired] {
        assert_eq!(server.client(wrong).send("tools/list", stateless(json!({}), json!({}))).status, 401);
    }
    let challenge = server.raw(&post("host: localhost", PING));
    assert!(challenge.contains("www-authenticate: Bearer realm=") && !challenge.contains("\"id\""), "{challenge}");

    let (mut one, mut other) = (session(&server, &first), server.client(&second));
    other.session = one.session.clone();
    assert_eq!(other.send("tools/list", json!({})).status, 404);

    let (notices, sleep) = (one.listen(), json!({"name": "probe_work", "arguments": {"steps": [["sleep", "100000"]]}}));
    operator.add_settings("limits.timeout = '200s'");
    let _running = one.send("tools/call", sleep);
    operator.wait_until_running(1);
    operator.ok(&["token", "revoke", "first"]);
    assert_eq!(one.send("tools/list", json!({})).status, 401);
    notices.for_each(drop);
    wait_until("its call is cancelled", || operator.calls(&[])[0]["code"] == "cancelled");
    let mut last = session(&server, &second);
    assert_eq!(last.send("tools/list", json!({})).status, 200);
    let folder = operator.fleet.as_ref().map_or(operator.state.clone(), |_| operator.dir.join("trust-roots/clients"));
    fs::remove_file(folder.join("tokens.toml")).unwrap();
    assert_eq!(last.send("tools/list", json!({})).status, 401);
}

#[test]
fn a_batch_is_answered_on_one_stream_in_the_revision_that_has_batches() {
    let operator = Operator::with_probe("auto");
    let server = HttpServer::start(&operator, &[]);
    let mut client = server.client(&token(&operator, &["agent"])).initialized("2025-03-26", json!({}));
    let call = |id| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": "probe_nothing"}});
    let notice = json!({"jsonrpc": "2.0", "method": "notifications/roots/list_changed"});
    let batch = json!([call(2), notice, call(3), call(3), 7, serde_json::from_str::<Value>(PING).unwrap()]);
    let brief = |answer: Value| format!("{} {}", answer["id"], answer["error"]["code"]);
    let mut answers: Vec<_> = client.post(&batch).map(brief).collect();
    answers.sort();
    assert_eq!(answers, ["1 -32600", "2 null", "3 -32600", "3 null", "null -32600"]);
    assert_eq!(client.post(&json!([notice])).status, 202);
    assert_eq!(client.post(&json!({"jsonrpc": "2.0", "id": null, "method": "ping"})).status, 400);

    let (mut stranger, mut later) = (client.clone(), client);
    stranger.session = Some("unknown".into());
    later.headers.push(("mcp-protocol-version", "2025-06-18".into()));
    assert_eq!((stranger.post(&batch).status, later.post(&batch).status), (404, 400));
    assert_eq!(operator.calls(&[]).len(), 2);
}

#[test]
fn a_token_sees_and_calls_only_what_it_names() {
    let operator = Operator::with_probe("auto");
    fs::create_dir(operator.path("guide")).unwrap();
    fs::write(operator.path("guide/SKILL.md"), "Text.\n").unwrap();
    operator.pin(&operator.pack("other", "1", &format!("skills = ['../guide']\n{PROBE}")), "auto");
    let server = HttpServer::start(&operator, &[]);

    let mut narrow = session(&server, &token(&operator, &["narrow", "--tools", "*_look,probe_nothing"]));
    let mut ask = |tool: &str| narrow.request("tools/call", json!({"name": tool, "arguments": {"steps": []}}));
    let [hidden, absent] =
        ["probe_work", "probe_worm"].map(|tool| text(&ask(tool)["error"]["message"]).replace(tool, "TOOL"));
    assert!(hidden == absent && !hidden.contains("probe_work"), "{hidden}");
    assert_eq!(ask("other_look")["result"]["isError"], false);
    assert_eq!(names(&narrow.request("tools/list", json!({})), "tools"), ["probe_look", "probe_nothing", "other_look"]);
    assert!(names(&narrow.request("resources/list", json!({})), "resources").is_empty());
    assert!(narrow.request("resources/read", json!({"uri": "skill://other/guide/SKILL.md"}))["error"].is_object());
    assert_eq!(operator.calls(&["--tool", "probe_work"])[0]["outcome"], "refused");

    let mut whole = session(&server, &token(&operator, &["whole", "--packs", "oth*"]));
    assert!(names(&whole.request("tools/list", json!({})), "tools").iter().all(|name| name.starts_with("other_")));
    assert_eq!(names(&whole.request("resources/list", json!({})), "resources"), ["guide"]);
}

#[test]
fn a_foreign_host_or_origin_is_refused_even_with_a_token() {
    let operator = Operator::with_probe("auto");
    let server = HttpServer::start(
        &operator,
        &["--allow-host", "Tools.example.com", "--allow-origin", "https://app.example.com"],
    );
    let token = token(&operator, &["agent"]);
    for (headers, status) in [
        ("host: 127.0.0.1:1", 200),
        ("host: [::1]", 200),
        ("host: tools.example.com", 200),
        ("host: localhost:8\r\norigin: http://localhost:8", 200),
        ("host: localhost\r\norigin: https://app.example.com", 200),
        ("host: evil.example.com", 403),
        ("host: localhost.evil.example.com", 403),
        ("host: 192.0.2.1", 403),
        ("x-host: localhost", 403),
        ("host: localhost:8\r\norigin: http://localhost:9", 403),
        ("host: localhost\r\norigin: http://app.example.com", 403),
        ("host: localhost\r\norigin: null", 403),
    ] {
        let reply = server.raw(&post(&format!("{headers}\r\nauthorization: Bearer {token}"), PING));
        assert!(reply.starts_with(&format!("HTTP/1.1 {status}")), "{headers}\n{reply}");
    }
    let asks = "OPTIONS /mcp HTTP/1.1\r\nhost: localhost\r\norigin: https://app.example.com\r\n\
                access-control-request-headers: authorization\r\nconnection: close\r\n\r\n";
    assert_has(&server.raw(asks), "access-control-allow-origin: https://app.example.com");
}

#[test]
fn serving_beyond_loopback_needs_tls_or_a_proxy() {
    // No machine has this address, so nothing would listen even if the guard were gone.
    let serve = |flags: &[&str]| Operator::new().run(&[&["serve", "--http", "192.0.2.1:0"], flags].concat());
    assert_has(&serve(&[]).stderr, "--behind-proxy");
    assert_has(&serve(&["--behind-proxy"]).stderr, "cannot listen");
    assert_has(&serve(&["--tls-cert", "key.pub", "--tls-key", "key"]).stderr, "no certificate in PEM form");
}

#[test]
#[ignore = "needs openssl and curl"]
fn it_serves_tls() {
    let operator = Operator::with_probe("auto");
    let words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
                 -addext subjectAltName=IP:127.0.0.1 -keyout tls.key -out tls.crt";
    assert!(
        Command::new("openssl")
            .args(words.split_whitespace())
            .current_dir(operator.path(""))
            .output()
            .unwrap()
            .status
            .success()
    );
    let server = HttpServer::start(&operator, &["--tls-cert", "tls.crt", "--tls-key", "tls.key"]);
    assert!(server.url.starts_with("https://127.0.0.1:"));
    let mut curl = Command::new("curl");
    curl.args([
        "--noproxy",
        "*",
        "--cacert",
        "tls.crt",
        "--oauth2-bearer",
        &token(&operator, &["agent"]),
        "--data",
        PING,
    ]);
    curl.args([
        "-H",
        "content-type: application/json",
        "-H",
        "accept: application/json, text/event-stream",
        &server.url,
    ]);
    assert_has(&String::from_utf8(curl.current_dir(operator.path("")).output().unwrap().stdout).unwrap(), "serverInfo");
}

#[test]
fn a_malformed_or_oversized_request_gets_its_error_and_the_server_goes_on() {
    let operator = Operator::with_probe("auto");
    operator.add_settings("[limits]\nsessions = 2");
    let (server, token) = (HttpServer::start(&operator, &[]), token(&operator, &["agent"]));
    let headers = format!("host: localhost\r\nauthorization: Bearer {token}");
    for (body, code) in [("{", "-32700"), ("", "-32700"), ("[]", "-32600"), (r#"{"jsonrpc": "2.0"}"#, "-32600")] {
        assert_has(&server.raw(&post(&headers, body)), code);
    }
    assert_has(
        &server.raw(&post(&headers, "").replace("content-length: 0", "content-length: 70000000")),
        "HTTP/1.1 413",
    );
    assert_has(&server.raw(&post(&headers, &format!("[{}0]", "0,".repeat(5_000_000)))), "too many values");
    assert_has(&server.raw("nonsense\r\n\r\n"), "HTTP/1.1 400");

    let mut clients = [session(&server, &token), session(&server, &token)];
    clients[0].request("ping", json!({}));
    assert_has(&server.raw(&post(&headers, PING)), "serverInfo");
    assert_eq!(clients[1].send("ping", json!({})).status, 404);
    assert_eq!(clients[0].request("tools/call", json!({"name": "probe_nothing"}))["result"]["isError"], false);
}

#[test]
fn a_slow_client_is_dropped_and_its_place_goes_to_the_next() {
    let operator = Operator::with_probe("auto");
    operator.add_settings("[limits]\nconnections = 1\nclient_timeout = '5s'");
    let (server, token) = (HttpServer::start(&operator, &[]), token(&operator, &["agent"]));
    let headers = format!("host: localhost\r\nauthorization: Bearer {token}");
    let (whole, mut silent) = (post(&headers, PING), server.open("POST /mcp HTTP/1.1\r\n"));
    assert_has(&server.raw(&whole), "serverInfo");
    // With one place, that reply could come only once the silent client had lost it.
    silent.set_nonblocking(true).unwrap();
    assert!(silent.read_to_end(&mut Vec::new()).is_ok());
    assert_has(&server.raw(&whole[..whole.len() - 1]), "HTTP/1.1 408");

    let call = json!({"name": "probe_look", "arguments": {"steps": [["big", "8000000"]]}});
    let _unread = server.client(&token).send("tools/call", stateless(call, json!({})));
    assert_has(&server.raw(&whole), "serverInfo");
}

#[test]
fn on_sigterm_the_calls_in_flight_are_finished_and_answered() {
    let operator = Operator::with_probe("auto");
    let mut server = HttpServer::start(&operator, &[]);
    let mut client = session(&server, &token(&operator, &["agent"]));
    let (notices, (turn, call)) = (client.listen(), gated_call(&operator));
    let mut running = client.send("tools/call", call);
    server.terminate();
    notices.for_each(drop);
    drop(turn);
    assert_eq!(running.next().unwrap()["result"]["_meta"]["toolpen/call"]["outcome"], "landed");
    assert!(server.exits_well() && operator.has("a"));

    let mut client = Client::connect(&operator, "agent");
    let (turn, call) = gated_call(&operator);
    let id = client.send("tools/call", call);
    client.request("ping", json!({}));
    client.terminate();
    // Longer than the grace that calls get when stdin closes.
    std::thread::sleep(std::time::Duration::from_secs(2));
    drop(turn);
    assert_eq!(client.reply(id)["result"]["isError"], false);
    wait_until("the server exits", || client.child.try_wait().unwrap().is_some_and(|status| status.success()));
}

#[test]
fn a_session_is_told_of_changes_and_can_cancel_its_call() {
    let operator = Operator::with_probe("auto");
    let server = HttpServer::start(&operator, &[]);
    let mut client = session(&server, &token(&operator, &["agent"]));
    let (mut notices, (_turn, call)) = (client.listen(), gated_call(&operator));
    let _running = client.send("tools/call", call);
    client.post(&json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}));
    wait_until("it is on record as cancelled", || operator.calls(&[]).iter().any(|call| call["code"] == "cancelled"));
    operator.ok(&["unpin", "probe"]);
    assert_eq!(notices.next().unwrap()["method"], "notifications/tools/list_changed");
}

#[test]
fn a_listing_comes_in_pages_and_only_a_page_that_was_read_counts_as_seen() {
    let operator = Operator::with_probe("auto");
    operator.add_settings("[limits]\npage_size = 2");
    let mut client = Client::connect(&operator, "agent");
    let first = client.request("tools/list", json!({}));
    assert_has(&client.fails("probe_nothing", json!({})), "list them again");

    let (mut all, mut page) = (names(&first, "tools"), first.clone());
    while let Some(cursor) = page["result"].get("nextCursor") {
        page = client.request("tools/list", json!({"cursor": cursor}));
        all.extend(names(&page, "tools"));
    }
    assert_eq!(all, ["probe_act", "probe_glance", "probe_look", "probe_nothing", "probe_work"]);
    client.succeeds("probe_nothing", json!({}));

    operator.edit("toolpen.toml", |settings| settings.replace("[packs.probe]", "[packs.probe]\ndisabled = ['act']"));
    for cursor in [&first["result"]["nextCursor"], &json!("nonsense")] {
        assert_eq!(client.request("tools/list", json!({"cursor": cursor}))["error"]["code"], -32602);
    }
}

#[test]
fn a_token_is_told_only_of_changes_within_its_scope() {
    let operator = Operator::with_probe("auto");
    fs::create_dir(operator.path("guide")).unwrap();
    fs::write(operator.path("guide/SKILL.md"), "Text.\n").unwrap();
    operator.add_settings("[packs.guides]\ndisabled = ['read_skill']");
    let server = HttpServer::start(&operator, &[]);
    let mut notices = server.client(&token(&operator, &["narrow", "--packs", "guides"])).send(
        "subscriptions/listen",
        stateless(json!({"notifications": {"toolsListChanged": true, "resourcesListChanged": true}}), json!({})),
    );
    notices.next();
    operator.ok(&["unpin", "probe"]);
    fs::write(operator.path("pack.toml"), "name = 'guides'\nversion = '1'\nskills = ['guide']").unwrap();
    operator.ok(&["pack", ".", "--key", "key", "-o", "guides.wasm"]);
    operator.ok(&["pin", "guides.wasm", "--yes"]);
    assert_eq!(notices.next().unwrap()["method"], "notifications/resources/list_changed");
}

#[test]
fn a_pattern_that_gives_a_token_no_tool_is_named() {
    let operator = Operator::with_probe("auto");
    let made = operator.run(&["token", "create", "bot", "--packs", "pro*,prob", "--tools", "*_look,probe_lok"]);
    let warned: Vec<_> =
        made.stderr.lines().filter_map(|line| line.strip_prefix("warning: `")?.split('`').next()).collect();
    assert_eq!((made.status, warned), (0, vec!["prob", "probe_lok"]));
}

#[test]
fn a_tokens_tools_are_counted_only_if_every_pack_loads() {
    let operator = Operator::with_probe("auto");
    let create = || operator.run(&["token", "create", "bot", "--packs", "probe"]).stderr;
    assert_has(&create(), "of `bot`, for 5 tools now. It cannot be shown again");
    operator.add_settings("disabled = [");
    let said = create();
    assert!(said.contains("of `bot`. It cannot be shown again") && !said.contains("matches no tool"), "{said}");
}
