//! The last stage: what becomes of a call that has run, by its tool's class and the operator's mode.

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::admit::{self, Admitted, Ended, OnRecord};
use super::handle::Handle;
use super::recheck::{self, Conditions};
use super::{background, drafting, running};
use crate::contract::change::Place;
use crate::contract::limits::MAX_REPLY_DIFF_BYTES;
use crate::contract::{
    Class, Code, Digest, EffectsMode, Error, Failure, Purpose, Result, STATE_MOUNT, Standing, Trace, is_safe_method,
    json, text,
};
use crate::landing::{self, Direction};
use crate::ledger::{Bundle, CallId, End, Ending, Observation, When};
use crate::policy::standing;
use crate::runtime::allowance;
use crate::runtime::backend::{Finished, Settled};
use crate::runtime::core::Core;
use crate::sandbox::{Changes, Ran};
use crate::scratch::is_housekeeping;

/// What a sandboxed call's result and trace amount to.
#[derive(Debug, PartialEq)]
enum Verdict {
    /// A read-only tool had an effect, whatever it returned.
    Violation,
    Failed(Failure),
    /// It returned this, and had no effect.
    Read(Value),
    /// It returned this, and its changes must be settled.
    Changed(Value),
}

/// What came of trying to land.
enum Landing {
    Landed(Box<Ended>),
    /// The changes wait for a person. The path is one that needs a person whatever the mode.
    Waits(Option<Place>),
}

fn verdict(class: Class, result: Result<Value, Failure>, trace: &Trace) -> Verdict {
    match result {
        _ if standing::is_violation(class, trace) => Verdict::Violation,
        Err(failure) => Verdict::Failed(with_denials(failure, trace)),
        Ok(result) if trace.has_changes() => Verdict::Changed(result),
        Ok(result) => Verdict::Read(result),
    }
}

/// Whether a call that had no effect may count toward its tool's promotion.
fn may_be_evidence(standing: Standing, purpose: Purpose, trace: &Trace) -> bool {
    let is_clean = trace.totals.denials == 0 && !trace.has_sent_unsafe();
    standing == Standing::Probation && matches!(purpose, Purpose::Call | Purpose::Observe) && is_clean
}

/// Judges a call, and completes its record.
pub(super) async fn judge(
    host: &Handle,
    mut admitted: Admitted<'_>,
    finished: Finished,
    cancel: &CancellationToken,
) -> Result<Ended> {
    let ended = judge_call(host, &admitted, finished, cancel).await?;
    if let Some(hold) = admitted.hold.take() {
        background::supersede(host.blocking().await, &ended.end.ending, hold.waiting().as_ref());
        hold.release(settled(&admitted.call.ticket.id, &ended.end.ending, ended.end.trace.has_changes()));
    }
    Ok(ended)
}

/// Judges what a server did outside any call.
pub(super) fn judge_background(core: &Core, call: &OnRecord, Ran { result, trace, changes, .. }: Ran) -> Result<Ended> {
    let settling = Settling { core, call, changes: &changes, trace: &trace, cancel: &CancellationToken::new() };
    match verdict(Class::Mutating, result, &trace) {
        Verdict::Changed(result) => settling.then_tidy(|this| this.dispose(result)),
        Verdict::Failed(failure) => settling.fail(failure),
        Verdict::Read(_) | Verdict::Violation => {
            settling.finish(Ending::Returned { result: Value::Null, evidence: None, kept: None })
        }
    }
}

/// What a call's ending means for the process that made it.
pub(super) fn settled(call: &CallId, ending: &Ending, has_changes: bool) -> Settled {
    match ending {
        _ if !has_changes => Settled::Unchanged,
        Ending::Landed(..) | Ending::Drafted(..) | Ending::Returned { .. } => Settled::Stored(call.clone()),
        _ => Settled::Lost,
    }
}

