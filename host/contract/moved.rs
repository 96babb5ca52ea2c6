//! Where an operator's folder has been, so that kept changes find the files that moved with it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Label;

/// One move of an operator's folder, or of a folder above it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FolderMove {
    pub(crate) from: PathBuf,
    pub(crate) to: PathBuf,
    /// The last call with kept changes before the move. For a later call, `from` may be a new folder.
    pub(crate) last_call: i64,
}

/// Rewrites the mount roots of a call to where they lie after `moves`, which come oldest first.
pub(crate) fn follow(moves: &[FolderMove], call: i64, roots: &mut BTreeMap<Label, PathBuf>) {
    for FolderMove { from, to, .. } in moves.iter().filter(|moved| call <= moved.last_call) {
        for root in roots.values_mut() {
            if let Ok(within) = root.strip_prefix(from) {
                *root = to.join(within).components().collect();
            }
        }
    }
}
