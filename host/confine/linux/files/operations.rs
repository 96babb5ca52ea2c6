//! What a process can do to its files, in terms of the scratch layer, which judges all of it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::Files;
use super::inodes::{Handles, Number};
use crate::confine::Stretch;
use crate::confine::plan::shows_file;
use crate::confine::toolchain::Part;
use crate::contract::limits::MAX_OPEN_NAMES;
use crate::contract::{Code, EventKind, Failure};
use crate::os::names::as_text;
use crate::scratch::{Errno, Fault, Handle, Kind, OpenHow, Scratch};

type Result<T> = std::result::Result<T, Fault>;

/// One request's hold on a process's inodes and on the open stretch.
pub(super) struct Operations<'a> {
    pub(super) files: &'a mut Files,
    pub(super) stretch: &'a mut Stretch,
    pub(super) stretch_number: u64,
}

pub(super) struct Attributes {
    pub(super) number: Number,
    pub(super) kind: Kind,
    pub(super) size: u64,
    /// Nanoseconds since 1970.
    pub(super) modified: i64,
    pub(super) mode: u32,
    pub(super) has_name: bool,
}

/// Something to make under a new name.
pub(super) enum New<'a> {
    File { mode: u32 },
    Folder { mode: u32 },
    Symlink(&'a str),
    HardLink(Number),
}

