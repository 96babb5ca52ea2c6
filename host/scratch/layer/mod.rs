//! Many calls' changes, stacked into one: a run's draft, or all that a run has landed.
//!
//! A [`Layer`] is a tree over the machine's real paths, so the calls may come from any pack, under any mount's name.
//! Each node stands for one file or folder through all of its moves and edits. [`add`] stacks one more call on it,
//! leaving out what [`others`] did meanwhile. [`net`] sums it up as one set of changes, and [`choose`] cuts that in two.
//! The bytes stay in [`blobs`].
//!
//! A call of a run with a draft sees the layer through an [`Overlay`]. Only that call's own lookups walk it, so its size
//! costs a call nothing.

mod add;
mod blobs;
mod choose;
mod net;
mod others;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

pub(crate) use self::add::Piece;
pub(crate) use self::blobs::Blobs;
pub(crate) use self::choose::choose;
pub(crate) use self::net::{Clash, Net};
use crate::contract::change::{ChangeSet, Entry, Moved, Place, Stamp};
use crate::contract::{Label, words};

words! {
    /// What it means when a call found a file otherwise than the calls before it had left it.
    pub(crate) enum Stacking {
        /// The calls have landed, so someone else changed the file in between. That is no change of the layer's.
        Landed = "landed",
        /// The calls wait, and this one did not see the others. Both changes are part of the layer's.
        Waiting = "waiting",
    }
}

pub(crate) struct Layer {
    stacking: Stacking,
    overlay: Overlay,
    /// What the calls removed, by the real path that it had before them.
    removed: BTreeMap<PathBuf, (Entry, Calls)>,
    /// The paths that were protected when a call changed them.
    sensitive: BTreeSet<PathBuf>,
    /// The version of each real database to whose log a waiting call has written.
    databases: BTreeMap<PathBuf, Stamp>,
    /// Each path at which a call did not follow on from the others.
    clashes: Vec<Clash<PathBuf>>,
    blobs: Blobs,
}

/// A layer's tree at one moment. A clone shares its nodes, and sees no later call.
#[derive(Clone)]
pub(crate) struct Overlay {
    top: Arc<Node>,
    /// The real folder of each mount that was changed, with the first name under which it was.
    pub(super) roots: Arc<BTreeMap<PathBuf, Label>>,
}

/// The ids of the calls that changed something, oldest first.
type Calls = Vec<Arc<str>>;

/// A file, link or folder that a call has changed, or a folder on the way to one.
#[derive(Clone, Default)]
pub(super) struct Node {
    /// The real path that it had before the calls. None if one of them made it.
    pub(super) origin: Option<PathBuf>,
    /// What it held then, if that has been changed.
    before: Option<Entry>,
    /// What it holds now. None if that is whatever its origin holds.
    pub(super) now: Option<Written>,
    /// The names in it that differ from its origin's, or lead to one that does. None for a name that has gone.
    pub(super) children: BTreeMap<Arc<str>, Option<Arc<Node>>>,
    /// What a call took it for when it moved it.
    moved_as: Option<Moved>,
    /// The version of its origin that was judged, when a move changed its protection.
    judged: Option<Stamp>,
    /// It is known to be a file or a link that went along with a moved folder.
    is_cargo: bool,
    is_sensitive: bool,
    calls: Calls,
}

/// An entry as a call left it.
#[derive(Clone)]
pub(super) struct Written {
    pub(super) entry: Entry,
    /// The file with that call's changes, of which a file's content is a range.
    pub(super) kept_in: Arc<Path>,
    /// Nanoseconds since 1970.
    pub(super) at: i64,
}

/// What an overlay has at a path.
pub(super) enum Located<'a> {
    Node(&'a Arc<Node>),
    /// Whatever is at this real path.
    Real(PathBuf),
    /// A call has removed or moved it, or a folder above it.
    Gone,
    /// It lies in a folder that a call made, and no call has put it there.
    Unmade,
}

impl Layer {
    pub(crate) fn new(stacking: Stacking) -> Self {
        let top = Arc::new(Node { origin: Some("/".into()), ..Node::default() });
        Self {
            stacking,
            overlay: Overlay { top, roots: Arc::default() },
            removed: BTreeMap::new(),
            sensitive: BTreeSet::new(),
            databases: BTreeMap::new(),
            clashes: Vec::new(),
            blobs: Blobs::default(),
        }
    }

