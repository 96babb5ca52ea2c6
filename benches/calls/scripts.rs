//! A warm call of a skill's script, against `python3 script.py`. It needs componentize-py on PATH, and pip.

use std::fs;
use std::process::Command;
use std::time::Instant;

use serde_json::json;

use crate::setup::Bench;
use crate::{report, time};

const ROUNDS: usize = 40;
const SMALL: &str = r#"
import argparse, collections, json, pathlib, re

parser = argparse.ArgumentParser(description="Counts a file's words.")
parser.add_argument("file", type=pathlib.Path)
words = re.findall(r"\w+", parser.parse_args().file.read_text())
print(json.dumps(collections.Counter(map(len, words)).most_common(3)))
"#;
const WORKBOOK: &str = r#"
import io, openpyxl

book = openpyxl.Workbook()
book.active.append(["pears", 4])
book.save(saved := io.BytesIO())
print(list(openpyxl.load_workbook(saved).active.values))
"#;

pub async fn run() {
    let bench = Bench::new();
    bench.mount("project");
    fs::create_dir(bench.path("work")).unwrap();
    for (name, text) in [("SKILL.md", "Work."), ("small.py", SMALL), ("workbook.py", WORKBOOK)] {
        fs::write(bench.path("work").join(name), text).unwrap();
    }
    bench.run("pin --skills kit work --mount workspace=project --require openpyxl==3.1.5 --effects auto --yes");

    // An environment of its own, so that neither a version manager's shim nor the machine's packages slow Python down.
    let python = bench.path("venv/bin/python");
    succeed(Command::new("python3").args(["-m", "venv"]).arg(bench.path("venv")));
    succeed(Command::new(&python).args(["-m", "pip", "install", "--quiet", "openpyxl==3.1.5"]));
    let version = succeed(Command::new(&python).arg("--version"));

    let host = bench.host().await;
    for (what, script) in [("a small script", "small.py"), ("a script that uses openpyxl", "workbook.py")] {
        let mut native = Command::new(&python);
        native.arg(bench.path("work").join(script)).arg("page.txt").current_dir(bench.path("project"));
        let (mut ours, mut theirs, mut printed) = (Vec::new(), Vec::new(), String::new());
        for _ in 0..ROUNDS {
            theirs.push(time(|| printed = succeed(&mut native)));
            let (arguments, started) =
                (json!({"skill": "work", "script": script, "args": ["page.txt"]}), Instant::now());
            let call = host.call("kit_run_script", arguments).await.unwrap();
            ours.push(started.elapsed());
            assert_eq!(call.result().map(|result| &result["stdout"]), Some(&json!(printed)), "{:?}", call.error());
        }
        report(what, &ours, version.trim(), &theirs);
    }
}

fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
