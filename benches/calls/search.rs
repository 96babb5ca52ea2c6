//! `files_search` over stdio, against ripgrep on one thread.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::json;

use crate::server::Server;
use crate::setup::Bench;
use crate::{output, report, sources, time};

const PATTERN: &str = r"fn \w+_deadline";

pub fn run() {
    for (files, turns) in [(2000, 31), (50_000, 7)] {
        let bench = Bench::new();
        sources::copy_to(&bench.path("tree"), files);
        bench.pin_files("tree");
        let (mut server, mut ripgrep) = (Server::start(&bench), Command::new("rg"));
        ripgrep.args(["-j1", "--line-number", "--no-ignore-parent", PATTERN, "."]).current_dir(bench.path("tree"));
        let [mut ours, mut theirs] = [const { Vec::new() }; 2];
        for _ in 0..turns {
            let [mut found, mut expected] = [const { String::new() }; 2];
            ours.push(time(|| found = server.call("files_search", json!({"pattern": PATTERN, "limit": 5000}))));
            theirs.push(time(|| expected = String::from_utf8(ripgrep.output().unwrap().stdout).unwrap()));
            assert_eq!(matches(&found), matches(&expected));
        }
        let mebibytes = output(Command::new("du").args(["-sm", "--apparent-size"]).arg(bench.path("tree")));
        let mebibytes = mebibytes.split_whitespace().next().unwrap();
        report(&format!("a search of {files} source files, {mebibytes} MiB"), &ours, "rg -j1", &theirs);
    }
}

fn matches(printed: &str) -> BTreeSet<&str> {
    printed.lines().filter(|line| !line.starts_with('[')).map(|line| line.trim_start_matches("./")).collect()
}
