//! What a confined server does at its start or between calls, as a call of its own.
//!
//! That call has already run, so it is only recorded and judged. It is of the server's background tool, which no client
//! can call, in the run of the call that came last or that had the server started.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Instant;

use super::admit::OnRecord;
use super::{drafting, judge};
use crate::contract::{Code, Digest, EffectsMode, Error, Failure, Fate, Purpose, Result, Time, pack_of};
use crate::ledger::{
    Admission, Asked, CallId, Denied, Ending, Facts, Filter, Followed, Spender, When, Whose, Workspace,
};
use crate::runtime::backend::{Keeper, OwnCall, Settled};
use crate::runtime::core::Core;
use crate::runtime::draft::Draft;
use crate::runtime::toolset::Toolset;
use crate::runtime::toolset::pinned::PinnedTool;
use crate::sandbox::Granted;
use crate::scratch::layer::Overlay;
use crate::scratch::{Scratch, Writes};

/// A server's [`Keeper`]. It must keep neither the host nor the server alive.
pub(super) struct Background {
    core: Weak<Core>,
    tool: String,
    pin: Digest,
    /// Set if the process is its run's own.
    sees_draft: bool,
    /// Set if the process is for replays, of which nothing lands.
    replays: bool,
    draft: Arc<Draft>,
    workspace: Option<Arc<Workspace>>,
    client: String,
    spender: Spender,
}

/// The host, its toolset, and the background tool in that.
type Found = (Arc<Core>, Arc<Toolset>, Arc<PinnedTool>);

impl Background {
    pub(super) fn after(
        core: Weak<Core>,
        asked: &Asked,
        tool: &PinnedTool,
        draft: &Arc<Draft>,
        sees_draft: bool,
    ) -> Self {
        Self {
            core,
            tool: tool.pack.backend.background_tool().map(|tool| tool.contract.name.clone()).unwrap_or_default(),
            pin: tool.subject.digest,
            sees_draft,
            replays: asked.purpose == Purpose::Replay,
            draft: draft.clone(),
            workspace: None,
            client: asked.client.clone(),
            spender: asked.spender.clone(),
        }
    }

    pub(super) fn in_workspace(self, workspace: Option<Arc<Workspace>>) -> Self {
        Self { workspace, ..self }
    }

    fn find(&self) -> Result<Found, Failure> {
        let core = self.core.upgrade().ok_or_else(Failure::cancelled)?;
        let toolset = core.toolset.read().clone();
        let tool = toolset.tool(&self.tool).filter(|tool| tool.subject.digest == self.pin).cloned();
        Ok((core, toolset, tool.ok_or_else(|| Failure::pin_changed(&self.tool))?))
    }

    fn try_to_record(&self, OwnCall { when, ran, overlay, waiting, is_stale }: OwnCall) -> Result<Settled> {
        let (core, toolset, tool) = &self.find()?;
        core.record_toolset(toolset)?;
        let mut asked = Asked {
            started: Time::now(),
            run: self.draft.run.clone(),
            client: self.client.clone(),
            spender: self.spender.clone(),
            has_own_budget: self.workspace.is_some(),
            traceparent: None,
            purpose: Purpose::Background,
            cause: None,
            tool: self.tool.clone(),
            toolset: toolset.digest,
            subject: Some(tool.subject.clone()),
            arguments: when.arguments(),
            marks: Vec::new(),
            keep: toolset.settings.ledger.keep,
        };
        let limits = toolset.settings.limits(&tool.pack.pin.name);
        let rule = |facts: &Facts| tool.claim().terms(facts, Purpose::Background, &limits, true);
        let ticket = match core.ledger.admit(&asked, &tool.subject, &rule)? {
            Admission::Admitted(ticket) => ticket,
            Admission::Denied(Denied::Refused(refusal)) => {
                return core.ledger.refuse(&mut asked, refusal).map(|_| Settled::Lost);
            }
            Admission::Denied(Denied::NeedsTurn) | Admission::Withdrawn(_) => return Ok(Settled::Lost),
        };
        let (id, has_changes) = (ticket.id.clone(), ran.trace.has_changes());
        let call = OnRecord {
            asked: &asked,
            toolset,
            tool,
            effects: if self.replays { EffectsMode::DryRun } else { tool.effects },
            needs_approval: is_stale,
            workspace: self.workspace.as_deref(),
            draft: &self.draft,
            overlay,
            ticket,
            at: Instant::now(),
            repeatable: None,
        };
        let ended = judge::judge_background(core, &call, ran)?;
        let settled = match ended.end.ending {
            Ending::Staged(..) | Ending::DryRun(..) => Settled::Waiting(id.clone()),
            ref ending => judge::settled(&id, ending, has_changes),
        };
        supersede(core, &ended.end.ending, waiting);
        if when == When::Start && has_changes {
            self.supersede_earlier_starts(core, &ended.end.ending, &id)?;
        }
        let (record, reach) = core.ledger.deliver(ended.receipt, asked, ended.end);
        // The review has told of changes at the start, and the next call often takes those over.
        if record.fate == Some(Fate::Pending) && when == When::Between {
            let server = &tool.pack.pin.name;
            core.notify(format!(
                "the server `{server}` changed files {when}, which waits for approval: see `toolpen show {id}`"
            ));
        }
        reach.check().map(|()| settled)
    }

