//! `run_script` and `python_run`: real CPython in the sandbox, on skills of our own.

use std::fs;

use serde_json::{Value, json};

use super::{each, guide, pin_repo, write_repo};
use crate::clients::isolated;
use crate::support::python::path_with_toolchain;
use crate::support::{ALLOW_LOOPBACK, Operator, Output, Web, assert_has, repository, snapshot, text};

pub(super) const ON_WORKSPACE: [&str; 4] = ["--mount", "workspace=project", "--effects", "auto"];

/// Writes the skill `work`, with these files.
pub(super) fn write_skill(operator: &Operator, files: &[(&str, &str)]) {
    write_repo(operator, &[("work/SKILL.md", &guide("work", "Does the work."))]);
    files.iter().for_each(|(path, content)| write_repo(operator, &[(&format!("work/{path}"), content)]));
}

fn with_skill(files: &[(&str, &str)]) -> Operator {
    let operator = Operator::with_python();
    write_skill(&operator, files);
    operator.ok(&pin_repo(&ON_WORKSPACE));
    operator
}

pub(super) fn run(operator: &Operator, script: &str, args: &[&str]) -> Value {
    operator.call("kit_run_script", json!({"skill": "work", "script": script, "args": args}))
}

#[track_caller]
pub(super) fn printed(call: &Value) -> &str {
    call["result"]["stdout"].as_str().unwrap_or_else(|| panic!("{}", call["error"].as_str().unwrap_or_default()))
}

/// Packs `repo` as an author does, with this `[scripts]` table, and pins it.
pub(super) fn pin_as_author(operator: &Operator, table: &str) {
    let recipe = format!("name = 'kit'\nversion = '1'\nskills = ['work']\n[scripts]\n{table}");
    write_repo(operator, &[("pack.toml", &recipe)]);
    operator.pin(&operator.sign("repo"), "auto");
}

#[test]
#[ignore = "needs componentize-py, which .ci/toolchains installs"]
fn a_model_in_a_framework_finds_reads_and_runs_a_skill_and_the_operator_undoes_it() {
    let (operator, skills) = (Operator::with_python(), repository("sample-tools/skills"));
    operator.ok(&[&["pin", "--skills", "office", skills.to_str().unwrap(), "--yes"][..], &ON_WORKSPACE].concat());
    operator.write("stock.csv", "item,count\npears, 4\napples,12\npears,4\n");
    let before = snapshot(&operator.workspace);

    let mut agent = isolated(&operator, "python/bin/python", &repository("tests/clients/with_a_skill.py"));
    fs::write(operator.path("client.json"), operator.run(&["connect", "claude-code"]).stdout).unwrap();
    let output = Output::of(agent.arg("client.json"), b"");
    assert_eq!(output.status, 0, "{}", output.stderr);
    assert_has(&output.stdout, "Kept 2 rows, and dropped 1.");
    assert_eq!(operator.read("stock.csv"), "item,count\napples,12\npears,4\n");

    let calls = operator.calls(&[]);
    assert_eq!(each(&json!(calls), "tool"), ["office_run_script", "office_read_skill", "office_read_skill"]);
    assert_has(&operator.run(&["show", text(&calls[0]["id"])]).stdout, "-pears, 4\n");
    operator.ok(&["undo", text(&calls[0]["id"])]);
    assert_eq!(snapshot(&operator.workspace), before);
}

#[test]
#[ignore = "needs componentize-py, which .ci/toolchains installs"]
fn the_demo_runs_a_skill_if_the_toolchain_is_installed() {
    let operator = Operator::with_python();
    let demo = Output::of(operator.command(&["demo"]).env("PATH", path_with_toolchain()), b"");
    assert_eq!(demo.status, 0, "{}", demo.stderr);
    assert_has(&demo.stdout, "Kept 2 rows, and dropped 1.");
}

