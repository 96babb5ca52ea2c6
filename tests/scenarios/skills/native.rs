//! `run_script` for what WebAssembly cannot run, with the machine's own interpreters in a sandbox.

use std::fs;

use serde_json::{Value, json};

use super::pin_repo;
use super::scripts::{ON_WORKSPACE, printed, run, write_skill};
use crate::support::{Operator, Output, Web, assert_has, repository, snapshot, text};

fn with_native(files: &[(&str, &str)]) -> Operator {
    let operator = Operator::with_python();
    write_skill(&operator, files);
    operator.ok(&pin_repo(&[&ON_WORKSPACE[..], &["--native-scripts"]].concat()));
    operator
}

#[test]
#[ignore = "needs bubblewrap, FUSE, and componentize-py, which .ci/toolchains installs"]
fn a_shell_script_runs_only_with_the_operators_grant_and_its_changes_can_be_undone() {
    let operator = Operator::with_python();
    write_skill(
        &operator,
        &[("sort.sh", "sort \"$1\" - > sorted.txt\ncat \"$(dirname \"$0\")/done\""), ("done", "ok"), ("a.py", "")],
    );
    operator.write("list.txt", "pears\napples\n");
    let (first, pin) = (snapshot(&operator.workspace), pin_repo(&ON_WORKSPACE));
    assert_has(&operator.run(&pin).stdout, "sort.sh: cannot run");
    let arguments = json!({"skill": "work", "script": "sort.sh", "args": ["list.txt"], "stdin": "figs\n"});
    assert_has(text(&operator.call("kit_run_script", arguments.clone())["error"]), "--native-scripts");

    let review = operator.run(&pin_repo(&["--native-scripts"])).stdout;
    ["sort.sh: can run natively", "machine's own interpreters"].iter().for_each(|said| assert_has(&review, said));
    let call = operator.call("kit_run_script", arguments);
    assert_eq!((printed(&call), &*operator.read("sorted.txt")), ("ok", "apples\nfigs\npears\n"));
    operator.ok(&["undo", text(&call["id"])]);
    assert_eq!(snapshot(&operator.workspace), first);
}

#[test]
#[ignore = "needs bubblewrap, FUSE, Node, and what .ci/toolchains and .ci/servers install"]
fn node_numpy_and_subprocesses_run_and_any_other_python_stays_in_webassembly() {
    let operator = with_native(&[
        ("count.js", "console.log(require('fs').readdirSync('.').length, process.argv[2])"),
        ("mean.py", "import numpy\nprint(numpy.mean([1, 2]))"),
        ("child.py", "import subprocess, sys\nprint(sys.platform, subprocess.check_output(['pwd'], text=True))"),
        ("plain.py", "import sys\nprint(sys.platform)"),
    ]);
    let path = format!("{}:{}", repository("target/servers/numpy/bin").display(), std::env::var("PATH").unwrap());
    let outputs = ["count.js", "mean.py", "child.py", "plain.py"].map(|script| {
        let arguments = json!({"skill": "work", "script": script, "args": ["$(word)"]}).to_string();
        let mut call = operator.command(&["call", "kit_run_script", "--json", "--args", &arguments]);
        printed(&Output::of(call.env("PATH", &path), b"").json()).trim().to_owned()
    });
    assert_eq!(outputs, ["0 $(word)", "1.5", "linux /workspace", "wasi"]);
}

#[test]
#[ignore = "needs bubblewrap, FUSE, and componentize-py, which .ci/toolchains installs"]
fn a_native_script_has_its_mounts_and_nothing_else() {
    let operator = with_native(&[("try.sh", "eval \"$1\"")]);
    let (web, secret) = (Web::echo(), operator.path("home/secret"));
    fs::write(&secret, "private").unwrap();
    operator.write(".env", "KEY=hunter2\n");
    let first = snapshot(&operator.workspace);
    for attempt in [
        format!("cat {}", secret.display()),
        format!("echo > /dev/tcp/127.0.0.1/{}", web.port),
        "cat .env".into(),
        "echo > /skills/work/try.sh".into(),
        "printenv TOOLPEN_STATE".into(),
        "echo > written; exit 3".into(),
    ] {
        assert_eq!(run(&operator, "try.sh", &[&attempt])["code"], "tool_error", "{attempt}");
    }
    assert!(web.requests().is_empty() && snapshot(&operator.workspace) == first);
}

#[test]
#[ignore = "needs bubblewrap, FUSE, and componentize-py, which .ci/toolchains installs"]
fn a_native_script_is_held_to_its_limits_and_never_runs_without_the_sandbox() {
    let operator = with_native(&[("try.sh", "echo > written; eval \"$1\"")]);
    let code = |attempt: &str| -> Value { run(&operator, "try.sh", &[attempt])["code"].clone() };
    assert_eq!(code("yes"), "limit_output_bytes");
    operator.add_settings("limits.timeout = \"500ms\"");
    assert_eq!(code("sleep 100"), "limit_timeout");

    let mut call =
        operator.command(&["call", "kit_run_script", "--json", "--args", r#"{"skill":"work","script":"try.sh"}"#]);
    assert_eq!(Output::of(call.env("TOOLPEN_BWRAP", "/none"), b"").json()["code"], "cannot_confine");
    assert!(!operator.has("written"));
}

#[test]
#[ignore = "needs bubblewrap, FUSE, and componentize-py, which .ci/toolchains installs"]
fn a_native_script_of_a_read_only_tool_is_watched_as_any_other() {
    let operator = Operator::with_python();
    write_skill(&operator, &[("try.sh", "eval \"$1\"")]);
    super::scripts::pin_as_author(&operator, "class = 'read_only'\nread = ['workspace']");
    operator.add_settings("native_scripts = true");
    assert_eq!(run(&operator, "try.sh", &["ls"])["outcome"], "ok");
    assert_eq!(run(&operator, "try.sh", &["touch new; rm new"])["outcome"], "violation");
}
