//! What every kind of backend does.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::compiler::Compiler;
use super::confined::{Hold, Resident};
use crate::contract::{
    Class, Descriptions, Digest, Error, Failure, HttpRule, Label, Limits, Listener, Result, Skill, Trace,
};
use crate::pack::ToolManifest;
use crate::policy::{Folder, Pin, Settings};
use crate::review::diff::Version;
use crate::review::{filter, skill};
use crate::sandbox::{Granted, Ran, Sends, StandIn};
use crate::scratch::layer::Overlay;
use crate::upstream::{Launch, Resources, Witness};

/// A pin's file, opened. It outlives a reload, along with its compiled code or its connection.
pub(crate) trait Backend: Send + Sync {
    /// The file that the pin's digest is of.
    fn bytes(&self) -> &[u8];
    fn tools(&self) -> &[ToolManifest];
    /// The tool that stands for what it does outside calls, if it is a confined server.
    fn background_tool(&self) -> Option<&ToolManifest> {
        None
    }
    /// The resources that a tool reads, if it is a server's reader.
    fn resources(&self, _tool: usize) -> Option<&Resources> {
        None
    }
    /// Every skill in its file, for the filter to judge. Those that are served are in `PinnedPack::skills`.
    fn packed_skills(&self) -> &[Skill];
    /// Who stands behind it: all whose change has the class `identity`.
    fn publisher(&self) -> Value;
    /// What runs its skills' scripts, if anything does.
    fn script_runner(&self) -> Option<skill::Runner<'_>>;
    /// The digest of the code that is compiled for it, if any is.
    fn code(&self) -> Option<Digest>;
    /// The pin that it would get.
    fn pin(&self, source: String) -> Result<Pin>;
    /// Its text, as the filter reads it.
    fn as_source(&self, digest: Digest, mode: Descriptions) -> filter::Source<'_>;
    /// Its contracts, as two versions are compared.
    fn as_version(&self) -> Version;

    /// The schema that a tool's arguments are held to.
    fn input_schema(&self, tool: usize) -> &Value;
    /// A tool's class, and whether the operator has vouched that it is read-only. That is never `honoured` under some
    /// settings.
    fn class(&self, tool: &ToolManifest, has_promotion: bool, honoured: bool, settings: &Settings) -> (Class, bool);
    /// The stored secrets that it uses.
    fn secrets<'a>(&'a self, settings: &'a Settings) -> Vec<&'a Label>;
    /// What would stop its calls on this machine, or is set for it in vain.
    fn lacks(&self, folder: &Folder, settings: &Settings) -> Vec<Error>;

    /// Whether [`Self::prepare`] can be called now for a tool without blocking. If not, the call first gets a thread of
    /// its own, and [`Self::load`] is called.
    fn prepares_at_once(&self, tool: usize) -> bool;
    /// Gets it ready to run. This may block for long.
    fn load(&self, compiler: &Compiler, limits: &Limits) -> Result<()>;
    /// Fetches the code that its pin names, if that is not here. Gives what the operator should know of it.
    fn install(&self, _: &Folder) -> Result<Option<String>> {
        Ok(None)
    }
    /// Lets its processes save their work, and ends them.
    fn stop(&self) {}
    /// Does all that could refuse a call, so that it runs as soon as it is admitted.
    fn prepare<'a>(&'a self, job: Job<'a>) -> Result<Box<dyn Prepared + 'a>, Unprepared>;
}

/// One call, as a backend is given it.
pub(crate) struct Job<'a> {
    pub(crate) folder: &'a Folder,
    pub(crate) settings: &'a Settings,
    /// The tool's place among the backend's.
    pub(crate) tool: usize,
    /// The skills of its pack that are served. It may reach no others.
    pub(crate) skills: &'a [Skill],
    pub(crate) class: Class,
    pub(crate) granted: &'a Granted,
    /// They fit the tool's schema.
    pub(crate) arguments: Value,
    pub(crate) sends: Sends,
    /// The tool's HTTP rules, with their slots bound.
    pub(crate) http: &'a [HttpRule],
    /// Set if the monitor keeps the call, within its patterns, to these destinations.
    pub(crate) named: Option<BTreeSet<String>>,
}

/// Why a backend cannot take a call.
pub(crate) enum Unprepared {
    /// What is wrong with its arguments.
    BadArguments(String),
    Refused(Failure),
}

impl From<Failure> for Unprepared {
    fn from(failure: Failure) -> Self {
        Self::Refused(failure)
    }
}

/// A call that only waits to be admitted.
#[async_trait]
pub(crate) trait Prepared: Send + Sync {
    /// The arguments as the tool gets them.
    fn arguments(&self) -> &Value;
    /// The process that is to take it, if it is a confined server's, and how that is started. `own` is the run that is
    /// to have it to itself. This may block.
    fn resident(&self, _own: Option<&str>) -> Option<(Arc<Resident>, Launch)> {
        None
    }
    async fn run(&self, ties: Ties<'_>) -> Finished;
}

/// What ties a running call to the host.
pub(crate) struct Ties<'a> {
    pub(crate) supervisor: Arc<dyn Supervisor>,
    pub(crate) listener: Option<Listener>,
    pub(crate) stand_in: Option<Arc<dyn StandIn>>,
    /// Its run's draft, if that reaches into its mounts.
    pub(crate) draft: Option<Overlay>,
    pub(crate) hold: Option<&'a Hold>,
    /// It is filled as the call runs, so that the host can watch.
    pub(crate) trace: &'a Arc<Mutex<Trace>>,
    pub(crate) cancel: &'a CancellationToken,
}

/// Is asked before anything leaves the host, and puts it on record. Its methods may block.
pub(crate) trait Supervisor: Send + Sync {
    /// Allows a sandboxed call's request, unless its tool has been revoked since the call began.
    fn allow_request(&self, method: &str, url: &str) -> Result<(), Failure>;
    /// Allows a whole call to be sent, unless its tool may no longer run at all.
    fn allow_call(&self, method: &str, address: &str) -> Result<(), Failure>;
    /// Who is told what a server's connection finds. It outlasts the call.
    fn witness(&self) -> Arc<dyn Witness>;
}

/// What a backend reports of a call.
pub(crate) enum Finished {
    /// It ran on the scratch layer, which holds its changes.
    Sandboxed(Ran),
    /// It was sent where no sandbox watches, so whatever it did is done.
    Sent(Result<Value, Failure>, Trace),
    /// It is a dry run of what cannot show its changes, so it was not sent.
    Skipped(Value),
    /// It was stopped before it was sent.
    Unsent(Failure),
}
