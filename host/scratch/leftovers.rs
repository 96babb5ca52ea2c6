//! What a long-lived program has written that the real folders do not have, and that it must go on seeing.
//!
//! Each of its calls has a new scratch layer. So SQLite's side files, which it holds open, and what it wrote outside a
//! call while that waits for approval, are copied from each layer into the next. So are the folders and the logs that a
//! read-only call has made in its home, without their content.

use super::refresh::in_home;
use super::sqlite::{SideFile, database_of};
use super::tree::{Body, Found, Kind, NodeId};
use super::{Errno, Fault, Follow, Handle, OpenHow, Result, Scratch};
use crate::contract::Trace;
use crate::contract::change::Stamp;
use crate::contract::limits::MAX_LEFTOVER_BYTES;

/// In the order in which they are put back.
#[derive(Default)]
pub(crate) struct Leftovers(Vec<Leftover>);

struct Leftover {
    /// The place of its mount among the layer's.
    mount: usize,
    path: String,
    /// What must be at the path. A folder has no version here, since its own changes with its entries.
    found: Option<(Kind, Option<Stamp>)>,
    step: Step,
}

enum Step {
    Check,
    /// The file is open to write. It may have been edited, but it must be the same file.
    CheckIdentity,
    Remove,
    Put(Item, Option<u32>),
    /// An empty file or folder, which does not land unless the program changes it.
    PutRefresh(Item),
}

enum Item {
    File(Vec<u8>),
    Folder,
    Link(String),
}

/// The program's memory no longer fits the real folders, so it must be started again.
#[derive(Debug, PartialEq)]
pub(crate) struct OutOfStep;

impl From<Fault> for OutOfStep {
    fn from(_: Fault) -> Self {
        Self
    }
}

impl Scratch {
    /// Notes that the program holds a file open to write. What it writes next must not go into another of that name.
    pub(crate) fn note_held(&mut self, file: Handle) {
        self.held.push(file.node);
    }

