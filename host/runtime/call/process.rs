//! Getting a confined server's process for a call: the right one, alone, and in step with the disk.

use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use super::admit::Stop;
use super::background::Background;
use super::handle::Handle;
use super::{drafting, running};
use crate::contract::{EffectsMode, Purpose};
use crate::ledger::{Asked, Workspace};
use crate::runtime::backend::{Hold, Prepared, Waking};
use crate::runtime::draft::Draft;
use crate::runtime::toolset::Toolset;
use crate::runtime::toolset::pinned::PinnedTool;
use crate::sandbox::Granted;

/// A call that is about to be admitted, and needs a process.
pub(super) struct Process<'a> {
    pub(super) host: &'a Handle,
    pub(super) asked: &'a Asked,
    pub(super) toolset: &'a Toolset,
    pub(super) tool: &'a PinnedTool,
    pub(super) workspace: Option<&'a Arc<Workspace>>,
    pub(super) granted: &'a Granted,
    pub(super) draft: &'a Arc<Draft>,
}

impl Process<'_> {
    /// Waits for the process's turn, and wakes it. The call keeps the `permits` that this adds for as long as the hold.
    pub(super) async fn hold(
        &self,
        prepared: &dyn Prepared,
        permits: &mut Vec<OwnedSemaphorePermit>,
        cancel: &CancellationToken,
    ) -> Result<Option<Hold>, Stop> {
        let Self { host, asked, tool, workspace, granted, draft, .. } = *self;
        let core = host.blocking().await;
        loop {
            let needs_own = self.needs_own().await?;
            let own = match asked.purpose {
                Purpose::Replay => Some(format!("the replays of {} in {:?}", draft.run, workspace.map(|own| &own.run))),
                _ => needs_own.then(|| draft.run.clone()),
            };
            permits.clear();
            if let Some(own) = &own {
                // A run's calls first wait for each other, so that they take up only one of the server's processes.
                let line = host.slots().line_for(&format!("{} for {own}", tool.pack.pin.name));
                for scarce in [line, tool.pack.run_processes.clone()] {
                    permits.push(host.queued(host.slots().take(scarce, cancel)).await?);
                }
            }
            let Some((resident, launch)) = prepared.resident(own.as_deref()) else { return Ok(None) };
            let turn = host.queued(host.slots().take(resident.turn.clone(), cancel)).await?;
            if self.toolset.is_stale_for(tool.name()) && asked.purpose != Purpose::Replay {
                return Err(Stop::Stale);
            }
            // The run may have begun a draft while this call waited.
            if self.needs_own().await? == needs_own {
                let keeper = Background::after(host.for_other_threads(), asked, tool, draft, needs_own);
                let keeper = Arc::new(keeper.in_workspace(workspace.cloned()));
                let witness = running::witness(host.for_other_threads(), tool);
                let may_start = || {
                    let facts = core.ledger.facts(&tool.subject).map_err(|error| error.logged_for_model())?;
                    tool.claim().standing(&facts, asked.purpose).map(drop)
                };
                let waking = Waking { tool: tool.name(), granted, launch, keeper, witness, cancel };
                return Ok(Some(resident.wake(turn, waking, may_start).await?));
            }
        }
    }

    /// Whether the call needs a process of its run's own: it sees the run's draft, may begin one, or is in a workspace.
    async fn needs_own(&self) -> Result<bool, Stop> {
        let overlay = drafting::overlay(self.host, self.draft, self.toolset, self.granted).await?;
        Ok(overlay.is_some() || self.tool.effects == EffectsMode::Draft || self.workspace.is_some())
    }
}
