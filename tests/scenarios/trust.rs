//! Operators: trust roots, pins, and the folder that holds them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::{Client, Operator, Output, PROBE, assert_has, repository, snapshot, text};

/// A pack's code, and its envelope.
fn split(pack: &[u8]) -> (&[u8], Value) {
    let code = fs::read(repository("tests/guests/prebuilt/probe.wasm")).unwrap().len();
    let start = code + memchr::memmem::find(&pack[code..], b"toolpen").unwrap() + "toolpen".len();
    (&pack[..code], serde_json::from_slice(&pack[start..]).unwrap())
}

fn join(code: &[u8], envelope: &Value) -> Vec<u8> {
    let body = [b"\x07toolpen", envelope.to_string().as_bytes()].concat();
    let length = [body.len() as u8 | 0x80, (body.len() >> 7) as u8 | 0x80, (body.len() >> 14) as u8];
    [code, &[0], &length, &body].concat()
}

#[test]
fn each_refusal_has_its_own_error_and_pins_nothing() {
    let operator = Operator::new();
    let pack = operator.pack("probe", "1.0.0", PROBE);
    let bytes = fs::read(operator.path(&pack)).unwrap();
    let (code, envelope) = split(&bytes);
    let payload = String::from_utf8(BASE64_STANDARD.decode(text(&envelope["payload"])).unwrap()).unwrap();
    let edited = |pointer: &str, value: &[u8]| {
        let mut envelope = envelope.clone();
        *envelope.pointer_mut(pointer).unwrap() = BASE64_STANDARD.encode(value).into();
        join(code, &envelope)
    };
    let key = ssh_key::PrivateKey::from_openssh(fs::read(operator.path("key")).unwrap()).unwrap();
    let signer = dsse::Ed25519Signer::from_bytes(&key.key_data().ed25519().unwrap().private.to_bytes()).unwrap();
    let signer = signer.with_key_id(text(&envelope["signatures"][0]["keyid"]));
    let newer =
        dsse::sign(text(&envelope["payloadType"]), payload.replace("\"format\":1", "\"format\":3").as_bytes(), &signer)
            .unwrap();
    let mut altered = bytes.clone();
    altered[code.len() / 2] ^= 1;

    let before = snapshot(&operator.dir);
    for (code, file) in [
        ("unsigned", code.to_vec()),
        ("not_a_component", b"hello".to_vec()),
        ("truncated", bytes[..bytes.len() - 9].to_vec()),
        ("bad_signature", edited("/signatures/0/sig", &[7; 64])),
        ("altered_manifest", edited("/payload", payload.replace("Looks.", "Leaks.").as_bytes())),
        ("altered_code", altered),
        ("bad_envelope", join(code, &envelope)),
        ("bad_envelope", [code, &join(&[], &json!({"signatures": envelope["signatures"], "payload": envelope["payload"], "payloadType": envelope["payloadType"]}))].concat()),
        ("trailing_bytes", [&bytes, &b"\0"[..]].concat()),
        ("trailing_bytes", join(&bytes, &envelope)),
        ("newer_format", join(code, &serde_json::from_slice(&newer.to_json().unwrap()).unwrap())),
    ] {
        fs::write(operator.path("bad.wasm"), file).unwrap();
        assert_has(&operator.refused(&["pin", "bad.wasm", "--yes"], code), "bad.wasm");
    }
    fs::File::create(operator.path("bad.wasm")).unwrap().set_len(1 << 30).unwrap();
    operator.refused(&["pin", "bad.wasm", "--yes"], "too_large");
    operator.refused(&["pin", &pack, "--digest", &"0".repeat(64), "--yes"], "other_digest");
    operator.refused(&["pin", &pack], "unconfirmed");
    assert_eq!(snapshot(&operator.dir), before);

    operator.ok(&["trust", "acme", "key.pub", "--packs", "acme*"]);
    operator.refused(&["pin", &pack, "--yes"], "out_of_scope");
    fs::remove_file(operator.dir.join("trust-roots/acme.toml")).unwrap();
    operator.refused(&["pin", &pack, "--yes"], "unknown_key");
    assert_eq!(operator.ok(&["list"])["tools"], json!([]));
}