async fn judge_call(
    host: &Handle,
    Admitted { call, prepared, .. }: &Admitted<'_>,
    finished: Finished,
    cancel: &CancellationToken,
) -> Result<Ended> {
    let returned = |result, evidence| Ending::Returned { result, evidence, kept: None };
    let (ending, trace) = match finished {
        Finished::Unsent(failure) => (Ending::Refused(failure), Trace::default()),
        Finished::Skipped(result) => (Ending::DryRun(result, None), Trace::default()),
        Finished::Sent(result, trace) => (result.map_or_else(Ending::Failed, |result| returned(result, None)), trace),
        Finished::Sandboxed(Ran { result, trace, changes, .. }) => {
            let settling =
                async || Settling { core: host.blocking().await, call, changes: &changes, trace: &trace, cancel };
            match verdict(call.tool.declared.class, result, &trace) {
                Verdict::Read(result) => {
                    (returned(result, evidence(call, prepared.arguments(), &changes, &trace)), trace)
                }
                Verdict::Failed(failure) if !trace.has_sent_unsafe() => (Ending::Failed(failure), trace),
                Verdict::Failed(failure) => return settling().await.fail(failure),
                Verdict::Violation => return settling().await.then_tidy(Settling::quarantine),
                Verdict::Changed(result) => return settling().await.then_tidy(|this| this.dispose(result)),
            }
        }
    };
    let end = End { ending, trace, took: call.at.elapsed() };
    let receipt = match host.finish_at_once(&call.ticket, &end) {
        Some(receipt) => receipt,
        None => host.blocking().await.ledger.finish(&call.ticket, &end)?,
    };
    Ok((end, receipt).into())
}

fn evidence(call: &OnRecord, arguments: &Value, changes: &Changes, trace: &Trace) -> Option<Observation> {
    may_be_evidence(call.ticket.standing, call.asked.purpose, trace).then(|| Observation {
        arguments: json::digest(arguments).unwrap_or_else(|_| Digest::of(arguments.to_string())),
        reads: changes.reads_digest(),
        may_repeat: !call.tool.manifest().contract.has_parameters(),
    })
}

/// A sandboxed call that has had an effect.
struct Settling<'a> {
    core: &'a Core,
    call: &'a OnRecord<'a>,
    changes: &'a Changes,
    trace: &'a Trace,
    cancel: &'a CancellationToken,
}