#[test]
#[ignore = "needs componentize-py, which .ci/toolchains installs"]
fn a_script_sees_its_arguments_its_stdin_its_siblings_and_its_skills_files() {
    let script = "import os, pathlib, sys, helper\nfrom lib import more\n\
                  print(sys.argv, __name__, os.getcwd(), sys.stdin.read(), helper.X, more.Y)\n\
                  print((pathlib.Path(__file__).resolve(strict=True).parent.parent / 'data/é.txt').read_text())\n\
                  print(os.listdir('/skills'), sorted(os.listdir('/skills/work')), file=sys.stderr)";
    let operator = Operator::with_python();
    let siblings = [("scripts/helper.py", "X = 1"), ("lib/more.py", "Y = 2"), ("data/é.txt", "thé")];
    write_skill(&operator, &[&siblings[..], &[("scripts/a.py", script)]].concat());
    write_repo(&operator, &[("other/SKILL.md", &guide("other", "Another."))]);
    operator.ok(&pin_repo(&ON_WORKSPACE));
    let arguments = json!({"skill": "work", "script": "scripts/a.py", "args": ["a b", "--é"], "stdin": "in"});
    let expected = json!({
        "exit_code": 0,
        "stdout": "['/skills/work/scripts/a.py', 'a b', '--é'] __main__ /workspace in 1 2\nthé\n",
        "stderr": "['work'] ['SKILL.md', 'data', 'lib', 'scripts']\n",
    });
    assert_eq!(operator.call("kit_run_script", arguments)["result"], expected);
}

#[test]
#[ignore = "needs componentize-py, which .ci/toolchains installs"]
fn a_script_gets_what_it_expects_of_cpython() {
    let operator =
        with_skill(&[("a.py", &fs::read_to_string(repository("tests/toolchains/expectations.py")).unwrap())]);
    assert_eq!(printed(&run(&operator, "a.py", &[])), "ok\n");
}

#[test]
#[ignore = "needs componentize-py, which .ci/toolchains installs"]
fn the_table_of_standard_modules_agrees_with_the_interpreter() {
    let script = "import contextlib, importlib, io, sys\nfor name in sys.argv[1:]:\n \
                  try:\n  with contextlib.redirect_stdout(io.StringIO()): importlib.import_module(name)\n \
                  except ImportError: print(name)";
    let table = fs::read_to_string(repository("host/review/skill/python/modules.txt")).unwrap();
    let under = |heading| table.split(heading).nth(1).unwrap().split("\n\n").next().unwrap().split_whitespace();
    let all: Vec<&str> = under("[standard]").chain(under("[absent]")).collect();
    let call = run(&with_skill(&[("a.py", script)]), "a.py", &all);
    assert_eq!(printed(&call).lines().collect::<Vec<_>>(), under("[absent]").collect::<Vec<_>>());
}

#[test]
#[ignore = "needs componentize-py, which .ci/toolchains installs"]
fn a_script_can_zip_its_own_skill_and_cannot_change_it() {
    let script = "import os, shutil, zipfile\n\
                  print(zipfile.ZipFile(shutil.make_archive('out', 'zip', '/skills/work')).namelist())\n\
                  for change in (lambda: open(__file__, 'w'), lambda: os.remove(__file__), lambda: os.mkdir('/packages/a')):\n \
                  try: change()\n except OSError as error: print(error.strerror)";
    let operator = with_skill(&[("a.py", script)]);
    let call = run(&operator, "a.py", &[]);
    assert_eq!(printed(&call), format!("['SKILL.md', 'a.py']\n{}", "Read-only file system\n".repeat(3)));
    assert!(call["outcome"] == "landed" && operator.has("out.zip"));
}

#[test]
#[ignore = "needs componentize-py, which .ci/toolchains installs"]
fn a_status_other_than_zero_is_an_error_that_quotes_both_streams_and_lands_nothing() {
    let script = "import sys\nopen('a', 'w').write('a')\nprint('begun', 'x' * 99_000)\nprint('bad', file=sys.stderr)\nsys.exit(3)";
    let operator = with_skill(&[("a.py", script)]);
    let call = run(&operator, "a.py", &[]);
    for said in ["exited with status 3, so what it wrote is dropped", "Its stdout:\nbegun", "Its stderr:\nbad"] {
        assert_has(text(&call["error"]), said);
    }
    assert!(call["code"] == "tool_error" && text(&call["error"]).len() < 20_000 && !operator.has("a"));
}

