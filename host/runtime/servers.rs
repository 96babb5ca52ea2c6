//! Reviewing an MCP server: listing its tools, and working out what pinning them would mean.

use std::collections::BTreeMap;

use super::review::{self, Review};
use super::toolset::{PinnedPack, Toolset};
use super::{Host, screening};
use crate::contract::{Code, EffectsMode, Error, Failure, PackName, Result};
use crate::policy::secrets::Source;
use crate::policy::{Bindings, Folder, Given, Pin, ServerBindings, ServerSettings, store};
use crate::review::diff::{self, Report, Risk};
use crate::upstream::{self, Drift, Endpoint, Launch, Snapshot};

/// A server that an operator asks to pin.
pub(crate) struct Wanted {
    pub(crate) name: PackName,
    /// None for the one that is pinned.
    pub(crate) endpoint: Option<Endpoint>,
    pub(crate) bindings: ServerBindings,
    pub(crate) effects: Option<EffectsMode>,
}

impl Host {
    /// Starts the server or connects to it, and changes nothing but to hold the pinned tools that have drifted.
    pub(crate) fn review_server(&self, wanted: Wanted, accepted: &[Risk]) -> Result<Review<Snapshot>> {
        let Wanted { name, endpoint, mut bindings, effects } = wanted;
        let (folder, toolset) = (&self.core.folder, self.core.reload_if(|_| true)?);
        toolset.settings.check_read()?;
        toolset.check_kind(&name, true)?;
        let current = toolset.lock.pin(&name).cloned();
        let endpoint = match endpoint {
            Some(endpoint) => endpoint,
            None => snapshot(folder, toolset.lock.pinned(&name)?)?.endpoint().clone(),
        };
        let known = toolset.settings.server(&name);
        self.check_secrets_may_go(&name, current.as_ref(), &endpoint, accepted)?;
        // `npx`, and a script that begins `#!/usr/bin/env node`, need it. The operator may change or remove the line.
        if matches!(endpoint, Endpoint::Command(_)) && current.is_none() && !known.env.contains_key("PATH") {
            bindings.env.entry("PATH".into()).or_insert(Given::From(Source::Env("PATH".into()), String::new()));
        }
        let settings = bindings.over(known);
        settings.check().map_err(|problem| Error::usage(Code::BadSettings, problem))?;
        let launch =
            Launch::new(folder, (&name, &endpoint), &settings, toolset.settings.limits(&name), &bindings.secrets)?;
        let live = upstream::survey(launch)?;
        // Under another endpoint or other settings, this is not the server that is pinned.
        let is_as_pinned = |pin: &&Pin| pin.source == endpoint.to_string() && settings.describe() == known.describe();
        if let Some((pin, Ok(pinned))) = current.iter().find(is_as_pinned).map(|pin| (pin, snapshot(folder, pin))) {
            self.core.record_drift(pin, &Drift::between(&pinned, &live))?;
        }
        let (snapshot, mut warnings) = Snapshot::of(&name, endpoint, live)?;
        warnings.extend(settings.stray_assumptions(snapshot.tools()));
        let review =
            self.weigh_server(&toolset, snapshot, Bindings { mounts: Vec::new(), effects, server: Some(bindings) })?;
        warnings.extend(self.shared_state());
        self.with_callers(Review { warnings, ..review })
    }

    /// What pinning a listing would mean. It reaches no server.
    pub(super) fn weigh_server(
        &self,
        toolset: &Toolset,
        snapshot: Snapshot,
        bindings: Bindings,
    ) -> Result<Review<Snapshot>> {
        let pin = snapshot.pin()?;
        let current = toolset.lock.pin(&pin.name).cloned();
        if toolset.is_revoked(&pin) {
            return Err(Error::refused(
                Code::Revoked,
                "this listing of the server is revoked for good: get another version",
            ));
        }
        let report = match &current {
            Some(current) => compare(&self.core.folder, current, &pin, &snapshot),
            None => self.compare_to_unpinned(&pin)?,
        };
        Ok(Review {
            effects: bindings.effects.unwrap_or(toolset.settings.pack(&pin.name).effects),
            findings: screening::preview(toolset, &pin, &snapshot),
            mentions: review::mentions(toolset, &report),
            pack: snapshot,
            new_root: None,
            mounts: BTreeMap::new(),
            callers: BTreeMap::new(),
            warnings: Vec::new(),
            bindings,
            pin,
            current,
            report,
        })
    }

    /// The server's settings as they will be once it is pinned.
    pub(crate) fn server_settings(&self, review: &Review<Snapshot>) -> Result<ServerSettings> {
        let bindings = review.bindings.server.clone().unwrap_or_default();
        Ok(bindings.over(self.core.toolset()?.settings.server(&review.pin.name)))
    }

    /// The listing comes before the review, and would already hand one endpoint's secrets to another.
    fn check_secrets_may_go(
        &self,
        name: &PackName,
        current: Option<&Pin>,
        to: &Endpoint,
        accepted: &[Risk],
    ) -> Result<()> {
        let unpinned = self.last_unpin(name)?.and_then(|unpin| Some(unpin.detail["source"].as_str()?.to_owned()));
        let is_other = current.map(|pin| pin.source.clone()).or(unpinned).is_some_and(|from| from != to.to_string());
        let toolset = self.core.toolset()?;
        let is_secret = |(key, given): &(&String, &Given)| *key != "PATH" && !matches!(given, Given::Literal(_));
        match toolset.settings.server(name).given().find(is_secret) {
            Some((key, _)) if is_other && !accepted.contains(&Risk::Identity) => {
                let message = format!(
                    "`{name}` had another endpoint, and listing this one's tools would give it `{key}`. To allow that, add --accept identity"
                );
                Err(Error::refused(Code::Held, message))
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn snapshot(folder: &Folder, pin: &Pin) -> Result<Snapshot> {
    Snapshot::parse(store::bytes(folder, pin)?)
}

pub(super) fn compare(folder: &Folder, current: &Pin, pin: &Pin, new: &Snapshot) -> Report {
    match snapshot(folder, current) {
        Ok(old) => diff::compare(&old.as_version(), &new.as_version()),
        Err(_) => review::compare_blind(current, pin),
    }
}

/// What would stop a call of this server on this machine, or is set in vain.
pub(super) fn lacks(host: &Host, toolset: &Toolset, pack: &PinnedPack) -> Vec<Error> {
    let pin = &pack.pin;
    let settings = toolset.settings.server(&pin.name);
    let unread = settings
        .given()
        .filter_map(|(key, given)| given.read(&host.core.folder, &pin.name, key, &BTreeMap::new()).err());
    let drifted = pin
        .tools
        .iter()
        .filter(|(_, identity)| host.core.ledger.conduct(**identity).is_ok_and(|conduct| conduct.is_drifted));
    let failures = unread.chain(drifted.map(|(tool, _)| Failure::drifted(&pin.name, tool)));
    failures
        .map(Error::from)
        .chain(
            settings
                .stray_assumptions(pack.contents().tools())
                .into_iter()
                .map(|text| Error::usage(Code::UnusedSetting, text)),
        )
        .collect()
}
