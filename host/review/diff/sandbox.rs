//! Compares a server's sandbox: whether it has one, what it is granted there, and the packages that it runs.

use std::collections::BTreeSet;

use super::phrase::{code, list};
use super::{Change, Risk, Version};
use crate::contract::confinement::Archives;
use crate::contract::text;
use crate::review::grants;

/// The path of every change to what a confined server is granted.
pub(crate) const GRANTS_PATH: &str = "/sandbox/grants";
/// A change names this many packages.
const NAMED_PACKAGES: usize = 5;

pub(super) fn compare(old: &Version, new: &Version) -> Vec<Change> {
    let ((before, old_code), (after, new_code)) = match (&old.sandbox, &new.sandbox) {
        (None, Some(_)) if old.endpoint.is_some() => {
            return vec![Change::new(Risk::Compatible, "/sandbox", "the server now runs in a sandbox")];
        }
        (Some(_), None) => return vec![Change::new(Risk::Widening, "/sandbox", "the server no longer has a sandbox")],
        (Some(before), Some(after)) => (before, after),
        (None, _) => return Vec::new(),
    };
    let [before, after] = [before, after].map(|confinement| BTreeSet::from_iter(grants::of_server(confinement)));
    let changed = |risk, when: &str, phrase: &String| {
        Change::new(risk, GRANTS_PATH, format!("the server {when} {}", text::one_line(phrase)))
    };
    let gained = after.difference(&before).map(|phrase| changed(Risk::Widening, "now", phrase));
    let lost = before.difference(&after).map(|phrase| changed(Risk::Compatible, "no longer", phrase));
    gained.chain(lost).chain(packages(old_code, new_code)).collect()
}

/// New code is `compatible`, as a pack's is. Another archive under a version that was pinned has no honest cause.
fn packages(old: &Archives, new: &Archives) -> Vec<Change> {
    let named = |names: Vec<&String>| {
        let more = names.len().checked_sub(NAMED_PACKAGES + 1).map(|more| text::count(more + 1, "other"));
        list(Vec::from_iter(names.iter().take(NAMED_PACKAGES).map(|name| code(name)).chain(more)), "and")
    };
    let is_replaced = |name: &&String| old.get(*name).is_some_and(|digests| digests.is_disjoint(&new[*name]));
    let replaced: Vec<&String> = new.keys().filter(is_replaced).collect();
    let added: Vec<&String> = new.keys().filter(|name| !old.contains_key(*name)).collect();
    let summary = match added.is_empty() {
        true => "the server has other code".to_owned(),
        false => format!("the server has new code: {}", named(added)),
    };
    let replaced = (!replaced.is_empty()).then(|| {
        Change::new(Risk::Identity, "/code", format!("the registry now gives another archive for {}", named(replaced)))
    });
    replaced.into_iter().chain((old != new).then(|| Change::new(Risk::Compatible, "/code", summary))).collect()
}
