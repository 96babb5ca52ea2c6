//! Programs that exist already, as tools: `wasi:cli` commands, and preview 1 modules.

use std::fs;

use serde_json::json;

use crate::support::{Client, Operator, assert_has, repository, text};

const TOOLS: &str = r#"
[tools.find]
class = "read_only"
description = "Finds."
read = ["workspace"]
params.pattern = {}
params.exact = { type = "boolean" }
params.limit = { type = "integer", minimum = 1, default = 5 }
params.label = { optional = true }
params.files = { list = true, optional = true, path_in = "workspace" }
params.input = { optional = true }
command.name = "find"
command.stdin = "input"
command.args = [
    "--quiet",
    { param = "exact", flag = "-x" },
    { param = "limit", option = "-m" },
    { param = "label", option = "--label=" },
    { param = "pattern" },
    "--",
    { param = "files" },
]

[tools.filter]
class = "read_only"
description = "Filters."
params.data = { type = "bytes" }
command = { name = "f", stdin = "data", stdout = "bytes", success = [0, 1] }
"#;

fn author(operator: &Operator, version: &str, tools: &str) -> String {
    let module = operator.path("program.wasm");
    fs::write(&module, wat::parse_file(repository("tests/guests/program.wat")).unwrap()).unwrap();
    operator.author("old", version, &module, tools)
}

fn pinned() -> Operator {
    let operator = Operator::new();
    operator.pin(&operator.sign(&author(&operator, "1.0.0", TOOLS)), "auto");
    operator
}

#[test]
fn parameters_become_argv_and_stdin_and_no_value_becomes_an_option() {
    let operator = pinned();
    let all = json!({"pattern": "a b; $(c)", "exact": true, "label": "--x", "files": ["-rf", "d/e"], "input": "é"});
    let words: Vec<String> = text(&operator.call("old_find", all)["result"]).split('\0').map(Into::into).collect();
    assert_eq!(
        words,
        ["find", "--quiet", "-x", "-m", "5", "--label=--x", "a b; $(c)", "--", "/workspace/-rf", "/workspace/d/e", "é"]
    );
    assert_eq!(operator.call("old_find", json!({"pattern": ""}))["result"], "find\0--quiet\0-m\x005\0\0--\0");
    for pattern in ["--output=x", "-", "@more", "a\0--b", &"a".repeat(70_000)] {
        let call = operator.call("old_find", json!({"pattern": pattern}));
        assert_eq!((text(&call["outcome"]), text(&call["code"])), ("refused", "bad_arguments"), "{pattern}");
    }
}

#[test]
fn a_programs_exit_status_and_output_become_the_result() {
    let operator = pinned();
    let failed = operator.call("old_find", json!({"pattern": "a", "input": "7"}));
    assert_eq!(failed["code"], "tool_error");
    assert_has(text(&failed["error"]), "exited with status 7");
    assert_has(text(&failed["error"]), "asked to exit");
    assert_eq!(operator.call("old_find", json!({"pattern": "a", "input": "0"}))["outcome"], "ok");

    let mut client = Client::connect(&operator, "agent");
    let schema = client.tool("old_filter").unwrap()["outputSchema"].clone();
    // The program's name and its NUL, and then "1" and a byte that is not UTF-8.
    let result = client.call("old_filter", json!({"data": "Mf8="}))["structuredContent"].clone();
    assert_eq!(result, json!({"exit_code": 1, "stdout": "ZgAx/w=="}));
    assert!(jsonschema::is_valid(&schema, &result));
    assert_has(&client.fails("old_filter", json!({"data": "Mg=="})), "status 2");

    operator.add_settings("limits.result_bytes = 10");
    assert_eq!(operator.call("old_find", json!({"pattern": "a"}))["code"], "limit_result_bytes");
}

#[test]
fn a_programs_command_line_is_reviewed_and_a_change_to_it_is_held() {
    let operator = pinned();
    let again = operator.sign(&author(&operator, "1.0.0", TOOLS));
    assert_eq!(operator.ok(&["inspect", &again])["digest"], operator.status("old_find")["digest"]);
    assert_has(&operator.run(&["inspect", &again]).stdout, "$ find --quiet [-x if exact] -m {limit} --label={label}");
    let other = operator.sign(&author(&operator, "1.0.1", &TOOLS.replace("--quiet", "--delete")));
    assert_has(&operator.refused(&["pin", &other, "--yes"], "held"), "widening");
}

