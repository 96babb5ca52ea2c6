//! Puts a publisher's text into a sentence: cut short, on one line, and unable to close its own quotation.

use serde_json::Value;

use super::value::canonical;
use crate::contract::text;

const NAME_BYTES: usize = 100;
const QUOTED_BYTES: usize = 200;
/// A list names this many, and counts the rest.
pub(super) const LISTED: usize = 8;

/// A name, pattern or URL, in backticks.
pub(super) fn code(name: &str) -> String {
    format!("`{}`", shown(name, NAME_BYTES, &['`']))
}

/// Prose, in quotation marks, with its spacing evened out. If it is cut, the reader is told how much there is.
pub(super) fn quote(prose: &str) -> String {
    let even = prose.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
    let length = if even.len() > QUOTED_BYTES {
        format!(" ({} characters in all)", even.chars().count())
    } else {
        String::new()
    };
    format!("“{}”{length}", shown(&even, QUOTED_BYTES, &['“', '”']))
}

pub(super) fn literal(value: &Value) -> String {
    json(&canonical(value))
}

/// Text that is JSON already.
pub(super) fn json(text: &str) -> String {
    shown(text, NAME_BYTES, &[])
}

/// `from A to B`. A long shared start is left out, so that the cut does not hide the difference.
pub(super) fn from_to(old: &str, new: &str, show: fn(&str) -> String) -> String {
    const CONTEXT: usize = 30;
    let shared = old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count();
    let start = if shared < NAME_BYTES - CONTEXT { 0 } else { old.floor_char_boundary(shared - CONTEXT) };
    let rest = |text: &str| show(&format!("{}{}", if start == 0 { "" } else { "…" }, &text[start..]));
    format!("from {} to {}", rest(old), rest(new))
}

/// Words the change to a value that is compared whole, as a predicate. Each side is JSON, or None if absent.
pub(super) fn replaced(what: &str, old: Option<&str>, new: Option<&str>) -> String {
    match (old, new) {
        (Some(old), Some(new)) => format!("changed its {what} {}", from_to(old, new, json)),
        (None, Some(new)) => format!("has a new {what}: {}", json(new)),
        (old, None) => format!("no longer has its {what}, which was {}", json(old.unwrap_or_default())),
    }
}

/// `a`, `a and b`, `a, b and c`, or the first few and a count of the rest.
pub(super) fn list(items: impl IntoIterator<Item = String, IntoIter: ExactSizeIterator>, joint: &str) -> String {
    let items = items.into_iter();
    let count = items.len();
    let mut shown: Vec<String> = items.take(LISTED).collect();
    let last = if count > LISTED { format!("{} more", count - LISTED) } else { shown.pop().unwrap_or_default() };
    if shown.is_empty() { last } else { format!("{} {joint} {last}", shown.join(", ")) }
}

/// One step of a JSON pointer, with its leading slash.
pub(super) fn step(key: &str) -> String {
    format!("/{}", shown(key, 2 * NAME_BYTES, &[]).replace('~', "~0").replace('/', "~1"))
}

fn shown(raw: &str, bytes: usize, delimiters: &[char]) -> String {
    let mut shown = String::new();
    for c in text::one_line(&text::cut(raw, bytes)).chars() {
        if delimiters.contains(&c) {
            shown.extend(['\\', c]);
        } else if is_blank(c) {
            shown.extend(c.escape_unicode());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Characters that are harmless to a terminal, but that a reader would take for a space or for nothing.
fn is_blank(c: char) -> bool {
    (c.is_whitespace() && c != ' ')
        || matches!(c, '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{200c}' | '\u{200d}' | '\u{2800}' | '\u{3164}')
        || matches!(c, '\u{fe00}'..='\u{fe0f}' | '\u{ffa0}')
}
