//! The nodes of the scratch layer: where each is now, and where it came from.

mod drafted;
mod fetched;
mod origin;
mod packed;

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use self::drafted::Drafted;
pub(super) use self::fetched::{Fetchable, Fetched};
use self::origin::Descriptors;
use super::content::Content;
use super::layer::Overlay;
use super::protect::{Judge, Rule, Ruling};
use super::{Mount, Packed, Protection, Result, Stat, Writes};
use crate::contract::change::{Permissions, Place, Stamp};
use crate::contract::{Failure, Limit, Limits, TMP_MOUNT};
use crate::os::names::on_disk;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct NodeId(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    File,
    Folder,
    Link,
    /// A FIFO, socket or device: listed, and never opened.
    Special,
}

/// A name in a folder.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Spot {
    pub(super) folder: NodeId,
    pub(super) name: Arc<str>,
}

/// The real file behind a node, as it was at first access.
pub(super) struct Origin {
    /// None for a mount's root.
    pub(super) spot: Option<Spot>,
    pub(super) stamp: Stamp,
    pub(super) device: u64,
    pub(super) permissions: Permissions,
    pub(super) ruling: Ruling,
    drafted: Option<Box<Drafted>>,
}

pub(super) struct Node {
    /// Its mount's root.
    pub(super) root: NodeId,
    /// Where it is now, or was last. None for a mount's root.
    pub(super) spot: Option<Spot>,
    pub(super) origin: Option<Origin>,
    pub(super) body: Body,
    pub(super) modified: i64,
    /// The ruling on the node's current path.
    pub(super) ruling: Ruling,
    pub(super) removed: bool,
    pub(super) was_read: bool,
    /// Whether the node has been counted against `scratch_files`. Only such a node can differ from the real folder.
    pub(super) counted: bool,
    /// All that the call has done to it is a refresh, so it does not land.
    pub(super) is_refresh: bool,
    /// The mode that the call has given it.
    pub(super) mode: Option<u32>,
}

pub(super) enum Body {
    File(Content),
    Folder(Folder),
    /// With its target.
    Link(String),
    Special,
}

#[derive(Default)]
pub(super) struct Folder {
    pub(super) slots: BTreeMap<Arc<str>, Slot>,
    /// Whether the real folder may have names that `slots` lacks.
    pub(super) unlisted: bool,
    /// Whether it was moved on a filesystem that may not rename folders. It then lands as a new one, file by file.
    pub(super) is_remade: bool,
}

impl Folder {
    pub(super) fn unlisted() -> Self {
        Self { unlisted: true, ..Self::default() }
    }
}

/// What the call knows of a name. Once noted, the real folder is not asked again.
#[derive(Clone, Copy)]
pub(super) enum Slot {
    Node(NodeId),
    /// Seen in a listing only.
    Listed {
        kind: Kind,
        inode: u64,
    },
    Absent,
    Hidden {
        exists: bool,
        rule: Rule,
    },
}

