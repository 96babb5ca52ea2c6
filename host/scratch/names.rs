//! Operations on names: open, create, look at, list and remove.

use std::ops::Bound;
use std::sync::Arc;

use super::content::Content;
use super::guard::NOT_A_FILE;
use super::resolve::Target;
use super::tree::{Body, Folder, Found, Kind, NodeId, Slot};
use super::{Errno, Fault, Follow, Handle, Result, Scratch, Stat, Writes};
use crate::contract::EventKind;
use crate::contract::limits::MAX_PATH_BYTES;
use crate::os::spelling;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct OpenHow {
    pub(crate) follow: Follow,
    pub(crate) read: bool,
    pub(crate) write: bool,
    pub(crate) create: bool,
    pub(crate) exclusive: bool,
    pub(crate) truncate: bool,
    pub(crate) folder: bool,
}

impl Scratch {
    pub(crate) fn open(&mut self, base: Handle, path: &str, how: OpenHow) -> Result<Handle> {
        if how.folder && (how.create || how.truncate) {
            return Err(Errno::Invalid.into());
        }
        let exclusive = how.create && how.exclusive;
        let follow = match how.follow {
            follow if !how.create => follow,
            Follow::Always if !exclusive => Follow::UnlessSlash,
            _ => Follow::Never,
        };
        let target = self.resolve(base, path, follow)?;
        let node = match target.found {
            _ if how.create && target.trailing_slash && target.spot.is_some() => return Err(Errno::IsDirectory.into()),
            Found::Node(_) if exclusive => return Err(Errno::Exist.into()),
            Found::Absent | Found::Hidden { .. } if how.create => {
                self.create(&target, EventKind::Create, Body::File(Content::default()))?
            }
            Found::Hidden { .. } if how.truncate => self.existing_for(&target, EventKind::Truncate)?,
            _ => self.open_existing(&target, how)?,
        };
        Ok(Handle { node, readable: how.read || !how.write, writable: how.write, via: target.via })
    }

    pub(super) fn open_existing(&mut self, target: &Target, how: OpenHow) -> Result<NodeId> {
        let node = self.existing(target)?;
        let changes = how.write || how.truncate;
        match self.tree.kind(node) {
            Kind::Folder if changes || how.create => return Err(Errno::IsDirectory.into()),
            Kind::Folder => return Ok(node),
            _ if how.folder => return Err(Errno::NotDirectory.into()),
            Kind::Link => return Err(Errno::Loop.into()),
            Kind::Special => {
                return Err(self.refuse(
                    target,
                    how.truncate.then_some(EventKind::Truncate),
                    NOT_A_FILE,
                    Errno::Access,
                ));
            }
            Kind::File => {}
        }
        self.mask_as(node, &target.via);
        if changes {
            self.check_change(target, how.truncate.then_some(EventKind::Truncate))?;
            // Landing replaces a file by a rename, which ignores its permissions, so they are checked here.
            if self.tree.writes(node) == Writes::Allowed && !self.tree.may_write(node)? {
                let reason = "its owner and permissions do not let toolpen's user write it";
                return Err(self.refuse(target, None, reason, Errno::Access));
            }
        }
        if how.truncate {
            self.resize(node, 0)?;
        } else if !changes && self.tree[node].origin.is_some() && self.tree.fetched(node).is_none() {
            self.tree.real_file(node)?;
        }
        Ok(node)
    }

    pub(super) fn create(&mut self, target: &Target, kind: EventKind, body: Body) -> Result<NodeId> {
        self.check_change(target, Some(kind))?;
        let spot = target.spot.clone().ok_or(Errno::Exist)?;
        let ruling = self.tree.judge_spot(&spot);
        let node = self.tree.add(spot, None, body, ruling)?;
        self.note_effect(kind, node, "")?;
        Ok(node)
    }

    pub(crate) fn create_folder(&mut self, base: Handle, path: &str) -> Result<()> {
        match self.resolve(base, path, Follow::Never)? {
            Target { found: Found::Node(_), .. } => Err(Errno::Exist.into()),
            target => self.create(&target, EventKind::Mkdir, Body::Folder(Folder::default())).map(drop),
        }
    }

    /// The answer to a guest's every request for a hard link or a symlink.
    pub(crate) fn create_link(&mut self, base: Handle, path: &str) -> Fault {
        self.deny_change(base, path, Some(EventKind::Link), "a tool cannot create links", Errno::NotPermitted)
    }

    pub(crate) fn stat_at(&mut self, base: Handle, path: &str, follow: Follow) -> Result<Stat> {
        let target = self.resolve(base, path, follow)?;
        Ok(self.tree.stat(self.existing(&target)?))
    }

