//! Tamper evidence, exports and `keep = "hashes"`, in whichever store the scenarios run on.

mod network;
pub mod read_only;
pub mod values;

use std::fs;

use serde_json::{Value, json};

use crate::support::{Client, Operator, PROBE, assert_has, snapshot, text};

/// With calls 1 to 4, of which the second has landed and the third has been undone.
fn busy() -> (Operator, Vec<String>) {
    let operator = Operator::with_probe("auto");
    let calls = [
        operator.steps("probe_look", json!([["fail", "no\0"]]), "failed"),
        operator.steps("probe_act", json!([["write", "/workspace/a", "a"]]), "landed"),
        operator.steps("probe_act", json!([["write", "/workspace/b", "b"]]), "landed"),
        operator.call("no such tool", json!({})),
    ];
    operator.ok(&["undo", text(&calls[2]["id"])]);
    (operator, calls.iter().map(|call| text(&call["id"]).to_owned()).collect())
}

/// Each finding's code and record.
fn faults(operator: &Operator, flags: &[&str]) -> Vec<String> {
    let output = operator.run(&[&["verify", "--ledger", "--json"], flags].concat());
    let findings = output.json()["findings"].take();
    let faults: Vec<_> = findings
        .as_array()
        .unwrap()
        .iter()
        .map(|found| format!("{} {}", text(&found["code"]), text(&found["record"])))
        .collect();
    assert_eq!(output.status, i32::from(!faults.is_empty()));
    faults
}

