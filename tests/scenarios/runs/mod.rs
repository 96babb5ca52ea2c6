//! A run as the unit: seeing it, undoing it, and drafting in it.

mod approving;
mod drafting;
mod seeing;
mod undoing;

use serde_json::{Value, json};

use crate::support::{Client, Operator, text};

/// The run that an [`Agent`] makes its calls in.
pub const RUN: &str = "task";
const LINES: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";

/// What a person does while a run goes on.
type Meanwhile = fn(&Operator);

/// An MCP client of the `files` sample.
pub struct Agent(pub Client);

impl Agent {
    pub fn of(operator: &Operator) -> Self {
        Self::in_run(operator, RUN)
    }

    fn in_run(operator: &Operator, run: &str) -> Self {
        Self(Client::in_run(operator, run, "agent"))
    }

    #[track_caller]
    pub fn write(&mut self, path: &str, content: &str) -> String {
        self.0.succeeds("files_write", json!({"path": path, "content": content}))
    }

    #[track_caller]
    pub fn edit(&mut self, path: &str, old: &str, new: &str) -> String {
        self.0.succeeds("files_edit", json!({"path": path, "old_text": old, "new_text": new}))
    }

    #[track_caller]
    fn rename(&mut self, from: &str, to: &str) -> String {
        self.0.succeeds("files_move", json!({"from": from, "to": to}))
    }

    #[track_caller]
    fn delete(&mut self, path: &str) -> String {
        self.0.succeeds("files_delete", json!({"path": path, "recursive": true}))
    }

    /// What the model reads of a call, whether or not it succeeds.
    fn hears(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.0.call(tool, arguments);
        result["content"].as_array().unwrap().iter().map(|block| text(&block["text"])).collect::<Vec<_>>().join("\n")
    }

    fn read(&mut self, path: &str) -> String {
        self.hears("files_read", json!({"path": path}))
    }

    /// A task with every kind of change, in which later calls build on earlier ones.
    #[track_caller]
    pub fn renovate(&mut self) {
        self.edit("a.txt", "two", "TWO");
        self.edit("a.txt", "TWO", "2");
        self.write("new/deep/made.txt", "made\n");
        self.edit("new/deep/made.txt", "made", "remade");
        self.rename("src", "lib");
        self.edit("lib/main.rs", "main", "start");
        self.rename("lib/util.rs", "new/util.rs");
        self.write("scrap.txt", "scrap\n");
        self.delete("scrap.txt");
        self.delete("b.txt");
    }
}

/// The `files` sample on a small project.
pub fn project(effects: &str) -> Operator {
    let operator = Operator::with_sample("files", effects);
    for (path, content) in [
        ("a.txt", LINES),
        ("b.txt", LINES),
        ("src/main.rs", "fn main() {}\n"),
        ("src/util.rs", "fn util() {}\n"),
        ("src/same.rs", "fn same() {}\n"),
    ] {
        operator.write(path, content);
    }
    operator
}

/// Has the probe write the files `a` and `b` in one call, and gives that call.
#[track_caller]
fn write_two_files(operator: &Operator) -> String {
    let (a, b) = (["fill", "/workspace/a", "1"], ["fill", "/workspace/b", "600000"]);
    let arguments = json!({"steps": [a, b]}).to_string();
    text(&operator.ok(&["call", "probe_work", "--run", RUN, "--args", &arguments])["id"]).to_owned()
}

#[track_caller]
pub fn shown(operator: &Operator) -> Value {
    operator.ok(&["show", "--run", RUN])
}

/// Approves all that waits, with these flags, and expects this exit status.
#[track_caller]
pub fn approve(operator: &Operator, flags: &[&str], status: i32) -> Value {
    let shown = shown(operator);
    operator.json(&[&["approve", "--run", RUN, "--digest", text(&shown["digest"])], flags].concat(), status)
}

/// One key of each item of a list.
fn each<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| text(&item[key])).collect()
}

fn fate(operator: &Operator, call: &str) -> String {
    text(&operator.ok(&["show", call])["fate"]).to_owned()
}