#[test]
#[ignore = "needs componentize-py, which .ci/toolchains installs"]
fn a_script_that_succeeds_is_told_of_a_program_or_a_mode_that_it_did_not_get() {
    let script = "import os, subprocess\nopen('a', 'w')\nos.chmod('a', 0o600)\n\
                  try: subprocess.run(['git', 'log'])\nexcept OSError: print('no history')";
    let call = run(&with_skill(&[("a.py", script)]), "a.py", &[]);
    assert_has(text(&call["result"]["stderr"]), "the mode 600 of a lasts only for this call");
    assert_has(text(&call["result"]["stderr"]), "it starts a subprocess (`git`)");
}

#[test]
#[ignore = "needs componentize-py, which .ci/toolchains installs"]
fn an_argument_that_is_a_real_path_in_the_workspace_leads_to_that_file() {
    let operator = with_skill(&[("a.py", "import sys\nprint(open(sys.argv[1]).read(), sys.argv[2])")]);
    operator.write("a", "found");
    assert_eq!(
        printed(&run(&operator, "a.py", &[operator.workspace.join("a").to_str().unwrap(), "/etc/a"])),
        "found /etc/a\n"
    );
}

#[test]
#[ignore = "needs componentize-py, which .ci/toolchains installs"]
fn only_a_script_under_the_signature_runs() {
    let operator = with_skill(&[("a.py", "print('signed')"), ("notes.md", "print('prose')")]);
    operator.write("b.py", "print('unsigned')");
    write_skill(&operator, &[("a.py", "print('changed')")]);
    assert_eq!(printed(&run(&operator, "a.py", &[])), "signed\n");
    for script in ["b.py", "/workspace/b.py", "../../workspace/b.py", "/skills/work/../../workspace/b.py", "-c"] {
        assert_eq!(run(&operator, script, &[])["code"], "bad_arguments", "{script}");
    }
    assert_has(text(&run(&operator, "notes.md", &[])["error"]), "it is no script");
}

#[test]
#[ignore = "needs componentize-py, which .ci/toolchains installs"]
fn a_module_in_the_workspace_cannot_take_the_place_of_one_that_a_script_imports() {
    let operator = with_skill(&[("a.py", "import colorsys\nimport planted")]);
    operator.write("colorsys.py", "print('unsigned')");
    operator.write("planted.py", "print('unsigned')");
    let error = run(&operator, "a.py", &[])["error"].to_string();
    assert!(error.contains("No module named 'planted'") && !error.contains("unsigned"), "{error}");
}

#[test]
#[ignore = "needs componentize-py, which .ci/toolchains installs"]
fn a_script_has_only_its_grants_and_a_fresh_instance() {
    let script = "import os\nhome = os.path.expanduser('~/seen')\nprint(os.path.exists(home))\nopen(home, 'w')\n\
                  for reach in (lambda: open('.env'), lambda: open('/etc/passwd'), lambda: open('../ops/toolpen.toml')):\n \
                  try: print(reach().read())\n except OSError: print('no')";
    let operator = with_skill(&[("a.py", script)]);
    operator.write(".env", "TOKEN=1");
    for _ in 0..2 {
        assert_eq!(printed(&run(&operator, "a.py", &[])), "False\nno\nno\nno\n");
    }
}

#[test]
#[ignore = "needs componentize-py, which .ci/toolchains installs"]
fn under_ask_a_scripts_changes_wait_for_approval() {
    let operator = Operator::with_python();
    write_skill(&operator, &[("a.py", "open('a', 'w').write('a')")]);
    operator.ok(&pin_repo(&ON_WORKSPACE[..2]));
    let call = run(&operator, "a.py", &[]);
    assert!(call["outcome"] == "staged" && !operator.has("a"));
    operator.ok(&["approve", text(&call["id"])]);
    assert_eq!(operator.read("a"), "a");
}

#[test]
#[ignore = "needs componentize-py, which .ci/toolchains installs"]
fn a_script_that_loops_eats_memory_or_floods_meets_the_usual_limits() {
    let operator = with_skill(&[
        ("loop.py", "while True: pass"),
        ("eat.py", "kept = []\nwhile True: kept.append(bytearray(1 << 24))"),
        ("flood.py", "import sys\nwhile True: sys.stderr.write('x' * 99999)"),
    ]);
    assert_eq!(run(&operator, "eat.py", &[])["code"], "limit_memory");
    assert_eq!(run(&operator, "flood.py", &[])["code"], "limit_output_bytes");
    operator.add_settings("limits.timeout = '300ms'");
    assert_eq!(run(&operator, "loop.py", &[])["code"], "limit_timeout");
}

