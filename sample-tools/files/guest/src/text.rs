//! Bytes that should be text: telling them from binary, decoding and quoting them.

use std::borrow::Cow;
use std::io::{self, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// How far in a NUL byte marks a file as binary. Git looks as far.
const SNIFF_BYTES: usize = 8000;

/// The most that is shown of a line that is only quoted.
const EXCERPT_BYTES: usize = 400;

/// The text of a file, or `None` if it is binary. UTF-16 is decoded if it has a byte order mark;
/// all else passes through, less any such mark.
pub fn decode(file: impl Read) -> io::Result<Option<impl Read>> {
    // Buffered, or the look for the mark would be a host call of its own.
    let mut decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(BufReader::new(file));
    let mut head = Vec::with_capacity(SNIFF_BYTES);
    (&mut decoded).take(SNIFF_BYTES as u64).read_to_end(&mut head)?;

    // Most files have ended by now, and need not be asked again.
    let rest = decoded.take(if head.len() < SNIFF_BYTES { 0 } else { u64::MAX });
    Ok((!is_binary(&head)).then(|| Cursor::new(head).chain(rest)))
}

pub fn is_binary(bytes: &[u8]) -> bool {
    memchr::memchr(0, &bytes[..bytes.len().min(SNIFF_BYTES)]).is_some()
}

/// Whether `decode` would give these bytes as they are, and none of them is a NUL.
pub fn is_plain(bytes: &[u8]) -> bool {
    !is_utf16(bytes) && !bytes.starts_with("\u{FEFF}".as_bytes()) && memchr::memchr(0, bytes).is_none()
}

pub fn is_utf16(bytes: &[u8]) -> bool {
    matches!(bytes, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..])
}

pub fn without_ending(line: &[u8]) -> &[u8] {
    match line {
        [text @ .., b'\r', b'\n'] | [text @ .., b'\n'] | text => text,
    }
}

/// The number of the line that holds `offset`, counting from 1.
pub fn line_number(text: &[u8], offset: usize) -> usize {
    memchr::memchr_iter(b'\n', &text[..offset]).count() + 1
}

/// A short line whole, or the part of a long one around the offset that `focus` gives.
pub fn excerpt(line: &[u8], focus: impl FnOnce() -> usize) -> Cow<'_, str> {
    if line.len() <= EXCERPT_BYTES {
        return String::from_utf8_lossy(line);
    }
    let start = char_start(line, focus().saturating_sub(EXCERPT_BYTES / 4));
    let end = char_start(line, start + EXCERPT_BYTES);
    let before = if start > 0 { "[…]" } else { "" };
    let after = if end < line.len() { "[…]" } else { "" };
    let text = String::from_utf8_lossy(&line[start..end]);
    format!("{before}{text}{after}").into()
}

/// Steps back over the up to three bytes that continue a UTF-8 character.
pub fn char_start(bytes: &[u8], offset: usize) -> usize {
    let offset = offset.min(bytes.len());
    (offset.saturating_sub(3)..=offset)
        .rfind(|&at| bytes.get(at).is_none_or(|byte| byte & 0xC0 != 0x80))
        .unwrap_or(offset)
}
