//! A run's changes as a person is shown them, with all that a decision on them would meet. Nothing here writes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::obstacle::Obstacle;
use super::{approve, undo};
use crate::contract::change::{ChangeSet, Place};
use crate::contract::limits::MAX_DIFF_BYTES;
use crate::contract::{Digest, Error, Fate, Label, Result};
use crate::ledger::{Batch, CallId, Changer, RunChanges};
use crate::operator::Operator;
use crate::review::patch::{self, Names};
use crate::runtime::core::Core;
use crate::scratch::layer::{Blobs, Net, Stacking};

/// `D` is the form of a diff.
pub(crate) struct RunView<D> {
    pub(crate) landed: Option<Stack<D>>,
    /// The draft, and the staged calls.
    pub(crate) waiting: Option<Stack<D>>,
    /// The landed calls whose changes are no longer kept. The diff lacks those.
    pub(crate) pruned: Vec<CallId>,
    pub(crate) held: Vec<CallId>,
    /// The latest undo, if it can be taken back.
    pub(crate) undo: Option<CallId>,
}

/// The net change of some calls.
pub(crate) struct Stack<D> {
    pub(crate) calls: usize,
    /// What a decision on it must name.
    pub(crate) digest: Digest,
    pub(crate) files: Vec<ChangedFile>,
    /// The real folder of each mount.
    pub(crate) folders: BTreeMap<Label, PathBuf>,
    /// None if the calls' changes cannot be read.
    pub(crate) diff: Option<D>,
    /// The files at which an approval or an undo would meet other changes.
    pub(crate) obstacles: Vec<Obstacle>,
    /// Why it can be neither approved nor undone, whatever the files hold.
    pub(crate) stopped: Option<Error>,
}

#[derive(Serialize)]
pub(crate) struct ChangedFile {
    pub(crate) path: String,
    /// Where it is on this host, or was.
    pub(crate) real_path: Option<PathBuf>,
    pub(crate) change: patch::Kind,
    /// Its path before, if it is renamed.
    pub(crate) from: Option<String>,
    pub(crate) calls: Vec<String>,
    /// Whether it steers an agent or runs by itself, so that no mode lands it unasked.
    pub(crate) sensitive: bool,
}

/// All the changes that wait in one run, as a person is to read them before they approve.
#[derive(Clone, Debug)]
pub struct RunReview {
    pub(crate) run: String,
    pub(crate) digest: Digest,
    files: Vec<String>,
    diff: String,
}

impl RunReview {
    /// Each changed path, as the diff names it.
    pub fn files(&self) -> &[String] {
        &self.files
    }

    /// The net change, as `git diff` writes it, cut at 16 MiB. A binary or very large file is only named.
    pub fn diff(&self) -> &str {
        &self.diff
    }
}

impl Operator {
    /// Fails if what waits could not land whatever the files hold, as when a pack has been revoked.
    pub(crate) fn review_run(&self, run: &str) -> Result<Option<RunReview>> {
        let changes = self.core.ledger.run_changes(run)?;
        let show = |_, set: &ChangeSet, blobs: &Blobs| patch::patch(set, &|blob| blobs.read(blob), MAX_DIFF_BYTES);
        let review = |Stack { digest, files, diff, stopped, .. }: Stack<String>| {
            let files = files.into_iter().map(|file| file.path).collect();
            stopped.map_or(Ok(RunReview { run: run.to_owned(), digest, files, diff: diff.unwrap_or_default() }), Err)
        };
        stack(&self.core, &changes, Stacking::Waiting, &changes.waiting(), show).map(review).transpose()
    }
}

/// `show` makes the diff of the changes that have landed, or of those that wait.
pub(crate) fn view<D>(
    core: &Core,
    run: &str,
    show: impl Fn(Stacking, &ChangeSet, &Blobs) -> Result<D>,
) -> Result<RunView<D>> {
    let changes = core.ledger.run_changes(run)?;
    let (landed, pruned): (Vec<_>, Vec<_>) = changes.landed().into_iter().partition(|record| record.is_kept());
    let is_undo = |record: &&Changer| matches!(record.batch, Some(Batch::Undo { .. })) && record.fate == Fate::Landed;
    Ok(RunView {
        landed: stack(core, &changes, Stacking::Landed, &landed, &show),
        waiting: stack(core, &changes, Stacking::Waiting, &changes.waiting(), &show),
        pruned: pruned.iter().flat_map(|record| record.calls()).cloned().collect(),
        held: changes.records.iter().filter(|record| record.fate == Fate::Held).map(|it| it.id.clone()).collect(),
        undo: changes.records.iter().rfind(is_undo).filter(|undo| undo.is_kept()).map(|undo| undo.id.clone()),
    })
}

fn stack<D>(
    core: &Core,
    changes: &RunChanges,
    stacking: Stacking,
    records: &[&Changer],
    show: impl Fn(Stacking, &ChangeSet, &Blobs) -> Result<D>,
) -> Option<Stack<D>> {
    let mut stack = Stack {
        calls: records.iter().map(|record| record.calls().len()).sum(),
        digest: Changer::digests(records).last()?,
        files: Vec::new(),
        folders: BTreeMap::new(),
        diff: None,
        obstacles: Vec::new(),
        stopped: None,
    };
    let mut fill = || {
        let net = core.ledger.stack(stacking, records)?.net()?;
        let (Net { set, blobs, .. }, names) = (&net, Names::of(&net.set));
        stack.diff = Some(show(stacking, set, blobs)?);
        stack.files = patch::files(set, names).into_iter().map(|file| changed_file(set, names, file)).collect();
        stack.folders = set.roots.clone();
        stack.obstacles = match stacking {
            Stacking::Landed => undo::fit(core, records, net)?.1,
            Stacking::Waiting => {
                approve::check_may_land(core, changes, records, set)?;
                approve::fit(core, records, net, names)?.obstacles
            }
        };
        Ok(())
    };
    let stopped = fill().err();
    Some(Stack { stopped, ..stack })
}

fn changed_file(set: &ChangeSet, names: Names, patch::File { path, kind, place, from }: patch::File) -> ChangedFile {
    // A file that has only moved with a folder has that folder's calls.
    let own =
        |place: &Place| place.way().rev().map(|path| set.authors_of(&place.at(path))).find(|calls| !calls.is_empty());
    let mut calls = from.iter().flat_map(|from| set.authors_of(from)).cloned().collect::<Vec<_>>();
    calls.retain(|call| own(&place).is_none_or(|own| !own.contains(call)));
    calls.extend(own(&place).into_iter().flatten().cloned());
    let sensitive = from.iter().chain([&place]).any(|place| set.sensitive.binary_search(place).is_ok());
    ChangedFile {
        path,
        real_path: set.real_path(&place),
        change: kind,
        from: from.map(|from| names.name(&from)),
        calls,
        sensitive,
    }
}
