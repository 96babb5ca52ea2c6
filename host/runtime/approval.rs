//! Carrying out a person's answer about a call that waits: what they are shown, and approving or rejecting it.

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::allowance::{Allowance, AllowanceKind};
use super::call::reply::Call;
use super::call::requested::{Order, Reason};
use super::call::{Runner, recheck, repeat};
use super::draft::Draft;
use crate::contract::limits::MAX_DIFF_BYTES;
use crate::contract::{
    Code, Digest, Error, ErrorKind, Failure, Fate, Listener, Outcome, Purpose, Result, Time, pack_of, text, words,
};
use crate::landing::{self, Direction};
use crate::ledger::{Action, Bundle, CallId, Decision, Record, Reminder, Whose};
use crate::policy;
use crate::review::{grants, patch};

/// A call that waits for a person: its changes are staged, or it has not run because they could not be taken back.
#[derive(Clone, Debug)]
pub struct Approval {
    pub(super) call: Call,
    diff: Option<String>,
    text: String,
    pub(crate) seal: Digest,
    /// What the person may allow with it, for the rest of the call's run.
    pub(crate) offer: Option<Allowance>,
}

words! {
    /// What a person has said about a call that waits.
    pub(crate) enum Answer {
        Approve = "approve",
        /// Approves, and allows the rest of the run's file changes.
        AllowChanges = "allow_changes",
        /// Approves, and allows the call's destinations for the rest of the run.
        AllowDestination = "allow_destination",
        Reject = "reject",
    }
}

impl Answer {
    pub(crate) fn allowing(kind: AllowanceKind) -> Self {
        match kind {
            AllowanceKind::Changes => Self::AllowChanges,
            AllowanceKind::Destination => Self::AllowDestination,
        }
    }
}

impl Approval {
    /// The call's id.
    pub fn id(&self) -> &str {
        self.call.id()
    }

    /// The id of the call's run.
    pub fn run(&self) -> &str {
        &self.call.record.run
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.call.record.tool
    }

    /// The arguments that the model gave.
    pub fn arguments(&self) -> &Value {
        &self.call.record.arguments
    }

    /// The changes, as `git diff` writes them. None if the call has not run.
    pub fn diff(&self) -> Option<&str> {
        self.diff.as_deref()
    }

    /// All that a person should read before they answer, safe to print on a terminal.
    pub fn text(&self) -> &str {
        &self.text
    }
}

impl Runner {
    /// What to ask a person about a call, if it waits for an answer that can be given on this host.
    pub(crate) fn approval(&self, call: &Call) -> Result<Option<Approval>> {
        if call.code() != Some(&Code::Staged) || call.record.whose == Whose::Elsewhere {
            return Ok(None);
        }
        let (record, id, tool) = (&call.record, call.id(), &call.record.tool);
        let seal = self.seal(record)?;
        let diff = self.core.ledger.patch(&record.id, MAX_DIFF_BYTES);
        let text = match (record.fate, &diff) {
            (Some(Fate::Pending), Some(diff)) => {
                let warning = match patch::summaries(diff) {
                    0 => String::new(),
                    unseen => format!(
                        " The content of {} is NOT shown, being binary or very large.",
                        text::count(unseen, "file")
                    ),
                };
                format!("Apply the changes that {tool} made (call {id})?{warning}\n\n{diff}")
            }
            (Some(Fate::Held), _) => {
                let pinned = self.core.toolset()?.tool(tool).cloned();
                let grants = pinned.map(|tool| grants::phrases(&tool.manifest().grants).join("; ")).unwrap_or_default();
                let marks = record
                    .marks
                    .iter()
                    .map(|mark| format!("\nMarked by the monitor: {}", text::one_line(&mark.to_string())));
                format!(
                    "Run {tool} (call {id})? What it sends cannot be taken back, and its file changes may land at \
                         once.\nIt {grants}.{}\n\n{:#}",
                    marks.collect::<String>(),
                    record.arguments
                )
            }
            // Its changes have been pruned, so there is nothing to show.
            _ => return Ok(None),
        };
        let (text, offer) = (text::printable(&text).into_owned(), self.offer(record)?);
        Ok(Some(Approval { text, diff, call: call.clone(), seal, offer }))
    }

