//! Reviewing an MCP server: listing its tools, and working out what pinning them would mean.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::Operator;
use super::confining::{Command, SandboxWishes, or_unconfined};
use super::review::Review;
use crate::confine::{Cell, HOME, Offline, Route, Stretch};
use crate::contract::confinement::Confinement;
use crate::contract::limits::Overrides;
use crate::contract::{Class, Code, EffectsMode, Error, Failure, Limit, Limits, PackName, Result};
use crate::policy::secrets::Source;
use crate::policy::servers::portable::{self, Anchors};
use crate::policy::{Given, Lock, Pin, PinKind, ServerBindings, ServerSettings};
use crate::review::diff::{self, Risk};
use crate::runtime::backend::Server;
use crate::runtime::toolset::pinned::PinnedPack;
use crate::runtime::toolset::{Toolset, mounts};
use crate::sandbox::Ran;
use crate::upstream::sandboxed::{self, Sandbox};
use crate::upstream::{self, Drift, Endpoint, Launch, Live, Snapshot, package, secrecy};

/// A server that an operator asks to pin.
#[derive(Clone)]
pub(crate) struct Wanted {
    pub(crate) name: PackName,
    /// None means the endpoint that is pinned already.
    pub(crate) endpoint: Option<Endpoint>,
    pub(crate) bindings: ServerBindings,
    pub(crate) effects: Option<EffectsMode>,
    pub(crate) sandbox: SandboxWishes,
    /// Takes its word for the tools that it says are read-only.
    pub(crate) assumes_read_only: bool,
    /// For a server that is imported: the folder in which its client is opened.
    pub(crate) project: Option<PathBuf>,
    /// For a server that is imported: the milliseconds that its client gives any call.
    pub(crate) usual_timeout: Option<u64>,
}

pub(crate) struct Needs {
    /// The variables from which the settings take values.
    pub(crate) variables: BTreeSet<String>,
    pub(crate) longest_call: Duration,
}

impl Wanted {
    /// A pinned server, just as it is pinned.
    pub(crate) fn again(name: PackName) -> Self {
        let (bindings, sandbox, project, usual_timeout) = Default::default();
        Self {
            name,
            endpoint: None,
            bindings,
            effects: None,
            sandbox,
            assumes_read_only: false,
            project,
            usual_timeout,
        }
    }
}

