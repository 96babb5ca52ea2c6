//! Writing each new file, link and folder under a hidden name.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;

use cap_std::fs::{OpenOptions, OpenOptionsExt};

use super::folders::{Folders, MAX_SINGLE_SYNCS};
use super::plan::{Action, Plan, Seen, Step};
use super::{overwrite, permissions, step};
use crate::contract::change::{Entry, Permissions, Place};
use crate::contract::{Code, Error, IoContext, Result};
use crate::ledger::Bundle;
use crate::os::names::on_disk;
use crate::os::real;

pub(super) struct Staged {
    /// The new files that are yet to be synced, each with the path that it is for.
    pub(super) unsynced: Vec<(File, String)>,
    /// A note on each file that cannot have the owner that it had.
    pub(super) notes: Vec<String>,
}

/// Writes every new entry under its hidden name, before any visible file changes.
pub(super) fn stage(plan: &mut Plan, bundle: &Bundle, folders: &mut Folders) -> Result<Staged> {
    let is_new = |index: &usize| matches!(plan.steps[*index].action, Action::Put { .. } | Action::MakeFolder { .. });
    let new: Vec<(usize, Place)> =
        (0..plan.steps.len()).filter(is_new).map(|index| (index, plan.staged(index))).collect();
    let mut stager =
        Stager { bundle, folders, syncs_each: new.len() <= MAX_SINGLE_SYNCS, unsynced: Vec::new(), notes: Vec::new() };
    for (index, staged) in &new {
        let (made, copy) = (plan.made(*index), plan.copy(*index));
        let step = &mut plan.steps[*index];
        stager.make(step, &made, &copy)?;
        if made != *staged {
            stager.folders.rename(&made, staged).cannot("write", step.place.to_string())?;
        }
    }
    if !stager.syncs_each {
        stager.folders.sync(new.iter().map(|(_, staged)| staged), true)?;
    }
    Ok(Staged { unsynced: stager.unsynced, notes: stager.notes })
}

struct Stager<'a, 'f> {
    bundle: &'a Bundle,
    folders: &'a mut Folders<'f>,
    syncs_each: bool,
    unsynced: Vec<(File, String)>,
    notes: Vec<String>,
}

impl Stager<'_, '_> {
    /// Makes what a step puts in place, and notes its inode. The step may become an [`Action::Overwrite`].
    fn make(&mut self, Step { place, action, .. }: &mut Step, hidden: &Place, copy: &Place) -> Result<()> {
        let shown = place.to_string();
        match action {
            Action::MakeFolder { permissions, inode } => {
                *inode = self.folders.make_folder(hidden, permissions.as_ref()).cannot("write", shown)?;
            }
            Action::Put { entry: Entry::Link { target }, inode, .. } => {
                *inode = self.write_link(hidden, target).cannot("write", shown)?;
            }
            Action::Put { entry: Entry::File { content, permissions }, replaces, inode } => {
                // Private until it has its own mode, which may be narrower than the umask gives.
                let mode = if permissions.is_some() { 0o600 } else { 0o666 };
                let mut file = self.create(hidden, mode).cannot("write", &shown)?;
                self.bundle
                    .copy(content, |chunk| step().and_then(|()| file.write_all(chunk)).cannot("write", &shown))?;
                *inode = file.metadata().cannot("write", &shown)?.ino();
                if let Some((seen, wanted)) = replaces.as_ref().zip(permissions.as_ref())
                    && let Some(old) = self.open_if_irreplaceable(place, seen, &file, wanted)?
                {
                    let copy = self.keep_copy(old, copy).cannot("write", &shown)?;
                    self.sync_later(copy, &shown);
                    *action = Action::Overwrite { seen: seen.clone() };
                } else if let Some(wanted) = permissions {
                    let given = permissions::give(&file, wanted).cannot("write", &shown)?;
                    if given.owner() != wanted.owner() {
                        let (user, group) = wanted.owner();
                        self.notes
                            .push(format!("{place} does not have its owner, {user}:{group}, which only root can give"));
                    }
                    *wanted = given;
                }
                self.sync_later(file, &shown);
            }
            _ => {}
        }
        Ok(())
    }

    /// Opens the file at a place if it must be overwritten, since replacing it with `new` would lose something.
    fn open_if_irreplaceable(
        &mut self,
        place: &Place,
        seen: &Seen,
        new: &File,
        wanted: &Permissions,
    ) -> Result<Option<File>> {
        let is_edit = wanted.without_privilege().agrees_with(&seen.permissions.without_privilege());
        // A file that has just gone, or is a link, is left for the check before the rename.
        let Some(old) = self.folders.open_file(place).ok().filter(|_| is_edit) else { return Ok(None) };
        let has_owner = permissions::give_owner(new, wanted).cannot("write", place.to_string())?;
        let [found, staged] = [&old, new].map(|file| file.metadata().cannot("read", place.to_string()));
        let (found, has_writer) = (found?, overwrite::has_writer(&old));
        let obstacle = match (has_owner, found.nlink()) {
            (true, 1) if !has_writer || wanted.mode != seen.permissions.mode => return Ok(None),
            (true, _) if !has_writer => return Ok(None),
            (true, 2..) => {
                "has a second name, so it is not written in place, and a program that holds it open to write would be cut \
                 off from it. Close that program first"
            }
            (false, 2..) => "has a second name, so it is not written in place, and a new file could not have its owner",
            _ if has_writer && staged?.len() < found.len() => {
                "would get shorter while a program holds it open to write, which could cut off what that program writes. \
                 Close that program first"
            }
            _ => return Ok(Some(old)),
        };
        Err(Error::refused(Code::NotWritable, format!("{place} {obstacle}")).shown_to_model())
    }

    fn keep_copy(&mut self, mut old: File, hidden: &Place) -> io::Result<File> {
        let mut copy = self.create(hidden, 0o600)?;
        io::copy(&mut old, &mut copy).map(|_| copy)
    }

    fn create(&mut self, hidden: &Place, mode: u32) -> io::Result<File> {
        step()?;
        let (folder, name) = self.folders.parent(hidden)?;
        Ok(folder.open_with(name, OpenOptions::new().write(true).create_new(true).mode(mode))?.into_std())
    }

    fn write_link(&mut self, hidden: &Place, target: &str) -> io::Result<u64> {
        step()?;
        let (folder, name) = self.folders.parent(hidden)?;
        folder.symlink_contents(on_disk(target), name)?;
        Ok(real::stamp(&folder.symlink_metadata(name)?).inode)
    }

    fn sync_later(&mut self, file: File, shown: &str) {
        self.unsynced.extend(self.syncs_each.then(|| (file, shown.to_owned())));
    }
}
