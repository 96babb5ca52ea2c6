//! [`Session`]: all that a front which serves a model can do. It lists, it calls, and it asks a person.
//!
//! It cannot pin, grant or promote, and it gives out nothing that can. It approves and allows only through a
//! [`Question`], which stands for one of its own calls and is spent by its answer. Its other methods are in
//! [`listing`], `offers`, `runs`, [`tokens`] and [`telemetry`].

mod listing;
#[cfg(feature = "cli")]
mod offers;
#[cfg(feature = "cli")]
mod runs;
mod telemetry;
mod tokens;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::call::requested::{Order, Reason};
use super::call::{Runner, relayed, repeat};
use crate::contract::{Code, Failure, Fate, Limits, Listener, Result};

pub use self::listing::Tool;
pub(crate) use self::listing::WATCH_INTERVAL;
#[cfg(feature = "cli")]
pub(crate) use self::offers::Reading;
#[cfg(feature = "cli")]
pub(crate) use self::runs::{NamedRuns, Use};
#[cfg(feature = "cli")]
pub(crate) use self::telemetry::Vitals;
#[cfg(feature = "cli")]
pub(crate) use self::tokens::TokenFiles;
pub(crate) use super::approval::Answer;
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

    /// As [`Self::unanswered`], for a question that was put to a client and got no word that a person must have set.
    pub(crate) fn undecided(self) -> Call {
        let note = "The client was asked, and neither approved nor rejected it. It may have declined without showing \
                    the user, so ask them what they want";
        self.0.call.with_note(note)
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

    /// Says that this process makes one call and ends.
    pub(crate) fn expect_one_call(&self) {
        self.0.run.expect_one_call();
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
    ///
    /// An answer can allow only what its question offered. Otherwise it approves the call alone.
    pub(crate) async fn answer(&self, Question(approval): Question, answer: Answer, caller: &Caller) -> Result<Step> {
        let Approval { mut call, seal, offer, .. } = approval;
        let id = call.record.id.clone();
        let decided = match answer {
            Answer::Reject => self.0.blocking(move |runner| runner.reject(&id, None)).await.map(|()| None),
            Answer::Approve | Answer::AllowChanges | Answer::AllowDestination => {
                Box::pin(self.0.approve(id, Some(seal), caller.listener.clone(), caller.cancel.clone())).await.map(Some)
            }
        };
        let call = match decided {
            Ok(Some(mut approved)) => {
                // The ledger may keep only a hash, or the start of a long result.
                approved.record.arguments = call.record.arguments;
                if call.record.fate == Some(Fate::Pending) {
                    (approved.record.result, approved.record.result_digest) = (call.record.result, None);
                    approved = self.0.blocking(|runner| Ok(relayed::note_landed(runner, approved))).await?;
                }
                if let Some(allowance) = offer.filter(|offer| Answer::allowing(offer.kind()) == answer) {
                    self.0.allow(allowance, &mut approved).await;
                }
                approved
            }
            Ok(None) => {
                (call.record.fate, call.record.failure) = (Some(Fate::Rejected), Some(repeat::rejection(&call.record)));
                call
            }
            // A fleet that lacks the record is the host's fault, and no refusal.
            Err(error) if error.is_shown_to_model() && error.code != Code::Unshared => {
                call.record.failure = Some(error.for_model());
                return Ok(Step::Ended(call));
            }
            Err(error) => return Err(error),
        };
        if call.code() == Some(&Code::Staged) || caller.cancel.is_cancelled() {
            return self.step(call, caller).await;
        }
        // The model is about to hear how the call ended, so an equal call is a new one.
        self.0
            .blocking(|runner| {
                let reminder = repeat::reminder_of(&runner.core, &call.record, &call.record.arguments);
                repeat::warn_unless(reminder.and_then(|found| found.map_or(Ok(()), |reminder| reminder.clear())));
                Ok(Step::Ended(call))
            })
            .await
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
        self.0.blocking(|runner| work(&Self(runner.clone()))).await
    }
}
