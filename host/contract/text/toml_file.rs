//! Reading TOML that a person typed, with errors that name the line and the slip.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer, ValueDeserializer};

use super::{cut, is_unprintable, newer_format, suggest};
use crate::contract::limits::{MAX_TOML_BYTES, Unit};
use crate::contract::{Code, Error, Result};

/// Reads TOML into a type. An error names the line, and the nearest right key for a misspelt one.
pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    T::deserialize(Deserializer::from(tree(text)?)).map_err(|error| explain(text, &error, None))
}

/// Reads a stored TOML format. Its `version` is judged first, so that a newer file is not called misspelt.
pub(crate) fn parse_versioned<T: DeserializeOwned>(text: &str, newest: u32) -> Result<T> {
    let (tree, bad) = (tree(text)?, |error| explain(text, &error, None));
    let version = tree.get_ref().get("version").map(|value| u32::deserialize(ValueDeserializer::from(value.clone())));
    match version.transpose().map_err(bad)? {
        None | Some(0) => Err(Error::usage(Code::BadFile, format!("it must begin with `version = {newest}`"))),
        Some(version) if version > newest => Err(newer_format(version.into(), newest)),
        Some(_) => T::deserialize(Deserializer::from(tree)).map_err(bad),
    }
}

fn tree(text: &str) -> Result<Spanned<DeTable<'_>>> {
    if text.len() as u64 > MAX_TOML_BYTES {
        let limit = Unit::Bytes.show(MAX_TOML_BYTES);
        let message = format!("it is too large: the limit is {limit}. Check that it is the right file");
        return Err(Error::refused(Code::TooLarge, message));
    }
    let mut tree = DeTable::parse(text).map_err(|error| explain(text, &error, unseen_cause(text, &error)))?;
    // No format of ours has dates, so an unquoted date becomes the string that was typed.
    let mut pending: Vec<_> = tree.get_mut().iter_mut().map(|(_, value)| value).collect();
    while let Some(value) = pending.pop() {
        let span = value.span();
        match value.get_mut() {
            DeValue::Table(table) => pending.extend(table.iter_mut().map(|(_, value)| value)),
            DeValue::Array(items) => pending.extend(items.iter_mut()),
            date @ DeValue::Datetime(_) => *date = DeValue::String(text.get(span).unwrap_or_default().into()),
            _ => {}
        }
    }
    Ok(tree)
}

/// Why a line that looks right on a screen is not TOML.
fn unseen_cause(text: &str, error: &toml::de::Error) -> Option<String> {
    let (before, rest) = text.split_at_checked(error.span()?.start)?;
    let outside_strings = before.rsplit('\n').next()?.split(['"', '\'', '#']).next()?;
    let cause = |c: char| match c {
        '\0' => Some("it holds a NUL, as UTF-16 does: save the file as UTF-8".to_owned()),
        '“' | '”' | '‘' | '’' => Some(format!("{c} is a curly quote: type a straight one")),
        ' ' | '\t' | '\n' => None,
        c if c.is_whitespace() || is_unprintable(c) => {
            Some(format!("it holds the invisible character U+{:04X}: type the line again", u32::from(c)))
        }
        _ => None,
    };
    outside_strings.chars().chain(rest.chars().take(1)).find_map(cause).or_else(|| {
        let is_escape = ["escape", "unicode"].iter().any(|word| error.message().contains(word));
        is_escape.then(|| "a backslash in double quotes begins an escape: double it, or use single quotes".to_owned())
    })
}

fn explain(text: &str, error: &toml::de::Error, cause: Option<String>) -> Error {
    let mut message = cause.unwrap_or_else(|| error.message().trim().to_owned());
    if message.starts_with("unknown field") || message.starts_with("unknown variant") {
        // Serde words these as: unknown field `x`, expected one of `a`, `b`.
        let mut quoted = message.split('`').skip(1).step_by(2);
        let found = quoted.next().unwrap_or_default();
        let what = if message.starts_with("unknown field") { "key" } else { "value" };
        message = format!("unknown {what} `{}`; {}", cut(found, 100), suggest(found, quoted));
    }
    message = cut(&message, 1000).into_owned();
    if let Some(before) = error.span().and_then(|span| text.get(..span.start)) {
        let number = before.matches('\n').count();
        let line = text.lines().nth(number).unwrap_or_default().trim();
        // A bad line under `secrets` or `[ledger]` may hold a secret, so it is not quoted.
        let is_secret = |text: &str| ["secret", "password", "postgres"].iter().any(|word| text.contains(word));
        if message.contains("postgres") {
            message = "this cannot stand here: write `url = \"...\"` under [ledger]".to_owned();
        }
        let shown =
            if is_secret(&message) || is_secret(line) { String::new() } else { format!("\n    {}", cut(line, 200)) };
        message = format!("line {}: {message}{shown}", number + 1);
    }
    Error::usage(Code::BadFile, message)
}

#[cfg(test)]
mod tests {
    use crate::contract::toml_file::*;

    #[test]
    fn a_slip_that_a_screen_does_not_show_is_named_with_its_line() {
        for (line, complaint) in [
            ("b =\u{a0}1", "invisible character U+00A0"),
            ("b\u{a0}= 1", "invisible character U+00A0"),
            ("\u{a0}\u{a0}", "invisible character U+00A0"),
            ("b = 'c'\u{200b}", "invisible character U+200B"),
            ("\u{feff}b = 1", "invisible character U+FEFF"),
            ("b = “c”", "curly quote"),
            ("b\0 \0=\0 \x001\0", "UTF-16"),
            (r#"b = "C:\Users\me""#, "single quotes"),
            (r#"b = "^\d+$""#, "single quotes"),
            ("b = 'it’s\u{a0}so' c", "expected newline"),
        ] {
            let error = parse::<toml::Table>(&format!("a = 1\n{line}\n")).unwrap_err().to_string();
            assert!(error.starts_with("line 2: ") && error.contains(complaint), "{line}: {error}");
        }
    }

    #[test]
    fn a_date_without_quotes_is_the_text_that_was_typed() {
        let read: serde_json::Value = parse("a = 2024-01-31\n[b]\nc = [{ d = 2024-01-31 09:30:00Z }]").unwrap();
        assert_eq!(read, serde_json::json!({"a": "2024-01-31", "b": {"c": [{"d": "2024-01-31 09:30:00Z"}]}}));
    }
}
