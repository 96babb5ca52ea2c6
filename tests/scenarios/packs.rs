//! Authors: keys, packing and inspecting.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde_json::json;

use crate::support::{Operator, Output, PROBE, assert_has, repository, sha256, text};

#[test]
fn packing_is_reproducible_and_leaves_a_valid_component_whose_pin_is_its_sha256() {
    let operator = Operator::new();
    let first = fs::read(operator.path(&operator.pack("probe", "1.0.0", PROBE))).unwrap();
    let second = operator.pack("probe", "1.0.0", PROBE);
    assert!(first == fs::read(operator.path(&second)).unwrap());
    wasmparser::validate(&first).unwrap();

    let inspected = operator.ok(&["inspect", &second]);
    assert_eq!(inspected["digest"], sha256(&first));
    assert_eq!(text(&inspected["publisher"]), fs::read_to_string(operator.path("key.pub")).unwrap().trim());
    assert_has(&operator.run(&["inspect", &second]).stdout, "reads and writes its private /state");
}

#[test]
fn doc_comments_become_descriptions_and_unlisted_exports_stay_hidden() {
    let operator = Operator::new();
    let tools = format!("wit = {:?}\n[tools.echo-record]\nclass = 'read_only'", repository("tests/guests/shapes/wit"));
    let pack = operator.sign(&operator.author("shapes", "1", &repository("tests/guests/prebuilt/shapes.wasm"), &tools));
    let tool = &operator.ok(&["pin", &pack, "--yes"])["tools"][0];
    assert_eq!(tool["description"], "Returns the point that it is given.");
    assert_eq!(
        tool["inputSchema"]["properties"]["value"]["properties"]["x_pos"]["description"],
        "The distance from the left edge."
    );
    assert_eq!(operator.call("shapes_greet", json!({"first_name": "a"}))["code"], "unknown_tool");
}

#[test]
fn a_key_is_private_and_is_never_replaced() {
    let operator = Operator::new();
    let key = fs::read(operator.path("key")).unwrap();
    assert_eq!(operator.path("key").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    operator.refused(&["keygen", "key"], "exists");
    let folder = operator.author("probe", "1", &repository("tests/guests/prebuilt/probe.wasm"), PROBE);
    assert_eq!(operator.json(&["pack", &folder, "--key", "key", "-o", "./key"], 2)["code"], "exists");
    assert_eq!(fs::read(operator.path("key")).unwrap(), key);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn keys_from_ssh_keygen_work_with_a_passphrase_too() {
    let operator = Operator::new();
    let ssh_keygen =
        |args: &[&str]| Output::of(Command::new("ssh-keygen").args(args).current_dir(operator.path("")), b"");
    assert_eq!(ssh_keygen(&["-q", "-t", "ed25519", "-a", "2", "-N", "open sesame", "-f", "ssh"]).status, 0);
    let folder = operator.author("probe", "1", &repository("tests/guests/prebuilt/probe.wasm"), PROBE);
    let pack = ["pack", &folder, "--key", "ssh", "-o", "out.wasm", "--json"];
    let with = |passphrase| Output::of(operator.command(&pack).env("TOOLPEN_KEY_PASSPHRASE", passphrase), b"").json();
    assert_eq!(operator.run(&pack).json()["code"], "no_passphrase");
    assert_eq!(with("wrong")["code"], "wrong_passphrase");
    assert_has(&ssh_keygen(&["-l", "-f", "ssh.pub"]).stdout, text(&with("open sesame")["fingerprint"]));
    operator.ok(&["trust", "ssh", "ssh.pub"]);
    operator.pin("out.wasm", "ask");

    assert_eq!(
        ssh_keygen(&["-y", "-f", "key"]).stdout.trim(),
        fs::read_to_string(operator.path("key.pub")).unwrap().trim()
    );
}

#[test]
fn an_import_that_we_cannot_satisfy_is_refused_by_name() {
    let operator = Operator::new();
    let component = r#"(component
        (import "acme:mail/send@1.0.0" (instance (export "send" (func))))
        (core module $m (func (export "run")))
        (core instance $i (instantiate $m))
        (func (export "run") (canon lift (core func $i "run"))))"#;
    fs::write(operator.path("mail.wasm"), wat::parse_str(component).unwrap()).unwrap();
    let folder = operator.author("mail", "1", &operator.path("mail.wasm"), "[tools.run]\nclass = 'mutating'");
    assert_has(
        &operator.refused(&["pack", &folder, "--key", "key", "-o", "out.wasm"], "unknown_import"),
        "acme:mail/send",
    );
    assert!(!operator.path("out.wasm").exists());
}

#[test]
fn a_slip_in_pack_toml_is_named_with_the_next_step() {
    let operator = Operator::new();
    let post = "[[tools.greet.http]]\nurl = 'https://example.com/'\nmethods = ['POST']";
    for (tools, complaint) in [
        ("[tools.greet]", "missing field `class`"),
        ("[tools.greet]\nclass = 'readonly'", "did you mean `read_only`?"),
        ("[tools.greet]\nclass = 'mutating'\nwirte = []", "did you mean `write`?"),
        ("[tools.gret]\nclass = 'mutating'", "did you mean `greet`?"),
        ("[tools.make]\nclass = 'mutating'", "things@1.0.0#make`: it uses a resource"),
        ("[tools.greet]\nclass = 'read_only'\nwrite = ['workspace']", "read_only, but may write"),
        (&format!("[tools.greet]\nclass = 'read_only'\n{post}"), "other than GET and HEAD"),
        ("[tools.greet]\nclass = 'mutating'\nparams.time = { maximum = 3 }", "did you mean `times`?"),
        ("[tools.greet]\nclass = 'mutating'\nparams.'times.x' = { maximum = 3 }", "no parameter `times.x`"),
        ("[tools.greet]\nclass = 'mutating'\nparams.times = { minimum = -1 }", "can only narrow"),
        (
            "[tools.greet]\nclass = 'mutating'\nparams.times = { maximum = 3, default = 4 }",
            "the default is not a valid value",
        ),
        ("[tools.greet]\nclass = 'mutating'\nparams.first_name = { path_in = 'workspace' }", "which it is not granted"),
    ] {
        let folder = operator.author("shapes", "1", &repository("tests/guests/prebuilt/shapes.wasm"), tools);
        let output = operator.run(&["pack", &folder, "--key", "key", "-o", "out.wasm"]);
        assert_ne!(output.status, 0);
        assert_has(&output.stderr, complaint);
    }
}

#[test]
fn a_skill_travels_in_the_pack_unless_a_link_leads_out_of_it() {
    let operator = Operator::new();
    fs::create_dir(operator.path("triage")).unwrap();
    fs::write(operator.path("triage/SKILL.md"), "Use probe_look.\r\n").unwrap();
    let pack = operator.pack("probe", "1", &format!("skills = ['../triage']\n{PROBE}"));
    assert_eq!(operator.ok(&["inspect", &pack])["skills"][0]["files"], json!(["SKILL.md"]));

    symlink("../key", operator.path("triage/notes.md")).unwrap();
    assert_has(&operator.refused(&["pack", "probe-1", "--key", "key", "-o", "out.wasm"], "bad_skill"), "notes.md");
}
