//! The console, through its HTML and in a real browser.

mod access;
mod browser;
mod conduct;
mod deciding;
mod incidents;
mod pages;
mod repeating;
mod runs;
mod standing;
mod waiting;

use std::io::Write;

use regex::Regex;
use serde_json::{Value, json};

use crate::support::{Operator, PROBE, Page, Web, repository, text};

fn write(path: &str, content: &str) -> Value {
    json!([["write", format!("/workspace/{path}"), content]])
}

/// The address of a call's page.
fn page_of(call: &Value) -> String {
    format!("/calls/{}", text(&call["id"]))
}

/// Gives a tool of the probe as many observations as K = 2 asks.
fn observe(operator: &Operator, tool: &str) {
    (0..2).for_each(|n| drop(operator.steps(tool, json!([["big", n.to_string()]]), "ok")));
}

/// Offers a version of the probe with one more grant, which is held.
fn offer(operator: &Operator, version: &str) -> String {
    let pack = operator.pack("probe", version, &PROBE.replace(r#"["LANG"]"#, r#"["LANG", "TZ"]"#));
    operator.refused(&["pin", &pack, "--yes"], "held");
    pack
}

/// The ids in a page's table of calls.
fn listed(page: &Page) -> Vec<String> {
    let rows = Regex::new(r#"<tr><td><a class="id" href="/\w+/calls/([^"]+)""#).unwrap();
    rows.captures_iter(&page.body).map(|row| row[1].to_owned()).collect()
}

/// The probe, with a tool that may GET and POST to a server on loopback.
fn with_web() -> (Operator, String) {
    let web = Web::start(|_, stream| drop(stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n")));
    let (operator, origin) = (Operator::new(), format!("http://127.0.0.1:{}", web.port));
    let sender = format!(
        "[tools.send]\nexport = 'act'\nclass = 'mutating'\nwrite = ['workspace', 'state']\n\
         http = [{{ url = '{origin}/', methods = ['GET', 'POST'] }}]"
    );
    operator.pin(&operator.pack("probe", "1.0.0", &format!("{PROBE}{sender}")), "auto");
    operator.add_settings(r#"allow_addresses = ["127.0.0.1"]"#);
    (operator, origin)
}

/// A pinned server `up` with one tool, `up_echo`.
fn with_server() -> Operator {
    let operator = Operator::new();
    let (script, folder) = (repository("tests/scenarios/upstream/mock.sh"), operator.path("mock"));
    std::fs::create_dir(&folder).unwrap();
    for (file, content) in [
        ("name", "mock"),
        ("revision", "2025-06-18"),
        ("on_start", ""),
        ("on_list", r#"reply "{\"tools\":$(cat tools)}""#),
        ("on_call", "echo x >changed; text done"),
        ("tools", r#"[{"name": "echo", "description": "Echoes.", "inputSchema": {"type": "object"}}]"#),
    ] {
        std::fs::write(folder.join(file), content).unwrap();
    }
    let [script, folder] = [&script, &folder].map(|path| path.to_str().unwrap());
    let pinned = operator.run(&[
        "pin",
        "--server",
        "up",
        "--unconfined",
        "--effects",
        "auto",
        "--yes",
        "--",
        "sh",
        script,
        folder,
    ]);
    assert_eq!(pinned.status, 0, "{}", pinned.stderr);
    operator
}

#[track_caller]
fn assert_lacks(page: &Page, said: &str) {
    assert!(!page.text().contains(said), "did not expect {said:?} in:\n{}", page.text());
}

/// The colour of what a page says of the last action.
#[track_caller]
fn tone(page: &Page) -> String {
    Regex::new(r#"class="note (\w+)" id="news""#).unwrap().captures(&page.body).unwrap()[1].to_owned()
}
