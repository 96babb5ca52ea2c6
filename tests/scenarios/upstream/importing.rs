//! Taking over the servers in a client's settings.

use std::fs;

use serde_json::json;

use super::Mock;
use crate::support::{assert_has, snapshot};

#[test]
fn a_clients_servers_are_imported_and_their_secrets_stay_out_of_the_folder() {
    let mock = Mock::new();
    let (operator, [program, script, folder]) = (&mock.operator, mock.command());
    let with = |more: &str| json!({"command": program, "args": [script, folder, more]});
    let servers = json!({
        "My-Notes": {"command": program, "args": [script, folder], "env": {"KEY": "hunter2", "WHO": "${env:USER}"}},
        "flag": with("--api-key=hunter2"),
        "database": with("postgres://ops:hunter2@localhost/a"),
        "off": {"command": program, "disabled": true},
    });
    fs::write(operator.path(".mcp.json"), json!({"mcpServers": servers}).to_string()).unwrap();
    assert_has(&operator.ok(&["connect", "claude-code", "--write"])["notes"].to_string(), "toolpen pin --import");

    let unasked = operator.json(&["pin", "--import", ".mcp.json", "--unconfined"], 1);
    assert_eq!((&unasked["servers"][0]["code"], mock.starts()), (&json!("unconfirmed"), 0));
    let imported = operator.json(&["pin", "--import", ".mcp.json", "--unconfined", "--yes", "--effects", "auto"], 1);
    let codes: Vec<_> = imported["servers"].as_array().unwrap().iter().map(|server| server["code"].as_str()).collect();
    assert_eq!(codes, [None, Some("not_imported"), Some("not_imported")]);
    assert!(!format!("{imported}{:?}", snapshot(&operator.dir)).contains("hunter2"));

    assert_eq!(operator.call("mynotes_echo", json!({}))["outcome"], "landed");
    ["KEY=hunter2", "WHO=ops"].iter().for_each(|variable| assert_has(&mock.get("environment"), variable));
}

#[test]
fn one_server_is_imported_from_toml_by_its_name() {
    let mock = Mock::new();
    let [program, arguments @ ..] = mock.command();
    let settings =
        ["one", "two"].map(|name| format!("[mcp_servers.{name}]\ncommand = {program:?}\nargs = {arguments:?}\n"));
    fs::write(mock.operator.path("config.toml"), settings.concat()).unwrap();
    let imported = mock.operator.ok(&["pin", "--import", "config.toml", "--server", "two", "--unconfined", "--yes"]);
    assert_eq!((&imported["servers"][0]["name"], mock.starts()), (&json!("two"), 1));
}
