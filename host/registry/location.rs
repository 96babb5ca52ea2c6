//! Where a pack is published, and which addresses toolpen will speak to.
//!
//! No error here quotes its input, which may hold a password or a signed query.

use std::fmt;
use std::str::FromStr;

use url::Url;

use super::transport::bad_reply;
use super::version;
use crate::contract::limits::{MAX_REPOSITORY_CHARS, MAX_TAG_CHARS};
use crate::contract::{Code, Digest, Error, Result, has_userinfo};
use crate::net::address::is_loopback;

const OCI: &str = "oci://";
/// Docker Hub serves its API under another name than references have, and Docker keeps its login under a third.
const HUB: &str = "docker.io";
const HUB_API: &str = "registry-1.docker.io";
const HUB_LOGIN: &str = "https://index.docker.io/v1/";

/// Where a pack is published. It displays as the lock records it, with no userinfo and no query.
#[derive(Clone)]
pub(crate) enum Location {
    Registry(Reference),
    Web(Url),
}

/// `HOST/NAME[:TAG][@sha256:MANIFEST]`. Each part is safe to put in a URL as it is.
#[derive(Clone)]
pub(crate) struct Reference {
    /// The registry's name with its port, as Docker's files spell it.
    pub(super) host: String,
    pub(super) name: String,
    pub(super) tag: Option<String>,
    /// The digest of the OCI manifest, which is not the pack's.
    pub(super) manifest: Option<Digest>,
}

/// Whether a source begins with a scheme, and so is no path.
pub(crate) fn is_url(source: &str) -> bool {
    source.split_once("://").is_some_and(|(scheme, _)| !scheme.is_empty() && !scheme.contains('/'))
}

/// The command that pins just these bytes, fit to paste into a shell.
pub(crate) fn pin_command(source: &str, digest: Digest) -> String {
    format!("toolpen pin {} --digest {digest}", shlex::try_quote(source).unwrap_or("''".into()))
}

impl Location {
    /// What an operator should know before pinning a pack of this version from here.
    pub(crate) fn warning(&self, version: &str) -> Option<String> {
        match self {
            Self::Registry(reference) => {
                let tag = reference.tag.as_ref()?;
                let is_false = version::of_tag(tag)?.cmp_precedence(&version::of_pack(version)?).is_ne();
                is_false.then(|| format!("its tag is `{tag}`, but it is signed as version {version}"))
            }
            Self::Web(url) => (url.query().is_some() || has_userinfo(url))
                .then(|| "the lock keeps no query or password of a URL, so `outdated` will ask without them".into()),
        }
    }
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.starts_with(OCI) {
            return text.parse().map(Self::Registry);
        }
        let url = Url::parse(text).map_err(|error| bad_source(format!("the URL is malformed ({error}): check it")))?;
        match url.scheme() {
            "https" => Ok(Self::Web(url)),
            "http" if is_loopback(&url) => Ok(Self::Web(url)),
            "http" => Err(Error::refused(Code::Insecure, "plain http is for loopback alone: use https")),
            _ => Err(bad_source("toolpen does not fetch such URLs: give a file, oci://HOST/NAME:TAG or https://...")),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Registry(reference) => reference.fmt(f),
            Self::Web(url) => write!(f, "{}{}", url.origin().ascii_serialization(), url.path()),
        }
    }
}

impl Reference {
    pub(super) fn with_tag(&self, tag: &str) -> Self {
        Self { tag: Some(tag.to_owned()), manifest: None, ..self.clone() }
    }

    /// The repository's name as the registry knows it.
    pub(super) fn repository(&self) -> String {
        if self.host == HUB && !self.name.contains('/') { format!("library/{}", self.name) } else { self.name.clone() }
    }

    /// What a login may be filed under, narrowest first: the repository, each namespace above it, and the registry.
    pub(super) fn login_keys(&self) -> Vec<String> {
        let whole = format!("{}/{}", self.host, self.repository());
        let keys = std::iter::successors(Some(&*whole), |key| Some(key.rsplit_once('/')?.0));
        keys.chain((self.host == HUB).then_some(HUB_LOGIN)).map(str::to_owned).collect()
    }

    /// The root of the registry's API.
    pub(super) fn api(&self, scheme: &str) -> Result<Url> {
        Url::parse(&format!("{scheme}://{}/v2/", if self.host == HUB { HUB_API } else { &self.host }))
            .map_err(|error| bad_reference(&format!("its host is malformed ({error})")))
    }
}

impl FromStr for Reference {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let rest = text.strip_prefix(OCI).unwrap_or(text);
        if rest.contains("://") {
            return Err(bad_reference("it has another scheme than oci://"));
        }
        let (host, rest) = rest.split_once('/').ok_or_else(|| bad_reference("it lacks a host or a name"))?;
        if host.contains('@') {
            return Err(bad_reference("it holds credentials, which belong in Docker's config.json"));
        }
        let is_host = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || ".-:[]".contains(c));
        // Other tools read `acme/notes` as a name in their default registry. Here it must not pass for a host.
        let is_meant_as_host = text.starts_with(OCI) || host.contains(['.', ':']) || host == "localhost";
        if !is_host || !is_meant_as_host {
            return Err(bad_reference("it must begin with its registry's host, since there is no default one"));
        }
        let (rest, manifest) = rest.split_once('@').map_or((rest, None), |(rest, digest)| (rest, Some(digest)));
        let manifest = manifest
            .map(|digest| sha256(digest).ok_or_else(|| bad_reference("`@` must lead to `sha256:` and 64 hex digits")))
            .transpose()?;
        let (name, tag) = rest.split_once(':').map_or((rest, None), |(name, tag)| (name, Some(tag)));
        if !is_repository(name) {
            return Err(bad_reference(&format!(
                "its name must be words of lower-case letters and digits, joined by / . _ or -, in at most {MAX_REPOSITORY_CHARS} characters"
            )));
        }
        if tag.is_some_and(|tag| !is_tag(tag)) {
            return Err(bad_reference(&format!(
                "its tag must be at most {MAX_TAG_CHARS} letters, digits and _ . -, and begin with neither . nor -"
            )));
        }
        let reference = Self { host: host.to_ascii_lowercase(), name: name.into(), tag: tag.map(Into::into), manifest };
        reference.api("https").map(|_| reference)
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{OCI}{}/{}", self.host, self.name)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.manifest.iter().try_for_each(|digest| write!(f, "@sha256:{digest}"))
    }
}

