//! A whole task over stdio, with the `files` sample as `init` leaves it and with MCP's reference server.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::server::Server;
use crate::setup::{Bench, FILESYSTEM_SERVER};
use crate::{report, sources, time};

const FILES: usize = 2000;
const ROUNDS: usize = 9;
/// The task has this many parts, each with 12 reads, 2 searches for names and 5 edits.
const PARTS: usize = 5;

enum Step {
    Read(PathBuf),
    /// The files of this name, at any depth.
    Find(&'static str),
    Edit {
        path: PathBuf,
        old: String,
        new: String,
    },
}

pub fn run() {
    let bench = Bench::new();
    let [mut ours, mut theirs] = [const { Vec::new() }; 2];
    let paths = sources::copy_to(&bench.path("ours"), FILES);
    sources::copy_to(&bench.path("theirs"), FILES);
    bench.pin_files("ours");
    let mut undone = Vec::new();
    for (round, steps) in (0..ROUNDS).map(|round| (round, steps(&bench, &paths[round..]))) {
        let edited = |side: &str| {
            let edits =
                steps.iter().filter_map(|step| if let Step::Edit { path, .. } = step { Some(path) } else { None });
            Vec::from_iter(
                edits.map(|path| (bench.path(side).join(path), fs::read(bench.path(side).join(path)).unwrap())),
            )
        };
        let [our_files, their_files] = ["ours", "theirs"].map(edited);
        ours.push(perform(bench.command(&format!("serve --run task{round}")), steps.iter().map(for_toolpen)));
        let mut node = Command::new("node");
        node.arg(FILESYSTEM_SERVER).arg(bench.path("theirs"));
        theirs.push(perform(node, steps.iter().map(|step| for_reference(step, &bench))));
        assert!(edited("ours").iter().zip(edited("theirs")).all(|(ours, theirs)| ours.1 == theirs.1));

        undone.push(time(|| {
            assert_eq!(bench.run(&format!("show --run task{round}")).matches("\n+++ ").count(), our_files.len());
            bench.run(&format!("undo --run task{round}"));
        }));
        assert!(edited("ours") == our_files);
        their_files.iter().for_each(|(path, content)| fs::write(path, content).unwrap());
        rustix::fs::sync();
    }
    let column = |rounds: &[[Duration; 2]], index: usize| Vec::from_iter(rounds.iter().map(|round| round[index]));
    report("a task: 60 reads, 10 searches, 25 edits", &column(&ours, 1), "server-filesystem", &column(&theirs, 1));
    report("  with the server's start", &column(&ours, 0), "the same", &column(&theirs, 0));
    let with_undo = Vec::from_iter(ours.iter().zip(undone).map(|([whole, _], undone)| *whole + undone));
    report("  and with `show --run` and `undo --run`", &with_undo, "the same", &column(&theirs, 0));
}

fn steps(bench: &Bench, paths: &[PathBuf]) -> Vec<Step> {
    // Files that one read returns whole, each with a line that it has once.
    let mut files = paths.iter().step_by(FILES / 100).filter_map(|path| {
        let text = fs::read_to_string(bench.path("ours").join(path)).ok().filter(|text| text.len() < 40_000)?;
        let line =
            text.lines().find(|line| line.len() > 20 && text.matches(line).count() == 1 && !text.contains(['$', '\r']));
        Some((path.clone(), line.map(str::to_owned)))
    });
    let mut steps = Vec::new();
    for _ in 0..PARTS {
        let read = Vec::from_iter(files.by_ref().take(12));
        steps.extend(["build.rs", "error.rs"].map(Step::Find));
        steps.extend(read.iter().map(|(path, _)| Step::Read(path.clone())));
        let lines = read.into_iter().filter_map(|(path, line)| Some((path, line?))).take(5);
        steps.extend(lines.map(|(path, old)| Step::Edit { path, new: format!("{old} // checked"), old }));
    }
    assert_eq!(steps.len(), 60 + 10 + 25);
    steps
}

fn for_toolpen(step: &Step) -> (&'static str, Value) {
    match step {
        Step::Read(path) => ("files_read", json!({"path": path})),
        Step::Find(name) => ("files_glob", json!({"pattern": name})),
        Step::Edit { path, old, new } => ("files_edit", json!({"path": path, "old_text": old, "new_text": new})),
    }
}

fn for_reference(step: &Step, bench: &Bench) -> (&'static str, Value) {
    let root = bench.path("theirs");
    match step {
        Step::Read(path) => ("read_text_file", json!({"path": root.join(path)})),
        Step::Find(name) => ("search_files", json!({"path": root, "pattern": format!("**/{name}")})),
        Step::Edit { path, old, new } => {
            ("edit_file", json!({"path": root.join(path), "edits": [{"oldText": old, "newText": new}]}))
        }
    }
}

/// Starts a server and makes the calls. Gives the time of both, and of the calls alone.
fn perform(command: Command, calls: impl Iterator<Item = (&'static str, Value)>) -> [Duration; 2] {
    let (started, mut server) = (Instant::now(), Server::of(command));
    server.find_tool("");
    let calling = time(|| calls.for_each(|(tool, arguments)| drop(server.call(tool, arguments))));
    let whole = started.elapsed();
    server.close();
    [whole, calling]
}
