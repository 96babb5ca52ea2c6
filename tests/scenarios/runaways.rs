//! Guests that misbehave. After each, the server answers normally.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Client, Operator, Output, assert_has, text, wait_until};

fn served(limits: &str) -> (Operator, Client) {
    let operator = Operator::with_probe("auto");
    operator.add_settings(&format!("[limits]\n{limits}"));
    let client = Client::connect(&operator, "agent");
    (operator, client)
}

/// The error of a call that writes first, and must land nothing.
#[track_caller]
fn ruin(operator: &Operator, client: &mut Client, step: Value) -> String {
    let error = client.fails("probe_act", json!({"steps": [["write", "/workspace/half", "x"], step]}));
    assert!(!operator.has("half"));
    client.succeeds("probe_nothing", json!({}));
    error
}

#[test]
fn each_limit_ends_the_call_and_is_named() {
    let (operator, mut client) = served(
        "memory = '32MiB'\nstack = '256KiB'\nhandles = 100\nscratch_bytes = '2MiB'\nscratch_files = 50\npaths = 200\n\
         argument_bytes = '10KiB'\nresult_bytes = '100KiB'\noutput_bytes = '100KiB'",
    );
    (0..300).for_each(|n| operator.write(&format!("many/{n}.txt"), "x"));
    for (limit, step) in [
        ("memory", json!(["alloc", "64"])),
        ("stack", json!(["recurse"])),
        ("handles", json!(["handles", "/workspace/many/0.txt", "5000"])),
        ("scratch_bytes", json!(["fill", "/workspace/big", "3000000"])),
        ("scratch_bytes", json!(["fill", "/tmp/big", "3000000"])),
        ("scratch_bytes", json!(["truncate", "/workspace/half", "1000000000000"])),
        ("scratch_files", json!(["many", "/workspace/new", "60"])),
        ("paths", json!(["list", "/workspace/many"])),
        ("argument_bytes", json!(["eprint", "é".repeat(6000)])),
        ("result_bytes", json!(["big", "200001"])),
        ("output_bytes", json!(["print", "200000"])),
    ] {
        assert_has(&ruin(&operator, &mut client, step), &format!("the limit `{limit}` is"));
        assert_eq!(operator.calls(&["--tool", "probe_act"])[0]["code"], format!("limit_{limit}"));
    }
}

#[test]
fn the_deadline_ends_a_guest_that_spins_or_sleeps() {
    let (operator, mut client) = served("[packs.probe.limits]\ntimeout = '2s'");
    for step in [json!(["spin"]), json!(["sleep", "600000"])] {
        assert_has(&ruin(&operator, &mut client, step), "the limit `timeout` is 2s");
    }
}

#[test]
fn a_result_that_would_fill_the_hosts_memory_is_refused_before_it_is_copied() {
    // A million strings, each of them the same 60,000 bytes.
    let core = r#"(memory (export "memory") 130)
        (func (export "run") (result i32) (local $at i32)
            (loop (i32.store offset=65540 (local.get $at) (i32.const 60000))
                  (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 8))) (i32.const 8000000))))
            (i32.store (i32.const 0) (i32.const 65536)) (i32.store (i32.const 4) (i32.const 1000000)) (i32.const 0))"#;
    assert_eq!(
        run_wat(core, "(result (list string))", r#"(memory (core memory $i "memory"))"#)["code"],
        "limit_result_bytes"
    );
}

/// Packs, pins and calls a component of one core module, whose export `run` has this type and these options.
fn run_wat(core: &str, ty: &str, options: &str) -> Value {
    let operator = Operator::new();
    let component = format!(
        r#"(component (core module $m {core}) (core instance $i (instantiate $m))
            (func (export "run") {ty} (canon lift (core func $i "run") {options})))"#
    );
    fs::write(operator.path("raw.wasm"), wat::parse_str(component).unwrap()).unwrap();
    let pack =
        operator.sign(&operator.author("raw", "1", &operator.path("raw.wasm"), "[tools.run]\nclass = 'read_only'"));
    operator.ok(&["pin", &pack, "--yes"]);
    operator.call("raw_run", json!({}))
}

