//! Ruling on the paths of one mount.

use std::borrow::Cow;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::links::Links;
use super::{Guard, Protection, Rule, Ruling, git, patterns};
use crate::contract::STATE_MOUNT;
use crate::contract::change::Place;
use crate::os::spelling::fold;
use crate::scratch::{Git, Mount};

/// Rules on a mount's paths, by their own names and by those that symlinks give them.
///
/// A path is given from the mount's root, and judged from the operator's folder. So a client that narrows a mount to a
/// subfolder takes no name's protection away.
///
/// It looks for the symlinks once, at its first ruling, so each call and each landing needs a new `Judge`.
pub(crate) struct Judge {
    pub(super) protection: Arc<Protection>,
    pub(in crate::scratch) mount: Arc<Mount>,
    /// Those of the operator's folder, and of the subfolder.
    links: OnceLock<Arc<Links>>,
    inner_links: OnceLock<Arc<Links>>,
}

impl Judge {
    pub(crate) fn new(protection: &Arc<Protection>, mount: &Arc<Mount>) -> Self {
        Self {
            protection: protection.clone(),
            mount: mount.clone(),
            links: OnceLock::new(),
            inner_links: OnceLock::new(),
        }
    }

    pub(crate) fn root(&self) -> &Path {
        &self.mount.root
    }

    /// The place that a real path has in the mount, if it lies there.
    pub(crate) fn place_of(&self, real: &Path) -> Option<Place> {
        Some(Place { mount: self.mount.name.clone(), path: real.strip_prefix(self.root()).ok()?.to_str()?.to_owned() })
    }

    /// Names the rule behind a ruling, and the setting that changes it.
    pub(crate) fn explain(&self, ruling: &Ruling) -> String {
        self.protection.explain(ruling.rule)
    }

    /// The ruling on the mount's root.
    pub(crate) fn on_root(&self) -> Ruling {
        if self.mount.within.is_empty() { self.on_top() } else { self.rule_from_top(&self.mount.within) }
    }

    /// Rules on a path within the mount, given the ruling on the folder that holds it.
    pub(in crate::scratch) fn rule(&self, path: &str, folder: &Ruling) -> Ruling {
        let ruling = self.rule_below_top(&from_top(&self.mount.within, path), folder);
        if self.mount.within.is_empty() {
            return ruling;
        }
        self.protection.through(self.inner_links.get_or_init(|| self.protection.links(self.root())), path, ruling)
    }

    /// Rules on a path within the mount, and on each folder on the way to it.
    pub(crate) fn rule_from_root(&self, path: &str) -> Ruling {
        steps_to(path).fold(self.on_root(), |folder, step| self.rule(step, &folder))
    }

    /// Whether a path is one that the grant for git would open, in the mount of a server that lacks it.
    pub(in crate::scratch) fn lacks_git_for(&self, path: &str) -> bool {
        self.mount.git == Git::Grantable && git::split(path).is_some_and(|(_, below)| git::is_data(&fold(below)))
    }

    /// The ruling on the operator's folder. Nothing is protected in a pack's private one, which only the pack fills.
    fn on_top(&self) -> Ruling {
        Ruling::allowed_if(&*self.mount.name == STATE_MOUNT)
    }

    /// Rules on a path from the operator's folder, given the ruling on the folder that holds it.
    fn rule_below_top(&self, path: &str, folder: &Ruling) -> Ruling {
        if self.mount.of_other_runs.iter().any(|hidden| *hidden == patterns::fold(path)) {
            return Ruling { guard: Guard::Hidden, rule: Rule::OtherRuns, ..Ruling::default() };
        }
        let links = self.links.get_or_init(|| self.protection.links(self.mount.top()));
        let folder = self.as_passed_on_in_git(path, folder);
        self.protection.through(links, path, self.protection.by_name(path, &folder, &self.mount.sealed))
    }

    /// Rules on a path from the operator's folder, and on each folder on the way to it.
    fn rule_from_top(&self, path: &str) -> Ruling {
        steps_to(path).fold(self.on_top(), |folder, step| self.rule_below_top(step, &folder))
    }

    /// The ruling that a path inherits from its folder. With the grant for git, a repository's data inherits from the
    /// folder that holds `.git`, and all else in it from `.git` itself.
    fn as_passed_on_in_git(&self, path: &str, folder: &Ruling) -> Ruling {
        let Some((git, below)) = git::split(path).filter(|_| self.mount.git == Git::Granted) else { return *folder };
        match (git::is_data(&fold(below)), below.contains('/')) {
            (true, false) if folder.guard == Guard::ReadOnly => {
                git.rsplit_once('/').map_or(self.on_top(), |(repository, _)| self.rule_from_top(repository))
            }
            (true, _) => *folder,
            (false, _) => folder.under(&self.rule_from_top(git)),
        }
    }
}

/// A path in a mount that is narrowed to `within`, as a path from the operator's folder.
pub(super) fn from_top<'a>(within: &str, path: &'a str) -> Cow<'a, str> {
    if within.is_empty() { path.into() } else { format!("{within}/{path}").into() }
}

/// Each prefix of a path: `a`, `a/b` and `a/b/c` for `a/b/c`.
pub(super) fn steps_to(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end]).chain([path])
}
