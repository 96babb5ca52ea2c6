//! What becomes of a call that has run, by its tool's class and the operator's mode.

use std::time::Instant;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::core::Core;
use super::toolset::{PinnedTool, Toolset};
use super::{admit, detach, quarantine, recheck};
use crate::contract::change::Place;
use crate::contract::limits::{MAX_REPLY_DIFF_BYTES, MAX_TOLD_DENIALS};
use crate::contract::{
    Code, Digest, EffectsMode, Error, ErrorKind, Failure, Fate, Outcome, Purpose, Result, Standing, Trace,
    is_safe_method, json, text,
};
use crate::landing::{self, Direction};
use crate::ledger::{Bundle, Observation, Record, Verdict};
use crate::review::patch;
use crate::sandbox::Finished;
use crate::upstream::Answer;

/// What the caller is told beside the record.
#[derive(Default)]
pub(super) struct Told {
    /// Of changes that were not applied.
    pub(super) diff: Option<String>,
    /// Why the call waits, or what its landing left behind.
    pub(super) notes: Vec<String>,
}

/// What came of trying to land.
enum Landing {
    Landed {
        notes: Vec<String>,
    },
    /// The changes wait for a person. `sensitive` is a path that needs one whatever the mode.
    Waits {
        sensitive: Option<Place>,
    },
}

pub(super) struct Ending<'a> {
    pub(super) core: &'a Core,
    pub(super) toolset: &'a Toolset,
    pub(super) tool: &'a PinnedTool,
    pub(super) effects: EffectsMode,
    /// As the guest got them.
    pub(super) arguments: &'a Value,
    pub(super) started: Instant,
    pub(super) cancel: &'a CancellationToken,
}