#[test]
fn the_review_shows_the_signer_the_digest_and_each_tools_grants() {
    let operator = Operator::new();
    let http = "[[tools.nothing.http]]\nurl = 'https://example.com/v1/'\nmethods = ['GET']\nsecret = { name = 'token', header = 'X-Key' }";
    let pack = operator.pack("probe", "1.0.0", &format!("{PROBE}{http}"));
    let (inspected, screen) =
        (operator.ok(&["inspect", &pack]), operator.run(&["pin", &pack, "--mount", "workspace=project"]).stdout);
    for line in [
        text(&inspected["digest"]),
        &format!("the trust root `acme`, {}", text(&inspected["fingerprint"])),
        &format!("/workspace is {}", operator.workspace.display()),
        "probe_look     read-only  reads /workspace",
        "probe_work     mutating   reads and writes /workspace",
        "sends GET to https://example.com/v1/ with the secret `token` in X-Key",
        "toolpen secret set probe token",
    ] {
        assert_has(&screen, line);
    }
}

#[test]
fn a_clone_gets_the_same_packs_back_and_checks_each_against_its_pin() {
    let operator = Operator::with_probe("ask");
    operator.add_sample("liar", "ask");
    operator.promote("probe_look");
    let colleague = Operator::bare();
    for (path, _) in snapshot(&operator.dir).into_iter().filter(|(path, _)| operator.dir.join(path).is_file()) {
        fs::create_dir_all(colleague.dir.join(&path).parent().unwrap()).unwrap();
        fs::copy(operator.dir.join(&path), colleague.dir.join(&path)).unwrap();
    }
    let vendored = fs::read_dir(colleague.dir.join("toolpen-packs")).unwrap().map(|entry| entry.unwrap().path());
    let probe = vendored.into_iter().find(|path| path.to_string_lossy().contains("/probe-")).unwrap();
    let good = fs::read(&probe).unwrap();

    fs::copy(operator.path(&operator.pack("probe", "1.0.1", PROBE)), &probe).unwrap();
    assert_eq!(colleague.json(&["verify"], 1)["findings"][0]["code"], "other_digest");
    assert_eq!(colleague.call("probe_nothing", json!({}))["code"], "other_digest");
    assert_eq!(colleague.status("liar_count")["standing"], "probation");

    fs::write(&probe, good).unwrap();
    assert_eq!(colleague.ok(&["verify"])["toolset"], operator.ok(&["list"])["toolset"]);
    assert_eq!(colleague.status("probe_look")["standing"], "promoted");
    colleague.write("a.txt", "theirs");
    assert_eq!(colleague.steps("probe_look", json!([["read", "/workspace/a.txt"]]), "ok")["result"], json!(["theirs"]));
}

#[test]
fn verify_fails_on_any_difference_from_the_lock() {
    let operator = Operator::with_probe("ask");
    let (lock, source) =
        (fs::read_to_string(operator.dir.join("toolpen.lock")).unwrap(), operator.path("probe-1.0.0.wasm"));
    for edited in [lock.replace("1.0.0\"\nsource", "1.0.1\"\nsource"), lock.replace("probe_look =", "probe_book =")] {
        operator.edit("toolpen.lock", |_| edited);
        assert_eq!(operator.json(&["verify"], 1)["findings"][0]["code"], "lock_mismatch");
        assert_eq!(operator.call("probe_nothing", json!({}))["outcome"], "refused");
    }
    operator.edit("toolpen.lock", |_| lock);
    operator.ok(&["verify"]);
    fs::write(&source, "other").unwrap();
    assert_eq!(operator.json(&["verify"], 1)["findings"][0]["code"], "other_digest");
    fs::remove_file(source).unwrap();
    fs::remove_dir_all(operator.dir.join("toolpen-packs")).unwrap();
    assert_eq!(operator.json(&["verify"], 1)["findings"][0]["code"], "missing_pack");
}

#[test]
fn a_changed_component_never_runs_from_its_source_the_store_or_the_compiled_cache() {
    let operator = Operator::with_probe("ask");
    let only = |folder: &str| fs::read_dir(operator.state.join(folder)).unwrap().next().unwrap().unwrap().path();
    let (stored, compiled) = (only("packs"), only("compiled"));
    let (pack, code) = (fs::read(&stored).unwrap(), fs::read(&compiled).unwrap());
    let answers_as_pinned = || assert_eq!(operator.call("probe_nothing", json!({}))["result"], "nothing");

    let other = Operator::with_sample("liar", "ask");
    for (folder, target) in
        [("packs", operator.path("probe-1.0.0.wasm")), ("packs", stored.clone()), ("compiled", compiled.clone())]
    {
        fs::copy(fs::read_dir(other.state.join(folder)).unwrap().next().unwrap().unwrap().path(), target).unwrap();
        answers_as_pinned();
    }
    let mut patched = code.clone();
    memchr::memmem::find_iter(&code, b"nothing").for_each(|at| patched[at] = b'N');
    fs::write(&compiled, patched).unwrap();
    answers_as_pinned();
    assert!(fs::read(&stored).unwrap() == pack && fs::read(&compiled).unwrap() == code);

    fs::set_permissions(&compiled, PermissionsExt::from_mode(0o666)).unwrap();
    answers_as_pinned();
    assert_eq!(
        compiled.metadata().unwrap().permissions().mode() & 0o777,
        0o600,
        "a file that others could write was used"
    );
}

