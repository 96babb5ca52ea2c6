//! A person's decisions on one call: approve, reject, undo.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use serde::Serialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::call::{Order, Version};
use super::core::{changed_since_shown, decision};
use super::fleet::unshared;
use super::{Call, Host, recheck};
use crate::contract::change::ChangeSet;
use crate::contract::{Code, Digest, Error, Fate, Listener, Outcome, Purpose, Result, Time, is_safe_method, pack_of};
use crate::landing::{self, Direction, Landed};
use crate::ledger::{Bundle, CallId, Decision, Record, Request};

#[derive(Serialize)]
pub(crate) struct Undone {
    pub(crate) id: CallId,
    /// The paths that hold again what they held before the call.
    pub(crate) restored: Vec<String>,
    /// The paths to which something was moved back, with whatever it holds by now.
    pub(crate) moved_back: Vec<String>,
    /// Folders that the call made, and that hold other files by now.
    pub(crate) kept: Vec<String>,
    /// The requests that it sent, but for GET and HEAD.
    pub(crate) not_undone: Vec<Request>,
    /// A sentence on each file that is not just as it was.
    pub(crate) notes: Vec<String>,
}

impl Host {
    /// Stands for what a person is shown of a call. A held call that runs may stage changes under the same id, and an
    /// answer to the first question is none to the second.
    pub(super) fn seal(&self, record: &Record) -> Result<Digest> {
        let changes = self.core.ledger.bundle_digest(&record.id)?;
        Ok(Digest::of(json!([record.id, record.fate, changes]).to_string()))
    }

    /// The record to decide on. It must have one of these fates, and the seal that was `shown`, if there is one.
    fn to_decide(&self, id: &CallId, shown: Option<Digest>, wanted: &[Fate], verb: &str) -> Result<Record> {
        let record = self.core.ledger.own_call(id)?;
        expect(&record, wanted, verb)?;
        match shown {
            Some(shown) if shown != self.seal(&record)? => Err(changed_since_shown(&format!("the call {id}"))),
            _ => Ok(record),
        }
    }

    pub(crate) async fn approve_call(
        &self,
        id: CallId,
        shown: Option<Digest>,
        listener: Option<Listener>,
        cancel: CancellationToken,
    ) -> Result<Call> {
        let record =
            self.blocking(move |host| host.to_decide(&id, shown, &[Fate::Pending, Fate::Held], "approved")).await?;
        if record.fate != Some(Fate::Held) {
            return self.blocking(move |host| host.land_staged(&record.id, shown)).await;
        }
        let held = record.id.clone();
        let mut order = self.blocking(move |host| host.release(record)).await?;
        order.listener = listener;
        let mut call = self.perform(order, cancel).await?;
        self.blocking(move |host| match call.record.failure.clone() {
            // It is still held, unless another approval got there first.
            Some(refusal) if call.record.id != held => {
                Err(Error::from(refusal).about(format!("the call {held} did not run")))
            }
            _ => {
                let (result, failure) = (call.record.result.take(), call.record.failure.take());
                call.record = Record { result, failure, result_digest: None, ..host.core.ledger.call(&held)? };
                Ok(call)
            }
        })
        .await
    }

    /// The order that runs a held call. Its approval is spent in the transaction that admits it.
    fn release(&self, held: Record) -> Result<Order> {
        let toolset = self.core.toolset()?;
        if held.started < Time::now().before(toolset.settings.retention.age) {
            let message = "it was held for longer than `age` under [retention] in toolpen.toml";
            return Err(cannot("run", &held.id, Error::refused(Code::Pruned, message)));
        }
        self.core.ledger.share()?;
        let arguments = self.core.ledger.arguments_to_run(&held).map_err(|error| cannot("run", &held.id, error))?;
        let tool =
            recheck::still_pinned(&self.core, &toolset, &held).map_err(|error| cannot("run", &held.id, error))?;
        self.core.ledger.decide(&self.decide("approve", &held))?;
        let mut order = Order::new(&held.tool, arguments, Purpose::Approval);
        (order.cause, order.version) = (Some(held.id), Version::IfPinned(tool.subject.identity));
        Ok(order)
    }

    fn land_staged(&self, id: &CallId, shown: Option<Digest>) -> Result<Call> {
        let turn = self.core.landing_turn()?;
        let record = self.to_decide(id, shown, &[Fate::Pending], "approved")?;
        let bundle = self.kept_changes(id, "its staged changes")?;
        let Landed { notes, .. } = recheck::may_land(&self.core, &record, &bundle.set)
            .and_then(|_| turn.land(id, &bundle, Direction::Land, || self.advance(&record, Fate::Landed, "approve")))
            .map_err(|error| cannot("land", id, error))?;
        drop(turn);
        self.core.record_leftovers(id, &notes);
        let (toolset, landed) = (self.core.toolset()?, self.core.ledger.own_call(id)?);
        self.core.ledger.share_patiently().map_err(|error| unshared(&landed, error))?;
        Ok(Call::new(landed, None, toolset.tool(&record.tool).map(|tool| &tool.manifest().contract)).with_notes(notes))
    }

    pub(crate) fn reject_call(&self, id: &CallId, shown: Option<Digest>) -> Result<()> {
        let _turn = self.core.landing_turn()?;
        let record = self.to_decide(id, shown, &[Fate::Pending, Fate::Held], "rejected")?;
        self.advance(&record, Fate::Rejected, "reject")
    }

