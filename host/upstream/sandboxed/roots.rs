//! The folders that a confined server is told of, if it asks for its roots.
//!
//! A server may take its roots in place of its arguments, as the reference filesystem server does. So they must give
//! it no more of a grant than its command does, and no less.

use std::path::{Path, PathBuf};

use super::{Sandbox, paths};
use crate::contract::Access;
use crate::contract::confinement::{Confinement, PathGrant};
use crate::policy::Folder;
use crate::upstream::Launch;

impl Sandbox {
    pub(in crate::upstream) fn roots(&self, launch: &Launch) -> Vec<PathBuf> {
        roots(&self.folder, &self.confinement, launch)
    }
}

/// The roots that a server has under these grants.
pub(crate) fn roots(folder: &Folder, confinement: &Confinement, launch: &Launch) -> Vec<PathBuf> {
    choose(folder, confinement.paths.values().map(|grant| (grant, folder.real(&grant.path))).collect(), launch)
}

/// Servers take the first root for the project. So the folders that the command names come first, each in place of any
/// grant that holds it. The other granted folders follow, led by those that it may write. Each grant is given with its
/// real path.
fn choose(folder: &Folder, mut grants: Vec<(&PathGrant, PathBuf)>, launch: &Launch) -> Vec<PathBuf> {
    grants.retain(|(grant, _)| !grant.is_file);
    let mut roots = Vec::new();
    for word in paths::values(launch.words().get(1..).unwrap_or_default()) {
        let spelled = folder.resolve(&paths::from(&launch.folder, word));
        let real = folder.real(&spelled);
        if !is_folder(word, &real) || !grants.iter().any(|(_, granted)| real.starts_with(granted)) {
            continue;
        }
        // With the real path for its root, the server would refuse every path that is spelled this way.
        if spelled.ancestors().any(Path::is_symlink) {
            return Vec::new();
        }
        if !roots.contains(&real) {
            roots.push(real);
        }
    }
    grants.retain(|(grant, real)| grant.needed_as.is_none() && !roots.iter().any(|named| named.starts_with(real)));
    grants.sort_by_key(|(grant, _)| grant.access != Access::Write);
    roots.into_iter().chain(grants.into_iter().map(|(_, real)| real)).collect()
}

/// Whether a word names a folder, which may be yet to be made.
fn is_folder(word: &str, real: &Path) -> bool {
    let is_new = word.contains('/') && !real.exists() && real.extension().is_none();
    real.is_dir() || is_new && real.parent().is_some_and(Path::is_dir)
}
