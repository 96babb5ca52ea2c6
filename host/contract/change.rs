//! The net changes of one call, as plain data: each path before and after, and what was moved.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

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
    /// A short string that identifies this version of the file.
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

/// A file's extended attributes, among them its ACL. Names and values are percent-encoded.
pub(crate) type Attributes = BTreeMap<String, String>;

/// The attribute that gives a program privileges, as setuid does.
pub(crate) const CAPABILITY: &str = "security.capability";

/// A file's or folder's mode, owner and extended attributes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Permissions {
    pub(crate) mode: u32,
    pub(crate) user: u32,
    pub(crate) group: u32,
    /// None if they were not read, as in version 1 of the kept changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) attributes: Option<Attributes>,
}

impl Permissions {
    pub(crate) fn owner(&self) -> (u32, u32) {
        (self.user, self.group)
    }

    /// Whether mode and owner are equal, and the attributes too if both sides have them.
    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        (self.mode, self.owner()) == (other.mode, other.owner())
            && self.attributes.as_ref().zip(other.attributes.as_ref()).is_none_or(|(ours, theirs)| ours == theirs)
    }

    /// What the kernel leaves after a write: new content inherits no setuid, setgid or capability.
    pub(crate) fn without_privilege(&self) -> Self {
        let mut plain = Self { mode: self.mode & 0o777, ..self.clone() };
        plain.attributes.as_mut().map(|attributes| attributes.remove(CAPABILITY));
        plain
    }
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

    pub(crate) fn permissions(&self) -> Option<&Permissions> {
        match self {
            Self::File { permissions, .. } | Self::Folder { permissions } => permissions.as_ref(),
            Self::Link { .. } => None,
        }
    }

    pub(crate) fn content(&self) -> Option<&Blob> {
        if let Self::File { content, .. } = self { Some(content) } else { None }
    }

    /// Whether the two are alike but for their permissions.
    pub(crate) fn has_content_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File { content: a, .. }, Self::File { content: b, .. }) => a.digest == b.digest,
            _ => self == other || (self.is_folder() && other.is_folder()),
        }
    }

    /// Whether putting the other in place of this one would change nothing.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File { content: a, permissions: p }, Self::File { content: b, permissions: q }) => {
                a.digest == b.digest && p == q
            }
            // A private folder that takes another's place must stay private.
            (Self::Folder { permissions: p }, Self::Folder { permissions: q @ Some(_) }) => p == q,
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

    pub(crate) fn at(&self, path: impl Into<String>) -> Self {
        Self { mount: self.mount.clone(), path: path.into() }
    }

    pub(crate) fn parent(&self) -> Self {
        self.at(self.split().0)
    }

    pub(crate) fn child(&self, name: &str) -> Self {
        self.beside(self.path.len(), name)
    }

    /// Each prefix of the path, outermost first: `a`, `a/b` and `a/b/c` for `a/b/c`.
    pub(crate) fn way(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.path.match_indices('/').map(|(end, _)| &self.path[..end]).chain([self.path.as_str()])
    }

    /// A name in the folder that the first `length` bytes of this path lead to.
    pub(crate) fn beside(&self, length: usize, name: &str) -> Self {
        let folder = self.path.get(..length).unwrap_or_default();
        self.at(if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") })
    }
}

/// Shown as the guest sees it.
impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "/{}/{}", self.mount, self.path)
    }
}

/// Something that was made, removed or replaced.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Change {
    /// The path of `before`, ahead of the call's moves. For a new entry, the path of `after`, once they are made.
    pub(crate) place: Place,
    pub(crate) before: Option<Entry>,
    pub(crate) after: Option<Entry>,
}

impl Change {
    /// Where its `after` is once the moves are made, or else where its `before` was.
    pub(crate) fn later_place(&self, forward: &Relocation) -> Place {
        if self.before.is_some() && self.after.is_some() { forward.apply(&self.place) } else { self.place.clone() }
    }
}

/// A rename. It takes along whatever the file or folder holds by then, so no bytes are kept for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Move {
    pub(crate) from: Place,
    pub(crate) to: Place,
    pub(crate) what: Moved,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Moved {
    File {
        /// For the diff alone: the file before and after, if it gets a sensitive name. An edit meanwhile conflicts.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        shown: Option<Box<[Entry; 2]>>,
        /// Whether it is protected otherwise at its new name. The bytes that land there must be those that were judged.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        changes_protection: bool,
    },
    Link {
        target: String,
    },
    Folder {
        /// For the diff alone: the files that moved with the folder, relative to it. Empty if there are too many.
        files: Vec<String>,
    },
}

