//! The order of the modules under `host/`, which `host/lib.rs` gives.

use std::collections::BTreeSet;
use std::fs;

use regex::Regex;

use crate::support::{repository, snapshot};

/// Each path into the crate that a module's own code names. Its unit tests may name any.
fn paths_in(module: &str) -> BTreeSet<(String, String)> {
    let (host, mut found) = (repository("host"), BTreeSet::new());
    let path = Regex::new(r"(?:\bcrate::|(?:\bsuper::)+)[\w:{]*").unwrap();
    for file in snapshot(&host).into_keys().filter(|file| file.extension().is_some_and(|kind| kind == "rs")) {
        let stem = file.with_extension("");
        let parts: Vec<&str> = stem.iter().map(|part| part.to_str().unwrap()).filter(|part| *part != "mod").collect();
        if parts[0] != module || parts.iter().any(|part| ["tests", "fuzz", "twin"].contains(part)) {
            continue;
        }
        let source = fs::read_to_string(host.join(&file)).unwrap();
        let own = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for line in own.lines().filter(|line| !line.trim_start().starts_with("//")) {
            for named in path.find_iter(line).map(|named| named.as_str()) {
                if named.starts_with("crate::") || named.matches("super::").count() >= parts.len() {
                    found.insert((named.replace("crate::", "").replace("super::", ""), file.display().to_string()));
                }
            }
        }
    }
    found
}

fn modules() -> Vec<String> {
    let lib = fs::read_to_string(repository("host/lib.rs")).unwrap();
    lib.lines().filter_map(|line| Some(line.strip_prefix("mod ")?.strip_suffix(';')?.to_owned())).collect()
}

#[test]
fn each_module_uses_only_those_above_it() {
    let modules = modules();
    for (place, module) in modules.iter().enumerate() {
        for (path, file) in paths_in(module) {
            let used = path.split(':').next().unwrap();
            assert!(modules[..=place].iter().any(|above| above == used), "{file} uses {path}");
        }
    }
}

#[test]
fn the_mcp_server_reaches_the_host_through_a_session_alone() {
    let allowed = ["contract::", "net::", "os::random_bytes", "runtime::session::", "mcp::"];
    let paths = paths_in("mcp");
    assert!(paths.iter().any(|(path, _)| path.starts_with("runtime::session::")));
    for (path, file) in paths {
        assert!(allowed.iter().any(|allowed| path.starts_with(allowed)), "{file} uses {path}");
    }
}

#[test]
fn the_architecture_lists_the_modules_in_their_order() {
    let page = fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let table = page.split("\n## ").find(|section| section.starts_with("The modules")).unwrap();
    let listed: Vec<&str> = table.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect();
    assert_eq!(listed, Vec::from_iter(modules().iter().filter(|module| *module != "fuzz")));
}

#[test]
fn a_session_gives_out_nothing_that_can_decide_and_approves_only_by_a_question() {
    let files = snapshot(&repository("host/runtime/session")).into_keys();
    let read = |file| fs::read_to_string(repository("host/runtime/session").join(file)).unwrap();
    let source: String = files.map(read).collect();
    // Each signature, re-export and field that other modules can see.
    let visible = Regex::new(r"\bpub(?:\(crate\))? (?:use [^;]*|(?:async )?fn [^{]*|\w+: .*|[A-Z]\w*)").unwrap();
    let powerful = Regex::new(r"\b(?:Runner|Core|Ledger|Folder|Lock|Toolset|PinnedPack|PinnedTool|CallId)\b").unwrap();
    let found = visible.find_iter(&source).map(|item| item.as_str().trim()).filter(|item| powerful.is_match(item));
    assert_eq!(Vec::from_iter(found), ["pub(crate) fn new(runner: Runner) -> Self"]);
    assert_eq!([".approve(", ".reject(", ".allow("].map(|decision| source.matches(decision).count()), [1, 1, 1]);
}
