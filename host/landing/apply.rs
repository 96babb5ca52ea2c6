//! Renaming new and moved files into place, and keeping what they displace.

use std::io::{self, ErrorKind};

use super::folders::{Folders, conflict};
use super::journal::Journal;
use super::plan::{Action, Direction, Phase, Plan, Seen, Step};
use super::{check, overwrite, step};
use crate::contract::change::Place;
use crate::contract::{Code, Error, IoContext, Result};
use crate::os::real;

const JUST_CHANGED: &str = "was changed by another process just now";

/// Runs the plan's steps, once the journal says that they are being applied. Returns the folders that an undo
/// leaves in place, since they hold other files by now.
pub(super) fn apply(plan: &mut Plan, journal: &Journal, folders: &mut Folders) -> Result<Vec<Place>> {
    folders.clear_cache();
    // The syncs took a while. A file that has changed meanwhile must stop the landing before any other is swapped.
    for Step { place, action, .. } in &plan.steps {
        if let Some(seen) = action.seen()
            && !is_at(folders, place, seen, check::is_untouched).cannot("read", place.to_string())?
        {
            return Err(conflict(place, JUST_CHANGED));
        }
    }
    let kept = apply_phase(plan, Phase::Applying, folders)?;
    let arrivals = plan.steps_of(Phase::Arriving);
    if !arrivals.is_empty() {
        arrivals.into_iter().try_for_each(|index| note_moved_inode(plan, index, folders))?;
        journal.write(Phase::Arriving, plan, &[])?;
        apply_phase(plan, Phase::Arriving, folders)?;
    }
    Ok(kept)
}

fn note_moved_inode(plan: &mut Plan, index: usize, folders: &mut Folders) -> Result<()> {
    if let Action::MoveIn { out, .. } = plan.steps[index].action {
        let (from, hidden) = (&plan.steps[out].place, plan.aside(out));
        let inode =
            folders.inode(&hidden).cannot("read", from.to_string())?.ok_or_else(|| conflict(from, JUST_CHANGED))?;
        plan.steps[index].action = Action::MoveIn { out, inode };
    }
    Ok(())
}

fn apply_phase(plan: &Plan, phase: Phase, folders: &mut Folders) -> Result<Vec<Place>> {
    let mut kept = Vec::new();
    for index in plan.steps_of(phase) {
        let Step { place, action, .. } = &plan.steps[index];
        let is_remove_folder = matches!(action, Action::RemoveFolder { .. });
        match apply_step(plan, index, folders) {
            Ok(true) => {}
            Ok(false) => return Err(conflict(place, JUST_CHANGED)),
            Err(error) if is_remove_folder && error.kind() == ErrorKind::DirectoryNotEmpty => match plan.direction {
                Direction::Undo => kept.push(place.clone()),
                Direction::Land => return Err(conflict(place, "holds a file that the call did not see")),
            },
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                return Err(conflict(place, "holds something that was added since the call"));
            }
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                let message = format!("{place} lies on another filesystem, which no rename can reach: copy and delete");
                return Err(Error::refused(Code::CrossDevice, message).shown_to_model());
            }
            Err(error) if real::is_gone(&error) => {
                return Err(conflict(place, "was moved by another process just now"));
            }
            Err(error) => return Err(error).cannot("change", place.to_string()),
        }
    }
    folders.sync_phase(plan, phase).map(|()| kept)
}

/// Runs one step. False if its file was edited after the check; reversing then restores whatever was displaced.
fn apply_step(plan: &Plan, index: usize, folders: &mut Folders) -> io::Result<bool> {
    let Step { place, action, .. } = &plan.steps[index];
    let (staged, aside) = (plan.staged(index), plan.aside(index));
    if let Some(seen) = action.seen() {
        step()?;
        if !is_at(folders, place, seen, check::is_as_seen)? {
            return Ok(false);
        }
    }
    match action {
        // Overlayfs cannot rename every folder, so a stand-in is set aside, which shows recovery that we removed it.
        Action::RemoveFolder { permissions } => {
            folders.make_folder(&aside, Some(permissions))?;
            let removed = folders.remove_folder(place);
            if removed.is_err() {
                folders.remove_folder(&aside)?;
            }
            removed.map(|()| true)
        }
        Action::MakeFolder { permissions, .. } => {
            folders.place_folder(&staged, place, permissions.as_ref()).map(|()| true)
        }
        Action::ChangeFolder { from, .. } if folders.permissions(place)?.is_none_or(|now| !now.agrees_with(from)) => {
            Ok(false)
        }
        Action::ChangeFolder { to, .. } => folders.set_permissions(place, to).map(|()| true),
        Action::Remove { seen } => {
            folders.rename(place, &aside)?;
            check::is_as_seen_or_copied(folders, &aside, seen)
        }
        Action::Put { replaces: None, .. } => folders.rename_to_vacant(&staged, place).map(|()| true),
        Action::Put { replaces: Some(seen), .. } => {
            if folders.exchange(&staged, place)? {
                return check::is_as_seen_or_copied(folders, &staged, seen);
            }
            folders.rename(place, &aside)?;
            folders.rename_to_vacant(&staged, place)?;
            check::is_as_seen_or_copied(folders, &aside, seen)
        }
        Action::Overwrite { seen } => overwrite::apply(plan, index, seen, folders),
        Action::MoveOut => folders.rename(place, &aside).map(|()| true),
        Action::MoveIn { out, .. } => folders.rename_to_vacant(&plan.aside(*out), place).map(|()| true),
    }
}

fn is_at(
    folders: &mut Folders,
    place: &Place,
    seen: &Seen,
    is_same: fn(&cap_std::fs::Metadata, &Seen) -> bool,
) -> io::Result<bool> {
    Ok(folders.look(place)?.is_some_and(|found| is_same(&found, seen)))
}
