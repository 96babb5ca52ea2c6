//! Falling through to the real folder: lookups, listings and reads, each checked against the version first seen.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use cap_std::fs::{Dir, FileType, Metadata, MetadataExt};
use rustix::fs::DirEntryExt;
use rustix::process::{getegid, geteuid};

use super::drafted::Drafted;
use super::{Body, Folder, Found, Kind, NodeId, Origin, Slot, Spot, Tree, child_path};
use crate::contract::change::Permissions;
use crate::contract::limits::{MAX_PATH_BYTES, MAX_PUBLIC_KEY_FILE_BYTES};
use crate::contract::{Code, Failure};
use crate::os::{files, real, spelling};
use crate::scratch::content::Content;
use crate::scratch::protect::{Rule, Ruling, secrets};
use crate::scratch::{Errno, Fault, Guard, Mount, Result, Stat};

/// The sizes that a private key's own file can have. A key in any other file is masked.
const KEY_SIZES: std::ops::Range<u64> = 100..32 * 1024;

/// The few descriptors that a call holds, however many handles its guest has.
#[derive(Default)]
pub(super) struct Descriptors {
    roots: Vec<Arc<Dir>>,
    folders: Recent<Dir, 6>,
    files: Recent<File, 4>,
}

impl Descriptors {
    pub(super) fn open_root(&mut self, mount: &Mount, ruling: Ruling) -> Result<Origin, Failure> {
        let opened = real::open_root(&mount.root).and_then(|root| Ok((root.dir_metadata()?, root)));
        let (metadata, root) = opened.map_err(|error| {
            let name = &mount.name;
            Failure::new(
                Code::Mount,
                format!("the folder behind /{name} cannot be opened: {error}. An operator can run `toolpen verify`"),
            )
        })?;
        self.roots.push(Arc::new(root));
        Ok(origin(None, &metadata, ruling))
    }
}

/// A cache of the `N` most recently used descriptors, newest last.
struct Recent<T, const N: usize>(Vec<(NodeId, Arc<T>)>);

impl<T, const N: usize> Default for Recent<T, N> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T, const N: usize> Recent<T, N> {
    fn get(&mut self, node: NodeId) -> Option<Arc<T>> {
        let index = self.0.iter().position(|(id, _)| *id == node)?;
        self.0[index..].rotate_left(1);
        self.0.last().map(|(_, value)| value.clone())
    }

    fn put(&mut self, node: NodeId, value: T) -> Arc<T> {
        if self.0.len() == N {
            self.0.remove(0);
        }
        let value = Arc::new(value);
        self.0.push((node, value.clone()));
        value
    }
}

impl Tree {
    pub(in crate::scratch) fn lookup(&mut self, folder: NodeId, name: &str) -> Result<Found> {
        self.unpack(folder)?;
        let entries = self.folder(folder).ok_or(Errno::NotDirectory)?;
        let is_listed = match entries.slots.get(name) {
            Some(Slot::Node(node)) => return Ok(Found::Node(*node)),
            Some(Slot::Absent) => return Ok(Found::Absent),
            Some(&Slot::Hidden { exists, rule }) => return Ok(Found::Hidden { exists, rule }),
            slot => slot.is_some(),
        };
        let may_exist = is_listed || entries.unlisted;
        let path = self.path_of(folder, name);
        if path.len() > MAX_PATH_BYTES {
            return Err(Errno::NameTooLong.into());
        }
        if let Some(found) = self.lookup_drafted(folder, name, &path)? {
            return Ok(found);
        }
        let fetched =
            self.fetched.as_ref().filter(|fetched| fetched.spot.folder == folder && *fetched.spot.name == *name);
        let mut metadata = fetched.map(|fetched| fetched.metadata.clone());
        if metadata.is_none() && self.is_real(folder) {
            let real_folder = self.real_folder(folder)?;
            match real::look(&real_folder, name)? {
                Some(found) if !is_listed && spelling::may_be_alias(&real_folder, name) => {
                    return self.lookup_alias(folder, name, &found);
                }
                found => metadata = found.filter(|_| may_exist),
            }
        }
        let moved_from = self.moved_from(folder, name).filter(|_| metadata.is_some());
        let (spot, ruling) =
            (Spot { folder, name: name.into() }, self.judge_entry(folder, &path, moved_from.as_deref()));
        match metadata {
            _ if ruling.guard == Guard::Hidden => self.hide(spot, metadata.is_some(), ruling.rule),
            None => self.set_slot(spot, Slot::Absent).map(|()| Found::Absent),
            Some(metadata) => self.adopt(spot, &metadata, ruling, moved_from.map(Drafted::moved_along)),
        }
    }

