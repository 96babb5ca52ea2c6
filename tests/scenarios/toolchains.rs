//! `new`, `pack --build` and the key from a variable. The toolchains here are scripts; `stock` and
//! `fetching` run the real ones.

mod fetching;
mod python;
mod stock;

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::support::{Operator, Output, assert_has, repository, snapshot, text};

fn read(operator: &Operator, path: &str) -> String {
    fs::read_to_string(operator.path(path)).unwrap()
}

fn write(operator: &Operator, path: &str, content: impl AsRef<[u8]>) {
    fs::create_dir_all(operator.path(path).parent().unwrap()).unwrap();
    fs::write(operator.path(path), content).unwrap();
}

#[track_caller]
fn replace(operator: &Operator, path: &str, old: &str, new: &str) {
    assert_has(&read(operator, path), old);
    write(operator, path, read(operator, path).replacen(old, new, 1));
}

/// Another process writes it, since a file that any thread of ours holds open cannot be run.
fn script(operator: &Operator, path: &str, body: &str) {
    write(operator, path, "");
    let mut writer = Command::new("sh");
    writer.args(["-c", r#"rm "$0" && cat >"$0" && chmod +x "$0""#]).arg(operator.path(path));
    assert_eq!(Output::of(&mut writer, format!("#!/bin/sh\nPATH=/usr/bin:/bin\n{body}\n").as_bytes()).status, 0);
}

/// A Python pack in `tools`, whose own componentize-py runs these lines and then delivers a prebuilt component.
fn with_scripted_build(lines: &str) -> Operator {
    let operator = Operator::new();
    let tools = "[tools.nothing]\nclass = 'read_only'\ndescription = 'Does nothing.'";
    let recipe =
        format!("name = 'probe'\nversion = '1.0.0'\ncomponent = 'out/c.wasm'\n[build]\nlang = 'python'\n{tools}");
    write(&operator, "tools/pack.toml", recipe);
    write(&operator, "tools/app.py", "");
    fs::copy(repository("tests/guests/prebuilt/probe.wasm"), operator.path("tools/prebuilt")).unwrap();
    let body = format!("until [ \"$1\" = --output ]; do shift; done\n{lines}\ncp prebuilt \"$2\"");
    script(&operator, "tools/.venv/bin/componentize-py", &body);
    operator
}

/// `pack tools --build`, with nothing on PATH but the folder `bin`.
fn build(operator: &Operator) -> Command {
    let mut command = operator.command(&["pack", "tools", "--build", "--key", "key", "--json"]);
    command.env("PATH", operator.path("bin"));
    command
}

#[track_caller]
fn build_error(operator: &Operator, code: &str) -> String {
    let output = Output::of(&mut build(operator), b"");
    assert_eq!((output.status, text(&output.json()["code"])), (2, code), "{}", output.stderr);
    text(&output.json()["error"]).to_owned()
}

#[test]
fn new_writes_a_whole_pack_and_says_what_comes_next() {
    let operator = Operator::bare();
    for (lang, source) in [("rust", "src/lib.rs"), ("python", "app.py"), ("js", "app.js")] {
        let folder = format!("{lang}/it's My-Tools");
        let made = operator.ok(&["new", &folder, "--lang", lang]);
        assert_eq!([&made["name"], &made["lang"], &made["files"][0]], ["itsmytools", lang, source]);
        assert_eq!(shlex::split(text(&made["next"][0])).unwrap(), ["cd", &folder]);

        let file = |name: &str| read(&operator, &format!("{folder}/{name}"));
        for name in made["files"].as_array().unwrap() {
            assert!(!file(text(name)).contains("{{"), "{name}");
        }
        for command in &made["next"].as_array().unwrap()[1..] {
            assert_has(&file("README.md"), text(command));
        }
        assert_has(&file(".gitignore"), "\n/signing.key\n");
        assert_eq!(file("wit/deps/toolpen/tool.wit"), fs::read_to_string(repository("wit/tool.wit")).unwrap());
    }
}

#[test]
fn new_takes_the_packs_name_from_the_folder_or_asks_for_one() {
    let operator = Operator::bare();
    assert_eq!(operator.ok(&["new", "2 Cafés_3", "--lang", "js"])["name"], "cafes3");
    for folder in ["工具", &"a".repeat(60)] {
        assert_has(text(&operator.json(&["new", folder, "--lang", "js"], 2)["error"]), "--name");
        assert!(!operator.path(folder).exists());
    }
    assert_eq!(operator.ok(&["new", "工具", "--lang", "js", "--name", "kit"])["name"], "kit");
    assert_has(&read(&operator, "工具/pack.toml"), "name = \"kit\"");

    let mut here = operator.command(&["new", ".", "--lang", "python", "--json"]);
    let made = Output::of(here.current_dir(&operator.workspace), b"").json();
    assert_eq!([&made["name"], &made["next"][0]], ["project", "python3 -m venv .venv"]);
}

#[test]
fn new_writes_nothing_if_any_file_is_in_its_way() {
    let operator = Operator::bare();
    operator.write("README.md", "mine");
    std::os::unix::fs::symlink("../elsewhere", operator.workspace.join("tests.toml")).unwrap();
    let before = snapshot(&operator.path(""));
    assert_has(&operator.refused(&["new", "project", "--lang", "rust"], "exists"), "tests.toml, README.md");
    assert_eq!(snapshot(&operator.path("")), before);
}

#[test]
fn a_new_crate_and_the_workspace_around_it_both_stay_valid() {
    let operator = Operator::bare();
    operator.write("Cargo.toml", "[workspace]\nmembers = ['crates/*']\nexclude = ['crates/apart']\nresolver = '3'\n");
    let folders = ["project/crates/member", "project/crates/apart", "project/other/self"];
    for folder in folders {
        operator.ok(&["new", folder, "--lang", "rust"]);
    }
    for folder in folders.into_iter().chain(["project"]) {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["metadata", "--no-deps", "--offline", "--format-version", "1"]).current_dir(operator.path(folder));
        let output = Output::of(&mut cargo, b"");
        assert_eq!((output.status, output.stderr.as_str()), (0, ""), "{folder}");
    }
}

#[test]
fn a_missing_toolchain_is_named_with_its_install_command() {
    let missing = |lang: &str, present: &[(&str, &str)]| {
        let operator = Operator::new();
        operator.ok(&["new", "tools", "--lang", lang]);
        present.iter().for_each(|(name, body)| script(&operator, &format!("bin/{name}"), body));
        build_error(&operator, "no_toolchain")
    };
    assert_has(&missing("rust", &[]), "cargo is not installed: install Rust from https://rustup.rs");
    assert_has(&missing("rust", &[("cargo", ""), ("rustc", "pwd")]), "target is not installed: run `rustup target add");
    assert_has(&missing("python", &[]), ".venv/bin/pip install 'componentize-py");
    assert_has(&missing("js", &[]), "node is not installed");
    assert_has(&missing("js", &[("node", "")]), "jco is not installed: in the pack's folder, run `npm install");
    assert_has(&missing("js", &[("node", ""), ("jco", "")]), "ships the WIT of WASI");
}

#[test]
fn a_slip_in_the_build_table_is_named_before_anything_runs() {
    let slip = |old: &str, new: &str, code: &str| {
        let operator = with_scripted_build("touch ran");
        write(&operator, "tools/notes.txt", "mine");
        replace(&operator, "tools/pack.toml", old, new);
        let error = build_error(&operator, code);
        assert!(!operator.path("tools/ran").exists());
        error
    };
    assert_has(&slip("[build]\nlang = 'python'", "", "no_build"), "add one with `lang");
    assert_has(&slip("'python'", "'pyton'", "bad_file"), "did you mean `python`?");
    assert_has(&slip("'python'", "'python'\ncommand = 'make'", "bad_file"), "unknown key `command`");
    assert_has(&slip("'python'", "'python'\nsource = 'main.py'", "no_source"), "main.py");
    assert_has(&slip("component = 'out/c.wasm'", "", "bad_file"), "no `component`");
    assert_has(&slip("out/c.wasm", "notes.txt", "exists"), "notes.txt is not WebAssembly");
}

#[test]
fn a_component_that_is_not_built_yet_points_to_the_flag() {
    let operator = with_scripted_build("");
    assert_has(text(&operator.json(&["pack", "tools", "--key", "key"], 2)["error"]), "with --build");
}

#[test]
fn the_folders_own_toolchain_runs_without_the_key_and_speaks_only_as_text_on_stderr() {
    let operator = with_scripted_build(r"env >seen; printf '\033[31mred\033[0m \033[2J\n'; echo warned >&2");
    script(&operator, "bin/componentize-py", "exit 1");
    replace(&operator, "tools/pack.toml", "name = 'probe'\n", "\u{feff}name = 'probe'\r\n");
    let variables = [("TOOLPEN_KEY", "hush"), ("TOOLPEN_KEY_PASSPHRASE", "hush"), ("OTHER", "kept")];
    let output = Output::of(build(&operator).envs(variables), b"");

    assert_eq!(output.json()["path"], "tools/probe-1.0.0.wasm", "{}", output.stderr);
    assert_has(&output.stderr, "\nred \\u{1b}[2J\nwarned\n");
    assert_has(&read(&operator, "tools/seen"), "OTHER=kept");
    assert!(!read(&operator, "tools/seen").contains("hush"));
    assert_eq!(operator.ok(&["inspect", "tools/probe-1.0.0.wasm"])["name"], "probe");
}

#[test]
fn a_failed_build_keeps_the_last_component_and_packs_nothing() {
    let operator = with_scripted_build(r#"echo half >"$2"; echo 'line 3: oops'; exit 3"#);
    write(&operator, "tools/out/c.wasm", fs::read(operator.path("tools/prebuilt")).unwrap());
    let before = snapshot(&operator.path("tools"));
    let output = Output::of(&mut build(&operator), b"");
    assert_eq!((output.status, &output.json()["code"]), (1, &json!("build_failed")));
    assert_has(&output.stderr, "line 3: oops");
    assert!(snapshot(&operator.path("tools")) == before);
}

#[test]
fn a_key_in_a_variable_signs_as_its_file_does_however_it_was_pasted() {
    let operator = with_scripted_build("");
    let from_file = Output::of(&mut build(&operator), b"").json();
    let with = |key: &str| {
        Output::of(operator.command(&["pack", "tools/pack.toml", "--json"]).env("TOOLPEN_KEY", key), b"").json()
    };
    let key = read(&operator, "key");
    for pasted in [key.trim_end(), &key.replace('\n', "\r\n"), &format!("\u{feff}{key}")] {
        let packed = with(pasted);
        assert_eq!([&packed["digest"], &packed["path"]], [text(&from_file["digest"]), "tools/probe-1.0.0.wasm"]);
    }

    assert_eq!(with("")["code"], "no_key");
    assert_has(text(&with(&read(&operator, "key.pub"))["error"]), "TOOLPEN_KEY: this is a public key");
    let body = key.lines().nth(3).unwrap();
    let damaged = with(body);
    assert_has(text(&damaged["error"]), "TOOLPEN_KEY: this is not the text of");
    assert!(!damaged.to_string().contains(body));
}
