//! Compares what two packs carry to run Python. It is code, so it has its tool's grants and no more.

use std::collections::{BTreeMap, BTreeSet};

use super::phrase::{code, list, step};
use super::{Change, Risk, side_by_side};
use crate::contract::python::Python;

pub(super) fn compare(old: Option<&Python>, new: Option<&Python>) -> Vec<Change> {
    // A pack gains or loses Python along with the tool that runs it, which is reported as a tool.
    let Some((old, new)) = old.zip(new).filter(|(old, new)| old != new) else { return Vec::new() };
    let mut changes = Vec::new();
    let mut note = |path: String, summary: String| changes.push(Change::new(Risk::Compatible, path, summary));
    if old.interpreter != new.interpreter {
        note("/python/interpreter".into(), "the pack has a new Python interpreter".into());
    }
    let (before, after) = (versions(old), versions(new));
    for (name, before, after) in side_by_side(&before, &after).filter(|(_, before, after)| before != after) {
        let shown = |versions: &BTreeSet<&str>| list(versions.iter().map(|version| code(version)), "and");
        let predicate = match (before, after) {
            (Some(before), Some(after)) => format!("is at {}, and was at {}", shown(after), shown(before)),
            (None, Some(added)) => format!("is new, at {}", shown(added)),
            (_, None) => "was removed".to_owned(),
        };
        note(format!("/python/packages{}", step(name)), format!("the Python package {} {predicate}", code(name)));
    }
    let is_rebuilt = |name: &str, version: &str, files| {
        old.packages.iter().any(|old| (&*old.name, &*old.version) == (name, version) && old.files != files)
    };
    for package in new.packages.iter().filter(|new| is_rebuilt(&new.name, &new.version, new.files)) {
        let summary = format!("the Python package {} has other files under the same version", code(&package.name));
        note(format!("/python/packages{}", step(&package.name)), summary);
    }
    if changes.is_empty() {
        changes.push(Change::new(Risk::Compatible, "/python", "the scripts have other requirements"));
    }
    changes
}

fn versions(python: &Python) -> BTreeMap<&str, BTreeSet<&str>> {
    let mut versions = BTreeMap::<_, BTreeSet<_>>::new();
    for package in &python.packages {
        versions.entry(&*package.name).or_default().insert(&*package.version);
    }
    versions
}
