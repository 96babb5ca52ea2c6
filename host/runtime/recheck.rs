//! The checks that are made again just before changes land, or a held call runs.

use std::sync::Arc;

use super::admit;
use super::core::Core;
use super::toolset::{PinnedTool, Toolset};
use crate::contract::change::ChangeSet;
use crate::contract::{Class, EffectsMode, Error, Failure, Fate, Purpose, Result};
use crate::ledger::Record;
use crate::sandbox::{Guard, Writes};

/// Checks a call's changes against the pins, standing and settings of this moment, and gives the mode that now holds.
/// The caller has the landing turn.
pub(super) fn may_land(core: &Core, record: &Record, set: &ChangeSet) -> Result<EffectsMode> {
    // For the fleet's latest denials, and so that nothing lands while it is known to be down.
    core.ledger.share()?;
    let toolset = core.reload_if(Toolset::is_stale)?;
    let tool = still_pinned(core, &toolset, record)?;
    let granted = tool.granted.as_ref().map_err(Failure::clone)?;
    for change in &set.changes {
        let place = &change.place;
        let mount = granted.mounts.iter().find(|mount| mount.name == place.mount && mount.writes == Writes::Allowed);
        let Some(mount) = mount.filter(|mount| set.roots.get(&place.mount) == Some(&mount.root)) else {
            let message = format!("the mount `{}` has been bound to another folder since the call", place.mount);
            return Err(Error::refused("mount_changed", message));
        };
        let mut ends = place.path.match_indices('/').map(|(end, _)| end).chain([place.path.len()]);
        if ends.any(|end| granted.protection.judge(&place.path[..end], &mount.sealed) != Guard::Open) {
            return Err(Error::refused("protected", format!("{place} has been protected since the call")));
        }
    }
    Ok(tool.effects)
}

/// The tool of a recorded call, if that very version may still make changes, or run a held call.
pub(super) fn still_pinned<'a>(core: &Core, toolset: &'a Toolset, record: &Record) -> Result<&'a Arc<PinnedTool>> {
    let name = &record.tool;
    let admission = record.subject.as_ref().map(|subject| core.ledger.admission(subject)).transpose()?;
    if admission.as_ref().is_some_and(|admission| admission.is_revoked) {
        return Err(admit::revoked(name).into());
    }
    toolset.settings.check_read()?;
    let tool = toolset.tool(name).filter(|tool| Some(&tool.subject) == record.subject.as_ref());
    let (tool, admission) = tool.zip(admission).ok_or_else(|| admit::pin_changed(name))?;
    admit::standing(tool, &admission, Purpose::Approval)?;
    // The monitor may hold any call, and that then runs in whatever mode is set.
    let only_runs = record.fate == Some(Fate::Held) && (!record.marks.is_empty() || tool.is_assumed_read_only());
    if !only_runs && (tool.declared.class != Class::Mutating || tool.effects == EffectsMode::DryRun) {
        return Err(Error::refused("dry_run", format!("the settings now let `{name}` make dry runs only")));
    }
    Ok(tool)
}
