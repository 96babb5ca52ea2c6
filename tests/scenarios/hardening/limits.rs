//! Past each fixed limit, with little memory and time: a refusal that names it, and no abort.
//!
//! `runaways` has the limits that can be set. Those of registries, servers and HTTP are with their scenarios.

use std::fs::{self, File};
use std::process::Command;

use serde_json::json;

use super::{RUN, tiny};
use crate::support::{Client, Operator, Output, UNPINNED, assert_has, repository, text};

const MIB: u64 = 1 << 20;

/// With 1.5 GB of addresses and a minute of processor time. Each thread takes addresses, so the cores must not count.
fn capped(operator: &Operator, args: &[&str]) -> Command {
    let mut command = operator.wrapped(&["sh", "-c", "ulimit -v 1500000 && ulimit -t 60 && exec \"$@\"", "sh"], args);
    command.envs(["MALLOC_ARENA_MAX", "RAYON_NUM_THREADS", "TOKIO_WORKER_THREADS"].map(|name| (name, "2")));
    command
}

#[track_caller]
fn assert_refused(operator: &Operator, line: &str, complaint: &str) {
    let args: Vec<&str> = line.split(' ').chain(["--json"]).collect();
    let output = Output::of(&mut capped(operator, &args), &[b'x'; 20_000]);
    assert!(matches!(output.status, 1 | 2), "{line:.80}: status {}: {:.500}", output.status, output.stderr);
    let error = text(&output.json()["error"]).to_owned();
    assert!(error.contains(complaint) && error.len() < 2000, "{line:.80}: {error:.2000}");
}

/// It takes no room on the disk.
fn hollow(operator: &Operator, name: &str, bytes: u64) {
    fs::create_dir_all(operator.path(name).parent().unwrap()).unwrap();
    File::create(operator.path(name)).unwrap().set_len(bytes).unwrap();
}