    /// What to ask about a call that is to be approved with an allowance, of this kind if one is given.
    pub(crate) fn approval_offering(&self, id: &CallId, kind: Option<AllowanceKind>) -> Result<Approval> {
        self.to_decide(id, None, &[Fate::Pending, Fate::Held], "approved")?;
        let is_wanted = |offer: &Allowance| kind.is_none_or(|kind| kind == offer.kind());
        let approval = self.approval(&Call::new(self.core.ledger.call(id)?, None))?;
        approval.filter(|approval| approval.offer.as_ref().is_some_and(is_wanted)).ok_or_else(|| {
            let message = format!(
                "the call {id} offers no such allowance, so nothing was done. `changes` goes with staged changes under \
                 `effects = \"ask\"`, and `destination` with a call that is held for where it can send, each unless \
                 the run has it already. `toolpen approve {id}` approves the call alone"
            );
            Error::refused(Code::NotAllowable, message)
        })
    }

    /// Stands for what a person is shown of a call. A held call that runs may stage changes under the same id, and an
    /// answer to the first question is none to the second. Nor is it one once the call's sites are bound anew.
    pub(crate) fn seal(&self, record: &Record) -> Result<Digest> {
        let changes = self.core.ledger.bundle_digest(&record.id)?;
        let toolset = (record.fate == Some(Fate::Held)).then(|| self.core.toolset()).transpose()?;
        let rules = toolset
            .iter()
            .filter_map(|toolset| toolset.tool(&record.tool))
            .flat_map(|tool| &tool.manifest().grants.http);
        let sites = Vec::from_iter(rules.filter(|rule| rule.slot.is_some()).map(|rule| &rule.sites));
        Ok(Digest::of(json!([record.id, record.fate, changes, sites]).to_string()))
    }

    /// The record to decide on. It must have one of these fates, and the seal that was `shown`, if there is one.
    pub(crate) fn to_decide(&self, id: &CallId, shown: Option<Digest>, wanted: &[Fate], verb: &str) -> Result<Record> {
        let record = self.core.ledger.own_call(id)?;
        expect(&record, wanted, verb)?;
        match shown {
            Some(shown) if shown != self.seal(&record)? => {
                Err(Failure::changed_since_shown(&format!("the call {id}")).into())
            }
            _ => Ok(record),
        }
    }

    /// Lands a staged call's changes, or runs a held call. With `shown`, only if the call still has that seal.
    pub(crate) async fn approve(
        &self,
        id: CallId,
        shown: Option<Digest>,
        listener: Option<Listener>,
        cancel: CancellationToken,
    ) -> Result<Call> {
        let waiting =
            self.blocking(move |this| this.to_decide(&id, shown, &[Fate::Pending, Fate::Held], "approved")).await?;
        if waiting.fate != Some(Fate::Held) {
            return self.blocking(move |this| this.land_staged(&waiting.id, shown)).await;
        }
        let held = waiting.id.clone();
        let (mut order, reminder) = self.blocking(move |this| this.release(&waiting)).await?;
        order.listener = listener;
        let mut call = self.perform(order, cancel).await?;
        if let (Some(refusal), true) = (&call.record.failure, call.record.id != held) {
            // It is still held, unless another approval got there first.
            return Err(Error::from(refusal.clone()).reworded(|why| format!("the call {held} did not run: {why}")));
        }
        // It has taken over the held call's record, which says who asked for it and when.
        let stored;
        (stored, call) = self
            .blocking(move |this| {
                let Record { is_hashed, result, failure, .. } = &call.record;
                let failure = failure.as_ref().filter(|failure| failure.code != Code::Staged);
                reminder.inspect(|kept| repeat::warn_unless(kept.keep(*is_hashed, result.as_ref(), failure)));
                Ok((this.core.ledger.call(&held)?, call))
            })
            .await?;
        call.record =
            Record { result: call.record.result, failure: call.record.failure, result_digest: None, ..stored };
        Ok(call)
    }

    /// The order that runs a held call. Its approval is spent in the transaction that admits it.
    ///
    /// The call's reminder comes with it, if it has one. A repeat of the call waits for as long as that is held.
    fn release(&self, held: &Record) -> Result<(Order, Option<Reminder>)> {
        let (ledger, toolset, cannot_run) =
            (&self.core.ledger, self.core.toolset()?, |error| cannot("run", &held.id, error));
        if held.started < Time::now().before(toolset.settings.retention.age) {
            let message = "it was held for longer than `age` under [retention] in toolpen.toml";
            return Err(cannot_run(Failure::new(Code::Pruned, message).into()));
        }
        let arguments = ledger.arguments_to_run(held).map_err(cannot_run)?;
        let tool = recheck::may_go_on(&toolset, held, |subject| ledger.fresh_facts(subject)).map_err(cannot_run)?;
        let reminder = repeat::reminder_of(&self.core, held, &arguments)?;
        ledger.decide(&self.decision(held, |tool, client| Action::Approve { tool, client }))?;
        let mut order = Order::new(&held.tool, arguments, Reason::Approval(held.id.clone(), tool.subject.identity));
        order.draft = Some(Draft::of(&held.run, true));
        order.workspace = ledger.workspace(&held.run)?.map(Into::into);
        Ok((order, reminder))
    }

