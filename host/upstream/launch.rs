//! All that it takes to reach a server, with its secrets read, and keeping those out of what it says.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;
use zeroize::Zeroizing;

use super::sandboxed::Sandbox;
use super::{Endpoint, secrecy};
use crate::contract::{Failure, Label, Limits, PackName, Scrubber, Secret};
use crate::policy::{Folder, Given, ServerSettings};

/// How to reach a server. A change ends the connection, so a rotated secret or a new setting holds from the next call.
#[derive(Clone, PartialEq)]
pub(crate) struct Launch {
    pub(super) endpoint: Endpoint,
    /// A child's working directory.
    pub(super) folder: PathBuf,
    /// A child's variables, or a URL's headers.
    pub(super) given: Vec<(String, Zeroizing<String>)>,
    pub(super) limits: Limits,
    secrets: Vec<Zeroizing<String>>,
    /// Set for a confined server.
    pub(super) sandbox: Option<Sandbox>,
}

impl Launch {
    /// `unstored` has the secrets that will be stored if the server is pinned.
    pub(crate) fn new(
        folder: &Folder,
        (name, endpoint): (&PackName, &Endpoint),
        settings: &ServerSettings,
        limits: Limits,
        unstored: &BTreeMap<Label, Secret>,
    ) -> Result<Self, Failure> {
        let is_web = matches!(endpoint, Endpoint::Url(_));
        let (mut given, mut secrets) = (Vec::new(), Vec::new());
        for (key, value) in if is_web { &settings.headers } else { &settings.env } {
            let text = value.read(folder, name, key, unstored)?;
            if secrecy::is_masked(key, &text) && !matches!(value, Given::Literal(_)) {
                secrets.push(text.clone());
            }
            given.push((key.clone(), format!("{}{}", value.prefix(), *text).into()));
        }
        Ok(Self { endpoint: endpoint.clone(), folder: folder.root.clone(), given, limits, secrets, sandbox: None })
    }

    pub(crate) fn within(self, sandbox: Sandbox) -> Self {
        Self { sandbox: Some(sandbox), ..self }
    }

    /// The value of one of a child's variables.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        self.given.iter().find(|(known, _)| known == name).map(|(_, value)| value.to_string())
    }

    pub(super) fn mask(&self) -> Mask {
        let secrets: Vec<Secret> = self.secrets.iter().filter_map(|text| Secret::new(text).ok()).collect();
        Mask((!secrets.is_empty()).then(|| Scrubber::new(secrets.iter())))
    }
}

pub(super) struct Mask(Option<Scrubber>);

impl Mask {
    pub(super) fn text(&self, text: &str) -> String {
        match &self.0 {
            Some(scrubber) => String::from_utf8_lossy(&scrubber.scrub(text.as_bytes())).into_owned(),
            None => text.to_owned(),
        }
    }

    pub(super) fn json(&self, value: &mut Value) {
        match value {
            _ if self.0.is_none() => {}
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(members) => {
                members.values_mut().for_each(|member| self.json(member));
                *members = std::mem::take(members).into_iter().map(|(key, member)| (self.text(&key), member)).collect();
            }
            _ => {}
        }
    }
}