#[test]
fn memory_and_tables_are_summed_over_all_that_a_component_has() {
    let run = |items: String, body: &str| run_wat(&format!(r#"{items} (func (export "run") {body})"#), "", "");
    assert_eq!(run("(memory 1000)".repeat(4), "")["outcome"], "ok");
    assert_eq!(run("(memory 1000)".repeat(5), "")["code"], "limit_memory");
    assert_eq!(run("(memory 2000)".repeat(2), "(drop (memory.grow 1 (i32.const 100)))")["code"], "limit_memory");
    assert_eq!(
        run("(table 400000 funcref)".repeat(2), "(drop (table.grow 1 (ref.null func) (i32.const 400000)))")["code"],
        "limit_table_elements"
    );
    assert_eq!(run("(func $start (loop (unreachable))) (start $start)".into(), "")["code"], "trap");
}

#[test]
fn more_spinning_guests_than_cores_hold_up_no_other_call_and_cancellation_stops_them() {
    let (operator, mut client) = served("timeout = '1h'\ncalls_at_once = 128");
    operator.promote("probe_look");
    let spinners = (2 * std::thread::available_parallelism().unwrap().get()).min(100);
    let mut ids: Vec<u64> = (0..spinners).map(|_| client.send_steps("probe_look", json!([["spin"]]))).collect();
    ids.push(client.send_steps("probe_act", json!([["write", "/workspace/half", "x"], ["spin"]])));
    operator.wait_until_running(ids.len());
    client.succeeds("probe_look", json!({"steps": []}));
    client.succeeds("probe_work", json!({"steps": [["write", "/workspace/whole", "x"]]}));

    ids.iter().for_each(|id| client.notify("notifications/cancelled", json!({"requestId": id})));
    wait_until("each is recorded as cancelled", || {
        operator.calls(&[]).iter().filter(|call| call["code"] == "cancelled").count() == ids.len()
    });
    client.succeeds("probe_act", json!({"steps": []}));
    assert!(operator.has("whole") && !operator.has("half"));
}

#[test]
fn calls_at_once_and_the_queue_behind_them_are_bounded() {
    let (operator, mut client) = served("timeout = '1h'\ncalls_at_once = 2\nqueue = 1");
    operator.promote("probe_look");
    let running = [(); 2].map(|()| client.send_steps("probe_look", json!([["sleep", "3600000"]])));
    operator.wait_until_running(2);
    let late = [(); 2].map(|()| client.send_steps("probe_look", json!([])));
    let refused = client.wait_for(|message| message["result"]["isError"] == true);
    assert_has(text(&refused["result"]["content"][0]["text"]), "the limit `queue` is 1");
    client.notify("notifications/cancelled", json!({"requestId": running[0]}));
    let queued = late.into_iter().find(|id| refused["id"] != *id).unwrap();
    assert_eq!(client.reply(queued)["result"]["isError"], false);
}

#[test]
fn the_server_exits_when_stdin_closes_even_with_a_guest_spinning() {
    let finishes_its_last_call = || {
        let (operator, mut client) = served("timeout = '1h'");
        client.send_steps("probe_act", json!([["write", "/workspace/half", "x"], ["spin"]]));
        operator.wait_until_running(1);
        let last = client.send_steps("probe_look", json!([]));
        assert!(client.close().success());
        assert!(operator.calls(&["--tool", "probe_act"])[0]["code"] == "cancelled" && !operator.has("half"));
        operator.calls(&["--outcome", "ok"]).len() == 1 && client.reply(last)["result"]["isError"] == false
    };
    // The grace is short, and a machine may stall for that long.
    assert!((0..3).any(|_| finishes_its_last_call()));
}

#[test]
fn reading_a_fifo_blocks_nothing() {
    let (operator, mut client) = served("calls_per_minute = 1000");
    assert_eq!(Output::of(Command::new("mkfifo").arg(operator.workspace.join("pipe")), b"").status, 0);
    for _ in 0..600 {
        let result = client.call("probe_look", json!({"steps": [["read", "/workspace/pipe"]]}));
        assert_eq!(result["structuredContent"]["result"][0], "error: PermissionDenied");
    }
}

#[test]
fn a_guests_output_never_enters_the_protocol_stream() {
    let (_operator, mut client) = served("");
    client.succeeds("probe_look", json!({"steps": [["print", "100000"], ["eprint", "noise"]]}));
    client.succeeds("probe_nothing", json!({}));
    assert_eq!(client.unread, [] as [Value; 0]);
}

#[test]
fn a_crash_names_its_cause_in_a_few_lines_cut_on_whole_characters() {
    let (operator, mut client) = served("");
    let overflow = ruin(&operator, &mut client, json!(["recurse"]));
    assert!(overflow.contains("stack") && overflow.len() < 2000, "{overflow}");
    for padding in ["", "x"] {
        let panic =
            ruin(&operator, &mut client, json!(["panic", format!("{}{padding} last words", "é".repeat(300_000))]));
        assert!(panic.contains("éé") && panic.contains("last words") && panic.len() < 4000, "{panic}");
        ruin(&operator, &mut client, json!(["fail", format!("{padding}{}", "é".repeat(300_000))]));
        let id = client.succeeds("probe_look", json!({"steps": [["big", format!("60000{}", padding.len())]]}));
        assert_eq!(operator.ok(&["show", &id])["result_cut"], true);
    }
}

#[test]
fn a_guest_that_holds_a_thousand_files_open_takes_none_of_the_hosts_descriptors() {
    let operator = Operator::with_probe("auto");
    (0..1000).for_each(|n| operator.write(&format!("many/{n}.txt"), "x"));
    let mut client = Client::start(operator.wrapped(&["sh", "-c", "ulimit -n 64 && exec \"$@\"", "sh"], &["serve"]))
        .initialized("agent");
    assert_eq!(
        client.call("probe_look", json!({"steps": [["hold-all", "/workspace/many"]]}))["structuredContent"]["result"]
            [0],
        "1000"
    );
    client.succeeds("probe_act", json!({"steps": [["many", "/workspace/new", "200"]]}));
}
