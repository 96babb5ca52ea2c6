//! Public servers as people run them, installed from their registries.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::with_installers;
use crate::support::{Client, Operator, Output, assert_has, id_of, snapshot, text};

const FILESYSTEM: &str = "@modelcontextprotocol/server-filesystem";

#[track_caller]
fn installing(operator: &Operator, words: &[&str], status: i32) -> Value {
    let output = Output::of(&mut with_installers(operator, words), b"");
    assert_eq!(output.status, status, "{}{}", output.stdout, output.stderr);
    output.json()
}

fn git(operator: &Operator, words: &str) -> String {
    let mut git = Command::new("git");
    Output::of(git.current_dir(&operator.workspace).env("HOME", operator.path("home")).args(words.split(' ')), b"")
        .stdout
}

#[test]
#[ignore = "needs bubblewrap, FUSE, git, Node, the uv that .ci/servers installs, and the registries"]
fn a_typical_settings_file_is_imported_and_its_servers_work_confined() {
    let operator = Operator::new();
    (0..12).for_each(|n| operator.write(&format!("docs/part{n}/notes.txt"), "buy milk\n"));
    operator.write(".env", "KEY=hunter2\n");
    fs::write(operator.path("home/.gitconfig"), "[user]\nname = Ops\nemail = ops@example.com\n").unwrap();
    ["init", "add docs", "commit -m one"].iter().for_each(|words| drop(git(&operator, words)));
    let (project, memory) = (&operator.workspace, operator.path("home/memory.jsonl"));
    let remembering = json!(["-y", "@modelcontextprotocol/server-memory@2026.8.31"]);
    let servers = json!({
        "fs": {"command": "npx", "args": ["-y", format!("{FILESYSTEM}@2026.8.31"), project]},
        "memory": {"command": "npx", "args": remembering, "env": {"MEMORY_FILE_PATH": memory}},
        "git": {"command": "uvx", "args": ["mcp-server-git@2026.10.19", "--repository", project]},
        // Its last release does not start with version 2 of the SDK, confined or not.
        "sqlite": {"command": "uvx", "args": ["--with", "mcp<2", "mcp-server-sqlite@2025.4.25", "--db-path", "~/test.db"]},
    });
    fs::write(operator.path("mcp.json"), json!({"mcpServers": servers}).to_string()).unwrap();
    let imported = installing(&operator, &["pin", "--import", "mcp.json", "--yes"], 0);
    assert_has(&imported["servers"][2]["warnings"].to_string(), "toolpen pin --server git --git");
    assert!(operator.ok(&["list"])["tools"].as_array().unwrap().iter().all(|tool| tool["sandboxed"] == true));
    installing(&operator, &["pin", "--server", "git", "--git", "--effects", "auto", "--yes"], 0);

    let mut client = Client::connect(&operator, "test");
    edits_and_reads_files(&operator, &mut client);
    remembers(&operator, &mut client);
    commits(&operator, &mut client);
    queries(&operator, &mut client);
}

/// Makes a call that is staged, approves it, and gives its id.
#[track_caller]
fn approved(operator: &Operator, client: &mut Client, tool: &str, arguments: Value) -> String {
    let staged = client.call(tool, arguments);
    assert_has(&staged.to_string(), "staged, not applied");
    operator.ok(&["approve", id_of(&staged)]);
    id_of(&staged).to_owned()
}

fn edits_and_reads_files(operator: &Operator, client: &mut Client) {
    let (path, first) = (operator.workspace.join("docs/part0/notes.txt"), snapshot(&operator.workspace));
    let edit = json!({"path": path, "edits": [{"oldText": "milk", "newText": "tea"}]});
    let id = approved(operator, client, "fs_edit_file", edit);
    assert_has(&client.call("fs_read_text_file", json!({"path": path})).to_string(), "buy tea");
    operator.ok(&["undo", &id]);
    assert_eq!(snapshot(&operator.workspace), first);

    assert_has(&client.fails("fs_read_text_file", json!({"path": operator.workspace.join(".env")})), "it is hidden");
    assert!(!client.call("fs_list_directory", json!({"path": operator.workspace})).to_string().contains(".env"));
    operator.ok(&["promote", "fs", "--yes"]);
    assert_eq!(client.tool("fs_search_files").unwrap()["annotations"]["readOnlyHint"], true);
}

