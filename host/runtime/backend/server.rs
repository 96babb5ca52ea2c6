//! A pinned MCP server as a backend: each call is sent to it, in a sandbox if it is confined.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::compiler::Compiler;
use super::confined::{Hold, Resident, Residents};
use super::interface::{Backend, Finished, Job, Prepared, Ties, Unprepared};
use crate::confine::{Offline, Recorder};
use crate::contract::confinement::Package;
use crate::contract::{
    Class, Code, Descriptions, Digest, Error, EventKind, Failure, Label, Limit, Limits, Result, SERVER_CALL, Skill,
    TUNNEL, Trace, content,
};
use crate::pack::ToolManifest;
use crate::policy::{Folder, Given, Pin, ServerSettings, Settings, store};
use crate::review::diff::Version;
use crate::review::{filter, skill};
use crate::sandbox::Sends;
use crate::upstream::package::{self, Request};
use crate::upstream::sandboxed::Sandbox;
use crate::upstream::{self, Answer, Delivery, Endpoint, Launch, Link, Resources, Snapshot, Target};

pub(crate) struct Server {
    pub(crate) snapshot: Arc<Snapshot>,
    /// The way to a server with no sandbox. A confined one has a link for each of its residents.
    link: Link,
    residents: Residents,
}

struct ServerCall<'a> {
    server: &'a Server,
    job: Job<'a>,
    launch: Launch,
}

impl Server {
    /// It connects at its first call.
    pub(crate) fn new(snapshot: Snapshot) -> Self {
        let snapshot = Arc::new(snapshot);
        Self { link: Link::new(snapshot.clone()), snapshot, residents: Residents::default() }
    }

    pub(crate) fn open(folder: &Folder, pin: &Pin) -> Result<Self> {
        Snapshot::parse(store::bytes(folder, pin)?).map(Self::new)
    }

    fn settings<'a>(&self, all: &'a Settings) -> &'a ServerSettings {
        all.server(self.snapshot.name())
    }

    fn package(&self) -> Option<&Package> {
        self.snapshot.confinement()?.package.as_ref()
    }

    fn check_installed(&self, folder: &Folder) -> Result<(), Failure> {
        if self.package().is_none_or(|package| package::is_installed(folder, package)) {
            return Ok(());
        }
        let name = self.snapshot.name();
        let message = format!(
            "the code of the server `{name}` is not installed here. An operator can run `toolpen init`, which installs \
             just what the lock names"
        );
        Err(Failure::new(Code::NotInstalled, message))
    }
}

impl Backend for Server {
    fn bytes(&self) -> &[u8] {
        self.snapshot.bytes()
    }

    fn tools(&self) -> &[ToolManifest] {
        self.snapshot.tools()
    }

    fn background_tool(&self) -> Option<&ToolManifest> {
        self.snapshot.confinement().map(|_| self.snapshot.background_tool())
    }

    fn resources(&self, tool: usize) -> Option<&Resources> {
        if let Target::Reader(resources) = self.snapshot.target(tool) { Some(resources) } else { None }
    }

    fn packed_skills(&self) -> &[Skill] {
        &[]
    }

    fn publisher(&self) -> Value {
        json!([self.snapshot.endpoint(), self.snapshot.server()])
    }

    fn script_runner(&self) -> Option<skill::Runner<'_>> {
        None
    }

    fn code(&self) -> Option<Digest> {
        None
    }

    /// A server's source is always its endpoint.
    fn pin(&self, _: String) -> Result<Pin> {
        self.snapshot.pin()
    }

    fn as_source(&self, digest: Digest, mode: Descriptions) -> filter::Source<'_> {
        self.snapshot.as_source(digest, mode)
    }

    fn as_version(&self) -> Version {
        self.snapshot.as_version()
    }

    fn input_schema(&self, tool: usize) -> &Value {
        self.snapshot.enforced(tool)
    }

    /// What a server sends cannot be observed, so only the operator's word vouches for one that has a network.
    fn class(&self, tool: &ToolManifest, has_promotion: bool, honoured: bool, settings: &Settings) -> (Class, bool) {
        match honoured && self.settings(settings).assumes_read_only(tool) && !tool.export.is_empty() {
            true => (Class::ReadOnly, true),
            false => (tool.class(), has_promotion && honoured && !tool.grants.sends_unseen()),
        }
    }

    fn secrets<'a>(&'a self, settings: &'a Settings) -> Vec<&'a Label> {
        let given = self.settings(settings).given();
        given.filter_map(|(_, given)| if let Given::Stored(name, _) = given { Some(name) } else { None }).collect()
    }

    fn lacks(&self, folder: &Folder, settings: &Settings) -> Vec<Error> {
        let (name, settings) = (self.snapshot.name(), self.settings(settings));
        let unread = settings.given().filter_map(|(key, given)| given.read(folder, name, key, &BTreeMap::new()).err());
        let stray = settings.stray_assumptions(self.tools()).into_iter();
        let unread = unread.chain(self.check_installed(folder).err());
        unread.map(Error::from).chain(stray.map(|text| Error::usage(Code::UnusedSetting, text))).collect()
    }

    /// Each call reads the server's secrets afresh.
    fn prepares_at_once(&self, _: usize) -> bool {
        false
    }

    fn load(&self, _: &Compiler, _: &Limits) -> Result<()> {
        Ok(())
    }

    fn install(&self, folder: &Folder) -> Result<Option<String>> {
        let (Some(package), Endpoint::Command(words)) = (self.package(), self.snapshot.endpoint()) else {
            return Ok(None);
        };
        Request::of(words)?.map_or(Ok(None), |request| package::install(folder, package, &request))
    }

    fn stop(&self) {
        self.residents.stop();
    }

    fn prepare<'a>(&'a self, job: Job<'a>) -> Result<Box<dyn Prepared + 'a>, Unprepared> {
        self.check_installed(job.folder)?;
        let (place, settings) = ((self.snapshot.name(), self.snapshot.endpoint()), self.settings(job.settings));
        let launch = Launch::new(job.folder, place, settings, job.granted.limits, &BTreeMap::new())?;
        Ok(Box::new(ServerCall { server: self, job, launch }))
    }
}

