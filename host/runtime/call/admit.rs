//! The second stage: everything that can refuse a call or hold it, in the order in which it is checked.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use super::handle::Handle;
use super::process::Process;
use super::relayed::{self, Wording};
use super::repeat::{self, Candidate, Earlier};
use super::requested::Requested;
use super::{arguments, drafting, flow, listed, monitor};
use crate::contract::{Class, Code, EffectsMode, Error, Failure, Limits, Purpose, Result};
use crate::ledger::{Admission, Asked, Denied, End, Facts, Receipt, Ticket, Workspace};
use crate::runtime::backend::{Hold, Job, Prepared, Unprepared};
use crate::runtime::core::Core;
use crate::runtime::draft::Draft;
use crate::runtime::run::Run;
use crate::runtime::slots::ToolTurn;
use crate::runtime::toolset::Toolset;
use crate::runtime::toolset::pinned::PinnedTool;
use crate::runtime::workspace::turn_lock;
use crate::sandbox::{Granted, Sends};
use crate::scratch::layer::Overlay;

/// A promoted tool's call that starts within this time of its check of the operator's files does not check them again.
const FRESH: Duration = Duration::from_millis(1);

/// A call that may run. It keeps its slot, its tool's turn and any process until its record is complete on this host.
pub(super) struct Admitted<'a> {
    pub(super) call: OnRecord<'a>,
    pub(super) prepared: Box<dyn Prepared + 'a>,
    pub(super) hold: Option<Hold>,
    _place: (OwnedSemaphorePermit, Option<ToolTurn>, Vec<OwnedSemaphorePermit>),
}

/// A call whose start is on record.
pub(super) struct OnRecord<'a> {
    pub(super) asked: &'a Asked,
    pub(super) toolset: &'a Toolset,
    pub(super) tool: &'a Arc<PinnedTool>,
    pub(super) effects: EffectsMode,
    /// Its changes wait for a person even where `effects` would land them.
    pub(super) needs_approval: bool,
    pub(super) workspace: Option<&'a Workspace>,
    pub(super) draft: &'a Draft,
    /// The draft as the call sees it, if that reaches into its mounts.
    pub(super) overlay: Option<Overlay>,
    pub(super) ticket: Ticket,
    pub(super) at: Instant,
    /// Set if the model may repeat it, should it have to wait.
    pub(super) repeatable: Option<Candidate<'a>>,
}

/// A call whose record is complete, with what its caller is told beside that.
pub(super) struct Ended {
    pub(super) end: End,
    pub(super) receipt: Receipt,
    /// The changes that were not applied.
    pub(super) diff: Option<String>,
    /// Why the call waits, or what its landing left behind.
    pub(super) notes: Vec<String>,
}

/// Why a call does not run.
pub(super) enum Stop {
    Refused(Failure),
    /// Its start is on record, and it was then held, or refused by the fleet. The error is why its record could not be
    /// completed.
    Recorded(Result<Box<Ended>>),
    /// It is the same as an earlier call, for which the model was told to wait.
    Repeats(Box<Earlier>),
    /// The folder changed while it waited, so it must be looked up again.
    Stale,
    /// The host cannot work, and nothing of the call is on record.
    Broken(Error),
}

impl From<(End, Receipt)> for Ended {
    fn from((end, receipt): (End, Receipt)) -> Self {
        Self { end, receipt, diff: None, notes: Vec::new() }
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Refused(failure)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Broken(error)
    }
}

