//! The net changes of one call, as plain data: each path before and after.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Digest, Label};

/// A version of a real file. The kernel moves `changed` on every write, and no process can set it back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Stamp {
    pub(crate) inode: u64,
    pub(crate) size: u64,
    /// Nanoseconds since 1970.
    pub(crate) modified: i64,
    pub(crate) changed: i64,
}

impl Stamp {
    /// A short word that differs when the file does.
    pub(crate) fn version(&self) -> String {
        format!("{:x}-{:x}", self.size, self.changed)
    }
}

/// A file's bytes, as a range of the file in which the call's changes are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Blob {
    pub(crate) offset: u64,
    pub(crate) size: u64,
    pub(crate) digest: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Permissions {
    pub(crate) mode: u32,
    pub(crate) user: u32,
    pub(crate) group: u32,
}

/// What stands at a path. Without permissions, it gets those that the system gives anything new.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Entry {
    File { content: Blob, permissions: Option<Permissions> },
    Folder { permissions: Option<Permissions> },
    Link { target: String },
}

impl Entry {
    pub(crate) fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    /// Whether putting one in place of the other would change nothing.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File { content: a, permissions: p }, Self::File { content: b, permissions: q }) => {
                a.digest == b.digest && p.map(|p| p.mode) == q.map(|q| q.mode)
            }
            // A private folder that is renamed over another must stay private.
            (Self::Folder { permissions: Some(p) }, Self::Folder { permissions: Some(q) }) => p.mode == q.mode,
            (Self::Folder { .. }, Self::Folder { .. }) => true,
            _ => self == other,
        }
    }
}

/// A path in a mount. It is relative, with `/` between its names and no `.` or `..`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Place {
    pub(crate) mount: Label,
    pub(crate) path: String,
}

impl Place {
    /// The folder that holds this place (empty for the mount itself), and its name there.
    pub(crate) fn split(&self) -> (&str, &str) {
        self.path.rsplit_once('/').unwrap_or(("", &self.path))
    }

    /// A name in the folder that the first `length` bytes of this path lead to.
    pub(crate) fn beside(&self, length: usize, name: &str) -> Self {
        let folder = self.path.get(..length).unwrap_or_default();
        Self {
            mount: self.mount.clone(),
            path: if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") },
        }
    }
}

/// Shown as the guest sees it.
impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "/{}/{}", self.mount, self.path)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Change {
    pub(crate) place: Place,
    pub(crate) before: Option<Entry>,
    pub(crate) after: Option<Entry>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ChangeSet {
    /// The real folder of each mount, free of symlinks.
    pub(crate) roots: BTreeMap<Label, PathBuf>,
    /// In order of place, so a folder comes before what it holds.
    pub(crate) changes: Vec<Change>,
    /// The files that the call read and did not change.
    pub(crate) reads: Vec<(Place, Stamp)>,
}

impl ChangeSet {
    /// The changes that take these back.
    pub(crate) fn inverse(&self) -> Self {
        let swap = |Change { place, before, after }| Change { place, before: after, after: before };
        Self { roots: self.roots.clone(), changes: self.changes.iter().cloned().map(swap).collect(), reads: Vec::new() }
    }
}
