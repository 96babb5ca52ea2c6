//! What a native program needs beyond WASI: modes, links, and handles that stand for a name without opening it.
//!
//! The kernel resolves such a program's paths, and asks for one name at a time. So each name on the way is judged as it
//! is for a guest, and no link is followed here.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::changes::CHUNK;
use super::protect::Ruling;
use super::resolve::Target;
use super::tree::{Body, Found, Kind, NodeId};
use super::{Errno, Follow, Handle, OpenHow, Result, Scratch};
use crate::contract::limits::MAX_PATH_BYTES;
use crate::contract::{EventKind, Trace};

/// The modes that a new file and a new folder have under the usual umask. Such a one lands as a guest's does.
const USUAL_FILE_MODE: u32 = 0o644;
const USUAL_FOLDER_MODE: u32 = 0o755;

impl Scratch {
    /// This scratch layer for a native program, whose [refreshes](super::refresh) are no effects.
    pub(crate) fn for_native_program(self) -> Self {
        Self { is_native: true, ..self }
    }

    /// This scratch layer, with another trace from now on.
    pub(crate) fn tracing_to(self, trace: Arc<Mutex<Trace>>) -> Self {
        Self { trace, ..self }
    }

    pub(crate) fn trace(&self) -> MutexGuard<'_, Trace> {
        self.trace.lock()
    }

    /// What a name in a folder stands for, which may be a link. The handle can be neither read nor written.
    pub(crate) fn find(&mut self, folder: Handle, name: &str) -> Result<Handle> {
        let target = self.resolve(folder, name, Follow::Never)?;
        Ok(Handle { node: self.existing(&target)?, readable: false, writable: false, via: target.via })
    }

    /// Opens the file behind a handle, to read it, or to read and write it.
    pub(crate) fn reopen(&mut self, handle: Handle, write: bool) -> Result<Handle> {
        self.open_existing(&Target::of(handle), OpenHow { read: true, write, ..OpenHow::default() })?;
        Ok(Handle { readable: true, writable: write, ..handle })
    }

    /// A link's target as it is written. If that is a path of the host's, it leads nowhere in the sandbox.
    pub(crate) fn link_target(&self, link: Handle) -> Result<&str> {
        if let Body::Link(target) = &self.tree[link.node].body { Ok(target) } else { Err(Errno::Invalid.into()) }
    }

    pub(crate) fn create_symlink(&mut self, base: Handle, path: &str, leads_to: &str) -> Result<()> {
        match self.resolve(base, path, Follow::Never)? {
            Target { found: Found::Node(_), .. } => Err(Errno::Exist.into()),
            Target { trailing_slash: true, .. } => Err(Errno::NoEntry.into()),
            _ if leads_to.len() > MAX_PATH_BYTES => Err(Errno::NameTooLong.into()),
            target => self.create(&target, EventKind::Link, Body::Link(leads_to.to_owned())).map(drop),
        }
    }

    /// Stands in for a hard link. No landing writes through one, so the new name is a copy from the start.
    pub(crate) fn create_copy(&mut self, file: Handle, base: Handle, path: &str) -> Result<()> {
        if self.tree.kind(file.node) != Kind::File {
            return Err(Errno::NotPermitted.into());
        }
        self.check_unmasked(&Target::of(file), Some(EventKind::Link), u64::MAX)?;
        let how = OpenHow { write: true, create: true, exclusive: true, ..OpenHow::default() };
        let (source, copy) = (self.reopen(file, false)?, self.open(base, path, how)?);
        self.start_with_mode(copy, self.mode(file));
        (0..self.stat(file).size).step_by(CHUNK as usize).try_for_each(|offset| {
            let chunk = self.read(source, offset, CHUNK as usize)?;
            self.write(copy, Some(offset), &chunk)
        })
    }

    pub(crate) fn mode(&self, Handle { node, .. }: Handle) -> u32 {
        let usual = match self.tree.kind(node) {
            Kind::Link => 0o777,
            // A pack keeps no modes, and one script may start another.
            _ if self.tree.packed(node).is_some() => 0o555,
            Kind::Folder => USUAL_FOLDER_MODE,
            Kind::File | Kind::Special => USUAL_FILE_MODE,
        };
        self.tree[node].mode.or_else(|| self.tree.first_mode(node)).unwrap_or(usual)
    }

    /// Gives a file or folder that has just been made the mode that it was made with.
    pub(crate) fn start_with_mode(&mut self, new: Handle, mode: u32) {
        if mode & 0o7777 != self.mode(new) {
            self.tree[new.node].mode = Some(self.landable(new.node, mode));
        }
    }

    pub(crate) fn set_mode(&mut self, handle: Handle, mode: u32) -> Result<()> {
        let (target, node) = (Target::of(handle), handle.node);
        if self.tree[node].spot.is_none() || self.tree.kind(node) == Kind::Link || !self.tree.is_own(node) {
            let reason = "only the mode of your own file or folder within a mount can be changed";
            return Err(self.refuse(&target, Some(EventKind::Chmod), reason, Errno::NotPermitted));
        }
        self.existing_to_change(&target, EventKind::Chmod)?;
        self.tree[node].mode = Some(self.landable(node, mode));
        self.note_effect(EventKind::Chmod, node, "")
    }

    /// A mode without setuid or setgid on a file, and with what its owner needs to land it and to undo it.
    fn landable(&self, node: NodeId, mode: u32) -> u32 {
        if self.tree.kind(node) == Kind::Folder { mode & 0o3777 | 0o700 } else { mode & 0o777 | 0o400 }
    }

    /// Whether a link that the call has made or moved needs a person: it may lead out of the mount, or to or from what
    /// is protected. A program outside the sandbox would follow it.
    pub(super) fn is_doubtful_link(&self, link: NodeId) -> bool {
        let (Body::Link(target), path) = (&self.tree[link].body, self.tree.path(link)) else { return false };
        match self.tree[link].origin {
            Some(_) => !target.starts_with('/') && self.leads_astray(link, &path),
            None => {
                self.leads_astray(link, &path)
                    || !is_ordinary(self.tree[link].ruling)
                    || self.tree.protection.link_gains_protected_paths(self.tree.within(link), None, &path)
            }
        }
    }

    /// Whether a link that goes along with a folder, `depth` folders below it, leads elsewhere and astray from `path`.
    pub(super) fn is_carried_astray(&self, link: NodeId, depth: usize, path: &str) -> bool {
        let Body::Link(target) = &self.tree[link].body else { return false };
        let climbs = target.split('/').filter(|name| *name == "..").count();
        !target.starts_with('/') && climbs > depth && self.leads_astray(link, path)
    }

    /// Whether a link would lead out of the mount, or to what is protected, if it lay at `path`.
    fn leads_astray(&self, link: NodeId, path: &str) -> bool {
        let Body::Link(target) = &self.tree[link].body else { return false };
        let mut names: Vec<&str> = path.split('/').collect();
        names.pop();
        let mut steps = target.split('/').filter(|name| !matches!(*name, "" | ".")).peekable();
        while steps.next_if_eq(&"..").is_some() {
            if names.pop().is_none() {
                return true;
            }
        }
        names.extend(steps);
        // After a name, which may be a link, nobody can tell where `..` leads.
        target.starts_with('/')
            || names.contains(&"..")
            || !is_ordinary(self.tree.judge_from_root(link, &names.join("/")))
    }
}

fn is_ordinary(ruling: Ruling) -> bool {
    ruling.is_allowed || ruling.is_like(&Ruling::default())
}
