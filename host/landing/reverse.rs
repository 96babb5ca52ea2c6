//! Reversing as much of a landing as was done.
//!
//! It works from what it finds on disk, so it needs no record of how far the landing got, and can itself be cut short.
//! It overwrites no file: what it takes out of a place goes to a hidden name, where [`super::clean`] judges it.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};

use super::folders::Folders;
use super::journal::Journal;
use super::plan::{Action, Phase, Plan, Step};
use super::{check, clean, overwrite};
use crate::contract::change::{Permissions, Place};
use crate::contract::{IoContext, Result};
use crate::os::files::TEMPORARY_PREFIX;
use crate::os::real;

/// Reverses the steps done so far. What a person has changed meanwhile stays, and gets a note.
pub(super) fn reverse(plan: &Plan, reached: Phase, journal: &Journal, folders: &mut Folders) -> Result<Vec<String>> {
    folders.clear_cache();
    let mut notes = missing_folders(plan, folders)?;
    if reached == Phase::Arriving {
        notes.extend(reverse_phase(plan, Phase::Arriving, folders)?);
        journal.write(Phase::Applying, plan, &[])?;
    }
    notes.extend(reverse_phase(plan, Phase::Applying, folders)?);
    Ok(notes)
}

fn reverse_phase(plan: &Plan, phase: Phase, folders: &mut Folders) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for index in plan.steps_of(phase).rev() {
        let place = &plan.steps[index].place;
        notes.extend(reverse_step(plan, index, folders).cannot("restore", place.to_string())?);
    }
    folders.sync_phase(plan, phase).map(|()| notes)
}

/// A note on each anchor folder that is gone. A missing mount is an error, since its disk may come back.
fn missing_folders(plan: &Plan, folders: &mut Folders) -> Result<Vec<String>> {
    let anchors: BTreeSet<_> = plan
        .steps
        .iter()
        .map(|step| (&step.place.mount, step.place.path.get(..step.anchor).unwrap_or_default()))
        .collect();
    let mut notes = Vec::new();
    for (mount, path) in anchors {
        folders.open(mount, "").cannot("open the folder behind", format!("/{mount}"))?;
        if folders.open(mount, path).is_err_and(|error| real::is_gone(&error)) {
            notes.push(format!(
                "/{mount}/{path} was moved or removed in the meantime, so nothing in it was restored; any earlier \
                 versions are in it as {TEMPORARY_PREFIX}{}-*",
                plan.call
            ));
        }
    }
    Ok(notes)
}

/// Reverses one step. Returns a note if its place could not be restored.
fn reverse_step(plan: &Plan, index: usize, folders: &mut Folders) -> io::Result<Option<String>> {
    let Step { place, action, .. } = &plan.steps[index];
    let (staged, aside) = (plan.staged(index), plan.aside(index));
    folders.finish_rename(&staged, place)?;
    folders.finish_rename(&aside, place)?;
    match action {
        Action::MakeFolder { inode, .. } if folders.inode(place)? == Some(*inode) => {
            let removed = folders.remove_folder(place);
            let stays = removed.as_ref().is_err_and(|error| error.kind() == ErrorKind::DirectoryNotEmpty);
            tolerate(removed).map(|_| stays.then(|| stays_note(place)))
        }
        Action::RemoveFolder { permissions } if folders.look(&aside)?.is_some() => {
            tolerate(folders.place_folder(&aside, place, Some(permissions)))
        }
        Action::ChangeFolder { from, to } => tolerate(change_back(folders, place, from, to)),
        Action::Remove { .. } | Action::MoveOut if folders.look(&aside)?.is_some() => {
            let restored = folders.rename_to_vacant(&aside, place);
            or_keep(restored, plan, index, &aside, folders)
        }
        Action::Overwrite { seen } if folders.look(&aside)?.is_some() => {
            let restored = overwrite::reverse(plan, index, seen, folders);
            or_keep(restored, plan, index, &aside, folders)
        }
        Action::MoveIn { out, inode } => {
            let hidden = plan.aside(*out);
            folders.finish_rename(&hidden, place)?;
            match (folders.look(&hidden)?, folders.inode(place)?) {
                (Some(_), _) => Ok(None),
                (None, Some(found)) if found == *inode => tolerate(folders.rename(place, &hidden)),
                (None, _) => Ok(Some(format!(
                    "{} had been moved to {place}, which was changed in the meantime and stays so",
                    plan.steps[*out].place
                ))),
            }
        }
        Action::Put { replaces: None, inode, .. } if folders.look(&staged)?.is_none() => {
            if check::is_ours(folders, place, action)? {
                return tolerate(folders.rename(place, &staged));
            }
            Ok((folders.inode(place)? == Some(*inode)).then(|| stays_note(place)))
        }
        Action::Put { replaces: Some(_), inode, .. } => {
            for (displaced, spare) in [(&aside, &staged), (&staged, &aside)] {
                if folders.inode(displaced)?.is_some_and(|found| found != *inode) {
                    let restored = swap_back(folders, place, action, displaced, spare);
                    return or_keep(restored, plan, index, displaced, folders);
                }
            }
            Ok(None)
        }
        _ => Ok(None),
    }
}

/// Gives a replaced file its place again. `spare` is the step's other hidden name.
fn swap_back(folders: &mut Folders, place: &Place, put: &Action, displaced: &Place, spare: &Place) -> io::Result<()> {
    if folders.look(spare)?.is_none() {
        // The new file was put in place, so if it is no longer there unedited, a person changed or removed it.
        if !check::is_ours(folders, place, put)? {
            return Err(ErrorKind::AlreadyExists.into());
        }
        if folders.exchange(displaced, place)? {
            return Ok(());
        }
        folders.rename(place, spare)?;
    }
    folders.rename_to_vacant(displaced, place)
}

/// If a person's change blocked a restore, gives the displaced file a visible name and returns a note.
fn or_keep(
    restored: io::Result<()>,
    plan: &Plan,
    index: usize,
    displaced: &Place,
    folders: &mut Folders,
) -> io::Result<Option<String>> {
    match restored {
        Err(error) if is_a_persons_doing(&error) => {
            let (place, copy) = (&plan.steps[index].place, clean::keep(plan, index, displaced, "before", folders)?);
            Ok(Some(format!(
                "{place} was changed in the meantime and stays so, with any of the call's changes that had reached it; \
                 its earlier version is {copy}"
            )))
        }
        restored => restored.map(|()| None),
    }
}

fn stays_note(place: &Place) -> String {
    format!("{place} is new, and stays since it was changed in the meantime")
}

fn change_back(folders: &mut Folders, place: &Place, from: &Permissions, to: &Permissions) -> io::Result<()> {
    let Some(found) = folders.permissions(place)? else { return Ok(()) };
    // The owner changes before the mode does, and setgid may not have been given.
    let is_our_change = [from, to].iter().any(|known| known.mode & 0o1777 == found.mode & 0o1777);
    if is_our_change { folders.set_permissions(place, from) } else { Ok(()) }
}

fn tolerate(result: io::Result<()>) -> io::Result<Option<String>> {
    match result {
        Err(error) if !is_a_persons_doing(&error) => Err(error),
        _ => Ok(None),
    }
}

fn is_a_persons_doing(error: &io::Error) -> bool {
    real::is_gone(error) || matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty)
}
