//! A run whose calls reach more than one host.

use serde_json::{Value, json};

use super::{pair, write};
use crate::runs::{RUN, approve, shown};
use crate::support::{Client, Operator, assert_has, text};
use crate::workspaces::{Caller, READ, add_users, of};

fn work(host: &Operator, path: &str, status: i32) -> Value {
    host.json(&["call", "probe_work", "--run", RUN, "--args", &json!({"steps": write(path)}).to_string()], status)
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_draft_is_worked_on_and_approved_on_its_own_host_alone() {
    let (_postgres, a, b) = pair("draft");
    work(&a, "one", 0);
    assert_eq!(work(&b, "two", 1)["code"], "other_host");
    let there = shown(&b);
    assert_eq!((&there["other_host"], &there["waiting"]), (&json!("a"), &Value::Null));
    b.json(&["approve", "--run", RUN, "--digest", text(&shown(&a)["digest"])], 1);
    assert!(!a.has("one") && !b.has("one"));

    approve(&a, &[], 0);
    assert!(a.has("one"));
    assert_eq!(work(&b, "two", 0)["outcome"], "drafted");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_host_undoes_its_own_part_of_a_run_and_names_the_other() {
    let (_postgres, a, b) = pair("auto");
    work(&a, "one", 0);
    work(&b, "two", 0);
    assert_has(text(&a.ok(&["undo", "--run", RUN])["notes"][0]), "on the host `b` too");
    assert_eq!((a.has("one"), b.has("two")), (false, true));
    assert_eq!(b.ok(&["undo", "--run", RUN])["notes"], json!([]));
    assert_eq!(a.ok(&["runs"])["runs"][0]["fates"], json!({"undone": 2}));
    b.ok(&["verify", "--ledger"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_named_run_has_one_client_and_one_subfolder_on_every_host() {
    let (_postgres, a, b) = pair("auto");
    [&a, &b].into_iter().for_each(add_users);
    let first = Client::connect(&a, "chat").record(&of("ann"), READ);
    b.refused(&["replay", text(&first["id"])], "other_host");
    assert_eq!(Client::connect(&b, "other").record(&of("ann"), READ)["code"], "run_taken");
    let mut client = Client::connect(&b, "chat");
    assert_eq!(client.record(&json!({"id": "ann", "within": "bob"}), READ)["code"], "run_taken");
    assert_eq!(client.step(&json!({"id": "ann"}), READ), "ann");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_forged_workspace_gives_a_run_no_folder() {
    let (_postgres, a, b) = pair("auto");
    [&a, &b].into_iter().for_each(add_users);
    Client::connect(&a, "chat").step(&json!({"id": "task"}), READ);
    let mounts = json!({"workspace": b.workspace.join("bob")});
    a.tamper(&format!("UPDATE decisions SET detail = replace(detail, '{{}}', '{mounts}') WHERE action = 'workspace'"));
    assert_eq!(Client::connect(&b, "chat").record(&json!({"id": "task"}), READ)["code"], "run_taken");
    let call = b.ok(&["call", "probe_work", "--run", "task", "--args", &json!({"steps": [READ]}).to_string()]);
    assert_has(text(&call["result"][0]), "error");
}
