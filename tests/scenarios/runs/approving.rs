//! `approve --run`: what lands, and what goes on waiting.

use std::collections::HashSet;
use std::fs;

use serde_json::{Value, json};

use super::{Agent, LINES, Meanwhile, RUN, approve, each, fate, project, shown, write_two_files};
use crate::support::{Client, Operator, Output, assert_has, id_of, snapshot, text};
use crate::terminal::on_terminal;

#[test]
fn an_approval_lands_exactly_the_diff_that_was_shown_while_the_agent_goes_on() {
    let operator = project("draft");
    let mut agent = Agent::of(&operator);
    agent.edit("a.txt", "one", "seen");
    let digest = shown(&operator)["digest"].take();
    agent.edit("a.txt", "seen", "unseen");
    agent.write("unseen.txt", "unseen\n");
    for flags in [&[][..], &["--yes"]] {
        operator.refused(&[&["approve", "--run", RUN], flags].concat(), "unconfirmed");
    }
    operator.refused(&["approve", "--run", RUN, "--digest", &"0".repeat(64)], "changed");

    let approve_shown = ["approve", "--run", RUN, "--digest", text(&digest)];
    assert_eq!(operator.ok(&approve_shown)["waiting"], 2);
    assert_eq!((operator.read("a.txt"), operator.has("unseen.txt")), (LINES.replace("one", "seen"), false));
    operator.refused(&approve_shown, "changed");
    agent.edit("a.txt", "unseen", "last");
    assert_has(text(&shown(&operator)["waiting"]["diff"]), "-seen\n+last\n");
    approve(&operator, &[], 0);
    assert_eq!(operator.read("a.txt"), LINES.replace("one", "last"));
}

#[test]
fn a_call_of_a_draft_that_landed_as_it_was_is_undone_like_any_other() {
    let operator = project("draft");
    let mut agent = Agent::of(&operator);
    let calls = [agent.write("c.txt", "one\n"), agent.edit("c.txt", "one", "two")];
    approve(&operator, &[], 0);
    operator.ok(&["undo", &calls[1]]);
    assert_eq!((operator.read("c.txt"), fate(&operator, &calls[0])), ("one\n".into(), "landed".into()));
}

#[test]
fn a_draft_merges_with_edits_made_meanwhile_and_its_undo_leaves_those() {
    let operator = project("draft");
    let mut agent = Agent::of(&operator);
    let edit = agent.edit("a.txt", "one", "1");
    agent.edit("b.txt", "one", "1");
    agent.rename("b.txt", "moved.txt");
    for file in ["a.txt", "b.txt"] {
        operator.write(file, LINES.replace("seven", "mine"));
    }
    let before = snapshot(&operator.workspace);
    assert_eq!(approve(&operator, &[], 0)["merged"], json!(["a.txt", "b.txt"]));
    for file in ["a.txt", "moved.txt"] {
        assert_eq!(operator.read(file), LINES.replace("one", "1").replace("seven", "mine"));
    }
    assert_has(&operator.refused(&["undo", &edit], "wrong_outcome"), "taken back only whole");
    operator.ok(&["undo", "--run", RUN]);
    assert_eq!((snapshot(&operator.workspace), fate(&operator, &edit)), (before, "undone".into()));
}

#[test]
fn one_overlap_refuses_the_whole_approval_and_the_draft_stays() {
    let meanwhile: [(&str, Meanwhile); 5] = [
        ("a.txt", |operator| operator.write("a.txt", LINES.replace("two", "mine"))),
        ("a.txt", |operator| fs::remove_file(operator.workspace.join("a.txt")).unwrap()),
        ("b.txt", |operator| operator.write("b.txt", "edited, and the draft deletes it")),
        ("new/deep/made.txt", |operator| operator.write("new/deep/made.txt", "mine")),
        ("lib", |operator| operator.write("lib/mine.rs", "mine")),
    ];
    for (path, change) in meanwhile {
        let operator = project("draft");
        Agent::of(&operator).renovate();
        change(&operator);
        let (before, run) = (snapshot(&operator.workspace), shown(&operator));
        assert_eq!(each(&run["waiting"]["obstacles"], "path"), [path]);
        let refusal = approve(&operator, &[], 1);
        assert_eq!(refusal["code"], "conflict");
        assert_has(text(&refusal["error"]), &format!("\n  {path} has "));
        assert_eq!((snapshot(&operator.workspace), &shown(&operator)["digest"]), (before, &run["digest"]));
    }
}

