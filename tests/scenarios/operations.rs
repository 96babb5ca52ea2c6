//! Logs, metrics, health routes and trace contexts.

use std::fs;
use std::io::{Read, Write};

use serde_json::{Value, json};

use crate::support::{Client, HttpServer, Operator, assert_has, stateless, text, wait_until};

const TRACE: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

fn token(operator: &Operator, flags: &[&str]) -> String {
    text(&operator.ok(&[&["token", "create", "agent"], flags].concat())["token"]).to_owned()
}

fn call(tool: &str, steps: Value) -> Value {
    stateless(json!({"name": tool, "arguments": {"steps": steps}}), json!({}))
}

fn metrics(server: &HttpServer, token: &str) -> String {
    server.get("/metrics", &format!("authorization: Bearer {token}\r\n"))
}

#[test]
fn metrics_count_calls_violations_and_limits() {
    let operator = Operator::with_probe("auto");
    operator.add_settings("[limits]\noutput_bytes = '1KiB'");
    let (server, all) = (HttpServer::start(&operator, &[]), token(&operator, &[]));
    let mut client = server.client(&all);
    for (tool, steps) in [
        ("probe_act", json!([])),
        ("probe_act", json!([])),
        ("probe_act", json!([["print", "100000"]])),
        ("probe_look", json!([["write", "/workspace/a", ""]])),
        ("made_up", json!([])),
    ] {
        client.request("tools/call", call(tool, steps));
    }
    for line in [
        r#"toolpen_calls_total{tool="probe_act",outcome="ok"} 2"#,
        r#"toolpen_calls_total{tool="unknown",outcome="refused"} 1"#,
        r#"toolpen_call_duration_seconds_count{tool="probe_act"} 3"#,
        r#"toolpen_violations_total{tool="probe_look"} 1"#,
        r#"toolpen_limit_hits_total{tool="probe_act",limit="output_bytes"} 1"#,
        "toolpen_ledger_up 1",
    ] {
        assert_has(&metrics(&server, &all), line);
    }
}

#[test]
fn metrics_count_the_calls_that_run_and_wait() {
    let operator = Operator::with_probe("auto");
    let (server, all) = (HttpServer::start(&operator, &[]), token(&operator, &[]));
    for mut client in [server.client(&all), server.client(&all)] {
        std::thread::spawn(move || client.try_request("tools/call", call("probe_glance", json!([["sleep", "20000"]]))));
    }
    wait_until("one runs and one waits", || {
        let shown = metrics(&server, &all);
        shown.contains("toolpen_calls_running 1") && shown.contains("toolpen_queue_depth 1")
    });
}

#[test]
fn metrics_need_a_token_that_sees_every_tool() {
    let operator = Operator::with_probe("auto");
    let server = HttpServer::start(&operator, &[]);
    assert_has(&server.get("/metrics", ""), " 401 ");
    assert_has(&metrics(&server, &token(&operator, &["--tools", "probe_act"])), " 403 ");
}

#[test]
fn a_server_without_its_ledger_is_healthy_but_not_ready() {
    let operator = Operator::with_probe("auto");
    let server = HttpServer::start(&operator, &[]);
    assert_has(&server.get("/readyz", ""), " 200 ");
    fs::remove_file(operator.state.join("ledger.sqlite")).unwrap();
    assert_has(&server.get("/readyz", ""), " 503 ");
    assert_has(&server.get("/healthz", ""), " 200 ");
}

#[test]
fn a_log_has_one_json_object_a_line_and_no_arguments_and_stdio_can_have_metrics() {
    let operator = Operator::with_probe("auto");
    let mut command = operator.command(&["serve", "--log", "debug", "--log-format", "json", "--metrics", "0"]);
    command.stderr(fs::File::create(operator.path("log")).unwrap());
    let mut client = Client::start(command).initialized("agent\n{}");
    let arguments = json!({"steps": [["write", "/workspace/a", "hunter2"]]});
    client.request("tools/call", json!({"name": "probe_act", "arguments": arguments, "_meta": {"traceparent": TRACE}}));
    client.fails("probe_look", arguments);

    let log = fs::read_to_string(operator.path("log")).unwrap();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let fields = |line: &Value| {
        ["level", "tool", "outcome", "traceparent"].map(|key| line[key].as_str().unwrap_or_default().to_owned())
    };
    assert_eq!(fields(&lines[1]), ["DEBUG", "probe_act", "landed", TRACE]);
    assert_eq!(fields(&lines[2]), ["WARN", "probe_look", "violation", ""]);
    assert!(!log.contains("hunter2"));

    let address = text(&lines[0]["message"]).split('/').nth(2).unwrap();
    let (mut stream, mut reply) = (std::net::TcpStream::connect(address).unwrap(), String::new());
    stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").and_then(|()| stream.read_to_string(&mut reply)).unwrap();
    assert_has(&reply, r#"toolpen_calls_total{tool="probe_act",outcome="landed"} 1"#);
}

#[test]
fn a_callers_traceparent_goes_on_the_record_if_it_is_valid() {
    let operator = Operator::with_probe("auto");
    let server = HttpServer::start(&operator, &[]);
    let (mut client, other) = (server.client(&token(&operator, &[])), TRACE.replace("0af", "1af"));
    let mut in_meta = call("probe_act", json!([]));
    in_meta["_meta"]["traceparent"] = other.as_str().into();
    client.headers.push(("traceparent", TRACE.into()));
    client.request("tools/call", call("probe_act", json!([])));
    client.request("tools/call", in_meta);
    for given in [TRACE, "00-junk"] {
        operator.ok(&["call", "probe_nothing", "--traceparent", given]);
    }
    let recorded: Value = operator.calls(&[]).iter().rev().map(|call| call["traceparent"].clone()).collect();
    assert_eq!(recorded, json!([TRACE, other, TRACE, null]));
}
