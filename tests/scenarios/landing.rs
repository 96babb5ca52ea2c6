//! Changes as transactions: the three modes, approval, undo, conflicts and retention.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Client, Gate, Operator, Output, assert_has, snapshot, text, wait_until};

/// Steps of every kind, on the files that [`furnish`] writes.
pub fn renovation() -> Value {
    json!([
        ["write", "/workspace/run.sh", "echo new\n"],
        ["append", "/workspace/notes.txt", "three"],
        ["remove", "/workspace/old.txt"],
        ["rename", "/workspace/src", "/workspace/lib"],
        ["mkdir-all", "/workspace/new/deep"],
        ["write", "/workspace/new/deep/a b.txt", "a\r\n"],
    ])
}

pub fn furnish(operator: &Operator) {
    for (path, content) in
        [("run.sh", "echo old\n"), ("notes.txt", "one\ntwo\n"), ("old.txt", "old\n"), ("src/main.rs", "fn main() {}\n")]
    {
        operator.write(path, content);
    }
    fs::set_permissions(operator.workspace.join("run.sh"), PermissionsExt::from_mode(0o750)).unwrap();
}

fn id(call: &Value) -> &str {
    text(&call["id"])
}

fn write(path: &str, content: &str) -> Value {
    json!([["write", format!("/workspace/{path}"), content]])
}

#[test]
fn changes_land_with_their_modes_and_undo_restores_everything_once() {
    let operator = Operator::with_probe("auto");
    furnish(&operator);
    let before = snapshot(&operator.workspace);
    let call = operator.steps("probe_act", renovation(), "landed");
    assert_eq!(snapshot(&operator.workspace)[std::path::Path::new("run.sh")], (0o100750, "echo new\\n".into()));
    assert_eq!(
        (operator.read("notes.txt"), operator.read("lib/main.rs")),
        ("one\ntwo\nthree".into(), "fn main() {}\n".into())
    );
    assert!(!operator.has("old.txt") && !operator.has("src") && snapshot(&operator.workspace).len() == 7);
    let diff = operator.ok(&["show", id(&call)])["diff"].clone();
    for part in [
        "rename from src/main.rs\nrename to lib/main.rs",
        "deleted file mode 100644",
        "+three\n\\ No newline at end of file",
        "-echo old\n+echo new",
    ] {
        assert_has(text(&diff), part);
    }

    operator.ok(&["undo", id(&call)]);
    assert_eq!(snapshot(&operator.workspace), before);
    assert_has(&operator.refused(&["undo", id(&call)], "wrong_outcome"), "undone already");
}

#[test]
#[ignore = "needs git"]
fn git_applies_our_diff_to_the_same_result() {
    let (ours, gits) = (Operator::with_probe("auto"), Operator::bare());
    let mut steps = renovation();
    steps
        .as_array_mut()
        .unwrap()
        .extend([json!(["write", "/workspace/odd\"\n\u{1b}é", "x\ry\n"]), json!(["write", "/workspace/empty", ""])]);
    [&ours, &gits].into_iter().for_each(furnish);
    let diff = ours.ok(&["show", id(&ours.steps("probe_act", steps, "landed"))])["diff"].clone();
    let applied = Output::of(Command::new("git").arg("apply").current_dir(&gits.workspace), text(&diff).as_bytes());
    assert_eq!(applied.status, 0, "{}\n{}", applied.stderr, text(&diff));
    let contents = |operator: &Operator| {
        snapshot(&operator.workspace).into_iter().map(|(path, (_, content))| (path, content)).collect::<Vec<_>>()
    };
    assert_eq!(contents(&ours), contents(&gits));
}

#[test]
fn binary_and_very_large_files_are_summarised() {
    let operator = Operator::with_probe("dry-run");
    let steps = json!([
        ["write", "/workspace/a.bin", "\0"],
        ["fill", "/workspace/big", "3000000"],
        ["mkdir", "/workspace/empty"]
    ]);
    let diff = operator.steps("probe_act", steps, "dry-run")["diff"].clone();
    for line in [
        "Binary files /dev/null and b/a.bin differ",
        "Large files /dev/null and b/big differ",
        "new empty folder empty",
    ] {
        assert_has(text(&diff), line);
    }
    let long = operator.steps("probe_act", write("long.txt", &"line\n".repeat(50_000)), "dry-run");
    assert_has(text(&long["diff"]), "more lines for this file]");
    assert_has(&operator.run(&["show", id(&long)]).stderr, "add --full");
    assert_eq!(operator.run(&["show", id(&long), "--full"]).stdout.matches("+line\n").count(), 50_000);
    assert!(
        text(&operator.steps("probe_act", json!([["many", "/workspace/d", "3000"]]), "dry-run")["diff"]).len() < 70_000
    );
}