    /// Each new process makes its changes at the start again, and they are not to pile up.
    fn supersede_earlier_starts(&self, core: &Core, ending: &Ending, latest: &CallId) -> Result<()> {
        let filter =
            Filter { tool: Some(self.tool.clone()), fate: Some(Fate::Pending), limit: 100, ..Filter::default() };
        let starts = core.ledger.calls(&filter)?.into_iter().filter(|call| When::Start.is_in(&call.arguments));
        for call in starts.filter(|call| call.id != *latest && call.whose != Whose::Elsewhere) {
            if core.ledger.workspace(&call.run)?.as_ref() == self.workspace.as_deref() {
                supersede(core, ending, Some(&call.id));
            }
        }
        Ok(())
    }

    /// Whether the server's changes in any of these runs could be to files that this process sees.
    fn sees_any_of(&self, runs: &BTreeSet<String>) -> Result<bool> {
        let (core, toolset, tool) = self.find()?;
        let own = tool.granted_in(&core.folder, &toolset, self.workspace.as_deref())?;
        let is_seen = |root: &Path| own.mounts.iter().any(|it| it.root.starts_with(root) || root.starts_with(&it.root));
        for run in runs {
            let theirs = tool.granted_in(&core.folder, &toolset, core.ledger.workspace(run)?.as_ref());
            let writes_here = |theirs: Arc<Granted>| {
                theirs.mounts.iter().any(|mount| mount.writes == Writes::Allowed && is_seen(&mount.root))
            };
            if theirs.map_or(true, writes_here) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Withdraws a server's own call that waits, once a later call that includes its changes has been kept.
pub(super) fn supersede(core: &Core, later: &Ending, waiting: Option<&CallId>) {
    let has_taken_over = matches!(later, Ending::Landed(..) | Ending::Drafted(..) | Ending::Staged(..));
    if let Some(waiting) = waiting.filter(|_| has_taken_over) {
        // If it goes on waiting, its approval only meets a conflict.
        let _ = core.landing_turn().and_then(|_turn| core.ledger.supersede(waiting));
    }
}

impl Keeper for Background {
    fn scratch(&self, granted: Option<&Granted>) -> Result<(Scratch, Option<Overlay>), Failure> {
        let (core, toolset, tool) = self.find()?;
        let own;
        let granted = match granted {
            Some(of_call) => of_call,
            None => {
                own = tool.granted_in(&core.folder, &toolset, self.workspace.as_deref())?;
                &own
            }
        };
        let overlay = self.sees_draft.then(|| drafting::current_overlay(&core, &self.draft, &toolset, granted));
        let overlay = overlay.transpose().map_err(|error| error.logged_for_model())?.transpose()?.flatten();
        Ok((granted.scratch(overlay.clone(), &[], Arc::default())?.for_native_program(), overlay))
    }

    fn record(&self, own: OwnCall) -> Settled {
        let when = own.when;
        self.try_to_record(own).unwrap_or_else(|error| {
            let error = error.about(format!("what `{}` changed {when} is dropped", self.tool));
            self.core.upgrade().inspect(|core| core.notify(error.to_string()));
            Settled::Lost
        })
    }

    fn has_moved_on(&self, followed: &mut Followed, waiting: Option<&CallId>) -> Result<bool, Failure> {
        let core = self.core.upgrade().ok_or_else(Failure::cancelled)?;
        let runs = core.ledger.runs_moved_on(pack_of(&self.tool), followed, waiting);
        let has_moved_on = runs.and_then(|runs| Ok(!runs.is_empty() && self.sees_any_of(&runs)?));
        has_moved_on.map_err(|error: Error| Failure::new(Code::Ledger, error.logged_for_model().message))
    }
}
