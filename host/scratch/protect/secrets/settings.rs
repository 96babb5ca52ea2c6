//! The wider search in a settings file, where a value is a secret by its name or by its shape.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use super::{LONGEST_SECRET, is_base64, is_generated, is_in_token, is_like_aws_secret, is_stand_in, words};

/// How the name of a secret ends.
const NAME: &str = concat!(
    r"(?:token|secret|pass(?:word|wd|phrase)|(?:\b|_)(?:pass|pwd?|salt)|(?-i:Pass|Pwd|(?:\b|_)KEYS?)|credentials?|cookie|",
    r"auth(?:orization|ident)?|extraheader|[_-]pat|key-data|",
    r"(?:access|account|admin|api|app|auth|client|encryption|license|master|private|secret|service|signing)[_-]?keys?)",
    r"(?:[_-](?:b64|base|base64|dev|header|live|new|old|prod|production|staging|test|value|v?\d+))?"
);

/// Each value in a settings file that is named or shaped like a secret, whether that is JSON, YAML, TOML, INI, XML or
/// shell.
pub(super) fn in_settings(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    const QUOTED: &str = r#""((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'"#;
    static PLACES: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        let places = [
            // A setting. Within a string of JSON, an unquoted value ends with the string.
            format!(
                r#"(?:{NAME}|\bbundle_\w+__\w+)["']?(?:[ \t]*=[ \t]*|:[ \t]+|["'][ \t]*:\s*)(?:{QUOTED}|((?:[^"\r\n]|"[^\s,\]}}])+))"#
            ),
            // A setting of Yarn's, which has no sign before its value.
            format!(r#"(?m)^\S*{NAME}"?[ \t]+(?:{QUOTED})"#),
            // An option of a command, alone or in a list; and a variable in fish.
            format!(r#"(?:--|\bset(?: -\w+)+ )[\w-]*{NAME}["']?,?\s+(?:{QUOTED}|([^\s"',\]-][^\s"',\]]*))"#),
            // An element or an attribute of XML.
            format!(r#"<[\w.-]*{NAME}>([^<]+)</|{NAME}"\s+value="([^"]*)""#),
            // A header's value.
            r#"\b(?:bearer|basic) +([^\s"',]{8,})"#.to_owned(),
            // A password, a lone token or a key in a URL.
            r#"https?://([^\s/:@"']+)(?::|:x-oauth-basic)?@|://[^\s/:@"']*:([^\s"']+)@|[?&](?:key|sig)=([^\s&"']+)"#
                .to_owned(),
        ];
        places.iter().map(|place| Regex::new(&format!("(?i-u){place}")).expect("the patterns are valid")).collect()
    });
    let value = |found: Captures| Some(found.iter().skip(1).flatten().next()?.range());
    let named = PLACES.iter().flat_map(|place| place.captures_iter(bytes)).filter_map(value);

    let tokens = words(bytes, 0, |byte| is_in_token(byte) || byte == b'+');
    let shaped = tokens.filter(|word| word.len() >= 20 && is_generated(&bytes[word.clone()]) && !is_an_id(bytes, word));
    let shaped = shaped.chain(
        words(bytes, 0, |byte| is_base64(byte) && byte != b'=')
            .filter(|word| is_like_aws_secret(&bytes[word.clone()]) && is_generated(&bytes[word.clone()])),
    );
    named.chain(below_yaml_keys(bytes)).filter(|value| !is_stand_in(&bytes[value.clone()])).chain(shaped)
}

/// The items of a list, or the lines of a block, below each key of YAML's that is named as a secret is.
fn below_yaml_keys(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = format!(r"(?im-u)^([ -]*)[\w.-]*{NAME}:[ \t]*([|>][-+]?)?[ \t]*(?:#.*)?\r?\n");
        Regex::new(&pattern).expect("the pattern is valid")
    });
    KEY.captures_iter(bytes).flat_map(move |key| {
        let (depth, is_block, from) = (key[1].len(), key.get(2).is_some(), key.get_match().end());
        let lines = words(bytes, from, |byte| byte != b'\n')
            .take_while(move |line| line.start < from + LONGEST_SECRET as usize);
        // None ends the value, and an empty range is a line with nothing to mask.
        lines.map_while(move |line| {
            let indent = line.len() - bytes[line.clone()].trim_ascii_start().len();
            let (start, text) = (line.start + indent, bytes[line].trim_ascii());
            match text {
                [] => Some(start..start),
                _ if is_block => (indent > depth).then(|| start..start + text.len()),
                [b'#', ..] => Some(start..start),
                [b'-', b' ', ..] if indent >= depth => Some(start + 2..start + text.len()),
                _ => None,
            }
        })
    })
}

/// Whether a random word names something: by its setting, as a commit does, or by its form, as `subnet-0a1b2c3d` does.
fn is_an_id(bytes: &[u8], word: &Range<usize>) -> bool {
    static ID: LazyLock<Regex> = LazyLock::new(|| {
        let named =
            r#"(?:\b|_|-)(?:commit|rev|revision|sha\d*|hash|digest|checksum|ids?|uuid|guid)["']?\s*[=:]\s*["']?[\w-]+"#;
        Regex::new(&format!(r"(?i-u)(?:{named}|[^\w-][a-z]+-[0-9a-f]{{17}})$")).expect("the pattern is valid")
    });
    ID.is_match(&bytes[word.start.saturating_sub(40)..word.end])
}