#[test]
fn under_ask_nothing_lands_until_a_person_approves_and_an_approval_works_once() {
    let operator = Operator::with_probe("ask");
    let message = Client::connect(&operator, "agent").fails("probe_act", json!({"steps": write("a.txt", "a")}));
    let staged = &operator.calls(&["--outcome", "staged"])[0];
    assert_has(&message, "staged, not applied");
    assert_has(&message, &format!("toolpen approve {}", id(staged)));
    assert!(!operator.has("a.txt"));

    let approvals: Vec<_> = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| operator.run(&["approve", id(staged)]).status))
            .map(|thread| thread.join().unwrap())
            .into()
    });
    assert_eq!((approvals.iter().filter(|status| **status == 0).count(), operator.read("a.txt")), (1, "a".into()));
    let landed = operator.ok(&["show", id(staged)]);
    assert_eq!((&landed["outcome"], &landed["result"]), (&json!("landed"), &json!(["ok"])));
    operator.ok(&["undo", id(staged)]);
    operator.refused(&["approve", id(staged)], "wrong_outcome");
    assert!(!operator.has("a.txt"));
}

#[test]
fn a_rejected_or_unknown_call_cannot_be_approved() {
    let operator = Operator::with_probe("ask");
    let rejected = operator.steps("probe_act", write("a.txt", "b"), "staged");
    operator.ok(&["reject", id(&rejected)]);
    operator.refused(&["approve", id(&rejected)], "wrong_outcome");
    operator.refused(&["approve", "1-guess"], "unknown_call");
    assert!(!operator.has("a.txt"));
}

#[test]
fn a_dry_run_is_marked_stays_valid_and_can_never_land() {
    let operator = Operator::with_probe("dry-run");
    let mut client = Client::connect(&operator, "agent");
    let (tool, result) =
        (client.tool("probe_act").unwrap(), client.call("probe_act", json!({"steps": write("a.txt", "a\n")})));
    assert!(result["isError"] == false && jsonschema::is_valid(&tool["outputSchema"], &result["structuredContent"]));
    assert_has(text(&result["content"][0]["text"]), "not applied");
    assert_has(text(&result["structuredContent"]["_dry_run"]["diff"]), "+a\n");
    operator.pin("probe-1.0.0.wasm", "auto");
    operator.refused(&["approve", id(&operator.calls(&[])[0])], "wrong_outcome");
    assert!(!operator.has("a.txt"));
}

#[test]
fn a_trap_an_error_or_a_limit_lands_nothing() {
    let operator = Operator::with_probe("auto");
    furnish(&operator);
    let before = snapshot(&operator.workspace);
    for (end, code) in [
        (json!(["trap"]), "trap"),
        (json!(["exit", "0"]), "trap"),
        (json!(["fail", "no"]), "tool_error"),
        (json!(["alloc", "999"]), "limit_memory"),
    ] {
        let steps = renovation().as_array().unwrap().iter().cloned().chain([end]).collect();
        assert_eq!(operator.steps("probe_act", steps, "failed")["code"], code);
        assert_eq!(snapshot(&operator.workspace), before);
    }
}

#[test]
fn a_persons_edit_is_never_lost() {
    let operator = Operator::with_probe("ask");
    for edited in ["run.sh", "old.txt", "lib/added.rs", "new/deep/a b.txt", "read.txt"] {
        fs::remove_dir_all(&operator.workspace).unwrap();
        furnish(&operator);
        operator.write("read.txt", "a");
        let steps =
            renovation().as_array().unwrap().iter().cloned().chain([json!(["read", "/workspace/read.txt"])]).collect();
        let call = operator.steps("probe_act", steps, "staged");
        operator.write(edited, "echo own\n");
        let theirs = snapshot(&operator.workspace);
        assert_has(
            &operator.refused(&["approve", id(&call)], "conflict"),
            &format!("/workspace/{}", edited.trim_end_matches("/added.rs")),
        );
        assert_eq!(snapshot(&operator.workspace), theirs);
    }

    let call = operator.steps("probe_act", renovation(), "staged");
    operator.ok(&["approve", id(&call)]);
    operator.write("run.sh", "echo own\n");
    let theirs = snapshot(&operator.workspace);
    assert_has(&operator.refused(&["undo", id(&call)], "conflict"), "/workspace/run.sh");
    assert_eq!(snapshot(&operator.workspace), theirs);

    operator.write("run.sh", "echo new\n");
    operator.write("new/theirs.txt", "kept");
    assert_eq!(operator.ok(&["undo", id(&call)])["kept"], json!(["/workspace/new"]));
    assert_eq!((operator.read("new/theirs.txt"), operator.read("run.sh")), ("kept".into(), "echo old\n".into()));
}

