//! The custom sections that end a pack, its parts and then its envelope: appending them, and finding them again.

use std::ops::Range;

use wasm_encoder::{Component, CustomSection, Encode, Module, Section};
use wasmparser::BinaryReader;

use super::verify::Refusal;

const ENVELOPE: &str = "toolpen";
pub(super) const PART: &str = "toolpen-part";
/// The magic number, version and layer that begin every component.
pub(super) const COMPONENT_HEADER: &[u8] = &Component::HEADER;
pub(super) const MODULE_HEADER: &[u8] = &Module::HEADER;
const CUSTOM_SECTION: u8 = 0;

pub(super) struct Split<'a> {
    /// Every byte before the first of these sections.
    pub(super) code: &'a [u8],
    pub(super) parts: Vec<&'a [u8]>,
    pub(super) envelope: &'a [u8],
}

/// One of a component's top-level custom sections.
pub(super) struct Custom<'a> {
    pub(super) name: &'a str,
    pub(super) content: &'a [u8],
    /// Where the whole section lies.
    pub(super) place: Range<usize>,
}

/// Lays a pack out. There is only one way to do so.
pub(super) fn assemble<'a>(code: &[u8], parts: impl IntoIterator<Item = &'a [u8]>, envelope: &[u8]) -> Vec<u8> {
    let mut pack = code.to_vec();
    parts.into_iter().for_each(|part| append(&mut pack, PART, part));
    append(&mut pack, ENVELOPE, envelope);
    pack
}

pub(super) fn append(component: &mut Vec<u8>, name: &str, content: &[u8]) {
    CustomSection { name: name.into(), data: content.into() }.append_to(component);
}

impl Split<'_> {
    /// The length that [`assemble`] gives these contents. A file with anything between them, or with a number that is
    /// spelt at length, is longer.
    pub(super) fn plain_length(&self) -> usize {
        let sized = |length: usize| length + length.max(1).ilog2() as usize / 7 + 1;
        let section = |name: &str, content: &[u8]| 1 + sized(sized(name.len()) + content.len());
        let parts: usize = self.parts.iter().map(|part| section(PART, part)).sum();
        self.code.len() + parts + section(ENVELOPE, self.envelope)
    }
}

/// Splits a pack at its sections. It reads their headers alone, so no unverified code meets a parser.
pub(super) fn split(bytes: &[u8]) -> Result<Split<'_>, Refusal> {
    let (mut code, mut parts) = (None, Vec::new());
    for section in customs(bytes)? {
        let Custom { name, content, place } = section?;
        match name {
            PART => {
                code.get_or_insert(&bytes[..place.start]);
                parts.push(content);
            }
            ENVELOPE if place.end < bytes.len() => return Err(Refusal::TrailingBytes(bytes.len() - place.end)),
            ENVELOPE => return Ok(Split { code: code.unwrap_or(&bytes[..place.start]), parts, envelope: content }),
            _ => {}
        }
    }
    Err(Refusal::Unsigned)
}

/// A component's custom sections, in order. Stop at the first error.
pub(super) fn customs(bytes: &[u8]) -> Result<impl Iterator<Item = Result<Custom<'_>, Refusal>>, Refusal> {
    let Some(sections) = bytes.strip_prefix(COMPONENT_HEADER) else {
        return Err(if bytes.starts_with(MODULE_HEADER) { Refusal::CoreModule } else { Refusal::NotAComponent });
    };
    let mut reader = BinaryReader::new(sections, COMPONENT_HEADER.len());
    Ok(std::iter::from_fn(move || {
        while !reader.eof() {
            let start = reader.original_position();
            let Some((id, mut body)) = next(&mut reader) else { return Some(Err(Refusal::Truncated)) };
            if let (CUSTOM_SECTION, Ok(name)) = (id, body.read_string()) {
                let end = reader.original_position();
                return Some(Ok(Custom { name, content: &bytes[body.original_position()..end], place: start..end }));
            }
        }
        None
    }))
}

pub(super) fn next<'a>(reader: &mut BinaryReader<'a>) -> Option<(u8, BinaryReader<'a>)> {
    Some((reader.read_u8().ok()?, reader.read_reader().ok()?))
}

/// `content`, prefixed with its length in LEB128.
pub(super) fn sized(content: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    content.encode(&mut bytes);
    bytes
}
