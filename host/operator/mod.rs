//! [`Operator`]: every decision that gives or takes authority. No front that serves a model has one.
//!
//! A pack is got by [`fetch`], and a server listed by [`servers`], after [`confining`] it. Either gets a [`review`],
//! whose changes [`compare`] finds, with its [`sites`] bound and the [`unreachable`] ones pointed out. With the
//! operator's [`consent`] it goes to [`pinning`]. One that would replace a pin may wait among the held [`updates`], as
//! may what [`sources`] finds. [`promotion`], [`revocation`] and [`waivers`] change what is believed of a tool, and
//! [`observation`] gathers the evidence. [`undo`] takes one call back, and [`run`] decides on many as one. The rest is
//! upkeep: `sign_in`, [`tokens`] and a client's own [`mounts`], [`export`], [`verify`] and [`prune`].

mod compare;
mod confining;
mod consent;
mod export;
mod fetch;
mod mounts;
mod observation;
mod pinning;
mod promotion;
mod prune;
mod review;
mod revocation;
pub(crate) mod run;
mod servers;
#[cfg(feature = "cli")]
mod sign_in;
mod sites;
mod sources;
mod tokens;
mod undo;
mod unreachable;
mod updates;
mod verify;
mod waivers;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::contract::{Code, Digest, Error, Result};
use crate::ledger::{Action, CallId};
use crate::policy::{self, Folder, Lock};
use crate::runtime::allowance::AllowanceKind;
use crate::runtime::approval::Approval;
use crate::runtime::call::Runner;
use crate::runtime::call::reply::Call;
use crate::runtime::core::Core;

pub(crate) use self::consent::Exceptions;
pub(crate) use self::fetch::Source;
pub(crate) use self::review::{Review, bindable};
pub(crate) use self::undo::check_undo_order;
#[cfg(feature = "cli")]
pub(crate) use self::{
    confining::SandboxWishes,
    export::Export,
    observation::Observed,
    promotion::{Candidacy, Evidence},
    servers::Wanted,
    sites::{Needs, Unconfirmed, WEB_SAMPLE},
    sources::{Candidate, Checked},
    undo::Undone,
    updates::{Drifted, Update},
    waivers::Screening,
};

#[derive(Clone)]
pub(crate) struct Operator {
    pub(crate) core: Arc<Core>,
    /// It makes the operator's own calls, and names the client through which they decide.
    runner: Runner,
}

impl Operator {
    pub(crate) fn new(runner: Runner) -> Self {
        Self { core: runner.core.clone(), runner }
    }

    pub(crate) fn folder(&self) -> &Folder {
        &self.core.folder
    }

    /// What to ask a person about a call, if it waits for an answer.
    pub(crate) fn approval(&self, call: &Call) -> Result<Option<Approval>> {
        self.runner.approval(call)
    }

    /// Lands a staged call's changes, or runs a held call. With `shown`, only if the call still has that seal.
    pub(crate) async fn approve(&self, id: CallId, shown: Option<Digest>, cancel: CancellationToken) -> Result<Call> {
        self.runner.approve(id, shown, None, cancel).await
    }

    /// What to ask a person about a call that they may approve with an allowance, of this kind if one is given.
    pub(crate) fn approval_offering(&self, id: &CallId, kind: Option<AllowanceKind>) -> Result<Approval> {
        self.runner.approval_offering(id, kind)
    }

    /// Approves a call as it was shown, and allows what it offered for the rest of the call's run.
    pub(crate) async fn approve_and_allow(&self, shown: Approval, cancel: CancellationToken) -> Result<Call> {
        let mut call = self.approve(shown.id().parse()?, Some(shown.seal), cancel).await?;
        if let Some(allowance) = shown.offer {
            self.runner.allow(allowance, &mut call).await;
        }
        Ok(call)
    }

    pub(crate) fn reject(&self, id: &CallId, shown: Option<Digest>) -> Result<()> {
        self.runner.reject(id, shown)
    }

    /// Sends the fleet all that it lacks of this host's records, and gives its name. `progress` is told how many links
    /// of how many it has.
    pub(crate) fn move_ledger(&self, progress: &dyn Fn(u64, u64)) -> Result<String> {
        let unset = "no PostgreSQL URL is set: set TOOLPEN_LEDGER, or `url` under [ledger] in toolpen.toml";
        let fleet = self.core.ledger.fleet().ok_or_else(|| Error::usage(Code::NoFleet, unset))?;
        self.core.ledger.send_all(progress).map_err(|error| error.and("Run this again to go on")).map(|()| fleet)
    }

    fn decide(&self, action: Action, pack: Option<&str>, subject: impl ToString) -> Result<()> {
        self.core.ledger.decide(&policy::decision(action, pack, subject))
    }

    /// Writes the lock, with every revocation that the ledger knows, so that an older lock's next commit has them too.
    fn write_lock(&self, mut lock: Lock) -> Result<()> {
        let mut known = self.core.ledger.revocations()?;
        known.retain(|subject, _| lock.revocations.iter().all(|revocation| revocation.subject != *subject));
        lock.revocations.extend(known.into_values());
        lock.write(self.folder())?;
        // After a move to another filesystem, the folder is known by its lock.
        self.folder().check_in().map(drop)
    }
}