impl Operator {
    /// Starts the server or connects to it, and changes nothing but to install its code and to mark the pinned
    /// tools that have drifted.
    pub(crate) fn review_server(&self, wanted: Wanted, accepted: &[Risk]) -> Result<Review<Server>> {
        let Wanted { name, endpoint, mut bindings, effects, sandbox, assumes_read_only, project, usual_timeout } =
            wanted;
        let (folder, toolset) = (&self.core.folder, self.core.reload()?);
        toolset.settings.check_read()?;
        toolset.check_kind(&name, PinKind::Server)?;
        let current = toolset.lock.pin(&name).cloned();
        let anchors = Anchors::new(folder, project.as_deref());
        let endpoint = match endpoint {
            Some(Endpoint::Command(words)) => Endpoint::command(words.iter().map(|it| anchors.text(it)).collect())?,
            Some(url) => url,
            None => Server::open(folder, toolset.lock.pinned(&name)?)?.snapshot.endpoint().clone(),
        };
        let known = toolset.settings.server(&name);
        self.check_secrets_may_go(&name, current.as_ref(), &endpoint, accepted)?;
        // `npx`, and a script that begins `#!/usr/bin/env node`, need it. The operator may change or remove the line.
        if matches!(endpoint, Endpoint::Command(_)) {
            let usual = Given::From(Source::Env("PATH".into()), String::new());
            let path = match known.env.get("PATH") {
                None => current.is_none().then_some(usual),
                Some(_) if !bindings.replaces_given => None,
                // The values that it refers to are replaced.
                Some(Given::Literal(text)) if portable::has_value_placeholder(text) => Some(usual),
                Some(own) => Some(own.clone()),
            };
            if let Some(path) = path {
                bindings.env.entry("PATH".into()).or_insert(path);
            }
        }
        bindings.make_portable(&anchors);
        let mut limits = toolset.settings.limits(&name);
        // A time-out that the operator has set outranks a client's default.
        if let Some(usual) = usual_timeout.filter(|_| limits.timeout() == Limits::default().timeout()) {
            bindings.timeouts.entry(Limit::Timeout).or_insert(usual);
        }
        limits = limits.with(&Overrides(bindings.timeouts.clone()));
        let settings = bindings.over(known);
        settings.check().map_err(|problem| Error::usage(Code::BadSettings, problem))?;
        let launch = Launch::new(folder, (&name, &endpoint), &settings, limits, &bindings.secrets)?;
        // The operator's folder needs no line.
        bindings.cwd.take_if(|cwd| cwd == Path::new(".") && known.cwd.is_none());
        let pinned = current.as_ref().and_then(|pin| Server::open(folder, pin).ok());
        let confining = match (&endpoint, sandbox.is_confined(&endpoint, current.as_ref())?) {
            (Endpoint::Command(words), true) => {
                let command = Command { words, cwd: settings.cwd.as_deref(), launch: &launch };
                Some(self.confining(&toolset, &anchors, command, pinned.as_ref().map(|it| &*it.snapshot), &sandbox)?)
            }
            _ => None,
        };
        let (confinement, proposed, mut warnings) = confining.map_or_else(Default::default, |confining| {
            (Some(Arc::new(confining.confinement)), confining.proposed, confining.warnings)
        });
        let live = match &confinement {
            Some(confinement) => self.survey_confined(&toolset, &name, confinement, launch.clone(), &mut warnings)?,
            None => upstream::survey(launch.clone())?,
        };
        let live = live.succeeding(pinned.as_ref().map(|it| &*it.snapshot));
        // Under another endpoint, other settings or another sandbox, this is not the server that is pinned.
        let is_as_pinned = |Server { snapshot, .. }: &Server| {
            (snapshot.endpoint(), snapshot.confinement()) == (&endpoint, confinement.as_ref())
                && bindings.over(known).describe() == known.describe()
        };
        if let Some((pin, pinned)) = current.as_ref().zip(pinned.filter(is_as_pinned)) {
            self.core.record_drift(pin, &Drift::between(&pinned.snapshot, &live))?;
        }
        let (snapshot, left_out) = Snapshot::of(&name, endpoint, confinement, live)?;
        warnings.extend(left_out.into_iter().chain(settings.stray_assumptions(snapshot.tools())));
        warnings.extend(settings.stray_switches(snapshot.tools()));
        warnings.extend(bindings.left_behind(known));
        warnings.extend(sandboxed::advice(folder, &snapshot, &launch));
        bindings.assume_read_only.extend(snapshot.read_only_claims().filter(|_| assumes_read_only).map(str::to_owned));
        let mut review = self.weigh(&toolset, Server::new(snapshot), String::new(), effects)?;
        // Each grant that is new has been typed, or is proposed along with a command that has.
        review.take_as_accepted(diff::GRANTS_PATH);
        review.proposed = proposed;
        review.real_grants = review.pack.snapshot.confinement().map(|it| sandboxed::as_real(folder, it));
        review.roots = review.real_grants.as_ref().map(|it| sandboxed::roots(folder, it, &launch)).unwrap_or_default();
        review.bindings.server = Some(bindings);
        warnings.extend(super::unreachable::of_server(
            &toolset.settings,
            &review.pin.name,
            review.real_grants.as_ref(),
        )?);
        warnings.extend(self.shared_state());
        review.warnings = warnings;
        self.with_callers(review)
    }

