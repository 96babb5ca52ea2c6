//! The checks that are made again just before changes land, or a held call runs.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::admit::OnRecord;
use crate::contract::change::{ChangeSet, Move, Moved, Place};
use crate::contract::{Class, Code, EffectsMode, Failure, Fate, Label, Purpose, Result};
use crate::ledger::{Facts, Record, Subject, Workspace};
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
pub(crate) fn may_land(
    core: &Core,
    workspace: Option<&Workspace>,
    tool: &str,
    subject: &Subject,
    set: &ChangeSet,
) -> Result<Conditions> {
    let (mut conditions, judges) = may_change_places(core, workspace, tool, subject, set)?;
    let left = left_behind(set);
    for Move { from, to, .. } in set.moves.iter().filter(|moved| matches!(moved.what, Moved::Folder { .. })) {
        let judge = judges.get(&from.mount).ok_or_else(|| rebound(&from.mount))?;
        let protected = check_cargo(judge, [from, to], |path| left.contains(&from.at(path)))?;
        conditions.sensitive = conditions.sensitive.or(protected);
    }
    Ok(conditions)
}

/// Checks a call's changes before they join a draft. What a moved folder really holds is judged when the draft lands.
pub(super) fn may_draft(
    core: &Core,
    workspace: Option<&Workspace>,
    tool: &str,
    subject: &Subject,
    set: &ChangeSet,
) -> Result<()> {
    may_change_places(core, workspace, tool, subject, set).map(drop)
}

/// Checks the net changes of many calls, given each call's tool by its id. Every one of those tools must still be able
/// to make changes, and each place must be one that a call which changed it may still write.
pub(crate) fn may_land_together(
    core: &Core,
    workspace: Option<&Workspace>,
    calls: &HashMap<String, (&str, &Subject)>,
    set: &ChangeSet,
) -> Result<()> {
    let (toolset, mut judges) = (core.reload_if(Toolset::is_stale)?, HashMap::new());
    for (name, subject) in calls.values() {
        if let Entry::Vacant(unknown) = judges.entry((*name, subject.identity)) {
            let granted = may_change(core, &toolset, name, subject)?.granted_in(&core.folder, &toolset, workspace)?;
            let writable = granted.mounts.iter().filter(|mount| mount.writes == Writes::Allowed);
            unknown.insert(Vec::from_iter(writable.map(|mount| Judge::new(&granted.protection, mount))));
        }
    }
    // The mounts in which the calls that changed some places may write all of them, with the places' paths there.
    let as_mounted = |places: &[&Place]| {
        let tools = places.iter().flat_map(|place| set.authors_of(place)).filter_map(|call| calls.get(call));
        let tools: HashSet<_> = tools.map(|(name, subject)| (*name, subject.identity)).collect();
        let within = |judge: &Judge| {
            places.iter().map(|place| judge.place_of(&set.real_path(place)?)).collect::<Option<Vec<_>>>()
        };
        let mounts = tools.iter().flat_map(|tool| &judges[tool]);
        Vec::from_iter(mounts.filter_map(|judge| Some((judge, within(judge)?))))
    };
    for place in set.places() {
        let mut rulings = as_mounted(&[place]).into_iter().map(|(judge, at)| check_place(judge, &at[0]));
        let first = rulings.next().ok_or_else(|| rebound(&place.mount))?;
        rulings.fold(first, Result::or)?;
    }
    let left: HashSet<PathBuf> = left_behind(set).into_iter().filter_map(|place| set.real_path(place)).collect();
    for Move { from, to, .. } in set.moves.iter().filter(|moved| matches!(moved.what, Moved::Folder { .. })) {
        let (judge, ends) = as_mounted(&[from, to]).pop().ok_or_else(|| rebound(&from.mount))?;
        let protected = check_cargo(judge, [&ends[0], &ends[1]], |path| left.contains(&judge.root().join(path)))?;
        let is_pointed_out = |place: &Place| place.way().any(|path| [from, to].contains(&&place.at(path)));
        if let Some(unseen) = protected.filter(|_| !set.sensitive.iter().any(is_pointed_out)) {
            let message = format!("{from} now holds {unseen}, which is protected, and which the diff does not show");
            return Err(Failure::new(Code::Conflict, message).into());
        }
    }
    Ok(())
}

