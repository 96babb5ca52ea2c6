//! Ruling on the paths of one mount.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::links::Links;
use super::{Protection, Ruling};
use crate::contract::change::Place;
use crate::scratch::Mount;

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
        self.protection.through(links, path, self.protection.by_name(path, folder, &self.mount.sealed))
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