impl Settling<'_> {
    /// Ends the call by `settle`, which may keep its changes, and then drops the kept changes that are not needed.
    fn then_tidy(&self, settle: impl FnOnce(&Self) -> Result<Ended>) -> Result<Ended> {
        let ended = settle(self);
        self.core.ledger.discard_bundle(&self.call.ticket.id);
        // The call is on record. If old changes cannot be dropped now, `prune` will say why.
        // A throwaway folder's settings have no say over the operator's changes, and a draft that grows displaces none.
        let has_grown_draft = self.call.overlay.is_some()
            && ended.as_ref().is_ok_and(|ended| matches!(ended.end.ending, Ending::Drafted(..)));
        if self.call.asked.purpose != Purpose::Explore && !has_grown_draft {
            let _ = self.prune_if_due();
        }
        ended
    }

    fn quarantine(&self) -> Result<Ended> {
        // The quarantine must not wait on its evidence, which a tool could make too large to keep.
        running::quarantine(self.core, self.call, self.trace.clone())?;
        let bundle = self.keep().ok();
        let message = format!(
            "`{}` is declared read-only, and tried to change something. Nothing changed. Its result is withheld and \
             the tool is quarantined. An operator can look with `toolpen show {}`",
            self.call.asked.tool, self.call.ticket.id
        );
        self.finish(Ending::Violation(
            Failure::new(Code::Violation, message),
            bundle.as_ref().map(|bundle| bundle.kept),
        ))
    }

    /// Lands, stages, drafts or shows a mutating call's changes.
    fn dispose(&self, result: Value) -> Result<Ended> {
        let bundle = match self.keep() {
            Ok(bundle) => bundle,
            Err(failure) => return self.fail(failure),
        };
        let (kept, mut notes) = (bundle.kept, Vec::new());
        let ending = match self.call.effects {
            EffectsMode::DryRun => Ending::DryRun(result, Some(kept)),
            // It left every file as it was, so there is nothing to ask about and nothing to undo.
            _ if bundle.set.is_empty() => {
                return self.finish(Ending::Returned { result, evidence: None, kept: Some(kept) });
            }
            // Changes that build on the draft cannot land without it.
            _ if self.changes.has_met_draft() => return self.draft(result, &bundle),
            EffectsMode::Draft if !self.lands_under(EffectsMode::Draft, &bundle) => return self.draft(result, &bundle),
            EffectsMode::Ask if !self.lands_under(EffectsMode::Ask, &bundle) => Ending::Staged(result, kept),
            EffectsMode::Ask | EffectsMode::Auto | EffectsMode::Draft => match self.land(&result, &bundle) {
                Ok(Landing::Landed(ended)) => return Ok(*ended),
                Ok(Landing::Waits(sensitive)) => {
                    notes.extend(sensitive.map(|place| recheck::why_sensitive(self.core, self.call, &place)));
                    notes.extend(self.sent_note());
                    Ending::Staged(result, kept)
                }
                Err(error) if error.code == Code::Unsettled => return Err(error),
                Err(error) => return self.fail(not_landed(&error)),
            },
        };
        let diff = bundle.patch(MAX_REPLY_DIFF_BYTES)?;
        let ended = Ended { diff: Some(diff), notes, ..self.finish(ending)? };
        self.call.repeatable.as_ref().inspect(|call| call.remember_staged(self.core, &self.call.ticket.id, &ended));
        Ok(ended)
    }

    /// Whether the changes land without a person under a mode. Nobody is asked about a server's logs in its private
    /// home, or about what it does there by itself. In a draft that holds only at its start, before it has seen any
    /// call.
    fn lands_under(&self, effects: EffectsMode, Bundle { set, .. }: &Bundle) -> bool {
        let OnRecord { asked, tool, needs_approval, .. } = self.call;
        let is_at_home =
            || tool.manifest().grants.confinement().is_some() && set.places().all(|place| &*place.mount == STATE_MOUNT);
        let is_own = asked.purpose == Purpose::Background;
        match effects {
            EffectsMode::DryRun => false,
            EffectsMode::Draft => is_own && When::Start.is_in(&asked.arguments) && is_at_home(),
            _ if is_at_home() && set.places().all(|place| is_housekeeping(&place.to_string())) => true,
            _ if *needs_approval => false,
            EffectsMode::Auto => true,
            // If an allowance cannot be read, the changes wait.
            EffectsMode::Ask => {
                (is_own && is_at_home()) || allowance::covers_changes(self.core, asked, tool).unwrap_or(false)
            }
        }
    }

    fn draft(&self, result: Value, bundle: &Bundle) -> Result<Ended> {
        if self.cancel.is_cancelled() {
            return self.fail(Failure::cancelled());
        }
        match drafting::add(self.core, self.call, bundle, || self.finish(Ending::Drafted(result, bundle.kept))) {
            Ok(ended) => Ok(Ended { notes: Vec::from_iter(self.sent_note()), ..ended }),
            Err(error) if matches!(error.code, Code::Ledger | Code::Unsettled) => Err(error),
            Err(error) => self.fail(not_landed(&error)),
        }
    }

    /// Lands the changes, unless one is sensitive or the operator has chosen to be asked since the call began.
    fn land(&self, result: &Value, bundle: &Bundle) -> Result<Landing> {
        let (core, OnRecord { asked, tool, ticket, workspace, .. }) = (self.core, self.call);
        let turn = core.landing_turn()?;
        let Conditions { effects, sensitive } =
            recheck::may_land(core, *workspace, &asked.tool, &tool.subject, &bundle.set)?;
        let effects = admit::effects(effects, asked.purpose, tool.is_irreversible());
        if sensitive.is_some() || !self.lands_under(effects, bundle) {
            return Ok(Landing::Waits(sensitive));
        }
        if self.cancel.is_cancelled() {
            return Err(Failure::new(Code::Cancelled, "the call was cancelled").into());
        }
        let mut end = self.end(Ending::Landed(result.clone(), bundle.kept));
        let (notes, receipt) = core.ledger.finish_within(ticket, &mut end, move |commit| {
            let notes = turn.land(&ticket.id, bundle, Direction::Land, commit)?.notes;
            core.record_leftovers(&ticket.id, &notes);
            Ok(notes)
        })?;
        Ok(Landing::Landed(Ended { end, receipt, diff: None, notes }.into()))
    }

    /// Writes the call's changes to their file.
    fn keep(&self) -> Result<Bundle, Failure> {
        let mut writer = self.core.ledger.start_bundle(&self.call.ticket.id).map_err(|error| not_landed(&error))?;
        let set = self.changes.write(&mut writer.out, self.call.toolset.settings.retention.size)?;
        writer.finish(set).map_err(|error| not_landed(&error))
    }

    fn fail(&self, mut failure: Failure) -> Result<Ended> {
        failure.message.extend(self.sent_note().map(|note| format!("\n{note}.")));
        self.finish(Ending::Failed(failure))
    }

    /// Tells of the requests that stand, though the call's file changes have not landed.
    fn sent_note(&self) -> Option<String> {
        // The trace has each request once, however often it was sent.
        let sent = self
            .trace
            .has_sent_unsafe()
            .then(|| self.core.ledger.sent_by(&self.call.ticket.id, self.trace).unwrap_or_default())?;
        let count = sent.iter().filter(|request| !is_safe_method(&request.method)).count().max(1);
        Some(format!("It had sent {} that cannot be taken back", text::count(count, "request")))
    }

    fn finish(&self, ending: Ending) -> Result<Ended> {
        let end = self.end(ending);
        self.core.ledger.finish(&self.call.ticket, &end).map(|receipt| (end, receipt).into())
    }

    fn end(&self, ending: Ending) -> End {
        End { ending, trace: self.trace.clone(), took: self.call.at.elapsed() }
    }

    fn prune_if_due(&self) -> Result<()> {
        let retention = self.call.toolset.settings.retention;
        let Some(oldest_kept) = self.core.ledger.due_for_pruning(retention)? else { return Ok(()) };
        let _turn = self.core.landing_turn()?;
        self.core.ledger.prune_changes(oldest_kept, retention.size).map(drop)
    }
}