fn each(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

/// 40 MB that would take over a gigabyte as a tree.
fn zeros() -> String {
    format!("[{}0]", "0,".repeat(20_000_000))
}

#[test]
fn a_file_past_its_limit_is_refused_though_it_has_no_end() {
    let operator = Operator::with_probe("ask");
    hollow(&operator, "huge", 100_000 * MIB);
    for file in ["huge", "/dev/zero"] {
        for (command, limit) in [
            ("pin FILE --yes", "128 MiB"),
            ("lint FILE", "128 MiB"),
            ("observe probe_look --cases FILE", "64 MiB"),
            ("call probe_look --args @FILE", "64 MiB"),
            ("trust other FILE", "64 KiB"),
            ("pack probe-1.0.0 --key FILE", "64 KiB"),
        ] {
            assert_refused(&operator, &command.replace("FILE", file), limit);
        }
    }
    fs::write(operator.path("zeros"), zeros()).unwrap();
    fs::write(operator.path("deep"), "[".repeat(1_000_000)).unwrap();
    for (file, complaint) in [("zeros", "too many values"), ("deep", "recursion limit")] {
        for command in ["diff FILE FILE", "observe probe_look --cases FILE", "call probe_look --args @FILE"] {
            assert_refused(&operator, &command.replace("FILE", file), complaint);
        }
    }
    assert_refused(&operator, "secret set other token", "16 KiB");
    for (reference, limit) in [(format!("{}:1", "x".repeat(256)), "255"), (format!("x:{}", "1".repeat(129)), "128")] {
        assert_refused(&operator, &format!("pin oci://127.0.0.1:9/{reference} --yes"), &format!("at most {limit}"));
    }
    assert_refused(&operator, &format!("revoke {} --reason {}", "0".repeat(64), "x".repeat(4097)), "4096 bytes");

    let (wide, deep) = (format!("a = {}", zeros()), format!("a = {}", "[".repeat(100_000)));
    for (file, command, limit) in [
        ("ops/toolpen.toml", "list", "16 MiB"),
        ("ops/toolpen.lock", "list", "16 MiB"),
        ("ops/trust-roots/acme.toml", "list", "64 KiB"),
        ("probe-1.0.0/pack.toml", "lint probe-1.0.0", "16 MiB"),
        ("probe-1.0.0/tests.toml", "test probe-1.0.0", "16 MiB"),
    ] {
        let (path, sound) = (operator.path(file), fs::read(operator.path(file)).unwrap_or_default());
        for (content, complaint) in [(&wide[..], limit), (&deep[..60_000], "line 1")] {
            fs::write(&path, content).unwrap();
            assert_refused(&operator, command, complaint);
        }
        fs::write(&path, sound).unwrap();
    }
}

#[test]
fn a_pack_past_a_limit_is_not_made() {
    let operator = Operator::new();
    let long = |count| "x".repeat(count);
    for name in ["large/SKILL.md", "many/SKILL.md", "heavy/a/SKILL.md", "heavy/b/SKILL.md", "heavy/c/SKILL.md"] {
        hollow(&operator, name, if name.starts_with("heavy") { 30 * MIB } else { 0 });
    }
    hollow(&operator, "large/data", 32 * MIB + 1);
    (0..4096).for_each(|n| hollow(&operator, &format!("many/{n}"), 0));
    for (recipe, complaint) in [
        (each(1025, |n| format!("[tools.t{n}]\nexport = 'run'\nclass = 'read_only'\n")), "1024 tools"),
        (format!("{RUN}read = [{}]", each(65, |n| format!("'m{n}',"))), "at most 64"),
        (format!("{RUN}env = [{}]", each(65, |n| format!("'V{n}',"))), "at most 64"),
        (format!("{RUN}http = [{}]", "{ url = 'https://example.com/', methods = [] },".repeat(65)), "at most 64"),
        (RUN.replace("run", &long(100_000)), "at most 64"),
        (RUN.replace("run", &long(64)), "over 64 characters"),
        (format!("{RUN}description = '{}'", long(32_769)), "32768 characters"),
        ("skills = ['../large']".into(), "32 MiB"),
        ("skills = ['../many']".into(), "4096 files"),
        ("skills = ['../heavy']".into(), "90 MiB, and those of one pack may hold 80 MiB"),
    ] {
        assert_refused(&operator, &format!("pack {} --key key", tiny(&operator, "tiny", "", &recipe)), complaint);
    }
    let folder = operator.author("tiny", &long(65), &operator.path("tiny.wasm"), RUN);
    assert_refused(&operator, &format!("pack {folder} --key key"), "at most 64");
    let folder = tiny(&operator, "wide", "(memory i64 1)", RUN);
    assert_refused(&operator, &format!("pack {folder} --key key"), "64-bit");

    // Each level of a type names the one below it once, or twice.
    for (levels, spell) in [(25, "(list $t)"), (14, "(tuple $t $t)")] {
        let types = each(levels, |n| format!("(type $t{} {})", n + 1, spell.replace("$t", &format!("$t{n}"))));
        let component = format!(
            r#"(component (type $t0 bool) {types} (core module $m (memory (export "m") 1)
                (func (export "run") (result i32) unreachable)) (core instance $i (instantiate $m))
                (func (export "run") (result $t{levels}) (canon lift (core func $i "run") (memory (core memory $i "m")))))"#
        );
        fs::write(operator.path("wide.wasm"), wat::parse_str(component).unwrap()).unwrap();
        assert_refused(&operator, &format!("pack {folder} --key key"), "10000 parts or 24 levels");
    }
    fs::write(operator.path("wide.wasm"), wat::parse_file(repository("tests/guests/program.wat")).unwrap()).unwrap();
    for (args, complaint) in [("'a',".repeat(257), "256 words"), (format!("'{}'", long(4097)), "4096 bytes")] {
        operator.author("wide", "1", &operator.path("wide.wasm"), &format!("{RUN}command.args = [{args}]"));
        assert_refused(&operator, &format!("pack {folder} --key key"), complaint);
    }

    let folder = tiny(&operator, "tiny", "", &format!("{RUN}read = ['workspace']"));
    hollow(&operator, "fixtures/data", 1024 * MIB + 1);
    let cases = "mounts.workspace = '../fixtures'\n[[case]]\ntool = 'run'";
    fs::write(operator.path(&folder).join("tests.toml"), cases).unwrap();
    assert_refused(&operator, &format!("test {folder}"), "1 GiB");
    fs::remove_file(operator.path("fixtures/data")).unwrap();
    (0..=100_000).for_each(|n| std::os::unix::fs::symlink("a", operator.path(&format!("fixtures/{n}"))).unwrap());
    assert_refused(&operator, &format!("test {folder}"), "100000 files");
}