impl Ending<'_> {
    /// Completes the record. If the call had an effect, the caller has left the async worker.
    pub(super) async fn judge(&self, mut finished: Finished, record: &mut Record) -> Result<Told> {
        record.trace = std::mem::take(&mut finished.trace);
        let has_effect = record.trace.totals.effects > 0;
        let result = std::mem::replace(&mut finished.result, Ok(Value::Null));
        let judged = match result {
            _ if quarantine::is_violation(self.tool, &record.trace) => self.quarantine(&finished, record),
            Err(failure) => {
                self.note_failure(record, with_denials(failure, &record.trace));
                return self.finish_plain(record, None).await;
            }
            Ok(result) if has_effect => {
                record.result = Some(result);
                self.settle(&finished, record)
            }
            Ok(result) => {
                (record.outcome, record.result) = (Outcome::Ok, Some(result));
                let observation = self.observation(&finished, record);
                return self.finish_plain(record, observation).await;
            }
        };
        self.core.ledger.discard_bundle(&record.id);
        // The call is on record. If old changes cannot be dropped now, `prune` will say why.
        // A throwaway folder's settings have no say over the operator's changes.
        if record.purpose != Purpose::Explore {
            let _ = self.core.prune_if_over(self.toolset.settings.retention);
        }
        judged
    }

    /// Completes the record of a call that was meant for a server. It keeps no changes, so there is no diff.
    pub(super) async fn relayed(&self, Answer { was_sent, result }: Answer, record: &mut Record) -> Result<Told> {
        record.outcome = match &result {
            Err(_) if was_sent => Outcome::Failed,
            Err(_) => Outcome::Refused,
            Ok(_) if self.tool.is_irreversible() => Outcome::Landed,
            Ok(_) => Outcome::Ok,
        };
        match result {
            Ok(result) => record.result = Some(result),
            Err(mut failure) => {
                // Nobody has seen what the server did to any file.
                if was_sent && failure == Failure::cancelled() {
                    failure.message = "the call was cancelled".to_owned();
                }
                if was_sent && self.tool.is_irreversible() && failure.code != Code::ToolError {
                    failure.message += "\nThe call had been sent, so the server may have acted on it.";
                }
                record.failure = Some(failure);
            }
        }
        self.finish_plain(record, None).await
    }

    /// A server cannot show what it would do, so its dry run ends once the arguments are checked.
    pub(super) async fn unsent(&self, record: &mut Record) -> Result<Told> {
        let text = "Dry run, not applied: the arguments are valid, and the call was not sent.";
        (record.outcome, record.result) =
            (Outcome::DryRun, Some(serde_json::json!({"content": [{"type": "text", "text": text}]})));
        self.finish_plain(record, None).await
    }

    /// Completes the record of a call that keeps no changes. It leaves the async worker only if it may have to wait.
    async fn finish_plain(&self, record: &mut Record, observation: Option<Observation>) -> Result<Told> {
        record.micros = Some(self.started.elapsed().as_micros() as i64);
        if record.fate.is_some() || !self.core.ledger.finish_leased(record, observation.as_ref()) {
            detach::before_blocking().await;
            self.finish(record, &Verdict { observation, bundle: None })?;
        }
        Ok(Told::default())
    }

    fn finish(&self, record: &mut Record, verdict: &Verdict) -> Result<()> {
        record.micros = Some(self.started.elapsed().as_micros() as i64);
        self.core.ledger.finish(record, verdict)
    }

    fn fail(&self, record: &mut Record, failure: Failure) -> Result<Told> {
        self.note_failure(record, failure);
        self.finish(record, &Verdict::default()).map(|()| Told::default())
    }

    fn note_failure(&self, record: &mut Record, mut failure: Failure) {
        failure.message.extend(self.sent_note(record).map(|note| format!("\n{note}.")));
        record.fate = (record.purpose == Purpose::Approval).then_some(Fate::Approved);
        (record.outcome, record.result, record.failure) = (Outcome::Failed, None, Some(failure));
    }

    /// Tells of the requests that stand, though the call's file changes have not landed.
    fn sent_note(&self, record: &Record) -> Option<String> {
        // The trace has each request once, however often it was sent.
        let sent = record.trace.has_sent_unsafe().then(|| self.core.ledger.requests(record).unwrap_or_default())?;
        let count = sent.iter().filter(|request| !is_safe_method(&request.method)).count().max(1);
        Some(format!("It had sent {} that cannot be taken back", text::count(count, "request")))
    }

    fn observation(&self, finished: &Finished, record: &Record) -> Option<Observation> {
        let counts = record.standing == Some(Standing::Probation)
            && !matches!(record.purpose, Purpose::Replay | Purpose::Explore)
            && record.trace.totals.denials == 0;
        counts.then(|| Observation {
            arguments: json::digest(self.arguments).unwrap_or_else(|_| Digest::of(self.arguments.to_string())),
            reads: finished.reads_digest(),
            may_repeat: !self.tool.manifest().contract.has_parameters(),
        })
    }

    fn quarantine(&self, finished: &Finished, record: &mut Record) -> Result<Told> {
        // The quarantine must not wait on its evidence, which a tool could make too large to keep.
        self.core.quarantine(self.tool, (&record.id, record.is_hashed), record.trace.clone())?;
        let bundle = self.keep(finished, record).ok();
        let message = format!(
            "`{}` is declared read-only, and tried to change something. Nothing changed. Its result is withheld and \
             the tool is quarantined. An operator can look with `toolpen show {}`",
            record.tool, record.id
        );
        (record.outcome, record.fate) = (Outcome::Violation, Some(Fate::Shown));
        record.failure = Some(Failure::new(Code::Violation, message));
        self.finish(record, &Verdict { bundle: bundle.as_ref(), observation: None }).map(|()| Told::default())
    }

    /// Lands, stages or shows a mutating call's changes.
    fn settle(&self, finished: &Finished, record: &mut Record) -> Result<Told> {
        let bundle = match self.keep(finished, record) {
            Ok(bundle) => bundle,
            Err(failure) => return self.fail(record, failure),
        };
        let verdict = Verdict { bundle: Some(&bundle), observation: None };
        let mut notes = Vec::new();
        (record.outcome, record.fate) = match self.effects {
            EffectsMode::DryRun => (Outcome::DryRun, Some(Fate::Shown)),
            // It left every file as it was, so there is nothing to ask about and nothing to undo.
            _ if bundle.set.is_empty() => {
                record.outcome = if record.trace.has_sent_unsafe() { Outcome::Landed } else { Outcome::Ok };
                return self.finish(record, &verdict).map(|()| Told::default());
            }
            EffectsMode::Ask => (Outcome::Staged, Some(Fate::Pending)),
            EffectsMode::Auto => match self.land(record, &bundle, &verdict) {
                Ok(Landing::Landed { notes }) => return Ok(Told { diff: None, notes }),
                Ok(Landing::Waits { sensitive }) => {
                    notes.extend(sensitive.map(|place| recheck::why_sensitive(self.tool, &place)));
                    notes.extend(self.sent_note(record));
                    (Outcome::Staged, Some(Fate::Pending))
                }
                Err(error) if error.code == Code::Unsettled => return Err(error),
                Err(error) => return self.fail(record, not_landed(&error)),
            },
        };
        let diff = patch::patch(&bundle.set, &|blob| bundle.read(blob), MAX_REPLY_DIFF_BYTES)?;
        self.finish(record, &verdict).map(|()| Told { diff: Some(diff), notes })
    }

    /// Lands the changes, unless one is sensitive or the operator has chosen to be asked since the call began.
    fn land(&self, record: &mut Record, bundle: &Bundle, verdict: &Verdict) -> Result<Landing> {
        let turn = self.core.landing_turn()?;
        let recheck::Terms { effects, sensitive } = recheck::may_land(self.core, record, &bundle.set)?;
        if sensitive.is_some() || (effects == EffectsMode::Ask && !admit::lands_as_approved(self.tool, record)) {
            return Ok(Landing::Waits { sensitive });
        }
        if self.cancel.is_cancelled() {
            return Err(Error::refused(Code::Cancelled, "the call was cancelled"));
        }
        (record.outcome, record.fate) = (Outcome::Landed, Some(Fate::Landed));
        let landed = turn.land(&record.id.clone(), bundle, Direction::Land, || self.finish(record, verdict))?;
        self.core.record_leftovers(&record.id, &landed.notes);
        Ok(Landing::Landed { notes: landed.notes })
    }

    fn keep(&self, finished: &Finished, record: &Record) -> Result<Bundle, Failure> {
        let mut writer = self.core.ledger.start_bundle(&record.id).map_err(|error| not_landed(&error))?;
        let set = finished.changes(&mut writer.out, self.toolset.settings.retention.size)?;
        writer.finish(set).map_err(|error| not_landed(&error))
    }
}

