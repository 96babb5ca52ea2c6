//! Holding a call to the contract that its client was shown.
//!
//! A client that has listed the tools may be working from that listing still, so it can call only what that showed.

use super::admit::Stop;
use super::handle::Handle;
use crate::contract::{Code, Failure, Result, Time};
use crate::ledger::Ledger;
use crate::runtime::run::Run;
use crate::runtime::toolset::Toolset;
use crate::runtime::toolset::pinned::PinnedTool;

/// What a run's last listing had of a tool.
enum Shown {
    Same,
    OtherContract,
    Nothing,
}

/// A run that a request names may never have listed the tools itself. The listing of its `connection` then counts.
pub(super) async fn check(
    host: &Handle,
    run: &Run,
    connection: Option<&Run>,
    toolset: &Toolset,
    tool: &PinnedTool,
) -> Result<(), Stop> {
    let mut shown = last_listing(host, run, toolset, tool).await?;
    if let (None, Some(connection)) = (&shown, connection) {
        shown = last_listing(host, connection, toolset, tool).await?;
    }
    let what = match shown {
        None | Some(Shown::Same) => return Ok(()),
        Some(Shown::OtherContract) => "has changed",
        Some(Shown::Nothing) => "is new",
    };
    let message = format!(
        "the contract of `{}` {what} since the tools were listed: list them again, and read it first",
        tool.name()
    );
    Err(Failure::new(Code::StaleListing, message).into())
}

/// None if the run has not listed the tools.
async fn last_listing(host: &Handle, run: &Run, toolset: &Toolset, tool: &PinnedTool) -> Result<Option<Shown>> {
    // In a fleet, its last listing may have come from another host, with another lock.
    if !run.spans_hosts {
        let seen = host.lock(&run.seen).await;
        let same = seen.as_ref().map(|seen| seen.contracts.get(tool.name()).map(|it| *it == tool.contract_digest));
        // A run that a client has named outlasts the process that listed the tools for it.
        if same.is_some() || !run.is_named_by_client() || host.surely_has_no_listing(&run.id) {
            return Ok(same.map(Shown::of));
        }
    }
    on_record(&host.blocking().await.ledger, run, toolset, tool)
}

fn on_record(ledger: &Ledger, run: &Run, toolset: &Toolset, tool: &PinnedTool) -> Result<Option<Shown>> {
    let Some((digest, _)) = ledger.last_listing(&run.id, Time(i64::MAX))? else { return Ok(None) };
    if digest == toolset.digest {
        return Ok(Some(Shown::Same));
    }
    let mut listed = ledger.toolsets(&digest.to_string())?.into_iter().flat_map(|past| past.tools);
    Ok(Some(Shown::of(listed.find(|listed| listed["name"] == tool.name()).map(|listed| listed == tool.listing))))
}

impl Shown {
    /// From whether the tool had the same contract, if it was listed.
    fn of(is_same: Option<bool>) -> Self {
        is_same.map_or(Self::Nothing, |is_same| if is_same { Self::Same } else { Self::OtherContract })
    }
}