impl Operations<'_> {
    pub(super) fn look_up(&mut self, folder: Number, name: &str) -> Result<Attributes> {
        if let Some(fixed) = self.fixed_child(folder, name) {
            return self.attributes(fixed);
        }
        let above = self.folder_for(folder, name)?;
        let found = self.scratch().find(above, name)?;
        let kind = self.scratch().stat(found).kind;
        let number = self.files.inodes.look_up(folder, name, kind);
        self.handles(number).found = Some(found);
        self.attributes(number)
    }

    pub(super) fn attributes(&mut self, number: Number) -> Result<Attributes> {
        self.files.inodes.note_told(number);
        let inode = &self.files.inodes[number];
        let (kind, has_name, is_fixed) =
            (inode.kind, inode.spot.is_some() || inode.fixed.is_some(), inode.fixed.is_some());
        match self.find(number) {
            Ok(found) => {
                let (stat, mode) = (self.scratch().stat(found), self.scratch().mode(found));
                Ok(Attributes { number, kind, size: stat.size, modified: stat.modified, mode, has_name })
            }
            Err(Fault::Guest(_)) if is_fixed => {
                Ok(Attributes { number, kind, size: 0, modified: 0, mode: 0o555, has_name })
            }
            Err(fault) => Err(fault),
        }
    }

    pub(super) fn link_target(&mut self, link: Number) -> Result<String> {
        if let Some(Part::Link(target)) = self.files.inodes[link].fixed.as_ref().map(|fixed| &fixed.part) {
            return Ok(as_text(target.as_os_str()).into_owned());
        }
        self.find(link).and_then(|link| self.scratch().link_target(link).map(str::to_owned))
    }

    pub(super) fn create(&mut self, folder: Number, name: &str, new: New) -> Result<Attributes> {
        let above = self.folder_to_change(folder, name)?;
        let mode = match new {
            New::File { mode } => {
                let how = OpenHow { read: true, write: true, create: true, exclusive: true, ..OpenHow::default() };
                self.scratch().open(above, name, how).map(|_| Some(mode))
            }
            New::Folder { mode } => self.scratch().create_folder(above, name).map(|()| Some(mode)),
            New::Symlink(target) => self.scratch().create_symlink(above, name, target).map(|()| None),
            New::HardLink(file) => {
                self.find(file).and_then(|file| self.scratch().create_copy(file, above, name)).map(|()| None)
            }
        }?;
        let made = self.scratch().find(above, name)?;
        mode.inspect(|mode| self.scratch().start_with_mode(made, *mode));
        // An earlier file of this name may still be open.
        self.files.inodes.child(folder, name).inspect(|earlier| self.files.inodes.detach(*earlier));
        self.look_up(folder, name)
    }

    pub(super) fn remove(&mut self, folder: Number, name: &str, is_folder: bool) -> Result<()> {
        let (above, known) = (self.folder_to_change(folder, name)?, self.hold_on_to(folder, name));
        if is_folder { self.scratch().remove_folder(above, name) } else { self.scratch().remove_file(above, name) }?;
        known.inspect(|known| self.files.inodes.detach(*known));
        Ok(())
    }

    pub(super) fn rename(&mut self, (from, name): (Number, &str), (to, new_name): (Number, &str)) -> Result<()> {
        let (source, target) = (self.folder_to_change(from, name)?, self.folder_to_change(to, new_name)?);
        let (moved, _) = (self.hold_on_to(from, name), self.hold_on_to(to, new_name));
        self.scratch().rename(source, name, target, new_name)?;
        moved.inspect(|moved| self.files.inodes.attach(*moved, to, new_name.into()));
        Ok(())
    }

    /// The file, open in this stretch. One that the process holds open is judged again in each.
    pub(super) fn open(&mut self, file: Number, write: bool) -> Result<Handle> {
        if let Some(opened) = self.handles(file).opened.filter(|opened| opened.writable || !write) {
            return Ok(opened);
        }
        let opened = self.find(file).and_then(|found| self.scratch().reopen(found, write))?;
        Ok(*self.handles(file).opened.insert(opened))
    }

    /// Writes at an offset, or appends. What is appended is whole at any moment, so it is no part of a save.
    pub(super) fn write(&mut self, file: Number, offset: Option<u64>, bytes: &[u8]) -> Result<()> {
        let file = self.open(file, true)?;
        offset.inspect(|_| self.note_saving(file, ""));
        self.scratch().write(file, offset, bytes)
    }

    pub(super) fn set_size(&mut self, file: Number, size: u64) -> Result<()> {
        let file = self.open(file, true)?;
        self.note_saving(file, "");
        self.scratch().set_size(file, size)
    }

    fn note_saving(&mut self, handle: Handle, name: &str) {
        if !self.stretch.scratch.is_housekeeping(handle, name) {
            self.stretch.changed = Some(Instant::now());
        }
    }

    /// What each file is now that the process holds open to write.
    pub(super) fn held_files(&mut self) -> Vec<Handle> {
        let held = Vec::from_iter(self.files.inodes.open_files().filter(|(_, may_write)| *may_write));
        held.into_iter().filter_map(|(file, _)| self.find(file).ok()).collect()
    }

    /// Reads a folder's names into one of its open listings.
    pub(super) fn list(&mut self, folder: Number, listing: u64) -> Result<()> {
        let inode = &self.files.inodes[folder];
        let views = inode.fixed.iter().flat_map(|fixed| &fixed.views);
        let files: Vec<(String, String)> =
            views.filter_map(|view| Some((view.name.clone(), view.file.clone()?))).collect();
        let fixed = inode.children.iter().map(|(name, child)| (name, &self.files.inodes[*child]));
        let fixed: Vec<_> =
            fixed.filter(|(_, it)| it.fixed.is_some()).map(|(name, it)| (name.clone(), it.kind)).collect();
        let mut names = match self.find(folder) {
            Err(Fault::Guest(_)) if self.files.inodes[folder].fixed.is_some() => BTreeMap::new(),
            found => self.names_in(found?)?,
        };
        for (mount, file) in files {
            let all = self.root(&mount).and_then(|root| self.names_in(root))?;
            names.extend(all.into_iter().filter(|(name, _)| shows_file(&file, name)));
        }
        names.extend(fixed);
        self.files.close_listing(listing);
        if self.files.listed_names + names.len() as u64 > MAX_OPEN_NAMES {
            let message =
                format!("it holds folders open that have over {MAX_OPEN_NAMES} names together. No file changed");
            return Err(Fault::Fatal(Failure::new(Code::TooLarge, message)));
        }
        self.files.listed_names += names.len() as u64;
        self.files.listings.insert(listing, names.into_iter().collect());
        Ok(())
    }

    fn names_in(&mut self, folder: Handle) -> Result<BTreeMap<Arc<str>, Kind>> {
        let scratch = self.scratch();
        scratch.start_listing(folder)?;
        let first = scratch.next_name(folder, None);
        Ok(std::iter::successors(first, |(name, _)| scratch.next_name(folder, Some(name))).collect())
    }

    pub(super) fn scratch(&mut self) -> &mut Scratch {
        &mut self.stretch.scratch
    }

    /// What an inode is in this stretch's scratch layer.
    pub(super) fn find(&mut self, number: Number) -> Result<Handle> {
        if let Some(found) = self.handles(number).found {
            return Ok(found);
        }
        let inode = &self.files.inodes[number];
        let whole = inode.fixed.iter().flat_map(|fixed| &fixed.views).find(|view| view.file.is_none());
        let (kind, found) = match (whole.map(|view| view.name.clone()), inode.spot.clone()) {
            (Some(mount), _) => (inode.kind, self.root(&mount)?),
            (None, Some((folder, name))) => {
                (inode.kind, self.folder_for(folder, &name).and_then(|above| self.scratch().find(above, &name))?)
            }
            (None, None) => return Err(Errno::NoEntry.into()),
        };
        if self.scratch().stat(found).kind != kind {
            return Err(Errno::NoEntry.into());
        }
        Ok(*self.handles(number).found.insert(found))
    }

    /// The folder of the scratch layer that has a name of this inode's. The view of one file comes before any other.
    fn folder_for(&mut self, folder: Number, name: &str) -> Result<Handle> {
        let mut views = self.files.inodes[folder].fixed.iter().flat_map(|fixed| &fixed.views);
        match views.find(|view| view.file.as_ref().is_some_and(|file| shows_file(file, name))) {
            Some(view) => self.root(&view.name),
            None => self.find(folder),
        }
    }

    fn folder_to_change(&mut self, folder: Number, name: &str) -> Result<Handle> {
        let reason = match self.folder_for(folder, name) {
            _ if self.fixed_child(folder, name).is_some() => "it is, or leads to, a grant or a part of the toolchain",
            Err(Fault::Guest(_)) if self.files.inodes[folder].fixed.is_some() => "it lies in no folder that is granted",
            found => return found.inspect(|above| self.note_saving(*above, name)),
        };
        let inodes = &self.files.inodes;
        let way = std::iter::successors(inodes[folder].spot.as_ref(), |(above, _)| inodes[*above].spot.as_ref());
        let path = way.fold(format!("/{name}"), |path, (_, name)| format!("/{name}{path}"));
        self.stretch.scratch.trace().note(EventKind::Denial, &path, reason);
        Err(Errno::ReadOnly.into())
    }

    /// Finds the inode of a name that is about to go, so that a process which has it open can go on using it.
    fn hold_on_to(&mut self, folder: Number, name: &str) -> Option<Number> {
        self.files.inodes.child(folder, name).inspect(|known| drop(self.find(*known)))
    }

    fn fixed_child(&self, folder: Number, name: &str) -> Option<Number> {
        self.files.inodes.child(folder, name).filter(|child| self.files.inodes[*child].fixed.is_some())
    }

    fn root(&self, mount: &str) -> Result<Handle> {
        let mut roots = self.stretch.scratch.preopens().into_iter();
        Ok(roots.find(|(_, path)| path.strip_prefix('/') == Some(mount)).ok_or(Errno::NoEntry)?.0)
    }

    fn handles(&mut self, number: Number) -> &mut Handles {
        let handles = &mut self.files.inodes[number].handles;
        if handles.stretch != self.stretch_number {
            *handles = Handles { stretch: self.stretch_number, ..Handles::default() };
        }
        handles
    }
}

impl Files {
    pub(super) fn close_listing(&mut self, listing: u64) {
        self.listed_names -= self.listings.remove(&listing).map_or(0, |names| names.len() as u64);
    }
}