pub(super) async fn admit<'a>(
    host: &'a Handle,
    run: &Run,
    draft: &'a Arc<Draft>,
    requested: &'a mut Requested,
    cancel: &CancellationToken,
) -> Result<Admitted<'a>, Stop> {
    // First, so that a call which cannot be recorded does not queue, and spends none of its budget.
    if host.is_in_fleet() {
        host.blocking().await.ledger.check_reachable()?;
    }
    if let Some(refusal) = requested.refusal.take() {
        return Err(refusal.into());
    }
    let Requested {
        asked, toolset, tool, workspace, granted, connection, looked, found_landing, is_from_listing, ..
    } = requested;
    let (tool, workspace) = (tool.as_ref().map_err(Failure::clone)?, workspace.as_ref());
    // A mutating call will have to wait and write, so it gains nothing by starting on the caller's thread.
    if tool.declared.class == Class::Mutating {
        host.blocking().await;
    }
    if *found_landing {
        wait_for_landing(host.blocking().await)?;
    }
    if asked.purpose.is_the_models() {
        asked.marks = monitor::marks(host, run, toolset, (tool, granted.as_deref().ok()), asked).await?;
    }
    if tool.pack.is_revoked {
        return Err(Failure::revoked(tool.name()).into());
    }
    // The reader of a server that only links is in no listing, and its contract is toolpen's own.
    if asked.purpose.is_the_models() && *is_from_listing && tool.is_listed() {
        listed::check(host, run, connection.as_deref(), toolset, tool).await?;
    }
    let wording = relayed::check(host, run, toolset, tool, asked).await?;
    let granted = granted.as_deref().map_err(Failure::clone)?;
    let effects = effects(tool.effects, asked.purpose, tool.is_irreversible());
    let named = flow::only_destinations(host, run, toolset, tool, asked).await?;
    let prepared = prepare(host, asked, toolset, tool, granted, effects, named).await?;

    // A request cannot be taken back, so unless all lands at once, a tool that may send an unsafe one is approved first.
    let notes = monitor::reasons_to_hold(&toolset.settings, &tool.pack.pin, &asked.marks);
    let repeatable = Candidate::of(run, asked, toolset, tool, workspace.map(Arc::as_ref));
    if !notes.is_empty() || (wording == Wording::Callers && asks_before_sending(tool, effects, asked.purpose)) {
        let core = host.blocking().await;
        let reminder = repeatable.map(|call| call.check_before_holding(core, &notes)).transpose()?.flatten();
        let ticket = start(host, asked, tool, &granted.limits, true).await?.ok_or(Stop::Stale)?;
        let held = core.ledger.hold(asked, &ticket);
        reminder.filter(|_| held.is_ok()).inspect(|reminder| repeat::warn_unless(reminder.set(&ticket.id)));
        return Err(Stop::Recorded(held.map(|held| Ended { notes, ..held.into() }.into())));
    }

    let share = match run.workspace().map(|_| run.share.get_or_init(|| host.slots().new_share())) {
        Some(share) => Some(host.queued(host.slots().within(share, cancel)).await?),
        None => None,
    };
    let mut needs_turn = !tool.declared.is_promoted;
    loop {
        let (name, timeout) = (tool.name(), granted.limits.timeout());
        let turn = match needs_turn {
            true => {
                let lock = turn_lock(host.folder(), name, workspace.map(Arc::as_ref));
                Some(host.queued(host.slots().turn::<Stop>(name, &lock, timeout, cancel)).await?)
            }
            false => None,
        };
        if let Some(call) = &repeatable {
            call.check_before_running(host.blocking().await)?;
        }
        let mut permits = Vec::new();
        let process = Process { host, asked, toolset, tool, workspace, granted, draft };
        let hold = if tool.pack.backend.background_tool().is_some() {
            process.hold(&*prepared, &mut permits, cancel).await?
        } else {
            None
        };
        let slot = host.queued(host.slots().slot(cancel)).await?;
        let may_have_waited = needs_turn || looked.elapsed() > FRESH;
        if asked.purpose != Purpose::Replay && may_have_waited && toolset.is_stale_for(name) {
            return Err(Stop::Stale);
        }
        let overlay = match &hold {
            Some(hold) => hold.overlay.clone(),
            None => drafting::overlay(host, draft, toolset, granted).await?,
        };
        if let Some(ticket) = start(host, asked, tool, &granted.limits, needs_turn).await? {
            // Whoever approved a held call has not seen what its server had changed by itself.
            let needs_approval = asked.purpose == Purpose::Approval && hold.as_ref().and_then(Hold::waiting).is_some();
            let (at, workspace) = (Instant::now(), workspace.map(Arc::as_ref));
            #[rustfmt::skip]
            let call = OnRecord {
                asked, toolset, tool, effects, needs_approval, workspace, draft, overlay, ticket, at, repeatable,
            };
            permits.extend(share.into_iter().flatten());
            return Ok(Admitted { call, prepared, hold, _place: (slot, turn, permits) });
        }
        // The ledger has demoted it, so it needs a turn after all.
        needs_turn = true;
    }
}

/// Records a call that was refused.
pub(super) fn refuse(core: &Core, Requested { asked, tool, .. }: &mut Requested, failure: Failure) -> Result<Ended> {
    // Mending its arguments would not help a tool that may not run at all, so that comes first.
    let barred = match tool {
        Ok(tool) => tool.claim().standing(&core.ledger.facts(&tool.subject)?, asked.purpose).err(),
        Err(_) => None,
    };
    core.ledger.refuse(asked, barred.unwrap_or(failure)).map(Ended::from)
}

/// A call must not see half of a landing.
fn wait_for_landing(core: &Core) -> Result<(), Stop> {
    match core.landing_turn() {
        Err(error) if error.code == Code::Busy => {
            Err(Failure::new(Code::Busy, format!("a landing is under way, and {}", error.for_model())).into())
        }
        turn => Ok(turn.map(drop)?),
    }
}