    /// What to carry into the next layer. If this one's changes `are_stored`, in the real folders or in a draft, that
    /// is only side files.
    pub(crate) fn leftovers(&mut self, are_stored: bool) -> Result<Leftovers, OutOfStep> {
        let (mut checks, mut removals, mut puts) = (Vec::new(), Vec::new(), Vec::new());
        let (mut room, mut has_checkpoint, mut has_index) = (MAX_LEFTOVER_BYTES, false, false);
        for node in self.tree.ids().filter(|node| self.tree[*node].counted).collect::<Vec<_>>() {
            let Some(spot) = self.tree[node].spot.clone() else { continue };
            let side_file = self.side_file(&spot).filter(|_| self.tree.kind(node) == Kind::File);
            let (is_refresh, is_gone) = (self.tree[node].is_refresh, self.tree[node].removed);
            let is_real = self.tree[node].origin.is_some();
            if is_refresh && (side_file.is_none() || (side_file == Some(SideFile::Log) && is_real)) {
                has_checkpoint |= is_real && (side_file.is_some() || self.has_real_log(&spot));
                let empty = self.emptied(node).filter(|_| !is_real && !is_gone);
                puts.extend(empty.map(|item| self.leftover(node, self.tree.path(node), false, Step::PutRefresh(item))));
                continue;
            }
            if (are_stored && !is_refresh) || (is_refresh && is_gone) {
                continue;
            }
            let has_left =
                self.tree[node].origin.as_ref().is_some_and(|real| is_gone || real.spot != Some(spot.clone()));
            if has_left {
                if !is_gone && self.tree.kind(node) == Kind::Folder {
                    return Err(OutOfStep);
                }
                removals.push(self.leftover(node, self.tree.origin_path(node), true, Step::Remove));
            }
            if !is_gone {
                let step = Step::Put(self.item(node, &mut room)?, self.tree[node].mode);
                puts.push(self.leftover(node, self.tree.path(node), !has_left, step));
            }
            if side_file == Some(SideFile::Index) {
                has_index = true;
                checks.extend(self.indexed_files(node).into_iter().filter(|_| !are_stored));
            }
        }
        // The index of a database that is still open would tell of a checkpoint that was discarded.
        if has_checkpoint && has_index {
            return Err(OutOfStep);
        }
        let held = self.held.iter().filter(|file| !are_stored && self.tree[**file].origin.is_some());
        checks.extend(held.map(|file| self.leftover(*file, self.tree.origin_path(*file), true, Step::CheckIdentity)));
        removals.sort_by(|a, b| b.path.cmp(&a.path));
        puts.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Leftovers(checks.into_iter().chain(removals).chain(puts).collect()))
    }

    /// Puts leftovers into a new layer, unless the real files under them have changed. They are in no trace.
    pub(crate) fn restore(&mut self, Leftovers(all): &Leftovers) -> Result<(), OutOfStep> {
        all.iter().try_for_each(|leftover| self.put_back(leftover))?;
        // Afterwards, since putting a file back counts as a change of the folders above it.
        for Leftover { mount, path, .. } in all.iter().filter(|leftover| matches!(leftover.step, Step::PutRefresh(_))) {
            let node = self.find(self.preopens()[*mount].0, path)?.node;
            self.tree[node].is_refresh = true;
        }
        *self.trace.lock() = Trace::default();
        Ok(())
    }

    fn put_back(&mut self, Leftover { mount, path, found, step }: &Leftover) -> Result<(), OutOfStep> {
        let (root, _) = *self.preopens().get(*mount).ok_or(OutOfStep)?;
        let now =
            if let Found::Node(node) = self.resolve(root, path, Follow::Never)?.found { Some(node) } else { None };
        let now = now.and_then(|node| self.version(node));
        let inode = |version: Option<(Kind, Option<Stamp>)>| Some(version?.1?.inode);
        let is_as_left = match step {
            Step::CheckIdentity => inode(now) == inode(*found),
            _ => now == *found,
        };
        if !is_as_left {
            return Err(OutOfStep);
        }
        let (item, mode) = match (step, found) {
            (Step::Check | Step::CheckIdentity, _) => return Ok(()),
            (Step::Remove, Some((Kind::Folder, _))) => return Ok(self.remove_folder(root, path)?),
            (Step::Remove, _) => return Ok(self.remove_file(root, path)?),
            (Step::Put(item, mode), _) => (item, *mode),
            (Step::PutRefresh(item), _) => (item, None),
        };
        match item {
            Item::File(bytes) => {
                let file = self.open(root, path, OpenHow { write: true, create: true, ..OpenHow::default() })?;
                self.set_size(file, 0).and_then(|()| self.write(file, None, bytes))?;
                // From here on, the program's own first write is news again.
                self.content(file.node)?.write_noted = false;
                // The next leftovers hold the versions that the database has now.
                self.indexed_files(file.node);
            }
            Item::Folder if found.is_some() => {}
            Item::Folder => self.create_folder(root, path)?,
            Item::Link(target) => self.create_symlink(root, path, target)?,
        }
        let node = self.find(root, path)?.node;
        self.tree[node].mode = mode;
        Ok(())
    }

    /// A folder or a log in the private home, with nothing in it. None for anything else.
    fn emptied(&self, node: NodeId) -> Option<Item> {
        match (self.tree.kind(node), in_home(&self.tree.guest_path(node))?) {
            (Kind::Folder, _) => Some(Item::Folder),
            (Kind::File, path) if path.ends_with(".log") => Some(Item::File(Vec::new())),
            _ => None,
        }
    }

    /// A check of the database and the log that an index describes.
    fn indexed_files(&mut self, index: NodeId) -> Vec<Leftover> {
        let Some(spot) = self.tree[index].spot.clone() else { return Vec::new() };
        let names = database_of(&spot.name).into_iter().flat_map(|name| [name.to_owned(), format!("{name}-wal")]);
        let check = |name: String| {
            let path = self.tree.path_of(spot.folder, &name);
            match self.tree.lookup(spot.folder, &name).ok()? {
                Found::Node(node) => Some(self.leftover(node, path, true, Step::Check)),
                _ => Some(self.leftover(index, path, false, Step::Check)),
            }
        };
        names.filter_map(check).collect()
    }

    fn leftover(&self, node: NodeId, path: String, is_in_place: bool, step: Step) -> Leftover {
        let mount = self.tree.roots().position(|root| root == self.tree[node].root).unwrap_or_default();
        Leftover { mount, path, found: self.version(node).filter(|_| is_in_place), step }
    }

    fn version(&self, node: NodeId) -> Option<(Kind, Option<Stamp>)> {
        let kind = self.tree.kind(node);
        self.tree[node].origin.as_ref().map(|real| (kind, Some(real.stamp).filter(|_| kind != Kind::Folder)))
    }

    fn item(&mut self, node: NodeId, room: &mut u64) -> Result<Item> {
        let size = self.tree.stat(node).size;
        Ok(match &self.tree[node].body {
            Body::Link(target) => Item::Link(target.clone()),
            Body::Folder(_) => Item::Folder,
            Body::File(_) | Body::Special => {
                *room = room.checked_sub(size).ok_or(Errno::Io)?;
                let file = Handle { node, readable: true, writable: false, via: Default::default() };
                // A copy of a masked file would land with its mask.
                self.check_unmasked(&super::resolve::Target::of(file), None, u64::MAX)?;
                let mut bytes = vec![0; size as usize];
                self.fill(node, 0, &mut bytes)?;
                Item::File(bytes)
            }
        })
    }
}