#[test]
fn a_folder_that_is_found_upward_is_used_only_once_it_is_adopted() {
    let operator = Operator::with_sample("liar", "ask");
    let inner = operator.dir.join("src");
    fs::create_dir(&inner).unwrap();
    let run = |args: &[&str], at| {
        Output::of(operator.command(args).current_dir(at).env_remove("TOOLPEN_DIR").env_remove("TOOLPEN_STATE"), b"")
    };
    for at in [&inner, &operator.dir] {
        let refused = run(&["list", "--json"], at);
        assert_eq!((refused.status, &refused.json()["code"]), (2, &json!("not_adopted")));
    }
    let before = snapshot(&operator.dir);
    let adopted = run(&["init"], &operator.dir);
    assert_eq!(adopted.status, 0);
    assert_has(&adopted.stderr, &format!("effects: ask; /workspace is {}", operator.workspace.display()));
    assert_eq!(run(&["init"], &operator.dir).stderr, "");
    assert_has(&run(&["list"], &inner).stdout, "liar_count");
    assert_eq!(snapshot(&operator.dir), before);
    assert!(operator.path("home/.local/share/toolpen").is_dir());
}

#[test]
fn a_running_server_takes_a_trust_root_away_at_once_and_adds_one_only_at_start() {
    let operator = Operator::with_probe("ask");
    let mut client = Client::connect(&operator, "test");
    client.succeeds("probe_nothing", json!({}));
    fs::remove_file(operator.dir.join("trust-roots/acme.toml")).unwrap();
    assert_has(&client.fails("probe_nothing", json!({})), "unknown key");

    operator.add_sample("liar", "ask");
    assert_eq!(client.tools(), [] as [Value; 0]);
    assert!(Client::connect(&operator, "test").tool("liar_count").is_some());
}

#[test]
fn init_can_be_repeated_and_unpin_removes_the_tools() {
    let operator = Operator::with_sample("liar", "ask");
    let before = snapshot(&operator.dir);
    operator.add_sample("liar", "ask");
    assert_eq!(snapshot(&operator.dir), before);

    assert_has(&operator.refused(&["unpin", "lair"], "unknown_pack"), "did you mean `liar`?");
    operator.ok(&["unpin", "liar"]);
    assert_eq!(operator.call("liar_count", json!({"path": "a"}))["code"], "unknown_tool");
    assert_eq!(fs::read_dir(operator.dir.join("toolpen-packs")).unwrap().count(), 0);
}

#[test]
fn the_operators_files_work_as_editors_and_git_save_them() {
    let operator = Operator::with_probe("ask");
    let toolset = operator.ok(&["list"])["toolset"].clone();
    for name in ["toolpen.toml", "toolpen.lock", "trust-roots/acme.toml"] {
        operator.edit(name, |text| format!("\u{feff}\n{text}\n\n").replace('\n', "\r\n"));
    }
    assert_eq!(operator.ok(&["verify"])["toolset"], toolset);
    operator.pin("probe-1.0.0.wasm", "auto");
    assert_has(&fs::read_to_string(operator.dir.join("toolpen.toml")).unwrap(), "effects = \"auto\"\r\n");
}

#[test]
fn an_operator_can_disable_a_tool_and_a_slip_there_leaves_none_running() {
    let operator = Operator::with_probe("auto");
    operator.add_settings("disabled = ['wrok']");
    assert_eq!(operator.steps("probe_work", json!([]), "refused")["code"], "bad_settings");
    assert_has(text(&operator.json(&["verify"], 1)["findings"][0]["text"]), "did you mean `probe_work`?");
    operator.edit("toolpen.toml", |settings| settings.replace("wrok", "work"));
    assert_eq!(operator.steps("probe_work", json!([]), "refused")["code"], "disabled");
    let mut client = Client::connect(&operator, "test");
    assert!(client.tool("probe_work").is_none() && client.tool("probe_act").is_some());
}
