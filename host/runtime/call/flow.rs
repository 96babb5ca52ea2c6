//! Marking a call by what its run has seen. Only a call that can send to an unnamed destination reads the ledger.

use super::handle::Handle;
use crate::contract::{Mark, Result, pack_of};
use crate::ledger::{Asked, Traced};
use crate::review::monitor::flow::Sources;
use crate::runtime::allowance;
use crate::runtime::run::{Flow, Run};
use crate::runtime::toolset::Toolset;
use crate::runtime::toolset::pinned::PinnedTool;

/// The call's marks of the kind `flow`.
pub(super) async fn marks(
    host: &Handle,
    run: &Run,
    toolset: &Toolset,
    tool: &PinnedTool,
    asked: &Asked,
) -> Result<Vec<Mark>> {
    let mut unnamed = allowance::unnamed(toolset, tool, &asked.arguments);
    if unnamed.is_empty() {
        return Ok(Vec::new());
    }
    let (core, pack) = (host.blocking().await, &tool.pack.pin.name);
    let is_shared = run.monitor.lock().is_shared;
    let Flow { cursor, seen } = &mut *run.flow.lock();
    let mut running = Vec::new();
    core.ledger.traces_since(&run.id, is_shared, cursor, &mut |call: &Traced| {
        let (pack, id) = (pack_of(&call.tool), call.id.to_string());
        // The grants of another version say nothing of this call.
        let ran = toolset.tool(&call.tool).filter(|tool| Some(tool.subject.identity) == call.identity);
        let grants = ran.map(|tool| &tool.manifest().grants);
        let most = Sources::allowed_by(grants);
        if call.is_running {
            running.push((pack.to_owned(), id, most));
        } else if seen.lacks(pack, most) {
            seen.note(pack, &id, call.trace().map_or(most, |trace| Sources::of(&trace, grants)));
        }
    })?;
    // A call that still runs has no trace yet, and may have told the model anything in its log. So until it ends, it
    // counts for all that its grants allow.
    let mut seen = seen.clone();
    running.iter().for_each(|(pack, id, most)| seen.note(pack, id, *most));
    allowance::drop_allowed(core, (&asked.run, &asked.client), pack, &mut unnamed)?;
    Ok(seen.marks(&unnamed, |from| toolset.settings.pack(pack).accepts(from)))
}