#[test]
fn landing_writes_through_no_hard_link_and_no_folder_swapped_for_a_symlink() {
    let operator = Operator::with_probe("ask");
    fs::create_dir(operator.path("outside")).unwrap();
    fs::write(operator.path("outside/a.txt"), "old").unwrap();
    let outside = snapshot(&operator.path("outside"));
    fs::hard_link(operator.path("outside/a.txt"), operator.workspace.join("linked")).unwrap();
    operator
        .ok(&["approve", id(&operator.steps("probe_act", json!([["append", "/workspace/linked", "er"]]), "staged"))]);
    assert_eq!(operator.read("linked"), "older");

    operator.write("sub/a.txt", "old");
    let calls = ["sub/a.txt", "sub/b.txt"].map(|path| operator.steps("probe_act", write(path, "new"), "staged"));
    fs::remove_dir_all(operator.workspace.join("sub")).unwrap();
    symlink("../outside", operator.workspace.join("sub")).unwrap();
    calls.iter().for_each(|call| drop(operator.refused(&["approve", id(call)], "conflict")));

    let call = operator.steps("probe_act", write("b.txt", "new"), "staged");
    fs::rename(&operator.workspace, operator.path("moved")).unwrap();
    symlink("outside", &operator.workspace).unwrap();
    operator.refused(&["approve", id(&call)], "mount_changed");
    assert_eq!(snapshot(&operator.path("outside")), outside);
}

#[test]
fn landing_checks_the_pin_and_the_settings_again() {
    let operator = Operator::with_probe("ask");
    let call = operator.steps("probe_act", write("a.txt", "a"), "staged");
    let settings = fs::read_to_string(operator.dir.join("toolpen.toml")).unwrap();
    for (changed, code) in [
        (settings.replace("\"ask\"", "\"dry-run\""), "dry_run"),
        (format!("{settings}disabled = ['act']"), "disabled"),
        (format!("{settings}[protect]\nalso_read_only = ['*.txt']"), "protected"),
    ] {
        operator.edit("toolpen.toml", |_| changed);
        operator.refused(&["approve", id(&call)], code);
    }
    operator.edit("toolpen.toml", |_| settings);
    operator.pin(&operator.pack("probe", "1.0.1", crate::support::PROBE), "ask");
    operator.refused(&["approve", id(&call)], "pin_changed");
    assert!(!operator.has("a.txt"));
}

#[test]
fn calls_on_different_files_land_side_by_side_and_of_two_that_conflict_one_says_why_not() {
    let (gate, operator) = &Gate::with_probe("auto");
    std::thread::scope(|scope| {
        for (n, tool) in ["probe_act", "probe_work"].into_iter().cycle().take(8).enumerate() {
            let steps =
                json!([["mkdir-all", "/workspace/d"], ["write", format!("/workspace/d/{n}"), "x"], ["sleep", "20"]]);
            scope.spawn(move || operator.steps(tool, steps, "landed"));
        }
    });
    assert_eq!(snapshot(&operator.workspace).len(), 9);

    let mut client = Client::connect(operator, "agent");
    let slow = client.send_steps("probe_act", json!([["write", "/workspace/both", "slow"], gate.step()]));
    gate.while_holding(1, || drop(operator.steps("probe_work", write("both", "quick"), "landed")));
    assert_has(
        text(&client.reply(slow)["result"]["content"][0]["text"]),
        "no file changed, because /workspace/both has been created",
    );
    assert_eq!(operator.read("both"), "quick");
}

#[test]
fn the_state_mount_is_private_to_a_pack_and_follows_the_same_rules() {
    let operator = Operator::with_probe("ask");
    operator.pin(&operator.pack("other", "1", crate::support::PROBE), "auto");
    let seen = |tool| operator.steps(tool, json!([["list", "/state"]]), "ok")["result"][0].clone();
    let call =
        operator.steps("probe_act", json!([["write", "/state/memo", "x"], ["write", "/workspace/a", "x"]]), "staged");
    assert_has(text(&call["diff"]), "+++ b/state/memo");
    assert_eq!(seen("probe_act"), "");
    operator.ok(&["approve", id(&call)]);
    assert_eq!([seen("probe_act"), seen("other_act")], ["memo", ""]);
    operator.ok(&["undo", id(&call)]);
    assert_eq!(seen("probe_act"), "");
}

