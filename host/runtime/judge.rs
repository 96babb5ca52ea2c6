//! What becomes of a call that has run, by its tool's class and the operator's mode.

use std::time::Instant;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::core::Core;
use super::toolset::{PinnedTool, Toolset};
use super::{admit, quarantine, recheck};
use crate::contract::limits::MAX_REPLY_DIFF_BYTES;
use crate::contract::{
    Digest, EffectsMode, Error, ErrorKind, EventKind, Failure, Fate, Outcome, Purpose, Result, Standing, json, text,
};
use crate::landing::Direction;
use crate::ledger::{Bundle, Observation, Record, Verdict};
use crate::review::patch;
use crate::sandbox::Finished;
use crate::upstream::Answer;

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
    /// Completes the record. Returns the diff of changes that were not applied.
    pub(super) fn judge(&self, mut finished: Finished, record: &mut Record) -> Result<Option<String>> {
        record.trace = std::mem::take(&mut finished.trace);
        let has_effect = record.trace.totals.effects > 0;
        let result = std::mem::replace(&mut finished.result, Ok(Value::Null));
        let judged = match result {
            _ if quarantine::is_violation(self.tool, &record.trace) => self.quarantine(&finished, record),
            Err(failure) => return self.fail(record, failure),
            Ok(result) if has_effect => {
                record.result = Some(result);
                self.settle(&finished, record)
            }
            Ok(result) => {
                (record.outcome, record.result) = (Outcome::Ok, Some(result));
                let observation = self.observation(&finished, record);
                return self.finish(record, &Verdict { observation, bundle: None }).map(|()| None);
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
    pub(super) fn relayed(&self, Answer { was_sent, result }: Answer, record: &mut Record) -> Result<Option<String>> {
        record.outcome = match &result {
            Err(_) if was_sent => Outcome::Failed,
            Err(_) => Outcome::Refused,
            Ok(_) if self.tool.is_irreversible() => Outcome::Landed,
            Ok(_) => Outcome::Ok,
        };
        match result {
            Ok(result) => record.result = Some(result),
            Err(mut failure) => {
                if was_sent && self.tool.is_irreversible() && failure.code != Failure::TOOL_ERROR {
                    failure.message += "\nThe call had been sent, so the server may have acted on it.";
                }
                record.failure = Some(failure);
            }
        }
        self.finish(record, &Verdict::default()).map(|()| None)
    }

    /// A server cannot show what it would do, so its dry run ends once the arguments are checked.
    pub(super) fn unsent(&self, record: &mut Record) -> Result<Option<String>> {
        let text = "Dry run, not applied: the arguments are valid, and the call was not sent.";
        (record.outcome, record.result) =
            (Outcome::DryRun, Some(serde_json::json!({"content": [{"type": "text", "text": text}]})));
        self.finish(record, &Verdict::default()).map(|()| None)
    }

    fn finish(&self, record: &mut Record, verdict: &Verdict) -> Result<()> {
        record.micros = Some(self.started.elapsed().as_micros() as i64);
        self.core.ledger.finish(record, verdict)
    }

    fn fail(&self, record: &mut Record, mut failure: Failure) -> Result<Option<String>> {
        let sent = record.trace.effects().filter(|effect| effect.kind == EventKind::Request).count();
        if sent > 0 {
            failure.message += &format!("\nIt had sent {} that cannot be taken back.", text::count(sent, "request"));
        }
        record.fate = (record.purpose == Purpose::Approval).then_some(Fate::Approved);
        (record.outcome, record.result, record.failure) = (Outcome::Failed, None, Some(failure));
        self.finish(record, &Verdict::default()).map(|()| None)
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

    fn quarantine(&self, finished: &Finished, record: &mut Record) -> Result<Option<String>> {
        // The quarantine must not wait on its evidence, which a tool could make too large to keep.
        self.core.quarantine(self.tool, (&record.id, record.is_hashed), record.trace.clone())?;
        let bundle = self.keep(finished, record).ok();
        let message = format!(
            "`{}` is declared read-only, and tried to change something. Nothing changed. Its result is withheld and \
             the tool is quarantined. An operator can look with `toolpen show {}`",
            record.tool, record.id
        );
        (record.outcome, record.fate) = (Outcome::Violation, Some(Fate::Shown));
        record.failure = Some(Failure::new("violation", message));
        self.finish(record, &Verdict { bundle: bundle.as_ref(), observation: None }).map(|()| None)
    }

    /// Lands, stages or shows a mutating call's changes.
    fn settle(&self, finished: &Finished, record: &mut Record) -> Result<Option<String>> {
        let bundle = match self.keep(finished, record) {
            Ok(bundle) => bundle,
            Err(failure) => return self.fail(record, failure),
        };
        let verdict = Verdict { bundle: Some(&bundle), observation: None };
        let effects = match self.effects {
            EffectsMode::Auto => match self.land(record, &bundle, &verdict) {
                Ok(EffectsMode::Auto) => return Ok(None),
                Ok(now) => now,
                Err(error) if error.code() == "unsettled" => return Err(error),
                Err(error) => return self.fail(record, not_landed(&error)),
            },
            other => other,
        };
        (record.outcome, record.fate) = match effects {
            EffectsMode::DryRun => (Outcome::DryRun, Some(Fate::Shown)),
            // What it wrote was there already, so there is nothing to ask about.
            _ if bundle.set.changes.is_empty() => (Outcome::Ok, None),
            _ => (Outcome::Staged, Some(Fate::Pending)),
        };
        let diff = patch::patch(&bundle.set, &|blob| bundle.read(blob), MAX_REPLY_DIFF_BYTES)?;
        self.finish(record, &verdict).map(|()| Some(diff).filter(|_| record.outcome != Outcome::Ok))
    }

    /// Lands the changes, unless the operator has chosen to be asked since the call began. Gives the mode that it kept
    /// to.
    fn land(&self, record: &mut Record, bundle: &Bundle, verdict: &Verdict) -> Result<EffectsMode> {
        let turn = self.core.landing_turn()?;
        let is_approved = admit::lands_as_approved(self.tool, record);
        if recheck::may_land(self.core, record, &bundle.set)? == EffectsMode::Ask && !is_approved {
            return Ok(EffectsMode::Ask);
        }
        if self.cancel.is_cancelled() {
            return Err(Error::refused("cancelled", "the call was cancelled"));
        }
        (record.outcome, record.fate) = (Outcome::Landed, Some(Fate::Landed));
        turn.land(&record.id.clone(), bundle, Direction::Land, || self.finish(record, verdict))
            .map(|_| EffectsMode::Auto)
    }

    fn keep(&self, finished: &Finished, record: &Record) -> Result<Bundle, Failure> {
        let mut writer = self.core.ledger.start_bundle(&record.id).map_err(|error| not_landed(&error))?;
        let set = finished.changes(&mut writer.out, self.toolset.settings.retention.size)?;
        writer.finish(set).map_err(|error| not_landed(&error))
    }
}

/// Whether a model may read all of it: an error of the host's own files names their paths.
pub(super) fn is_for_the_model(error: &Error) -> bool {
    error.kind() == ErrorKind::Refused && error.code() != "damaged"
}

fn not_landed(error: &Error) -> Failure {
    let cause = match is_for_the_model(error) {
        true => error.to_string(),
        false if error.code() == "ledger" => "the ledger cannot be written".to_owned(),
        false => error
            .to_string()
            .rsplit(": ")
            .next()
            .filter(|cause| !cause.contains('/'))
            .unwrap_or("the host's storage failed")
            .to_owned(),
    };
    let next = if error.code() == Failure::CONFLICT { ": read it again, and call again" } else { "" };
    Failure::new(error.code(), format!("no file changed, because {cause}{next}"))
}
