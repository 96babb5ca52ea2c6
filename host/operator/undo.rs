//! Taking back the files that a call changed.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use serde::Serialize;

use super::Operator;
use super::run::{Attempt, HowToUndo, Span};
use crate::contract::change::ChangeSet;
use crate::contract::{Code, Digest, Error, Fate, Purpose, Result, is_safe_method};
use crate::landing::{Direction, Landed};
use crate::ledger::{Action, Bundle, CallId, Ledger, Request};
use crate::runtime::approval;

#[derive(Serialize)]
pub(crate) struct Undone {
    /// The call or the run.
    pub(crate) id: String,
    /// The calls that were taken back; or, if it was an undo that was taken back, brought back.
    pub(crate) calls: Vec<CallId>,
    /// The id by which this undo can be taken back. The plain undo of one call has none.
    pub(crate) undo: Option<CallId>,
    /// The paths that hold again what they held before the call.
    pub(crate) restored: Vec<String>,
    /// The paths to which something was moved back, with whatever it holds by now.
    pub(crate) moved_back: Vec<String>,
    /// The paths that keep someone else's later changes.
    pub(crate) merged: Vec<String>,
    /// Folders that the call made, and that hold other files by now.
    pub(crate) kept: Vec<String>,
    /// The requests that it sent, but for GET and HEAD.
    pub(crate) not_undone: Vec<Request>,
    /// A sentence on each file that is not just as it was.
    pub(crate) notes: Vec<String>,
}

impl Operator {
    /// Undoes a landed call. It asks nothing of the pack, so it works after an unpin or a revocation.
    pub(crate) fn undo(&self, id: &CallId, shown: Option<Digest>) -> Result<Undone> {
        self.undo_call(id, HowToUndo { shown, ..HowToUndo::default() })?.done()
    }

    /// Undoes a landed call, or an approval or an undo of many. `how.shown` is the call's seal.
    pub(crate) fn undo_call(&self, id: &CallId, how: HowToUndo) -> Result<Attempt> {
        let ledger = &self.core.ledger;
        let record = ledger.own_call(id)?;
        let is_plain = !how.merges && !how.is_dry && record.purpose != Purpose::Batch;
        let is_landed = matches!(record.fate, Some(Fate::Landed | Fate::PartlyLanded));
        if is_plain && (!is_landed || ledger.run_changes(&record.run)?.merge_of(id).is_none()) {
            return self.undo_alone(id, how.shown).map(Attempt::Done);
        }
        self.runner.to_decide(id, how.shown, &[Fate::Landed, Fate::PartlyLanded], "undone")?;
        self.undo_run(&record.run, Span::Only(id), HowToUndo { shown: None, ..how })
    }

    pub(crate) fn run_of(&self, call: &CallId) -> Result<String> {
        Ok(self.core.ledger.call(call)?.run)
    }

    /// Applies the inverse of a call's own changes.
    fn undo_alone(&self, id: &CallId, shown: Option<Digest>) -> Result<Undone> {
        let turn = self.core.landing_turn()?;
        let record = self.core.ledger.own_call(id)?;
        let mut requests = self.core.ledger.requests(&record)?;
        requests.retain(|request| !is_safe_method(&request.method));
        let only_sent = || {
            let what =
                if record.ran_unconfined() { "was sent to a server" } else { "changed no file, and sent a request" };
            let message =
                format!("the call {id} {what}, and cannot be taken back. `toolpen show {id}` has what was sent");
            Error::refused(Code::Irreversible, message)
        };
        if !requests.is_empty() && matches!(record.fate, None | Some(Fate::Approved)) {
            return Err(only_sent());
        }
        let record = self.runner.to_decide(id, shown, &[Fate::Landed], "undone")?;
        let bundle = self.runner.kept_changes(id, "its pre-images")?;
        // The first release recorded such a call as one whose changes had landed.
        if bundle.set.is_empty() {
            let unchanged =
                || Error::refused(Code::WrongOutcome, format!("the call {id} cannot be undone: it changed no file"));
            return Err(if requests.is_empty() { unchanged() } else { only_sent() });
        }
        let decision = self.runner.decision(&record, |tool, client| Action::Undo { tool, client });
        let commit = || self.core.ledger.decide_call(id, Fate::Landed, Fate::Undone, &decision);
        let undo = || turn.land(id, &bundle, Direction::Undo, commit);
        let Landed { kept, notes } = check_undo_order(&self.core.ledger, id, &bundle.set).and_then(|()| undo()).map_err(|error| {
            let is_conflict = error.code == Code::Conflict;
            let error = approval::not_done("be undone", id, error);
            if is_conflict {
                error.and(format!("Add --merge to keep later edits that do not overlap. Undo later calls first, or take what you need from `toolpen show {id}`"))
            } else {
                error
            }
        })?;
        self.core.record_leftovers(id, &notes);
        let changed = bundle.set.changes.iter().map(|change| &change.place);
        let restored: BTreeSet<_> = changed.filter(|place| !kept.contains(place)).collect();
        Ok(Undone {
            id: id.to_string(),
            calls: vec![id.clone()],
            undo: None,
            merged: Vec::new(),
            restored: restored.iter().map(ToString::to_string).collect(),
            moved_back: bundle.set.moves.iter().map(|moved| moved.from.to_string()).collect(),
            kept: kept.iter().map(ToString::to_string).collect(),
            not_undone: requests,
            notes,
        })
    }
}

/// A move is taken back with whatever it holds by now. A later call's change in it could then not be undone.
pub(crate) fn check_undo_order(ledger: &Ledger, id: &CallId, set: &ChangeSet) -> Result<()> {
    let moved: HashSet<PathBuf> = set.moves.iter().filter_map(|moved| set.real_path(&moved.to)).collect();
    for later in if moved.is_empty() { Vec::new() } else { ledger.landed_after(id)? } {
        // One whose changes cannot be read cannot be undone in any case.
        let Ok(Some(Bundle { set, .. })) = ledger.bundle(&later) else { continue };
        let is_moved = |path: PathBuf| path.ancestors().any(|path| moved.contains(path));
        if let Some(place) = set.places().find(|place| set.real_path(place).is_some_and(is_moved)) {
            return Err(Error::refused(Code::Conflict, format!("the call {later} has changed {place} since")));
        }
    }
    Ok(())
}