#[test]
fn kept_changes_stay_within_their_size_and_age_and_undo_says_when_they_are_gone() {
    let operator = Operator::with_probe("auto");
    operator.add_settings("[retention]\nsize = '1MiB'");
    let fill = |name: u32, bytes: u32| json!([["fill", format!("/workspace/{name}"), bytes.to_string()]]);
    let calls: Vec<Value> = (0..5).map(|name| operator.steps("probe_act", fill(name, 400_000), "landed")).collect();
    assert_eq!(fs::read_dir(operator.state.join("changes")).unwrap().count(), 2);
    assert_has(&operator.refused(&["undo", id(&calls[0])], "pruned"), "its pre-images are gone");
    operator.ok(&["undo", id(&calls[4])]);
    assert_eq!(operator.steps("probe_act", fill(9, 2_000_000), "failed")["code"], "limit_retention");

    assert_eq!(operator.ok(&["prune"])["changes"], 0);
    operator.add_settings("age = '0s'");
    assert_eq!(operator.ok(&["prune"])["changes"], 2);
    assert_eq!((fs::read_dir(operator.state.join("changes")).unwrap().count(), operator.calls(&[]).len()), (0, 6));
    assert_eq!(operator.ok(&["prune", "--records", "0s"])["records"], 5);
}

#[test]
fn damaged_staged_changes_never_land() {
    let operator = Operator::with_probe("ask");
    let call = operator.steps("probe_act", write("a.txt", "honest"), "staged");
    let path = operator.state.join("changes").join(id(&call));
    let good = fs::read(&path).unwrap();
    for word in [&b"honest"[..], b"a.txt"] {
        let mut bad = good.clone();
        bad[memchr::memmem::find(&good, word).unwrap()] = b'b';
        fs::write(&path, bad).unwrap();
        operator.refused(&["approve", id(&call)], "damaged");
        assert!(snapshot(&operator.workspace).is_empty());
    }
}

#[test]
fn a_call_that_waits_to_land_is_staged_if_the_mode_has_become_ask_and_lands_nothing_if_cancelled() {
    let operator = Operator::with_probe("auto");
    let mut client = Client::connect(&operator, "agent");
    let landing = fs::File::create(operator.state.join("locks/landing")).unwrap();
    let kept = || fs::read_dir(operator.state.join("changes")).unwrap().count();
    landing.lock().unwrap();
    let cancelled = client.send_steps("probe_act", write("a", "a"));
    wait_until("its changes are kept", || kept() == 1);
    client.notify("notifications/cancelled", json!({"requestId": cancelled}));
    client.succeeds("probe_nothing", json!({}));
    landing.unlock().unwrap();
    wait_until("it has ended", || operator.calls(&["--tool", "probe_act"])[0]["code"] != "unfinished" && kept() == 0);
    assert_eq!(operator.calls(&["--tool", "probe_act"])[0]["code"], "cancelled");

    landing.lock().unwrap();
    let asked = client.send_steps("probe_act", write("a", "a"));
    wait_until("its changes are kept", || kept() == 1);
    operator.edit("toolpen.toml", |settings| settings.replace("auto", "ask"));
    drop(landing);
    assert_has(text(&client.reply(asked)["result"]["content"][0]["text"]), "staged, not applied");
    assert!(!operator.has("a"));
}

#[test]
fn calls_that_nobody_approved_cost_no_undo_and_no_unbounded_index() {
    let operator = Operator::with_probe("ask");
    operator.add_settings("[retention]\nsize = '1MiB'");
    let stage =
        |name: &str| operator.steps("probe_act", json!([["fill", format!("/workspace/{name}"), "600000"]]), "staged");
    let landed = stage("landed");
    operator.ok(&["approve", id(&landed)]);
    let [old, new] = ["old", "new"].map(stage);
    operator.refused(&["approve", id(&old)], "pruned");
    operator.ok(&["undo", id(&landed)]);
    operator.ok(&["approve", id(&new)]);

    let deep = format!("/workspace/{}", vec!["\u{1}".repeat(250); 16].join("/"));
    assert_eq!(operator.steps("probe_act", json!([["many", deep, "1500"]]), "failed")["code"], "too_large");
}
