//! [`Records`]: reading what has happened. Nothing here gives authority or changes a mount.
//!
//! [`calls`] has single calls, past toolsets and decisions, and [`replay`] runs a call again in scratch. [`status`] is
//! the tools as they stand, [`lacks`] what keeps one from running, and [`profile`] one tool's conduct. [`subject`] tells
//! what a digest or a key is, and [`incident`] all that it touched. [`attention`] is what waits for a person, and
//! [`obstacle`] what stands in the way of a decision. [`rows`] sums calls up for a list, and [`runs`] has whole runs.

mod attention;
mod calls;
mod incident;
mod lacks;
mod obstacle;
mod profile;
mod replay;
mod rows;
mod runs;
mod status;
mod subject;

use std::sync::Arc;

use serde_json::Value;

use crate::contract::Result;
use crate::ledger::{Audit, Head};
use crate::runtime::call::Runner;
use crate::runtime::core::Core;

#[cfg(feature = "cli")]
pub(crate) use self::{
    attention::Attention,
    calls::{Details, Dossier},
    incident::{BlastRadius, Incident},
    profile::Profile,
    rows::ROW_EFFECTS,
    runs::{ListedRun, RunReport, Sent},
    status::{SkillStatus, ToolStatus},
};

#[derive(Clone)]
pub(crate) struct Records {
    core: Arc<Core>,
    /// It makes replays.
    runner: Runner,
}

impl Records {
    pub(crate) fn new(runner: Runner) -> Self {
        Self { core: runner.core.clone(), runner }
    }

    /// The name of the fleet's ledger, if this host is in one.
    pub(crate) fn fleet(&self) -> Option<String> {
        self.core.ledger.fleet()
    }

    /// Sends the fleet what a command has written. It gives a warning if that fails, or if what was read is not whole.
    pub(crate) fn settle(&self) -> Option<String> {
        self.core.ledger.settle()
    }

    /// Checks every hash chain against its records, and against heads that were `saved` earlier.
    pub(crate) fn audit(&self, saved: &[Head]) -> Result<Audit> {
        self.core.ledger.audit(saved)
    }

    pub(crate) fn export(&self, visit: impl FnMut(Value) -> Result<()>) -> Result<()> {
        self.core.ledger.export(visit)
    }
}
