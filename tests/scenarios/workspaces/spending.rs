//! One run cannot use up what its client's other runs need: the budget, a tool's turn, or the slots.

use serde_json::{Value, json};

use super::{Caller, READ, add_users, of, steps_in, two_users};
use crate::support::{Client, Gate};

/// The code of each of these runs' calls. Each call is a new one.
fn codes(client: &mut Client, tool: &str, runs: &[&str]) -> Vec<Value> {
    let call = |(number, id): (usize, &&str)| steps_in(&json!({"id": id}), tool, json!([["big", number.to_string()]]));
    runs.iter()
        .enumerate()
        .map(call)
        .map(|call| client.result_of(call)["_meta"]["toolpen/call"]["code"].take())
        .collect()
}

#[test]
fn a_run_has_a_third_of_its_clients_budget_and_new_runs_get_the_client_no_more() {
    let operator = two_users("auto");
    operator.add_settings("[limits]\ncalls_per_minute = 6");
    let mut client = Client::connect(&operator, "chat");
    let (own, all) = (json!("limit_run_calls_per_minute"), json!("limit_calls_per_minute"));
    // A read-only tool's calls go through the intake.
    for tool in ["probe_act", "probe_look"] {
        let mut codes = codes(&mut client, tool, &["a", "a", "a", "b", "b", "c", "d", "e"]);
        assert_eq!([codes.remove(7), codes.remove(2)], [all.clone(), own.clone()]);
        assert!(codes.iter().all(Value::is_null), "{codes:?}");
    }
}

#[test]
fn many_runs_that_begin_with_one_call_are_no_loop_and_one_that_repeats_it_is() {
    let operator = two_users("auto");
    operator.add_settings("[limits]\nrepeats_per_minute = 2");
    let mut client = Client::connect(&operator, "chat");
    let mut code = |id: &str| client.record(&json!({"id": id}), READ)["code"].take();
    assert!(["a", "b", "c", "d", "e", "a", "a"].map(&mut code).iter().all(Value::is_null));
    assert_eq!([code("a"), code("b")], [json!("limit_repeats_per_minute"), Value::Null]);
}

#[test]
fn a_tools_turn_is_taken_only_from_runs_on_the_same_folders() {
    let (gate, operator) = Gate::with_probe("auto");
    add_users(&operator);
    operator.add_settings("[limits]\nqueue = 0");
    let mut client = Client::connect(&operator, "chat");
    let waiting = client.send("tools/call", steps_in(&of("ann"), "probe_act", json!([gate.step()])));
    gate.while_holding(1, || {
        assert_eq!(client.step(&of("bob"), READ), "bob");
        assert_eq!(client.record(&json!({"id": "second", "within": "ann"}), READ)["code"], "limit_queue");
    });
    client.reply(waiting);
    let locks = operator.state.join("locks").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(locks.filter(|name| name.to_string_lossy().starts_with("probe_act")).count(), 0);
}

#[test]
fn a_run_that_floods_the_server_leaves_the_others_their_slots() {
    let (gate, operator) = Gate::with_probe("auto");
    add_users(&operator);
    operator.promote("probe_look");
    operator.add_settings("[limits]\ncalls_at_once = 4\nqueue = 4");
    let mut client = Client::connect(&operator, "chat");
    (0..8).for_each(|_| _ = client.send("tools/call", steps_in(&of("ann"), "probe_look", json!([gate.step()]))));
    for _ in 0..6 {
        client.wait_for(|reply| reply["result"]["_meta"]["toolpen/call"]["code"] == "limit_queue");
    }
    gate.while_holding(1, || assert_eq!(client.step(&of("bob"), READ), "bob"));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it counts threads in /proc")]
fn calls_that_wait_have_no_thread() {
    let (gate, operator) = Gate::with_probe("auto");
    operator.add_settings("[limits]\ncalls_at_once = 2\nqueue = 300");
    let mut client = Client::connect(&operator, "chat");
    (0..302).for_each(|number| _ = client.send_steps("probe_act", json!([gate.step(), ["big", number.to_string()]])));
    client.wait_for(|reply| reply["result"]["_meta"]["toolpen/call"]["code"] == "limit_queue");
    let threads = std::fs::read_dir(format!("/proc/{}/task", client.child.id())).unwrap().count();
    assert!(threads < 100 + 2 * std::thread::available_parallelism().unwrap().get(), "{threads}");
}
