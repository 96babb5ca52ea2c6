//! A call in a run with a draft: what it sees of the draft, and how its changes join it.

use super::admit::{OnRecord, Stop};
use super::handle::Handle;
use super::recheck;
use crate::contract::limits::Unit;
use crate::contract::{Code, Error, Failure, Limit, Result, text};
use crate::ledger::{Bundle, Subject};
use crate::runtime::core::Core;
use crate::runtime::draft::{Draft, Known};
use crate::runtime::toolset::Toolset;
use crate::sandbox::Granted;
use crate::scratch::layer::Overlay;

/// The draft as a call with these grants is to see it. None if none of it lies in the call's mounts.
pub(super) async fn overlay(
    host: &Handle,
    draft: &Draft,
    toolset: &Toolset,
    granted: &Granted,
) -> Result<Option<Overlay>, Stop> {
    if granted.mounts.is_empty() {
        return Ok(None);
    }
    if toolset.has_drafting_packs && draft.is_shared && host.is_in_fleet() {
        draft.check_is_here(&host.blocking().await.ledger)??;
    }
    let state = host.lock(&draft.known).await.as_ref().map(|known| known.state);
    let is_current = match state {
        // No draft can begin, so this costs the usual call nothing.
        Some(None) if !toolset.has_drafting_packs => return Ok(None),
        Some(state) => host.is_draft_seen_as(&draft.run, state),
        None => false,
    };
    let see = |known: &Known| see(draft, known, toolset, granted, |subject| host.is_seen_revoked(subject));
    if let Some(seen) = is_current.then(|| draft.known.try_lock()?.as_ref().map(see)).flatten() {
        return Ok(seen?);
    }
    Ok(current_overlay(host.blocking().await, draft, toolset, granted).map_err(|error| unusable(draft, error))??)
}

/// Does what [`overlay`] does, after asking the ledger in any case.
pub(super) fn current_overlay(
    core: &Core,
    draft: &Draft,
    toolset: &Toolset,
    granted: &Granted,
) -> Result<Result<Option<Overlay>, Failure>> {
    let mut known = draft.known.lock();
    let known = draft.refresh(&core.ledger, &mut known)?;
    Ok(see(draft, known, toolset, granted, |subject| core.ledger.is_seen_revoked(subject)))
}

fn see(
    draft: &Draft,
    known: &Known,
    toolset: &Toolset,
    granted: &Granted,
    is_seen_revoked: impl Fn(&Subject) -> bool,
) -> Result<Option<Overlay>, Failure> {
    if !granted.mounts.iter().any(|mount| known.overlay().reaches(&mount.root)) {
        return Ok(None);
    }
    let is_revoked = |subject: &Subject| {
        [&subject.digest.to_string(), &subject.publisher].iter().any(|name| toolset.revoked.contains(*name))
            || is_seen_revoked(subject)
    };
    match known.authors.iter().find(|(_, subject)| is_revoked(subject)) {
        Some((tool, _)) => Err(draft.stopped_by(tool)),
        None => Ok(Some(known.overlay().clone())),
    }
}

/// A draft that cannot be read stops its own run, and no other.
fn unusable(draft: &Draft, error: Error) -> Stop {
    if error.code == Code::Ledger {
        return error.into();
    }
    let Failure { code, message } = error.logged_for_model();
    let next = format!("Ask the user to drop it with `toolpen reject --run {}`", text::shell_word(&draft.run));
    Failure::new(code, format!("this run's draft cannot be used: {message}. {next}")).into()
}

/// Adds a call's changes to its run's draft. They are part of it once `commit` has succeeded.
pub(super) fn add<T>(core: &Core, call: &OnRecord, bundle: &Bundle, commit: impl FnOnce() -> Result<T>) -> Result<T> {
    let OnRecord { tool, toolset, ticket, workspace, draft, overlay, .. } = call;
    let _turn = core.landing_turn()?;
    recheck::may_draft(core, *workspace, tool.name(), &tool.subject, &bundle.set)?;
    let (own, all) = (core.ledger.draft(&draft.run)?.map_or(0, |draft| draft.bytes), core.ledger.drafted_bytes()?);
    let decide = "Ask the user to approve or reject";
    if let Err(exceeded) = toolset.settings.limits(&tool.pack.pin.name).check(Limit::DraftBytes, own + bundle.size()) {
        let Failure { code, message } = exceeded.into();
        return Err(Failure::new(code, format!("{message}. {decide} the draft of the run {}", draft.run)).into());
    }
    if all + bundle.size() > toolset.settings.retention.size {
        let size = Unit::Bytes.show(toolset.settings.retention.size);
        let message = format!(
            "all runs' drafts would pass `size` under [retention] in toolpen.toml, which is {size}. {decide} some"
        );
        return Err(Failure::new(Code::LimitRetention, message).into());
    }
    draft.add(core, (&ticket.id, tool.name(), &tool.subject), bundle, overlay.as_ref(), commit)
}