    /// Looks up a name that may be an alias. A file has one node, under the name that its folder lists: otherwise a
    /// rename between two aliases would remove the file, and a short name would escape its protection.
    fn lookup_alias(&mut self, folder: NodeId, name: &str, found: &Metadata) -> Result<Found> {
        self.list(folder)?;
        let is_known =
            |tree: &Self, name: &str| tree.folder(folder).is_some_and(|known| known.slots.contains_key(name));
        if is_known(self, name) {
            return self.lookup(folder, name);
        }
        match spelling::listed_name(&*self.real_folder(folder)?, name, found)? {
            Some(listed) if is_known(self, &listed) => self.lookup(folder, &listed),
            // The entry has been made since the folder was listed.
            Some(_) => Err(self.conflict(folder)),
            None => Ok(Found::Hidden { exists: true, rule: Rule::Unlisted }),
        }
    }

    pub(super) fn hide(&mut self, spot: Spot, exists: bool, rule: Rule) -> Result<Found> {
        self.set_slot(spot, Slot::Hidden { exists, rule }).map(|()| Found::Hidden { exists, rule })
    }

    /// Makes a node for a real file, unless its inode or its content means that it is hidden.
    pub(super) fn adopt(
        &mut self,
        spot: Spot,
        metadata: &Metadata,
        ruling: Ruling,
        drafted: Option<Drafted>,
    ) -> Result<Found> {
        // A replaced file's inode is soon reused, so only a file with a second name is judged by it.
        let has_other_names = metadata.is_dir() || metadata.nlink() > 1;
        if has_other_names && self.protection.seals_inode(metadata.ino(), metadata.dev()) {
            return self.hide(spot, true, Rule::Own);
        }
        let body = match kind(metadata.file_type()) {
            Kind::File => Body::File(Content::real(metadata.size())),
            Kind::Folder => Body::Folder(Folder::unlisted()),
            Kind::Link => {
                let moved_from = drafted.as_ref().and_then(|drafted| drafted.moved_from.as_deref());
                let (folder, name) = self.real_parent(&spot, moved_from)?;
                Body::Link(real::link_target(&folder, &name)?)
            }
            Kind::Special => Body::Special,
        };
        let origin = Origin { drafted: drafted.map(Box::new), ..origin(Some(spot.clone()), metadata, ruling) };
        let node = self.add(spot.clone(), Some(origin), body, ruling)?;
        self.hide_if_key(node, spot, &ruling)
    }

    /// Hides a new node after all, if its name or its content is a private key's.
    pub(super) fn hide_if_key(&mut self, node: NodeId, spot: Spot, ruling: &Ruling) -> Result<Found> {
        match ruling.key_by {
            Some(rule) if self.kind(node) != Kind::Folder && !self.is_public(node) => self.hide(spot, true, rule),
            _ if !ruling.is_allowed && self.begins_as_private_key(node) => self.hide(spot, true, Rule::PrivateKey),
            _ => Ok(Found::Node(node)),
        }
    }

    /// Whether a file with a key's extension is seen to hold no key.
    fn is_public(&mut self, node: NodeId) -> bool {
        let Stat { kind, size, .. } = self.stat(node);
        let mut start = vec![0; size.min(MAX_PUBLIC_KEY_FILE_BYTES) as usize];
        kind == Kind::File
            && self.read_real(node, 0, &mut start).is_ok()
            && secrets::is_public(&start, size <= MAX_PUBLIC_KEY_FILE_BYTES)
    }

