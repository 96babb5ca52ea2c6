//! The checks that are made again just before changes land, or a held call runs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::admit;
use super::core::Core;
use super::toolset::{PinnedTool, Toolset};
use crate::contract::change::{ChangeSet, Move, Moved, Place};
use crate::contract::{Class, Code, EffectsMode, Error, Failure, Fate, Label, Purpose, Result};
use crate::ledger::Record;
use crate::sandbox::Granted;
use crate::scratch::{Cargo, Guard, Judge, Writes};

/// The terms on which changes may land now.
pub(super) struct Terms {
    pub(super) effects: EffectsMode,
    /// A path that is changed only on a person's approval, whatever the mode.
    pub(super) sensitive: Option<Place>,
}

/// Checks a call's changes against the pins, standing and settings of this moment. The caller has the landing turn.
pub(super) fn may_land(core: &Core, record: &Record, set: &ChangeSet) -> Result<Terms> {
    // For the fleet's latest denials, and so that nothing lands while it is known to be down.
    core.ledger.share()?;
    let toolset = core.reload_if(Toolset::is_stale)?;
    let tool = still_pinned(core, &toolset, record)?;
    let granted = tool.granted.as_ref().map_err(Failure::clone)?;
    let judges = judges(granted, set);
    let judge_of = |place: &Place| judges.get(&place.mount).ok_or_else(|| rebound(&place.mount));
    let mut sensitive = set.sensitive.first().cloned();
    for place in set.places() {
        let ruling = judge_of(place)?.rule_from_root(&place.path);
        match ruling.guard {
            Guard::Open => {}
            Guard::Ask => drop(sensitive.get_or_insert_with(|| place.clone())),
            Guard::ReadOnly | Guard::Hidden => {
                let why = granted.protection.explain(ruling.rule);
                return Err(Error::refused(
                    Code::Protected,
                    format!("{place} has been protected since the call, {why}"),
                ));
            }
        }
    }
    // A folder's move takes along whatever has come into it since the call.
    let removed = set.changes.iter().filter(|change| change.before.is_some() && change.after.is_none());
    let left: HashSet<&Place> =
        removed.map(|change| &change.place).chain(set.moves.iter().map(|moved| &moved.from)).collect();
    for Move { from, to, .. } in set.moves.iter().filter(|moved| matches!(moved.what, Moved::Folder { .. })) {
        let stays = |path: &str| left.contains(&from.at(path));
        match judge_of(from)?.cargo(&from.path, &to.path, stays) {
            Ok(Cargo::Ordinary) => {}
            Ok(Cargo::Protected(path)) => drop(sensitive.get_or_insert(from.at(path))),
            Ok(Cargo::Refused(path, why)) => {
                return Err(Error::refused(
                    Code::Protected,
                    format!("{from} now holds {}, which {why}", from.at(path)),
                ));
            }
            Err(error) => {
                return Err(Error::refused(Code::Conflict, format!("{from} cannot be listed now ({error})")));
            }
        }
    }
    Ok(Terms { effects: tool.effects, sensitive })
}

/// A judge for each mount that the tool may still write, and that is still the folder which the call changed.
fn judges<'a>(granted: &'a Granted, set: &ChangeSet) -> HashMap<&'a Label, Judge> {
    let writable = granted.mounts.iter().filter(|mount| mount.writes == Writes::Allowed);
    let unmoved = writable.filter(|mount| set.roots.get(&mount.name) == Some(&mount.root));
    unmoved.map(|mount| (&mount.name, Judge::new(&granted.protection, mount))).collect()
}

fn rebound(mount: &Label) -> Error {
    Error::refused(Code::MountChanged, format!("the mount `{mount}` has been bound to another folder since the call"))
}

/// Tells the model why a change to a sensitive path waits, though the mode would land it.
pub(super) fn why_sensitive(tool: &PinnedTool, place: &Place) -> String {
    let rule = tool.granted.as_ref().ok().and_then(|granted| {
        let mount = granted.mounts.iter().find(|mount| mount.name == place.mount)?;
        let ruling = Judge::new(&granted.protection, mount).rule_from_root(&place.path);
        (ruling.guard != Guard::Open).then(|| granted.protection.explain(ruling.rule))
    });
    let rule = rule.unwrap_or_else(|| {
        "since it may hold a key, or is a symlink to a protected path or the target of one".to_owned()
    });
    format!("Changing or moving {place} needs its own approval {rule}")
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
        return Err(Error::refused(Code::DryRun, format!("the settings now let `{name}` make dry runs only")));
    }
    Ok(tool)
}
