//! Taking back many calls' changes as one, with other people's later edits merged in if the operator asks.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use super::batch::Work;
use super::obstacle::Obstacle;
use crate::contract::change::{ChangeSet, Place};
use crate::contract::{Code, Digest, Error, Failure, Fate, Result, text};
use crate::landing::{self, Rebased};
use crate::ledger::{Action, Batch, CallId, Changer, FateStep, RunChanges};
use crate::operator::Operator;
use crate::operator::undo::Undone;
use crate::review::patch::Names;
use crate::runtime::core::Core;
use crate::scratch::layer::{Net, Stacking};

/// Which of a run's changes to take back.
#[derive(Clone, Copy)]
pub(crate) enum Span<'a> {
    All,
    /// Those of this call and of every later one.
    Since(&'a CallId),
    /// Those of one call, one approval, or one undo.
    Only(&'a CallId),
}

#[derive(Clone, Copy, Default)]
pub(crate) struct HowToUndo {
    /// Others' edits stay where they do not overlap. Otherwise any such edit stands in the way.
    pub(crate) merges: bool,
    /// It only says what it would do.
    pub(crate) is_dry: bool,
    /// The digest that the landed changes had when a person was shown them.
    pub(crate) shown: Option<Digest>,
}

/// What came of an undo that could be worked out.
pub(crate) enum Attempt {
    Done(Undone),
    /// No file has changed.
    Blocked(Vec<Obstacle>, Error),
}

impl Attempt {
    pub(crate) fn done(self) -> Result<Undone> {
        match self {
            Self::Done(undone) => Ok(undone),
            Self::Blocked(_, error) => Err(error),
        }
    }
}

impl Operator {
    /// Takes back a run's landed changes, whole or not at all. Like the undo of one call, it asks nothing of the packs.
    pub(crate) fn undo_run(&self, run: &str, span: Span, how: HowToUndo) -> Result<Attempt> {
        let (ledger, turn) = (&self.core.ledger, self.core.landing_turn()?);
        ledger.check_own_run(run)?;
        let changes = ledger.run_changes(run)?;
        let what = match span {
            Span::Only(call) => format!("the call {call}"),
            Span::All | Span::Since(_) => format!("the run {run}"),
        };
        let cannot = |error: Error| {
            let files = if landing::leaves_changes(&error) { "" } else { ", and no file changed" };
            error.reworded(|why| format!("{what} cannot be undone{files}: {why}"))
        };
        let records = self.in_span(run, &changes, span).map_err(cannot)?;
        if how.shown.is_some_and(|shown| Changer::digests(&records).last() != Some(shown)) {
            return Err(Failure::changed_since_shown(&what).into());
        }
        let steps = steps(&changes, &records);
        self.check_steps(&changes, &steps).map_err(cannot)?;
        let net = ledger.stack(Stacking::Landed, &records).and_then(|layer| layer.net()).map_err(cannot)?;
        let (Rebased { net, kept, .. }, obstacles) = fit(&self.core, &records, net).map_err(cannot)?;
        if obstacles.iter().any(|obstacle| !(how.merges && obstacle.can_merge)) {
            let error = cannot(Error::refused(Code::Conflict, in_the_way(&obstacles, how.merges)));
            return Ok(Attempt::Blocked(obstacles, error));
        }

        let is_call = |step: &&FateStep| changes.record(&step.call).is_some_and(|record| record.batch.is_none());
        let calls: Vec<CallId> = steps.iter().filter(is_call).map(|step| step.call.clone()).collect();
        let forward = net.set.forward();
        let restored: BTreeSet<String> =
            net.set.changes.iter().map(|change| change.later_place(&forward).to_string()).collect();
        let merged: BTreeSet<String> = obstacles.into_iter().map(|obstacle| obstacle.path).collect();
        let mut sent = ledger.own_unsafe_requests(run)?;
        sent.retain(|(call, _)| match span {
            Span::All => true,
            Span::Since(first) => call.number() >= first.number(),
            Span::Only(_) => calls.contains(call),
        });
        let mut undone = Undone {
            id: if let Span::Only(call) = span { call.to_string() } else { run.to_owned() },
            restored: Vec::from_iter(restored),
            moved_back: net.set.moves.iter().map(|moved| moved.to.to_string()).collect(),
            kept: kept.iter().map(ToString::to_string).collect(),
            not_undone: sent.into_iter().map(|(_, request)| request).collect(),
            notes: if let Span::Only(_) = span { Vec::new() } else { self.left_out(run)? },
            merged: Vec::from_iter(merged),
            calls,
            undo: None,
        };
        if !how.is_dry {
            let batch = Batch::Undo { steps: steps.clone() };
            let work = Work { run, batch, changes: net.set, rest: None, blobs: &net.blobs, steps: &steps };
            let action = |record, client| Action::UndoRun { record, calls: undone.calls.len(), client };
            let (id, notes) = self.land_batch(&turn, work, action).map_err(cannot)?;
            undone.undo = Some(id);
            undone.notes.extend(notes);
        }
        Ok(Attempt::Done(undone))
    }

    /// The records whose changes are to be taken back, in the order in which they landed.
    fn in_span<'a>(&self, run: &str, changes: &'a RunChanges, span: Span) -> Result<Vec<&'a Changer>> {
        let mut records = changes.landed();
        match span {
            Span::All => {}
            Span::Since(first) => {
                if self.run_of(first)? != run {
                    return Err(Error::usage(Code::UnknownCall, format!("the call {first} belongs to another run")));
                }
                let is_in = |call: &CallId| call.number() >= first.number();
                records.retain(|record| record.calls().iter().any(is_in));
                if let Some(merge) = records.iter().find(|record| !record.calls().iter().all(is_in)) {
                    return Err(landed_together(first, merge));
                }
            }
            Span::Only(id) => match changes.record(id).filter(|record| record.fate == Fate::Landed) {
                _ if let Some(merge) = changes.merge_of(id) => return Err(landed_together(id, merge)),
                Some(Changer { batch: Some(Batch::Approval { calls }), .. }) => {
                    records.retain(|it| calls.contains(&it.id))
                }
                record => records = Vec::from_iter(record),
            },
        }
        match records.iter().rfind(|record| !record.is_kept()) {
            _ if records.is_empty() => {
                let message = format!(
                    "it has no landed changes here. `toolpen show --run {}` has what it did",
                    text::shell_word(run)
                );
                Err(Error::refused(Code::WrongOutcome, message))
            }
            Some(pruned) => {
                let first_kept =
                    records.iter().flat_map(|it| it.calls()).find(|call| call.number() > pruned.id.number());
                let next = first_kept.map(|call| format!(". `--since {call}` takes back what came after it"));
                let message = format!(
                    "the pre-images of the call {} are gone, pruned under [retention] in toolpen.toml",
                    pruned.id
                );
                Err(Error::refused(Code::Pruned, message + &next.unwrap_or_default()))
            }
            None => Ok(records),
        }
    }

    /// Taking an undo back lands its calls' changes again, so each must be as the undo left it, and not be revoked.
    fn check_steps(&self, changes: &RunChanges, steps: &[FateStep]) -> Result<()> {
        for FateStep { call, from, to } in steps.iter().filter(|step| step.from != Fate::Landed) {
            let Some(record) = changes.record(call).filter(|record| record.fate == *from) else {
                return Err(Error::refused(Code::AlreadyDecided, format!("the call {call} is no longer `{from}`")));
            };
            let is_brought_back = (*from, *to) == (Fate::Undone, Fate::Landed);
            for (_, tool, subject) in if is_brought_back { changes.authors(record)? } else { Vec::new() } {
                if self.core.ledger.facts(subject)?.is_revoked {
                    let message = format!("it would bring back changes by `{tool}`, which has been revoked");
                    return Err(Error::refused(Code::Revoked, message));
                }
            }
        }
        Ok(())
    }

    /// Says which of a run's changes this host knows nothing of.
    fn left_out(&self, run: &str) -> Result<Vec<String>> {
        let elsewhere = match self.core.ledger.other_host_with(run, Fate::Landed) {
            Ok(host) => {
                host.map(|host| format!("The run has changed files on the host `{host}` too: undo it there as well"))
            }
            Err(_) => {
                Some("The fleet cannot be reached, so the run may have changed files on other hosts too".to_owned())
            }
        };
        let pruned = self.core.ledger.pruned_since_start(run)?;
        let pruned =
            pruned.map(|time| format!("Records from before {time} were pruned, so any older change of the run stays"));
        Ok(elsewhere.into_iter().chain(pruned).collect())
    }
}

