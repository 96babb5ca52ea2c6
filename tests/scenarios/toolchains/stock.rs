//! The templates and the samples, built from source with the real toolchains, which `.ci/toolchains` installs.

use std::{env, fs};

use serde_json::{Value, json};

use super::{read, replace, write};
use crate::support::{Operator, Output, assert_has, repository, text};

/// Builds, packs and pins a folder. Neither the toolchain nor the filter may have anything to say.
pub(super) fn build_and_pin(operator: &Operator, folder: &str) {
    let installed = ["python/bin", "js/node_modules/.bin"].map(|bin| repository("target/toolchains").join(bin));
    let path = env::join_paths(installed.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
    // Cargo and rustup need the real home, and their own variables.
    let mut pack = std::process::Command::new(env!("CARGO_BIN_EXE_toolpen"));
    pack.args(["pack", folder, "--build", "--key", "key", "--json"]).current_dir(operator.path(""));
    let output = Output::of(pack.env("PATH", path).env("CARGO_TARGET_DIR", "cargo-target"), b"");
    assert_eq!(output.status, 0, "{}", output.stderr);
    assert!(!output.stderr.contains("warning"), "{}", output.stderr);
    let packed = output.json();
    assert_eq!(packed["findings"], json!([]));

    let bytes = fs::read(operator.path(text(&packed["path"]))).unwrap();
    let top = operator.path("");
    assert!(
        memchr::memmem::find(&bytes, top.file_name().unwrap().as_encoded_bytes()).is_none(),
        "it holds a local path"
    );
    operator.pin(text(&packed["path"]), "auto");
}

/// Ten honest calls, each of which must count as evidence.
fn earn_promotion(operator: &Operator, tool: &str, content: &str) {
    let case = |n: usize| {
        operator.write(&format!("seen/{n}é.txt"), content);
        format!("{}\n", json!({"path": format!("seen/{n}é.txt")}))
    };
    write(operator, "cases.jsonl", (0..10).map(case).collect::<String>());
    let before = operator.status(tool)["evidence"].as_u64().unwrap();
    operator.ok(&["observe", tool, "--cases", "cases.jsonl"]);
    assert_eq!(operator.status(tool)["evidence"], before + 10);
    operator.ok(&["promote", tool, "--yes"]);
    assert_eq!(operator.status(tool)["standing"], "promoted");
}

/// A template, grown as its WIT's comments say, by the probe's interface. The pack's name is a keyword of its language.
fn grown_template(lang: &str, name: &str) -> Operator {
    let operator = Operator::new();
    operator.ok(&["new", "my tools", "--lang", lang, "--name", name]);
    replace(&operator, "my tools/wit/pack.wit", "// import", "export probe; import");
    fs::copy(repository("tests/toolchains/probe.wit"), operator.path("my tools/wit/probe.wit")).unwrap();
    let tools = "[tools.exercise]\nclass = 'read_only'\nread = ['workspace']\n[tools.show]\nclass = 'read_only'\n";
    write(&operator, "my tools/pack.toml", read(&operator, "my tools/pack.toml") + tools);

    let (source, probe, line) = match lang {
        "rust" => ("src/lib.rs", "src/probe.rs", "mod probe;"),
        "python" => ("app.py", "probe.py", "from probe import Probe"),
        _ => ("app.js", "probe.js", "export { probe } from './probe.js';"),
    };
    let original = repository("tests/toolchains").join(probe.trim_start_matches("src/"));
    fs::copy(original, operator.path("my tools").join(probe)).unwrap();
    let source = format!("my tools/{source}");
    // As an editor on Windows saves it.
    write(&operator, &source, format!("\u{feff}{}{line}\n", read(&operator, &source)).replace('\n', "\r\n"));
    operator.write("sub/é.txt", "thé");
    operator
}

fn check_template(operator: &Operator, name: &str) {
    build_and_pin(operator, "my tools");
    operator.write("notes.txt", "\u{feff}Buy milk.\r\nCall Zoë");
    let call = operator.call(&format!("{name}_append"), json!({"path": "notes.txt", "line": "Rest 😀"}));
    assert_eq!([&call["outcome"], &call["result"]], [&json!("landed"), &json!({"words": 6, "lines": 3})]);
    assert_eq!(operator.read("notes.txt"), "\u{feff}Buy milk.\r\nCall Zoë\r\nRest 😀\r\n");

    let count = format!("{name}_count");
    let missing = operator.call(&count, json!({"path": "absent.txt"}));
    assert_eq!(missing["code"], "tool_error");
    assert_has(text(&missing["error"]), "absent.txt");
    earn_promotion(operator, &count, "one two\n");

    let shown = operator.call(&format!("{name}_show"), json!({}))["result"].to_string();
    assert_has(&shown, "a dot");
    assert_has(&shown, "\"AQID\"");
}

/// Runs an exercise of the probe, which may fail but must have no effect and no denial.
#[track_caller]
fn exercise(operator: &Operator, pack: &str, name: &str) -> Value {
    let call = operator.call(&format!("{pack}_exercise"), json!({"name": name}));
    assert_eq!([&call["effects"], &call["denials"]], [&json!([]); 2], "{call}");
    call
}

#[test]
#[ignore = "needs the wasm32-wasip2 target, and crates from the registry"]
fn the_rust_template_builds_and_earns_promotion() {
    let operator = grown_template("rust", "self");
    // Cargo names a crate outside the workspace by its absolute path, as it does one from a registry.
    write(&operator, "cargo-target/far/Cargo.toml", "[package]\nname = 'far'\nedition = '2024'\n");
    write(&operator, "cargo-target/far/src/lib.rs", "pub fn fail(name: &str) -> ! { panic!(\"no {name}\") }");
    replace(&operator, "my tools/Cargo.toml", "wit-bindgen", "far = { path = '../cargo-target/far' }\nwit-bindgen");
    replace(&operator, "my tools/src/probe.rs", "panic!(\"there is no exercise `{name}`\")", "far::fail(&name)");
    check_template(&operator, "self");
    assert!(operator.path("cargo-target/wasm32-wasip2").exists() && !operator.path("my tools/target").exists());
    assert_has(text(&exercise(&operator, "self", "tea")["error"]), "panicked at target/far/src/lib.rs");
}

#[test]
#[ignore = "needs componentize-py, which .ci/toolchains installs"]
fn honest_python_earns_promotion_with_no_effect_or_denial_from_its_runtime() {
    let operator = grown_template("python", "class");
    let installed = "my tools/.venv/lib/python3/site-packages/installed";
    write(&operator, &format!("{installed}/__init__.py"), "");
    write(&operator, &format!("{installed}/part.py"), "ANSWER = 'part'");
    write(&operator, "my tools/late.py", "ANSWER = 'late'");
    operator.write("sub/plugin.py", "ANSWER = 'plugin'");
    let expected = [
        ("temporary files", "é"),
        ("open for update", "thé"),
        ("walk", "'plugin.py', 'é.txt'"),
        ("glob", "['/workspace/sub/plugin.py']"),
        ("codecs", "['efbbbfc3a9', 'fffee900', 'e9', 'a8a6']"),
        ("strptime", "2020-03-01"),
        ("import from the workspace", "plugin"),
        ("import in a function", "late"),
        ("import from a package", "part"),
        ("import by name", "a"),
    ];
    check_template(&operator, "class");
    assert!(!operator.path("my tools/__pycache__").exists());

    let run = |name| exercise(&operator, "class", name);
    for (name, result) in expected {
        let call = run(name);
        assert!(call["result"].as_str().is_some_and(|found| found.contains(result)), "{call}");
    }
    operator.ok(&["promote", "class_exercise", "--yes"]);
    assert_ne!(run("random")["result"], run("random")["result"]);
    assert_eq!(run("error in a with block")["error"], "as meant");
    assert_has(text(&run("crash")["error"]), "ValueError: invalid literal for int() with base 10: 'é'");
    assert_eq!(operator.status("class_exercise")["standing"], "promoted");
}

fn check_javascript(operator: &Operator) {
    check_template(operator, "import");
    let run = |name| exercise(operator, "import", name);
    let expected = [
        ("temporary files", "true"),
        ("list", "é.txt"),
        ("exists", "true,false"),
        ("many files", "2000"),
        ("codecs", "é"),
    ];
    for (name, result) in expected {
        let call = run(name);
        assert_eq!(call["result"], result, "{call}");
    }
    assert_ne!(run("random")["result"], run("random")["result"]);
    assert_has(text(&run("thrown Error")["error"]), "out of tea");
    assert_has(text(&run("crash")["error"]), "last words: é");
}

#[test]
#[ignore = "needs jco, which .ci/toolchains installs"]
fn honest_javascript_earns_promotion_on_quickjs() {
    check_javascript(&grown_template("js", "import"));
}

#[test]
#[ignore = "needs jco, which .ci/toolchains installs"]
fn honest_javascript_earns_promotion_on_starlingmonkey() {
    let operator = grown_template("js", "import");
    replace(&operator, "my tools/pack.toml", "[build]", "[build]\nengine = 'starlingmonkey'");
    check_javascript(&operator);
}

#[test]
#[ignore = "needs jco, which .ci/toolchains installs"]
fn javascript_that_needs_node_is_told_what_to_use_instead() {
    let operator = Operator::new();
    operator.ok(&["new", "tools", "--lang", "js"]);
    std::os::unix::fs::symlink(repository("target/toolchains/js/node_modules"), operator.path("tools/node_modules"))
        .unwrap();
    replace(&operator, "tools/app.js", "measure(readText(path))", "measure(readFileSync(path, 'utf8'))");
    replace(&operator, "tools/app.js", "import {", "import { readFileSync } from 'node:fs';\nimport {");
    let output = operator.run(&["pack", "tools", "--build", "--key", "key"]);
    assert_eq!(output.status, 1);
    assert_has(&output.stderr, "For files, use the files.js");
}

/// Builds a copy of a sample, runs its own cases, and pins it with its fixtures as the workspace.
fn sample(name: &str) -> Operator {
    let operator = Operator::new();
    for (from, to) in [("", "sample"), ("wit", "sample/wit"), ("fixtures", "sample/fixtures"), ("fixtures", "project")]
    {
        for entry in fs::read_dir(repository("sample-tools").join(name).join(from)).unwrap().map(Result::unwrap) {
            if entry.file_type().unwrap().is_file() {
                write(&operator, &format!("{to}/{}", entry.file_name().display()), fs::read(entry.path()).unwrap());
            }
        }
    }
    build_and_pin(&operator, "sample");
    operator.ok(&["test", "sample", "--deny-warnings"]);
    operator
}

#[test]
#[ignore = "needs componentize-py, which .ci/toolchains installs"]
fn the_python_sample_summarizes_and_filters_a_table() {
    let operator = sample("table");
    let summary = operator.call("table_summarize", json!({"path": "sales.csv"}))["result"].take();
    assert_eq!([&summary["rows"], &summary["columns"][1]["common"]], [&json!(4), &json!(["north"])]);
    let numbers = ["least", "greatest", "mean"].map(|key| summary["columns"][2]["numbers"][key].as_f64());
    assert_eq!(numbers, [14.5, 45.5, 30.0].map(Some));

    operator.write("old.csv", b"city;visits\r\nZ\xfcrich;3\r\nBern;12\r\n");
    let arguments =
        json!({"path": "old.csv", "column": "visits", "comparison": "below", "value": "10", "output": "a/b.csv"});
    assert_eq!(operator.call("table_filter", arguments)["outcome"], "landed");
    assert_eq!(fs::read(operator.workspace.join("a/b.csv")).unwrap(), b"city;visits\r\nZ\xfcrich;3\r\n");
    earn_promotion(&operator, "table_summarize", "\u{feff}a,b\r\n1,é\r\n");
}

#[test]
#[ignore = "needs jco, which .ci/toolchains installs"]
fn the_javascript_sample_outlines_markdown_and_updates_its_contents() {
    let operator = sample("markdown");
    let outline = operator.call("markdown_outline", json!({"path": "guide.md"}))["result"].take();
    let anchors: Vec<&str> = outline.as_array().unwrap().iter().map(|heading| text(&heading["anchor"])).collect();
    assert_eq!(anchors, ["guide", "install", "on-a-cafés-wi-fi", "install-1"]);

    let update = || operator.call("markdown_toc", json!({"path": "windows.md"}));
    assert_eq!(update()["outcome"], "landed");
    assert_has(
        &operator.read("windows.md"),
        "\u{feff}# Notes\r\n\r\n<!-- toc -->\r\n- [New](#new)\r\n<!-- /toc -->\r\n",
    );
    assert_eq!(update()["effects"], json!([]));
    earn_promotion(&operator, "markdown_outline", "# Thé\n");
}