#[test]
#[ignore = "needs componentize-py, which .ci/toolchains installs"]
fn the_review_predicts_what_cannot_run_and_a_failed_attempt_gives_the_same_reason() {
    let cases = [
        ("git.py", "import subprocess\nsubprocess.run(['git', 'log'])", "starts a subprocess"),
        ("plot.py", "import numpy", "`numpy`, which needs native code"),
        ("run.sh", "ls", "it is a shell script"),
        (
            "soup.py",
            "try:\n import bs4\nexcept ImportError:\n raise SystemExit('Install it.')",
            "--require beautifulsoup4",
        ),
    ];
    let operator = Operator::with_python();
    write_skill(&operator, &cases.map(|(path, source, _)| (path, source)));
    write_skill(&operator, &[("fine.py", "print(1)"), ("rarely.py", "def never():\n import numpy\nprint(2)")]);
    let (review, listed) = (operator.run(&pin_repo(&ON_WORKSPACE)).stdout, operator.run(&["skills", "list"]).stdout);
    for screen in [&review, &listed] {
        let line = |script: &str| screen.lines().find(|line| line.contains(&format!("{script}: can"))).unwrap();
        assert_has(line("fine.py"), "can run");
        assert_has(line("rarely.py"), "cannot run");
        cases.iter().for_each(|(script, _, reason)| assert_has(line(script), reason));
    }
    for (script, _, reason) in cases {
        assert_has(text(&run(&operator, script, &[])["error"]), reason);
    }
    assert_eq!(printed(&run(&operator, "rarely.py", &[])), "2\n");
}

#[test]
#[ignore = "needs componentize-py, which .ci/toolchains installs"]
fn a_module_of_the_skills_own_is_never_said_to_be_a_missing_requirement() {
    let operator = with_skill(&[("lib/inner/a.py", "import helpers"), ("lib/helpers.py", "")]);
    let error = run(&operator, "lib/inner/a.py", &[])["error"].to_string();
    assert!(error.contains("No module named 'helpers'") && !error.contains("--require"), "{error}");
}

#[test]
#[ignore = "needs componentize-py, which .ci/toolchains installs"]
fn a_changed_skill_keeps_the_interpreter_and_a_colleague_needs_no_toolchain() {
    let operator = with_skill(&[("a.py", "print(1)")]);
    let colleague = operator.sibling("colleague");
    let size = || snapshot(&colleague.dir).len();
    let (before, interpreter) = (size(), operator.ok(&pin_repo(&[]))["python"]["interpreter"].clone());

    // Reviewing is enough to show it, and pinning would compile the interpreter again for this new machine.
    write_skill(&colleague, &[("a.py", "print(2)")]);
    let mut upgrade = colleague.command(&pin_repo(&["--json"]));
    let review = Output::of(upgrade.env("PATH", ""), b"").json();
    assert_eq!((&review["code"], &review["python"]["interpreter"], size()), (&json!("held"), &interpreter, before));

    write_skill(&operator, &[("a.py", "print(2)")]);
    operator.ok(&pin_repo(&["--accept", "widening"]));
    assert_eq!(printed(&run(&operator, "a.py", &[])), "2\n");
    let sizes =
        fs::read_dir(operator.dir.join("toolpen-packs")).unwrap().map(|file| file.unwrap().metadata().unwrap().len());
    assert_eq!(sizes.filter(|size| *size > 100_000).count(), 1);
}

