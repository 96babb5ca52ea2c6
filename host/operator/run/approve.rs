//! Landing or dropping a run's draft and its staged calls, as one.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use serde::Serialize;

use super::batch::Work;
use super::obstacle::Obstacle;
use crate::contract::change::{ChangeSet, Place};
use crate::contract::{Code, Digest, Error, ErrorKind, Failure, Fate, Result, Time, text};
use crate::landing::{self, Rebased};
use crate::ledger::{Action, Batch, CallId, Changer, FateStep, RunChanges, Settlement};
use crate::operator::Operator;
use crate::policy;
use crate::review::patch::{self, Names};
use crate::runtime::allowance;
use crate::runtime::call::recheck;
use crate::runtime::core::Core;
use crate::scratch::layer::{self, Blobs, Net, Stacking};

#[derive(Serialize)]
pub(crate) struct RunApproved {
    /// The run.
    pub(crate) id: String,
    /// The calls whose changes have landed, or some of them.
    pub(crate) calls: Vec<CallId>,
    pub(crate) files: Vec<String>,
    /// The files that someone had changed meanwhile, and that have both changes now.
    pub(crate) merged: Vec<String>,
    /// Folders that were to go, and hold other files by now.
    pub(crate) kept: Vec<String>,
    /// How many of the run's calls still have changes that wait.
    pub(crate) waiting: usize,
    /// A sentence on each file that is not just as the diff says.
    pub(crate) notes: Vec<String>,
}

/// Changes that wait, fitted to the real files.
pub(super) struct Fitted {
    pub(super) rebased: Rebased,
    pub(super) obstacles: Vec<Obstacle>,
}

impl Operator {
    /// Lands the changes that had the digest `shown`, or those of them at the paths in `only`. Calls that the run has
    /// made since go on waiting.
    pub(crate) fn approve_run(&self, run: &str, shown: Digest, only: &[String]) -> Result<RunApproved> {
        let (ledger, turn) = (&self.core.ledger, self.core.landing_turn()?);
        ledger.check_own_run(run)?;
        let changes = ledger.run_changes(run)?;
        let mut records = as_shown(run, changes.waiting(), shown)?;
        let mut approve = || {
            let net = ledger.stack(Stacking::Waiting, &records)?.net()?;
            let names = Names::of(&net.set);
            let (net, rest) = if only.is_empty() { (net, None) } else { self.choose(&mut records, net, only)? };
            check_may_land(&self.core, &changes, &records, &net.set)?;
            let files = patch::files(&net.set, names).into_iter().map(|file| file.path).collect();
            let (calls, steps) = steps(&changes, &records, &net.set, rest.as_ref());
            let Fitted { rebased: Rebased { net, kept, is_exact }, obstacles } = fit(&self.core, &records, net, names)?;
            if obstacles.iter().any(|obstacle| !obstacle.can_merge) {
                let list = Obstacle::list(obstacles.iter().filter(|obstacle| !obstacle.can_merge));
                return Err(Error::refused(Code::Conflict, format!("these overlap with other changes:{list}\n")));
            }
            let batch = match is_exact && rest.is_none() && records.iter().all(|record| record.batch.is_none()) {
                true => {
                    // Their own pre-images are what an undo will use.
                    let mut staged = records.iter().filter(|record| record.fate == Fate::Pending);
                    staged.try_for_each(|record| ledger.changes_of(record)?.sync())?;
                    Batch::Approval { calls: calls.clone() }
                }
                false => Batch::Merge { calls: calls.clone() },
            };
            let rest = rest.map(|rest| (authors(&records, &rest), rest)).map(|(calls, rest)| (rest, calls));
            let work = Work { run, batch, changes: net.set, rest, blobs: &net.blobs, steps: &steps };
            let action = |record, client| Action::ApproveRun { record, calls: calls.len(), client };
            let (_, notes) = self.land_batch(&turn, work, action)?;
            let merged: BTreeSet<String> = obstacles.into_iter().map(|obstacle| obstacle.path).collect();
            let kept = kept.iter().map(|place| names.name(place)).collect();
            Ok(RunApproved {
                id: run.to_owned(),
                calls,
                files,
                merged: Vec::from_iter(merged),
                kept,
                waiting: 0,
                notes,
            })
        };
        let approved = approve().map_err(|error| not_landed(run, error))?;
        let waiting = ledger.run_changes(run)?.waiting().iter().map(|record| record.calls().len()).sum();
        Ok(RunApproved { waiting, ..approved })
    }

