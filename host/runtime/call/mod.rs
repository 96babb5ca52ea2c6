//! One call, from its arguments to its record. Each stage takes the type that the one before it gives.
//!
//! 1. [`requested`]: the tool is looked up.
//! 2. [`admit`]: all that can refuse or hold the call is checked, including what was [`listed`], its [`arguments`], and
//!    what the [`monitor`] makes of them and of the run's [`flow`]. A [`repeat`] of a call that had to wait ends here.
//!    Otherwise its start goes on record.
//! 3. [`running`]: the backend runs it, and the host watches.
//! 4. [`judge`]: what it did is judged, its changes land after a [`recheck`], and its record is completed.
//!
//! The caller then gets a [`reply`]. [`drafting`] is what a run's draft adds to these stages, and [`threads`] says
//! where all this runs, with a [`handle`] on the core. A confined server's call waits for its [`process`] as it is
//! admitted, and what that does outside calls goes through the last stage as a [`background`] call. A server's prompts
//! and resources are [`relayed`] as calls too.

pub(crate) mod admit;
mod arguments;
mod background;
mod drafting;
mod flow;
mod handle;
mod judge;
mod listed;
mod monitor;
mod process;
pub(crate) mod recheck;
pub(super) mod relayed;
pub(super) mod repeat;
pub(crate) mod reply;
pub(crate) mod requested;
mod running;
mod threads;

use std::sync::Arc;
use std::time::Instant;

use tokio_util::sync::CancellationToken;

use self::admit::{Ended, Stop};
use self::handle::Handle;
use self::reply::Call;
use self::requested::{Order, Requested};
use super::core::Core;
use super::run::Run;
use super::traceparent;
use crate::contract::{Code, Result};
use crate::os;

/// Makes calls for one run. It can reach the whole core, so no front is given one.
#[derive(Clone)]
pub(crate) struct Runner {
    pub(crate) core: Arc<Core>,
    pub(crate) run: Arc<Run>,
    /// The W3C trace context for its calls' records.
    pub(crate) traceparent: Option<Arc<str>>,
    /// Set if a request has named `run`: the run of that request's connection.
    connection: Option<Arc<Run>>,
    _open: Arc<Open>,
}

/// Stops a core's servers when its last runner goes, while what they then write can still be recorded.
struct Open(Arc<Core>);

impl Drop for Open {
    fn drop(&mut self) {
        self.0.stop_servers();
    }
}

impl Runner {
    pub(crate) fn new(core: Arc<Core>, run: Run) -> Self {
        Self { _open: Open(core.clone()).into(), core, run: run.into(), traceparent: None, connection: None }
    }

    /// A runner for another run on the same core.
    pub(crate) fn for_run(&self, run: Run) -> Self {
        Self { run: run.into(), connection: None, ..self.clone() }
    }

    /// A runner for a run that this one's client has named in a request.
    #[cfg(feature = "cli")]
    pub(super) fn for_named_run(&self, run: Arc<Run>) -> Self {
        Self { run, connection: Some(self.run.clone()), ..self.clone() }
    }

    /// This runner, with a W3C trace context for its calls' records. One that is not valid is ignored.
    pub(crate) fn with_traceparent(&self, given: &str) -> Self {
        Self { traceparent: traceparent::valid_part(given.trim()).map(Into::into), ..self.clone() }
    }

    /// Takes a call as far as it goes. An `Err` means that the host cannot work: a refusal is a [`Call`] too.
    pub(crate) async fn perform(&self, mut order: Order, cancel: CancellationToken) -> Result<Call> {
        let (core, run, traceparent) = (self.core.clone(), self.run.clone(), self.traceparent.clone());
        let stop = cancel.clone();
        order.connection = self.connection.clone();
        let work =
            |placement| async move { perform(&Handle::new(core, placement), &run, traceparent, order, &stop).await };
        threads::drive(&self.core.slots.threads, cancel, work).await
    }

    /// Runs work that blocks, off the async workers.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (runner, thread) = (self.clone(), self.core.slots.threads.clone().acquire_owned().await);
        os::off_thread(move || work(&runner).inspect(|_| drop(thread))).await
    }
}

async fn perform(
    host: &Handle,
    run: &Run,
    traceparent: Option<Arc<str>>,
    mut order: Order,
    cancel: &CancellationToken,
) -> Result<Call> {
    let (waited, mut repeated) = (Instant::now(), None);
    let entered = if run.workspace.get().is_none() { run.enter(host.blocking().await, None) } else { Ok(()) };
    let run = match entered {
        // The refusal must not go on the record of a run that is another client's.
        Err(taken) if taken.code == Code::RunTaken => {
            order.refusal = Some(taken.for_model());
            &run.for_refusal()?
        }
        entered => entered.map(|()| run)?,
    };
    let (requested, Ended { end, receipt, diff, notes }) = loop {
        let mut requested = Requested::look_up(host, run, traceparent.as_deref(), &mut order).await?;
        let ran =
            match admit::admit(host, run, order.draft.as_ref().unwrap_or(&run.draft), &mut requested, cancel).await {
                Ok(admitted) => {
                    let finished = running::run(host, &admitted, &order, cancel).await?;
                    Ok(judge::judge(host, admitted, finished, cancel).await?)
                }
                Err(stop) => Err(stop),
            };
        let ended = match ran {
            Ok(ended) => ended,
            Err(Stop::Recorded(ended)) => *ended?,
            Err(Stop::Refused(failure)) => admit::refuse(host.blocking().await, &mut requested, failure)?,
            Err(Stop::Repeats(earlier)) => {
                requested.asked.cause = Some(earlier.id().clone());
                admit::refuse(host.blocking().await, &mut requested, repeated.insert(earlier).refusal())?
            }
            Err(Stop::Broken(error)) => host.blocking().await.ledger.abandon(&mut requested.asked, error)?.into(),
            Err(Stop::Stale) => {
                order.arguments = requested.asked.arguments;
                continue;
            }
        };
        break (requested, ended);
    };

    let Requested { asked, toolset, tool, .. } = requested;
    let (record, reach) = host.deliver(receipt, asked, end).await;
    host.report(&record, waited.elapsed());
    if let Ok(tool) = &tool {
        monitor::note_ended(host, run, &toolset, tool, &record).await;
    }
    host.bound_values(&toolset).await;
    // No call is answered before the fleet has its record.
    reach.check()?;
    let call = Call::new(record, tool.as_deref().ok()).with(diff, notes);
    // A tool that has been stopped since is refused for that, and its result stays withheld.
    let Ok(tool) = &tool else { return Ok(call) };
    let (Some(earlier), Some(Code::Repeated)) = (repeated, call.code()) else {
        return Ok(relayed::note_links(run, &toolset, tool, call));
    };
    let earlier = earlier.hand_over(!cancel.is_cancelled())?;
    monitor::note_ended(host, run, &toolset, tool, &earlier.record).await;
    Ok(relayed::note_links(run, &toolset, tool, earlier))
}
