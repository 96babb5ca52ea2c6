//! What the sandbox costs a real MCP server, over stdio.

use std::fs;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::server::Server;
use crate::setup::{Bench, FILESYSTEM_SERVER};
use crate::{report, row, time};

const FOLDERS: usize = 1000;
const FILES_IN_EACH: usize = 10;

/// One way to reach the server: the command, and what its tools' names begin with.
type Way = (Box<dyn Fn() -> Command>, &'static str);

pub fn run() {
    let folder = Bench::new();
    folder.mount("tree");
    let tree = folder.path("tree");
    for number in 0..FOLDERS {
        let folder = tree.join(format!("{}/{}/{}", number / 100, number / 10 % 10, number % 10));
        fs::create_dir_all(&folder).unwrap();
        (0..FILES_IN_EACH).for_each(|file| fs::write(folder.join(format!("{file}.txt")), "text").unwrap());
    }
    let read = ("read_text_file", json!({"path": tree.join("page.txt")}), "fn ");
    let search = ("search_files", json!({"path": tree, "pattern": "9/9/9/9.txt"}), "9/9/9/9.txt");

    let pinned = |flags: &str| -> Way {
        let bench = Bench::new();
        bench.run(&format!(
            "pin --server fs --effects auto --yes {flags} -- node {FILESYSTEM_SERVER} {}",
            tree.display()
        ));
        if flags == "--confined" {
            for (tool, arguments, _) in [&read, &search] {
                bench.promote(&format!("fs_{tool}"), &arguments.to_string());
            }
        }
        (Box::new(move || bench.command("serve")), "fs_")
    };
    let [confined, unconfined] = ["--confined", "--unconfined --assume-read-only"].map(pinned);
    let alone = move || {
        let mut node = Command::new("node");
        node.arg(FILESYSTEM_SERVER).arg(&tree);
        node
    };
    let ways = [confined, unconfined, (Box::new(alone), "")];

    let mut starts = [const { Vec::new() }; 3];
    for _ in 0..21 {
        for ((command, prefix), starts) in ways.iter().zip(&mut starts) {
            let mut server = None;
            starts.push(time(|| call(server.insert(Server::of(command())), prefix, &read)));
        }
    }
    compare("a confined server's first result", &starts);
    let [confined, unconfined, _] = starts.map(|starts| crate::median(&starts));
    let more = confined.saturating_sub(unconfined);
    row("the time that this adds", format!("{more:.1?}"), "the target", "100ms".into(), more.as_secs_f64() * 10.0);

    let mut servers = ways.each_ref().map(|(command, prefix)| (Server::of(command()), *prefix));
    for (what, work, turns, calls) in [("reads 4 KB", &read, 8, 500), ("searches 10,000 files", &search, 9, 1)] {
        let mut waits = [const { Vec::new() }; 3];
        for _ in 0..turns {
            for ((server, prefix), waits) in servers.iter_mut().zip(&mut waits) {
                waits.extend((0..calls).map(|_| time(|| call(server, prefix, work))));
            }
        }
        compare(&format!("a confined server {what}"), &waits);
    }
}

fn call(server: &mut Server, prefix: &str, (tool, arguments, expected): &(&str, Value, &str)) {
    let text = server.call(&format!("{prefix}{tool}"), arguments.clone());
    assert!(text.contains(expected), "{text}");
}

fn compare(what: &str, [confined, unconfined, alone]: &[Vec<Duration>; 3]) {
    report(what, confined, "pinned, and unconfined", unconfined);
    report(what, confined, "with no toolpen", alone);
}
