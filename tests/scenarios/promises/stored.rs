//! What each release stored opens whole, and works.

use std::fs;

use serde_json::{Value, json};

use super::release::Release;
use crate::ledger::read_only::Frozen;
use crate::support::{Console, HttpServer, Operator, Output, assert_has, sha256, snapshot, text};

/// A later release may say more.
fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(_), Value::Object(then)) => then.iter().all(|(key, then)| holds(&now[key], then)),
        (Value::Array(now), Value::Array(then)) => then.iter().all(|then| now.iter().any(|now| holds(now, then))),
        _ => now == then,
    }
}

#[track_caller]
fn assert_holds(now: &Value, then: &Value) {
    assert!(holds(now, then), "expected all of {then}\nin {now}");
}

fn records(operator: &Operator) -> Value {
    operator.run(&["ledger", "export"]).stdout.lines().map(|line| line.parse::<Value>().unwrap()).collect()
}

/// The tools that a token's holder is shown, unless it is refused.
fn tools_for(server: &HttpServer, token: &str) -> Option<Vec<String>> {
    (server.client(token).send("ping", json!({})).status != 401).then(|| {
        let listing = server.client(token).initialized("2025-11-25", json!({})).request("tools/list", json!({}));
        listing["result"]["tools"].as_array().unwrap().iter().map(|tool| text(&tool["name"]).to_owned()).collect()
    })
}

#[test]
fn every_record_reads_as_it_did_and_the_chain_goes_on() {
    for release in Release::each() {
        let operator = &release.operator;
        assert_holds(&operator.ok(&["calls"]), &release.said("calls"));
        assert_holds(&operator.ok(&["history"]), &release.said("history"));
        assert_holds(&records(operator), &release.said("records"));
        assert_has(&operator.ok(&["toolset", release.fact("marked")]).to_string(), "Repeats its input.");

        operator.steps("probe_look", json!([["big", "2"]]), "ok");
        let verified = operator.ok(&["verify", "--ledger", "--heads", "said/heads.json"]);
        assert!(verified["records"].as_u64() > release.said("heads")["records"].as_u64(), "{verified}");
        assert_eq!((&verified["pruned"], &verified["warnings"]), (&release.said("heads")["pruned"], &json!([])));
    }
}

#[test]
fn the_first_releases_values_outlast_any_retention() {
    let release = Release::each().next().unwrap();
    release.operator.add_settings("[retention.values]\nage = '1ms'\nsize = '1KiB'");
    assert_eq!(release.operator.ok(&["prune"])["values"], 0);
    assert_holds(&records(&release.operator), &release.said("records"));
}

#[test]
fn a_call_that_waited_in_the_intake_is_taken_in() {
    for release in Release::each() {
        let operator = &release.operator;
        for file in fs::read_dir(operator.path("waiting")).unwrap().map(Result::unwrap) {
            fs::copy(file.path(), operator.state.join(file.file_name())).unwrap();
        }
        let call = operator.ok(&["show", release.fact("waiting")]);
        assert_eq!((&call["outcome"], text(&call["result"][0]).len()), (&json!("ok"), 3));
        operator.ok(&["verify", "--ledger", "--heads", "said/heads.json"]);
    }
}

#[test]
fn a_read_only_copy_is_read_whole_and_stays_as_it_was() {
    for release in Release::each() {
        let operator = &release.operator;
        let (_frozen, before) = (Frozen::state_of(operator), snapshot(&operator.path("")));
        assert_holds(&operator.ok(&["calls"]), &release.said("calls"));
        assert_holds(&operator.ok(&["history"]), &release.said("history"));
        assert_holds(&operator.ok(&["list"]), &release.said("list"));
        assert_holds(&operator.ok(&["token", "list"]), &release.said("tokens"));
        assert_holds(&records(operator), &release.said("records"));
        assert_has(text(&operator.ok(&["show", release.fact("landed")])["diff"]), "-edited before\n");
        assert_has(&operator.run(&["runs"]).stderr, "a landing that is not finished");
        operator.ok(&["verify", "--ledger", "--heads", "said/heads.json"]);
        assert!(snapshot(&operator.path("")) == before);
    }
}