    fn begins_as_private_key(&mut self, node: NodeId) -> bool {
        let Stat { kind, size, .. } = self.stat(node);
        if !self.protection.guards_private_keys || kind != Kind::File || !KEY_SIZES.contains(&size) {
            return false;
        }
        if let Some(fetched) = self.fetched(node) {
            return files::is_private_key(&fetched.bytes[..KEY_SIZES.start as usize]);
        }
        let (mut start, offset) = ([0; KEY_SIZES.start as usize], self.drafted_content(node).map_or(0, |(_, at)| at));
        match self.real_file(node) {
            // A file that cannot be read shows nothing, and one that has changed fails when it is used.
            Err(Fault::Guest(Errno::Access) | Fault::Fatal(_)) => false,
            Err(_) => true,
            Ok(file) => file.read_exact_at(&mut start, offset).is_err() || files::is_private_key(&start),
        }
    }

    /// Notes every name of a real folder, once.
    pub(in crate::scratch) fn list(&mut self, folder: NodeId) -> Result<()> {
        self.unpack(folder)?;
        if !self.folder(folder).ok_or(Errno::NotDirectory)?.unlisted {
            return Ok(());
        }
        let path = self.path(folder);
        let mut doubtful = Vec::new();
        // The draft's names come first, and so take the place of the real ones.
        for (name, file) in self.drafted_names(folder) {
            match file {
                Some(serial) => doubtful.extend(self.note_listed(folder, &path, name, Kind::File, serial)?),
                None => drop(self.lookup(folder, &name)?),
            }
        }
        let real = self.is_real(folder).then(|| Ok::<_, Fault>(self.real_folder(folder)?.entries()?)).transpose()?;
        for entry in real.into_iter().flatten() {
            let entry = entry?;
            let (name, kind) = (real::name_of(&entry), kind(entry.file_type()?));
            doubtful.extend(self.note_listed(folder, &path, name, kind, entry.ino())?);
        }
        if let Body::Folder(entries) = &mut self[folder].body {
            entries.unlisted = false;
        }
        for name in doubtful {
            if let Err(fatal @ Fault::Fatal(_)) = self.lookup(folder, &name) {
                return Err(fatal);
            }
        }
        Ok(())
    }

    /// The visible names of a folder that pass a test. No other is judged or noted, so they count against no limit.
    pub(in crate::scratch) fn find_names(
        &mut self,
        folder: NodeId,
        fits: impl Fn(&str) -> bool,
    ) -> Result<Vec<String>> {
        self.unpack(folder)?;
        let known = self.folder(folder).ok_or(Errno::NotDirectory)?;
        let mut names = BTreeSet::from_iter(known.slots.keys().filter(|name| fits(name)).map(|name| name.to_string()));
        if known.unlisted {
            names.extend(self.drafted_names(folder).into_iter().map(|(name, _)| name).filter(|name| fits(name)));
            if self.is_real(folder) {
                for entry in self.real_folder(folder)?.entries()? {
                    names.extend(Some(real::name_of(&entry?)).filter(|name| fits(name)));
                }
            }
        }
        let mut visible = Vec::new();
        for name in names {
            match self.lookup(folder, &name) {
                Ok(Found::Node(_)) => visible.push(name),
                Err(fatal @ Fault::Fatal(_)) => return Err(fatal),
                _ => {}
            }
        }
        Ok(visible)
    }

    /// Notes one name of the folder at `path`, unless it is known. Gives any name that needs a closer look.
    fn note_listed(
        &mut self,
        folder: NodeId,
        path: &str,
        name: String,
        kind: Kind,
        inode: u64,
    ) -> Result<Option<String>> {
        if self.folder(folder).is_some_and(|known| known.slots.contains_key(name.as_str())) {
            return Ok(None);
        }
        let spot = Spot { folder, name: name.as_str().into() };
        let ruling = self.judge_entry(folder, &child_path(path, &name), self.moved_from(folder, &name).as_deref());
        if ruling.guard == Guard::Hidden {
            return self.hide(spot, true, ruling.rule).map(|_| None);
        }
        self.set_slot(spot, Slot::Listed { kind, inode })?;
        // A closer look costs system calls. It is spent on entries whose type the filesystem did not give,
        // on sealed inodes, and on names such as private keys have.
        let is_doubtful = kind == Kind::Special
            || self.protection.may_seal_inode(inode)
            || ruling.key_by.is_some()
            || (kind == Kind::File && !name.contains('.'));
        Ok(if is_doubtful { Some(name) } else { name.strip_suffix(".pub").map(str::to_owned) })
    }

