//! A layer as one set of changes: what one call would have left, had it done the work of all.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{Blobs, Calls, Layer, Node, Stacking};
use crate::contract::change::{Change, ChangeSet, Entry, Move, Moved, Place};
use crate::contract::{Label, Result};
use crate::scratch::tree::child_path;

/// Many calls' net changes.
pub(crate) struct Net {
    pub(crate) set: ChangeSet,
    pub(crate) blobs: Blobs,
    pub(crate) clashes: Vec<Clash>,
}

/// A file that is not as some changes expect to find it.
#[derive(Clone, Debug)]
pub(crate) struct Clash<At = Place> {
    pub(crate) at: At,
    /// In words that follow the file's name.
    pub(crate) problem: &'static str,
    /// The calls that changed the file.
    pub(crate) calls: Vec<String>,
    /// Whether both sides' changes could be kept.
    pub(crate) is_merged: bool,
}

struct Summing {
    stacking: Stacking,
    removed: BTreeMap<PathBuf, (Entry, Calls)>,
    set: ChangeSet,
    authors: BTreeMap<Place, Vec<String>>,
    sensitive: BTreeSet<Place>,
}

impl Layer {
    pub(crate) fn net(self) -> Result<Net> {
        let Self { stacking, overlay, removed, sensitive, databases, clashes, blobs } = self;
        let set = ChangeSet { roots: outermost(&overlay.roots)?, ..ChangeSet::default() };
        let mut sum = Summing { stacking, removed, set, authors: BTreeMap::new(), sensitive: BTreeSet::new() };
        sum.folder(&overlay.top, Path::new("/"), Some(Path::new("/")));
        for (origin, (before, calls)) in std::mem::take(&mut sum.removed) {
            sum.change(&origin, &origin, Some(before), None, &calls);
        }
        let mut set = sum.set;
        set.changes.sort_by(|a, b| a.place.cmp(&b.place));
        set.reads
            .extend(Vec::from_iter(databases.iter().filter_map(|(path, stamp)| Some((set.place_of(path)?, *stamp)))));
        sum.sensitive.extend(sensitive.iter().filter_map(|path| set.place_of(path)));
        (set.sensitive, set.authors) = (sum.sensitive.into_iter().collect(), sum.authors.into_iter().collect());
        let place = |Clash { at, problem, calls, is_merged }: Clash<PathBuf>| {
            Some(Clash { at: set.place_of(&at)?, problem, calls, is_merged })
        };
        Ok(Net { clashes: clashes.into_iter().filter_map(place).collect(), set, blobs })
    }
}

impl Summing {
    /// Sums up what lies in a folder, which is now at `path`. `base` is the real folder whose names it goes on from.
    /// Gives the files that have stayed in it, wherever it has gone.
    fn folder(&mut self, folder: &Node, path: &Path, base: Option<&Path>) -> Vec<String> {
        let mut stayed = Vec::new();
        for (name, node) in folder.children.iter().filter_map(|(name, node)| Some((&**name, node.as_ref()?))) {
            let (path, here) = (path.join(name), base.map(|base| base.join(name)));
            self.sensitive.extend(self.set.place_of(&path).filter(|_| node.is_sensitive));
            let Some(origin) = &node.origin else {
                let base = self.made(node, &path, here);
                self.folder(node, &path, base.as_deref());
                continue;
            };
            if let Some(after) = node.entry() {
                self.change(origin, &path, node.before.clone(), Some(after.clone()), &node.calls);
            }
            let files = self.folder(node, &path, Some(origin));
            if Some(origin) != here.as_ref() {
                self.moved(node, origin, &path, files);
            } else if node.is_cargo || node.entry().is_some_and(|entry| !entry.is_folder()) {
                stayed.push(name.to_owned());
            } else {
                stayed.extend(files.iter().map(|file| child_path(name, file)));
            }
        }
        stayed
    }

    /// Notes something new, which takes the place of whatever was removed from `here`. If both are folders, it gives
    /// the old one's path: that folder then stays.
    fn made(&mut self, node: &Node, path: &Path, here: Option<PathBuf>) -> Option<PathBuf> {
        let mut after = node.entry()?.clone();
        let Some((origin, (before, mut calls))) = here.and_then(|here| self.removed.remove_entry(&here)) else {
            self.change(path, path, None, Some(after), &node.calls);
            return None;
        };
        // As within one call, what is made anew in an old one's place gets its permissions.
        if self.stacking == Stacking::Waiting
            && let (Entry::File { permissions: old, .. }, Entry::File { permissions: new @ None, .. })
            | (Entry::Folder { permissions: old }, Entry::Folder { permissions: new @ None }) = (&before, &mut after)
        {
            *new = if before.is_folder() { old.clone() } else { old.as_ref().map(|old| old.without_privilege()) };
        }
        let stays = before.is_folder() && after.is_folder();
        if !before.has_content_of(&after) || before.permissions() != after.permissions() {
            calls.extend(node.calls.iter().cloned());
            self.change(&origin, path, Some(before), Some(after), &calls);
        }
        stays.then_some(origin)
    }

    fn moved(&mut self, node: &Node, origin: &Path, path: &Path, files: Vec<String>) {
        let what = match (&node.moved_as, &node.before) {
            (_, Some(Entry::Link { target })) => Moved::Link { target: target.clone() },
            (Some(Moved::File { changes_protection, .. }), _) => {
                Moved::File { shown: None, changes_protection: *changes_protection }
            }
            (_, Some(Entry::File { .. })) => Moved::File { shown: None, changes_protection: false },
            (Some(link @ Moved::Link { .. }), None) => link.clone(),
            (Some(Moved::Folder { files: known }), _) if !known.is_empty() => Moved::Folder { files },
            _ => Moved::Folder { files: Vec::new() },
        };
        let Some((from, to)) = self.set.place_of(origin).zip(self.set.place_of(path)) else { return };
        self.set.reads.extend(node.judged.map(|stamp| (from.clone(), stamp)));
        self.credit([&from, &to], &node.calls);
        self.set.moves.push(Move { from, to, what });
    }

    fn change(&mut self, at: &Path, now_at: &Path, before: Option<Entry>, after: Option<Entry>, calls: &Calls) {
        let Some((place, later)) = self.set.place_of(at).zip(self.set.place_of(now_at)) else { return };
        self.credit([&place, &later], calls);
        self.set.changes.push(Change { place, before, after });
    }

    fn credit(&mut self, places: [&Place; 2], calls: &Calls) {
        for place in places {
            let known = self.authors.entry(place.clone()).or_default();
            let mut seen: BTreeSet<String> = known.iter().cloned().collect();
            known.extend(calls.iter().map(ToString::to_string).filter(|call| seen.insert(call.clone())));
        }
    }
}

/// The folders that lie in no other, each under a name of its own.
fn outermost(roots: &BTreeMap<PathBuf, Label>) -> Result<BTreeMap<Label, PathBuf>> {
    let mut named = BTreeMap::<Label, PathBuf>::new();
    for (root, label) in roots {
        if named.values().any(|outer| root.starts_with(outer)) {
            continue;
        }
        let (mut name, mut number) = (label.clone(), 1);
        while named.contains_key(&name) {
            number += 1;
            name = format!("{label:.50}-{number}").parse()?;
        }
        named.insert(name, root.clone());
    }
    Ok(named)
}
