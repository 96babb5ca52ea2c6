//! What a manifest gives one tool, and the rules that every grant must meet.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use http::{HeaderName, HeaderValue, Method};
use serde::{Deserialize, Serialize};
use url::Url;

use super::confinement::Confinement;
use super::limits::MAX_GRANTS_OF_A_KIND;
use super::{Class, Label, TMP_MOUNT};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Access {
    Read,
    /// Includes reading.
    Write,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Grants {
    pub(crate) mounts: BTreeMap<Label, Access>,
    pub(crate) env: BTreeSet<String>,
    pub(crate) http: Vec<HttpRule>,
    /// No manifest can set it.
    #[serde(skip)]
    pub(crate) runs: Runs,
}

/// Where a tool's code runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Runs {
    #[default]
    InPack,
    /// On an MCP server in the sandbox. The tool's mounts are those of this confinement.
    Confined(Arc<Confinement>),
    /// On an MCP server that is remote, or that has no sandbox.
    Unconfined,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct HttpRule {
    pub(crate) url: Url,
    pub(crate) methods: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) secret: Option<SecretUse>,
}

/// How the host adds a secret to a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SecretUse {
    pub(crate) name: Label,
    pub(crate) header: String,
    #[serde(default)]
    pub(crate) prefix: String,
}

/// Whether a request with this method is taken to change nothing.
pub(crate) fn is_safe_method(method: &str) -> bool {
    matches!(method, "GET" | "HEAD")
}

pub(crate) fn has_userinfo(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

impl Grants {
    pub(crate) fn reaches_network(&self) -> bool {
        self.sends_unseen() || !self.http.is_empty()
    }

    /// Whether the tool can send what the host cannot read, as any server with a network can.
    pub(crate) fn sends_unseen(&self) -> bool {
        self.runs == Runs::Unconfined || self.confinement().is_some_and(|confinement| !confinement.hosts.is_empty())
    }

    pub(crate) fn confinement(&self) -> Option<&Arc<Confinement>> {
        if let Runs::Confined(confinement) = &self.runs { Some(confinement) } else { None }
    }

    pub(crate) fn sends_unsafe_requests(&self) -> bool {
        self.http.iter().flat_map(|rule| &rule.methods).any(|method| !is_safe_method(method))
    }

    pub(crate) fn secrets(&self) -> impl Iterator<Item = &Label> {
        self.http.iter().filter_map(|rule| Some(&rule.secret.as_ref()?.name))
    }

    /// Says what is wrong with these grants for a tool of this class.
    pub(crate) fn check(&self, class: Class) -> Result<(), String> {
        if self.mounts.len().max(self.env.len()).max(self.http.len()) > MAX_GRANTS_OF_A_KIND {
            return Err(format!("it may have at most {MAX_GRANTS_OF_A_KIND} each of mounts, variables and HTTP rules"));
        }
        if self.mounts.contains_key(TMP_MOUNT) {
            return Err("every call has a private /tmp already: drop the mount `tmp`, or rename it".into());
        }
        let is_variable = |name: &str| {
            name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if let Some(name) = self.env.iter().find(|name| !is_variable(name)) {
            return Err(format!("`{name}` is not a variable's name: use letters, digits and `_`, and give no value"));
        }
        for rule in &self.http {
            rule.check().map_err(|problem| format!("the HTTP rule for {}: {problem}", rule.url))?;
        }
        if class == Class::ReadOnly {
            if let Some((mount, _)) = self.mounts.iter().find(|(_, access)| **access == Access::Write) {
                return Err(format!(
                    "it is read_only, but may write to `{mount}`: grant `read`, or declare it mutating"
                ));
            }
            if self.sends_unsafe_requests() {
                return Err("it is read_only, but has a method other than GET and HEAD, whose effect the host cannot \
                            observe: drop the method, or declare it mutating"
                    .into());
            }
        }
        Ok(())
    }
}

impl HttpRule {
    /// Whether a normalised URL has this rule's exact origin, and lies under its path by whole segments.
    pub(crate) fn covers(&self, url: &Url) -> bool {
        let rest = url.path().strip_prefix(self.url.path().trim_end_matches('/'));
        self.url.origin() == url.origin() && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// The rule that decides a request, and whose secret it gets: the narrowest that allows it.
    pub(crate) fn deciding<'a>(rules: &'a [Self], url: &Url, method: &str) -> Option<&'a Self> {
        let allowing = rules.iter().filter(|rule| rule.covers(url) && rule.methods.contains(method));
        allowing.max_by_key(|rule| rule.url.path().len())
    }

    fn check(&self) -> Result<(), String> {
        let url = &self.url;
        if !matches!(url.scheme(), "http" | "https") {
            return Err("it must begin with https:// or http://".into());
        }
        if url.as_str().contains('*') {
            return Err("wildcards are not supported: name each host, and a path covers all that lies under it".into());
        }
        if has_userinfo(url) || url.query().is_some() || url.fragment().is_some() {
            return Err("it may hold only a scheme, a host, a port and a path".into());
        }
        // CONNECT opens a tunnel past the rules, and TRACE echoes a secret back.
        let is_method = |method: &str| {
            method.parse::<Method>().is_ok()
                && method == method.to_uppercase()
                && !matches!(method, "CONNECT" | "TRACE")
        };
        if let Some(method) = self.methods.iter().find(|method| !is_method(method) || method.contains('*')) {
            return Err(format!("`{method}` cannot be granted: name methods such as GET or POST, in upper case"));
        }
        let Some(secret) = &self.secret else { return Ok(()) };
        let header = secret.header.parse::<HeaderName>().ok();
        let frames_the_request = |header: &HeaderName| {
            matches!(header.as_str(), "host" | "content-length" | "transfer-encoding" | "connection" | "upgrade")
        };
        if header.as_ref().is_none_or(frames_the_request) || HeaderValue::from_str(&secret.prefix).is_err() {
            return Err(format!(
                "`{}` with that prefix cannot carry a secret: use a header such as Authorization",
                secret.header
            ));
        }
        Ok(())
    }
}
