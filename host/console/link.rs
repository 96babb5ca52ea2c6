//! Addresses, written and read. Every part is percent-encoded, so no name can change where a link leads.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::OnceLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::form_urlencoded;

use crate::contract::{Code, Error, Result};
use crate::os::random_bytes;
use crate::scratch::layer::Stacking;

/// The secret first segment of every address in this process. A browser sends a host's cookies to all of its ports, and
/// only a cookie's path keeps it from another server there, so no other server may know the path.
static ROOT: OnceLock<String> = OnceLock::new();
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Chooses the secret root, once for the process. A console does so before it serves.
pub(super) fn choose_root() -> Result<()> {
    let _ = ROOT.set(format!("/{}", hex::encode(random_bytes::<16>()?)));
    Ok(())
}

fn root() -> &'static str {
    ROOT.get().map_or("", String::as_str)
}

pub(super) fn home() -> String {
    page("")
}

/// The address of a page or an asset that has one name.
pub(super) fn page(name: &str) -> String {
    to([name])
}

pub(super) fn to(segments: impl IntoIterator<Item = impl Display>) -> String {
    // An empty one in front would make the rest a host's name.
    let segments = segments.into_iter().map(|segment| segment.to_string()).filter(|segment| !segment.is_empty());
    let segments: Vec<_> = segments.map(|segment| utf8_percent_encode(&segment, ESCAPED).to_string()).collect();
    format!("{}/{}", root(), segments.join("/"))
}

pub(super) fn tool(name: &str) -> String {
    to(["tools", name])
}

pub(super) fn call(id: &impl Display) -> String {
    to(["calls", &id.to_string()])
}

pub(super) fn run(id: &str) -> String {
    to(["runs", id])
}

/// The run's page, as the pages of one of its diffs are under it.
pub(super) fn run_changes(id: &str, stacking: Stacking) -> String {
    to(["runs", id, stacking.word()])
}

pub(super) fn update(pack: &str) -> String {
    to(["updates", pack])
}

pub(super) fn incident(subject: &impl Display) -> String {
    to(["incidents", &subject.to_string()])
}

pub(super) fn calls(filter: &[(&str, &str)]) -> String {
    filter.iter().fold(Fields::default(), |fields, (key, value)| fields.with(key, value)).on(&page("calls"))
}

/// The segments of a path after the root. Only a browser needs the root, since the cookie alone gives access.
pub(super) fn segments(path: &str) -> Vec<String> {
    let segments = path.strip_prefix(root()).unwrap_or(path).split('/').filter(|segment| !segment.is_empty());
    segments.map(|segment| percent_decode_str(segment).decode_utf8_lossy().into_owned()).collect()
}

/// A query or a form. A field that is left empty counts as absent.
#[derive(Clone, Default)]
pub(super) struct Fields(Vec<(String, String)>);

impl Fields {
    pub(super) fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().filter(|(_, value)| !value.trim().is_empty()).collect())
    }

    pub(super) fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(name, _)| name == key).map(|(_, value)| value.trim())
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.all(key).next()
    }

    pub(super) fn parsed<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>> {
        self.get(key)
            .map(str::parse)
            .transpose()
            .map_err(|error| Error::usage(Code::Usage, format!("`{key}`: {error}")))
    }

    pub(super) fn required<T: FromStr<Err: Display>>(&self, key: &str) -> Result<T> {
        self.parsed(key)?
            .ok_or_else(|| Error::usage(Code::Usage, format!("the form lacks `{key}`: load its page again")))
    }

    /// An empty value removes the field.
    pub(super) fn with(&self, key: &str, value: impl Display) -> Self {
        let others = self.0.iter().filter(|(name, _)| name != key).cloned();
        Self(others.chain([(key.to_owned(), value.to_string())]).filter(|(_, value)| !value.is_empty()).collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn on(&self, path: &str) -> String {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish();
        if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leads_a_link_elsewhere() {
        for name in ["//example.com", "\\\\example.com", "a?b#c", "javascript:x", "SHA256:a+b/c", "\r\nx: é"] {
            let link = to(["", name]);
            assert!(link[1..].bytes().all(|byte| byte.is_ascii_alphanumeric() || b"%.".contains(&byte)), "{link}");
            assert_eq!(segments(&link), [name]);
        }
    }
}