#[test]
fn a_call_past_a_limit_fails_and_the_server_goes_on() {
    let operator = Operator::with_probe("auto");
    operator.ok(&["pin", &operator.sign(&tiny(&operator, "tiny", &"(memory 0)".repeat(65), RUN)), "--yes"]);
    operator.write("0", "end");
    (1..=41)
        .for_each(|n| std::os::unix::fs::symlink((n - 1).to_string(), operator.workspace.join(n.to_string())).unwrap());
    let mut client = Client::start(capped(&operator, &["serve"])).initialized("agent");
    assert_has(&client.fails("tiny_run", json!({})), "memory count too high");
    client.succeeds("probe_look", json!({"steps": [["alloc", "100"]]}));
    for (step, answer) in [
        (json!(["read", "/workspace/40"]), "end"),
        (json!(["raw-read", "/workspace", "41"]), "error: loop"),
        (json!(["raw-write", "/workspace", "x".repeat(256), ""]), "error: name-too-long"),
        (json!(["raw-read", "/workspace", "./".repeat(2048) + "0"]), "error: name-too-long"),
        (json!(["random", (16 * MIB + 1).to_string()]), "exceeds limit"),
        (json!(["alloc", "4000"]), "the limit `memory` is 256 MiB"),
        (json!(["big", "9000000"]), "the limit `result_bytes` is 8 MiB"),
        (json!(["eprint", "x".repeat(8 << 20)]), "the limit `argument_bytes` is 8 MiB"),
        (json!(["truncate", "/workspace/0", (2048 * MIB + 9).to_string()]), "the limit `scratch_bytes` is 2 GiB"),
    ] {
        assert_has(&client.call("probe_act", json!({"steps": [step]})).to_string(), answer);
    }
    let params = format!(r#"{{"name": "probe_look", "arguments": {{"steps": {}}}}}"#, zeros());
    client.write_line(&format!(r#"{{"jsonrpc": "2.0", "id": 900, "method": "tools/call", "params": {params}}}"#));
    assert_has(text(&client.reply(900)["error"]["message"]), "too many values");
    client.succeeds("probe_nothing", json!({}));
}

#[test]
fn only_the_latest_components_that_are_not_pinned_stay_compiled() {
    let operator = Operator::new();
    for number in 0..11 {
        let folder = tiny(&operator, "tiny", &format!("(global i32 (i32.const {number}))"), RUN);
        fs::write(operator.path(&folder).join("tests.toml"), "[[case]]\ntool = 'run'").unwrap();
        operator.ok(&["test", &folder]);
    }
    assert_eq!(fs::read_dir(operator.path(UNPINNED)).unwrap().count(), 9);
}

#[test]
fn an_error_quotes_only_the_start_of_a_long_key_or_value() {
    let (operator, long) = (Operator::new(), "x".repeat(100_000));
    for (recipe, complaint) in [(format!("{RUN}{long} = 1"), "`; "), (format!("{RUN}read = '{long}'"), "invalid type")]
    {
        assert_refused(&operator, &format!("pack {} --key key", tiny(&operator, "tiny", "", &recipe)), complaint);
    }
}

#[test]
fn a_batch_with_too_many_values_is_refused_before_it_is_parsed() {
    let operator = Operator::new();
    let mut client = Client::start(capped(&operator, &["serve"])).initialized_as("agent", "2025-03-26", json!({}));
    client.write_line(&format!("[[{}0]]", "0,".repeat(5_000_000)));
    // One error for the whole batch, and not an array with its member's.
    assert_has(text(&client.wait_for(|_| true)["error"]["message"]), "too many values");
}

#[test]
fn compiled_code_loads_under_a_limit_on_files_that_is_below_its_size() {
    let operator = Operator::with_probe("auto");
    let compiled = fs::read_dir(operator.state.join("compiled")).unwrap().next().unwrap().unwrap();
    let script = format!("ulimit -f {} && exec \"$0\" \"$@\"", compiled.metadata().unwrap().len() / 512 - 1);
    let called = Output::of(&mut operator.wrapped(&["sh", "-c", &script], &["call", "probe_nothing"]), b"");
    assert_eq!(called.status, 0, "{}", called.stderr);
}