    /// Reads from a node's real file, and fails the call if that is no longer the version first seen.
    pub(in crate::scratch) fn read_real(&mut self, node: NodeId, offset: u64, into: &mut [u8]) -> Result<()> {
        if let Some(fetched) = self.fetched(node) {
            into.copy_from_slice(fetched.bytes.get(offset as usize..offset as usize + into.len()).ok_or(Errno::Io)?);
            return Ok(());
        }
        let file = self.real_file(node)?;
        if let Some((_, start)) = self.drafted_content(node) {
            return Ok(file.read_exact_at(into, start + offset)?);
        }
        let stamp = self.origin(node)?.stamp;
        real::settle(&stamp);
        let read = file.read_exact_at(into, offset);
        if real::stamp_of(&file)? != stamp {
            return Err(self.conflict(node));
        }
        Ok(read?)
    }

    pub(in crate::scratch) fn real_file(&mut self, node: NodeId) -> Result<Arc<File>> {
        if let Some(file) = self.descriptors.files.get(node) {
            return Ok(file);
        }
        if let Some((kept_in, _)) = self.drafted_content(node) {
            let file = File::open(kept_in).map_err(|error| self.vanished(node, error))?;
            return Ok(self.descriptors.files.put(node, file));
        }
        let (folder, name) = self.real_parent_of(node)?;
        let file = real::open_file(&folder, &name).map_err(|error| self.vanished(node, error))?;
        if real::stamp_of(&file)? != self.origin(node)?.stamp {
            return Err(self.conflict(node));
        }
        Ok(self.descriptors.files.put(node, file))
    }

    /// The permissions of a node's real file or folder, with its attributes. None if it has none yet.
    pub(in crate::scratch) fn real_permissions(&mut self, node: NodeId) -> Result<Option<Permissions>> {
        match self.drafted(node).and_then(Drafted::written) {
            Some(written) => return Ok(written.entry.permissions().cloned()),
            None if !self.is_real(node) => return Ok(None),
            None => {}
        }
        let attributes = match self.kind(node) {
            Kind::Folder => real::attributes(&self.real_folder(node)?.open(".")?.into_std()),
            _ => real::attributes(&*self.real_file(node)?),
        };
        Ok(Some(Permissions { attributes: Some(attributes?), ..self.origin(node)?.permissions.clone() }))
    }

    /// The mode that a node had before the call, unless that is whatever the system gives anything new.
    pub(in crate::scratch) fn first_mode(&self, node: NodeId) -> Option<u32> {
        match self.drafted(node).and_then(Drafted::written) {
            Some(written) => written.entry.permissions().map(|permissions| permissions.mode),
            None => self[node].origin.as_ref().filter(|_| self.is_real(node)).map(|real| real.permissions.mode),
        }
    }

    /// Whether the kernel would let this process change a node's mode.
    pub(in crate::scratch) fn is_own(&self, node: NodeId) -> bool {
        let (user, real) = (geteuid(), self[node].origin.as_ref().filter(|_| self.is_real(node)));
        user.is_root() || real.is_none_or(|real| real.permissions.user == user.as_raw())
    }

    /// The permissions of something that the call has made with a mode. A folder with setgid passes on its group.
    pub(in crate::scratch) fn new_permissions(&self, node: NodeId, mode: u32) -> Permissions {
        let folder = self.ancestors(node).skip(1).find_map(|folder| self[folder].origin.as_ref());
        let shared = folder.map(|real| &real.permissions).filter(|permissions| permissions.mode & 0o2000 != 0);
        let group = shared.map_or(getegid().as_raw(), |permissions| permissions.group);
        Permissions { mode, user: geteuid().as_raw(), group, attributes: None }
    }