    /// Drops a run's draft, its staged and held calls and its allowances, and gives the calls' ids. With `shown`, only if
    /// the changes that wait still have that digest.
    pub(crate) fn reject_run(&self, run: &str, shown: Option<Digest>) -> Result<Vec<CallId>> {
        let (ledger, _turn) = (&self.core.ledger, self.core.landing_turn()?);
        ledger.check_own_run(run)?;
        let changes = ledger.run_changes(run)?;
        let waiting =
            changes.records.iter().filter(|record| matches!(record.fate, Fate::Drafted | Fate::Pending | Fate::Held));
        let steps: Vec<_> = waiting.clone().map(|record| record.step_to(Fate::Rejected)).collect();
        if steps.is_empty() && !allowance::has_any(&self.core, run)? {
            return Err(nothing_waits(run));
        }
        if shown.is_some_and(|shown| Changer::digests(&changes.waiting()).last() != Some(shown)) {
            return Err(Failure::changed_since_shown(&format!("the run {run}")).into());
        }
        let mut seen = HashSet::new();
        let calls: Vec<_> = waiting.flat_map(Changer::calls).filter(|call| seen.insert(*call)).cloned().collect();
        let action = Action::RejectRun { calls: calls.len(), client: self.runner.run.client() };
        let decision = policy::decision(action, None, run);
        ledger.settle_run(&Settlement { run, steps: &steps, batches: Vec::new(), decision }).map(|()| calls)
    }

    /// Cuts the net change of `records` into the chosen files and the rest of the draft. A staged call lands whole or
    /// stays as it is, so one with no chosen file is taken out of `records`.
    fn choose(&self, records: &mut Vec<&Changer>, mut net: Net, only: &[String]) -> Result<(Net, Option<ChangeSet>)> {
        let paths: Vec<_> = only.iter().map(|given| real_path(&net.set, given)).collect::<Result<_>>()?;
        let cut = |set: &ChangeSet| layer::choose(set, &paths.iter().filter_map(|path| set.place_of(path)).collect());
        let [mut chosen, mut rest] = cut(&net.set)?;
        let (with_chosen, with_rest) = (authors(records, &chosen), authors(records, &rest));
        let is_staged = |record: &Changer| record.fate == Fate::Pending;
        if let Some(split) =
            records.iter().find(|it| is_staged(it) && with_chosen.contains(&it.id) && with_rest.contains(&it.id))
        {
            let message = format!(
                "the staged call {0} lands whole or not at all: choose all of its files, which `toolpen show {0}` lists",
                split.id
            );
            return Err(Error::refused(Code::Conflict, message));
        }
        if records.iter().any(|record| is_staged(record) && !with_chosen.contains(&record.id)) {
            records.retain(|record| !is_staged(record) || with_chosen.contains(&record.id));
            net = self.core.ledger.stack(Stacking::Waiting, records)?.net()?;
            [chosen, rest] = cut(&net.set)?;
        }
        Ok((Net { set: chosen, ..net }, Some(rest).filter(|rest| !rest.is_empty())))
    }
}

/// The first of the `waiting` records, as far as they had been made when a person was shown their digest.
fn as_shown<'a>(run: &str, mut waiting: Vec<&'a Changer>, shown: Digest) -> Result<Vec<&'a Changer>> {
    if waiting.is_empty() {
        return Err(nothing_waits(run));
    }
    let last = Changer::digests(&waiting).position(|digest| digest == shown).ok_or_else(|| {
        let message = format!(
            "what waits in the run {run} does not have the digest {}, so nothing was done: look at it again with \
             `toolpen show --run {}`",
            shown.short(),
            text::shell_word(run)
        );
        Error::refused(Code::Changed, message)
    })?;
    waiting.truncate(last + 1);
    Ok(waiting)
}

/// Fails unless the pins, standings and settings of this moment let these records' net changes land.
pub(super) fn check_may_land(core: &Core, changes: &RunChanges, records: &[&Changer], net: &ChangeSet) -> Result<()> {
    let mut tools = HashMap::new();
    for record in records {
        tools.extend(changes.authors(record)?.into_iter().map(|(id, tool, subject)| (id.to_string(), (tool, subject))));
    }
    recheck::may_land_together(core, core.ledger.workspace(&changes.run)?.as_ref(), &tools, net)?;
    let oldest_kept = Time::now().before(core.toolset()?.settings.retention.age);
    if changes.draft.is_some_and(|draft| draft.at < oldest_kept) {
        return Err(Error::refused(Code::Pruned, "its draft is older than `age` under [retention] in toolpen.toml"));
    }
    Ok(())
}

