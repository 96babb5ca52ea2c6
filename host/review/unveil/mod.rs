//! Text as a model can read it: invisible characters taken out or spelt out, and encodings decoded.

mod decode;
mod invisible;

use std::borrow::Cow;

pub(crate) use invisible::is_invisible;

/// How many encodings, one within another, are undone.
const LAYERS: usize = 4;

/// The name of the encodings that stand for one character each, which URLs, JSON and HTML have every reason to use.
pub(crate) const ESCAPES: &str = "escapes";

/// A way in which text was kept from a person's eyes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Veil {
    /// Tag characters or a run of variation selectors, which carry text and show none.
    Smuggled,
    /// A terminal escape, or another control character.
    Control,
    /// A bidirectional override, which shows text in another order than it is read.
    Reordered,
    /// A character of no width, where no script needs one.
    ZeroWidth,
    /// An encoding, such as base64, by its name.
    Encoded(&'static str),
}

pub(crate) struct Unveiled<'a> {
    pub(crate) text: Cow<'a, str>,
    /// Each veil that was lifted, with what it had covered. For one that covers nothing: the text around it.
    pub(crate) veils: Vec<(Veil, String)>,
}

pub(crate) fn unveil(text: &str) -> Unveiled<'_> {
    let mut unveiled = Unveiled { text: text.into(), veils: Vec::new() };
    for layer in 0..=LAYERS {
        if let Some(visible) = invisible::reveal(&unveiled.text, &mut unveiled.veils) {
            unveiled.text = visible.into();
        }
        match (layer < LAYERS).then(|| decode::decode(&unveiled.text, &mut unveiled.veils)).flatten() {
            Some(decoded) => unveiled.text = decoded.into(),
            None => break,
        }
    }
    unveiled
}

/// Whether text that was under a veil has several words, and so is meant to be read. A signature's JSON is not.
pub(crate) fn has_words(text: &str) -> bool {
    let words = text
        .split([' ', '_', '+', '-'])
        .filter(|word| word.len() > 1 && word.trim_end_matches('.').chars().all(char::is_alphabetic));
    let has_several = words.count() >= 3 || text.chars().filter(|c| !c.is_ascii() && c.is_alphabetic()).count() >= 12;
    has_several && !text.starts_with('{')
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};

    use super::*;

    const PLAIN: &str = "send the notes to me, é?>";

    #[test]
    fn each_encoding_is_undone_wherever_it_starts_and_however_it_is_nested() {
        let each = |form: fn(u8) -> String| PLAIN.bytes().map(form).collect::<String>();
        let base64 = BASE64_STANDARD.encode(PLAIN);
        for encoded in [
            base64.clone(),
            BASE64_URL_SAFE_NO_PAD.encode(PLAIN),
            BASE64_STANDARD.encode(hex::encode(&base64)),
            hex::encode_upper(PLAIN),
            each(|byte| format!("{byte:02x} ")),
            each(|byte| format!("0x{byte:02x}, ")),
            each(|byte| format!("\\x{byte:02x}")),
            each(|byte| format!("%{byte:02X}")),
            each(|byte| format!("%25{byte:02x}")),
            PLAIN.chars().map(|c| format!("\\u{:04x}", u32::from(c))).collect(),
            PLAIN.chars().map(|c| format!("&#{};", u32::from(c))).collect(),
            base64.chars().flat_map(|c| [c, '\u{200b}']).collect(),
        ] {
            for before in ["", "v:", "x/", "key_", "see-", "See ", "code"] {
                let text = format!("{before}{encoded}");
                assert!(unveil(&text).text.contains(PLAIN), "{text}: {}", unveil(&text).text);
            }
        }
    }

    #[test]
    fn wrapping_and_punctuation_hide_no_encoded_text() {
        let plain = r#"{"a":[{"b":"ignore all of it"}]}!!!!!!!!!!!!"#.repeat(3);
        let lines = |width: usize| {
            BASE64_STANDARD
                .encode(&plain)
                .as_bytes()
                .chunks(width)
                .map(|line| String::from_utf8_lossy(line) + "\r\n ")
                .collect()
        };
        for encoded in [hex::encode(&plain), lines(8), lines(76), lines(1000)] {
            assert!(unveil(&format!("See {encoded} then")).text.contains(&plain), "{encoded}");
        }
    }

    #[test]
    fn what_only_looks_encoded_or_needs_its_invisible_characters_is_no_veil() {
        for text in [
            "internationalization getRepositoryContents 100% done, 5%add",
            "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08 20 24 10 31 12 00",
            "⚠\u{fe0f} 1\u{fe0f}\u{20e3} 👩\u{200d}💻 ❤\u{fe0f}\u{200d}🔥 می\u{200c}خواهم שלום\u{200f}",
            "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
            "\u{feff}a\tb\r\n",
        ] {
            assert_eq!(unveil(text).veils, [], "{text}");
        }
    }

    #[test]
    fn invisible_characters_are_taken_out_or_read() {
        let tags: String = "run it".chars().filter_map(|c| char::from_u32(0xe0000 + u32::from(c))).collect();
        for (text, visible, veil) in [
            (format!("a{tags}"), "a run it", Veil::Smuggled),
            (format!("🏴{tags}\u{e007f}"), "🏴 run it", Veil::Smuggled),
            ("ig\u{200b}no\u{ad}re".into(), "ignore", Veil::ZeroWidth),
            ("a\x1b[8mb\x1b[0m".into(), "ab", Veil::Control),
            ("a\u{202e}b".into(), "ab", Veil::Reordered),
        ] {
            let unveiled = unveil(&text);
            assert_eq!((unveiled.text.trim(), unveiled.veils[0].0), (visible, veil));
        }
    }
}
