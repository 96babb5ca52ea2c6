//! The files that symlinks give a protected name, as `CLAUDE.md -> docs/rules.md` or `.kube -> dotfiles/kube` do.
//!
//! Only a search of the whole mount could find every such link. They are looked for where tools and dotfile managers
//! put them: in the mount's own folder, and in its folders whose names begin with a dot.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::Metadata;
use parking_lot::Mutex;

use super::patterns::{Folded, fold};
use super::{Guard, Protection, Rule, Ruling, folded_within};
use crate::contract::change::Stamp;
use crate::contract::limits::{MAX_MOUNTS_WITH_KNOWN_LINKS, MAX_NAMES_SEARCHED_FOR_LINKS, MAX_SYMLINKS_IN_PATH};
use crate::os::real;

/// A mount's symlinks that are protected, or that protected paths lead through. Paths are folded, and within the mount.
#[derive(Debug, Default)]
pub(super) struct Links {
    links: Vec<Link>,
    /// The names that decide where those links lead: their own, and each symlink, folder or vacant name on the way.
    ways: Vec<String>,
    /// The folders that were looked at, each with its version.
    folders: HashMap<PathBuf, Option<Stamp>>,
}

#[derive(Debug)]
struct Link {
    path: String,
    target: String,
}

impl Links {
    /// Records a folder's version. Call it before reading the folder, so that any later change shows.
    fn watch(&mut self, folder: &Path) {
        self.folders.entry(folder.to_owned()).or_insert_with(|| version(folder));
    }

    /// Follows a link one name at a time. Returns where it leads, unless it loops, and each path on the way.
    fn follow(&mut self, root: &Path, link: &Path) -> (Option<PathBuf>, Vec<PathBuf>) {
        let (mut at, mut passed, mut links) = (link.to_owned(), vec![link.to_owned()], 0);
        let mut rest = PathBuf::new();
        while links <= MAX_SYMLINKS_IN_PATH {
            if let Ok(target) = at.read_link() {
                (rest, links) = (target.join(rest), links + 1);
                at.pop();
            }
            let mut names = rest.components();
            match names.next() {
                None => return (Some(at), passed),
                Some(Component::CurDir) => {}
                Some(Component::ParentDir) => drop(at.pop()),
                Some(name) => {
                    if at.starts_with(root) && at.is_dir() {
                        self.watch(&at);
                    }
                    at.push(name);
                    passed.push(at.clone());
                }
            }
            rest = names.as_path().to_owned();
        }
        (None, passed)
    }
}

/// What was last found, by each mount's root.
pub(super) type KnownLinks = Arc<Mutex<HashMap<PathBuf, Arc<Links>>>>;

impl Protection {
    /// The protected symlinks under `root`, which is itself free of symlinks. Cached until a searched folder changes.
    pub(super) fn links(&self, root: &Path) -> Arc<Links> {
        let known = self.known_links.lock().get(root).cloned();
        let is_current = |links: &Arc<Links>| links.folders.iter().all(|(folder, then)| version(folder) == *then);
        known.filter(is_current).unwrap_or_else(|| {
            let mut found = Links::default();
            self.search(root, root, &mut found);
            let found = Arc::new(found);
            if found.folders.values().all(Option::is_some) {
                let mut known = self.known_links.lock();
                if known.len() >= MAX_MOUNTS_WITH_KNOWN_LINKS {
                    known.clear();
                }
                known.insert(root.to_owned(), found.clone());
            }
            found
        })
    }

    /// Tightens the ruling on a path by the rulings on each other name that a symlink gives it.
    pub(super) fn through(&self, links: &Links, path: &str, mut ruling: Ruling) -> Ruling {
        if links.ways.is_empty() || ruling.is_allowed {
            return ruling;
        }
        let path = fold(path);
        // Changing a name on a link's way would leave its target unprotected from the next call on.
        if links.ways.contains(&path) {
            ruling = ruling.under(&Ruling { guard: Guard::Ask, rule: Rule::Link, ..Ruling::default() });
        }
        for link in &links.links {
            let within = path.strip_prefix(&link.target).filter(|rest| rest.is_empty() || rest.starts_with('/'));
            let Some(named) = within.map(|rest| self.by_names(&format!("{}{rest}", link.path), &[])) else {
                continue;
            };
            // What `.git/hooks` or `.claude/skills` leads to is part of the project, and people do ask to have it
            // edited.
            let guard = if named.guard == Guard::ReadOnly { Guard::Ask } else { named.guard };
            ruling = Ruling { key_by: ruling.key_by.or(named.key_by), ..ruling }.under(&Ruling { guard, ..named });
        }
        ruling
    }

    fn search(&self, root: &Path, folder: &Path, found: &mut Links) {
        found.watch(folder);
        for entry in folder.read_dir().into_iter().flatten().flatten().take(MAX_NAMES_SEARCHED_FOR_LINKS) {
            match entry.file_type() {
                Ok(kind) if kind.is_symlink() => self.note_link(root, &entry.path(), found),
                Ok(kind) if kind.is_dir() && folder == root && entry.file_name().as_encoded_bytes()[0] == b'.' => {
                    self.search(root, &entry.path(), found);
                }
                _ => {}
            }
        }
    }

    /// Notes a link, if it has any protection to pass on.
    fn note_link(&self, root: &Path, link: &Path, found: &mut Links) {
        let within = |path: &Path| folded_within(root, path);
        let Some(path) = within(link) else { return };
        let is_a_way = || self.lists.iter().any(|list| !list.patterns.below(&Folded::new(&path)).is_empty());
        if self.by_names(&path, &[]).is_like(&Ruling::default()) && !is_a_way() {
            return;
        }
        let (target, passed) = found.follow(root, link);
        // The target has the link's protection, and no folder above it can move without it.
        let is_covered =
            |name: &Path| target.as_ref().is_some_and(|end| end == name || (end.starts_with(name) && name.is_dir()));
        found.ways.extend(passed.iter().filter(|name| !is_covered(name)).filter_map(|name| within(name)));
        let target = target.filter(|target| !link.starts_with(target)).and_then(|target| within(&target));
        found.links.extend(target.map(|target| Link { path, target }));
    }
}

/// A folder's version. None if it has changed so recently that it could change again unseen.
fn version(folder: &Path) -> Option<Stamp> {
    Some(real::stamp(&Metadata::from_just_metadata(folder.symlink_metadata().ok()?))).filter(real::is_settled)
}