    /// Lists a server's tools in its sandbox. It has no network there, and nothing that it writes lands.
    fn survey_confined(
        &self,
        toolset: &Toolset,
        name: &PackName,
        confinement: &Arc<Confinement>,
        launch: Launch,
        warnings: &mut Vec<String>,
    ) -> Result<Live> {
        let (folder, tool) = (self.folder(), upstream::background_tool(name, Some(confinement))?);
        let granted =
            mounts::grant(folder, toolset, None, (name, &tool, Class::Mutating), toolset.settings.limits(name))?;
        let (cell, hosts) = (Arc::new(Cell::default()), confinement.hosts.clone());
        let route = Route::Server {
            name: name.clone(),
            hosts,
            addresses: Default::default(),
            record: Err(Offline::OutsideCalls),
        };
        cell.open(Stretch::new(granted.scratch(None, &[], Arc::default())?.for_native_program(), route));
        let live = upstream::survey(launch.within(Sandbox::new(cell.clone(), confinement.clone(), &granted, folder)));
        let Ran { result, trace, .. } =
            cell.close().map_or(Ran::without_guest(Ok(().into())), |it| it.into_ran(Ok(().into())));
        let stopped = result.err().or(cell.overrun().map(Failure::from));
        let causes: Vec<String> =
            stopped.map(|failure| failure.message).into_iter().chain(trace.last_denials()).collect();
        let live = live.map_err(|error| {
            let advice = "It sees only its grants and its toolchain: --read and --write grant more";
            or_unconfined(error.reworded(|why| [why, &causes.join("\n"), advice].join("\n").replace("\n\n", "\n")))
        })?;
        warnings.extend(causes.iter().map(|cause| format!("as it started, {cause}")));
        let mut changed = trace.effects().filter(|effect| !Path::new(&effect.path).starts_with(HOME));
        warnings.extend(changed.next().map(|first| {
            format!("it changes {} as it starts. Each time, that is a call of its own under `effects`", first.path)
        }));
        Ok(live)
    }

    /// Installs the code that the lock names for each confined server, where that is not here yet. Gives a warning for
    /// each that cannot be.
    pub(crate) fn install_pinned(&self) -> Result<Vec<String>> {
        let install = |pack: &Arc<PinnedPack>| {
            let installed = pack.backend.install(self.folder());
            installed
                .unwrap_or_else(|error| Some(error.to_string()))
                .map(|warning| format!("{}: {warning}", pack.pin.name))
        };
        Ok(self.core.toolset()?.packs_in_force().filter_map(install).collect())
    }

    /// Removes the installed code that no pin of this lock has, now or earlier.
    pub(super) fn drop_unused_installs(&self, lock: &Lock) {
        let servers = lock.all().filter(|pin| pin.packages.is_some()).map(|pin| Server::open(self.folder(), pin));
        // What cannot be read may be any package, and so may another folder's.
        if let (Ok(servers), None) = (servers.collect::<Result<Vec<_>>>(), self.folder().shares_state_with()) {
            let packages = servers.iter().filter_map(|server| server.snapshot.confinement()?.package.as_ref());
            package::remove_others(self.folder(), packages);
        }
    }

    /// The server's settings as they will be once it is pinned.
    pub(crate) fn server_settings(&self, review: &Review<Server>) -> Result<ServerSettings> {
        let bindings = review.bindings.server.clone().unwrap_or_default();
        Ok(bindings.over(self.core.toolset()?.settings.server(&review.pin.name)))
    }

    /// What a client must allow for, if it is to start toolpen for these pins.
    pub(crate) fn needs(&self) -> Result<Needs> {
        let toolset = self.core.toolset()?;
        let pins = || toolset.lock.pins.iter().map(|pin| &pin.name);
        Ok(Needs {
            variables: toolset.settings.variables(pins()).into_iter().map(str::to_owned).collect(),
            longest_call: pins().map(|name| toolset.settings.limits(name).timeout()).max().unwrap_or_default(),
        })
    }

    /// The listing comes before the review, and would already hand one endpoint's secrets to another.
    pub(super) fn check_secrets_may_go(
        &self,
        name: &PackName,
        current: Option<&Pin>,
        to: &Endpoint,
        accepted: &[Risk],
    ) -> Result<()> {
        let is_other = match current {
            Some(current) => current.source != to.to_string(),
            None => self.last_unpin(name)?.is_some_and(|unpin| !super::compare::had_source(&unpin, &to.to_string())),
        };
        let toolset = self.core.toolset()?;
        let is_secret = |(key, given): &(&String, &Given)| *key != "PATH" && !matches!(given, Given::Literal(_));
        let settings = toolset.settings.server(name);
        let inherited = settings.inherit.iter().find(|name| secrecy::names_secret(name));
        match settings.given().find(is_secret).map(|(key, _)| key).or(inherited) {
            Some(key) if is_other && !accepted.contains(&Risk::Identity) => {
                let message = format!(
                    "`{name}` had another endpoint, and listing this one's tools would give it `{key}`. To allow that, add --accept identity"
                );
                Err(Error::refused(Code::Held, message))
            }
            _ => Ok(()),
        }
    }
}