/// Fits the inverse of the net changes of `records` to the real files, and names the other calls that are in its way.
pub(super) fn fit(core: &Core, records: &[&Changer], net: Net) -> Result<(Rebased, Vec<Obstacle>)> {
    let (names, inverse, between_calls) = (Names::of(&net.set), net.set.inverse(), net.clashes.len());
    let mut as_wanted: HashSet<Place> = inverse.changes.iter().map(|change| change.place.clone()).collect();
    let rebased = landing::rebase(Net { set: inverse, ..net })?;
    let Net { set, clashes, .. } = &rebased.net;
    let later = if clashes.is_empty() && set.moves.is_empty() { Vec::new() } else { later_changes(core, records)? };
    let by = |is_it: &dyn Fn(&PathBuf) -> bool| {
        Vec::from_iter(later.iter().filter(|(_, paths)| paths.iter().any(is_it)).map(|(call, _)| call.to_string()))
    };
    set.changes.iter().for_each(|change| _ = as_wanted.remove(&change.place));
    let mut obstacles = Vec::new();
    for (index, clash) in clashes.iter().enumerate() {
        let (real, obstacle) =
            (set.real_path(&clash.at).unwrap_or_default(), Obstacle::new(names.name(&clash.at), clash));
        obstacles.push(match index < between_calls {
            // Where the undo has nothing left to do, it can lose nobody's edit.
            true => Obstacle {
                can_merge: clash.is_merged || as_wanted.contains(&clash.at),
                is_between_calls: true,
                ..obstacle
            },
            false => Obstacle { later_calls: by(&|path| real.starts_with(path)), ..obstacle },
        });
    }
    // A move is taken back with whatever it holds by now. Another call's change in it could then not be undone.
    for from in set.moves.iter().map(|moved| &moved.from).filter(|from| clashes.iter().all(|clash| clash.at != **from))
    {
        let real = set.real_path(from).unwrap_or_default();
        let (path, calls, later_calls) =
            (names.name(from), set.authors_of(from).to_vec(), by(&|path| path.starts_with(&real)));
        if !later_calls.is_empty() {
            obstacles.push(Obstacle {
                path,
                problem: "has changed since it was moved",
                calls,
                later_calls,
                can_merge: true,
                is_between_calls: false,
            });
        }
    }
    Ok((rebased, obstacles))
}