    pub(crate) fn overlay(&self) -> &Overlay {
        &self.overlay
    }

    /// How often a call did not follow on from those before it.
    pub(crate) fn clashes(&self) -> usize {
        self.clashes.len()
    }
}

impl Overlay {
    /// Whether a call could meet any of it in this folder.
    pub(crate) fn reaches(&self, folder: &Path) -> bool {
        self.roots.keys().any(|root| root.starts_with(folder) || folder.starts_with(root))
    }

    /// A place that a call read or changed under the overlay `seen`, and that is otherwise under this one.
    pub(crate) fn first_change_since<'a>(&self, seen: &Self, set: &'a ChangeSet) -> Option<&'a Place> {
        let removed_folders: BTreeSet<&Place> = (set.changes.iter())
            .filter(|change| change.before.as_ref().is_some_and(Entry::is_folder))
            .map(|change| &change.place)
            .collect();
        // Two calls may make the same folder, and neither loses anything by the other.
        let made_folders: BTreeSet<&Place> = (set.changes.iter())
            .filter(|change| change.before.is_none() && change.after.as_ref().is_some_and(Entry::is_folder))
            .map(|change| &change.place)
            .collect();
        let has_changed = |place: &&Place| {
            let Some(path) = set.real_path(place) else { return true };
            let [then, now] = [seen, self].map(|overlay| overlay.at(&path));
            match (&then, &now) {
                (Located::Node(then), Located::Node(now)) if Arc::ptr_eq(then, now) => false,
                (_, Located::Node(now)) if removed_folders.contains(place) && !now.is_hollow() => true,
                (_, Located::Node(now)) if made_folders.contains(place) && now.origin.is_none() && now.is_folder() => {
                    false
                }
                _ => then.version() != now.version(),
            }
        };
        let mut used = set.places().chain(set.reads.iter().map(|(place, _)| place));
        if Arc::ptr_eq(&self.top, &seen.top) { None } else { used.find(has_changed) }
    }

    pub(super) fn at(&self, path: &Path) -> Located<'_> {
        names(path).fold(Located::Node(&self.top), |at, name| match at {
            Located::Node(node) => match (node.children.get(name), &node.origin) {
                (Some(child), _) => child.as_ref().map_or(Located::Gone, Located::Node),
                (None, Some(origin)) => Located::Real(origin.join(name)),
                (None, None) => Located::Unmade,
            },
            Located::Real(folder) => Located::Real(folder.join(name)),
            Located::Gone | Located::Unmade => at,
        })
    }
}

impl Located<'_> {
    /// Where its content comes from, or None if nothing is there. Two equal versions read alike.
    fn version(&self) -> Option<(Option<&Path>, Option<&Entry>)> {
        match self {
            Self::Node(node) => Some((node.origin.as_deref(), node.entry())),
            Self::Real(path) => Some((Some(path), None)),
            Self::Gone | Self::Unmade => None,
        }
    }
}

impl Node {
    pub(super) fn entry(&self) -> Option<&Entry> {
        self.now.as_ref().map(|now| &now.entry)
    }

    fn is_folder(&self) -> bool {
        self.entry().map_or(!self.children.is_empty(), Entry::is_folder)
    }

    /// Whether a call has written it, moved it, or put something in it.
    fn is_changed(&self) -> bool {
        self.now.is_some() || self.moved_as.is_some() || !self.is_hollow()
    }

    /// Whether nothing in it has been written or moved there.
    pub(super) fn is_hollow(&self) -> bool {
        let is_in_place = |name: &str, child: &Node| child.origin == self.origin.as_ref().map(|real| real.join(name));
        self.children.iter().all(|(name, child)| {
            child.as_ref().is_none_or(|child| child.now.is_none() && is_in_place(name, child) && child.is_hollow())
        })
    }
}

/// The names on the way to a real path. A mount's path is UTF-8, as is every name that a tool can use.
fn names(path: &Path) -> impl Iterator<Item = &str> {
    path.components().filter_map(|part| if let Component::Normal(name) = part { name.to_str() } else { None })
}
