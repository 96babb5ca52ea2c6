//! One call, from its arguments to its record.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::admit::{self, Stop};
use super::fleet::unshared;
use super::judge::{Ending, Told};
use super::toolset::{Body, Component, PinnedTool, Server, Toolset};
use super::{Call, Host, arguments, detach, monitor, quarantine};
use crate::contract::limits::{MAX_NAME_CHARS, MAX_RECORDED_BYTES};
use crate::contract::{
    Class, Code, EffectsMode, Failure, Fate, Identity, Label, Limits, Listener, Outcome, Purpose, Reporter, Result,
    Secret, Trace, json, text,
};
use crate::ledger::{Admission, CallId, Keep, Record, Verdict};
use crate::sandbox::{Arguments, Finished, Granted, Links, Network, Program, Sends};
use crate::upstream::Launch;

/// How often a call is run again when another process changes a file under it.
const RETRIES: u32 = 3;
/// How often a long call is looked at, for a revocation or a violation.
const WATCH: Duration = Duration::from_millis(25);
/// A promoted tool's call that starts within this time of its look at the folder does not look again.
const FRESH: Duration = Duration::from_millis(1);

/// A call that is asked for.
pub(super) struct Order {
    tool: String,
    arguments: Value,
    purpose: Purpose,
    pub(super) cause: Option<CallId>,
    pub(super) version: Version,
    pub(super) listener: Option<Listener>,
    /// Why its front has refused it already.
    refusal: Option<Failure>,
}

/// Which code an order runs.
pub(super) enum Version {
    /// Whatever is pinned under its name.
    Pinned,
    /// The same, if that is still the tool that was meant.
    IfPinned(Identity),
    /// An earlier pin, for a replay.
    Exactly(Arc<PinnedTool>),
}

impl Version {
    fn choose(&self, toolset: &Toolset, name: &str) -> Result<Arc<PinnedTool>, Failure> {
        match (self, toolset.find(name)) {
            (Self::Exactly(tool), _) => Ok(tool.clone()),
            (Self::IfPinned(meant), Ok(tool)) if tool.subject.identity != *meant => Err(admit::pin_changed(name)),
            (_, found) => found.cloned(),
        }
    }
}

impl Order {
    pub(super) fn new(tool: &str, arguments: Value, purpose: Purpose) -> Self {
        let arguments = if arguments.is_null() { Value::Object(Default::default()) } else { arguments };
        Self {
            tool: text::cut(tool, 4 * MAX_NAME_CHARS).into_owned(),
            arguments,
            purpose,
            cause: None,
            version: Version::Pinned,
            listener: None,
            refusal: None,
        }
    }
}

/// A call that has passed every check but those of the moment at which it starts.
struct Ready<'a> {
    tool: &'a PinnedTool,
    granted: &'a Granted,
    /// With defaults applied and paths translated.
    effective: Value,
    target: Target<'a>,
}