#[test]
fn a_recipe_that_does_not_fit_its_program_is_refused() {
    let operator = Operator::new();
    let refused = |folder: &str, code| operator.refused(&["pack", folder, "--key", "key", "-o", "out.wasm"], code);
    for (tools, complaint) in [
        ("", "give the tool a `command`"),
        ("params.a = {}\ncommand = {}", "`a` never reaches the program"),
        ("params.name = {}\ncommand.args = [{ param = 'nam' }]", "did you mean `name`?"),
        ("params.A = {}\ncommand.stdin = 'A'", "snake case"),
    ] {
        let tools = format!("[tools.go]\nclass = 'read_only'\n{tools}");
        assert_has(&refused(&author(&operator, "1", &tools), "bad_tool"), complaint);
    }
    let probe = repository("tests/guests/prebuilt/probe.wasm");
    for (tools, complaint) in [("command = {}", "no `wasi:cli` program"), ("params.steps.list = true", "from the WIT")]
    {
        let folder = operator.author("probe", "1", &probe, &format!("[tools.act]\nclass = 'read_only'\n{tools}"));
        assert_has(&refused(&folder, "bad_tool"), complaint);
    }
    let folder = author(&operator, "1", TOOLS);
    let module = wat::parse_str(
        r#"(module (import "env" "magic" (func)) (memory (export "memory") 1) (func (export "_start")))"#,
    );
    fs::write(operator.path("program.wasm"), module.unwrap()).unwrap();
    assert_has(&refused(&folder, "bad_component"), "env");
}

#[test]
#[ignore = "needs gofmt and pulldown-cmark, which .ci/programs builds from their sources"]
fn real_programs_run_unchanged() {
    let operator = Operator::new();
    let built = |name: &str| repository("target/programs").join(name);
    let page = fs::read_to_string(repository("docs/packs.md")).unwrap();
    let (_, section) = page.split_once("\n## Programs\n").unwrap();
    let recipe = section.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    fs::create_dir(operator.path("go")).unwrap();
    fs::write(operator.path("go/pack.toml"), recipe).unwrap();
    fs::copy(built("gofmt.wasm"), operator.path("go/gofmt.wasm")).unwrap();
    operator.pin(&operator.sign("go"), "auto");

    let (untidy, tidy) = ("package a\nfunc  f( ) {  }\n", "package a\n\nfunc f() {}\n");
    operator.write("src/a.go", untidy);
    operator.write("src/b.go", tidy);
    assert_eq!(operator.call("go_tidy", json!({"source": untidy}))["result"], tidy);
    let broken = operator.call("go_tidy", json!({"source": "func ("}));
    assert_has(text(&broken["error"]), "exited with status 2");
    assert_has(text(&broken["error"]), "expected");
    let listed = operator.call("go_check", json!({"paths": ["src"]}));
    assert_eq!((&listed["result"], &listed["evidence"]), (&json!("/workspace/src/a.go\n"), &json!(true)));
    let landed = operator.call("go_format", json!({"paths": ["."]}));
    assert_eq!((text(&landed["outcome"]), operator.read("src/a.go").as_str()), ("landed", tidy));
    operator.ok(&["undo", text(&landed["id"])]);
    assert_eq!(operator.read("src/a.go"), untidy);

    let tools = "[tools.html]\nclass = 'read_only'\nread = ['workspace']\nparams.tables.type = 'boolean'\n\
                 params.path.path_in = 'workspace'\ncommand.args = [{ param = 'tables', flag = '-T' }, { param = 'path' }]";
    operator.pin(&operator.sign(&operator.author("md", "1", &built("bin/pulldown-cmark.wasm"), tools)), "auto");
    operator.write("a.md", "|a|\n|-|\n");
    assert_has(text(&operator.call("md_html", json!({"path": "a.md", "tables": true}))["result"]), "<th>a</th>");
    assert_has(text(&operator.call("md_html", json!({"path": "a.md"}))["result"]), "<p>|a|");
    assert_has(text(&operator.call("md_html", json!({"path": "none.md"}))["error"]), "No such file");
}

#[test]
#[ignore = "needs the guest in tests/guests/syscalls, which .ci/programs builds with Go"]
fn every_pointer_of_preview_1_finds_its_place_in_a_memory_that_has_slid() {
    let operator = Operator::new();
    let tools = "[tools.all]\nclass = 'mutating'\nwrite = ['workspace']\nenv = ['A', 'B']\ncommand = {}";
    let folder = operator.author("calls", "1", &repository("target/programs/syscalls.wasm"), tools);
    operator.pin(&operator.sign(&folder), "auto");
    operator.add_settings("env = { A = '1', B = '2' }");
    std::os::unix::fs::symlink("target", operator.workspace.join("link")).unwrap();
    let call = operator.call("calls_all", json!({}));
    assert_eq!(call["result"], "six 4 7\nb 7 target\ntrue true\n[A=1 B=2] true true\n", "{call}");
    let seen = format!("{}{}", call["effects"], call["denials"]);
    ["/workspace/made/soft", "/workspace/made/hard"].iter().for_each(|link| assert_has(&seen, link));
}
