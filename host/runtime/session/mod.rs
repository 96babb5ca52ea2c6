//! [`Session`]: all that a front which serves a model can do. It lists, it calls, and it asks a person.
//!
//! It cannot pin, grant or promote, and it gives out nothing that can. It approves only through a [`Question`], which
//! stands for one of its own calls and is spent by its answer. Its other methods are in [`listing`], [`tokens`] and
//! [`telemetry`].

mod listing;
mod telemetry;
mod tokens;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::call::Runner;
use super::call::requested::{Order, Reason};
use crate::contract::{Code, Failure, Fate, Limits, Listener, Result};
use crate::os;

pub use self::listing::Tool;
pub(crate) use self::listing::WATCH_INTERVAL;
#[cfg(feature = "cli")]
pub(crate) use self::telemetry::Vitals;
#[cfg(feature = "cli")]
pub(crate) use self::tokens::TokenFiles;
pub use super::approval::Approval;
pub use super::call::reply::Call;
pub use super::toolset::skills::Skill;
#[cfg(feature = "cli")]
pub(crate) use crate::policy::tokens::{Holder, Token};

/// One run of one client. A clone belongs to the same run.
#[derive(Clone)]
pub(crate) struct Session(Runner);

/// Whoever waits for a call.
#[derive(Clone, Default)]
pub(crate) struct Caller {
    /// Is told the tool's progress and logs.
    pub(crate) listener: Option<Listener>,
    /// A call that is cancelled by this still gives its record.
    pub(crate) cancel: CancellationToken,
    /// Whether there is a person to ask. If not, a call that needs one ends as staged.
    pub(crate) can_ask: bool,
}

/// Where a call has got to.
pub(crate) enum Step {
    Ended(Call),
    Asks(Question),
}

/// The right to answer for one call that waits, once, and only while the call is as it was shown. It cannot be copied.
pub(crate) struct Question(Approval);

impl Step {
    /// The call as it is now. One that waits stays staged.
    pub(crate) fn unanswered(self) -> Call {
        match self {
            Self::Ended(call) => call,
            Self::Asks(question) => question.unanswered(),
        }
    }
}

impl Question {
    /// What the person is to read.
    pub(crate) fn shown(&self) -> &Approval {
        &self.0
    }

    /// Gives up on an answer. The call stays staged, for an operator to decide.
    pub(crate) fn unanswered(self) -> Call {
        self.0.call
    }
}

impl Session {
    pub(crate) fn new(runner: Runner) -> Self {
        Self(runner)
    }

    pub(crate) fn run_id(&self) -> &str {
        &self.0.run.id
    }

    pub(crate) fn set_client(&self, client: &str) {
        self.0.run.set_client(client);
    }

    /// The host's limits, as they were when it started.
    pub(crate) fn host_limits(&self) -> Limits {
        self.0.core.slots.limits
    }

    /// Loads every pack's code, so that no call has to wait for it. A failure shows when the pack is called.
    pub(crate) fn warm(&self) {
        let Ok(toolset) = self.0.core.toolset() else { return };
        for pack in toolset.packs_in_force() {
            let _ = self.0.core.load(&*pack.backend, &toolset.settings.limits(&pack.pin.name));
        }
    }

    /// Calls a tool for the model.
    pub(crate) async fn call(&self, tool: &str, arguments: Value, caller: &Caller) -> Result<Step> {
        let mut order = Order::new(tool, arguments, Reason::Model);
        order.listener = caller.listener.clone();
        self.step(self.0.perform(order, caller.cancel.clone()).await?, caller).await
    }

    /// Puts on record a call that the front has refused itself.
    pub(crate) async fn refuse(&self, tool: &str, arguments: Value, refusal: Failure) -> Result<Call> {
        let mut order = Order::new(tool, arguments, Reason::Model);
        order.refusal = Some(refusal);
        self.0.perform(order, Default::default()).await
    }

    /// Carries out a person's answer. If that is refused, as when a file has changed meanwhile, the call says why.
    /// A held call that runs may stage changes in its turn, so a second question may follow.
    pub(crate) async fn answer(&self, Question(approval): Question, approves: bool, caller: &Caller) -> Result<Step> {
        let Approval { mut call, seal, .. } = approval;
        let id = call.record.id.clone();
        let decided = match approves {
            true => {
                Box::pin(self.0.approve(id, Some(seal), caller.listener.clone(), caller.cancel.clone())).await.map(Some)
            }
            false => self.0.blocking(move |runner| runner.reject(&id, None)).await.map(|()| None),
        };
        call.record.failure = Some(match decided {
            Ok(Some(mut approved)) => {
                // The ledger keeps only the start of a long result.
                if call.record.fate == Some(Fate::Pending) {
                    (approved.record.result, approved.record.result_digest) = (call.record.result, None);
                }
                return self.step(approved, caller).await;
            }
            Ok(None) => {
                call.record.fate = Some(Fate::Rejected);
                Failure::new(
                    Code::Rejected,
                    "the user declined, and no file changed. Do not repeat the call unless they ask",
                )
            }
            // A fleet that lacks the record is the host's fault, and no refusal.
            Err(error) if error.is_shown_to_model() && error.code != Code::Unshared => error.for_model(),
            Err(error) => return Err(error),
        });
        Ok(Step::Ended(call))
    }

    async fn step(&self, call: Call, caller: &Caller) -> Result<Step> {
        if !caller.can_ask || call.code() != Some(&Code::Staged) {
            return Ok(Step::Ended(call));
        }
        self.0.blocking(|runner| Ok(runner.approval(&call)?.map(Question).map_or(Step::Ended(call), Step::Asks))).await
    }

    /// Runs work that blocks, off the async workers.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let session = self.clone();
        os::off_thread(move || work(&session)).await
    }
}
