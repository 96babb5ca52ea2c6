//! File names as text. A name on disk is any bytes, and toolpen's paths, records and patterns are UTF-8.
//!
//! Each byte that is not UTF-8 stands as one of the last 128 private-use characters. [`real`](super::real) takes names
//! in that form, so only code that makes its own system calls needs [`on_disk`].

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use crate::contract::text::{as_stray_byte, stray_byte};

/// The text that stands for a name or a path. No two of them get the same.
pub(crate) fn as_text(name: &OsStr) -> Cow<'_, str> {
    if let Some(plain) = name.to_str().filter(|text| !has_stand_in(text)) {
        return plain.into();
    }
    let mut text = String::new();
    for chunk in name.as_bytes().utf8_chunks() {
        for c in chunk.valid().chars() {
            match stray_byte(c) {
                Some(_) => text.extend(c.to_string().bytes().map(as_stray_byte)),
                None => text.push(c),
            }
        }
        text.extend(chunk.invalid().iter().copied().map(as_stray_byte));
    }
    text.into()
}

/// The name or path that a text stands for. Stand-ins that spell valid UTF-8 are taken literally, since they would
/// give a file a second name, which no pattern protects.
pub(crate) fn on_disk(text: &str) -> Cow<'_, OsStr> {
    if !has_stand_in(text) {
        return OsStr::new(text).into();
    }
    let one = |name: &str| {
        let bytes = |c: char| stray_byte(c).map_or_else(|| c.to_string().into_bytes(), |byte| vec![byte]);
        let bytes: Vec<u8> = name.chars().flat_map(bytes).collect();
        if as_text(OsStr::from_bytes(&bytes)) == name { bytes } else { name.into() }
    };
    OsString::from_vec(text.split('/').map(one).collect::<Vec<_>>().join(&b'/')).into()
}

fn has_stand_in(text: &str) -> bool {
    !text.is_ascii() && text.chars().any(|c| stray_byte(c).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_comes_back_from_its_text() {
        for name in [&b"plain"[..], "caf\u{e9}".as_bytes(), b"caf\xe9", b"\xf4\x8f/\xff", "\u{10ffe9}".as_bytes()] {
            assert_eq!(on_disk(&as_text(OsStr::from_bytes(name))).as_bytes(), name);
        }
    }

    #[test]
    fn stand_ins_cannot_spell_a_name_that_is_text() {
        let alias: String = "\u{e9}".bytes().map(as_stray_byte).collect();
        assert_eq!(on_disk(&alias), OsStr::new(&alias));
    }
}
