//! Ruling on the paths of one mount.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::links::Links;
use super::{Guard, Protection, Ruling, git};
use crate::contract::change::Place;
use crate::os::spelling::fold;
use crate::scratch::{Git, Mount};

/// Rules on a mount's paths, by their own names and by those that symlinks give them.
///
/// It looks for the symlinks once, at its first ruling, so each call and each landing needs a new `Judge`.
pub(crate) struct Judge {
    pub(super) protection: Arc<Protection>,
    pub(in crate::scratch) mount: Arc<Mount>,
    links: OnceLock<Arc<Links>>,
}

impl Judge {
    pub(crate) fn new(protection: &Arc<Protection>, mount: &Arc<Mount>) -> Self {
        Self { protection: protection.clone(), mount: mount.clone(), links: OnceLock::new() }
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

    /// Rules on a path within the mount, given the ruling on the folder that holds it.
    pub(in crate::scratch) fn rule(&self, path: &str, folder: &Ruling) -> Ruling {
        let links = self.links.get_or_init(|| self.protection.links(&self.mount.root));
        let folder = self.as_passed_on_in_git(path, folder);
        self.protection.through(links, path, self.protection.by_name(path, &folder, &self.mount.sealed))
    }

    /// The ruling that a path inherits from its folder. With the grant for git, a repository's data inherits from the
    /// folder that holds `.git`, and all else in it from `.git` itself.
    fn as_passed_on_in_git(&self, path: &str, folder: &Ruling) -> Ruling {
        let Some((git, below)) = git::split(path).filter(|_| self.mount.git == Git::Granted) else { return *folder };
        match (git::is_data(&fold(below)), below.contains('/')) {
            (true, false) if folder.guard == Guard::ReadOnly => {
                git.rsplit_once('/').map_or(self.mount.ruling(), |(repository, _)| self.rule_from_root(repository))
            }
            (true, _) => *folder,
            (false, _) => folder.under(&self.rule_from_root(git)),
        }
    }

    /// Whether a path is one that the grant for git would open, in the mount of a server that lacks it.
    pub(in crate::scratch) fn lacks_git_for(&self, path: &str) -> bool {
        self.mount.git == Git::Grantable && git::split(path).is_some_and(|(_, below)| git::is_data(&fold(below)))
    }

    /// Rules on a path within the mount, and on each folder on the way to it.
    pub(crate) fn rule_from_root(&self, path: &str) -> Ruling {
        steps_to(path).fold(self.mount.ruling(), |folder, step| self.rule(step, &folder))
    }
}

/// Each prefix of a path: `a`, `a/b` and `a/b/c` for `a/b/c`.
pub(super) fn steps_to(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end]).chain([path])
}