enum Target<'a> {
    Guest { program: &'a Program, arguments: Arguments, secrets: BTreeMap<Label, Secret> },
    Server(&'a Server, Box<Launch>),
}

impl Host {
    /// As [`Host::call`], for a caller that wants the tool's notices, or the record of a call that it cancels.
    pub(crate) async fn call_with(
        &self,
        tool: &str,
        arguments: Value,
        listener: Option<Listener>,
        cancel: CancellationToken,
    ) -> Result<Call> {
        let purpose = if self.core.folder.explored_for.is_some() { Purpose::Explore } else { Purpose::Call };
        self.perform(Order { listener, ..Order::new(tool, arguments, purpose) }, cancel).await
    }

    /// Puts on record a call that goes no further.
    pub(crate) async fn refuse_call(&self, tool: &str, arguments: Value, refusal: Failure) -> Result<Call> {
        self.perform(Order { refusal: Some(refusal), ..Order::new(tool, arguments, Purpose::Call) }, Default::default())
            .await
    }

    pub(super) async fn perform(&self, order: Order, cancel: CancellationToken) -> Result<Call> {
        let (host, stop) = (self.clone(), cancel.clone());
        detach::drive(Box::pin(async move { host.transact(order, &stop).await }), cancel).await
    }

    async fn transact(&self, order: Order, cancel: &CancellationToken) -> Result<Call> {
        let (ledger, asked) = (&self.core.ledger, Instant::now());
        let mut record = Record {
            run: self.session.run.clone(),
            client: self.session.client(),
            traceparent: self.traceparent.as_deref().map(str::to_owned),
            cause: order.cause,
            ..ledger.begin(order.tool, order.arguments, order.purpose)?
        };
        if ledger.is_shared() {
            detach::before_blocking().await;
        }
        loop {
            let looked = Instant::now();
            let (toolset, is_landing) = self.core.toolset_for(&record.tool).await?;
            let tool = self.session.narrow(&toolset, &record.tool, order.version.choose(&toolset, &record.tool));
            (record.toolset, record.subject) = (toolset.digest, tool.as_ref().ok().map(|tool| tool.subject.clone()));
            record.is_hashed = toolset.settings.ledger.keep == Keep::Hashes;
            let attempt = match &tool {
                // Before it spends any of its budget.
                _ if let Err(error) = ledger.check_reachable() => Err(Stop::Unreachable(error)),
                _ if let Some(refusal) = &order.refusal => Err(refusal.clone().into()),
                Ok(_) if is_landing && let Err(stop) = self.wait_for_landing() => Err(stop),
                Ok(tool) => self.attempt(&toolset, looked, tool, &mut record, order.listener.clone(), cancel).await,
                Err(unknown) => Err(unknown.clone().into()),
            };
            if attempt.is_err() {
                detach::before_blocking().await;
            }
            let told = match attempt {
                Ok(told) => ledger.share_patiently().map(|()| told).map_err(|error| unshared(&record, error)),
                Err(Stop::Stale) => continue,
                Err(Stop::Broken(error)) if record.id.is_recorded() || !ledger.is_shared() => return Err(error),
                // What has failed before the call began may be a read from the fleet.
                Err(Stop::Unreachable(error) | Stop::Broken(error)) => {
                    let refusal = Failure::new(
                        error.code.clone(),
                        "the fleet's ledger could not be used, so the call did not run",
                    );
                    self.refuse(None, &mut record, refusal).and(Err(error))
                }
                Err(Stop::Refused(failure)) => self
                    .refuse(tool.as_deref().ok(), &mut record, failure)
                    .and_then(|()| ledger.share())
                    .map(|()| Told::default()),
            };
            self.report(&record, asked.elapsed());
            if let Ok(tool) = &tool {
                self.note_ended(&toolset, tool, &record).await;
            }
            let Told { diff, notes } = told?;
            return Ok(
                Call::new(record, diff, tool.ok().as_ref().map(|tool| &tool.manifest().contract)).with_notes(notes)
            );
        }
    }

    /// A call must not see half of a landing.
    fn wait_for_landing(&self) -> Result<(), Stop> {
        match self.core.landing_turn() {
            Err(error) if error.code == Code::Busy => {
                Err(Failure::new(Code::Busy, format!("a landing is under way, and {error}")).into())
            }
            turn => Ok(turn.map(drop)?),
        }
    }

    fn refuse(&self, tool: Option<&PinnedTool>, record: &mut Record, failure: Failure) -> Result<()> {
        // Mending its arguments would not help a tool that may not run at all, so that comes first.
        let admission = tool.map(|tool| self.core.ledger.admission(&tool.subject)).transpose()?;
        let barred =
            tool.zip(admission).and_then(|(tool, admission)| admit::standing(tool, &admission, record.purpose).err());
        record.failure = Some(barred.unwrap_or(failure));
        if json::size(&record.arguments) > MAX_RECORDED_BYTES as u64 {
            record.arguments = text::cut(&record.arguments.to_string(), MAX_RECORDED_BYTES).into();
        }
        self.core.ledger.record(record)
    }

    /// Takes a call as far as it goes, and records it unless it is refused.
    async fn attempt(
        &self,
        toolset: &Toolset,
        looked: Instant,
        tool: &Arc<PinnedTool>,
        record: &mut Record,
        listener: Option<Listener>,
        cancel: &CancellationToken,
    ) -> Result<Told, Stop> {
        if tool.declared.class == Class::Mutating {
            detach::before_blocking().await;
        }
        if record.purpose.is_the_models() {
            record.marks = self.marks(toolset, tool, &record.arguments).await?;
        }
        let ready = self.prepare(toolset, tool, record).await?;
        let effects = match record.purpose {
            Purpose::Replay => EffectsMode::DryRun,
            _ if tool.effects == EffectsMode::Ask && admit::lands_as_approved(tool, record) => EffectsMode::Auto,
            _ => tool.effects,
        };
        let suspicion = monitor::reason_to_hold(&toolset.settings, &tool.pack.pin.name, &record.marks);
        if suspicion.is_some() || (effects == EffectsMode::Ask && tool.is_irreversible()) {
            self.hold(&ready, record).await?;
            return Ok(Told { diff: None, notes: suspicion.into_iter().collect() });
        }

        let is_replay = record.purpose == Purpose::Replay;
        let is_stale =
            |has_turn: bool| !is_replay && (has_turn || looked.elapsed() > FRESH) && toolset.is_stale_for(tool.name());
        let _place = admit::enter(&self.core, tool, &ready.granted.limits, record, is_stale, cancel).await?;
        let Ready { granted, effective, target, .. } = ready;
        let ending =
            Ending { core: &self.core, toolset, tool, effects, arguments: &effective, started: Instant::now(), cancel };
        let (id, trace) = (record.id.clone(), Arc::default());
        let watched = self.watch(tool, (&id, record.is_hashed), &trace, cancel);
        let mut finished = match target {
            Target::Server(..) if effects == EffectsMode::DryRun && tool.is_irreversible() => {
                return Ok(ending.unsent(record).await?);
            }
            Target::Server(server, launch) => {
                detach::before_blocking().await;
                let answer =
                    until(Box::pin(self.relay(tool, (server, *launch), &effective, record, listener, cancel)), watched)
                        .await;
                return Ok(ending.relayed(answer, record).await?);
            }
            Target::Guest { program, arguments, secrets } => {
                let network = self.network(toolset, tool, secrets, record, effects);
                let links = Links {
                    network,
                    reporter: listener.map(|listener| Reporter::new(listener, tool.declared.class).into()),
                };
                until(pin!(run(tool, granted, (program, &arguments), links, &trace, cancel)), watched).await
            }
        };
        if cancel.is_cancelled() {
            let is_revoked = self.core.ledger.admission(&tool.subject)?.is_revoked;
            finished.result = Err(if is_revoked { admit::revoked(tool.name()) } else { Failure::cancelled() });
        }
        if finished.trace.totals.effects > 0 {
            detach::before_blocking().await;
        }
        Ok(ending.judge(finished, record).await?)
    }

    async fn prepare<'a>(
        &self,
        toolset: &Toolset,
        tool: &'a Arc<PinnedTool>,
        record: &Record,
    ) -> Result<Ready<'a>, Stop> {
        if tool.pack.is_revoked {
            return Err(admit::revoked(tool.name()).into());
        }
        if record.purpose.is_the_models() {
            self.check_seen(toolset, tool)?;
        }
        let granted = tool.granted.as_ref().map_err(Failure::clone)?;
        let effective = arguments::prepare(tool, granted, &record.arguments)?;
        let target = match &tool.pack.body {
            Body::Pack(code) => self.guest(toolset, tool, code, &granted.limits, &effective, record).await?,
            Body::Server(server) => {
                let (name, settings) = (&tool.pack.pin.name, toolset.settings.server(&tool.pack.pin.name));
                let launch = Launch::new(
                    &self.core.folder,
                    (name, server.snapshot.endpoint()),
                    settings,
                    granted.limits,
                    &BTreeMap::new(),
                );
                Target::Server(server, launch?.into())
            }
        };
        Ok(Ready { tool, granted, effective, target })
    }

    async fn guest<'a>(
        &self,
        toolset: &Toolset,
        tool: &Arc<PinnedTool>,
        code: &'a Component,
        limits: &Limits,
        effective: &Value,
        record: &Record,
    ) -> Result<Target<'a>, Stop> {
        if code.program.get().is_none() {
            detach::before_blocking().await;
        }
        let program = self.core.program(code, limits).map_err(|error| {
            Failure::new(error.code.clone(), format!("the pack `{}` does not load: {error}", tool.pack.pin.name))
        })?;
        let arguments =
            program.arguments(tool.name(), effective).map_err(|failure| arguments::refusal(tool, &failure.message))?;
        let sends =
            !matches!(record.purpose, Purpose::Replay | Purpose::Explore) && !tool.manifest().grants.http.is_empty();
        let secrets = if sends { admit::secrets(&self.core, toolset, tool)? } else { BTreeMap::new() };
        Ok(Target::Guest { program, arguments, secrets })
    }

    /// A request cannot be taken back, so under `ask` a tool that may send an unsafe one is approved before it runs.
    /// So is a call that the monitor holds.
    async fn hold(&self, ready: &Ready<'_>, record: &mut Record) -> Result<(), Stop> {
        admit::start(&self.core, ready.tool, &ready.granted.limits, record, true).await?;
        detach::before_blocking().await;
        (record.outcome, record.fate) = (Outcome::Staged, Some(Fate::Held));
        Ok(self.core.ledger.finish(record, &Verdict::default())?)
    }

    fn network(
        &self,
        toolset: &Toolset,
        tool: &PinnedTool,
        secrets: BTreeMap<Label, Secret>,
        record: &Record,
        effects: EffectsMode,
    ) -> Option<Arc<Network>> {
        let rules = Some(&tool.manifest().grants.http).filter(|rules| !rules.is_empty())?.clone();
        let sends = match (record.purpose, effects) {
            (Purpose::Replay | Purpose::Explore, _) => Sends::Nothing,
            (_, EffectsMode::DryRun) => Sends::Safe,
            _ => Sends::All,
        };
        let (core, call, subject, name) =
            (self.core.clone(), record.id.clone(), tool.subject.clone(), record.tool.clone());
        let is_hashed = record.is_hashed;
        let record = move |method: &str, url: &str| {
            let may_send = |now: &Admission| if now.is_revoked { Err(admit::revoked(&name)) } else { Ok(()) };
            core.ledger.note_request((&call, is_hashed), &subject, (method, url), may_send)
        };
        let addresses = toolset.settings.pack(&tool.pack.pin.name).allow_addresses.clone();
        Some(Arc::new(Network { rules, addresses, secrets, sends, record: Box::new(record) }))
    }

    /// Stops a running call that is revoked, and quarantines one that has shown itself a liar without waiting for its
    /// end.
    async fn watch(
        &self,
        tool: &PinnedTool,
        call: (&CallId, bool),
        trace: &Mutex<Trace>,
        cancel: &CancellationToken,
    ) -> Infallible {
        let mut is_caught = false;
        loop {
            tokio::time::sleep(WATCH).await;
            if self.core.ledger.is_seen_revoked(&tool.subject) {
                cancel.cancel();
            }
            if !is_caught && quarantine::is_violation(tool, &trace.lock()) {
                is_caught = true;
                let so_far = trace.lock().clone();
                // If this fails it is remembered, and tried again when the call ends.
                let _ = self.core.quarantine(tool, call, so_far);
            }
        }
    }
}

async fn until<T>(work: impl Future<Output = T>, watched: impl Future<Output = Infallible>) -> T {
    tokio::select! {
        biased;
        done = work => done,
        never = watched => match never {},
    }
}

/// Runs the guest, and again after a conflict, unless it has sent a request or shown itself a liar.
async fn run(
    tool: &PinnedTool,
    granted: &Granted,
    (program, arguments): (&Program, &Arguments),
    links: Links,
    trace: &Arc<Mutex<Trace>>,
    cancel: &CancellationToken,
) -> Finished {
    let started = Instant::now();
    let mut retries = 0;
    loop {
        let finished = program.run(tool.name(), arguments, granted, links.clone(), trace, cancel).await;
        let is_conflict = finished.result.as_ref().is_err_and(|failure| failure.code == Code::Conflict);
        let is_violation = quarantine::is_violation(tool, &finished.trace);
        if !is_conflict
            || finished.sent
            || is_violation
            || retries == RETRIES
            || started.elapsed() * 2 > granted.limits.timeout()
        {
            return finished;
        }
        retries += 1;
        tokio::time::sleep(Duration::from_millis(5) * retries).await;
    }
}
