//! JavaScript's `fetch` and async tools, on each engine, against servers on loopback.

use std::fs;
use std::io::Write;
use std::sync::Barrier;

use serde_json::{Value, json};

use super::stock::build_and_pin;
use super::write;
use crate::support::{ALLOW_LOOPBACK, Operator, Web, assert_has, repository, text};

const WIT: &str = "package local:pack;
world pack {
    /// Runs the exercise of that name.
    export run-exercise: func(name: string, site: string, other: string) -> result<string, string>;
}";

/// The pages that `tests/toolchains/fetching.js` asks for.
fn site() -> Web {
    let meeting = Barrier::new(2);
    Web::start(move |request, stream| {
        let page = request.split(' ').nth(1).unwrap().trim_start_matches("/open/");
        let mut reply =
            |status, headers: &str, body| Web::reply(stream, status, &format!("{headers}connection: close\r\n"), body);
        match page.split_once('?').unwrap_or((page, "")) {
            ("json", _) => reply("200 OK", "x-twice: 1\r\nx-twice: 2\r\n", "\u{feff}{\"drink\": \"thé\"}"),
            ("echo", _) => reply("200 OK", "", request),
            ("empty", _) => reply("204 No Content", "", ""),
            ("missing", _) => reply("404 Not Found", "", ""),
            ("loop", _) => reply("302 Found", "location: loop\r\n", ""),
            ("binary", _) => drop(stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\n\0\xff\xc3\xa9")),
            ("hang-up", _) => {}
            ("meet", _) => {
                meeting.wait();
                reply("200 OK", "", "");
            }
            (status, to) => reply(&format!("{status} Moved"), &format!("location: {to}\r\n"), ""),
        }
    })
}

/// Returns a way to run further exercises.
fn check_fetch(engine: &str) -> impl Fn(&str) -> Value + use<> {
    let (operator, web, other) = (Operator::new(), site(), site());
    let [open, other_open] = [&web, &other].map(|web| web.url("/open"));
    let rules = [&open, &other_open].map(|url| format!("{{ url = '{url}', methods = ['GET', 'POST'] }}")).join(", ");
    let recipe = format!(
        "name = 'js'\nversion = '1.0.0'\ncomponent = 'c.wasm'\nwit = 'wit'\n\
         build = {{ lang = 'js', engine = '{engine}' }}\n\
         [tools.run-exercise]\nclass = 'mutating'\nread = ['workspace']\nhttp = [{rules}]\n"
    );
    write(&operator, "tools/pack.toml", recipe);
    write(&operator, "tools/wit/pack.wit", WIT);
    write(&operator, "tools/app.js", fs::read(repository("tests/toolchains/fetching.js")).unwrap());
    build_and_pin(&operator, "tools");
    // So few that a request which leaves one open is found out.
    operator.add_settings(&format!("{ALLOW_LOOPBACK}\nlimits.handles = 64"));
    let run =
        move |name: &str| operator.call("js_run_exercise", json!({"name": name, "site": open, "other": other_open}));
    let result = |call: &Value| -> Value {
        serde_json::from_str(call["result"].as_str().unwrap_or_else(|| panic!("{call}"))).unwrap()
    };

    let reposts = ["get mine", "get mine", "post tea content-type mine", "post tea content-type"];
    for (name, expected) in [
        ("json", json!([200, true, false, "1, 2", null, {"drink": "thé"}])),
        ("missing", json!([404, false, ""])),
        ("bytes", json!([[0, 255, 195, 169], [0, 255, 195, 169], "\0\u{fffd}é"])),
        ("post", json!(true)),
        ("request", json!(true)),
        ("redirect", json!([true, true, 302, "json"])),
        ("reposts", json!(reposts)),
        ("together", json!([200, 200])),
        ("many", json!(true)),
        ("language", json!(["top level", "job", "a", "finally", "b", "1", true])),
        ("prototypes", json!(["AsyncGeneratorFunction", "AsyncFunction"])),
    ] {
        assert_eq!(result(&run(name)), expected, "{name}");
    }
    for (name, cause, denials) in [
        ("denied", "/closed: toolpen denied it", 1),
        ("denied upload", "/echo: toolpen denied it", 1),
        ("denied hop", "/closed: toolpen denied it", 1),
        ("refused redirect", "it redirects to json", 0),
        ("loop", "more than 20 times", 0),
        ("no reply", "/hang-up: HTTP", 0),
        ("no URL", "", 0),
    ] {
        let call = run(name);
        assert!(text(&result(&call)).starts_with("true "), "{call}");
        assert_has(text(&result(&call)), cause);
        assert_eq!(call["denials"].as_array().unwrap().len(), denials, "{call}");
    }
    assert!(!web.requests().iter().any(|request| request.contains("GET /closed") || request.starts_with("PUT")));
    let thrown = run("thrown string");
    assert_eq!([&thrown["code"], &thrown["error"]], ["tool_error", "status 404"]);
    run
}

#[test]
#[ignore = "needs jco, which .ci/toolchains installs"]
fn fetch_and_async_tools_work_on_quickjs() {
    assert_has(text(&check_fetch("quickjs")("never settled")["error"]), "a promise that nothing settles");
}

#[test]
#[ignore = "needs jco, which .ci/toolchains installs"]
fn fetch_and_async_tools_work_on_starlingmonkey() {
    assert_has(text(&check_fetch("starlingmonkey")("time-out")["result"]), "TimeoutError");
}