impl Moved {
    /// The files that are known to move with a folder.
    pub(crate) fn files(&self) -> &[String] {
        if let Self::Folder { files } = self { files } else { &[] }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ChangeSet {
    /// The real folder of each mount, free of symlinks.
    pub(crate) roots: BTreeMap<Label, PathBuf>,
    pub(crate) changes: Vec<Change>,
    #[serde(default)]
    pub(crate) moves: Vec<Move>,
    /// The files that the call read and did not change.
    pub(crate) reads: Vec<(Place, Stamp)>,
    /// The protected paths that the call changes or moves, sorted. If there are any, a person must approve it.
    #[serde(default)]
    pub(crate) sensitive: Vec<Place>,
    /// If these are the net changes of many calls: the ids of those that changed each place, sorted by place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) authors: Vec<(Place, Vec<String>)>,
}

impl ChangeSet {
    pub(crate) fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.moves.is_empty()
    }

    /// Every place that is changed, or that something is moved from or to. One may come twice.
    pub(crate) fn places(&self) -> impl Iterator<Item = &Place> {
        let ends = self.moves.iter().flat_map(|moved| [&moved.from, &moved.to]);
        self.changes.iter().map(|change| &change.place).chain(ends)
    }

    pub(crate) fn real_path(&self, place: &Place) -> Option<PathBuf> {
        Some(self.roots.get(&place.mount)?.join(&place.path))
    }

    /// The place that a real path has in the first mount that holds it.
    pub(crate) fn place_of(&self, path: &Path) -> Option<Place> {
        self.roots.iter().find_map(|(mount, root)| {
            Some(Place { mount: mount.clone(), path: path.strip_prefix(root).ok()?.to_str()?.to_owned() })
        })
    }

    /// Every entry whose bytes are kept with these changes.
    pub(crate) fn entries(&self) -> impl Iterator<Item = &Entry> {
        let shown = self.moves.iter().flat_map(|moved| match &moved.what {
            Moved::File { shown: Some(shown), .. } => &shown[..],
            _ => &[],
        });
        self.changes.iter().flat_map(|change| change.before.iter().chain(&change.after)).chain(shown)
    }

    pub(crate) fn authors_of(&self, place: &Place) -> &[String] {
        let found = self.authors.binary_search_by(|(known, _)| known.cmp(place));
        found.map_or(&[], |index| &self.authors[index].1)
    }

    /// Maps each path from before the moves to after them.
    pub(crate) fn forward(&self) -> Relocation<'_> {
        Relocation::of(self.moves.iter().map(|moved| (&moved.from, &moved.to)))
    }

    /// Maps each path from after the moves back to before them.
    pub(crate) fn backward(&self) -> Relocation<'_> {
        Relocation::of(self.moves.iter().map(|moved| (&moved.to, &moved.from)))
    }

    /// The changes that take these back.
    pub(crate) fn inverse(&self) -> Self {
        let forward = self.forward();
        let swap =
            |change: Change| Change { place: change.later_place(&forward), before: change.after, after: change.before };
        Self {
            roots: self.roots.clone(),
            changes: self.changes.iter().cloned().map(swap).collect(),
            moves: self
                .moves
                .iter()
                .cloned()
                .map(|Move { from, to, what }| Move { from: to, to: from, what })
                .collect(),
            authors: self.authors.clone(),
            ..Self::default()
        }
    }
}

/// Follows a place through a call's moves.
pub(crate) struct Relocation<'a>(HashMap<(&'a Label, &'a str), &'a str>);

impl<'a> Relocation<'a> {
    fn of(moves: impl Iterator<Item = (&'a Place, &'a Place)>) -> Self {
        Self(moves.map(|(from, to)| ((&from.mount, from.path.as_str()), to.path.as_str())).collect())
    }

    /// Where `place` ends up: it follows its innermost ancestor that is moved, which may be itself.
    pub(crate) fn apply(&self, place: &Place) -> Place {
        let moved = place.way().rev().find_map(|from| Some((from, self.0.get(&(&place.mount, from))?)));
        moved.map_or_else(|| place.clone(), |(from, to)| place.at(format!("{to}{}", &place.path[from.len()..])))
    }
}
