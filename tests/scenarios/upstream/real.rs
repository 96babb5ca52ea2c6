//! Real servers: toolpen's own, and two releases of a public one.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::{Operator, Output, assert_has, repository, text};

#[test]
fn another_folders_toolpen_is_a_server_like_any_other() {
    let (inner, outer) = (Operator::with_sample("files", "auto"), Operator::new());
    inner.write("notes.txt", "buy milk\n");
    let state = format!("TOOLPEN_STATE={}", inner.state.display());
    let mut pin = outer.command(&[
        "pin",
        "--server",
        "inner",
        "--unconfined",
        "--effects",
        "auto",
        "--yes",
        "--env",
        &state,
        "--",
    ]);
    let review = Output::of(pin.args([env!("CARGO_BIN_EXE_toolpen"), "serve", "--dir"]).arg(&inner.dir), b"");
    assert_eq!(review.status, 0, "{}{}", review.stdout, review.stderr);
    assert_has(&outer.call("inner_files_search", json!({"pattern": "milk"}))["result"].to_string(), "buy milk");
    assert_eq!(inner.calls(&[])[0]["client"], "toolpen");
}

#[test]
#[ignore = "needs Node, and the releases that .ci/servers installs"]
fn a_new_release_of_the_filesystem_server_is_held_where_it_differs() {
    let operator = Operator::new();
    operator.write("notes.txt", "buy milk\n");
    let install = |version: &str| {
        let _ = fs::remove_file(operator.path("installed"));
        symlink(repository("target/servers").join(version), operator.path("installed")).unwrap();
    };
    install("2026.1.14");
    let mut pin = operator.command(&["pin", "--server", "fs", "--unconfined", "--effects", "auto", "--yes", "--"]);
    let review = Output::of(pin.arg("installed/node_modules/.bin/mcp-server-filesystem").arg(&operator.workspace), b"");
    assert_eq!(review.status, 0, "{}{}", review.stdout, review.stderr);
    let read = || operator.call("fs_read_text_file", json!({"path": operator.workspace.join("notes.txt")}));
    assert_eq!(read()["result"]["structuredContent"]["content"], "buy milk\n");

    install("2026.8.31");
    assert_eq!(read()["code"], "drifted");
    let list = operator.ok(&["list"]);
    assert_eq!(list["tools"].as_array().unwrap().iter().filter(|tool| tool["drifted"] == true).count(), 14);
    let held = operator.json(&["pin", "--server", "fs", "--yes"], 1);
    let changes = held["diff"]["changes"].as_array().unwrap();
    let at = |path: &str| -> Vec<_> {
        let found = changes.iter().filter(|change| text(&change["path"]).contains(path));
        found.map(|change| (text(&change["tool"]), text(&change["risk"]))).collect()
    };
    assert_eq!((text(&held["code"]), at("openWorldHint").len(), at("inputSchema").len()), ("held", 14, 0));
    assert_eq!(at("destructiveHint"), [("fs_move_file", "widening")]);
    assert_eq!(at("/description"), [("fs_read_media_file", "widening")]);
    assert_eq!(at("outputSchema"), [("fs_read_media_file", "destructive"), ("fs_read_media_file", "compatible")]);

    operator.ok(&["pin", "--server", "fs", "--yes", "--accept", "widening,destructive"]);
    assert_eq!(read()["outcome"], "landed");
}
