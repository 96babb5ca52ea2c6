//! The scratch layer: one call's copy-on-write view of its mounts.
//!
//! Every path that the call touches becomes a node of a tree in memory. A node that came from the real folder
//! remembers its origin and version, reads fall through to it, and changes stay here. Nothing in this module writes
//! to a mount or knows a Wasmtime type.
//!
//! Read `tree` first, and then `resolve`, which turns a path into a node. `names`, `rename`, `content` and
//! `executable` are the operations, and `bulk` has some for many files at once. `protect` decides what is protected,
//! and `guard` and `mask` enforce it. `changes` sums up the call.
//! `layer` stacks many calls' changes, which `tree/drafted` shows to the next call of their run.
//! `native`, `refresh`, `sqlite` and `leftovers` are what a native program needs beside that. `survey` finds ordinary
//! paths to try a tool on.

mod blocks;
mod bulk;
mod changes;
mod content;
mod copy;
mod executable;
mod guard;
pub(crate) mod layer;
mod leftovers;
mod mask;
mod names;
mod native;
mod protect;
mod refresh;
mod rename;
mod resolve;
mod sqlite;
mod survey;
#[cfg(test)]
mod tests;
mod tree;
#[cfg(test)]
pub(crate) mod twin;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use self::blocks::Blocks;
pub(crate) use self::copy::copy_visible;
use self::layer::Overlay;
pub(crate) use self::leftovers::{Leftovers, OutOfStep};
pub(crate) use self::names::OpenHow;
use self::protect::Ruling;
pub(crate) use self::protect::{Cargo, Guard, Judge, ProtectSettings, Protection};
pub(crate) use self::refresh::is_housekeeping;
pub(crate) use self::resolve::Follow;
pub(crate) use self::sqlite::{SQLITE_HEADER, database_of, logged_databases, logs_of};
pub(crate) use self::survey::Survey;
pub(crate) use self::tree::Kind;
use self::tree::{NodeId, Tree};
use crate::contract::change::Place;
use crate::contract::limits::Exceeded;
use crate::contract::{Code, EventKind, Failure, Files, Label, Limit, Limits, Trace};

/// A real folder, as one tool is granted it.
#[derive(Clone, Debug)]
pub(crate) struct Mount {
    pub(crate) name: Label,
    /// Free of symlinks.
    pub(crate) root: PathBuf,
    /// The last names of `root`, if a client has narrowed the mount to that subfolder. Otherwise it is empty.
    pub(crate) within: String,
    pub(crate) writes: Writes,
    pub(crate) git: Git,
    /// From [`Protection::sealed_within`], for its [`top`](Self::top).
    pub(crate) sealed: Vec<String>,
    /// The folders in it that are hidden since other runs have theirs there, folded.
    pub(crate) of_other_runs: Vec<String>,
}

impl Mount {
    /// The operator's folder, from which every name is judged. It is `root`, or lies above that.
    pub(crate) fn top(&self) -> &Path {
        self.top_of(&self.root)
    }

    /// Hides a real folder in which other runs have theirs, if it lies in this mount.
    pub(crate) fn hide(&mut self, folder: &Path) {
        self.of_other_runs.extend(protect::folded_within(self.top(), folder));
    }

    /// The operator's folder for the root of any of this run's mounts.
    pub(in crate::scratch) fn top_of<'a>(&self, root: &'a Path) -> &'a Path {
        let levels = if root.ends_with(&self.within) { Path::new(&self.within).iter().count() } else { 0 };
        root.ancestors().nth(levels).unwrap_or(root)
    }
}

/// A read-only folder of files that came with the pack. The guest finds it at `/NAME`.
#[derive(Clone)]
pub(crate) struct Packed {
    pub(crate) name: &'static str,
    pub(crate) files: Arc<Files>,
}

/// What happens when a tool writes to a mount.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Writes {
    Denied,
    Allowed,
    /// The tool claims to be read-only. Its write succeeds, as evidence, and never lands.
    Observed,
}

/// Whether a tool may change the data of the git repositories in a mount.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Git {
    ReadOnly,
    /// It may not, but it is a server's, and an operator could let it.
    Grantable,
    Granted,
}

/// An error that the guest sees and may handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Errno {
    Access,
    BadDescriptor,
    CrossDevice,
    Exist,
    Invalid,
    Io,
    IsDirectory,
    Loop,
    NameTooLong,
    NoEntry,
    NotDirectory,
    NotEmpty,
    NotPermitted,
    ReadOnly,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    Guest(Errno),
    /// Ends the call: a limit, a conflict, or the host's own disk.
    Fatal(Failure),
}

type Result<T, E = Fault> = std::result::Result<T, E>;

impl From<Errno> for Fault {
    fn from(errno: Errno) -> Self {
        Self::Guest(errno)
    }
}

impl From<Exceeded> for Fault {
    fn from(exceeded: Exceeded) -> Self {
        Self::Fatal(exceeded.into())
    }
}

/// An error of the real folder.
impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Guest(match error.kind() {
            io::ErrorKind::PermissionDenied => Errno::Access,
            io::ErrorKind::InvalidFilename => Errno::NameTooLong,
            _ => Errno::Io,
        })
    }
}

