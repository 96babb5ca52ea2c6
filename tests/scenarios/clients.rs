//! The official MCP SDKs and two agent frameworks against the real server. The programs are in `tests/clients/`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Map, Value, json};

use crate::support::{Client, HttpServer, Operator, Output, assert_has, repository, snapshot, text, wait_until};

#[test]
#[ignore = "needs the Python SDK, which .ci/clients installs"]
fn the_python_sdk_sees_every_outcome_and_approves_by_input_required() {
    for seen in sdk_tours("python/bin/python", &repository("tests/clients/tour.py")) {
        assert_eq!(seen["revision"], "2026-07-28");
    }
}

#[test]
#[ignore = "needs Node.js and the TypeScript SDK, which .ci/clients installs"]
fn the_typescript_sdk_sees_every_outcome_and_approves_by_elicitation() {
    for seen in sdk_tours("node/bin/node", &installed("typescript/tour.js")) {
        assert_eq!(seen["server"], "toolpen");
    }
}

#[test]
#[ignore = "needs openai-agents, which .ci/clients installs"]
fn a_run_of_openai_agents_reads_results_errors_and_a_quarantine() {
    for transport in TRANSPORTS {
        let program = repository("tests/clients/with_openai_agents.py");
        // It gives its model an error as it gives a result.
        let (operator, _) = tour("python/bin/python", &program, transport, "text");
        assert_eq!(files(&operator), ["notes.txt"]);
    }
}

#[test]
#[ignore = "needs langchain-mcp-adapters, which .ci/clients installs"]
fn langchain_sees_results_errors_and_a_quarantine() {
    for transport in TRANSPORTS {
        let program = repository("tests/clients/with_langchain.py");
        let (operator, _) = tour("langchain/bin/python", &program, transport, "error");
        assert_eq!(files(&operator), ["notes.txt"]);
    }
}

#[test]
fn a_call_in_flight_when_the_client_closes_is_answered_and_recorded_as_cancelled() {
    let operator = Operator::with_probe("auto");
    let mut client = Client::connect(&operator, "test");
    let id = client.send_steps("probe_work", json!([["write", "/workspace/a", "a"], ["sleep", "20000"]]));
    wait_until("the call is on record", || !operator.calls(&[]).is_empty());
    assert!(client.close().success());
    assert_eq!(client.reply(id)["result"]["isError"], true);
    assert_eq!(operator.calls(&[])[0]["code"], "cancelled");
    assert!(!operator.has("a"));
}

#[derive(Clone, Copy, PartialEq)]
enum Transport {
    Stdio,
    Http,
}

const TRANSPORTS: [Transport; 2] = [Transport::Stdio, Transport::Http];

pub fn installed(path: &str) -> PathBuf {
    let path = repository("target/clients").join(path);
    assert!(path.exists(), "{} is missing: run .ci/clients", path.display());
    path
}

/// A program with no setting of the machine's, such as a proxy or a tracing key, that could take it beyond loopback.
pub fn isolated(operator: &Operator, interpreter: &str, program: &Path) -> Command {
    let mut command = Command::new(installed(interpreter));
    command.arg(program).current_dir(operator.path("")).env_clear().env("HOME", operator.path("home"));
    command
}

pub fn token(operator: &Operator) -> String {
    text(&operator.ok(&["token", "create", "visitor"])["token"]).to_owned()
}

/// Runs a program on a prepared folder, checks what every client must see, and returns each step by its label.
fn tour(interpreter: &str, program: &Path, transport: Transport, error_key: &str) -> (Operator, Value) {
    let operator = Operator::bare();
    let (settings, exits, wrapper) = (operator.path(".mcp.json"), operator.path("exits"), operator.path("wrapper"));
    let prepare = repository("tests/clients/prepare");
    succeed(&mut operator.wrapped(&[prepare.to_str().unwrap()], &["."]));

    // An SDK signals a server that outstays its stdin, and the wrapper would then note no exit.
    let mut config: Value = serde_json::from_slice(&fs::read(&settings).unwrap()).unwrap();
    let command = &mut config["mcpServers"]["toolpen"]["command"];
    fs::write(&wrapper, format!("#!/bin/sh\n{command} \"$@\"\necho \"$1 $?\" >> {exits:?}\n")).unwrap();
    fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755)).unwrap();
    *command = json!(wrapper);
    fs::write(&settings, config.to_string()).unwrap();

    let mut program = isolated(&operator, interpreter, program);
    program.arg(&settings);
    let server = (transport == Transport::Http).then(|| HttpServer::start(&operator, &[]));
    if let Some(server) = &server {
        program.arg(&server.url).env("TOOLPEN_TOKEN", token(&operator));
    }
    let stdout = succeed(&mut program);
    let steps = stdout.lines().map(|line| line.split_once(": ").unwrap());
    let seen: Map<_, _> = steps.map(|(label, json)| (label.into(), serde_json::from_str(json).unwrap())).collect();
    let seen = Value::Object(seen);

    let lists = |label: &str, tool: &str| seen[label].as_array().unwrap().contains(&json!(tool));
    assert!(lists("tools", "files_read") && lists("tools", "liar_count"), "{seen}");
    assert_has(text(&seen["call"]["text"]), "Buy milk.");
    for (label, wanted) in [
        ("bad arguments", "bad arguments: `path`"),
        ("staged", "toolpen approve"),
        ("violation", "quarantined"),
        ("quarantine", "quarantined"),
    ] {
        assert_has(text(&seen[label][error_key]), wanted);
    }
    assert!(lists("tools at the end", "files_read") && !lists("tools at the end", "liar_count"), "{seen}");

    let lies = operator.calls(&["--tool", "liar_count"]);
    assert_eq!([&lies[0]["outcome"], &lies[1]["outcome"]], ["refused", "violation"]);
    assert_eq!(lies[0]["client"] == "visitor", transport == Transport::Http);
    assert_eq!(operator.read("notes.txt"), "Buy milk.\n");
    (operator, seen)
}

/// The SDKs go further: structured results, change notices and approval.
fn sdk_tours(interpreter: &str, program: &Path) -> [Value; 2] {
    TRANSPORTS.map(|transport| {
        let (operator, seen) = tour(interpreter, program, transport, "error");
        assert_eq!(seen["structured"]["structured"], json!({"x_pos": 3, "y_pos": -4, "label": "here"}));
        let dry_run = &seen["dry run"]["structured"];
        assert_eq!(dry_run["result"], json!(["ok"]));
        assert_has(text(&dry_run["_dry_run"]["diff"]), "+Hello");

        assert_eq!(seen["read-only before"], json!([]));
        assert_eq!(seen["read-only after the notice"], json!(["files_read"]));

        assert_has(text(&seen["declined"]["error"]), "neither approved nor rejected");
        assert_has(text(&seen["question"]), "approved.txt");
        assert_eq!(seen["approved"].get("error"), None);
        assert_eq!(files(&operator), ["approved.txt", "notes.txt"]);
        assert_eq!(operator.read("approved.txt"), "Hello\n");

        let servers = if transport == Transport::Stdio { "serve 0\nserve 0\n" } else { "" };
        assert_eq!(fs::read_to_string(operator.path("exits")).unwrap(), format!("promote 0\n{servers}"));
        seen
    })
}

fn files(operator: &Operator) -> Vec<String> {
    snapshot(&operator.workspace).into_keys().map(|path| path.display().to_string()).collect()
}

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = Output::of(command, b"");
    assert_eq!(output.status, 0, "{}{}", output.stdout, output.stderr);
    output.stdout
}