#[async_trait]
impl Prepared for ServerCall<'_> {
    fn arguments(&self) -> &Value {
        &self.job.arguments
    }

    fn resident(&self, own: Option<&str>) -> Option<(Arc<Resident>, Launch)> {
        let confinement = self.server.snapshot.confinement().filter(|_| self.catalogued().is_none())?.clone();
        let resident =
            self.server.residents.of(&self.server.snapshot, own, self.job.granted.limits.size(Limit::RunProcesses));
        let sandbox = Sandbox::new(resident.cell.clone(), confinement, self.job.granted, self.job.folder);
        Some((resident, self.launch.clone().within(sandbox)))
    }

    async fn run(&self, ties: Ties<'_>) -> Finished {
        if let Some(resources) = self.catalogued() {
            let text = resources.catalogue(self.job.settings.descriptions);
            return Finished::Sent(Ok(json!({"content": [{"type": "text", "text": text}]})), Trace::default());
        }
        match (self.server.snapshot.confinement(), ties.hold) {
            (None, _) => self.send(ties).await,
            (Some(_), Some(hold)) => self.run_confined(hold, ties).await,
            (Some(_), None) => Finished::Unsent(Failure::new(Code::Internal, "its process is not ready")),
        }
    }
}

impl ServerCall<'_> {
    /// The resources to list, if this calls the reader with no URI. The pin answers that, and not the server.
    fn catalogued(&self) -> Option<&Resources> {
        self.server.resources(self.job.tool).filter(|_| self.job.arguments.get("uri").is_none())
    }

    /// The arguments to send. A reader's URI is spelled as its server has it.
    fn outgoing(&self) -> Value {
        let Some((resources, asked)) = self.server.resources(self.job.tool).zip(self.job.arguments["uri"].as_str())
        else {
            return self.job.arguments.clone();
        };
        let uri = content::unqualified(self.server.snapshot.name(), asked);
        json!({"uri": resources.find(&uri).map_or_else(|| content::own_uri(&uri), str::to_owned)})
    }

    async fn run_confined(&self, hold: &Hold, Ties { supervisor, listener, trace, cancel, .. }: Ties<'_>) -> Finished {
        let order = upstream::Order {
            launch: hold.launch.clone(),
            tool: self.job.tool,
            arguments: self.outgoing(),
            witness: supervisor.witness(),
            before_sending: Box::new(|| Ok(())),
            listener,
            cancel: cancel.clone(),
        };
        let record: Result<Recorder, _> = match self.job.sends {
            Sends::All => Ok(Box::new(move |url| supervisor.allow_request(TUNNEL, url))),
            Sends::Safe | Sends::Nothing => Err(Offline::DryRun),
        };
        let addresses = self.job.settings.pack(self.server.snapshot.name()).allow_addresses.clone();
        hold.call(order, trace, (addresses, record)).await
    }

    /// Sends the call where no sandbox watches.
    async fn send(&self, Ties { supervisor, listener, cancel, .. }: Ties<'_>) -> Finished {
        let tool = &self.server.tools()[self.job.tool];
        let (name, is_mutating) = (&tool.contract.name, self.job.class == Class::Mutating);
        let is_vouched = !is_mutating && self.server.settings(self.job.settings).assumes_read_only(tool);
        if !is_vouched && self.job.sends != Sends::All {
            let text = "Dry run, not applied: the arguments are valid, and the call was not sent.";
            return Finished::Skipped(json!({"content": [{"type": "text", "text": text}]}));
        }
        let address = match self.server.snapshot.endpoint() {
            Endpoint::Url(url) => format!("{url}#{name}"),
            Endpoint::Command(_) => format!("stdio:{name}"),
        };
        let mut trace = Trace::default();
        trace.note(if is_mutating { EventKind::Request } else { EventKind::Fetch }, &address, SERVER_CALL);
        let order = upstream::Order {
            launch: self.launch.clone(),
            tool: self.job.tool,
            arguments: self.outgoing(),
            witness: supervisor.witness(),
            // Starting the server takes a while, and the tool's standing may have changed meanwhile.
            before_sending: Box::new(move || supervisor.allow_call(SERVER_CALL, &address)),
            listener,
            cancel: cancel.clone(),
        };
        match self.server.link.call(order).await {
            Answer { delivery: Delivery::Unsent, result: Err(failure) } => Finished::Unsent(failure),
            Answer { delivery: Delivery::TurnedAway, result } => Finished::Sent(result, trace),
            Answer { result, .. } => {
                Finished::Sent(result.map_err(|failure| after_sending(failure, is_mutating)), trace)
            }
        }
    }
}

/// Nobody has seen what the server did to any file, so a failure must not say that none changed.
fn after_sending(mut failure: Failure, is_mutating: bool) -> Failure {
    if failure == Failure::cancelled() {
        failure.message = "the call was cancelled".to_owned();
    }
    if is_mutating && failure.code != Code::ToolError {
        failure.message += "\nThe call had been sent, so the server may have acted on it.";
    }
    failure
}