#[test]
fn every_pin_keeps_its_standing_and_its_settings_and_runs() {
    for release in Release::each() {
        let operator = &release.operator;
        assert_holds(&operator.ok(&["list"]), &release.said("list"));
        assert_eq!(operator.ok(&["verify"])["warnings"], json!([]));
        let standings =
            ["probe_look", "probe_peek", "probe_glance"].map(|tool| operator.status(tool)["standing"].take());
        assert_eq!(standings, ["promoted", "probation", "quarantined"]);

        let read = operator.steps("probe_look", json!([["read", "/workspace/edited.txt"]]), "ok");
        assert_has(&read["result"].to_string(), "edited after");
        let own = operator.steps("probe_act", json!([["read", "/state/memory"], ["env"]]), "ok")["result"].to_string();
        ["kept", "LANG=C.UTF-8"].iter().for_each(|found| assert_has(&own, found));
        operator.steps("probe_glance", json!([]), "refused");
        assert_eq!(operator.call("notes_save", json!({"text": "tea"}))["outcome"], "dry-run");

        let said = operator.call("echo_say", json!({"text": "hello", "loud": true, "path": "a"}));
        assert_eq!(said["result"], r#"["echo_say", "-l", "--", "/workspace/a"] Ok("hello")"#);
        let shown = operator.call("rich_show", json!({"media_type": "image/png", "uri": "https://example.com/"}));
        assert_eq!(shown["result"][1], json!({"type": "image", "data": "iVBORw==", "mimeType": "image/png"}));
        assert_has(&operator.call("up_get_key", json!({}))["result"].to_string(), "a key of 11 characters");
        assert_eq!(operator.status("up_get_key")["confine_with"], "toolpen pin --server up --confined");
    }
}

#[test]
fn a_waiver_holds_as_it_was_written_once_the_lock_has_the_newest_version() {
    for release in Release::each() {
        let operator = &release.operator;
        let lock = || fs::read_to_string(operator.dir.join("toolpen.lock")).unwrap();
        let waiver = lock().split("[[pin").find(|table| table.starts_with(".waiver]]")).unwrap().to_owned();
        operator.ok(&["unpin", "echo"]);
        assert_has(&lock(), "\nversion = 2\n");
        assert_has(&lock(), &waiver);
        assert_eq!(operator.ok(&["lint", "--allow-warnings"])["findings"][0]["waived"], "it is a lesson");
        operator.status("rich_show");
    }
}

#[test]
fn landed_changes_are_undone_and_waiting_calls_are_approved() {
    for release in Release::each() {
        let operator = &release.operator;
        assert_has(text(&operator.ok(&["show", release.fact("landed")])["diff"]), "-edited before\n+edited after\n");
        operator.ok(&["undo", release.fact("landed")]);
        assert_eq!(
            [operator.read("edited.txt"), operator.read("removed.txt")],
            ["edited before\n", "removed before\n"]
        );
        assert!(!operator.has("made") && !operator.state.join("private/probe/memory").exists());

        for waiting in ["pending", "held", "hashed"] {
            operator.ok(&["approve", release.fact(waiting)]);
            assert_eq!(operator.read(&format!("{waiting}.txt")), format!("{waiting}\n"));
        }
        operator.refused(&["approve", release.fact("rejected")], "wrong_outcome");
    }
}

#[test]
fn a_landing_that_was_cut_short_is_reversed() {
    for release in Release::each() {
        let operator = &release.operator;
        assert!(operator.read("half.txt") == "half after\n" && operator.has("late") && !operator.has("gone.txt"));
        let said = operator.run(&["list"]).stderr;
        assert_has(&said, &format!("reversed the interrupted landing of the call {}", release.fact("interrupted")));
        assert_eq!([operator.read("half.txt"), operator.read("gone.txt")], ["half before\n", "gone before\n"]);
        let left: Vec<String> = snapshot(&operator.workspace).keys().map(|path| path.display().to_string()).collect();
        assert_eq!(left, ["edited.txt", "gone.txt", "half.txt", "lead.txt", "made", "made/new.txt"]);
    }
}

#[test]
fn a_held_update_is_accepted_and_rollback_stops_at_the_revoked_pin() {
    for release in Release::each() {
        let (operator, console) = (&release.operator, Console::of(&release.operator));
        console.submit(console.get("/updates/notes").says(200, "send_to"), "accept", "accept=widening");
        assert_eq!(operator.status("notes_save")["digest"], release.fact("notes-2.0.0"));
        for earlier in ["notes-1.1.0", "notes-1.0.0"] {
            operator.ok(&["rollback", "notes"]);
            assert_eq!(operator.status("notes_save")["digest"], release.fact(earlier));
        }
        operator.json(&["rollback", "notes"], 1);
    }
}

#[test]
fn a_token_keeps_its_scope_and_a_withdrawn_one_stays_so() {
    for release in Release::each() {
        assert_holds(&release.operator.ok(&["token", "list"]), &release.said("tokens"));
        let server = HttpServer::start(&release.operator, &[]);
        assert_eq!(tools_for(&server, release.fact("token")).unwrap(), ["probe_look"]);
        assert_eq!(tools_for(&server, release.fact("withdrawn")), None);
    }
}

#[test]
fn an_export_still_knows_its_own_files() {
    for release in Release::each() {
        let operator = &release.operator;
        let export = || operator.ok(&["skills", "export", "skills"])["skills"][0]["change"].take();
        assert_eq!(export(), "unchanged");
        operator.ok(&["unpin", "probe"]);
        assert_eq!(export(), "removed");
        assert!(!operator.path("skills/triage").exists());
    }
}

#[test]
fn an_adopted_folder_finds_its_state_where_it_was_left() {
    for release in Release::each() {
        let operator = &release.operator;
        // Settles the journal, which names the state's present place.
        operator.ok(&["list"]);
        let key = |root: &str| sha256(root)[..24].to_owned();
        let (old, new) = (key(&format!("{}/ops", release.fact("top"))), key(operator.dir.to_str().unwrap()));
        let state = operator.path("home/.local/share/toolpen").join(release.fact("state").replace(&old, &new));
        fs::create_dir_all(state.parent().unwrap()).unwrap();
        fs::rename(&operator.state, &state).unwrap();
        // That release kept no list of folders, and marked this one as adopted by its path.
        fs::remove_file(state.join("folders.json")).unwrap();
        fs::write(state.join(format!("adopted-{new}")), operator.dir.to_str().unwrap()).unwrap();

        let mut command = operator.command(&["show", release.fact("violation"), "--json"]);
        command.env_remove("TOOLPEN_DIR").env_remove("TOOLPEN_STATE").current_dir(&operator.dir);
        assert_eq!(Output::of(&mut command, b"").json()["outcome"], "violation");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_fleets_database_serves_a_new_host_and_its_old_one() {
    for mut release in Release::each() {
        let _postgres = release.join_fleet();
        let (old, new) = (&release.operator, release.operator.sibling("third"));
        assert_holds(&records(&new), &release.said("records"));
        assert_eq!(new.status("probe_glance")["standing"], "quarantined");
        assert_eq!(new.status("probe_look")["evidence"], 2);
        assert!(tools_for(&HttpServer::start(&new, &[]), release.fact("fleet-token")).unwrap().len() > 1);

        for (host, other) in [(old, &new), (&new, old)] {
            let call = host.steps("probe_look", json!([["big", "3"]]), "ok");
            assert_eq!(other.calls(&[])[0]["id"], call["id"]);
        }
        let verified = old.ok(&["verify", "--ledger", "--heads", "said/fleet-heads.json"]);
        assert_eq!((verified["heads"].as_array().unwrap().len(), &verified["warnings"]), (3, &json!([])));
    }
}