#[test]
fn chosen_files_land_and_the_rest_stays_in_the_draft() {
    let (operator, auto) = (project("draft"), project("auto"));
    let (before, mut agent) = (snapshot(&operator.workspace), Agent::of(&operator));
    agent.renovate();
    Agent::of(&auto).renovate();
    assert_has(text(&approve(&operator, &["--only", "a.tx"], 2)["error"]), "no change waits at `a.tx`");
    assert_has(text(&approve(&operator, &["--only", "lib/main.rs"], 1)["error"]), "without the change to lib");

    let approved = approve(&operator, &["--only", "./a.txt", "--only", "new/deep/made.txt"], 0);
    assert_eq!(approved["files"], json!(["a.txt", "new/deep/made.txt"]));
    assert!(operator.has("new/deep/made.txt") && operator.has("b.txt") && operator.has("src/util.rs"));
    assert_has(&agent.read("lib/main.rs"), "fn start");
    approve(&operator, &[], 0);
    assert_eq!(snapshot(&operator.workspace), snapshot(&auto.workspace));
    assert!(operator.calls(&[]).iter().all(|call| call["fate"].is_null() || call["fate"] == "landed"));
    operator.ok(&["undo", "--run", RUN]);
    assert_eq!(snapshot(&operator.workspace), before);
}

#[test]
fn a_call_of_which_only_some_files_were_chosen_says_so() {
    let operator = Operator::with_probe("draft");
    let call = write_two_files(&operator);
    approve(&operator, &["--only", "a"], 0);
    assert_eq!(fate(&operator, &call), "partly-landed");
    operator.ok(&["undo", "--run", RUN]);
    assert_eq!((fate(&operator, &call), operator.has("a")), ("drafted".into(), false));
    approve(&operator, &[], 0);
    assert_eq!((fate(&operator, &call), operator.has("a"), operator.has("b")), ("partly-landed".into(), false, true));
}

#[test]
fn what_is_left_of_a_call_counts_once_and_is_rejected_as_that_call() {
    let operator = Operator::with_probe("draft");
    operator.add_settings("[limits]\ndraft_bytes = '1MiB'");
    let call = write_two_files(&operator);
    let write = |path: &str| {
        let arguments = json!({"steps": [["write", format!("/workspace/{path}"), "x"]]}).to_string();
        operator.ok(&["call", "probe_work", "--run", RUN, "--args", &arguments])["id"].take()
    };
    write("chosen");
    approve(&operator, &["--only", "chosen"], 0);
    let later = write("later");
    approve(&operator, &["--only", "a"], 0);
    let rejected = operator.ok(&["reject", "--run", RUN])["calls"].take();
    assert_eq!(HashSet::<&Value>::from_iter(rejected.as_array().unwrap()), HashSet::from([&json!(call), &later]));
}

#[test]
fn pruning_keeps_the_record_of_a_call_that_an_approval_stands_for() {
    let operator = Operator::with_probe("draft");
    let call = write_two_files(&operator);
    approve(&operator, &["--only", "a"], 0);
    let ledger = rusqlite::Connection::open(operator.state.join("ledger.sqlite")).unwrap();
    ledger.execute("UPDATE bundles SET at = 0 WHERE call = (SELECT min(call) FROM bundles)", []).unwrap();
    operator.ok(&["prune", "--older-than", "1h", "--records", "0s"]);
    assert_eq!(fate(&operator, &call), "partly-landed");
    operator.ok(&["revoke", text(&operator.status("probe_work")["digest"])]);
    assert_eq!((&approve(&operator, &[], 1)["code"], operator.has("b")), (&json!("revoked"), false));
}

#[test]
fn a_moved_folder_says_that_it_has_gained_files_and_takes_no_protected_one_along_unseen() {
    let operator = project("draft");
    let mut agent = Agent::of(&operator);
    agent.rename("src", "lib");
    agent.delete("lib/util.rs");
    assert_eq!(shown(&operator)["waiting"]["obstacles"], json!([]));
    operator.write("src/deep/mine.rs", "mine\n");
    assert_has(text(&shown(&operator)["waiting"]["obstacles"][0]["problem"]), "files that the diff does not list");
    operator.write("src/CLAUDE.md", "Be brief.\n");
    assert_has(text(&approve(&operator, &[], 1)["error"]), "now holds /workspace/src/CLAUDE.md");
    fs::remove_file(operator.workspace.join("src/CLAUDE.md")).unwrap();
    assert_eq!(approve(&operator, &[], 0)["merged"], json!(["src"]));
    assert_eq!(operator.read("lib/deep/mine.rs"), "mine\n");

    operator.write("lib/CLAUDE.md", "Be brief.\n");
    agent.rename("lib", "one");
    agent.rename("one", "two");
    approve(&operator, &[], 0);
    assert!(operator.has("two/CLAUDE.md"));
}