/// Whether a model may read all of it: an error of the host's own files names their paths.
pub(super) fn is_for_the_model(error: &Error) -> bool {
    (error.kind() == ErrorKind::Refused && error.code != Code::Damaged) || error.code == Code::Busy
}

/// A guest learns only that it was denied. The model is told which path, by which rule, and what would change it.
fn with_denials(mut failure: Failure, trace: &Trace) -> Failure {
    // The last ones are the likeliest to have ended the call.
    let denials: Vec<_> = trace.denials().collect();
    for denial in &denials[denials.len().saturating_sub(MAX_TOLD_DENIALS)..] {
        failure.message += &format!("\ntoolpen denied {}: {}.", text::one_line(&denial.path), denial.detail);
    }
    failure
}

fn not_landed(error: &Error) -> Failure {
    if landing::leaves_changes(error) {
        return Failure::new(error.code.clone(), error.to_string());
    }
    let cause = match is_for_the_model(error) {
        true => error.to_string(),
        false if error.code == Code::Ledger => "the ledger cannot be written".to_owned(),
        false => error
            .to_string()
            .rsplit(": ")
            .next()
            .filter(|cause| !cause.contains('/'))
            .unwrap_or("the host's storage failed")
            .to_owned(),
    };
    let next = if error.code == Code::Conflict { ": read it again, and call again" } else { "" };
    Failure::new(error.code.clone(), format!("no file changed, because {cause}{next}"))
}