/// Fits the net changes of `records` to the real files.
pub(super) fn fit(core: &Core, records: &[&Changer], net: Net, names: Names) -> Result<Fitted> {
    let changed: HashSet<_> = net.set.changes.iter().filter_map(|change| net.set.real_path(&change.place)).collect();
    let cargo = landing::unlisted_cargo(&net.set)?;
    let rebased = landing::rebase(net)?;
    let clashes = rebased.net.clashes.iter().chain(&cargo);
    let mut obstacles: Vec<_> = clashes.map(|clash| Obstacle::new(names.name(&clash.at), clash)).collect();
    // A staged call rests on what it read, as it does when it is approved alone. A draft is reviewed as a diff.
    for record in records.iter().filter(|record| record.fate == Fate::Pending) {
        let ChangeSet { roots, reads, .. } = core.ledger.changes_of(record)?.set;
        let mut set = ChangeSet { roots, ..ChangeSet::default() };
        set.reads = reads
            .into_iter()
            .filter(|(place, _)| set.real_path(place).is_none_or(|path| !changed.contains(&path)))
            .collect();
        for clash in landing::rebase(Net { set, blobs: Blobs::default(), clashes: Vec::new() })?.net.clashes {
            obstacles
                .push(Obstacle { calls: vec![record.id.to_string()], ..Obstacle::new(clash.at.to_string(), &clash) });
        }
    }
    Ok(Fitted { rebased, obstacles })
}

/// The calls of which something lands, and each record's next fate.
fn steps(
    changes: &RunChanges,
    records: &[&Changer],
    chosen: &ChangeSet,
    rest: Option<&ChangeSet>,
) -> (Vec<CallId>, Vec<FateStep>) {
    let in_chosen: HashSet<_> = authors(records, chosen).into_iter().collect();
    let in_rest: HashSet<_> = rest.iter().flat_map(|rest| authors(records, rest)).collect();
    let undone = changes.records.iter().filter(|record| record.fate == Fate::Undone);
    let partly_undone: HashSet<&CallId> = undone.flat_map(Changer::stands_for).collect();
    let (mut calls, mut steps) = (Vec::new(), Vec::new());
    for record in records {
        steps.extend(record.batch.is_some().then(|| record.step_to(Fate::Approved)));
        let landing = record.calls().iter().filter(|call| in_chosen.contains(*call) || !in_rest.contains(*call));
        for call in landing.filter_map(|call| changes.record(call)) {
            let is_whole = !in_rest.contains(&call.id) && !partly_undone.contains(&call.id);
            steps.push(call.step_to(if is_whole { Fate::Landed } else { Fate::PartlyLanded }));
            calls.push(call.id.clone());
        }
    }
    (calls, steps)
}

/// Those of the records' calls that have a part in these changes.
fn authors(records: &[&Changer], set: &ChangeSet) -> Vec<CallId> {
    let named: HashSet<&str> = set.authors.iter().flat_map(|(_, calls)| calls).map(String::as_str).collect();
    records
        .iter()
        .flat_map(|record| record.calls())
        .filter(|call| named.contains(&*call.to_string()))
        .cloned()
        .collect()
}

/// The real path of a changed file or folder that a person names as the diff does, as a tool does, or by that path.
fn real_path(set: &ChangeSet, given: &str) -> Result<std::path::PathBuf> {
    let (names, forward, path) = (Names::of(set), set.forward(), Path::new(given));
    let plain: std::path::PathBuf = path.components().filter(|part| *part != std::path::Component::CurDir).collect();
    let is_meant = |place: &Place| {
        Path::new(&names.name(place)) == plain
            || Path::new(&place.to_string()) == path
            || set.real_path(place).as_deref() == Some(path)
    };
    let ends = set.places().flat_map(|place| [place.clone(), forward.apply(place)]);
    let mut places = ends.flat_map(|place| place.way().map(|path| place.at(path)).collect::<Vec<_>>());
    places.find(is_meant).and_then(|place| set.real_path(&place)).ok_or_else(|| {
        let message = format!(
            "no change waits at `{}`: give a path as the diff has it. A file that moves with its folder is chosen by \
             that folder",
            text::cut(given, 200)
        );
        Error::usage(Code::BadPath, message)
    })
}

fn nothing_waits(run: &str) -> Error {
    let message = format!(
        "the run {run} has no draft and no staged changes. `toolpen show --run {}` has what it did",
        text::shell_word(run)
    );
    Error::refused(Code::WrongOutcome, message)
}

fn not_landed(run: &str, error: Error) -> Error {
    let files = if landing::leaves_changes(&error) { "" } else { ", and no file changed" };
    let drop_it = format!("it with `toolpen reject --run {}`", text::shell_word(run));
    let next = match error.code {
        Code::Conflict => format!("Choose other files with --only, or drop {drop_it}"),
        _ if error.kind() == ErrorKind::Refused => format!("Drop {drop_it}"),
        _ => String::new(),
    };
    error.reworded(|why| {
        let gap = if next.is_empty() || why.ends_with('\n') { "" } else { ". " };
        format!("the run {run} cannot land{files}: {why}{gap}{next}")
    })
}
