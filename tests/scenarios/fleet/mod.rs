//! Several hosts on one real PostgreSQL. Each test starts a server of its own.

mod balancing;
mod certificates;
mod database;
mod failover;
mod forging;
mod outages;
mod pooling;
mod runs;
mod sharing;
mod values;

use serde_json::{Value, json};

use crate::support::{Gate, Operator, PROBE, Postgres, stateless, text};

/// Two hosts, `a` and `b`, that pin the probe with K = 2.
fn pair(effects: &str) -> (Postgres, Operator, Operator) {
    join(alone(effects))
}

/// The same under `auto`, with a gate at which the probe can wait.
fn gated_pair() -> (Gate, (Postgres, Operator, Operator)) {
    let operator = without_packs();
    (Gate::for_probe_of(&operator, "auto"), join(operator))
}

fn join(mut a: Operator) -> (Postgres, Operator, Operator) {
    let postgres = Postgres::new();
    a.fleet = Some((postgres.url(), "a".into()));
    let b = a.sibling("b");
    (postgres, a, b)
}

/// A host that is in no fleet yet.
fn alone(effects: &str) -> Operator {
    let operator = without_packs();
    operator.pin(&operator.pack("probe", "1.0.0", PROBE), effects);
    operator
}

fn without_packs() -> Operator {
    let mut operator = Operator::bare();
    operator.fleet = None;
    for command in [&["init"][..], &["keygen", "key"], &["trust", "acme", "key.pub"]] {
        operator.ok(command);
    }
    operator.set_observations(2);
    operator
}

fn write(path: &str) -> Value {
    json!([["write", format!("/workspace/{path}"), "x"]])
}

fn observe(host: &Operator, tool: &str, case: u32) {
    host.steps(tool, json!([["big", case.to_string()]]), "ok");
}

fn promote(host: &Operator, tool: &str) {
    (1..=2).for_each(|case| observe(host, tool, case));
    host.ok(&["promote", tool, "--yes"]);
}

fn standing(host: &Operator, tool: &str) -> String {
    text(&host.status(tool)["standing"]).to_owned()
}

fn token(host: &Operator) -> String {
    text(&host.ok(&["token", "create", "agent"])["token"]).to_owned()
}

/// The parameters of a stateless call.
fn call(tool: &str, steps: Value) -> Value {
    stateless(json!({"name": tool, "arguments": {"steps": steps}}), json!({"elicitation": {}}))
}
