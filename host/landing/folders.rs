//! The real folders of a landing, opened a name at a time and never through a symlink.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, DirBuilder, DirBuilderExt, Metadata, OpenOptions};
use rustix::fs::{AtFlags, RenameFlags, linkat, renameat_with};
use rustix::io::Errno;

use super::plan::{Phase, Plan};
use super::{permissions, step};
use crate::contract::change::{Attributes, Permissions, Place};
use crate::contract::{Code, Error, IoContext, Label, Result};
use crate::os::names::on_disk;
use crate::os::real::{self, is_gone};
use crate::os::sync;

/// Up to this many files or folders are synced one by one. For more, syncing their filesystem is quicker.
pub(super) const MAX_SINGLE_SYNCS: usize = 16;

pub(super) struct Folders<'a> {
    roots: &'a BTreeMap<Label, PathBuf>,
    /// A cache of the last few folders opened, by mount and path.
    open: Vec<(Label, String, Rc<Dir>)>,
}

impl<'a> Folders<'a> {
    pub(super) fn new(roots: &'a BTreeMap<Label, PathBuf>) -> Self {
        Self { roots, open: Vec::new() }
    }

    /// The folder that holds a place, and the place's name there.
    pub(super) fn parent<'p>(&mut self, place: &'p Place) -> io::Result<(Rc<Dir>, &'p str)> {
        let (path, name) = place.split();
        Ok((self.open(&place.mount, path)?, name))
    }

    pub(super) fn open(&mut self, mount: &Label, path: &str) -> io::Result<Rc<Dir>> {
        if let Some((.., folder)) = self.open.iter().find(|(known, at, _)| known == mount && at == path) {
            return Ok(folder.clone());
        }
        let root = real::open_root(self.roots.get(mount).ok_or(io::ErrorKind::NotFound)?)?;
        let folder = Rc::new(real::descend(root, path.split('/').filter(|name| !name.is_empty()))?);
        self.open.truncate(3);
        self.open.insert(0, (mount.clone(), path.to_owned(), folder.clone()));
        Ok(folder)
    }

    /// Empties the cache, since an open folder may have been removed or replaced by a symlink.
    pub(super) fn clear_cache(&mut self) {
        self.open.clear();
    }

    /// The metadata at a place. None if nothing is there, or if its path leads through anything but folders.
    pub(super) fn look(&mut self, place: &Place) -> io::Result<Option<Metadata>> {
        match self.parent(place) {
            Err(error) if is_gone(&error) => Ok(None),
            opened => opened.and_then(|(folder, name)| real::look(&folder, name)),
        }
    }

    pub(super) fn inode(&mut self, place: &Place) -> io::Result<Option<u64>> {
        Ok(self.look(place)?.map(|found| real::stamp(&found).inode))
    }

    pub(super) fn permissions(&mut self, place: &Place) -> io::Result<Option<Permissions>> {
        Ok(self.look(place)?.map(|found| real::permissions(&found)))
    }

    /// The attributes of what was `found` at a place. A link has none to keep.
    pub(super) fn attributes(&mut self, place: &Place, found: &Metadata) -> io::Result<Option<Attributes>> {
        (!found.is_symlink()).then(|| real::attributes(&self.open_file(place)?)).transpose()
    }

    /// Opens a file or a folder to read.
    pub(super) fn open_file(&mut self, place: &Place) -> io::Result<File> {
        let (folder, name) = self.parent(place)?;
        real::open_file(&folder, name)
    }

    pub(super) fn open_to_write(&mut self, place: &Place) -> io::Result<File> {
        let (folder, name) = self.parent(place)?;
        Ok(folder
            .open_with(
                on_disk(name),
                OpenOptions::new().read(true).write(true).follow(FollowSymlinks::No).nonblock(true),
            )?
            .into_std())
    }

    pub(super) fn set_permissions(&mut self, place: &Place, wanted: &Permissions) -> io::Result<()> {
        step()?;
        let (parent, name) = self.parent(place)?;
        permissions::give(&real::open_folder(&parent, name)?.open(".")?.into_std(), wanted).map(drop)
    }

    /// Makes a folder for [`Self::place_folder`], and returns its inode. Its owner may write to it, as a move demands.
    pub(super) fn make_folder(&mut self, hidden: &Place, permissions: Option<&Permissions>) -> io::Result<u64> {
        step()?;
        let (parent, name) = self.parent(hidden)?;
        parent.create_dir_with(
            on_disk(name),
            DirBuilder::new().mode(if permissions.is_some() { 0o700 } else { 0o777 }),
        )?;
        if let Some(wanted) = permissions {
            self.set_permissions(hidden, &Permissions { mode: wanted.mode | 0o700, ..wanted.clone() })?;
        }
        Ok(real::stamp(&parent.symlink_metadata(on_disk(name))?).inode)
    }

    pub(super) fn place_folder(
        &mut self,
        hidden: &Place,
        to: &Place,
        permissions: Option<&Permissions>,
    ) -> io::Result<()> {
        self.rename_to_vacant(hidden, to)?;
        permissions
            .filter(|wanted| wanted.mode & 0o700 != 0o700)
            .map_or(Ok(()), |wanted| self.set_permissions(to, wanted))
    }

    pub(super) fn remove_folder(&mut self, place: &Place) -> io::Result<()> {
        step()?;
        let (parent, name) = self.parent(place)?;
        self.clear_cache();
        parent.remove_dir(on_disk(name))
    }

    pub(super) fn remove_file(&mut self, place: &Place) -> io::Result<()> {
        step()?;
        let (parent, name) = self.parent(place)?;
        parent.remove_file(on_disk(name))
    }

    /// Renames, and replaces whatever stands at `to`.
    pub(super) fn rename(&mut self, from: &Place, to: &Place) -> io::Result<()> {
        step()?;
        let [(source, from), (target, to)] = self.ends(from, to)?;
        Ok(rustix::fs::renameat(&*source, &*on_disk(from), &*target, &*on_disk(to))?)
    }

    /// The two ends of a rename. Open folders at or below either are forgotten, since their paths are about to change.
    fn ends<'p>(&mut self, from: &'p Place, to: &'p Place) -> io::Result<[(Rc<Dir>, &'p str); 2]> {
        self.open.retain(|(_, path, _)| [from, to].iter().all(|end| !Path::new(path).starts_with(&end.path)));
        Ok([self.parent(from)?, self.parent(to)?])
    }

    /// Renames, unless something stands at `to`.
    pub(super) fn rename_to_vacant(&mut self, from: &Place, to: &Place) -> io::Result<()> {
        if self.rename_with(from, to, RenameFlags::NOREPLACE)? {
            return Ok(());
        }
        // Fall back to a hard link, which never replaces either. Without hard links, all we can do is look first.
        let ((source, old), (target, new)) = (self.parent(from)?, self.parent(to)?);
        match linkat(&*source, &*on_disk(old), &*target, &*on_disk(new), AtFlags::empty()) {
            Ok(()) => self.remove_file(from),
            Err(_) if self.look(to)?.is_some() => Err(io::ErrorKind::AlreadyExists.into()),
            Err(_) => self.rename(from, to),
        }
    }

    /// Completes a [`Self::rename_to_vacant`] that was cut short with the file under both names.
    pub(super) fn finish_rename(&mut self, from: &Place, to: &Place) -> io::Result<()> {
        match self.inode(from)? {
            Some(inode) if self.inode(to)? == Some(inode) => self.remove_file(from),
            _ => Ok(()),
        }
    }

    /// Swaps two files in one step. False if the filesystem cannot.
    pub(super) fn exchange(&mut self, a: &Place, b: &Place) -> io::Result<bool> {
        self.rename_with(a, b, RenameFlags::EXCHANGE)
    }

    fn rename_with(&mut self, from: &Place, to: &Place, flags: RenameFlags) -> io::Result<bool> {
        step()?;
        #[cfg(test)]
        if super::tests::lacks_rename_flags() {
            return Ok(false);
        }
        let [(source, from), (target, to)] = self.ends(from, to)?;
        match renameat_with(&*source, &*on_disk(from), &*target, &*on_disk(to), flags) {
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => Ok(false),
            renamed => Ok(renamed.map(|()| true)?),
        }
    }

    pub(super) fn sync_parent(&mut self, place: &Place) -> io::Result<()> {
        sync::all(&self.parent(place)?.0.open(".")?.into_std())
    }

    /// Makes a phase's renames durable. A folder that is in mid-move has no path, so only its filesystem can be synced.
    pub(super) fn sync_phase(&mut self, plan: &Plan, phase: Phase) -> Result<()> {
        let steps = &plan.steps[plan.steps_of(phase)];
        let has_moves = !plan.steps_of(Phase::Arriving).is_empty();
        let is_deep = steps.iter().any(|step| !step.action.is_arrival() && step.place.split().0.len() > step.anchor);
        self.sync(steps.iter().map(|step| &step.place), has_moves && is_deep)
    }

    /// Makes the names in the folders that hold these places durable. With `contents`, many files' bytes too.
    pub(super) fn sync<'p>(&mut self, places: impl Iterator<Item = &'p Place>, contents: bool) -> Result<()> {
        let parents: BTreeSet<_> = places.map(|place| (&place.mount, place.split().0)).collect();
        let is_wholesale = contents || parents.len() > MAX_SINGLE_SYNCS;
        let mut synced_devices = BTreeSet::new();
        for (mount, path) in parents {
            let mut sync = || {
                let folder = match self.open(mount, path) {
                    Err(error) if is_gone(&error) => return Ok(()),
                    opened => opened?.open(".")?.into_std(),
                };
                step()?;
                if !is_wholesale {
                    sync::all(&folder)
                } else if synced_devices.insert(std::os::unix::fs::MetadataExt::dev(&folder.metadata()?)) {
                    sync::filesystem(&folder)
                } else {
                    Ok(())
                }
            };
            sync().cannot("sync", format!("/{mount}/{path}"))?;
        }
        Ok(())
    }
}

/// The refusal for a file that is no longer as it was seen.
pub(super) fn conflict(place: &Place, what: &str) -> Error {
    Error::refused(Code::Conflict, format!("{place} {what}")).shown_to_model()
}
