//! An unpacked wheel, and what its metadata says.

use std::collections::BTreeSet;

use bytes::Bytes;
use pep440_rs::{Version, VersionSpecifiers};
use pep508_rs::{PackageName, Requirement};

use crate::contract::limits::MAX_FILES_IN_PACKAGE;
use crate::contract::python::Package;
use crate::contract::{Digest, Files};
use crate::pack::archive;

/// Folders that some wheels put at the top by mistake, and that nobody imports.
const STRAYS: [&str; 5] = ["benchmarks", "docs", "examples", "test", "tests"];

pub(super) struct Wheel {
    pub(super) package: Package,
    pub(super) part: Bytes,
    pub(super) files: Files,
    pub(super) name: PackageName,
    pub(super) version: Version,
    pub(super) requires: Vec<Requirement>,
    /// The native modules that `unpack.py` took out of it, and for which it has no Python of the same name.
    pub(super) lost: Vec<String>,
}

impl Wheel {
    pub(super) fn fits(&self, name: &PackageName, versions: &VersionSpecifiers) -> bool {
        self.name == *name && versions.contains(&self.version)
    }

    /// Reads what `unpack.py` made of the wheel with this digest. None if that lacks a wheel's metadata.
    pub(super) fn read(part: Bytes, wheel: Digest) -> Option<Self> {
        let files = archive::read(&part, MAX_FILES_IN_PACKAGE)?;
        let about = |file: &str| {
            let is_it = |path: &str| {
                path.split_once('/').is_some_and(|(top, rest)| top.ends_with(".dist-info") && rest == file)
            };
            files.iter().find(|(path, _)| is_it(path)).map(|(_, text)| String::from_utf8_lossy(text))
        };
        let metadata = about("METADATA")?;
        let values = |key: &'static str| {
            let headers = metadata.lines().take_while(|line| !line.is_empty()).filter_map(|line| line.split_once(':'));
            headers.filter(move |(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value.trim())
        };
        let name: PackageName = values("Name").next()?.parse().ok()?;
        let version: Version = values("Version").next()?.parse().ok()?;
        let requires = values("Requires-Dist").filter_map(|line| line.parse().ok()).collect();
        let lost = about("NATIVE").unwrap_or_default().lines().map(str::to_owned).collect();
        let (files_digest, modules) = (Digest::of(&part), modules(&files));
        let package =
            Package { name: name.to_string(), version: version.to_string(), wheel, files: files_digest, modules };
        Some(Self { package, part, files, name, version, requires, lost })
    }
}

/// The top-level modules among a wheel's files.
fn modules(files: &Files) -> BTreeSet<String> {
    let tops = files.keys().filter_map(|path| path.strip_suffix(".py")?.split('/').next());
    let is_module = |top: &&str| !STRAYS.contains(top) && top.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    tops.filter(is_module).map(str::to_owned).collect()
}
