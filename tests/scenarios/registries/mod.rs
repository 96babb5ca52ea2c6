//! `push`, `pin` from a registry or a web server, and `outdated`. Here is what those scenarios share.

mod credentials;
mod downloads;
mod mock;
mod outdated;
mod pinning;
mod pushing;
mod real;

use std::fs;

use base64::Engine;
use serde_json::Value;

use crate::support::{Operator, Output, sha256};

const COMPONENT: &str = r#"(component
    (core module $module (func (export "answer") (result i32) i32.const 42))
    (core instance $instance (instantiate $module))
    (func (export "answer") (result u32) (canon lift (core func $instance "answer"))))"#;
const ANSWER: &str = "[tools.answer]\nclass = 'read_only'\ndescription = 'Answers.'\n";

struct Pack {
    file: String,
    bytes: Vec<u8>,
    digest: String,
}

impl Pack {
    /// The pack `calc`, whose tool `calc_answer` returns 42.
    fn new(author: &Operator, version: &str) -> Self {
        Self::with(author, "calc", version, ANSWER)
    }

    fn with(author: &Operator, name: &str, version: &str, tools: &str) -> Self {
        fs::write(author.path("answer.wasm"), wat::parse_str(COMPONENT).unwrap()).unwrap();
        let file = author.path(&author.sign(&author.author(name, version, &author.path("answer.wasm"), tools)));
        let bytes = fs::read(&file).unwrap();
        Self { file: file.display().to_string(), digest: sha256(&bytes), bytes }
    }
}

fn base64(text: &str) -> String {
    base64::engine::general_purpose::STANDARD.encode(text)
}

/// Another folder, which trusts the author's key.
fn trusting(author: &Operator) -> Operator {
    let operator = Operator::bare();
    operator.ok(&["init"]);
    operator.ok(&["trust", "acme", author.path("key.pub").to_str().unwrap()]);
    operator
}

fn lock(operator: &Operator) -> String {
    fs::read_to_string(operator.dir.join("toolpen.lock")).unwrap()
}

/// Writes a file of Docker's form, at a path beside the operator's folder.
fn write_config(operator: &Operator, path: &str, config: Value) {
    fs::create_dir_all(operator.path(path).parent().unwrap()).unwrap();
    fs::write(operator.path(path), config.to_string()).unwrap();
}

/// Runs with `--json` and these variables.
fn run_with(operator: &Operator, variables: &[(&str, &str)], args: &[&str]) -> Output {
    Output::of(operator.command(args).arg("--json").envs(variables.iter().copied()), b"")
}

/// Runs a command that toolpen printed, which begins at `toolpen pin` in the text.
#[track_caller]
fn run_printed(operator: &Operator, printed: &str, more: &[&str]) -> Value {
    let words = shlex::split(printed.rsplit_once("toolpen pin ").unwrap().1).unwrap();
    operator.ok(&[&["pin"], &words.iter().map(String::as_str).collect::<Vec<_>>()[..], more].concat())
}

/// Expects `pin` to fail with this code and to leave the lock as it was. Returns the message.
#[track_caller]
fn pin_fails(operator: &Operator, source: &str, code: &str) -> String {
    let (before, output) = (lock(operator), run_with(operator, &[], &["pin", source, "--yes"]));
    assert_eq!(output.json()["code"], code, "{}", output.stdout);
    assert!(output.status != 0 && lock(operator) == before);
    output.json()["error"].as_str().unwrap().to_owned()
}