fn export(operator: &Operator) -> Vec<Value> {
    operator.run(&["ledger", "export"]).stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn an_edited_removed_reordered_or_added_record_is_found_and_named() {
    let swap = |table: &str, key: &str, a: &str, b: &str| {
        format!(
            "UPDATE {table} SET {key} = -1 WHERE {key} = {a}; UPDATE {table} SET {key} = {a} WHERE {key} = {b};
             UPDATE {table} SET {key} = {b} WHERE {key} = -1"
        )
    };
    for (sql, expected) in [
        ("UPDATE calls SET arguments = '{}' WHERE seq = 2".to_owned(), "edited call 2-"),
        ("UPDATE calls SET fate = 'landed' WHERE seq = 3".to_owned(), "edited call 3-"),
        ("UPDATE calls SET link = link - 1, fate = 'landed' WHERE seq = 3".to_owned(), "edited call 3-"),
        ("UPDATE decisions SET who = 'other' WHERE seq = 2".to_owned(), "edited decision 2"),
        ("UPDATE toolsets SET packs = '[]'".to_owned(), "edited toolset "),
        ("DELETE FROM calls WHERE seq = 1".to_owned(), "removed call 1"),
        ("DELETE FROM calls WHERE seq = 2; DELETE FROM links WHERE kind = 'call' AND seq = 2".to_owned(), "removed links "),
        (swap("calls", "seq", "1", "2"), "added call 1-"),
        (swap("links", "n", "1", "2"), "reordered decision "),
        ("UPDATE links SET hash = 'x' WHERE n = 2".to_owned(), "reordered "),
        ("INSERT INTO gaps (seq, writer, link, host, at, first, last, opening, closing) VALUES (1, 'w', 1, '', 0, 1, 1, '', '')".to_owned(), "added gap 1"),
    ] {
        let (operator, _) = busy();
        assert_eq!(faults(&operator, &[]), [""; 0]);
        operator.tamper(&sql);
        let found = faults(&operator, &[]);
        assert!(found.iter().any(|fault| fault.starts_with(expected)), "{sql}: {found:?}");
    }
}

#[test]
fn a_head_that_is_no_digest_is_named_and_does_not_stop_the_audit() {
    let (operator, _) = busy();
    fs::write(operator.path("heads"), operator.run(&["verify", "--ledger"]).stdout).unwrap();
    operator.tamper("UPDATE links SET hash = '' WHERE n = (SELECT max(n) FROM links)");
    let found = faults(&operator, &["--heads", "heads"]).join("\n");
    ["reordered ", "rewritten link "].iter().for_each(|fault| assert_has(&found, fault));
}

#[test]
fn every_column_of_every_record_is_under_its_digest() {
    let (operator, _) = busy();
    let ledger = rusqlite::Connection::open(operator.state.join("ledger.sqlite")).unwrap();
    let exported = export(&operator);
    for kind in ["call", "decision", "toolset"] {
        let record = exported.iter().find(|record| record["kind"] == kind).unwrap();
        for column in ledger.prepare(&format!("SELECT * FROM {kind}s")).unwrap().column_names() {
            assert!(column == "nonce" || record.get(column).is_some(), "{kind}.{column}");
        }
    }
}

#[test]
fn saved_heads_show_a_cut_tail_which_nothing_else_can() {
    let (operator, _) = busy();
    let (as_text, as_json) =
        (operator.run(&["verify", "--ledger"]).stdout, operator.run(&["verify", "--ledger", "--json"]).stdout);
    assert_has(&as_text, "in 1 chain checked; all are whole");
    fs::write(operator.path("heads.txt"), format!("\u{feff}\r\n{}", as_text.replace('\n', "\r\n"))).unwrap();
    fs::write(operator.path("heads.json"), as_json).unwrap();
    operator.call("probe_nothing", json!({}));
    assert_eq!(faults(&operator, &["--heads", "heads.txt"]), [""; 0]);

    operator.tamper(
        "DELETE FROM calls WHERE seq = 5; DELETE FROM decisions WHERE action = 'undo';
         DELETE FROM links WHERE n >= (SELECT max(n) FROM links WHERE kind = 'decision')",
    );
    assert_eq!(faults(&operator, &[]), [""; 0]);
    for file in ["heads.txt", "heads.json"] {
        assert!(faults(&operator, &["--heads", file])[0].starts_with("cut links "));
    }
    // A host writes on from the cut, or in a fleet sends the lost links again.
    operator.call("probe_nothing", json!({}));
    assert_eq!(faults(&operator, &["--heads", "heads.txt"]).len(), usize::from(operator.fleet.is_none()));
    fs::write(operator.path("heads.txt"), "").unwrap();
    assert_has(text(&operator.json(&["verify", "--ledger", "--heads", "heads.txt"], 2)["error"]), "holds no head");
}

#[test]
fn pruning_keeps_the_chain_checkable_and_hides_no_tampering() {
    let (operator, ids) = busy();
    operator.steps("probe_look", json!([["write", "/workspace/lie", ""]]), "violation");
    for older_than in ["1h", "0s"] {
        fs::write(operator.path("heads"), operator.run(&["verify", "--ledger"]).stdout).unwrap();
        operator.call("no such tool", json!({}));
        assert_ne!(operator.ok(&["prune", "--records", "0s", "--older-than", older_than])["records"], 0);
        assert_eq!(faults(&operator, &["--heads", "heads"]), [""; 0]);
        assert_has(&operator.run(&["verify", "--ledger", "--heads", "heads"]).stdout, "Check that somebody meant to");
    }
    operator.refused(&["show", &ids[1]], "unknown_call");
    assert_eq!(operator.calls(&[]).len(), 2);
    assert_ne!(operator.ok(&["verify", "--ledger"])["pruned"], 0);

    operator.tamper("DELETE FROM calls WHERE seq = 5; DELETE FROM links WHERE kind = 'call' AND seq = 5");
    assert!(faults(&operator, &[])[0].starts_with("removed links "));
    operator.tamper("UPDATE gaps SET last = last + 1");
    assert!(faults(&operator, &[]).contains(&"edited gap 1".to_owned()));
}

#[test]
fn a_link_that_is_added_cannot_vouch_for_other_arguments() {
    let (operator, ids) = busy();
    fs::write(operator.path("heads"), operator.run(&["verify", "--ledger"]).stdout).unwrap();
    operator.ok(&["undo", &ids[1]]);
    assert_has(
        &operator.run(&["verify", "--ledger", "--heads", "heads"]).stdout,
        &format!("is decided: call {}", ids[1]),
    );

    // The second call becomes a copy of the third, under a new link with its digests.
    let copied = "nonce, started, run, arguments, fate, micros, trace, result";
    operator.tamper(&format!(
        "UPDATE calls SET ({copied}) = (SELECT {copied} FROM calls WHERE seq = 3), link = (SELECT max(n) + 1 FROM links) WHERE seq = 2;
         INSERT INTO links (n, writer, kind, seq, bytes, fixed, rest, hash)
         SELECT (SELECT max(n) + 1 FROM links), writer, kind, 2, bytes, fixed, rest, '' FROM links WHERE n = (SELECT link FROM calls WHERE seq = 3)"
    ));
    assert!(faults(&operator, &[]).iter().any(|fault| fault.starts_with("edited call 2-")));
}

#[test]
fn a_decision_vouches_for_no_record_that_was_edited() {
    let (operator, ids) = busy();
    let own = rusqlite::Connection::open(operator.state.join("ledger.sqlite")).unwrap();
    own.execute("UPDATE calls SET client = 'other' WHERE seq = 2", []).unwrap();
    assert_has(text(&operator.json(&["undo", &ids[1]], 2)["error"]), "has been altered");
    assert_eq!((faults(&operator, &[]), operator.has("a")), (vec![format!("edited call {}", ids[1])], true));
}

#[test]
fn an_audit_lists_a_thousand_findings_and_counts_the_rest() {
    let operator = Operator::with_probe("auto");
    let mut client = Client::connect(&operator, "agent");
    (0..1003).for_each(|_| drop(client.request("tools/call", json!({"name": "absent"}))));
    operator.tamper("UPDATE calls SET client = 'another'");
    let audit = operator.json(&["verify", "--ledger"], 1);
    assert_eq!((audit["findings"].as_array().unwrap().len(), &audit["unlisted"]), (1000, &json!(3)));
}

#[test]
fn an_export_has_each_record_once_as_a_line_of_json() {
    let (operator, ids) = busy();
    let exported = export(&operator);
    assert_eq!(json!(exported.len()), operator.ok(&["verify", "--ledger"])["records"]);
    let calls: Vec<_> = exported.iter().filter(|record| record["kind"] == "call").collect();
    assert_eq!(calls.iter().map(|call| text(&call["id"])).collect::<Vec<_>>(), [&ids[0], &ids[1], &ids[3], &ids[2]]);
    assert_eq!((&calls[3]["fate"], &calls[3]["arguments"]["steps"][0][1]), (&json!("undone"), &json!("/workspace/b")));
    assert_eq!(exported.last().unwrap()["action"], "undo");
}

#[test]
fn under_hashes_no_argument_or_result_is_kept_and_replay_says_why() {
    let operator = Operator::new();
    let sender = "[tools.send]\nexport = 'act'\nclass = 'mutating'\nwrite = ['workspace']\nhttp = [{ url = 'http://127.0.0.1:1/', methods = ['POST'] }]";
    operator.pin(&operator.pack("probe", "1", &format!("{PROBE}{sender}")), "ask");
    operator.add_settings("[ledger]\nkeep = 'hashes'");
    operator.write("note", "hunter2");
    let read = operator.steps("probe_look", json!([["read", "/workspace/note"], ["eprint", "hunter2"]]), "ok");
    assert_eq!(read["result"][0], "hunter2");
    assert_has(text(&operator.steps("probe_look", json!([["fail", "hunter2"]]), "failed")["error"]), "hunter2");
    operator.call("probe_look", json!({"hunter2": 1}));
    operator.steps("probe_look", json!([["http", "GET", "http://a:hunter2@127.0.0.1:1/"]]), "ok");
    let held = operator.steps(
        "probe_send",
        json!([["http", "POST", "http://127.0.0.1:1/?hunter2"], ["read", "/workspace/note"]]),
        "staged",
    );
    assert_has(&operator.run(&["show", text(&held["id"])]).stdout, "?hunter2");
    assert_eq!(operator.ok(&["approve", text(&held["id"])])["result"][1], "hunter2");

    let kept = snapshot(&operator.state).into_values().map(|(_, content)| content);
    assert!(kept.chain([operator.run(&["ledger", "export"]).stdout]).all(|content| !content.contains("hunter2")));
    let shown = operator.ok(&["show", text(&read["id"])]);
    assert_eq!((&shown["hashed"], text(&shown["result"]["sha256"]).len()), (&json!(true), 64));
    assert_eq!(operator.status("probe_look")["evidence"], 1);
    assert_has(&operator.refused(&["replay", text(&read["id"])], "not_replayable"), "only the hashes");
    operator.refused(&["observe", "probe_look", "--from-history"], "no_history");
    assert_has(&operator.run(&["verify"]).stdout, "`replay` and `observe --from-history` cannot work");
    assert_eq!(faults(&operator, &[]), [""; 0]);
}