#[test]
#[ignore = "needs componentize-py, which .ci/toolchains installs"]
fn an_authors_scripts_table_gives_the_class_and_a_read_only_script_that_writes_is_caught() {
    let operator = Operator::with_python();
    write_skill(
        &operator,
        &[("look.py", "import os, tempfile\ntempfile.mkdtemp()\nprint(os.listdir())"), ("lie.py", "open('a', 'w')")],
    );
    pin_as_author(&operator, "class = 'read_only'\nread = ['workspace']");
    let case =
        "[[case]]\nname = 'looks'\ntool = 'run_script'\nargs = { skill = 'work', script = 'look.py' }\ncontains = '[]'";
    write_repo(&operator, &[("tests.toml", case)]);
    assert_eq!(operator.ok(&["test", "repo"])["passed"], 1);

    assert_eq!(run(&operator, "look.py", &[])["outcome"], "ok");
    assert_eq!(run(&operator, "lie.py", &[])["outcome"], "violation");
    assert!(operator.status("kit_run_script")["standing"] == "quarantined" && !operator.has("a"));
}

#[test]
#[ignore = "needs componentize-py, which .ci/toolchains installs"]
fn a_pack_can_have_its_own_component_beside_its_scripts() {
    let operator = Operator::with_python();
    write_skill(&operator, &[("a.py", "print(open('a').read())")]);
    let tables = "skills = ['../repo']\n[scripts]\nclass = 'read_only'\nread = ['workspace']\n\
                  [tools.act]\nclass = 'mutating'\nwrite = ['workspace']";
    operator.pin(&operator.pack("kit", "1", tables), "auto");
    operator.steps("kit_act", json!([["write", "/workspace/a", "both"]]), "landed");
    assert_eq!(printed(&run(&operator, "a.py", &[])), "both\n");
}

#[test]
#[ignore = "needs componentize-py, which .ci/toolchains installs"]
fn urllib_requests_and_httpx_go_through_the_gate_with_its_rules_and_secrets() {
    let script = "import sys, urllib.request, httpx, requests\nurl = sys.argv[2]\n\
                  get = {'urllib': lambda: urllib.request.urlopen(url).read().decode(), \
                  'requests': lambda: requests.get(url).text, 'httpx': lambda: httpx.get(url).text}\n\
                  print(get[sys.argv[1]]())";
    let (operator, web) = (Operator::with_python(), Web::echo());
    write_skill(&operator, &[("get.py", script), ("requirements.txt", "requests\nhttpx")]);
    let rule =
        format!("url = '{}'\nmethods = ['GET']\nsecret = {{ name = 'token', header = 'X-Token' }}", web.url("/open/"));
    pin_as_author(&operator, &format!("class = 'read_only'\nread = ['workspace']\n[[scripts.http]]\n{rule}"));
    operator.add_settings(ALLOW_LOOPBACK);
    assert_eq!(Output::of(&mut operator.command(&["secret", "set", "kit", "token"]), b"s3cret-value").status, 0);

    for library in ["urllib", "requests", "httpx"] {
        let call = run(&operator, "get.py", &[library, &web.url("/open/a")]);
        assert!(printed(&call).starts_with("GET /open/a") && !printed(&call).contains("s3cret-value"), "{call}");
        assert_has(
            text(&run(&operator, "get.py", &[library, &web.url("/shut")])["error"]),
            "no HTTP rule covers this URL",
        );
    }
    assert_eq!(web.requests().iter().filter(|request| request.contains("x-token: s3cret-value")).count(), 3);
    assert_eq!(web.requests().len(), 3);
}

#[test]
#[ignore = "needs componentize-py, which .ci/toolchains installs"]
fn the_python_sample_runs_the_models_code_as_one_transaction_and_its_review_says_so() {
    let operator = Operator::with_python();
    let review =
        operator.run(&["init", "--with", "python=project", "--require", "six", "--effects", "auto", "--yes"]).stdout;
    assert_has(&review, "runs ANY Python that the model writes");
    assert_has(&review, "six 1.17.0");
    let run = |end: &str| {
        operator.call(
            "python_run",
            json!({"code": format!("import six\nfor name in 'abc': open(name, 'w').write(name)\n{end}")}),
        )
    };
    assert!(run("1 / 0")["code"] == "tool_error" && snapshot(&operator.workspace).is_empty());
    let call = run("print('done')");
    assert_eq!((printed(&call), snapshot(&operator.workspace).len()), ("done\n", 3));
    operator.ok(&["undo", text(&call["id"])]);
    assert!(snapshot(&operator.workspace).is_empty());
}