/// What becomes of this call's changes, given the operator's `mode` for its tool.
///
/// A person's approval to run a call covers its file changes if the tool sends requests, since those could not be
/// refused apart. Any other's changes still wait for an approval of their own, as do changes to sensitive files.
pub(super) fn effects(mode: EffectsMode, purpose: Purpose, is_irreversible: bool) -> EffectsMode {
    match (purpose, mode) {
        (Purpose::Replay, _) => EffectsMode::DryRun,
        (Purpose::Approval, EffectsMode::Ask) if is_irreversible => EffectsMode::Auto,
        _ => mode,
    }
}

/// Whether a call is held first, since it may send an unsafe request. One that a person has approved is not held again.
pub(crate) fn asks_before_sending(tool: &PinnedTool, effects: EffectsMode, purpose: Purpose) -> bool {
    tool.is_irreversible() && matches!(effects, EffectsMode::Ask | EffectsMode::Draft) && purpose != Purpose::Approval
}

/// Which requests a call really sends.
fn sends(purpose: Purpose, effects: EffectsMode) -> Sends {
    match (purpose, effects) {
        (Purpose::Replay | Purpose::Explore, _) => Sends::Nothing,
        (_, EffectsMode::DryRun) => Sends::Safe,
        _ => Sends::All,
    }
}

/// Checks the arguments, and has the backend get ready.
async fn prepare<'a>(
    host: &'a Handle,
    asked: &Asked,
    toolset: &'a Toolset,
    tool: &'a PinnedTool,
    granted: &'a Granted,
    effects: EffectsMode,
    named: Option<BTreeSet<String>>,
) -> Result<Box<dyn Prepared + 'a>, Failure> {
    let (backend, arguments) = (&*tool.pack.backend, arguments::check(tool, granted, &asked.arguments)?);
    if !backend.prepares_at_once(tool.index) {
        // Only the call that compiles the pack needs a thread for that.
        let _first = host.queued(tool.pack.loading.lock()).await;
        host.blocking().await.load(backend, &granted.limits).map_err(|error| {
            let cause = error.logged_for_model();
            Failure::new(cause.code.clone(), format!("the pack `{}` does not load: {cause}", tool.pack.pin.name))
        })?;
    }
    let (folder, settings, sends) = (host.folder(), &*toolset.settings, sends(asked.purpose, effects));
    let (skills, class, http) = (&tool.pack.skills, tool.declared.class, &tool.manifest().grants.http);
    let job = Job { folder, settings, tool: tool.index, skills, class, granted, arguments, sends, http, named };
    backend.prepare(job).map_err(|unprepared| match unprepared {
        Unprepared::BadArguments(problem) => arguments::refusal(tool, &problem),
        Unprepared::Refused(failure) => failure,
    })
}

/// Records the call's start, in one step with the check of its standing and budget. None if it needs a turn and has
/// none.
async fn start(
    host: &Handle,
    asked: &Asked,
    tool: &PinnedTool,
    limits: &Limits,
    has_turn: bool,
) -> Result<Option<Ticket>, Stop> {
    let rule = |facts: &Facts| tool.claim().terms(facts, asked.purpose, limits, has_turn);
    if let Some(ticket) = host.admit_at_once(asked, &tool.subject, &rule) {
        return Ok(Some(ticket));
    }
    match host.blocking().await.ledger.admit(asked, &tool.subject, &rule)? {
        Admission::Admitted(ticket) => Ok(Some(ticket)),
        Admission::Denied(Denied::NeedsTurn) => Ok(None),
        Admission::Denied(Denied::Refused(failure)) => Err(failure.into()),
        Admission::Withdrawn(refused) => Err(Stop::Recorded(refused.map(|refused| Box::new((*refused).into())))),
    }
}

#[cfg(test)]
mod tests {
    use EffectsMode::{Ask, Auto, DryRun};

    use super::*;

    #[test]
    fn an_approval_covers_the_file_changes_only_of_a_tool_that_sends() {
        assert_eq!([true, false].map(|sends| effects(Ask, Purpose::Approval, sends)), [Auto, Ask]);
        assert_eq!(effects(Ask, Purpose::Call, true), Ask);
        assert_eq!(effects(DryRun, Purpose::Approval, true), DryRun);
    }

    #[test]
    fn a_replay_lands_nothing_and_sends_nothing() {
        assert_eq!(effects(Auto, Purpose::Replay, true), DryRun);
        assert!(sends(Purpose::Replay, DryRun) == Sends::Nothing);
    }

    #[test]
    fn an_explored_call_sends_nothing_and_a_dry_run_only_what_is_safe() {
        assert!(sends(Purpose::Explore, Auto) == Sends::Nothing);
        assert!(sends(Purpose::Call, DryRun) == Sends::Safe);
        assert!(sends(Purpose::Call, Ask) == Sends::All);
    }
}