    /// Whether a node's real file, if it has one, may be written. One that nobody may write is kept from root too.
    pub(in crate::scratch) fn may_write(&mut self, node: NodeId) -> Result<bool> {
        if let Some(mode) = self[node].mode.filter(|_| self.is_real(node)) {
            return Ok(mode & 0o222 != 0);
        }
        if !self.is_real(node) {
            return Ok(true);
        }
        let (folder, name) = self.real_parent_of(node)?;
        Ok(self.origin(node)?.permissions.mode & 0o222 != 0 && real::may_write(&folder, &name))
    }

    /// Whether the mount that holds a node can rename its folders. Overlayfs refuses those of its image.
    pub(in crate::scratch) fn renames_folders(&self, node: NodeId) -> bool {
        self.descriptors.roots.get(self[node].root.0).is_none_or(|root| !real::is_overlay(root))
    }

    /// The real folder that holds a node's real file, and its name there.
    fn real_parent_of(&mut self, node: NodeId) -> Result<(Arc<Dir>, Arc<str>)> {
        let spot = self.origin(node)?.spot.clone().ok_or(Errno::IsDirectory)?;
        let moved_from = self.drafted(node).and_then(|drafted| drafted.moved_from.clone());
        self.real_parent(&spot, moved_from.as_deref())
    }

    fn real_parent(&mut self, spot: &Spot, moved_from: Option<&Path>) -> Result<(Arc<Dir>, Arc<str>)> {
        let Some(path) = moved_from else { return Ok((self.real_folder(spot.folder)?, spot.name.clone())) };
        let (folder, name) = real::open_parent(path).map_err(|error| self.vanished(spot.folder, error))?;
        Ok((folder.into(), name.into()))
    }

    /// Opens a node's real folder from the nearest one that is open, a name at a time.
    pub(super) fn real_folder(&mut self, node: NodeId) -> Result<Arc<Dir>> {
        let (mut closed, mut next) = (Vec::new(), node);
        let mut folder = loop {
            let Some(spot) = self.origin(next)?.spot.clone() else { break self.descriptors.roots[next.0].clone() };
            if let Some(folder) = self.descriptors.folders.get(next) {
                break folder;
            }
            if self.drafted(next).is_some_and(|drafted| drafted.moved_from.is_some()) {
                let (folder, name) = self.real_parent_of(next)?;
                closed.push((next, name));
                break folder;
            }
            closed.push((next, spot.name));
            next = spot.folder;
        };
        for (node, name) in closed.into_iter().rev() {
            let inner = real::open_folder(&folder, &name).map_err(|error| self.vanished(node, error))?;
            if inner.dir_metadata()?.ino() != self.origin(node)?.stamp.inode {
                return Err(self.conflict(node));
            }
            folder = self.descriptors.folders.put(node, inner);
        }
        Ok(folder)
    }

    pub(super) fn origin(&self, node: NodeId) -> Result<&Origin> {
        Ok(self[node].origin.as_ref().ok_or(Errno::BadDescriptor)?)
    }

    /// Explains a failure to open what a lookup found.
    fn vanished(&self, node: NodeId, error: io::Error) -> Fault {
        use rustix::io::Errno as Os;
        match Os::from_io_error(&error) {
            Some(Os::NOENT | Os::NOTDIR | Os::LOOP | Os::NXIO) => self.conflict(node),
            _ => error.into(),
        }
    }

    fn conflict(&self, node: NodeId) -> Fault {
        let message = format!(
            "{} was changed by another process while the call used it: call again",
            self.origin_guest_path(node)
        );
        Fault::Fatal(Failure::new(Code::Conflict, message))
    }
}

fn origin(spot: Option<Spot>, metadata: &Metadata, ruling: Ruling) -> Origin {
    Origin {
        spot,
        stamp: real::stamp(metadata),
        device: metadata.dev(),
        permissions: real::permissions(metadata),
        ruling,
        drafted: None,
    }
}

fn kind(file_type: FileType) -> Kind {
    match file_type {
        _ if file_type.is_file() => Kind::File,
        _ if file_type.is_dir() => Kind::Folder,
        _ if file_type.is_symlink() => Kind::Link,
        _ => Kind::Special,
    }
}