fn remembers(operator: &Operator, client: &mut Client) {
    let entities = json!({"entities": [{"name": "tea", "entityType": "drink", "observations": []}]});
    let id = approved(operator, client, "memory_create_entities", entities);
    assert_has(&fs::read_to_string(operator.path("home/memory.jsonl")).unwrap(), "drink");
    assert_has(&client.call("memory_read_graph", json!({})).to_string(), "drink");
    operator.ok(&["undo", &id]);
    assert!(!client.call("memory_read_graph", json!({})).to_string().contains("drink"));
}

fn commits(operator: &Operator, client: &mut Client) {
    operator.write("docs/part0/notes.txt", "buy tea\n");
    let (repository, first) = (&operator.workspace, snapshot(&operator.workspace));
    assert_has(&client.call("git_git_status", json!({"repo_path": repository})).to_string(), "modified:   docs/part0");
    assert_eq!((&operator.status("git_git_status")["evidence"], &snapshot(repository)), (&json!(1), &first));
    let added = client.succeeds("git_git_add", json!({"repo_path": repository, "files": ["."]}));
    let committed = client.succeeds("git_git_commit", json!({"repo_path": repository, "message": "two"}));
    assert_eq!(git(operator, "show --name-only --format=%an:%s"), "Ops:two\n\ndocs/part0/notes.txt\n");
    [committed, added].iter().for_each(|id| drop(operator.ok(&["undo", id])));
    assert_eq!(snapshot(repository), first);
}

fn queries(operator: &Operator, client: &mut Client) {
    approved(operator, client, "sqlite_create_table", json!({"query": "CREATE TABLE t(n)"}));
    approved(operator, client, "sqlite_write_query", json!({"query": "INSERT INTO t VALUES (42)"}));
    assert_has(&client.call("sqlite_read_query", json!({"query": "SELECT n FROM t"})).to_string(), "42");
    let database = rusqlite::Connection::open(operator.path("home/test.db")).unwrap();
    assert_eq!(database.query_row("SELECT n FROM t", [], |row| row.get::<_, i64>(0)).unwrap(), 42);
}

#[test]
#[ignore = "needs bubblewrap, FUSE, Node and npm's registry"]
fn a_clone_installs_just_what_the_lock_names_and_other_code_is_an_update() {
    let operator = Operator::new();
    let command = |version: &str| format!("@modelcontextprotocol/server-memory@{version}");
    installing(
        &operator,
        &["pin", "--server", "memory", "--effects", "auto", "--yes", "--", "npx", "-y", &command("2026.1.26")],
        0,
    );
    let lock = fs::read_to_string(operator.dir.join("toolpen.lock")).unwrap();
    assert_has(&lock, &format!("\"{}\" = [\"sha512-", command("2026.1.26")));

    let clone = operator.sibling("clone");
    let entities = json!({"entities": [{"name": "tea", "entityType": "drink", "observations": []}]});
    assert_has(text(&clone.call("memory_create_entities", entities.clone())["error"]), "toolpen init");
    installing(&clone, &["init"], 0);
    assert_eq!(clone.call("memory_create_entities", entities)["outcome"], "landed");
    assert_has(&clone.call("memory_read_graph", json!({})).to_string(), "drink");

    let held =
        installing(&operator, &["pin", "--server", "memory", "--yes", "--", "npx", "-y", &command("2026.8.31")], 1);
    assert_has(&held["diff"].to_string(), "the server has new code");
    assert_eq!(fs::read_to_string(operator.dir.join("toolpen.lock")).unwrap(), lock);
    operator.ok(&["unpin", "memory"]);
    assert_eq!(fs::read_dir(operator.state.join("installs")).unwrap().count(), 0);
}
