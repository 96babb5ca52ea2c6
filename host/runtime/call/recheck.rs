//! The checks that are made again just before changes land, or a held call runs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::contract::change::{ChangeSet, Move, Moved, Place};
use crate::contract::{Class, Code, EffectsMode, Failure, Fate, Label, Purpose, Result};
use crate::ledger::{Facts, Record, Subject};
use crate::runtime::core::Core;
use crate::runtime::toolset::Toolset;
use crate::runtime::toolset::pinned::PinnedTool;
use crate::sandbox::Granted;
use crate::scratch::{Cargo, Guard, Judge, Writes};

/// The conditions on which changes may land now.
pub(crate) struct Conditions {
    pub(super) effects: EffectsMode,
    /// A path that is changed only on a person's approval, whatever the mode.
    pub(super) sensitive: Option<Place>,
}

/// Checks a call's changes against the pins, standing and settings of this moment. The caller has the landing turn.
pub(crate) fn may_land(core: &Core, tool: &str, subject: &Subject, set: &ChangeSet) -> Result<Conditions> {
    let toolset = core.reload_if(Toolset::is_stale)?;
    // After the reload, which may be slow. These include the fleet's latest denials, so nothing lands while it is down.
    let facts = core.ledger.fresh_facts(subject)?;
    let tool = still_pinned(&toolset, tool, subject, &facts)?;
    check_may_change(tool)?;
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
                return Err(
                    Failure::new(Code::Protected, format!("{place} has been protected since the call, {why}")).into()
                );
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
                return Err(
                    Failure::new(Code::Protected, format!("{from} now holds {}, which {why}", from.at(path))).into()
                );
            }
            Err(error) => {
                return Err(
                    Failure::new(Code::Conflict, format!("{from} cannot be listed now ({})", error.kind())).into()
                );
            }
        }
    }
    Ok(Conditions { effects: tool.effects, sensitive })
}

/// A judge for each mount that the tool may still write, and that is still the folder which the call changed.
fn judges<'a>(granted: &'a Granted, set: &ChangeSet) -> HashMap<&'a Label, Judge> {
    let writable = granted.mounts.iter().filter(|mount| mount.writes == Writes::Allowed);
    let unmoved = writable.filter(|mount| set.roots.get(&mount.name) == Some(&mount.root));
    unmoved.map(|mount| (&mount.name, Judge::new(&granted.protection, mount))).collect()
}

fn rebound(mount: &Label) -> Failure {
    Failure::new(Code::MountChanged, format!("the mount `{mount}` has been bound to another folder since the call"))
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

/// The tool of a recorded call, if that very version may still make its changes or, for a held call, run.
pub(crate) fn may_go_on<'a>(
    toolset: &'a Toolset,
    record: &Record,
    facts: impl FnOnce(&Subject) -> Result<Facts>,
) -> Result<&'a Arc<PinnedTool>> {
    let subject = record.subject.as_ref().ok_or_else(|| Failure::pin_changed(&record.tool))?;
    let tool = still_pinned(toolset, &record.tool, subject, &facts(subject)?)?;
    // The monitor may hold any call, and that then runs in whatever mode is set. So does one that is now taken as
    // read-only.
    let only_runs =
        record.fate == Some(Fate::Held) && (!record.marks.is_empty() || tool.declared.class != tool.manifest().class());
    if only_runs { Ok(tool) } else { check_may_change(tool).map(|()| tool) }
}

fn still_pinned<'a>(toolset: &'a Toolset, name: &str, subject: &Subject, facts: &Facts) -> Result<&'a Arc<PinnedTool>> {
    if facts.is_revoked {
        return Err(Failure::revoked(name).into());
    }
    toolset.settings.check_read()?;
    let tool = toolset.tool(name).filter(|tool| tool.subject == *subject).ok_or_else(|| Failure::pin_changed(name))?;
    Ok(tool.claim().standing(facts, Purpose::Approval).map(|_| tool)?)
}

fn check_may_change(tool: &PinnedTool) -> Result<()> {
    if tool.declared.class == Class::Mutating && tool.effects != EffectsMode::DryRun {
        return Ok(());
    }
    Err(Failure::new(Code::DryRun, format!("the settings now let `{}` make dry runs only", tool.name())).into())
}
