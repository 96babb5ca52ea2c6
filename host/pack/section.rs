//! The custom section that ends a pack: appending it, and finding it again.

use wasm_encoder::{Component, CustomSection, Encode, Module, Section};
use wasmparser::BinaryReader;

use super::verify::Refusal;

const NAME: &str = "toolpen";
/// The magic number, version and layer that begin every component.
pub(super) const COMPONENT_HEADER: &[u8] = &Component::HEADER;
pub(super) const MODULE_HEADER: &[u8] = &Module::HEADER;
const CUSTOM_SECTION: u8 = 0;

pub(super) struct Parts<'a> {
    /// Every byte before the section.
    pub(super) code: &'a [u8],
    pub(super) envelope: &'a [u8],
}

pub(super) fn append(code: &[u8], envelope: &[u8]) -> Vec<u8> {
    let mut pack = code.to_vec();
    CustomSection { name: NAME.into(), data: envelope.into() }.append_to(&mut pack);
    pack
}

/// Splits a pack at its section. It reads section headers alone, so no unverified code meets a parser.
pub(super) fn split(bytes: &[u8]) -> Result<Parts<'_>, Refusal> {
    let Some(sections) = bytes.strip_prefix(COMPONENT_HEADER) else {
        return Err(if bytes.starts_with(MODULE_HEADER) { Refusal::CoreModule } else { Refusal::NotAComponent });
    };
    let mut reader = BinaryReader::new(sections, COMPONENT_HEADER.len());
    while !reader.eof() {
        let start = reader.original_position();
        let (id, mut body) = next(&mut reader).ok_or(Refusal::Truncated)?;
        if id == CUSTOM_SECTION && body.read_string().is_ok_and(|name| name == NAME) {
            if !reader.eof() {
                return Err(Refusal::TrailingBytes(reader.bytes_remaining()));
            }
            return Ok(Parts { code: &bytes[..start], envelope: &bytes[body.original_position()..] });
        }
    }
    Err(Refusal::Unsigned)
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