/// An error of the host's own disk.
fn storage_failure(error: io::Error) -> Fault {
    Fault::Fatal(Failure::new(
        Code::Storage,
        format!("the host cannot store the call's changes: {error}. No file changed"),
    ))
}

/// An open file or folder. It holds no descriptor of the host's, so a guest cannot use those up.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Handle {
    node: NodeId,
    pub(crate) readable: bool,
    pub(crate) writable: bool,
    /// The protection that the handle inherits from the symlinks through which it was reached.
    via: Ruling,
}

impl Handle {
    fn of_root(node: NodeId) -> Self {
        Self { node, readable: true, writable: false, via: Ruling::default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stat {
    pub(crate) kind: Kind,
    pub(crate) size: u64,
    /// Nanoseconds since 1970.
    pub(crate) modified: i64,
    /// Equal for two handles of one file.
    pub(crate) serial: u64,
}

pub(crate) struct Scratch {
    tree: Tree,
    blocks: Blocks,
    limits: Limits,
    trace: Arc<Mutex<Trace>>,
    files_changed: u64,
    /// Protected paths that the call has changed through a symlink, or moved along with a folder.
    sensitive: BTreeSet<Place>,
    is_native: bool,
    /// The files that a native program holds open to write.
    held: Vec<NodeId>,
    ahead: Option<bulk::Ahead>,
}

impl Scratch {
    /// Opens the mounts as they are under a `draft`, the packed folders and a private `/tmp`. What outgrows memory goes
    /// to a nameless file in `spill`.
    pub(crate) fn new(
        mounts: &[Arc<Mount>],
        draft: Option<Overlay>,
        packed: &[Packed],
        protection: Arc<Protection>,
        limits: Limits,
        spill: Arc<Path>,
        trace: Arc<Mutex<Trace>>,
    ) -> Result<Self, Failure> {
        let tree = Tree::new(mounts, draft, packed, protection, limits)?;
        Ok(Self {
            tree,
            blocks: Blocks::new(spill, limits),
            limits,
            trace,
            files_changed: 0,
            sensitive: BTreeSet::new(),
            is_native: false,
            held: Vec::new(),
            ahead: None,
        })
    }

    /// Each mount's root, and the path at which the guest finds it.
    pub(crate) fn preopens(&self) -> Vec<(Handle, String)> {
        self.tree.roots().map(|root| (Handle::of_root(root), self.tree.guest_path(root))).collect()
    }

    /// Whether the call has seen anything otherwise than the real folder has it.
    pub(crate) fn has_met_draft(&self) -> bool {
        self.tree.has_met_draft
    }

    pub(crate) fn stat(&self, handle: Handle) -> Stat {
        self.tree.stat(handle.node)
    }

    /// Notes an effect on a node. A change in the call's private `/tmp` counts toward the limit, but is no effect.
    /// Nor is a refresh.
    fn note_effect(&mut self, kind: EventKind, node: NodeId, detail: &str) -> Result<()> {
        let is_refresh = self.is_refresh(kind, node, detail);
        if self.tree.mount(node).is_some() && !is_refresh {
            self.trace.lock().note(kind, &self.tree.guest_path(node), detail);
        }
        self.count_changed(node, is_refresh)
    }

    fn count_changed(&mut self, node: NodeId, is_refresh: bool) -> Result<()> {
        // What lands needs its folders, though a read-only call may have made them.
        let mut above = self.tree[node].spot.as_ref().map(|spot| spot.folder).filter(|_| !is_refresh);
        while let Some(folder) = above.filter(|folder| std::mem::take(&mut self.tree[*folder].is_refresh)) {
            above = self.tree[folder].spot.as_ref().map(|spot| spot.folder);
        }
        let node = &mut self.tree[node];
        node.is_refresh = is_refresh && (node.is_refresh || !node.counted);
        if !std::mem::replace(&mut node.counted, true) {
            self.files_changed += 1;
        }
        Ok(self.limits.check(Limit::ScratchFiles, self.files_changed)?)
    }

    /// Notes the first time that the call reads a real file or lists a real folder.
    fn note_read(&mut self, kind: EventKind, id: NodeId) {
        let node = &mut self.tree[id];
        if let (Some(origin), false) = (&node.origin, std::mem::replace(&mut node.was_read, true)) {
            let version = origin.stamp.version();
            self.trace.lock().note(kind, &self.tree.origin_guest_path(id), &version);
        }
    }

    /// Records a denial, and gives the error that the guest gets for it.
    fn deny(&self, base: Handle, path: &str, reason: &str, errno: Errno) -> Fault {
        self.trace.lock().note(EventKind::Denial, &self.as_asked(base, path), reason);
        errno.into()
    }

    /// Denies a change. From a tool that claims to be read-only, the attempt is an effect all the same.
    fn deny_change(&self, base: Handle, path: &str, attempt: Option<EventKind>, reason: &str, errno: Errno) -> Fault {
        if let (Some(kind), Writes::Observed) = (attempt, self.tree.writes(base.node)) {
            self.trace.lock().note(kind, &self.as_asked(base, path), "");
        }
        self.deny(base, path, reason, errno)
    }

    fn as_asked(&self, base: Handle, path: &str) -> String {
        match path {
            "" => self.tree.guest_path(base.node),
            absolute if absolute.starts_with('/') => absolute.to_owned(),
            relative => format!("{}/{relative}", self.tree.guest_path(base.node)),
        }
    }
}