#[test]
fn a_draft_lands_only_under_the_settings_of_that_moment() {
    let changes: [(&str, Meanwhile); 4] = [
        ("protected", |operator| operator.add_settings("[protect]\nalso_read_only = ['a.txt']")),
        ("dry_run", |operator| operator.edit("toolpen.toml", |all| all.replace("\"draft\"", "\"dry-run\""))),
        ("mount_changed", |operator| operator.edit("toolpen.toml", |all| all.replace("project\"", "project/src\""))),
        ("pin_changed", |operator| drop(operator.ok(&["unpin", "files"]))),
    ];
    for (code, change) in changes {
        let operator = project("draft");
        Agent::of(&operator).edit("a.txt", "one", "1");
        change(&operator);
        assert!(shown(&operator)["waiting"]["stopped"].is_string());
        assert_eq!((&approve(&operator, &[], 1)["code"], operator.read("a.txt")), (&json!(code), LINES.into()));
    }
}

#[test]
fn a_file_that_steers_an_agent_is_pointed_out_and_shown_whole_even_if_it_was_only_renamed() {
    let operator = project("draft");
    Agent::of(&operator).rename("a.txt", "CLAUDE.md");
    let run = shown(&operator);
    assert_has(text(&run["diff"]), "+++ b/CLAUDE.md\n@@ -0,0 +1,7 @@\n+one\n");
    assert_has(&operator.run(&["show", "--run", RUN]).stdout, "or run by themselves:\n  CLAUDE.md\n");
    operator.write("a.txt", format!("{LINES}unseen\n"));
    assert_eq!(approve(&operator, &[], 1)["code"], "conflict");
}

#[test]
fn lines_that_nobody_judged_do_not_move_out_of_a_masked_file() {
    let operator = project("draft");
    operator.add_settings("[protect]\nalso_masked = ['a.txt']");
    let mut agent = Agent::of(&operator);
    agent.edit("a.txt", "one", "1");
    agent.rename("a.txt", "plain.txt");
    operator.write("a.txt", format!("{LINES}password = hunter2hunter2\n"));
    assert_eq!((&approve(&operator, &[], 1)["code"], operator.has("plain.txt")), (&json!("conflict"), false));
}

#[test]
fn staged_calls_land_as_one_though_they_did_not_see_each_other() {
    let operator = project("ask");
    let (before, mut client) = (snapshot(&operator.workspace), Agent::of(&operator).0);
    let stage = |client: &mut Client, path: &str, old: &str, new: &str| {
        let result = client.call("files_edit", json!({"path": path, "old_text": old, "new_text": new}));
        id_of(&result).to_owned()
    };
    stage(&mut client, "a.txt", "one", "1");
    stage(&mut client, "a.txt", "seven", "7");
    let other = stage(&mut client, "b.txt", "one", "1");
    let clashing = stage(&mut client, "a.txt", "seven", "VII");
    assert_has(text(&approve(&operator, &[], 1)["error"]), "calls that did not see each other");
    operator.ok(&["reject", &clashing]);

    approve(&operator, &["--only", "a.txt"], 0);
    assert_eq!(operator.read("a.txt"), LINES.replace("one", "1").replace("seven", "7"));
    assert_eq!(fate(&operator, &other), "pending");
    approve(&operator, &[], 0);
    operator.ok(&["undo", "--run", RUN]);
    assert_eq!(snapshot(&operator.workspace), before);
}

#[test]
fn a_staged_call_does_not_land_with_its_run_once_what_it_read_has_changed() {
    let operator = Operator::with_probe("ask");
    operator.write("source", "old");
    let steps = json!({"steps": [["read", "/workspace/source"], ["write", "/workspace/copy", "old"]]}).to_string();
    operator.json(&["call", "probe_work", "--run", RUN, "--args", &steps], 1);
    operator.write("source", "newer");
    assert_has(text(&approve(&operator, &[], 1)["error"]), "/workspace/source has changed since it was read");
}

#[test]
#[ignore = "needs `script` from util-linux, for a terminal"]
fn on_a_terminal_the_diff_is_shown_and_a_person_is_asked() {
    let operator = project("draft");
    Agent::of(&operator).edit("a.txt", "one", "1");
    let line = format!("approve --run {RUN}");
    for (answer, first) in [("n\n", "one"), ("y\n", "1")] {
        let output = Output::of(&mut on_terminal(&operator, &line), answer.as_bytes());
        assert_has(&output.stdout, "+1");
        assert_has(&output.stdout, "Apply these changes? [y/N]");
        assert_eq!(operator.read("a.txt").lines().next(), Some(first));
    }
}
