//! A call's values: its arguments, its result, its error and its trace.
//!
//! Any but the shortest is stored apart from the record, compressed, and once however many calls have it. Its column then
//! holds a [`Reference`], which is what the chain hashes. So a large value can go, and leave the record whole.
//!
//! [`writing`] sets values apart, [`reading`] finds them again, [`dropping`] keeps them within their retention, and
//! [`checking`] is their part of an audit.

pub(super) mod checking;
mod dropping;
pub(super) mod reading;
#[cfg(test)]
mod tests;
mod writing;

use std::fmt;
use std::io::Read;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Serialize;

use crate::contract::{Digest, Fate, text, words};

/// Neither store takes a longer text.
const LONGEST: u64 = 1_000_000_000;

words! {
    /// Which of a call's values. Its column has the same name.
    pub(crate) enum Part {
        Arguments = "arguments",
        Result = "result",
        Error = "error",
        Trace = "trace",
    }
}

/// A value that the ledger no longer has.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Gone {
    #[serde(rename = "value")]
    pub(crate) part: Part,
    pub(crate) sha256: Digest,
    pub(crate) bytes: u64,
}

impl fmt::Display for Gone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "No longer kept. It had {}, with the SHA-256 {}.", text::count(self.bytes, "byte"), self.sha256)
    }
}

/// What stands in a column for a value that is stored apart: `@DIGEST:BYTES`, and then perhaps a space and an outline.
/// One that begins with `=` instead is of a value that lasts as long as its record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Reference<'a> {
    pub(super) may_go: bool,
    /// The value's SHA-256, in base64.
    pub(super) key: &'a str,
    pub(super) bytes: u64,
    /// What is still known of a trace that has gone: its totals, and its first few denials.
    pub(super) outline: Option<&'a str>,
}

impl<'a> Reference<'a> {
    /// None if the column holds the value itself. No JSON begins as a reference does.
    pub(super) fn parse(column: &'a str) -> Option<Self> {
        let (key, rest) = column.strip_prefix(['@', '='])?.split_once(':').filter(|(key, _)| digest(key).is_some())?;
        let (bytes, outline) = rest.split_once(' ').map_or((rest, None), |(bytes, outline)| (bytes, Some(outline)));
        let bytes = bytes.parse().ok().filter(|bytes| *bytes <= LONGEST)?;
        Some(Self { may_go: column.starts_with('@'), key, bytes, outline })
    }

    /// The value, unless what is `stored` under its key is anything else.
    fn open(&self, stored: &[u8]) -> Option<String> {
        let mut text = String::new();
        zstd::Decoder::with_buffer(stored).ok()?.take(self.bytes).read_to_string(&mut text).ok()?;
        (key(&text) == self.key).then_some(text)
    }

    fn gone(&self, part: Part) -> Option<Gone> {
        Some(Gone { part, sha256: digest(self.key)?, bytes: self.bytes })
    }
}

impl fmt::Display for Reference<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}:{}", if self.may_go { '@' } else { '=' }, self.key, self.bytes)?;
        self.outline.map_or(Ok(()), |outline| write!(f, " {outline}"))
    }
}

/// Whether a call still runs or waits. It has then lost no value.
fn is_undecided(has_ended: bool, fate: Option<&str>) -> bool {
    !has_ended || [Fate::Pending, Fate::Held, Fate::Drafted].iter().any(|waits| fate == Some(waits.word()))
}

/// The length of the value that a column holds or refers to.
pub(super) fn size(column: &str) -> u64 {
    Reference::parse(column).map_or(column.len() as u64, |reference| reference.bytes)
}

fn key(value: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Digest::of(value).as_bytes())
}

fn digest(key: &str) -> Option<Digest> {
    let mut bytes = [0; 32];
    (BASE64_URL_SAFE_NO_PAD.decode_slice(key, &mut bytes) == Ok(bytes.len())).then(|| bytes.into())
}
