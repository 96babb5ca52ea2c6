//! Each file that toolpen keeps, cut or overwritten: it is repaired or refused by name, and never trusted.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::{Value, json};

use super::{RUN, tiny};
use crate::support::{Client, Operator, assert_has, sha256, snapshot, text, wait_until};

const PAGE: usize = 4096;

/// A file cut, zeroed, grown, and with a bit flipped at its start, middle and end.
fn damaged(sound: &[u8]) -> Vec<Vec<u8>> {
    let places = [0, sound.len() / 2, sound.len() - 1];
    let whole = [vec![0; sound.len()], [sound, b"\0"].concat()];
    places.into_iter().flat_map(|at| [sound[..at].to_vec(), flipped(sound, at)]).chain(whole).collect()
}

fn flipped(sound: &[u8], at: usize) -> Vec<u8> {
    let mut bytes = sound.to_vec();
    bytes[at] ^= 1;
    bytes
}

fn only_file(operator: &Operator, folder: &str) -> PathBuf {
    fs::read_dir(operator.state.join(folder)).unwrap().next().unwrap().unwrap().path()
}

fn write(path: &str, content: &str) -> Value {
    json!([["write", format!("/workspace/{path}"), content]])
}

/// The next call of a tool that has been quarantined, whether or not it gets as far as a record.
fn next_look(operator: &Operator) -> Value {
    operator.run(&["call", "probe_look", "--args", r#"{"steps": []}"#, "--json"]).json()
}

/// These scenarios damage the host's own file, which in a fleet is not all that is read.
fn with_own_ledger() -> Operator {
    let mut operator = Operator::bare();
    operator.fleet = None;
    for args in [&["init"][..], &["keygen", "key"], &["trust", "acme", "key.pub"]] {
        operator.ok(args);
    }
    operator.pin(&operator.pack("probe", "1.0.0", crate::support::PROBE), "ask");
    operator
}

/// `no_change_to_a_single_byte_passes_even_without_a_pin` takes every byte. So does this, if `TOOLPEN_EVERY_BYTE` is set.
#[test]
fn a_pack_with_a_flipped_byte_is_neither_pinned_nor_run_with_or_without_its_digest() {
    let every = if std::env::var_os("TOOLPEN_EVERY_BYTE").is_some() { 1 } else { 61 };
    let operator = Operator::new();
    let pack = operator.sign(&tiny(&operator, "tiny", "", RUN));
    let digest = text(&operator.ok(&["pin", &pack, "--yes"])["digest"]).to_owned();
    let (sound, lock) = (fs::read(operator.path(&pack)).unwrap(), fs::read(operator.dir.join("toolpen.lock")).unwrap());
    let copies = [only_file(&operator, "packs"), operator.path(&pack)];
    fs::remove_dir_all(operator.dir.join("toolpen-packs")).unwrap();
    for at in (0..sound.len()).step_by(every) {
        copies.iter().for_each(|copy| fs::write(copy, flipped(&sound, at)).unwrap());
        assert_has(text(&operator.json(&["pin", &pack, "--yes"], 1)["error"]), &pack);
        operator.refused(&["pin", &pack, "--digest", &digest, "--yes"], "other_digest");
        assert_eq!(operator.call("tiny_run", json!({}))["outcome"], "refused", "byte {at}");
    }
    assert_eq!(fs::read(operator.dir.join("toolpen.lock")).unwrap(), lock);
}

#[test]
fn a_damaged_stored_pack_or_compiled_file_is_made_again() {
    let operator = Operator::new();
    operator.ok(&["pin", &operator.sign(&tiny(&operator, "tiny", "", RUN)), "--yes"]);
    for path in ["packs", "compiled"].map(|folder| only_file(&operator, folder)) {
        let sound = fs::read(&path).unwrap();
        for bytes in damaged(&sound) {
            fs::write(&path, bytes).unwrap();
            assert_eq!(operator.call("tiny_run", json!({}))["outcome"], "ok");
            assert!(fs::read(&path).unwrap() == sound, "{path:?}");
        }
    }
}

#[test]
fn damaged_kept_changes_are_neither_landed_nor_restored() {
    let operator = Operator::with_probe("ask");
    operator.write("a", "old ".repeat(1000));
    let call = operator.steps("probe_act", write("a", &"new ".repeat(1000)), "staged");
    let (id, path) = (text(&call["id"]), only_file(&operator, "changes"));
    let sound = fs::read(&path).unwrap();
    for (command, content) in [("approve", "new "), ("undo", "old ")] {
        let before = snapshot(&operator.workspace);
        let needed = flipped(&sound, memchr::memmem::find(&sound, content.as_bytes()).unwrap());
        // The version that is being replaced is not read from the file.
        let others =
            damaged(&sound).into_iter().filter(|bytes| bytes.len() != sound.len() || bytes[8000..] != sound[8000..]);
        for bytes in others.chain([needed]) {
            fs::write(&path, bytes).unwrap();
            assert_has(&operator.refused(&[command, id], "damaged"), id);
            assert_eq!(snapshot(&operator.workspace), before);
        }
        fs::write(&path, &sound).unwrap();
        operator.ok(&[command, id]);
        assert_eq!(operator.read("a"), content.repeat(1000));
    }
}

#[test]
fn a_damaged_journal_of_a_half_done_landing_stops_every_call_until_it_is_whole_again() {
    let operator = with_own_ledger();
    operator.write("a", "old");
    let before = snapshot(&operator.workspace);
    let call = operator.steps("probe_act", write("a", "new"), "staged");
    // While the ledger is held, a landing can rename its files and cannot commit.
    let ledger = rusqlite::Connection::open(operator.state.join("ledger.sqlite")).unwrap();
    ledger.execute_batch("BEGIN IMMEDIATE").unwrap();
    let mut landing = operator.command(&["approve", text(&call["id"])]).stdout(Stdio::null()).spawn().unwrap();
    wait_until("the file is in place", || {
        assert!(landing.try_wait().unwrap().is_none());
        fs::read(operator.workspace.join("a")).is_ok_and(|content| content == b"new")
    });
    landing.kill().unwrap();
    landing.wait().unwrap();
    drop(ledger);

    let (path, half_done) = (operator.state.join("changes/journal"), snapshot(&operator.workspace));
    let sound = fs::read(&path).unwrap();
    for bytes in damaged(&sound) {
        fs::write(&path, bytes).unwrap();
        assert_has(text(&operator.json(&["call", "probe_nothing"], 2)["error"]), "changes/journal is damaged");
        assert_eq!(snapshot(&operator.workspace), half_done);
    }
    fs::write(&path, sound).unwrap();
    operator.ok(&["call", "probe_nothing"]);
    assert_eq!(snapshot(&operator.workspace), before);
}

#[test]
fn a_damaged_ledger_is_named_and_lifts_no_quarantine() {
    let operator = with_own_ledger();
    operator.steps("probe_look", write("a", "a"), "violation");
    let path = operator.state.join("ledger.sqlite");
    let sound = fs::read(&path).unwrap();
    let put = |bytes: &[u8]| {
        ["-wal", "-shm"].iter().for_each(|end| drop(fs::remove_file(format!("{}{end}", path.display()))));
        fs::write(&path, bytes).unwrap();
    };
    let page_of = |name: &str| {
        let sql = "SELECT rootpage - 1 FROM sqlite_schema WHERE name = ?";
        let page: u32 = rusqlite::Connection::open(&path).unwrap().query_row(sql, [name], |row| row.get(0)).unwrap();
        page as usize * PAGE..(page as usize + 1) * PAGE
    };
    let pages = ["links", "calls", "calls_by_tool", "standing", "denials", "revocations", "turns"].map(page_of);
    let zeroed = pages.clone().map(|page| [&sound[..page.start], &[0; PAGE], &sound[page.end..]].concat());
    let cut = [0, 1, 100, PAGE, sound.len() / 2, sound.len() - PAGE].map(|length| sound[..length].to_vec());
    for bytes in cut.into_iter().chain(zeroed).chain([flipped(&sound, 0), flipped(&sound, 16)]) {
        put(&bytes);
        assert_has(text(&operator.json(&["verify", "--ledger"], 2)["error"]), "ledger.sqlite");
        let call = next_look(&operator);
        assert!(call["code"] == "ledger" || call["code"] == "quarantined", "{call}");
    }

    // One digit of the tool's identity leaves a page that SQLite finds sound.
    let lock = fs::read_to_string(operator.dir.join("toolpen.lock")).unwrap();
    let identity = &lock.split("probe_look = \"").nth(1).unwrap()[..64];
    let last = pages[3].start + memchr::memmem::find(&sound[pages[3].clone()], identity.as_bytes()).unwrap() + 63;
    put(&[&sound[..last], if sound[last] == b'0' { b"1" } else { b"0" }, &sound[last + 1..]].concat());
    assert_eq!(next_look(&operator)["code"], "quarantined");

    fs::rename(&path, operator.path("aside")).unwrap();
    assert_eq!(next_look(&operator)["outcome"], "ok");
}

#[test]
fn a_damaged_write_ahead_log_lifts_no_quarantine_and_leaves_a_sound_chain() {
    let operator = with_own_ledger();
    let mut client = Client::connect(&operator, "agent");
    client.fails("probe_look", json!({"steps": write("a", "a")}));
    client.succeeds("probe_nothing", json!({}));
    // As a killed server leaves them.
    let [file, log, index] = ["", "-wal", "-shm"].map(|end| operator.state.join(format!("ledger.sqlite{end}")));
    let (sound_file, sound_log) = (fs::read(&file).unwrap(), fs::read(&log).unwrap());
    client.close();
    for bytes in damaged(&sound_log) {
        drop(fs::remove_file(&index));
        fs::write(&file, &sound_file).unwrap();
        fs::write(&log, bytes).unwrap();
        assert_eq!(next_look(&operator)["code"], "quarantined");
        assert_eq!(operator.ok(&["verify", "--ledger"])["findings"], json!([]));
    }
}

#[test]
fn the_log_of_a_ledger_that_was_moved_aside_is_no_part_of_the_next() {
    let operator = with_own_ledger();
    let mut client = Client::connect(&operator, "agent");
    client.succeeds("probe_nothing", json!({}));
    // A killed server leaves its log.
    drop(client);
    fs::rename(operator.state.join("ledger.sqlite"), operator.path("aside")).unwrap();
    assert_eq!(operator.calls(&[]).len(), 0);
    operator.ok(&["verify", "--ledger"]);
}

#[test]
fn a_newer_journal_or_newer_kept_changes_are_not_called_damaged() {
    let operator = with_own_ledger();
    let call = operator.steps("probe_act", write("a", "new"), "staged");
    let newer = r#"{"version": 3, "new": []}"#;
    let digest = sha256(newer);
    let bundle = [newer.as_bytes(), &(newer.len() as u64).to_le_bytes()].concat();
    fs::write(operator.state.join("changes").join(text(&call["id"])), bundle).unwrap();
    operator.tamper(&format!("UPDATE bundles SET digest = '{digest}'"));
    assert_has(&operator.run(&["approve", text(&call["id"])]).stderr, "has format version 3");

    fs::write(operator.state.join("changes/journal"), format!("{digest}\n{newer}")).unwrap();
    assert_has(&operator.run(&["call", "probe_nothing"]).stderr, "changes/journal: it has format version 3");
}

#[test]
#[cfg(target_os = "linux")]
fn the_code_that_a_server_has_mapped_cannot_be_changed() {
    let operator = Operator::with_probe("auto");
    let mut client = Client::connect(&operator, "agent");
    client.succeeds("probe_nothing", json!({}));
    let descriptors = fs::read_dir(format!("/proc/{}/fd", client.child.id())).unwrap();
    let is_code = |path: &PathBuf| fs::read_link(path).is_ok_and(|to| to.to_string_lossy().contains("toolpen-code"));
    let path = descriptors.map(|entry| entry.unwrap().path()).find(is_code).unwrap();
    let mut code = fs::OpenOptions::new().write(true).open(path).unwrap();
    for changed in [std::io::Write::write_all(&mut code, b"x"), code.set_len(0), code.set_len(1 << 30)] {
        assert_eq!(changed.unwrap_err().kind(), std::io::ErrorKind::PermissionDenied);
    }
    client.succeeds("probe_nothing", json!({}));
}
