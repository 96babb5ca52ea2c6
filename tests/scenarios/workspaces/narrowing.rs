//! A run within a subfolder: what it cannot reach, and the protection that it cannot shed.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::{Caller, READ, WRITE, call_in, of, two_users};
use crate::support::{Client, Operator, assert_has, snapshot, text};

#[test]
fn two_runs_on_one_connection_each_change_their_own_folder_and_one_is_undone() {
    let operator = two_users("auto");
    let mut client = Client::connect(&operator, "chat");
    for user in ["ann", "bob"] {
        assert_eq!(client.step(&of(user), READ), user);
        assert_eq!(client.record(&of(user), WRITE)["run"], user);
    }
    operator.ok(&["undo", "--run", "bob"]);
    assert_eq!([operator.read("ann/notes"), operator.read("bob/notes")], ["new", "bob"]);
    assert_eq!(operator.ok(&["history"]).to_string().matches("\"workspace\"").count(), 0);
    operator.ok(&["verify", "--ledger"]);
}

#[test]
fn no_path_or_link_leads_from_one_runs_folder_to_anothers() {
    let operator = two_users("auto");
    let (ann, bob) = (operator.workspace.join("ann"), operator.workspace.join("bob"));
    symlink("../bob", ann.join("near")).unwrap();
    symlink(&bob, ann.join("far")).unwrap();
    let (mut client, before) = (Client::connect(&operator, "chat"), snapshot(&operator.workspace));
    let real = bob.join("notes").display().to_string();
    for path in ["/workspace/../bob/notes", "/workspace/near/notes", "/workspace/far/notes", &real] {
        for step in [&["read", path][..], &["write", path, "x"], &["link", path, "/workspace/copy"]] {
            assert_has(&client.step(&of("ann"), step), "error");
        }
    }
    assert_has(&client.step(&of("ann"), &["raw-read", "/workspace", "../bob/notes"]), "error");
    assert_eq!(snapshot(&operator.workspace), before);
}

#[test]
fn a_path_of_the_hosts_is_taken_only_within_the_runs_folder() {
    let operator = Operator::with_sample("files", "auto");
    super::add_users(&operator);
    let mut client = Client::connect(&operator, "chat");
    let codes = ["ann/notes", "bob/notes"].map(|path| {
        let read = call_in(&of("ann"), "files_read", json!({"path": operator.workspace.join(path)}));
        client.result_of(read)["_meta"]["toolpen/call"]["code"].take()
    });
    assert_eq!(codes, [json!(null), json!("bad_arguments")]);
}

#[test]
fn a_subfolder_that_is_missing_a_link_or_hidden_is_refused() {
    let operator = two_users("auto");
    operator.write(".ssh/keys/notes", "secret");
    operator.write("trust-roots/notes", "toolpen's");
    symlink("bob", operator.workspace.join("alias")).unwrap();
    symlink("bob", operator.workspace.join(".aws")).unwrap();
    symlink(operator.path(""), operator.workspace.join("out")).unwrap();
    let mut client = Client::connect(&operator, "chat");
    let all = ["nobody", "ann/notes", "alias", "out/home", ".ssh", ".ssh/keys", ".SSH", "trust-roots", "bob"];
    for (id, within) in all.into_iter().enumerate() {
        let refused = client.record(&json!({"id": id.to_string(), "within": within}), READ);
        assert_eq!(refused["code"], "bad_mount", "{within}");
    }
    assert!(!operator.has("nobody"));
}

#[test]
fn protected_names_are_judged_from_the_operators_mount() {
    let operator = two_users("auto");
    operator.add_settings("[protect]\nalso_hidden = ['/ann/diary']");
    for path in ["ann/diary", "bob/diary", ".docker/config.json", ".git/hooks/a", ".github/workflows/a.yml"] {
        operator.write(path, "text");
    }
    let mut client = Client::connect(&operator, "chat");
    let within = |folder: &str| json!({"id": folder.replace(['.', '/'], ""), "within": folder});
    assert_eq!(client.step(&within("bob"), &["read", "/workspace/diary"]), "text");
    assert_has(&client.step(&within("ann"), &["read", "/workspace/diary"]), "error");
    assert_has(&client.step(&within(".docker"), &["read", "/workspace/config.json"]), "error");
    assert_has(&client.step(&within(".git/hooks"), &["write", "/workspace/pre-commit", "x"]), "error");
    for (folder, path) in [(".github", "/workspace/workflows/b.yml"), (".github/workflows", "/workspace/b.yml")] {
        assert_eq!(client.record(&within(folder), &["write", path, "x"])["outcome"], "staged");
    }
}

#[test]
fn a_link_protects_its_target_whether_it_lies_in_the_mount_or_in_the_subfolder() {
    let operator = two_users("auto");
    symlink("ann/notes", operator.workspace.join(".env")).unwrap();
    symlink("notes", operator.workspace.join("bob/.env")).unwrap();
    let mut client = Client::connect(&operator, "chat");
    for user in ["ann", "bob"] {
        assert_has(&client.step(&of(user), READ), "error");
    }
}

#[test]
fn a_moved_link_gains_no_protected_path_that_is_named_from_the_operators_mount() {
    let operator = two_users("auto");
    operator.add_settings("[protect]\nalso_ask = ['/ann/rules/main']");
    operator.write("ann/plain/main", "text");
    symlink("plain", operator.workspace.join("ann/link")).unwrap();
    let moved = Client::connect(&operator, "chat").step(&of("ann"), &["rename", "/workspace/link", "/workspace/rules"]);
    assert_has(&moved, "error");
}

#[test]
fn nothing_lands_in_a_folder_that_has_become_a_link_to_anothers() {
    let operator = two_users("ask");
    let staged = Client::connect(&operator, "chat").record(&of("ann"), &["write", "/workspace/new", "x"]);
    fs::remove_dir_all(operator.workspace.join("ann")).unwrap();
    symlink("bob", operator.workspace.join("ann")).unwrap();
    operator.refused(&["approve", text(&staged["id"])], "bad_mount");
    assert!(!operator.has("bob/new"));
}