/// A guest learns only that it was denied. The model is told which path, by which rule, and what would change it.
fn with_denials(mut failure: Failure, trace: &Trace) -> Failure {
    failure.message.extend(trace.last_denials().iter().map(|denial| format!("\n{denial}")));
    failure
}

/// What a model is told of an error that kept its changes from landing.
fn not_landed(error: &Error) -> Failure {
    let cause = error.logged_for_model();
    if landing::leaves_changes(error) {
        return cause;
    }
    let next = if error.code == Code::Conflict { ": read it again, and call again" } else { "" };
    Failure::new(error.code.clone(), format!("no file changed, because {cause}{next}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::EventKind;

    fn trace(kinds: &[EventKind]) -> Trace {
        let mut trace = Trace::default();
        kinds.iter().for_each(|kind| trace.note(*kind, "/workspace/a", "by a rule"));
        trace
    }

    #[test]
    fn a_read_only_tools_effect_is_a_violation_even_if_the_call_failed() {
        for result in [Ok(Value::Null), Err(Failure::cancelled())] {
            assert_eq!(verdict(Class::ReadOnly, result, &trace(&[EventKind::Write])), Verdict::Violation);
        }
    }

    #[test]
    fn a_mutating_tools_changes_are_settled_only_if_it_succeeded() {
        let judged = |result, kinds| verdict(Class::Mutating, result, &trace(kinds));
        assert_eq!(judged(Ok(Value::Null), &[EventKind::Write]), Verdict::Changed(Value::Null));
        assert_eq!(judged(Ok(Value::Null), &[EventKind::Read]), Verdict::Read(Value::Null));
        assert_eq!(judged(Err(Failure::cancelled()), &[EventKind::Write]), Verdict::Failed(Failure::cancelled()));
    }

    #[test]
    fn a_failed_call_is_told_what_it_was_denied() {
        let judged = verdict(Class::ReadOnly, Err(Failure::new(Code::ToolError, "no")), &trace(&[EventKind::Denial]));
        assert_eq!(
            judged,
            Verdict::Failed(Failure::new(Code::ToolError, "no\ntoolpen denied /workspace/a: by a rule."))
        );
    }

    #[test]
    fn only_a_real_call_on_probation_that_was_denied_nothing_may_be_evidence() {
        let clean = trace(&[EventKind::Read]);
        let counting = Purpose::ALL.iter().filter(|purpose| may_be_evidence(Standing::Probation, **purpose, &clean));
        assert_eq!(Vec::from_iter(counting), [&Purpose::Call, &Purpose::Observe]);
        assert!(!may_be_evidence(Standing::Promoted, Purpose::Call, &clean));
        assert!(!may_be_evidence(Standing::Probation, Purpose::Call, &trace(&[EventKind::Denial])));
    }

    #[test]
    fn a_landing_that_fails_tells_the_model_no_path_of_the_hosts() {
        let told = not_landed(&Error::refused(Code::TooLarge, "/srv/ops: it is too large")).message;
        assert_eq!(told, "no file changed, because toolpen cannot work just now (too_large)");
    }
}