/// The conditions that the changed places themselves set, and the judges of the tool's mounts.
fn may_change_places(
    core: &Core,
    workspace: Option<&Workspace>,
    tool: &str,
    subject: &Subject,
    set: &ChangeSet,
) -> Result<(Conditions, HashMap<Label, Judge>)> {
    let toolset = core.reload_if(Toolset::is_stale)?;
    let tool = may_change(core, &toolset, tool, subject)?;
    let judges = judges(&*tool.granted_in(&core.folder, &toolset, workspace)?, set);
    let mut sensitive = set.sensitive.first().cloned();
    for place in set.places() {
        if check_place(judges.get(&place.mount).ok_or_else(|| rebound(&place.mount))?, place)? == Guard::Ask {
            sensitive.get_or_insert_with(|| place.clone());
        }
    }
    Ok((Conditions { effects: tool.effects, sensitive }, judges))
}

fn may_change<'a>(core: &Core, toolset: &'a Toolset, tool: &str, subject: &Subject) -> Result<&'a Arc<PinnedTool>> {
    // After the reload, which may be slow. These include the fleet's latest denials, so nothing lands while it is down.
    let tool = still_pinned(toolset, tool, subject, &core.ledger.fresh_facts(subject)?)?;
    check_may_change(tool).map(|()| tool)
}

fn check_place(judge: &Judge, place: &Place) -> Result<Guard, Failure> {
    let ruling = judge.rule_from_root(&place.path);
    if ruling.guard <= Guard::Ask {
        return Ok(ruling.guard);
    }
    Err(Failure::new(Code::Protected, format!("{place} has been protected since the call, {}", judge.explain(&ruling))))
}

/// The places that do not go along with a moved folder, since they are removed or moved by themselves.
fn left_behind(set: &ChangeSet) -> HashSet<&Place> {
    let removed = set.changes.iter().filter(|change| change.before.is_some() && change.after.is_none());
    removed.map(|change| &change.place).chain(set.moves.iter().map(|moved| &moved.from)).collect()
}

/// A folder's move takes along whatever has come into it since the call. Gives a path in it that needs a person.
fn check_cargo(judge: &Judge, [from, to]: [&Place; 2], stays: impl Fn(&str) -> bool) -> Result<Option<Place>, Failure> {
    match judge.cargo(&from.path, &to.path, stays) {
        Ok(Cargo::Ordinary) => Ok(None),
        Ok(Cargo::Protected(path)) => Ok(Some(from.at(path))),
        Ok(Cargo::Refused(path, why)) => {
            Err(Failure::new(Code::Protected, format!("{from} now holds {}, which {why}", from.at(path))))
        }
        Err(error) => Err(Failure::new(Code::Conflict, format!("{from} cannot be listed now ({})", error.kind()))),
    }
}

/// A judge for each mount that the tool may still write, and that is still the folder which the call changed.
fn judges(granted: &Granted, set: &ChangeSet) -> HashMap<Label, Judge> {
    let writable = granted.mounts.iter().filter(|mount| mount.writes == Writes::Allowed);
    let unmoved = writable.filter(|mount| set.roots.get(&mount.name) == Some(&mount.root));
    unmoved.map(|mount| (mount.name.clone(), Judge::new(&granted.protection, mount))).collect()
}

fn rebound(mount: &Label) -> Failure {
    Failure::new(Code::MountChanged, format!("the mount `{mount}` has been bound to another folder since the call"))
}

/// Tells the model why a change to a sensitive path waits, though the mode would land it.
pub(super) fn why_sensitive(core: &Core, call: &OnRecord, place: &Place) -> String {
    let rule = call.tool.granted_in(&core.folder, call.toolset, call.workspace).ok().and_then(|granted| {
        let mount = granted.mounts.iter().find(|mount| mount.name == place.mount)?;
        let ruling = Judge::new(&granted.protection, mount).rule_from_root(&place.path);
        (ruling.guard != Guard::Open).then(|| granted.protection.explain(ruling.rule))
    });
    let rule = rule.unwrap_or_else(|| {
        "since it may hold a key, or make git obey its folder, or is a symlink that leads out of its folder or to a \
         protected path, or the target of one"
            .to_owned()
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
    // The monitor may hold any call, and that then runs in whatever mode is set. So does one that is read-only.
    let only_runs =
        record.fate == Some(Fate::Held) && (!record.marks.is_empty() || tool.declared.class == Class::ReadOnly);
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