/// A digest as OCI spells it, unless it is by another algorithm.
pub(super) fn sha256(text: &str) -> Option<Digest> {
    text.strip_prefix("sha256:")?.parse().ok()
}

fn is_repository(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_joint = |joint: &str| matches!(joint, "." | "_" | "__") || joint.chars().all(|c| c == '-');
    let is_part =
        |part: &str| part.starts_with(is_plain) && part.ends_with(is_plain) && part.split(is_plain).all(is_joint);
    name.len() <= MAX_REPOSITORY_CHARS && name.split('/').all(is_part)
}

pub(super) fn is_tag(tag: &str) -> bool {
    (1..=MAX_TAG_CHARS).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && tag.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

/// The address that the server at `from` names: a redirect, a token realm, an upload or a next page.
///
/// Only a plain server on loopback may name another. So none can strip TLS, or aim toolpen at a plain local service.
pub(super) fn follow(from: &Url, named: &str) -> Result<Url> {
    let to = from.join(named).map_err(|_| bad_reply("it names an address that is malformed"))?;
    match (from.scheme(), to.scheme()) {
        (_, "https") => Ok(to),
        ("http", "http") if is_loopback(&to) => Ok(to),
        _ => Err(Error::refused(
            Code::Insecure,
            "the server leads on to an address without https, where toolpen does not follow. Tell its operator",
        )),
    }
}

fn bad_source(message: impl Into<String>) -> Error {
    Error::usage(Code::BadSource, message)
}

pub(super) fn bad_reference(problem: &str) -> Error {
    bad_source(format!("the reference is malformed: {problem}. One looks like oci://registry.example.com/notes:1.0.0"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_is_recorded_without_what_may_be_secret() {
        let by_digest = format!("oci://[::1]:5000/a__a/b--c.d:v1_2@sha256:{}", Digest::of(""));
        for (given, recorded) in [
            ("oci://Registry.Example.com/notes", "oci://registry.example.com/notes"),
            (&by_digest, &by_digest),
            ("https://ops:hunter2@example.com:8443/a b.wasm?signature=x#y", "https://example.com:8443/a%20b.wasm"),
            ("http://localhost/a.wasm", "http://localhost/a.wasm"),
        ] {
            assert_eq!(given.parse::<Location>().unwrap().to_string(), recorded);
        }
    }

    #[test]
    fn docker_hubs_short_name_leads_to_its_api_and_its_login_and_is_recorded_as_given() {
        let given = format!("oci://{HUB}/notes:1");
        let reference: Reference = given.parse().unwrap();
        assert_eq!(reference.api("https").unwrap().host_str(), Some(HUB_API));
        assert_eq!(
            reference.login_keys(),
            [&format!("{HUB}/library/notes"), &format!("{HUB}/library"), HUB, HUB_LOGIN]
        );
        assert_eq!(reference.to_string(), given);
    }

    #[test]
    fn a_malformed_reference_is_refused_and_not_quoted() {
        for (given, complaint) in [
            ("hunter2", "lacks a host"),
            ("acme/hunter2", "no default"),
            ("oci:///hunter2", "no default"),
            ("oci://example.com#hunter2/a", "no default"),
            ("ops:hunter2@example.com/a", "credentials"),
            ("https://example.com/hunter2", "another scheme"),
            ("example.com:hunter2/a", "host is malformed"),
            ("example.com/a/../hunter2", "its name"),
            ("example.com/a?hunter2", "its name"),
            ("example.com/a..hunter2", "its name"),
            ("example.com/a_-hunter2", "its name"),
            ("example.com/a:../hunter2", "its tag"),
            ("example.com/a@md5:hunter2", "64 hex digits"),
        ] {
            let error = given.parse::<Reference>().err().unwrap().to_string();
            assert!(error.contains(complaint) && !error.contains("hunter2"), "{given}: {error}");
        }
    }

    #[test]
    fn plain_http_is_for_loopback_alone_and_never_follows_https() {
        for url in ["http://example.com/a", "http://localhost.example.com/a", "http://127.0.0.1@example.com/a"] {
            assert_eq!(url.parse::<Location>().err().unwrap().code, Code::Insecure, "{url}");
        }
        for (from, named, is_followed) in [
            ("https://example.com/a", "/b", true),
            ("https://example.com/a", "https://files.example.com/b", true),
            ("https://example.com/a", "http://example.com/b", false),
            ("https://example.com/a", "http://127.0.0.1/b", false),
            ("https://example.com/a", "file:///b", false),
            ("http://127.0.0.1/a", "http://[::1]:81/b", true),
            ("http://127.0.0.1/a", "//example.com/b", false),
        ] {
            assert_eq!(follow(&from.parse().unwrap(), named).is_ok(), is_followed, "{from} to {named}");
        }
    }
}
