//! The author's path through the manual, followed word for word in an empty folder.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::support::{Operator, Output, Registry, assert_has, repository};

const LANGUAGES: [&str; 3] = ["Rust", "Python", "JavaScript"];

/// Every shell block of the guide, but for those under the other languages' headings.
fn script(language: &str) -> String {
    let guide = fs::read_to_string(repository("docs/for-authors.md")).unwrap();
    let mut script = String::new();
    for section in guide.split("\n#") {
        let heading = section.lines().next().unwrap().trim_start_matches(['#', ' ']);
        if heading == language || !LANGUAGES.contains(&heading) {
            script.extend(section.split("```sh\n").skip(1).filter_map(|block| block.split("```").next()));
        }
    }
    script
}

fn follow(language: &str) {
    let (top, registry) = (Operator::bare(), Registry::start());
    let binaries = Path::new(env!("CARGO_BIN_EXE_toolpen")).parent().unwrap();
    let mut shell = Command::new("bash");
    // The toolchains need the user's home and settings, so toolpen alone is kept from them.
    shell.args(["-euc", &script(language)]).current_dir(&top.workspace);
    shell.env("PATH", format!("{}:{}", binaries.display(), env::var("PATH").unwrap()));
    shell
        .env("REGISTRY", &registry.address)
        .env("XDG_DATA_HOME", top.path("data"))
        .env("DOCKER_CONFIG", top.path("home"));
    for variable in ["TOOLPEN_DIR", "TOOLPEN_STATE", "CARGO_TARGET_DIR"] {
        shell.env_remove(variable);
    }
    let output = Output::of(&mut shell, b"");
    assert_eq!(output.status, 0, "{}{}", output.stdout, output.stderr);
    assert_has(&output.stdout, "6 passed, 0 failed, 0 warnings.");
    assert_has(&output.stdout, "{\n  \"words\": 3,\n  \"lines\": 1\n}");
    let [by_hand, in_ci] =
        ["notes", "release"].map(|name| fs::read(top.workspace.join(format!("notes/{name}.wasm"))).unwrap());
    assert!(by_hand == in_ci);
}

#[test]
#[ignore = "needs docker-registry, the wasm32-wasip2 target, and Cargo's packages"]
fn in_rust() {
    follow("Rust");
}

#[test]
#[ignore = "needs docker-registry, Python, and pip's packages"]
fn in_python() {
    follow("Python");
}

#[test]
#[ignore = "needs docker-registry, Node.js, and npm's packages"]
fn in_javascript() {
    follow("JavaScript");
}
