//! Many conversations on one server, each in a workspace of its own.

mod binding;
mod naming;
mod narrowing;
mod spending;

use serde_json::{Value, json};

use crate::support::{Client, HttpClient, Operator, text};

/// The probe, on a workspace with a folder for each of two users.
pub fn two_users(effects: &str) -> Operator {
    let operator = Operator::with_probe(effects);
    add_users(&operator);
    operator
}

pub fn add_users(operator: &Operator) {
    ["ann", "bob"].iter().for_each(|user| operator.write(&format!("{user}/notes"), user));
}

/// A run whose id and subfolder are both this name.
pub fn of(user: &str) -> Value {
    json!({"id": user, "within": user})
}

/// A call's parameters, in a named run.
pub fn call_in(run: &Value, tool: &str, arguments: Value) -> Value {
    json!({"name": tool, "arguments": arguments, "_meta": {"toolpen/run": run}})
}

pub fn steps_in(run: &Value, tool: &str, steps: Value) -> Value {
    call_in(run, tool, json!({"steps": steps}))
}

/// A client on either transport.
pub trait Caller {
    fn result_of(&mut self, call: Value) -> Value;

    /// What the probe answers to one step.
    #[track_caller]
    fn step(&mut self, run: &Value, step: &[&str]) -> String {
        answer(&self.result_of(steps_in(run, "probe_act", json!([step]))))
    }

    /// What is on record of a call with one step.
    fn record(&mut self, run: &Value, step: &[&str]) -> Value {
        self.result_of(steps_in(run, "probe_act", json!([step])))["_meta"]["toolpen/call"].take()
    }
}

impl Caller for Client {
    fn result_of(&mut self, call: Value) -> Value {
        self.request("tools/call", call)["result"].take()
    }
}

impl Caller for HttpClient {
    fn result_of(&mut self, call: Value) -> Value {
        self.request("tools/call", call)["result"].take()
    }
}

#[track_caller]
pub fn answer(result: &Value) -> String {
    assert_eq!(result["isError"], false, "{result}");
    text(&result["structuredContent"]["result"][0]).to_owned()
}

#[track_caller]
pub fn token(operator: &Operator, client: &str, flags: &[&str]) -> String {
    text(&operator.ok(&[&["token", "create", client], flags].concat())["token"]).to_owned()
}

pub const READ: &[&str] = &["read", "/workspace/notes"];
pub const WRITE: &[&str] = &["write", "/workspace/notes", "new"];