/// The other calls that have landed since the first of these records, each with the real paths that it changed.
fn later_changes(core: &Core, records: &[&Changer]) -> Result<Vec<(CallId, Vec<PathBuf>)>> {
    let own: HashSet<&CallId> = records.iter().flat_map(|record| record.calls().iter().chain([&record.id])).collect();
    let later = records.first().map(|first| core.ledger.landed_after(&first.id)).transpose()?.unwrap_or_default();
    let paths = |set: ChangeSet| set.places().filter_map(|place| set.real_path(place)).collect();
    // One whose changes cannot be read cannot be undone in any case.
    let with_paths = |call: CallId| core.ledger.bundle(&call).ok().flatten().map(|bundle| (call, paths(bundle.set)));
    Ok(later.into_iter().rev().filter(|call| !own.contains(call)).filter_map(with_paths).collect())
}

/// Each record's next fate, the last to have landed first.
fn steps(changes: &RunChanges, records: &[&Changer]) -> Vec<FateStep> {
    let own: HashSet<&CallId> = records.iter().map(|record| &record.id).collect();
    let others = changes.records.iter().filter(|other| !own.contains(&other.id));
    let [landed, drafted] = [Fate::Landed, Fate::Drafted].map(|fate| {
        others.clone().filter(|other| other.fate == fate).flat_map(Changer::stands_for).collect::<HashSet<_>>()
    });
    let (mut steps, mut seen) = (Vec::new(), HashSet::new());
    for record in records.iter().rev() {
        steps.push(record.step_to(Fate::Undone));
        if let Some(Batch::Undo { steps: taken }) = &record.batch {
            steps.extend(taken.iter().rev().map(|step| FateStep {
                call: step.call.clone(),
                from: step.to,
                to: step.from,
            }));
        }
        for call in record.stands_for().iter().filter(|call| seen.insert(*call)).filter_map(|call| changes.record(call))
        {
            steps.push(call.step_to(match &call.id {
                id if landed.contains(id) => Fate::PartlyLanded,
                id if drafted.contains(id) => Fate::Drafted,
                _ => Fate::Undone,
            }));
        }
    }
    steps
}

fn in_the_way(obstacles: &[Obstacle], merges: bool) -> String {
    let [overlapping, mergeable] = [false, true].map(|can| obstacles.iter().filter(move |it| it.can_merge == can));
    let mut message = String::new();
    if overlapping.clone().next().is_some() {
        message += &format!("these overlap with other changes:{}\n", Obstacle::list(overlapping.clone()));
        message += match overlapping.clone().any(|obstacle| obstacle.is_between_calls) {
            true => "Put those files back as they were before the calls, or undo only the later calls with --since",
            false => "Put those files back as the calls left them, or undo the later calls first",
        };
    }
    if !merges && mergeable.clone().next().is_some() {
        message += if message.is_empty() { "these have other changes:" } else { ". These have other changes too:" };
        message += &format!("{}\nAdd --merge to keep those changes", Obstacle::list(mergeable));
    }
    message
}

fn landed_together(call: &CallId, merge: &Changer) -> Error {
    let message = format!(
        "{call} is part of an approval that merged its changes or chose among them, which is taken back only whole: \
         run `toolpen undo {}`",
        merge.id
    );
    Error::refused(Code::WrongOutcome, message)
}