    /// A path's serial number. C libraries ask for that of every listed name, so those cost no system call.
    pub(crate) fn serial_at(&mut self, base: Handle, path: &str, follow: Follow) -> Result<u64> {
        match self.tree.folder(base.node).and_then(|folder| folder.slots.get(path)) {
            Some(Slot::Listed { kind, inode }) if *kind != Kind::Link || follow != Follow::Always => {
                Ok(self.tree.serial(base.node, *inode))
            }
            _ => Ok(self.stat_at(base, path, follow)?.serial),
        }
    }

    pub(crate) fn read_link(&mut self, base: Handle, path: &str) -> Result<String> {
        let target = self.resolve(base, path, Follow::OnSlash)?;
        match &self.tree[self.existing(&target)?].body {
            Body::Link(link) if !link.starts_with('/') => Ok(link.clone()),
            Body::Link(_) => Err(self.deny(base, path, "its target is a path of the host", Errno::NotPermitted)),
            _ => Err(Errno::Invalid.into()),
        }
    }

    /// Sets the time that the call itself sees, if one is given. Times never land.
    pub(crate) fn touch(&mut self, base: Handle, path: Option<(&str, Follow)>, modified: Option<i64>) -> Result<()> {
        let target = match path {
            Some((path, follow)) => self.resolve(base, path, follow)?,
            None => Target::of(base),
        };
        let node = self.existing_to_change(&target, EventKind::Touch)?;
        self.tree[node].modified = modified.unwrap_or(self.tree[node].modified);
        self.note_effect(EventKind::Touch, node, "")
    }

    pub(crate) fn start_listing(&mut self, folder: Handle) -> Result<()> {
        self.tree.list(folder.node)?;
        self.note_read(EventKind::List, folder.node);
        Ok(())
    }

    /// The name that follows `after` in a listing. A listing holds no copy, so many can be open at no cost.
    pub(crate) fn next_name(&self, folder: Handle, after: Option<&str>) -> Option<(Arc<str>, Kind)> {
        let start = after.map_or(Bound::Unbounded, Bound::Excluded);
        self.tree.folder(folder.node)?.slots.range::<str, _>((start, Bound::Unbounded)).find_map(|(name, slot)| {
            match slot {
                Slot::Node(node) => Some((name.clone(), self.tree.kind(*node))),
                Slot::Listed { kind, .. } => Some((name.clone(), *kind)),
                Slot::Absent | Slot::Hidden { .. } => None,
            }
        })
    }

    /// The visible names in a folder, given by its absolute path, that look like `name`. To learn that there is none is
    /// no more than a failed lookup tells, so only a find counts as a listing.
    pub(crate) fn similar_names(&mut self, folder: &str, name: &str) -> Result<Vec<String>> {
        let target = self.resolve_absolute(folder)?;
        let folder = self.existing(&target)?;
        if name.len() > MAX_PATH_BYTES {
            return Err(Errno::NameTooLong.into());
        }
        let similar = self.tree.find_names(folder, spelling::looks_like(name))?;
        if !similar.is_empty() {
            self.note_read(EventKind::List, folder);
        }
        Ok(similar)
    }

    pub(crate) fn remove_file(&mut self, base: Handle, path: &str) -> Result<()> {
        let target = self.resolve(base, path, Follow::Never)?;
        let node = self.existing_to_change(&target, EventKind::Remove)?;
        if self.tree.kind(node) == Kind::Folder {
            return Err(Errno::IsDirectory.into());
        }
        self.remove(node)
    }

    pub(crate) fn remove_folder(&mut self, base: Handle, path: &str) -> Result<()> {
        let target = self.resolve(base, path, Follow::Never)?;
        let node = self.existing_to_change(&target, EventKind::Remove)?;
        if target.spot.is_none() {
            return Err(Errno::Invalid.into());
        }
        self.check_empty(&target, node)?;
        self.remove(node)
    }

    pub(super) fn remove(&mut self, node: NodeId) -> Result<()> {
        self.note_effect(EventKind::Remove, node, "")?;
        self.tree.detach(node)
    }

    /// Fails unless a folder is empty. If it holds only hidden names, a denial explains why it only looks empty.
    pub(super) fn check_empty(&mut self, target: &Target, node: NodeId) -> Result<()> {
        self.tree.list(node)?;
        let folder = self.tree.folder(node).ok_or(Errno::NotDirectory)?;
        let present = || folder.slots.iter().filter(|(_, slot)| !slot.is_vacant());
        match present().next() {
            None => Ok(()),
            Some((name, Slot::Hidden { rule, .. }))
                if present().all(|(_, slot)| matches!(slot, Slot::Hidden { .. })) =>
            {
                let path = format!("{}/{name}", target.asked.trim_end_matches('/'));
                Err(self.deny(target.base, &path, &self.hidden_reason(*rule), Errno::NotEmpty))
            }
            _ => Err(Errno::NotEmpty.into()),
        }
    }
}
