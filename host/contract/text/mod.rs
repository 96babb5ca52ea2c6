//! Text as people save it, and text as it may be shown.

pub(crate) mod toml_file;

use std::borrow::Cow;
use std::fmt::Write as _;

use super::{Code, Error, Result};

/// Decodes a file that a person saved: UTF-8, or UTF-16 with its byte order mark.
pub(crate) fn decode(bytes: Vec<u8>) -> Result<String> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    let text = text.trim_start_matches('\u{feff}');
    let text = if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.to_owned() };
    if is_malformed {
        let line = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default().split('\n').count();
        return Err(Error::usage(
            Code::BadEncoding,
            format!("line {line} is not {}; save it as UTF-8", encoding.name()),
        ));
    }
    Ok(text)
}

pub(crate) fn newer_format(found: u64, newest: u32) -> Error {
    let message = format!("it has format version {found}, and this toolpen reads up to {newest}: upgrade toolpen");
    Error::environment(Code::NewerFormat, message)
}

/// The next step after an unknown word: the nearest known one, or else the choices.
pub(crate) fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 20;
    let known: Vec<&str> = known.into_iter().collect();
    let word = cut(word, 100).to_lowercase();
    let likeness = |other: &str| strsim::normalized_damerau_levenshtein(&word, &other.to_lowercase());
    match known.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        None => "there are none".to_owned(),
        Some(nearest) if likeness(nearest) >= 0.6 => format!("did you mean `{nearest}`?"),
        Some(_) => {
            let more = if known.len() > LISTED { " and more" } else { "" };
            format!("the choices are `{}`{more}", known[..known.len().min(LISTED)].join("`, `"))
        }
    }
}

/// At most `bytes` bytes of the text, ending on a whole character, and marked if cut.
pub(crate) fn cut(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(bytes)]).into() }
}

/// At most the last `bytes` bytes of the text, starting on a whole character.
pub(crate) fn end(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// A number with its noun: `1 call`, `2 calls`.
pub(crate) fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// Whether a terminal would obey the character, or hide or reorder text for it.
pub(crate) fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{e0000}'..='\u{e01ef}')
}

/// The text with every unprintable character spelt out, but for line breaks and tabs.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    escape(text, |c| is_unprintable(c) && !matches!(c, '\n' | '\t'))
}

/// The text as one line, so that it cannot forge the lines around it.
pub(crate) fn one_line(text: &str) -> Cow<'_, str> {
    escape(text, is_unprintable)
}

/// The text as one word of a command that a person may paste into a shell.
pub(crate) fn shell_word(text: &str) -> Cow<'_, str> {
    shlex::try_quote(text).unwrap_or("''".into())
}

/// The character as a JSON string may spell any: `\u202e`.
pub(crate) fn json_escape(c: char) -> String {
    c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
}

fn escape(text: &str, unsafe_char: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&unsafe_char) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        let _ = if unsafe_char(c) { write!(escaped, "{}", c.escape_default()) } else { escaped.write_char(c) };
    }
    escaped.into()
}

/// In a file's name, a byte that is not UTF-8 stands as the character that is so far above it.
const STRAY_BYTES: u32 = 0x10_ff00;

pub(crate) fn as_stray_byte(byte: u8) -> char {
    char::from_u32(STRAY_BYTES + u32::from(byte)).unwrap_or(char::MAX)
}

/// The byte that a character of a file's name stands for, if it stands for one.
pub(crate) fn stray_byte(c: char) -> Option<u8> {
    u8::try_from(u32::from(c).checked_sub(STRAY_BYTES)?).ok().filter(|byte| !byte.is_ascii())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_read_as_editors_save_them() {
        let utf16: Vec<u8> = "\u{feff}é = 1\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [utf16, "\u{feff}é = 1\r\n".into(), "é = 1\r".into()] {
            assert_eq!(decode(bytes).unwrap(), "é = 1\n");
        }
        assert!(decode(b"a\n\xe9".to_vec()).unwrap_err().to_string().starts_with("line 2 is not UTF-8"));
    }

    #[test]
    fn escapes_and_reordering_are_spelt_out() {
        assert_eq!(printable("a\x1b[2J\u{202e}\r\n\té"), "a\\u{1b}[2J\\u{202e}\\r\n\té");
        assert_eq!(one_line("a\nb"), "a\\nb");
    }

    #[test]
    fn a_cut_never_splits_a_character() {
        assert_eq!(cut("éé", 3), "é…");
    }
}