    /// It asks nothing of the pack, so it works after an unpin or a revocation.
    pub(crate) fn undo_call(&self, id: &CallId, shown: Option<Digest>) -> Result<Undone> {
        let turn = self.core.landing_turn()?;
        let record = self.core.ledger.own_call(id)?;
        let mut requests = self.core.ledger.requests(&record)?;
        requests.retain(|request| !is_safe_method(&request.method));
        let only_sent = || {
            let what =
                if record.is_of_server() { "was sent to a server" } else { "changed no file, and sent a request" };
            let message =
                format!("the call {id} {what}, and cannot be taken back. `toolpen show {id}` has what was sent");
            Error::refused(Code::Irreversible, message)
        };
        if !requests.is_empty() && matches!(record.fate, None | Some(Fate::Approved)) {
            return Err(only_sent());
        }
        let record = self.to_decide(id, shown, &[Fate::Landed], "undone")?;
        let bundle = self.kept_changes(id, "its pre-images")?;
        // The first release recorded such a call as one whose changes had landed.
        if bundle.set.is_empty() {
            let unchanged =
                || Error::refused(Code::WrongOutcome, format!("the call {id} cannot be undone: it changed no file"));
            return Err(if requests.is_empty() { unchanged() } else { only_sent() });
        }
        let undo = || turn.land(id, &bundle, Direction::Undo, || self.advance(&record, Fate::Undone, "undo"));
        let Landed { kept, notes } = self.check_undo_order(id, &bundle.set).and_then(|()| undo()).map_err(|error| {
            let is_conflict = error.code == Code::Conflict;
            let error = not_done("be undone", id, error);
            if is_conflict {
                error.and(format!("Undo later calls first, or take what you need from `toolpen show {id}`"))
            } else {
                error
            }
        })?;
        self.core.record_leftovers(id, &notes);
        let changed = bundle.set.changes.iter().map(|change| &change.place);
        let restored: BTreeSet<_> = changed.filter(|place| !kept.contains(place)).collect();
        Ok(Undone {
            id: id.clone(),
            restored: restored.iter().map(ToString::to_string).collect(),
            moved_back: bundle.set.moves.iter().map(|moved| moved.from.to_string()).collect(),
            kept: kept.iter().map(ToString::to_string).collect(),
            not_undone: requests,
            notes,
        })
    }

    /// A move is taken back with whatever it holds by now. A later call's change in it could then not be undone.
    fn check_undo_order(&self, id: &CallId, set: &ChangeSet) -> Result<()> {
        let moved: HashSet<PathBuf> = set.moves.iter().filter_map(|moved| set.real_path(&moved.to)).collect();
        for later in if moved.is_empty() { Vec::new() } else { self.core.ledger.landed_after(id)? } {
            // One whose changes cannot be read cannot be undone in any case.
            let Ok(Some(Bundle { set, .. })) = self.core.ledger.bundle(&later) else { continue };
            let is_moved = |path: PathBuf| path.ancestors().any(|path| moved.contains(path));
            if let Some(place) = set.places().find(|place| set.real_path(place).is_some_and(is_moved)) {
                return Err(Error::refused(Code::Conflict, format!("the call {later} has changed {place} since")));
            }
        }
        Ok(())
    }

    fn advance(&self, record: &Record, to: Fate, action: &str) -> Result<()> {
        let moved = record
            .fate
            .map(|from| self.core.ledger.decide_call(&record.id, from, to, &self.decide(action, record)))
            .transpose()?;
        match moved {
            Some(true) => Ok(()),
            _ => Err(Error::refused(
                Code::AlreadyDecided,
                format!("the call {} was decided by someone else just now", record.id),
            )),
        }
    }

    fn kept_changes(&self, id: &CallId, what: &str) -> Result<Bundle> {
        self.core.ledger.bundle(id)?.ok_or_else(|| {
            let message = format!(
                "the call {id} is too old: {what} are gone, pruned under [retention] in toolpen.toml. No file changed"
            );
            Error::refused(Code::Pruned, message)
        })
    }

    /// It names the client through which the person answered.
    fn decide(&self, action: &str, record: &Record) -> Decision {
        decision(
            action,
            Some(pack_of(&record.tool)),
            &record.id,
            json!({"tool": record.tool, "client": self.session.client()}),
        )
    }
}

fn expect(record: &Record, wanted: &[Fate], verb: &str) -> Result<()> {
    let id = &record.id;
    let why = match record.fate {
        _ if record.purpose == Purpose::Explore => "it was explored, on a throwaway folder".to_owned(),
        Some(fate) if wanted.contains(&fate) => return Ok(()),
        Some(Fate::Landed) => {
            format!("it has landed already, and an approval works once. `toolpen undo {id}` takes it back")
        }
        Some(Fate::Pending | Fate::Held) => {
            format!("it is staged, and has changed no file. `toolpen reject {id}` drops it")
        }
        Some(Fate::Approved) => format!("it was approved already, and ended `{}`", record.outcome),
        Some(fate @ (Fate::Rejected | Fate::Undone)) => format!("it was {fate} already"),
        None if record.micros.is_none() => "it has not ended".to_owned(),
        None if record.outcome == Outcome::Landed => "it was sent already, and has nothing staged".to_owned(),
        Some(Fate::Shown) | None => format!("its outcome was `{}`, so it has nothing staged or landed", record.outcome),
    };
    Err(Error::refused(Code::WrongOutcome, format!("the call {id} cannot be {verb}: {why}")))
}

fn cannot(verb: &str, id: &CallId, error: Error) -> Error {
    let is_final = error.kind() == crate::contract::ErrorKind::Refused;
    let error = not_done(verb, id, error);
    if is_final {
        error.and(format!("Drop it with `toolpen reject {id}`, and have the agent call again"))
    } else {
        error
    }
}

fn not_done(verb: &str, id: &CallId, error: Error) -> Error {
    let files = if landing::leaves_changes(&error) { "" } else { ", and no file changed" };
    error.about(format!("the call {id} cannot {verb}{files}"))
}
