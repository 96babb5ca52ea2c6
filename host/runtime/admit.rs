//! Everything that can refuse a call before it runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use super::core::Core;
use super::detach;
use super::slots::Turn;
use super::toolset::{PinnedTool, Toolset};
use crate::contract::{Code, Error, Failure, Label, Limit, Limits, Purpose, Result, Secret, Standing};
use crate::ledger::{Admission, Record, Terms};
use crate::policy::{secrets, standing};

/// Why a call goes no further.
pub(super) enum Stop {
    /// It is refused, on the record.
    Refused(Failure),
    /// The folder changed while it waited, so it must be judged again.
    Stale,
    /// The fleet's ledger cannot be written. The refusal is on this host's record, and reaches the fleet later.
    Unreachable(Error),
    /// The host cannot work.
    Broken(Error),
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

/// Held from before a call runs until its record is complete.
pub(super) struct Place {
    _slot: OwnedSemaphorePermit,
    _turn: Option<Turn>,
}

/// The standing in which a tool may run now, or why it may not.
pub(super) fn standing(tool: &PinnedTool, admission: &Admission, purpose: Purpose) -> Result<Standing, Failure> {
    let name = tool.name();
    match (
        standing::of(&tool.declared, &admission.conduct, admission.is_revoked),
        admission.conduct.quarantined_by.last(),
    ) {
        (Standing::Revoked, _) => Err(revoked(name)),
        _ if admission.conduct.is_drifted => Err(Failure::drifted(&tool.pack.pin.name, name)),
        // An operator may want to watch it misbehave again, and a replay can change nothing.
        (standing, _) if purpose == Purpose::Replay => Ok(standing),
        (_, Some(call)) => {
            let message = format!(
                "`{name}` is quarantined: it is declared read-only, and tried to change something. Use another tool. \
                 An operator can look with `toolpen show {call}`"
            );
            Err(Failure::new(Code::Quarantined, message))
        }
        _ if tool.is_disabled => {
            Err(Failure::new(Code::Disabled, format!("the operator has disabled `{name}`: use another tool")))
        }
        (standing, None) => Ok(standing),
    }
}

/// Whether a person's approval to run the call covers its file changes. It does for a tool that sends requests, whose
/// changes could not be refused apart from those. Any other's still wait for their own, as do changes to sensitive files.
pub(super) fn lands_as_approved(tool: &PinnedTool, record: &Record) -> bool {
    record.purpose == Purpose::Approval && tool.is_irreversible()
}

pub(super) fn revoked(tool: &str) -> Failure {
    Failure::new(
        Code::Revoked,
        format!("`{tool}` is revoked, and will not run again. An operator can pin another version, or roll back"),
    )
}

pub(super) fn pin_changed(tool: &str) -> Failure {
    Failure::new(Code::PinChanged, format!("the version of `{tool}` that was called is no longer pinned and trusted"))
}

/// Waits for the call's turn, and then records its start. The folder, standing and budget are judged at that moment.
pub(super) async fn enter(
    core: &Core,
    tool: &PinnedTool,
    limits: &Limits,
    record: &mut Record,
    is_stale: impl Fn(bool) -> bool,
    cancel: &CancellationToken,
) -> Result<Place, Stop> {
    let mut expects_promoted = tool.declared.is_promoted;
    loop {
        let turn = match expects_promoted {
            true => None,
            false => Some(
                core.slots.turn(tool.name(), &core.folder.lock_named(tool.name()), limits.timeout(), cancel).await?,
            ),
        };
        let slot = core.slots.slot(cancel).await?;
        if is_stale(turn.is_some()) {
            return Err(Stop::Stale);
        }
        if start(core, tool, limits, record, turn.is_some()).await? {
            return Ok(Place { _slot: slot, _turn: turn });
        }
        // The ledger has demoted it, so it needs a turn after all.
        expects_promoted = false;
    }
}

/// Records the call's start and spends its budget. False if it is not promoted and has no turn.
pub(super) async fn start(
    core: &Core,
    tool: &PinnedTool,
    limits: &Limits,
    record: &mut Record,
    has_turn: bool,
) -> Result<bool, Stop> {
    let purpose = record.purpose;
    let judge = |admission: &Admission| {
        let standing = standing(tool, admission, purpose)?;
        let is_budgeted = standing != Standing::Promoted && purpose == Purpose::Call;
        let budget = is_budgeted.then(|| (limits.get(Limit::CallsPerMinute), limits.exceeded(Limit::CallsPerMinute)));
        Ok((standing == Standing::Promoted || has_turn).then_some(Terms { standing, budget }))
    };
    let has_no_violations = core.unwritten.try_lock().is_some_and(|unwritten| unwritten.is_empty());
    if has_no_violations && core.ledger.admit_leased(record, &tool.subject, &judge) {
        return Ok(true);
    }
    detach::before_blocking().await;
    core.write_violations()?;
    let is_admitted = core.ledger.admit(record, &tool.subject, &judge)??;
    if is_admitted && core.ledger.is_shared() {
        // The fleet's answer brings every denial that any host has made by now.
        core.ledger.share().map_err(Stop::Unreachable)?;
        if standing(tool, &core.ledger.admission(&tool.subject)?, purpose)? != Standing::Promoted && !has_turn {
            return Err(Failure::new(
                Code::Demoted,
                format!("`{}` is back on probation as of now: call again", tool.name()),
            )
            .into());
        }
    }
    Ok(is_admitted)
}

/// The tool's own secrets must be set. Its pack's others are read too, to be kept out of replies.
pub(super) fn secrets(
    core: &Core,
    toolset: &Toolset,
    tool: &Arc<PinnedTool>,
) -> Result<BTreeMap<Label, Secret>, Failure> {
    let pack = &tool.pack.pin.name;
    let get = |name: &Label| Ok((name.clone(), secrets::get(&core.folder, toolset.settings.pack(pack), pack, name)?));
    let mut found = tool.manifest().grants.secrets().map(get).collect::<Result<BTreeMap<_, _>, Failure>>()?;
    for name in tool.pack.contents().tools().iter().flat_map(|tool| tool.grants.secrets()) {
        if !found.contains_key(name) {
            found.extend(get(name).ok());
        }
    }
    Ok(found)
}
