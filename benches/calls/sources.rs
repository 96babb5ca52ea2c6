//! Real files to work on: the sources of this project's dependencies, which `Cargo.lock` fixes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::output;

/// Each Rust file, by its path from the folder that holds the packages, in order.
static SOURCES: LazyLock<Vec<(PathBuf, PathBuf)>> = LazyLock::new(|| {
    let host = format!("--filter-platform={}", output(Command::new("rustc").args(["--print", "host-tuple"])).trim());
    let metadata = output(Command::new(env!("CARGO")).args(["metadata", "--format-version=1", "--locked", &host]));
    let metadata: Value = serde_json::from_str(&metadata).unwrap();
    let mut sources = Vec::new();
    for package in metadata["packages"].as_array().unwrap().iter().filter(|package| !package["source"].is_null()) {
        let folder = Path::new(package["manifest_path"].as_str().unwrap()).parent().unwrap();
        for file in output(Command::new("find").arg(folder).args(["-type", "f", "-name", "*.rs"])).lines() {
            sources.push((Path::new(file).strip_prefix(folder.parent().unwrap()).unwrap().to_owned(), file.into()));
        }
    }
    sources.sort();
    sources
});

/// Fills a new folder with the first so many sources, and with further copies if there are fewer. Gives their paths in it.
pub fn copy_to(folder: &Path, count: usize) -> Vec<PathBuf> {
    let copies =
        (0..).flat_map(|copy| SOURCES.iter().map(move |(path, from)| (Path::new(&copy.to_string()).join(path), from)));
    let copy = |(path, from): (PathBuf, &PathBuf)| {
        fs::create_dir_all(folder.join(&path).parent().unwrap()).unwrap();
        fs::copy(from, folder.join(&path)).map(|_| path).unwrap()
    };
    let paths = copies.take(count).map(copy).collect();
    rustix::fs::sync();
    paths
}

/// Up to so many different pages, each the first 4 KB of a source.
pub fn pages(count: usize) -> Vec<String> {
    let texts = SOURCES.iter().filter_map(|(_, from)| fs::read_to_string(from).ok());
    texts.filter_map(|text| Some(text.get(..4096).filter(|page| page.is_ascii())?.to_owned())).take(count).collect()
}