    fn land_staged(&self, id: &CallId, shown: Option<Digest>) -> Result<Call> {
        let (core, turn) = (&self.core, self.core.landing_turn()?);
        let record = self.to_decide(id, shown, &[Fate::Pending], "approved")?;
        let bundle = self.kept_changes(id, "its staged changes")?;
        let subject = record.subject.as_ref().ok_or_else(|| Failure::pin_changed(&record.tool))?;
        let decision = self.decision(&record, |tool, client| Action::Approve { tool, client });
        let workspace = core.ledger.workspace(&record.run)?;
        let notes = core.ledger.land_staged(id, &decision, |commit| {
            let landed = recheck::may_land(core, workspace.as_ref(), &record.tool, subject, &bundle.set)
                .and_then(|_| turn.land(id, &bundle, Direction::Land, commit))
                .map_err(|error| cannot("land", id, error))?;
            drop(turn);
            core.record_leftovers(id, &landed.notes);
            Ok(landed.notes)
        })?;
        Ok(Call::new(core.ledger.own_call(id)?, core.toolset()?.tool(&record.tool).map(|tool| &**tool))
            .with(None, notes))
    }

    /// Drops a staged or held call for good. With `shown`, only if the call still has that seal.
    pub(crate) fn reject(&self, id: &CallId, shown: Option<Digest>) -> Result<()> {
        let _turn = self.core.landing_turn()?;
        let record = self.to_decide(id, shown, &[Fate::Pending, Fate::Held], "rejected")?;
        let decision = self.decision(&record, |tool, client| Action::Reject { tool, client });
        self.core.ledger.decide_call(id, record.fate.unwrap_or(Fate::Pending), Fate::Rejected, &decision)
    }

    pub(crate) fn kept_changes(&self, id: &CallId, what: &str) -> Result<Bundle> {
        self.core.ledger.bundle(id)?.ok_or_else(|| {
            let message = format!(
                "the call {id} is too old: {what} are gone, pruned under [retention] in toolpen.toml. No file changed"
            );
            Failure::new(Code::Pruned, message).into()
        })
    }

    /// A person's decision on a call. `action` is given its tool, and the client through which the person answered.
    pub(crate) fn decision(&self, call: &Record, action: fn(String, String) -> Action) -> Decision {
        policy::decision(action(call.tool.clone(), self.run.client()), Some(pack_of(&call.tool)), &call.id)
    }
}

/// Fails unless a call has one of the fates that a decision needs, and says what has become of it.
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
        Some(Fate::Drafted) => format!(
            "it is part of a draft, which is decided as one. `toolpen show --run {}` has it",
            text::shell_word(&record.run)
        ),
        Some(Fate::PartlyLanded) => format!(
            "only some of its files were approved. `toolpen show --run {}` has what has landed",
            text::shell_word(&record.run)
        ),
        Some(Fate::Expired) => {
            "its draft was older than `age` under [retention] in toolpen.toml, and is gone".to_owned()
        }
        Some(Fate::Superseded) => {
            "a later call of its server has taken its changes over. `toolpen calls` has that".to_owned()
        }
        Some(Fate::Approved) => format!("it was approved already, and ended `{}`", record.outcome),
        Some(fate @ (Fate::Rejected | Fate::Undone)) => format!("it was {fate} already"),
        None if record.micros.is_none() => "it has not ended".to_owned(),
        None if record.outcome == Outcome::Landed => "it was sent already, and has nothing staged".to_owned(),
        Some(Fate::Shown) | None => format!("its outcome was `{}`, so it has nothing staged or landed", record.outcome),
    };
    Err(Failure::new(Code::WrongOutcome, format!("the call {id} cannot be {verb}: {why}")).into())
}

fn cannot(verb: &str, id: &CallId, error: Error) -> Error {
    let next = format!(". Drop it with `toolpen reject {id}`, and have the agent call again");
    let next = if error.kind() == ErrorKind::Refused { &next } else { "" };
    not_done(verb, id, error).reworded(|message| format!("{message}{next}"))
}

/// Says that a call's changes cannot land or be undone, and whether its files are as they were.
pub(crate) fn not_done(verb: &str, id: &CallId, error: Error) -> Error {
    let files = if landing::leaves_changes(&error) { "" } else { ", and no file changed" };
    error.reworded(|why| format!("the call {id} cannot {verb}{files}: {why}"))
}