impl Slot {
    pub(super) fn is_vacant(&self) -> bool {
        matches!(self, Self::Absent | Self::Hidden { exists: false, .. })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Found {
    Node(NodeId),
    Absent,
    Hidden { exists: bool, rule: Rule },
}

pub(super) struct Tree {
    /// The mounts' roots come first, in order, then the root of `/tmp`, and then those of `packed`.
    nodes: Vec<Node>,
    /// One for each mount.
    judges: Vec<Judge>,
    /// The draft of the call's run, if it has one.
    overlay: Option<Overlay>,
    pub(super) has_met_draft: bool,
    packed: Vec<Packed>,
    pub(super) protection: Arc<Protection>,
    descriptors: Descriptors,
    /// Set while a file that has been fetched is opened and read.
    pub(super) fetched: Option<Fetched>,
    limits: Limits,
    paths: u64,
}

impl Tree {
    pub(super) fn new(
        mounts: &[Arc<Mount>],
        overlay: Option<Overlay>,
        packed: &[Packed],
        protection: Arc<Protection>,
        limits: Limits,
    ) -> Result<Self, Failure> {
        let judges = mounts.iter().map(|mount| Judge::new(&protection, mount)).collect();
        let (nodes, descriptors) = (Vec::new(), Descriptors::default());
        let mut tree = Self {
            nodes,
            judges,
            overlay,
            has_met_draft: false,
            packed: packed.to_vec(),
            protection,
            descriptors,
            fetched: None,
            limits,
            paths: 0,
        };
        for (index, mount) in mounts.iter().enumerate() {
            let ruling = tree.judges[index].on_root();
            let drafted = tree.overlay.as_ref().map_or(Ok(None), |overlay| Drafted::of_root(overlay, mount))?;
            let origin = Origin { drafted, ..tree.descriptors.open_root(mount, ruling)? };
            tree.push(None, Some(origin), Body::Folder(Folder::unlisted()), ruling);
        }
        tree.push(None, None, Body::Folder(Folder::default()), Ruling::default());
        for _ in packed {
            tree.push(None, None, Body::Folder(Folder::unlisted()), Ruling::default());
        }
        Ok(tree)
    }

    pub(super) fn roots(&self) -> impl Iterator<Item = NodeId> {
        (0..=self.judges.len() + self.packed.len()).map(NodeId)
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).map(NodeId)
    }

    /// The mount that holds a node. None for `/tmp` and for a packed folder.
    pub(super) fn mount(&self, node: NodeId) -> Option<&Mount> {
        self.judges.get(self[node].root.0).map(|judge| &*judge.mount)
    }

    /// The subfolder to which the mount that holds a node is narrowed, or else nothing.
    pub(super) fn within(&self, node: NodeId) -> &str {
        self.mount(node).map_or("", |mount| &mount.within)
    }

    pub(super) fn writes(&self, node: NodeId) -> Writes {
        match (self.mount(node), self.packed(node)) {
            (Some(mount), _) => mount.writes,
            (None, Some(_)) => Writes::Denied,
            (None, None) => Writes::Allowed,
        }
    }

    /// Rules on a path in the mount that holds `node`, given the ruling on its folder.
    pub(super) fn judge(&self, node: NodeId, path: &str, folder: &Ruling) -> Ruling {
        self.judges.get(self[node].root.0).map(|judge| judge.rule(path, folder)).unwrap_or_default()
    }

    pub(super) fn judge_from_root(&self, node: NodeId, path: &str) -> Ruling {
        self.judges.get(self[node].root.0).map(|judge| judge.rule_from_root(path)).unwrap_or_default()
    }

    pub(super) fn lacks_git_for(&self, node: NodeId, path: &str) -> bool {
        self.judges.get(self[node].root.0).is_some_and(|judge| judge.lacks_git_for(path))
    }

    pub(super) fn judge_spot(&self, Spot { folder, name }: &Spot) -> Ruling {
        self.judge(*folder, &self.path_of(*folder, name), &self[*folder].ruling)
    }

    /// A path in the mount that holds `node`. None in `/tmp`.
    pub(super) fn place(&self, node: NodeId, path: String) -> Option<Place> {
        Some(Place { mount: self.mount(node)?.name.clone(), path })
    }

    pub(super) fn kind(&self, node: NodeId) -> Kind {
        match self[node].body {
            Body::File(_) => Kind::File,
            Body::Folder(_) => Kind::Folder,
            Body::Link(_) => Kind::Link,
            Body::Special => Kind::Special,
        }
    }

    pub(super) fn stat(&self, id: NodeId) -> Stat {
        let node = &self[id];
        let size = match &node.body {
            Body::File(content) => content.size,
            Body::Link(target) => on_disk(target).len() as u64,
            _ => node.origin.as_ref().map_or(0, |origin| origin.stamp.size),
        };
        let inode = node.origin.as_ref().map_or(1 << 63 | id.0 as u64, |origin| origin.stamp.inode);
        let modified = if self.packed(id).is_some() { packed::MODIFIED } else { node.modified };
        Stat { kind: self.kind(id), size, modified, serial: self.serial(id, inode) }
    }

    /// A number for an inode of the mount that holds `node`, apart from those of other mounts.
    pub(super) fn serial(&self, node: NodeId, inode: u64) -> u64 {
        inode ^ (self[node].root.0 as u64) << 56
    }

    pub(super) fn folder(&self, node: NodeId) -> Option<&Folder> {
        if let Body::Folder(folder) = &self[node].body { Some(folder) } else { None }
    }

    pub(super) fn set_slot(&mut self, spot: Spot, slot: Slot) -> Result<()> {
        if let Body::Folder(folder) = &mut self[spot.folder].body
            && folder.slots.insert(spot.name, slot).is_none()
        {
            self.paths += 1;
        }
        Ok(self.limits.check(Limit::Paths, self.paths)?)
    }

    /// Adds a node under a name. Without an origin, it is the call's own.
    pub(super) fn add(&mut self, spot: Spot, origin: Option<Origin>, body: Body, ruling: Ruling) -> Result<NodeId> {
        let id = self.push(Some(spot.clone()), origin, body, ruling);
        self.set_slot(spot, Slot::Node(id))?;
        Ok(id)
    }

    fn push(&mut self, spot: Option<Spot>, origin: Option<Origin>, body: Body, ruling: Ruling) -> NodeId {
        let id = NodeId(self.nodes.len());
        let root = spot.as_ref().map_or(id, |spot| self[spot.folder].root);
        let modified = origin.as_ref().map_or_else(now, |origin| origin.stamp.modified);
        self.nodes.push(Node {
            root,
            spot,
            origin,
            body,
            modified,
            ruling,
            removed: false,
            was_read: false,
            counted: false,
            is_refresh: false,
            mode: None,
        });
        id
    }

    /// Takes a node out of its folder. Open handles keep it alive.
    pub(super) fn detach(&mut self, id: NodeId) -> Result<()> {
        self[id].removed = true;
        self[id].spot.clone().map_or(Ok(()), |spot| self.set_slot(spot, Slot::Absent))
    }

    pub(super) fn attach(&mut self, id: NodeId, spot: Spot) -> Result<()> {
        (self[id].removed, self[id].spot) = (false, Some(spot.clone()));
        self.set_slot(spot, Slot::Node(id))
    }

    /// A node and the folders that now hold it, innermost first.
    pub(super) fn ancestors(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), |node| Some(self[*node].spot.as_ref()?.folder))
    }

    /// The real folder that holds a node's real file, the one that holds that, and so on.
    pub(super) fn origin_ancestors(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), |node| Some(self[*node].origin.as_ref()?.spot.as_ref()?.folder)).skip(1)
    }

    /// A node's path within its mount.
    pub(super) fn path(&self, node: NodeId) -> String {
        self.join(node, |node| node.spot.as_ref())
    }

    pub(super) fn path_of(&self, folder: NodeId, name: &str) -> String {
        child_path(&self.path(folder), name)
    }

    /// The path of the real file behind a node, within its mount.
    pub(super) fn origin_path(&self, node: NodeId) -> String {
        self.join(node, |node| node.origin.as_ref()?.spot.as_ref())
    }

    pub(super) fn guest_path(&self, node: NodeId) -> String {
        self.in_guest(node, &self.path(node))
    }

    pub(super) fn origin_guest_path(&self, node: NodeId) -> String {
        self.in_guest(node, &self.origin_path(node))
    }

    pub(super) fn in_guest(&self, node: NodeId, path: &str) -> String {
        ["/", self.root_name(node), if path.is_empty() { "" } else { "/" }, path].concat()
    }

    /// The name by which a guest knows the root that holds a node.
    pub(super) fn root_name(&self, node: NodeId) -> &str {
        let unmounted = || self.packed(node).map_or(TMP_MOUNT, |packed| packed.name);
        self.mount(node).map_or_else(unmounted, |mount| &mount.name)
    }

    fn join(&self, node: NodeId, spot: impl Fn(&Node) -> Option<&Spot>) -> String {
        let spots = std::iter::successors(spot(&self[node]), |inner| spot(&self[inner.folder]));
        let mut names: Vec<&str> = spots.map(|spot| &*spot.name).collect();
        names.reverse();
        names.join("/")
    }
}

pub(super) fn child_path(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { [folder, "/", name].concat() }
}

pub(super) fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
}

impl Index<NodeId> for Tree {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}

impl IndexMut<NodeId> for Tree {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.0]
    }
}
