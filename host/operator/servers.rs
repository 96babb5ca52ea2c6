//! Reviewing an MCP server: listing its tools, and working out what pinning them would mean.

use super::Operator;
use super::review::Review;
use crate::contract::{Code, EffectsMode, Error, PackName, Result};
use crate::policy::secrets::Source;
use crate::policy::{Given, Pin, PinKind, ServerBindings, ServerSettings};
use crate::review::diff::Risk;
use crate::runtime::backend::Server;
use crate::upstream::{self, Drift, Endpoint, Launch, Snapshot};

/// A server that an operator asks to pin.
pub(crate) struct Wanted {
    pub(crate) name: PackName,
    /// None means the endpoint that is pinned already.
    pub(crate) endpoint: Option<Endpoint>,
    pub(crate) bindings: ServerBindings,
    pub(crate) effects: Option<EffectsMode>,
}

impl Operator {
    /// Starts the server or connects to it, and changes nothing but to mark the pinned tools that have drifted.
    pub(crate) fn review_server(&self, wanted: Wanted, accepted: &[Risk]) -> Result<Review<Server>> {
        let Wanted { name, endpoint, mut bindings, effects } = wanted;
        let (folder, toolset) = (&self.core.folder, self.core.reload()?);
        toolset.settings.check_read()?;
        toolset.check_kind(&name, PinKind::Server)?;
        let current = toolset.lock.pin(&name).cloned();
        let endpoint = match endpoint {
            Some(endpoint) => endpoint,
            None => Server::open(folder, toolset.lock.pinned(&name)?)?.snapshot.endpoint().clone(),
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
        if let Some((pin, Ok(pinned))) = current.iter().find(is_as_pinned).map(|pin| (pin, Server::open(folder, pin))) {
            self.core.record_drift(pin, &Drift::between(&pinned.snapshot, &live))?;
        }
        let (snapshot, mut warnings) = Snapshot::of(&name, endpoint, live)?;
        warnings.extend(settings.stray_assumptions(snapshot.tools()));
        let mut review = self.weigh(&toolset, Server::new(snapshot), String::new(), effects)?;
        review.bindings.server = Some(bindings);
        warnings.extend(self.shared_state());
        review.warnings = warnings;
        self.with_callers(review)
    }

    /// The server's settings as they will be once it is pinned.
    pub(crate) fn server_settings(&self, review: &Review<Server>) -> Result<ServerSettings> {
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
        let is_other = match current {
            Some(current) => current.source != to.to_string(),
            None => self.last_unpin(name)?.is_some_and(|unpin| !super::compare::had_source(&unpin, &to.to_string())),
        };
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
